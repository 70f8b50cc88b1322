"""Calls on an array that is split over ranks: threads, MPI processes and torch.distributed ones."""

import math
import os
import shutil
import subprocess
import sys
import threading

import monofold as mf
import numpy as np
import pytest
from monofold import mpi
from monofold._distributed import summaries
from own_operators import MATRIX_PRODUCT
from support import definition, inputs, marks, operators, own, ranks, scans
from support.checks import assert_same_bits
from support.processes import SUITE, environment_with, run_program

frameworks = marks.on("numpy", "torch-cpu", "jax-cpu", "cupy", "torch-cuda", "jax-cuda")

# Shared memory and loopback only. Containers often run tests as root.
OPEN_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl",  # the former would try to connect to X displays
}


def output_of(*command):
    """None if the command is missing or fails."""
    if not shutil.which(command[0]):
        return None
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if process.returncode else process.stdout


def on_loopback():
    """What starts a command in a network of its own, since mpirun listens on every interface."""
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    prefix = [*unshare, sys.executable, SUITE / "programs/on_loopback.py"]
    if output_of(*prefix, "true") is None:
        pytest.skip("needs `unshare --net`, to keep mpirun on loopback")
    return prefix


@marks.on("numpy", "cupy")
def test_processes_under_mpirun(backend):
    pytest.importorskip("mpi4py")
    if "Open MPI" not in (output_of("mpirun", "--version") or ""):
        pytest.skip("needs Open MPI's mpirun, as in Debian's openmpi-bin")
    launch = [*on_loopback(), "mpirun", "--oversubscribe", "--timeout", "300", "-n", "5"]
    # With `-m mpi4py`, a rank whose check fails ends the others.
    program = [sys.executable, "-m", "mpi4py", SUITE / "programs/ranks_mpi.py", backend.name]
    process = subprocess.run(
        launch + program, env=environment_with(**OPEN_MPI), capture_output=True, text=True
    )
    assert (process.returncode, process.stdout.strip()) == (0, "5 ranks"), process.stderr


@marks.on("torch-cpu", "torch-cuda")
def test_processes_in_a_torch_group(backend, tmp_path):
    assert run_program("ranks_torch", backend.name, tmp_path, GLOO_SOCKET_IFNAME="lo") == "5 ranks"


@marks.not_emulated
def test_vectors(backend):
    ranks.on_threads(3, backend, ranks.check_vectors)


@frameworks
def test_axes(backend):
    ranks.on_threads(2, backend, ranks.check_axes)


@marks.on("numpy")
@pytest.mark.parametrize("size", [1, 4, 6, 7, 8, 9])
def test_any_number_of_ranks(backend, size):
    for check in (ranks.check_vectors, ranks.check_axes):
        ranks.on_threads(size, backend, check)


@marks.on("numpy", "cupy")
def test_an_operator_that_does_not_commute(backend):
    entries = tuple(inputs.values((4, 30)) / 2)

    def work(me):
        x = tuple(map(me.put, entries))
        total = mpi.allreduce(MATRIX_PRODUCT, x, comm=me.comm)
        me.check(total, own.fold(entries, own.multiply_matrices))
        running = mpi.scan(MATRIX_PRODUCT, x, comm=me.comm)
        me.check(running, tuple(map(me.part, own.scan(entries, own.multiply_matrices))))

    ranks.on_threads(5, backend, work)


@frameworks
def test_dtype_and_arrays_that_broadcast(backend):
    x, y = inputs.values((20, 7), "float16"), inputs.values(7, "float16", seed=1)

    def work(me):
        result = mpi.scan("sum", me.put(x), 0, comm=me.comm, dtype=backend.dtype("float32"))
        me.check(result, me.part(scans.cumsum(x, 0, dtype="float32")))
        result = mpi.vecdot(me.put(x), backend.put(y), None, comm=me.comm)
        me.check(result, operators.vecdot(x.ravel(), np.tile(y, 20)))

    ranks.on_threads(3, backend, work)


@marks.on("numpy")
def test_a_number_on_each_rank_and_one_operator_in_two_spellings(backend):
    def work(me):
        return mpi.allreduce(mf.ops.var() if me.rank else "var", me.rank / 3, comm=me.comm)

    assert_same_bits(ranks.on_threads(5, backend, work), [operators.var(np.arange(5) / 3)] * 5)


@marks.on("numpy")
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_subclass_that_never_has_one_axis(backend):
    x = inputs.values((20, 7))

    def work(me):
        me.check(mpi.allreduce("sum", np.matrix(me.part(x)), comm=me.comm), definition.sum(x))

    ranks.on_threads(2, backend, work)


