"""Reductions with `where` and `initial`, bit for bit. An absent element's subtree is skipped."""

import numpy as np

from support import checks, exponentials, operators, scaled
from support.definition import as_rows, finished, sum_type, widened
from support.dtypes import is_inexact


def fold_present(state, present, combine):
    def skipping(earlier, later):
        both = combine(earlier[:-1], later[:-1])
        return [
            np.where(later[-1], np.where(earlier[-1], joined, right), left)
            for joined, left, right in zip(both, earlier, later, strict=False)
        ] + [earlier[-1] | later[-1]]

    return operators.fold([*state, present], skipping)[:-1]


def of_rows(function, rows, present, initial):
    """Of real numbers, in the working type."""
    counts = present.sum(axis=1)
    if function in ("var", "std"):
        spread = operators.variance_of if function == "var" else operators.deviation_of
        return spread(rows, ~present, 0)
    if function == "logsumexp":
        return exponentials.logsumexp(np.where(present, rows, -np.inf), axis=1)
    if function == "mean":
        return operators.mean_of(np.where(present, rows, -rows.dtype.type(0)), counts)
    if function == "prod" and is_inexact(rows.dtype):
        total = fold_present(scaled.doubled(np.where(present, rows, 1)), present, scaled.multiply)
        if initial is not None:
            total = scaled.multiply(scaled.doubled(np.full(len(rows), initial, rows.dtype)), total)
        return scaled.value(total, rows.dtype)
    join = np.add if function == "sum" else np.multiply
    (total,) = fold_present([rows], present, lambda a, b: [join(a[0], b[0])])
    first = rows.dtype.type(join.identity if initial is None else initial)
    return np.where(counts == 0, first, total if initial is None else join(first, total))


def of_any_order(function, rows, present, initial):
    """Each row has an element, or else there is an `initial`."""
    results = []
    for row, flags in zip(rows, present, strict=True):
        own = row[flags] if initial is None else np.append(row[flags], row.dtype.type(initial))
        result = checks.definition_of(function)(own, axis=0)
        parts = list(result) if isinstance(result, tuple) else [result]
        if "arg" in function:
            parts[0] = np.where(parts[0] < 0, -1, np.flatnonzero(flags)[parts[0]])
        results.append(parts)
    return [np.stack(each) for each in zip(*results, strict=True)]


@np.errstate(all="ignore")
def reduce(function, x, where, axis=None, initial=None):
    (rows, shape), (present, _) = (
        as_rows(each, axis, False) for each in np.broadcast_arrays(x, where)
    )
    if function not in ("sum", "prod", "mean", "var", "std", "logsumexp"):
        parts = [each.reshape(shape) for each in of_any_order(function, rows, present, initial)]
        return tuple(parts) if parts[1:] else parts[0]
    dtype = (sum_type if function in ("sum", "prod") else operators.inexact_type)(x.dtype)
    result = of_rows(function, widened(rows.astype(dtype)), present, initial)
    return finished(result, dtype).reshape(shape)
