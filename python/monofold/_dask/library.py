"""Takes over calls on Dask arrays.

A job is first run on NumPy arrays with one more axis, which is empty. That checks the arguments at
once and gives the results' types, so no such rule is written twice.
"""

import dataclasses
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np

from monofold import _core, _kinds, _parts, ops
from monofold._axes import parse_axes, parse_axis, parse_scan_axis
from monofold._dask import bands, chunks, graphs, jobs, unplaced
from monofold._delegate import Delegate
from monofold._library import Library, Shape

# Neither order nor position matters to these, so their blocks need not be ranges.
_UNORDERED = ("min", "max", "nanmin", "nanmax", "any", "all")
_UNORDERED_IF_EXACT = ("sum", "nansum", "prod", "vecdot")


def _check_unplaced(**placement: Any) -> None:
    for name, value in placement.items():
        if value is not None:
            raise TypeError(f"{name} is given, but a call on Dask arrays is lazy, and takes none")


def _is_on_gpu(name: str, array: Any) -> bool:
    chunk, cupy = getattr(array, "_meta", array), sys.modules.get("cupy")
    if cupy and isinstance(chunk, cupy.ndarray):
        return True
    is_numpy = isinstance(chunk, np.ndarray | np.generic)
    if not is_numpy or isinstance(chunk, np.ma.MaskedArray | np.matrix):
        verb = "is" if chunk is array else "has chunks"
        raise TypeError(
            f"{name} {verb} of type {type(chunk).__name__}, but a call on Dask arrays needs "
            "NumPy's or CuPy's"
        )
    return False


def _lazy(**given: Any) -> list[Any]:
    """The arguments as Dask arrays."""
    if dask.config.get("array.query-planning", None):
        raise TypeError("Dask's experimental array.query-planning is on, which is not supported")
    arrays = {name: _kinds.as_array(value) for name, value in given.items()}
    places = {_is_on_gpu(name, array): name for name, array in arrays.items()}
    if len(places) > 1:
        raise ValueError(
            f"{places[False]} is on the CPU, but {places[True]} is on a GPU: they must be on one "
            "device"
        )
    return [x if isinstance(x, da.Array) else da.from_array(x, -1) for x in arrays.values()]


def _inputs(op: Any, x: Any) -> list[Any]:
    if _parts.holds_inputs(op, x):
        return _parts.with_one_rank(_lazy(**{f"x[{i}]": each for i, each in enumerate(x)}))
    return _lazy(x=da.stack(x) if isinstance(x, tuple) else x)


def _scan_axis(axis: Any, arrays: Sequence[Any]) -> int:
    along = parse_scan_axis(axis, arrays[0].ndim)
    if chunks.is_unplaced(chunks.common(arrays), (along,)):
        chunks.refuse_unknown_sizes()
    return along


def _stand_ins(arrays: Sequence[Any]) -> list[Any]:
    return [
        np.broadcast_to(np.zeros((), each.dtype), (*_parts.known_shape(each), 0)) for each in arrays
    ]


def _label(kind: str, op: Any) -> str:
    return f"monofold-{kind}-{op}" if isinstance(op, str) else f"monofold-{kind}"


def _needs_ranges(op: Any, form: Any) -> bool:
    is_exact = all(array.dtype.kind in "iu" for array in _parts.leaves(form))
    unordered = _UNORDERED + (_UNORDERED_IF_EXACT if is_exact else ())
    extremes = ops.vector_norm(ord=math.inf), ops.vector_norm(ord=-math.inf)
    names = (
        each.name if isinstance(each, ops.Op) else each
        for each in _parts.members(op)
        if each not in extremes
    )
    return any(name not in unordered for name in names)


def _working_type(result: np.dtype[Any]) -> np.dtype[Any]:
    if result.kind in "biu":
        return np.dtype(np.uint64 if result.kind == "u" else np.int64)
    return np.dtype(np.float32) if result.itemsize == 2 else result


def _with_axis(initial: Any, shape: Shape, axis: int) -> Any:
    others = shape[:axis] + shape[axis + 1 :]
    pairs = zip(_parts.known_shape(initial)[::-1], others[::-1], strict=False)
    if initial.ndim > len(others) or any(own not in (1, extent) for own, extent in pairs):
        raise ValueError(
            f"initial has shape {initial.shape}, which does not broadcast to {others}, the shape "
            "without the axis"
        )
    return _parts.with_axes_kept(_parts.with_rank(initial, len(others)), (axis,))


