"""Every path of the kernel for a recurrence's gradient gives the bits of the definition."""

import numpy as np
import pytest
from monofold import _core
from support import inputs, marks, recurrence_gradient
from support.checks import assert_same_bits

pytestmark = marks.sweep


def arrays(shape, dtype="float32"):
    """The first row's gates grow so much that it is taken again."""
    gates = np.random.default_rng(0).uniform(-1.1, 1.1, shape)
    gates[0, shape[1] // 2] = 300
    return inputs.values(shape, dtype), inputs.values(shape, dtype, 1), gates.astype(dtype)


def gradients(backend, given, axis, initial=None, reverse=False, starts_with_initial=False):
    def placed(x):
        x = x[:, ::-1] if reverse else x
        return backend.put(np.ascontiguousarray(x if axis == 1 else x.T))

    def fetched(x):
        x = backend.get(x) if axis == 1 else backend.get(x).T
        return x[:, ::-1] if reverse and x.ndim == 2 else x

    start = initial if initial is None else backend.put(initial)
    options = axis, reverse, starts_with_initial, None, None, None
    own = [x if x is None else placed(x) for x in given]
    return tuple(map(fetched, _core.recurrence_gradient(*own, start, *options)))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (300, 7), (37, 100), (5, 600), (3, 4500)], ids=str)
def test_shapes(backend, shape, axis):
    given = arrays(shape)
    assert_same_bits(gradients(backend, given, axis), recurrence_gradient.of_rows(*given))


@marks.types(["float16", "bfloat16", "float32"], emulated=["bfloat16"])
@pytest.mark.parametrize(("length", "more"), [(1, 1), (320, 0), (320, 1)])
def test_results_that_start_with_the_initial_state(backend, dtype, length, more):
    _, b, a = arrays((9, length), dtype)
    given, initial = (inputs.values((9, length + more), dtype), b, a), inputs.values((9,))
    expected = recurrence_gradient.of_rows(*given, initial, True)
    for reverse in False, True:
        assert_same_bits(gradients(backend, given, int(reverse), initial, reverse, True), expected)


def test_without_the_terms(backend):
    grad, b, a = arrays((5, 1100))
    of_b, of_a, of_initial = gradients(backend, (grad, None, a), 0)
    assert_same_bits((of_b, of_initial), recurrence_gradient.of_rows(grad, b, a)[::2])
    assert of_a.size == 0


def test_a_state_that_leaves_float64s_range_and_returns(backend):
    a = np.float32([[1] + [2.0**-100] * 15 + [2.0**100] * 30 + [2.0**-100] * 15])
    b, grad = np.zeros_like(a), np.zeros_like(a)
    b[0, 0], grad[0, -1] = 3, 5
    of_b, of_a, _ = gradients(backend, (grad, b, a), 1)
    assert of_b[0, 0] == 5
    assert_same_bits(of_a[:, 1:], 15 / a[:, 1:])
