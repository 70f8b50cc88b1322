"""The operators on segments. `segments` is a handle, and `count` the number of its segments."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor

import monofold as mf
from monofold import _core
from monofold._handles import new_handle
from monofold.torch import _gradients, _members
from monofold.torch._arithmetic import is_16_bit, taken
from monofold.torch._dense import SCAN_OPTIONS, scan_options
from monofold.torch._folds import Reduction, Scan
from monofold.torch._operation import Gradients, Operation, result_types
from monofold.torch._sequences import InSegments
from monofold.torch._shapes import batch_first, sample_rank, shape_of


class Planning(Operation):
    """Gives a handle. The plan lives as long as that tensor's memory."""

    has_handle = True

    def describe(self, *_: Any) -> Any:
        return torch.empty(16, dtype=torch.uint8, device="cpu")

    def batched(self, *_: Any) -> tuple[Any, int]:
        raise TypeError("vmap cannot give each sample its own Segments or CsrMatrix")


class PlanSegments(Planning):
    name = "plan_segments"
    arguments = "Tensor array, str kind, SymInt? num_segments, SymInt? size, bool validate"

    def run(self, array: Tensor, kind: str, count: Any, size: Any, validate: bool) -> Any:
        return torch.from_numpy(
            new_handle(_core.Segments(kind, array, count, size, validate, None))
        )


def _segments(handle: Tensor, count: int) -> mf.Segments:
    return mf.Segments._of(handle, count, None)


def _in_segments(handle: Tensor, count: int, x: Tensor, y: Tensor | None = None) -> InSegments:
    return InSegments(shape_of(x, y), _segments(handle, count), x.device)


def _shape(x: Tensor, y: Tensor | None) -> list[int]:
    if not (shape := shape_of(x, y)):
        raise ValueError("x has no axis to divide into segments")
    return shape


class OnSegments(Operation):
    has_handle = True

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        """The samples become columns."""
        handle, *arrays = arguments[: self._tensor_count]
        rank = sample_rank(arrays, dims[1:])
        if rank == 0:
            raise ValueError("x has no axis to divide into segments")
        first = [batch_first(x, dim, size, rank) for x, dim in zip(arrays, dims[1:], strict=False)]
        columns = [None if x is None else x.movedim(0, 1) for x in first]
        return self(handle, *columns, *arguments[self._tensor_count :]), 1


class SegmentReduce(OnSegments):
    name = "segment_reduce"
    arguments = f"Tensor segments, {_members.ARGUMENTS}, SymInt count, Scalar[] empty"
    returns = "Tensor[]"

    def run(self, handle: Tensor, *arguments: Any) -> Any:
        *members, dtype, count, empty = arguments
        segments, numbers = _segments(handle, count), tuple(empty) or None
        return _members.call(mf.segment_reduce, *members, segments, empty=numbers, dtype=dtype)

    def describe(self, _: Tensor, *arguments: Any) -> Any:
        x, y, *members, count, _ = arguments
        return _members.describe([count, *_shape(x, y)[1:]], x, y, *members)

    def unread(self, needed: Any, _: Tensor, x: Tensor, y: Any, *rest: Any) -> Collection[int]:
        return _members.unread(needed, rest[0], rest[1], first=1)

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arguments: Any) -> Gradients:
        handle, x, y, ops, parameters, _, count, _ = arguments
        fold = Reduction(_in_segments(handle, count, x, y))
        return None, *_members.gradient(fold, grads, needed[1:], x, y, ops, parameters)


class SegmentScan(OnSegments):
    name = "segment_scan"
    arguments = f"Tensor segments, {_members.ARGUMENTS}, SymInt count, {SCAN_OPTIONS}"
    returns = "Tensor[]"

    def run(self, handle: Tensor, *arguments: Any) -> Any:
        x, y, ops, parameters, dtype, count, *options = arguments
        rest = x, y, ops, parameters, _segments(handle, count)
        return _members.call(mf.segment_scan, *rest, dtype=dtype, **scan_options(*options))

    def describe(self, _: Tensor, *arguments: Any) -> Any:
        x, y, *members, count, _, _, include_initial = arguments
        size, *columns = _shape(x, y)
        shape = [size + count if include_initial else size, *columns]
        return _members.describe(shape, x, y, *members)

    def unread(self, needed: Any, _: Tensor, x: Tensor, y: Any, *rest: Any) -> Collection[int]:
        return _members.unread(needed, rest[0], rest[1], first=1)

    def gradient(self, grads: Gradients, _: Any, needed: Any, *arguments: Any) -> Gradients:
        handle, x, y, ops, parameters, _, count, exclusive, reverse, include_initial = arguments
        sequences = _in_segments(handle, count, x, y)
        if include_initial:
            # Each earlier segment has added a row, and going forward so has an element's own.
            rows = sequences.positions().flatten() + sequences.ids + int(not reverse)
            grads = [grad if grad is None else taken(grad, rows) for grad in grads]
        fold = Scan(sequences, exclusive, reverse)
        return None, *_members.gradient(fold, grads, needed[1:], x, y, ops, parameters)


class SegmentSoftmax(OnSegments):
    arguments = "Tensor segments, Tensor x, ScalarType? dtype, SymInt count"

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__()

    def run(self, handle: Tensor, x: Tensor, dtype: Any, count: int) -> Any:
        return getattr(mf, self.name)(x, _segments(handle, count), dtype=dtype)

    def describe(self, handle: Tensor, x: Tensor, dtype: Any, count: int) -> Any:
        (result,) = result_types(lambda x: mf.softmax(x, dtype=dtype), x)
        return x.new_empty(_shape(x, None), dtype=result)

    def unread(self, _: Any, handle: Tensor, x: Tensor, dtype: Any, __: int) -> Collection[int]:
        return () if is_16_bit(dtype or x.dtype) else (1,)

    def kept(self, results: Sequence[Tensor]) -> Sequence[Tensor]:
        return () if is_16_bit(results[0].dtype) else results

    def gradient(self, grads: Any, results: Any, _: Any, *arguments: Any) -> Gradients:
        handle, x, _, count = arguments
        sequences, is_log = _in_segments(handle, count, x), self.name == "segment_log_softmax"
        return None, _gradients.of_softmax(sequences, grads[0], x, results, is_log)


plan_segments, segment_reduce, segment_scan = PlanSegments(), SegmentReduce(), SegmentScan()
segment_softmax = SegmentSoftmax("segment_softmax")
segment_log_softmax = SegmentSoftmax("segment_log_softmax")
