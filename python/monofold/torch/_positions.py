"""Turns PyTorch's forms of an index into ids along one axis.

PyTorch's own operations look the index up among the positions. So one that is out of range fails as
it does in PyTorch, and on a GPU nothing waits for that check.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from monofold.torch._arguments import Declined, check, require


class Ids(NamedTuple):
    """They count along axes `first` to `end` of an array, taken as one."""

    ids: Tensor
    first: int
    end: int

    def size(self, x: Tensor) -> Any:
        """`Size.numel`, like `len`, would fix a symbolic extent."""
        return math.prod(x.shape[self.first : self.end])

    def merged(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape[: self.first], self.size(x), *x.shape[self.end :]))

    def rows(self, x: Tensor, source: Tensor) -> Tensor:
        """What these ids would take from x, with one axis for all of them."""
        return source.reshape((*x.shape[: self.first], self.ids.numel(), *x.shape[self.end :]))

    def taken_shape(self, x: Tensor) -> tuple[int, ...]:
        return *x.shape[: self.first], *self.ids.shape, *x.shape[self.end :]


def by_pytorch(function: Callable[..., Any], *arguments: Any) -> Any:
    """If that fails, the whole call is PyTorch's to answer or to refuse."""
    try:
        return function(*arguments)
    except (IndexError, RuntimeError) as error:
        raise Declined(str(error)) from None


def _positions(shape: Sequence[int], axis: int, like: Tensor) -> Tensor:
    """Each index's share of a position in C order, to be broadcast to that shape."""
    # A program that is saved cannot be traced again for larger extents.
    is_saved = torch.compiler.is_exporting() or torch.jit.is_tracing()
    dtype = torch.int32 if not is_saved and math.prod(shape) < 2**31 else torch.int64
    steps = torch.arange(shape[axis], dtype=dtype, device=like.device)
    later = shape[axis + 1 :]
    return (steps * math.prod(later)).reshape((shape[axis], *[1] * len(later))) if later else steps


def _check_index(index: Any, x: Tensor) -> None:
    check(index, None, (torch.int32, torch.int64))
    require(index.device == x.device, "index is on another device")


def along(x: Tensor, axis: int, index: Any) -> Ids:
    """As in `index_select`, but the index may have any shape."""
    _check_index(index, x)
    ids = by_pytorch(torch.index_select, _positions([x.shape[axis]], 0, x), 0, index.reshape(-1))
    return Ids(ids.reshape(index.shape), axis, axis + 1)


def gathered(x: Tensor, axis: int, index: Any) -> Ids:
    """As in `gather`."""
    _check_index(index, x)
    others = [i for i in range(x.ndim) if i != axis]
    require(index.ndim == x.ndim, "index has another rank")
    require(all(index.shape[i] <= x.shape[i] for i in others), "index is too large")
    # An expanded vector moves whole rows.
    if all(
        index.shape[i] == x.shape[i] and (index.stride(i) == 0 or x.shape[i] == 1) for i in others
    ):
        vector = index[tuple([slice(None) if i == axis else 0 for i in range(x.ndim)])]
        return Ids(
            by_pytorch(torch.gather, _positions([x.shape[axis]], 0, x), 0, vector), axis, axis + 1
        )
    ids = by_pytorch(torch.gather, _positions(x.shape, axis, x).expand(x.shape), axis, index)
    for i in others:
        ids = ids + _positions(x.shape, i, x)[: index.shape[i]]
    return Ids(ids, 0, x.ndim)


def is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype in (torch.bool, torch.uint8)


def _axes_read(item: Any) -> int | None:
    """None if it is not known."""
    if isinstance(item, Tensor):
        return item.ndim if is_mask(item) else 1
    if item is None or item is ... or isinstance(item, bool):
        return 0
    return 1 if isinstance(item, int | slice) else None


def _is_whole(item: Any) -> bool:
    return isinstance(item, slice) and all(n is None for n in (item.start, item.stop, item.step))


def indexed(x: Tensor, index: Any) -> Ids:
    """As in `x[index]`. Axes that it leaves whole at either end get no ids."""
    items, first, end = [*index] if isinstance(index, tuple) else [index], 0, x.ndim
    counts = [_axes_read(item) for item in items]
    if None not in counts:
        spare = x.ndim - sum([count or 0 for count in counts])
        dots = [i for i, item in enumerate(items) if item is ...] or [len(items)]
        require(spare >= 0 and len(dots) == 1, "index has too many parts")
        items[dots[0] : dots[0] + 1] = [slice(None)] * spare
        while _is_whole(items[-1]):
            items, end = items[:-1], end - 1
        # The axes of index tensors that are not neighbours would move to the front.
        leading = [_is_whole(item) for item in items].index(False)
        if all(isinstance(item, Tensor) for item in items[leading:]):
            items, first = items[leading:], leading
        index = tuple(items)
    shape = x.shape[first:end]
    require(len(shape) > 0, "index reads no axis")
    parts = [_positions(shape, i, x).expand(shape) for i in range(len(shape))]
    ids = by_pytorch(lambda: parts[0][index])
    for part in parts[1:]:
        ids = ids + part[index]
    return Ids(ids, first, end)
