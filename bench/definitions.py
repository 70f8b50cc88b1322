"""The right answers, bit for bit, from elementwise PyTorch operations alone.

The tree order adds neighbours in pairs, an odd one out moving up unchanged, until one is left.
"""

import torch
from torch import Tensor

from bench.data import Tensors


def _along_last(x: Tensor, axis: int | None) -> Tensor:
    return x.flatten() if axis is None else x.movedim(axis, -1)


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x


def tree_sum(x: Tensor, axis: int | None) -> Tensors:
    level = _widened(_along_last(x, axis))
    while level.shape[-1] > 1:
        pairs = level[..., 0:-1:2] + level[..., 1::2]
        level = torch.cat([pairs, level[..., -1:]], -1) if level.shape[-1] % 2 else pairs
    return (level[..., 0].to(x.dtype),)


def tree_cumsum(x: Tensor, axis: int | None, dtype: torch.dtype | None = None) -> Tensors:
    """In blocks of 2, 4, 8, ..., the total of the left half is added to all of the right half."""
    values = _widened(_along_last(x, axis))
    length = values.shape[-1]
    height = (length - 1).bit_length()
    sums = values.new_zeros(*values.shape[:-1], 1 << height)
    sums[..., :length] = values
    for level in range(height):
        halves = sums.view(-1, 2, 1 << level)
        halves[:, 1].add_(halves[:, 0, -1:].clone())
    return (sums[..., :length].movedim(-1, axis or 0).to(dtype or x.dtype),)


def argmax(x: Tensor, axis: int | None) -> Tensors:
    """The lowest index that holds the maximum."""
    values = _along_last(x, axis)
    length = values.shape[-1]
    is_best = values == values.amax(-1, keepdim=True)
    return (torch.where(is_best, torch.arange(length, device=x.device), length).amin(-1),)


def argmax_margin(x: Tensor, axis: int | None) -> Tensors:
    values = _along_last(x, axis)
    (index,) = argmax(x, axis)
    second = values.scatter(-1, index.unsqueeze(-1), -torch.inf).amax(-1)
    return index, values.amax(-1) - second


def tree_segment_sum(values: Tensor, offsets: Tensor) -> Tensor:
    """Each segment's tree sum, counted from the segment's own first element."""
    starts, lengths = offsets[:-1].long(), offsets.diff().long()
    totals = torch.cat([values, values.new_zeros(1)])
    nodes = torch.arange(len(values), device=values.device)
    ranks = nodes - starts.repeat_interleave(lengths)
    remaining = lengths.repeat_interleave(lengths) - ranks
    width = 1
    while len(nodes):
        has_right_sibling = ((ranks % (2 * width) == 0) & (remaining > width)).nonzero()[:, 0]
        nodes, ranks, remaining = (array[has_right_sibling] for array in (nodes, ranks, remaining))
        totals[nodes] += totals[nodes + width]
        width *= 2
    return torch.where(lengths > 0, totals[starts], 0)


def spmv(data: Tensor, indices: Tensor, indptr: Tensor, x: Tensor, axis: None = None) -> Tensors:
    return (tree_segment_sum(data * x[indices], indptr),)
