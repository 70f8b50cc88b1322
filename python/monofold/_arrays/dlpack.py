"""Arrays of any library that has DLPack and the array API's namespace."""

from typing import Any

from monofold._arrays.library import DEFAULT_STREAM, ON_CPU, Library, Shape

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

    def export(self, name: str, array: Any, stream: int) -> object:
        """The exporter makes the stream wait until the array is ready."""
        consumer = self.consumer(name, array, stream)
        try:
            # An exporter may otherwise copy, and results would never reach `out`.
            return array.__dlpack__(stream=consumer, max_version=(1, 0), copy=False)
        except TypeError:
            return array.__dlpack__(stream=consumer)

    def consumer(self, name: str, array: Any, stream: int) -> int | None:
        """The stream, as DLPack spells it."""
        if self.gpu_of(name, array) == ON_CPU:
            return None
        return _LEGACY_STREAM if stream == DEFAULT_STREAM else stream

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=getattr(namespace, dtype), device=like.device)
