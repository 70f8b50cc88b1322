"""What workers do with blocks. A task may run twice, so none changes its arguments.

Summaries pass between tasks as bytes, which Dask can weigh, spill and send as they are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monofold import _core, ops
from monofold._arrays import parts
from monofold._arrays.axes import Axes
from monofold._distributed.summaries import as_one_row, continue_scan, merged, summarize

# Neither order nor position matters to these.
_UNORDERED = ("min", "max", "nanmin", "nanmax", "any", "all")
_UNORDERED_IF_EXACT = ("sum", "nansum", "prod", "vecdot")


@dataclass(frozen=True)
class Rows:
    """Each block holds whole rows along the axes."""

    primitive: Any
    axes: Axes

    # For each of the primitive's arrays, the axes that its blocks have gained. None is absent.
    added: tuple[Axes | None, ...] = ((),)

    @classmethod
    def of(
        cls, primitive: Any, axes: Axes, pairs: Sequence[tuple[Any, Axes]]
    ) -> tuple["Rows", list[Any]]:
        """From each array, and the axes that it lacks. Gives the arrays with those too."""
        job = cls(primitive, axes, tuple(None if x is None else added for x, added in pairs))
        return job, [parts.with_axes_kept(x, added) for x, added in pairs if x is not None]

    def alone(self, *blocks: Any) -> Any:
        rest = iter(blocks)
        return self.primitive.run(*(a if a is None else next(rest).squeeze(a) for a in self.added))


@dataclass(frozen=True)
class Products:
    """Blocks of whole rows and of whole columns, which broadcast as those of a `vecdot` would."""

    primitive: Any
    axes: Axes
    has_rows: bool
    has_columns: bool

    def alone(self, rows: Any, columns: Any) -> Any:
        a = rows[..., 0, :] if self.has_columns else rows
        if not self.has_columns:
            return self.primitive.run(a, columns.reshape(-1))
        if not self.has_rows:
            return self.primitive.run(a.reshape(-1), columns.swapaxes(-1, -2))
        return self.primitive.run(a, columns[..., 0, :, :].swapaxes(-1, -2))


@dataclass(frozen=True)
class Reduction:
    op: Any
    axes: Axes
    keepdims: bool
    dtype: Any
    is_exact: bool

    @property
    def needs_ranges(self) -> bool:
        """Whether each block has to be one range of what is folded."""
        unordered = _UNORDERED + (_UNORDERED_IF_EXACT if self.is_exact else ())
        extremes = ops.vector_norm(ord=math.inf), ops.vector_norm(ord=-math.inf)
        others = [each for each in parts.members(self.op) if each not in extremes]
        return any(
            (each.name if isinstance(each, ops.Op) else each) not in unordered for each in others
        )

    def alone(self, *blocks: Any) -> Any:
        x = parts.as_x(blocks)
        return _core.reduce(x, self.op, self.dtype, self.axes, self.keepdims, None, None, None)

    def summarize(self, offset: int, *blocks: Any) -> bytes:
        return summarize(self.op, self.dtype, offset, [parts.as_rows(blocks, self.axes)])

    def summarize_band(self, offset: int, band: Any, *tiles: Sequence[Any]) -> bytes:
        runs = (parts.as_rows(slab, self.axes) for slab in band.slabs(tiles))
        return summarize(self.op, self.dtype, offset, runs)

    def merge(self, *summaries: bytes) -> bytes:
        return merged(self.op, *summaries).to_bytes()

    def finish(self, like: Any, *summaries: bytes) -> Any:
        result = merged(self.op, *summaries).result(like=like)
        return parts.with_axes_kept(result, self.axes) if self.keepdims else result


@dataclass(frozen=True)
class TopK:
    """A summary is the best elements of a range, with their indices."""

    k: int
    axis: int
    mode: str

    needs_ranges = True

    @property
    def axes(self) -> Axes:
        return (self.axis,)

    def alone(self, block: Any) -> Any:
        return _core.top_k(block, self.k, self.axis, self.mode, None, None, None)

    def _best(self, x: Any) -> Any:
        return _core.top_k(
            x, min(self.k, x.shape[self.axis]), self.axis, self.mode, None, None, None
        )

    def summarize(self, offset: int, block: Any) -> Any:
        values, indices = self._best(block)
        return values, indices + offset

    def merge(self, *summaries: Any) -> Any:
        # Equal candidates stay in the order of their indices, so a tie still goes to the lowest.
        values, indices = (np.concatenate(each, self.axis) for each in zip(*summaries, strict=True))
        best, places = self._best(values)
        return best, np.take_along_axis(indices, places, self.axis)

    def finish(self, like: Any, *summaries: Any) -> Any:
        return self.merge(*summaries)


@dataclass(frozen=True)
class Scan:
    op: Any
    axis: int
    exclusive: bool
    reverse: bool
    include_initial: bool
    dtype: Any

    @property
    def axes(self) -> Axes:
        return (self.axis,)

    def alone(self, *blocks: Any) -> Any:
        return self._call(blocks, self.exclusive, self.reverse, self.include_initial)

    def start(self, *blocks: Any) -> Any:
        return self._call(blocks, self.exclusive or self.include_initial, self.reverse, False)

    def _call(self, blocks: Sequence[Any], *options: bool) -> Any:
        x = parts.as_x(blocks)
        return _core.scan(x, self.op, self.dtype, self.axis, *options, None, None, None)

    def summarize(self, offset: int, *blocks: Any) -> bytes:
        rows = parts.as_rows(blocks, (self.axis,), self.reverse)
        return summarize(self.op, self.dtype, offset, [rows])

    def merge(self, *summaries: bytes) -> bytes:
        return merged(self.op, *summaries).to_bytes()

    def resume(self, is_last: bool, earlier: Sequence[bytes], *blocks: Any) -> Any:
        return continue_scan(
            merged(self.op, *earlier),
            blocks,
            self.axis,
            self.exclusive or self.include_initial,
            self.reverse,
            with_total=self.include_initial and is_last,
        )


def cast(array: Any, dtype: Any) -> Any:
    """A sum of one element converts it as every call does, and alike on every device."""
    if array.dtype == dtype:
        return array
    return _core.reduce(array, "sum", dtype, (), False, None, None, None)


@dataclass(frozen=True)
class Recurrence(Scan):
    """An Accumulator takes neither numbers nor `initial`, so both go into arrays. `dtype` is the
    type that `b` is widened to.

    The blocks are those of `b`, then of `a` and of `initial` where these are arrays.
    """

    result_type: Any
    numbers: dict[str, Any]  # `a` and `initial`, unless they are arrays
    factor: Any  # if `a` is a number: that, as a NumPy array

    def _arguments(self, blocks: Sequence[Any]) -> tuple[Any, Any, Any]:
        b, *others = blocks
        a = self.numbers["a"] if "a" in self.numbers else others[0]
        if "initial" in self.numbers:
            return a, b, self.numbers["initial"]
        return a, b, others[-1].squeeze(self.axis)

    def _call(self, blocks: Sequence[Any], *options: bool) -> Any:
        a, b, initial = self._arguments(blocks)
        return _core.linear_recurrence(
            b, a, initial, self.result_type, self.axis, *options, None, None, None
        )

    def _widened(self, array: Any) -> Any:
        return cast(cast(array, self.result_type), self.dtype)

    def _operands(self, blocks: Sequence[Any]) -> tuple[Any, Any]:
        a, b, _ = self._arguments(blocks)
        if "a" in self.numbers:
            a = np.asarray(self.factor, like=b)
        elif self.dtype.kind in "iu":
            a = self._widened(a)
        return a, self._widened(b)

    def summarize(self, offset: int, *blocks: Any) -> bytes:
        initial = self._arguments(blocks)[2]
        if offset > 0 or initial is None:
            return super().summarize(offset, *self._operands(blocks))
        a, b = parts.as_rows(self._operands(blocks), (self.axis,), self.reverse)
        # The first element's state is that of two steps: to `initial`, and then its own.
        gates, terms = (np.concatenate([np.ones_like(x[:1]), x[:1]]) for x in (a, b))
        if "initial" not in self.numbers:
            initial = self._widened(initial[None])[0, ...]
        _core.linear_recurrence(
            b[:1], a[:1], initial, self.dtype, 0, True, False, False, terms[:1], None, None
        )
        first = as_one_row(summarize(self.op, self.dtype, 0, [(gates, terms)]))
        rest = summarize(self.op, self.dtype, 1, [(a[1:], b[1:])])
        return merged(self.op, first, rest).to_bytes()

    def resume(self, is_last: bool, earlier: Sequence[bytes], *blocks: Any) -> Any:
        return cast(super().resume(is_last, earlier, *self._operands(blocks)), self.result_type)
