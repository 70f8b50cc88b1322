"""The primitives on ids that are new in every call."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import parse_axis
from monofold._gradients import folds
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import ByIds
from monofold._primitives.operands import Folding, bind_operands
from monofold._primitives.primitive import (
    Batched,
    Bound,
    Extent,
    Gradients,
    Number,
    Primitive,
    rank_of,
    shape_of,
)
from monofold._primitives.segments import Dividing, bind_empty, divided_axis


@dataclass
class ScatterReduce(Dividing, Folding):
    size: Extent
    axis: int
    ignore: int | None
    validate: bool
    empty: tuple[Number, ...]

    name = "scatter_reduce"
    arrays = "ids x y?"
    may_wait = True

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, op: Any, dtype: Any, ids: Any, *options: Any) -> Bound:
        size, axis, ignore, validate, empty = options
        operands = bind_operands(adapter, x, op)
        own = adapter.extent("size", size), divided_axis(axis, rank_of(*operands))
        empty = bind_empty(adapter, empty)
        arrays = adapter.array("ids", ids, operands), *operands
        return cls(op, adapter.dtype(dtype), *own, ignore, bool(validate), empty), arrays

    def arguments(self, ids: Array, *arrays: Array) -> tuple[Any, ...]:
        options = self.size, self.axis, self.ignore, self.validate, self.empty or None
        return *self.operands(arrays), ids, *options

    def extents(self, _: Array, x: Array, y: Array) -> Sequence[Any]:
        return self.shape_with(lambda _: self.size, x, y)

    def along_first(
        self, grads: Gradients, _: Any, needed: Any, ids: Array, x: Array, y: Array
    ) -> Gradients:
        may_drop = self.ignore is not None or not self.validate
        sequences = ByIds(shape_of(x, y), ids, self.size, self.ignore, may_drop)
        return self.gradient_of(folds.Reduction(sequences), grads, needed, x, y)


@dataclass
class Take(Primitive):
    axis: int
    ignore: int | None
    validate: bool

    name = "take"
    arrays = "x ids"
    may_wait = True

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, ids: Any, axis: Any, ignore: Any, validate: Any
    ) -> Bound:
        arrays = adapter.array("x", x, (x, ids)), adapter.array("ids", ids, (x, ids))
        return cls(parse_axis(axis, arrays[0].ndim), ignore, bool(validate)), arrays

    def arguments(self, x: Array, ids: Array) -> tuple[Any, ...]:
        return x, ids, self.axis, self.ignore, self.validate

    def extents(self, x: Array, ids: Array) -> Sequence[Any]:
        axis = parse_axis(self.axis, x.ndim)
        return *x.shape[:axis], *ids.shape, *x.shape[axis + 1 :]

    def unread(self, *_: Any) -> Collection[int]:
        return (0,)

    def gradient(self, grads: Any, _: Any, __: Any, x: Array, ids: Array) -> Gradients:
        axis, count = parse_axis(self.axis, x.ndim), ids.numel()
        grad = grads[0].reshape((*x.shape[:axis], count, *x.shape[axis + 1 :]))
        scatter = ScatterReduce("sum", None, x.shape[axis], axis, self.ignore, False, ())
        return namespace_of(grad).apply(scatter, ids.reshape((count,)), grad, None)[0], None

    def batched(self, size: int, dims: Sequence[Any], x: Array, ids: Array) -> Batched | None:
        xp, axis = namespace_of(x), parse_axis(self.axis, x.ndim - (dims[0] is not None))
        if dims[0] is None:
            return xp.apply(self, x, ids.movedim(dims[1], 0)), axis
        if dims[1] is None:
            return xp.apply(replace(self, axis=axis + 1), x.movedim(dims[0], 0), ids), 0
        return None
