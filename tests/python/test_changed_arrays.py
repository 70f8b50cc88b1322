"""What happens to the arrays of a plan afterwards: values and whole matrices are followed."""

import copy
import importlib
import pickle

import monofold as mf
import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from support import inputs, marks, sparse
from support.checks import assert_same_bits
from support.processes import run_program
from support.segments import HostSegments, reduced

on_torch = marks.on("torch-cpu", "torch-cuda")
HOST = sparse.with_row_lengths([3, 0, 300, 5], 50)
X = inputs.values(50)

WITH_A_ZERO = [0.0, 2, 3, 4], [0, 1, 0, 1], [0, 2, 4]
UNSORTED = [1.0, 2, 3, 4], [0, 1, 1, 0], [0, 2, 4]
REPEATED = [1.0, 2, 3, 4], [0, 0, 1, 0], [0, 2, 4]
every_form = pytest.mark.parametrize(
    "arrays", [WITH_A_ZERO, UNSORTED, REPEATED], ids=["with a zero", "unsorted", "repeated"]
)
every_tidying = pytest.mark.parametrize(
    "tidy", ["eliminate_zeros", "sort_indices", "sum_duplicates"]
)
every_rearrangement = pytest.mark.parametrize(
    ("arrays", "tidy"),
    [(WITH_A_ZERO, "eliminate_zeros"), (UNSORTED, "sort_indices"), (REPEATED, "sum_duplicates")],
)


def overwrite(backend, array, values):
    if hasattr(array, "allocation"):
        array.allocation.write(values)
    else:
        array[...] = backend.put(values)


def assert_multiplies_as(backend, matrix, dense):
    x = np.array([1.0, 10.0])
    for each, twin in (matrix, dense), (matrix.T, dense.T), (matrix.T.packed(), dense.T):
        for same in each, pickle.loads(pickle.dumps(each)):
            assert backend.get(same @ backend.put(x)).tolist() == (twin @ x).tolist()


def library_matrix(backend, arrays):
    module = importlib.import_module(("cupyx." if backend.name == "cupy" else "") + "scipy.sparse")
    data, *positions = arrays
    given = backend.put(np.array(data)), *(backend.put(np.int32(each)) for each in positions)
    return module.csr_matrix(given, (2, 2)), scipy.sparse.csr_array(arrays).toarray()


@marks.writable
@pytest.mark.parametrize("validate", [True, False])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_matrix_has_its_own_positions(backend, dtype, validate):
    host = HOST.with_index_types(dtype, dtype)
    data, indices, indptr = map(backend.put, host[:3])
    matrix = mf.CsrMatrix((data, indices, indptr), host.shape, validate=validate)
    overwrite(backend, indices, host.indices[::-1].copy())
    overwrite(backend, indptr, np.zeros_like(host.indptr))
    assert_same_bits(backend.get(matrix @ backend.put(X)), sparse.product(host, X))
    transposed = backend.get(matrix.T @ backend.put(X[:4]))
    assert_same_bits(transposed, sparse.product(host.transposed(), X[:4]))


@marks.writable
def test_unchecked_segments_have_their_own_offsets(backend):
    host = HostSegments([20, 0, 30])
    offsets = backend.put(host.offsets)
    segments = mf.Segments.from_offsets(offsets, validate=False)
    overwrite(backend, offsets, np.array([0, 1, 2, 50]))
    sums = mf.segment_reduce("sum", backend.put(X), segments)
    assert_same_bits(backend.get(sums), reduced("sum", X, host))


@marks.on("numpy", "cupy")
@every_form
@every_tidying
def test_a_library_may_tidy_its_matrix(backend, arrays, tidy):
    given, dense = library_matrix(backend, arrays)
    matrix = mf.CsrMatrix(given)
    transpose, twin = matrix.T, copy.copy(matrix)
    getattr(given, tidy)()
    del given
    assert_multiplies_as(backend, matrix, dense)
    assert_multiplies_as(backend, twin, dense)
    assert_multiplies_as(backend, transpose, dense.T)
    assert_multiplies_as(backend, matrix.with_data(backend.put(-np.array(arrays[0]))), -dense)


