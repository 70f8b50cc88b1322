"""How an array is divided into sequences: along axes, or into segments."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from monofold._arrays.handles import SegmentPlan
from monofold._gradients.arithmetic import cleared, is_nowhere, number, stretched
from monofold._gradients.namespace import Array, namespace_of


class Sequences(ABC):
    """How an array of some shape is divided into sequences."""

    def __init__(self, shape: Sequence[int], axes: Sequence[int], like: Array) -> None:
        self.shape, self.xp, self.device = tuple(shape), namespace_of(like), like.device
        self.axes = tuple(sorted([axis % len(shape) for axis in axes]))
        # Of one sequence, or of all segments. It broadcasts to the whole shape.
        self.extents = tuple([n if axis in self.axes else 1 for axis, n in enumerate(shape)])

    def positions(self) -> Array:
        """What `argmax` gives for each element."""
        return self.xp.arange(math.prod(self.extents), device=self.device).reshape(self.extents)

    def ones(self) -> Array:
        return self.xp.full((), 1, dtype=self.xp.int64, device=self.device).expand(self.extents)

    def lengths(self, like: Array) -> Array:
        return self.reduce("sum", self.ones()).to(like.dtype.to_real())

    def is_first(self, reverse: bool) -> Array:
        return self.shifted(self.ones(), reverse) == 0

    def cleared(self, x: Array, which: Array) -> Array:
        """With zeros in the sequences for which that is true."""
        return x if is_nowhere(which) else self.xp.where(self.spread(which), 0, x)

    def kept(self, x: Array) -> Array:
        """With zeros for the elements that are in no sequence."""
        return x

    @abstractmethod
    def reduce(self, op: Any, x: Any) -> Array:
        """It keeps the axes."""

    @abstractmethod
    def spread(self, results: Array) -> Array:
        """Each element gets its sequence's."""

    @abstractmethod
    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None) -> Array: ...

    @abstractmethod
    def shifted(self, x: Array, reverse: bool) -> Array:
        """Each element gets the one before it in a scan of that direction, and the first 0."""

    @abstractmethod
    def softmax(self, x: Array, is_log: bool = False) -> Array: ...


class AlongAxes(Sequences):
    def kept_shape(self) -> list[int]:
        return [1 if axis in self.axes else n for axis, n in enumerate(self.shape)]

    def lengths(self, like: Array) -> Array:
        return number(math.prod(self.extents), like)

    def reduce(self, op: Any, x: Any) -> Array:
        return self.xp.call("reduce", x, op, None, self.axes, True)

    def spread(self, results: Array) -> Array:
        return stretched(results, self.shape)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None) -> Array:
        def scan(x: Any, axis: int) -> Array:
            return self.xp.call("scan", x, op, dtype, axis, exclusive, reverse, False)

        return self._along_one_axis(scan, x)

    def shifted(self, x: Array, reverse: bool) -> Array:
        def shift(x: Array, axis: int) -> Array:
            zeros = x.new_zeros(x.narrow(axis, 0, 1).shape)
            rest = x.narrow(axis, int(reverse), x.shape[axis] - 1)
            return self.xp.cat((rest, zeros) if reverse else (zeros, rest), axis)

        return self._along_one_axis(shift, x) if x.numel() else x

    def _along_one_axis(self, function: Callable[[Any, int], Array], x: Any) -> Array:
        if len(self.axes) == 1:
            return function(x, self.axes[0])
        kept = len(self.shape) - len(self.axes)
        last = tuple(range(kept, len(self.shape)))
        moved = [each.movedim(self.axes, last) for each in (x if isinstance(x, tuple) else (x,))]
        rows = [each.reshape((*each.shape[:kept], math.prod(self.extents))) for each in moved]
        result = function(tuple(rows) if isinstance(x, tuple) else rows[0], -1)
        return result.reshape(moved[0].shape).movedim(last, self.axes)

    def softmax(self, x: Array, is_log: bool = False) -> Array:
        return self.xp.call("log_softmax" if is_log else "softmax", x, self.axes, None)


