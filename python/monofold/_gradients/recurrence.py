"""The gradient of a linear recurrence, of which a product is the case with no terms."""

import math
from typing import Any

from monofold._gradients.arithmetic import is_double, is_nowhere, larger_part, spared, times
from monofold._gradients.elementary import ldexp
from monofold._gradients.folds import Fold
from monofold._gradients.namespace import Array
from monofold._gradients.sequences import Sequences

# log2(0), as a number that sums can cancel.
_LOG_OF_ZERO = -(2.0**30)


class Recurrence:
    """`h[i] = gates[i] * h[i - 1] + terms[i]`, whose results have the gradient `grad`."""

    def __init__(self, fold: Fold, grad: Array, gates: Array) -> None:
        self.fold, self.grad, self.unread = fold, grad, fold.unread(grad)
        self.gates = spared(gates, self.unread)

    def of_states(self, dtype: Any = None) -> Array:
        return self.fold.collect_through(self.gates.conj(), self.grad, dtype)

    def of_gates(self, later: Array, earlier: Array, terms: Array, start: Array | None) -> Array:
        """`later` is the gradient of each state, and `earlier` the state before, from `start` on.

        Either may leave a range that their product is in, and so both are in double precision.
        """
        earlier = spared(earlier, self.unread).conj()
        product = times(later, earlier).to(self.gates.dtype)
        if not is_double(product.dtype):
            return product
        xp, sizes = self.fold.xp, (larger_part(later), larger_part(earlier))
        small, large = xp.minimum(*sizes), xp.maximum(*sizes)
        is_subnormal = small < xp.finfo(small.dtype).tiny
        is_lost = (large == math.inf) | (is_subnormal & (large > 2**20))
        if is_nowhere(is_lost):
            return product
        return xp.corrected(
            lambda: product, lambda: xp.where(is_lost, self._unbounded(terms, start), product)
        )

    def _unbounded(self, terms: Array, start: Array | None) -> Array:
        """That product, from fractions and exponents."""
        sequences, forwards, backwards = (
            self.fold.sequences,
            self.fold.reverse,
            not self.fold.reverse,
        )
        shifted, is_first = sequences.shifted, sequences.is_first(forwards)
        gates, terms = self.gates, shifted(terms, forwards)
        if start is None:
            gates = self.fold.xp.where(is_first, 0, gates)  # Nothing reads the first.
        else:
            terms = self.fold.xp.where(is_first, start, terms)
        earlier, first = _unbounded_scan(sequences, shifted(gates, forwards), terms, forwards)
        factors, grad = shifted(gates.conj(), backwards), self.fold.at_ends(self.grad)
        later, second = _unbounded_scan(sequences, factors, grad, backwards)
        return ldexp(times(later, spared(earlier, self.unread).conj()), first + second)


def _unbounded_scan(
    sequences: Sequences, gates: Array, terms: Array, reverse: bool
) -> tuple[Array, Array]:
    """A recurrence's states, each over a power of two near its largest term, and the exponents."""

    def log2(x: Array) -> Array:
        # It only chooses the scales, so its own last bits do not matter.
        return larger_part(x).log2().nan_to_num(0, 0, _LOG_OF_ZERO)

    growth = sequences.scan("sum", log2(gates), False, reverse)
    exponents = (growth + sequences.scan("max", log2(terms) - growth, False, reverse)).to(
        sequences.xp.int64
    )
    steps = sequences.shifted(exponents, reverse) - exponents
    scaled = ldexp(gates, steps), ldexp(terms, -exponents)
    return sequences.scan("linear_recurrence", scaled, False, reverse), exponents
