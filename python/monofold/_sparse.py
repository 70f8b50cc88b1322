"""Sparse matrices and their products."""

import numbers
from typing import Any

from monofold import _core


def _arrays_of(matrix: Any) -> tuple[Any, Any, Any]:
    if str(getattr(matrix, "layout", None)) == "torch.sparse_csr":
        return matrix.values(), matrix.col_indices(), matrix.crow_indices()
    if getattr(matrix, "format", None) == "csr":
        return matrix.data, matrix.indices, matrix.indptr
    raise TypeError(
        "matrix must be a CSR matrix of SciPy, CuPy or PyTorch, or (data, indices, indptr), "
        f"but is of type {type(matrix).__name__}"
    )


class CsrMatrix:
    """A sparse matrix in compressed sparse row form, checked and planned once.

    `matrix` is a CSR matrix of SciPy, CuPy or PyTorch, or `(data, indices, indptr)` with a `shape`.
    The arrays are not copied: `data` may be changed in place later, but the other two may not. On a
    GPU, building one waits for the stream.

    >>> A = CsrMatrix(([2.0, 3.0, 4.0], [0, 1, 1], [0, 2, 3]), shape=(2, 2))
    >>> A @ [1.0, 10.0]
    array([32., 40.])
    """

    def __init__(
        self, matrix: Any, shape: tuple[int, int] | None = None, *, stream: Any = None
    ) -> None:
        if isinstance(matrix, tuple) and len(matrix) == 3:
            if shape is None:
                raise ValueError("shape is needed with (data, indices, indptr)")
            data, indices, indptr = matrix
        else:
            data, indices, indptr = _arrays_of(matrix)
            if shape is not None and tuple(shape) != tuple(matrix.shape):
                raise ValueError(f"shape is {shape}, but the matrix has {tuple(matrix.shape)}")
            shape = tuple(matrix.shape)
        extents = tuple(shape) if isinstance(shape, list) else shape
        self._matrix = _core.CsrMatrix(data, indices, indptr, extents, stream)
        self._dtype = getattr(data, "dtype", self._matrix.dtype)

    @property
    def shape(self) -> tuple[int, int]:
        return self._matrix.shape

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._matrix.nnz

    @property
    def dtype(self) -> Any:
        """The type of the values, as their own library spells it."""
        return self._dtype

    def __matmul__(self, x: Any) -> Any:
        return spmv(self, x)

    def __repr__(self) -> str:
        return f"CsrMatrix(shape={self.shape}, nnz={self.nnz}, dtype={self._matrix.dtype})"


def _real(name: str, value: Any) -> float:
    if type(value) not in (int, float) and not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, but is of type {type(value).__name__}")
    return float(value)


def spmv(
    A: CsrMatrix, x: Any, *, alpha: float = 1, beta: float = 0, out: Any = None, stream: Any = None
) -> Any:
    """`alpha * (A @ x) + beta * out`, with each row's products summed in their stored order.

    `x` has the type of the matrix's values. `out` is needed, and read, only if `beta` is not 0.
    """
    if not isinstance(A, CsrMatrix):
        raise TypeError(f"A must be a monofold.CsrMatrix, but is of type {type(A).__name__}")
    alpha, beta = _real("alpha", alpha), _real("beta", beta)
    if beta != 0 and out is None:
        raise ValueError("beta is not 0, so out is needed")
    return A._matrix.multiply(x, alpha, beta, out, stream)
