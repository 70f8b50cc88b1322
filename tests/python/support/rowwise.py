"""The norms, cross_entropy, sample and the rows' gradients, bit for bit, from docs/formulas.md."""

import math
from fractions import Fraction

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from support import definition, exponentials
from support.definition import finished, widened
from support.exact_fma import fma
from support.exponentials import numbers, result_type

EXP = {"float32": numbers("1 1 1.fffffcp-2 1.555492p-3 1.5558f2p-5 1.1239f4p-7 1.6a2448p-10")}
LN_2_REST = float.fromhex("-1.05c61p-29")


class Rows:
    """Arrays of one shape as matrices, with the axes as their rows."""

    def __init__(self, shape, axis):
        self.axes = sorted(
            normalize_axis_tuple(range(len(shape)) if axis is None else axis, len(shape))
        )
        self.order = [each for each in range(len(shape)) if each not in self.axes] + self.axes
        self.shape, self.length = shape, math.prod(shape[each] for each in self.axes)

    def of(self, x):
        return np.broadcast_to(x, self.shape).transpose(self.order).reshape(-1, self.length)

    def back(self, rows, dtype):
        moved = rows.reshape([self.shape[each] for each in self.order])
        return finished(moved.transpose(np.argsort(self.order)), dtype)


def total(rows):
    return definition.sum(rows, 1, keepdims=True)


def largest(rows):
    return abs(rows).max(1, keepdims=True)


def normalizing_exponent(size):
    info = np.finfo(size.dtype)
    exponent = np.where(np.isfinite(size), np.frexp(size)[1] - 1, info.maxexp)
    return np.clip(np.where(size == 0, info.maxexp, -exponent), info.minexp, -info.minexp)


