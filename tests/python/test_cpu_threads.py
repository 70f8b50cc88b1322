"""The CPU's thread pool: its size never shows in a result."""

import os
from concurrent.futures import ThreadPoolExecutor

import monofold as mf
import pytest
from support import inputs, marks
from support.checks import check
from support.jobs import Job, every_job
from support.processes import run_program, run_python

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]

THREAD_COUNTS = (1, 2, 3, 7, 16)


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = mf.get_num_threads()
    yield
    mf.set_num_threads(before)


@every_job
def test_bits_do_not_depend_on_the_thread_count(backend, name):
    job = Job(name, backend)
    x = job.input()
    for count in THREAD_COUNTS:
        mf.set_num_threads(count)
        assert mf.get_num_threads() == count
        job.check(job.run(x))


@pytest.mark.parametrize("shape", [(3, 400_001), (1001, 1003), (200_003, 5)], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_nor_do_those_of_rows_and_columns(backend, axis, shape):
    x, tied = inputs.values(shape), inputs.tied_values(shape)
    for count in THREAD_COUNTS:
        mf.set_num_threads(count)
        check(backend, "sum", x, axis=axis)
        check(backend, "argmax", tied, axis=axis)


@every_job
def test_calls_from_many_threads_at_once(backend, name):
    mf.set_num_threads(3)
    job = Job(name, backend, 1_000_003)
    xs = [job.input(seed) for seed in range(3)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(job.run, xs * 4))
    for call, result in enumerate(results):
        job.check(result, call % 3)


def test_a_negative_count_is_refused():
    before = mf.get_num_threads()
    with pytest.raises(ValueError, match="thread"):
        mf.set_num_threads(-1)
    assert mf.get_num_threads() == before >= 1


def test_the_environment_sets_the_count():
    program = "import monofold; print(monofold.get_num_threads())"
    assert run_python("-c", program, MONOFOLD_NUM_THREADS="5") == "5"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_the_pool_survives_fork():
    assert run_program("fork_after_use") == "child ended with 0"
