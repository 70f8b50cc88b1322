"""JAX arrays, outside `jax.jit`.

JAX has no current stream. Work goes on the stream that it keeps for arrays from other libraries,
and a result enters JAX as such an array does, so that JAX waits for it.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp

from monofold import _core
from monofold._dlpack import DLPack
from monofold._library import ON_CPU, Shape

# JAX reuses an array's memory without waiting for that stream, so a thread holds on to a call's
# inputs until its result is there.
_keeper = ThreadPoolExecutor(1, thread_name_prefix="monofold-jax")

# What a compiled function returns shares its memory with nothing, and so may be written.
_allocate = jax.jit(jnp.empty, static_argnums=(0, 1))


def _hold(inputs: object, result: Any) -> None:
    result.block_until_ready()


def _device_of(array: Any) -> Any:
    (device,) = array.devices()
    return device


class Jax(DLPack):
    def gpu_of(self, name: str, array: Any) -> int:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is being traced: call monofold outside JAX's transformations")
        if len(array.devices()) > 1:
            raise ValueError(f"{name} is sharded over several devices")
        return super().gpu_of(name, array)

    def write(self, name: str, array: Any, stream: int) -> _core.Array:
        raise TypeError(f"{name} is a JAX array, which is immutable")

    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        device = _device_of(like)
        with jax.enable_x64(True), jax.default_device(device), jax.ensure_compile_time_eval():
            array = jax.device_put(_allocate(shape, dtype), device)
        on_gpu = self.gpu_of("out", array) != ON_CPU
        # The older kind of capsule has no read-only flag.
        capsule = array.__dlpack__(stream=stream if on_gpu else None)
        return array, _core.from_dlpack("out", capsule, True)

    def current_stream(self, like: Any, gpu: int) -> int:
        return int(_device_of(like).get_stream_for_external_ready_events())

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        raise ValueError("stream cannot be chosen for a JAX array")

    def deliver(self, result: Any, inputs: object) -> Any:
        if self.gpu_of("out", result) == ON_CPU:
            return result
        with jax.enable_x64(True):
            result = jax.dlpack.from_dlpack(result)
        _keeper.submit(_hold, inputs, result)
        return result
