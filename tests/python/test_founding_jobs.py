"""The five jobs that the library began with, on the inputs that broke hand-written kernels."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, sparse
from support.checks import check
from support.sparse import check_spmv

TYPES = ("float32", "float64", "float16", "bfloat16", "int32", "int64")


@marks.types(TYPES, emulated=["int32"])
def test_each_rows_argmax_and_its_lead(backend, dtype):
    x = np.random.default_rng(0).integers(100, 1000, (32, 1024)).astype(dtype)
    index, margin = check(backend, "argmax_margin", x, axis=1)
    exact = x.astype(np.float64)
    ranked = np.sort(exact, axis=1)
    assert index.tolist() == exact.argmax(axis=1).tolist()
    assert margin.tolist() == (ranked[:, -1] - ranked[:, -2]).tolist()


@marks.types(TYPES)
@pytest.mark.parametrize("floor", [0, -200], ids=["positive", "negative"])
def test_whole_array_argmax_called_again_and_again(backend, floor, dtype):
    arrays = []
    for call in range(5):
        x = np.random.default_rng(call).integers(floor, floor + 100, 16384).astype(dtype)
        x[10 + call] = floor + 100
        arrays.append(backend.put(x))
    results = [mf.argmax(x) for x in arrays]
    assert [backend.get(result).item() for result in results] == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("row_length", [16, 17, 32, 33])
def test_csr_product_with_unsigned_indices(backend, row_length):
    matrix = sparse.with_row_lengths([row_length] * 100).with_index_types("uint32", "uint32")
    check_spmv(backend, matrix, inputs.values(1000))
    ones = matrix._replace(data=np.ones_like(matrix.data))
    assert check_spmv(backend, ones, np.ones(1000, np.float32)).tolist() == [row_length] * 100


@marks.types(["float32", "float64", "int32", "int64"], emulated=["float32", "int32"])
def test_scan_whole_and_fed_in_chunks(backend, dtype):
    x = np.arange(1, 513).astype(dtype)
    triangular = [(i + 1) * (i + 2) // 2 for i in range(512)]
    assert check(backend, "cumsum", x).tolist() == triangular

    accumulator = mf.Accumulator("sum")
    chunks = [accumulator.scan(backend.put(chunk)) for chunk in np.split(x, 4)]
    assert np.concatenate([backend.get(chunk) for chunk in chunks]).tolist() == triangular


def test_column_sums_of_a_column_major_matrix(backend):
    x = (0.01 * np.arange(2000)).reshape((100, 20), order="F")
    sums = check(backend, "sum", x, axis=0)
    np.testing.assert_allclose(sums, 100 * np.arange(20) + 49.5, rtol=1e-14)