class MaskedAxes(AlongAxes):
    """Only the elements count for which the mask is true. A scan needs the others to be neutral."""

    def __init__(self, shape: Sequence[int], axes: Sequence[int], mask: Array) -> None:
        super().__init__(shape, axes, mask)
        self.mask = mask

    def ones(self) -> Array:
        return super().ones().expand(self.shape)

    def lengths(self, like: Array) -> Array:
        return Sequences.lengths(self, like)

    def reduce(self, op: Any, x: Any) -> Array:
        return self.xp.call("reduce_where", x, op, None, self.mask, None, self.axes, True)

    def softmax(self, x: Array, is_log: bool = False) -> Array:
        return super().softmax(self.xp.where(self.mask, x, -math.inf), is_log)


class InSegments(Sequences):
    def __init__(self, shape: Sequence[int], segments: SegmentPlan, like: Array) -> None:
        super().__init__(shape, [0], like)
        self.segments, self.may_drop = segments, self.xp.may_drop(segments._handle)

    @functools.cached_property
    def ids(self) -> Array:
        """Each element's segment or -1, from the plan alone, and without waiting."""
        size, count = self.shape[0], self.segments._num_segments
        equal = self.xp.full((), 0, dtype=self.xp.float32, device=self.device).expand((size,))
        # Where each segment starts, and where that of each element does. Unchecked segments may
        # give anything.
        starts = self.xp.call("segment_reduce", equal, "argmax", None, 0, self.segments, size)
        own_starts = self.scan("argmax", equal, False, False).clamp(-1, size)
        by_start = starts.new_full((size + 2,), -1)
        return by_start.scatter(
            0, starts.clamp(0, size), self.xp.arange(count, device=self.device)
        )[own_starts]

    def kept(self, x: Array) -> Array:
        return cleared(x, (self.ids < 0).reshape(self.extents)) if self.may_drop else x

    def reduce(self, op: Any, x: Any) -> Array:
        return self.xp.call("segment_reduce", x, op, None, 0, self.segments, None)

    def spread(self, results: Array) -> Array:
        return self.xp.taken(results, self.ids)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool, dtype: Any = None) -> Array:
        options = self.segments, exclusive, reverse, False
        return self.xp.call("segment_scan", x, op, dtype, 0, *options)

    def shifted(self, x: Array, reverse: bool) -> Array:
        # The elements of a segment from ids need not be neighbours. A first one takes no row.
        rows = self.scan("min" if reverse else "max", self.positions().flatten(), True, reverse)
        return self.kept(self.xp.taken(x, rows))

    def softmax(self, x: Array, is_log: bool = False) -> Array:
        name = "segment_log_softmax" if is_log else "segment_softmax"
        return self.xp.call(name, x, 0, self.segments, None)


class ByIds(InSegments):
    """Segments that are planned only if a rule needs more than their ids."""

    def __init__(
        self, shape: Sequence[int], ids: Array, count: int, ignore: int | None, may_drop: bool
    ) -> None:
        Sequences.__init__(self, shape, [0], ids)
        self._given, self._count, self._ignore, self.may_drop = ids, count, ignore, may_drop

    @functools.cached_property
    def ids(self) -> Array:
        ids = self._given.to(self.xp.int64)
        is_dropped = (ids < 0) | (ids > self._count - 1)
        return ids.masked_fill(
            is_dropped if self._ignore is None else is_dropped | (ids == self._ignore), -1
        )

    @functools.cached_property
    def segments(self) -> SegmentPlan:  # type: ignore[override]
        return self.xp.segments_from_ids(self.ids, self._count)  # type: ignore[no-any-return]

    def spread(self, results: Array) -> Array:
        return self.xp.call("take", results, self._given, 0, self._ignore, False)
