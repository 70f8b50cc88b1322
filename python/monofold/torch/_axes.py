"""Axes and shapes, for tensors whose extents may be symbols."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from numpy.exceptions import AxisError
from torch import Tensor

from monofold.torch._arithmetic import stretched


def integer(name: str, value: Any) -> Any:
    if isinstance(value, int | torch.SymInt) and not isinstance(value, bool):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be one integer, but is {value!r}")
    return operator.index(value)


def from_end(axis: Any, rank: int) -> int:
    """Counted so, an axis stays what it is when others are put in front."""
    given = int(integer("axis", axis))
    if not -rank <= given < rank:
        raise AxisError(f"axis {given} is out of bounds for an array of dimension {rank}")
    return given % rank - rank


def all_from_end(axis: Any, rank: int) -> list[int]:
    if axis is None:
        return list(range(-rank, 0))
    axes = [from_end(each, rank) for each in (axis if isinstance(axis, tuple) else (axis,))]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return axes


def scan_axis(axis: Any, rank: int) -> int:
    if axis is None and rank != 1:
        raise ValueError(
            f"a scan needs its axis unless the input is a vector, but that has {rank} axes"
        )
    return from_end(0 if axis is None else axis, rank)


def rank_of(*tensors: Tensor | None) -> int:
    return int(max([0 if tensor is None else tensor.ndim for tensor in tensors]))


def shape_of(x: Tensor, y: Tensor | None) -> list[int]:
    return list(x.shape if y is None else torch.broadcast_shapes(x.shape, y.shape))


def sample_rank(tensors: Sequence[Tensor | None], dims: Sequence[int | None]) -> int:
    """Under vmap, the rank that the mapped function sees."""
    pairs = zip(tensors, dims, strict=False)
    return int(max(x.ndim - (dim is not None) for x, dim in pairs if x is not None))


def batch_first(x: Tensor | None, dim: int | None, size: int, rank: int) -> Tensor | None:
    """Under vmap: the axis of the batch, and then `rank` others."""
    if x is None:
        return None
    x = stretched(x, (size, *x.shape)) if dim is None else x.movedim(dim, 0)
    return x[(slice(None), *(None,) * (rank + 1 - x.ndim))]
