"""The primitives on segments. `segments` is a handle, and `count` the number of its segments."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import parse_axis
from monofold._arrays.handles import SegmentPlan, plan_of
from monofold._arrays.parts import members
from monofold._gradients import folds, rules
from monofold._gradients.arithmetic import (
    as_folded,
    double_type,
    fitted,
    number,
    stretched,
    times,
    widened,
)
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.recurrence import Recurrence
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
    rank_of,
    sample_rank,
    shape_of,
)


def divided_axis(axis: Any, rank: int) -> int:
    if rank == 0:
        raise ValueError("x has no axis to divide into segments")
    return parse_axis(axis, rank)


def bind_empty(adapter: Adapter, empty: Any) -> tuple[Any, ...]:
    if isinstance(empty, tuple) and not empty:
        raise ValueError("empty is a tuple of no numbers")
    return tuple(
        [adapter.number("empty", each) for each in (() if empty is None else members(empty))]
    )


class Dividing(Primitive):
    """Its first array divides an axis of the others."""

    axis: int
    first_operand = 1

    def shape_with(self, extent: Any, x: Array, y: Array) -> list[Any]:
        """`extent` gives the result's from that of the divided axis."""
        shape = shape_of(x, y)
        axis = divided_axis(self.axis, len(shape))
        return [*shape[:axis], extent(shape[axis]), *shape[axis + 1 :]]

    def gradient(
        self, grads: Gradients, results: Any, needed: Any, divider: Array, *arrays: Array
    ) -> Gradients:
        rank = rank_of(*arrays)
        if (axis := divided_axis(self.axis, rank)) == 0:
            return None, *self.along_first(grads, results, needed[1:], divider, *arrays)

        def moved(each: Sequence[Array]) -> list[Array]:
            return [x if x is None else x[(None,) * (rank - x.ndim)].movedim(axis, 0) for x in each]

        parts = self.along_first(moved(grads), moved(results), needed[1:], divider, *moved(arrays))
        pairs = zip(parts, arrays, strict=True)
        return None, *(p if p is None else p.movedim(0, axis).reshape(x.shape) for p, x in pairs)

    def along_first(self, *arguments: Any, **never: Any) -> Gradients:
        """As `gradient` for axis 0. The first array has no place in `needed` or the result."""
        raise NotImplementedError

    def batched(
        self, size: int, dims: Sequence[Any], divider: Array, *arrays: Array
    ) -> Batched | None:
        """With the same segments for all, the samples become columns."""
        if dims[0] is not None:
            return None
        rank = sample_rank(arrays[:2], dims[1:])
        beside = divided_axis(self.axis, rank) + 1
        first = [batch_first(x, dim, size, rank) for x, dim in zip(arrays, dims[1:], strict=False)]
        if dims[1] is None:  # A third array adds nothing to the shape.
            first[0] = stretched(first[0], (size, *first[0].shape[1:]))
        columns = [None if x is None else x.movedim(0, beside) for x in first]
        return namespace_of(arrays[0]).apply(self, divider, *columns), beside


class OnSegments(Dividing):
    count: int
    has_plan = True

    def run(self, handle: Array, *arrays: Array) -> Any:
        return super().run(plan_of(handle).built, *arrays)

    def sequences(self, handle: Array, x: Array, y: Array = None) -> InSegments:
        return InSegments(shape_of(x, y), SegmentPlan._of(handle, self.count, None), x)


class Scanning(OnSegments):
    exclusive: bool
    reverse: bool
    include_initial: bool

    def extents(self, _: Array, x: Array, y: Array, *__: Array) -> Sequence[Any]:
        return self.shape_with(
            lambda size: size + self.count if self.include_initial else size, x, y
        )

    def of_elements(self, sequences: InSegments, grad: Array) -> Array:
        """The gradient of the results, without those of no elements that `include_initial` adds."""
        if grad is None or not self.include_initial:
            return grad
        # Each earlier segment has added a row, and going forward so has an element's own.
        rows = sequences.positions().flatten() + sequences.ids + int(not self.reverse)
        return sequences.xp.taken(grad, rows)


