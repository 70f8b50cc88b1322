"""Sparse matrices and their products."""

import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from monofold import _core
from monofold._arrays import matrices
from monofold._arrays.adapter import Adapter
from monofold._arrays.dtypes import as_integers, name_of
from monofold._arrays.handles import new_handle, plan_of
from monofold._calls import adapter_for, is_traced

__all__ = ["CsrMatrix", "spmv"]

Semiring = Literal["plus_times", "min_plus", "max_times"]


def _requires_grad(data: Any) -> bool:
    return bool(getattr(data, "requires_grad", False))


def _is_weights(data: Any) -> bool:
    """A parameter that is frozen now may still be loaded, or trained later."""
    torch = sys.modules.get("torch")
    return _requires_grad(data) or (torch is not None and isinstance(data, torch.nn.Parameter))


def _alias(data: Any) -> Any:
    """A tensor that keeps the memory, even if a module gives its parameter other memory."""
    return data.detach() if hasattr(data, "requires_grad") else data


def _safe_from_donation(data: Any, stream: Any) -> Any:
    """JAX deletes an array that is donated. A sum over no axes copies it, in any 64-bit mode."""
    if not hasattr(data, "is_deleted") or adapter_for((data,)):
        return data
    return _core.reduce(data, "sum", data.dtype, (), False, None, stream, None)


@dataclass
class _Source:
    """Another library's CSR matrix, which is followed."""

    matrix: Any
    validate: bool
    has_changed: Callable[[], bool]
    # What was last built from it, by whether it is transposed. These have no source.
    latest: "dict[bool, CsrMatrix]"


class CsrMatrix:
    """A sparse matrix in compressed sparse row form, checked and planned once.

    `matrix` is a CSR matrix of SciPy, CuPy or PyTorch, or `(data, indices, indptr)` with a `shape`.
    The positions are copied, and the values are not: products see `data` change in place. A CSR
    matrix is planned again whenever its arrays have been replaced or rearranged. One of another
    format, or `(data, (row, col))`, is copied whole. On a GPU, building one waits for the stream,
    unless `validate` is false.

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
    # Whether the plan has sorted the entries, and so has a copy of the values.
    _is_converted: bool
    _source: _Source | None
    # Of a matrix that is planned only when a traced program runs.
    _adapter: Adapter | None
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
        kind, data, first, second = matrices.arrays_of(matrix)
        if not isinstance(matrix, tuple):
            if shape is not None and tuple(shape) != tuple(matrix.shape):
                raise ValueError(f"shape is {shape}, but the matrix has {tuple(matrix.shape)}")
            shape = tuple(matrix.shape)
        elif shape is None:
            raise ValueError("shape is needed with a tuple of arrays")
        extents: Any = tuple(shape) if isinstance(shape, (list, np.ndarray)) else shape
        data = _safe_from_donation(data, stream)
        arrays = _alias(data), as_integers(first), as_integers(second)
        options = extents, bool(validate), stream
        self._matrix, self._is_transposed, self._has_weights = None, False, False
        self._data, self._is_converted, self._source = data, kind != "csr", None
        self._adapter = None
        if adapter := adapter_for(arrays):
            self._handle = adapter.plan_matrix(kind, *arrays, *options)
            if adapter.plans_late:
                self._adapter, data = adapter, adapter.array("data", data)
            self._shape, self._nnz, self._dtype = tuple(extents), len(data), data.dtype
        else:
            built = _core.CsrMatrix.build(kind, *arrays, *options)
            self._matrix, self._handle = built, new_handle(built)
            self._shape, self._nnz, self._has_weights = built.shape, built.nnz, _is_weights(data)
            self._dtype = getattr(data, "dtype", built.dtype)
            plan = plan_of(self._handle)
            if kind == "csr" and all(isinstance(each, np.ndarray) for each in (first, second)):
                plan.given = weakref.ref(first), weakref.ref(second)
            if kind == "csr" and not isinstance(matrix, tuple):
                plan.has_changed = matrices.watch(matrix, built, validate)
                self._source = _Source(matrix, validate, plan.has_changed, {False: self._copy()})

    def _copy(self) -> Self:
        copy = object.__new__(type(self))
        copy._handle, copy._is_transposed = self._handle, self._is_transposed
        copy._matrix, copy._data, copy._source = self._matrix, self._data, self._source
        copy._shape, copy._nnz, copy._dtype = self._shape, self._nnz, self._dtype
        copy._has_weights, copy._is_converted = self._has_weights, self._is_converted
        copy._adapter = self._adapter
        return copy

    __copy__ = _copy

    def _latest(self, stream: Any = None) -> "CsrMatrix":
        """This matrix, or if it has a source, one of what that holds now."""
        source = self._source
        if source is None or is_traced():
            return self
        if source.has_changed():
            fresh = CsrMatrix(source.matrix, validate=source.validate, stream=stream)._source
            assert fresh is not None
            source.latest, source.has_changed = fresh.latest, fresh.has_changed
        latest = source.latest
        if self._is_transposed not in latest:
            latest[True] = latest[False].T
        return latest[self._is_transposed]

    def _may_be_stale(self) -> bool:
        """Whether the plan may have other values than `_data`."""
        return self._matrix is None or self._has_weights or _requires_grad(self._data)

    def _data_to_read(self) -> Any:
        """The values, unless products read a copy, which would go stale if they were trained."""
        return self._data if not self._is_converted or self._may_be_stale() else None

    def _current(self, stream: Any) -> _core.CsrMatrix:
        # As `_may_be_stale`, without the calls that a small product would feel.
        is_fixed = not (self._has_weights or getattr(self._data, "requires_grad", False))
        if is_fixed and self._matrix is not None:
            return self._matrix
        matrix: _core.CsrMatrix = plan_of(self._handle).built.with_data(self._data, stream)
        return matrix.transposed(stream) if self._is_transposed else matrix

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._latest()._shape

    @property
    def nnz(self) -> int:
        """The number of stored entries."""
        return self._latest()._nnz

    @property
    def dtype(self) -> Any:
        """The type of the values, as their own library spells it."""
        return self._latest()._dtype

    @property
    def T(self) -> Self:
        """The transpose, which reads this matrix's values and so sees them change.

        The first use sorts the entries, and waits for that.
        """
        other = self._copy()
        other._is_transposed, other._shape = not self._is_transposed, self._shape[::-1]
        if self._matrix is not None and not is_traced():
            other._matrix = self._matrix.transposed(None)
        return other

    def packed(self, *, stream: Any = None) -> "CsrMatrix":
        """A transpose with a copy of the values in its own order, whose products are faster."""
        if not self._is_transposed or self._adapter or adapter_for((self._data,)):
            return self
        other = self._latest(stream)._copy()
        matrix = other._current(stream).packed(stream)
        other._matrix, other._handle = matrix, new_handle(matrix)
        other._is_transposed, other._is_converted, other._source = False, True, None
        return other

    def with_data(self, data: Any, *, stream: Any = None) -> Self:
        """The entries as first planned, with other values in that order. It shares the plan."""
        other = self._copy()
        other._source = None
        if self._adapter or adapter_for((data,)):
            if tuple(data.shape) != (shape := (self._nnz,)):
                raise ValueError(f"data has shape {tuple(data.shape)}, but must have {shape}")
            other._matrix, other._data, other._dtype = None, data, data.dtype
            return other
        data = _safe_from_donation(data, stream)
        matrix = plan_of(self._handle).built.with_data(_alias(data), stream)
        other._handle, other._data, other._has_weights = new_handle(matrix), data, _is_weights(data)
        other._matrix = matrix.transposed(stream) if self._is_transposed else matrix
        other._dtype = getattr(data, "dtype", matrix.dtype)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        if (latest := self._latest()) is not self:
            return latest.__reduce__()
        shape = self._shape[::-1] if self._is_transposed else self._shape
        plan = plan_of(self._handle)
        if not self._is_converted:
            return _restore, ((self._data, *matrices.positions(plan)), shape, self._is_transposed)
        # The arrays that were converted may have changed since.
        row, col, copied = plan.built.entries(None)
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
        if common == given:
            return x
        jax = sys.modules["jax"] if hasattr(x, "aval") else None
        if jax is None or jax.dtypes.canonicalize_dtype(own) == own:
            return x.astype(common)
        with jax.enable_x64(True):  # or JAX would narrow the type to one that is too small
            return x.astype(common)

    def __matmul__(self, x: Any) -> Any:
        """`spmv(self, x)`, after promoting `x` to a type that holds the matrix's."""
        A = self if self._source is None else self._latest()
        return spmv(A, A._promoted(x))

    def __rmatmul__(self, x: Any) -> Any:
        A = self._latest().T
        x = A._promoted(x)
        return spmv(A, x.T).T if getattr(x, "ndim", 1) == 2 else spmv(A, x)

    matvec = matmat = __matmul__

    def rmatvec(self, x: Any) -> Any:
        """The product of the conjugate transpose."""
        A = self._latest().T
        return (A @ A._promoted(x).conj()).conj() if "complex" in str(A._dtype) else A @ x

    rmatmat = rmatvec

    def __repr__(self) -> str:
        return f"CsrMatrix(shape={self.shape}, nnz={self.nnz}, dtype={name_of(self.dtype)})"


