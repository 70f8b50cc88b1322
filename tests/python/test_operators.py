"""Every reduction: its bits against its definition, and its meaning against NumPy's."""

import warnings

import monofold as mf
import numpy as np
import pytest
from support import dtypes, inputs, marks, operators
from support.checks import assert_same_bits, check, fetch
from support.definition import widened

INF, NAN = np.inf, np.nan
MOMENTS = ("mean", "nanmean", "var", "nanvar", "std", "nanstd")
ARITHMETIC = ("nansum", "prod", "nanprod", *MOMENTS, "vector_norm", "any", "all")
ORDERING = ("min", "max", "nanmin", "nanmax", "nanargmin", "nanargmax")
every_function = marks.each(
    "function", ARITHMETIC + ORDERING, emulated=("prod", "var", "nanvar", "all", "max", "nanargmin")
)


def f32(values):
    return np.array(values, np.float32)


def numpy_result(function, x, **options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(np.linalg if function == "vector_norm" else np, function)(x, **options)


def with_special_values(shape, dtype):
    x = inputs.values(shape, dtype)
    specials = [NAN, INF, -INF, 0.0, -0.0, dtypes.finfo(dtype).smallest_subnormal]
    for row, special in enumerate(specials):
        x[3 * row] = x[3 * row + 1, row::7] = x[3 * row + 2, -1] = special
    x[-1] = np.where(np.arange(shape[1]) % 5 == 3, -0.0, 0.0)
    return x


@marks.sweep
@marks.types(dtypes.ALL_AND_COMPLEX)
@every_function
def test_every_type(backend, function, dtype):
    x = inputs.values((3, 1001), dtype)
    if function in ORDERING and dtypes.is_complex(dtype):
        with pytest.raises(TypeError, match=f"x has dtype {dtype}"):
            getattr(mf, function)(backend.put(x))
        return
    result = check(backend, function, x, axis=1)
    if dtype != "bfloat16":
        assert result.dtype == numpy_result(function, x, axis=1).dtype


@every_function
def test_the_meaning_is_numpys(backend, function):
    x = 1 + inputs.values((5, 301, 7)) / 64
    if function.startswith("nan"):
        x[:, ::3] = NAN
    for axis in (None, 1):
        expected = numpy_result(function, x.astype(np.float64), axis=axis, keepdims=True)
        actual = check(backend, function, x, axis=axis, keepdims=True)
        np.testing.assert_allclose(actual, expected, rtol=1e-4 if function == "prod" else 1e-6)


@marks.sweep
@marks.types(["bfloat16", "float32", "float64", "complex64"])
@every_function
def test_special_values(backend, function, dtype):
    if function not in ORDERING or dtype != "complex64":
        check(backend, function, with_special_values((20, 132), dtype), axis=1)
        check(backend, function, with_special_values((20, 132), dtype).T.copy(), axis=0)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex128"])
@pytest.mark.parametrize("function", ["prod", "var", "nanmean", "var_mean"])
def test_every_kernel(backend, function, dtype):
    for shape, axis in [((100_003, 7), 1), ((100_003, 7), 0), ((3001, 256), 0), ((701, 901), None)]:
        x = (1 + inputs.values(shape, dtype) / 256).astype(dtype)
        check(backend, function, x.T if axis is None else x, axis=axis)


@marks.sweep
@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        ("min", [INF, INF], INF),
        ("max", [1, NAN, 3, NAN], NAN),
        ("max", [-0.0, 0.0], 0.0),
        ("max", [0.0, -0.0], 0.0),
        ("min", [-0.0, 0.0], -0.0),
        ("min", [0.0, -0.0], -0.0),
        ("nanmax", [NAN, -INF], -INF),
        ("nanmin", [NAN, NAN], NAN),
        ("mean", [INF, 1], INF),
        ("nanmean", [NAN, 1, 2], 1.5),
        ("var", [2281.5, 2281.25], 0.015625),
        ("var", [INF], NAN),
        ("var", [3e38, -3e38, 0, 0], INF),
        ("nanvar", [NAN, 1, NAN, NAN, 3], 1),
        ("nanvar", [NAN, 5], 0),
        ("nanvar", [NAN], NAN),
        ("nanvar", [NAN, INF, 1], NAN),
        ("nanvar", [], NAN),
        ("prod", range(64), 0),
        ("prod", [2.0**100] * 4 + [2.0**-100] * 4, 1),
        ("prod", [2.0**-75, 2.0**-74], 2.0**-149),
        ("prod", [], 1),
        ("mean", [], NAN),
        ("var", [], NAN),
        ("logsumexp", [], -INF),
        ("vector_norm", [], 0),
    ],
)
def test_written_out_answers(backend, function, x, expected):
    assert_same_bits(check(backend, function, f32(x)), f32(expected))


