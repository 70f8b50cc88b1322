"""Every size at which a reduction changes kernel, tile or number of blocks."""

import numpy as np
import pytest
from support import inputs, marks
from support.checks import assert_within_tree_error, check

pytestmark = marks.sweep

# An order-sensitive sum and a two-valued state, each at several element sizes.
every_reduction = pytest.mark.parametrize(
    ("function", "dtype"),
    [
        ("sum", "float32"),
        ("argmax_margin", "bfloat16"),
        pytest.param("sum", "float64", marks=marks.not_emulated),
        pytest.param("sum", "float16", marks=marks.not_emulated),
        pytest.param("sum", "int8", marks=marks.not_emulated),
        pytest.param("argmax", "float32", marks=marks.not_emulated),
        pytest.param("argmax_margin", "float32", marks=marks.not_emulated),
        pytest.param("argmin_margin", "int64", marks=marks.not_emulated),
    ],
)


def shortest_axis(function):
    return 2 if function.endswith("margin") else 1


@every_reduction
def test_vectors(backend, function, dtype):
    for length in inputs.affordable(backend, inputs.VECTOR_LENGTHS):
        if length >= shortest_axis(function):
            check(backend, function, inputs.values(length, dtype, seed=length))


@every_reduction
@pytest.mark.parametrize("family", inputs.BATCHES)
@pytest.mark.parametrize("axis", [1, 0], ids=["rows", "columns"])
def test_matrices(backend, axis, family, function, dtype):
    for count, length in inputs.affordable(backend, inputs.BATCHES[family]):
        if length >= shortest_axis(function):
            shape = (count, length) if axis == 1 else (length, count)
            check(backend, function, inputs.values(shape, dtype, seed=length), axis=axis)


@pytest.mark.parametrize("function", ["sum", "argmax"])
def test_a_vector_with_more_tiles_than_a_warp_has_lanes(backend, function):
    check(backend, function, inputs.values(37 * 16384 + 3))


@pytest.mark.parametrize("function", ["sum", "argmax"])
def test_a_middle_axis(backend, function):
    shapes = [(3, 70, 5), (2, 1025, 33), (65, 9, 64), (3, 5000, 4), (5, 40_001, 6), (70_000, 3, 2)]
    for shape in inputs.affordable(backend, shapes):
        check(backend, function, inputs.values(shape), axis=1)


@marks.not_emulated
def test_a_vector_with_more_tiles_than_a_block_has_threads(backend):
    check(backend, "sum", inputs.values(1025 * 16384 + 7))


@marks.types(["float32", "float16", "bfloat16"])
def test_the_error_of_a_sum_grows_with_the_logarithm(backend, dtype):
    # Terms of one sign, on which a running sum drifts; small, so that f16 holds the total.
    x = (np.random.default_rng(0).random(backend.large) / 64).astype(dtype)
    exact = x.astype(np.float64).sum()
    assert_within_tree_error(check(backend, "sum", x), exact, exact, x.size)
