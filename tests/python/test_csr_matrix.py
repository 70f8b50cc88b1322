"""Building a CsrMatrix: what it takes, and what it refuses."""

import gc
import re

import monofold as mf
import numpy as np
import pytest
import scipy.sparse
from support import inputs, marks, sparse
from support.checks import assert_same_bits

X = inputs.values(50)


def small_matrix():
    """Twelve rows of four entries."""
    return sparse.with_row_lengths([4] * 12, 50)


def from_scipy(kind=scipy.sparse.csr_array):
    dense = inputs.values((30, 50))
    matrix = kind(np.where(dense > 0.5, dense, 0))
    return matrix, sparse.HostCsr(matrix.data, matrix.indices, matrix.indptr, matrix.shape)


def assert_multiplies_like(backend, matrix, host):
    assert (matrix.shape, matrix.nnz) == (host.shape, len(host.data))
    assert_same_bits(backend.get(matrix @ backend.put(X)), sparse.product(host, X))


def test_from_arrays_that_only_the_matrix_keeps_alive(backend):
    host = small_matrix()
    matrix = host.on(backend)
    gc.collect(0)
    # These would land in the arrays' memory, had it been freed.
    litter = [backend.put(np.zeros_like(array)) for array in host[:3]]
    assert matrix.dtype == litter[0].dtype
    assert_multiplies_like(backend, matrix, host)


@marks.on("numpy")
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_from_scipy(backend, kind):
    matrix, host = from_scipy(kind)
    assert_multiplies_like(backend, mf.CsrMatrix(matrix), host)


@marks.on("cupy")
def test_from_cupyx(backend):
    import cupyx.scipy.sparse

    matrix, host = from_scipy(scipy.sparse.csr_matrix)
    assert_multiplies_like(backend, mf.CsrMatrix(cupyx.scipy.sparse.csr_matrix(matrix)), host)


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
def test_from_torch(backend):
    matrix, host = from_scipy()
    tensor = backend.torch.from_numpy(matrix.toarray()).to_sparse_csr().to(backend.device)
    assert_multiplies_like(backend, mf.CsrMatrix(tensor), host)


@pytest.mark.parametrize(
    ("array", "changes", "position"),
    [
        ("indices", {17: 50}, 17),
        ("indices", {0: -1}, 0),
        ("indices", {47: 2**31 - 1}, 47),
        ("indices", {40: 99, 17: -5, 18: 50}, 17),
        ("indptr", {0: 1}, 0),
        ("indptr", {3: 7}, 3),
        ("indptr", {3: -1, 9: 0}, 3),
        ("indptr", {12: 47}, 12),
        ("indptr", {12: 49}, 12),
        ("indptr", {11: 2**30, 12: 2**30}, 11),
    ],
    ids=str,
)
def test_the_first_bad_position_is_named(backend, array, changes, position):
    matrix = small_matrix()
    getattr(matrix, array)[list(changes)] = list(changes.values())
    with pytest.raises(ValueError, match=re.escape(f"{array}[{position}]")):
        matrix.on(backend)


@marks.sweep
@pytest.mark.parametrize(("dtype", "column"), [("uint32", 2**32 - 1), ("int64", 2**32 + 1)])
def test_a_column_is_checked_at_its_full_width(backend, dtype, column):
    matrix = small_matrix().with_index_types(dtype, dtype)
    matrix.indices[17] = column
    with pytest.raises(ValueError, match=re.escape("indices[17]")):
        matrix.on(backend)


@marks.sweep
def test_the_first_of_many_bad_columns_in_a_large_matrix(backend):
    matrix = sparse.with_row_lengths([10] * 7000)
    matrix.indices[33_333::7] = 1000
    with pytest.raises(ValueError, match=re.escape("indices[33333]")):
        matrix.on(backend)


@pytest.mark.parametrize(
    ("field", "spoil", "error"),
    [
        ("indices", lambda array: array[:-1], ValueError),
        ("indptr", lambda array: array[:-1], ValueError),
        ("data", lambda array: array.reshape(-1, 1), ValueError),
        ("shape", lambda shape: (shape[0], -1), ValueError),
        ("indices", lambda array: array.astype(np.float32), TypeError),
        ("indptr", lambda array: array.astype(np.int16), TypeError),
    ],
)
def test_a_wrong_length_or_type_is_named(backend, field, spoil, error):
    matrix = small_matrix()
    with pytest.raises(error, match=field):
        matrix._replace(**{field: spoil(getattr(matrix, field))}).on(backend)


@marks.writable
@pytest.mark.parametrize(
    ("x", "error"),
    [(X[:-1], ValueError), (np.append(X, X), ValueError), (X.astype(np.float16), TypeError)],
    ids=["short", "long", "float16"],
)
def test_a_wrong_vector_is_refused(backend, x, error):
    out = backend.put(np.full(12, 7, np.float32))
    with pytest.raises(error, match=r"\bx\b"):
        mf.spmv(small_matrix().on(backend), backend.put(x), out=out)
    assert backend.get(out).tolist() == [7] * 12


def test_beta_needs_out(backend):
    with pytest.raises(ValueError, match="beta"):
        mf.spmv(small_matrix().on(backend), backend.put(X), beta=1)


@marks.writable
def test_out_may_not_be_x(backend):
    x = backend.put(X)
    with pytest.raises(ValueError, match=r"\bout\b"):
        mf.spmv(sparse.with_row_lengths([4] * 50, 50).on(backend), x, out=x)
    assert_same_bits(backend.get(x), X)


@marks.writable
def test_out_may_not_be_the_matrixs_values(backend):
    host = sparse.with_row_lengths([1] * 12, 50)
    data, indices, indptr = map(backend.put, host[:3])
    matrix = mf.CsrMatrix((data, indices, indptr), shape=host.shape)
    with pytest.raises(ValueError, match=r"\bout\b"):
        mf.spmv(matrix, backend.put(X), out=data)
    assert_same_bits(backend.get(data), host.data)


@marks.on("cupy", "torch-cuda", "jax-cuda", "emulated")
def test_mixed_devices_are_refused(backend):
    host = small_matrix()
    with pytest.raises(ValueError, match=r"\bx\b"):
        mf.spmv(host.on(backend), X)
    with pytest.raises(ValueError, match="indices"):
        mf.CsrMatrix(
            (backend.put(host.data), host.indices, backend.put(host.indptr)), shape=host.shape
        )


@marks.on("cupy", "torch-cuda", "emulated")
@pytest.mark.parametrize("columns", [50, 100_000])
def test_unchecked_garbage_stays_inside_the_arrays(backend, columns):
    """The emulator's sanitizer judges the reads."""
    good, x = sparse.with_row_lengths([40] * 50, columns), inputs.values(columns)
    garbage = np.random.default_rng(0).integers(-(2**31), 2**31, 2000, np.int32)
    wrong = good._replace(indices=np.where(good.row == 7, garbage, good.indices))
    product = backend.get(wrong.on(backend, validate=False) @ backend.put(x))
    assert_same_bits(np.delete(product, 7), np.delete(sparse.product(good, x), 7))

    for indptr in (garbage[:51], good.indptr * 2, good.indptr[::-1].copy()):
        canvas = np.full(2050, 7, np.float32)
        out, whole = backend.put_views(canvas[1000:-1000], canvas)
        matrix = wrong._replace(indptr=indptr).on(backend, validate=False)
        mf.spmv(matrix, backend.put(x), out=out)
        assert (np.delete(backend.get(whole), np.s_[1000:-1000]) == 7).all()
