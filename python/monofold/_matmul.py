"""Dense matrix products."""

from typing import Any

from monofold._calls import entry_point

_matmul = entry_point("matmul")


def matmul(a: Any, b: Any, *, dtype: Any = None, out: Any = None, stream: Any = None) -> Any:
    """The matrix product, in which an element's bits depend on its row and column alone.

    As in NumPy, the axes before the last two broadcast, and a vector counts as a row of `a` or a
    column of `b`. Both have real floating types, and 16-bit ones are summed in float32. `dtype`
    chooses the result's type, to which the elements are cast first.

    >>> matmul([[1.0, 2.0], [3.0, 4.0]], [10.0, 1.0])
    array([12., 34.])
    """
    return _matmul(a, b, dtype, out, stream, None)
