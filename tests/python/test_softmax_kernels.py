"""Every path of softmax and log_softmax gives the bits of the definition."""

from functools import partial

import monofold as mf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st
from support import driver, exponentials, inputs, marks
from support.checks import assert_same_bits, check_writes
from support.strategies import quick
from support.tuning import tuned

pytestmark = marks.sweep

# With these, a row of a few thousand elements is split as a vocabulary is.
IN_BLOCKS = {"softmax_row_length": 512}
IN_CLUSTERS = {**IN_BLOCKS, "softmax_part_length": 1024}
READ_TWICE = {
    **IN_BLOCKS,
    "softmax_most_threads": 64,
    "softmax_threads": 32,
    "softmax_run_bytes": 64,
    "softmax_max_part_bytes": 0,
    "softmax_few_rows_max_part_bytes": 0,
    "softmax_second_pass_bytes": 4096,
    "softmax_max_tile_bytes": 4096,
    "softmax_tile_bytes": 2048,
    "cpu_task_length": 512,
}
NO_SCRATCH = {**READ_TWICE, "softmax_free_scratch_bytes": 0}


def logits(shape, dtype="float32", seed=0):
    """Some of them masked."""
    x = inputs.values(shape, dtype, seed)
    x[np.random.default_rng(seed).random(shape) < 0.05] = -np.inf
    return x


def check(backend, x, axis=-1, *, function="softmax", like=None, dtype=None):
    """`like` gives out its layout. No byte around out may change."""
    __tracebackhide__ = True
    case = f"{function} of {x.dtype}{list(x.shape)}, strides {x.strides}, axis {axis}"
    expected = getattr(exponentials, function)(x, axis, dtype=dtype)
    write = partial(
        getattr(mf, function), backend.put(x), axis, dtype=backend.dtype(expected.dtype)
    )
    check_writes(backend, write, expected, like or np.ascontiguousarray, case)


@marks.types(("float16", "bfloat16", "float32", "float64"), emulated=("bfloat16",))
def test_short_rows(backend, dtype):
    for length in (1, 2, 3, 8, 10, 16, 31, 32, 33, 40, 64, 100, 129, 200, 255):
        check(backend, logits((67, length), dtype))


@marks.types(("bfloat16", "float32", "float64"))
def test_a_block_for_each_row(backend, dtype):
    with tuned(IN_BLOCKS):
        for length in (*inputs.around(1024, 2048), 3000, 4100):
            check(backend, logits((5, length), dtype))


@marks.types(("bfloat16", "float32", "float64"), emulated=("bfloat16",))
def test_a_cluster_for_each_row(backend, dtype):
    with tuned(IN_CLUSTERS):
        for length in (2049, 5001, 8192, 16384 + 8, 35001):
            check(backend, logits((2, length), dtype))


@marks.types(("bfloat16", "float32"))
def test_rows_that_are_read_twice(backend, dtype):
    with tuned(READ_TWICE):
        for length in (1025, 4097, 5001):
            check(backend, logits((3, length), dtype))


@marks.types(("bfloat16", "float32", "float64"), emulated=("bfloat16",))
def test_columns_in_a_tile(backend, dtype):
    for shape in ((2, 2, 200), (3, 21, 72), (2, 33, 40), (1, 300, 88), (2, 70, 37), (9, 50, 3)):
        check(backend, logits(shape, dtype), 1)


@marks.types(("bfloat16", "float32", "float64"), emulated=("bfloat16",))
def test_the_long_runs_of_large_inputs(backend, dtype):
    with tuned({"softmax_small_elements": 0}):
        for shape in ((300, 5), (40, 250), (40, 256), (2, 7, 300), (2, 100, 140), (9, 64, 3)):
            check(backend, logits(shape, dtype), 1)
        check(backend, logits((2, 150, 64), dtype).swapaxes(1, 2), 1)


@pytest.mark.parametrize("numbers", [READ_TWICE, NO_SCRATCH], ids=["twice", "no-scratch"])
def test_columns_that_are_too_long_for_a_tile(backend, numbers):
    with tuned(numbers):
        for shape in ((1, 200, 72), (2, 150, 68), (1, 2001, 4)):
            check(backend, logits(shape), 1)


@marks.each("layout", inputs.LAYOUTS[1:], emulated=(inputs.column_major, inputs.padded_rows))
@marks.each("numbers", ({}, READ_TWICE), emulated=({},))
def test_any_layout_of_x_or_out(backend, layout, numbers):
    for shape in ((41, 10), (19, 77), (3, 1501)):
        x = logits(shape)
        with tuned(numbers):
            check(backend, layout(x))
            check(backend, x, like=layout)


