"""The primitive of linear_recurrence, whose `a` and `initial` are each an array or a number."""

import cmath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monofold._arrays import parts
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import from_end, parse_scan_axis
from monofold._arrays.dtypes import numpy_dtype
from monofold._distributed import jobs
from monofold._gradients import folds, rules
from monofold._gradients.arithmetic import (
    as_folded,
    double_type,
    fitted,
    number,
    stretched,
    widened,
    working_type,
)
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.recurrence import Recurrence
from monofold._gradients.sequences import AlongAxes
from monofold._primitives.primitive import (
    Batched,
    Bound,
    DType,
    Gradients,
    Number,
    Primitive,
    batch_first,
    present,
    rank_of,
    sample_rank,
    scanned_shape,
    shape_of,
)
from monofold.ops import RecurrenceGradients

# One thread takes a sequence again if its states leave the range, which a longer one would feel.
_LONGEST_RESCUE = 1 << 16
_MOST_AXES = 8


@dataclass
class LinearRecurrence(Primitive):
    a_number: Number | None
    initial_number: Number | None
    dtype: DType
    axis: int
    exclusive: bool
    reverse: bool
    include_initial: bool

    name = "linear_recurrence"
    arrays = "b a? initial?"

    @classmethod
    def bind(cls, adapter: Adapter, b: Any, a: Any, initial: Any, *arguments: Any) -> Bound:
        dtype, axis, *options = arguments
        given, arrays, numbers = (b, a, initial), [], []
        for name, value in (("a", a), ("initial", initial)):
            is_number = adapter.is_number(value) or (name == "initial" and value is None)
            arrays.append(None if is_number else adapter.array(name, value, given))
            numbers.append(value if is_number else None)
        b = adapter.array("b", b, given)
        along = parse_scan_axis(axis, rank_of(b, arrays[0]))
        flags = [bool(each) for each in options]
        return cls(numbers[0], numbers[1], adapter.dtype(dtype), along, *flags), (b, *arrays)

    def arguments(self, b: Array, a: Array, initial: Array) -> tuple[Any, ...]:
        a = self.a_number if a is None else a
        initial = self.initial_number if initial is None else initial
        return (
            b,
            a,
            initial,
            self.dtype,
            self.axis,
            self.exclusive,
            self.reverse,
            self.include_initial,
        )

    def extents(self, b: Array, a: Array, _: Array) -> Sequence[Any]:
        return scanned_shape(b, a, self.axis, self.include_initial)

    def unread(self, needed: Sequence[bool], *_: Array) -> Collection[int]:
        return () if needed[1] else (0, 2)

    def gradient(
        self, grads: Any, _: Any, needed: Any, b: Array, a: Array, initial: Array
    ) -> Gradients:
        def in_steps() -> Gradients:
            return self._gradient_in_steps(grads[0], needed, b, a, initial)

        def corrected(rough: Array, exact: Array) -> Array:
            return xp.corrected(lambda: rough.to(exact.dtype), lambda: exact)

        xp, arrays = namespace_of(b), (b, a, initial)
        if not self._suits_kernel(grads[0], b, a):
            parts = in_steps()
        elif xp.is_grad_enabled():
            plain = [x if x is None else x.detach() for x in (grads[0], *arrays)]
            pairs = zip(in_steps(), self._gradient_by_kernel(needed, *plain), strict=True)
            parts = [x if x is None else corrected(x, y) for x, y in pairs]
        else:
            parts = self._gradient_by_kernel(needed, grads[0], *arrays)
        each = zip(parts, arrays, needed, strict=True)
        return [fitted(part, x) if wanted else None for part, x, wanted in each]

    def _suits_kernel(self, grad: Array, b: Array, a: Array) -> bool:
        if a is None or any(working_type(x.dtype) != namespace_of(x).float32 for x in (grad, a)):
            return False
        return grad.ndim <= _MOST_AXES and bool(0 < shape_of(b, a)[self.axis] <= _LONGEST_RESCUE)

    def _gradient_by_kernel(
        self, needed: Any, grad: Array, b: Array, a: Array, initial: Array
    ) -> Gradients:
        result, shape = grad.dtype, shape_of(b, a)
        # A gradient that is still to be summed or widened is not rounded yet.
        is_alike = all(x.dtype == result and list(x.shape) == shape for x in (b, a))
        terms = b if needed[1] else None
        if not is_alike:
            grad, a = widened(grad), rules.as_gates(a, result, shape)
            terms = as_folded(b, result, shape) if needed[1] else None
        if not needed[1]:
            initial = None
        elif initial is not None:
            initial = as_folded(initial, result, initial.shape)
        elif self.initial_number is not None:
            initial = number(self.initial_number, grad.new_zeros((), dtype=working_type(result)))
        options = (
            from_end(self.axis, len(shape)),
            self.reverse,
            self.exclusive or self.include_initial,
        )
        parts: Gradients = namespace_of(b).call(
            "recurrence_gradient", grad, terms, a, initial, *options
        )
        return parts

    def _gradient_in_steps(
        self, grad: Array, needed: Any, b: Array, a: Array, initial: Array
    ) -> Gradients:
        shape, result, grad = shape_of(b, a), grad.dtype, widened(grad)
        xp, reverse, wide = namespace_of(grad), self.reverse, double_type(grad.dtype)
        axis, length = from_end(self.axis, len(shape)), shape[self.axis]

        def run(a: Array, b: Array, start: Any, dtype: Any, *options: bool) -> Array:
            return xp.call(self.name, b, a, start, dtype, axis, *options)

        # From here on, `grad` is that of every state: the initial one, and one for each element.
        if not self.include_initial:
            zeros = grad.new_zeros([*shape[:axis], 1, *shape[len(shape) + axis + 1 :]])
            grad = xp.cat((zeros, grad) if self.exclusive == reverse else (grad, zeros), axis)
        first, last = (length, 0) if reverse else (0, length)
        if self.a_number is None:
            gates = rules.as_gates(a, result, shape)
        else:
            gates = number(self.a_number, grad.new_zeros((), dtype=wide))
        if self.a_number is None or not cmath.isfinite(self.a_number):
            fold = folds.Scan(AlongAxes(shape, [axis], grad), False, reverse)
            recurrence = Recurrence(fold, grad.narrow(axis, int(not reverse), length), gates)
            gates = recurrence.gates

        def of_states(dtype: Any) -> Array:
            terms, start = grad.narrow(axis, int(reverse), length), grad.select(axis, last)
            return run(gates.conj(), terms, start, dtype, False, not reverse, True)

        of_b = of_a = of_initial = None
        if needed[1]:
            terms = as_folded(b, result, shape)
            start = None if self.initial_number is None else number(self.initial_number, grad)
            if initial is not None:
                start = as_folded(initial, result, initial.shape)
            later = of_states(wide).narrow(axis, int(not reverse), length)
            earlier = run(gates, terms, start, wide, True, reverse, False)
            if start is not None:
                start = start.expand(grad.select(axis, first).shape).unsqueeze(axis)
            of_a = recurrence.of_gates(later, earlier, terms, start)
            del later, earlier
        if needed[0] or needed[2]:
            through = of_states(grad.dtype)
            of_b = through.narrow(axis, int(not reverse), length)
            of_initial = through.select(axis, first)
        return of_b if needed[0] else None, of_a, of_initial if needed[2] else None

    def batched(
        self, size: int, dims: Sequence[Any], b: Array, a: Array, initial: Array
    ) -> Batched:
        rank = sample_rank((b, a), dims)
        b, a = batch_first(b, dims[0], size, rank), batch_first(a, dims[1], size, rank)
        if dims[0] is None and dims[1] is None:
            b = stretched(b, (size, *b.shape[1:]))  # `initial` adds nothing to the shape.
        initial = batch_first(initial, dims[2], size, rank - 1)
        along = replace(self, axis=from_end(self.axis, rank))
        return namespace_of(b).apply(along, b, a, initial), 0

    def chunked(
        self, result: Any, b: Array, a: Array, initial: Array
    ) -> tuple[Any, Sequence[Array]]:
        arrays = parts.with_one_rank(present((b, a)))
        rank, dtype = arrays[0].ndim, numpy_dtype(result.dtype)
        numbers = {"initial": self.initial_number} if initial is None else {}
        if initial is not None:
            arrays.append(parts.with_axes_kept(parts.with_rank(initial, rank - 1), (self.axis,)))
        working, factor = _working_type(dtype), None
        if a is None:
            gate = numbers["a"] = self.a_number
            is_rounded = isinstance(gate, int) and b.dtype.kind not in "biu"
            factor = np.full((1,) * rank, gate, float if is_rounded else None)
            factor = jobs.cast(factor, working) if working.kind in "iu" else factor
        options = self.exclusive, self.reverse, self.include_initial
        return jobs.Recurrence(
            self.name, self.axis, *options, working, dtype, numbers, factor
        ), arrays


