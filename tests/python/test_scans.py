"""What the scans mean: every operator and type, the options, and the order's promises."""

import monofold as mf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import dtypes, inputs, marks
from support.checks import assert_same_bits, check, definition_of, fetch
from support.strategies import quick, seeds

FUNCTIONS = ("cumsum", "cumprod", "cumulative_min", "cumulative_max", "logcumsumexp")
every_function = pytest.mark.parametrize("function", FUNCTIONS)
shapes = st.tuples(st.integers(1, 3), st.integers(1, 6000), st.integers(1, 4))


@marks.sweep
@marks.types(dtypes.ALL_AND_COMPLEX, emulated=["bfloat16"])
@every_function
def test_every_type(backend, function, dtype):
    x = inputs.values((2, 4300), dtype)
    if dtypes.is_complex(dtype) and function not in ("cumsum", "cumprod"):
        with pytest.raises(TypeError, match=f"x has dtype {dtype}"):
            getattr(mf, function)(backend.put(x), 1)
        return
    check(backend, function, x, axis=1)
    check(backend, function, x.T.copy(), axis=0, exclusive=True)


@pytest.mark.parametrize(
    ("function", "ufunc"),
    [*zip(FUNCTIONS, [np.add, np.multiply, np.minimum, np.maximum, np.logaddexp], strict=True)],
)
def test_the_meaning_is_numpys(backend, function, ufunc):
    x = 1 + inputs.values((3, 200, 5)) / 64
    expected = ufunc.accumulate(x.astype(np.float64), axis=1)
    np.testing.assert_allclose(check(backend, function, x, axis=1), expected, rtol=1e-5)


@marks.sweep
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclusive": True}, [0, 1, 3]),
        ({"reverse": True}, [7, 6, 4]),
        ({"include_initial": True}, [0, 1, 3, 7]),
        ({"exclusive": True, "reverse": True}, [6, 4, 0]),
        ({"include_initial": True, "reverse": True}, [7, 6, 4, 0]),
    ],
)
def test_options(backend, options, expected):
    assert check(backend, "cumsum", np.float32([1, 2, 4]), **options).tolist() == expected


@marks.sweep
def test_written_out_answers(backend):
    inf = np.inf
    logs = check(backend, "logcumsumexp", np.float32([2, -inf, -inf, 1]))
    assert_same_bits(logs, np.float32([2, 2, 2, 2.3132617]))
    zeros = check(backend, "cumsum", np.float32([-0.0, -0.0, 1]), exclusive=True)
    assert_same_bits(zeros, np.float32([0.0, -0.0, -0.0]))
    highest = check(backend, "cumulative_max", np.float32([-0.0, 0.0, -0.0, np.nan, 1]))
    assert_same_bits(highest, np.float32([-0.0, 0.0, 0.0, np.nan, np.nan]))
    products = check(backend, "cumprod", np.float32([2.0**100, 2.0**100, 2.0**-100, 0]))
    assert products.tolist() == [2.0**100, inf, 2.0**100, 0]


@marks.sweep
@marks.each(
    "op",
    [
        *("var", "nanmean", "argmax", "argmin_margin", "all", "vector_norm"),
        *(("argmax", "std", "min"), ("nanvar", "var_mean", "max")),
    ],
    emulated=["var", ("argmax", "std", "min")],
)
def test_each_element_is_the_reduction_of_its_prefix(backend, op):
    x = inputs.values((2, 9001))
    for axis, view in [(1, x), (0, x.T.copy())]:
        results = mf.scan(op, backend.put(view), axis)
        for name, result in zip(op, results, strict=True) if len(op[0]) > 1 else [(op, results)]:
            scanned = fetch(backend, result)
            for length in (2, 7, 1000, 4097, 9001):
                parts = scanned if isinstance(scanned, tuple) else (scanned,)
                last = tuple(part.take(length - 1, axis) for part in parts)
                expected = definition_of(name)(x[:, :length], 1)
                assert_same_bits(last if len(last) > 1 else last[0], expected, (name, length))


@marks.sweep
@quick
@given(shape=shapes, seed=seeds)
def test_sums_of_non_negative_values_never_decrease_and_end_in_the_total(backend, shape, seed):
    x = np.abs(inputs.values(shape, seed=seed))
    x[:, 1::2] = 0
    scanned = backend.get(mf.cumsum(backend.put(x), 1))
    steps = np.diff(scanned, axis=1)
    assert np.all(steps >= 0)
    assert np.all(steps[:, ::2] == 0)
    assert_same_bits(scanned[:, -1], backend.get(mf.sum(backend.put(x), 1)))


@every_function
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "needs its axis"),
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
        ({"axis": (0, 1)}, TypeError, "axis must be one integer"),
        ({"axis": 0, "exclusive": True, "include_initial": True}, ValueError, "only one"),
    ],
)
def test_wrong_arguments(backend, function, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(mf, function)(backend.put(inputs.values((3, 4))), **arguments)


@marks.sweep
def test_only_one_operator_may_work_in_place(backend):
    x, other = (backend.put(inputs.values(9)) for _ in range(2))
    with pytest.raises(ValueError, match="overlaps x"):
        mf.scan(("min", "max"), x, out=(x, other))


@marks.sweep
@marks.each("function", ["cumprod", "cumulative_max", "logcumsumexp"], emulated=["logcumsumexp"])
def test_any_operator_may_come_in_chunks(backend, function):
    op = {"cumprod": "prod", "cumulative_max": "max", "logcumsumexp": "logsumexp"}[function]
    x = 1 + inputs.values(30_001) / 256
    accumulator = mf.Accumulator(op)
    chunks = backend.put_views(*np.split(x, [1, 78, 4096, 21_000]))
    scanned = np.concatenate([backend.get(accumulator.scan(chunk)) for chunk in chunks])
    assert_same_bits(scanned, definition_of(function)(x))


@marks.sweep
@marks.types(["int8", "float32"])
def test_a_margin_is_zero_until_there_are_two_elements(backend, dtype):
    x = backend.put(np.array([3, 1, 7], dtype))
    index, margin = fetch(backend, mf.scan("argmax_margin", x, include_initial=True))
    assert (index.tolist(), margin.tolist()) == ([-1, 0, 0, 2], [0, 0, 2, 4])


@marks.sweep
@pytest.mark.parametrize(
    ("ops", "dtype"),
    [
        (("min", "max", "mean"), "float64"),
        (("var", "std", "logsumexp", "prod", "nanmean", "nanargmax", "argmin", "sum"), "float64"),
        (("var", "std") * 4, "complex128"),
    ],
)
@marks.slow_if_emulated
def test_the_widest_states_and_results(backend, ops, dtype):
    for shape, axis in [(2000, 0), (60_000, 0), ((900, 70), 0), ((900, 70), 1)]:
        x = inputs.values(shape, dtype)
        for op, result in zip(ops, mf.scan(ops, backend.put(x), axis), strict=True):
            assert_same_bits(backend.get(result), mf.scan(op, x, axis), (op, shape))
