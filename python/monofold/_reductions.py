"""Reductions that compute with their elements, and the general `reduce`."""

from typing import Any

from monofold import ops
from monofold._arrays import kinds
from monofold._arrays.axes import parse_axes
from monofold._arrays.parts import align_vectors, members
from monofold._calls import entry_point
from monofold._masking import fold, has_mask

__all__ = [
    "all",
    "any",
    "average",
    "count_nonzero",
    "entropy",
    "logsumexp",
    "mean",
    "nanmean",
    "nanprod",
    "nanstd",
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

_vecdot = entry_point("vecdot")


def sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The sum over the given axes, or over all, in the tree order.

    Integers are added in 64 bits, and 16-bit floats in float32. With `dtype`, the elements are
    first cast to that type, and the result has it. Only the elements count for which `where` is
    true, and `initial` is added last.

    >>> sum([[1.0, 2.0], [3.0, 4.0]], axis=0)
    array([4., 6.])
    """
    return fold(x, "sum", dtype, axis, keepdims, where, initial, out, stream, device)


def nansum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `sum`, with +0 in the place of each NaN.

    >>> print(nansum([1.0, np.nan, 2.0]))
    3.0
    """
    return fold(x, "nansum", dtype, axis, keepdims, where, initial, out, stream, device)


def prod(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The product, with the types of `sum`. A float's exponent cannot overflow on the way.

    >>> print(prod(np.array([1e30, 1e30, 0], np.float32)))
    0.0
    """
    return fold(x, "prod", dtype, axis, keepdims, where, initial, out, stream, device)


def nanprod(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    initial: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `prod`, with 1 in the place of each NaN.

    >>> print(nanprod([3.0, np.nan, 2.0]))
    6.0
    """
    return fold(x, "nanprod", dtype, axis, keepdims, where, initial, out, stream, device)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `sum` over the count. Integers give float64, and no elements give NaN.

    >>> mean([[1, 2], [3, 6]], axis=1)
    array([1.5, 4.5])
    """
    return fold(x, "mean", dtype, axis, keepdims, where, None, out, stream, device)


def nanmean(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `mean` of the elements that are not NaN.

    >>> print(nanmean([1.0, np.nan, 2.0]))
    1.5
    """
    return fold(x, "nanmean", dtype, axis, keepdims, where, None, out, stream, device)


def var(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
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
    return fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)


def std(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The square root of `var`.

    >>> print(std([1.0, 3.0, 5.0], ddof=1))
    2.0
    """
    op = ops.std(ddof=ddof, correction=correction)
    return fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)


def nanvar(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `var` of the elements that are not NaN.

    >>> print(nanvar([1.0, np.nan, 3.0]))
    1.0
    """
    op = ops.nanvar(ddof=ddof, correction=correction)
    return fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)


def nanstd(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The `std` of the elements that are not NaN.

    >>> print(nanstd([1.0, np.nan, 5.0]))
    2.0
    """
    op = ops.nanstd(ddof=ddof, correction=correction)
    return fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)


def var_mean(
    x: Any,
    axis: Axis = None,
    *,
    ddof: float = 0,
    correction: float | None = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> ops.VarMean:
    """The `var` and the `mean`, in one pass.

    >>> var_mean([[1.0, 3.0], [5.0, 5.0]], axis=1)
    VarMean(var=array([1., 0.]), mean=array([2., 5.]))
    """
    op = ops.var_mean(ddof=ddof, correction=correction)
    result: ops.VarMean = fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)
    return result


def logsumexp(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """log(sum(exp(x))), right over the whole finite range. Integers give float64.

    >>> print(logsumexp([1000.0, -np.inf]))
    1000.0
    """
    return fold(x, "logsumexp", dtype, axis, keepdims, where, None, out, stream, device)


def entropy(
    logits: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The entropy of softmax(logits), in nats. Integers give float64.

    An element of -inf counts for nothing. A row that has a NaN or +inf, or only -inf, gives NaN.

    >>> print(entropy([7.0, 7.0, -np.inf]))
    0.6931471805599453
    """
    return fold(logits, "entropy", dtype, axis, keepdims, where, None, out, stream, device)


def any(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """Whether some element is not zero. NaN is not zero.

    >>> any([[0, 0], [0, 3]], axis=1)
    array([False,  True])
    """
    return fold(x, "any", None, axis, keepdims, where, None, out, stream, device)


def all(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """Whether no element is zero.

    >>> all([[1, 2], [0, 3]], axis=1)
    array([ True, False])
    """
    return fold(x, "all", None, axis, keepdims, where, None, out, stream, device)


def count_nonzero(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """How many elements are not zero, as int64.

    >>> count_nonzero([[0, 2], [np.nan, 3]], axis=1)
    array([1, 2])
    """
    return fold(x, "count_nonzero", None, axis, keepdims, where, None, out, stream, device)


def vector_norm(
    x: Any,
    axis: Axis = None,
    *,
    ord: float = 2,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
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
    return fold(x, op, dtype, axis, keepdims, where, None, out, stream, device)


def vecdot(
    x: Any,
    y: Any,
    axis: Axis = -1,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The sum of conjugate(x) * y along an axis of each. The other axes are broadcast together.

    The result has the type that `x * y` has. A tuple of axes, or None, counts in that product.

    >>> vecdot([[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    if axis is not None and not isinstance(axis, tuple):
        if where is None and not has_mask((x, y)):
            return _vecdot((x, y), "vecdot", dtype, axis, keepdims, out, stream, device)
        (x, y), axis = align_vectors(_shaped(x), _shaped(y), axis)
    return fold((x, y), "vecdot", dtype, axis, keepdims, where, None, out, stream, device)


def _shaped(x: Any) -> Any:
    return x if hasattr(x, "shape") else kinds.as_array(x)


def _along_axes(weights: Any, x: Any, axis: Axis) -> Any:
    """Weights that have the shape of the reduced axes, in a shape that broadcasts with x."""
    axes = [parse_axes(each, x.ndim)[0] for each in members(axis)] if axis is not None else []
    along = tuple([x.shape[each] for each in axes])
    if 0 < weights.ndim < x.ndim or (along and tuple(weights.shape) == along != tuple(x.shape)):
        if tuple(weights.shape) != along:
            raise ValueError(
                f"weights has shape {tuple(weights.shape)}, which is neither that of x, "
                f"{tuple(x.shape)}, nor that of the axes that axis={axis} names"
            )
        for place, each in enumerate(sorted(axes)):
            other = axes.index(each)
            weights = weights.swapaxes(place, other)
            axes[other], axes[place] = axes[place], each
        weights = weights[tuple([slice(None) if i in axes else None for i in range(x.ndim)])]
    return weights


def average(
    x: Any,
    axis: Axis = None,
    *,
    weights: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    out: Any = None,
    stream: Any = None,
    device: Any = None,
) -> Any:
    """The sum of x * weights over the sum of the weights, or with none the `mean`.

    `weights` has the shape of the axes that `axis` names, or else broadcasts with `x`. Weights that
    add up to 0 give NaN or an infinity.

    >>> average([[1, 2], [3, 6]], axis=1, weights=[3, 1])
    array([1.25, 3.75])
    """
    if weights is None:
        return fold(x, "mean", dtype, axis, keepdims, where, None, out, stream, device)
    x, weights = _shaped(x), _shaped(weights)
    # An array that has only DLPack is broadcast, and its type is left to the operator.
    if hasattr(x, "ndim") and hasattr(weights, "ndim"):
        weights = _along_axes(weights, x, axis)
        if dtype is None and "float" not in str(x.dtype) and "complex" not in str(x.dtype):
            dtype = "complex128" if "complex" in str(weights.dtype) else "float64"
    return fold((x, weights), "average", dtype, axis, keepdims, where, None, out, stream, device)


def reduce(
    op: ops.Spec | tuple[ops.Spec, ...],
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = None,
    initial: Any = None,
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
    return fold(x, op, dtype, axis, keepdims, where, initial, out, stream, device)
