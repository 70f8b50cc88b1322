"""Seeded searches for a shape, view, cut or value on which a result leaves its definition."""

import monofold as mf
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st
from support import definition, dtypes, inputs, marks, scans, sparse
from support.checks import assert_same_bits, check
from support.sparse import check_spmv
from support.strategies import quick, seeds, views

pytestmark = marks.sweep

REDUCTIONS = ("sum", "mean", "std", "min", "nanmax", "any")
sizes = st.one_of(st.integers(0, 9), st.integers(0, 300), st.integers(0, 6000))


@quick
@given(x=views(inputs.values), keepdims=st.booleans(), data=st.data())
def test_sum_of_any_view(backend, x, keepdims, data):
    axis = data.draw(st.none() | np_st.valid_tuple_axes(x.ndim), label="axis")
    check(backend, "sum", x, axis=axis, keepdims=keepdims)


@quick
@given(x=views(inputs.tied_values), data=st.data())
def test_argmax_of_any_view(backend, x, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1), label="axis")
    check(backend, "argmax", x, axis=axis)


@quick
@given(x=np_st.arrays(np.float32, st.integers(2, 70), elements=st.floats(width=32)))
def test_any_floats(backend, x):
    total = check(backend, "sum", x)
    assert_same_bits(check(backend, "cumsum", x)[-1], total)
    index, margin = check(backend, "argmax_margin", x)
    assert index == np.argmax(x)
    assert not np.signbit(margin)


@quick
@given(lengths=st.lists(sizes, min_size=1, max_size=6), seed=seeds)
def test_any_chunks(backend, lengths, seed):
    x = inputs.values(sum(lengths), seed=seed)
    accumulator = mf.Accumulator("sum")
    chunks = backend.put_views(*np.split(x, np.cumsum(lengths)[:-1]))
    scanned = [backend.get(accumulator.scan(chunk)) for chunk in chunks]
    assert_same_bits(np.concatenate(scanned), scans.cumsum(x))


@quick
@given(lengths=st.lists(sizes, max_size=20), columns=st.integers(1, 100_000), seed=seeds)
def test_any_row_lengths(backend, lengths, columns, seed):
    matrix = sparse.with_row_lengths(lengths, columns, seed=seed)
    check_spmv(backend, matrix, inputs.values(columns))


@marks.not_emulated
@quick
@given(function=st.sampled_from(REDUCTIONS), dtype=st.sampled_from(dtypes.ALL), data=st.data())
def test_any_reduction_of_any_type_and_view(backend, function, dtype, data):
    x = data.draw(views(lambda shape, seed: inputs.values(shape, dtype, seed)), label="x")
    axis = data.draw(st.none() | np_st.valid_tuple_axes(x.ndim), label="axis")
    actual = definition.widened(check(backend, function, x, axis=axis))
    exact = x.astype(np.float64) if dtypes.is_float(dtype) else x
    expected = getattr(np, function)(exact, axis=axis)
    if dtypes.is_float(actual.dtype):
        scale = np.abs(x.astype(np.float64)).max() * (x.size if function == "sum" else 1)
        tolerance = 8 * float(dtypes.finfo(dtype if dtypes.is_float(dtype) else "f8").eps)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)
    else:
        assert_same_bits(actual, expected)
