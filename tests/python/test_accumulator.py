"""However an array is cut, and its ranges merged, the result has the bits of one call."""

import copy
import itertools
from concurrent.futures import ThreadPoolExecutor

import monofold as mf
import numpy as np
import pytest
from support import (
    backends,
    chunked,
    definition,
    driver,
    dtypes,
    inputs,
    marks,
    operators,
    own,
    saved,
)
from support.checks import assert_same_bits, definition_of, fetch
from support.chunked import HASHES, accumulated, merged_at_random, ranges_of


def check_cuts(backend, op, x, cuts, expected):
    __tracebackhide__ = True
    in_turn = accumulated(backend, op, np.split(x, cuts))
    assert (in_turn.offset, in_turn.count) == (0, len(x))
    assert_same_bits(fetch(backend, in_turn.result()), expected, f"updated at {cuts}")
    merged = merged_at_random(ranges_of(backend, op, x, cuts))
    assert_same_bits(fetch(backend, merged.result()), expected, f"merged at {cuts}")


def hashes_of(x):
    return np.asarray(HASHES.expected(own.fold, np.moveaxis(x, 0, -1)))


def test_a_few_chunks(backend):
    x = inputs.values((5003, 2))
    check_cuts(backend, "sum", x, [0, 1, 100, 100, 4097, 5003], definition.sum(x, 0))


@marks.sweep
@marks.each("op", [*saved.OPERATORS, "nanvar", "var_mean"], emulated=["argmax_margin"])
@marks.each("shape", [(60_001,), (1001, 37)], emulated=[(60_001,)])
def test_every_operator(backend, op, shape):
    x = 1 + inputs.values(shape) / 256
    check_cuts(backend, op, x, chunked.cuts(len(x)), definition_of(op)(x, 0))


@marks.sweep
@marks.types(dtypes.ALL_AND_COMPLEX, emulated=[])
def test_every_type(backend, dtype):
    x = inputs.values((9001, 3), dtype)
    check_cuts(backend, "sum", x, chunked.cuts(len(x)), definition.sum(x, 0))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("op", ["argmax", "argmin_margin", "nanargmax"])
def test_ties_go_to_the_first_chunk(backend, op):
    x = inputs.tied_values((50_001, 2))
    x[:777] = -2
    check_cuts(backend, op, x, [5, 700, 30_000], definition_of(op)(x, 0))


