"""Puts a call of one of the handlers in bindings/xla.cpp into the program that JAX is tracing."""

import functools
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import numpy as np

from monofold import _core, _devices
from monofold._library import Shape

Attribute = str | complex | Sequence[float]


@functools.cache
def _register() -> None:
    for name, (on_cpu, on_gpu) in _core.xla_handlers().items():
        jax.ffi.register_ffi_target(f"monofold_{name}", on_cpu, platform="cpu")
        jax.ffi.register_ffi_target(f"monofold_{name}", on_gpu, platform="CUDA")
    try:
        jax.devices("cuda")
    except RuntimeError:
        return
    _devices.find_nvrtc()  # A handler cannot, since it never takes the GIL.


def stream_of(device: Any) -> int:
    """The handle of the one stream on which XLA computes on a GPU."""
    _register()
    result = jax.ShapeDtypeStruct((8,), np.uint8)
    with jax.default_device(device), jax.ensure_compile_time_eval(), jax.transfer_guard("allow"):
        handle = jax.ffi.ffi_call("monofold_stream", result)(np.uint8(0))
        return int(np.asarray(handle).view(np.uint64)[0])


def _encode(value: Attribute) -> Any:
    """Numbers go as vectors, since JAX's caches would take 0.0 and -0.0 for one."""
    if isinstance(value, str):
        return value
    if isinstance(value, complex):
        return np.array([value.real, value.imag])
    vector = np.atleast_1d(np.asarray(value))
    return vector.astype(np.int64) if vector.dtype == bool or vector.size == 0 else vector


def _refuse_derivative(*primals_and_tangents: Any) -> NoReturn:
    raise TypeError(
        "monofold's functions have no derivative in JAX: pass the input through "
        "jax.lax.stop_gradient, or give the call a rule with jax.custom_vjp"
    )


def call(
    name: str, arrays: Sequence[Any], types: Sequence[tuple[Shape, Any]], **attributes: Attribute
) -> list[Any]:
    """The results have these shapes and types, even if JAX's 64-bit mode is off."""
    _register()
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in types]
    target = jax.ffi.ffi_call(f"monofold_{name}", results, vmap_method="expand_dims")
    encoded = {key: _encode(value) for key, value in attributes.items()}

    def run(*operands: Any) -> list[Any]:
        # Inside shard_map, JAX would take the results to be the same on every device.
        varying = {axis for each in operands for axis in jax.typeof(each).manual_axis_type.varying}
        return list(jax.lax.pcast(target(*operands, **encoded), tuple(varying), to="varying"))

    with jax.enable_x64(True):
        if not any(jax.dtypes.issubdtype(dtype, np.inexact) for _, dtype in types):
            return run(*map(jax.lax.stop_gradient, arrays))
        guarded = jax.custom_jvp(run)
        guarded.defjvp(_refuse_derivative)
        return list(guarded(*arrays))
