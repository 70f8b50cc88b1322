"""A row or a column may total the others. The numbers decide, before words."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import monofold as mf
from monofold._cli import cells
from monofold._cli.data import Array
from monofold._cli.messages import Refusal, note, quoted

TOTAL = (
    r"(?i:(?:grand |sub-? ?)?(?:totals?|totale|totaal|sum|summe|somme|suma|gesamt(?:summe)?"
    r"|итого|合计|合計)\s?:?)"
)
_MEAN = r"(?i:(?:mean|average|avg|mittelwert|durchschnitt|moyenne|media)[.:]?)"
is_summary = re.compile(  # which is grounds for a note only
    rf"(?i){TOTAL}|{_MEAN}|(?:\w+ )?\w*(?:total|totaal|gesamt)\w*(?: \w+)?"
    r"|(?:all|overall|count|median|m(?:in|ax)(?:imum)?|std|stdev|sd)[.:]?"
).fullmatch
_FIRST_CELLS, _LAST_ROWS = 10_000, 4  # among which totals are sought
_MOST_GROUPS_IN_DOUBT, _MOST_LEVELS = 12, 3

Labels = Callable[[int], list[str]]  # a row's cells that are no numbers


def _ends(array: Array, head: int) -> Array:
    """The first and last rows, and between them the sum of the rest."""
    if len(array) <= head + _LAST_ROWS:
        return array
    return np.vstack([array[:head], mf.nansum(array[head:-_LAST_ROWS], 0), array[-_LAST_ROWS:]])


class _Agreement(NamedTuple):
    share: Array  # of a row's cells that are as expected, but for rounding
    odds: Array  # against chance
    is_sure: Array  # That is no chance, and in two columns or more.


class _Rows:
    def __init__(self, arrays: Sequence[Array]) -> None:
        head = _FIRST_CELLS // sum(each.shape[1] for each in arrays) + 2
        self.values = x = np.hstack([_ends(each, head) for each in arrays], dtype=np.float64)
        self.indices = np.arange(len(x))
        self.indices[head:] += len(arrays[0]) - len(x)
        self.units = 1e-9 * abs(x)  # of the last digits
        for places in range(8, -4, -1):
            self.units[~(abs(x.round(places) - x) > 1e-7 * abs(x))] = 10.0**-places
        self.unit = self.units.min(axis=0)

    def agreement(self, at: Array | list[int], expected: Array, terms: Array | int) -> _Agreement:
        size, error, unit = abs(expected), abs(self.values[at] - expected), self.unit
        is_compared = np.isfinite(error) & (size + error > 0)
        own = np.minimum(self.units[at], np.maximum(unit, 1))
        slack = np.minimum(unit * np.sqrt(terms) + own / 2, size / 20) + 1e-5 * size
        near = (is_compared & (error <= np.maximum(slack, size / 1000))).sum(axis=1)
        slack = np.where(unit < 1, slack, 1e-7 * size)  # Integers may be counts, and so exact.
        odds = near / np.minimum((unit + 2 * slack) / size, 1).sum(axis=1, where=is_compared)
        chance = np.minimum((np.minimum(unit, 1) + 2 * slack) / size, 1)
        is_sure = np.zeros(len(error), bool)
        for is_counted in (is_compared, is_compared & (chance < 0.03)):
            proofs = (is_counted & (error <= slack)).sum(axis=1)
            is_sure |= (proofs > 1) & (proofs > 1.5 * chance.sum(axis=1, where=is_counted))
        return _Agreement(near / is_compared.sum(axis=1), odds, is_sure)

    def groups(self, labels: Labels, *, total_first: bool) -> tuple[list[int], int]:
        """Each group's total, and the evidence: 2 if strong, 1 if weak, 0 if none."""
        x, indices = self.values, self.indices
        totals, start, misses, proofs, odds = list[int](), 0, 0, 0, [0.0]
        while start < len(x) - 1 and len(totals) < _MOST_GROUPS_IN_DOUBT * (proofs + 1):
            ends = np.arange(start + 1, len(x))
            at, terms = np.full_like(ends, start) if total_first else ends, indices[ends]
            sums = np.nancumsum(x[start + 1 :] if total_first else x[start:-1], axis=0)
            fit = self.agreement(at, sums, (terms := terms - indices[start])[:, None])
            is_sure = fit.is_sure & (terms > 1) & ((ends == ends[-1]) | (fit.share > 0.5))
            found = np.flatnonzero(is_sure if is_sure.any() else fit.share == 1)[:_LAST_ROWS]
            step = 1 if total_first else -1  # towards the group
            rows = ((i, int(indices[at[i]])) for i in found)
            if group := next(((i, r) for i, r in rows if labels(r) != labels(r + step)), None):
                i, row = group
                totals.append(row)
                start, proofs = ends[i] + 1, proofs + int(is_sure[i])
                odds += [fit.odds[i]] * int(terms[i] > 1)
            elif total_first and misses < _MOST_LEVELS:  # It may head groups of groups.
                start, misses = start + 1, misses + 1
            else:
                break
        is_whole = not misses and (start == len(x) or len(totals) >= _MOST_GROUPS_IN_DOUBT)
        # A total that comes first has many runs of rows to match by chance.
        if proofs > (total_first and not is_whole):
            return totals, 2
        is_odd = max(odds) > 50 if proofs else is_whole and np.median(odds) > 2
        return totals, int(is_odd and (total_first or len(totals) > 1))


