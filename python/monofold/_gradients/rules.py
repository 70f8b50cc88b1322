"""Each operator's gradient, written once for its reductions, scans and segmented forms.

A rule gets the fold, the gradient of its results, and the operator's arrays and parameter. One of
two arrays also gets which gradients are needed. Rules can be differentiated again.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from monofold import _members, ops
from monofold._gradients.arithmetic import (
    as_folded,
    cleared,
    double_type,
    doubled,
    finite_at,
    fitted,
    is_double,
    is_nowhere,
    magnitude,
    normalizer,
    number,
    over,
    quotient,
    sign,
    spared,
    times,
    widened,
    working_type,
)
from monofold._gradients.average import of_average
from monofold._gradients.elementary import exp, log
from monofold._gradients.folds import Fold, Reduction
from monofold._gradients.namespace import Array, namespace_of
from monofold._gradients.range import homogeneous
from monofold._gradients.recurrence import Recurrence
from monofold._gradients.rowwise import by_kernel
from monofold._gradients.sequences import AlongAxes, Sequences

# At this depth under the largest element, none has a share.
_FAR = 1500


def _is_dense(fold: Fold) -> bool:
    return type(fold) is Reduction and type(fold.sequences) is AlongAxes


def _sum(fold: Fold, grad: Array) -> Array:
    return fold.collect(grad)


def _mean(fold: Fold, grad: Array) -> Array:
    if _is_dense(fold) and not grad.is_complex() and 0 not in fold.sequences.shape:
        return fold.collect(grad) / fold.counts(grad)  # dense, as PyTorch's is
    return fold.collect(over(grad, fold.counts(grad)))


def _nansum(fold: Fold, grad: Array, x: Array) -> Array:
    return fold.xp.where(x.isnan(), 0, fold.collect(grad))


def _counts(fold: Fold, grad: Array, is_absent: Array) -> Array:
    if is_absent is None:
        return fold.counts(grad)
    return fold.results("sum", ~is_absent).to(grad.dtype.to_real())


def _nanmean(fold: Fold, grad: Array, x: Array) -> Array:
    return _nansum(fold, over(grad, _counts(fold, grad, x.isnan())), x)


def _prod(fold: Fold, grad: Array, x: Array) -> Array:
    def by_products() -> Array:
        recurrence, wide = Recurrence(fold, grad, x), double_type(x.dtype)
        sides = recurrence.of_states(wide), fold.before("prod", recurrence.gates, wide)
        return recurrence.of_gates(*sides, x.new_zeros(()).expand(x.shape), x.new_full((), 1))

    if is_double(x.dtype):
        return by_products()
    # The product on either side of an element may leave any range. A whole product that leaves
    # float64's has no gradient in float32's.
    return fold.xp.corrected(by_products, lambda: _prod_by_division(fold, grad, x.conj()))


def _prod_by_division(fold: Fold, grad: Array, x: Array) -> Array:
    def collected(factors: Array) -> Array:
        products = spared(fold.results("prod", doubled(factors)), grad == 0)
        return fold.collect(times(grad, products))

    # No product can be divided by these. After the first, the product of the others is the whole.
    is_odd = (x == 0) | ~x.isfinite()
    if is_nowhere(is_odd):
        return quotient(collected(x), x).to(x.dtype)
    others = quotient(collected(x), x.masked_fill(is_odd, 1)).to(x.dtype)
    is_first = is_odd & ~fold.before("any", is_odd)
    return fold.xp.where(is_first, collected(x.masked_fill(is_first, 1)).to(x.dtype), others)


def _plain_var(fold: Fold, grad: Array, x: Array, ddof: float, is_absent: Array = None) -> Array:
    counts = _counts(fold, grad, is_absent)
    weights = over(grad + grad, (counts - number(ddof, grad)).clamp(min=0))
    # The centre is rounded at its own size. The mean of what is left makes up for it.
    centred = x - fold.centres(x.detach(), is_absent)
    if is_absent is None:
        offsets = fold.results("mean", centred)
    else:
        offsets = over(fold.results("sum", centred := cleared(centred, is_absent)), counts)
    return times(centred, fold.collect(weights)) - fold.collect(times(weights, offsets))


def _plain_std(fold: Fold, grad: Array, x: Array, ddof: float, is_absent: Array = None) -> Array:
    if is_absent is None:
        std = fold.results(ops.std(ddof=ddof), x)
    else:
        std = fold.results(ops.nanstd(ddof=ddof), x.masked_fill(is_absent, math.nan))
    std = fold.xp.where(_counts(fold, grad, is_absent) > number(max(ddof, 0), grad), std, 0)
    return _plain_var(fold, over(grad, std + std), x, ddof, is_absent)


_var, _std = homogeneous(2)(_plain_var), homogeneous(1)(_plain_std)


def _without_nan(
    rule: Callable[..., Array], fold: Fold, grad: Array, x: Array, ddof: float
) -> Array:
    is_absent = x.isnan()
    return cleared(rule(fold, grad, cleared(x, is_absent), ddof, is_absent), is_absent)


def _nanprod(fold: Fold, grad: Array, x: Array) -> Array:
    return cleared(_prod(fold, grad, x.masked_fill(x.isnan(), 1)), x.isnan())


def _logsumexp(fold: Fold, grad: Array, x: Array) -> Array:
    return fold.collect_shares(x, grad)


def _entropy(fold: Fold, grad: Array, x: Array) -> Array:
    if isinstance(fold, Reduction):
        rows, most = fold.sequences, _FAR if is_double(x.dtype) else 256
        x = rows.cleared(x, (grad == 0) & ~fold.results("max", x.detach()).isfinite())
        shares, surprises = rows.softmax(x), (-rows.softmax(x, is_log=True)).clamp(max=most)
        entropy = fold.collect(fold.results("sum", shares * surprises))
        return fold.collect(grad) * (shares * (surprises - entropy))
    # A result's slope is the element's share, times how much deeper it is than their mean. Depths
    # are taken from the running top, so that they are small wherever a share is not.
    unread, own = fold.unread(grad), x.dtype
    x, grad = doubled(cleared(x, unread & ~(x < math.inf))), doubled(grad)
    earlier = fold.before("max", x.detach()).clamp(min=fold.xp.finfo(x.dtype).min)
    top = fold.xp.maximum(earlier, x.detach())
    rise, depth = (top - earlier).clamp(max=_FAR), (top - x).clamp(max=_FAR)
    factors, terms = exp(-rise), exp(-depth)
    totals = fold.results("linear_recurrence", (factors, terms))
    carried = factors * rise * fold.before("linear_recurrence", (factors, terms))
    depths = fold.results("linear_recurrence", (factors, carried + terms * depth))
    weights = over(grad, totals)
    later = fold.collect_through(factors, weights)
    # What the later rises add to the element's depth, less the results' mean depths.
    raised = fold.sequences.shifted(factors * rise * later, not fold.reverse)
    steps = (
        fold.sequences.shifted(factors, not fold.reverse),
        raised - fold.at_ends(weights * over(depths, totals)),
    )
    rest = fold.sequences.scan("linear_recurrence", steps, False, not fold.reverse)
    return spared(terms * (depth * later + rest), unread).to(own)


@homogeneous(1)
def _euclidean_norm(fold: Fold, grad: Array, x: Array) -> Array:
    return times(x, fold.collect(over(grad, fold.results("vector_norm", x))))


def _vector_norm(fold: Fold, grad: Array, x: Array, order: float) -> Array:
    if order == 0:
        return grad.new_zeros(fold.sequences.shape)
    if order == 2:
        return _euclidean_norm(fold, grad, x)
    if order == 1:
        slopes = fold.collect(grad)
    elif math.isinf(order):
        slopes = fold.collect_best("argmax" if order > 0 else "argmin", magnitude(x), grad)
    else:
        x = fold.spared(x, grad) if order > 0 else cleared(x, fold.unread(grad) & x.isnan())
        slopes = _slopes_of_norm(fold, doubled(grad), doubled(x), order).to(grad.dtype)
    return times(finite_at(sign(x), slopes == 0) if x.is_complex() else sign(x), slopes)


def _slopes_of_norm(fold: Fold, grad: Array, x: Array, order: float) -> Array:
    """`(abs(x) / norm) ** (order - 1)`, from logarithms, in which nothing overflows."""
    scale = normalizer(x) if x.is_complex() else x.new_full((), 1)
    sizes = magnitude(times(x, scale))
    is_absent = sizes == 0
    if order < 0:
        grad = cleared(grad, fold.results("any", is_absent))  # Such a norm is 0.
        is_absent = is_absent | sizes.isinf()
    logs = order * (log(sizes.masked_fill(is_absent, 1)) - log(scale))
    slopes = fold.collect_powers(logs.masked_fill(is_absent, -math.inf), grad, 1 - 1 / order)
    return cleared(slopes, is_absent)


def _extreme(arg_op: str, fold: Fold, grad: Array, x: Array) -> Array:
    return fold.collect_best(arg_op, x, grad)


def _argmax_margin(fold: Fold, grad: Array, x: Array) -> Array:
    grad, x = grad.masked_fill(fold.counts(grad) < 2, 0), x.detach()
    return fold.collect_best("argmax", x, grad) - fold.collect_second(x, grad)


def _argmin_margin(fold: Fold, grad: Array, x: Array) -> Array:
    return _argmax_margin(fold, -grad, -x)


def _vecdot(fold: Fold, grad: Array, x: Any, y: Any, needed: Sequence[bool]) -> Any:
    collected = fold.collect(grad)
    of_x = times(collected.conj(), fold.spared(y, grad)) if needed[0] else None
    return of_x, times(collected, fold.spared(x, grad)) if needed[1] else None


def _linear_recurrence(fold: Fold, grad: Array, a: Array, b: Any, needed: Sequence[bool]) -> Any:
    recurrence, wide, of_a = Recurrence(fold, grad, a), double_type(a.dtype), None
    if needed[0]:
        earlier = fold.before("linear_recurrence", (a, b), wide)
        of_a = recurrence.of_gates(recurrence.of_states(wide), earlier, b, None)
    return of_a, recurrence.of_states() if needed[1] else None


# These get no arrays, which therefore need not be kept.
LINEAR: dict[str, Callable[..., Array]] = {"sum": _sum, "mean": _mean}

RULES: dict[str, Callable[..., Any]] = {
    "nansum": _nansum,
    "nanmean": _nanmean,
    "prod": _prod,
    "var": _var,
    "nanvar": functools.partial(_without_nan, _var),
    "nanstd": functools.partial(_without_nan, _std),
    "nanprod": _nanprod,
    "average": of_average,
    "std": _std,
    "logsumexp": _logsumexp,
    "entropy": _entropy,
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


# Real reductions along axes by these have a kernel for their gradient.
_HAVE_KERNELS = ("logsumexp", "entropy", "var")


@functools.lru_cache(256)
def of_outputs(op: Any) -> list[ops.Op]:
    """Whose rule each output takes. One that is named after an operator takes that one's."""
    return [
        ops.Op(field, member.parameter if _members.SIGNATURES[field].parameter else None)
        if field in _members.SIGNATURES
        else member
        for member in _members.builtins(op)
        for field in _members.SIGNATURES[member.name].fields or ("",)
    ]


