"""The gradients that one kernel computes, with no temporary.

A kernel has no derivative. So each comes with a formula in steps, which serves second derivatives.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from monofold._gradients.arithmetic import (
    as_folded,
    cleared,
    fitted,
    is_double,
    number,
    stretched,
    summed_to,
    widened,
)
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.sequences import AlongAxes

Axes = Sequence[int]


def by_kernel(
    function: str,
    x: Array,
    grad: Array,
    axes: Axes,
    dtype: Any,
    in_steps: Callable[[], Array],
    *,
    ddof: float | None = None,
    sums: Sequence[Array] = (None, None, None),
    ignore_index: int | None = None,
) -> Array:
    """That function's row program. `sums` are a cross-entropy's target and its row's two sums."""
    xp, own = namespace_of(grad), grad.dtype if is_double(grad.dtype) else dtype
    options = function, tuple(axes), ddof or 0, ignore_index, own
    if not xp.is_grad_enabled():
        return xp.call("row_gradient", x, grad, *sums, *options)
    arrays = [each if each is None else each.detach() for each in (x, grad, *sums)]
    return xp.corrected(
        lambda: in_steps().to(own), lambda: xp.call("row_gradient", *arrays, *options)
    )


def of_cross_entropy(
    grad: Array, x: Array, target: Array, sums: Sequence[Array], axis: int, ignore_index: int | None
) -> Array:
    """The others broadcast with the shape of x without the axis, which counts from the end."""

    def along(array: Array) -> Array:
        shape = [1] * (-axis - 1 - array.ndim) + list(array.shape)
        shape.insert(len(shape) + axis + 1, 1)
        return array.reshape(shape)

    grad, target = along(grad), along(target)

    def in_steps() -> Array:
        rows = AlongAxes(namespace_of(x).broadcast_shapes(x.shape, grad.shape), [axis], x)
        shares, wide = rows.softmax(as_folded(x, grad.dtype, rows.shape)), widened(grad)
        if ignore_index is not None:
            wide = cleared(wide, target == ignore_index)
        shares = cleared(shares, (wide == 0) & shares.isnan())
        return rows.spread(wide) * (shares - (rows.positions() == target).to(shares.dtype))

    given = {"sums": [target, *map(along, sums)], "ignore_index": ignore_index}
    dtype = x.dtype if grad.numel() * x.shape[axis] == x.numel() else sums[0].dtype
    return fitted(by_kernel("cross_entropy", x, grad, [axis], dtype, in_steps, **given), x)  # type: ignore[arg-type]


def of_norm(
    name: str,
    grad: Array,
    arrays: Sequence[Array],
    needed: Sequence[bool],
    axes: Axes,
    eps: float,
) -> list[Array | None]:
    """Of x, the weight and the bias."""
    xp, (x, weight, bias) = namespace_of(grad), arrays
    given = [grad, x, weight, bias if needed[2] else None]
    options = tuple(axes), eps, None, name == "layer_norm", bool(needed[1])
    if not xp.is_grad_enabled():
        parts = xp.call("norm_gradient", *given, *options)
        return [part if wanted else None for part, wanted in zip(parts, needed, strict=False)]
    plain = [each if each is None else each.detach() for each in given]
    exact = xp.call("norm_gradient", *plain, *options)
    rough = _of_norm_in_steps(name, grad, x, weight, axes, eps)

    def corrected(i: int) -> Array:
        return xp.corrected(
            lambda: rough[i].reshape(exact[i].shape).to(exact[i].dtype), lambda: exact[i]
        )

    return [corrected(i) if needed[i] else None for i in range(3)]


def _of_norm_in_steps(
    name: str, grad: Array, x: Array, weight: Array, axes: Axes, eps: float
) -> list[Array]:
    rows, xp = AlongAxes(x.shape, axes, x), namespace_of(x)
    x, grad = as_folded(x, grad.dtype, x.shape), widened(grad)
    x = cleared(x, (rows.reduce("vector_norm", grad.detach()) == 0) & ~x.isfinite())

    def mean(array: Array) -> Array:
        return rows.spread(rows.reduce("mean", array))

    def centred(array: Array) -> Array:
        return array - mean(array) if name == "layer_norm" else array

    units = xp.call(name, x, None, None, rows.axes, eps, None)
    root = rows.reduce("vector_norm", centred(x)) / number(math.sqrt(math.prod(rows.extents)), x)
    both = xp.stack((root, root.new_full(root.shape, math.sqrt(eps))))
    spread = rows.spread(xp.call("reduce", both, "vector_norm", None, 0, False))
    weighted = grad
    if weight is not None:
        weighted = grad * stretched(weight.to(grad.dtype).reshape(rows.extents), x.shape)
    of_x = (centred(weighted) - units * mean(weighted * units)) / spread
    return [of_x, summed_to(grad * units, rows.extents), summed_to(grad, rows.extents)]
