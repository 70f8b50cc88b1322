"""softmax and log_softmax."""

from typing import Any

from monofold._calls import entry_point

__all__ = ["log_softmax", "softmax"]

_softmax, _log_softmax = entry_point("softmax"), entry_point("log_softmax")


def softmax(
    x: Any,
    axis: int | tuple[int, ...] | None = -1,
    *,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """`exp(x)` over its sum along `axis`, as accurate for large elements as for small ones.

    Floats keep their type, and integers give float64. `dtype` chooses another float type, to which
    the elements are cast first. `out` may be `x` itself. An element of -inf gives 0. A row that has
    a NaN or +inf, or only -inf, gives NaN throughout.

    >>> softmax([1000.0, 1000.0, -np.inf])
    array([0.5, 0.5, 0. ])
    """
    return _softmax(x, axis, dtype, out, stream, None)


def log_softmax(
    x: Any,
    axis: int | tuple[int, ...] | None = -1,
    *,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The logarithm of `softmax(x)`, also where that would round to 0 or to 1.

    The arguments are those of `softmax`. An element of -inf gives -inf.

    >>> log_softmax([0.0, -50.0, -np.inf])
    array([-1.92874985e-22, -5.00000000e+01,            -inf])
    """
    return _log_softmax(x, axis, dtype, out, stream, None)