def arrays_read(op: ops.Op, needed: Sequence[bool]) -> list[int]:
    """The positions of the arrays whose elements the rule reads, for the gradients `needed`."""
    if op.name == "vecdot":
        return [i for i in range(2) if needed[1 - i]]
    if op.name == "average":
        return [0, 1]
    if op.name == "linear_recurrence":
        return [0, 1] if needed[0] else [0]
    return [0] if op.name in RULES and (op.name, op.parameter) != ("vector_norm", 0) else []


def as_gates(a: Array, result: Any, shape: Sequence[int]) -> Array:
    """Those of a recurrence are never narrowed."""
    return as_folded(a, namespace_of(a).promote_types(a.dtype, working_type(result)), shape)


def _arguments(
    fold: Fold, op: ops.Op, grad: Array, arrays: Sequence[Array], needed: Sequence[bool]
) -> list[Any]:
    """What a rule gets after the gradient. An array that it does not read is None."""
    folded: list[Any] = [None] * len(arrays)
    for i in arrays_read(op, needed):
        cast = as_gates if (op.name, i) == ("linear_recurrence", 0) else as_folded
        folded[i] = cast(arrays[i], grad.dtype, fold.sequences.shape)
    if op.parameter is not None:
        folded.append(op.parameter)
    return [*folded, needed] if len(arrays) == 2 else folded


