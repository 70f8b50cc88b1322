"""Which elements go into which results: all that a gradient needs to know of a call's form."""

import math
from abc import ABC, abstractmethod
from typing import Any

from monofold._gradients.arithmetic import cleared, is_nowhere, over, spared
from monofold._gradients.elementary import exp
from monofold._gradients.namespace import Array
from monofold._gradients.sequences import Sequences

NAN = float("nan")


class Fold(ABC):
    """A reduction or a scan of some sequences. `grad` has an element for each result."""

    reverse = False

    def __init__(self, sequences: Sequences) -> None:
        self.sequences, self.xp = sequences, sequences.xp

    def before(self, op: Any, x: Any, dtype: Any = None) -> Array:
        """For each element, the result of the earlier ones."""
        return self.sequences.scan(op, x, True, self.reverse, dtype)

    def up_to(self, op: Any, x: Any) -> Array:
        """For each element, the result of the earlier ones and itself."""
        return self.sequences.scan(op, x, False, self.reverse)

    def spared(self, x: Array, grad: Array) -> Array:
        """Without the infinities and NaN of the unread elements."""
        return spared(x, self.unread(grad))

    def collect_through(self, factors: Array, grad: Array, dtype: Any = None) -> Array:
        """As `collect`, with each term multiplied by the factors of its later elements."""
        steps = self.sequences.shifted(factors, not self.reverse), self.at_ends(grad)
        return self.sequences.scan("linear_recurrence", steps, False, not self.reverse, dtype)

    @abstractmethod
    def results(self, op: Any, x: Any) -> Array: ...

    @abstractmethod
    def counts(self, like: Array) -> Array:
        """How many elements are in each result."""

    @abstractmethod
    def centres(self, x: Array, is_absent: Array = None) -> Array:
        """For each element, a number that is among those of every result that it is in."""

    @abstractmethod
    def unread(self, grad: Array) -> Array:
        """For each element, whether `grad` is zero for all the results that it is in."""

    @abstractmethod
    def at_ends(self, grad: Array) -> Array:
        """For each element, `grad` of the result whose last element it is, or 0."""

    @abstractmethod
    def collect(self, grad: Array) -> Array:
        """For each element, the sum of `grad` over the results that it is in."""

    @abstractmethod
    def collect_shares(self, x: Array, grad: Array) -> Array:
        """As `collect`, with each term multiplied by the element's softmax in that result."""

    @abstractmethod
    def collect_powers(self, x: Array, grad: Array, power: float) -> Array:
        """As `collect_shares`, with a power of the softmax. Where x is -inf it is arbitrary."""

    @abstractmethod
    def collect_best(self, arg_op: str, x: Array, grad: Array) -> Array:
        """As `collect`, over the results for which `arg_op` chooses the element."""

    @abstractmethod
    def collect_second(self, x: Array, grad: Array) -> Array:
        """As `collect`, over the results in which the element is the second largest."""


class Reduction(Fold):
    def results(self, op: Any, x: Any) -> Array:
        return self.sequences.reduce(op, x)

    def counts(self, like: Array) -> Array:
        return self.sequences.lengths(like)

    def centres(self, x: Array, is_absent: Array = None) -> Array:
        if is_absent is None:
            return self.collect(self.results("mean", x))
        return self.collect(self.results("nanmean", x.masked_fill(is_absent, NAN)))

    def unread(self, grad: Array) -> Array:
        return self.collect(grad == 0)

    def spared(self, x: Array, grad: Array, sizes: Array | None = None) -> Array:
        if is_nowhere(is_unused := grad == 0):
            return x
        sizes = self.results("vector_norm", x.detach()) if sizes is None else sizes
        return self.sequences.cleared(x, is_unused & ~(sizes < math.inf))

    def at_ends(self, grad: Array) -> Array:
        return self.xp.where(self.sequences.is_first(True), self.collect(grad), 0)

    def collect(self, grad: Array) -> Array:
        return self.sequences.spread(grad)

    def collect_shares(self, x: Array, grad: Array) -> Array:
        top = self.results("max", x.detach())
        is_void = (top == -math.inf) | ((grad == 0) & ~(top < math.inf))
        return self.collect(grad) * self.sequences.cleared(self.sequences.softmax(x), is_void)

    def collect_powers(self, x: Array, grad: Array, power: float) -> Array:
        logs = cleared(self.sequences.softmax(x, is_log=True), x == -math.inf)
        return self.collect(grad) * exp(power * logs)

    def _is_best(self, arg_op: str, x: Array) -> Array:
        return self.sequences.positions() == self.sequences.spread(self.results(arg_op, x))

    def collect_best(self, arg_op: str, x: Array, grad: Array) -> Array:
        return self.xp.where(self._is_best(arg_op, x), self.collect(grad), 0)

    def collect_second(self, x: Array, grad: Array) -> Array:
        return self.collect_best("nanargmax", x.masked_fill(self._is_best("argmax", x), NAN), grad)


