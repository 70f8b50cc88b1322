"""Transposes, other formats, new values, and other libraries' solvers."""

import importlib
import re

import monofold as mf
import numpy as np
import pytest
import scipy.sparse
from support import inputs, marks, sparse
from support.checks import assert_same_bits

# Rows are unsorted and repeat columns, and there are enough of both for two digits of the sort.
HOST = sparse.with_row_lengths([*range(20), 0, 700, *[1] * 300], 400)


def assert_multiplies_like(backend, matrix, host):
    x = inputs.values(host.shape[1], host.data.dtype)
    assert (matrix.shape, matrix.nnz) == (host.shape, len(host.data))
    assert_same_bits(backend.get(matrix @ backend.put(x)), sparse.product(host, x))


def shuffled_entries():
    order = np.random.default_rng(0).permutation(len(HOST.data))
    return HOST.data[order], HOST.row[order], HOST.indices[order]


def from_entries(backend, data, row, col, shape=HOST.shape, **options):
    arrays = backend.put(data), (backend.put(row), backend.put(col))
    return mf.CsrMatrix(arrays, shape=shape, **options)


def test_a_transpose_has_its_rows_sorted_stably(backend):
    matrix = HOST.on(backend)
    assert_multiplies_like(backend, matrix.T, HOST.transposed())
    assert_multiplies_like(backend, matrix.T.packed(), HOST.transposed())
    assert_multiplies_like(backend, matrix.T.T, HOST)


@marks.sweep
@marks.types(["float16", "float64", "complex64", "complex128"], emulated=["complex128"])
def test_values_of_any_size_are_packed(backend, dtype):
    host = HOST._replace(data=inputs.values(len(HOST.data), dtype))
    assert_multiplies_like(backend, host.on(backend).T.packed(), host.transposed())


@marks.sweep
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 0), (2, 3)])
def test_matrices_with_no_entries(backend, shape):
    host = sparse.from_rows([[]] * shape[0], shape[1])
    assert_multiplies_like(backend, host.on(backend).T, host.transposed())
    assert_multiplies_like(
        backend, from_entries(backend, host.data, host.row, host.indices, shape), host
    )


@marks.writable
def test_a_transpose_sees_values_change_and_a_packed_one_does_not(backend):
    data, indices, indptr = map(backend.put, HOST[:3])
    matrix = mf.CsrMatrix((data, indices, indptr), shape=HOST.shape)
    view, packed = matrix.T, matrix.T.packed()
    mf.cumsum(data, out=data)
    changed = HOST._replace(data=backend.get(data))
    assert_multiplies_like(backend, matrix, changed)
    assert_multiplies_like(backend, view, changed.transposed())
    assert_multiplies_like(backend, packed, HOST.transposed())


@pytest.mark.parametrize("validate", [True, False])
def test_entries_in_any_order(backend, validate):
    entries = shuffled_entries()
    matrix = from_entries(backend, *entries, validate=validate)
    assert_multiplies_like(backend, matrix, sparse.from_entries(*entries, HOST.shape))


@marks.sweep
def test_new_values_come_in_the_order_of_the_first(backend):
    data, row, col = shuffled_entries()
    new = inputs.values(len(data), "float64", seed=5)
    assert_multiplies_like(
        backend, HOST.on(backend).with_data(backend.put(new)), HOST._replace(data=new)
    )

    matrix = from_entries(backend, data, row, col)
    new = new.astype(np.float32)
    host = sparse.from_entries(new, row, col, HOST.shape)
    assert_multiplies_like(backend, matrix.with_data(backend.put(new)), host)
    for transpose in (matrix.T, matrix.T.packed()):
        assert_multiplies_like(backend, transpose.with_data(backend.put(new)), host.transposed())
    assert_multiplies_like(backend, matrix, sparse.from_entries(data, row, col, HOST.shape))
    with pytest.raises(ValueError, match="data has shape"):
        matrix.with_data(backend.put(new[:-1]))


