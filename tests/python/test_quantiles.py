"""Medians, quantiles, and top_k with a large k: every path of the selection."""

import monofold as mf
import numpy as np
import pytest
from support import dtypes, extremes, inputs, marks, quantiles, top_k
from support.checks import assert_same_bits, fetch
from support.tuning import tuned

pytestmark = marks.sweep

# Long sequences are shared out, and sampled, from a few thousand elements on.
SMALL = {"select_block_elements": 512, "select_sampled_length": 100, "cpu_task_length": 1024}
PATHS = {
    "short": ((301, 7), 1, {}),
    "short columns": ((31, 70), 0, {}),
    "rows": ((19, 301), 1, {}),
    "long rows": ((3, 9001), 1, SMALL | {"select_blocks_wanted": 0}),
    "split": ((5001,), None, SMALL),
    "columns": ((2, 301, 37), 1, {}),
    "split columns": ((1001, 5), 0, SMALL),
    "nested": ((5, 6, 47), (0, 2), {}),
}
METHODS = """linear lower higher nearest midpoint inverted_cdf averaged_inverted_cdf hazen weibull
closest_observation interpolated_inverted_cdf median_unbiased normal_unbiased"""


def check(backend, function, x, *q, axis=None, where=True):
    __tracebackhide__ = True
    mask = None if where is True else backend.put(where)
    actual = getattr(mf, function)(backend.put(x), *q, axis, where=mask)
    expected = getattr(quantiles, function)(x, *q, axis=axis, where=where)
    assert_same_bits(backend.get(actual), expected, f"{function} of {x.dtype}{x.shape}")


@marks.types(("float32", "float64", "bfloat16", "uint8", "int64"), emulated=("float32",))
@pytest.mark.parametrize("path", PATHS)
def test_each_path(backend, path, dtype):
    shape, axis, tuning = PATHS[path]
    x = inputs.values(shape, dtype)
    with tuned(tuning):
        check(backend, "median", x, axis=axis)
        if dtypes.is_float(dtype):
            x = np.where(np.random.default_rng(0).random(shape) < 0.2, x.dtype.type(np.nan), x)
        check(backend, "nanquantile", x, [0, 0.3, 0.999, 1], axis=axis)
        check(backend, "nanquantile", np.sort(x.astype("float32").round(), 0), 0.5, axis=axis)


@marks.types(dtypes.FLOATS)
@pytest.mark.parametrize("length", [6, 72])
def test_the_whole_range(backend, dtype, length):
    x = extremes.rows(0, length, dtype)
    for function in "quantile", "nanquantile":
        check(backend, function, x, 0.5, axis=1)
        check(backend, function, x, np.linspace(0, 1, 35), axis=1)


@marks.each("path", ["short", "rows", "split", "nested"], emulated=["rows"])
def test_where(backend, path):
    shape, axis, tuning = PATHS[path]
    where = np.random.default_rng(0).random(shape) < 0.3
    with tuned(tuning):
        check(
            backend, "median", np.where(where, inputs.values(shape), np.nan), axis=axis, where=where
        )


@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_layouts(backend, layout):
    for axis in None, 0, (1, 2):
        check(backend, "quantile", layout(inputs.values((5, 6, 47))), [0.2, 0.5], axis=axis)


@marks.not_emulated
def test_many_axes_and_no_elements(backend):
    x = inputs.column_major(inputs.values((2,) * 10 + (3,)))
    check(backend, "quantile", x, [0.2, 0.5], axis=10)
    check(backend, "median", np.zeros((3, 0), "float32"), axis=1)


@marks.not_emulated
@pytest.mark.parametrize("method", METHODS.split())
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_methods_and_types_are_numpys(backend, method, dtype):
    for length in 1, 2, 5, 8, 40:
        x = np.random.default_rng(0).permutation(length * 3).reshape(3, length).astype(dtype)
        for q in 0.25, 1, np.linspace(0, 1, 17):
            options = {"method": method, "keepdims": True}
            actual = backend.get(mf.quantile(backend.put(x), q, 1, **options))
            expected = np.quantile(x, q, 1, **options)
            np.testing.assert_allclose(actual, expected, rtol=1e-6, strict=True)


@marks.types(("float32", "float16", "int64", "uint8"), emulated=("float32",))
@marks.each("path", ["short", "rows", "split", "columns"], emulated=["short", "rows", "split"])
def test_top_k_by_selection(backend, path, dtype):
    shape, axis, tuning = PATHS[path]
    x, axis = inputs.values(shape, dtype), axis or 0
    if dtypes.is_float(dtype):
        x = np.where(x > 2, np.nan, (4 * x).round()).astype(dtype)
    with tuned(tuning | {"select_least_top_k": 0}):
        for k, mode in (shape[axis] * 3 // 7, "largest"), (shape[axis], "smallest"):
            actual = fetch(backend, mf.top_k(backend.put(x), k, axis, mode=mode))
            assert_same_bits(actual, top_k.top_k(x, k, axis, mode=mode))


@marks.on("numpy")
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"q": 1.5}, ValueError, "q must be from 0 to 1"),
        ({"q": [0.5, np.nan]}, ValueError, "q must be from 0 to 1"),
        ({"q": [[0.5]]}, TypeError, "q must be a real number or a vector"),
        ({"method": "cubic"}, ValueError, "method must be"),
        ({"x": [1j]}, TypeError, "x has dtype complex128"),
        ({"x": np.zeros(0, int), "method": "lower"}, ValueError, "x has no elements"),
        ({"dtype": "int64"}, TypeError, "cannot give a result of dtype int64"),
    ],
)
def test_errors(backend, options, error, message):
    with pytest.raises(error, match=message):
        mf.quantile(**{"x": [1, 2], "q": 0.5} | options)
