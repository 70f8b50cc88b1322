"""A scan fed in chunks has the bits of the whole scan, wherever the cuts fall."""

import monofold as mf
import numpy as np
import pytest
from support import backends, chunked, definition, driver, inputs, marks, own, scans
from support.checks import assert_same_bits, fetch


def check_cuts(backend, x, cuts, dtype=None):
    accumulator = mf.Accumulator("sum", dtype=dtype and backend.dtype(dtype))
    chunks = [backend.put(chunk.copy()) for chunk in np.split(x, cuts)]
    scanned = [accumulator.scan(chunk) for chunk in chunks]
    assert accumulator.count == len(x)
    joined = np.concatenate([backend.get(chunk) for chunk in scanned])
    assert_same_bits(joined, scans.cumsum(x, dtype=dtype), f"cuts at {cuts}")


def test_a_few_chunks(backend):
    check_cuts(backend, inputs.values(5003), [0, 1, 100, 100, 4097, 5003])


@marks.sweep
@marks.types(["float32", "float64", "float16", "int32"], emulated=["float32", "float16"])
@pytest.mark.parametrize("seed", range(4))
def test_random_cuts(backend, seed, dtype):
    length = min(backend.large, 1_000_003)
    rng = np.random.default_rng(seed)
    # Sizes are spread over every scale, from single elements to many tiles.
    cuts = np.cumsum((length ** rng.random(16) / 2).astype(int))
    check_cuts(backend, inputs.values(length, dtype, seed), cuts[cuts <= length].tolist())


@marks.sweep
def test_one_element_at_a_time(backend):
    check_cuts(backend, inputs.values(70), list(range(1, 70)))


@marks.sweep
@pytest.mark.parametrize("edge", [32, 512, 4096, 16384])
def test_cuts_around_an_edge(backend, edge):
    x = inputs.values(3 * edge + 5)
    for cut in inputs.around(edge):
        check_cuts(backend, x, [cut, cut + edge])


@marks.sweep
def test_dtype_keeps_the_wide_result(backend):
    check_cuts(backend, inputs.values(5003, "bfloat16"), [77, 4100], dtype="float32")


@marks.sweep
def test_negative_zero_and_nan_are_carried(backend):
    x = np.full(300, -0.0, np.float32)
    x[200] = -np.nan
    check_cuts(backend, x, [0, 3, 130, 201])


@marks.writable
def test_strided_chunks_scanned_in_place(backend):
    x = inputs.every_other(inputs.values(5003))
    whole, *chunks = backend.put_views(x, *np.split(x, [7, 1030]))
    accumulator = mf.Accumulator("sum")
    for chunk in chunks:
        assert accumulator.scan(chunk, out=chunk) is chunk
    assert_same_bits(backend.get(whole), scans.cumsum(x))


@marks.sweep
def test_accumulators_share_nothing(backend):
    x = inputs.values((2, 3, 1001))
    accumulators = [mf.Accumulator("sum"), mf.Accumulator("sum")]
    assert accumulators[0].count == 0
    for step in range(3):
        for series, accumulator in zip(x, accumulators, strict=True):
            scanned = backend.get(accumulator.scan(backend.put(series[step])))
            assert_same_bits(scanned, scans.cumsum(series.ravel()).reshape(3, -1)[step])


@marks.raw_cuda
def test_chunks_on_several_streams_need_no_ordering_from_the_caller(backend):
    x = inputs.values(backend.large)
    y = np.zeros_like(x)
    # Short chunks follow long ones, and would overtake them.
    cuts = [len(x) // 2 + step for step in (0, 1, 513, 513)] + [len(x) - 40, len(x) - 3]
    chunks = backend.put_views(*np.split(x, cuts))
    whole, *outs = backend.put_views(y, *np.split(y, cuts))
    for _ in range(2):  # Compiling keeps the first round's chunks apart in time.
        accumulator = mf.Accumulator("sum")
        with driver.streams(3) as streams:
            for step, (chunk, out) in enumerate(zip(chunks, outs, strict=True)):
                accumulator.scan(chunk, out=out, stream=streams[step % 3].handle)
        assert_same_bits(backend.get(whole), scans.cumsum(x))
        whole.allocation.write(y)


@marks.sweep
@pytest.mark.parametrize("exclusive", [False, True])
@marks.each("shape", [(3001, 3), (1500, 2, 19), (70, 1000), (40, 0)], emulated=[(3001, 3)])
@marks.each("layout", inputs.LAYOUTS, emulated=[np.ascontiguousarray, inputs.column_major])
def test_chunks_of_rows(backend, tune, layout, shape, exclusive):
    tune(summary_scanned_subtree=1 if exclusive else 100)
    x = inputs.values(shape)
    running = mf.Accumulator("sum")
    chunks = backend.put_views(*np.split(layout(x), chunked.cuts(len(x))))
    scanned = [backend.get(running.scan(chunk, exclusive=exclusive)) for chunk in chunks]
    assert_same_bits(np.concatenate(scanned), scans.cumsum(x, 0, exclusive=exclusive))
    assert_same_bits(backend.get(running.result()), definition.sum(x, 0))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("shape", [(700_001,), (200_003, 5), (3001, 700)])
def test_large_chunks_of_an_operator_that_does_not_commute(backend, shape):
    x = inputs.values(shape, "uint32")
    running = mf.Accumulator(chunked.HASHES.op)
    chunks = np.split(x, [3, len(x) // 3, len(x) - 77])
    scanned = [backend.get(running.scan(backend.put(chunk.copy()))) for chunk in chunks]
    assert_same_bits(np.concatenate(scanned), chunked.HASHES.expected(own.scan, x.T).T)


@marks.sweep
@marks.not_emulated
def test_several_inputs_and_operators(backend):
    a, b = 1 - inputs.values((2001, 3), seed=1) / 64, inputs.values((2001, 3))
    filtered, both = mf.Accumulator("linear_recurrence"), mf.Accumulator(("sum", "max"))
    expected = scans.linear_recurrence(a, b, 0), scans.cumsum(b, 0), scans.cumulative_max(b, 0)
    for rows in np.s_[:77], np.s_[77:1024], np.s_[1024:]:
        chunk = backend.put(a[rows].copy()), backend.put(b[rows].copy())
        scanned = filtered.scan(chunk), *both.scan(chunk[1])
        assert_same_bits(fetch(backend, scanned), tuple(each[rows] for each in expected))


@marks.on("numpy", "cupy", "torch-cuda", "emulated")
def test_scans_follow_updates_and_merges_on_either_device(backend):
    x = inputs.values(20_011)
    expected = scans.cumsum(x)
    running = mf.Accumulator("sum")
    for step, rows in enumerate(np.split(np.arange(len(x)), chunked.cuts(len(x), count=17))):
        place = backend if step % 2 else backends.load("numpy")
        chunk = place.put(x[rows])
        if step % 3 == 0:
            assert_same_bits(place.get(running.scan(chunk)), expected[rows])
        elif step % 3 == 1:
            running.update(chunk)
        else:
            later = mf.Accumulator("sum", offset=running.count)
            later.update(chunk)
            running.merge(later)
    assert_same_bits(running.result(like=x), expected[-1])
