"""Each operator's gradient, written once for its reductions, scans and segmented forms.

A rule gets the fold, the gradient of its results, and the operator's arrays and parameter. Rules
can be differentiated again.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from monofold import ops
from monofold.torch._arithmetic import (
    fitted,
    magnitude,
    number,
    over,
    sign,
    stretched,
    times,
    widened,
)
from monofold.torch._folds import Fold, Sequences


def _sum(fold: Fold, grad: Tensor) -> Tensor:
    return fold.collect(grad)


def _mean(fold: Fold, grad: Tensor) -> Tensor:
    return fold.collect(over(grad, fold.counts(grad)))


def _nansum(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    return torch.where(x.isnan(), 0, fold.collect(grad))


def _nanmean(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    counts = fold.results("sum", ~x.isnan()).to(grad.dtype.to_real())
    return _nansum(fold, over(grad, counts), x)


def _prod(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    # The product of the earlier or of the later elements may leave a range that the whole is in.
    wide = torch.promote_types(x.dtype, torch.float64)
    factors = x.conj().to(wide)
    earlier, later = fold.before("prod", factors), fold.collect_through(factors, grad.to(wide))
    meets_zero = ((earlier == 0) & ~later.isfinite()) | ((later == 0) & ~earlier.isfinite())
    return times(earlier, later).masked_fill(meets_zero, 0).to(x.dtype)


def _var(fold: Fold, grad: Tensor, x: Tensor, ddof: float) -> Tensor:
    weights = over(grad + grad, (fold.counts(grad) - number(ddof, grad)).clamp(min=0))
    # The mean is rounded at its own size. That of what is left makes up for it.
    centred = x - fold.sequences.spread(fold.sequences.reduce("mean", x.detach()))
    offsets = times(weights, fold.results("mean", centred))
    return times(centred, fold.collect(weights)) - fold.collect(offsets)


def _std(fold: Fold, grad: Tensor, x: Tensor, ddof: float) -> Tensor:
    std = fold.results(ops.std(ddof=ddof), x)
    std = torch.where(fold.counts(grad) > number(max(ddof, 0), grad), std, 0)
    return _var(fold, over(grad, std + std), x, ddof)


def _logsumexp(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    return fold.collect_shares(x, grad)


def _vector_norm(fold: Fold, grad: Tensor, x: Tensor, order: float) -> Tensor:
    if order == 0:
        return torch.zeros_like(x)
    if order == 1:
        return times(sign(x), fold.collect(grad))
    if order == 2:
        return times(x, fold.collect(over(grad, fold.results("vector_norm", x))))
    sizes = magnitude(x)
    if math.isinf(order):
        return times(sign(x), fold.collect_best("argmax" if order > 0 else "argmin", sizes, grad))
    # The norm is exp(logsumexp(order * log(sizes)) / order), and no power of this form overflows.
    is_zero = sizes == 0
    logs = (order * sizes.double().masked_fill(is_zero, 1).log()).masked_fill(is_zero, -math.inf)
    norms = fold.results(ops.vector_norm(ord=order), sizes.double())
    scaled = grad.double() * norms.masked_fill(fold.counts(grad) == 0, 0)
    return times(sign(x), over(fold.collect_shares(logs, scaled), sizes.double()).to(grad.dtype))


def _extreme(arg_op: str, fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    return fold.collect_best(arg_op, x, grad)


def _argmax_margin(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    grad, x = grad.masked_fill(fold.counts(grad) < 2, 0), x.detach()
    return fold.collect_best("argmax", x, grad) - fold.collect_second(x, grad)


def _argmin_margin(fold: Fold, grad: Tensor, x: Tensor) -> Tensor:
    return _argmax_margin(fold, -grad, -x)


def _vecdot(fold: Fold, grad: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    collected = fold.collect(grad)
    return times(collected.conj(), y), times(collected, x)


def _linear_recurrence(fold: Fold, grad: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    of_states = fold.collect_through(a.conj(), grad)
    return times(of_states, fold.before("linear_recurrence", (a, b)).conj()), of_states


# These get no arrays, which therefore need not be kept.
LINEAR: dict[str, Callable[..., Tensor]] = {"sum": _sum, "mean": _mean}

RULES: dict[str, Callable[..., Any]] = {
    "nansum": _nansum,
    "nanmean": _nanmean,
    "prod": _prod,
    "var": _var,
    "std": _std,
    "logsumexp": _logsumexp,
    "vector_norm": _vector_norm,
    "max": functools.partial(_extreme, "argmax"),
    "min": functools.partial(_extreme, "argmin"),
    "nanmax": functools.partial(_extreme, "nanargmax"),
    "nanmin": functools.partial(_extreme, "nanargmin"),
    "argmax_margin": _argmax_margin,
    "argmin_margin": _argmin_margin,
    "vecdot": _vecdot,
    "linear_recurrence": _linear_recurrence,
}


def as_folded(x: Tensor, result: torch.dtype, shape: Sequence[int]) -> Tensor:
    """The elements as the kernel had them: cast to the result's precision, and then widened."""
    cast = torch.promote_types(result, torch.complex64) if x.is_complex() else result
    return stretched(widened(x.to(cast)), shape)


def of_fold(
    fold: Fold,
    members: Sequence[tuple[ops.Op, Tensor | None]],
    arrays: Sequence[Tensor],
    needed: Sequence[bool],
) -> list[Tensor | None]:
    """The gradient of each array, from each operator and the gradient of its inexact result."""
    totals: list[Tensor | None] = [None] * len(arrays)
    for op, grad in members:
        if grad is None:
            continue
        if op.name in LINEAR:
            parts = LINEAR[op.name](fold, widened(grad))
        elif op.name in RULES:
            folded = [as_folded(x, grad.dtype, fold.sequences.shape) for x in arrays]
            parameters = [] if op.parameter is None else [op.parameter]
            parts = RULES[op.name](fold, widened(grad), *folded, *parameters)
        else:
            raise NotImplementedError(f"monofold's {op.name} has no gradient: detach its input")
        for i, part in enumerate(parts if isinstance(parts, tuple) else (parts,)):
            totals[i] = part if (total := totals[i]) is None else total + part
    pairs = zip(totals, arrays, needed, strict=True)
    return [fitted(total, x) if wanted else None for total, x, wanted in pairs]


def of_softmax(sequences: Sequences, grad: Tensor, result: Tensor, is_log: bool) -> Tensor:
    grad, result = widened(grad), widened(result)
    if is_log:
        return grad - sequences.softmax(result) * sequences.spread(sequences.reduce("sum", grad))
    return result * (grad - sequences.spread(sequences.reduce("vecdot", (grad, result))))
