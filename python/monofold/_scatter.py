"""Folds and copies the rows that ids name, where the ids are new in every call."""

from typing import Any

from monofold import ops
from monofold._arrays.dtypes import as_integers
from monofold._calls import entry_point
from monofold._segments import ignored_id, refuse_top_k

__all__ = ["scatter_reduce", "take"]

_scatter_reduce, _take = entry_point("scatter_reduce"), entry_point("take")


def scatter_reduce(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    ids: Any,
    size: int,
    axis: int = 0,
    *,
    ignore: int | None = None,
    empty: Any = None,
    validate: bool = True,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Result j of `size` along the axis folds the elements whose id is j, in their order.

    It has the bits of `segment_reduce` on `Segments.from_ids(ids, size)`. Elements whose id is
    `ignore` are dropped. Checking the ids waits for a GPU's stream. With `validate=False` nothing
    waits, and an id that is out of range is dropped too.

    >>> scatter_reduce("sum", [1.0, 5.0, 2.0, 9.0], [2, 0, 2, -1], 3, ignore=-1)
    array([5., 0., 3.])
    """
    refuse_top_k(op)
    options = size, axis, ignored_id(ignore), validate, empty
    return _scatter_reduce(x, op, dtype, as_integers(ids), *options, out, stream, None)


def take(
    x: Any,
    ids: Any,
    axis: int = 0,
    *,
    ignore: int | None = None,
    validate: bool = True,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`x[ids]` along an axis. Its gradient is `scatter_reduce`, and so is reproducible.

    The axes of `ids` take the place of that axis. Ids are checked and dropped as `scatter_reduce`
    does it, so a negative one does not count from the end. A dropped id takes zeros.

    >>> take([5.0, 0.5, 3.0], [2, 0, 2, -1], ignore=-1)
    array([3., 5., 3., 0.])
    """
    return _take(x, as_integers(ids), axis, ignored_id(ignore), validate, out, stream, None)
