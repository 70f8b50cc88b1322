"""Other libraries' sparse matrices: their arrays, and the signs that those have changed."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from monofold import _core
from monofold._arrays.handles import Plan

# A format's name, the values, and the two arrays that place them.
Arrays = tuple[str, Any, Any, Any]


def _in_use(data: Any, indices: Any, indptr: Any) -> tuple[Any, Any, Any]:
    """Pruning a SciPy matrix leaves spare entries in other matrices of the same arrays."""
    is_on_host = isinstance(indptr, np.ndarray) or getattr(indptr, "is_cpu", False)
    if is_on_host and indptr.ndim == 1 and 0 <= (nnz := int(indptr[-1])) < len(data):
        return data[:nnz], indices[:nnz], indptr
    return data, indices, indptr


def _arrays_of_tensor(tensor: Any, layout: str) -> Arrays:
    if layout == "torch.sparse_csr":
        return "csr", *_in_use(tensor.values(), tensor.col_indices(), tensor.crow_indices())
    if layout == "torch.sparse_csc":
        return "csc", tensor.values(), tensor.row_indices(), tensor.ccol_indices()
    if layout != "torch.sparse_coo":
        tensor = tensor.to_sparse_coo().coalesce()
    if tensor.is_coalesced():
        values = tensor.values()
    elif tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError("matrix requires grad, and so must be coalesced: call its coalesce()")
    else:
        values = tensor._values()
    return "coo", values, tensor._indices()[0], tensor._indices()[-1]


def arrays_of(matrix: Any) -> Arrays:
    if isinstance(matrix, tuple) and len(matrix) == 3:
        return "csr", *matrix
    is_pair = isinstance(matrix, tuple) and len(matrix) == 2
    if is_pair and hasattr(matrix[1], "__len__") and len(matrix[1]) == 2:
        return "coo", matrix[0], matrix[1][0], matrix[1][1]
    if (layout := str(getattr(matrix, "layout", None))).startswith("torch.sparse_"):
        kind, values, first, second = _arrays_of_tensor(matrix, layout)
        # torch.compile fails on a view of a sparse tensor.
        return kind, values if values.requires_grad else values.detach(), first, second
    if (kind := getattr(matrix, "format", "")) in ("csr", "csc"):
        return kind, *_in_use(matrix.data, matrix.indices, matrix.indptr)
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        return "coo", entries.data, entries.row, entries.col
    raise TypeError(
        "matrix must be a sparse matrix of SciPy, CuPy or PyTorch, "
        f"(data, indices, indptr) or (data, (row, col)), but is of type {type(matrix).__name__}"
    )


def check_unmoved(plan: Plan) -> None:
    if plan.built.is_rearranged():
        raise ValueError("the matrix's arrays have been sorted or pruned in place: build it again")


def positions(plan: Plan) -> Any:
    """The `indices` and `indptr` to pickle.

    The caller's own are preferred. A SciPy matrix in the same pickle will share the values, and
    only through these will its sorting them be noticed.
    """
    check_unmoved(plan)
    given: Any = tuple(each() for each in plan.given)
    own = plan.built.positions()
    return given if given and all(map(np.array_equal, given, own)) else own


def watch(matrix: Any, plan: _core.CsrMatrix, may_wait: bool) -> Callable[[], bool]:
    """A quick test of whether a CSR matrix's arrays have been replaced or rearranged."""
    if hasattr(matrix, "crow_indices"):
        return _watch_tensor(matrix, plan)
    data, indices, indptr, shape = matrix.data, matrix.indices, matrix.indptr, matrix.shape
    is_cupys = type(matrix).__module__.startswith("cupyx.")
    is_rearranged = _watch_cupy(matrix, may_wait) if is_cupys else plan.is_rearranged
    return lambda: (
        matrix.data is not data
        or matrix.indices is not indices
        or matrix.indptr is not indptr
        or matrix.shape != shape
        or is_rearranged()
    )


def _watch_cupy(matrix: Any, may_wait: bool) -> Callable[[], bool]:
    # CuPy makes new arrays for every change but a sort. Its public flag may wait for the GPU.
    flag = "_has_sorted_indices"
    was_sorted = matrix.has_sorted_indices if may_wait else getattr(matrix, flag, False)
    return bool if was_sorted else lambda: getattr(matrix, flag, False)


def _watch_tensor(tensor: Any, plan: _core.CsrMatrix) -> Callable[[], bool]:
    """PyTorch counts the changes to a tensor, be they to its values or to its positions."""
    if tensor.is_inference():
        return plan.is_rearranged
    torch, version = sys.modules["torch"], tensor._version

    def is_rearranged() -> bool:
        nonlocal version
        if tensor._version == version:
            return plan.is_rearranged()  # by SciPy, in memory that the two share
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
            return False
        pairs = zip(plan.positions(), (tensor.col_indices(), tensor.crow_indices()), strict=True)
        if not all(torch.equal(own.to(theirs), theirs) for own, theirs in pairs):
            return True
        version = tensor._version
        return False

    return is_rearranged
