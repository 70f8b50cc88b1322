"""The primitives along axes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import (
    Axes,
    all_from_end,
    from_end,
    integer,
    parse_axes,
    parse_axis,
    parse_scan_axis,
)
from monofold._distributed import jobs
from monofold._gradients import folds, rules
from monofold._gradients.arithmetic import is_16_bit
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import AlongAxes
from monofold._primitives.operands import Folding, bind_operands
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Extent,
    Gradients,
    Primitive,
    batch_first,
    present,
    rank_of,
    sample_rank,
    scanned_shape,
    shape_of,
)
from monofold.ops import ValuesIndices

# The mode of top_k that is torch.topk's for the smallest floats.
NAN_LAST = "smallest_nan_last"


@dataclass
class Reduce(Folding):
    axes: Axes
    keepdims: bool

    name = "reduce"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, op: Any, dtype: Any, axis: Any, keepdims: Any) -> Bound:
        arrays = bind_operands(adapter, x, op)
        axes = parse_axes(axis, rank_of(*arrays))
        return cls(op, adapter.dtype(dtype), axes, bool(keepdims)), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays), self.axes, self.keepdims

    def extents(self, x: Array, y: Array) -> Sequence[Any]:
        shape = shape_of(x, y)
        for axis in reversed(parse_axes(self.axes, len(shape))):
            shape[axis : axis + 1] = [1] if self.keepdims else []
        return shape

    def gradient(self, grads: Gradients, _: Any, needed: Any, x: Array, y: Array) -> Gradients:
        sequences = AlongAxes(shape_of(x, y), self.axes, x)
        kept = [grad if grad is None else grad.reshape(sequences.kept_shape()) for grad in grads]
        return self.gradient_of(folds.Reduction(sequences), kept, needed, x, y)

    def batched(self, size: int, dims: Sequence[Any], x: Array, y: Array) -> Batched:
        rank = sample_rank((x, y), dims)
        x, y = batch_first(x, dims[0], size, rank), batch_first(y, dims[1], size, rank)
        return namespace_of(x).apply(replace(self, axes=all_from_end(self.axes, rank)), x, y), 0

    def chunked(self, results: Any, *arrays: Array) -> tuple[Any, Sequence[Array]]:
        is_exact = all("int" in each.dtype for each in parts.leaves(results))
        job = jobs.Reduction(self.op, self.axes, self.keepdims, self.dtype, is_exact)
        return job, parts.with_one_rank(present(arrays))


def bind_vecdot(
    adapter: Adapter, pair: Any, op: Any, dtype: Any, axis: Any, keepdims: Any
) -> Bound:
    """With its two axes in one place, it is a reduction."""
    x, y = bind_operands(adapter, pair, op)
    aligned, along = parts.align_vectors(x, y, axis)
    return Reduce(op, adapter.dtype(dtype), (along,), bool(keepdims)), aligned


@dataclass
class Scan(Folding):
    axis: int
    exclusive: bool
    reverse: bool
    include_initial: bool

    name = "scan"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, op: Any, dtype: Any, axis: Any, *options: Any) -> Bound:
        arrays = bind_operands(adapter, x, op)
        if axis is not None and rank_of(*arrays) == 0:
            arrays = tuple([each if each is None else each[None] for each in arrays])
        along = parse_scan_axis(axis, rank_of(*arrays))
        return cls(op, adapter.dtype(dtype), along, *[bool(each) for each in options]), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *self.operands(arrays), self.axis, self.exclusive, self.reverse, self.include_initial

    def extents(self, x: Array, y: Array) -> Sequence[Any]:
        return scanned_shape(x, y, self.axis, self.include_initial)

    def gradient(self, grads: Gradients, _: Any, needed: Any, x: Array, y: Array) -> Gradients:
        shape = shape_of(x, y)
        if self.include_initial:
            part = self.axis, int(not self.reverse), shape[self.axis]
            grads = [grad if grad is None else grad.narrow(*part) for grad in grads]
        fold = folds.Scan(AlongAxes(shape, [self.axis], x), self.exclusive, self.reverse)
        return self.gradient_of(fold, grads, needed, x, y)

    def batched(self, size: int, dims: Sequence[Any], x: Array, y: Array) -> Batched:
        rank = sample_rank((x, y), dims)
        x, y = batch_first(x, dims[0], size, rank), batch_first(y, dims[1], size, rank)
        return namespace_of(x).apply(replace(self, axis=from_end(self.axis, rank)), x, y), 0

    def chunked(self, _: Any, *arrays: Array) -> tuple[Any, Sequence[Array]]:
        options = self.exclusive, self.reverse, self.include_initial
        return jobs.Scan(self.op, self.axis, *options, self.dtype), parts.with_one_rank(
            present(arrays)
        )


class Normalizing(Primitive):
    """A softmax of its last array. The gradient reads the result, or in 16 bits that array."""

    dtype: Any

    def is_rounded(self, x: Array) -> bool:
        return is_16_bit(x.dtype if self.dtype is None else self.dtype)

    def bound_to(self, adapter: Adapter, *arrays: Array) -> Bound:
        x = arrays[-1]
        return self, (*arrays[:-1], adapter.saved(x) if self.is_rounded(x) else x)

    def unread(self, _: Any, *arrays: Array) -> Collection[int]:
        return () if self.is_rounded(arrays[-1]) else (len(arrays) - 1,)

    def kept(self, results: Sequence[Array]) -> Sequence[Array]:
        return () if is_16_bit(results[0].dtype) else results


@dataclass
class Softmax(Normalizing):
    axes: Axes
    dtype: DType

    name = "softmax"

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, axis: Any, dtype: Any) -> Bound:
        x, dtype = adapter.array("x", x), adapter.dtype(dtype)
        return cls(parse_axes(axis, x.ndim), dtype).bound_to(adapter, x)

    def arguments(self, x: Array) -> tuple[Any, ...]:
        return x, self.axes, self.dtype

    def extents(self, x: Array) -> Sequence[Any]:
        return list(x.shape)

    def gradient(self, grads: Gradients, results: Any, _: Any, x: Array) -> Gradients:
        sequences = AlongAxes(x.shape, self.axes, x)
        return (rules.of_softmax(sequences, grads[0], x, results, self.name == "log_softmax"),)

    def batched(self, size: int, dims: Sequence[Any], x: Array) -> Batched:
        along = replace(self, axes=all_from_end(self.axes, x.ndim - 1))
        return namespace_of(x).apply(along, x.movedim(dims[0], 0)), 0

    def chunked(self, _: Any, x: Array) -> tuple[Any, Sequence[Array]]:
        return jobs.Rows(self, self.axes), [x]


class LogSoftmax(Softmax):
    name = "log_softmax"


@dataclass
class TopK(Primitive):
    k: Extent
    axis: int
    mode: str

    name = "top_k"
    result_count = 2

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, k: Any, axis: Any, mode: Any) -> Bound:
        if mode not in ("largest", "smallest"):
            raise ValueError(f"mode must be 'largest' or 'smallest', but is {mode!r}")
        own, x = cls(adapter.extent("k", k), integer("axis", axis), mode), adapter.array("x", x)
        return own, (x[None] if x.ndim == 0 else x,)

    def arguments(self, x: Array) -> tuple[Any, ...]:
        return x, self.k, self.axis, "smallest" if self.mode == NAN_LAST else self.mode

    def run(self, x: Array) -> Any:
        if self.mode != NAN_LAST:
            return super().run(x)
        indices = super().run(namespace_of(x).ranks_with_nan_last(x)).indices
        return ValuesIndices(x.gather(self.axis, indices), indices)

    def nested(self, results: Sequence[Array]) -> Any:
        return ValuesIndices(*results)

    def extents(self, x: Array) -> Sequence[Any]:
        if isinstance(self.k, int) and self.k < 0:
            raise ValueError(f"k must not be negative, but is {self.k}")
        shape = list(x.shape)
        shape[parse_axis(self.axis, x.ndim)] = self.k
        return shape

    def unread(self, *_: Any) -> Collection[int]:
        return (0,)

    def kept(self, results: Sequence[Array]) -> Sequence[Array]:
        return results[1:]

    def gradient(self, grads: Any, results: Any, _: Any, x: Array) -> Gradients:
        return (grads[0].new_zeros(x.shape).scatter(self.axis, results[-1], grads[0]),)

    def batched(self, size: int, dims: Sequence[Any], x: Array) -> Batched:
        along = replace(self, axis=from_end(self.axis, x.ndim - 1))
        return namespace_of(x).apply(along, x.movedim(dims[0], 0)), 0

    def chunked(self, _: Any, x: Array) -> tuple[Any, Sequence[Array]]:
        return jobs.TopK(self.k, parse_axis(self.axis, x.ndim), self.mode), [x]
