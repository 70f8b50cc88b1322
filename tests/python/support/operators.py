"""The reductions, bit for bit, from docs/formulas.md."""

import functools

import numpy as np

from support import definition, exponentials, scaled
from support.definition import as_rows, finished, sum_type, widened, widths_below
from support.dtypes import from_parts, is_complex, is_inexact


def fold(state, combine):
    """A state is a list of arrays, with a row for each result and an element in each column."""
    state = [np.array(part) for part in state]
    length = state[0].shape[1]
    for width in widths_below(length):
        left = [part[:, : length - width : 2 * width] for part in state]
        right = [part[:, width :: 2 * width] for part in state]
        for part, value in zip(left, combine(left, right), strict=True):
            part[...] = value
    return [part[:, 0] for part in state]


def add(rows):
    return definition.sum(rows, axis=1, dtype=rows.dtype)


def parts(x):
    return (x.real, x.imag) if is_complex(x.dtype) else (x,)


def by_parts(function, *arrays):
    """NumPy may fuse a complex product, and makes a real factor complex first."""
    results = [function(*each) for each in zip(*map(parts, arrays), strict=True)]
    return from_parts(*results) if len(results) == 2 else results[0]


def times(a, b):
    if not is_complex(a.dtype):
        return a * b
    return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def inner(a, b):
    return functools.reduce(np.add, map(np.multiply, parts(a), parts(b)))


def quotient(x, divisor):
    return by_parts(lambda part: (part.astype(np.float64) / divisor).astype(part.dtype), x)


def inexact_type(dtype):
    return np.dtype(dtype if is_inexact(dtype) else np.float64)


def real_type(dtype):
    return np.finfo(dtype).dtype if is_complex(dtype) else inexact_type(dtype)


def reduction(default_type):
    """Makes a reduction of a function from widened rows to one wide result for each."""

    def decorate(of_rows):
        @np.errstate(all="ignore")
        def reduce(x, axis=None, *, keepdims=False, dtype=None, **parameters):
            dtype = np.dtype(dtype or default_type(x.dtype))
            cast = np.result_type(dtype, np.complex64) if is_complex(x.dtype) else dtype
            rows, shape = as_rows(widened(x.astype(cast)), axis, keepdims)
            return finished(of_rows(rows, **parameters), dtype).reshape(shape)

        return reduce

    return decorate


def without_nans(rows):
    return np.where(np.isnan(rows), rows.dtype.type(0), rows)


nansum = reduction(sum_type)(lambda rows: add(without_nans(rows)))


def mean_of(rows, counts):
    """Of a sum whose exponent has no limit."""

    def of_part(part):
        plain = add(part)
        if np.isfinite(plain).all():
            return quotient(plain, counts)
        fraction, exponent = fold(scaled.of(part), scaled.add)
        total, largest = np.ldexp(fraction, exponent), np.finfo(part.dtype).max
        rescued = np.clip(np.ldexp(quotient(fraction, counts), exponent), -largest, largest)
        is_plain = np.isfinite(total) | ~np.isfinite(fraction)
        return np.where(is_plain, quotient(total, counts), rescued)

    return by_parts(of_part, rows)


mean = reduction(inexact_type)(lambda rows: mean_of(rows, rows.shape[1]))
nanmean = reduction(inexact_type)(
    lambda rows: mean_of(without_nans(rows), (~np.isnan(rows)).sum(axis=1))
)


def magnitude(x):
    if not is_complex(x.dtype):
        return abs(x)
    large, small = np.maximum(abs(x.real), abs(x.imag)), np.minimum(abs(x.real), abs(x.imag))
    ratio = small / large
    return np.where((large > 0) & np.isfinite(large), large * np.sqrt(1 + ratio * ratio), large)


@reduction(sum_type)
def prod(rows):
    if not is_inexact(rows.dtype) or rows.shape[1] == 0:
        return rows.prod(axis=1, dtype=rows.dtype)
    return scaled.value(fold(scaled.doubled(rows), scaled.multiply), rows.dtype)


def shifted(x, steps):
    """Each step is a multiplication by 2^95 in float32, and by 2^767 in float64."""
    shift = 3 * (np.finfo(x.dtype).maxexp - 1) // 4
    for _ in range(abs(steps)):
        x = by_parts(lambda part: np.ldexp(part, shift if steps > 0 else -shift), x)
    return x


def has_underflowed(total, count):
    return total < np.finfo(total.dtype).tiny * total.dtype.type(count)


def shrunk(total, rescaled):
    return np.where(total < np.inf, shifted(total, -2), rescaled)


