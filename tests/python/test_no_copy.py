"""The input is read where it lies, and is let go afterwards."""

import sys
import tracemalloc

import monofold as mf
import pytest
from support import inputs, marks
from support.jobs import Job, every_job


def numpy_peak(backend, call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def cupy_peak(backend, call):
    pool = backend.cupy.cuda.MemoryPool()
    with backend.cupy.cuda.using_allocator(pool.malloc):
        call()
    backend.cupy.cuda.Device().synchronize()
    return pool.total_bytes()


def torch_peak(backend, call):
    cuda = backend.torch.cuda
    cuda.reset_peak_memory_stats()
    before = cuda.memory_allocated()
    call()
    return cuda.max_memory_allocated() - before


PEAK_BYTES = {"numpy": numpy_peak, "cupy": cupy_peak, "torch-cuda": torch_peak}


@marks.on(*PEAK_BYTES)
@pytest.mark.parametrize("layout", inputs.FORWARD_LAYOUTS)
def test_the_library_allocates_little_more_than_the_results(backend, layout):
    values = inputs.values((1001, 1003))
    x = backend.put(layout(values))

    def reduce():
        mf.sum(x)
        mf.sum(x, axis=0, dtype=backend.dtype("float64"))
        mf.argmax_margin(x, axis=1)

    reduce()  # The first call may import or compile.
    assert 0 < PEAK_BYTES[backend.name](backend, reduce) < values.nbytes // 8


@marks.on("numpy", "cupy")
@every_job
def test_no_reference_to_an_argument_is_kept(backend, name):
    job = Job(name, backend, 100)
    x = job.input()
    before = sys.getrefcount(x)
    job.check(job.run(x))
    assert sys.getrefcount(x) == before
