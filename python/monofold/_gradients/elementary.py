"""Powers of two, `exp` and `log`, with the same bits on every device."""

import math
from typing import Any

from monofold._gradients.arithmetic import times
from monofold._gradients.namespace import Array, namespace_of


def exponent_of(x: Array) -> Array:
    """As `frexp` gives it. An infinity counts as the largest number."""
    return namespace_of(x).frexp(x.detach().nan_to_num())[1]


def power_of_two(exponent: Array, dtype: Any) -> Array:
    """The nearest that is a normal number, as is its reciprocal."""
    most = 1022 if dtype.itemsize == 8 else 126
    return namespace_of(exponent).power_of_two(exponent.clamp(-most, most), dtype)


def ldexp(x: Array, exponent: Array) -> Array:
    half, real = exponent >> 1, x.dtype.to_real()
    return times(times(x, power_of_two(half, real)), power_of_two(exponent - half, real))


def exp(x: Array) -> Array:
    xp = namespace_of(x)
    shares = xp.call("softmax", xp.stack((x, x.new_zeros(x.shape))), 0, None)
    return shares[0] / shares[1]


def log(x: Array) -> Array:
    """Of positive float64. The error is small beside 1, which is what an exponent needs."""
    xp = namespace_of(x)

    def series() -> Array:
        # log(fraction / centre) is 2 atanh(t).
        (fraction, exponent), centre = xp.frexp(x), math.sqrt(0.5)
        t = (fraction - centre) / (fraction + centre)
        square, total = t * t, t.new_zeros(t.shape)
        for power in range(19, 0, -2):
            total *= square
            total += 2 / power
        return (exponent.to(x.dtype) - 0.5) * math.log(2) + t * total

    return xp.corrected(x.log, series)
