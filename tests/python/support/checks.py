"""Comparisons of bits, since == tells neither the zeros nor the NaNs apart."""

import time

import monofold as mf
import numpy as np

from support import definition, exponentials, operators, rowwise, scans
from support.dtypes import bits_of, finfo, is_complex

WIDENING = ("sum", "nansum", "prod", "cumsum", "cumprod")


class MaybeIndices(np.ndarray):
    """JAX's int32, which is also the type of its indices, where the definitions have int64."""


def fetch(backend, result):
    return tuple(map(backend.get, result)) if isinstance(result, tuple) else backend.get(result)


def with_bits(values):
    return f"{values} ({', '.join(map(hex, bits_of(values)))})"


def assert_same_bits(actual, expected, case=""):
    __tracebackhide__ = True
    if isinstance(expected, tuple):
        for actual_part, expected_part in zip(actual, expected, strict=True):
            assert_same_bits(actual_part, expected_part, case)
        return
    if isinstance(actual, MaybeIndices) and np.asarray(expected).dtype == np.int64:
        actual = actual.astype(np.int64)
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case
    if is_complex(expected.dtype):
        assert_same_bits((actual.real, actual.imag), (expected.real, expected.imag), case)
        return
    wrong = np.flatnonzero(bits_of(actual) != bits_of(expected))
    if wrong.size:
        got, wanted = (array.ravel()[wrong[:4]] for array in (actual, expected))
        raise AssertionError(
            f"{case}: {wrong.size} of {actual.size} differ, first at {wrong[:4]}: "
            f"got {with_bits(got)}, expected {with_bits(wanted)}"
        )


def definition_of(function):
    modules = (definition, operators, scans, exponentials, rowwise)
    return next(getattr(module, function) for module in modules if hasattr(module, function))


def check(backend, function, x, **options):
    """Runs a function on the back end, compares it with its definition, and returns the result."""
    __tracebackhide__ = True
    case = f"{function} of {x.dtype}{list(x.shape)}, strides {x.strides}, {options}"
    expected = definition_of(function)(x, **options)
    if "dtype" in options:
        options["dtype"] = backend.dtype(options["dtype"])
    elif function in WIDENING and x.dtype.kind == "u" and not backend.unsigned_sums:
        expected = expected.astype(np.int64)
    actual = fetch(backend, getattr(mf, function)(backend.put(x), **options))
    assert_same_bits(actual, expected, case)
    return actual


def check_writes(backend, write, expected, like, case):
    """`write` fills an out that `like` lays out. No byte around out may change."""
    __tracebackhide__ = True
    blank = like(np.full_like(expected, 7, order="C"))
    around = blank if blank.base is None else blank.base
    out, whole = backend.put_views(blank, around)
    write(out=out)
    assert_same_bits(backend.get(out), expected, case)
    blank[...] = expected
    assert_same_bits(backend.get(whole), around, f"around out, in {case}")


def assert_within_tree_error(actual, exact, sum_of_magnitudes, length):
    """One rounding a level of the tree, and one each for a product and for the result."""
    wide = finfo(definition.widened(actual).dtype)
    bound = (np.log2(length) + 2) * float(wide.eps) * sum_of_magnitudes
    bound = bound + float(finfo(actual.dtype).eps) * np.abs(exact)
    assert np.all(np.abs(actual.astype(np.float64) - exact) <= bound)


def wait_until(holds):
    """For what another thread does soon. The deadline only catches that it never does."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.001)
