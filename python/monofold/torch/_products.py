"""PyTorch's matrix products, attention and convolutions, as calls of monofold's matmul."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from monofold._gradients.arithmetic import stretched, widened, working_type
from monofold._matmul import matmul
from monofold._primitives.products import Attention
from monofold._scatter import take
from monofold._torch.operators import apply
from monofold.torch._arguments import FLOATS, broadcasts_to, check, expect, laid_out_like, require


def _product(ranks: tuple[int, int], a: Any, b: Any, out_dtype: Any = None) -> Tensor:
    expect((a.ndim, b.ndim) == ranks, f"the factors do not have {ranks[0]} and {ranks[1]} axes")
    expect(a.dtype == b.dtype, f"the factors have the dtypes {a.dtype} and {b.dtype}")
    expect(a.shape[:-2] == b.shape[:-2], "the factors' batches differ")
    return matmul(a, b, dtype=out_dtype)


def _added(
    ranks: tuple[int, int],
    term: Any,
    a: Any,
    b: Any,
    out_dtype: Any = None,
    *,
    beta: Any = 1,
    alpha: Any = 1,
) -> Tensor:
    total = _product(ranks, a, b, working_type(a.dtype))
    expect(broadcasts_to(term, total.shape), "input does not broadcast to the product's shape")
    if alpha != 1:
        total = total.mul_(alpha) if alpha else total.zero_()
    if beta != 0:
        total.add_(term, alpha=beta)
    return total.to(out_dtype or a.dtype)


def _batches_added(term: Any, a: Any, b: Any, **factors: Any) -> Tensor:
    expect(a.ndim == b.ndim == 3 and a.shape[0] == b.shape[0], "the factors' batches differ")
    return _added((2, 2), term, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


def _grouped(a: Any, b: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Tensor:
    """The offsets cut whichever factor is a matrix, or the depth of both. Reading them waits."""
    require(bias is None, "bias is given")
    if offs is None:
        return _product((3, 3), a, b, out_dtype)
    stack = (len(offs),) * (a.ndim == b.ndim)
    result = a.new_zeros((*stack, a.shape[-2], b.shape[-1]), dtype=out_dtype)
    for i, (first, end) in enumerate(itertools.pairwise([0, *offs.tolist()])):
        if stack:
            matmul(a[:, first:end], b[first:end], out=result[i])
        elif a.ndim == 2:
            matmul(a[first:end], b[i], out=result[first:end])
        else:
            matmul(a[i], b[:, first:end], out=result[:, first:end])
    return result


OPERATORS: dict[str, Callable[..., Any]] = {
    "dot": functools.partial(_product, (1, 1)),
    "vdot": functools.partial(_product, (1, 1)),
    "mv": functools.partial(_product, (2, 1)),
    "mm": functools.partial(_product, (2, 2)),
    "bmm": functools.partial(_product, (3, 3)),
    "addmv": functools.partial(_added, (2, 1)),
    "addmm": functools.partial(_added, (2, 2)),
    "baddbmm": functools.partial(_added, (3, 3)),
    "addbmm": _batches_added,
    "_grouped_mm": _grouped,
}


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """For some layouts PyTorch rounds a 16-bit product before it adds the bias."""
    if bias is None or input.dtype not in FLOATS[:2] or weight.ndim != 2 or bias.ndim > 1:
        return NotImplemented
    rows = input.reshape(math.prod(input.shape[:-1]), input.shape[-1])
    return torch.addmm(bias, rows, weight.t()).view((*input.shape[:-1], len(weight)))


def _einsum(equation: Any, tensors: Any, *, path: Any = None) -> Any:
    """The cheapest order would depend on the batch."""
    return NotImplemented if path is None else torch.ops.aten.einsum(equation, tensors)


def _attention(
    q: Any,
    k: Any,
    v: Any,
    attn_mask: Any = None,
    dropout_p: Any = 0.0,
    is_causal: Any = False,
    *,
    scale: Any = None,
    enable_gqa: Any = False,
) -> Tensor:
    require(dropout_p == 0, "its dropout is random")
    for x in q, k, v:
        check(x, None, FLOATS)
    scale = 1 / math.sqrt(q.shape[-1] or 1) if scale is None else scale
    attention, mask = Attention(scale, is_causal), attn_mask
    if not enable_gqa or q.shape[-3] == k.shape[-3] == v.shape[-3]:
        return apply(attention, q, k, v, mask)[0]
    heads, groups = q.shape[-3], math.lcm(k.shape[-3], v.shape[-3])
    expect(heads % groups == 0, "the heads of key and value do not divide those of query")
    k, v = (
        (x if x.shape[-3] == groups else x.repeat_interleave(groups // x.shape[-3], -3))
        for x in (k, v)
    )
    if mask is not None and mask.ndim > 2:
        mask = mask.unflatten(-3, (groups, -1) if mask.shape[-3] == heads else (1, -1))
    grouped = q.unflatten(-3, (groups, -1)), k.unsqueeze(-3), v.unsqueeze(-3)
    return apply(attention, *grouped, mask)[0].flatten(-4, -3)


def _patch_ids(x: Tensor, kernel: Sequence[int], stride: Any, dilation: Any) -> tuple[Tensor, Any]:
    """For each place in the kernel and in the result, one in an image. And the result's shape."""
    ids = torch.arange(math.prod(x.shape[2:]), device=x.device).view(x.shape[2:])
    for axis, size in enumerate(kernel):
        span = dilation[axis] * (size - 1) + 1
        expect(span <= ids.shape[axis], "the kernel is larger than the padded input")
        ids = ids.unfold(axis, span, stride[axis])[..., :: dilation[axis]]
    return ids.reshape(-1, math.prod(kernel)).t(), ids.shape[: len(kernel)]


def _convolution(
    input: Any,
    weight: Any,
    bias: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: Any,
    _: Any,
    groups: Any,
    *options: Any,
) -> Tensor:
    require(not transposed, "it is transposed")
    check(input, None, FLOATS)
    check(weight, None, (input.dtype,))
    fits = input.ndim == weight.ndim > 2 and input.shape[1] == groups * weight.shape[1]
    expect(fits and len(weight) % groups == 0, "weight does not fit input")
    expect(bias is None or bias.shape == weight.shape[:1], "bias does not fit weight")
    expect(
        min(padding) >= 0 and min(*stride, *dilation) > 0,
        "padding, stride or dilation is too small",
    )
    kernel = weight.shape[2:]
    stride, padding, dilation = (
        [*n] * (len(kernel) // len(n)) for n in (stride, padding, dilation)
    )
    padded = torch.constant_pad_nd(input, [n for n in reversed(padding) for _ in "lr"])
    ids, shape = _patch_ids(padded, kernel, stride, dilation)
    patches = take(padded.flatten(2), ids, 2, validate=False)
    depth = math.prod(weight.shape[1:])
    result = matmul(
        weight.reshape(groups, -1, depth),
        patches.reshape(input.shape[0], groups, depth, ids.shape[1]),
        dtype=working_type(input.dtype),
    ).view(input.shape[0], len(weight), *shape)
    if bias is not None:
        result = result + stretched(widened(bias).view(-1, *[1] * len(shape)), result.shape)
    return laid_out_like(input, result.to(input.dtype))


# These come before autograd, where PyTorch would choose a kernel by the device or the layout.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "linear": _linear,
    "einsum": _einsum,
    "scaled_dot_product_attention": _attention,
    "convolution": _convolution,
    "_convolution": _convolution,
}
