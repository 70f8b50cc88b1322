"""The primitives of matmul and of attention."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._distributed import jobs
from monofold._gradients import products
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


def _stack_shape(*arrays: Array) -> list[Any]:
    return list(namespace_of(arrays[0]).broadcast_shapes(*[x.shape[:-2] for x in arrays]))


@dataclass
class Matmul(Primitive):
    dtype: DType

    name = "matmul"
    arrays = "a b"

    @classmethod
    def bind(cls, adapter: Adapter, a: Any, b: Any, dtype: Any) -> Bound:
        return cls(adapter.dtype(dtype)), bind_arrays(adapter, cls, (a, b))

    def arguments(self, a: Array, b: Array) -> tuple[Any, ...]:
        return a, b, self.dtype

    def extents(self, a: Array, b: Array) -> Sequence[Any]:
        return [*_stack_shape(a, b), *a.shape[-2:-1], *b.shape[1:][-1:]]

    def unread(self, needed: Any, *_: Array) -> Collection[int]:
        return [i for i in range(2) if not needed[1 - i]]

    def gradient(self, grads: Gradients, _: Any, needed: Any, a: Array, b: Array) -> Gradients:
        return products.of_matmul(grads[0], needed, a, b)

    def batched(self, size: int, dims: Sequence[Any], a: Array, b: Array) -> Batched:
        is_row, is_column = (sample_rank([x], [d]) == 1 for x, d in zip((a, b), dims, strict=False))
        rank = max(sample_rank((a, b), dims), 2)
        b = batch_first(b[..., None] if is_column else b, dims[1], size, rank)
        (result,) = namespace_of(a).apply(self, batch_first(a, dims[0], size, rank), b)
        result = result.select(-2, 0) if is_row else result
        return [result.select(-1, 0) if is_column else result], 0

    def chunked(self, _: Any, a: Array, b: Array) -> tuple[Any, Sequence[Array]]:
        """Both get the result's axes, and then the one that is summed."""
        rows = a if b.ndim == 1 else a[..., None, :]
        columns = b if b.ndim == 1 else b.swapaxes(-1, -2)
        if a.ndim > 1 and b.ndim > 1:
            columns = columns[..., None, :, :]
        arrays = parts.with_one_rank([rows, columns])
        return jobs.Products(self, (arrays[0].ndim - 1,), a.ndim > 1, b.ndim > 1), arrays


@dataclass
class Attention(Primitive):
    scale: Number
    is_causal: bool

    name = "attention"
    arrays = "q k v mask?"

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        *given, scale, is_causal = arguments
        return cls(adapter.number("scale", scale), is_causal), bind_arrays(adapter, cls, given)

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.scale, self.is_causal

    def extents(self, q: Array, k: Array, v: Array, _: Array) -> Sequence[Any]:
        return [*_stack_shape(q, k, v), q.shape[-2], v.shape[-1]]

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arrays: Array) -> Gradients:
        return products.of_attention(grads[0], needed, arrays, self.scale.real, self.is_causal)

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched:
        rank = sample_rank(arrays, dims)
        q, *rest = (batch_first(x, d, size, rank) for x, d in zip(arrays, dims, strict=False))
        return namespace_of(q).apply(self, stretched(q, (size, *q.shape[1:])), *rest), 0
