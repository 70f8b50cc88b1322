"""Puts a call of one of the handlers in bindings/xla.cpp into the program that JAX is tracing."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from monofold import _core, _devices, _members
from monofold._arrays.dtypes import numpy_dtype
from monofold._arrays.parts import leaves, with_one_rank
from monofold._primitives.sparse import Matrix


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
        handle = _Tokens(np.zeros((), np.uint8)).call("monofold_stream", result)
        return int(np.asarray(handle).view(np.uint64)[0])


class _Tokens:
    """A descriptor's arguments, as bindings/xla_call.hpp reads them."""

    def __init__(self, *arguments: Any) -> None:
        self.letters, self.numbers = "", b""
        self.operands: list[Any] = []
        for value in arguments:
            self._write(value)

    def call(self, handler: str, results: Any) -> Any:
        # The last keeps the attribute from being empty.
        numbers = np.frombuffer(self.numbers + bytes(8), np.int64)
        target = jax.ffi.ffi_call(handler, results, vmap_method="expand_dims")
        return target(*self.operands, tokens=self.letters, numbers=numbers)

    def _write(self, value: Any) -> None:
        if isinstance(value, Matrix):
            value = (*value.handle.tokens(), value.data, value.is_transposed)
        elif hasattr(value, "tokens"):
            value = value.tokens()
        if value is None or isinstance(value, np.dtype):
            self.letters += "-"
        elif isinstance(value, str):
            self.letters += f"s{value}\n"
        elif isinstance(value, tuple):
            self.letters += "("
            for each in value:
                self._write(each)
            self.letters += ")"
        elif isinstance(value, np.generic):
            self.letters += f"ts{value.dtype.name}\n"
            self._write(value.item())
        elif type(value) in (bool, int, float, complex):
            number = _in_64_bits(value)
            self.letters += number.dtype.kind
            self.numbers += number.tobytes()
        else:
            self.letters += "a"
            self.operands.append(value)


def _in_64_bits(number: complex) -> Any:
    if isinstance(number, int) and -(2**63) <= number < 2**64:
        return np.int64(number) if number < 2**63 else np.uint64(number)
    return np.complex128(number) if isinstance(number, complex) else np.float64(float(number))


def infer(name: str, arguments: tuple[Any, ...], narrows_indices: bool) -> list[Any]:
    results = leaves(_core.infer(name, arguments, True, "uint64", narrows_indices))
    return [jax.ShapeDtypeStruct(each.shape, numpy_dtype(each.dtype)) for each in results]


def call(
    name: str, arguments: tuple[Any, ...], results: Sequence[Any], op: Any = None
) -> list[Any]:
    """It needs JAX's 64-bit mode. Operators, if there are any, are the second argument."""
    _register()
    if op is not None:
        names, parameters = _members.encode(op)
        arguments = arguments[0], (names, *parameters), *arguments[2:]
    return list(_Tokens(name, *arguments).call("monofold_function", results))


def placed_alike(arrays: Sequence[Any]) -> list[Any]:
    """Gathered from explicit shardings, and varying over the same axes of a shard_map."""
    types = [jax.typeof(x) for x in arrays]
    varying = {axis for each in types for axis in each.manual_axis_type.varying}

    def placed(x: Any, own: Any) -> Any:
        if any(own.sharding.spec):
            x = jax.sharding.reshard(x, jax.NamedSharding(own.sharding.mesh, jax.P()))
        missing = tuple(varying - own.manual_axis_type.varying)
        return jax.lax.pcast(x, missing, to="varying") if missing else x

    return [placed(x, own) for x, own in zip(arrays, types, strict=True)]


def elementwise(function: str, arrays: Sequence[Any], dtype: Any = None) -> Any:
    # With one rank, vmap has only to put an axis in front of each.
    arguments = tuple(with_one_rank(arrays)), function, dtype, None, None
    (result,) = call("elementwise", arguments, infer("elementwise", arguments, False))
    # Inside shard_map, JAX would take the result to be the same on every device.
    return placed_alike([result, *arrays])[0]
