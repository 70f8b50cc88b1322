"""Gradients of one result, by the textbook, to 160 bits and with an exponent of any size.

A function gets the elements that the result reads. For each it gives the gradient, and the size
that rounding errors go by, which is larger where terms cancel. None stands for no gradient at all,
as for a tie or a NaN. Complex gradients are conjugates, as in PyTorch.
"""

import functools

import mpmath

mp = mpmath.mp.clone()
mp.prec = 160


def of_finite(function):
    @functools.wraps(function)
    def checked(*rows, **options):
        is_finite = all(mp.isfinite(x) for row in rows for x in row)
        return function(*rows, **options) if is_finite else None

    return checked


def by_itself(slopes):
    return [(slope, abs(slope)) for slope in slopes]


def sum(row):
    return by_itself([1] * len(row))


def mean(row):
    return by_itself([mp.one / len(row)] * len(row))


def nansum(row):
    return by_itself([int(not mp.isnan(x)) for x in row])


def nanmean(row):
    count = mp.fsum(not mp.isnan(x) for x in row)
    return by_itself([0 if mp.isnan(x) else 1 / count for x in row])


@of_finite
def prod(row):
    return by_itself([mp.conj(mp.fprod(row[:i] + row[i + 1 :])) for i in range(len(row))])


def deviations(row):
    moved = [x - row[0] for x in row]
    centre = mp.fsum(moved) / len(row)
    return [x - centre for x in moved]


def along(distances, weight):
    size = abs(weight) * max(map(abs, distances))
    return [(weight * each, size) for each in distances]


@of_finite
def var(row, ddof=0):
    return along(deviations(row), 2 / mp.mpf(len(row) - ddof) if len(row) > ddof else 0)


def of_present(function, row):
    present = [x for x in row if not mp.isnan(x)]
    if (gradients := function(present) if present else []) is None:
        return None
    rest = iter(gradients)
    return [(0, 0) if mp.isnan(x) else next(rest) for x in row]


@of_finite
def std(row):
    distances = deviations(row)
    norm = mp.norm(distances)
    return along(distances, norm and 1 / (norm * mp.sqrt(len(row))))


@of_finite
def vector_norm(row, ord, rounded=lambda size: size):
    sizes = [abs(x) for x in row]
    if mp.isinf(ord):
        ranked = sorted(sizes, reverse=ord > 0)
        if len(row) > 1 and rounded(ranked[0]) == rounded(ranked[1]):
            return None
        return by_itself([mp.sign(x) * (abs(x) == ranked[0]) for x in row])
    if not any(sizes) or (ord < 0 and not all(sizes)):
        return by_itself([0] * len(row))
    norm = mp.fsum(size**ord for size in sizes) ** (mp.one / ord)
    return by_itself([x and mp.sign(x) * (abs(x) / norm) ** (ord - 1) for x in row])


def softmax(row):
    if not all(x < mp.inf for x in row):
        return None
    terms = [0 if x == -mp.inf or x - max(row) < -1e5 else mp.exp(x - max(row)) for x in row]
    total = mp.fsum(terms)
    return [term and term / total for term in terms]


def logsumexp(row):
    """A distance from the top is rounded, which a small share magnifies."""
    shares = softmax(row)
    return shares and [(share, share and share * (1 - mp.log(share))) for share in shares]


def entropy(row):
    if not (shares := softmax(row)) or not any(shares):
        return None
    surprises = [share and -mp.log(share) for share in shares]
    mean = mp.fdot(shares, surprises)
    pairs = zip(shares, surprises, strict=True)
    return [(share * (own - mean), share * (1 + own) * (1 + own + mean)) for share, own in pairs]


def average(row, weights):
    """Those of the elements, and then those of the weights."""
    if not all(map(mp.isfinite, row + weights)) or not (total := mp.fsum(weights)):
        return None, None
    doubt = mp.fsum(map(abs, weights)) / abs(total)
    mean, size = mp.fdot(row, weights) / total, mp.fdot(map(abs, row), map(abs, weights))
    return [(mp.conj(w / total), doubt * abs(w / total)) for w in weights], [
        (mp.conj((x - mean) / total), doubt * (abs(x) + size / abs(total)) / abs(total))
        for x in row
    ]


def by_rank(row, sign, slopes, skips_nan=False):
    """The best elements get these slopes."""
    ranked = sorted((x for x in row if not mp.isnan(x)), reverse=sign > 0)
    top = ranked[: len(slopes) + 1]
    if len(set(top)) < len(top) or (len(ranked) < len(row) and not skips_nan):
        return None
    of_values = dict(zip(ranked, slopes, strict=False)) if len(ranked) >= len(slopes) else {}
    return [(of_values.get(x, 0), len(slopes) - 1 or int(x in of_values)) for x in row]


@of_finite
def linear_recurrence(gates, terms, start=0):
    """Those of the gates, and then those of the terms."""
    of_gates, of_terms, state, reach = [], [], start, abs(start)
    for i, (a, b) in enumerate(zip(gates, terms, strict=True)):
        later = mp.conj(mp.fprod(gates[i + 1 :]))
        of_gates.append((later * mp.conj(state), abs(later) * reach))
        of_terms.append(later)
        state, reach = a * state + b, abs(a) * reach + abs(b)
    return of_gates, by_itself(of_terms)
