"""The forms of a call's arguments, and a part of a longer array made fit for an Accumulator.

Arrays may be of any library, so only what all of them spell alike is used.
"""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from monofold import _core
from monofold._accumulator import Accumulator
from monofold._axes import Axes, parse_axis
from monofold._libraries import library_of
from monofold._library import Shape
from monofold._operator import Operator


def members(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def is_number(value: Any) -> bool:
    """An argument that is left out counts as one."""
    return value is None or isinstance(value, int | float | complex | np.generic)


def holds_inputs(op: Any, x: Any) -> bool:
    """For built-in operators that take one array, a tuple is an array-like."""
    return isinstance(x, tuple) and any(
        isinstance(each, Operator) or _core.input_count(each) > 1 for each in members(op)
    )


def as_array(value: Any) -> Any:
    """Subclasses and array-likes may index otherwise. A mask stays on, to be refused."""
    is_kept = library_of(type(value)) != "numpy" or isinstance(value, np.ma.MaskedArray)
    return value if is_kept else np.asarray(value)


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


def common_shape(arrays: Sequence[Any]) -> Shape:
    shapes = [tuple(array.shape) for array in arrays]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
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
    if x.shape[x_axis] != y.shape[y_axis]:
        raise ValueError(
            f"x of shape {tuple(x.shape)} and y of shape {tuple(y.shape)} differ in length along "
            f"axis {axis}"
        )
    rank = max(len(x.shape), len(y.shape))
    along = parse_axis(axis, rank)

    def aligned(array: Any, own: int) -> Any:
        return move_axis(with_rank(array, rank), own + rank - len(array.shape), along)

    return (aligned(x, x_axis), aligned(y, y_axis)), along


def _is_tensor(array: Any) -> bool:
    return hasattr(array, "new_empty")


def _is_like_numpy(array: Any) -> bool:
    return hasattr(array, "__array_function__")


def broadcast(array: Any, shape: Shape) -> Any:
    if tuple(array.shape) == shape:
        return array
    if _is_tensor(array):
        return array.expand(shape)
    namespace: Any = np if _is_like_numpy(array) else array.__array_namespace__()
    return namespace.broadcast_to(array, shape)


def _flip(rows: Any) -> Any:
    return rows.flip(0) if _is_tensor(rows) else rows[::-1]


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
        return _flip(array) if reverse else array

    return [rows_of(array) for array in arrays]


def with_axes_kept(result: Any, axes: Axes) -> Any:
    def restored(array: Any) -> Any:
        rank = len(array.shape) + len(axes)
        return array[tuple(None if axis in axes else slice(None) for axis in range(rank))]

    return map_leaves(restored, result) if axes else result


@contextlib.contextmanager
def _naming_x() -> Iterator[None]:
    """What an Accumulator's messages call `chunk`, the user gave as `x`."""
    try:
        yield
    except (RuntimeError, TypeError, ValueError) as error:
        if (message := str(error)).startswith("chunk"):
            error.args = ("x" + message.removeprefix("chunk"),)
        raise


@_naming_x()
def summarize(op: Any, dtype: Any, offset: int, runs: Iterable[Sequence[Any]] = ()) -> bytes:
    """The saved Accumulator of runs of rows that follow each other from `offset`."""
    accumulator = Accumulator(op, offset, dtype=dtype)
    for rows in runs:
        accumulator.update(as_x(rows))
    return accumulator.to_bytes()


def merged(op: Any, first: bytes, *others: bytes) -> Accumulator:
    accumulator = Accumulator.from_bytes(first, op)
    for later in others:
        accumulator.merge(Accumulator.from_bytes(later, op))
    return accumulator


@_naming_x()
def continue_scan(
    running: Accumulator,
    arrays: Sequence[Any],
    axis: int,
    exclusive: bool,
    reverse: bool,
    with_total: bool = False,
) -> Any:
    """The arrays' part of a scan. `with_total` is for the end of an exclusive one, in Dask."""
    rows = as_rows(arrays, (axis,), reverse)
    is_in_order = axis == 0 and not reverse and not with_total
    has_views = _is_like_numpy(rows[0]) or (_is_tensor(rows[0]) and not reverse)
    if is_in_order or not has_views:
        result = running.scan(as_x(rows), exclusive=exclusive)
        return map_leaves(lambda y: move_axis(_flip(y) if reverse else y, 0, axis), result)

    # A scan is fastest into the layout of its input, which is also what the caller expects.
    length, *others = rows[0].shape
    shape = (*others[:axis], length + with_total, *others[axis:])
    result = map_leaves(
        lambda y: y.new_empty(shape) if _is_tensor(y) else np.empty_like(y, order="C", shape=shape),
        running.scan(as_x(each[:0] for each in rows)),
    )

    def out(places: slice) -> Any:
        return map_leaves(lambda y: as_rows([y], (axis,), reverse)[0][places], result)

    running.scan(as_x(rows), exclusive=exclusive, out=out(slice(length)))
    if with_total:
        # Any further row will do, as an exclusive scan leaves it out.
        running.scan(as_x(each[:1] for each in rows), exclusive=True, out=out(slice(length, None)))
    return result
