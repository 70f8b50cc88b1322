"""What logsumexp, softmax and log_softmax mean: accuracy, special values, types and errors."""

from fractions import Fraction

import monofold as mf
import numpy as np
import pytest
import scipy.special
from support import inputs, marks
from support.checks import assert_same_bits, check
from support.dtypes import FLOATS, finfo
from support.exact_fma import fma

INF, NAN = np.inf, np.nan
SOFTMAXES = ("softmax", "log_softmax")
both = pytest.mark.parametrize("function", SOFTMAXES)
wide_types = marks.types(("float32", "float64"))


def run(backend, function, x, axis=-1):
    """The result, once it has been compared with the definition."""
    __tracebackhide__ = True
    return check(backend, function, x, axis=axis)


def exact(x):
    """Each element less its row's largest, and the log of the sum of their exponentials."""
    x = x.astype(np.longdouble)
    shifted = x - x.max(-1, keepdims=True)
    others = np.exp(np.sort(shifted)[..., :-1]).sum(-1, keepdims=True)
    return shifted, np.log1p(others)


def assert_within(actual, expected, epsilons):
    __tracebackhide__ = True
    limits = finfo(actual.dtype)
    bound = epsilons * float(limits.eps) * abs(expected) + float(limits.smallest_subnormal)
    assert np.all(abs(actual.astype(np.longdouble) - expected) <= bound)


@marks.sweep
@wide_types
@pytest.mark.parametrize("centre", [0, 1e4, -1e7, 1e9, -1e10, 1e30])
def test_accuracy_does_not_depend_on_the_size_of_the_logits(backend, dtype, centre):
    x = (centre + 4 * np.random.default_rng(1).standard_normal((6, 1001))).astype(dtype)
    shifted, log_sum = exact(x)
    # Rounding x - max(x) costs up to half an epsilon for each unit of it.
    assert_within(run(backend, "softmax", x), np.exp(shifted - log_sum), 4 + abs(shifted) / 2)
    assert_within(run(backend, "log_softmax", x), shifted - log_sum, 4)
    assert_within(run(backend, "logsumexp", x), x.max(-1) + log_sum[:, 0], 1)


@marks.sweep
@wide_types
def test_results_near_zero_keep_their_digits(backend, dtype):
    gaps = np.linspace(0, -0.97 * np.log(finfo(dtype).tiny), 500, dtype=dtype)
    x = np.stack([0 * gaps, -gaps], axis=1)
    _, log_sum = exact(x)
    assert_within(run(backend, "logsumexp", x), log_sum[:, 0], 4)
    assert_within(run(backend, "log_softmax", x)[:, 0], -log_sum[:, 0], 4)


@marks.sweep
@wide_types
def test_softmax_underflows_gradually(backend, dtype):
    least = finfo(dtype).smallest_subnormal
    gaps = np.linspace(-3, 30, 500, dtype=dtype) + np.log(least)
    actual = run(backend, "softmax", np.stack([0 * gaps, gaps], axis=1))[:, 1]
    assert_within(actual, np.exp(gaps.astype(np.longdouble)), 4)
    assert actual[0] == 0
    assert least in actual


@marks.sweep
@marks.types(FLOATS)
def test_logsumexp_of_one_element_is_that_element(backend, dtype):
    limits = finfo(dtype)
    edges = [0.0, -0.0, INF, -INF, limits.max, limits.min, limits.smallest_subnormal]
    x = np.concatenate([inputs.values(200, dtype), np.array(edges, dtype)])
    assert_same_bits(run(backend, "logsumexp", x[:, None]), x)
    masked = np.full((len(x), 70), -INF, dtype)
    masked[:, 37] = x
    assert_same_bits(run(backend, "logsumexp", masked), x)


@marks.sweep
@marks.types(FLOATS)
def test_masked_elements_change_no_bit(backend, dtype):
    x = inputs.values((4, 333), dtype)
    with np.errstate(over="ignore"):
        masks = np.array([-INF, -1e10, -1e4, finfo(dtype).min]).astype(dtype)
    padded = np.concatenate([x, np.repeat(masks[:, None], 668, axis=1)], axis=1)
    assert_same_bits(run(backend, "logsumexp", padded), run(backend, "logsumexp", x))
    probabilities, logs = (run(backend, function, padded) for function in SOFTMAXES)
    assert_same_bits(probabilities, np.pad(run(backend, "softmax", x), ((0, 0), (0, 668))))
    assert_same_bits(logs[:, :333], run(backend, "log_softmax", x))
    assert np.all(logs[0, 333:] == -INF)


