"""CuPy arrays."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

import cupy

from monofold._arrays import dtypes
from monofold._arrays.library import DEFAULT_STREAM, Library, Shape


class _Handle:
    """A stream in the protocol by which libraries exchange them."""

    def __init__(self, stream: int) -> None:
        self._stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._stream


def _borrow(stream: int) -> Any:
    if stream == DEFAULT_STREAM:
        return cupy.cuda.Stream.null
    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(_Handle(stream))
    return cupy.cuda.ExternalStream(stream)


class CuPy(Library):
    def gpu_of(self, name: str, array: Any) -> int:
        gpu: int = array.data.device_id
        return gpu

    def export(self, name: str, array: Any, stream: int) -> object:
        # Faster than CuPy's DLPack, which also garbles negative strides.
        return array.data.ptr, array.dtype, array.shape, array.strides

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        with like.device:
            return cupy.ndarray(shape, dtypes.numpy_dtype(dtype))

    def current_stream(self, like: Any, gpu: int) -> int:
        stream: int = cupy.cuda.get_current_stream(gpu).ptr
        return stream

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        with ExitStack() as stack:
            stack.enter_context(cupy.cuda.Device(gpu))
            stack.enter_context(_borrow(stream))
            return stack.pop_all()
