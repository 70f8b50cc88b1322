"""The operators along axes."""

import cmath
import functools
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold._axes import all_from_end, from_end
from monofold.torch import _gradients, _members
from monofold.torch._arithmetic import double_type, fitted, is_16_bit, number, widened
from monofold.torch._folds import Reduction, Scan
from monofold.torch._operation import Gradients, Operation, result_types
from monofold.torch._recurrence import Recurrence
from monofold.torch._sequences import AlongAxes
from monofold.torch._shapes import batch_first, sample_rank, shape_of

SCAN_OPTIONS = "bool exclusive, bool reverse, bool include_initial"
# The mode of top_k that is torch.topk's for the smallest floats.
NAN_LAST = "smallest_nan_last"
_SAME_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def scan_options(exclusive: bool, reverse: bool, include_initial: bool) -> dict[str, Any]:
    return {"exclusive": exclusive, "reverse": reverse, "include_initial": include_initial}


def _scanned_shape(shape: list[int], axis: int, include_initial: bool) -> list[int]:
    shape[from_end(axis, len(shape))] += int(include_initial)
    return shape


class Reduce(Operation):
    name = "reduce"
    arguments = f"{_members.ARGUMENTS}, int[] axes, bool keepdims"
    returns = "Tensor[]"

    def run(self, *arguments: Any) -> Any:
        *members, dtype, axes, keepdims = arguments
        return _members.call(mf.reduce, *members, tuple(axes), keepdims=keepdims, dtype=dtype)

    def describe(self, *arguments: Any) -> Any:
        x, y, *members, axes, keepdims = arguments
        shape = shape_of(x, y)
        reduced = [axis + len(shape) for axis in all_from_end(tuple(axes), len(shape))]
        for axis in sorted(reduced, reverse=True):
            shape[axis : axis + 1] = [1] if keepdims else []
        return _members.describe(shape, x, y, *members)

    def unread(self, needed: Any, x: Tensor, y: Any, *rest: Any) -> Collection[int]:
        return _members.unread(needed, rest[0], rest[1])

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arguments: Any) -> Gradients:
        x, y, ops, parameters, _, axes, _ = arguments
        sequences = AlongAxes(shape_of(x, y), axes, x.device)
        kept = [grad if grad is None else grad.reshape(sequences.kept_shape()) for grad in grads]
        return _members.gradient(Reduction(sequences), kept, needed, x, y, ops, parameters)

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        x, y, *members, axes, keepdims = arguments
        rank = sample_rank((x, y), dims)
        x, y = batch_first(x, dims[0], size, rank), batch_first(y, dims[1], size, rank)
        return self(x, y, *members, all_from_end(tuple(axes), rank), keepdims), 0


class ScanAlong(Operation):
    name = "scan"
    arguments = f"{_members.ARGUMENTS}, int axis, {SCAN_OPTIONS}"
    returns = "Tensor[]"

    def run(self, *arguments: Any) -> Any:
        x, y, ops, parameters, dtype, axis, *options = arguments
        return _members.call(
            mf.scan, x, y, ops, parameters, axis, dtype=dtype, **scan_options(*options)
        )

    def describe(self, *arguments: Any) -> Any:
        x, y, *members, axis, _, _, include_initial = arguments
        shape = _scanned_shape(shape_of(x, y), axis, include_initial)
        return _members.describe(shape, x, y, *members)

    def unread(self, needed: Any, x: Tensor, y: Any, *rest: Any) -> Collection[int]:
        return _members.unread(needed, rest[0], rest[1])

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arguments: Any) -> Gradients:
        x, y, ops, parameters, _, axis, exclusive, reverse, include_initial = arguments
        shape = shape_of(x, y)
        if include_initial:
            grads = [
                g if g is None else g.narrow(axis, int(not reverse), shape[axis]) for g in grads
            ]
        fold = Scan(AlongAxes(shape, [axis], x.device), exclusive, reverse)
        return _members.gradient(fold, grads, needed, x, y, ops, parameters)

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        x, y, ops, parameters, dtype, axis, *options = arguments
        rank = sample_rank((x, y), dims)
        x, y = batch_first(x, dims[0], size, rank), batch_first(y, dims[1], size, rank)
        return self(x, y, ops, parameters, dtype, from_end(axis, rank), *options), 0


