"""The operators on sparse matrices. `matrix` is a handle."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold import _core
from monofold._handles import new_handle, plan_of
from monofold._sparse import _SEMIRINGS
from monofold.torch._arithmetic import (
    finite_at,
    fitted,
    number,
    scattered,
    stretched,
    taken,
    times,
    widened,
)
from monofold.torch._folds import Reduction
from monofold.torch._operation import Gradients, Operation, is_intercepted
from monofold.torch._ragged import Planning
from monofold.torch._sequences import InSegments


class PlanMatrix(Planning):
    name = "plan_matrix"
    arguments = (
        "Tensor first, Tensor second, str kind, SymInt[] shape, SymInt nnz, ScalarType dtype, "
        "bool validate"
    )

    def run(self, *arguments: Any) -> Any:
        first, second, kind, shape, nnz, dtype, validate = arguments
        data = torch.empty(nnz, dtype=dtype, device=first.device)
        matrix = _core.CsrMatrix.build(kind, data, first, second, tuple(shape), validate, None)
        if kind == "csr":
            # Other values end the watch on the positions, whose memory the graph may reuse.
            matrix = matrix.with_data(torch.empty_like(data), None)
        return torch.from_numpy(new_handle(matrix))


class MatrixEntries(Operation):
    """Each entry's row and column, and its value in the plan as a `like`, in the first order."""

    name = "matrix_entries"
    arguments = "Tensor matrix, Tensor like, SymInt nnz"
    returns = "(Tensor, Tensor, Tensor)"
    has_handle = True

    def run(self, handle: Tensor, like: Tensor, _: int) -> Any:
        row, column, values = plan_of(handle).built.entries(like)
        return row, column, values.to(like.dtype)

    def describe(self, _: Tensor, like: Tensor, nnz: int) -> Any:
        return tuple(like.new_empty(nnz, dtype=each) for each in (torch.int64,) * 2 + (like.dtype,))


def _positions(handle: Tensor, like: Tensor, nnz: int) -> tuple[Tensor, Tensor]:
    """Kept with the plan, since finding them takes several times as long as a product."""
    if is_intercepted(like):
        return matrix_entries(handle, like, nnz)[:2]  # type: ignore[no-any-return]
    plan = plan_of(handle)
    positions: tuple[Tensor, Tensor] = plan.entries or matrix_entries(handle, like, nnz)[:2]
    if plan.entries is None and not (like.is_cuda and torch.cuda.is_current_stream_capturing()):
        if like.is_cuda:
            torch.cuda.current_stream(like.device).synchronize()  # so that any stream may read them
        plan.entries = positions
    _core.hold(like, positions)  # The matrix may be dropped while a graph or a stream reads them.
    return positions


class Spmv(Operation):
    """`data` takes the place of the plan's values, and `y` is what `beta` multiplies."""

    name = "spmv"
    arguments = (
        "Tensor matrix, Tensor? data, Tensor x, Tensor? y, SymInt rows, SymInt nnz, "
        "bool transposed, Scalar alpha, Scalar beta, str semiring, ScalarType? dtype"
    )
    has_handle = True

    def run(self, handle: Tensor, *arguments: Any) -> Any:
        data, x, y, _, _, transposed, alpha, beta, semiring, dtype = arguments
        plan = plan_of(handle)
        matrix = plan.built
        if data is not None:
            matrix = matrix.with_data(data.contiguous(), None)
        elif plan.has_changed():
            raise ValueError(
                "the matrix's arrays have been replaced or rearranged, which a recorded product "
                "cannot follow: build the CsrMatrix again"
            )
        if transposed:
            matrix = matrix.transposed(None)
        out = None if y is None else y.clone(memory_format=torch.contiguous_format)
        return matrix.multiply(x, alpha, beta, _SEMIRINGS.index(semiring), dtype, out, None)

    def describe(self, _: Tensor, data: Any, x: Tensor, y: Any, rows: int, *rest: Any) -> Any:
        return x.new_empty((rows, *x.shape[1:]), dtype=rest[-1] or x.dtype)

    def unread(self, needed: Any, *arguments: Any) -> Collection[int]:
        if arguments[-2] != "plus_times":
            return (3,)
        # The gradient of each factor reads the other.
        return [3, *(i for i, other in ((1, 2), (2, 1)) if not needed[other])]

    def gradient(self, grads: Any, _: Any, needed: Any, *arguments: Any) -> Gradients:
        handle, data, x, y, _, nnz, transposed, alpha, beta, semiring, _ = arguments
        grad, of_data, of_x = widened(grads[0]), None, None
        of_y = _scaled(beta, grad) if needed[3] else None
        grad = _scaled(alpha, grad)
        like, step = torch.empty(0, dtype=grad.dtype, device=grad.device), -1 if transposed else 1
        if semiring != "plus_times":
            *positions, planned = matrix_entries(handle, like, nnz)
            row, column = positions[::step]
            values, operands = planned if data is None else data, taken(widened(x), column)
            of_data, of_operands = _of_winners(semiring, grad, row, values, operands)
            of_x = scattered(of_operands, column, len(x)) if needed[2] else None
        else:
            if needed[1]:
                row, column = _positions(handle, like, nnz)[::step]
                columns = tuple(range(1, x.ndim))
                of_data = mf.vecdot(taken(widened(x), column), taken(grad, row), columns)
            if needed[2]:
                options = len(x), nnz, not transposed, 1, 0, semiring, None
                of_x = self(handle, data, grad.conj(), None, *options).conj()
        each = zip((None, of_data, of_x, of_y), (handle, data, x, y), needed, strict=True)
        return [fitted(part, tensor) if wanted else None for part, tensor, wanted in each]

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        """With one matrix for all, the samples become columns."""
        handle, data, x, y, rows, *rest = arguments
        if dims[1] is not None or y is not None or x.ndim < 2:
            return super().batched(size, dims, *arguments)
        x = x.movedim(dims[2], 1)
        return self(handle, data, x.flatten(1), y, rows, *rest).view(rows, *x.shape[1:]), 1


def _scaled(factor: complex, grad: Tensor) -> Tensor:
    return grad if factor == 1 else times(number(factor, grad).conj(), grad)


def _of_winners(
    semiring: str, grad: Tensor, row: Tensor, data: Tensor, operands: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of the values and of their operands, which only a row's best entry gets."""
    by_row = mf.Segments.from_ids(row, len(grad), validate=False)
    fold = Reduction(InSegments(operands.shape, by_row, grad.device))
    values = stretched(data.to(grad.dtype).view(-1, *(1,) * (grad.ndim - 1)), operands.shape)
    if semiring == "min_plus":
        of_values = of_operands = fold.collect_best("argmin", values + operands, grad)
    else:
        won = fold.collect_best("argmax", values * operands, grad)
        of_values, of_operands = (won * finite_at(each, won == 0) for each in (operands, values))
    return mf.sum(of_values, tuple(range(1, grad.ndim))), of_operands


plan_matrix, matrix_entries, spmv = PlanMatrix(), MatrixEntries(), Spmv()
