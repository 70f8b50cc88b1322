"""Meets the fault that the argument names, checks what happens, and that the next call works."""

import contextlib
import ctypes
import functools
import gc
import os
import signal
import sys
import tempfile
import types

import monofold as mf
import numpy as np
import pytest
from support import backends, device_array, driver
from support.checks import assert_same_bits, fetch
from support.jobs import Job

CPU, GPU = backends.load("numpy"), backends.load("driver")


def works_on(backend):
    job = Job("argmax", backend, 70_001)
    job.check(job.run(job.input()))


def no_gpu():
    nowhere = types.SimpleNamespace(address=ctypes.c_uint64(1 << 40))
    x, out = (device_array.DeviceArray(nowhere, 0, shape, None, "f4") for shape in ([5], []))
    assert not mf.cuda_available()
    with pytest.raises(RuntimeError, match=r"no CUDA driver|no CUDA-capable device"):
        mf.sum(x, out=out)
    with pytest.raises(RuntimeError, match=r"no CUDA driver|no CUDA-capable device"):
        mf.sum(np.ones(5), device="cuda")
    works_on(CPU)


def no_nvrtc():
    usual = os.environ.get("MONOFOLD_NVRTC", "")
    for path, cause in [("missing.so", "cannot be loaded"), ("libm.so.6", "has no nvrtcVersion")]:
        os.environ["MONOFOLD_NVRTC"] = path
        assert not mf.cuda_available()
        with pytest.raises(RuntimeError, match=cause):
            works_on(GPU)
    os.environ["MONOFOLD_NVRTC"] = usual
    works_on(GPU)


def old_and_new_gpu():
    os.environ["MONOFOLD_EMULATOR_ARCH"] = "70"
    with pytest.raises(RuntimeError, match="needs sm_75 or later, but this GPU is sm_70"):
        works_on(GPU)
    os.environ["MONOFOLD_EMULATOR_ARCH"] = "990"
    works_on(GPU)


def old_nvrtc():
    os.environ["MONOFOLD_EMULATOR_NVRTC"] = "12.2"
    assert not mf.cuda_available()
    with pytest.raises(RuntimeError, match=r"needs NVRTC 12\.3 or later, but found 12\.2"):
        works_on(GPU)
    del os.environ["MONOFOLD_EMULATOR_NVRTC"]
    works_on(GPU)


def reset():
    device_array.Allocation.__del__ = lambda _: None  # The reset frees them.
    x, ids = GPU.put(np.ones(3, np.float32)), GPU.put(np.array([1, 0, 1]))
    with driver.Stream() as stream:
        running, segments = mf.Accumulator("sum"), mf.Segments.from_ids(ids, 2, validate=False)
        # Having served two streams, their memory would go back to the driver.
        for handle in None, stream.handle:
            running.update(x, stream=handle)
            mf.segment_reduce("sum", x, segments, stream=handle)
    driver.call("cuDevicePrimaryCtxReset_v2", 0)
    with tempfile.TemporaryFile() as complaints:
        usual = os.dup(2)
        os.dup2(complaints.fileno(), 2)
        x = GPU.put(np.ones(3, np.float32))
        with pytest.raises(ValueError, match="before a reset"):
            mf.segment_reduce("sum", x, segments)
        for use in running.to_bytes, running.copy, functools.partial(running.update, x):
            with pytest.raises(RuntimeError, match="has been reset"):
                use()
        del running, segments, use
        gc.collect()
        works_on(GPU)
        os.dup2(usual, 2)
        assert complaints.tell() == 0


def fork():
    job = Job("argmax", GPU, 70_001)
    x, out = job.input(), job.new_out()
    job.run(x, out=out)
    if (child := os.fork()) == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        with pytest.raises(RuntimeError, match=r"forked.*spawn"):
            job.run(x, out=out)
        assert not mf.cuda_available()
        works_on(CPU)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    works_on(GPU)


@contextlib.contextmanager
def gpu_full(leaving=0):
    taken, left = [], device_array.Allocation(leaving)
    for height in range(40, 7, -1):
        with contextlib.suppress(RuntimeError):
            while True:
                taken.append(device_array.Allocation(1 << height))
    del left
    yield
    taken.clear()


def out_of_memory():
    job = Job("cumsum", GPU, 70_001)
    x, out, offsets = job.input(), job.new_out(), GPU.put(np.array([0, 1 << 25]))
    # The graph loads the kernel, and keeps the only scratch memory that there is.
    with (
        driver.Stream() as stream,
        driver.Graph(stream, lambda: job.run(x, out=out, stream=stream.handle)),
    ):
        with gpu_full():
            with pytest.raises(MemoryError, match="GPU is out of memory"):
                job.run(x, out=out)
            with pytest.raises(MemoryError, match="GPU is out of memory"):
                mf.Segments.from_offsets(offsets)
        assert_same_bits(fetch(GPU, out), job.blank())

        # The memory of a plan that was dropped is kept for the next, but gives way.
        assert mf.Segments.from_offsets(offsets).size == 1 << 25
        with gpu_full():
            job.check(job.run(x, out=out))


def out_of_memory_for_chunks():
    ones = np.ones((2, 40_000), np.float32)
    running, x = mf.Accumulator(("any", "var")), GPU.put(ones)
    running.copy().update(x)  # It loads the kernels.
    running.update(ones)
    before = running.to_bytes()
    with gpu_full(), pytest.raises(MemoryError, match="out of memory"):
        mf.sum(np.ones(1 << 24, np.float32), device="cuda")
    # The first operator's totals fit, and the second's do not.
    with gpu_full(leaving=1 << 19), pytest.raises(MemoryError, match="GPU is out of memory"):
        running.update(x)
    assert running.to_bytes() == before
    running.update(x)
    assert running.count == 4
    assert mf.sum(ones, device="cuda") == ones.size


globals()[sys.argv[1]]()
print("recovered")
