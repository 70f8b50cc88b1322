"""Reductions that pick an element."""

from typing import Any

from monofold._masking import fold
from monofold._reductions import Axis
from monofold.ops import IndexMargin

__all__ = [
    "argmax",
    "argmax_margin",
    "argmin",
    "argmin_margin",
    "max",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmin",
]


def max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The largest element, or NaN if there is one. +0 is larger than -0.

    >>> max([[1, 5, 3], [7, 2, 0]], axis=1)
    array([5, 7])
    """
    return fold(x, "max", None, axis, keepdims, where, initial, out, stream, device)


def min(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The smallest element, or NaN if there is one. -0 is smaller than +0.

    >>> min([[1, 5, 3], [7, 2, 0]], axis=1)
    array([1, 0])
    """
    return fold(x, "min", None, axis, keepdims, where, initial, out, stream, device)


def nanmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The largest element that is not NaN, or NaN if there is none.

    >>> print(nanmax([1.0, np.nan, 2.0]))
    2.0
    """
    return fold(x, "nanmax", None, axis, keepdims, where, initial, out, stream, device)


def nanmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The smallest element that is not NaN, or NaN if there is none.

    >>> print(nanmin([1.0, np.nan, 2.0]))
    1.0
    """
    return fold(x, "nanmin", None, axis, keepdims, where, initial, out, stream, device)


def nanargmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The index of the first largest element that is not NaN, or -1 if there is none.

    >>> nanargmax([[np.nan, 2.0], [np.nan, np.nan]], axis=1)
    array([ 1, -1])
    """
    return fold(x, "nanargmax", None, axis, keepdims, where, None, out, stream, device)


def nanargmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The index of the first smallest element that is not NaN, or -1 if there is none.

    >>> print(nanargmin([np.nan, 3.0, 2.0]))
    2
    """
    return fold(x, "nanargmin", None, axis, keepdims, where, None, out, stream, device)


def argmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The index of the first largest element, or of the first NaN, as int64.

    Over several axes, or all, the index counts their elements in C order.

    >>> argmax([[1, 5, 5], [7, 2, 0]], axis=1)
    array([1, 0])
    """
    return fold(x, "argmax", None, axis, keepdims, where, None, out, stream, device)


def argmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The index of the first smallest element, or of the first NaN. See `argmax`.

    >>> argmin([[1, 1, 5], [7, 2, 0]], axis=1)
    array([0, 2])
    """
    return fold(x, "argmin", None, axis, keepdims, where, None, out, stream, device)


def argmax_margin(
    x: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> IndexMargin:
    """The `argmax`, and the largest element's lead over the second largest, in one pass.

    The margin is 0 for a tie and NaN if an element is. It has the type of `x` for floats, uint64
    for 64-bit integers and int64 for smaller ones. `out` is a pair of arrays.

    >>> argmax_margin([[1, 5, 3], [7, 2, 7]])
    IndexMargin(index=array([1, 0]), margin=array([2, 0], dtype=uint64))
    """
    result: IndexMargin = fold(
        x, "argmax_margin", None, axis, keepdims, where, None, out, stream, device
    )
    return result


def argmin_margin(
    x: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> IndexMargin:
    """The `argmin`, and the distance from there to the second smallest. See `argmax_margin`.

    >>> argmin_margin([[4.0, 1.0, 1.5]])
    IndexMargin(index=array([1]), margin=array([0.5]))
    """
    result: IndexMargin = fold(
        x, "argmin_margin", None, axis, keepdims, where, None, out, stream, device
    )
    return result
