"""Which elements go into which results: all that a gradient needs to know of a call's form."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold.torch._arithmetic import number, stretched, taken, times

NAN = float("nan")


class Sequences(ABC):
    """How an array of some shape is divided into sequences."""

    def __init__(self, shape: Sequence[int], axes: Sequence[int], device: torch.device) -> None:
        self.shape, self.device = tuple(shape), device
        self.axes = tuple(sorted(axis % len(shape) for axis in axes))
        # Of one sequence, or of all segments. It broadcasts to the whole shape.
        self.extents = tuple(n if axis in self.axes else 1 for axis, n in enumerate(shape))

    def positions(self) -> Tensor:
        """What `argmax` gives for each element."""
        return torch.arange(math.prod(self.extents), device=self.device).view(self.extents)

    def ones(self) -> Tensor:
        return torch.ones((), dtype=torch.int64, device=self.device).expand(self.extents)

    def lengths(self, like: Tensor) -> Tensor:
        return self.reduce("sum", self.ones()).to(like.dtype.to_real())

    @abstractmethod
    def reduce(self, op: Any, x: Any) -> Tensor:
        """It keeps the axes."""

    @abstractmethod
    def spread(self, results: Tensor) -> Tensor:
        """Each element gets its sequence's."""

    @abstractmethod
    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool) -> Tensor: ...

    @abstractmethod
    def softmax(self, x: Tensor) -> Tensor: ...


class AlongAxes(Sequences):
    def kept_shape(self) -> list[int]:
        return [1 if axis in self.axes else n for axis, n in enumerate(self.shape)]

    def lengths(self, like: Tensor) -> Tensor:
        return number(math.prod(self.extents), like)

    def reduce(self, op: Any, x: Any) -> Tensor:
        return mf.reduce(op, x, self.axes, keepdims=True)

    def spread(self, results: Tensor) -> Tensor:
        return stretched(results, self.shape)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool) -> Tensor:
        scan = functools.partial(mf.scan, op, exclusive=exclusive, reverse=reverse)
        if len(self.axes) == 1:
            return scan(x, self.axes[0])
        kept = len(self.shape) - len(self.axes)
        last = tuple(range(kept, len(self.shape)))
        moved = [each.movedim(self.axes, last) for each in (x if isinstance(x, tuple) else (x,))]
        rows = [each.reshape(*each.shape[:kept], math.prod(self.extents)) for each in moved]
        scanned = scan(tuple(rows) if isinstance(x, tuple) else rows[0], -1)
        return scanned.view(moved[0].shape).movedim(last, self.axes)

    def softmax(self, x: Tensor) -> Tensor:
        return mf.softmax(x, self.axes)


class InSegments(Sequences):
    def __init__(self, shape: Sequence[int], segments: mf.Segments, device: torch.device) -> None:
        super().__init__(shape, [0], device)
        self.segments = segments

    @functools.cached_property
    def ids(self) -> Tensor:
        """Each element's segment, from the plan alone, and without waiting."""
        size, count = self.shape[0], self.segments.num_segments
        equal = torch.zeros((), device=self.device).expand(size)
        # Where each segment starts, and where that of each element does. Unchecked segments may
        # give anything.
        starts = mf.segment_reduce("argmax", equal, self.segments, empty=size).clamp(0, size)
        own_starts = mf.segment_scan("argmax", equal, self.segments).clamp(0, size)
        by_start = torch.zeros(size + 1, dtype=torch.int64, device=self.device)
        return by_start.scatter(0, starts, torch.arange(count, device=self.device))[own_starts]

    def reduce(self, op: Any, x: Any) -> Tensor:
        return mf.segment_reduce(op, x, self.segments)

    def spread(self, results: Tensor) -> Tensor:
        return taken(results, self.ids)

    def scan(self, op: Any, x: Any, exclusive: bool, reverse: bool) -> Tensor:
        return mf.segment_scan(op, x, self.segments, exclusive=exclusive, reverse=reverse)

    def softmax(self, x: Tensor) -> Tensor:
        return mf.segment_softmax(x, self.segments)


