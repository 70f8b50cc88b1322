"""Keeps a gradient that its type can hold from overflowing or underflowing on the way.

Scaling by a power of two is exact, so that changes no bit of a gradient which did neither.
"""

import math
from collections.abc import Callable
from typing import Any

from monofold._gradients.arithmetic import (
    cleared,
    doubled,
    is_double,
    is_nowhere,
    number,
    over,
    spared,
    times,
)
from monofold._gradients.elementary import exponent_of, power_of_two
from monofold._gradients.folds import Fold, Reduction
from monofold._gradients.namespace import Array

Rule = Callable[..., Array]

# Of exponents. A scan's results that lie in one band share a scale.
_BAND = 400


def homogeneous(degree: int) -> Callable[[Rule], Rule]:
    """For the rule of an operator with `f(s * x) == s**degree * f(x)`: runs it on scaled x."""

    def decorate(rule: Rule) -> Rule:
        def in_range(fold: Fold, grad: Array, x: Array, *parameters: Any) -> Array:
            def plain(grad: Array, x: Array) -> Array:
                return rule(fold, grad, x, *parameters)

            if isinstance(fold, Reduction):
                return _by_sequence(plain, degree, fold, grad, x)
            # A scan's results have no one scale.
            unread = fold.unread(grad)
            if is_double(x.dtype):
                return spared(_by_band(plain, degree, fold, grad, x), unread)
            return spared(plain(doubled(grad), doubled(spared(x, unread))).to(x.dtype), unread)

        return in_range

    return decorate


def _by_sequence(rule: Rule, degree: int, fold: Reduction, grad: Array, x: Array) -> Array:
    size = fold.results("vector_norm", x.detach())
    x, own = fold.spared(x, grad, size), exponent_of(size)
    # The rule multiplies x by a weight of about 2^weight, which the shift brings nearer to 1.
    weight = exponent_of(grad) - own if degree == 1 else exponent_of(grad)
    top = math.frexp(fold.xp.finfo(size.dtype).max)[1]
    # What no shift can take up is left out of the weight, and multiplies the result. It would
    # overflow the weight of a subnormal x, or the terms that cancel in a large one's deviations.
    excess = weight - 3 * top // 2 if degree == 1 else own + weight - top
    excess = excess.clamp(0, top - 2)
    weight = weight - excess
    # It leaves room for small deviations below, and for sums above.
    target = (own + weight - weight.clamp(-30, 30)).clamp(64 - top, top - 20)
    if is_nowhere((target != own) | (excess > 0)):
        return rule(grad, x)
    scale, rest = power_of_two(target - own, size.dtype), power_of_two(excess, size.dtype)
    grad = grad / rest if degree == 1 else grad / rest / scale
    return times(rule(grad, times(x, fold.collect(scale))), fold.collect(rest))


def _by_band(rule: Rule, degree: int, fold: Fold, grad: Array, x: Array) -> Array:
    def bands(sizes: Array) -> Array:
        sizes = sizes.nan_to_num(math.inf).clamp(min=math.ulp(0))
        exponents = exponent_of(sizes)
        return exponents.sign() * (exponents.abs() // _BAND)

    of_results = bands(fold.results("vector_norm", x.detach()))
    of_elements = bands(fold.up_to("vector_norm", x.detach()))
    # A band leaves the weights this much room, so a sequence's are scaled if they need more.
    sequences = fold.sequences
    largest = exponent_of(sequences.reduce("nanmax", grad.detach().abs()))
    rest = sequences.spread(power_of_two(largest - largest.clamp(-_BAND, _BAND), grad.dtype))
    grad = over(grad, rest)
    total = x.new_zeros(x.shape)  # From +0, so that a band which is skipped changes no sign.
    for band in range(-2, 3):
        if not is_nowhere(is_inside := of_results == band):
            own, scale = fold.xp.where(is_inside, grad, 0), 2.0 ** (-band * _BAND)
            read = fold.spared(cleared(x, of_elements > band), own)
            part = rule(own, times(read, number(scale, own)))
            total = total + times(part, number(scale ** (1 - degree), own))
    return times(total, rest)
