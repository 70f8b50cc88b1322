"""The small forms of faults reported against other libraries, with their answers written out."""

import numpy as np
import pytest
from support import marks, sparse
from support.checks import assert_same_bits, check
from support.sparse import check_spmv


def f32(values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("function", "x", "index"),
    [
        ("argmax", [-np.inf], 0),
        ("argmin", [np.inf, np.inf], 0),
        ("argmax", [-2, -3, -1], 2),
        ("argmax", [0, np.nan], 1),
        ("argmax", [1, np.nan, 3, np.nan], 1),
        ("argmin", [1, np.nan, -3, np.nan], 1),
    ],
)
def test_extremes_that_a_start_value_hides(backend, function, x, index):
    assert check(backend, function, f32(x)) == index


def test_the_first_of_equals_wins(backend):
    assert check(backend, "argmax", f32([[1, 1, 1, 1], [0, 1, 1, 1]]), axis=1).tolist() == [0, 1]


def test_argmax_of_no_rows(backend):
    result = check(backend, "argmax", np.zeros((0, 1), np.float32), axis=1)
    assert result.shape == (0,)


def test_the_runner_up_beside_the_winner(backend):
    x = np.zeros(4096, np.float32)
    x[:2] = 9, 8
    assert check(backend, "argmax_margin", x) == (0, 1)


def test_half_precision_does_not_stall_at_2048(backend):
    assert check(backend, "sum", np.ones((3000, 2), np.float16), axis=0).tolist() == [3000, 3000]


@marks.on("numpy", "cupy")
def test_single_precision_does_not_stall_at_2_to_the_24(backend):
    assert check(backend, "sum", np.ones((1 << 25, 2), np.float32), axis=0).tolist() == [2**25] * 2


def test_cumsum_of_bytes_does_not_wrap(backend):
    assert check(backend, "cumsum", np.ones(300, np.uint8))[-1] == 300


def test_cumsum_keeps_negative_zero(backend):
    assert_same_bits(check(backend, "cumsum", f32([-0.0, -0.0, 1])), f32([-0.0, -0.0, 1]))


def test_rows_with_no_entries_at_all(backend):
    assert_same_bits(
        check_spmv(backend, sparse.from_rows([[], []], 3), f32([1, 2, 3])), f32([0, 0])
    )


def test_unsorted_and_repeated_columns_all_count(backend):
    matrix = sparse.from_rows([[(2, 1), (0, 2), (2, 4)], [(1, 1), (1, 1)]], 3)
    assert check_spmv(backend, matrix, f32([1, 10, 100])).tolist() == [502, 20]
