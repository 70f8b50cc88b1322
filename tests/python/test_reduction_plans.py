"""Every kernel and plan gives the same bits. Small tuning numbers let small inputs reach them."""

import math

import numpy as np
import pytest
from support import inputs, marks
from support.checks import check

pytestmark = marks.on("cupy", "emulated")

STAGED = {"staged_min_bytes": 0, "tile_direct_min_length": 1 << 30}
SMALL_TILES = {**STAGED, "tile_threads": 64, "tile_thread_bytes": 64}
SMALL_TRANSPOSES = {"staged_min_bytes": 0, "transposed_bytes": 8192}

# One whose bits show the order, and one that takes any order, in elements under a word.
both_orders = pytest.mark.parametrize(
    ("function", "dtype"),
    [
        ("sum", "float32"),
        ("argmax_margin", "bfloat16"),
        pytest.param("sum", "float64", marks=marks.not_emulated),
        pytest.param("sum", "float16", marks=marks.not_emulated),
        pytest.param("argmin", "int8", marks=marks.not_emulated),
    ],
)


def shifted(shape, dtype, offset=1):
    """An array that starts `offset` elements after a vector boundary, and ends with its memory."""
    return inputs.values(math.prod(shape) + offset, dtype, seed=shape[1])[offset:].reshape(shape)


@both_orders
@pytest.mark.parametrize(
    "numbers", [SMALL_TILES, {**STAGED, "tile_threads_wanted": 1}], ids=["small", "usual"]
)
@pytest.mark.parametrize(
    "shapes",
    [
        [(700, 3, 1), (300, 3, 5), (2, 3, 1001), (1, 3, 300)],
        [(150, 37, 1), (40, 77, 1), (35, 96, 1), (20, 301, 1)],
        [(90, 40, 2), (9, 64, 4), (7, 45, 11), (3, 130, 33)],
        [(1, 9001, 3), (2, 2500, 7), (1, 1030, 37), (3, 700, 2)],
        [(1, 35, 301), (2, 140, 97), (1, 100, 515), (1, 530, 130)],
    ],
    ids=["one run", "rows", "whole slabs", "whole rows", "strips"],
)
def test_tiles(backend, tune, shapes, numbers, function, dtype):
    tune(**numbers)
    for shape in shapes:
        check(backend, function, shifted(shape, dtype), axis=1)


@both_orders
def test_tiles_of_aligned_and_of_sliced_arrays(backend, tune, function, dtype):
    tune(**SMALL_TILES)
    x = inputs.values((60, 48, 8), dtype)
    for view in (
        x,
        x[:, :40],
        x[:, :, 1:6],
        x[::2, ::3],
        x.reshape(480, 48),
        x.reshape(240, 96)[:, 3:80],
    ):
        check(backend, function, view, axis=1)


@both_orders
@pytest.mark.parametrize("staged_min_bytes", [0, 1 << 30], ids=["tiles", "columns"])
def test_parts_of_columns_are_gathered_on_several_levels(
    backend, tune, staged_min_bytes, function, dtype
):
    tune(**SMALL_TILES | {"staged_min_bytes": staged_min_bytes}, tile_least_waves=999)
    tune(column_threads_across=64, column_run_bytes=16, column_warps_wanted=9999)
    check(backend, function, shifted((1100, 67), dtype), axis=0)


@both_orders
def test_parts_of_a_row_are_gathered_on_several_levels(backend, tune, function, dtype):
    tune(row_strided_run=1, row_scattered_loads=1, row_warps_wanted=9999, cluster_steps=0)
    x = inputs.values(2 * 66_001, dtype)[::2]
    for _ in range(2):
        check(backend, function, x, axis=0)


@both_orders
@pytest.mark.parametrize(
    "shape", [(17, 401), (100, 77), (701, 9), (1024, 35), (4500, 3), (2, 301, 37), (9, 49, 21)]
)
def test_transposed(backend, tune, shape, function, dtype):
    tune(**SMALL_TRANSPOSES)
    x = shifted(shape, dtype)
    check(backend, function, np.swapaxes(x, -1, -2), axis=(-2, -1))
    check(backend, function, x.T, axis=None)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        ("var", "float32"),
        pytest.param("logsumexp", "bfloat16", marks=marks.not_emulated),
        pytest.param("prod", "float64", marks=marks.not_emulated),
        pytest.param("sum", "complex64", marks=marks.not_emulated),
    ],
)
def test_lanes_exchange_the_wide_states_of_several_spans(backend, tune, function, dtype):
    tune(
        row_warps_wanted=1,
        row_small_bytes=0,
        staged_min_bytes=-1,
        cluster_steps=0,
        row_busy_percent=0,
    )
    for length in (513, 1024, 1031, 1537, 2600, 4096, 4097, 7900):
        check(backend, function, shifted((33, length), dtype), axis=1)
    for length in (129, 513, 700, 1024):
        check(backend, function, inputs.values((33, 2 * length), dtype)[:, ::2], axis=1)


@pytest.mark.parametrize("function", ["vector_norm", pytest.param("var", marks=marks.not_emulated)])
def test_tiles_whose_plain_totals_leave_the_range(backend, tune, function):
    tune(**SMALL_TILES)
    x = inputs.values((107, 70)) * np.resize(np.float32([1, 0, 1e-30, 1e25]), 70)
    check(backend, function, x, axis=0)


def test_tiles_whose_results_lie_in_another_order(backend, tune):
    tune(**SMALL_TILES)
    for shape in [(2, 150, 40), (5, 9, 300), (70, 90, 3)]:
        check(backend, "sum", np.asfortranarray(inputs.values(shape)), axis=1)


@pytest.mark.parametrize("function", ["sum", "mean"])
@marks.types(["int8", "uint8", "uint16", "bool"], emulated=["int8"])
def test_small_integers_add_in_one_word(backend, tune, function, dtype):
    tune(staged_min_bytes=0)
    for axis in (0, 1):
        check(backend, function, shifted((90, 9001), dtype), axis=axis)


@both_orders
def test_several_axes(backend, function, dtype):
    x = inputs.values((6, 5, 7, 64), dtype)
    for view, axis in [(x, (1, 3)), (x[..., 1:], (0, 2, 3)), (x[:, :3, :2, :3], None), (x, (0, 2))]:
        check(backend, function, view, axis=axis)
