"""The five jobs on public data, from the folder that MONOFOLD_TEST_DATA names.

Every back end must match the definition's bits, and so every other back end's.
"""

import functools

import monofold as mf
import numpy as np
import pytest
import scipy.io
from support import backends, inputs, marks, sparse
from support.checks import assert_same_bits, assert_within_tree_error, check
from support.data import data_file
from support.sparse import check_spmv

MATRICES = ("bcsstk16", "dblp-2010", "gemat1", "lp_nug20", "OPF_6000", "rajat01", "wiki-Vote")

both_floats = marks.types(["float32", "float64"], emulated=["float64"])


@functools.cache
def read_matrix(name):
    return scipy.io.mmread(data_file(f"matrices/{name}.mtx.gz"), spmatrix=False).tocsr()


def test_cifar10_gives_the_published_labels_and_numpys_margins(backend):
    probabilities = np.load(data_file("tables/cifar10_test_set_pyx.npy"))
    labels = np.load(data_file("tables/cifar10_test_set_pyx_argmax_predicted_labels.npy"))
    index, margin = check(backend, "argmax_margin", probabilities, axis=1)
    ranked = np.sort(probabilities, axis=1)
    assert_same_bits((index, margin), (labels.astype(np.int64), ranked[:, -1] - ranked[:, -2]))
    assert_same_bits((index, margin), tuple(mf.argmax_margin(probabilities, axis=1)))
    assert check(backend, "argmax", probabilities) == mf.argmax(probabilities)


@both_floats
@pytest.mark.parametrize("name", MATRICES)
def test_matrices_multiply(backend, name, dtype):
    stored = read_matrix(name).astype(dtype)
    matrix = sparse.HostCsr(stored.data, stored.indices, stored.indptr, stored.shape)
    x = inputs.values(matrix.shape[1], dtype)
    product = check_spmv(backend, matrix, x)
    assert_same_bits(product, matrix.on(backends.load("numpy")) @ x)

    # SciPy's running sums in f64 would err by more than the bound on an f64 tree.
    wide = stored.astype(np.longdouble)
    longest = np.diff(matrix.indptr).max()
    assert_within_tree_error(product, wide @ x, abs(wide) @ np.abs(x), longest)


@both_floats
def test_temperatures_scan_whole_and_a_year_at_a_time(backend, dtype):
    path = data_file("tables/daily-min-temperatures.csv")
    days = np.loadtxt(path, dtype, delimiter=",", skiprows=1, usecols=1)
    scanned = check(backend, "cumsum", days)
    assert_same_bits(scanned, mf.cumsum(days))
    exact = np.cumsum(days, dtype=np.longdouble)
    assert_within_tree_error(scanned, exact, exact, len(days))

    accumulator = mf.Accumulator("sum")
    years = [accumulator.scan(backend.put(year)) for year in days.reshape(10, 365)]
    assert_same_bits(np.concatenate([backend.get(year) for year in years]), scanned)


@marks.types(["float32", "float64", "int32"], emulated=["float64"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_digits_columns_sum(backend, order, dtype):
    counts = np.loadtxt(data_file("tables/digits.csv"), np.int64, delimiter=",")[:, :64]
    pixels = counts.astype(dtype, order=order)
    assert check(backend, "sum", pixels, axis=0).tolist() == counts.sum(axis=0).tolist()
    # Whole numbers add exactly in any order; sevenths do not.
    sevenths = pixels / 7
    assert_same_bits(check(backend, "sum", sevenths, axis=0), mf.sum(sevenths, axis=0))


def test_the_penguins_grouped_means_are_pandas(backend):
    pandas = pytest.importorskip("pandas")
    table = pandas.read_csv(data_file("tables/penguins.csv"))
    measures = table.filter(regex="_mm|_g")
    for key in "species", "sex":  # The second is sometimes missing, and its id is then -1.
        ids, groups = pandas.factorize(table[key], sort=True)
        x, ids = backend.put(measures.to_numpy(copy=True)), backend.put(ids)
        means = mf.scatter_reduce("nanmean", x, ids, len(groups), ignore=-1)
        np.testing.assert_allclose(backend.get(means), measures.groupby(table[key]).mean(), 1e-14)


@marks.on("torch-cpu", "torch-cuda")
def test_a_graph_networks_aggregations_have_the_defined_bits(backend):
    torch, graph = backend.torch, read_matrix("dblp-2010")
    matrix = sparse.HostCsr(
        np.ones(graph.nnz, np.float32), graph.indices, graph.indptr, graph.shape
    )
    x, back = inputs.values((graph.shape[0], 8)), matrix.transposed()
    hidden = sparse.product(matrix, x)
    result = sparse.product(matrix, np.where(hidden > 0, hidden, 0))
    gradient = sparse.product(back, np.where(hidden > 0, sparse.product(back, x), 0))

    targets, sources = (backend.put(np.int64(each)) for each in (matrix.row, matrix.indices))
    features = backend.put(x).requires_grad_()
    with mf.torch.reproducible():
        layer = torch.zeros_like(features).index_add_(0, targets, features[sources]).relu()
        layer = torch.zeros_like(features).index_add_(0, targets, layer[sources])
        layer.backward(features.detach())
    assert_same_bits((backend.get(layer.detach()), backend.get(features.grad)), (result, gradient))
