"""Which back ends and types a test runs on. An unmarked test runs on all back ends."""

import os

import pytest

from support.backends import EMULATED

on = pytest.mark.backends

# One back end for each implementation of the kernels: enough for what no framework can change.
sweep = on("numpy", "cupy", "emulated")
writable = on("numpy", "torch-cpu", "cupy", "torch-cuda", "driver", "emulated")
raw_cuda = on("driver", "emulated")
not_emulated = pytest.mark.not_emulated

RUNS_SLOW = bool(os.environ.get("MONOFOLD_SLOW_TESTS"))
slow = pytest.mark.skipif(not RUNS_SLOW, reason="slow: set MONOFOLD_SLOW_TESTS=1")
slow_if_emulated = slow if EMULATED else lambda test: test


def each(argument, values, *, emulated):
    """Parametrizes over `values`; the emulator, slow to compile, gets only those in `emulated`."""
    cases = [pytest.param(v, marks=() if v in emulated else not_emulated) for v in values]
    return pytest.mark.parametrize(argument, cases)


def types(values, *, emulated=("float32",)):
    return each("dtype", values, emulated=emulated)