class Lazy(Delegate):
    arrays = "Dask arrays: use map_blocks, or compute them first"

    def reduce(
        self,
        op: Any,
        x: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_unplaced(out=out, stream=stream, device=device)
        arrays = _inputs(op, x)
        job = jobs.Reduction(op, parse_axes(axis, arrays[0].ndim), bool(keepdims), dtype)
        form = job.alone(*_stand_ins(arrays))
        cuts = chunks.common(arrays)
        along = None
        if chunks.is_unplaced(cuts, job.axes):
            if _needs_ranges(op, form):
                chunks.refuse_unknown_sizes()
            job = unplaced.Unplaced(op, job.axes, job.keepdims, dtype)
        elif _needs_ranges(op, form):
            along = bands.choose_axis(arrays, cuts, job.axes)
            cuts = chunks.into_ranges(cuts, job.axes) if along is None else cuts
        return graphs.reduction(_label("reduce", op), job, arrays, cuts, job.axes, form, along)

    def vecdot(
        self,
        x: Any,
        y: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        x, y = _lazy(x=x, y=y)
        if axis is not None and not isinstance(axis, tuple):
            (x, y), axis = _parts.align_vectors(x, y, axis)
        return self.reduce("vecdot", (x, y), axis, keepdims, dtype, out, stream, device)

    def top_k(self, x: Any, k: Any, axis: Any, mode: Any, out: Any, stream: Any) -> Any:
        _check_unplaced(out=out, stream=stream)
        arrays = _lazy(x=da.stack(x) if isinstance(x, tuple) else x)
        along = parse_axis(axis, arrays[0].ndim)
        form = _core.top_k(_stand_ins(arrays)[0], k, along, mode, None, None)
        job = jobs.TopK(operator.index(k), along, mode)
        cuts = chunks.common(arrays)
        if chunks.is_unplaced(cuts, (along,)):
            chunks.refuse_unknown_sizes()
        return graphs.reduction("monofold-top_k", job, arrays, cuts, (along,), form)

    def scan(
        self,
        op: Any,
        x: Any,
        axis: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_unplaced(out=out, stream=stream, device=device)
        arrays = _inputs(op, x)
        along = _scan_axis(axis, arrays)
        job = jobs.Scan(op, along, bool(exclusive), bool(reverse), bool(include_initial), dtype)
        return graphs.scan(_label("scan", op), job, arrays, job.alone(*_stand_ins(arrays)))

    def linear_recurrence(
        self,
        a: Any,
        b: Any,
        axis: Any,
        initial: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_unplaced(out=out, stream=stream, device=device)
        optional = {"a": a, "initial": initial}
        numbers = {name: value for name, value in optional.items() if _parts.is_number(value)}
        arrays = _lazy(b=b, **{name: optional[name] for name in optional if name not in numbers})
        starts = [] if "initial" in numbers else [arrays.pop()]
        arrays = _parts.with_one_rank(arrays)
        shape, along = _parts.common_shape(arrays), _scan_axis(axis, arrays)
        arrays += [_with_axis(each, shape, along) for each in starts]

        options = bool(exclusive), bool(reverse), bool(include_initial)
        job = jobs.Recurrence("linear_recurrence", along, *options, None, dtype, numbers, None)
        form = job.alone(*_stand_ins(arrays))
        working, factor = _working_type(form.dtype), None
        if "a" in numbers:
            is_rounded = isinstance(a, int) and arrays[0].dtype.kind not in "biu"
            factor = np.full((1,) * len(shape), float(a) if is_rounded else a)
            factor = jobs.cast(factor, working) if working.kind in "iu" else factor
        job = dataclasses.replace(job, dtype=working, result_type=form.dtype, factor=factor)
        return graphs.scan("monofold-linear_recurrence", job, arrays, form)


class Dask(Library):
    delegates = True
    _lazy = Lazy()

    def delegate(self, array: Any) -> Delegate:
        return self._lazy

    def _refuse(self, name: str) -> NoReturn:
        raise TypeError(f"{name} is a Dask array, which this call does not take: compute it first")

    def gpu_of(self, name: str, array: Any) -> int:
        self._refuse(name)

    def export(self, name: str, array: Any, stream: int) -> object:
        self._refuse(name)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        self._refuse("like")
