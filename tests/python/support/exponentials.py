"""logsumexp, entropy, softmax and log_softmax, bit for bit, from docs/formulas.md."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from support.definition import as_rows, finished, widened, widths_below
from support.dtypes import is_float
from support.exact_fma import fma


def numbers(text):
    return [float.fromhex(word) for word in text.split()]


LOG2_E, LN_2, LN_2_REST = numbers("1.71547652b82fep0 1.62e42fefa39efp-1 1.abc9e3b39803fp-56")
EXP = {
    "float32": numbers("1 1.fffff6p-1 1.fffdc4p-2 1.555a6cp-3 1.573a88p-5 1.0fa82cp-7"),
    "float64": numbers("""
        1 1 1.000000000000ap-1 1.55555555554fap-3 1.555555555086cp-5 1.1111111127c19p-7
        1.6c16c1842de1p-10 1.a01a012a4e33ep-13 1.a0199a016e53ep-16 1.71df2554115d9p-19
        1.28ad7d7640b9p-22 1.ad7f8c070bf79p-26"""),
}
LOG = {
    "float32": numbers("""
        -1p-1 1.555502p-2 -1.fffe84p-3 1.99d1f4p-3 -1.55a75p-3 1.1ebe5ep-3 -1.f25e56p-4
        1.1ed17ep-3 -1.0930aep-3"""),
    "float64": numbers("""
        -1p-1 1.5555555555535p-2 -1.ffffffffffedp-3 1.99999999a066bp-3 -1.55555555682a5p-3
        1.2492492093cddp-3 -1.ffffffef7252ap-4 1.c71c7418aff49p-4 -1.99999d90ccd4fp-4
        1.745cb488afa64p-4 -1.5554c27f3fc06p-4 1.3b1dcfce4403ep-4 -1.249fcbe3bda9ap-4
        1.106860e26a734p-4 -1.fe62dca190d46p-5 1.efce83ae0a19ep-5 -1.d6fc76af4bbabp-5
        1.55dc5b9ba58c7p-5 -1.39cde2c60fd6dp-5 1.5c50534e2b8b7p-4 -1.55ece9bdb695dp-4"""),
}


def polynomial(x, table):
    *lower, result = table[x.dtype.name]
    for coefficient in reversed(lower):
        result = fma(result, x, coefficient)
    return result


def decay(gap):
    """p and k with exp(-gap) = p * 2**k, for gaps up to 750."""
    gap = np.fmin(gap, 750)
    rounder = 1.5 * 2.0 ** np.finfo(gap.dtype).nmant
    k = fma(-gap, LOG2_E, rounder) - rounder
    r = fma(k, -LN_2, -gap)
    if gap.dtype == np.float64:
        r = fma(k, -LN_2_REST, r)
    return polynomial(r, EXP), k.astype(np.int32)


@np.errstate(all="ignore")
def exp(x):
    """For float64 only."""
    p, k = decay(-np.clip(x, -750, 750))
    return np.where(np.isnan(x), np.nan, np.ldexp(p, k))


@np.errstate(all="ignore")
def log(x):
    fraction, exponent = np.frexp(x)
    k = exponent - (fraction < x.dtype.type(2) / 3)
    regular = (x > 0) & np.isfinite(x)
    return np.where(regular, log_of_parts(k, np.where(regular, np.ldexp(x, -k) - 1, 0)), np.log(x))


def log_of_parts(k, f):
    return fma(k.astype(f.dtype), LN_2, fma(f * f, polynomial(f, LOG), f))


def log1p(x):
    fraction, exponent = np.frexp(1 + x)
    k = exponent - (fraction < x.dtype.type(2) / 3)
    scale = np.ldexp(x.dtype.type(1), -k)
    return log_of_parts(k, fma(x, scale, scale - 1))


@np.errstate(all="ignore")
def combine(earlier, later):
    """A state is a pair of arrays, (largest, rest)."""
    p, k = decay(abs(earlier[0] - later[0]))
    scale = np.where(k >= np.finfo(p.dtype).minexp, np.ldexp(p.dtype.type(1), k), 0)
    earlier_leads = earlier[0] >= later[0]
    leading = np.where(earlier_leads, earlier[1], later[1])
    trailing = np.where(earlier_leads, later[1], earlier[1])
    return np.maximum(earlier[0], later[0]), fma(fma(p, trailing, p), scale, leading)


def lift(x):
    return x.copy(), np.zeros_like(x)


@np.errstate(all="ignore")
def finish(state):
    largest, rest = state
    return np.where(rest == 0, largest, largest + log1p(rest))


def fold_rows(rows):
    length = rows.shape[1]
    if length == 0:
        return lift(np.full(len(rows), -np.inf, rows.dtype))
    state = np.array(lift(rows))
    for width in widths_below(length):
        left = state[..., : length - width : 2 * width]
        left[...] = combine(left, state[..., width :: 2 * width])
    return state[..., 0]


def result_type(x, dtype):
    return np.dtype(dtype or (x.dtype if is_float(x.dtype) else np.float64))


@np.errstate(all="ignore")
def logsumexp(x, axis=None, *, keepdims=False, dtype=None):
    dtype = result_type(x, dtype)
    rows, shape = as_rows(widened(x.astype(dtype)), axis, keepdims)
    return finished(finish(fold_rows(rows)), dtype).reshape(shape)


@np.errstate(all="ignore")
def entropy(x, axis=-1, *, keepdims=False, dtype=None):
    dtype = result_type(x, dtype)
    rows, shape = as_rows(widened(x.astype(dtype)), axis, keepdims)
    length = rows.shape[1]
    if length == 0:
        return np.full(shape, np.nan, dtype)
    state = np.array([*lift(rows), np.zeros_like(rows)])
    for width in widths_below(length):
        left, right = state[..., : length - width : 2 * width], state[..., width :: 2 * width]
        gap = np.fmin(abs(left[0] - right[0]), 88 if rows.itemsize == 4 else 709)
        p, k = decay(gap)
        scale = np.where(k >= np.finfo(p.dtype).minexp, np.ldexp(p.dtype.type(1), k), 0)
        lead, trail = np.where(left[0] >= right[0], [left, right], [right, left])
        gaps = fma(p * fma(gap, 1 + trail[1], trail[2]), scale, lead[2])
        left[...] = *combine(left, right), gaps
    largest, rest, gaps = state[..., 0]
    nats = np.where(np.isfinite(largest), log1p(rest) + gaps / (1 + rest), np.nan)
    return finished(nats, dtype).reshape(shape)


@np.errstate(all="ignore")
def normalized(x, axis, dtype, formula):
    dtype = result_type(x, dtype)
    wide = widened(x.astype(dtype))
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    rows, shape = as_rows(wide, axes, keepdims=True)
    largest, rest = (part.reshape(shape) for part in fold_rows(rows))
    result = np.where(np.isfinite(largest), formula(wide - largest, rest), np.nan)
    return finished(result, dtype)


def softmax(x, axis=-1, *, dtype=None):
    def formula(shifted, rest):
        p, k = decay(-shifted)
        # The boost keeps both factors normal, so that only their product is rounded.
        boost = 64 if p.dtype == np.float32 else 128
        return np.ldexp(p, k + boost) * np.ldexp(1 / (1 + rest), -boost)

    return normalized(x, axis, dtype, formula)


def log_softmax(x, axis=-1, *, dtype=None):
    return normalized(x, axis, dtype, lambda shifted, rest: shifted - log1p(rest))