def standardized(x, eps, centres, weighted=None, grad=None):
    """Each row's scale, offset and factor, its deviations, and the sums with `weighted`."""
    real, bias = x.dtype.type, np.finfo(x.dtype).maxexp - 1
    inverse, first = real(1 / x.shape[1]), x[:, :1] if centres else real(0)

    def attempt(scale, eps, is_unused):
        centre = offset = real(0)
        deviations = x * scale
        if centres:
            centre = first * scale
            centre = fma(total(np.where(is_unused, 0, fma(x, scale, -centre))), inverse, centre)
            deviations = fma(x, scale, -centre)
        deviations = np.where(is_unused, 0, deviations)
        variance = total(deviations * deviations) * inverse
        if centres:
            offset = total(deviations) * inverse
            variance = abs(fma(-offset, offset, variance))
        dot = None if grad is None else total(weighted * deviations)
        return variance + eps, deviations, offset, dot

    variance, _, _, dot = attempt(real(1), real(eps), False)
    is_lost = ~((variance >= 2.0 ** -(bias // 3)) & (variance <= 2.0 ** (bias // 3)))
    is_unused = np.zeros_like(is_lost)
    if grad is not None:
        is_lost |= ~np.isfinite(dot)
        is_unused = is_lost & (largest(grad) == 0)
    size = np.maximum(largest(x / 2 - first / 2), largest(x) * real(2.0 ** (27 - bias)))
    exponent = np.where(is_lost, normalizing_exponent(np.maximum(size, real(math.sqrt(eps)))), 0)
    scale = np.ldexp(real(1), exponent)
    eps = np.where(is_unused, 1, (np.float64(eps) * scale * scale).astype(real))
    variance, deviations, offset, dot = attempt(scale, eps, is_unused)
    factor = 1 / np.sqrt(variance)
    units = fma(deviations, factor, -(offset * factor)) if centres else deviations * factor
    return units, scale, offset, factor, dot


def as_row(weight, missing, dtype):
    return dtype.type(missing) if weight is None else weight.astype(dtype).reshape(1, -1)


@np.errstate(all="ignore")
def norm(centres, x, weight, bias, axis, eps, dtype):
    dtype, rows = result_type(x, dtype), Rows(x.shape, axis)
    x = rows.of(widened(x.astype(dtype)))
    units, weight = standardized(x, eps, centres)[0], as_row(weight, 1, x.dtype)
    return rows.back(
        fma(units, weight, as_row(bias, -0.0, x.dtype)) if centres else units * weight, dtype
    )


def rms_norm(x, weight=None, axis=-1, *, eps=1e-6, dtype=None):
    return norm(False, x, weight, None, axis, eps, dtype)


def layer_norm(x, weight=None, bias=None, axis=-1, *, eps=1e-5, dtype=None):
    return norm(True, x, weight, bias, axis, eps, dtype)


@np.errstate(all="ignore")
def norm_gradient(grad, x, weight, axis=-1, *, eps=1e-5, centres):
    """Of x and the weight, and if it centres of a bias like the weight."""
    rows, dtype = Rows(x.shape, axis), x.dtype
    x, grad = rows.of(widened(x.astype(grad.dtype))), rows.of(widened(grad))
    weighted, inverse = grad * as_row(weight, 1, x.dtype), x.dtype.type(1 / rows.length)
    units, scale, offset, factor, dot = standardized(x, eps, centres, weighted, grad)
    mean = total(weighted) * inverse
    slope = (fma(-offset, mean, dot * inverse) if centres else dot * inverse) * factor
    across = fma(-units, slope, weighted)
    of_x = rows.back((across - mean if centres else across) * factor * scale, dtype)
    terms = [grad * units, grad][: 1 + centres]
    return of_x, *(
        finished(definition.sum(t, 0), weight.dtype).reshape(weight.shape) for t in terms
    )


def cross_entropy(logits, target, axis=-1, *, ignore_index=None, dtype=None):
    dtype = result_type(logits, dtype)
    logs = np.moveaxis(exponentials.log_softmax(widened(logits.astype(dtype)), axis), axis, -1)
    target = np.broadcast_to(target, logs.shape[:-1]).astype(np.int64)
    is_bad = (target < 0) | (target >= logs.shape[-1])
    picked = np.take_along_axis(logs, np.where(is_bad, 0, target)[..., None], -1)[..., 0]
    return finished(
        np.where(target == ignore_index, 0, np.where(is_bad, np.nan, 0 - picked)), dtype
    )


def of_var(x, grad, ddof):
    real, bias = x.dtype.type, np.finfo(x.dtype).maxexp - 1

    def means(scale):
        centre = total(x * scale) / real(x.shape[1])
        return centre, total(fma(x, scale, -centre)) / real(x.shape[1])

    centre, offset = means(real(1))
    is_small = (abs(centre) < 2.0 ** (67 - bias)) & (largest(x) < 2.0**-30)
    shift = np.where(~np.isfinite(offset), -64, np.where(is_small, 90, 0))
    scale = np.ldexp(real(1), shift)
    centre, offset = means(scale)
    is_moved = (shift != 0) | (abs(grad) < 2.0 ** (47 - bias)) | (abs(grad) > 2.0 ** (bias - 27))
    own = np.where(is_moved, np.maximum(normalizing_exponent(grad) - 4, 1 - bias), 0)
    grad, back, divisor = np.ldexp(grad, own), -shift - own, real(x.shape[1]) - real(ddof)
    weight = (grad + grad) / divisor if divisor > 0 else np.zeros_like(grad)
    half = np.trunc(back / 2).astype(int)
    slopes = np.ldexp(
        np.ldexp(fma(x, scale, -centre) * weight - weight * offset, half), back - half
    )
    return np.where((grad == 0) & ~np.isfinite(offset), 0, slopes)


@np.errstate(all="ignore")
def row_gradient(x, grad, target=None, *, function, axis=-1, ddof=0, ignore_index=None):
    """`grad` and `target` broadcast to the shape of x."""
    rows, dtype = Rows(x.shape, axis), x.dtype
    x, grad = rows.of(widened(x.astype(grad.dtype))), rows.of(widened(grad))
    if function == "var":
        return rows.back(of_var(x, grad[:, :1], ddof), dtype)
    if function == "cross_entropy":
        target = rows.of(target)
        grad = np.where(target == ignore_index, 0, grad)
    shares = x if function == "softmax_of_result" else exponentials.softmax(x)
    is_unused = largest(grad) == 0
    if function == "cross_entropy":
        shares = np.where((target < 0) | (target >= rows.length), np.nan, shares)
        shares = np.where(is_unused, 0, shares - (np.arange(rows.length) == target))
    elif function == "logsumexp":
        is_unused |= x.max(1, keepdims=True) == -np.inf
    is_void = is_unused & np.isnan(total(shares * 0))
    shares = np.where(is_void, 0, shares)
    if function.startswith("softmax"):
        slopes = shares * (grad - np.where(is_void, 0, total(grad * shares)))
    elif function == "log_softmax":
        slopes = grad - shares * total(grad)
    elif function == "entropy":
        surprises = np.fmin(abs(exponentials.log_softmax(x)), 256 if x.itemsize == 4 else 1500)
        slopes = grad * (shares * (surprises - total(shares * surprises)))
    else:
        slopes = grad * shares
    return rows.back(slopes, dtype)


def exp32(x):
    """For x from -80 to 0."""
    k = fma(x, exponentials.LOG2_E, 1.5 * 2**23) - 1.5 * 2**23
    r = fma(k, -LN_2_REST, fma(k, -exponentials.LN_2, x))
    return np.ldexp(exponentials.polynomial(r, EXP), k.astype(np.int32))


@np.errstate(all="ignore")
def kept_masses(row, temperature, top_k, top_p, min_p):
    gaps = ((row - row.max()) / row.dtype.type(temperature)).astype(np.float32)
    masses = np.ldexp(exp32(np.maximum(gaps, -80)), 40).astype(np.uint64)
    ranking = np.argsort(-row, kind="stable")[:top_k]
    running = masses[ranking].cumsum()
    wanted = max(math.ceil(Fraction(top_p) * int(running[-1])), 1)
    ranking = ranking[: np.searchsorted(running, np.uint64(wanted)) + 1]
    kept = np.zeros_like(masses)
    kept[ranking] = masses[ranking]
    return np.where(kept < math.ceil(Fraction(min_p) * 2**40), 0, kept)


def sample(logits, u, temperature=1, top_k=None, top_p=None, min_p=None, *, dtype=None):
    dtype, length = result_type(logits, dtype), logits.shape[-1]
    wide = widened(logits.astype(dtype))
    defaults = zip((top_k, top_p, min_p), (length, 1, 0), strict=True)
    options = [u, temperature, *(default if x is None else x for x, default in defaults)]
    shape = np.broadcast_shapes(wide.shape[:-1], *map(np.shape, options))
    rows, logs = (
        np.broadcast_to(x, (*shape, length)) for x in (wide, exponentials.log_softmax(wide))
    )
    index, log_probability = np.zeros(shape, np.int64), np.zeros(shape, wide.dtype)
    for at in np.ndindex(shape):
        row, (u, t, k, p, least) = rows[at], (np.broadcast_to(x, shape)[at].item() for x in options)
        is_valid = all(0 <= x <= 1 for x in (u, p, least)) and k >= 1 and 0 <= t < np.inf
        index[at] = row.argmax()
        if is_valid and np.isfinite(row.max()) and row.dtype.type(t) > 0:
            running = kept_masses(row, t, k, p, least).cumsum()
            drawn = min(math.floor(Fraction(u) * int(running[-1])), int(running[-1]) - 1)
            index[at] = np.searchsorted(running, np.uint64(drawn), side="right")
        log_probability[at] = logs[at][index[at]] if is_valid else np.nan
    return index, finished(log_probability, dtype)