def _by_rule(
    fold: Fold,
    op: ops.Op,
    grad: Array,
    arrays: Sequence[Array],
    needed: Sequence[bool],
    is_alone: bool,
) -> Any:
    """A gradient that is not alone stays in the working type, to be rounded once."""

    def in_steps() -> Any:
        return RULES[op.name](fold, widened(grad), *_arguments(fold, op, grad, arrays, needed))

    x, rows = arrays[0], fold.sequences
    if not _is_dense(fold) or op.name not in _HAVE_KERNELS or x.is_complex():
        return in_steps()
    dtype = x.dtype if is_alone else working_type(grad.dtype)
    return by_kernel(op.name, x, grad, rows.axes, dtype, in_steps, ddof=op.parameter)


def of_fold(
    fold: Fold,
    members: Sequence[tuple[ops.Op, Array | None]],
    arrays: Sequence[Array],
    needed: Sequence[bool],
) -> list[Array | None]:
    """The gradient of each array, from each operator and the gradient of its inexact result."""
    totals: list[Array | None] = [None] * len(arrays)
    is_alone = sum([grad is not None for _, grad in members]) == 1
    for op, grad in members:
        if grad is None:
            continue
        if op.name in LINEAR:
            parts: Any = LINEAR[op.name](fold, widened(grad))
        elif 0 in fold.sequences.shape:
            parts = tuple(fold.collect(grad) * x for x in arrays)
        elif op.name in RULES:
            parts = _by_rule(fold, op, grad, arrays, needed, is_alone)
        else:
            raise NotImplementedError(f"monofold's {op.name} has no gradient: detach its input")
        for i, part in enumerate(parts if isinstance(parts, tuple) else (parts,)):
            part = part if part is None or op.name in LINEAR else fold.sequences.kept(part)
            totals[i] = part if (total := totals[i]) is None else total + part
    pairs = zip(totals, arrays, needed, strict=True)
    return [fitted(total, x) if wanted else None for total, x, wanted in pairs]