@marks.sweep
@marks.each(
    "shape",
    [(3001,), (1001, 3), (2_000_003,), (300_007, 5), (2500, 3, 301), (300, 20_001), (9, 0)],
    emulated=[(3001,), (1001, 3)],
)
@marks.each("layout", inputs.LAYOUTS, emulated=[np.ascontiguousarray])
def test_shapes_and_layouts(backend, tune, layout, shape):
    if np.prod(shape) < 10_000:
        tune(summary_tiled_length=16, summary_small_length=0, summary_thread_items=1)
    elif layout not in (np.ascontiguousarray, inputs.column_major):
        shape = (shape[0] // 8, *shape[1:])
    x = inputs.values(shape, "uint32")
    check_cuts(backend, HASHES.op, layout(x), chunked.cuts(len(x), len(x)), hashes_of(x))


@marks.sweep
def test_every_way_to_cut_a_short_array_in_three(backend):
    x = inputs.values(11, "uint32")
    for cuts in itertools.combinations_with_replacement(range(12), 2):
        check_cuts(backend, HASHES.op, x, list(cuts), hashes_of(x))


@marks.sweep
@marks.not_emulated
def test_a_state_of_128_bytes(backend):
    wide = own.Hashes(8, "uint64")
    x = inputs.values((20_001, 3), "uint32")
    check_cuts(backend, wide.op, x, chunked.cuts(len(x)), wide.expected(own.fold, x.T))


@marks.sweep
@marks.not_emulated
def test_several_operators_inputs_and_a_dtype(backend):
    x, y = inputs.values((2, 5003, 4), "float16")
    ops = ("argmax_margin", mf.ops.var(ddof=1))
    running = accumulated(backend, ops, np.split(x, [77]), dtype=backend.dtype("float32"))
    margins, variance = running.result()
    assert_same_bits(fetch(backend, margins), definition.argmax_margin(x, 0))
    assert_same_bits(backend.get(variance), operators.var(x, 0, ddof=1, dtype="float32"))

    dot = mf.Accumulator("vecdot")
    for rows in np.s_[:1000], np.s_[1000:]:
        dot.update((backend.put(x[rows].copy()), backend.put(y[rows, :1].copy())))
    assert_same_bits(backend.get(dot.result()), operators.vecdot(x, y[:, :1], 0))


@marks.sweep
@pytest.mark.parametrize("offset", [2**31 - 700, 2**40 - 1, 2**62 - 3001])
def test_a_far_range_is_summed_up_alike_however_it_is_cut(backend, offset):
    x = inputs.values(3001)
    whole = accumulated(backends.load("numpy"), "sum", [x], offset)
    first, second = np.split(x, [1234])
    joined = accumulated(backend, "sum", np.split(first, [9]), offset)
    joined.merge(accumulated(backend, "sum", [second], offset + len(first)))
    assert joined.to_bytes() == whole.to_bytes()


@marks.on("cupy", "torch-cuda", "jax-cuda", "emulated")
def test_chunks_and_ranges_may_alternate_between_devices(backend):
    x = inputs.values((9001, 2))
    cuts, expected = chunked.cuts(len(x), count=9), definition.sum(x, 0)
    places = itertools.cycle([backend, backends.load("numpy")])
    running, ranges = mf.Accumulator("sum"), []
    for chunk, place in zip(np.split(x, cuts), places, strict=False):
        ranges.append(accumulated(place, "sum", [chunk], running.count))
        running.update(place.put(chunk.copy()))
    for each in running, merged_at_random(ranges):
        assert_same_bits(each.result(like=x), expected)
        assert_same_bits(backend.get(each.result(like=backend.put(x[:0].copy()))), expected)


@marks.raw_cuda
def test_ranges_on_several_streams_need_no_ordering_from_the_caller(backend):
    x = inputs.values(backend.large)
    cuts = [len(x) // 2, len(x) // 2 + 3, len(x) - 3]
    chunks = backend.put_views(*np.split(x, cuts))
    for _ in range(2):  # Compiling keeps the first round's chunks apart in time.
        first, second = mf.Accumulator("sum"), mf.Accumulator("sum", cuts[1])
        with driver.streams(5) as streams:
            for running, chunk, stream in zip(
                [first, first, second, second], chunks, streams, strict=False
            ):
                running.update(chunk, stream=stream.handle)
            first.merge(second)
            total = first.result(stream=streams[-1].handle)
        assert_same_bits(backend.get(total), definition.sum(x))


@marks.writable
def test_a_result_may_be_taken_on_the_way_and_into_out(backend):
    x = inputs.values((300, 2))
    running, out = mf.Accumulator("sum"), backend.put(x[0].copy())
    for end in range(0, 301, 60):
        running.update(backend.put(x[running.count : end].copy()))
        assert running.result(out=out) is out
        assert_same_bits(backend.get(out), definition.sum(x[:end], 0))


@marks.sweep
def test_a_copy_and_a_merged_range_go_on_by_themselves(backend):
    x = inputs.values(300)
    first, second = ranges_of(backend, "sum", x[:200], [77])
    kept = copy.copy(first)
    first.merge(second)
    second.update(backend.put(x[200:].copy()))
    kept.merge(second)
    assert_same_bits(backend.get(first.result()), definition.sum(x[:200]))
    assert_same_bits(backend.get(kept.result()), definition.sum(x))


@marks.on("numpy", "cupy")
def test_threads_may_share_one(backend):
    ones, running = backend.put(np.ones(5003, np.int32)), mf.Accumulator("sum")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(running.update, [ones] * 200))
    assert backend.get(running.result()) == running.count == 200 * 5003
