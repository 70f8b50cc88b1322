"""What rms_norm and layer_norm mean: accuracy, types and errors."""

import monofold as mf
import mpmath as mp
import numpy as np
import pytest
from support import dtypes, extremes, inputs, marks, rowwise
from support.checks import assert_same_bits

NORMS = ("rms_norm", "layer_norm")


def exact_units(row, eps, centres):
    with mp.workprec(2200):
        row = [mp.mpf(float(x)) for x in row]
        mean = mp.fsum(row) / len(row) if centres else 0
        root = mp.sqrt(mp.fsum((x - mean) ** 2 for x in row) / len(row) + eps)
        return np.array([float((x - mean) / root) if root else np.nan for x in row])


@marks.on("numpy")
@pytest.mark.parametrize("function", NORMS)
@pytest.mark.parametrize("dtype", dtypes.FLOATS)
@pytest.mark.parametrize("eps", [0, 1e-12, 1e-5])
def test_large_means_and_both_ends_of_the_range(backend, function, dtype, eps):
    info = dtypes.finfo(dtype)
    one_apart = np.where(np.arange(77) == 5, 1 + float(info.eps), 1) * 1024
    rows = [*extremes.rows(0, 77, dtype), one_apart, np.full(77, info.max), np.full(77, 0.1)]
    x = np.array([row.astype(dtype) for row in rows if np.isfinite(row).all()])
    expected = np.array([exact_units(row, eps, function == "layer_norm") for row in x])
    # An error of the mean counts at the size of a typical result.
    floor = np.nan_to_num(abs(expected)).mean(1, keepdims=True) * (function == "layer_norm")
    bound = 4 * float(info.eps) * (abs(expected) + floor) + 8 * float(info.smallest_subnormal)
    actual = getattr(mf, function)(x, eps=eps).astype("float64")
    assert (np.isnan(actual) == np.isnan(expected)).all()
    assert not (abs(actual - expected) > bound).any()


@marks.not_emulated
@pytest.mark.parametrize("function", NORMS)
def test_a_row_has_the_same_bits_alone(backend, function):
    x, weight = inputs.values((9, 768)), inputs.values(768)
    expected = getattr(rowwise, function)(x, weight)
    for rows in np.s_[:], np.s_[3]:
        actual = getattr(mf, function)(backend.put(x[rows]), backend.put(weight))
        assert_same_bits(backend.get(actual), expected[rows])


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize(
    ("own", "of_weight", "chosen"),
    [("int8", "int16", None), ("float16", "float64", "float32"), ("float64", "bool", "bfloat16")],
)
def test_types(backend, own, of_weight, chosen):
    x, bias = inputs.values((5, 128), own), inputs.values(128, of_weight)
    actual = mf.layer_norm(
        backend.put(x), None, backend.put(bias), dtype=chosen and backend.dtype(chosen)
    )
    assert_same_bits(backend.get(actual), rowwise.layer_norm(x, None, bias, dtype=chosen))


@marks.sweep
@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_no_elements(backend, shape):
    x, weight = backend.put(np.zeros(shape)), backend.put(np.zeros(shape[1]))
    assert backend.get(mf.rms_norm(x, weight)).shape == shape


@marks.on("numpy")
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"weight": np.ones(3)}, ValueError, r"weight has shape \(3,\)"),
        ({"bias": np.ones(4), "axis": (0, 1)}, ValueError, r"bias has shape \(4,\)"),
        ({"weight": np.ones(4, complex)}, TypeError, "weight has dtype complex128"),
        ({"eps": -1}, ValueError, "eps must be finite and not negative, but is -1"),
        ({"eps": None}, TypeError, "eps"),
        ({"dtype": "int32"}, TypeError, "real floating type"),
        ({"axis": 2}, ValueError, "axis 2"),
    ],
)
def test_errors(backend, arguments, error, message):
    with pytest.raises(error, match=message):
        mf.layer_norm(np.ones((3, 4)), **arguments)


@marks.on("numpy")
def test_out_may_not_hold_the_weight(backend):
    out = np.ones((3, 4))
    with pytest.raises(ValueError, match="weight"):
        mf.rms_norm(np.ones((3, 4)), out[1], out=out)
    assert (out == 1).all()