def of_softmax(
    sequences: Sequences, grad: Array, x: Array, results: Sequence[Array], is_log: bool
) -> Array:
    """From the result, or from `x` where that was rounded to 16 bits and so is not kept."""
    if not isinstance(sequences, AlongAxes):
        return fitted(_of_softmax_in_steps(sequences, grad, x, results, is_log), x)
    function = "log_softmax" if is_log else "softmax_of_result" if results else "softmax"
    in_steps = functools.partial(_of_softmax_in_steps, sequences, grad, x, results, is_log)
    source = results[0] if results else x
    return by_kernel(function, source, grad, sequences.axes, x.dtype, in_steps).to(x.dtype)


def _of_softmax_in_steps(
    sequences: Sequences, grad: Array, x: Array, results: Sequence[Array], is_log: bool
) -> Array:
    source = widened(results[0]) if results else as_folded(x, grad.dtype, x.shape)
    shares, grad = source if results and not is_log else sequences.softmax(source), widened(grad)
    if not is_nowhere(is_unused := sequences.reduce("vector_norm", grad.detach()) == 0):
        shares = spared(shares, sequences.spread(is_unused))
    if is_log:
        own = grad - shares * sequences.spread(sequences.reduce("sum", grad))
    else:
        own = shares * (grad - sequences.spread(sequences.reduce("vecdot", (grad, shares))))
    return sequences.kept(own)
