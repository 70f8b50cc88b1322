"""The primitives of sparse products."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from monofold import _core
from monofold._arrays.adapter import Adapter
from monofold._arrays.handles import plan_of
from monofold._gradients.arithmetic import (
    finite_at,
    fitted,
    number,
    scattered,
    stretched,
    summed,
    times,
    widened,
)
from monofold._gradients.folds import Reduction
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import InSegments
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Extent,
    Gradients,
    Number,
    Primitive,
)


@dataclass
class Matrix:
    """The descriptor's argument, before a plan has been found for the handle."""

    handle: Any
    data: Array
    is_transposed: bool

    @property
    def shape(self) -> Any:
        return self.handle.shape[:: -1 if self.is_transposed else 1]

    @property
    def dtype(self) -> Any:
        return self.data.dtype


@dataclass
class Spmv(Primitive):
    """`data` takes the place of the plan's values, and `y` is what `beta` multiplies."""

    rows: Extent
    nnz: Extent
    transposed: bool
    alpha: Number
    beta: Number
    semiring: str
    dtype: DType

    name = "spmv"
    arrays = "matrix data? x y?"
    has_plan = True

    @classmethod
    def bind(cls, adapter: Adapter, x: Any, given: Any, *arguments: Any) -> Bound:
        """In the place of a plan, it is given a CsrMatrix, its values and `out`."""
        (A, _, out), (alpha, beta, semiring, dtype) = given, arguments
        alpha, beta = adapter.number("alpha", alpha), adapter.number("beta", beta)
        handle, data = adapter.matrix(A)
        y = None if beta == 0 or out is None else adapter.array("out", out)
        options = A._is_transposed, alpha, beta, semiring, adapter.dtype(dtype)
        return cls(A._shape[0], A._nnz, *options), (handle, data, adapter.array("x", x, data), y)

    def arguments(self, handle: Any, data: Array, x: Array, _: Array) -> tuple[Any, ...]:
        matrix = Matrix(handle, data, self.transposed)
        return x, matrix, self.alpha, self.beta, self.semiring, self.dtype

    def run(self, handle: Array, data: Array, x: Array, y: Array) -> Any:
        plan = plan_of(handle)
        matrix = plan.built
        if data is not None:
            matrix = matrix.with_data(data.contiguous(), None)
        elif plan.has_changed():
            raise ValueError(
                "the matrix's arrays have been replaced or rearranged, which a recorded product "
                "cannot follow: build the CsrMatrix again"
            )
        if self.transposed:
            matrix = matrix.transposed(None)
        out = None if y is None else y.new_empty(y.shape).copy_(y)
        options = self.alpha, self.beta, self.semiring, self.dtype
        return _core.spmv(x, matrix, *options, out, None, None)

    def extents(self, _: Array, data: Array, x: Array, y: Array) -> Sequence[Any]:
        return self.rows, *x.shape[1:]

    def unread(self, needed: Sequence[bool], *_: Array) -> Collection[int]:
        if self.semiring != "plus_times":
            return (3,)
        # The gradient of each factor reads the other.
        return [3, *(i for i, other in ((1, 2), (2, 1)) if not needed[other])]

    def gradient(self, grads: Any, _: Any, needed: Any, *arrays: Array) -> Gradients:
        handle, data, x, _ = arrays
        grad, of_data, of_x = widened(grads[0]), None, None
        of_y = _scaled(self.beta, grad) if needed[3] else None
        grad = _scaled(self.alpha, grad)
        xp, step = namespace_of(grad), -1 if self.transposed else 1
        if self.semiring != "plus_times":
            *positions, planned = xp.entries(handle, grad, self.nnz)
            row, column = positions[::step]
            values, operands = planned if data is None else data, xp.taken(widened(x), column)
            of_data, of_operands = self._of_winners(grad, row, values, operands)
            of_x = scattered(of_operands, column, len(x)) if needed[2] else None
        else:
            if needed[1]:
                row, column = xp.positions(handle, grad, self.nnz)[::step]
                of_data = _sampled(widened(x), grad, column, row)
            if needed[2]:
                back = Spmv(len(x), self.nnz, not self.transposed, 1, 0, self.semiring, None)
                of_x = xp.apply(back, handle, data, grad.conj(), None)[0].conj()
        each = zip((None, of_data, of_x, of_y), arrays, needed, strict=True)
        return [fitted(part, array) if wanted else None for part, array, wanted in each]

    def _of_winners(
        self, grad: Array, row: Array, data: Array, operands: Array
    ) -> tuple[Array, Array]:
        """The gradients of the values and of their operands, which only a row's best entry gets."""
        by_row = namespace_of(grad).segments_from_ids(row, len(grad))
        fold = Reduction(InSegments(operands.shape, by_row, grad))
        column = data.to(grad.dtype).reshape((len(data), *(1,) * (grad.ndim - 1)))
        values = stretched(column, operands.shape)
        if self.semiring == "min_plus":
            of_values = of_operands = fold.collect_best("argmin", values + operands, grad)
        else:
            won = fold.collect_best("argmax", values * operands, grad)
            of_values, of_operands = (
                won * finite_at(each, won == 0) for each in (operands, values)
            )
        return summed(of_values, tuple(range(1, grad.ndim))), of_operands

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched | None:
        """With one matrix for all, the samples become columns."""
        handle, data, x, y = arrays
        if dims[0] is not None or dims[1] is not None or y is not None or x.ndim < 2:
            return None
        x = x.movedim(dims[2], 1)
        (product,) = namespace_of(x).apply(self, handle, data, x.flatten(1), y)
        return [product.reshape((self.rows, *x.shape[1:]))], 1


@dataclass
class SampledVecdot(Primitive):
    """`vecdot(x[x_rows], y[y_rows])` without those two copies."""

    name = "sampled_vecdot"
    arrays = "x y x_rows y_rows"

    @classmethod
    def bind(cls, _: Adapter, *arrays: Any) -> Bound:
        return cls(), arrays

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return arrays

    def extents(self, *arrays: Array) -> Sequence[Any]:
        return arrays[2].shape  # type: ignore[no-any-return]

    def gradient(self, grads: Any, _: Any, needed: Any, *arrays: Array) -> Gradients:
        (x, y, x_rows, y_rows), grad = arrays, grads[0][:, None]

        def through(factor: Array, other: Array, others: Array, rows: Array, count: int) -> Array:
            taken = namespace_of(grad).taken(other, others)
            terms = times(stretched(factor, taken.shape), finite_at(taken, factor == 0))
            return scattered(terms, rows, count)

        of_x = through(grad.conj(), y, y_rows, x_rows, len(x)) if needed[0] else None
        of_y = through(grad, x, x_rows, y_rows, len(y)) if needed[1] else None
        return of_x, of_y, None, None


def _sampled(x: Array, y: Array, x_rows: Array, y_rows: Array) -> Array:
    if (width := math.prod(x.shape[1:])) == 0:
        return x.new_zeros(x_rows.shape)
    matrices = x.reshape((len(x), width)), y.reshape((len(y), width))
    return namespace_of(x).apply(SampledVecdot(), *matrices, x_rows, y_rows)[0]


def _scaled(factor: complex, grad: Array) -> Array:
    return grad if factor == 1 else times(number(factor, grad).conj(), grad)
