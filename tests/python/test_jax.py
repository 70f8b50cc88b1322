"""JAX arrays, which are computed in the background and are 32-bit by default."""

import functools

import monofold as mf
import numpy as np
from support import inputs, marks
from support.jobs import Job, every_job

pytestmark = marks.on("jax-cpu", "jax-cuda")


@functools.cache
def slow_copier(backend):
    """A function that returns at once with a copy that takes milliseconds to arrive."""
    jax = backend.jax
    size = 1 << (25 if backend.name == "jax-cuda" else 14)

    @jax.jit
    def copy(x):
        ballast = jax.numpy.arange(size, dtype=np.float32) + x.ravel()[0]
        ballast = jax.lax.fori_loop(0, 100, lambda _, values: jax.numpy.sin(values), ballast)
        return jax.numpy.where(ballast.max() > 2, 0, x)

    return copy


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


def test_indices_are_64_bit_whatever_the_mode_and_the_mode_is_left_alone(backend):
    x = backend.put(inputs.values((4, 5)))
    for enabled in (False, True):
        with backend.jax.enable_x64(enabled):
            assert mf.argmax(x, axis=1).dtype == np.int64
            assert backend.jax.config.jax_enable_x64 == enabled
