"""JAX, as the gradient and batching rules see it. They run in its 64-bit mode."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold._arrays.adapter import Adapter
from monofold._arrays.handles import SegmentPlan
from monofold._gradients.namespace import REGISTERED, Namespace
from monofold._jax.array import Array, DType, dtype_of, promote_types, together, unwrapped
from monofold._jax.plans import MatrixArrays, SegmentArrays
from monofold._primitives import BINDERS


@jax.custom_jvp
def _corrected(rough: Any, exact: Any) -> Any:
    return exact


_corrected.defjvp(lambda primals, tangents: (_corrected(*primals), tangents[0]))


class Jax(Namespace):
    complex64, int64 = dtype_of("complex64"), dtype_of("int64")
    float32, float64 = dtype_of("float32"), dtype_of("float64")
    broadcast_shapes, promote_types = staticmethod(np.broadcast_shapes), staticmethod(promote_types)

    def __init__(
        self, adapter: Adapter, apply: Callable[..., Any], is_differentiated: bool
    ) -> None:
        self._adapter, self._apply, self._is_differentiated = adapter, apply, is_differentiated

    def is_grad_enabled(self) -> bool:
        return self._is_differentiated

    def wrapped(self, x: Any) -> Any:
        """Handles and None stay as they are."""
        return (
            Array(jnp.asarray(x), self)
            if isinstance(x, jax.Array | np.ndarray) or hasattr(x, "aval")
            else x
        )

    def call(self, name: str, *arguments: Any) -> Any:
        primitive, arrays = BINDERS[name](self._adapter, *unwrapped(arguments))
        return primitive.nested(self.apply(primitive, *arrays))

    def apply(self, primitive: Any, *arrays: Any) -> Sequence[Array]:
        return [self.wrapped(each) for each in self._apply(primitive, unwrapped(arrays))]

    def arange(self, count: int, device: None) -> Array:
        return Array(jnp.arange(count, dtype=np.int64), self)

    def full(self, shape: Sequence[int], value: Any, dtype: DType, device: None = None) -> Array:
        with np.errstate(over="ignore"):
            return Array(jnp.broadcast_to(np.asarray(value, dtype.dtype), tuple(shape)), self)

    def cat(self, arrays: Sequence[Array], axis: int) -> Array:
        return Array(jnp.concatenate([x.value for x in arrays], axis), self)

    def stack(self, arrays: Sequence[Array]) -> Array:
        return Array(jnp.stack([x.value for x in arrays]), self)

    def complex(self, real: Array, imag: Array) -> Array:
        return Array(jax.lax.complex(*jnp.broadcast_arrays(real.value, imag.value)), self)

    def where(self, mask: Array, a: Any, b: Any) -> Array:
        return Array(jnp.where(mask.value, *unwrapped(together(a, b))), self)

    def maximum(self, a: Array, b: Array) -> Array:
        return self.where((a < b) | b.isnan(), b, a)

    def minimum(self, a: Array, b: Array) -> Array:
        return self.where((b < a) | b.isnan(), b, a)

    def finfo(self, dtype: DType) -> Any:
        limits = np.finfo(dtype.dtype)
        return SimpleNamespace(
            **{name: float(getattr(limits, name)) for name in ("min", "max", "tiny")}
        )

    def frexp(self, x: Array) -> tuple[Array, Array]:
        return x.constant("fraction"), x.constant("exponent")

    def power_of_two(self, exponent: Array, dtype: DType) -> Array:
        limits = np.finfo(dtype.dtype)
        biased = exponent.value.astype(f"int{limits.bits}") + (limits.maxexp - 1)
        return Array(jax.lax.bitcast_convert_type(biased << limits.nmant, dtype.dtype), self)

    def corrected(self, rough: Callable[[], Array], exact: Callable[[], Array]) -> Array:
        if not self._is_differentiated:
            return exact()
        return Array(_corrected(rough().value, exact().detach().value), self)

    def stretched(self, x: Array, shape: Sequence[int]) -> Array:
        return x.expand(tuple(shape))

    def for_batch(self, x: Array, size: int) -> Array:
        return x[None]

    def segments_from_ids(self, ids: Array, count: int) -> SegmentPlan:
        return SegmentPlan._of(
            SegmentArrays(None, "ids", ids.value, count, False, None, -1), count, None
        )

    def may_drop(self, segments: SegmentArrays) -> bool:
        return segments.has_ids and (segments.ignore is not None or not segments.validate)

    def entries(self, matrix: MatrixArrays, like: Array, nnz: int) -> Sequence[Any]:
        positions = jnp.asarray(matrix.first), jnp.asarray(matrix.second)
        if matrix.kind != "coo":
            minor, offsets = positions
            major = jnp.searchsorted(offsets.astype(np.int64), jnp.arange(nnz), side="right") - 1
            positions = (major, minor) if matrix.kind == "csr" else (minor, major)
        return [*(Array(each.astype(np.int64), self) for each in positions), None]


# Types are promoted alike in every instance, and need nothing of one.
REGISTERED.append((DType, object.__new__(Jax)))
