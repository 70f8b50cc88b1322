"""The CPU's instruction sets and threads."""

import contextlib
import functools

import monofold as mf

from support.checks import assert_same_bits


@contextlib.contextmanager
def settings_restored():
    isa, threads = mf.get_cpu_isa(), mf.get_num_threads()
    try:
        yield
    finally:
        mf.set_cpu_isa(isa)
        mf.set_num_threads(threads)


@functools.cache
def present_isas():
    present = []
    with settings_restored():
        for name in ("baseline", "avx2", "avx512"):
            with contextlib.suppress(ValueError):
                mf.set_cpu_isa(name)
                present.append(name)
    return present


def on_each_isa(call, expected, case):
    __tracebackhide__ = True
    for isa in present_isas():
        mf.set_cpu_isa(isa)
        assert_same_bits(call(), expected, f"{case} on {isa}")
