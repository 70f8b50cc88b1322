"""The forms of a call's arguments and results, and arrays brought into the shape of rows.

Arrays may be of any library, so only what all of them spell alike is used.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from monofold._arrays.axes import Axes, parse_axis
from monofold._arrays.library import Shape


def members(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def as_x(arrays: Iterable[Any]) -> Any:
    """The argument that a call takes these arrays as."""
    first, *others = arrays
    return (first, *others) if others else first


def leaves(result: Any) -> list[Any]:
    """The arrays of a result, which may be a tuple of tuples."""
    if not isinstance(result, tuple):
        return [result]
    return [array for member in result for array in leaves(member)]


def map_leaves(function: Callable[[Any], Any], result: Any) -> Any:
    if not isinstance(result, tuple):
        return function(result)
    make = getattr(result, "_make", tuple)
    return make([map_leaves(function, member) for member in result])


def known_shape(array: Any) -> Shape:
    """Dask's unknown extents become one that is long enough for any call."""
    return tuple([4099 if isinstance(extent, float) else extent for extent in array.shape])


def common_shape(arrays: Sequence[Any]) -> Shape:
    try:
        return np.broadcast_shapes(*map(known_shape, arrays))
    except ValueError:
        listed = " and ".join(str(tuple(array.shape)) for array in arrays)
        raise ValueError(f"arrays of shapes {listed} do not broadcast together") from None


def with_rank(array: Any, rank: int) -> Any:
    missing = rank - len(array.shape)
    return array[(None,) * missing] if missing else array


def with_one_rank(arrays: Sequence[Any]) -> list[Any]:
    rank = len(common_shape(arrays))
    return [with_rank(array, rank) for array in arrays]


def move_axis(array: Any, source: int, target: int) -> Any:
    step = 1 if source < target else -1
    for axis in range(source, target, step):
        array = array.swapaxes(axis, axis + step)
    return array


def align_vectors(x: Any, y: Any, axis: Any) -> tuple[tuple[Any, Any], int]:
    """`vecdot` counts its axis in each array by itself. These have it in one place."""
    x_axis, y_axis = (parse_axis(axis, len(each.shape)) for each in (x, y))
    if known_shape(x)[x_axis] != known_shape(y)[y_axis]:
        raise ValueError(
            f"x of shape {tuple(x.shape)} and y of shape {tuple(y.shape)} differ in length along "
            f"axis {axis}"
        )
    rank = max(len(x.shape), len(y.shape))
    along = parse_axis(axis, rank)

    def aligned(array: Any, own: int) -> Any:
        return move_axis(with_rank(array, rank), own + rank - len(array.shape), along)

    return (aligned(x, x_axis), aligned(y, y_axis)), along


def is_tensor(array: Any) -> bool:
    return hasattr(array, "new_empty")


def is_like_numpy(array: Any) -> bool:
    return hasattr(array, "__array_function__")


def broadcast(array: Any, shape: Shape) -> Any:
    if tuple(array.shape) == shape:
        return array
    if is_tensor(array):
        return array.expand(shape)
    namespace: Any = np if is_like_numpy(array) else array.__array_namespace__()
    return namespace.broadcast_to(array, shape)


def flip(rows: Any) -> Any:
    return rows.flip(0) if is_tensor(rows) else rows[::-1]


def as_rows(arrays: Sequence[Any], axes: Axes, reverse: bool = False) -> list[Any]:
    """Arrays of one rank, with the axes made one and put first. That may take a copy."""
    shape = common_shape(arrays)
    kept = [extent for axis, extent in enumerate(shape) if axis not in axes]

    def rows_of(array: Any) -> Any:
        array = broadcast(array, shape)
        for place, axis in enumerate(axes):
            array = move_axis(array, axis, place)
        if len(axes) != 1:
            array = array.reshape((math.prod(shape[axis] for axis in axes), *kept))
        return flip(array) if reverse else array

    return [rows_of(array) for array in arrays]


def with_axes_kept(result: Any, axes: Axes) -> Any:
    def restored(array: Any) -> Any:
        rank = len(array.shape) + len(axes)
        return array[tuple(None if axis in axes else slice(None) for axis in range(rank))]

    return map_leaves(restored, result) if axes else result
