"""`axis` and `keepdims` mean what they do in NumPy, on arrays of any rank, empty ones too."""

import itertools

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks
from support.checks import assert_same_bits, check

ARG_FUNCTIONS = ("argmax", "argmin", "argmax_margin", "argmin_margin")


@pytest.mark.parametrize("keepdims", [False, True])
def test_sum_over_every_set_of_axes(backend, keepdims):
    x = inputs.values((3, 5, 2, 7))
    subsets = [axes for size in range(5) for axes in itertools.combinations(range(4), size)]
    for axis in [None, *range(-4, 4), *subsets, (3, 0), (-1, 1, -4)]:
        result = check(backend, "sum", x, axis=axis, keepdims=keepdims)
        exact = x.sum(axis, np.float64, keepdims=keepdims)
        np.testing.assert_allclose(result, exact, atol=1e-3)
        assert result.shape == exact.shape


@marks.each("function", ARG_FUNCTIONS, emulated=["argmax", "argmax_margin"])
@pytest.mark.parametrize("keepdims", [False, True])
def test_positions_along_every_axis(backend, keepdims, function):
    x = inputs.values((4, 5, 6))
    check(backend, function, x, keepdims=keepdims)
    for axis in range(-3, 3):
        check(backend, function, x, axis=axis, keepdims=keepdims)


@marks.sweep
@pytest.mark.parametrize("axis", [None, (0, 2), (0, 1), (1, 2)], ids=str)
def test_several_long_axes_fold_in_c_order_whatever_the_strides(backend, axis):
    x = inputs.values((37, 9, 131))
    for order in itertools.permutations(range(3)):
        check(backend, "sum", x.transpose(order), axis=axis)


@marks.sweep
def test_high_ranks(backend):
    check(backend, "sum", inputs.values((2,) * 12), axis=(3, 4, 5))
    check(backend, "sum", inputs.values((1, 5, 1, 1, 7, 1, 1, 1, 3, 1)), axis=(1, 2, 8))
    check(backend, "sum", inputs.values((3, 2) * 4).T, axis=(0, 2, 4, 6))
    check(backend, "argmax", inputs.values((3, 2) * 4).T)


def test_an_array_of_no_dimensions(backend):
    x = np.array(2.5, np.float32)
    assert check(backend, "sum", x) == 2.5
    assert check(backend, "argmax", x) == 0


def test_axis_may_be_positional_and_a_numpy_integer(backend):
    x = inputs.values((4, 5))
    assert backend.get(mf.argmax(backend.put(x), np.int64(0))).tolist() == x.argmax(0).tolist()


def test_the_margin_is_a_named_tuple(backend):
    result = mf.argmax_margin(backend.put(np.array([[1, 5, 3]], np.float32)))
    assert result._fields == ("index", "margin")
    assert (backend.get(result.index).tolist(), backend.get(result.margin).tolist()) == ([1], [2])


@pytest.mark.parametrize(
    ("shape", "axis"), [((0,), None), ((3, 0), 1), ((0, 300), 0), ((2, 0, 3), (0, 1)), ((0, 3), 1)]
)
def test_an_empty_sum_is_positive_zero(backend, shape, axis):
    x = np.zeros(shape, np.float32)
    assert_same_bits(check(backend, "sum", x, axis=axis), x.sum(axis))


@pytest.mark.parametrize("function", ARG_FUNCTIONS)
def test_no_rows_give_no_positions(backend, function):
    check(backend, function, np.zeros((0, 5), np.float32), axis=1)
    check(backend, function, np.zeros((2, 5, 0), np.float32), axis=1, keepdims=True)


def test_an_empty_scan(backend):
    assert check(backend, "cumsum", np.zeros(0, np.float32)).shape == (0,)


@pytest.mark.parametrize("axis", [0, -1])
def test_one_number_passes_for_a_vector(backend, axis):
    x = backend.put(np.array(3, np.float32))
    for function, value in (mf.sum, 3), (mf.softmax, 1), (mf.cumsum, [3]):
        assert_same_bits(backend.get(function(x, axis)), np.float32(value))
    with pytest.raises(np.exceptions.AxisError):
        mf.sum(x, 1)


@marks.on("torch-cpu", "jax-cpu")
def test_also_in_a_call_that_is_recorded_or_traced(backend):
    x = backend.put(np.array(3, np.float32))
    for function, value in (mf.sum, 3), (mf.softmax, 1), (mf.cumsum, [3]):
        if backend.name == "jax-cpu":
            assert backend.jax.jit(function, static_argnums=1)(x, 0).tolist() == value
            continue
        result = function(x.requires_grad_(), 0)
        (grad,) = backend.torch.autograd.grad(result.sum(), x)
        assert (result.tolist(), grad.item()) == (value, function is not mf.softmax)
