"""Reductions."""

from typing import Any, NamedTuple

from monofold import _core

__all__ = ["IndexMargin", "argmax", "argmax_margin", "argmin", "argmin_margin", "sum"]

Axis = int | tuple[int, ...] | None


class IndexMargin(NamedTuple):
    """Where the best element is, and how far it is from the second best."""

    index: Any  # type: ignore[assignment]
    margin: Any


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
    return _core.reduce("sum", x, axis, keepdims, dtype, out, stream)


def argmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> Any:
    """The index of the first largest element, or of the first NaN, as int64.

    Over several axes, or all, the index counts their elements in C order.

    >>> argmax([[1, 5, 5], [7, 2, 0]], axis=1)
    array([1, 0])
    """
    return _core.reduce("argmax", x, axis, keepdims, None, out, stream)


def argmin(
    x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> Any:
    """The index of the first smallest element, or of the first NaN. See `argmax`."""
    return _core.reduce("argmin", x, axis, keepdims, None, out, stream)


def argmax_margin(
    x: Any, axis: Axis = -1, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> IndexMargin:
    """The `argmax`, and the largest element's lead over the second largest, in one pass.

    The margin is 0 for a tie and NaN if an element is. It has the type of `x` for floats, uint64
    for 64-bit integers and int64 for smaller ones. `out` is a pair of arrays.

    >>> argmax_margin([[1, 5, 3], [7, 2, 7]])
    IndexMargin(index=array([1, 0]), margin=array([2, 0], dtype=uint64))
    """
    return IndexMargin(*_core.reduce("argmax_margin", x, axis, keepdims, None, out, stream))


def argmin_margin(
    x: Any, axis: Axis = -1, *, keepdims: bool = False, out: Any = None, stream: Any = None
) -> IndexMargin:
    """The `argmin`, and the distance from there to the second smallest. See `argmax_margin`."""
    return IndexMargin(*_core.reduce("argmin_margin", x, axis, keepdims, None, out, stream))
