"""The gradients of a matrix product, and of attention."""

import math
from collections.abc import Sequence
from typing import Any

from monofold._gradients.arithmetic import (
    fitted,
    number,
    stretched,
    summed_to,
    widened,
    working_type,
)
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.rules import of_softmax
from monofold._gradients.sequences import AlongAxes

# Attention's backward pass takes so many queries at once, which bounds its memory. The keys'
# gradients add up those ranges in turn, so the number is part of their bits.
_QUERIES = 512


def _product(a: Array, b: Array, dtype: Any = None) -> Array:
    return namespace_of(a).call("matmul", a, b, dtype)


def _as_rows(x: Array) -> Array:
    return x.reshape((math.prod(x.shape[:-1]), x.shape[-1]))


def _type_for(factor: Array, grad: Array) -> Any:
    """A gradient that is still to be summed over a stack is not rounded yet."""
    is_summed = math.prod(factor.shape[:-2]) != math.prod(grad.shape[:-2])
    return working_type(grad.dtype) if is_summed else None


def _of_right_factor(a: Array, grad: Array, b: Array) -> Array:
    """`a` has as many rows as `grad`, and the same stack if `b` has none."""
    if b.ndim == 2:
        a, grad = _as_rows(a), _as_rows(grad)
    return _product(a.movedim(-1, -2), grad, _type_for(b, grad))


def of_matmul(grad: Array, needed: Sequence[bool], a: Array, b: Array) -> list[Array | None]:
    def as_multiplied(x: Array) -> Array:
        widens = namespace_of(x).promote_types(x.dtype, grad.dtype) == grad.dtype
        return x if widens else x.to(grad.dtype)

    left, right, of_a, of_b = a, b, None, None
    if b.ndim == 1:
        right, grad = b[:, None], grad[..., None]
    if a.ndim == 1:
        left, grad = a[None], grad[..., None, :]
    if needed[0]:
        dtype = _type_for(left, grad)
        of_a = fitted(_product(grad, as_multiplied(right).movedim(-1, -2), dtype), left)
    if needed[1]:
        of_b = fitted(_of_right_factor(as_multiplied(left), grad, right), right)
    return [x if x is None else x.reshape(like.shape) for x, like in ((of_a, a), (of_b, b))]


def _is_masked(mask: Array) -> Array:
    if not mask.dtype.is_floating_point:
        return ~mask
    return mask <= namespace_of(mask).finfo(mask.dtype).min


def _to_be_masked(rows: Array, columns: Array, dtype: Any) -> Array:
    """Their products. What is not finite must reach no second derivative through a masked one."""

    def product(a: Array, b: Array) -> Array:
        return _product(a, b.movedim(-1, -2), dtype)

    return namespace_of(rows).corrected(
        lambda: product(rows.nan_to_num(0, 0, 0), columns.nan_to_num(0, 0, 0)),
        lambda: product(rows, columns),
    )


def of_attention(
    grad: Array, needed: Sequence[bool], arrays: Sequence[Array], scale: float, is_causal: bool
) -> list[Array | None]:
    """Of q, k, v and the mask. The weights are computed again, and are not moved."""
    q, k, v, mask = arrays
    xp, working = namespace_of(grad), working_type(grad.dtype)
    batch, queries, keys = grad.shape[:-2], q.shape[-2], k.shape[-2]
    if grad.numel() == 0 or keys == 0:
        return [x.new_zeros(x.shape) if n else None for x, n in zip(arrays, needed, strict=False)]
    factor = number(scale, grad.new_zeros((), dtype=working))
    # Where these are not finite, they either meet only zeros or have made NaN of the weights.
    finite_q, finite_k = (x.nan_to_num(0, 0, 0) for x in (q, k))
    of_q, of_mask, of_k, of_v = [], [], None, None

    def with_later_keys(x: Array, axis: int) -> Array:
        shape = list(x.shape)
        shape[axis] = keys - shape[axis]
        return xp.cat((x, x.new_zeros(shape)), axis) if shape[axis] else x

    def added(total: Array | None, weights: Array, rows: Array, like: Array) -> Array:
        part = _product(weights.movedim(-1, -2), rows)
        part = with_later_keys(summed_to(part, (*like.shape[:-2], *part.shape[-2:])), -2)
        return part if total is None else total + part

    for first in range(0, queries, _QUERIES):
        rows = min(_QUERIES, queries - first)
        seen = min(keys, first + rows) if is_causal else keys
        own_q = stretched(q.narrow(-2, first, rows), (*batch, rows, q.shape[-1]))
        own_grad, own_v = grad.narrow(-2, first, rows), v.narrow(-2, 0, seen)
        scores = _to_be_masked(own_q, k.narrow(-2, 0, seen), working) * factor
        masked = None
        if is_causal:
            places = xp.arange(max(seen, first + rows), device=q.device)
            masked = places[first : first + rows, None] < places[:seen]
        if mask is not None:
            whole = stretched(mask, (*mask.shape[:-2], queries, keys))
            own_mask = whole.narrow(-2, first, rows).narrow(-1, 0, seen)
            masked = _is_masked(own_mask) if masked is None else masked | _is_masked(own_mask)
            if mask.dtype.is_floating_point:
                scores = scores + stretched(own_mask.to(working), scores.shape)

        def filled(x: Array, value: float = 0, masked: Array = masked) -> Array:
            return x if masked is None else xp.where(masked, value, x)

        weights = filled(xp.call("softmax", filled(scores, -math.inf), -1, None))
        of_weights = filled(_to_be_masked(own_grad, own_v, working))
        of_scores = of_softmax(
            AlongAxes(weights.shape, [-1], weights), of_weights, weights, [weights], False
        )
        if needed[0]:
            of_q.append(_product(of_scores, finite_k.narrow(-2, 0, seen)))
        if needed[1]:
            of_k = added(of_k, of_scores, finite_q.narrow(-2, first, rows), k)
        if needed[2]:
            of_v = added(of_v, weights, widened(own_grad), v)
        if needed[3]:
            of_mask.append(with_later_keys(summed_to(of_scores, own_mask.shape), -1))
    return [
        fitted(xp.cat(of_q, -2) * factor, q) if needed[0] else None,
        fitted(of_k * factor, k) if of_k is not None else None,
        fitted(of_v, v) if of_v is not None else None,
        fitted(xp.cat(of_mask, -2), mask) if needed[3] else None,
    ]
