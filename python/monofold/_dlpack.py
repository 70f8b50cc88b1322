"""Arrays of any library that has DLPack and the array API's namespace."""

from typing import Any

from monofold import _core
from monofold._library import DEFAULT_STREAM, ON_CPU, Library, Shape

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_LEGACY_STREAM = 1  # DLPack's name for the default stream


class DLPack(Library):
    def gpu_of(self, name: str, array: Any) -> int:
        kind, ordinal = array.__dlpack_device__()
        if kind in (_CPU, _CUDA_HOST):
            return ON_CPU
        if kind not in (_CUDA, _CUDA_MANAGED):
            raise ValueError(f"{name} is on DLPack device type {kind}, neither the CPU nor CUDA")
        return int(ordinal)

    def read(self, name: str, array: Any, stream: int) -> _core.Array:
        return _core.from_dlpack(name, self.export(name, array, stream), True)

    def export(self, name: str, array: Any, stream: int) -> object:
        """The exporter makes the stream wait until the array is ready."""
        on_gpu = self.gpu_of(name, array) != ON_CPU
        consumer = (_LEGACY_STREAM if stream == DEFAULT_STREAM else stream) if on_gpu else None
        try:
            return array.__dlpack__(stream=consumer, max_version=(1, 0))
        except TypeError:
            return array.__dlpack__(stream=consumer)

    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        namespace = like.__array_namespace__()
        array = namespace.empty(shape, dtype=getattr(namespace, dtype), device=like.device)
        return array, self.read("out", array, stream)
