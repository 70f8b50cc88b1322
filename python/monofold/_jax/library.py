"""JAX arrays. Those that are being traced go to the adapter.

Work goes on XLA's own stream, and so comes before any reuse or donation of its inputs. A result
enters JAX as another library's array does, so that copies on other streams wait for it too.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold import _core
from monofold._arrays import pools
from monofold._arrays.adapter import Adapter
from monofold._arrays.dlpack import DLPack
from monofold._arrays.library import ON_CPU, Shape
from monofold._jax import ffi
from monofold._jax.adapter import Traced

# What a compiled function returns shares its memory with nothing, and so may be written.
_allocate = jax.jit(jnp.empty, static_argnums=(0, 1))

_traced = Traced()


def _empty(device: Any, shape: Shape, dtype: str) -> Any:
    with jax.enable_x64(True), jax.default_device(device), jax.ensure_compile_time_eval():
        return jax.device_put(_allocate(shape, dtype), device)


@functools.cache
def _stream_of(device: Any, gpu: int) -> int:
    # A compiled function would need the driver's memory for its code, and the driver has none.
    pools.allocators[gpu] = lambda size: jax.block_until_ready(
        jax.device_put(np.zeros(size, np.uint8), device)
    )
    return ffi.stream_of(device)


class _BeingWritten:
    """Exports an array that work on a stream is still writing."""

    def __init__(self, array: Any, stream: int) -> None:
        self._array, self._stream = array, stream

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __dlpack__(self, *, stream: int, **options: Any) -> object:
        _core.order_streams(self.__dlpack_device__()[1], self._stream, stream)
        return self._array.__dlpack__(stream=stream)


class JAX(DLPack):
    is_mutable = False
    has_adapter = True

    def narrows_indices(self) -> bool:
        return not jax.config.jax_enable_x64

    def adapter(self, array: Any) -> Adapter | None:
        return _traced if isinstance(array, jax.core.Tracer) else None

    def gpu_of(self, name: str, array: Any) -> int:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is being traced by JAX, which this call does not allow")
        if len(array.devices()) > 1:
            raise ValueError(f"{name} is sharded over several devices")
        return super().gpu_of(name, array)

    def export(self, name: str, array: Any, stream: int) -> object:
        # The older kind of capsule has no read-only flag, which would keep a result unwritten.
        return array.__dlpack__(stream=self.consumer(name, array, stream))

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        (device,) = like.devices()
        return _empty(device, shape, dtype)

    def current_stream(self, like: Any, gpu: int) -> int:
        (device,) = like.devices()
        return _stream_of(device, gpu)

    def deliver(self, result: Any, stream: int) -> Any:
        if self.gpu_of("out", result) == ON_CPU:
            return result
        with jax.enable_x64(True):
            return jax.dlpack.from_dlpack(_BeingWritten(result, stream))
