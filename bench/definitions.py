"""The right answers, from PyTorch: bit for bit for sums and selections, and else in float64.

The tree order adds neighbours in pairs, an odd one out moving up unchanged, until one is left.
"""

from collections.abc import Callable

import torch
from monofold._bench.case import Axis
from torch import Tensor

from bench.data import Tensors


def along_last(x: Tensor, axis: Axis) -> Tensor:
    """With the folded axes last, as one."""
    if axis is None:
        return x.flatten()
    axes = (axis,) if isinstance(axis, int) else axis
    return x.movedim(axes, tuple(range(-len(axes), 0))).flatten(-len(axes))


def is_inexact(x: Tensor) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


def _summed(x: Tensor) -> torch.dtype:
    return x.dtype if is_inexact(x) else torch.int64


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x.to(_summed(x))


def tree_sum(x: Tensor, axis: Axis) -> Tensors:
    level = _widened(along_last(x, axis))
    while level.shape[-1] > 1:
        pairs = level[..., 0:-1:2] + level[..., 1::2]
        level = torch.cat([pairs, level[..., -1:]], -1) if level.shape[-1] % 2 else pairs
    return (level[..., 0].to(_summed(x)),)


def tree_norm(x: Tensor, axis: Axis) -> Tensors:
    """Rounding a root twice does no harm where the first has over twice the digits."""
    return (tree_sum(x * x, axis)[0].double().sqrt().to(x.dtype),)


def tree_cumsum(x: Tensor, axis: int | None, dtype: torch.dtype | None = None) -> Tensors:
    """In blocks of 2, 4, 8, ..., the total of the left half is added to all of the right half."""
    values = _widened(along_last(x, axis))
    length = values.shape[-1]
    height = (length - 1).bit_length()
    sums = values.new_zeros(*values.shape[:-1], 1 << height)
    sums[..., :length] = values
    for level in range(height):
        halves = sums.view(-1, 2, 1 << level)
        halves[:, 1].add_(halves[:, 0, -1:].clone())
    return (sums[..., :length].movedim(-1, axis or 0).to(dtype or _summed(x)),)


def maximum(x: Tensor, axis: Axis) -> Tensors:
    return (along_last(x, axis).amax(-1),)


def nanmax(x: Tensor, axis: Axis) -> Tensors:
    (largest,) = maximum(x.nan_to_num(-torch.inf), axis)
    return (largest.masked_fill(largest.isneginf(), torch.nan),)


def cumulative_max(x: Tensor, axis: int) -> Tensors:
    return (_by_doubling(torch.maximum, x.movedim(axis, 0).clone()).movedim(0, axis),)


def _by_doubling(combine: Callable[[Tensor, Tensor], Tensor], x: Tensor) -> Tensor:
    """Scans the first axis in place. PyTorch's own scans take seconds on a few long sequences."""
    for height in range((len(x) - 1).bit_length()):
        reach = 1 << height
        x[reach:] = combine(x[:-reach], x[reach:])
    return x


def any_set(x: Tensor, axis: Axis) -> Tensors:
    return ((along_last(x, axis) != 0).any(-1),)


def argmax(x: Tensor, axis: Axis) -> Tensors:
    """The lowest index that holds the maximum."""
    values = along_last(x, axis)
    length = values.shape[-1]
    is_best = values == values.amax(-1, keepdim=True)
    return (torch.where(is_best, torch.arange(length, device=x.device), length).amin(-1),)


def argmax_margin(x: Tensor, axis: int | None) -> Tensors:
    values = along_last(x, axis)
    (index,) = argmax(x, axis)
    second = values.scatter(-1, index.unsqueeze(-1), values.amin(-1, keepdim=True)).amax(-1)
    return index, (values.amax(-1) - second).to(_summed(x))


def top_k(x: Tensor, k: int, axis: int) -> Tensors:
    ranked = x.sort(dim=axis, descending=True, stable=True)
    return tuple(part.narrow(axis, 0, k).clone() for part in ranked)


def _doubled(x: Tensor) -> Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)


def _rounded_like(x: Tensor, result: Tensor) -> Tensors:
    """Statistics of integers stay float64."""
    if not is_inexact(x):
        return (result,)
    return (result.to(x.dtype if result.is_complex() else x.dtype.to_real()),)


