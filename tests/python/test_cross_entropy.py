"""cross_entropy and entropy."""

import monofold as mf
import numpy as np
import pytest
from scipy import special
from support import dtypes, exponentials, inputs, marks, rowwise
from support.checks import assert_same_bits, check, fetch

INF, NAN = np.inf, np.nan


def check_loss(backend, logits, target, axis=-1, **options):
    __tracebackhide__ = True
    expected = rowwise.cross_entropy(logits, target, axis, **options)
    if "dtype" in options:
        options["dtype"] = backend.dtype(options["dtype"])
    actual = backend.get(
        mf.cross_entropy(backend.put(logits), backend.put(target), axis, **options)
    )
    assert_same_bits(actual, expected)
    return actual


@marks.types(("bfloat16", "float32"))
def test_the_loss_has_the_bits_of_log_softmax(backend, dtype):
    logits, target = inputs.values((3, 1501, 5), dtype), np.int32([0, 1500, -100, 7, 8])
    losses = check_loss(backend, logits, target, 1, ignore_index=-100)
    picked = exponentials.log_softmax(logits, 1)[:, 1500, 1]
    assert_same_bits(losses[:, 1], -picked)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_layouts_and_types(backend, layout):
    target = layout(np.random.default_rng(0).integers(0, 200, (4, 3), np.uint8))
    check_loss(backend, layout(inputs.values((4, 3, 200), "int8")), target)
    check_loss(backend, layout(inputs.values((4, 3, 200), "float64")), target, dtype="float16")


@marks.sweep
def test_special_values(backend):
    logits = np.float32([[0, -INF], [0, -INF], [NAN, 1], [NAN, 1], [3e38, -3e38], [-INF, -INF]])
    losses = check_loss(backend, logits, np.array([0, 1, 1, 2, 0, 0]), ignore_index=2)
    assert_same_bits(losses, np.float32([0, INF, NAN, 0, 0, NAN]))


@marks.sweep
@pytest.mark.parametrize("bad", [-1, 3, 1 << 40])
def test_a_target_out_of_range(backend, bad):
    logits, target = inputs.values((2, 3)), np.array([1, bad])
    if backend.name == "numpy":
        out = np.ones(2, "float32")
        with pytest.raises(ValueError, match=f"target has {bad}, but a row of logits has 3"):
            mf.cross_entropy(logits, target, out=out)
        assert (out == 1).all()
    else:
        assert np.isnan(check_loss(backend, logits, target)).tolist() == [False, True]


@marks.on("numpy")
def test_errors_and_empty_arrays(backend):
    with pytest.raises(TypeError, match="target has dtype float64"):
        mf.cross_entropy(np.ones((2, 3)), np.ones(2))
    with pytest.raises(ValueError, match=r"target has shape \(3,\)"):
        mf.cross_entropy(np.ones((2, 3)), [0, 1, 2])
    assert mf.cross_entropy(np.ones((0, 3)), np.ones(0, int)).shape == (0,)
    assert mf.cross_entropy(np.ones((2, 0)), 5, ignore_index=5).tolist() == [0, 0]


@marks.sweep
@marks.types(dtypes.FLOATS)
def test_entropy_is_accurate_for_flat_and_for_peaked_rows(backend, dtype):
    logits = inputs.values((4, 3001), "float64") * [[0.01], [1], [5], [1]] + [[1000], [0], [0], [0]]
    logits[3, 7], logits[1, ::3] = 50, -INF
    logits = logits.astype(dtype)
    logs = special.log_softmax(logits.astype("float64"), 1)
    expected = special.entr(np.exp(logs)).sum(1)
    expected[3] = -(np.exp(logs[3]) * logs[3]).sum()
    info = dtypes.finfo(dtype)
    actual = check(backend, "entropy", logits).astype("float64")
    np.testing.assert_allclose(
        actual, expected, 50 * float(info.eps), 1e-15 + float(info.smallest_subnormal)
    )


@marks.sweep
@marks.not_emulated
def test_three_statistics_share_a_pass(backend):
    logits, ops = inputs.values((5, 3001), "bfloat16"), ("logsumexp", "entropy", "argmax_margin")
    for op, result in zip(ops, mf.reduce(ops, backend.put(logits), -1), strict=True):
        assert_same_bits(fetch(backend, result), check(backend, op, logits, axis=-1))
