"""Moves NumPy arrays to each array library and back, keeping their strides and misalignment."""

import ctypes
import functools
import importlib.util
import os

import numpy as np
from numpy.lib.array_utils import byte_bounds

from support import device_array, driver
from support.checks import MaybeIndices

EMULATED = os.environ.get("MONOFOLD_EMULATED") == "1"
ALIGNMENT = 256  # That of a CUDA allocation.


class UnavailableError(Exception):
    """The library is installed, but was built without CUDA."""


def owner_of(view):
    """The array whose memory a view looks into."""
    owner = link = view
    while (link := getattr(link, "base", None)) is not None:
        if isinstance(link, np.ndarray):
            owner = link
    return owner


class Backend:
    max_elements = 1 << 23  # Sweeps leave out larger cases.
    large = (1 << 22) + 5  # A length that takes many blocks or threads.
    unsigned_sums = True

    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return self.name

    def put(self, array):
        return self.put_views(array)[0]

    def put_views(self, *views):
        """Copies the views' one owner to aligned memory, and makes the same views of the copy."""
        low, high = byte_bounds(owner_of(views[0]))
        size = max(high - low, 0)
        memory = self.upload(np.frombuffer((ctypes.c_char * size).from_address(low), np.uint8))
        return [self.view(memory, each.ctypes.data - low if size else 0, each) for each in views]

    def dtype(self, dtype):
        """The library's own spelling of a type."""
        return np.dtype(dtype)


class NumpyBackend(Backend):
    def upload(self, data):
        padded = np.empty(data.size + ALIGNMENT, np.uint8)
        memory = padded[-padded.ctypes.data % ALIGNMENT :][: data.size]
        memory[:] = data
        return memory

    def view(self, memory, offset, like):
        return np.ndarray(like.shape, like.dtype, memory, offset, like.strides)

    def get(self, array):
        assert isinstance(array, np.ndarray | np.generic)
        return np.array(array)


class DriverBackend(Backend):
    """An array type that monofold has never heard of."""

    def upload(self, data):
        allocation = device_array.Allocation(data.size)
        allocation.write(data)
        return allocation

    def view(self, memory, offset, like):
        return device_array.DeviceArray(memory, offset, like.shape, like.strides, like.dtype)

    def get(self, array):
        assert isinstance(array, device_array.DeviceArray)
        return array.to_numpy()


class EmulatedBackend(DriverBackend):
    max_elements = 80_000
    large = 70_001


class CupyBackend(Backend):
    """Copies raw bytes only, since CuPy compiles a kernel for anything else."""

    def __init__(self, name):
        import cupy

        super().__init__(name)
        self.cupy = cupy

    def upload(self, data):
        memory = self.cupy.cuda.alloc(max(data.size, 1))
        memory.copy_from_host(data.ctypes.data, data.size)
        self.cupy.cuda.Device().synchronize()
        return memory

    def view(self, memory, offset, like):
        return self.cupy.ndarray(like.shape, like.dtype, memory + offset, like.strides)

    def get(self, array):
        assert isinstance(array, self.cupy.ndarray)
        if array.size == 0:
            return np.empty(array.shape, array.dtype)
        reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        host = np.empty(sum(map(abs, reaches)) + array.itemsize, np.uint8)
        self.cupy.cuda.Device().synchronize()
        (array.data - before).copy_to_host(host.ctypes.data, host.size)
        return np.ndarray(array.shape, array.dtype, host, before, array.strides)


class TorchBackend(Backend):
    """Has no negative strides."""

    unsigned_sums = False

    def __init__(self, name):
        import torch

        super().__init__(name)
        self.torch = torch
        self.device = name.removeprefix("torch-")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise UnavailableError("this PyTorch cannot use the GPU")

    def synchronize(self):
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def dtype(self, dtype):
        return getattr(self.torch, np.dtype(dtype).name)

    def upload(self, data):
        memory = self.torch.tensor(data, device=self.device)
        self.synchronize()
        return memory.untyped_storage()

    def view(self, memory, offset, like):
        tensor = self.torch.empty(0, dtype=self.dtype(like.dtype), device=self.device)
        strides = [stride // like.itemsize for stride in like.strides]
        return tensor.set_(memory, offset // like.itemsize, like.shape, strides)

    def get(self, array):
        assert isinstance(array, self.torch.Tensor)
        assert array.device.type == self.device
        self.synchronize()
        if array.is_complex():
            return array.cpu().numpy().copy()
        bits = array.view(self.dtype(f"i{array.element_size()}")).cpu().numpy()
        return bits.copy().view(str(array.dtype).removeprefix("torch."))


class JaxBackend(Backend):
    """Has no strides, and no writable arrays. 64-bit mode is off when monofold is called."""

    def __init__(self, name):
        import jax

        super().__init__(name)
        self.jax = jax
        try:
            self.device = jax.devices(name.removeprefix("jax-"))[0]
        except RuntimeError as error:
            raise UnavailableError("this JAX cannot use the GPU") from error

    def put(self, array):
        with self.jax.enable_x64(True):
            return self.jax.device_put(np.array(array, order="C"), self.device)

    def get(self, array):
        assert isinstance(array, self.jax.Array)
        assert array.devices() == {self.device}
        return np.array(array).view(MaybeIndices if array.dtype == np.int32 else np.ndarray)


# name: (class, the package that it needs, whether it needs a real GPU)
BACKENDS = {
    "numpy": (NumpyBackend, "numpy", False),
    "torch-cpu": (TorchBackend, "torch", False),
    "jax-cpu": (JaxBackend, "jax", False),
    "cupy": (CupyBackend, "cupy", True),
    "torch-cuda": (TorchBackend, "torch", True),
    "jax-cuda": (JaxBackend, "jax", True),
    "driver": (DriverBackend, "numpy", True),
    "emulated": (EmulatedBackend, "numpy", False),
}


def is_present(name):
    """Imports nothing, so that collecting the tests stays quick."""
    _, package, needs_gpu = BACKENDS[name]
    if name == "emulated":
        return EMULATED
    if needs_gpu and (EMULATED or not driver.has_device()):
        return False
    return importlib.util.find_spec(package) is not None


def default_names():
    return ["emulated"] if EMULATED else [name for name in BACKENDS if is_present(name)]


@functools.cache
def load(name):
    return BACKENDS[name][0](name)
