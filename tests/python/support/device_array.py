"""The least that a CUDA array needs for monofold to take it: DLPack and a namespace."""

import ctypes
import types
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

from support import driver, dtypes

DL_CUDA = 2
DL_BFLOAT = 4
# Byte offsets: of the DLTensor in each kind of capsule, and of some fields in a DLTensor.
TENSOR_OFFSET = {b"dltensor": 0, b"dltensor_versioned": 32}
DEVICE_TYPE_OFFSET = 8
TYPE_CODE_OFFSET = 20
TYPE_BITS_OFFSET = 21

capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def field_of(capsule, kind, offset):
    name = capsule_name(capsule)
    return kind.from_address(capsule_pointer(capsule, name) + TENSOR_OFFSET[name] + offset)


class Allocation:
    """Exactly the bytes asked for, so that the emulator sees an access past the end."""

    def __init__(self, size):
        self.size = size
        self.address = c_uint64()
        driver.call("cuMemAlloc_v2", byref(self.address), c_size_t(max(size, 1)))

    def __del__(self):
        driver.call("cuMemFree_v2", self.address)

    def write(self, array):
        assert array.flags.c_contiguous
        assert array.nbytes == self.size
        if self.size:
            source = c_void_p(array.ctypes.data)
            driver.call("cuMemcpyHtoD_v2", self.address, source, c_size_t(self.size))
            # A copy from pageable memory may return before it lands.
            driver.call("cuStreamSynchronize", None)

    def read(self):
        host = np.empty(self.size, np.uint8)
        if self.size:
            target = c_void_p(host.ctypes.data)
            driver.call("cuMemcpyDtoH_v2", target, self.address, c_size_t(self.size))
        return host


class DeviceArray:
    device = "cuda:0"

    def __init__(self, allocation, offset, shape, strides, dtype):
        self.allocation, self.offset = allocation, offset
        self.shape, self.strides, self.dtype = tuple(shape), strides, np.dtype(dtype)
        self.ndim = len(self.shape)

    def __repr__(self):
        return f"DeviceArray({self.shape}, {self.dtype}, strides={self.strides})"

    def __array_namespace__(self, *, api_version=None):
        return NAMESPACE

    def __dlpack_device__(self):
        return DL_CUDA, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """NumPy describes the memory, without reading it, and keeps it alive. Then we relabel."""
        is_bfloat = self.dtype == dtypes.bfloat16
        interface = {
            "version": 3,
            "data": (self.allocation.address.value + self.offset, False),
            "shape": self.shape,
            "strides": self.strides,
            "typestr": "<u2" if is_bfloat else self.dtype.str,
        }
        owner = types.SimpleNamespace(__array_interface__=interface, allocation=self.allocation)
        capsule = np.asarray(owner).__dlpack__(max_version=max_version)
        field_of(capsule, ctypes.c_int32, DEVICE_TYPE_OFFSET).value = DL_CUDA
        if is_bfloat:
            field_of(capsule, ctypes.c_uint8, TYPE_CODE_OFFSET).value = DL_BFLOAT
        return capsule

    def to_numpy(self):
        return np.ndarray(self.shape, self.dtype, self.allocation.read(), self.offset, self.strides)


def empty(shape, *, dtype, device=None):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    allocation = Allocation(size)
    allocation.write(np.full(size, 0xA5, np.uint8))  # Shows up a result that is never written.
    return DeviceArray(allocation, 0, shape, None, dtype)


NAMESPACE = types.SimpleNamespace(
    empty=empty, **{name: np.dtype(name) for name in dtypes.ALL_AND_COMPLEX}
)
