"""Sparse matrices and their products."""

import sys
from typing import Any, Literal, Self

import numpy as np

from monofold import _calls, _core
from monofold._dtypes import as_integers, name_of
from monofold._handles import new_handle, plan_of

Semiring = Literal["plus_times", "min_plus", "max_times"]
_SEMIRINGS = ("plus_times", "min_plus", "max_times")  # in the order of the C++ enumeration

# A format's name, the values, and the two arrays that place them.
_Arrays = tuple[str, Any, Any, Any]


def _arrays_of_tensor(tensor: Any, layout: str) -> _Arrays:
    if layout == "torch.sparse_csr":
        return "csr", tensor.values(), tensor.col_indices(), tensor.crow_indices()
    if layout == "torch.sparse_csc":
        return "csc", tensor.values(), tensor.row_indices(), tensor.ccol_indices()
    if tensor.is_coalesced():
        values = tensor.values()
    elif tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError("matrix requires grad, and so must be coalesced: call its coalesce()")
    else:
        values = tensor._values()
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


def _requires_grad(data: Any) -> bool:
    return bool(getattr(data, "requires_grad", False))


def _is_weights(data: Any) -> bool:
    """A parameter that is frozen now may still be loaded, or trained later."""
    torch = sys.modules.get("torch")
    return _requires_grad(data) or (torch is not None and isinstance(data, torch.nn.Parameter))


