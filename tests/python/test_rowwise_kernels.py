"""Every path of the norms and of the rows' gradients gives the bits of the definition."""

from functools import partial

import monofold as mf
import numpy as np
import pytest
from monofold import _core
from support import dtypes, exponentials, extremes, inputs, marks, rowwise
from support.checks import assert_same_bits, check_writes, fetch
from support.tuning import tuned

pytestmark = marks.sweep

# With these, a row of a few thousand elements takes the ways of one of millions.
READ_AGAIN = {
    "rowwise_most_threads": 64,
    "rowwise_thread_bytes": 32,
    "rowwise_most_thread_bytes": 32,
}
IN_PARTS = {
    **READ_AGAIN,
    "rowwise_row_part": 512,
    "rowwise_column_part": 32,
    "rowwise_least_parts": 2,
    "rowwise_blocks_wanted": 16,
    "cpu_task_length": 512,
}
DEEP_SUMS = {"rowwise_summing_threads_wanted": 1, "rowwise_subtree_bytes": 1}
# A shape, its axes, and the tuning.
PATHS = {
    "lanes": ((37, 64), -1, {}),
    "short": ((37, 10), -1, {}),
    "warps": ((5, 4160), -1, {}),
    "full chunks": ((7, 3072), -1, {}),
    "idle lanes": ((7, 768), -1, {}),
    "odd": ((5, 2051), -1, {}),
    "read again": ((3, 5001), -1, READ_AGAIN),
    "in parts": ((2, 33_000), -1, IN_PARTS),
    "columns": ((3, 100, 37), 1, {}),
    "long columns": ((1000, 33), 0, IN_PARTS),
    "nested": ((5, 6, 48), (0, 2), {}),
    "nested and odd": ((5, 6, 47), (0, 2), {}),
    "many rows": ((301, 128), -1, DEEP_SUMS),
}
OF_ELEMENTS = ("softmax", "softmax_of_result", "log_softmax")
GRADIENTS = (*OF_ELEMENTS, "logsumexp", "entropy", "var", "cross_entropy")


def hard(shape, axis, dtype, seed=0):
    """The rows at either end need a rescue, and have a gradient of zero and of one."""
    rows = rowwise.Rows(shape, axis)
    x, grad = (rows.of(inputs.values(shape, dtype, seed + i)).copy() for i in (0, 1))
    if len(x) > 2:
        x[0, -1], grad[0] = np.nan, 0
    x[-1] *= np.array(float(dtypes.finfo(dtype).max) / 64, dtype)
    return [np.ascontiguousarray(rows.back(each, dtype)) for each in (x, grad)]


def weights(shape, axis, dtype):
    row = [shape[each] for each in rowwise.Rows(shape, axis).axes]
    return [inputs.values(row, dtype, seed) for seed in (5, 6)]


def check_norm(backend, function, x, given, axis=-1, like=np.ascontiguousarray, **options):
    __tracebackhide__ = True
    expected = getattr(rowwise, function)(x, *given, axis=axis, **options)
    arrays = [each if each is None else backend.put(each) for each in (x, *given)]
    options["dtype"] = backend.dtype(expected.dtype)
    write = partial(getattr(mf, function), *arrays, axis=axis, **options)
    check_writes(backend, write, expected, like, f"{function} of {x.shape}, strides {x.strides}")


def check_norm_gradient(backend, centres, grad, x, weight, axis=-1, eps=1e-5):
    __tracebackhide__ = True
    expected = rowwise.norm_gradient(grad, x, weight, axis, eps=eps, centres=centres)
    arrays = [*map(backend.put, (grad, x, weight)), backend.put(weight) if centres else None]
    actual = _core.norm_gradient(*arrays, axis, eps, None, centres, True, None, None, None)
    assert_same_bits(fetch(backend, actual[: 2 + centres]), expected, f"{x.shape}, {x.strides}")


def check_gradient(backend, function, x, grad, axis=-1, ddof=1):
    __tracebackhide__ = True
    rows, more, target = rowwise.Rows(x.shape, axis), [None] * 3, None
    if function not in OF_ELEMENTS:
        grad = grad[tuple(slice(1 if i in rows.axes else None) for i in range(x.ndim))]
    if function == "cross_entropy":
        target = np.random.default_rng(0).integers(-2, rows.length, grad.shape)
        sums = exponentials.fold_rows(rows.of(exponentials.widened(x)))
        more = [backend.put(each.reshape(grad.shape)) for each in (target, *sums)]
    options = {"function": function, "axis": axis, "ddof": ddof, "ignore_index": -1}
    actual = _core.row_gradient(
        backend.put(x), backend.put(grad), *more, *options.values(), None, None, None, None
    )
    expected = rowwise.row_gradient(x, grad, target, **options)
    assert_same_bits(backend.get(actual), expected, f"{function} of {x.shape}, {x.strides}")


