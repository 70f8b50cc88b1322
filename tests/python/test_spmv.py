"""Sparse products: a row's bits depend on that row alone, at any mix of lengths."""

import itertools

import monofold as mf
import numpy as np
import pytest
from monofold import _core
from support import inputs, marks, sparse
from support.checks import assert_same_bits
from support.sparse import check_spmv

pytestmark = marks.sweep

both_floats = marks.types(["float32", "float64"], emulated=["float32", "float64"])
INDEX_TYPES = ("int32", "uint32", "int64")
MIXED_LENGTHS = [*range(40), 0, 0, 300, 5000, 1, 0]


@pytest.fixture(autouse=True)
def whole_tiles(tune):
    """A small matrix is otherwise cut finer than a large one, as it is in the other files."""
    tune(segment_min_tiles=0)


def check_lengths(backend, lengths, dtype="float32", columns=1000):
    matrix = sparse.with_row_lengths(lengths, columns, dtype)
    return check_spmv(backend, matrix, inputs.values(columns, dtype))


@both_floats
def test_every_short_length_mixed(backend, dtype):
    check_lengths(backend, range(71), dtype)
    check_lengths(backend, np.random.default_rng(0).permutation(np.arange(710) % 71), dtype)


def test_every_short_length_uniform(backend):
    for length in range(71):
        check_lengths(backend, [length] * 131)


@both_floats
@pytest.mark.parametrize("edge", [128, 256, 512, 1024, 2048, 2304, 4096, 8192, 16384])
def test_lengths_around_an_edge(backend, edge, dtype):
    check_lengths(backend, inputs.around(edge), dtype)
    check_lengths(backend, [3, edge + 1, 0, edge, 1, edge - 1, 2], dtype)


@both_floats
def test_huge_rows_among_tiny_and_empty_ones(backend, dtype):
    huge = min(backend.large, 1_500_001)
    check_lengths(backend, [huge, *[0, 1, 2] * 500, 0, huge // 3, huge // 5, 1, 0], dtype)


@pytest.mark.parametrize(
    "lengths",
    [[], [0] * 5000, [0] * 9000 + [7], [7] + [0] * 9000, [2, *[0] * 70_000, 300], [1] * 20_001],
    ids=["no-rows", "all-empty", "empty-first", "empty-last", "empty-between", "one-each"],
)
def test_long_runs_of_empty_or_single_rows(backend, lengths):
    assert check_lengths(backend, lengths).shape == (len(lengths),)


def test_no_columns(backend):
    result = check_spmv(backend, sparse.from_rows([[], []], 0), np.zeros(0, np.float32))
    assert result.tolist() == [0, 0]


@pytest.mark.parametrize("seed", range(3))
def test_power_law_lengths(backend, seed):
    lengths = np.random.default_rng(seed).zipf(1.7, 30_000).clip(max=30_000) - 1
    lengths = lengths[np.cumsum(lengths) < min(backend.max_elements, 1_000_000)]
    check_lengths(backend, lengths, columns=100_000)


@pytest.mark.parametrize("span", [1, *inputs.around(65536), 200_000])
@pytest.mark.parametrize("first", [0, 70_001])
def test_column_spans_around_what_16_bits_hold(backend, first, span):
    matrix = sparse.with_row_lengths([*MIXED_LENGTHS, *[9] * 500], span)
    matrix.indices[::50], matrix.indices[1::50] = 0, span - 1
    matrix = matrix._replace(indices=matrix.indices + first, shape=(matrix.shape[0], first + span))
    check_spmv(backend, matrix, inputs.values(first + span))


def test_a_band_with_a_few_far_entries(backend):
    rows, columns = 6000, 200_000
    matrix = sparse.with_row_lengths([7] * rows, 100)
    matrix.indices[:] += np.repeat(np.arange(rows, dtype=np.int32) * 30, 7)
    matrix.indices[::9001] = columns - 1
    check_spmv(backend, matrix._replace(shape=(rows, columns)), inputs.values(columns))


@marks.each(
    "index_types",
    ["-".join(pair) for pair in itertools.product(INDEX_TYPES, repeat=2)],
    emulated=["int64-int64", "int32-int64"],
)
def test_index_types(backend, index_types):
    matrix = sparse.with_row_lengths(MIXED_LENGTHS, 100_000)
    check_spmv(backend, matrix.with_index_types(*index_types.split("-")), inputs.values(100_000))


def test_misaligned_arrays(backend):
    data, indices, indptr, shape = sparse.with_row_lengths(MIXED_LENGTHS)
    arrays = inputs.misaligned(data, 1), inputs.misaligned(indices, 2), inputs.misaligned(indptr, 3)
    check_spmv(backend, sparse.HostCsr(*arrays, shape), inputs.values(1000))


@pytest.mark.parametrize(
    "layout", [inputs.misaligned, inputs.every_other, inputs.reversed_in_memory]
)
def test_strided_x_and_out(backend, layout):
    matrix, x = sparse.with_row_lengths(MIXED_LENGTHS), inputs.values(1000)
    y = inputs.values(len(MIXED_LENGTHS), seed=2)
    out = backend.put(layout(y))
    mf.spmv(matrix.on(backend), backend.put(layout(x)), beta=1, out=out)
    assert_same_bits(backend.get(out), sparse.product(matrix, x, beta=1, y=y))


@both_floats
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.3, 0), (-1.7, 0.9), (0, 2), (1, -1)])
def test_alpha_and_beta_round_each_product(backend, alpha, beta, dtype):
    matrix = sparse.with_row_lengths([*MIXED_LENGTHS, 20_001], dtype=dtype)
    x, y = inputs.values(1000, dtype), inputs.values(matrix.shape[0], dtype, seed=2)
    out = backend.put(y)
    assert mf.spmv(matrix.on(backend), backend.put(x), alpha=alpha, beta=beta, out=out) is out
    assert_same_bits(backend.get(out), sparse.product(matrix, x, alpha=alpha, beta=beta, y=y))


