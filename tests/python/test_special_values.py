"""Ties, NaN, infinities, signed zeros and subnormals, on both sides of every kind of edge."""

import itertools

import numpy as np
import pytest
from support import definition, dtypes, inputs, marks
from support.checks import assert_same_bits, check

pytestmark = marks.sweep

every_float = marks.types(dtypes.FLOATS)
LENGTHS = (2, 33, 1025, 20_001)


def edge_positions(length):
    edges = (0, 1, 3, 4, 31, 32, 127, 128, 1023, 1024, 4096, 16383, 16384, length - 1)
    return sorted({edge for edge in edges if edge < length})


def odd_nans(dtype):
    """Negative, with a payload, and signalling: none is the NaN that may come out."""
    quiet, width = definition.QUIET_NAN[dtype], 8 * np.dtype(dtype).itemsize
    infinity = dtypes.bits_of(np.array(np.inf, dtype)).item()
    return dtypes.from_bits([quiet | 1 << (width - 1), quiet | 5, infinity | 1], dtype)


def check_rows_and_columns(backend, function, x):
    check(backend, function, inputs.column_major(x), axis=1)
    return check(backend, function, x, axis=1)


@marks.each(
    "function", ["argmax", "argmin", "argmax_margin", "argmin_margin"], emulated=["argmax_margin"]
)
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("later", [9, 8, np.nan], ids=["tie", "runner-up", "nan"])
def test_two_candidates_across_each_edge(backend, later, length, function):
    positions = edge_positions(length)
    pairs = [*itertools.pairwise(positions), (length - 1, 0), (0, length - 1)]
    pairs = pairs[-(backend.max_elements // length) :]
    x = np.full((len(pairs), length), -1, np.float32)
    for row, (first, second) in zip(x, pairs, strict=True):
        row[first], row[second] = 9, later
    check_rows_and_columns(backend, function, x if "max" in function else -x)


@marks.types(["float32", "bfloat16", "int32"])
@marks.each("function", ["argmax", "argmin"], emulated=["argmax"])
def test_the_first_of_many_ties_wins(backend, function, dtype):
    for length in (*LENGTHS, backend.large):
        x = inputs.tied_values(length, dtype)
        x[: length // 3] = -2  # Moves the winner out of the first tile.
        check(backend, function, x)


@every_float
@marks.each(
    "function", ["sum", "argmax_margin", "argmin_margin"], emulated=["sum", "argmax_margin"]
)
def test_every_triple_of_special_values(backend, function, dtype):
    limits = dtypes.finfo(dtype)
    magnitudes = np.array([0, limits.smallest_subnormal, 1, limits.max, np.inf], dtype)
    special = np.concatenate([magnitudes, -magnitudes, odd_nans(dtype)])
    triples = np.array(list(itertools.product(range(len(special)), repeat=3)))
    check_rows_and_columns(backend, function, special[triples])


@every_float
def test_any_nan_comes_out_as_the_positive_quiet_one(backend, dtype):
    quiet = dtypes.from_bits(definition.QUIET_NAN[dtype], dtype)
    for length, nan in zip((1, 1025, 20_001), odd_nans(dtype), strict=True):
        x = inputs.values(length, dtype)
        x[length // 2] = nan
        assert_same_bits(check(backend, "sum", x), quiet)
        assert_same_bits(check(backend, "cumsum", x)[length // 2], quiet)
        assert check(backend, "argmax", x) == length // 2


@pytest.mark.parametrize("length", LENGTHS)
def test_the_first_nan_beats_infinity_and_later_nans(backend, length):
    x = np.full(length, np.inf, np.float32)
    x[length // 2 :] = np.resize(odd_nans("float32"), length - length // 2)
    assert check(backend, "argmax", x) == length // 2
    index, margin = check(backend, "argmax_margin", x)
    assert index == length // 2
    assert np.isnan(margin)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("value", [-np.inf, np.inf])
def test_equal_infinities_have_no_margin(backend, value, length):
    result = check(backend, "argmax_margin", np.full(length, value, np.float32))
    assert_same_bits(result, (np.int64(0), np.float32(0)))


@pytest.mark.parametrize("length", LENGTHS)
def test_one_finite_value_among_masked_ones(backend, length):
    x = np.full(length, -np.inf, np.float32)
    x[-1] = -1e38
    assert check(backend, "argmax_margin", x) == (length - 1, np.inf)


@pytest.mark.parametrize("length", LENGTHS)
def test_opposite_infinities_meet_only_where_the_order_says(backend, length):
    x = inputs.values(length)
    x[length // 3], x[-1] = np.inf, -np.inf
    assert np.isnan(check(backend, "sum", x))
    assert np.isnan(check(backend, "cumsum", x)).sum() == 1


@pytest.mark.parametrize("length", LENGTHS)
def test_the_two_zeros_tie(backend, length):
    x = np.zeros(length, np.float32)
    x[: length // 2] = -0.0
    assert check(backend, "argmax", x) == 0
    assert check(backend, "argmin", -x) == 0
    assert_same_bits(check(backend, "argmax_margin", x), (np.int64(0), np.float32(0)))


@every_float
def test_padding_does_not_turn_negative_zero_positive(backend, dtype):
    for length in (1, 3, 33, 1025, 20_001):
        x = np.full((3, length), -0.0, dtype)
        assert_same_bits(check_rows_and_columns(backend, "sum", x), x[:, 0])
        assert_same_bits(check(backend, "cumsum", x[0]), x[0])


@every_float
def test_subnormals_are_kept(backend, dtype):
    x = dtypes.from_bits(np.arange(1025) % 100 == 99, dtype)
    assert dtypes.bits_of(check(backend, "sum", x)) == 10
    assert dtypes.bits_of(check(backend, "cumsum", x))[-1] == 10
    x[700] = dtypes.from_bits(3, dtype)
    index, margin = check(backend, "argmax_margin", x)
    assert (index, dtypes.bits_of(margin)) == (700, 2)
