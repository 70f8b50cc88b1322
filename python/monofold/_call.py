"""One call's device, stream and results, all of which follow from its first array."""

import functools
import operator
import sys
from typing import Any

import numpy as np

from monofold import _core
from monofold._devices import find_nvrtc
from monofold._dlpack import DLPack
from monofold._library import DEFAULT_STREAM, ON_CPU, Library, Shape
from monofold._numpy import NumPy


@functools.cache
def library_of(kind: type) -> Library:
    """Imports no framework that the program has not imported itself."""
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        from monofold._torch import PyTorch

        return PyTorch()
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        from monofold._cupy import CuPy

        return CuPy()
    if (jax := sys.modules.get("jax")) and issubclass(kind, (jax.Array, jax.core.Tracer)):
        from monofold._jax import Jax

        return Jax()
    is_numpy = issubclass(kind, (np.ndarray, np.generic))
    if not is_numpy and hasattr(kind, "__dlpack__") and hasattr(kind, "__array_namespace__"):
        return DLPack()
    if hasattr(kind, "__cuda_array_interface__"):
        # NumPy might take it, by copying it to the host.
        raise TypeError(f"arrays of type {kind.__name__} are not supported: try cupy.asarray")
    return NumPy()


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    try:
        handle = operator.index(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    except TypeError:
        raise TypeError(f"stream must be a CUDA stream or its handle, but is {stream!r}") from None
    if not 0 <= handle < 2**64:
        raise ValueError(f"stream is {handle}, which is no handle of a CUDA stream")
    return handle


def _describe(gpu: int) -> str:
    return "the CPU" if gpu == ON_CPU else f"GPU {gpu}"


class Call:
    __slots__ = ("_first", "_gpu", "_name", "_names_stream", "library", "stream", "view")

    def __init__(self, name: str, first: Any, stream: Any) -> None:
        self._name, self._first = name, first
        self.library = library = library_of(type(first))  # type: ignore[arg-type]
        self._gpu = gpu = library.gpu_of(name, first)
        self._names_stream = stream is not None
        if gpu == ON_CPU:
            if stream is not None:
                raise ValueError(f"stream is given, but {name} is on the CPU")
            self.stream = DEFAULT_STREAM
        else:
            find_nvrtc()
            self.stream = (
                library.current_stream(first, gpu) if stream is None else _handle_of(stream)
            )
        self.view = library.read(name, first, self.stream)

    def read(self, name: str, array: Any) -> _core.Array:
        """A view of another input."""
        return self._library_here(name, array).read(name, array, self.stream)

    def output(self, name: str, out: Any, shape: Shape, dtype: str) -> tuple[Any, _core.Array]:
        """The array that takes a result, which is new unless `out` is given, and a view of it."""
        if out is None:
            if not self._names_stream:
                return self.library.empty(self._first, shape, dtype, self.stream)
            with self.library.inside(self.stream, self._gpu):
                return self.library.empty(self._first, shape, dtype, self.stream)
        view = self._library_here(name, out).write(name, out, self.stream)
        if view.dtype != dtype:
            raise TypeError(f"{name} has dtype {view.dtype}, but the result has {dtype}")
        if view.shape != shape:
            raise ValueError(f"{name} has shape {view.shape}, but the result has {shape}")
        return out, view

    def deliver(self, result: Any, out: Any, *more_inputs: object) -> Any:
        """What to return for an array from `output`, once the work is under way."""
        return self.library.deliver(result, (self.view, more_inputs)) if out is None else out

    def _library_here(self, name: str, array: Any) -> Library:
        library = library_of(type(array))  # type: ignore[arg-type]
        gpu = library.gpu_of(name, array)
        if gpu != self._gpu:
            raise ValueError(
                f"{name} is on {_describe(gpu)}, but {self._name} is on {_describe(self._gpu)}: "
                "they must be on one device"
            )
        return library
