"""The primitives of the quantiles and of compress."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import Axes, all_from_end, parse_axes, parse_axis
from monofold._distributed import jobs
from monofold._gradients.arithmetic import cleared, over, stretched, widened, working_type
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import AlongAxes
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Extent,
    Gradients,
    Number,
    Primitive,
    batch_first,
    bind_arrays,
    sample_rank,
)


@dataclass
class Quantile(Primitive):
    q: tuple[Number, ...]
    has_axis_for_q: bool
    axes: Axes
    keepdims: bool
    method: str
    skips_nan: bool
    part: str
    dtype: DType

    name = "quantile"
    arrays = "x where?"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, where: Any, *options: Any) -> Bound:
        q, has_axis_for_q, axis, keepdims, method, skips_nan, part, dtype = options
        arrays = bind_arrays(adapter, cls, (x, where))
        axes, dtype = parse_axes(axis, arrays[0].ndim), adapter.dtype(dtype)
        return cls(q, has_axis_for_q, axes, bool(keepdims), method, skips_nan, part, dtype), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        rule = self.method, self.skips_nan, self.part, self.dtype
        return *arrays, self.q, self.has_axis_for_q, self.axes, self.keepdims, *rule

    def extents(self, x: Array, _: Array) -> Sequence[Any]:
        shape = list(x.shape)
        for axis in reversed(parse_axes(self.axes, x.ndim)):
            shape[axis : axis + 1] = [1] if self.keepdims else []
        return [len(self.q), *shape] if self.has_axis_for_q else shape

    def gradient(self, grads: Any, _: Any, __: Any, x: Array, mask: Array) -> Gradients:
        """Elements that tie share it."""
        xp, rows, wide = namespace_of(x), AlongAxes(x.shape, self.axes, x), widened(x.detach())
        each = replace(self, has_axis_for_q=True, keepdims=True, dtype=None)
        low, high, weight = (
            xp.apply(replace(each, part=part), wide, mask)[0] for part in ("low", "high", "weight")
        )
        grad = grads[0].to(working_type(x.dtype)).reshape(low.shape)
        weight, total = cleared(weight, weight.isnan()), wide.new_zeros(x.shape)
        for i in range(len(self.q)):
            for bound, share in (low[i], 1 - weight[i]), (high[i], weight[i]):
                is_chosen = wide == bound if mask is None else (wide == bound) & mask
                ties = rows.reduce("sum", is_chosen).to(wide.dtype)
                total = total + xp.where(is_chosen, rows.spread(over(grad[i] * share, ties)), 0)
        return total.to(x.dtype), None

    def batched(self, size: int, dims: Sequence[Any], x: Array, mask: Array) -> Batched:
        rank = sample_rank([x], dims)
        x, mask = batch_first(x, dims[0], size, rank), batch_first(mask, dims[1], size, rank)
        along = replace(self, axes=all_from_end(self.axes, rank))
        results = namespace_of(x).apply(along, stretched(x, (size, *x.shape[1:])), mask)
        return results, int(self.has_axis_for_q)

    def chunked(self, _: Any, x: Array, mask: Array) -> tuple[Any, Sequence[Array]]:
        mask = mask if mask is None else parts.with_rank(mask, x.ndim)
        return jobs.Rows.of(self, self.axes, [(x, ()), (mask, ())])


@dataclass
class Compress(Primitive):
    size: Extent
    axis: int | None
    pads: bool

    name = "compress"
    arrays = "x condition"

    @classmethod
    def bind(
        cls, adapter: Adapter, x: Any, condition: Any, size: Any, axis: Any, pads: Any
    ) -> Bound:
        arrays = bind_arrays(adapter, cls, (x, condition))
        axis = None if axis is None else parse_axis(axis, arrays[0].ndim)
        return cls(adapter.extent("size", size), axis, pads), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.size, self.axis, self.pads

    def extents(self, x: Array, _: Array) -> Sequence[Any]:
        if self.axis is None:
            return [self.size]
        return [*x.shape[: self.axis], self.size, *x.shape[self.axis + 1 :]]

    def unread(self, *_: Any) -> Collection[int]:
        return (0,)

    def gradient(self, grads: Any, _: Any, __: Any, x: Array, condition: Array) -> Gradients:
        xp, flags = namespace_of(x), condition.reshape((-1,))
        length = x.numel() if self.axis is None else x.shape[self.axis]
        flags = xp.cat((flags, flags.new_zeros((length - flags.shape[0],))), 0)
        places = xp.where(flags, xp.call("scan", flags, "sum", None, 0, True, False, False), -1)
        return xp.call("take", grads[0], places, self.axis or 0, None, False).reshape(x.shape), None