def merge_moments(earlier, later, steps=0):
    """`steps` shifts the gap whose square is added."""
    (first, offset, count, squares), (their_first, their_offset, theirs, more) = earlier, later
    share = theirs / (count + theirs)
    gap = (their_first - first) - (offset - their_offset)
    moved, gap = offset + by_parts(lambda part: part * share, gap), shifted(gap, steps)
    weighted = by_parts(lambda part: part * (count * share), gap)
    return first, moved, count + theirs, (squares + more) + inner(weighted, gap)


def squared_deviations(rows, absent=False):
    """Their plain sum, and the rescaled one. Both are NaN unless the elements are finite."""

    def small(state):
        first, offset, count, squares, rescaled = state
        offset = np.where(squares < np.inf, shifted(offset, -1), offset)
        return shifted(first, -1), offset, count, shrunk(squares, rescaled)

    def combine(earlier, later):
        first, offset, count, squares = merge_moments(earlier[:4], later[:4])
        enlarged = merge_moments(*([*each[:3], each[4]] for each in (earlier, later)), 1)[3]
        _, small_offset, _, small_squares = merge_moments(small(earlier), small(later))
        fits = squares < np.inf
        offset, squares = np.where(fits, offset, small_offset), np.where(fits, squares, np.inf)
        both = first, offset, count, squares, np.where(fits, enlarged, small_squares)
        return [
            np.where(later[2] == 0, left, np.where(earlier[2] == 0, right, merged))
            for left, right, merged in zip(earlier, later, both, strict=True)
        ]

    ones = np.ones_like(rows.real)
    if rows.shape[1] == 0:
        return add(ones), add(ones)
    sums = fold([rows, np.zeros_like(rows), ones - absent, 0 * ones, 0 * ones], combine)[3:]
    return [np.where((np.isfinite(rows) | absent).all(axis=1), each, np.nan) for each in sums]


def freedom(count, ddof):
    return np.maximum(np.float64(count) - ddof, 0)


def variance_of(rows, absent, ddof):
    plain, rescaled = squared_deviations(rows, absent)
    divisor = freedom((~absent).sum(axis=1), ddof)
    rescued = shifted(quotient(rescaled, divisor), 2)
    return np.where(plain == np.inf, rescued, quotient(plain, divisor))


var = reduction(real_type)(lambda rows, ddof=0: variance_of(rows, np.zeros(rows.shape, bool), ddof))
nanvar = reduction(real_type)(lambda rows, ddof=0: variance_of(rows, np.isnan(rows), ddof))


def var_mean(x, axis=None, *, keepdims=False, dtype=None, ddof=0):
    of_mean = np.result_type(dtype, np.complex64) if dtype and is_complex(x.dtype) else dtype
    return (
        var(x, axis, keepdims=keepdims, dtype=dtype, ddof=ddof),
        mean(x, axis, keepdims=keepdims, dtype=of_mean),
    )


def deviation_of(rows, absent, ddof):
    counts = (~absent).sum(axis=1)
    (plain, rescaled), divisor = squared_deviations(rows, absent), freedom(counts, ddof)
    variance = quotient(plain, divisor)
    large = shifted(np.sqrt(quotient(shrunk(plain, rescaled), divisor)), 1)
    small = shifted(np.sqrt(quotient(rescaled, divisor)), -1)
    usual = np.where((variance == np.inf) & (divisor > 0), large, np.sqrt(variance))
    return np.where(has_underflowed(plain, counts), small, usual)


std = reduction(real_type)(
    lambda rows, ddof=0: deviation_of(rows, np.zeros(rows.shape, bool), ddof)
)
nanstd = reduction(real_type)(lambda rows, ddof=0: deviation_of(rows, np.isnan(rows), ddof))


def nanprod(x, *arguments, **options):
    return prod(np.where(x != x, x.dtype.type(1), x), *arguments, **options)


def count_nonzero(x, axis=None, *, keepdims=False):
    return (widened(x) != 0).sum(axis, keepdims=keepdims, dtype=np.int64)


@np.errstate(all="ignore")
def average(x, axis=None, *, weights):
    """Of real numbers."""
    dtype = inexact_type(x.dtype)
    (x, shape), (weights, _) = (
        as_rows(widened(each.astype(dtype)).astype("float64"), axis, False)
        for each in np.broadcast_arrays(x, weights)
    )
    (a, p), (b, q) = scaled.of(x), scaled.of(weights)
    fraction, more = np.frexp(a * b)
    terms, total = fold((fraction, p + q + more), scaled.add), fold((b, q), scaled.add)
    result = np.ldexp(terms[0] / total[0], np.clip(terms[1] - total[1], -9999, 9999))
    return finished(result.astype(widened(np.zeros(0, dtype)).dtype), dtype).reshape(shape)