@marks.types(("bfloat16", "float32", "float64"), emulated=("bfloat16",))
@marks.each("path", PATHS, emulated=("short", "odd", "in parts", "long columns", "nested"))
def test_layer_norm(backend, path, dtype):
    shape, axis, tuning = PATHS[path]
    with tuned(tuning):
        check_norm(
            backend, "layer_norm", hard(shape, axis, dtype)[0], weights(shape, axis, dtype), axis
        )


@marks.types(("bfloat16", "float32"), emulated=("bfloat16",))
@marks.each("path", PATHS, emulated=("lanes", "read again"))
def test_rms_norm(backend, path, dtype):
    shape, axis, tuning = PATHS[path]
    weight = weights(shape, axis, "float32")[:1]
    with tuned(tuning):
        check_norm(backend, "rms_norm", hard(shape, axis, dtype)[0], weight, axis)


@marks.each(
    "form",
    [(True, "bfloat16"), (False, "float32"), (True, "float64")],
    emulated=[(True, "bfloat16")],
)
@marks.each("path", PATHS, emulated=("warps", "full chunks", "read again", "columns", "many rows"))
def test_a_norms_gradients(backend, path, form):
    (shape, axis, tuning), (centres, dtype) = PATHS[path], form
    x, grad = hard(shape, axis, dtype)
    with tuned(tuning):
        check_norm_gradient(backend, centres, grad, x, weights(shape, axis, dtype)[0], axis)


@marks.each("function", GRADIENTS, emulated=("softmax", "var", "cross_entropy"))
@marks.each("path", ["short", "odd", "in parts", "long columns"], emulated=["in parts"])
def test_a_rows_gradient(backend, path, function):
    shape, axis, tuning = PATHS[path]
    with tuned(tuning):
        check_gradient(
            backend, function, *hard(shape, axis, "bfloat16" if path == "odd" else "float32"), axis
        )


@marks.not_emulated
@pytest.mark.parametrize("dtype", dtypes.FLOATS)
def test_the_whole_range(backend, dtype):
    x, grad = (extremes.rows(seed, 72, dtype) for seed in (0, 1))
    grad, (weight, bias) = np.roll(grad, 3, 0), weights(x.shape, -1, dtype)
    for eps in 0, 1e-5:
        check_norm(backend, "rms_norm", x, [weight], eps=eps)
        check_norm(backend, "layer_norm", x, [weight, bias], eps=eps)
    grad = np.where(abs(grad.astype("float64")) < 1e30, grad, 0).astype(dtype)
    for centres in False, True:
        check_norm_gradient(backend, centres, grad, x, weight)
    for function in GRADIENTS if dtype != "float16" else ():
        check_gradient(backend, function, abs(x) if "result" in function else x, grad)


@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_layouts(backend, layout):
    (x, grad), given = hard((19, 264), -1, "float16"), weights((19, 264), -1, "float16")
    check_norm(backend, "layer_norm", layout(x), given)
    check_norm(backend, "layer_norm", x, [*map(layout, given)], like=layout)
    check_norm_gradient(backend, True, layout(grad), x, given[0])
    check_gradient(backend, "log_softmax", layout(x), grad)


@marks.not_emulated
def test_lengths(backend):
    for length in (
        1,
        2,
        3,
        7,
        8,
        31,
        33,
        63,
        100,
        129,
        256,
        1000,
        1025,
        8192,
        9001,
        16_384,
        40_000,
    ):
        (x, grad), given = hard((11, length), -1, "bfloat16"), weights((length,), -1, "bfloat16")
        check_norm(backend, "rms_norm", x, given[:1])
        check_norm_gradient(backend, False, grad, x, given[0])


@marks.not_emulated
def test_the_last_subtree_of_rows_may_have_any_size(backend):
    weight = inputs.values(512)
    with tuned(DEEP_SUMS):
        for rows in range(64, 98):
            check_norm_gradient(backend, True, *hard((rows, 512), -1, "float32")[::-1], weight)


@marks.not_emulated
def test_a_gradient_that_is_broadcast(backend):
    x, weight = inputs.values((70, 512)), inputs.values(512)
    for grad in inputs.values(()), inputs.values((70, 1)), inputs.values(512):
        check_norm_gradient(backend, True, np.broadcast_to(grad, x.shape), x, weight)


@marks.each("path", ["odd", "in parts", "columns"], emulated=["in parts"])
def test_in_place(backend, path):
    shape, axis, tuning = PATHS[path]
    x, given = hard(shape, axis, "bfloat16")[0], weights(shape, axis, "bfloat16")
    own = backend.put(x)
    with tuned(tuning):
        mf.layer_norm(own, *map(backend.put, given), axis, out=own)
    assert_same_bits(backend.get(own), rowwise.layer_norm(x, *given, axis))


@marks.not_emulated
def test_more_axes_than_a_kernel_walks(backend):
    x = inputs.column_major(inputs.values((2,) * 10 + (3,)))
    axes = tuple(range(10))
    check_norm(backend, "layer_norm", x, weights(x.shape, axes, "float32"), axes)
    check_norm_gradient(backend, True, x, x[::-1], weights(x.shape, -1, "float32")[0])
