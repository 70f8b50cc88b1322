"""The CPU's thread pool: its size never shows in a result."""

import contextlib
import ctypes
import os
import platform
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, own
from support.checks import assert_same_bits, check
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


@pytest.mark.parametrize("shape", [(3, 400_001), (1001, 1003), (200_003, 5), (601, 5003)], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_nor_do_those_of_rows_and_columns(backend, axis, shape):
    x, tied = inputs.values(shape), inputs.tied_values(shape)
    for count in THREAD_COUNTS:
        mf.set_num_threads(count)
        check(backend, "sum", x, axis=axis)
        check(backend, "argmax", tied, axis=axis)


def test_nor_do_those_of_a_wide_chunk_with_ragged_ends():
    x = inputs.tied_values((515, 12_001))
    for count in THREAD_COUNTS:
        mf.set_num_threads(count)
        running = mf.Accumulator("argmax")
        running.update(x[:1])
        running.update(x[1:])
        assert_same_bits(running.result(), x.argmax(0))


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


def test_the_count_follows_the_affinity():
    program = """if True:
        import os, monofold
        print(monofold.get_num_threads())
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(monofold.get_num_threads())"""
    first, then = map(int, run_python("-c", program, MONOFOLD_NUM_THREADS="").split())
    assert then == 1 <= first <= len(os.sched_getaffinity(0))  # A quota may bound it too.


def test_openmps_setting_bounds_the_default():
    program = """if True:
        import os, monofold
        for count in ("", "1", "1,4", "4096", "many"):
            os.environ["OMP_NUM_THREADS"] = count
            print(monofold.get_num_threads())
        os.environ.update(OMP_NUM_THREADS="1", MONOFOLD_NUM_THREADS="3")
        print(monofold.get_num_threads())"""
    usual, *others = run_python("-c", program, MONOFOLD_NUM_THREADS="").split()
    assert others == ["1", "1", usual, usual, "3"]


def test_only_a_large_input_starts_threads():
    program = """if True:
        import os, monofold as mf, numpy as np
        before = len(os.listdir("/proc/self/task"))
        for length in (50_000, 1_000_000):
            for function in (mf.sum, mf.cumsum, mf.softmax):
                function(np.ones(length, np.float32))
            print(len(os.listdir("/proc/self/task")) - before)"""
    assert run_python("-c", program, MONOFOLD_NUM_THREADS="3").split() == ["0", "2"]


def test_python_threads_run_during_a_call():
    """With a switch interval this long, the other thread gets the GIL only if a call frees it."""
    x, go, ran = np.ones(1 << 20, np.float32), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(mf.sum(x) and ran for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets a register of x86-64")


@contextlib.contextmanager
def unusual_float_mode():
    """It also checks that the mode is kept."""
    libm, environment = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    usual = environment[7]  # MXCSR
    flush_to_zero, read_subnormals_as_zero, round_down = 0x8000, 0x40, 0x2000
    unusual = environment[7] = usual | flush_to_zero | read_subnormals_as_zero | round_down
    libm.fesetenv(environment)
    try:
        yield
        libm.fegetenv(environment)
        status_flags = 0x3F
        assert environment[7] | status_flags == unusual | status_flags
    finally:
        environment[7] = usual
        libm.fesetenv(environment)


@on_x86
@pytest.mark.parametrize("threads", [1, 3])
@every_job
def test_the_callers_float_mode_changes_nothing_and_is_kept(backend, name, threads):
    mf.set_num_threads(threads)
    job = Job(name, backend, 200_001)
    x = job.values(0) * np.float32(2**-135)
    with unusual_float_mode():
        actual = job.run(x)
    assert_same_bits(actual, job.define(x), name)


@on_x86
@pytest.mark.parametrize("factor", [0.1, 1e-40, np.float32(1e-40), -0.0], ids=repr)
def test_nor_does_it_round_a_parameter(factor):
    op = own.scaled_sum("float", factor)
    with unusual_float_mode():
        actual = mf.reduce(op, np.ones(1, np.float32))
    assert_same_bits(actual, np.float32(factor))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_the_pool_survives_fork():
    assert run_program("fork_after_use") == "child ended with 0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_child_works_if_it_is_forked_during_another_threads_call():
    assert run_program("fork_during_calls") == "children ended with {0}"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_or_while_that_thread_changes_what_the_child_then_uses():
    assert run_program("fork_during_planning") == "children ended with {0}"


@marks.on("numpy", "torch-cpu", "cupy", "torch-cuda")
def test_the_program_may_end_while_daemon_threads_are_in_calls(backend):
    assert run_program("exit_during_calls", backend.name) == "ending"