@marks.sweep
@wide_types
def test_the_ends_of_the_range(backend, dtype):
    top = finfo(dtype).max
    x = np.array([[top, top], [-top, -top], [top, -top]], dtype)
    assert run(backend, "logsumexp", x).tolist() == [top, -top, top]
    assert run(backend, "softmax", x).tolist() == [[0.5, 0.5], [0.5, 0.5], [1, 0]]
    assert run(backend, "log_softmax", x)[2].tolist() == [0, -INF]


@marks.sweep
@pytest.mark.parametrize("length", [2, 33, 1001, 4097])
def test_infinities_and_nan(backend, length):
    x = inputs.values((6, length))
    x[0], x[1] = -INF, INF
    x[2, -1], x[3, 0], x[4, -1], x[5, 0], x[5, -1] = INF, NAN, -NAN, INF, NAN
    assert_same_bits(run(backend, "logsumexp", x), np.float32([-INF, INF, INF, NAN, NAN, NAN]))
    for function in SOFTMAXES:
        assert_same_bits(run(backend, function, x), np.full_like(x, NAN))


@marks.sweep
@marks.types(("bfloat16", "float32", "float64"), emulated=())
def test_logsumexp_in_rows_and_columns(backend, dtype):
    for shape in ((300, 3), (37, 70), (9, 1000), (2, 20001)):
        x = inputs.values(shape, dtype)
        assert_same_bits(run(backend, "logsumexp", x.T.copy(), 0), run(backend, "logsumexp", x))


@marks.not_emulated
@both
def test_agrees_with_scipy_along_the_last_axis_by_default(backend, function):
    x = inputs.values((3, 5, 7))
    actual = backend.get(getattr(mf, function)(backend.put(x)))
    expected = getattr(scipy.special, function)(x.astype(np.float64), axis=-1)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, rtol=3e-6, atol=1e-15)


@marks.sweep
@marks.types(("bool", "int8", "uint64"), emulated=())
@pytest.mark.parametrize("function", ["logsumexp", *SOFTMAXES])
def test_integers_give_float64(backend, function, dtype):
    assert run(backend, function, inputs.values((3, 9), dtype)).dtype == np.float64


@marks.sweep
def test_empty_arrays(backend):
    assert run(backend, "logsumexp", np.zeros((3, 0), "float32")).tolist() == [-INF] * 3
    for shape in ((3, 0), (0, 3)):
        assert run(backend, "softmax", np.zeros(shape, "float32")).shape == shape


@marks.sweep
@both
def test_errors_name_the_argument_and_write_nothing(backend, function):
    call = getattr(mf, function)
    values = inputs.values((4, 6))
    x, shifted, first = backend.put_views(values[:3], values[1:], values[:1])
    with pytest.raises(ValueError, match="axis"):
        call(x, 2)
    with pytest.raises(TypeError, match=r"dtype.*int32"):
        call(x, dtype=backend.dtype("int32"))
    with pytest.raises(TypeError, match="out"):
        call(x, out=backend.put(np.zeros((3, 6), "float64")))
    with pytest.raises(ValueError, match=r"out.*shape"):
        call(x, out=first)
    with pytest.raises(ValueError, match=r"out.*x"):
        call(x, out=shifted)
    assert_same_bits(backend.get(shifted), values[1:])


@both
def test_complex_numbers_are_refused(function):
    with pytest.raises(TypeError, match=r"x.*complex64"):
        getattr(mf, function)(np.ones(3, "complex64"), dtype="float32")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_definitions_fma_rounds_once(dtype):
    a, b, c = (inputs.values(300, dtype, seed) for seed in range(3))
    c[:100] = -(a * b)[:100]
    a[100:150], c[100:150] = a[100:150] * finfo(dtype).tiny, c[100:150] * finfo(dtype).tiny
    for *terms, result in zip(a, b, c, fma(a, b, c), strict=True):
        left, right, added = (Fraction(float(term)) for term in terms)
        candidates = (result, np.nextafter(result, INF), np.nextafter(result, -INF))
        errors = [abs(Fraction(float(each)) - (left * right + added)) for each in candidates]
        assert errors[0] == min(errors)
