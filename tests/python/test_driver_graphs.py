"""Calls captured in CUDA graphs, under the strictest capture mode."""

import weakref
from ctypes import byref, c_void_p

import monofold as mf
import pytest
from support import driver, inputs, marks, sparse
from support.checks import assert_same_bits, fetch, wait_until
from support.jobs import Job, every_job
from support.processes import run_program
from support.segments import HostSegments, reduced

pytestmark = marks.raw_cuda


def capture(job, x, out, stream):
    return driver.Graph(stream, lambda: job.run(x, out=out, stream=stream.handle))


@pytest.mark.parametrize("length", [100, 16384, None], ids=["tiny", "small", "large"])
def test_whole_array_argmax_is_one_kernel_and_nothing_else(backend, length):
    job = Job("argmax", backend, length)
    x, out = job.input(), job.new_out()
    with driver.Stream() as stream, capture(job, x, out, stream) as graph:
        assert graph.node_types() == [driver.KERNEL_NODE]
        graph.launch(stream)
        stream.synchronize()
    job.check(out)


@every_job
def test_each_replay_reads_the_input_afresh(backend, name):
    job = Job(name, backend)
    x, out = job.input(), job.new_out()
    with driver.Stream() as stream, capture(job, x, out, stream) as graph:
        assert_same_bits(fetch(backend, out), job.blank(), "capturing ran the call")
        for seed in range(3):
            x.allocation.write(job.values(seed))
            graph.launch(stream)
            stream.synchronize()
            job.check(out, seed)


@every_job
def test_graphs_replay_on_other_streams_beside_direct_calls(backend, name):
    job = Job(name, backend)
    xs = [job.input(seed) for seed in range(3)]
    outs = [job.new_out() for _ in xs]
    with (
        driver.streams(3) as (home, *others),
        capture(job, xs[1], outs[1], home) as first,
        capture(job, xs[2], outs[2], home) as second,
    ):
        for _ in range(2 if backend.name == "emulated" else 50):
            first.launch(others[0])
            second.launch(others[1])
            job.run(xs[0], out=outs[0], stream=home.handle)
        for stream in (home, *others):
            stream.synchronize()
    for seed, out in enumerate(outs):
        job.check(out, seed)


def test_a_graph_of_several_calls_outlives_its_stream(backend):
    jobs = [Job(name, backend) for name in ("argmax", "cumsum", "sum", "argmax")]
    x, outs = jobs[0].input(), [job.new_out() for job in jobs]

    def run_all():
        for job, out in zip(jobs, outs, strict=True):
            job.run(x, out=out, stream=home.handle)

    with driver.Stream() as home:
        graph = driver.Graph(home, run_all)
    with graph, driver.Stream() as stream:
        graph.launch(stream)
        graph.launch(stream)
    for job, out in zip(jobs, outs, strict=True):
        job.check(out)


def test_a_matrix_may_be_collected_during_a_capture(backend):
    host = sparse.with_row_lengths([3, 20_001, 0, 5])
    arrays = tuple(map(backend.put, host[:3]))  # Kept, since freeing them is not monofold's doing.
    matrices = [mf.CsrMatrix(arrays, shape=host.shape)]
    matrices[0] @ backend.put(host.data[:1000])
    job = Job("argmax", backend)
    x, out = job.input(), job.new_out()

    def collect_then_run():
        matrices.clear()
        job.run(x, out=out, stream=stream.handle)

    # Other libraries' threads and garbage would void a global capture.
    mode = driver.THREAD_CAPTURE
    with driver.Stream() as stream, driver.Graph(stream, collect_then_run, mode) as graph:
        graph.launch(stream)
        stream.synchronize()
    job.check(out)


@marks.each("name", ["argmax", "cumsum", "spmv"], emulated=["argmax"])
def test_a_kernels_first_call_may_be_captured(backend, name, tmp_path):
    printed = run_program(
        "first_call_in_capture", backend.name, name, MONOFOLD_CACHE_DIR=str(tmp_path)
    )
    assert printed == "replayed"