def _either(tensor: Tensor | None, value: complex | None) -> Any:
    return value if tensor is None else tensor


class LinearRecurrence(Operation):
    name = "linear_recurrence"
    arguments = (
        "Tensor b, Tensor? a, Tensor? initial, Scalar? a_number, Scalar? initial_number, "
        f"ScalarType? dtype, int axis, {SCAN_OPTIONS}"
    )

    def run(self, *arguments: Any) -> Any:
        b, a, initial, a_number, initial_number, dtype, axis, *options = arguments
        a, initial = _either(a, a_number), _either(initial, initial_number)
        return mf.linear_recurrence(
            a, b, axis, initial=initial, dtype=dtype, **scan_options(*options)
        )

    def describe(self, *arguments: Any) -> Any:
        b, a, initial, *numbers, dtype, axis, _, _, include_initial = arguments
        # A symbol counts by its kind.
        kinds = {torch.SymInt: 1, torch.SymFloat: 1.0}
        rest = *(kinds.get(type(each), each) for each in numbers), dtype, 0, False, False, False
        (result,) = result_types(
            lambda b, a, start: self.run(b, a, None if start is None else start[0], *rest),
            *(b, a, initial),
        )
        return b.new_empty(_scanned_shape(shape_of(b, a), axis, include_initial), dtype=result)

    def unread(self, needed: Any, *_: Any) -> Collection[int]:
        return () if needed[1] else (0, 2)

    def gradient(self, grads: Any, _: Any, needed: Any, *arguments: Any) -> Gradients:
        b, a, initial, a_number, initial_number, _, axis, *options = arguments
        exclusive, reverse, include_initial = options
        shape, result, grad = shape_of(b, a), grads[0].dtype, widened(grads[0])
        axis, length = from_end(axis, len(shape)), shape[axis]
        # From here on, `grad` is that of every state: the initial one, and one for each element.
        if not include_initial:
            ends = (1, 0) if exclusive == reverse else (0, 1)
            grad = torch.nn.functional.pad(grad, (0, 0) * (-1 - axis) + ends)
        first, last = (length, 0) if reverse else (0, length)
        wide = double_type(grad.dtype)
        if a is None:
            gates = number(a_number, grad.new_empty(0, dtype=wide))
        else:
            gates = _gradients.as_gates(a, result, shape)
        if a is not None or not cmath.isfinite(a_number):
            fold = Scan(AlongAxes(shape, [axis], b.device), False, reverse)
            recurrence = Recurrence(fold, grad.narrow(axis, int(not reverse), length), gates)
            gates = recurrence.gates
        of_states = functools.partial(
            mf.linear_recurrence,
            gates.conj(),
            grad.narrow(axis, int(reverse), length),
            axis,
            initial=grad.select(axis, last),
            reverse=not reverse,
            include_initial=True,
        )
        of_b = of_a = of_initial = None
        if needed[1]:
            terms = _gradients.as_folded(b, result, shape)
            start = None if initial_number is None else number(initial_number, grad)
            if initial is not None:
                start = _gradients.as_folded(initial, result, initial.shape)
            later = of_states(dtype=wide).narrow(axis, int(not reverse), length)
            earlier = mf.linear_recurrence(
                gates, terms, axis, initial=start, exclusive=True, reverse=reverse, dtype=wide
            )
            if start is not None:
                start = start.expand(grad.select(axis, first).shape).unsqueeze(axis)
            of_a = recurrence.of_gates(later, earlier, terms, start)
            del later, earlier
        if needed[0] or needed[2]:
            through = of_states(dtype=grad.dtype)
            of_b = through.narrow(axis, int(not reverse), length)
            of_initial = through.select(axis, first)
        each = zip((of_b, of_a, of_initial), (b, a, initial), needed, strict=True)
        return [fitted(part, x) if wanted else None for part, x, wanted in each]

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        b, a, initial, a_number, initial_number, dtype, axis, *options = arguments
        rank = sample_rank((b, a), dims)
        b, a = batch_first(b, dims[0], size, rank), batch_first(a, dims[1], size, rank)
        initial, axis = batch_first(initial, dims[2], size, rank - 1), from_end(axis, rank)
        return self(b, a, initial, a_number, initial_number, dtype, axis, *options), 0


