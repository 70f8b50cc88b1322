"""The gradient of a linear recurrence, of which a product is the case with no terms."""

import math

import torch
from torch import Tensor

from monofold.torch._arithmetic import corrected, is_double, is_nowhere, spared, times
from monofold.torch._elementary import ldexp
from monofold.torch._folds import Fold
from monofold.torch._sequences import Sequences

# log2(0), as a number that sums can cancel.
_LOG_OF_ZERO = -(2.0**30)


class Recurrence:
    """`h[i] = gates[i] * h[i - 1] + terms[i]`, whose results have the gradient `grad`."""

    def __init__(self, fold: Fold, grad: Tensor, gates: Tensor) -> None:
        self.fold, self.grad, self.unread = fold, grad, fold.unread(grad)
        self.gates = spared(gates, self.unread)

    def of_states(self, dtype: torch.dtype | None = None) -> Tensor:
        return self.fold.collect_through(self.gates.conj(), self.grad, dtype)

    def of_gates(
        self, later: Tensor, earlier: Tensor, terms: Tensor, start: Tensor | None
    ) -> Tensor:
        """`later` is the gradient of each state, and `earlier` the state before, from `start` on.

        Either may leave a range that their product is in, and so both are in double precision.
        """
        earlier = spared(earlier, self.unread).conj()
        product = times(later, earlier).to(self.gates.dtype)
        if not is_double(product.dtype):
            return product
        sizes = _size(later), _size(earlier)
        small, large = torch.minimum(*sizes), torch.maximum(*sizes)
        is_subnormal = small < torch.finfo(small.dtype).tiny
        is_lost = (large == math.inf) | (is_subnormal & (large > 2**20))
        if is_nowhere(is_lost):
            return product
        return corrected(
            lambda: product, lambda: torch.where(is_lost, self._unbounded(terms, start), product)
        )

    def _unbounded(self, terms: Tensor, start: Tensor | None) -> Tensor:
        """That product, from fractions and exponents."""
        sequences, forwards, backwards = (
            self.fold.sequences,
            self.fold.reverse,
            not self.fold.reverse,
        )
        shifted, is_first = sequences.shifted, sequences.is_first(forwards)
        gates, terms = self.gates, shifted(terms, forwards)
        if start is None:
            gates = torch.where(is_first, 0, gates)  # Nothing reads the first.
        else:
            terms = torch.where(is_first, start, terms)
        earlier, first = _unbounded_scan(sequences, shifted(gates, forwards), terms, forwards)
        factors, grad = shifted(gates.conj(), backwards), self.fold.at_ends(self.grad)
        later, second = _unbounded_scan(sequences, factors, grad, backwards)
        return ldexp(times(later, spared(earlier, self.unread).conj()), first + second)


def _size(x: Tensor) -> Tensor:
    x = x.detach()
    return torch.maximum(x.real.abs(), x.imag.abs()) if x.is_complex() else x.abs()


def _unbounded_scan(
    sequences: Sequences, gates: Tensor, terms: Tensor, reverse: bool
) -> tuple[Tensor, Tensor]:
    """A recurrence's states, each over a power of two near its largest term, and the exponents."""

    def log2(x: Tensor) -> Tensor:
        # It only chooses the scales, so its own last bits do not matter.
        return _size(x).log2().nan_to_num(0, 0, _LOG_OF_ZERO)

    growth = sequences.scan("sum", log2(gates), False, reverse)
    exponents = (growth + sequences.scan("max", log2(terms) - growth, False, reverse)).long()
    steps = sequences.shifted(exponents, reverse) - exponents
    scaled = ldexp(gates, steps), ldexp(terms, -exponents)
    return sequences.scan("linear_recurrence", scaled, False, reverse), exponents
