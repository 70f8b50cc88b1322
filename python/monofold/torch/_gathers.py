"""PyTorch's gathers as calls of `take`, for the sake of their gradients, which are scatters."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monofold import _scatter
from monofold._gradients.arithmetic import widened
from monofold.torch import _positions
from monofold.torch._arguments import axis_of, check, laid_out_like, require
from monofold.torch._positions import Ids
from monofold.torch._scatters import counted, wants_gradient, with_axes, with_gradient_of


def _taken(x: Tensor, at: Ids) -> Tensor:
    return _scatter.take(at.merged(x), at.ids, at.first, validate=False)


def index_select(input: Any, dim: Any, index: Any, *, out: Any = None) -> Any:
    if out is not None or not wants_gradient(input) or input.ndim == 0:
        return NotImplemented
    check(input)
    at = _positions.along(input, axis_of(input, dim), *with_axes(index))
    require(at.ids.ndim == 1, "index is not a vector")
    return _taken(input, at)


def gather(input: Any, dim: Any, index: Any, *, sparse_grad: Any = False, out: Any = None) -> Any:
    if out is not None or not wants_gradient(input) or not isinstance(index, Tensor):
        return NotImplemented
    # No element is then read twice.
    if index.numel() <= 1 or (index.ndim == input.ndim and index.shape[axis_of(input, dim)] == 1):
        return NotImplemented
    check(input)
    require(not sparse_grad, "the gradient is sparse")
    (x,) = with_axes(input)
    return _taken(x, _positions.gathered(x, axis_of(x, dim), index))


def _may_repeat(item: Any) -> bool:
    if isinstance(item, Tensor):
        return item.numel() > 1 and not _positions.is_mask(item)
    return isinstance(item, list | tuple | np.ndarray)


def getitem(input: Any, index: Any) -> Any:
    items = index if isinstance(index, tuple) else (index,)
    if not any(map(_may_repeat, items)) or not wants_gradient(input):
        return NotImplemented
    check(input)
    return laid_out_like(input, _taken(input, _positions.indexed(input, index)))


def _scaled_by_frequency(weight: Tensor, at: Ids) -> Tensor:
    """The same values, with each row's gradient divided by how often it is taken."""
    counts = counted(weight, at)
    return with_gradient_of(
        lambda: (widened(weight) / counts.clamp(min=1)).to(weight.dtype), weight.clone, weight
    )


def embedding(
    weight: Any,
    indices: Any,
    padding_idx: Any = -1,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    if not wants_gradient(weight):
        return NotImplemented
    check(weight)
    require(weight.ndim == 2, "weight is not a matrix")
    require(not sparse, "the gradient is sparse")
    at = _positions.along(weight, 0, indices)
    rows = _taken(_scaled_by_frequency(weight, at) if scale_grad_by_freq else weight, at)
    return (
        rows
        if padding_idx < 0
        else torch.where(at.ids[..., None] == padding_idx, rows.detach(), rows)
    )


def functional_embedding(
    input: Any,
    weight: Any,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    if not wants_gradient(weight):
        return NotImplemented
    rows = weight.shape[0] if weight.ndim else 0
    require(padding_idx is None or -rows <= padding_idx < rows, "padding_idx is out of range")
    padding = -1 if padding_idx is None else padding_idx % rows
    if max_norm is not None:
        torch.embedding_renorm_(weight.detach(), input.contiguous(), max_norm, norm_type)
    return embedding(weight, input, padding, scale_grad_by_freq, sparse)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    torch.index_select: index_select,
    Tensor.index_select: index_select,
    torch.gather: gather,
    Tensor.gather: gather,
    Tensor.__getitem__: getitem,
    torch.embedding: embedding,
    functional.embedding: functional_embedding,
}
