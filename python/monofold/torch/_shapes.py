"""Shapes of tensors whose extents may be symbols."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from monofold._axes import integer
from monofold.torch._arithmetic import stretched


def extent(name: str, value: Any) -> Any:
    """An integer that stays a symbol if it is one."""
    is_kept = isinstance(value, int | torch.SymInt) and not isinstance(value, bool)
    return value if is_kept else integer(name, value)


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
