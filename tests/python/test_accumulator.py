"""A scan fed in chunks has the bits of the whole scan, wherever the cuts fall."""

import monofold as mf
import numpy as np
import pytest
from support import driver, inputs, marks, scans
from support.checks import assert_same_bits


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


@marks.writable
def test_a_refused_chunk_changes_nothing(backend):
    x = inputs.values(200)
    accumulator = mf.Accumulator("sum")
    accumulator.scan(backend.put(x[:77]))
    with pytest.raises(TypeError, match="chunk"):
        accumulator.scan(backend.put(x.astype(np.float64)))
    with pytest.raises(ValueError, match="chunk"):
        accumulator.scan(backend.put(x.reshape(2, 100)))
    with pytest.raises(ValueError, match=r"\bout\b"):
        accumulator.scan(backend.put(x), out=backend.put(x[:5]))
    assert accumulator.count == 77
    assert_same_bits(backend.get(accumulator.scan(backend.put(x[77:]))), scans.cumsum(x)[77:])


@marks.on("cupy", "torch-cuda", "emulated")
def test_a_chunk_from_another_device_is_refused(backend):
    accumulator = mf.Accumulator("sum")
    accumulator.scan(backend.put(inputs.values(5)))
    with pytest.raises(ValueError, match="chunk"):
        accumulator.scan(inputs.values(5))
    assert accumulator.count == 5


def test_an_unknown_operator_is_refused():
    with pytest.raises(ValueError, match="total"):
        mf.Accumulator("total")
