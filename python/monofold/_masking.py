"""Reductions with `where` and `initial`, and of the NumPy arrays that hold more than numbers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from monofold._arrays.parts import as_x, map_leaves, members
from monofold._calls import entry_point, with_plain_path

_reduce, _reduce_where = entry_point("reduce"), entry_point("reduce_where")


def _fold(
    x: Any,
    op: Any,
    dtype: Any,
    axis: Any,
    keepdims: bool,
    where: Any,
    initial: Any,
    out: Any,
    stream: Any,
    device: Any,
) -> Any:
    is_odd = isinstance(x, np.ndarray) and (type(x) is not np.ndarray or x.dtype.kind in "mM")
    if is_odd or (type(x) is tuple and has_mask(x)):
        again = functools.partial(
            _fold, op=op, dtype=dtype, axis=axis, keepdims=keepdims, stream=stream, device=device
        )
        if has_mask(x):
            of_data = functools.partial(again, initial=initial, out=out)
            return masked(of_data, x, where, axis, keepdims, op)
        if is_odd and x.dtype.kind in "mM" and op in ("min", "max", "argmin", "argmax"):
            return _of_times(again, x, op, where, initial, out)
    if initial is None and (where is None or where is True):
        return _reduce(x, op, dtype, axis, keepdims, out, stream, device)
    where = None if where is True else where
    return _reduce_where(x, op, dtype, where, initial, axis, keepdims, out, stream, device)


fold = with_plain_path(_fold)


def has_mask(x: Any) -> bool:
    """Importing numpy.ma is slow, and only a subclass can be of its kind."""
    subclasses = [a for a in members(x) if isinstance(a, np.ndarray) and type(a) is not np.ndarray]
    if not subclasses or not all(isinstance(a, np.ndarray | list) for a in members(x)):
        return False  # Beside another library's array, a masked one is refused.
    return any(map(np.ma.isMaskedArray, subclasses))


def masked(
    function: Callable[..., Any], x: Any, where: Any, axis: Any, keepdims: bool, op: Any = None
) -> Any:
    """Calls function(data, where=...), and masks each result that has too few elements."""
    data = [np.ma.getdata(each) for each in members(x)]
    present = np.asarray(True if where is None else where)
    for each in members(x):
        present = present & ~np.ma.getmask(each)
    present = np.broadcast_to(present, np.broadcast_shapes(*(each.shape for each in data)))
    result = function(as_x(data), where=present)
    counts = _reduce(present, "count_nonzero", None, axis, keepdims, None, None, None)

    def with_mask(values: Any, spare: float) -> Any:
        is_missing = counts <= max(spare, 0)
        if np.ndim(values) == 0:
            return np.ma.masked if is_missing else values
        return np.ma.MaskedArray(values, np.broadcast_to(is_missing, values.shape).copy())

    def with_masks(result: Any, op: Any) -> Any:
        # A variance, which is its operator's first result, needs more elements than its ddof.
        is_variance = getattr(op, "name", "").removeprefix("nan") in ("var", "std", "var_mean")
        spares = iter([op.parameter] if is_variance else [])
        return map_leaves(lambda values: with_mask(values, next(spares, 0)), result)

    return tuple(map(with_masks, result, op)) if type(op) is tuple else with_masks(result, op)


def _of_times(
    again: Callable[..., Any], x: Any, op: str, where: Any, initial: Any, out: Any
) -> Any:
    """NaT is the lowest int64. It wins in both directions, as NaN does."""
    dtype, lowest = x.dtype.newbyteorder("="), np.iinfo(np.int64).min
    ticks = x.view(np.dtype(np.int64).newbyteorder(x.dtype.byteorder))
    is_index = op.startswith("arg")
    if initial is not None and (where is None or where is True):
        where = np.True_  # with which an axis may be empty
    ops = (op, op.replace("max", "min"), "min") if op.endswith("max") else (op,)
    result, *others = again(ticks, op=ops, where=where, initial=None, out=None)
    if others:
        result = np.where(others[1] == lowest, others[0], result)
    if initial is not None:
        first = np.asarray(initial, dtype).view(np.int64)
        has_nat = (others[1] if others else result) == lowest
        better = np.maximum(first, result) if others else np.minimum(first, result)
        result = np.where(has_nat | (first == lowest), lowest, better)
    elif op == "min" and where is not None:
        has_any = again(
            np.broadcast_to(where, x.shape), op="any", where=None, initial=None, out=None
        )
        result = np.where(has_any, result, lowest)
    result = np.asarray(result) if is_index else np.asarray(result).view(dtype)
    if out is None:
        return result[()]
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, as x is, but is {type(out).__name__}")
    if (out.shape, out.dtype) != (result.shape, result.dtype):
        raise ValueError(f"out must have shape {result.shape} and dtype {result.dtype}")
    out[...] = result
    return out
