"""Calls in flight at the same time share no counter or scratch."""

from concurrent.futures import ThreadPoolExecutor

import monofold as mf
from support import driver, marks
from support.jobs import Job, every_job

pytestmark = marks.raw_cuda


def test_cuda_is_reported(backend):
    assert mf.cuda_available() is True


@every_job
def test_called_again_at_once_on_one_stream(backend, name):
    job = Job(name, backend)
    calls = [(job.input(seed), job.new_out()) for seed in range(3)]
    with driver.Stream() as stream:
        for x, out in calls:
            job.run(x, out=out, stream=stream.handle)
    for seed, (_, out) in enumerate(calls):
        job.check(out, seed)


def test_different_jobs_and_sizes_follow_each_other_on_one_stream(backend):
    lengths = (backend.large, 20_001)
    jobs = [Job(name, backend, n) for n in lengths for name in ("cumsum", "argmax", "spmv", "sum")]
    calls = [(job, job.input(), job.new_out()) for job in jobs * 2]
    with driver.Stream() as stream:
        for job, x, out in calls:
            job.run(x, out=out, stream=stream.handle)
    for job, _, out in calls:
        job.check(out)


@every_job
def test_many_streams_at_once(backend, name):
    job = Job(name, backend)
    xs = [job.input(seed) for seed in range(3)]
    outs = [job.new_out() for _ in range(12)]
    with driver.streams(4) as streams:
        for call, out in enumerate(outs):
            job.run(xs[call % 3], out=out, stream=streams[call % 4].handle)
    for call, out in enumerate(outs):
        job.check(out, call % 3)


@every_job
def test_many_host_threads_with_and_without_streams_of_their_own(backend, name):
    job = Job(name, backend)
    xs = [job.input(seed) for seed in range(3)]
    outs = [job.new_out() for _ in range(12)]
    # The threads are new, so no CUDA context is current in them.
    with driver.streams(3) as streams, ThreadPoolExecutor(6) as pool:
        handles = [None, *(stream.handle for stream in streams)]
        calls = [
            pool.submit(job.run, xs[call % 3], out=out, stream=handles[call % 4])
            for call, out in enumerate(outs)
        ]
    for call, future in enumerate(calls):
        job.check(future.result(), call % 3)


def test_streams_that_come_and_go(backend):
    """The driver hands a destroyed stream's handle to the next one."""
    job = Job("argmax", backend)
    xs = [job.input(seed) for seed in range(2)]
    for call in range(10):
        out = job.new_out()
        with driver.Stream() as stream:
            job.run(xs[call % 2], out=out, stream=stream.handle)
        job.check(out, call % 2)
