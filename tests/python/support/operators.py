"""The reductions of docs/operators.md, bit for bit, from its formulas."""

import functools

import numpy as np

from support import definition, exponentials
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
mean = reduction(inexact_type)(lambda rows: quotient(add(rows), rows.shape[1]))
nanmean = reduction(inexact_type)(
    lambda rows: quotient(add(without_nans(rows)), (~np.isnan(rows)).sum(axis=1))
)


def magnitude(x):
    if not is_complex(x.dtype):
        return abs(x)
    large, small = np.maximum(abs(x.real), abs(x.imag)), np.minimum(abs(x.real), abs(x.imag))
    ratio = small / large
    return np.where((large > 0) & np.isfinite(large), large * np.sqrt(1 + ratio * ratio), large)


def split(x):
    """A fraction, whose larger part is of size 1 to 2, and an exponent."""
    size = functools.reduce(np.maximum, map(abs, parts(x)))
    exponent = np.where(np.isfinite(size) & (size > 0), np.frexp(size)[1] - 1, 0).astype(np.int64)
    return by_parts(lambda part: np.ldexp(part, -exponent), x), exponent


def unsplit(state):
    return by_parts(lambda part: np.ldexp(part, state[1]), state[0])


def multiply(earlier, later):
    (a, a_exponent), (b, b_exponent) = split(earlier[0]), split(later[0])
    return times(a, b), earlier[1] + later[1] + a_exponent + b_exponent


@reduction(sum_type)
def prod(rows):
    if not is_inexact(rows.dtype) or rows.shape[1] == 0:
        return rows.prod(axis=1, dtype=rows.dtype)
    return unsplit(fold([rows, np.zeros(rows.shape, np.int64)], multiply))


def variance(rows, ddof=0):
    def combine(earlier, later):
        (first, offset, count, squares), (their_first, their_offset, theirs, more) = earlier, later
        share = theirs / (count + theirs)
        gap = (their_first - first) - (offset - their_offset)
        weighted = by_parts(lambda part: part * (count * share * 64), gap)
        moved = offset + by_parts(lambda part: part * share, gap)
        return first, moved, count + theirs, (squares + more) + inner(weighted, gap)

    divisor = np.maximum(np.float64(rows.shape[1]) - ddof, 0)
    ones = np.ones_like(rows.real)
    if rows.shape[1] == 0:
        return quotient(add(ones), divisor)
    state = [by_parts(lambda part: part / 8, rows), np.zeros_like(rows), ones, 0 * ones]
    squares = fold(state, combine)[3]
    return np.where(np.isfinite(rows).all(axis=1), quotient(squares, divisor), np.nan)


var = reduction(real_type)(variance)
std = reduction(real_type)(lambda rows, ddof=0: np.sqrt(variance(rows, ddof)))


@reduction(real_type)
def vector_norm(rows, ord=2):
    if ord == 2:
        return np.sqrt(add(inner(rows, rows)))
    if ord == 0:
        return (rows != 0).sum(axis=1).astype(rows.real.dtype)
    sizes = magnitude(rows)
    if ord == 1:
        return add(sizes)
    if np.isinf(ord):
        return sizes.max(axis=1, initial=0) if ord > 0 else sizes.min(axis=1)
    exp, log = exponentials.exp, exponentials.log
    return exp(log(add(exp(ord * log(sizes.astype(np.float64))))) / ord)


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
