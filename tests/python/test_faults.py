"""A fault of the machine gives a right result or a clear error, and the next call works."""

import os

import monofold as mf
import numpy as np
import pytest
from support import marks
from support.processes import run_program


def recovers(fault, **environment):
    return run_program("fault", fault, **environment) == "recovered"


@marks.on("numpy")
def test_no_driver_or_no_gpu(backend):
    assert recovers("no_gpu", CUDA_VISIBLE_DEVICES="")


@marks.raw_cuda
@pytest.mark.parametrize("fault", ["no_nvrtc", "fork"])
def test_a_process_that_cannot_use_its_gpu(backend, fault):
    assert recovers(fault)


@marks.on("emulated")
def test_a_gpu_that_is_too_old_and_one_newer_than_nvrtc(backend):
    assert recovers("old_and_new_gpu")


@marks.on("emulated")
@pytest.mark.parametrize("fault", ["old_nvrtc", "reset"])
def test_what_only_the_emulator_may_be_put_through(backend, fault):
    assert recovers(fault)


@marks.on("cupy", "torch-cuda", "jax-cuda", "emulated")
def test_a_gpu_that_an_array_librarys_pool_has_filled(backend):
    if backend.name != "emulated" and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("it would starve the other workers: run it without -n")
    assert run_program("full_pool", backend.name, MONOFOLD_EMULATOR_MEMORY_MIB="16") == "done"


@marks.raw_cuda
@pytest.mark.parametrize("fault", ["out_of_memory", "out_of_memory_for_chunks"])
def test_a_full_gpu(backend, fault):
    if backend.name == "driver" and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("it would starve the other workers: run it without -n")
    assert recovers(fault, MONOFOLD_EMULATOR_MEMORY_MIB="16")


@marks.on("cupy", "driver", "emulated")
@pytest.mark.parametrize("length", [2**38 + 1, 2**50])
def test_a_sequence_that_is_too_long_for_a_gpu(backend, length):
    x = backend.put(np.broadcast_to(np.ones(1, np.float32), length))
    for call in (mf.sum, mf.argmax, mf.Accumulator("sum").update, lambda x: mf.top_k(x, 50)):
        with pytest.raises(ValueError, match=r"at most 2\^38"):
            call(x)


@marks.raw_cuda
@pytest.mark.parametrize(
    ("stream", "error"),
    [(3, ValueError), (2**20 + 1, ValueError), (-1, TypeError), (True, TypeError)],
)
def test_a_number_that_is_no_streams_handle(backend, stream, error):
    with pytest.raises(error, match="stream"):
        mf.sum(backend.put(np.ones(5, np.float32)), stream=stream)