@pytest.mark.parametrize("size", [None, 1000])
def test_unchecked_segments_may_be_built_in_a_graph(backend, size):
    hosts = [HostSegments(lengths) for lengths in ([700, 0, 300], [1, 990, 9])]
    x = inputs.values(1000)
    given, offsets, out = map(backend.put, (x, hosts[0].offsets, x[:3].copy()))
    options = {"size": size, "validate": False}
    made = []

    def build_and_reduce():
        made.append(mf.Segments.from_offsets(offsets, **options, stream=stream.handle))
        mf.segment_reduce("sum", given, made[0], out=out, stream=stream.handle)

    with driver.Stream() as stream, driver.Graph(stream, build_and_reduce) as graph:
        with pytest.raises(ValueError, match="built during a graph's capture"):
            mf.segment_reduce("sum", given, made.pop())
        for host in hosts:
            offsets.allocation.write(host.offsets)
            graph.launch(stream)
            stream.synchronize()
            assert_same_bits(backend.get(out), reduced("sum", x, host))


def test_checking_is_refused_during_a_capture(backend):
    offsets = backend.put(HostSegments([1, 2]).offsets)

    def build():
        with pytest.raises(RuntimeError, match="cannot be captured"):
            mf.Segments.from_offsets(offsets, stream=stream.handle)

    with driver.Stream() as stream, driver.Graph(stream, build) as graph:
        assert graph.node_types() == []


@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("kind", ["offsets", "ids", "matrix", "transpose"])
def test_a_graph_keeps_its_plan(backend, kind, validate):
    def plan(seed):
        """A call on x, and its result."""
        if kind in ("matrix", "transpose"):
            host = sparse.with_row_lengths([1, 2] * 500, seed=seed)
            matrix = host.on(backend, validate=validate)
            if kind == "transpose":
                matrix, host = matrix.T, host.transposed()
            return lambda **how: mf.spmv(matrix, given, **how), sparse.product(host, x)
        host = HostSegments([300 + seed, 700 - seed])
        host = host.shuffled(seed) if kind == "ids" else host
        segments, expected = host.on(backend, validate=validate), reduced("sum", x, host)
        return lambda **how: mf.segment_reduce("sum", given, segments, **how), expected

    x = inputs.values(1000)
    given, (run, expected) = backend.put(x), plan(0)
    out = backend.put(-expected)
    with driver.Stream() as stream:
        with driver.Graph(stream, lambda run=run: run(out=out, stream=stream.handle)) as graph:
            del run
            others = [plan(seed) for seed in (1, 2)]  # These would take over its memory.
            graph.launch(stream)
            stream.synchronize()
            del others
        assert_same_bits(backend.get(out), expected)


def test_and_lets_go_of_a_matrixs_values_when_it_is_destroyed(backend):
    host = sparse.with_row_lengths([3, 5])
    arrays = [backend.put(each) for each in host[:3]]
    values, matrices = weakref.ref(arrays[0].allocation), [mf.CsrMatrix(tuple(arrays), host.shape)]
    x, out = backend.put(inputs.values(1000)), backend.put(inputs.values(2))

    def multiply():
        mf.spmv(matrices[0], x, out=out, stream=stream.handle)

    with driver.Stream() as stream, driver.Graph(stream, multiply):
        arrays.clear()
        matrices.clear()
        assert values() is not None
    wait_until(lambda: values() is None)


def test_side_streams_that_come_and_go_during_a_capture(backend):
    """The driver hands a destroyed stream's handle to the next one."""
    job = Job("cumsum", backend)
    xs, outs = [job.input(seed) for seed in range(4)], [job.new_out() for _ in range(4)]

    def fork_and_join():
        joins = []
        for x, out in zip(xs, outs, strict=True):
            side = driver.Stream()
            driver.order(home, side)
            job.run(x, out=out, stream=side.handle)
            joins.append(c_void_p())
            driver.call("cuEventCreate", byref(joins[-1]), driver.DISABLE_TIMING)
            driver.call("cuEventRecord", joins[-1], side.pointer)
            driver.call("cuStreamDestroy_v2", side.pointer)
        for event in joins:
            driver.call("cuStreamWaitEvent", home.pointer, event, 0)

    with driver.Stream() as home, driver.Graph(home, fork_and_join) as graph:
        for _ in range(1 if backend.name == "emulated" else 20):
            graph.launch(home)
            home.synchronize()
            for seed, out in enumerate(outs):
                job.check(out, seed)
