"""The primitives of cross_entropy and sample, and of the kernel of a row's gradient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import Axes, all_from_end, from_end, integer, parse_axis
from monofold._distributed import jobs
from monofold._gradients import rowwise
from monofold._gradients.arithmetic import stretched
from monofold._gradients.namespace import Array, namespace_of
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Gradients,
    Number,
    Primitive,
    batch_first,
    bind_arrays,
    present,
    sample_rank,
)
from monofold.ops import IndexLogProbability


@dataclass
class CrossEntropy(Primitive):
    axis: int
    ignore_index: int | None
    dtype: DType
    # Whether it gives each row's two sums too, so that its gradient reads the logits only once.
    keeps_sums: bool

    name = "cross_entropy"
    arrays = "logits target"
    result_count = None

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        *given, axis, ignored, dtype, _ = arguments
        arrays = bind_arrays(adapter, cls, given)
        ignored = None if ignored is None else integer("ignore_index", ignored)
        along = from_end(axis, arrays[0].ndim)
        return cls(along, ignored, adapter.dtype(dtype), adapter.has_gradients), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.axis, self.ignore_index, self.dtype, self.keeps_sums

    def extents(self, logits: Array, _: Array) -> Sequence[Any]:
        shape = list(logits.shape)
        del shape[self.axis]
        return shape

    def kept(self, results: Sequence[Array]) -> Sequence[Array]:
        return results[1:]

    def gradient(self, grads: Any, sums: Any, _: Any, logits: Array, target: Array) -> Gradients:
        if grads[0] is None:  # The sums count as constants.
            return logits.new_zeros(logits.shape), None
        options = self.axis, self.ignore_index
        return rowwise.of_cross_entropy(grads[0], logits, target, sums, *options), None

    def batched(self, size: int, dims: Sequence[Any], logits: Array, target: Array) -> Batched:
        rank = sample_rank([logits], dims)
        logits = batch_first(logits, dims[0], size, rank)
        arrays = (
            stretched(logits, (size, *logits.shape[1:])),
            batch_first(target, dims[1], size, rank - 1),
        )
        return namespace_of(logits).apply(self, *arrays), 0

    def chunked(self, _: Any, logits: Array, target: Array) -> tuple[Any, Sequence[Array]]:
        axes = (parse_axis(self.axis, logits.ndim),)
        return jobs.Rows.of(
            self, axes, [(logits, ()), (parts.with_rank(target, logits.ndim - 1), axes)]
        )


@dataclass
class Sample(Primitive):
    """`u` and each option is an array, or else the attribute of that name."""

    u_number: Number | None
    temperature_number: Number | None
    top_k_number: Number | None
    top_p_number: Number | None
    min_p_number: Number | None
    dtype: DType

    name = "sample"
    arrays = "logits u? temperature? top_k? top_p? min_p?"
    result_count = 2

    @classmethod
    def bind(cls, adapter: Adapter, logits: Any, *arguments: Any) -> Bound:
        *options, dtype = arguments
        options = [each.item() if isinstance(each, np.generic) else each for each in options]
        numbers: Any = [each if adapter.is_number(each) else None for each in options]
        given = [logits, *[None if adapter.is_number(each) else each for each in options]]
        return cls(*numbers, *[adapter.dtype(dtype)]), bind_arrays(adapter, cls, given)

    def arguments(self, logits: Array, *arrays: Array) -> tuple[Any, ...]:
        numbers = self.u_number, self.temperature_number, self.top_k_number, self.top_p_number
        pairs = zip(arrays, (*numbers, self.min_p_number), strict=True)
        return logits, *[number if x is None else x for x, number in pairs], self.dtype

    def nested(self, results: Sequence[Array]) -> Any:
        return IndexLogProbability(*results)

    def extents(self, logits: Array, *arrays: Array) -> Sequence[Any]:
        shapes = [each.shape for each in present(arrays)]
        return list(namespace_of(logits).broadcast_shapes(logits.shape[:-1], *shapes))

    def kept(self, results: Sequence[Array]) -> Sequence[Array]:
        return results[:1]

    def gradient(
        self, grads: Any, kept: Any, needed: Any, logits: Array, *options: Array
    ) -> Gradients:
        """The log-probability depends on no option."""
        of_logits, xp = None, namespace_of(logits)
        if needed[0]:
            any_target = kept[0].new_zeros(())
            loss = CrossEntropy(-1, None, self.dtype, True)
            sums = xp.apply(loss, logits.detach(), any_target)[1:]
            of_logits = rowwise.of_cross_entropy(-grads[1], logits, kept[0], sums, -1, None)
        pairs = zip(options, needed[1:], strict=False)
        return of_logits, *[x.new_zeros(x.shape) if wanted else None for x, wanted in pairs]

    def batched(self, size: int, dims: Sequence[Any], logits: Array, *options: Array) -> Batched:
        rank = max(sample_rank([logits], dims) - 1, sample_rank(options, dims[1:]))
        pairs = zip(options, dims[1:], strict=False)
        arrays = [batch_first(each, dim, size, rank) for each, dim in pairs]
        logits = batch_first(logits, dims[0], size, rank + 1)
        return namespace_of(logits).apply(self, logits, *arrays), 0

    def chunked(self, results: Any, logits: Array, *options: Array) -> tuple[Any, Sequence[Array]]:
        rank = len(results.index.shape)
        if parts.known_shape(logits)[:-1] != results.index.shape:
            logits = parts.broadcast(logits, (*results.index.shape, logits.shape[-1]))
        rest = [(x if x is None else parts.with_rank(x, rank), (rank,)) for x in options]
        return jobs.Rows.of(self, (rank,), [(logits, ()), *rest])


@dataclass
class RowGradient(Primitive):
    function: str
    axes: Axes
    ddof: Number
    ignore_index: int | None
    dtype: DType

    name = "row_gradient"
    arrays = "x grad target? largest? rest?"

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        dtype = adapter.dtype(getattr(arguments[-1], "dtype", arguments[-1]))
        return cls(*arguments[5:-1], *[dtype]), arguments[:5]

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.function, self.axes, self.ddof, self.ignore_index, self.dtype

    def extents(self, x: Array, grad: Array, *_: Array) -> Sequence[Any]:
        return list(namespace_of(x).broadcast_shapes(x.shape, grad.shape))

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched:
        rank = sample_rank(arrays, dims)
        moved = [batch_first(x, dim, size, rank) for x, dim in zip(arrays, dims, strict=False)]
        along = replace(self, axes=all_from_end(self.axes, rank))
        return namespace_of(arrays[0]).apply(along, *moved), 0