@marks.on("numpy", "cupy")
@every_form
def test_values_are_followed_in_any_form(backend, arrays):
    given, dense = library_matrix(backend, arrays)
    matrix = mf.CsrMatrix(given)
    given.data *= 2
    assert_multiplies_as(backend, matrix, 2 * dense)
    given.sort_indices()
    given.data *= 2
    assert_multiplies_as(backend, matrix, 4 * dense)


@marks.on("numpy")
def test_scipy_may_tidy_it_twice_or_through_another_matrix(backend):
    given, dense = library_matrix(backend, ([0.0, 2, 3, 4], [1, 0, 1, 0], [0, 2, 4]))
    matrix = mf.CsrMatrix(given)
    scipy.sparse.linalg.spsolve(given.T, np.ones(2))
    assert_multiplies_as(backend, matrix, dense)
    given.T.eliminate_zeros()
    assert_multiplies_as(backend, matrix, dense)


EDITS = {
    "set and insert": lambda S: S.__setitem__(([0, 1], [0, 1]), S.data[:2] + 4),
    "setdiag": lambda S: S.setdiag(S.data[:2] * 8),
    "other values": lambda S: setattr(S, "data", S.data * 2),
    "complex values": lambda S: setattr(S, "data", S.data * 1j),
    "other columns": lambda S: setattr(S, "indices", 1 - S.indices),
}


@marks.on("numpy", "cupy")
@pytest.mark.filterwarnings("ignore:Changing the sparsity")
@pytest.mark.parametrize("edit", EDITS)
def test_a_matrix_is_followed_through_edits(backend, edit):
    given, _ = library_matrix(backend, ([1.0, 2, 3], [0, 1, 0], [0, 2, 3]))
    matrix = mf.CsrMatrix(given)
    transpose, x = matrix.T, np.array([1.0, 10.0])
    for step in EDITS[edit], lambda S: S.data[:1].fill(0), type(given).eliminate_zeros:
        step(given)
        dense = backend.get(given.copy().toarray())
        assert backend.get(backend.put(x) @ matrix).tolist() == (x @ dense).tolist()
        assert_multiplies_as(backend, matrix, dense)
        assert_multiplies_as(backend, transpose, dense.T)
        assert (matrix.nnz, matrix.dtype) == (given.nnz, given.dtype)


@marks.on("numpy")
@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (3, 1)])
def test_and_through_resizing(backend, shape):
    given = scipy.sparse.csr_array(UNSORTED)
    matrix = mf.CsrMatrix(given)
    given.resize(shape)
    assert (matrix.shape, matrix.T.shape) == (shape, shape[::-1])
    assert (matrix @ np.eye(shape[1])).tolist() == given.toarray().tolist()


@marks.on("torch-cpu")
def test_a_compiled_product_refuses_an_edited_matrix(backend):
    given = scipy.sparse.csr_array(WITH_A_ZERO)
    matrix, x = mf.CsrMatrix(given), backend.put(np.array([1.0, 10.0]))
    product = backend.torch.compile(lambda x: mf.spmv(matrix, x), backend="eager", fullgraph=True)
    assert product(x).tolist() == [20, 43]
    given.data = given.data * 2
    with pytest.raises(ValueError, match="replaced or rearranged"):
        product(x)


@marks.on("numpy")
@every_rearrangement
def test_bare_arrays_that_scipy_has_tidied_are_refused(backend, arrays, tidy):
    given, _ = library_matrix(backend, arrays)
    matrix = mf.CsrMatrix((given.data, given.indices, given.indptr), given.shape)
    derived = matrix.T, copy.copy(matrix), matrix.with_data(given.data[:])
    loaded, loaded_matrix = pickle.loads(pickle.dumps((given, mf.CsrMatrix(given))))
    for each in given, loaded:
        getattr(each, tidy)()
    for each in matrix, loaded_matrix, *derived:
        with pytest.raises(ValueError, match="sorted or pruned in place"):
            each @ [1.0, 10.0]
        with pytest.raises(ValueError, match="sorted or pruned in place"):
            pickle.dumps(each)