def _alias(data: Any) -> Any:
    """A tensor that keeps the memory, even if a module gives its parameter other memory."""
    return data.detach() if hasattr(data, "requires_grad") else data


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

    # That of a plan, whose transpose this matrix may be.
    _handle: Any
    _is_transposed: bool
    # None if the plan has other values than `_data`, so that each product has to put them in.
    _matrix: _core.CsrMatrix | None
    _data: Any
    # Whether `_data` was a model's weights when it was given. They may be frozen after training.
    _has_weights: bool
    # The plan's `indices` and `indptr`, or None if it was converted, and so copies its values.
    _pattern: tuple[Any, Any] | None
    _shape: tuple[int, int]
    _nnz: int
    _dtype: Any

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
        extents: Any = tuple(shape) if isinstance(shape, (list, np.ndarray)) else shape
        arrays = _alias(data), as_integers(first), as_integers(second)
        options = extents, bool(validate), stream
        self._matrix, self._is_transposed, self._has_weights = None, False, False
        if other := _calls.delegate_for(arrays):
            self._handle = other.plan_matrix(kind, *arrays, *options)
            self._shape, self._nnz, self._dtype = tuple(extents), len(data), data.dtype
        else:
            built = _core.CsrMatrix.build(kind, *arrays, *options)
            # SciPy sorts such rows in place in many calls that seem only to read, as in spsolve.
            is_scipys = kind == "csr" and type(matrix).__module__.startswith("scipy.")
            if is_scipys and not matrix.has_canonical_format:
                data = data.copy()
                arrays = data, first.copy(), second.copy()
                built = _core.CsrMatrix.build(kind, *arrays, extents, True, stream)
            self._matrix, self._handle = built, new_handle(built)
            self._shape, self._nnz, self._has_weights = built.shape, built.nnz, _is_weights(data)
            self._dtype = getattr(data, "dtype", built.dtype)
        self._data, self._pattern = data, arrays[1:] if kind == "csr" else None

    def _copy(self) -> Self:
        copy = object.__new__(type(self))
        copy._handle, copy._is_transposed = self._handle, self._is_transposed
        copy._matrix, copy._data, copy._pattern = self._matrix, self._data, self._pattern
        copy._shape, copy._nnz, copy._dtype = self._shape, self._nnz, self._dtype
        copy._has_weights = self._has_weights
        return copy

    def _may_be_stale(self) -> bool:
        """Whether the plan may have other values than `_data`."""
        return self._matrix is None or self._has_weights or _requires_grad(self._data)

    def _data_to_read(self) -> Any:
        """The values, unless products read a copy, which would go stale if they were trained."""
        return self._data if self._pattern is not None or self._may_be_stale() else None

    def _current(self, stream: Any) -> _core.CsrMatrix:
        if self._matrix is not None and not self._may_be_stale():
            return self._matrix
        matrix: _core.CsrMatrix = plan_of(self._handle).built.with_data(self._data, stream)
        return matrix.transposed(stream) if self._is_transposed else matrix

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._shape

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._nnz

    @property
    def dtype(self) -> Any:
        """The type of the values, as their own library spells it."""
        return self._dtype

    @property
    def T(self) -> Self:
        """The transpose, which reads this matrix's values and so sees them change.

        The first use sorts the entries, and waits for that.
        """
        other = self._copy()
        other._is_transposed, other._shape = not self._is_transposed, self._shape[::-1]
        if self._matrix is not None and not _calls.is_traced():
            other._matrix = self._matrix.transposed(None)
        return other

    def packed(self, *, stream: Any = None) -> Self:
        """A transpose with a copy of the values in its own order, whose products are faster."""
        if not self._is_transposed or _calls.delegate_for((self._data,)):
            return self
        other, matrix = self._copy(), self._current(stream).packed(stream)
        other._matrix, other._handle = matrix, new_handle(matrix)
        other._is_transposed, other._pattern = False, None
        return other

    def with_data(self, data: Any, *, stream: Any = None) -> Self:
        """The same entries with other values, in the order of the first. It shares the plan."""
        other = self._copy()
        if _calls.delegate_for((data,)):
            if tuple(data.shape) != (self.nnz,):
                raise ValueError(f"data has shape {tuple(data.shape)}, but must have ({self.nnz},)")
            other._matrix, other._data, other._dtype = None, data, data.dtype
            return other
        matrix = plan_of(self._handle).built.with_data(_alias(data), stream)
        other._handle, other._data, other._has_weights = new_handle(matrix), data, _is_weights(data)
        other._matrix = matrix.transposed(stream) if self._is_transposed else matrix
        other._dtype = getattr(data, "dtype", matrix.dtype)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        shape = self._shape[::-1] if self._is_transposed else self._shape
        if self._pattern is not None:
            return _restore, ((self._data, *self._pattern), shape, self._is_transposed)
        # The arrays that were converted may have changed since.
        row, col, copied = plan_of(self._handle).built.entries(None)
        data = self._data_to_read()
        return _restore, (
            (copied if data is None else data, (row, col)),
            shape,
            self._is_transposed,
        )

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
        """`spmv(self, x)`, after promoting `x` to a type that holds the matrix's."""
        return spmv(self, self._promoted(x))

    def __rmatmul__(self, x: Any) -> Any:
        x = self._promoted(x)
        return spmv(self.T, x.T).T if getattr(x, "ndim", 1) == 2 else spmv(self.T, x)

    matvec = matmat = __matmul__

    def rmatvec(self, x: Any) -> Any:
        """The product of the conjugate transpose."""
        if "complex" in str(self._dtype):
            return (self.T @ self._promoted(x).conj()).conj()
        return self.T @ x

    rmatmat = rmatvec

    def __repr__(self) -> str:
        return f"CsrMatrix(shape={self.shape}, nnz={self.nnz}, dtype={name_of(self.dtype)})"


def _restore(arrays: tuple[Any, ...], shape: tuple[int, int], is_transposed: bool) -> CsrMatrix:
    matrix = CsrMatrix(arrays, shape)
    return matrix.T if is_transposed else matrix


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
    if other := _calls.delegate_for((x, A._data)):
        return other.spmv(A, x, alpha, beta, semiring, dtype, out, stream)
    matrix = A._current(stream)
    return matrix.multiply(x, alpha, beta, _SEMIRINGS.index(semiring), dtype, out, stream)
