"""The gradient of `average`: `weights / total` for x, and `(x - mean) / total` for the weights."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from monofold._gradients.arithmetic import (
    cleared,
    doubled,
    is_double,
    is_nowhere,
    larger_part,
    quotient,
    spared,
    times,
)
from monofold._gradients.elementary import exponent_of, ldexp, power_of_two
from monofold._gradients.folds import Fold, Reduction
from monofold._gradients.namespace import Array, namespace_of

# The plain formula stays in float64's range for numbers with exponents of up to this size.
_MODERATE = 200
# Such an exponent is a double's precision away from either end of that range.
_WIDE = 960
_EXPONENT_OF_ZERO = -(2**20)


def of_average(fold: Fold, grad: Array, x: Array, weights: Array, needed: Sequence[bool]) -> Any:
    grad = cleared(grad, fold.counts(grad) == 0)  # A result of no elements is a constant NaN.
    own, (grad, x, weights) = grad.dtype, map(doubled, (grad, x, weights))
    x, weights = fold.spared(x, grad), fold.spared(weights, grad)
    plain = functools.cache(lambda: _plain(fold, grad, x, weights, needed[1]))

    @functools.cache
    def in_range() -> list[Array]:
        if isinstance(fold, Reduction):
            return _of_reduction(fold, grad, x, weights, needed[1])
        # Not `plain`, whose results must keep their derivatives.
        parts = _plain(fold, grad, x, weights, needed[1])
        if is_nowhere(is_extreme := _is_extreme(fold, grad, x, weights)):
            return parts
        pairs = zip(_of_scan(fold, grad, x, weights, needed[1]), parts, strict=True)
        return [fold.xp.where(is_extreme, *pair) for pair in pairs]

    def part(i: int) -> Array:
        if not is_double(own):
            return plain()[i].to(own)
        return fold.xp.corrected(lambda: plain()[i], lambda: in_range()[i])

    return tuple(part(i) if needed[i] else None for i in range(2))


def _rates(grad: Array, totals: Array) -> Array:
    is_void = (grad == 0) & ((totals == 0) | ~totals.isfinite())
    return quotient(grad, totals.masked_fill(is_void, 1).conj())


def _plain(fold: Fold, grad: Array, x: Array, weights: Array, both: bool) -> list[Array]:
    rates = _rates(grad, fold.results("sum", weights))
    # Each part collects its own, or a second derivative could overflow in their sum for an
    # element that no result reads.
    parts = [times(fold.collect(rates), weights.conj())]
    if both:
        means = spared(fold.results("average", (x, weights)), grad == 0)
        moved = fold.collect(times(rates, means.conj()))
        parts.append(times(fold.collect(rates), x.conj()) - moved)
    return parts


def _is_extreme(fold: Fold, grad: Array, x: Array, weights: Array) -> Array:
    """For each element, whether its sequence has a number that is not moderate."""

    def is_far(values: Array) -> Array:
        return exponent_of(larger_part(values)).abs() > _MODERATE

    each = is_far(x) | is_far(weights) | is_far(grad)
    return fold.sequences.spread(fold.sequences.reduce("any", each))


class _Scaled(NamedTuple):
    """`fraction * 2**exponent`."""

    fraction: Array
    exponent: Array

    def times_conjugate(self, other: "_Scaled") -> "_Scaled":
        return _scaled(times(self.fraction, other.fraction.conj()), self.exponent + other.exponent)

    def over_power(self, exponent: Array | int = 0) -> Array:
        return ldexp(self.fraction, self.exponent - exponent)


def _scaled(x: Array, exponent: Array | int = 0) -> _Scaled:
    own = exponent_of(larger_part(x))
    return _Scaled(ldexp(x, -own), (own + exponent).masked_fill(x == 0, _EXPONENT_OF_ZERO))


def _collect(fold: Fold, terms: _Scaled) -> _Scaled:
    # Each running sum is kept over the power of its largest term.
    sequences, backwards = fold.sequences, not fold.reverse
    terms = _scaled(*map(fold.at_ends, terms))
    top = sequences.scan("max", terms.exponent, False, backwards)
    gates = ldexp(terms.fraction.new_full((), 1), sequences.shifted(top, backwards) - top)
    steps = gates, terms.over_power(top)
    return _Scaled(sequences.scan("linear_recurrence", steps, False, backwards), top)


def _linear(function: Callable[[Array], Array], x: Array) -> _Scaled:
    """Its results. Those that overflow or underflow are taken again from scaled elements."""
    xp, results = namespace_of(x), function(x)
    shifts = results.new_zeros(results.shape, dtype=xp.int64)
    for is_lost, shift in ((~results.isfinite(), 64), (larger_part(results) < 2.0**-1022, -512)):
        if is_nowhere(is_lost):
            continue
        again = function(times(x, x.real.new_full((), 2.0**-shift)))
        is_found = is_lost & again.isfinite()
        results, shifts = xp.where(is_found, again, results), shifts.masked_fill(is_found, shift)
    return _scaled(results, shifts)


def _scaled_rates(fold: Fold, grad: Array, weights: Array) -> _Scaled:
    above, below = _scaled(grad), _linear(functools.partial(fold.results, "sum"), weights)
    return _scaled(_rates(above.fraction, below.fraction), above.exponent - below.exponent)


def _scaled_means(fold: Fold, grad: Array, x: Array, weights: Array) -> _Scaled:
    return _linear(lambda x: spared(fold.results("average", (x, weights)), grad == 0), x)


def _of_scan(fold: Fold, grad: Array, x: Array, weights: Array, both: bool) -> list[Array]:
    """As `_plain`, with no limit on the exponent."""
    rates = _scaled_rates(fold, grad, weights)
    later = _collect(fold, rates)
    parts = [later.times_conjugate(_scaled(weights)).over_power()]
    if both:
        means = _scaled_means(fold, grad, x, weights)
        own, moved = later.times_conjugate(_scaled(x)), _collect(fold, rates.times_conjugate(means))
        top = fold.xp.where(own.exponent > moved.exponent, own.exponent, moved.exponent)
        parts.append(ldexp(own.over_power(top) - moved.over_power(top), top))
    return parts


def _times_powers(fold: Fold, x: Array, exponent: Array) -> Array:
    if is_nowhere(exponent != 0):
        return x
    for each in exponent >> 1, exponent - (exponent >> 1):
        x = times(x, fold.collect(power_of_two(each, x.dtype.to_real())))
    return x


def _times_rates(fold: Fold, x: Array, rates: _Scaled) -> Array:
    """Each step moves toward the result, and so leaves the range only if that does."""
    rest = (rates.exponent - rates.exponent.clamp(-_WIDE, _WIDE)).masked_fill(
        rates.fraction == 0, 0
    )
    return _times_powers(fold, times(fold.collect(rates.over_power(rest)), x.conj()), rest)


def _of_reduction(fold: Fold, grad: Array, x: Array, weights: Array, both: bool) -> list[Array]:
    """Likewise, but only each sequence's numbers need exponents of their own."""
    rates = _scaled_rates(fold, grad, weights)
    parts = [_times_rates(fold, weights, rates)]
    if both:
        means = _scaled_means(fold, grad, x, weights)
        # A large mean is subtracted at a smaller scale, and a tiny one after the product.
        shift, is_tiny = (means.exponent - _WIDE).clamp(min=0), means.exponent < -_WIDE
        scaled = times(x, fold.collect(power_of_two(-shift, x.dtype.to_real())))
        centred = scaled - fold.collect(cleared(means.over_power(shift), is_tiny))
        slopes = _times_rates(fold, centred, rates._replace(exponent=rates.exponent + shift))
        moved = cleared(rates.times_conjugate(means).over_power(), ~is_tiny)
        parts.append(slopes - fold.collect(moved))
    return parts
