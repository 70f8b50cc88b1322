"""What Dask and MPI do with a part of a longer array, through saved Accumulators."""

import contextlib
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from monofold._accumulator import Accumulator
from monofold._arrays.parts import (
    as_rows,
    as_x,
    flip,
    is_like_numpy,
    is_tensor,
    map_leaves,
    move_axis,
)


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


def as_one_row(saved: bytes) -> bytes:
    """Of a saved Accumulator of one whole subtree: the same state, counted as a single row."""
    count_at = 20
    body = saved[:count_at] + struct.pack("<q", 1) + saved[count_at + 8 : -4]
    return body + struct.pack("<I", zlib.crc32(body))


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
    has_views = is_like_numpy(rows[0]) or (is_tensor(rows[0]) and not reverse)
    if is_in_order or not has_views:
        result = running.scan(as_x(rows), exclusive=exclusive)
        return map_leaves(lambda y: move_axis(flip(y) if reverse else y, 0, axis), result)

    # A scan is fastest into the layout of its input, which is also what the caller expects.
    length, *others = rows[0].shape
    shape = (*others[:axis], length + with_total, *others[axis:])
    result = map_leaves(
        lambda y: y.new_empty(shape) if is_tensor(y) else np.empty_like(y, order="C", shape=shape),
        running.scan(as_x(each[:0] for each in rows)),
    )

    def out(places: slice) -> Any:
        return map_leaves(lambda y: as_rows([y], (axis,), reverse)[0][places], result)

    running.scan(as_x(rows), exclusive=exclusive, out=out(slice(length)))
    if with_total:
        # Any further row will do, as an exclusive scan leaves it out.
        running.scan(as_x(each[:1] for each in rows), exclusive=True, out=out(slice(length, None)))
    return result