@marks.on("cupy", "torch-cuda")
def test_ranks_on_the_cpu_and_on_a_gpu(backend):
    x = inputs.values(5003)

    def work(me):
        result = mpi.scan("sum", me.put(x) if me.rank % 2 else me.part(x), comm=me.comm)
        return backend.get(result) if me.rank % 2 else result

    assert_same_bits(np.concatenate(ranks.on_threads(4, backend, work)), scans.cumsum(x))


@marks.on("numpy")
@pytest.mark.parametrize("call", [mpi.allreduce, mpi.scan])
@pytest.mark.parametrize("step", ["summarize", "merged"])
def test_a_failure_at_any_point_raises_on_every_rank(backend, monkeypatch, call, step):
    """The step fails on one rank, at each of its uses in turn."""
    x, real, here = inputs.values(100), getattr(summaries, step), threading.local()

    def failing(*arguments):
        here.uses_left -= 1
        if here.uses_left == -1:
            raise MemoryError("no room")
        return real(*arguments)

    def outcomes(culprit, use):
        def work(me):
            here.uses_left = use if me.rank == culprit else math.inf
            try:
                call("sum", me.part(x), comm=me.comm)
            except MemoryError as error:
                return str(error)

        return ranks.on_threads(7, backend, work)

    monkeypatch.setattr(summaries, step, failing)
    for culprit in range(7):
        expected = ["no room" if r == culprit else f"on rank {culprit}: no room" for r in range(7)]
        use = 0
        while (found := outcomes(culprit, use)) != [None] * 7:
            assert found == expected
            use += 1
        assert use > 0


@marks.on("numpy")
def test_the_bytes_that_a_thousand_ranks_exchange(backend):
    """The bounds are those of the manual."""
    size, outputs, state_bytes = 1000, 1, 4
    lengths = np.random.default_rng(0).integers(0, 2000, size)
    x = inputs.values(lengths.sum())
    parts = np.split(x, np.cumsum(lengths)[:-1])

    def work(me):
        return mpi.allreduce("sum", parts[me.rank], comm=me.comm), me.comm.sent

    results, sent = zip(*ranks.on_threads(size, backend, work), strict=True)
    assert_same_bits(np.array(results), np.full(size, definition.sum(x)))
    assert sum(map(len, sent)) == 6 * (size - 1)
    assert max(map(len, sent)) == 3 * math.ceil(math.log2(size))
    assert max(map(max, sent)) <= 2 * math.log2(len(x)) * outputs * state_bytes + 500


@marks.on("numpy")
def test_messages_grow_with_the_outputs_and_not_with_the_rows(backend):
    outputs, state_bytes = 1000, 4

    def work(me):
        mpi.allreduce("sum", np.broadcast_to(np.float32(1), (rows, outputs)), 0, comm=me.comm)
        return max(me.comm.sent)

    for rows in (77, 7777):
        largest = max(ranks.on_threads(5, backend, work))
        assert outputs * state_bytes < largest <= 2 * math.log2(5 * rows) * outputs * state_bytes


@marks.on("numpy")
def test_bad_arguments(backend):
    with pytest.raises(TypeError, match="comm must be an mpi4py intracommunicator"):
        mpi.allreduce("sum", [1], comm=None)

    def work(me):
        with pytest.raises(ValueError, match=r"axis is \(\)"):
            mpi.allreduce("sum", [1], (), comm=me.comm)
        with pytest.raises(ValueError, match="needs its axis"):
            mpi.scan("sum", [[1]], comm=me.comm)
        with pytest.raises(ValueError, match="differ in length"):
            mpi.vecdot([1, 2], [1] * (2 + me.rank), comm=me.comm)
        with pytest.raises(TypeError, match=r"^x is a masked array"):
            mpi.allreduce("sum", np.ma.ones(3), comm=me.comm)
        with pytest.raises(ValueError, match="empty tuple"):
            mpi.allreduce("vecdot", (), comm=me.comm)

    ranks.on_threads(2, backend, work)


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.parametrize("call", [mpi.allreduce, mpi.scan])
def test_a_gradient_is_never_dropped(backend, call):
    def work(me):
        x = backend.put(inputs.values(5)).requires_grad_(me.rank == 1)
        with pytest.raises(RuntimeError, match="x requires grad"):
            call("sum", x, comm=me.comm)

    ranks.on_threads(2, backend, work)