@marks.writable
def test_out_is_not_read_when_beta_is_zero(backend):
    matrix, x = sparse.with_row_lengths([*MIXED_LENGTHS, 20_001]), inputs.values(1000)
    out = backend.put(np.full(matrix.shape[0], np.nan, np.float32))
    mf.spmv(matrix.on(backend), backend.put(x), beta=0, out=out)
    assert_same_bits(backend.get(out), sparse.product(matrix, x))


def test_products_are_not_fused_with_sums(backend):
    a = 1 + 2**-12  # Its square is not an f32, and a fused multiply-add would keep the rest.
    matrix = sparse.from_rows([[(0, a), (0, -a)] * count for count in (1, 20, 3000)], 1)
    assert check_spmv(backend, matrix, np.array([a], np.float32)).tolist() == [0, 0, 0]


@pytest.mark.parametrize("length", [1, 3, 33, 300, 5000])
def test_special_values_stay_in_their_rows(backend, length):
    # Column 0 is never stored: an idle lane that multiplied x[0] by zero would make a NaN.
    x = np.array([np.nan, 1, np.inf, -np.nan, 2**-149], np.float32)
    entries = [(1, -0.0), (2, 0), (1, 1), (3, 1), (2, -1), (4, 1)]
    matrix = sparse.from_rows([[], *([entry] * length for entry in entries), []], 5)
    expected = [0, -0.0, np.nan, length, np.nan, -np.inf, length * 2**-149, 0]
    assert_same_bits(check_spmv(backend, matrix, x), np.array(expected, np.float32))


def test_a_row_has_the_bits_of_the_dense_sum_of_its_products(backend):
    matrix, x = sparse.with_row_lengths([5, 1001, 3]), inputs.values(1000)
    products = (matrix.data * x[matrix.indices])[5:1006]
    assert_same_bits(check_spmv(backend, matrix, x)[1], backend.get(mf.sum(backend.put(products))))


VALUE_AND_X_TYPES = [
    *((dtype, dtype) for dtype in ("float16", "bfloat16", "complex64", "complex128")),
    *(("bfloat16", "float32"), ("float32", "float64"), ("float32", "complex64")),
]


@marks.each("types", VALUE_AND_X_TYPES, emulated=[("complex128",) * 2, ("bfloat16", "float32")])
def test_value_types(backend, types):
    matrix = sparse.with_row_lengths(MIXED_LENGTHS, dtype=types[0])
    check_spmv(backend, matrix, inputs.values(1000, types[1]))


