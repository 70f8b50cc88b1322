"""Scans."""

from typing import Any

from monofold import ops
from monofold._calls import entry_point

__all__ = [
    "cumprod",
    "cumsum",
    "cumulative_max",
    "cumulative_min",
    "cumulative_prod",
    "cumulative_sum",
    "linear_recurrence",
    "logcumsumexp",
    "nancumsum",
    "scan",
]

_scan, _linear_recurrence = entry_point("scan"), entry_point("linear_recurrence")


def cumsum(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running sums along an axis: element i has the bits of the `sum` of elements 0 to i.

    Only a vector's axis may be left out. `exclusive` leaves out element i, so the first result is
    that of no elements. `include_initial` does the same, and adds the total at the end. `reverse`
    starts from the axis's end. Types are as for `sum`, and `out` may be `x` itself.

    >>> cumsum([1, 2, 3]), cumsum([1, 2, 3], exclusive=True, reverse=True)
    (array([1, 3, 6]), array([5, 3, 0]))
    """
    return _scan(x, "sum", dtype, axis, exclusive, reverse, include_initial, out, stream, device)


def nancumsum(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `cumsum`, with +0 in the place of each NaN.

    >>> nancumsum([1.0, np.nan, 2.0])
    array([1., 1., 3.])
    """
    return _scan(x, "nansum", dtype, axis, exclusive, reverse, include_initial, out, stream, device)


def cumprod(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running `prod`, with the options of `cumsum`.

    >>> cumprod([2, 3, 4], include_initial=True)
    array([ 1,  2,  6, 24])
    """
    return _scan(x, "prod", dtype, axis, exclusive, reverse, include_initial, out, stream, device)


def cumulative_min(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running `min`, with the options of `cumsum`. No elements give the highest value.

    >>> cumulative_min([3, 5, 2, 4])
    array([3, 3, 2, 2])
    """
    return _scan(x, "min", None, axis, exclusive, reverse, include_initial, out, stream, device)


def cumulative_max(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running `max`, with the options of `cumsum`. No elements give the lowest value.

    >>> cumulative_max([3, 5, 2, 4], reverse=True)
    array([5, 5, 4, 4])
    """
    return _scan(x, "max", None, axis, exclusive, reverse, include_initial, out, stream, device)


def logcumsumexp(
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running `logsumexp`, with the options of `cumsum`.

    >>> logcumsumexp([-np.inf, 0.0, 1000.0])
    array([ -inf,    0., 1000.])
    """
    return _scan(
        x, "logsumexp", dtype, axis, exclusive, reverse, include_initial, out, stream, device
    )


def linear_recurrence(
    a: Any,
    b: Any,
    axis: int | None = None,
    *,
    initial: Any = None,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """h[i] = a[i] * h[i - 1] + b[i], with the options of `cumsum`.

    `a` is a number, or an array that broadcasts with `b`. `initial` is h[-1]: a number, or an array
    that broadcasts to the shape without the axis. With none, h[0] is b[0].

    >>> linear_recurrence([2, 3, 4], [1, 1, 1])
    array([ 1,  4, 17])
    >>> linear_recurrence(0.5, [0.0, 0.0], initial=8)
    array([4., 2.])
    """
    return _linear_recurrence(
        b, a, initial, dtype, axis, exclusive, reverse, include_initial, out, stream, device
    )


def scan(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    axis: int | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    include_initial: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The running result of any operator of `reduce`, or of several, with the options of `cumsum`.

    >>> scan(("argmax", "mean"), [1.0, 5.0, 3.0])
    (array([0, 1, 1]), array([1., 3., 3.]))
    """
    return _scan(x, op, dtype, axis, exclusive, reverse, include_initial, out, stream, device)


# The array API's names.
cumulative_sum, cumulative_prod = cumsum, cumprod
