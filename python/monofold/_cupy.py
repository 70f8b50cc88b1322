"""CuPy arrays."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any

import cupy

from monofold import _core, _dtypes
from monofold._library import DEFAULT_STREAM, Library, Shape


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

    def read(self, name: str, array: Any, stream: int) -> _core.Array:
        dtype, memory = _dtypes.name_of_numpy(array.dtype), array.data
        return _core.from_pointer(
            name, array, memory.ptr, dtype, array.shape, array.strides, True, memory.device_id
        )

    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        with like.device:
            array = cupy.ndarray(shape, _dtypes.numpy_dtype(dtype))
        return array, self.read("out", array, stream)

    def current_stream(self, like: Any, gpu: int) -> int:
        stream: int = cupy.cuda.get_current_stream(gpu).ptr
        return stream

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        with ExitStack() as stack:
            stack.enter_context(cupy.cuda.Device(gpu))
            stack.enter_context(_borrow(stream))
            return stack.pop_all()
