"""Reductions and scans of an array that is split over the ranks of MPI or of torch.distributed.

Every rank of `comm` makes the same call on its own part. The parts follow each other in the order
of the ranks, and may be of any length, 0 included. Results have the bits of one call on the whole
array, and only summaries are exchanged. An error on one rank raises on all.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from monofold import _members
from monofold._accumulator import Accumulator, Specs
from monofold._arrays import dtypes, kinds, parts
from monofold._arrays.axes import Axes, parse_axes, parse_scan_axis
from monofold._distributed import summaries
from monofold._distributed.ranks import Collective, ranks_of
from monofold._reductions import Axis

__all__ = ["allreduce", "scan", "vecdot"]


class _Part(NamedTuple):
    arrays: list[Any]
    axes: Axes


class _Claim(NamedTuple):
    """What a run of ranks says of a call: how many rows it has, and what must be alike on all."""

    first_rank: int
    length: int
    terms: dict[str, str]
    operators: bytes

    def followed_by(self, later: "_Claim") -> "_Claim":
        for name, own in self.terms.items():
            theirs = later.terms[name]
            # One operator may be spelled in several ways.
            if self.operators != later.operators if name == "op" else own != theirs:
                raise ValueError(
                    f"the ranks must agree on {name}, but rank {self.first_rank} has {own} and "
                    f"rank {later.first_rank} has {theirs}"
                )
        return self._replace(length=self.length + later.length)


class _Call(Collective):
    """Starts by checking the arguments on every rank, and finding where each part lies."""

    def __init__(
        self,
        comm: Any,
        function: str,
        op: Specs,
        dtype: Any,
        find_part: Callable[[], _Part],
        **options: Any,
    ) -> None:
        ranks = ranks_of(comm)
        super().__init__(ranks)
        self._op, self._dtype = op, dtype
        self.part: _Part = self.attempt(find_part)
        claim = self.attempt(lambda part: self._claim(ranks.rank, function, options), self.part)
        before, total = self.sweep(claim, _Claim.followed_by, needs_before=True, needs_total=True)
        self.check(total)
        self.rows_before = 0 if before is None else before.length
        self.rows_after = total.length - self.rows_before - claim.length

    def _claim(self, rank: int, function: str, options: dict[str, Any]) -> _Claim:
        arrays, axes = self.part
        shape = parts.common_shape(arrays)
        extents = ["any" if axis in axes[:1] else str(n) for axis, n in enumerate(shape)]
        terms = {
            "the function": function,
            "op": repr(self._op),
            "dtype": "None" if self._dtype is None else dtypes.name_of(self._dtype),
            **{name: str(bool(value)) for name, value in options.items()},
            "the elements' type": ", ".join(dtypes.name_of(each.dtype) for each in arrays),
            "the shape": f"({', '.join(extents)})",
            "axis": ", ".join(map(str, axes)),
        }
        length = math.prod(shape[axis] for axis in axes)
        return _Claim(rank, length, terms, Accumulator(self._op).to_bytes())

    def summarize(self, offset: int, reverse: bool = False) -> bytes:
        rows = parts.as_rows(*self.part, reverse)
        return summaries.summarize(self._op, self._dtype, offset, [rows])

    def merge(self, earlier: bytes, later: bytes) -> bytes:
        return summaries.merged(self._op, earlier, later).to_bytes()


def _inputs(op: Specs, x: Any) -> list[Any]:
    given = x if _members.holds_inputs(op, x) else (x,)
    if not given:
        raise ValueError("x is an empty tuple, but must hold the operator's arrays")
    return parts.with_one_rank([kinds.as_array(each) for each in given])


def _reduced_part(op: Specs, x: Any, axis: Axis) -> _Part:
    if isinstance(axis, tuple) and not axis:
        raise ValueError("axis is (), but must include the one along which the ranks split x")
    arrays = _inputs(op, x)
    return _Part(arrays, parse_axes(axis, len(arrays[0].shape)))


def _allreduce(
    comm: Any, op: Specs, keepdims: bool, dtype: Any, find_part: Callable[[], _Part]
) -> Any:
    call = _Call(comm, "allreduce", op, dtype, find_part)

    def result(total: bytes) -> Any:
        reduced = summaries.merged(op, total).result(like=call.part.arrays[0])
        return parts.with_axes_kept(reduced, call.part.axes) if keepdims else reduced

    own = call.attempt(call.summarize, call.rows_before)
    _, total = call.sweep(own, call.merge, needs_total=True)
    return call.finish(call.attempt(result, total))


def allreduce(
    op: Specs, x: Any, axis: Axis = None, *, comm: Any, keepdims: bool = False, dtype: Any = None
) -> Any:
    """`monofold.reduce` of the whole array, which is split along the lowest of the reduced axes.

    Every rank gets the result, of the library and on the device of its `x`. `comm` is an mpi4py
    intracommunicator or a torch.distributed group.
    """
    return _allreduce(comm, op, keepdims, dtype, lambda: _reduced_part(op, x, axis))


def vecdot(
    x: Any, y: Any, axis: Axis = -1, *, comm: Any, keepdims: bool = False, dtype: Any = None
) -> Any:
    """`monofold.vecdot` of two arrays that are split alike. See `allreduce`."""

    def find_part() -> _Part:
        if axis is None or isinstance(axis, tuple):
            return _reduced_part("vecdot", (x, y), axis)
        aligned = parts.align_vectors(kinds.as_array(x), kinds.as_array(y), axis)
        return _reduced_part("vecdot", *aligned)

    return _allreduce(comm, "vecdot", keepdims, dtype, find_part)


def scan(
    op: Specs,
    x: Any,
    axis: int | None = None,
    *,
    comm: Any,
    exclusive: bool = False,
    reverse: bool = False,
    dtype: Any = None,
) -> Any:
    """This rank's part of `monofold.scan` of the whole array, which is split along `axis`."""

    def find_part() -> _Part:
        arrays = _inputs(op, x)
        return _Part(arrays, (parse_scan_axis(axis, len(parts.common_shape(arrays))),))

    call = _Call(comm, "scan", op, dtype, find_part, exclusive=exclusive, reverse=reverse)
    exclusive, reverse = bool(exclusive), bool(reverse)
    offset = call.rows_after if reverse else call.rows_before

    def summarize() -> bytes:
        # No rank comes after the last, so that one need not read its part twice.
        if call.is_last(reverse):
            return summaries.summarize(op, dtype, offset)
        return call.summarize(offset, reverse)

    def result(before: bytes | None) -> Any:
        running = Accumulator(op, dtype=dtype) if before is None else summaries.merged(op, before)
        arrays, (along,) = call.part
        return summaries.continue_scan(running, arrays, along, exclusive, reverse)

    before, _ = call.sweep(call.attempt(summarize), call.merge, needs_before=True, reverse=reverse)
    return call.finish(call.attempt(result, before))
