"""The primitive of a reduction with `where` or `initial`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import all_from_end
from monofold._distributed import jobs
from monofold._gradients import folds, rules
from monofold._gradients.arithmetic import fitted, number, stretched, times, widened
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import AlongAxes, MaskedAxes
from monofold._primitives.dense import Reduce
from monofold._primitives.primitive import (
    Batched,
    Bound,
    Gradients,
    Number,
    batch_first,
    present,
    sample_rank,
    shape_of,
)


@dataclass
class ReduceWhere(Reduce):
    initial: Number | None

    name = "reduce_where"
    arrays = "x y? where?"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, op: Any, dtype: Any, *options: Any) -> Bound:
        where, initial, axis, keepdims = options
        plain: Any
        plain, arrays = Reduce.bind(adapter, x, op, dtype, axis, keepdims)
        initial = None if initial is None else adapter.number("initial", initial)
        where = None if where is None else adapter.array("where", where, arrays)
        return cls(op, plain.dtype, plain.axes, plain.keepdims, initial), (*arrays, where)

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays[:-1]), arrays[-1], self.initial, self.axes, self.keepdims

    def extents(self, x: Array, y: Array, *_: Array) -> Sequence[Any]:
        return super().extents(x, y)

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        x, y, mask = arrays
        xp, shape, given = namespace_of(x), shape_of(x, y), present((x, y))
        rows = (
            AlongAxes(shape, self.axes, x) if mask is None else MaskedAxes(shape, self.axes, mask)
        )
        grads = [grad if grad is None else grad.reshape(rows.kept_shape()) for grad in grads]
        if self.initial is not None:
            grads = [self._before_initial(grads[0], rows, x)]
        if mask is None:
            return *self.gradient_of(folds.Reduction(rows), grads, needed[:2], x, y), None
        # A product's factor, or a recurrence's step, that changes nothing.
        unread, fills = self.unread(needed), (1, 0)
        inputs = [stretched(each, shape) for each in given]
        inputs = [
            widened(each if i in unread else xp.where(mask, each, fills[i]))
            for i, each in enumerate(inputs)
        ]
        pairs = list(zip(rules.of_outputs(self.op), grads, strict=True))
        found = rules.of_fold(folds.Reduction(rows), pairs, inputs, needed[: len(inputs)])
        own = [
            part if part is None else fitted(xp.where(mask, part, 0), each)
            for part, each in zip(found, given, strict=True)
        ]
        return *own, *[None] * (3 - len(own))

    def _before_initial(self, grad: Array, rows: AlongAxes, x: Array) -> Array:
        """The gradient of the elements' own result. They win a tie."""
        name = rules.of_outputs(self.op)[0].name.removeprefix("nan")
        if name == "sum" or self.initial is None:
            return grad
        first = number(self.initial, grad)
        if name == "prod":
            return times(widened(grad), widened(first).conj())
        best = rows.reduce(self.op, x.detach())
        return grad.masked_fill(first > best if name == "max" else first < best, 0)

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched:
        rank = sample_rank(arrays[:2], dims)
        x, y, mask = (batch_first(a, dim, size, rank) for a, dim in zip(arrays, dims, strict=False))
        along = replace(self, axes=all_from_end(self.axes, rank))
        return namespace_of(x).apply(along, stretched(x, (size, *x.shape[1:])), y, mask), 0

    def chunked(self, _: Any, *arrays: Array) -> tuple[Any, Sequence[Array]]:
        rank = max(each.ndim for each in present(arrays[:-1]))
        pairs = [(each if each is None else parts.with_rank(each, rank), ()) for each in arrays]
        return jobs.Rows.of(self, self.axes, pairs)