@dataclass
class SegmentReduce(OnSegments, Folding):
    count: Extent
    empty: tuple[Number, ...]
    axis: int = 0

    name = "segment_reduce"
    arrays = "segments x y?"

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, op: Any, dtype: Any, axis: Any, segments: Any, empty: Any
    ) -> Bound:
        numbers = bind_empty(adapter, empty)
        arrays = adapter.segments(segments), *bind_operands(adapter, x, op)
        along = divided_axis(axis, rank_of(*arrays[1:]))
        return cls(op, adapter.dtype(dtype), segments._num_segments, numbers, along), arrays

    def arguments(self, segments: Any, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays), self.axis, segments, self.empty or None

    def extents(self, _: Array, x: Array, y: Array) -> Sequence[Any]:
        return self.shape_with(lambda _: self.count, x, y)

    def along_first(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        return self.gradient_of(
            folds.Reduction(self.sequences(*arrays)), grads, needed, *arrays[1:]
        )


@dataclass
class SegmentScan(Scanning, Folding):
    count: Extent
    exclusive: bool
    reverse: bool
    include_initial: bool
    axis: int = 0

    name = "segment_scan"
    arrays = "segments x y?"

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, op: Any, dtype: Any, axis: Any, segments: Any, *options: Any
    ) -> Bound:
        arrays = adapter.segments(segments), *bind_operands(adapter, x, op)
        exclusive, reverse, include_initial = [bool(each) for each in options]
        along, count = divided_axis(axis, rank_of(*arrays[1:])), segments._num_segments
        return cls(
            op, adapter.dtype(dtype), count, exclusive, reverse, include_initial, along
        ), arrays

    def arguments(self, segments: Any, *arrays: Array) -> tuple[Any, ...]:
        options = self.exclusive, self.reverse, self.include_initial
        return *self.operands(arrays), self.axis, segments, *options

    def along_first(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        sequences = self.sequences(*arrays)
        grads = [self.of_elements(sequences, grad) for grad in grads]
        fold = folds.Scan(sequences, self.exclusive, self.reverse)
        return self.gradient_of(fold, grads, needed, *arrays[1:])


@dataclass
class SegmentRecurrence(Scanning):
    """It has initial states, which are an array or else a number."""

    initial_number: Number | None
    dtype: DType
    axis: int
    count: Extent
    exclusive: bool
    reverse: bool
    include_initial: bool

    name = "segment_recurrence"
    arrays = "segments a b initial?"

    @classmethod
    def bind(cls, adapter: Adapter, a: Any, b: Any, initial: Any, *arguments: Any) -> Bound:
        dtype, axis, segments, *options = arguments
        given, is_number = (a, b, initial), adapter.is_number(initial)
        a, b = adapter.array("a", a, given), adapter.array("b", b, given)
        states = None if is_number else adapter.array("initial", initial, given)
        along, flags = divided_axis(axis, rank_of(a, b)), [bool(each) for each in options]
        own = initial if is_number else None, adapter.dtype(dtype), along, segments._num_segments
        return cls(*own, *flags), (adapter.segments(segments), a, b, states)

    def arguments(self, segments: Any, a: Array, b: Array, initial: Array) -> tuple[Any, ...]:
        initial = self.initial_number if initial is None else initial
        options = self.exclusive, self.reverse, self.include_initial
        return a, b, initial, self.dtype, self.axis, segments, *options

    def unread(self, needed: Sequence[bool], *_: Array) -> Collection[int]:
        return () if needed[1] else (2, 3)

    def along_first(
        self, grads: Any, _: Any, needed: Any, handle: Array, a: Array, b: Array, initial: Array
    ) -> Gradients:
        sequences, result, grad = self.sequences(handle, a, b), grads[0].dtype, widened(grads[0])
        xp, shape, wide = sequences.xp, sequences.shape, double_type(grad.dtype)
        fold = folds.Scan(sequences, self.exclusive, self.reverse)
        gates = rules.as_gates(a, result, shape)
        recurrence = Recurrence(fold, self.of_elements(sequences, grad), gates)
        of_a = of_initial = None
        if needed[0]:
            terms = as_folded(b, result, shape)
            start = number(self.initial_number or 0, grad) if initial is None else initial
            start = as_folded(start, result, (self.count, *shape[1:]))
            options = wide, 0, sequences.segments, True, self.reverse, False
            earlier = xp.call(self.name, recurrence.gates, terms, start, *options)
            later = recurrence.of_states(wide)
            of_a = sequences.kept(
                recurrence.of_gates(later, earlier, terms, sequences.spread(start))
            )
        of_b = recurrence.of_states() if needed[1] or needed[2] else None
        if needed[2]:
            before = times(recurrence.gates.conj(), of_b).to(grad.dtype)
            before = before + grad if self.exclusive else before
            is_first = sequences.is_first(self.reverse)
            of_initial = sequences.reduce("sum", xp.where(is_first, before, 0))
            if self.include_initial:
                lengths = sequences.reduce("sum", sequences.ones().flatten())
                rows = xp.call("scan", lengths + 1, "sum", None, 0, not self.reverse, False, False)
                of_initial = of_initial + xp.taken(grad, rows - int(self.reverse))
        each = zip((of_a, of_b, of_initial), (a, b, initial), needed, strict=True)
        return [fitted(part, x) if wanted else None for part, x, wanted in each]


@dataclass
class SegmentSoftmax(OnSegments, Normalizing):
    dtype: DType
    count: Extent
    axis: int = 0

    name = "segment_softmax"
    arrays = "segments x"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, axis: Any, segments: Any, dtype: Any) -> Bound:
        handle, x, dtype = adapter.segments(segments), adapter.array("x", x), adapter.dtype(dtype)
        along = divided_axis(axis, x.ndim)
        return cls(dtype, segments._num_segments, along).bound_to(adapter, handle, x)

    def arguments(self, segments: Any, x: Array) -> tuple[Any, ...]:
        return x, self.axis, segments, self.dtype

    def extents(self, _: Array, x: Array) -> Sequence[Any]:
        return self.shape_with(lambda size: size, x, None)

    def along_first(
        self, grads: Gradients, results: Any, _: Any, handle: Array, x: Array
    ) -> Gradients:
        is_log = self.name == "segment_log_softmax"
        return [rules.of_softmax(self.sequences(handle, x), grads[0], x, results, is_log)]


class SegmentLogSoftmax(SegmentSoftmax):
    name = "segment_log_softmax"
