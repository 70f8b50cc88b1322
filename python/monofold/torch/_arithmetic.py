"""Arithmetic for gradients, whose bits are the same on every device.

PyTorch rounds a real sum, product or quotient of two tensors once, everywhere. Its complex
products, its quotients by a Python number and its sums over an axis differ between devices. So
does the gradient of a broadcast or of an index, which is such a sum.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf


def working_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def widened(x: Tensor) -> Tensor:
    return x.to(working_type(x.dtype))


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


def magnitude(x: Tensor) -> Tensor:
    return mf.vector_norm(x, (), ord=1) if x.is_complex() else x.abs()


def sign(x: Tensor) -> Tensor:
    return over(x, magnitude(x)) if x.is_complex() else x.sign()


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
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return summed_to(grad, ctx.shape), None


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
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return scattered(grad, ctx.saved_tensors[0], ctx.count), None


def taken(x: Tensor, rows: Tensor) -> Tensor:
    return _Take.apply(x, rows) if torch.is_grad_enabled() else x.index_select(0, rows)


def scattered(x: Tensor, rows: Tensor, count: int) -> Tensor:
    """Adds up the rows of `x` that go to each of `count`."""
    return mf.segment_reduce("sum", x, mf.Segments.from_ids(rows, count, validate=False))
