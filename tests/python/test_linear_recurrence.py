"""h[i] = a[i] * h[i - 1] + b[i], whose operator does not commute."""

import monofold as mf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import inputs, marks, scans
from support.checks import assert_same_bits
from support.strategies import quick, seeds


def check(backend, a, b, axis=None, *, initial=None, **options):
    __tracebackhide__ = True

    def put(value):
        return backend.put(value) if isinstance(value, np.ndarray) else value

    result = mf.linear_recurrence(put(a), put(b), axis, initial=put(initial), **options)
    actual = backend.get(result)
    expected = scans.linear_recurrence(a, b, axis, initial=initial, **options)
    assert_same_bits(actual, expected, f"{b.dtype}{list(b.shape)}, axis {axis}, {options}")
    return actual


def in_a_loop(a, b, initial=0):
    h = np.empty_like(b)
    for i in range(b.shape[1]):
        h[:, i] = initial = a[:, i] * initial + b[:, i]
    return h


def decays(shape, dtype="float32"):
    return np.random.default_rng(1).uniform(0.5, 1, shape).astype(dtype)


def test_the_written_out_answer(backend):
    assert check(backend, np.float32([2, 3, 4]), np.float32([1, 1, 1])).tolist() == [1, 4, 17]


@marks.sweep
@marks.types(["bfloat16", "float32", "float64", "complex64", "int16"])
def test_every_kernel(backend, dtype):
    for shape in [(40, 5, 1), (5, 700, 1), (2, 20_001, 1), (1, 9001, 3), (2, 300, 70)]:
        a = inputs.values(shape, dtype) if dtype == "int16" else decays(shape, dtype)
        b = inputs.values(shape, dtype)
        check(backend, a, b, 1)
        check(backend, a, b, 1, initial=b[:, 0].copy(), reverse=True)


@marks.on("cupy", "emulated")
@marks.types(["bfloat16", "float32", "float64", "complex64"])
def test_blocks_that_walk_down_whole_columns(backend, tune, dtype):
    tune(scan_persistent_busy_percent=0)
    shape = (2, 301, 41) if backend.name == "emulated" else (2, 2001, 171)
    a, b = decays(shape, dtype), inputs.values(shape, dtype)
    a[0, 100, 3], a[1, :, 40] = np.inf, 0.001
    check(backend, a, b, 1)
    check(backend, 0.5, b, 1, initial=b[:, 0].copy(), reverse=True, exclusive=True)


@marks.sweep
def test_it_is_as_accurate_as_a_loop(backend):
    a, b = decays((3, 5000)), inputs.values((3, 5000))
    expected = in_a_loop(a.astype(np.float64), b.astype(np.float64))
    np.testing.assert_allclose(check(backend, a, b, 1), expected, atol=1e-5, rtol=1e-5)


@marks.sweep
@quick
@given(shape=st.tuples(st.integers(1, 3), st.integers(1, 5000), st.integers(1, 3)), seed=seeds)
def test_operands_keep_their_order(backend, shape, seed):
    # Wrapping integers are exact, and an odd factor forgets nothing.
    a, b = inputs.values(shape, "int64", seed) | 1, inputs.values(shape, "int64", seed + 1)
    result = mf.linear_recurrence(backend.put(a), backend.put(b), 1)
    assert_same_bits(backend.get(result), in_a_loop(a, b))


@marks.types(["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(7, 30), (2, 9001)])
def test_numbers_keep_the_arrays_type_and_their_own_precision(backend, shape, dtype):
    b = inputs.values(shape, dtype)
    assert check(backend, 0.99, b, 1).dtype == dtype
    check(backend, 0.99, b, 1, initial=3, include_initial=True)


@marks.on("numpy", "cupy")
@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        (2, "int8", "int64"),
        (2**63 + 1, "uint64", "uint64"),
        (0.5, "int8", "float64"),
        (1j, "float32", "complex64"),
        (np.float64(0.5), "float32", "float64"),
        (np.float32(0.5), "float16", "float32"),
    ],
)
def test_numbers_promote_as_in_numpy(backend, a, b, dtype):
    result = backend.get(mf.linear_recurrence(a, backend.put(np.ones(2, b))))
    assert (result.dtype, result.tolist()) == (dtype, [1, a + 1])


@marks.sweep
@pytest.mark.parametrize("a_shape", [(), (6,), (500, 1), (4, 1, 6)])
def test_a_is_broadcast(backend, a_shape):
    check(backend, decays(a_shape), inputs.values((4, 500, 6)), 1, initial=decays(6))


@marks.sweep
@pytest.mark.parametrize("reverse", [False, True])
def test_an_exclusive_scan_starts_from_the_initial_state(backend, reverse):
    a, b, initial = decays((3, 9)), inputs.values((3, 9)), np.float32([1, 2, 3])
    result = check(backend, a, b, 1, initial=initial, exclusive=True, reverse=reverse)
    assert result[:, -1 if reverse else 0].tolist() == [1, 2, 3]


@marks.sweep
def test_a_zero_state_stays_zero_where_the_factors_overflow(backend):
    a, b = np.full(5000, 1.1, np.float32), np.zeros(5000, np.float32)
    a[1], b[0], b[-1] = 0, 1, 2
    assert check(backend, a, b).tolist() == [1, *[0] * 4998, 2]


@marks.sweep
def test_in_place(backend):
    a, values = decays((3, 9001)), inputs.values((3, 9001))
    b = backend.put(values)
    mf.linear_recurrence(backend.put(a), b, 1, out=b)
    assert_same_bits(backend.get(b), scans.linear_recurrence(a, values, 1))


def test_shapes_that_do_not_fit(backend):
    b, other = backend.put(inputs.values((3, 4))), backend.put(inputs.values(5))
    with pytest.raises(ValueError, match=r"a of shape .* do not broadcast"):
        mf.linear_recurrence(other, b, 1)
    with pytest.raises(ValueError, match="initial has shape"):
        mf.linear_recurrence(0.5, b, 1, initial=other)