@marks.not_emulated
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_product_is_rounded_once_or_not_at_all(backend, dtype):
    matrix, x = sparse.from_rows([[(0, 1)] * 3001], 1, dtype), np.ones(1, dtype)
    assert check_spmv(backend, matrix, x, dtype="float32").tolist() == [3001]
    assert_same_bits(check_spmv(backend, matrix, x), np.array([3001], dtype))


@marks.types(["complex64", "complex128", "float16"], emulated=["complex128"])
def test_alpha_and_beta_of_other_types(backend, dtype):
    alpha, beta = (0.3, -2) if dtype == "float16" else (0.3 - 2j, 1j)
    matrix = sparse.with_row_lengths(MIXED_LENGTHS, dtype=dtype)
    x, y = inputs.values(1000, dtype), inputs.values(matrix.shape[0], dtype, seed=2)
    out = mf.spmv(matrix.on(backend), backend.put(x), alpha=alpha, beta=beta, out=backend.put(y))
    assert_same_bits(backend.get(out), sparse.product(matrix, x, alpha=alpha, beta=beta, y=y))


@marks.each("semiring", ["min_plus", "max_times"], emulated=["min_plus"])
@marks.types(["float32", "float64", "bfloat16"])
def test_semirings(backend, semiring, dtype):
    x = inputs.values(1000, dtype)
    x[:3] = np.inf, -np.inf, np.nan
    matrix = sparse.with_row_lengths(MIXED_LENGTHS, dtype=dtype)
    result = check_spmv(backend, matrix, x, semiring=semiring)
    assert result[0] == (np.inf if semiring == "min_plus" else -np.inf)


@marks.each("count", [0, 1, 2, 3, 4, 5, 9], emulated=[0, 1, 5])
@marks.types(["float32", "float64", "complex128"])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, inputs.column_major])
def test_each_column_has_the_bits_that_it_has_alone(backend, layout, dtype, count):
    matrix = sparse.with_row_lengths(MIXED_LENGTHS, dtype=dtype)
    x = inputs.values((1000, count), dtype)
    y = inputs.values((matrix.shape[0], count), dtype, seed=2)
    out = mf.spmv(matrix.on(backend), backend.put(layout(x)), beta=2, out=backend.put(layout(y)))
    assert out.shape == y.shape
    for i in range(count):
        assert_same_bits(backend.get(out)[:, i], sparse.product(matrix, x[:, i], beta=2, y=y[:, i]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"semiring": "max_plus"}, ValueError, "semiring must be 'plus_times' or"),
        ({"semiring": "min_plus", "alpha": 2}, ValueError, "alpha and beta"),
        ({"alpha": 1j}, TypeError, "alpha is complex"),
        ({"beta": "1"}, TypeError, "beta must be a number"),
        ({"dtype": "float64"}, TypeError, "dtype"),
    ],
)
def test_bad_options_are_named(backend, options, error, message):
    matrix = sparse.with_row_lengths([2], 3).on(backend)
    with pytest.raises(error, match=message):
        mf.spmv(matrix, backend.put(inputs.values(3)), **options)


@marks.on("cupy", "emulated")
@marks.types(["float32", "bfloat16"], emulated=["float32"])
@pytest.mark.parametrize("panel_bytes", [1 << 11, 1 << 16])
def test_scattered_columns_are_gathered_in_two_passes(backend, tune, dtype, panel_bytes):
    tune(spmv_staged_entries=0, spmv_least_run=0, spmv_panel_bytes=panel_bytes, segment_min_tiles=0)
    lengths = [*MIXED_LENGTHS, *[0] * 9000, *[5] * 700]
    matrix, x = sparse.with_row_lengths(lengths, 100_003, dtype), inputs.values(100_003, dtype)
    planned = matrix.on(backend)
    for given in x, inputs.misaligned(x), inputs.every_other(x):
        before = _core.scratch_bytes_taken()
        assert_same_bits(backend.get(planned @ backend.put(given)), sparse.product(matrix, x))
        assert _core.scratch_bytes_taken() - before >= matrix.data.nbytes
