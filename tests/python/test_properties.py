"""Seeded searches for a shape, view, cut or value on which a result leaves its definition."""

import monofold as mf
import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as np_st
from support import definition, inputs, marks, sparse
from support.checks import assert_same_bits, check, check_spmv

pytestmark = marks.sweep

quick = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,  # An example may compile a kernel.
    suppress_health_check=list(HealthCheck),
)
seeds = st.integers(0, 2**16)
sizes = st.one_of(st.integers(0, 9), st.integers(0, 300), st.integers(0, 6000))


@st.composite
def views(draw, make_values):
    """A sliced, reversed and transposed view of up to four dimensions."""
    shape = draw(np_st.array_shapes(min_dims=0, max_dims=3, max_side=7))
    x = make_values((*shape, draw(st.integers(1, 150))), seed=draw(seeds))
    for axis, length in enumerate(x.shape):
        start = draw(st.integers(0, min(length - 1, 2)))
        step = draw(st.sampled_from([1, 1, 2, -1]))
        x = x[(slice(None),) * axis + (slice(start, None),)]
        x = x[(slice(None),) * axis + (slice(None, None, step),)]
    return x.transpose(draw(st.permutations(range(x.ndim))))


@quick
@given(x=views(inputs.values), keepdims=st.booleans(), data=st.data())
def test_sum_of_any_view(backend, x, keepdims, data):
    axis = data.draw(st.none() | np_st.valid_tuple_axes(x.ndim), "axis")
    check(backend, "sum", x, axis=axis, keepdims=keepdims)


@quick
@given(x=views(inputs.tied_values), data=st.data())
def test_argmax_of_any_view(backend, x, data):
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1), "axis")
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
    assert_same_bits(np.concatenate(scanned), definition.cumsum(x))


@quick
@given(lengths=st.lists(sizes, max_size=20), columns=st.integers(1, 100_000), seed=seeds)
def test_any_row_lengths(backend, lengths, columns, seed):
    matrix = sparse.with_row_lengths(lengths, columns, seed=seed)
    check_spmv(backend, matrix, inputs.values(columns))