def in_float64(function: Callable[..., Tensor], **options: object) -> Callable[..., Tensors]:
    """The function gets the folded axes last. One that keeps the shape has them moved back."""

    def define(*arrays: Tensor, axis: Axis) -> Tensors:
        rows = [_doubled(along_last(x, axis).contiguous()) for x in arrays]
        result = function(*rows, dim=-1, **options)
        is_map = result.ndim == rows[0].ndim
        return _rounded_like(arrays[0], result.movedim(-1, axis) if is_map else result)

    return define


def nanvar(x: Tensor, dim: int) -> Tensor:
    return (x - x.nanmean(dim, keepdim=True)).square().nanmean(dim)


def cumprod(x: Tensor, dim: int) -> Tensor:
    return x.log().cumsum(dim).exp()


def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    return x.exp().cumsum(dim).log()


def prod(x: Tensor, axis: Axis) -> Tensors:
    return (
        in_float64(torch.prod)(x, axis=axis) if is_inexact(x) else (along_last(x, axis).prod(-1),)
    )


def confidence(x: Tensor, axis: int) -> Tensors:
    return *argmax_margin(x, axis), *in_float64(torch.logsumexp)(x, axis=axis)


def linear_recurrence(a: Tensor, b: Tensor, axis: int) -> Tensors:
    """Each round doubles the number of steps that every element has been taken through."""
    factors, states = (x.movedim(axis, 0).to(torch.float64, copy=True) for x in (a, b))
    for height in range((len(states) - 1).bit_length()):
        reach = 1 << height
        states[reach:] += factors[reach:] * states[:-reach]
        factors[reach:] = factors[reach:] * factors[:-reach]
    return (states.movedim(0, axis).to(b.dtype),)


def _ranks(offsets: Tensor) -> Tensor:
    """Each element's place in its segment."""
    starts = offsets[:-1].long().repeat_interleave(offsets.diff())
    return torch.arange(len(starts), device=offsets.device) - starts


def tree_segment_sum(values: Tensor, offsets: Tensor, axis: None = None) -> Tensors:
    """Each segment's tree sum, counted from the segment's own first element."""
    starts, lengths = offsets[:-1].long(), offsets.diff().long()
    totals = torch.cat([values, torch.zeros_like(values[:1])])
    nodes = torch.arange(len(values), device=values.device)
    ranks = _ranks(offsets)
    remaining = lengths.repeat_interleave(lengths) - ranks
    width = 1
    while len(nodes):
        has_right_sibling = ((ranks % (2 * width) == 0) & (remaining > width)).nonzero()[:, 0]
        nodes, ranks, remaining = (array[has_right_sibling] for array in (nodes, ranks, remaining))
        totals[nodes] += totals[nodes + width]
        width *= 2
    return (totals[torch.where(lengths > 0, starts, len(values))],)


def tree_segment_cumsum(values: Tensor, offsets: Tensor, axis: None = None) -> Tensors:
    sums, ranks = values.clone(), _ranks(offsets)
    for height in range(int(ranks.max()).bit_length()):
        right = (ranks >> height & 1).nonzero()[:, 0]
        sums[right] += sums[right - ranks[right] % (1 << height) - 1]
    return (sums,)


def scatter_add(values: Tensor, ids: Tensor, axis: None = None) -> Tensors:
    return scatter_sum(values, ids, int(ids.max()) + 1)


def scatter_sum(values: Tensor, ids: Tensor, size: int, **_: object) -> Tensors:
    ordered, order = ids.sort(stable=True)
    offsets = torch.searchsorted(ordered, torch.arange(size + 1, device=ids.device))
    wide = values[order].to(torch.promote_types(values.dtype, torch.float32))
    return (tree_segment_sum(wide, offsets)[0].to(values.dtype),)


def segment_softmax(values: Tensor, offsets: Tensor, axis: None = None) -> Tensors:
    weights = values.double().exp()
    (totals,) = tree_segment_sum(weights, offsets)
    return ((weights / totals.repeat_interleave(offsets.diff(), dim=0)).to(values.dtype),)


def spmv(data: Tensor, indices: Tensor, indptr: Tensor, x: Tensor, axis: None = None) -> Tensors:
    if x.ndim == 1:
        return tree_segment_sum(data * x[indices], indptr)
    # A few columns at a time, to save memory.
    sums = [tree_segment_sum(data[:, None] * part[indices], indptr)[0] for part in x.split(32, 1)]
    return (torch.cat(sums, 1),)
