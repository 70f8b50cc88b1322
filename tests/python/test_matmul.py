"""Every path of matmul gives the bits of the definition."""

import functools

import monofold as mf
import numpy as np
import pytest
from support import dtypes, inputs, marks, products
from support.checks import assert_same_bits
from support.isas import on_each_isa, settings_restored

LARGE_TILES = {"matmul_small_tile_time": 10_000, "matmul_blocks": 0}
IN_SCRATCH = {"matmul_shared_heights": 1, "matmul_blocks": 0}
IN_PARTS = {"matmul_least_runs": 1, "matmul_blocks": 64, "cpu_task_length": 512}
# Rows, depth and columns, and the tuning.
PATHS = {
    "large tiles": ((132, 212, 136), LARGE_TILES),
    "odd tiles": ((67, 301, 71), IN_SCRATCH),
    "tiles in parts": ((67, 301, 71), IN_PARTS),
    "many blocks": ((201, 40, 531), {}),
    "one row": ((1, 2080, 40), {}),
    "long rows": ((2, 9024, 36), IN_SCRATCH),
    "rows in parts": ((2, 9024, 36), IN_PARTS),
    "few odd rows": ((11, 77, 135), {}),
    "wide": ((3, 64, 2100), {}),
    "few columns": ((40, 2080, 1), {}),
    "one element": ((1, 5001, 1), {}),
}


def check(backend, a, b, dtype=None):
    actual = mf.matmul(backend.put(a), backend.put(b), dtype=dtype and backend.dtype(dtype))
    assert_same_bits(backend.get(actual), products.matmul(a, b, dtype))


@marks.sweep
@marks.each("path", PATHS, emulated=PATHS.keys() - {"many blocks", "wide", "one element"})
@pytest.mark.parametrize("order", "CF")
def test_paths(backend, tune, path, order):
    (rows, depth, columns), numbers = PATHS[path]
    tune(**numbers)
    a, b = inputs.values((rows, depth)), inputs.values((depth, columns), seed=1)
    check(backend, a, np.asarray(b, order=order))


@marks.sweep
@marks.types(["float16", "bfloat16", "float64"], emulated=["bfloat16", "float64"])
@pytest.mark.parametrize(("rows", "order"), [(1, "C"), (7, "F"), (36, "F")])
def test_types(backend, dtype, rows, order):
    a, b = inputs.values((rows, 328), dtype), inputs.values((328, 46), dtype, 1)
    check(backend, np.asfortranarray(a), np.asarray(b, order=order))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize(
    "types", ["bfloat16 float32 float32", "float16 float16 float64", "float32 float32 bfloat16"]
)
def test_elements_are_cast_first(backend, types):
    of_a, of_b, result = types.split()
    check(backend, inputs.values((19, 70), of_a), inputs.values((70, 33), of_b), result)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_layouts(backend, layout, dtype):
    for rows in 2, 19:
        a, b = inputs.values((3, rows, 64), dtype), inputs.values((64, 35), dtype)
        out = backend.put(layout(np.zeros((3, rows, 35), dtype)))
        mf.matmul(backend.put(layout(a)), backend.put(layout(b)), out=out)
        assert_same_bits(backend.get(out), products.matmul(a, b))


SHAPES = [
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 4, 5), (5,)),
    ((2, 1, 4, 5), (3, 5, 3)),
    ((2, 3, 1, 5), (2, 1, 5, 3)),
    ((4, 0), (0, 3)),
    ((0, 4, 5), (5, 3)),
    ((2, 1) * 5 + (2, 3), (1, 2) * 5 + (3, 2)),
]


@marks.each("shapes", SHAPES, emulated=SHAPES[3:4])
def test_broadcasting(backend, shapes):
    a, b = (inputs.values(shape, seed=len(shape)) for shape in shapes)
    assert products.matmul(a, b).shape == (a @ b).shape
    check(backend, a, b)


@marks.sweep
@marks.not_emulated
def test_special_values_and_trailing_zeros(backend):
    a, b = inputs.values((20, 70)), inputs.values((70, 20), seed=1)
    a[0], a[1, 3], a[2, 69], a[3], a[4] = -0.0, np.nan, np.inf, 1e-44, 3e38
    check(backend, a, b)
    longer = np.pad(a, ((0, 0), (0, 200))), np.pad(b, ((0, 200), (0, 0)), constant_values=-1)
    assert_same_bits(backend.get(mf.matmul(*map(backend.put, longer))), products.matmul(a, b))


@marks.on("numpy")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_instruction_set_and_the_accuracy(backend, dtype):
    a, b = abs(inputs.values((8, 4096), dtype)), abs(inputs.values((40, 4096), dtype, 1)).T
    expected = products.matmul(a, b)
    exact = a.astype(np.longdouble) @ b.astype(np.longdouble)
    assert (abs(expected - exact) < 3 * dtypes.finfo(dtype).eps * exact).all()
    with settings_restored():
        for rows, own in (1, b), (8, b), (3, b.copy()):
            on_each_isa(functools.partial(mf.matmul, a[:rows], own), expected[:rows], rows)


@marks.on("numpy")
@pytest.mark.usefixtures("dask_in_one_thread")
@pytest.mark.parametrize("shapes", SHAPES[:5])
def test_dask(backend, shapes):
    a, b = (inputs.values(shape, seed=len(shape)) for shape in shapes)
    lazy = pytest.importorskip("dask.array").from_array
    assert_same_bits(np.asarray(mf.matmul(lazy(a, 2), lazy(b, 3)).compute()), products.matmul(a, b))


@marks.on("numpy")
@pytest.mark.parametrize(
    ("a", "b", "error", "message"),
    [
        (np.ones((2, 3)), np.ones((2, 3)), ValueError, "rows of 3 would meet columns of 2"),
        (np.ones((2, 3, 3)), np.ones((4, 3, 3)), ValueError, "the stack of b"),
        (np.ones(()), np.ones(3), ValueError, "a is one number"),
        (np.ones(3), np.ones(3, int), TypeError, "b has dtype int64"),
        (np.ones(3, complex), np.ones(3), TypeError, "a has dtype complex128"),
    ],
)
def test_errors(backend, a, b, error, message):
    with pytest.raises(error, match=message):
        mf.matmul(a, b)


@marks.on("numpy")
def test_out_may_not_be_a_factor(backend):
    a = np.ones((3, 3))
    with pytest.raises(ValueError, match="out overlaps a"):
        mf.matmul(a, np.ones((3, 3)), out=a)
    assert (a == 1).all()