def refusal(noun: str, lines: Sequence[int], evidence: str) -> Refusal:
    return Refusal(
        f"{noun} {lines[0]} looks like totals, since {evidence}: leave it out with --skip-lines "
        f"{','.join(map(str, lines))}, or take it as data with --keep-totals"
    )


def _is_weighted_mean(arrays: Sequence[Array], rows: _Rows, is_sum: Array) -> bool:
    """Whether the last row has sums, and elsewhere means that the first such column weights."""
    if is_sum.all() or not is_sum.any():
        return False
    weights = [column for array in arrays for column in array[:-1].T][is_sum.argmax()][:, None]
    pairs = (np.broadcast_arrays(array[:-1], weights) for array in arrays)
    means = np.hstack([mf.average(x, 0, weights=w, where=~np.isnan(x + w)) for x, w in pairs])
    return bool(rows.agreement([-1], np.where(is_sum, np.nan, means)[None], 0).share[0] == 1)


def _footers(
    arrays: Sequence[Array], rows: _Rows, labels: Labels, corner: str
) -> tuple[list[int], str]:
    """Last rows that may be summaries of another kind, and the evidence if it is strong.

    A mean with unknown weights can only be told by its label, and by lying among the others.
    """
    x, last = rows.values, int(rows.indices[-1])
    names = {i: labels(i)[0] for i in range(max(last - 16, 0), last + 1)}
    found = list[int]()
    for i in range(max(last + 1 - _LAST_ROWS, 2), last + 1):
        label, above = names[i], [names[j] for j in names if j < i and j not in found]
        if (is_summary(label) or np.isnan(x[i - last - 1]).all()) and not cells.recurs(
            label, above
        ):
            found.append(i)
    if last < 2 or cells.recurs(label, above):
        return found, ""
    means, low, high = (
        np.hstack([each(array[:-1], 0) for array in arrays])
        for each in (mf.nanmean, mf.nanmin, mf.nanmax)
    )
    fits = rows.agreement([-1], means[None], 0).share[0] == 1 and (x[0] != x[-1]).any()
    is_new = not (x[:-1] == x[-1]).all(axis=1).any() and (high - low > 4 * rows.unit).any()
    fits |= is_new and any((x[-1] == each).all() for each in (low, high, last))
    is_sum = (x[-1] > high) & (abs(np.nansum(x[:-1], axis=0) - x[-1]) < x[-1] / 1000)
    fits |= _is_weighted_mean(arrays, rows, is_sum)
    is_among = not (((x[-1] < low) | (x[-1] > high)) & ~is_sum).any()
    is_margin = is_among and label == corner  # A pivot table's last column has the same name.
    is_late = len({*above}) > 4 and above == sorted(above) and label < above[-1]
    stands_out = is_late or cells.is_unlike(label, above) or (all(above) and not label)
    if re.fullmatch(_MEAN, label) and not (abs(means - x[-1]) > abs(x[-1]) / 20).any():
        return [last], "it is the mean of the rows above"
    if is_margin and is_summary(label):
        return [last], f"it and the last column are both called {quoted(label)}"
    may_be = (fits and len(means) > 1) or is_margin or (is_among and stands_out)
    return sorted({*found, *[last] * bool(may_be)}), ""


@np.errstate(all="ignore")
def check_rows(
    arrays: Sequence[Array], labels: Labels, line: Callable[[int], int], noun: str, corner: str
) -> None:
    """The arrays have all the columns of numbers, and `corner` names the table's last column."""
    last = len(arrays[0]) - 1
    if last < 1 or (last < 2 and not labels(0)):
        return
    rows, doubts, kind = _Rows(arrays), list[int](), "the sum of other rows"
    for side in ("above", "below") if labels(0) else ():
        totals, strength = rows.groups(labels, total_first=side == "below")
        if strength > 1:
            raise refusal(noun, [*map(line, totals)], f"it is the sum of the rows {side}")
        doubts = doubts or totals * strength

    sums = np.nansum(rows.values[:-1], axis=0, keepdims=True)
    share, odds, is_sure = (each[0] for each in rows.agreement([-1], sums, last))
    words = " ".join(labels(last)).split()
    says_so = any(re.fullmatch(TOTAL, word) for word in words) or (any(labels(0)) and not words)
    if says_so and share == 1 and last > 1:
        raise refusal(noun, [line(last)], "it is the sum of the rows above")
    may_be = share == 1 and (labels(0) or last > 2 or sums.size > 1)
    if may_be or (last > 1 and (is_sure or odds > 8 or (words and share >= 0.5))):
        doubts = doubts or [last]
    elif labels(0):
        footers, evidence = _footers(arrays, rows, labels, corner)
        if evidence:
            raise refusal(noun, [line(last)], evidence)
        doubts, kind = sorted({*doubts, *footers}), kind if doubts else "a summary or a remark"
    if doubts:
        lines = ",".join(str(line(each)) for each in doubts)
        note(f"{noun} {line(doubts[0])} may be {kind}; --skip-lines {lines} omits it")


@np.errstate(all="ignore")
def check_columns(array: Array, names: Sequence[str] | None) -> None:
    """For an operation along the rows."""
    top = array[:20] * np.float64(1)
    is_half = abs(2 * top / np.nansum(top, axis=1, keepdims=True) - 1) < 1e-3
    found = np.flatnonzero(is_half.sum(axis=0) > max(0.8 * len(top), 1)).tolist()
    found *= top.shape[1] > 2
    found += [-1] * bool(names and is_summary(names[-1]) and not is_summary(names[0]))
    if found:
        column = quoted(names[found[0]]) if names else f"{found[0]} of those read"
        note(f"column {column} may be a total of the others; --columns can leave it out")
