"""A fused multiply-add, which NumPy lacks."""

from fractions import Fraction

import numpy as np


def two_sum(a, b):
    """The rounded sum, and exactly what rounding took from it."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a, b):
    def halves(x):
        spread = x * (2.0**27 + 1)
        high = spread - (spread - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def sum_rounded_to_odd(a, b):
    """Rounding this again, to fewer bits, is as good as rounding the exact sum once."""
    total, error = two_sum(a, b)
    moves = np.isfinite(total) & (error != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(moves, np.nextafter(total, np.copysign(np.inf, error)), total)


@np.errstate(all="ignore")
def fma(a, b, c):
    """a * b + c, rounded once, for float32 or float64 arrays."""
    dtype = np.result_type(a, b, c)
    a, b, c = np.broadcast_arrays(*(np.asarray(x, dtype).astype(np.float64) for x in (a, b, c)))
    if dtype == np.float32:
        return sum_rounded_to_odd(a * b, c).astype(dtype)
    product, product_error = two_product(a, b)
    total, total_error = two_sum(c, product)
    result = total + sum_rounded_to_odd(total_error, product_error)
    plain = (a == 0) | (b == 0) | ~(np.isfinite(a) & np.isfinite(b) & np.isfinite(c))
    result = np.where(plain, product + c, result)
    # Near the ends of the range, a product's error is not itself a float64.
    for at in map(tuple, np.argwhere(~plain & ((abs(product) < 2.0**-900) | ~np.isfinite(result)))):
        exact = Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at])
        overflows = abs(exact) >= 2**1024 - 2**970
        result[at] = (np.inf if exact > 0 else -np.inf) if overflows else float(exact)
    return result
