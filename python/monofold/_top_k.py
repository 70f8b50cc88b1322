"""The k largest or smallest elements along an axis."""

from typing import Any, Literal

from monofold._calls import entry_point
from monofold.ops import ValuesIndices

_top_k = entry_point("top_k")


def top_k(
    x: Any,
    k: int,
    axis: int = -1,
    *,
    mode: Literal["largest", "smallest"] = "largest",
    out: Any = None,
    stream: Any = None,
) -> ValuesIndices:
    """The k largest or smallest elements along an axis, the best first, and their indices.

    A tie goes to the lowest index, and NaN ranks first in both modes, so the first index is the
    `argmax` or the `argmin`. k is at most the axis's length. `out` is a pair of arrays.

    >>> top_k([3, 2, 3, 2, 1, 1], 3)
    ValuesIndices(values=array([3, 3, 2]), indices=array([0, 2, 1]))
    """
    result: ValuesIndices = _top_k(x, k, axis, mode, out, stream, None)
    return result