@marks.sweep
@pytest.mark.parametrize(
    ("row", "col", "message"),
    [
        ([0, 2, -1], [0, 0, 0], "row[1] is 2, but the matrix has 2 rows"),
        ([0, 1, 1], [0, 0, 3], "col[2] is 3, but the matrix has 3 columns"),
        ([0, 1], [0, 0, 0], "row has 2 entries, but data has 3"),
    ],
)
def test_a_bad_entry_is_named(backend, row, col, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        from_entries(backend, np.ones(3, np.float32), np.int32(row), np.int64(col), (2, 3))


def tidy_matrix(dtype="float32"):
    dense = inputs.values((30, 50), dtype)
    matrix = scipy.sparse.csr_matrix(np.where(dense.real > 0.5, dense, 0))
    return matrix, sparse.HostCsr(matrix.data, matrix.indices, matrix.indptr, matrix.shape)


def sparse_module(backend, name=""):
    return importlib.import_module(
        ("cupyx." if backend.name == "cupy" else "") + "scipy.sparse" + name
    )


@marks.on("numpy", "cupy")
@pytest.mark.parametrize("kind", ["csc", "coo"])
def test_from_scipy_and_cupyx(backend, kind):
    matrix, host = tidy_matrix()
    given = getattr(sparse_module(backend), f"{kind}_matrix")(matrix.asformat(kind))
    assert_multiplies_like(backend, mf.CsrMatrix(given), host)


@marks.on("numpy")
def test_a_bad_csc_matrix_is_named_in_its_own_terms(backend):
    matrix = tidy_matrix()[0].tocsc()
    matrix.indices[4] = 30
    with pytest.raises(ValueError, match=re.escape("indices[4] is 30, but the matrix has 30 rows")):
        mf.CsrMatrix(matrix)


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("kind", ["csc", "coo"])
def test_from_torch(backend, kind):
    matrix, host = tidy_matrix()
    dense = backend.torch.from_numpy(matrix.toarray())
    tensor = dense.to_sparse(layout=getattr(backend.torch, f"sparse_{kind}")).to(backend.device)
    assert_multiplies_like(backend, mf.CsrMatrix(tensor), host)


@marks.on("numpy", "cupy")
@pytest.mark.parametrize("solver", ["cg", "gmres", "lsmr"])
def test_iterative_solvers_take_it(backend, solver):
    matrix = tidy_matrix("float64")[0]
    square = (matrix @ matrix.T + 50 * scipy.sparse.eye(30)).tocsr()
    host, b = sparse.HostCsr(square.data, square.indices, square.indptr, square.shape), np.ones(30)
    x = getattr(sparse_module(backend, ".linalg"), solver)(host.on(backend), backend.put(b))[0]
    np.testing.assert_allclose(square @ backend.get(x), b, atol=1e-3)


@marks.on("numpy", "cupy")
def test_the_adjoint_conjugates(backend):
    matrix, host = tidy_matrix("complex128")
    operator = sparse_module(backend, ".linalg").aslinearoperator(host.on(backend))
    x = inputs.values((30, 2), "complex128")
    np.testing.assert_allclose(backend.get(operator.H @ backend.put(x)), matrix.conj().T @ x)


@marks.on("numpy")
def test_scipy_may_sort_and_merge_its_matrix_afterwards(backend):
    given = scipy.sparse.csr_matrix(([1.0, 2, 3, 4], [0, 0, 1, 0], [0, 2, 4]))
    matrix = mf.CsrMatrix(given)
    given.sum_duplicates()
    assert (matrix @ [1, 10]).tolist() == [3, 34]


@marks.on("numpy")
@pytest.mark.parametrize(("own", "given"), [("complex128", "float64"), ("float64", "float32")])
def test_the_operators_promote_x(backend, own, given):
    matrix, host = tidy_matrix(own)
    planned, b = host.on(backend), inputs.values(30, given)
    solved = sparse_module(backend, ".linalg").lsqr(planned, b, atol=1e-12, btol=1e-12)[0]
    np.testing.assert_allclose(matrix @ solved, b, atol=1e-4)
    np.testing.assert_allclose(planned.rmatvec(b.tolist()), matrix.conj().T @ b)
    np.testing.assert_allclose(b @ planned, b @ matrix)
    np.testing.assert_allclose(np.stack([b, -b]) @ planned, np.stack([b, -b]) @ matrix)


@marks.on("numpy")
def test_empty_lists_are_positions(backend):
    assert (mf.CsrMatrix(([], [], [0, 0]), np.array([1, 1])) @ [1.0]).tolist() == [0]
    assert mf.Segments.from_lengths([]).num_segments == 0
    assert mf.Segments.from_ids([], 3).num_segments == 3


@marks.on("numpy")
@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float32"])
def test_any_format_and_type_gives_scipys_product(backend, kind, dtype):
    rng = np.random.default_rng(0)
    dense = rng.integers(-100, 100, (6, 8)) * (rng.random((6, 8)) < 0.4)
    given = scipy.sparse.coo_array(dense.astype(dtype)).asformat(kind)
    matrix, same = mf.CsrMatrix(given), given.tocsr()
    for x_type in ("bool", "int8", "int64", "uint64", "float32", "complex128"):
        x = rng.integers(0, 3, (8, 2)).astype(x_type)
        for actual, expected in (matrix @ x, same @ x), (x[:6, 0] @ matrix, x[:6, 0] @ same):
            np.testing.assert_array_equal(actual, expected, strict=True)


@marks.sweep
@marks.each(
    "types",
    ["bool bool", "int8 int8", "int16 int64", "int64 int64", "int8 float32"],
    emulated=["bool bool", "int16 int64"],
)
def test_integers_are_exact_and_wrap(backend, types):
    own, given = types.split()
    host = HOST._replace(data=inputs.values(len(HOST.data), own))
    x = inputs.values((400, 2), given)
    if given == "float32":
        expected = sparse.product(host, x)
    else:
        expected = scipy.sparse.csr_array(host[:3], host.shape) @ x
    matrix = host.on(backend)
    assert_same_bits(backend.get(matrix @ backend.put(x)), expected)
    if given != "float32":  # whose bits depend on the order in a row
        assert_same_bits(backend.get(matrix.T.packed().T @ backend.put(x)), expected)


@marks.on("numpy")
@pytest.mark.parametrize("option", [{"alpha": -1}, {"beta": 1}, {"semiring": "min_plus"}], ids=str)
def test_only_their_plain_product_is_taken(backend, option):
    matrix = mf.CsrMatrix(([2], [0], [0, 1]), (1, 1))
    with pytest.raises(TypeError, match="x has dtype int64"):
        mf.spmv(matrix, [3], out=np.zeros(1, np.int64), **option)


@marks.writable
def test_arrays_with_strides(backend):
    spread = [inputs.every_other(each) for each in HOST[:3]]
    matrix = mf.CsrMatrix(tuple(map(backend.put, spread)), HOST.shape)
    assert_multiplies_like(backend, matrix, HOST)
    assert_multiplies_like(backend, matrix.T, HOST.transposed())


@marks.on("numpy")
def test_the_real_part_of_a_complex_matrix(backend):
    given, host = tidy_matrix("complex64")
    matrix = mf.CsrMatrix(given.real)
    assert_multiplies_like(backend, matrix, host._replace(data=host.data.real.copy()))


@marks.on("torch-cpu")
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
def test_pytorchs_blocks(backend):
    dense = backend.torch.arange(16.0).view(4, 4).triu(2)
    for given in dense.to_sparse_bsr((2, 2)), dense.to_sparse_bsc((2, 2)):
        assert (mf.CsrMatrix(given) @ dense[0]).tolist() == (dense @ dense[0]).tolist()
