"""The scans of docs/scans.md, bit for bit: each right run takes in the total of the left one."""

import numpy as np

from support import exponentials, operators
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
    return operators.unsplit(scan_states([x, np.zeros(x.shape, np.int64)], operators.multiply))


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


def linear_recurrence(a, b, axis=None, *, initial=None, **options):
    """`a` and `initial` have the type of `b`, or are numbers."""
    dtype = sum_type(b.dtype)
    b = widened(b.astype(dtype))

    def carry(factor, x):
        return np.where(x == 0, x, operators.times(factor, x))

    def combine(earlier, later):
        return carry(later[0], earlier[0]), carry(later[0], earlier[1]) + later[1]

    def inclusive(factors, terms):
        if initial is not None:
            terms[..., :1] += carry(factors[..., :1], np.asarray(initial, b.dtype)[..., None])
        return scan_states([factors, terms], combine)[1]

    arrays = np.broadcast_arrays(np.asarray(a, b.dtype), b)
    return with_options(
        inclusive, arrays, axis, 0 if initial is None else initial, dtype, **options
    )