@marks.sweep
def test_nanargmax_tells_nan_from_the_lowest_value(backend):
    x = f32([[NAN, NAN, NAN], [NAN, -INF, -INF]])
    assert check(backend, "nanargmax", x, axis=1).tolist() == [-1, 1]


@pytest.mark.parametrize("function", ORDERING)
def test_nothing_has_no_extreme(backend, function):
    with pytest.raises(ValueError, match=f"{function} needs an axis of length 1"):
        getattr(mf, function)(backend.put(np.ones((3, 0), np.float32)), axis=1)


@marks.on("numpy", "cupy")
def test_a_mean_does_not_stall(backend):
    assert check(backend, "mean", np.ones((1 << 25, 2), np.float32), axis=0).tolist() == [1, 1]
    assert check(backend, "mean", np.full((1 << 24) + 1, 3, np.float32)) == 3


@marks.sweep
@pytest.mark.parametrize("centre", [0, 1e3, -1e6])
def test_variance_is_accurate_around_any_mean(backend, centre):
    x = f32(centre + np.random.default_rng(0).standard_normal((3, 20_001)))
    expected = x.astype(np.float64).var(axis=1)
    np.testing.assert_allclose(check(backend, "var", x, axis=1), expected, rtol=3e-7)


@marks.sweep
@pytest.mark.parametrize("ddof", [1, 0.5, -1, 5, 9])
def test_ddof(backend, ddof):
    x = inputs.values((4, 5))
    actual = check(backend, "var", x, axis=1, ddof=ddof)
    np.testing.assert_allclose(actual, numpy_result("var", x, axis=1, ddof=ddof), rtol=1e-6)
    assert_same_bits(backend.get(mf.var(backend.put(x), 1, correction=ddof)), actual)


@marks.sweep
@marks.types(dtypes.ALL_AND_COMPLEX, emulated=["float32"])
def test_var_mean_has_the_bits_of_var_and_mean(backend, dtype):
    x = (with_special_values if dtypes.is_inexact(dtype) else inputs.values)((20, 1001), dtype)
    for view, axis in [(x, 1), (x.T.copy(), 0), (x[:, :3].copy(), 1), (x[:, :0], 1)]:
        given = backend.put(view)
        apart = mf.var(given, axis, ddof=1), mf.mean(given, axis)
        together = check(backend, "var_mean", view, axis=axis, ddof=1)
        assert_same_bits(together, fetch(backend, apart))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("given", ["int32", "float64", "complex128"])
def test_var_mean_takes_a_dtype(backend, given):
    check(backend, "var_mean", inputs.values((3, 101), given), axis=1, dtype="float32")


@marks.sweep
@marks.types(["bfloat16", "float32", "complex128"], emulated=["float32"])
@marks.each("share", [1e-5, 0.02, 0.9], emulated=[0.02])
def test_nanvar_with_any_share_of_nans(backend, share, dtype):
    for shape, axis in [((50_003, 7), 1), ((50_003, 7), 0), ((1025, 256), 0), ((301, 901), None)]:
        x = (1000 + inputs.values(shape, dtype)).astype(dtype)
        x[np.random.default_rng(0).random(shape) < share] = NAN
        check(backend, "nanvar", x.T if axis is None else x, axis=axis, ddof=1)


