"""How an array is divided into sequences: along axes, or into segments."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold.torch._arithmetic import is_nowhere, number, stretched, taken


class Sequences(ABC):
    """How an array of some shape is divided into sequences."""

    def __init__(self, shape: Sequence[int], axes: Sequence[int], device: torch.device) -> None:
        self.shape, self.device = tuple(shape), device
        self.axes = tuple(sorted(axis % len(shape) for axis in axes))
        # Of one sequence, or of all segments. It broadcasts to the whole shape.
        self.extents = tuple(n if axis in self.axes else 1 for axis, n in enumerate(shape))

    def positions(self) -> Tensor:
        """What `argmax` gives for each element."""
        return torch.arange(math.prod(self.extents), device=self.device).view(self.extents)

    def ones(self) -> Tensor:
        return torch.ones((), dtype=torch.int64, device=self.device).expand(self.extents)

    def lengths(self, like: Tensor) -> Tensor:
        return self.reduce("sum", self.ones()).to(like.dtype.to_real())

    def is_first(self, reverse: bool) -> Tensor:
        return self.shifted(self.ones(), reverse) == 0

    def cleared(self, x: Tensor, which: Tensor) -> Tensor:
        """With zeros in the sequences for which that is true."""
        return x if is_nowhere(which) else torch.where(self.spread(which), 0, x)

    @abstractmethod
    def reduce(self, op: Any, x: Any) -> Tensor:
        """It keeps the axes."""

    @abstractmethod
    def spread(self, results: Tensor) -> Tensor:
        """Each element gets its sequence's."""

    @abstractmethod
    def scan(
        self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None
    ) -> Tensor: ...

    @abstractmethod
    def shifted(self, x: Tensor, reverse: bool) -> Tensor:
        """Each element gets the one before it in a scan of that direction, and the first 0."""

    @abstractmethod
    def softmax(self, x: Tensor, is_log: bool = False) -> Tensor: ...


class AlongAxes(Sequences):
    def kept_shape(self) -> list[int]:
        return [1 if axis in self.axes else n for axis, n in enumerate(self.shape)]

    def lengths(self, like: Tensor) -> Tensor:
        return number(math.prod(self.extents), like)

    def reduce(self, op: Any, x: Any) -> Tensor:
        return mf.reduce(op, x, self.axes, keepdims=True)

    def spread(self, results: Tensor) -> Tensor:
        return stretched(results, self.shape)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None) -> Tensor:
        scan = functools.partial(mf.scan, op, exclusive=exclusive, reverse=reverse, dtype=dtype)
        return self._along_one_axis(scan, x)

    def shifted(self, x: Tensor, reverse: bool) -> Tensor:
        def shift(x: Tensor, axis: int) -> Tensor:
            zeros = torch.zeros_like(x.narrow(axis, 0, 1))
            rest = x.narrow(axis, int(reverse), x.shape[axis] - 1)
            return torch.cat((rest, zeros) if reverse else (zeros, rest), axis)

        return self._along_one_axis(shift, x) if x.numel() else x

    def _along_one_axis(self, function: Callable[[Any, int], Tensor], x: Any) -> Tensor:
        if len(self.axes) == 1:
            return function(x, self.axes[0])
        kept = len(self.shape) - len(self.axes)
        last = tuple(range(kept, len(self.shape)))
        moved = [each.movedim(self.axes, last) for each in (x if isinstance(x, tuple) else (x,))]
        rows = [each.reshape(*each.shape[:kept], math.prod(self.extents)) for each in moved]
        result = function(tuple(rows) if isinstance(x, tuple) else rows[0], -1)
        return result.reshape(moved[0].shape).movedim(last, self.axes)

    def softmax(self, x: Tensor, is_log: bool = False) -> Tensor:
        return (mf.log_softmax if is_log else mf.softmax)(x, self.axes)


class InSegments(Sequences):
    def __init__(self, shape: Sequence[int], segments: mf.Segments, device: torch.device) -> None:
        super().__init__(shape, [0], device)
        self.segments = segments

    @functools.cached_property
    def ids(self) -> Tensor:
        """Each element's segment, from the plan alone, and without waiting."""
        size, count = self.shape[0], self.segments.num_segments
        equal = torch.zeros((), device=self.device).expand(size)
        # Where each segment starts, and where that of each element does. Unchecked segments may
        # give anything.
        starts = mf.segment_reduce("argmax", equal, self.segments, empty=size).clamp(0, size)
        own_starts = mf.segment_scan("argmax", equal, self.segments).clamp(0, size)
        by_start = torch.zeros(size + 1, dtype=torch.int64, device=self.device)
        return by_start.scatter(0, starts, torch.arange(count, device=self.device))[own_starts]

    def reduce(self, op: Any, x: Any) -> Tensor:
        return mf.segment_reduce(op, x, self.segments)

    def spread(self, results: Tensor) -> Tensor:
        return taken(results, self.ids)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None) -> Tensor:
        options = {"exclusive": exclusive, "reverse": reverse, "dtype": dtype}
        return mf.segment_scan(op, x, self.segments, **options)

    def shifted(self, x: Tensor, reverse: bool) -> Tensor:
        # The elements of a segment from ids need not be neighbours.
        rows = self.scan("min" if reverse else "max", self.positions(), True, reverse)
        inside = rows.clamp(0, self.shape[0] - 1)
        return torch.where(rows == inside, taken(x, inside.flatten()), 0)

    def softmax(self, x: Tensor, is_log: bool = False) -> Tensor:
        return (mf.segment_log_softmax if is_log else mf.segment_softmax)(x, self.segments)
