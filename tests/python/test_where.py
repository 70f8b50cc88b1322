"""`where` and `initial`, NumPy's masked arrays and its times."""

import monofold as mf
import numpy as np
import pytest
from support import dtypes, extremes, inputs, marks, masked, operators
from support.checks import assert_same_bits, fetch
from support.tuning import tuned

ROUNDING = ("sum", "mean", "prod", "var", "std", "logsumexp")
PICKING = ("max", "nanmin", "argmax", "nanargmin", "argmin_margin", "any", "all", "count_nonzero")
SHAPES = {
    "short rows": ((301, 7), 1),
    "rows": ((5, 2051), 1),
    "long": ((70_001,), 0),
    "columns": ((601, 300), 0),
    "nested": ((5, 6, 47), (0, 2)),
}


def mask_for(shape, share=0.6, seed=0):
    return np.random.default_rng(seed).random(shape) < share


def check(backend, function, x, where, axis=None, **options):
    __tracebackhide__ = True
    given = {"where": None if where is True else backend.put(where), **options}
    actual = fetch(backend, getattr(mf, function)(backend.put(x), axis, **given))
    expected = masked.reduce(function, x, where, axis, **options)
    assert_same_bits(actual, expected, f"{function} of {x.dtype}{x.shape}, {options}")


@marks.sweep
@marks.each("function", ROUNDING + PICKING, emulated=("mean", "std", "argmax"))
@marks.each("form", SHAPES, emulated=("rows", "columns"))
def test_each_path(backend, function, form):
    shape, axis = SHAPES[form]
    x, where = inputs.values(shape), mask_for(shape)
    where[tuple(slice(2 if i in np.ravel(axis) else None) for i in range(x.ndim))] = True
    with tuned({"cpu_task_length": 1024}):
        check(backend, function, np.where(where, x, np.float32(np.nan)), where, axis)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "int16", "bool"])
@pytest.mark.parametrize("function", ["sum", "var", "prod", "max", "argmin"])
def test_types_and_broadcast_masks(backend, function, dtype):
    x = inputs.values((33, 70), dtype)
    check(backend, function, x, mask_for(70), 1)
    check(backend, function, inputs.column_major(x), mask_for((33, 1)))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("function", [*ROUNDING, "max", "argmax", "argmax_margin"])
def test_the_whole_range(backend, function):
    x = extremes.rows(0, 72, "float32")
    x = np.concatenate([x, np.full((1, 72), -np.inf, x.dtype), np.full((1, 72), -0.0, x.dtype)])
    check(backend, function, x, mask_for(x.shape), 1)


@marks.sweep
@marks.each("function", ["sum", "prod", "max", "nanmin"], emulated=["sum"])
def test_initial_comes_last(backend, function):
    x, where = inputs.values((5, 301), "float16"), mask_for((5, 301))
    where[2] = False
    check(backend, function, x, where, 1, initial=1.5)
    check(backend, function, x, True, 1, initial=-2)
    empty = getattr(mf, function)(backend.put(x[:, :0]), 1, initial=3)
    assert backend.get(empty).tolist() == [3] * 5


@marks.sweep
def test_a_wholly_masked_row_is_an_empty_segment(backend):
    x, nowhere = backend.put(inputs.values((1, 40))), backend.put(np.zeros(40, bool))
    segments = mf.Segments.from_lengths(backend.put(np.array([0, 40])))
    ops = "sum", "mean", "var", "max", "argmin", "nanprod"
    expected = fetch(backend, mf.segment_reduce(ops, backend.put(inputs.values(40)), segments))
    for results in (
        mf.reduce(ops, x, 1, where=nowhere),
        tuple(
            mf.reduce(op, x, 1, where=nowhere)
            for op in ops[: 1 if backend.name == "emulated" else 9]
        ),
    ):
        assert_same_bits(
            fetch(backend, results), tuple(each[:1] for each in expected[: len(results)])
        )


@marks.sweep
@marks.not_emulated
def test_a_neutral_element_gives_the_bits_of_an_absent_one(backend):
    """Fused on a GPU, and as a user's own, an operator has no neutral element."""
    x, y, where = map(
        backend.put, (*(inputs.values((7, 1301), seed=i) for i in (0, 1)), mask_for(1301))
    )
    ops = "entropy", "vector_norm", "nanmean", "var_mean", "nanstd", mf.ops.vector_norm(ord=3)
    for op, result in zip(ops, mf.reduce(ops, x, 1, where=where), strict=True):
        assert_same_bits(fetch(backend, mf.reduce(op, x, 1, where=where)), fetch(backend, result))
    own = mf.reduce(mf.Operator("a + b", "0"), x, 1, where=where)
    assert_same_bits(backend.get(own), backend.get(mf.sum(x, 1, where=where)))
    products = backend.put(backend.get(x) * backend.get(y))
    assert_same_bits(
        *fetch(backend, (mf.vecdot(x, y, where=where), mf.sum(products, 1, where=where)))
    )


@marks.sweep
@marks.types(dtypes.FLOATS)
def test_a_weighted_average_over_the_whole_range(backend, dtype):
    x, weights = extremes.rows(0, 72, dtype), abs(np.roll(extremes.rows(1, 72, dtype), 3, 0))
    actual = mf.average(backend.put(x), 1, weights=backend.put(weights))
    assert_same_bits(backend.get(actual), operators.average(x, 1, weights=weights))


