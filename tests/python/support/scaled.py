"""The wide numbers of docs/formulas.md: any exponent, and a fraction of one float or two.

A real number is a list of arrays, [head, exponent] or [head, tail, exponent]. A complex one is its
real part's list and then its imaginary part's.
"""

import numpy as np

from support.dtypes import from_parts, is_complex
from support.exact_fma import fma

WIDEST_GAP = 900


def normalized(fraction, exponent):
    head = fraction[0]
    own = np.where(np.isfinite(head) & (head != 0), np.frexp(head)[1] - 1, 0).astype(np.int64)
    return [*(np.ldexp(part, -own) for part in fraction), exponent + own]


def of(x, words=1):
    if is_complex(x.dtype):
        return of(x.real, words) + of(x.imag, words)
    return normalized([x, np.zeros_like(x)][:words], 0)


def doubled(x, like=None):
    """With twice the precision of `like`, by default its own."""
    is_single = np.finfo((x if like is None else like).dtype).dtype == np.float32
    return of(x.astype(np.result_type(x, np.float64)), 1 if is_single else 2)


def halves(x):
    spread = x * (2.0**27 + 1)
    upper = spread - (spread - x)
    return upper, x - upper


def joined(head, tail):
    return np.where(np.isfinite(head) & (tail != 0), head + tail, head)


def times(a, b):
    head = a[0] * b[0]
    if len(a) == 2:
        return normalized([head], a[1] + b[1])
    (a1, a2), (b1, b2) = halves(a[0]), halves(b[0])
    error = a1 * b1 - head + a1 * b2 + a2 * b1 + a2 * b2
    return normalized([head, error + (a[0] * b[1] + a[1] * (b[0] + b[1]))], a[2] + b[2])


def aligned(a, b):
    """A common exponent, and what scales each fraction to it."""
    widest = WIDEST_GAP if a[0].itemsize == 8 else 100
    exponent = np.where(a[0] == 0, b[-1], np.where(b[0] == 0, a[-1], np.maximum(a[-1], b[-1])))
    return exponent, [
        np.ldexp(x[0].dtype.type(1), np.clip(x[-1] - exponent, -widest, 0)) for x in (a, b)
    ]


def plus(a, b):
    exponent, scales = aligned(a, b)
    a, b = ([part * scale for part in x[:-1]] for x, scale in zip((a, b), scales, strict=True))
    total = a[0] + b[0]
    if len(a) == 1:
        return normalized([total], exponent)
    of_b = total - a[0]
    tail = ((a[0] - (total - of_b)) + (b[0] - of_b)) + (a[1] + b[1])
    head = joined(total, tail)
    return normalized([head, tail - (head - total)], exponent)


def split(x):
    """Into real numbers."""
    return [x[: len(x) // 2], x[len(x) // 2 :]] if len(x) > 3 else [x]


def multiply(a, b):
    if len(a) <= 3:
        return times(a, b)
    (a_real, a_imag), (b_real, b_imag) = split(a), split(b)
    *fraction, exponent = times(a_imag, b_imag)
    real = plus(times(a_real, b_real), [*(-part for part in fraction), exponent])
    return real + plus(times(a_real, b_imag), times(a_imag, b_real))


def add(a, b):
    return [part for pair in zip(split(a), split(b), strict=True) for part in plus(*pair)]


def multiply_add(x, y, z):
    if len(x) > 2:
        return add(multiply(x, y), z)
    exponent, (of_product, of_z) = aligned([x[0] * y[0], x[1] + y[1]], z)
    return normalized([fma(x[0] * of_product, y[0], z[0] * of_z)], exponent)


def rounded(x):
    """To fractions of one float."""
    return [part for y in split(x) for part in (y if len(y) == 2 else [joined(*y[:2]), y[2]])]


def value(x, dtype):
    parts = [
        np.ldexp(head, np.clip(exponent, -5000, 5000)).astype(np.finfo(dtype).dtype)
        for head, exponent in split(rounded(x))
    ]
    return from_parts(*parts) if len(parts) == 2 else parts[0]
