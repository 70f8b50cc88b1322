"""Ragged data: reductions, scans and softmax of each segment of an array's first axis."""

import functools
from collections.abc import Callable
from typing import Any, Self

from monofold import _core, ops
from monofold._arrays.adapter import Adapter
from monofold._arrays.dtypes import as_integers
from monofold._arrays.handles import SegmentPlan, new_handle
from monofold._calls import adapter_for, entry_point
from monofold._top_k import top_k

__all__ = ["Segments", "segment_log_softmax", "segment_reduce", "segment_scan", "segment_softmax"]


class Segments(SegmentPlan):
    """A division of an axis into segments, checked and planned once on the device of its array.

    Checking waits for a GPU's stream. With `validate=False` nothing waits, and bad input gives
    unspecified results but touches no memory outside the arrays.

    >>> Segments.from_lengths([2, 0, 3])
    Segments(num_segments=3, size=5)
    """

    # Of segments that are planned only when a traced program runs.
    _adapter: Adapter | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("make Segments with from_offsets, from_lengths or from_ids")

    @classmethod
    def _build(
        cls, kind: str, array: Any, count: Any, size: Any, validate: bool, stream: Any
    ) -> Self:
        arguments = kind, array, count, size, bool(validate), stream
        if adapter := adapter_for((array,)):
            handle, length = adapter.plan_segments(*arguments), array.shape[0]
            count, size = (count, length) if kind == "ids" else (length - (kind == "offsets"), size)
            self = cls._of(handle, count, size)
            self._adapter = adapter if adapter.plans_late else None
            return self
        table = _core.Segments(*arguments)
        return cls._of(new_handle(table), table.num_segments, table.size)

    @classmethod
    def from_offsets(
        cls, offsets: Any, *, size: int | None = None, validate: bool = True, stream: Any = None
    ) -> Self:
        """Segment i is `x[offsets[i]:offsets[i + 1]]`. The offsets run from 0 to `len(x)`.

        `size` is that length. A GPU that may not wait for it, and is not told it, plans again in
        every call.
        """
        return cls._build("offsets", offsets, None, size, validate, stream)

    @classmethod
    def from_lengths(
        cls, lengths: Any, *, size: int | None = None, validate: bool = True, stream: Any = None
    ) -> Self:
        """Segments of these lengths, one after the other. `size` is their sum, as above."""
        return cls._build("lengths", as_integers(lengths), None, size, validate, stream)

    @classmethod
    def from_ids(
        cls, ids: Any, num_segments: int, *, validate: bool = True, stream: Any = None
    ) -> Self:
        """Element i is in segment `ids[i]`. Each segment keeps its elements in their order."""
        return cls._build("ids", as_integers(ids), num_segments, None, validate, stream)

    @property
    def num_segments(self) -> int:
        """How many segments there are, the empty ones too."""
        return self._num_segments

    @property
    def size(self) -> int | None:
        """The length of the axis, unless finding it would have meant waiting."""
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        """The plan gives back an array that describes it, since the first may have changed."""
        kind, array = self._table.source()
        count = self.num_segments if kind == "ids" else None
        return self._build, (kind, array, count, self.size, True, None)

    def __repr__(self) -> str:
        return f"Segments(num_segments={self.num_segments}, size={self.size})"


_ENTRY_POINTS = {name: entry_point(name) for name in __all__ if name.startswith("segment_")}


def _function(name: str, segments: Segments, op: object = None) -> Callable[..., Any]:
    """The entry point, after the checks that the bindings cannot make."""
    for each in op if isinstance(op, tuple) else (op,):
        if each is top_k or (isinstance(each, str) and each == "top_k"):
            raise ValueError("op is top_k, which has no segmented form: pad the segments into rows")
    if not isinstance(segments, Segments):
        raise TypeError(
            f"segments must be a monofold.Segments, but is of type {type(segments).__name__}: "
            "try Segments.from_offsets"
        )
    adapter = segments._adapter
    return _ENTRY_POINTS[name] if adapter is None else functools.partial(adapter.call, name)


def segment_reduce(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    segments: Segments,
    *,
    empty: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`reduce` along axis 0 within each segment, with the bits that the segment gives by itself.

    An index counts in the whole array. An empty segment gives the operator's result for no
    elements, or `empty`: a number, or a tuple with one for each output.

    >>> segment_reduce("max", [1.0, 5.0, 2.0], Segments.from_ids([2, 0, 2], 3), empty=0)
    array([5., 0., 2.])
    """
    function = _function("segment_reduce", segments, op)
    return function(x, op, dtype, segments, empty, out, stream, None)


def segment_scan(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    segments: Segments,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`scan` along axis 0, starting again with each segment. `include_initial` lengthens each.

    >>> segment_scan("sum", [1, 2, 3, 4, 5], Segments.from_offsets([0, 2, 5]))
    array([ 1,  3,  3,  7, 12])
    """
    function = _function("segment_scan", segments, op)
    return function(x, op, dtype, segments, exclusive, reverse, include_initial, out, stream, None)


def segment_softmax(
    x: Any, segments: Segments, *, dtype: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """`softmax` along axis 0 within each segment.

    >>> segment_softmax([7.0, 0.0, 7.0], Segments.from_ids([1, 0, 1], 2))
    array([0.5, 1. , 0.5])
    """
    return _function("segment_softmax", segments)(x, segments, dtype, out, stream, None)


def segment_log_softmax(
    x: Any, segments: Segments, *, dtype: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """`log_softmax` along axis 0 within each segment.

    >>> segment_log_softmax([5.0, 1.0, -np.inf], Segments.from_lengths([1, 2]))
    array([  0.,   0., -inf])
    """
    return _function("segment_log_softmax", segments)(x, segments, dtype, out, stream, None)
