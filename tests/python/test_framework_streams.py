"""Calls are ordered with the array library's own work, on its streams and in its graphs.

Each test runs with several inputs: compiling hides any race in the first round, and a result left
over from an earlier round must not pass for this one's.
"""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, sparse
from support.checks import assert_same_bits
from support.frameworks import framework_of
from support.jobs import Job, every_job, map_parts

pytestmark = marks.on("cupy", "torch-cuda")

LENGTH = 300_001


@every_job
@pytest.mark.parametrize("how", ["default", "current", "object", "handle"])
def test_input_still_being_written_and_freed_right_after(backend, how, name):
    framework, job = framework_of(backend), Job(name, backend, LENGTH)
    stream = framework.default_stream() if how == "default" else framework.new_stream()
    for seed in range(3):
        source = job.input(seed)
        with framework.inside(stream):
            framework.delay()
            temporary = framework.copy(source)
            if how in ("default", "current"):
                result = job.run(temporary)
        if how in ("object", "handle"):
            result = job.run(
                temporary, stream=stream if how == "object" else framework.handle(stream)
            )
            assert framework.current_handle() == framework.handle(framework.default_stream())
        with framework.inside(stream):
            del temporary
            framework.zeros_like(source)  # Takes over the temporary's memory.
            consumed = map_parts(framework.copy, result)
        job.check(consumed, seed)


def test_so_may_a_second_input_and_offsets_that_are_not_validated(backend):
    def calls(put, x, y, offsets):
        yield mf.vecdot(put(x), put(y))
        yield mf.linear_recurrence(put(x), put(y))
        rows = mf.Segments.from_offsets(put(offsets), size=LENGTH, validate=False)
        yield mf.segment_reduce("sum", put(y), rows)

    def late_copy(source):
        framework.delay()
        return framework.copy(source)

    framework = framework_of(backend)
    stream = framework.new_stream()
    for seed in range(3):
        y = inputs.values(LENGTH, seed=seed)
        arrays = np.tanh(y[::-1]), y, np.array([0, 5 + seed, 1000, LENGTH])
        sources, results = [backend.put(array) for array in arrays], []
        with framework.inside(stream):
            for result in calls(late_copy, *sources):
                overwritten = [framework.zeros_like(each) for each in sources * 2]
                results.append(framework.copy(result))
                del overwritten
        for result, expected in zip(results, calls(np.asarray, *arrays), strict=True):
            assert_same_bits(backend.get(result), expected)


def test_the_default_stream_may_be_named_from_inside_another(backend):
    framework, job = framework_of(backend), Job("sum", backend, LENGTH)
    for seed in range(3):
        source = job.input(seed)
        framework.delay()
        x = framework.copy(source)
        with framework.inside(framework.new_stream()):
            result = job.run(x, stream=0)
        job.check(framework.copy(result), seed)


def test_an_accumulator_waits_for_a_chunk_held_up_on_another_stream(backend):
    framework, job = framework_of(backend), Job("cumsum", backend, LENGTH)
    streams = [framework.new_stream() for _ in range(3)]
    for seed in range(3):
        chunks = backend.put_views(*np.split(job.values(seed), [100_003, 200_001]))
        accumulator = mf.Accumulator("sum")
        with framework.inside(streams[0]):
            framework.delay()
        scanned = [accumulator.scan(c, stream=s) for c, s in zip(chunks, streams, strict=True)]
        del accumulator  # Its state is still in use on the device.
        assert_same_bits(np.concatenate([backend.get(c) for c in scanned]), job.expected(seed))


def test_a_merge_waits_for_both_ranges_and_the_result_for_the_merge(backend):
    framework, job = framework_of(backend), Job("sum", backend, LENGTH)
    streams = [framework.new_stream() for _ in range(3)]
    for seed in range(3):
        chunks = backend.put_views(*np.split(job.values(seed), [100_003]))
        ranges = [mf.Accumulator("sum"), mf.Accumulator("sum", 100_003)]
        for i in (seed % 2, 1 - seed % 2):
            with framework.inside(streams[i]):
                if i == seed % 2:
                    framework.delay()
                ranges[i].update(framework.copy(chunks[i]))
                framework.zeros_like(chunks[i])  # Takes over the temporary's memory.
        ranges[0].merge(ranges.pop())
        job.check(ranges[0].result(stream=streams[2]), seed)


@marks.on("torch-cuda")
def test_a_lazily_conjugated_view_is_copied_on_the_calls_stream(backend):
    framework, torch = framework_of(backend), backend.torch
    stream = framework.new_stream()
    for value in range(1, 4):
        with framework.inside(stream):
            framework.delay()
            x = torch.full([1000], value * 1j, device="cuda").conj()
        total = mf.sum(x, stream=stream)
        stream.synchronize()
        assert total.item() == value * -1000j


def test_a_matrix_is_built_from_arrays_still_being_written(backend):
    framework = framework_of(backend)
    stream, x = framework.new_stream(), np.ones(1000, np.float32)
    for seed in range(3):
        host = sparse.with_row_lengths(np.roll([0, 7, 20_001, 300], seed), seed=seed)
        sources, placed_x = [backend.put(array) for array in host[:3]], backend.put(x)
        with framework.inside(stream):
            framework.delay()
            matrix = mf.CsrMatrix(tuple(map(framework.copy, sources)), shape=host.shape)
            framework.delay()
            result = matrix @ placed_x
            del matrix  # Its plan is still in use on the device.
        assert_same_bits(backend.get(result), sparse.product(host, x))


@every_job
def test_capture_with_results_from_the_librarys_pool(backend, name):
    framework, job = framework_of(backend), Job(name, backend, LENGTH)
    x = job.input()
    with framework.capture() as replay:
        result = job.run(x)
    for seed in range(3):
        framework.assign(x, job.input(seed))
        replay()
        job.check(result, seed)


def test_building_a_matrix_is_refused_without_spoiling_the_capture(backend):
    framework, job = framework_of(backend), Job("sum", backend, LENGTH)
    host = sparse.with_row_lengths([3, 0, 5])
    x, arrays = job.input(), tuple(map(backend.put, host[:3]))
    with framework.capture() as replay:
        with pytest.raises(RuntimeError, match="captur"):
            mf.CsrMatrix(arrays, shape=host.shape)
        result = job.run(x)
    replay()
    job.check(result)


@marks.on("torch-cuda")
@pytest.mark.parametrize("name", ["cumsum", "column_cumsum", "argmax"])
def test_blocks_that_wait_for_others_go_on_while_other_kernels_fill_the_gpu(backend, name):
    torch, job = backend.torch, Job(name, backend)
    xs, ballast = [job.input(seed) for seed in range(2)], torch.ones(4096, 4096, device="cuda")
    outs = [job.new_out() for _ in range(16)]
    streams = [torch.cuda.Stream(priority=-(i % 2)) for i in range(4)]
    job.run(xs[0])
    torch.cuda.synchronize()
    for call, out in enumerate(outs):
        with torch.cuda.stream(torch.cuda.Stream(priority=-(call % 2))):
            ballast @ ballast
        job.run(xs[call % 2], out=out, stream=streams[call % 4])
    for call, out in enumerate(outs):
        job.check(out, call % 2)
