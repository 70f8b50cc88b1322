"""The vectorized definition against the plainest one: recursion, and Python's own numbers."""

import numpy as np
import pytest
from support import definition, inputs, scans, sparse
from support.checks import assert_same_bits


def fold(x):
    """The left subtree is the largest power of two that leaves something on the right."""
    if len(x) == 1:
        return x[0]
    split = 1 << ((len(x) - 1).bit_length() - 1)
    return fold(x[:split]) + fold(x[split:])


def test_the_tree_of_seven():
    a, b, c, d, e, f, g = x = inputs.values((7, 100))
    assert_same_bits(definition.sum(x, axis=0), ((a + b) + (c + d)) + ((e + f) + g))


def test_sum_is_the_recursive_fold():
    for length in [*range(1, 71), *inputs.around(256, 1024)]:
        x = inputs.values(length, seed=length)
        assert_same_bits(definition.sum(x), fold(x), length)


def test_several_axes_are_folded_in_c_order():
    x = inputs.values((5, 3, 7))
    expected = np.array([fold(x[:, middle].ravel()) for middle in range(3)])
    assert_same_bits(definition.sum(np.asfortranarray(x), axis=(2, 0)), expected)


def test_cumsum_is_the_fold_of_every_prefix():
    x = inputs.values(300)
    assert_same_bits(scans.cumsum(x), np.array([fold(x[: i + 1]) for i in range(len(x))]))


def test_spmv_folds_each_row_from_its_own_start():
    matrix, x = sparse.with_row_lengths([*range(71), 0, 300]), inputs.values(1000)
    rows = np.split(matrix.data * x[matrix.indices], matrix.indptr[1:-1])
    expected = np.array([fold(row) if len(row) else 0 for row in rows], np.float32)
    assert_same_bits(sparse.product(matrix, x), expected)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64", "float64"])
@pytest.mark.parametrize(("function", "sign"), [("argmax_margin", -1), ("argmin_margin", 1)])
def test_margin_is_the_distance_to_the_runner_up(function, sign, dtype):
    x = np.concatenate([inputs.values((50, 3), dtype), inputs.tied_values((50, 3), dtype)])
    indices, margins = getattr(definition, function)(x)
    for row, index, margin in zip(x.tolist(), indices.tolist(), margins.tolist(), strict=True):
        best, second, _ = sorted(row, key=lambda value: sign * value)
        assert (index, margin) == (row.index(best), abs(best - second))


def test_the_inputs_tell_orders_apart():
    x = inputs.values((100, 64))
    assert np.mean(definition.sum(x, axis=1) != np.cumsum(x, axis=1)[:, -1]) > 0.5
