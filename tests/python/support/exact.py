"""The running results of a sequence, to 80 digits and with an exponent of any size.

Each function gives a pair for each element: the true result, and the size that rounding errors go
by, which is larger where terms cancel. A number is a list of its real and any imaginary part.
"""

import decimal
import itertools
from decimal import Decimal

import numpy as np

from support.dtypes import finfo, is_complex

CONTEXT = decimal.Context(80, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, traps=[])
NAN, ZERO, ONE = Decimal("nan"), Decimal(0), Decimal(1)


def numbers(row):
    parts = [row.real, row.imag] if is_complex(row.dtype) else [row]
    return [
        [*map(CONTEXT.create_decimal, x)] for x in np.stack(parts, -1).astype(np.float64).tolist()
    ]


def size(x):
    return abs(x[0]) if len(x) == 1 else (x[0] * x[0] + x[1] * x[1]).sqrt()


def is_nan(x):
    return any(part.is_nan() for part in x)


def plus(a, b):
    return [x + y for x, y in zip(a, b, strict=True)]


def times(a, b):
    if len(a) == 1:
        return [a[0] * b[0]]
    return [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]


def sum(row):
    return zip(itertools.accumulate(row, plus), itertools.accumulate(map(size, row)), strict=True)


def nansum(row):
    return sum([[ZERO] * len(x) if is_nan(x) else x for x in row])


def divided(sums, counts):
    for (total, terms), count in zip(sums, counts, strict=True):
        yield [part / count for part in total], terms / count


def mean(row):
    return divided(sum(row), range(1, len(row) + 1))


def nanmean(row):
    return divided(nansum(row), itertools.accumulate(int(not is_nan(x)) for x in row))


def by_itself(results):
    return ((x, size(x)) for x in results)


def prod(row):
    return by_itself(itertools.accumulate(row, times))


def nanprod(row):
    return prod([[Decimal(1), ZERO][: len(x)] if is_nan(x) else x for x in row])


def var(row, ddof=0):
    """Distances from the first element leave enough digits for the textbook's formula."""
    moved = [plus(x, [-part for part in row[0]]) for x in row]
    sums = zip(sum(moved), itertools.accumulate(size(x) ** 2 for x in moved), strict=True)
    return by_itself(
        [(squares - size(total) ** 2 / count) / max(count - ddof, 0)]
        for count, ((total, _), squares) in enumerate(sums, 1)
    )


def nanvar(row, ddof=0):
    present = [x for x in row if not is_nan(x)]
    results = [([NAN], NAN), *var(present, ddof)]
    return [results[count] for count in itertools.accumulate(int(not is_nan(x)) for x in row)]


def std(row, ddof=0):
    return by_itself([x[0].sqrt()] for x, _ in var(row, ddof))


def nanstd(row, ddof=0):
    return by_itself([x[0].sqrt()] for x, _ in nanvar(row, ddof))


def vector_norm(row, ord=2):
    with decimal.localcontext(prec=30):
        totals = itertools.accumulate((+size(x)) ** Decimal(ord) for x in row)
        return [*by_itself([total ** (1 / Decimal(ord))] for total in totals)]


def logsumexp(row):
    """An error is relative to the largest element, or else absolute."""
    largest, total = Decimal("-inf"), ZERO
    for (x,) in row:
        if x.is_nan() or largest.is_nan():
            largest = NAN
        elif x > largest:
            largest, total = x, total * (largest - x).exp() + 1
        elif x.is_finite():
            total += (x - largest).exp()
        yield [largest + total.ln() if largest.is_finite() else largest], abs(largest) + 1


def entropy(row):
    """A gap is rounded, which a small share magnifies. One that is too small counts as 0."""
    largest, rest, gaps = Decimal("-inf"), ZERO, ZERO
    for (x,) in row:
        if x.is_nan() or largest.is_nan() or x == Decimal("inf"):
            largest = NAN
        elif x.is_finite() and largest.is_infinite():
            largest = x
        elif x.is_finite():
            gap = abs(largest - x)
            weight = (-gap).exp()
            if x > largest:
                largest, rest, gaps = x, weight * (1 + rest), weight * (gaps + gap * (1 + rest))
            else:
                rest, gaps = rest + weight, gaps + weight * gap
        nats = (1 + rest).ln() + gaps / (1 + rest)
        reach = nats * (1 + abs(nats.ln())) + Decimal("1e-28") if nats else Decimal("1e-28")
        yield [nats if largest.is_finite() else NAN], reach


def vecdot(first, second):
    pairs = zip(first, second, strict=True)
    return sum([times([x[0], *(-part for part in x[1:])], y) for x, y in pairs])


def linear_recurrence(gates, terms):
    state, reach = terms[0], size(terms[0])
    yield state, reach
    for a, b in zip(gates[1:], terms[1:], strict=True):
        state, reach = plus(times(a, state), b), size(a) * reach + size(b)
        yield state, reach


def is_close(actual, true, error, dtype):
    """Within the error and a rounding. Past the type's range, that takes in the infinity."""
    info = finfo(dtype)
    if not true.is_finite():
        return actual.is_nan() if true.is_nan() else actual == true
    error += abs(true) * Decimal(float(info.eps)) + 4 * Decimal(float(info.smallest_subnormal))
    if actual.is_infinite():
        return true * ONE.copy_sign(actual) + error > Decimal(float(info.max))
    return not actual.is_nan() and (error.is_nan() or abs(actual - true) <= error)