def euclidean_norm(rows):
    def combine(earlier, later):
        total = earlier[0] + later[0]
        return total, np.where(
            total < np.inf, earlier[1] + later[1], shrunk(*earlier) + shrunk(*later)
        )

    squares = inner(rows, rows)
    if rows.shape[1] == 0:
        return add(squares)
    roots = np.where(squares < np.inf, shifted(rows, 1), shifted(rows, -1))
    plain, rescaled = fold([squares, inner(roots, roots)], combine)
    usual = np.where(plain < np.inf, np.sqrt(plain), shifted(np.sqrt(rescaled), 1))
    return np.where(has_underflowed(plain, rows.shape[1]), shifted(np.sqrt(rescaled), -1), usual)


def power_norm(rows, order):
    exp, log = exponentials.exp, exponentials.log
    leading = np.maximum if order > 0 else np.minimum

    def is_in_range(total):
        return (total >= 2.0**-960) & (total < np.inf)

    def in_units_of(leader, total, own_leader, relative):
        own = np.where(is_in_range(total), total / exp(order * log(own_leader)), relative)
        ratio = np.minimum(own_leader, leader) / np.maximum(own_leader, leader)
        return np.where(own_leader == leader, own, own * exp(abs(order) * log(ratio)))

    def combine(earlier, later):
        total, leader = earlier[0] + later[0], leading(earlier[1], later[1])
        return total, leader, in_units_of(leader, *earlier) + in_units_of(leader, *later)

    sizes, factors = magnitude(rows), np.ones(rows.shape)
    if is_complex(rows.dtype) and abs(order) < 1000:
        large = np.maximum(abs(rows.real), abs(rows.imag))
        is_normal = (sizes >= np.finfo(rows.dtype).tiny) & (sizes < np.inf)
        is_split = ~is_normal & (large > 0) & (large < np.inf)
        factors = np.where(is_split, magnitude(by_parts(lambda part: part / large, rows)), factors)
        sizes = np.where(is_split, large, sizes)
    sizes, relatives = sizes.astype(np.float64), exp(order * log(factors))
    powers = exp(order * log(sizes)) * relatives
    plain = add(powers)
    is_lost = has_underflowed(plain, sizes.shape[1]) | (plain == np.inf)
    if not is_lost.any():
        return exp(log(plain) / order)
    _, leader, relative = fold([powers, sizes, relatives], combine)
    rescued = np.where(
        (leader == 0) | (leader == np.inf), leader, leader * exp(log(relative) / order)
    )
    return np.where(is_lost, rescued, exp(log(plain) / order))


@reduction(real_type)
def vector_norm(rows, ord=2):
    if ord == 2:
        return euclidean_norm(rows)
    if ord == 0:
        return (rows != 0).sum(axis=1).astype(rows.real.dtype)
    sizes = magnitude(rows)
    if ord == 1:
        return add(sizes)
    if np.isinf(ord):
        return sizes.max(axis=1, initial=0) if ord > 0 else sizes.min(axis=1)
    return power_norm(rows, ord)


@np.errstate(all="ignore")
def vecdot(x, y, axis=-1):
    dtype = np.result_type(x, y)
    x, y = np.broadcast_arrays(*(np.moveaxis(widened(a.astype(dtype)), axis, -1) for a in (x, y)))
    products = times(x.conj(), y)
    return finished(definition.sum(products, axis=-1, dtype=products.dtype), dtype)


def best_of(pick, rows, **options):
    """At a signalling NaN, NumPy's fmax may forget what it has found."""
    if is_inexact(rows.dtype):
        rows = np.where(np.isnan(rows), rows.dtype.type(np.nan), rows)
    return pick.reduce(rows, axis=1, **options)


def extreme(pick, winning_zero):
    def of_rows(rows):
        best = best_of(pick, rows)
        if not is_inexact(rows.dtype):
            return best
        wins = ((rows == 0) & (np.signbit(rows) == np.signbit(winning_zero))).any(axis=1)
        return np.where(best == 0, np.where(wins, winning_zero, -winning_zero), best)

    return reduction(np.dtype)(of_rows)


max, min = extreme(np.maximum, 0.0), extreme(np.minimum, -0.0)
nanmax, nanmin = extreme(np.fmax, 0.0), extreme(np.fmin, -0.0)


def first_place(pick):
    @np.errstate(all="ignore")
    def reduce(x, axis=None, *, keepdims=False):
        rows, shape = as_rows(widened(x), axis, keepdims)
        attains = rows == best_of(pick, rows, keepdims=True)
        return np.where(attains.any(axis=1), attains.argmax(axis=1), -1).reshape(shape)

    return reduce


nanargmax, nanargmin = first_place(np.fmax), first_place(np.fmin)


def any(x, axis=None, *, keepdims=False):
    return np.any(widened(x) != 0, axis, keepdims=keepdims)


def all(x, axis=None, *, keepdims=False):
    return np.all(widened(x) != 0, axis, keepdims=keepdims)
