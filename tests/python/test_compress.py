"""compress, against NumPy's."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks
from support.checks import assert_same_bits, check_writes


def flags(shape, share=0.5):
    return np.random.default_rng(0).random(shape) < share


def check(backend, condition, x, axis=None):
    __tracebackhide__ = True
    actual = mf.compress(backend.put(condition), backend.put(x), axis)
    assert_same_bits(backend.get(actual), np.compress(condition.ravel(), x, axis))


@marks.sweep
@marks.types(
    ("uint8", "float16", "float32", "int64", "complex128"), emulated=("float32", "complex128")
)
def test_lengths_and_shares(backend, dtype):
    for length, share in (0, 1), (1, 1), (33, 0), (8192, 0.5), (8193, 1), (300_001, 0.01):
        check(backend, flags(length, share), inputs.values(length, dtype))


@marks.sweep
def test_flags_at_any_address_and_of_any_byte(backend):
    x = inputs.values(5000)
    marked = np.random.default_rng(0).choice(np.array([0, 0, 1, 2, 128, 255], "uint8"), 5001)
    for start in 0, 1:
        condition = backend.put(marked.view(bool)[start : start + 5000])
        expected = x[marked[start : start + 5000] != 0]
        np.testing.assert_array_equal(backend.get(mf.compress(condition, backend.put(x))), expected)


@marks.sweep
@marks.not_emulated
def test_three_levels_of_the_look_back(backend):
    check(backend, flags(9_000_001, 0.9), np.arange(9_000_001, dtype="int32"))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_layouts(backend, layout):
    x, condition = inputs.values((70, 131)), flags((70, 131))
    check(backend, layout(condition), layout(x))
    check(backend, layout(condition.ravel()[:9000]), layout(x))
    check_writes(
        backend,
        lambda out: mf.compress(backend.put(condition), backend.put(x), out=out),
        x[condition],
        layout,
        "compress",
    )


@marks.not_emulated
def test_slices_along_an_axis(backend):
    x = inputs.values((5, 40, 3))
    check(backend, flags(37), x, 1)
    check(backend, np.int32([0, 2, -1]), x, -1)


def test_a_size_cuts_or_pads(backend):
    x, condition = inputs.values((40, 2)), flags(40)
    for axis, size in (None, 5), (None, 50), (0, 30):
        actual = backend.get(mf.compress(backend.put(condition), backend.put(x), axis, size=size))
        expected = np.compress(condition, x, axis)[:size]
        assert_same_bits(actual[: len(expected)], expected)
        assert (len(actual), actual[len(expected) :].any()) == (size, False)


@marks.on("jax-cpu", "jax-cuda")
def test_a_traced_condition_needs_a_size(backend):
    x = backend.put(np.float32([1, -2, 3]))
    assert backend.jax.jit(lambda x: mf.compress(x > 0, x, size=2))(x).tolist() == [1, 3]
    with pytest.raises(TypeError, match="size must be given"):
        backend.jax.jit(lambda x: mf.compress(x > 0, x))(x)


@marks.on("numpy")
@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([True] * 3, [1, 2]), {}, "condition has 3 elements, but x has only 2"),
        (([[True]], [1, 2]), {}, "condition has shape"),
        (([True], [1, 2]), {"size": -1}, "size must not be negative"),
    ],
)
def test_errors(backend, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        mf.compress(*arguments, **options)
