"""A result depends on its elements alone: not on strides, alignment or the rest of the batch."""

import monofold as mf
import numpy as np
import pytest
from support import definition, inputs, marks
from support.checks import assert_same_bits, check

pytestmark = marks.sweep

every_function = marks.each("function", ["sum", "argmax", "argmax_margin"], emulated=["sum"])


@every_function
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_either_axis_of_any_layout(backend, layout, function):
    shapes = [(301, 7), (66, 64), (9, 1030), (2, 17_001), (4, 200_000)]
    for shape in inputs.affordable(backend, shapes):
        x = layout(inputs.values(shape))
        for axis in (0, 1):
            check(backend, function, x, axis=axis)


@pytest.mark.parametrize("function", ["sum", "argmax"])
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_a_whole_matrix_is_taken_in_c_order(backend, layout, function):
    for shape in inputs.affordable(backend, [(5, 7), (131, 257), (1001, 1003)]):
        x = inputs.values(shape) if function == "sum" else inputs.tied_values(shape)
        if function == "argmax":
            x[0, 0] = -9  # So that the first of the ties depends on the order.
        check(backend, function, layout(x))


@marks.types(["float32", "float64", "bfloat16", "int8"], emulated=["float32"])
@pytest.mark.parametrize("function", ["sum", "argmax", "cumsum"])
def test_every_start_within_sixteen_bytes(backend, function, dtype):
    for length in (1, 3, 67, 4099, 33_000):
        x = inputs.values(length, dtype)
        for elements in range(1, 16 // x.itemsize + 1):
            check(backend, function, inputs.misaligned(x, elements))


@every_function
def test_zero_strides(backend, function):
    row = inputs.values(1031)
    for x in (np.broadcast_to(row, (9, 1031)), np.broadcast_to(row[:, None], (1031, 9))):
        for axis in (0, 1):
            check(backend, function, x, axis=axis)
    check(backend, function, np.broadcast_to(row[:1], (40_001,)))


@every_function
def test_rows_that_overlap(backend, function):
    windows = np.lib.stride_tricks.sliding_window_view(inputs.values(500), 70)
    check(backend, function, windows, axis=1)


@pytest.mark.parametrize("length", [5, 33, 1000, 4097, 20_000])
def test_a_rows_bits_do_not_change_with_its_batch(backend, length):
    row = inputs.values(length, seed=1)
    alone = backend.get(mf.sum(backend.put(row)))
    assert_same_bits(alone, definition.sum(row))
    for shape in inputs.affordable(backend, [(count, length) for count in (1, 3, 70, 400)]):
        batch, place = inputs.values(shape), shape[0] // 2
        batch[place] = row
        for layout in (np.ascontiguousarray, inputs.column_major, inputs.misaligned):
            sums = backend.get(mf.sum(backend.put(layout(batch)), axis=1))
            assert_same_bits(sums[place], alone, f"{shape}, {layout.__name__}")


@marks.on("torch-cpu", "torch-cuda", "driver")
@pytest.mark.parametrize("layout", inputs.FORWARD_LAYOUTS)
def test_strides_survive_the_exchange(backend, layout):
    check(backend, "sum", layout(inputs.values((66, 64))), axis=1)
    check(backend, "cumsum", layout(inputs.values(1030)))