@marks.on("torch-cpu")
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@every_rearrangement
def test_tensors_that_share_scipys_arrays(backend, arrays, tidy):
    torch, given = backend.torch, scipy.sparse.csr_array(arrays)
    dense, x = given.toarray(), torch.tensor([1.0, 10.0], dtype=torch.float64)
    data, indices, indptr = map(torch.from_numpy, (given.data, given.indices, given.indptr))
    bare = [mf.CsrMatrix((d, indices, indptr), (2, 2)) for d in (data, torch.nn.Parameter(data))]
    matrix = mf.CsrMatrix(torch.sparse_csr_tensor(indptr, indices, data, (2, 2)))
    getattr(given, tidy)()
    assert_multiplies_as(backend, matrix, dense)
    for each in bare:
        with pytest.raises(ValueError, match="sorted or pruned in place"):
            each @ x


@marks.on("torch-cpu")
def test_tensors_of_positions_may_be_freed(backend):
    data, *positions = (backend.put(each).clone() for each in HOST[:3])
    matrix = mf.CsrMatrix((data, *positions), HOST.shape)
    for each in positions:
        each.untyped_storage().resize_(0)
        assert_same_bits(backend.get(matrix @ backend.put(X)), sparse.product(HOST, X))


@on_torch
@pytest.mark.filterwarnings("ignore:Sparse:UserWarning")
@pytest.mark.parametrize("change", ["mul_", "copy_", "add_", "zero_"])
def test_pytorch_may_change_its_matrix(backend, change):
    given, other = (
        backend.put(np.array(rows)).to_sparse_csr()
        for rows in ([[1.0, 0], [2, 3]], [[4.0, 5], [0, 6]])
    )
    matrix = mf.CsrMatrix(given)
    getattr(given, change)(*{"mul_": [2], "zero_": []}.get(change, [other]))
    assert_multiplies_as(backend, matrix, backend.get(given.to_dense()))


@on_torch
@pytest.mark.parametrize("move", ["share_memory_", "resize_", "resize the storage"])
def test_tensors_whose_memory_moves(backend, move):
    arrays = tuple(backend.put(each).clone() for each in HOST[:3])
    matrix = mf.CsrMatrix(arrays, HOST.shape)
    derived = matrix.T, matrix.with_data(arrays[0]), copy.copy(matrix)
    for each in arrays:
        if move == "resize the storage":
            each.untyped_storage().resize_(1 << 20)
        else:
            each.share_memory_() if move == "share_memory_" else each.resize_(1 << 18)
    arrays[0].mul_(2)
    host = HOST._replace(data=2 * HOST.data)
    for each in matrix, derived[0].T, *derived[1:]:
        assert_same_bits(backend.get(each @ backend.put(X)), sparse.product(host, X))
    packed = backend.get(derived[0].packed() @ backend.put(X[:4]))
    assert_same_bits(packed, sparse.product(host.transposed(), X[:4]))


@on_torch
@pytest.mark.parametrize("size", [0, 8])
def test_values_whose_storage_has_shrunk_are_refused(backend, size):
    data = backend.put(HOST.data).clone()
    matrix = mf.CsrMatrix((data, *map(backend.put, HOST[1:3])), HOST.shape)
    data.untyped_storage().resize_(size)
    with pytest.raises(ValueError, match=f"data's storage has been resized to {size} bytes"):
        matrix @ backend.put(X)


@marks.on("torch-cpu")
def test_plans_that_have_been_sent_to_another_process(backend):
    assert run_program("send_plans") == "same"
