"""Arrays of every type on either device, for a machine that has no library but NumPy."""

import ctypes
import functools
import weakref
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any, Self

import numpy as np

from monofold._arrays.library import ON_CPU, Library, Shape
from monofold._frozen.inputs import Array, dtype_named, name_of


def _checked(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        raise RuntimeError(f"{function} failed with CUDA error {status}")


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@functools.cache
def _context() -> c_void_p:
    device, context = ctypes.c_int(), c_void_p()
    _checked("cuInit", 0)
    _checked("cuDeviceGet", byref(device), 0)
    _checked("cuDevicePrimaryCtxRetain", byref(context), device)
    return context


def _call(function: str, *arguments: object) -> None:
    _checked("cuCtxPushCurrent_v2", _context())
    try:
        _checked(function, *arguments)
    finally:
        _checked("cuCtxPopCurrent_v2", byref(c_void_p()))


class _RawLibrary(Library):
    def gpu_of(self, name: str, array: Any) -> int:
        return 0 if array.on_gpu else ON_CPU

    def export(self, name: str, array: Any, stream: int) -> object:
        return array.address, name_of(array.host.dtype), array.host.shape, array.host.strides

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        return RawArray(np.empty(shape, dtype_named(dtype)), like.on_gpu)


class RawArray:
    """A contiguous NumPy array, or room for one on the first GPU. All work is on stream 0."""

    _monofold_library = _RawLibrary()

    def __init__(self, host: Array, on_gpu: bool) -> None:
        self.host, self.on_gpu = host, on_gpu
        self.address = host.ctypes.data
        if on_gpu:
            address = c_uint64()
            _call("cuMemAlloc_v2", byref(address), c_size_t(max(host.nbytes, 1)))
            weakref.finalize(self, _call, "cuMemFree_v2", address)
            self.address = address.value

    def __len__(self) -> int:
        return len(self.host)

    @classmethod
    def of(cls, host: Array, on_gpu: bool) -> Self:
        self = cls(host, on_gpu)
        if on_gpu:
            source = c_void_p(host.ctypes.data)
            _call("cuMemcpyHtoD_v2", c_uint64(self.address), source, c_size_t(host.nbytes))
        return self

    def to_numpy(self) -> Array:
        if self.on_gpu:
            target = c_void_p(self.host.ctypes.data)
            _call("cuMemcpyDtoH_v2", target, c_uint64(self.address), c_size_t(self.host.nbytes))
        return self.host


def wait_for_gpu() -> None:
    _call("cuStreamSynchronize", None)
