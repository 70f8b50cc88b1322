"""Reductions."""

from typing import Any, NamedTuple

from monofold import _core, _dtypes
from monofold._call import Call

Axis = int | tuple[int, ...] | None


class IndexMargin(NamedTuple):
    """Where the best element is, and how far it is from the second best."""

    index: Any  # type: ignore[assignment]
    margin: Any


def sum_dtype(call: Call, dtype: Any) -> str:
    """The type of a sum of the call's input, given the caller's choice or None."""
    if dtype is not None:
        return _core.result_dtypes("sum", call.view, _dtypes.name_of(dtype))[0]
    (default,) = _core.result_dtypes("sum", call.view, None)
    return call.library.unsigned_sum if default == "uint64" else default


def _reduce(op: str, call: Call, axis: Axis, keepdims: bool, dtype: str, out: Any) -> Any:
    shape = _core.reduced_shape(call.view, axis, bool(keepdims))
    result, view = call.output("out", out, shape, dtype)
    _core.reduce(op, call.view, axis, [view], call.stream)
    return call.deliver(result, out)


def _reduce_with_margin(
    op: str, x: Any, axis: Axis, keepdims: bool, out: Any, stream: Any
) -> IndexMargin:
    if out is None:
        out = (None, None)
    elif not isinstance(out, tuple) or len(out) != 2:
        raise TypeError("out must be a tuple of two arrays, for the index and the margin")
    call = Call("x", x, stream)
    call.library.check_no_gradient("x", x)
    shape = _core.reduced_shape(call.view, axis, bool(keepdims))
    index_dtype, margin_dtype = _core.result_dtypes(op, call.view, None)
    index, index_view = call.output("out.index", out[0], shape, index_dtype)
    margin, margin_view = call.output("out.margin", out[1], shape, margin_dtype)
    _core.reduce(op, call.view, axis, [index_view, margin_view], call.stream)
    return IndexMargin(call.deliver(index, out[0]), call.deliver(margin, out[1]))


def sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The sum over the given axes, or over all, in the tree order.

    Integers are added in 64 bits, and 16-bit floats in float32. With `dtype`, the elements are
    first cast to that type, and the result has it.

    >>> sum([[1.0, 2.0], [3.0, 4.0]], axis=0)
    array([4., 6.])
    """
    call = Call("x", x, stream)
    call.library.check_no_gradient("x", x)
    return _reduce("sum", call, axis, keepdims, sum_dtype(call, dtype), out)


def argmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> Any:
    """The index of the first largest element, or of the first NaN, as int64.

    Over several axes, or all, the index counts their elements in C order.

    >>> argmax([[1, 5, 5], [7, 2, 0]], axis=1)
    array([1, 0])
    """
    return _reduce("argmax", Call("x", x, stream), axis, keepdims, "int64", out)


def argmin(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> Any:
    """The index of the first smallest element, or of the first NaN. See `argmax`."""
    return _reduce("argmin", Call("x", x, stream), axis, keepdims, "int64", out)


def argmax_margin(
    x: Any, axis: Axis = -1, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> IndexMargin:
    """The `argmax`, and the largest element's lead over the second largest, in one pass.

    The margin is 0 for a tie and NaN if an element is. It has the type of `x` for floats, uint64
    for 64-bit integers and int64 for smaller ones. `out` is a pair of arrays.

    >>> argmax_margin([[1, 5, 3], [7, 2, 7]])
    IndexMargin(index=array([1, 0]), margin=array([2, 0], dtype=uint64))
    """
    return _reduce_with_margin("argmax_margin", x, axis, keepdims, out, stream)


def argmin_margin(
    x: Any, axis: Axis = -1, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> IndexMargin:
    """The `argmin`, and the distance from there to the second smallest. See `argmax_margin`."""
    return _reduce_with_margin("argmin_margin", x, axis, keepdims, out, stream)
