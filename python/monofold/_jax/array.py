"""JAX's arrays with the part of PyTorch's interface that the rules use, and with its bits.

XLA fuses products, divides by reciprocals and flushes subnormals. So whatever rounds or compares
floats runs in our own kernel, and XLA only moves elements and works on integers. Arrays whose
namespace is being differentiated use XLA's arithmetic, which has derivatives.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold._arrays.dtypes import numpy_dtype
from monofold._gradients.arithmetic import times
from monofold._jax import ffi

_XLA: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "equal": operator.eq,
    "less": operator.lt,
}


class DType:
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype, self.itemsize = dtype, dtype.itemsize
        self.is_complex = dtype.kind == "c"
        self.is_floating_point = jnp.issubdtype(dtype, jnp.floating)
        # As PyTorch ranks the kinds of numbers.
        self.kind = (
            3 if self.is_complex else 2 if self.is_floating_point else int(dtype.kind != "b")
        )

    def to_real(self) -> "DType":
        return dtype_of(np.finfo(self.dtype).dtype.name) if self.is_complex else self


@functools.cache
def dtype_of(name: str) -> DType:
    return DType(numpy_dtype(name))


def promote_types(a: DType, b: DType) -> DType:
    return dtype_of(jnp.promote_types(a.dtype, b.dtype).name)


def _common_type(a: Any, b: Any) -> DType:
    """A number, and then an array with no axes, counts only if it is of a higher kind."""

    def weight(x: Any) -> int:
        return 1 + (x.ndim > 0) if isinstance(x, Array) else 0

    strong, weak = sorted((a, b), key=weight, reverse=True)
    own: DType = strong.dtype
    if not isinstance(weak, Array):
        return dtype_of("float32") if isinstance(weak, float) and own.kind < 2 else own
    is_ignored = weight(weak) < weight(strong) and weak.dtype.kind <= own.kind
    return own if is_ignored else promote_types(own, weak.dtype)


def together(a: Any, b: Any) -> tuple["Array", "Array"]:
    """In one type. One of them may be a number."""
    dtype, some = _common_type(a, b), a if isinstance(a, Array) else b
    a, b = (x.to(dtype) if isinstance(x, Array) else some.new_full((), x, dtype) for x in (a, b))
    return a, b


def _binary(function: str, is_reflected: bool = False) -> Callable[..., "Array"]:
    def method(self: "Array", other: Any) -> "Array":
        a, b = together(other, self) if is_reflected else together(self, other)
        if a.dtype.kind < 2 or a.namespace.is_grad_enabled():
            return a.like(_XLA[function](a.value, b.value))
        if a.is_complex():
            return _of_complex(function, a, b)
        if a.dtype.itemsize > 2:
            return a.like(ffi.elementwise(function, (a.value, b.value)))
        result: Array = _XLA[function](a.to(dtype_of("float32")), b.to(dtype_of("float32")))
        return result.to(a.dtype) if result.dtype.kind == 2 else result

    return method


def _of_complex(function: str, a: "Array", b: "Array") -> "Array":
    apply = _XLA[function]
    if function == "equal":
        return apply(a.real, b.real) & apply(a.imag, b.imag)  # type: ignore[no-any-return]
    if function == "multiply":
        return times(a, b)  # type: ignore[no-any-return]
    assert function in ("add", "subtract")
    return a.like(jax.lax.complex(apply(a.real, b.real).value, apply(a.imag, b.imag).value))


def _moving(function: Callable[..., Any]) -> Callable[..., "Array"]:
    """A method that rounds nothing."""

    def method(self: "Array", *arguments: Any) -> "Array":
        return self.like(function(self.value, *map(unwrapped, arguments)))

    return method


def unwrapped(x: Any) -> Any:
    if isinstance(x, tuple):
        return tuple(map(unwrapped, x))
    return x.value if isinstance(x, Array) else x


class Array:
    device = None

    def __init__(self, value: Any, namespace: Any) -> None:
        self.value, self.namespace = value, namespace
        self.shape, self.ndim, self.dtype = value.shape, value.ndim, dtype_of(value.dtype.name)

    def like(self, value: Any) -> "Array":
        return Array(value, self.namespace)

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__ = _binary("divide")
    __lt__, __gt__ = _binary("less"), _binary("less", True)
    __eq__ = _binary("equal")  # type: ignore[assignment]

    __and__, __or__, __invert__ = (
        _moving(operator.and_),
        _moving(operator.or_),
        _moving(operator.inv),
    )
    __getitem__, __neg__ = _moving(operator.getitem), _moving(operator.neg)
    __rshift__, __floordiv__ = _moving(operator.rshift), _moving(operator.floordiv)
    abs, conj, detach = _moving(jnp.abs), _moving(jnp.conj), _moving(jax.lax.stop_gradient)
    isfinite, isinf, isnan = _moving(jnp.isfinite), _moving(jnp.isinf), _moving(jnp.isnan)
    expand, unsqueeze = _moving(jnp.broadcast_to), _moving(jnp.expand_dims)
    movedim, reshape = _moving(jnp.moveaxis), _moving(jnp.reshape)
    real, imag = property(_moving(jnp.real)), property(_moving(jnp.imag))
    # Only its derivative is used.
    log = _moving(jnp.log)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __len__(self) -> int:
        return int(self.shape[0])

    def is_complex(self) -> bool:
        return self.dtype.is_complex

    def numel(self) -> int:
        return int(math.prod(self.shape))

    def to(self, dtype: DType) -> "Array":
        if dtype is self.dtype:
            return self
        is_exact = self.dtype.kind == 0 or max(self.dtype.kind, dtype.kind) < 2
        if is_exact or self.namespace.is_grad_enabled():
            return self.like(self.value.astype(dtype.dtype))
        return self.like(ffi.elementwise("cast", (self.value,), dtype.dtype))

    def new_full(self, shape: Sequence[int], value: complex, dtype: DType | None = None) -> "Array":
        return self.namespace.full(shape, value, dtype=dtype or self.dtype)  # type: ignore[no-any-return]

    def new_zeros(self, shape: Sequence[int], dtype: DType | None = None) -> "Array":
        return self.new_full(shape, 0, dtype)

    def masked_fill(self, mask: "Array", value: complex) -> "Array":
        return self.like(jnp.where(mask.value, self.new_full((), value).value, self.value))

    def clamp(self, min: float | None = None, max: float | None = None) -> "Array":
        x = self if min is None else self.masked_fill(self < min, min)
        return x if max is None else x.masked_fill(x > max, max)

    def nan_to_num(self, nan: float = 0, posinf: Any = None, neginf: Any = None) -> "Array":
        most = float(jnp.finfo(self.dtype.dtype).max)
        x = self.masked_fill(self.isnan(), nan)
        x = x.masked_fill(x == math.inf, most if posinf is None else posinf)
        return x.masked_fill(x == -math.inf, -most if neginf is None else neginf)

    def sign(self) -> "Array":
        return self.new_zeros(()).masked_fill(self > 0, 1).masked_fill(self < 0, -1)

    def constant(self, function: str) -> "Array":
        """An elementwise function of which no derivative is taken."""
        return self.like(ffi.elementwise(function, (self.detach().value,)))

    def ceil(self) -> "Array":
        return self.constant("ceil")

    def log2(self) -> "Array":
        fraction, exponent = self.namespace.frexp(self)
        return self.like(jnp.log2(fraction.value) + exponent.value.astype(self.dtype.dtype))

    def flatten(self, start: int = 0) -> "Array":
        return self.reshape((*self.shape[:start], math.prod(self.shape[start:])))

    def narrow(self, axis: int, start: int, length: int) -> "Array":
        return self.like(
            jax.lax.slice_in_dim(self.value, start, start + length, axis=axis % self.ndim)
        )

    def select(self, axis: int, index: int) -> "Array":
        return self.like(jax.lax.index_in_dim(self.value, index, axis % self.ndim, keepdims=False))

    def scatter(self, axis: int, index: "Array", source: "Array") -> "Array":
        if source.numel() == 0:
            return self
        return self.like(
            jnp.put_along_axis(self.value, index.value, source.value, axis, inplace=False)
        )