class Scan(Fold):
    def __init__(self, sequences: Sequences, exclusive: bool, reverse: bool) -> None:
        super().__init__(sequences)
        self.exclusive, self.reverse = exclusive, reverse

    def results(self, op: Any, x: Any) -> Array:
        return self.sequences.scan(op, x, self.exclusive, self.reverse)

    def counts(self, like: Array) -> Array:
        return self.results("sum", self.sequences.ones()).to(like.dtype.to_real())

    def centres(self, x: Array, is_absent: Array = None) -> Array:
        if is_absent is None:
            is_first = self.sequences.is_first(self.reverse)
        else:
            is_first = ~is_absent & self.before("all", is_absent)
        first = self.xp.where(is_first, x, 0)
        return self.sequences.spread(self.sequences.reduce("sum", first))

    def unread(self, grad: Array) -> Array:
        is_unused = grad == 0
        if not self.exclusive and is_nowhere(is_unused):
            return is_unused
        return self.sequences.scan("all", is_unused, self.exclusive, not self.reverse)

    def at_ends(self, grad: Array) -> Array:
        return self.sequences.shifted(grad, not self.reverse) if self.exclusive else grad

    def collect(self, grad: Array) -> Array:
        return self.sequences.scan("sum", grad, self.exclusive, not self.reverse)

    def collect_shares(self, x: Array, grad: Array) -> Array:
        unread = self.unread(grad)
        x = cleared(x, unread & ~(x < math.inf))
        # Exponentials are taken from a running top. It rises in whole steps, so that most factors
        # are exactly 1, and their product does not drift.
        steps = x.detach().ceil()
        earlier = self.before("max", steps).clamp(min=self.xp.finfo(x.dtype).min)
        top = self.xp.maximum(earlier, steps)
        factors, terms = exp(earlier - top), exp(x - top)
        totals = self.results("linear_recurrence", (factors, terms))
        return spared(self.collect_through(factors, over(grad, totals)) * terms, unread)

    def collect_powers(self, x: Array, grad: Array, power: float) -> Array:
        totals = self.up_to("logsumexp", x)
        rest, share = (
            exp(power * cleared(logs - totals, logs == -math.inf))
            for logs in (self.before("logsumexp", x), x)
        )
        return self.collect_through(self.spared(rest, grad), grad) * self.spared(share, grad)

    def _is_record(self, arg_op: str, x: Array) -> Array:
        return self.up_to(arg_op, x) != self.before(arg_op, x)

    def collect_best(self, arg_op: str, x: Array, grad: Array) -> Array:
        is_record = self._is_record(arg_op, x)
        return self.xp.where(is_record, self.collect_through((~is_record).to(grad.dtype), grad), 0)

    def collect_second(self, x: Array, grad: Array) -> Array:
        # Each element meets the best so far, and the second best is the best of the losers.
        is_record = self._is_record("argmax", x)
        beaten = self.before("max", x).masked_fill(self.before("argmax", x) < 0, NAN)
        lost = self.collect_best("nanargmax", self.xp.where(is_record, beaten, x), grad)
        earlier = Scan(self.sequences, True, self.reverse)
        of_beaten = earlier.collect_best("argmax", x, self.xp.where(is_record, lost, 0))
        return self.xp.where(is_record, of_beaten, lost)
