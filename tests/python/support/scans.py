"""The scans of docs/scans.md, bit for bit: each right run takes in the total of the left one."""

import numpy as np

from support import exponentials, operators, scaled
from support.definition import finished, sum_type, widened, widths_below
from support.dtypes import is_float, is_inexact


def scan_states(state, combine):
    """A state is a list of arrays, whose last axis is scanned."""
    state = [np.array(part) for part in state]
    positions = np.arange(state[0].shape[-1])
    for width in widths_below(len(positions)):
        right = positions[positions & width != 0]
        totals = [part[..., (right & -width) - 1] for part in state]
        combined = combine(totals, [part[..., right] for part in state])
        for part, value in zip(state, combined, strict=True):
            part[..., right] = value
    return state


@np.errstate(all="ignore")
def with_options(
    inclusive, arrays, axis, empty, dtype, *, exclusive=False, reverse=False, include_initial=False
):
    """`inclusive` scans the last axis of widened arrays. `empty` is the result of no elements."""
    step = -1 if reverse else 1
    result = inclusive(*(np.moveaxis(widened(x), axis or 0, -1)[..., ::step] for x in arrays))
    if exclusive or include_initial:
        first = np.broadcast_to(np.asarray(empty, result.dtype)[..., None], (*result.shape[:-1], 1))
        result = np.concatenate([first, result], axis=-1)[..., : -1 if exclusive else None]
    return finished(np.moveaxis(result[..., ::step], -1, axis or 0), dtype)


def scan(default_type, empty):
    def decorate(inclusive):
        @np.errstate(all="ignore")
        def function(x, axis=None, *, dtype=None, **options):
            dtype = np.dtype(dtype or default_type(x.dtype))
            return with_options(inclusive, [x.astype(dtype)], axis, empty(dtype), dtype, **options)

        return function

    return decorate


@scan(sum_type, lambda dtype: 0)
def cumsum(x):
    # Zeros after the end only round the length up: no element depends on a later one.
    length, widths = x.shape[-1], widths_below(x.shape[-1])
    prefixes = np.zeros((*x.shape[:-1], 1 << len(widths)), x.dtype)
    prefixes[..., :length] = x
    for width in widths:
        runs = prefixes.reshape(-1, 2, width)
        runs[:, 1] += runs[:, 0, -1:]
    return prefixes[..., :length]


@scan(sum_type, lambda dtype: 1)
def cumprod(x):
    if not is_inexact(x.dtype):
        return x.cumprod(axis=-1, dtype=x.dtype)
    return scaled.value(scan_states(scaled.doubled(x), scaled.multiply), x.dtype)


@scan(operators.inexact_type, lambda dtype: -np.inf)
def logcumsumexp(x):
    return exponentials.finish(scan_states(exponentials.lift(x), exponentials.combine))


def limits(dtype):
    if is_float(dtype):
        return -np.inf, np.inf
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def running_extreme(pick, winning_zero):
    def inclusive(x):
        best = pick.accumulate(x, axis=-1)
        if not is_float(x.dtype):
            return best
        wins = np.logical_or.accumulate((x == 0) & (np.signbit(x) == np.signbit(winning_zero)), -1)
        return np.where(best == 0, np.where(wins, winning_zero, -winning_zero), best)

    return inclusive


cumulative_max = scan(np.dtype, lambda dtype: limits(dtype)[0])(running_extreme(np.maximum, 0.0))
cumulative_min = scan(np.dtype, lambda dtype: limits(dtype)[1])(running_extreme(np.minimum, -0.0))


def wrapping_recurrence(gates, terms, initial):
    def combine(earlier, later):
        return later[0] * earlier[0], later[0] * earlier[1] + later[1]

    if initial is not None:
        terms[..., :1] += gates[..., :1] * initial
    return scan_states([gates, terms], combine)[1]


def scaled_recurrence(gates, terms, initial):
    """A state is a wide factor, a wide term, and whether that is a NaN which waits."""

    def lift(a, b):
        wide = scaled.of(b.astype(np.result_type(b, np.float64)))
        return [*scaled.doubled(a, like=b), *wide, np.zeros(b.shape, bool)]

    def combine(earlier, later):
        factor, waits = scaled.rounded(later[:term]), later[-1]
        factors = scaled.multiply(earlier[:term], later[:term])
        total = scaled.multiply_add(factor, earlier[term:-1], later[term:-1])
        if len(total) == 2:
            is_settled = np.isnan(later[term]) & ~later[-1]
            has_met = (earlier[term] == 0) & np.isinf(later[term]) & ~np.isnan(factor[0])
            total[0] = np.where(has_met, later[term], total[0])
            waits = np.isnan(total[0]) & ~is_settled & ((earlier[term] == 0) | earlier[-1])
            total[0] = np.where(later[-1] & ~waits, factor[0] * earlier[term], total[0])
            is_cut = ~np.isfinite(total[0]) & (earlier[0] == 0)
            factors = [np.where(is_cut, *pair) for pair in zip(earlier, factors, strict=False)]
            waits &= ~is_cut
        return [*factors, *total, waits]

    states = lift(gates, terms)
    term = len(scaled.doubled(gates, like=terms))
    if initial is not None:
        first = [part[..., :1] for part in states]
        start = lift(np.ones_like(gates[..., :1]), np.broadcast_to(initial, first[0].shape))
        for part, value in zip(first, combine(start, first), strict=True):
            part[...] = value
    results = scaled.value(scan_states(states, combine)[term:-1], terms.dtype)
    return operators.by_parts(lambda part: part + 0, results)


def linear_recurrence(a, b, axis=None, *, initial=None, dtype=None, **options):
    """`a` and `initial` are arrays that do not widen `b`, or numbers."""
    dtype = np.dtype(dtype or sum_type(b.dtype))
    b = widened(b.astype(dtype))
    start = None if initial is None else np.asarray(initial, b.dtype)[..., None]
    scanned = scaled_recurrence if is_inexact(dtype) else wrapping_recurrence
    gates = np.asarray(a, np.result_type(b, np.float64) if is_inexact(dtype) else dtype)
    return with_options(
        lambda gates, terms: scanned(gates, terms, start),
        np.broadcast_arrays(gates, b),
        axis,
        0 if initial is None else initial,
        dtype,
        **options,
    )


def nancumsum(x, *arguments, **options):
    return cumsum(np.where(x != x, x.dtype.type(0), x), *arguments, **options)


cumulative_sum, cumulative_prod = cumsum, cumprod
