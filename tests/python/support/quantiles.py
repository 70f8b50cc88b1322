"""Medians and quantiles by sorting, bit for bit."""

import functools

import numpy as np

from support.definition import as_rows, finished, widened
from support.operators import inexact_type


def between(low, high, weight):
    if weight == 0 or low == high:
        return low
    if not np.isfinite([low, high]).all():
        return low + high
    scale = 1 if np.isfinite([high - low, high + low]).all() else 2
    low, high = low / scale, high / scale
    if weight == 0.5:
        return (low + high) / 2 * scale
    gap = high - low
    return (low + gap * weight if weight < 0.5 else high - gap * (1 - weight)) * scale


def of_row(row, q, skips_nan):
    if np.isnan(row).all() or (np.isnan(row).any() and not skips_nan):
        return np.nan
    row = row[~np.isnan(row)]
    ranked, place = row[np.lexsort((~np.signbit(row), row))], (len(row) - 1) * q
    return between(ranked[int(place)], ranked[min(int(place) + 1, len(row) - 1)], place % 1)


@np.errstate(all="ignore")
def quantile(x, q, axis=None, *, where=True, skips_nan=False):
    (rows, shape), (present, _) = (
        as_rows(each, axis, False) for each in np.broadcast_arrays(widened(x), where)
    )
    results = [
        [
            of_row(row[flags].astype("float64"), each, skips_nan)
            for row, flags in zip(rows, present, strict=True)
        ]
        for each in np.ravel(q)
    ]
    dtype = "float64" if np.ndim(q) else inexact_type(x.dtype)
    return finished(np.array(results), np.dtype(dtype)).reshape((*np.shape(q), *shape))


nanquantile = functools.partial(quantile, skips_nan=True)
median, nanmedian = functools.partial(quantile, q=0.5), functools.partial(nanquantile, q=0.5)
