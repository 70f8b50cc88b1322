"""A wrong argument gets NumPy's kind of error, with the argument's name in the message."""

import monofold as mf
import numpy as np
import pytest
from numpy.exceptions import AxisError
from support import inputs, marks
from support.jobs import Job, every_job

POSITIONS = (mf.argmax, mf.argmin)
MARGINS = (mf.argmax_margin, mf.argmin_margin)
FUNCTIONS = (mf.sum, *POSITIONS, *MARGINS, mf.cumsum)
every_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)


@every_function
def test_an_axis_out_of_range(backend, function):
    x = backend.put(inputs.values(5))
    for axis in (1, -2):
        with pytest.raises(AxisError, match="axis"):
            function(x, axis=axis)


@marks.sweep
@every_function
def test_an_axis_that_is_no_integer(backend, function):
    with pytest.raises(TypeError, match="axis"):
        function(backend.put(inputs.values(5)), axis=0.0)


@marks.writable
@pytest.mark.parametrize(("axis", "error"), [((0, 3), AxisError), ((0, -3), ValueError)])
def test_a_tuple_of_axes_out_of_range_or_repeated(backend, axis, error):
    out = backend.put(np.full(3, 7, np.float32))
    with pytest.raises(error, match="axis"):
        mf.sum(backend.put(inputs.values((3, 3, 3))), axis=axis, out=out)
    assert backend.get(out).tolist() == [7, 7, 7]


def test_no_position_in_an_empty_axis(backend):
    x = backend.put(np.zeros((3, 0), np.float32))
    for function in POSITIONS:
        for axis in (None, 1):
            with pytest.raises(ValueError, match=r"empty|axis"):
                function(x, axis=axis)


@pytest.mark.parametrize("length", [0, 1])
def test_no_margin_without_a_runner_up(backend, length):
    for function in MARGINS:
        with pytest.raises(ValueError, match="axis"):
            function(backend.put(np.zeros((3, length), np.float32)))


@pytest.mark.parametrize("shape", [(), (3, 4), (1, 4)], ids=str)
def test_only_a_vectors_scan_may_leave_out_the_axis(backend, shape):
    with pytest.raises(ValueError, match="needs its axis"):
        mf.cumsum(backend.put(inputs.values(shape)))


@pytest.mark.parametrize("function", [*POSITIONS, *MARGINS], ids=lambda f: f.__name__)
def test_complex_numbers_have_no_order(backend, function):
    with pytest.raises(TypeError, match="complex"):
        function(backend.put(np.ones(5, np.complex64)))


def test_a_real_dtype_does_not_drop_imaginary_parts(backend):
    with pytest.raises(TypeError, match="dtype"):
        mf.sum(backend.put(np.ones(5, np.complex64)), dtype=backend.dtype("float32"))


@every_function
@pytest.mark.parametrize(
    "x",
    [
        np.array([1, 2, 3], object),
        np.array(["1", "2", "3"]),
    ],
    ids=["object", "text"],
)
def test_numpy_arrays_whose_bytes_are_not_their_values(x, function):
    with pytest.raises(TypeError, match=r"\bx\b"):
        function(x)


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (mf.cumsum, np.ma.masked_array([1.0, 2.0, 3.0], [False, False, True])),
        (mf.sum, np.array([1, 2, 3], "datetime64[s]")),
        (mf.argmax_margin, np.array([1, 2, 3], "datetime64[s]")),
    ],
)
def test_masks_and_dates_where_they_mean_nothing(function, x):
    with pytest.raises(TypeError, match=r"\bx\b"):
        function(x)


@every_function
def test_arguments_after_axis_are_keyword_only(function):
    with pytest.raises(TypeError, match="argument"):
        function(inputs.values(5), 0, None)


@marks.on("numpy", "torch-cpu", "jax-cpu")
@every_job
def test_a_stream_with_a_cpu_array(backend, name):
    job = Job(name, backend, 100)
    with pytest.raises(ValueError, match="stream"):
        job.run(job.input(), stream=1)


@marks.on("cupy", "torch-cuda", "driver", "emulated")
def test_a_stream_that_is_no_stream(backend):
    with pytest.raises(TypeError, match="stream"):
        mf.sum(backend.put(inputs.values(5)), stream="default")