@dataclass
class RecurrenceGradient(Primitive):
    axis: int
    reverse: bool
    starts_with_initial: bool

    name = "recurrence_gradient"
    arrays = "grad b? a initial?"
    result_count = 3

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any) -> Bound:
        return cls(*arguments[4:]), arguments[:4]

    def arguments(self, *arrays: Array) -> tuple[Any, ...]:
        return *arrays, self.axis, self.reverse, self.starts_with_initial

    def nested(self, results: Sequence[Array]) -> Any:
        return RecurrenceGradients(*results)

    def each_extents(self, count: int, *arrays: Array) -> Sequence[Any]:
        shape, others = arrays[2].shape, list(arrays[2].shape)
        del others[self.axis]
        return shape, [0] if arrays[1] is None else shape, others

    def batched(self, size: int, dims: Sequence[Any], *arrays: Array) -> Batched | None:
        if (rank := sample_rank(arrays[:1], dims)) >= _MOST_AXES:
            return None
        moved = [batch_first(arrays[i], dims[i], size, rank - (i == 3)) for i in range(4)]
        whole = [x if x is None else stretched(x, (size, *x.shape[1:])) for x in moved[:3]]
        of_b, of_a, of_initial = namespace_of(arrays[0]).apply(self, *whole, moved[3])
        return [of_b, of_a.reshape((size, 0)) if arrays[1] is None else of_a, of_initial], 0


def _working_type(result: np.dtype[Any]) -> np.dtype[Any]:
    if result.kind in "biu":
        return np.dtype(np.uint64 if result.kind == "u" else np.int64)
    return np.dtype(np.float32) if result.itemsize == 2 else result
