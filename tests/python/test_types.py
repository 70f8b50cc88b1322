"""Every element type, the type of each result, and `dtype=`."""

import monofold as mf
import numpy as np
import pytest
from support import dtypes, inputs, marks
from support.checks import check


@marks.types(dtypes.ALL, emulated=["bool", "uint16", "int64", "float16", "float64"])
@pytest.mark.parametrize("function", ["sum", "argmax", "argmin_margin", "cumsum"])
def test_every_type(backend, function, dtype):
    check(backend, function, inputs.values(5003, dtype))


@marks.types(dtypes.COMPLEX, emulated=["complex128"])
def test_complex_sums(backend, dtype):
    x = inputs.values((301, 19), dtype)
    for axis in (None, 0):
        check(backend, "sum", x, axis=axis)


@marks.sweep
@marks.types(dtypes.ALL, emulated=["int8"])
@pytest.mark.parametrize("axis", [0, 1])
def test_every_type_along_an_axis(backend, axis, dtype):
    x = inputs.values((301, 19), dtype)
    check(backend, "sum", x, axis=axis)
    check(backend, "argmax_margin", x, axis=axis)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        ("bfloat16", "float32"),
        ("float64", "float32"),
        ("int32", "int32"),
        pytest.param("float16", "float32", marks=marks.not_emulated),
        pytest.param("float32", "float64", marks=marks.not_emulated),
        pytest.param("float32", "float16", marks=marks.not_emulated),
        pytest.param("float32", "int32", marks=marks.not_emulated),
        pytest.param("int64", "float32", marks=marks.not_emulated),
        pytest.param("int32", "uint8", marks=marks.not_emulated),
        pytest.param("bool", "float32", marks=marks.not_emulated),
    ],
)
@pytest.mark.parametrize("function", ["sum", "cumsum"])
def test_dtype_casts_the_input_first(backend, function, source, dtype):
    assert check(backend, function, inputs.values(5003, source), dtype=dtype).dtype == dtype


@marks.on("numpy", "cupy")
def test_a_sum_of_type_bool_is_a_logical_or(backend):
    x = np.array([0, 256, -256, 0], np.int32)
    assert check(backend, "cumsum", x, dtype="bool").tolist() == [False, True, True, True]
    assert check(backend, "sum", x, dtype="bool")


@marks.on("numpy")
@pytest.mark.parametrize("spelling", [np.float64, np.dtype("float64"), "float64", "f8", float])
def test_dtype_is_spelled_as_in_numpy(backend, spelling):
    assert mf.sum(backend.put(np.ones(3, np.float32)), dtype=spelling).dtype == np.float64


@marks.sweep
@marks.types(["float16", "bfloat16"], emulated=["float16"])
def test_half_precision_is_rounded_once_and_to_even(backend, dtype):
    # From here on the type holds only even integers.
    start = 2 / float(dtypes.finfo(dtype).eps)
    result = check(backend, "cumsum", np.array([start, 1, 1, 1, 1], dtype))
    assert (result.astype(np.float64) - start).tolist() == [0, 0, 2, 4, 4]


@marks.sweep
def test_half_precision_may_pass_its_maximum_on_the_way(backend):
    x = np.array([60000, 60000, -60000, -59968], np.float16)
    assert check(backend, "sum", x) == 32
    assert check(backend, "cumsum", x).tolist() == [60000, np.inf, 60000, 32]


@marks.sweep
def test_integer_sums_wrap_at_64_bits(backend):
    x = np.array([2**63 - 1, 1, 1], np.int64)
    assert check(backend, "cumsum", x).tolist() == [2**63 - 1, -(2**63), 1 - 2**63]
    assert check(backend, "sum", np.full(5003, 2**31 - 1, np.int32)) == 5003 * (2**31 - 1)


@marks.sweep
@marks.types(dtypes.INTEGERS, emulated=["int64"])
def test_integer_extremes(backend, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for function, best, rest in [("argmax_margin", high, low), ("argmin_margin", low, high)]:
        x = np.full(5003, rest, dtype)
        # The worst value is what a kernel would start from, so it has to be able to win.
        assert [part.item() for part in check(backend, function, x)] == [0, 0]
        x[4100] = best
        assert [part.item() for part in check(backend, function, x)] == [4100, high - low]


@marks.sweep
def test_64_bit_integers_are_compared_exactly(backend):
    x = np.full(5003, 2**62, np.int64)
    x[77] += 1
    assert check(backend, "argmax", x) == 77