def _restore(arrays: tuple[Any, ...], shape: tuple[int, int], is_transposed: bool) -> CsrMatrix:
    matrix = CsrMatrix(arrays, shape)
    return matrix.T if is_transposed else matrix


def _under_autocast(A: CsrMatrix, x: Any, stream: Any) -> tuple[CsrMatrix, Any]:
    """Where a 16-bit tensor does not hold the matrix's type, both get that of autocast."""
    torch, device = sys.modules["torch"], x.device.type
    is_narrow = x.dtype in (torch.float16, torch.bfloat16) and device in ("cpu", "cuda")
    if not is_narrow or not torch.is_autocast_enabled(device):
        return A, x
    own, given = (str(each).removeprefix("torch.") for each in (A._dtype, x.dtype))
    if own == given or own not in ("float16", "bfloat16", "float32"):
        return A, x
    data, dtype = A._data_to_read(), torch.get_autocast_dtype(device)
    if data is not None or is_traced():
        values = torch.as_tensor(A._data if data is None else data)
        return A.with_data(values.to(dtype), stream=stream), x.to(dtype)
    plan, key = plan_of(A._handle), (dtype, A._is_transposed)
    cast = plan.casts.get(key) or A.with_data(plan.built.entries(x)[2].to(dtype), stream=stream)
    if not (x.is_cuda and torch.cuda.is_current_stream_capturing()):
        plan.casts[key] = cast
    return cast, x.to(dtype)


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
    if A._source is not None:
        A = A._latest(stream)
    if hasattr(x, "requires_grad") and x.dtype is not A._dtype:
        A, x = _under_autocast(A, x, stream)
    if adapter := A._adapter or adapter_for((x, A._data)):
        given = A, A._data_to_read(), out
        return adapter.call("spmv", x, given, alpha, beta, semiring, dtype, out, stream, None)
    return _core.spmv(x, A._current(stream), alpha, beta, semiring, dtype, out, stream, None)
