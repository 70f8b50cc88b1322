"""Calls captured in CUDA graphs, under the strictest capture mode."""

import monofold as mf
import pytest
from support import driver, inputs, marks, sparse
from support.checks import assert_same_bits, fetch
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
