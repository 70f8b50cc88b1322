"""Arithmetic for gradients, whose bits are the same on every device.

A real sum, product or quotient of two arrays is rounded once, everywhere. PyTorch's complex
products, its quotients by a Python number and its sums over an axis differ between devices.
"""

import math
from collections.abc import Sequence
from typing import Any

from monofold import ops
from monofold._gradients.namespace import Array, namespace_of


def working_type(dtype: Any) -> Any:
    xp = namespace_of(dtype)
    return xp.promote_types(dtype, xp.float32)


def is_16_bit(dtype: Any) -> bool:
    return bool(dtype.itemsize == 2)


def widened(x: Array) -> Array:
    is_wide = x.dtype.itemsize > 2 and x.dtype.is_floating_point
    return x if is_wide else x.to(working_type(x.dtype))


def double_type(dtype: Any) -> Any:
    xp = namespace_of(dtype)
    return xp.promote_types(dtype, xp.float64)


def is_double(dtype: Any) -> bool:
    return bool(dtype == double_type(dtype))


def doubled(x: Array) -> Array:
    return x.to(double_type(x.dtype))


def number(value: complex, like: Array) -> Array:
    """At the precision of `like`, and complex only if it has to be."""
    own, dtype = (value, like.dtype) if value.imag else (value.real, like.dtype.to_real())
    return namespace_of(like).full((), own, dtype=dtype, device=like.device)


def times(a: Array, b: Array) -> Array:
    if not a.is_complex():
        return times(b, a) if b.is_complex() else a * b
    xp = namespace_of(a)
    if b.is_complex():
        return xp.complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    return xp.complex(a.real * b, a.imag * b)


def over(a: Array, real: Array) -> Array:
    """The quotient, or 0 where the divisor is."""
    xp, is_zero = namespace_of(a), real == 0
    divisor = real.masked_fill(is_zero, 1)
    quotient = xp.complex(a.real / divisor, a.imag / divisor) if a.is_complex() else a / divisor
    return xp.where(is_zero, 0, quotient)


def quotient(a: Array, b: Array) -> Array:
    """`a` is in double precision, and the square of `b` is in that range."""
    if not b.is_complex():
        return a / b
    b = doubled(b)
    return over(times(a, b.conj()), b.real * b.real + b.imag * b.imag)


def magnitude(x: Array) -> Array:
    if not x.is_complex():
        return x.abs()
    return namespace_of(x).call("reduce", x, ops.vector_norm(ord=1), None, (), False)


def larger_part(x: Array) -> Array:
    """A size for choosing scales, which cannot overflow and has no derivative."""
    x = x.detach()
    return namespace_of(x).maximum(x.real.abs(), x.imag.abs()) if x.is_complex() else x.abs()


def normalizer(x: Array) -> Array:
    """Powers of two, mostly 1, that give complex numbers a magnitude which is a normal number."""
    sizes = magnitude(x.detach())
    is_subnormal = sizes < namespace_of(x).finfo(sizes.dtype).tiny
    return (
        sizes.new_full(sizes.shape, 1)
        .masked_fill(sizes == math.inf, 0.5)
        .masked_fill(is_subnormal, 2**60)
    )


def sign(x: Array) -> Array:
    if not x.is_complex():
        return x.sign()
    x = times(x, normalizer(x))
    return over(x, magnitude(x))


def is_nowhere(mask: Array) -> bool:
    return namespace_of(mask).is_nowhere(mask)


def cleared(x: Array, mask: Array) -> Array:
    return x if is_nowhere(mask) else namespace_of(x).where(mask, 0, x)


def finite_at(x: Array, mask: Array) -> Array:
    return cleared(x, mask & ~x.isfinite())


def spared(x: Array, is_unused: Array) -> Array:
    """Without the infinities and NaN that only meet a gradient of zero, and so must give zero.

    It is quicker to clear the finite ones too, but a derivative by that gradient needs them.
    """
    return finite_at(x, is_unused) if namespace_of(x).is_grad_enabled() else cleared(x, is_unused)


def summed(x: Array, axes: tuple[int, ...]) -> Array:
    return namespace_of(x).call("reduce", x, "sum", None, axes, False)


def summed_to(x: Array, shape: Sequence[int]) -> Array:
    """Undoes a broadcast."""
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, extent in enumerate(padded) if extent != x.shape[axis])
    return (summed(x, axes) if axes else x).reshape(shape)


def fitted(grad: Array, x: Array) -> Array:
    """The gradient of `x`, from that of a copy which was cast and broadcast."""
    if grad.dtype == x.dtype and _has_shape(grad, x.shape):
        return grad
    return summed_to(grad if x.is_complex() else grad.real, x.shape).to(x.dtype)


def _has_shape(x: Array, shape: Sequence[int]) -> bool:
    """Tuples compare their items first, which would tie a symbolic extent to another axis."""
    return bool(x.ndim == len(shape) and x.shape == tuple(shape))


def stretched(x: Array, shape: Sequence[int]) -> Array:
    return x if _has_shape(x, shape) else namespace_of(x).stretched(x, shape)


def as_folded(x: Array, result: Any, shape: Sequence[int]) -> Array:
    """The elements as the kernel had them: cast to the result's precision, and then widened."""
    xp = namespace_of(x)
    cast = xp.promote_types(result, xp.complex64) if x.is_complex() else result
    return stretched(widened(x.to(cast)), shape)


def scattered(x: Array, rows: Array, count: int) -> Array:
    """Adds up the rows of `x` that go to each of `count`."""
    return namespace_of(x).call("scatter_reduce", x, "sum", None, rows, count, 0, None, False, None)