def test_strided_rows_that_are_read_twice(backend):
    with tuned(READ_TWICE):
        check(backend, inputs.every_other(logits((3, 1501))))


def test_every_alignment_of_x_and_out(backend):
    x = logits((2, 1101), "bfloat16")
    for shift in range(8):
        check(backend, inputs.misaligned(x, shift), like=lambda out: inputs.misaligned(out, 3))


@marks.each("axis", [(0, 2), (1, 2), (0, 1), None, ()], emulated=[(0, 2)])
def test_several_axes(backend, axis):
    check(backend, logits((5, 7, 12)), axis)
    with tuned(READ_TWICE):
        check(backend, logits((30, 5, 44)), axis)


@marks.each(
    "types",
    [("bfloat16", "float32"), ("float32", "float16"), ("int8", "float64"), ("bool", "float32")],
    emulated=[("bfloat16", "float32")],
)
def test_dtype_casts_the_elements(backend, types):
    stored, dtype = types
    for shape in ((50, 10), (9, 64), (3, 2501)):
        check(backend, inputs.values(shape, stored), dtype=dtype)


PATHS = {
    "packed": ((67, 10), -1, {}),
    "tile": ((20, 200), -1, {}),
    "block": ((5, 1025), -1, IN_BLOCKS),
    "cluster": ((4, 5001), -1, IN_CLUSTERS),
    "twice": ((4, 4097), -1, READ_TWICE),
    "columns": ((70, 72), 0, {}),
    "columns-twice": ((200, 72), 0, READ_TWICE),
}


@marks.each("path", PATHS, emulated=("packed", "cluster", "columns-twice"))
@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
@marks.types(("bfloat16", "float32"))
def test_in_place_with_rows_that_have_no_result(backend, path, function, dtype):
    shape, axis, numbers = PATHS[path]
    x = logits(shape, dtype)
    rows = np.moveaxis(x, axis, -1)
    rows[0, -1], rows[1, 3], rows[2] = -np.nan, np.inf, -np.inf
    array = backend.put(x)
    with tuned(numbers):
        assert getattr(mf, function)(array, axis, out=array) is array
    assert_same_bits(backend.get(array), getattr(exponentials, function)(x, axis))


@marks.not_emulated
@pytest.mark.parametrize(
    ("length", "dtype"),
    [(50257, "float32"), (128256, "bfloat16"), (151936, "float32"), (600_001, "float32")],
)
def test_a_row_has_the_same_bits_in_any_batch(backend, length, dtype):
    row = logits(length, dtype)
    expected = exponentials.softmax(row)
    for count in (1, 2 if backend.name == "numpy" else 40):
        batch = np.tile(row, (count, 1))
        actual = backend.get(mf.softmax(backend.put(batch)))
        assert_same_bits(actual, np.tile(expected, (count, 1)), f"{count} rows")


@marks.raw_cuda
def test_both_passes_replay_from_a_graph(backend):
    shape = (3, 4097)
    x, out = backend.put(logits(shape)), backend.put(np.zeros(shape, "float32"))
    with (
        tuned(READ_TWICE),
        driver.Stream() as stream,
        driver.Graph(stream, lambda: mf.softmax(x, out=out, stream=stream.handle)) as graph,
    ):
        for seed in (1, 2):
            x.allocation.write(logits(shape, seed=seed))
            graph.launch(stream)
            stream.synchronize()
            assert_same_bits(backend.get(out), exponentials.softmax(logits(shape, seed=seed)))


@marks.not_emulated
@settings(quick, max_examples=50)
@given(data=st.data())
def test_any_view(backend, data):
    shape = data.draw(np_st.array_shapes(min_dims=0, max_dims=3, max_side=6), label="leading shape")
    x = logits((*shape, data.draw(st.integers(1, 150))), seed=data.draw(st.integers(0, 99)))
    steps = st.sampled_from([1, 1, 2, -1])
    x = x[tuple(slice(None, None, data.draw(steps)) for _ in x.shape)]
    x = x.transpose(data.draw(st.permutations(range(x.ndim))))
    if data.draw(st.booleans(), label="broadcast"):
        x = np.broadcast_to(x, (3, *x.shape))
    axis = data.draw(st.integers(0, x.ndim - 1) | np_st.valid_tuple_axes(x.ndim), label="axis")
    with tuned(data.draw(st.sampled_from([{}, READ_TWICE, NO_SCRATCH]))):
        check(backend, x, axis, like=data.draw(st.sampled_from(inputs.LAYOUTS)))
