"""CuPy's and PyTorch's streams and graphs behind one interface."""

import contextlib
import functools

from support import driver

DELAY_CYCLES = 40_000_000  # Some 20 ms: far longer than the host takes to queue what follows.

SPIN_SOURCE = """
extern "C" __global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {}
}
"""


class Cupy:
    def __init__(self, backend):
        self.cupy = backend.cupy
        self.spin = self.cupy.RawKernel(SPIN_SOURCE, "spin")

    def default_stream(self):
        return self.cupy.cuda.Stream.null

    def new_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def current_handle(self):
        return self.cupy.cuda.get_current_stream().ptr

    def handle(self, stream):
        return stream.ptr

    def inside(self, stream):
        return stream

    def delay(self):
        self.spin((1,), (1,), (self.cupy.int64(DELAY_CYCLES),))

    def is_done(self, stream):
        return stream.done

    def bytes_in_use(self):
        return self.cupy.get_default_memory_pool().used_bytes()

    def copy(self, x):
        return x.copy()

    def assign(self, target, source):
        target[...] = source

    def zeros_like(self, x):
        return self.cupy.zeros_like(x)

    @contextlib.contextmanager
    def capture(self):
        """Gives a function that replays the block's work."""
        stream = self.new_stream()
        with stream, driver.collector_paused():
            stream.begin_capture()
            try:
                yield lambda: graph.launch()
            finally:
                graph = stream.end_capture()


class Torch:
    def __init__(self, backend):
        self.torch = backend.torch

    def default_stream(self):
        return self.torch.cuda.default_stream()

    def new_stream(self):
        return self.torch.cuda.Stream()

    def current_handle(self):
        return self.torch.cuda.current_stream().cuda_stream

    def handle(self, stream):
        return stream.cuda_stream

    def inside(self, stream):
        return self.torch.cuda.stream(stream)

    def delay(self):
        self.torch.cuda._sleep(DELAY_CYCLES)

    def is_done(self, stream):
        return stream.query()

    def bytes_in_use(self):
        return self.torch.cuda.memory_allocated()

    def copy(self, x):
        return x.clone()

    def assign(self, target, source):
        target.copy_(source)

    def zeros_like(self, x):
        return self.torch.zeros_like(x)

    @contextlib.contextmanager
    def capture(self):
        graph = self.torch.cuda.CUDAGraph()
        with driver.collector_paused(), self.torch.cuda.graph(graph):
            yield graph.replay


@functools.cache
def framework_of(backend):
    return {"cupy": Cupy, "torch-cuda": Torch}[backend.name](backend)