class Fold(ABC):
    """A reduction or a scan of some sequences. `grad` has an element for each result."""

    reverse = False

    def __init__(self, sequences: Sequences) -> None:
        self.sequences = sequences

    def before(self, op: Any, x: Any) -> Tensor:
        """For each element, the result of the earlier ones."""
        return self.sequences.scan(op, x, True, self.reverse)

    @abstractmethod
    def results(self, op: Any, x: Any) -> Tensor: ...

    @abstractmethod
    def counts(self, like: Tensor) -> Tensor:
        """How many elements are in each result."""

    @abstractmethod
    def collect(self, grad: Tensor) -> Tensor:
        """For each element, the sum of `grad` over the results that it is in."""

    @abstractmethod
    def collect_through(self, factors: Tensor, grad: Tensor) -> Tensor:
        """As `collect`, with each term multiplied by the factors of its later elements."""

    @abstractmethod
    def collect_shares(self, x: Tensor, grad: Tensor) -> Tensor:
        """As `collect`, with each term multiplied by the element's softmax in that result."""

    @abstractmethod
    def collect_best(self, arg_op: str, x: Tensor, grad: Tensor) -> Tensor:
        """As `collect`, over the results for which `arg_op` chooses the element."""

    @abstractmethod
    def collect_second(self, x: Tensor, grad: Tensor) -> Tensor:
        """As `collect`, over the results in which the element is the second largest."""


class Reduction(Fold):
    def results(self, op: Any, x: Any) -> Tensor:
        return self.sequences.reduce(op, x)

    def counts(self, like: Tensor) -> Tensor:
        return self.sequences.lengths(like)

    def collect(self, grad: Tensor) -> Tensor:
        return self.sequences.spread(grad)

    def collect_through(self, factors: Tensor, grad: Tensor) -> Tensor:
        return times(self.collect(grad), self.sequences.scan("prod", factors, True, True))

    def collect_shares(self, x: Tensor, grad: Tensor) -> Tensor:
        return self.collect(grad) * self.sequences.softmax(x)

    def _is_best(self, arg_op: str, x: Tensor) -> Tensor:
        return self.sequences.positions() == self.sequences.spread(self.results(arg_op, x))

    def collect_best(self, arg_op: str, x: Tensor, grad: Tensor) -> Tensor:
        return torch.where(self._is_best(arg_op, x), self.collect(grad), 0)

    def collect_second(self, x: Tensor, grad: Tensor) -> Tensor:
        return self.collect_best("nanargmax", x.masked_fill(self._is_best("argmax", x), NAN), grad)


class Scan(Fold):
    def __init__(self, sequences: Sequences, exclusive: bool, reverse: bool) -> None:
        super().__init__(sequences)
        self.exclusive, self.reverse = exclusive, reverse

    def results(self, op: Any, x: Any) -> Tensor:
        return self.sequences.scan(op, x, self.exclusive, self.reverse)

    def counts(self, like: Tensor) -> Tensor:
        return self.results("sum", self.sequences.ones()).to(like.dtype.to_real())

    def collect(self, grad: Tensor) -> Tensor:
        return self.sequences.scan("sum", grad, self.exclusive, not self.reverse)

    def collect_through(self, factors: Tensor, grad: Tensor) -> Tensor:
        terms = grad if self.exclusive else times(factors, grad)
        later = self.sequences.scan("linear_recurrence", (factors, terms), True, not self.reverse)
        return later if self.exclusive else grad + later

    def collect_shares(self, x: Tensor, grad: Tensor) -> Tensor:
        # An element takes its share of the running sum, and leaves the rest to the earlier ones.
        earlier = self.before("logsumexp", x).masked_fill(x == -math.inf, 0)
        rest, share = mf.softmax(torch.stack((earlier, x)), 0)
        return self.collect_through(rest, grad) * share

    def _is_record(self, arg_op: str, x: Tensor) -> Tensor:
        return self.sequences.scan(arg_op, x, False, self.reverse) != self.before(arg_op, x)

    def collect_best(self, arg_op: str, x: Tensor, grad: Tensor) -> Tensor:
        is_record = self._is_record(arg_op, x)
        return torch.where(is_record, self.collect_through((~is_record).to(grad.dtype), grad), 0)

    def collect_second(self, x: Tensor, grad: Tensor) -> Tensor:
        # Each element meets the best so far, and the second best is the best of the losers.
        is_record = self._is_record("argmax", x)
        beaten = self.before("max", x).masked_fill(self.before("argmax", x) < 0, NAN)
        lost = self.collect_best("nanargmax", torch.where(is_record, beaten, x), grad)
        earlier = Scan(self.sequences, True, self.reverse)
        of_beaten = earlier.collect_best("argmax", x, torch.where(is_record, lost, 0))
        return torch.where(is_record, of_beaten, lost)
