"""Ragged data: reductions, scans and softmax of each segment of an array's first axis."""

import functools
from typing import Any, Self

from monofold import _calls, _core, ops
from monofold._delegate import Delegate
from monofold._dtypes import as_integers
from monofold._handles import new_handle, plan_of
from monofold._top_k import top_k


class Segments:
    """A division of an axis into segments, checked and planned once on the device of its array.

    Checking waits for a GPU's stream. With `validate=False` nothing waits, and bad input gives
    unspecified results but touches no memory outside the arrays.

    >>> Segments.from_lengths([2, 0, 3])
    Segments(num_segments=3, size=5)
    """

    _handle: Any
    _num_segments: int
    _size: int | None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("make Segments with from_offsets, from_lengths or from_ids")

    @classmethod
    def _of(cls, handle: Any, num_segments: int, size: int | None) -> Self:
        self = object.__new__(cls)
        self._handle, self._num_segments, self._size = handle, num_segments, size
        return self

    @classmethod
    def _build(
        cls, kind: str, array: Any, count: Any, size: Any, validate: bool, stream: Any
    ) -> Self:
        arguments = kind, array, count, size, bool(validate), stream
        if other := _calls.delegate_for((array,)):
            handle, length = other.plan_segments(*arguments), array.shape[0]
            if kind == "ids":
                return cls._of(handle, count, length)
            return cls._of(handle, length - 1 if kind == "offsets" else length, size)
        table = _core.Segments(*arguments)
        return cls._of(new_handle(table), table.num_segments, table.size)

    @functools.cached_property
    def _table(self) -> _core.Segments:
        table: _core.Segments = plan_of(self._handle).built
        return table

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


def _delegate_for(x: Any, segments: Segments, op: object = None) -> Delegate | None:
    """Also checks what the bindings cannot."""
    ops_given = op if isinstance(op, tuple) else (op,)
    if any(each is top_k or (isinstance(each, str) and each == "top_k") for each in ops_given):
        raise ValueError("op is top_k, which has no segmented form: pad the segments into rows")
    if not isinstance(segments, Segments):
        raise TypeError(
            f"segments must be a monofold.Segments, but is of type {type(segments).__name__}: "
            "try Segments.from_offsets"
        )
    return _calls.delegate_for(x if isinstance(x, tuple) else (x,))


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
    if other := _delegate_for(x, segments, op):
        return other.segment_reduce(op, x, segments, empty, dtype, out, stream)
    return segments._table.reduce(op, x, empty, dtype, out, stream)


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
    options = bool(exclusive), bool(reverse), bool(include_initial)
    if other := _delegate_for(x, segments, op):
        return other.segment_scan(op, x, segments, *options, dtype, out, stream)
    return segments._table.scan(op, x, *options, dtype, out, stream)


def segment_softmax(
    x: Any, segments: Segments, *, dtype: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """`softmax` along axis 0 within each segment.

    >>> segment_softmax([7.0, 0.0, 7.0], Segments.from_ids([1, 0, 1], 2))
    array([0.5, 1. , 0.5])
    """
    if other := _delegate_for(x, segments):
        return other.segment_softmax(x, segments, dtype, out, stream)
    return segments._table.softmax(x, dtype, out, stream)


def segment_log_softmax(
    x: Any, segments: Segments, *, dtype: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """`log_softmax` along axis 0 within each segment.

    >>> segment_log_softmax([5.0, 1.0, -np.inf], Segments.from_lengths([1, 2]))
    array([  0.,   0., -inf])
    """
    if other := _delegate_for(x, segments):
        return other.segment_log_softmax(x, segments, dtype, out, stream)
    return segments._table.log_softmax(x, dtype, out, stream)
