"""`out=`: exactly its elements are written, and nothing at all if it is refused."""

import monofold as mf
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import definition, inputs, marks
from support.checks import assert_same_bits, definition_of, fetch
from support.jobs import Job, every_job, map_parts

pytestmark = marks.writable

NAMES_OUT = r"\bout\b"


@every_job
def test_out_is_filled_and_returned_and_the_input_is_left_alone(backend, name):
    job = Job(name, backend, 5003)
    x, out = job.input(), job.new_out()
    result = job.run(x, out=out)
    assert map_parts(id, result) == map_parts(id, out)
    job.check(out)
    assert_same_bits(backend.get(x), job.values(0))


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize(
    ("function", "shape", "options"),
    [
        ("sum", (301, 7), {"axis": 1}),
        ("sum", (301, 7), {"axis": 0}),
        ("sum", (3, 17_001), {"axis": 1}),
        ("argmax", (9, 1030), {"axis": 1}),
        ("cumsum", (5003,), {}),
    ],
    ids=str,
)
def test_nothing_around_or_between_the_results_is_written(backend, function, shape, options, step):
    x = inputs.values(shape)
    expected = definition_of(function)(x, **options)
    canvas = np.full(step * len(expected) + 66, -77, expected.dtype)
    window = canvas[33:-33:step]
    placed_canvas, out = backend.put_views(canvas, window)
    getattr(mf, function)(backend.put(x), out=out, **options)
    window[:] = expected
    assert_same_bits(backend.get(placed_canvas), canvas)


@marks.sweep
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_two_outs_may_have_different_layouts(backend, layout):
    x = inputs.values((5, 33, 6))
    index, margin = expected = definition.argmax_margin(x, 1, keepdims=True)
    out = backend.put(np.zeros_like(index)), backend.put(layout(np.zeros_like(margin)))
    mf.argmax_margin(backend.put(x), 1, keepdims=True, out=out)
    assert_same_bits(fetch(backend, out), expected)


def test_out_may_lie_right_after_the_input(backend):
    memory = inputs.values(64 + 8)
    x, out = backend.put_views(memory[:64].reshape(8, 8), memory[64:])
    mf.sum(x, axis=1, out=out)
    assert_same_bits(backend.get(out), definition.sum(memory[:64].reshape(8, 8), 1))


@every_job
@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda out: out.astype(np.float64), TypeError),
        (lambda out: out.astype(np.int32), TypeError),
        (lambda out: np.append(out, out), ValueError),
        (lambda out: out[np.newaxis], ValueError),
    ],
    ids=["float64", "int32", "longer", "extra-axis"],
)
def test_a_wrong_out_is_refused_and_left_alone(backend, spoil, error, name):
    job = Job(name, backend, 100)
    blank = job.blank()
    # Of two outs only the second is wrong, and the first must stay unwritten too.
    blank = (blank[0], spoil(blank[1])) if isinstance(blank, tuple) else spoil(blank)
    out = map_parts(backend.put, blank)
    with pytest.raises(error, match=NAMES_OUT):
        job.run(job.input(), out=out)
    assert_same_bits(fetch(backend, out), blank)


@pytest.mark.parametrize(
    ("function", "views", "options"),
    [
        (mf.sum, lambda m: (m.reshape(8, 8), m[:8]), {"axis": 0}),
        (mf.sum, lambda m: (m[:56].reshape(8, 7), m[55:63]), {"axis": 1}),
        (mf.cumsum, lambda m: (m[:-1], m[1:]), {}),
        (mf.cumsum, lambda m: (m[:32], m[::2]), {}),
        (mf.cumsum, lambda m: (m[:8], as_strided(m[32:], (8,), (0,))), {}),
        (
            mf.sum,
            lambda m: (m[:18].reshape(3, 3, 2), as_strided(m[32:], (3, 3), (4, 4))),
            {"axis": 2},
        ),
    ],
    ids=["inside", "last-element", "shifted", "same-start", "zero-stride", "overlaps-itself"],
)
def test_overlap_is_refused(backend, function, views, options):
    memory = inputs.values(64)
    placed_memory, x, out = backend.put_views(memory, *views(memory))
    with pytest.raises(ValueError, match=NAMES_OUT):
        function(x, out=out, **options)
    assert_same_bits(backend.get(placed_memory), memory)


def test_index_and_margin_may_not_share_memory(backend):
    out = backend.put(np.full(4, -77, np.int64))
    with pytest.raises(ValueError, match=NAMES_OUT):
        mf.argmax_margin(backend.put(inputs.values((4, 5), "int32")), out=(out, out))
    assert backend.get(out).tolist() == [-77] * 4


@marks.on("numpy")
def test_a_read_only_out_is_refused(backend):
    out = backend.put(np.zeros(5, np.float32))
    out.flags.writeable = False
    with pytest.raises(ValueError, match=NAMES_OUT):
        mf.cumsum(inputs.values(5), out=out)
    assert not out.any()


@marks.on("numpy")
def test_a_list_is_no_out(backend):
    with pytest.raises(TypeError, match=NAMES_OUT):
        mf.cumsum(backend.put(np.ones(2)), out=[0.0, 0.0])


@marks.on("jax-cpu", "jax-cuda")
@every_job
def test_a_jax_array_is_no_out(backend, name):
    job = Job(name, backend, 100)
    out = job.new_out()
    with pytest.raises(TypeError, match=NAMES_OUT):
        job.run(job.input(), out=out)
    assert_same_bits(fetch(backend, out), job.blank())


@marks.on("cupy", "torch-cuda", "driver", "emulated")
@every_job
def test_an_out_on_another_device_is_refused(backend, name):
    job = Job(name, backend, 100)
    out = job.blank()
    with pytest.raises(ValueError, match=NAMES_OUT):
        job.run(job.input(), out=out)
    assert_same_bits(out, job.blank())
