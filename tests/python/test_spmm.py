"""Each column of a product with many has the bits that it has alone."""

import monofold as mf
import numpy as np
import pytest
from monofold import _core
from support import checks, inputs, marks, sparse
from support.checks import assert_same_bits, check_writes
from support.segments import MIXED_LENGTHS
from support.sparse import check_spmv

pytestmark = marks.sweep
LENGTHS = [3, 0, 1, 40, 300, 0, 9, 700, 2, *[1, 2] * 40]


@marks.each("width", [5, 8, 12, 33, 64, 132, 300], emulated=[8, 33, 132])
@pytest.mark.parametrize("is_large", [False, True])
def test_every_width(backend, tune, width, is_large):
    if is_large:
        tune(strip_warps_wanted=0, strip_longest_run=2, cpu_task_length=1024)
    matrix = sparse.with_row_lengths(LENGTHS if backend.name == "emulated" else MIXED_LENGTHS, 90)
    check_spmv(backend, matrix, inputs.values((90, width)))


@marks.types(["bfloat16", "float64", "complex64", "complex128"], emulated=["bfloat16"])
def test_other_types(backend, dtype):
    check_spmv(backend, sparse.with_row_lengths(LENGTHS, 90, dtype), inputs.values((90, 24), dtype))


@marks.each("semiring", ["min_plus", "max_times"], emulated=[])
def test_other_semirings(backend, semiring):
    matrix = sparse.with_row_lengths(LENGTHS, 90)
    check_spmv(backend, matrix, inputs.values((90, 24)), semiring=semiring)


def upside_down(x):
    return x[::-1].copy()[::-1]


@pytest.mark.parametrize(
    "like", [np.copy, inputs.column_major, inputs.misaligned, inputs.every_other, upside_down]
)
def test_any_layout_with_factors(backend, like):
    matrix, x = sparse.with_row_lengths(LENGTHS, 90), inputs.values((90, 16))
    expected = sparse.product(matrix, x, alpha=-1.5, beta=2, y=np.full((len(LENGTHS), 16), 7))

    def write(out):
        mf.spmv(matrix.on(backend), backend.put(like(x)), alpha=-1.5, beta=2, out=out)

    check_writes(backend, write, expected, like, like.__name__)


def test_a_transpose_reads_the_values_in_place(backend):
    matrix, x = sparse.with_row_lengths(LENGTHS, 3), inputs.values((len(LENGTHS), 8))
    product = mf.spmv(matrix.on(backend).T, backend.put(x))
    assert_same_bits(backend.get(product), sparse.product(matrix.transposed(), x))


@marks.types(["float32", "float64", "complex64"])
@pytest.mark.parametrize("like", [np.copy, inputs.column_major])
def test_the_dots_of_sampled_rows_are_vecdots(backend, dtype, like):
    rows = np.random.default_rng(0).integers(0, 9, (2, 70))
    for width in 1, 4, 7, 12, 64, 301, 1300:
        x, y = inputs.values((2, 9, width), dtype)
        x[0], y[0] = -0.0, 0.0
        arrays = [backend.put(each) for each in (like(x), like(y), *rows)]
        expected = checks.definition_of("vecdot")(x[rows[0]], y[rows[1]], axis=1)
        assert_same_bits(backend.get(_core.sampled_vecdot(*arrays, None, None, None)), expected)
