"""Sparse matrices and their products."""

from typing import Any, Literal, Self

import numpy as np

from monofold import _core
from monofold._dtypes import as_integers

Semiring = Literal["plus_times", "min_plus", "max_times"]
_SEMIRINGS = ("plus_times", "min_plus", "max_times")  # in the order of the C++ enumeration

# A format's name, the values, and the two arrays that place them.
_Arrays = tuple[str, Any, Any, Any]


def _arrays_of_tensor(tensor: Any, layout: str) -> _Arrays:
    if layout == "torch.sparse_csr":
        return "csr", tensor.values(), tensor.col_indices(), tensor.crow_indices()
    if layout == "torch.sparse_csc":
        return "csc", tensor.values(), tensor.row_indices(), tensor.ccol_indices()
    # values() refuses repeated entries, and _values() hides that a gradient is wanted.
    values = tensor._values().detach().requires_grad_(tensor.requires_grad)
    return "coo", values, tensor._indices()[0], tensor._indices()[-1]


def _arrays_of(matrix: Any) -> _Arrays:
    if isinstance(matrix, tuple) and len(matrix) == 3:
        return "csr", *matrix
    is_pair = isinstance(matrix, tuple) and len(matrix) == 2
    if is_pair and hasattr(matrix[1], "__len__") and len(matrix[1]) == 2:
        return "coo", matrix[0], matrix[1][0], matrix[1][1]
    layout = str(getattr(matrix, "layout", None))
    if layout in ("torch.sparse_csr", "torch.sparse_csc", "torch.sparse_coo"):
        return _arrays_of_tensor(matrix, layout)
    kind = getattr(matrix, "format", None)
    if kind in ("csr", "csc"):
        return kind, matrix.data, matrix.indices, matrix.indptr
    if kind == "coo":
        return kind, matrix.data, matrix.row, matrix.col
    raise TypeError(
        "matrix must be a CSR, CSC or COO matrix of SciPy, CuPy or PyTorch, "
        f"(data, indices, indptr) or (data, (row, col)), but is of type {type(matrix).__name__}"
    )


class CsrMatrix:
    """A sparse matrix in compressed sparse row form, checked and planned once.

    `matrix` is a CSR matrix of SciPy, CuPy or PyTorch, or `(data, indices, indptr)` with a `shape`.
    The arrays are not copied: `data` may be changed in place later, but the other two may not. A
    CSC or COO matrix, `(data, (row, col))`, or a SciPy matrix with unsorted or repeated entries is
    copied. On a GPU, building one waits for the stream, unless `validate` is false.

    It serves as the operator of SciPy's and CuPy's iterative solvers.

    >>> A = CsrMatrix(([2.0, 3.0, 4.0], [0, 1, 1], [0, 2, 3]), shape=(2, 2))
    >>> A @ [1.0, 10.0], A.T @ [1.0, 10.0]
    (array([32., 40.]), array([ 2., 43.]))
    """

    ndim = 2
    __array_ufunc__ = None  # so that NumPy leaves `x @ A` to this class

    def __init__(
        self,
        matrix: Any,
        shape: tuple[int, int] | None = None,
        *,
        validate: bool = True,
        stream: Any = None,
    ) -> None:
        kind, data, first, second = _arrays_of(matrix)
        if not isinstance(matrix, tuple):
            if shape is not None and tuple(shape) != tuple(matrix.shape):
                raise ValueError(f"shape is {shape}, but the matrix has {tuple(matrix.shape)}")
            shape = tuple(matrix.shape)
        elif shape is None:
            raise ValueError("shape is needed with a tuple of arrays")
        extents = tuple(shape) if isinstance(shape, list | np.ndarray) else shape
        arrays = data, as_integers(first), as_integers(second)
        self._matrix = _core.CsrMatrix.build(kind, *arrays, extents, bool(validate), stream)
        # SciPy sorts such rows in place in many calls that seem only to read, as in spsolve.
        is_scipys = kind == "csr" and type(matrix).__module__.startswith("scipy.")
        if is_scipys and not matrix.has_canonical_format:
            copies = data.copy(), first.copy(), second.copy()
            self._matrix = _core.CsrMatrix.build(kind, *copies, extents, True, stream)
        self._dtype = getattr(data, "dtype", self._matrix.dtype)

    def _derived(self, matrix: _core.CsrMatrix, dtype: Any) -> Self:
        derived = object.__new__(type(self))
        derived._matrix, derived._dtype = matrix, dtype
        return derived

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

    @property
    def T(self) -> Self:
        """The transpose, which reads this matrix's values and so sees them change.

        The first use sorts the entries, and waits for that.
        """
        return self._derived(self._matrix.transposed(None), self._dtype)

    def packed(self, *, stream: Any = None) -> Self:
        """A transpose with a copy of the values in its own order, whose products are faster."""
        return self._derived(self._matrix.packed(stream), self._dtype)

    def with_data(self, data: Any, *, stream: Any = None) -> Self:
        """The same entries with other values, in the order of the first. It shares the plan."""
        matrix = self._matrix.with_data(data, stream)
        return self._derived(matrix, getattr(data, "dtype", matrix.dtype))

    def _promoted(self, x: Any) -> Any:
        """In a type that holds the matrix's, as solvers expect, if NumPy's rules apply to both."""
        if isinstance(x, list | tuple):
            x = np.asarray(x)
        own, given = self._dtype, getattr(x, "dtype", None)
        if given is own or not isinstance(given, np.dtype) or not isinstance(own, np.dtype | str):
            return x
        try:
            common = np.promote_types(own, given)
        except TypeError:
            return x  # and spmv says what is wrong
        return x if common == given or not given.isnative else x.astype(common)

    def __matmul__(self, x: Any) -> Any:
        return spmv(self, self._promoted(x))

    def __rmatmul__(self, x: Any) -> Any:
        x = self._promoted(x)
        return spmv(self.T, x.T).T if getattr(x, "ndim", 1) == 2 else spmv(self.T, x)

    matvec = matmat = __matmul__

    def rmatvec(self, x: Any) -> Any:
        """The product of the conjugate transpose."""
        if self._matrix.dtype.startswith("complex"):
            return (self.T @ self._promoted(x).conj()).conj()
        return self.T @ x

    rmatmat = rmatvec

    def __repr__(self) -> str:
        return f"CsrMatrix(shape={self.shape}, nnz={self.nnz}, dtype={self._matrix.dtype})"


def spmv(
    A: CsrMatrix,
    x: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    semiring: Semiring = "plus_times",
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`alpha * (A @ x) + beta * out`, with each row's products summed in their stored order.

    `x` is a vector, or has a column for each product. It has the matrix's type or one that holds
    it, and so has the result; `dtype=float32` keeps that of a 16-bit `x` wide. `out` is needed, and
    read, only if `beta` is not 0. The other semirings take no `alpha` or `beta`.

    >>> roads = CsrMatrix(([4.0, 1.0], ([0, 0], [0, 1])), shape=(2, 2))
    >>> spmv(roads, [0.0, 2.0], semiring="min_plus")
    array([ 3., inf])
    """
    if not isinstance(A, CsrMatrix):
        raise TypeError(f"A must be a monofold.CsrMatrix, but is of type {type(A).__name__}")
    if semiring not in _SEMIRINGS:
        raise ValueError(f"semiring must be one of {', '.join(_SEMIRINGS)}; got {semiring!r}")
    if other := _core.delegate_for((x,)):
        return other.spmv(A, x, alpha, beta, semiring, dtype, out, stream)
    return A._matrix.multiply(x, alpha, beta, _SEMIRINGS.index(semiring), dtype, out, stream)