@marks.sweep
@pytest.mark.parametrize("ddof", [0, 1, -1, 1001])
def test_without_nan_nanvar_has_the_bits_of_var(backend, ddof):
    x = inputs.values((4, 1001))
    assert_same_bits(check(backend, "nanvar", x, axis=1, ddof=ddof), operators.var(x, 1, ddof=ddof))


@marks.on("numpy", "cupy")
def test_nanvar_counts_more_elements_than_float32_can(backend):
    x = np.zeros((1 << 24) + 2, np.float32)
    x[:2] = NAN, 1
    # The count is odd, and leaves one degree of freedom.
    np.testing.assert_allclose(backend.get(mf.nanvar(backend.put(x), ddof=1 << 24)), 1, rtol=1e-6)


@marks.on("numpy")
def test_wrong_parameters(backend):
    with pytest.raises(ValueError, match="ddof and correction"):
        mf.std([1.0], ddof=1, correction=1)
    with pytest.raises(TypeError, match="ddof must be a real number"):
        mf.var([1.0], ddof="1")
    with pytest.raises(ValueError, match="ord is NaN"):
        mf.vector_norm([1.0], ord=NAN)
    with pytest.raises(TypeError, match="dtype int32"):
        mf.mean([1.0], dtype=np.int32)


@marks.sweep
@marks.types(["float32", "complex128"])
@marks.each("order", [0, 1, 2, INF, -INF, 3, -0.5], emulated=[3])
def test_norms(backend, order, dtype):
    x = inputs.values((4, 77), dtype)
    x[0, 5] = 0
    expected = numpy_result("vector_norm", x.astype(np.complex128), axis=1, ord=order)
    actual = check(backend, "vector_norm", x, axis=1, ord=order)
    np.testing.assert_allclose(actual, expected, rtol=32 * np.finfo(dtype).eps)
    check(backend, "vector_norm", with_special_values((20, 77), dtype), axis=1, ord=order)


def check_vecdot(backend, x, y, axis=-1):
    actual = backend.get(mf.vecdot(backend.put(x), backend.put(y), axis))
    assert_same_bits(actual, operators.vecdot(x, y, axis))
    return actual


@marks.types(dtypes.ALL_AND_COMPLEX, emulated=["complex64"])
def test_vecdot(backend, dtype):
    x, y = inputs.values((3, 1001), dtype), inputs.values((3, 1001), dtype, seed=1)
    actual = check_vecdot(backend, x, y)
    expected = np.vecdot(widened(x), widened(y))
    if dtypes.is_inexact(dtype):
        np.testing.assert_allclose(widened(actual), expected, rtol=1e-2)
    else:
        assert_same_bits(actual, expected)


@marks.sweep
@pytest.mark.parametrize(
    ("x_shape", "y_shape", "axis"),
    [((70,), (9, 70), -1), ((5, 1, 33), (4, 33), -1), ((600, 501), (600,), 0), ((0,), (0,), 0)],
)
def test_vecdot_broadcasts_and_promotes(backend, x_shape, y_shape, axis):
    x, y = inputs.values(x_shape), inputs.values(y_shape, "int16")
    assert check_vecdot(backend, x, y, axis).shape == np.vecdot(x, y, axis=axis).shape


@marks.on("numpy")
def test_vecdot_promotes_as_numpy_does(backend):
    ones = [np.ones(1, dtype) for dtype in dtypes.ALL_AND_COMPLEX if dtype != "bfloat16"]
    for x in ones:
        assert [mf.vecdot(x, y).dtype for y in ones] == [np.result_type(x, y) for y in ones]


def test_vecdot_refuses_shapes_that_do_not_fit(backend):
    x, y, z = (backend.put(inputs.values(shape)) for shape in [(2, 5), (2, 1), (3, 5)])
    with pytest.raises(ValueError, match="differ in length"):
        mf.vecdot(x, y)
    with pytest.raises(ValueError, match="do not broadcast"):
        mf.vecdot(x, z)
