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
from monofold._gradients.elementary import exponent_of, ldexp
from monofold._gradients.folds import Fold, Reduction
from monofold._gradients.namespace import Array, namespace_of

# The plain formula stays in float64's range for numbers with exponents of up to this size.
_MODERATE = 200
_EXPONENT_OF_ZERO = -(2**20)


def of_average(fold: Fold, grad: Array, x: Array, weights: Array, needed: Sequence[bool]) -> Any:
    grad = cleared(grad, fold.counts(grad) == 0)  # A result of no elements is a constant NaN.
    own, (grad, x, weights) = grad.dtype, map(doubled, (grad, x, weights))
    x, weights = fold.spared(x, grad), fold.spared(weights, grad)
    parts = _plain(fold, grad, x, weights, needed[1])
    if is_double(own) and not is_nowhere(is_extreme := _is_extreme(fold, grad, x, weights)):
        unbounded = functools.cache(lambda: _unbounded(fold, grad, x, weights, needed[1]))

        def corrected(i: int, rough: Array) -> Array:
            return fold.xp.corrected(
                lambda: rough, lambda: fold.xp.where(is_extreme, unbounded()[i], rough)
            )

        parts = [corrected(i, part) for i, part in enumerate(parts)]
    return tuple(parts[i].to(own) if needed[i] else None for i in range(2))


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

    each = is_far(x) | is_far(weights)
    each = each | is_far(fold.collect(grad) if isinstance(fold, Reduction) else grad)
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
    if isinstance(fold, Reduction):
        return _Scaled(*map(fold.collect, terms))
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
        again = function(times(x, x.real.new_full((), 2.0**-shift)))
        is_found = is_lost & again.isfinite()
        results, shifts = xp.where(is_found, again, results), shifts.masked_fill(is_found, shift)
    return _scaled(results, shifts)


def _unbounded(fold: Fold, grad: Array, x: Array, weights: Array, both: bool) -> list[Array]:
    """As `_plain`, with no limit on the exponent."""
    above, below = _scaled(grad), _linear(functools.partial(fold.results, "sum"), weights)
    rates = _scaled(_rates(above.fraction, below.fraction), above.exponent - below.exponent)
    later = _collect(fold, rates)
    parts = [later.times_conjugate(_scaled(weights)).over_power()]
    if both:
        means = _linear(lambda x: spared(fold.results("average", (x, weights)), grad == 0), x)
        own, moved = later.times_conjugate(_scaled(x)), _collect(fold, rates.times_conjugate(means))
        top = fold.xp.where(own.exponent > moved.exponent, own.exponent, moved.exponent)
        parts.append(ldexp(own.over_power(top) - moved.over_power(top), top))
    return parts
