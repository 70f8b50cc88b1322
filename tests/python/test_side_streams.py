"""A call on another stream than its arrays' own waits for them, and keeps their memory.

As in test_framework_streams.py, each test runs with several inputs.
"""

import gc
import weakref

import monofold as mf
import pytest
from monofold._arrays.dlpack import DLPack
from support import backends, definition, device_array, driver, inputs, marks, sparse
from support.checks import assert_same_bits, wait_until
from support.frameworks import framework_of
from support.jobs import Job, every_job, map_parts
from support.segments import HostSegments, reduced

pytestmark = marks.on("cupy", "torch-cuda")

LENGTH = 300_001
UNJOINED = 904
both_spellings = pytest.mark.parametrize("how", ["object", "handle"])


def held_up_stream(framework, how="object"):
    stream = framework.new_stream()
    with framework.inside(stream):
        framework.delay()
    return stream, stream if how == "object" else framework.handle(stream)


def late_copy(framework, source):
    framework.delay()
    return framework.copy(source)


def litter(framework, *sources):
    """Takes over any memory of these sizes that the current stream has freed."""
    return [framework.zeros_like(source) for source in sources * 3]


@every_job
@both_spellings
def test_input_still_being_written_on_the_current_stream(backend, how, name):
    framework, job = framework_of(backend), Job(name, backend, LENGTH)
    stream = framework.new_stream()
    for seed in range(3):
        x = late_copy(framework, job.input(seed))
        job.check(job.run(x, stream=stream if how == "object" else framework.handle(stream)), seed)


@every_job
@both_spellings
def test_input_and_out_freed_while_the_stream_is_held_up(backend, how, name):
    framework, job = framework_of(backend), Job(name, backend, LENGTH)
    for seed in range(3):
        source, blank = job.input(seed), job.new_out()
        _alive, stream = held_up_stream(framework, how)
        result = job.run(framework.copy(source), stream=stream)
        job.run(source, out=map_parts(framework.copy, blank), stream=stream)
        taken = litter(framework, source, *(blank if isinstance(blank, tuple) else [blank]))
        job.check(result, seed)
        assert not any(backend.get(each).any() for each in taken)


def test_so_may_the_arrays_of_plans_and_chunks(backend):
    framework = framework_of(backend)
    for seed in range(3):
        x, segments = inputs.values(1000, seed=seed), HostSegments([7, 993]).shuffled(seed)
        host = sparse.with_row_lengths([3, 2000, 5], seed=seed)
        given, ids, *arrays = sources = [backend.put(a) for a in (x, segments.ids, *host[:3])]
        stream, _ = held_up_stream(framework)
        options = {"validate": False, "stream": stream}
        matrix = mf.CsrMatrix(tuple(map(framework.copy, arrays)), host.shape, **options)
        product, running = mf.spmv(matrix, given, stream=stream), mf.Accumulator("sum")
        plan = mf.Segments.from_ids(framework.copy(ids), 2, **options)
        running.update(framework.copy(given), stream=stream)
        dot = mf.vecdot(given, framework.copy(given), stream=stream)
        del matrix
        litter(framework, *sources)
        # The plan is still being made on the other stream.
        sums = mf.segment_reduce("sum", given, plan)
        assert_same_bits(backend.get(sums), reduced("sum", x, segments))
        assert_same_bits(backend.get(product), sparse.product(host, x))
        assert_same_bits(backend.get(running.result()), definition.sum(x))
        assert_same_bits(backend.get(dot), definition.sum(x * x))


@both_spellings
def test_the_input_is_let_go_once_the_call_is_done(backend, how):
    framework, job = framework_of(backend), Job("sum", backend, LENGTH)
    source = job.input()
    gc.collect()
    before = framework.bytes_in_use()
    _alive, stream = held_up_stream(framework, how)
    job.check(job.run(framework.copy(source), stream=stream))
    wait_until(lambda: framework.bytes_in_use() <= before)


class WithCurrentStream(DLPack):
    stream = 0

    def current_stream(self, like, gpu):
        return self.stream


class StreamedArray(device_array.DeviceArray):
    _monofold_library = WithCurrentStream()


@marks.on("emulated")
def test_the_current_stream_waits_only_for_a_call_that_it_has_drawn_into_its_capture(backend):
    """A capture can end only if all its work comes before the end of the first stream's."""
    job = Job("sum", backend, 1000)
    x, out = job.input(), job.new_out()
    x.__class__ = out.__class__ = StreamedArray

    def call_after_a_fork():
        driver.order(current, side)
        job.run(x, out=out, stream=side.handle)

    with driver.streams(2) as (current, side):
        StreamedArray._monofold_library.stream = current.handle
        with driver.Graph(current, lambda: job.run(x, out=out, stream=side.handle)) as graph:
            assert graph.node_types() == [driver.KERNEL_NODE]
            graph.launch(current)
        with pytest.raises(RuntimeError, match=f"cuStreamEndCapture returned {UNJOINED}"):
            driver.Graph(current, call_after_a_fork)
    job.check(out)


