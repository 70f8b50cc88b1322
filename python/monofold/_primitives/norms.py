"""The primitives of the norms, and of their gradient's kernel."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import Axes, all_from_end, parse_axes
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
    sample_rank,
)
from monofold.ops import NormGradients


@dataclass
class RmsNorm(Primitive):
    axes: Axes
    eps: Number
    dtype: DType

    name = "rms_norm"
    arrays = "x weight? bias?"

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        *given, axis, eps, dtype = arguments
        arrays = bind_arrays(adapter, cls, given)
        axes = parse_axes(axis, arrays[0].ndim)
        return cls(axes, adapter.number("eps", eps), adapter.dtype(dtype)), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.axes, self.eps, self.dtype

    def extents(self, x: Array, *_: Array) -> Sequence[Any]:
        return list(x.shape)

    def unread(self, *_: Any) -> Collection[int]:
        return (2,)

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        return rowwise.of_norm(self.name, grads[0], arrays, needed, self.axes, self.eps.real)

    def batched(self, size: int, dims: Sequence[Any], x: Array, *weights: Array) -> Batched | None:
        if dims[1] is not None or dims[2] is not None:
            return None
        along = replace(self, axes=all_from_end(self.axes, x.ndim - 1))
        return namespace_of(x).apply(along, x.movedim(dims[0], 0), *weights), 0

    def chunked(self, _: Any, x: Array, *weights: Array) -> tuple[Any, Sequence[Array]]:
        others = tuple(axis for axis in range(x.ndim) if axis not in self.axes)
        return jobs.Rows.of(self, self.axes, [(x, ()), *((each, others) for each in weights)])


class LayerNorm(RmsNorm):
    name = "layer_norm"


@dataclass
class NormGradient(Primitive):
    axes: Axes
    eps: Number
    centres: bool
    wants_weight: bool

    name = "norm_gradient"
    arrays = "grad x weight? bias?"
    result_count = 3

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        *arrays, axes, eps, _, centres, wants_weight = arguments
        return cls(axes, eps, centres, wants_weight), tuple(arrays)

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.axes, self.eps, None, self.centres, self.wants_weight

    def nested(self, results: Sequence[Array]) -> Any:
        return NormGradients(*results)

    def each_extents(self, count: int, *arrays: Array) -> Sequence[Any]:
        grad, _, weight, bias = arrays
        return (
            grad.shape,
            weight.shape if self.wants_weight else [0],
            [0] if bias is None else bias.shape,
        )

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched | None:
        """Each sample has sums of its own."""
        if self.wants_weight or arrays[3] is not None or dims[2] is not None:
            return None
        rank = sample_rank(arrays[:2], dims)
        both = [batch_first(arrays[i], dims[i], size, rank) for i in range(2)]
        grad, x = (stretched(each, (size, *each.shape[1:])) for each in both)
        along = replace(self, axes=all_from_end(self.axes, rank))
        of_x, *empty = namespace_of(x).apply(along, grad, x, *arrays[2:])
        return [of_x, *(each.reshape((size, 0)) for each in empty)], 0