class Softmax(Operation):
    arguments = "Tensor x, int[] axes, ScalarType? dtype"

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__()

    def run(self, x: Tensor, axes: Sequence[int], dtype: Any) -> Any:
        return getattr(mf, self.name)(x, tuple(axes), dtype=dtype)

    def describe(self, x: Tensor, axes: Sequence[int], dtype: Any) -> Any:
        return x.new_empty(x.shape, dtype=result_types(lambda x: self.run(x, [0], dtype), x)[0])

    def unread(self, _: Any, x: Tensor, axes: Any, dtype: Any) -> Collection[int]:
        return () if is_16_bit(dtype or x.dtype) else (0,)

    def kept(self, results: Sequence[Tensor]) -> Sequence[Tensor]:
        return () if is_16_bit(results[0].dtype) else results

    def gradient(
        self, grads: Any, results: Any, _: Any, x: Tensor, axes: Any, __: Any
    ) -> Gradients:
        sequences, is_log = AlongAxes(x.shape, axes, x.device), self.name == "log_softmax"
        return (_gradients.of_softmax(sequences, grads[0], x, results, is_log),)

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        x, axes, dtype = arguments
        return self(x.movedim(dims[0], 0), all_from_end(tuple(axes), x.ndim - 1), dtype), 0


def _with_nan_last(x: Tensor) -> Tensor:
    """Integers in the order of these floats, in which the zeros tie."""
    bits = x.resolve_neg().view(_SAME_SIZE[x.element_size()])
    highest = torch.iinfo(bits.dtype).max
    size = bits & highest
    return torch.where(bits < 0, -size, size).masked_fill(x.isnan(), highest)


class TopK(Operation):
    name = "top_k"
    arguments = "Tensor x, SymInt k, int axis, str mode"
    returns = "(Tensor, Tensor)"

    def run(self, x: Tensor, k: int, axis: int, mode: Any) -> Any:
        if mode != NAN_LAST:
            return tuple(mf.top_k(x, k, axis, mode=mode))
        indices = mf.top_k(_with_nan_last(x), k, axis, mode="smallest").indices
        return x.gather(axis, indices), indices

    def describe(self, x: Tensor, k: int, axis: int, mode: str) -> Any:
        shape = list(x.shape)
        torch._check_value(k >= 0, lambda: f"k is {k}, which is negative")
        shape[from_end(axis, x.ndim)] = k
        types = result_types(lambda x: self.run(x, 1, 0, mode), x)
        return tuple(x.new_empty(shape, dtype=each) for each in types)

    def unread(self, *_: Any) -> Collection[int]:
        return (0,)

    def kept(self, results: Sequence[Tensor]) -> Sequence[Tensor]:
        return results[1:]

    def gradient(self, grads: Any, results: Any, _: Any, *arguments: Any) -> Gradients:
        x, _, axis, _ = arguments
        return (grads[0].new_zeros(x.shape).scatter(axis, results[-1], grads[0]),)

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        x, k, axis, mode = arguments
        return self(x.movedim(dims[0], 0), k, from_end(axis, x.ndim - 1), mode), 0


reduce, scan, linear_recurrence, top_k = Reduce(), ScanAlong(), LinearRecurrence(), TopK()
softmax, log_softmax = Softmax("softmax"), Softmax("log_softmax")