@marks.raw_cuda
def test_an_unknown_librarys_array_is_let_go_too(backend):
    job = Job("sum", backend, 1000)
    x, out = job.input(), job.new_out()
    allocation = weakref.ref(x.allocation)
    with driver.Stream() as stream:
        job.run(x, out=out, stream=stream.handle)
        del x
    wait_until(lambda: allocation() is None)
    job.check(out)


@marks.on("torch-cuda")
def test_a_call_that_autograd_records(backend):
    framework, job = framework_of(backend), Job("cumsum", backend, LENGTH)
    for seed in range(3):
        source = job.input(seed).requires_grad_()
        job.check(
            job.run(late_copy(framework, source), stream=framework.new_stream()).detach(), seed
        )
        result = job.run(framework.copy(source), stream=held_up_stream(framework)[0])
        litter(framework, source)
        job.check(result.detach(), seed)


@pytest.mark.parametrize("other_name", ["cupy", "torch-cuda", "jax-cuda"])
def test_arrays_of_two_libraries_on_two_streams(backend, other_name):
    if not backends.is_present(other_name) or other_name == backend.name:
        pytest.skip("there is no such other library")
    other, framework = backends.load(other_name), framework_of(backend)
    for seed in range(3):
        x, y = inputs.values(LENGTH, seed=seed), inputs.values(LENGTH, seed=seed + 3)
        first, source = other.put(x), backend.put(y)
        with framework.inside(framework.new_stream()):
            dot = mf.vecdot(first, late_copy(framework, source))
            litter(framework, source)
            out = framework.zeros_like(source)
            if other_name != "jax-cuda":
                framework_of(other).delay()
            copied = framework.copy(mf.cumsum(first, out=out))
        assert_same_bits(other.get(dot), definition.sum(x * y))
        assert_same_bits(backend.get(copied), mf.cumsum(x))


@every_job
def test_a_named_stream_joins_the_current_streams_capture(backend, name):
    framework, job = framework_of(backend), Job(name, backend, LENGTH)
    x, stream = job.input(), framework.new_stream()
    with framework.capture() as replay:
        result = map_parts(framework.copy, job.run(framework.copy(x), stream=stream))
    for seed in range(3):
        framework.assign(x, job.input(seed))
        replay()
        job.check(result, seed)


def test_a_graph_keeps_a_matrix_and_its_values(backend):
    framework, host, x = (
        framework_of(backend),
        sparse.with_row_lengths([3, 2000]),
        inputs.values(1000),
    )
    given, sources = backend.put(x), [backend.put(each) for each in host[:3]]
    matrix = mf.CsrMatrix(tuple(map(framework.copy, sources)), host.shape)
    with framework.capture() as replay:
        result = matrix @ given
    del matrix
    taken = litter(framework, *sources), sparse.with_row_lengths([2000, 3], seed=2).on(backend)
    replay()
    assert_same_bits(backend.get(result), sparse.product(host, x))
    del taken


def test_a_matrix_may_be_dropped_while_another_current_stream_uses_it(backend):
    framework, host = framework_of(backend), sparse.with_row_lengths([3, 2000])
    x = inputs.values(1000)
    given, data, pattern = backend.put(x), backend.put(host.data), host.on(backend)
    for _ in range(3):
        matrix = pattern.with_data(framework.copy(data))
        framework.default_stream().synchronize()
        with framework.inside(held_up_stream(framework)[0]):
            result = matrix @ given
        del matrix
        litter(framework, data)
        assert_same_bits(backend.get(result), sparse.product(host, x))


@marks.on("torch-cuda")
def test_a_graph_keeps_what_a_matrixs_gradient_needs(backend):
    torch, framework = backend.torch, framework_of(backend)
    host, x = sparse.with_row_lengths([3, 2000]), inputs.values(1000)
    given, weights = backend.put(x), backend.put(host.data).requires_grad_()
    with framework.inside(stream := framework.new_stream()):
        matrix = mf.CsrMatrix((weights, *map(backend.put, host[1:3])), host.shape)
        torch.autograd.grad(mf.sum(matrix @ given), weights)
    with framework.capture() as replay:
        (grad,) = torch.autograd.grad(mf.sum(matrix @ given), weights)
    del matrix
    with framework.inside(stream):
        taken = [torch.zeros(len(weights), dtype=torch.int64, device="cuda") for _ in range(20)]
    torch.cuda.synchronize()
    replay()
    assert_same_bits(backend.get(grad), x[host.indices])
    del taken
