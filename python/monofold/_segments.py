"""Ragged data: reductions, scans and softmax of each segment of an array's axis."""

import functools
from collections.abc import Callable
from typing import Any, Self

from monofold import _core, ops
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import integer
from monofold._arrays.dtypes import as_integers
from monofold._arrays.handles import SegmentPlan, new_handle
from monofold._calls import adapter_for, entry_point
from monofold._top_k import top_k

__all__ = ["Segments", "segment_log_softmax", "segment_reduce", "segment_scan", "segment_softmax"]


def ignored_id(ignore: Any) -> int | None:
    if ignore is None:
        return None
    if not -(2**63) <= (number := integer("ignore", ignore)) < 2**63:
        raise ValueError(f"ignore is {number}, but must fit in int64")
    return number


class Segments(SegmentPlan):
    """A division of an axis into segments, checked and planned once on the device of its array.

    Checking waits for a GPU's stream. With `validate=False` nothing waits, and bad input gives
    unspecified results but touches no memory outside the arrays.

    >>> Segments.from_lengths([2, 0, 3])
    Segments(num_segments=3, size=5)
    """

    # Of segments that are planned only when a traced program runs.
    _adapter: Adapter | None = None
    # The kind and the array, of segments that were made in a traced program.
    _source: tuple[str, Any] | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("make Segments with from_offsets, from_lengths or from_ids")

    @classmethod
    def _build(
        cls,
        kind: str,
        array: Any,
        count: Any,
        size: Any,
        validate: bool,
        stream: Any,
        ignore: Any = None,
    ) -> Self:
        ignore = ignored_id(ignore)
        arguments = kind, array, count, size, bool(validate), stream, ignore
        if adapter := adapter_for((array,)):
            handle, length = adapter.plan_segments(*arguments), array.shape[0]
            count, size = (count, length) if kind == "ids" else (length - (kind == "offsets"), size)
            self = cls._of(handle, count, size)
            self._adapter, self._source = adapter if adapter.plans_late else None, (kind, array)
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
        cls,
        ids: Any,
        num_segments: int,
        *,
        ignore: int | None = None,
        validate: bool = True,
        stream: Any = None,
    ) -> Self:
        """Element i is in segment `ids[i]`. Each segment keeps its elements in their order.

        An element whose id is `ignore` is in no segment.
        """
        return cls._build("ids", as_integers(ids), num_segments, None, validate, stream, ignore)

    @property
    def num_segments(self) -> int:
        """How many segments there are, the empty ones too."""
        return self._num_segments

    @property
    def size(self) -> int | None:
        """The length of the axis, unless finding it would have meant waiting."""
        return self._size

    @property
    def lengths(self) -> Any:
        """A new array of each segment's length, of the kind that the segments were made from."""
        if self._source is None:
            return self._table.lengths()
        kind, array = self._source
        if kind == "ids":
            return segment_reduce("sum", array == array, self)
        return array + 0 if kind == "lengths" else array[1:] - array[:-1]

    def __reduce__(self) -> tuple[Any, ...]:
        """The plan gives back an array that describes it, since the first may have changed."""
        kind, array = self._table.source()
        count = self.num_segments if kind == "ids" else None
        return self._build, (
            kind,
            array,
            count,
            self.size,
            True,
            None,
            count if self._table.drops else None,
        )

    def __repr__(self) -> str:
        return f"Segments(num_segments={self.num_segments}, size={self.size})"


_ENTRY_POINTS = {name: entry_point(name) for name in (*__all__[1:], "segment_recurrence")}


def refuse_top_k(op: object) -> None:
    for each in op if isinstance(op, tuple) else (op,):
        if each is top_k or (isinstance(each, str) and each == "top_k"):
            raise ValueError("op is top_k, which has no segmented form: pad the segments into rows")


def _function(name: str, segments: Segments, op: object = None) -> Callable[..., Any]:
    """The entry point, after the checks that the bindings cannot make."""
    refuse_top_k(op)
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
    axis: int = 0,
    *,
    empty: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`reduce` within each segment of an axis, with the bits that the segment gives by itself.

    An index counts in the whole array. An empty segment gives the operator's result for no
    elements, or `empty`: a number, or a tuple with one for each output.

    >>> segment_reduce("max", [1.0, 5.0, 2.0], Segments.from_ids([2, 0, 2], 3), empty=0)
    array([5., 0., 2.])
    """
    function = _function("segment_reduce", segments, op)
    return function(x, op, dtype, axis, segments, empty, out, stream, None)


def segment_scan(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    segments: Segments,
    axis: int = 0,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`scan` along an axis, starting again with each segment. `include_initial` lengthens each.

    For `"linear_recurrence"`, `initial` is the state before each segment: a number, or an array
    that broadcasts to the shape of `segment_reduce`'s result.

    >>> segment_scan("sum", [1, 2, 3, 4, 5], Segments.from_offsets([0, 2, 5]))
    array([ 1,  3,  3,  7, 12])
    """
    options = dtype, axis, segments, exclusive, reverse, include_initial, out, stream, None
    if initial is None:
        return _function("segment_scan", segments, op)(x, op, *options)
    if not isinstance(op, str | ops.Op) or getattr(op, "name", op) != "linear_recurrence":
        raise TypeError("initial is given, but only the operator linear_recurrence takes one")
    if not isinstance(x, tuple) or len(x) != 2:
        raise ValueError("linear_recurrence takes 2 arrays, so x must be a tuple of them")
    return _function("segment_recurrence", segments)(*x, initial, *options)


def segment_softmax(
    x: Any,
    segments: Segments,
    axis: int = 0,
    *,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`softmax` within each segment.

    >>> segment_softmax([7.0, 0.0, 7.0], Segments.from_ids([1, 0, 1], 2))
    array([0.5, 1. , 0.5])
    """
    return _function("segment_softmax", segments)(x, axis, segments, dtype, out, stream, None)


def segment_log_softmax(
    x: Any,
    segments: Segments,
    axis: int = 0,
    *,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`log_softmax` within each segment.

    >>> segment_log_softmax([5.0, 1.0, -np.inf], Segments.from_lengths([1, 2]))
    array([  0.,   0., -inf])
    """
    return _function("segment_log_softmax", segments)(x, axis, segments, dtype, out, stream, None)
