"""The primitives on segments. `segments` is a handle, and `count` the number of its segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from monofold._arrays.adapter import Adapter
from monofold._arrays.handles import SegmentPlan, plan_of
from monofold._arrays.parts import members
from monofold._gradients import folds, rules
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import InSegments
from monofold._primitives.dense import Normalizing
from monofold._primitives.operands import Folding, bind_operands
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Extent,
    Gradients,
    Number,
    Primitive,
    batch_first,
    sample_rank,
    shape_of,
)


def _shape(x: Array, y: Array | None) -> list[int]:
    if not (shape := shape_of(x, y)):
        raise ValueError("x has no axis to divide into segments")
    return shape


class OnSegments(Primitive):
    count: int
    has_plan = True

    def run(self, handle: Array, *arrays: Array) -> Any:
        return super().run(plan_of(handle).built, *arrays)

    def sequences(self, handle: Array, x: Array, y: Array = None) -> InSegments:
        return InSegments(shape_of(x, y), SegmentPlan._of(handle, self.count, None), x)

    def batched(
        self, size: int, dims: Sequence[Any], handle: Array, *arrays: Array
    ) -> Batched | None:
        """With the same segments for all, the samples become columns."""
        if dims[0] is not None:
            return None
        if (rank := sample_rank(arrays, dims[1:])) == 0:
            raise ValueError("x has no axis to divide into segments")
        first = [batch_first(x, dim, size, rank) for x, dim in zip(arrays, dims[1:], strict=False)]
        columns = [None if x is None else x.movedim(0, 1) for x in first]
        return namespace_of(arrays[0]).apply(self, handle, *columns), 1


@dataclass
class SegmentReduce(OnSegments, Folding):
    count: Extent
    empty: tuple[Number, ...]

    name = "segment_reduce"
    arrays = "segments x y?"

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, op: Any, dtype: Any, segments: Any, empty: Any
    ) -> Bound:
        if isinstance(empty, tuple) and not empty:
            raise ValueError("empty is a tuple of no numbers")
        numbers = (
            [] if empty is None else [adapter.number("empty", each) for each in members(empty)]
        )
        arrays = adapter.segments(segments), *bind_operands(adapter, x, op)
        return cls(op, adapter.dtype(dtype), segments._num_segments, tuple(numbers)), arrays

    def arguments(self, segments: Any, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays), segments, self.empty or None

    def extents(self, _: Array, x: Array, y: Array) -> Sequence[Any]:
        return [self.count, *_shape(x, y)[1:]]

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        fold = folds.Reduction(self.sequences(*arrays))
        return None, *self.gradient_of(fold, grads, needed[1:], *arrays[1:])


@dataclass
class SegmentScan(OnSegments, Folding):
    count: Extent
    exclusive: bool
    reverse: bool
    include_initial: bool

    name = "segment_scan"
    arrays = "segments x y?"

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, op: Any, dtype: Any, segments: Any, *options: Any
    ) -> Bound:
        arrays = adapter.segments(segments), *bind_operands(adapter, x, op)
        flags = [bool(each) for each in options]
        return cls(op, adapter.dtype(dtype), segments._num_segments, *flags), arrays

    def arguments(self, segments: Any, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays), segments, self.exclusive, self.reverse, self.include_initial

    def extents(self, _: Array, x: Array, y: Array) -> Sequence[Any]:
        size, *columns = _shape(x, y)
        return [size + self.count if self.include_initial else size, *columns]

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        sequences = self.sequences(*arrays)
        if self.include_initial:
            # Each earlier segment has added a row, and going forward so has an element's own.
            rows = sequences.positions().flatten() + sequences.ids + int(not self.reverse)
            grads = [grad if grad is None else sequences.xp.taken(grad, rows) for grad in grads]
        fold = folds.Scan(sequences, self.exclusive, self.reverse)
        return None, *self.gradient_of(fold, grads, needed[1:], *arrays[1:])


@dataclass
class SegmentSoftmax(OnSegments, Normalizing):
    dtype: DType
    count: Extent

    name = "segment_softmax"
    arrays = "segments x"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, segments: Any, dtype: Any) -> Bound:
        handle, x, dtype = adapter.segments(segments), adapter.array("x", x), adapter.dtype(dtype)
        return cls(dtype, segments._num_segments).bound_to(adapter, handle, x)

    def arguments(self, segments: Any, x: Array) -> tuple[Any, ...]:
        return x, segments, self.dtype

    def extents(self, _: Array, x: Array) -> Sequence[Any]:
        return _shape(x, None)

    def gradient(
        self, grads: Gradients, results: Any, _: Any, handle: Array, x: Array
    ) -> Gradients:
        is_log = self.name == "segment_log_softmax"
        return None, rules.of_softmax(self.sequences(handle, x), grads[0], x, results, is_log)


class SegmentLogSoftmax(SegmentSoftmax):
    name = "segment_log_softmax"
