"""JAX arrays, which are computed in the background and are 32-bit by default."""

import copy
import functools

import monofold as mf
import numpy as np
import pytest
from support import definition, driver, inputs, marks, sparse
from support.checks import assert_same_bits
from support.jobs import Job, every_job
from support.segments import HostSegments, reduced

pytestmark = marks.on("jax-cpu", "jax-cuda")


@functools.cache
def slow_copier(backend):
    """A function that returns at once with a copy that takes milliseconds to arrive."""
    jax = backend.jax
    size = 1 << (25 if backend.name == "jax-cuda" else 14)

    @jax.jit
    def slow_copy(x):
        ballast = jax.numpy.arange(size, dtype=np.float32) + x.ravel()[0]
        ballast = jax.lax.fori_loop(0, 100, lambda _, values: jax.numpy.sin(values), ballast)
        return jax.numpy.where(ballast.max() > 2, 0, x)

    return slow_copy


@every_job
def test_input_still_being_computed_and_freed_right_after(backend, name):
    job = Job(name, backend, 300_001)
    for seed in range(3):  # Compiling hides any race in the first round.
        source = job.input(seed)
        result = job.run(slow_copier(backend)(source))
        litter = -source  # Takes over the temporary's memory.
        job.check(result, seed)
        litter.block_until_ready()


def test_a_chunk_still_being_computed_and_freed_right_after(backend):
    job = Job("sum", backend, 300_001)
    for seed in range(3):
        source, running = job.input(seed), mf.Accumulator("sum")
        running.update(slow_copier(backend)(source))
        litter = -source
        job.check(running.result(), seed)
        litter.block_until_ready()


def test_jax_computes_with_a_result_at_once(backend):
    job = Job("cumsum", backend)
    for seed in range(3):
        negated = -job.run(job.input(seed))
        assert np.array_equal(backend.get(negated), -job.expected(seed))


def test_a_result_survives_later_calls(backend):
    job = Job("cumsum", backend, 5003)
    results = [job.run(job.input(seed)) for seed in range(4)]
    for seed, result in enumerate(results):
        job.check(result, seed)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("is_traced", [False, True])
def test_indices_have_jaxs_own_type_and_integer_sums_64_bits(backend, x64, is_traced):
    def calls(x):
        segments = mf.Segments.from_ids(backend.put(np.int32([0, 1, 0, 1])), 2)
        index, margin = mf.argmax_margin(x)
        indices = mf.argmax(x), mf.top_k(x, 2).indices, mf.scan("argmin", x, 0), index
        return (*indices, mf.segment_reduce("nanargmax", x, segments)), (mf.sum(x), margin)

    x = backend.put(inputs.values((4, 5), "int32"))
    with backend.jax.enable_x64(x64):
        indices, others = (backend.jax.jit(calls) if is_traced else calls)(x)
        assert backend.jax.config.jax_enable_x64 == x64
    assert {each.dtype.name for each in indices} == {"int64" if x64 else "int32"}
    assert {each.dtype.name for each in others} == {"int64"}


def test_indices_that_do_not_fit_have_64_bits(backend):
    def dtype_for(*shape):
        x = backend.jax.ShapeDtypeStruct(shape, np.int8)
        return backend.jax.eval_shape(lambda x: mf.argmax(x, 1), x).dtype

    assert (dtype_for(2**31, 4), dtype_for(4, 2**31 + 1)) == (np.int32, np.int64)
    running = mf.Accumulator("argmax")
    running.update(backend.put(np.float32([1, 3, 2])))
    assert running.result().dtype == np.int32


@every_job
def test_an_input_and_a_result_may_be_donated_at_once(backend, name):
    job = Job(name, backend, 300_001)
    step = backend.jax.jit(lambda x: x * 0, donate_argnums=0)
    for seed in range(3):
        x = slow_copier(backend)(job.input(seed))
        result, other = job.run(x), job.run(x)
        step(x)
        job.check(result, seed)
        with backend.jax.enable_x64(True):
            assert not any(backend.get(step(y)).any() for y in backend.jax.tree.leaves(other))


def test_so_may_chunks_and_the_arrays_of_plans(backend):
    step = backend.jax.jit(lambda arrays: [x * 0 for x in arrays], donate_argnums=0)
    host, x = sparse.with_row_lengths([3, 2000]), inputs.values(1000)
    by_ids = HostSegments([7, 993]).shuffled()
    chunk, ids, *csr = arrays = [backend.put(a) + 0 for a in (x, by_ids.ids, *host[:3])]
    matrix, segments = mf.CsrMatrix(tuple(csr), host.shape), mf.Segments.from_ids(ids, 2)
    same, running = matrix.with_data(csr[0]), mf.Accumulator("sum")
    running.update(chunk)
    step(arrays)
    assert all(each.is_deleted() for each in arrays)
    for each in matrix, same, copy.deepcopy(matrix):
        assert_same_bits(backend.get(each @ backend.put(x)), sparse.product(host, x))
    sums = mf.segment_reduce("sum", backend.put(x), copy.deepcopy(segments))
    assert_same_bits(backend.get(sums), reduced("sum", x, by_ids))
    assert_same_bits(backend.get(running.result()), definition.sum(x))


@marks.on("jax-cpu")
def test_the_question_for_xlas_stream_reaches_its_handler(backend):
    """Every direct call on a GPU starts with it."""
    from monofold._jax.ffi import stream_of

    with pytest.raises((RuntimeError, ValueError), match="the CPU has no stream"):
        stream_of(backend.device)


@marks.on("jax-cuda")
def test_and_an_input_of_a_call_on_another_stream(backend):
    job = Job("cumsum", backend)
    step = backend.jax.jit(lambda x: x * 0, donate_argnums=0)
    with driver.Stream() as stream:
        for seed in range(3):
            x = slow_copier(backend)(job.input(seed))
            result = job.run(x, stream=stream.handle)
            step(x)
            job.check(result, seed)
