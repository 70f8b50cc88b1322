"""Exact medians and quantiles, by selection."""

from typing import Any

import numpy as np

from monofold._calls import adapter_for, entry_point
from monofold._masking import has_mask, masked
from monofold._reductions import Axis

__all__ = ["median", "nanmedian", "nanquantile", "quantile"]

_quantile = entry_point("quantile")
_PICKING = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def _select(
    x: Any,
    q: Any,
    axis: Axis,
    keepdims: bool,
    method: str,
    skips_nan: bool,
    dtype: Any,
    where: Any,
    out: Any,
    stream: Any,
) -> Any:
    def of(x: Any, where: Any, q: Any = q) -> Any:
        return _select(x, q, axis, keepdims, method, skips_nan, dtype, where, out, stream)

    if has_mask((x,)):
        return masked(of, x, where, axis, keepdims)
    if hasattr(q, "dtype") and (getattr(q, "requires_grad", False) or "Tracer" in str(type(q))):
        raise TypeError("q must be known when the call is made, and takes no gradient")
    given = q.tolist() if hasattr(q, "tolist") else q
    has_axis = isinstance(given, list | tuple)
    numbers = tuple(given) if has_axis else (given,)
    if not all([isinstance(each, int | float) for each in numbers]):  # noqa: C419
        raise TypeError(f"q must be a real number or a vector of them, but is {q!r}")
    if method == "linear" and all([isinstance(each, int) for each in numbers]):  # noqa: C419
        method = "lower"  # As in NumPy, a q of 0 or 1 as an integer picks an element.
    # As in NumPy, only a Python number leaves the type of x alone.
    is_double = type(q) not in (int, float) and "64" in str(getattr(q, "dtype", "float64"))
    if dtype is None and is_double and method not in _PICKING:
        dtype = "float64"
    adapter = adapter_for((x, where)) if has_axis else None
    if adapter is not None and not adapter.has_gradients:
        # Dask's blocks have no such axis.
        return np.stack([of(x, where, float(each)) for each in numbers])
    where = None if where is True else where
    rule = method, skips_nan, "value", dtype
    return _quantile(x, where, numbers, has_axis, axis, keepdims, *rule, out, stream, None)


def median(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The middle element, or the mean of the two in the middle. It is NaN if an element is.

    Floats keep their type, and integers give float64. No elements give NaN.

    >>> median([[7, 1, 3], [2, 8, 4]], axis=1)
    array([3., 4.])
    """
    return _select(x, 0.5, axis, keepdims, "linear", False, dtype, where, out, stream)


def nanmedian(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The `median` of the elements that are not NaN.

    >>> print(nanmedian([1.0, np.nan, 2.0]))
    1.5
    """
    return _select(x, 0.5, axis, keepdims, "linear", True, dtype, where, out, stream)


def quantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The value under which a share q of the elements lie. It is NaN if an element is.

    `q` is a number from 0 to 1, or a vector of them, which gives the result a first axis. The
    methods and the result's type are NumPy's.

    >>> quantile([10, 20, 30, 50], [0.25, 1])
    array([17.5, 50. ])
    """
    return _select(x, q, axis, keepdims, method, False, dtype, where, out, stream)


def nanquantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """The `quantile` of the elements that are not NaN.

    >>> print(nanquantile([1.0, np.nan, 2.0], 0.9, method="nearest"))
    2.0
    """
    return _select(x, q, axis, keepdims, method, True, dtype, where, out, stream)
