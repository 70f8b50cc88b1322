"""Arithmetic for gradients, whose bits are the same on every device.

PyTorch rounds a real sum, product or quotient of two tensors once, everywhere. Its complex
products, its quotients by a Python number and its sums over an axis differ between devices. So
does the gradient of a broadcast or of an index, which is such a sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold.torch._operation import is_intercepted, vectorized


def working_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def is_16_bit(dtype: torch.dtype) -> bool:
    return dtype in (torch.float16, torch.bfloat16)


def widened(x: Tensor) -> Tensor:
    return x.to(working_type(x.dtype))


def double_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float64)


def is_double(dtype: torch.dtype) -> bool:
    return bool(dtype == double_type(dtype))


def doubled(x: Tensor) -> Tensor:
    return x.to(double_type(x.dtype))


def number(value: complex, like: Tensor) -> Tensor:
    """At the precision of `like`, and complex only if it has to be."""
    if value.imag:
        return torch.full((), value, dtype=like.dtype, device=like.device)
    return torch.full((), value.real, dtype=like.dtype.to_real(), device=like.device)


def times(a: Tensor, b: Tensor) -> Tensor:
    if a.is_complex() and b.is_complex():
        return torch.complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if a.is_complex():
        return torch.complex(a.real * b, a.imag * b)
    return times(b, a) if b.is_complex() else a * b


def over(a: Tensor, real: Tensor) -> Tensor:
    """The quotient, or 0 where the divisor is."""
    is_zero = real == 0
    divisor = real.masked_fill(is_zero, 1)
    quotient = torch.complex(a.real / divisor, a.imag / divisor) if a.is_complex() else a / divisor
    return torch.where(is_zero, 0, quotient)


def quotient(a: Tensor, b: Tensor) -> Tensor:
    """`a` is in double precision, and `b` is narrower, so that its square is in that range."""
    if not b.is_complex():
        return a / b
    b = doubled(b)
    return over(times(a, b.conj()), b.real * b.real + b.imag * b.imag)


def magnitude(x: Tensor) -> Tensor:
    return mf.vector_norm(x, (), ord=1) if x.is_complex() else x.abs()


def normalizer(x: Tensor) -> Tensor:
    """Powers of two, mostly 1, that give complex numbers a magnitude which is a normal number."""
    sizes = magnitude(x.detach())
    is_subnormal = sizes < torch.finfo(sizes.dtype).tiny
    return (
        torch.ones_like(sizes).masked_fill(sizes == math.inf, 0.5).masked_fill(is_subnormal, 2**60)
    )


def sign(x: Tensor) -> Tensor:
    if not x.is_complex():
        return x.sign()
    x = times(x, normalizer(x))
    return over(x, magnitude(x))


def is_nowhere(mask: Tensor) -> bool:
    """Whether it is known to be all false, which saves a step that would change no bit.

    Only the CPU's masks can be read without waiting.
    """
    is_at_hand = mask.is_cpu and not torch.compiler.is_dynamo_compiling()
    return is_at_hand and not is_intercepted(mask) and not mask.any()


def cleared(x: Tensor, mask: Tensor) -> Tensor:
    return x if is_nowhere(mask) else torch.where(mask, 0, x)


def finite_at(x: Tensor, mask: Tensor) -> Tensor:
    return cleared(x, mask & ~x.isfinite())


def spared(x: Tensor, is_unused: Tensor) -> Tensor:
    """Without the infinities and NaN that only meet a gradient of zero, and so must give zero.

    It is quicker to clear the finite ones too, but a derivative by that gradient needs them.
    """
    return finite_at(x, is_unused) if torch.is_grad_enabled() else cleared(x, is_unused)


class _Correct(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(rough: Tensor, exact: Tensor) -> Tensor:
        return exact.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad, None


def corrected(rough: Callable[[], Tensor], exact: Callable[[], Tensor]) -> Tensor:
    """Of two formulas for one thing: the value of `exact`, with the derivatives of `rough`."""
    with torch.no_grad():
        value = exact()
    return _Correct.apply(rough(), value) if torch.is_grad_enabled() else value


def summed_to(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Undoes a broadcast."""
    padded = (1,) * (x.ndim - len(shape)) + tuple(shape)
    axes = tuple(axis for axis, extent in enumerate(padded) if extent != x.shape[axis])
    return (mf.sum(x, axes) if axes else x).reshape(shape)


def fitted(grad: Tensor, x: Tensor) -> Tensor:
    """The gradient of `x`, from that of a copy which was cast and broadcast."""
    return summed_to(grad if x.is_complex() else grad.real, x.shape).to(x.dtype)


class _Stretch(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.expand(shape)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.shape = inputs[0].shape

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return *vectorized(lambda grads: [summed_to(grads[0], ctx.shape)], [grad]), None


def stretched(x: Tensor, shape: Sequence[int]) -> Tensor:
    if x.shape == tuple(shape):
        return x
    return _Stretch.apply(x, shape) if torch.is_grad_enabled() else x.expand(shape)


class _Take(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, rows)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.count = len(inputs[0])
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (rows,) = ctx.saved_tensors
        return *vectorized(lambda grads: [scattered(grads[0], rows, ctx.count)], [grad]), None


def taken(x: Tensor, rows: Tensor) -> Tensor:
    return _Take.apply(x, rows) if torch.is_grad_enabled() else x.index_select(0, rows)


def scattered(x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Adds up the rows of `x` that go to each of `count`."""
    return mf.segment_reduce("sum", x, mf.Segments.from_ids(rows, count, validate=False))
