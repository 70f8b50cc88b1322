"""Stream compaction."""

from typing import Any

from monofold import _core
from monofold._arrays import kinds
from monofold._calls import adapter_for, entry_point
from monofold._reductions import any as is_nonzero

_compress = entry_point("compress")


def compress(
    condition: Any,
    x: Any,
    axis: int | None = None,
    *,
    size: int | None = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The elements of `x`, or its slices along an axis, for which `condition` is true, in order.

    `condition` is a vector, which may be shorter than the axis. Without an axis, `x` is read in C
    order, and `condition` may have its shape. The call waits for the count, unless `size` gives the
    result's length: it is then cut short, or padded with zeros.

    >>> compress([True, False, True], [5, 6, 7]), compress([0, 1], [[1, 2], [3, 4]], 1, size=2)
    (array([5, 7]), array([[2, 0],
           [4, 0]]))
    """
    condition = condition if hasattr(condition, "dtype") else kinds.as_array(condition)
    if "bool" not in str(getattr(condition, "dtype", "bool")):
        condition = is_nonzero(condition, (), stream=stream)
    if size is not None:
        return _compress(x, condition, size, axis, True, out, stream, None)
    adapter = adapter_for((condition,))
    if adapter is not None and adapter.plans_late:
        raise TypeError("size must be given, since condition is being traced")
    return _compress(
        x, condition, _core.count_chosen(condition, stream), axis, False, out, stream, None
    )
