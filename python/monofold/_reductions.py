"""Reductions that compute with their elements, and the general `reduce`."""

from typing import Any

from monofold import ops
from monofold._calls import entry_point

__all__ = [
    "all",
    "any",
    "entropy",
    "logsumexp",
    "mean",
    "nanmean",
    "nansum",
    "nanvar",
    "prod",
    "reduce",
    "std",
    "sum",
    "var",
    "var_mean",
    "vecdot",
    "vector_norm",
]

Axis = int | tuple[int, ...] | None

_reduce, _vecdot = entry_point("reduce"), entry_point("vecdot")


def sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The sum over the given axes, or over all, in the tree order.

    Integers are added in 64 bits, and 16-bit floats in float32. With `dtype`, the elements are
    first cast to that type, and the result has it.

    >>> sum([[1.0, 2.0], [3.0, 4.0]], axis=0)
    array([4., 6.])
    """
    return _reduce(x, "sum", dtype, axis, keepdims, out, stream, device)


def nansum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `sum`, with +0 in the place of each NaN.

    >>> print(nansum([1.0, np.nan, 2.0]))
    3.0
    """
    return _reduce(x, "nansum", dtype, axis, keepdims, out, stream, device)


def prod(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The product, with the types of `sum`. A float's exponent cannot overflow on the way.

    >>> print(prod(np.array([1e30, 1e30, 0], np.float32)))
    0.0
    """
    return _reduce(x, "prod", dtype, axis, keepdims, out, stream, device)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `sum` over the count. Integers give float64, and no elements give NaN.

    >>> mean([[1, 2], [3, 6]], axis=1)
    array([1.5, 4.5])
    """
    return _reduce(x, "mean", dtype, axis, keepdims, out, stream, device)


def nanmean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `mean` of the elements that are not NaN.

    >>> print(nanmean([1.0, np.nan, 2.0]))
    1.5
    """
    return _reduce(x, "nanmean", dtype, axis, keepdims, out, stream, device)


def var(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The variance, in one pass, and as accurate around a large mean as around zero.

    The squared deviations are divided by the count less `ddof`, also spelled `correction`.

    >>> print(var(np.array([2281.5, 2281.25], np.float32)))
    0.015625
    """
    op = ops.var(ddof=ddof, correction=correction)
    return _reduce(x, op, dtype, axis, keepdims, out, stream, device)


def std(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The square root of `var`.

    >>> print(std([1.0, 3.0, 5.0], ddof=1))
    2.0
    """
    op = ops.std(ddof=ddof, correction=correction)
    return _reduce(x, op, dtype, axis, keepdims, out, stream, device)


def nanvar(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `var` of the elements that are not NaN.

    >>> print(nanvar([1.0, np.nan, 3.0]))
    1.0
    """
    op = ops.nanvar(ddof=ddof, correction=correction)
    return _reduce(x, op, dtype, axis, keepdims, out, stream, device)


def var_mean(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> ops.VarMean:
    """The `var` and the `mean`, in one pass.

    >>> var_mean([[1.0, 3.0], [5.0, 5.0]], axis=1)
    VarMean(var=array([1., 0.]), mean=array([2., 5.]))
    """
    op = ops.var_mean(ddof=ddof, correction=correction)
    result: ops.VarMean = _reduce(x, op, dtype, axis, keepdims, out, stream, device)
    return result


def logsumexp(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """log(sum(exp(x))), right over the whole finite range. Integers give float64.

    >>> print(logsumexp([1000.0, -np.inf]))
    1000.0
    """
    return _reduce(x, "logsumexp", dtype, axis, keepdims, out, stream, device)


def entropy(
    logits: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The entropy of softmax(logits), in nats. Integers give float64.

    An element of -inf counts for nothing. A row that has a NaN or +inf, or only -inf, gives NaN.

    >>> print(entropy([7.0, 7.0, -np.inf]))
    0.6931471805599453
    """
    return _reduce(logits, "entropy", dtype, axis, keepdims, out, stream, device)


def any(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """Whether some element is not zero. NaN is not zero.

    >>> any([[0, 0], [0, 3]], axis=1)
    array([False,  True])
    """
    return _reduce(x, "any", None, axis, keepdims, out, stream, device)


def all(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """Whether no element is zero.

    >>> all([[1, 2], [0, 3]], axis=1)
    array([ True, False])
    """
    return _reduce(x, "all", None, axis, keepdims, out, stream, device)


def vector_norm(
    x: Any,
    axis: Axis = None,
    *,
    ord: float = 2,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """sum(abs(x) ** ord) ** (1 / ord).

    An `ord` of 0 counts the elements that are not zero, and inf and -inf give the largest and the
    smallest magnitude.

    >>> vector_norm([[3, 4], [5, 12]], axis=1)
    array([ 5., 13.])
    """
    op = ops.vector_norm(ord=ord)
    return _reduce(x, op, dtype, axis, keepdims, out, stream, device)


def vecdot(
    x: Any,
    y: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The sum of conjugate(x) * y along an axis of each. The other axes are broadcast together.

    The result has the type that `x * y` has. A tuple of axes, or None, counts in that product.

    >>> vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    function = _reduce if axis is None or isinstance(axis, tuple) else _vecdot
    return function((x, y), "vecdot", dtype, axis, keepdims, out, stream, device)


def reduce(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """Reduces with one operator, or with a tuple of them in one pass over memory.

    An operator is a function's name, a value from `monofold.ops`, or an `Operator`. Each result has
    the bits that it has alone. `x` is a tuple for operators that take several arrays, `dtype` goes
    to those that take one, and `out` has the form of the result.

    >>> reduce(("min", "max", mf.ops.var(ddof=1)), [[1.0, 2.0, 6.0]], axis=1)
    (array([1.]), array([6.]), array([7.]))
    """
    return _reduce(x, op, dtype, axis, keepdims, out, stream, device)