@marks.on("numpy")
@pytest.mark.parametrize("dtype", ["int8", "float32", "complex64", "complex128"])
def test_average_is_numpys(backend, dtype):
    x, weights = inputs.values((4, 5, 6), dtype), np.random.default_rng(0).random((4, 5, 6), "f4")
    for axis, own in (None, weights), (1, weights[0, :, 0]), ((0, 2), weights[:, 0]), (2, None):
        actual, expected = (f(x, axis, weights=own) for f in (mf.average, np.average))
        np.testing.assert_allclose(actual, expected, rtol=1e-4, strict=True)
    assert mf.average([1e300, 3e300], weights=[1e300, 1e300]) == 2e300
    with pytest.raises(ValueError, match="weights has shape"):
        mf.average(x, 0, weights=weights[0, 0])


@marks.on("numpy")
@pytest.mark.parametrize("function", ["sum", "mean", "std", "min", "prod", "any", "median"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_masked_array_gives_one(backend, function, axis):
    x = np.ma.MaskedArray(inputs.values((4, 9), "float64"), mask_for((4, 9), 0.3))
    x[1] = np.ma.masked
    actual, expected = getattr(mf, function)(x, axis), getattr(np.ma, function)(x, axis)
    assert type(actual) is type(expected)
    assert np.array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    assert np.ma.allclose(actual, expected)
    assert getattr(mf, function)(x[1]) is np.ma.masked


@marks.on("numpy")
def test_masks_of_two_arrays_and_too_few_elements(backend):
    x, y = np.ma.masked_equal([[1.0, 2, 9], [9, 9, 5]], 9), np.ma.masked_equal([3.0, 0, 1], 0)
    assert mf.vecdot(x, y).tolist() == [3, 5]
    assert mf.average(x, 1, weights=y).tolist() == [1, 5]
    assert mf.var(x, 1, ddof=1).tolist() == [0.5, None]
    assert mf.argmax(x, 1, where=[True, False, False]).tolist() == [0, None]


@marks.on("numpy")
@pytest.mark.parametrize("function", ["min", "max", "argmin", "argmax"])
@pytest.mark.parametrize("dtype", ["M8[s]", ">m8[D]"])
def test_times(backend, function, dtype):
    x = np.array([[5, -3, 9, 9], [1, "NaT", 7, "NaT"]], dtype)
    for axis, part in (1, x), (0, x), (None, x), (None, x[0]):
        actual, expected = (getattr(each, function)(part, axis) for each in (mf, np))
        assert repr(actual) == repr(expected)
    if "arg" not in function:
        options = {"where": [True, False, True, False], "initial": x[0, 0]}
        actual, expected = (getattr(each, function)(x, 1, **options) for each in (mf, np))
        assert repr(actual) == repr(expected)


@marks.on("numpy")
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: mf.sum(x, where=x), TypeError, "where has dtype int8"),
        (lambda x: mf.sum(x, where=np.ones((2, 3), bool)), ValueError, "where has shape"),
        (lambda x: mf.reduce("mean", x, initial=1), TypeError, "mean takes none"),
        (lambda x: mf.max(x, initial=300), ValueError, "initial does not fit"),
        (lambda x: mf.sum(x, initial="1"), TypeError, "initial"),
    ],
)
def test_errors(backend, call, error, message):
    with pytest.raises(error, match=message):
        call(np.int8([1, 2, 3]))


@marks.on("numpy")
def test_corners_that_numpy_defines(backend):
    assert np.isnan([mf.nansum([2.0], initial=np.nan), mf.nanprod([2.0], initial=np.nan)]).all()
    x, weights = np.arange(24.0).reshape(2, 3, 4), np.arange(1.0, 25).reshape(4, 2, 3)
    for axis, w in ((2, 0, 1), weights), ((2, 0), weights[..., 0]):
        np.testing.assert_allclose(mf.average(x, axis, weights=w), np.average(x, axis, weights=w))
    two = np.ma.array([1.0, 100, 3], mask=[0, 1, 0])
    assert mf.var_mean(two, ddof=2).var is np.ma.masked
    variance, mean = mf.reduce((mf.ops.var(ddof=2), "mean"), two)
    assert (variance is np.ma.masked, mean) == (True, 2)
    dates = np.array([3, 5], "M8[D]")
    assert mf.max(dates[:0], where=True, initial=dates[0]) == dates[0]
    assert np.isnat([mf.min(dates, where=False), mf.max(dates, where=False)]).all()


@marks.on("numpy")
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint16", "int32", "uint64", "float16"])
def test_every_function_on_narrow_and_unsigned_types(backend, dtype):
    x = inputs.values((40, 70), dtype)
    for function in ROUNDING + PICKING:
        for axis in 0, 1:
            check(backend, function, x, mask_for(x.shape), axis)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("function", ["argmax", "nanargmin", "argmin_margin"])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_an_absent_element_wins_no_tie(backend, function, dtype):
    low, high = (-np.inf, np.inf) if dtype == "float32" else (0, 255)
    x = np.full((3, 20_000), low if function == "argmax" else high, dtype)
    x[1, 15_000:] = 7
    for each, axis in (x, 1), (np.ascontiguousarray(x.T), 0):
        check(backend, function, each, mask_for(each.shape, 0.1), axis)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spread", [0.001, 10])
def test_nanprod_is_prod_with_ones(backend, dtype, spread):
    x = np.exp(spread * np.random.default_rng(0).normal(size=(70, 600))).astype(dtype)
    where = mask_for(x.shape)
    gaps, ones = (backend.put(np.where(where, x, x.dtype.type(fill))) for fill in (np.nan, 1))
    for fold in mf.reduce, mf.scan:
        for axis in 0, 1:
            actual, expected = fold("nanprod", gaps, axis), fold("prod", ones, axis)
            assert_same_bits(backend.get(actual), backend.get(expected))
