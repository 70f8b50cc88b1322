"""A table's first row may be names. The numbers decide, before words."""

from collections.abc import Sequence

import numpy as np

from monofold._cli.cells import is_unlike
from monofold._cli.data import Array
from monofold._cli.layout import Layout
from monofold._cli.messages import Refusal, listed, note


@np.errstate(all="ignore")
def _evidence_of_names(values: Array, labels: Sequence[Sequence[str]]) -> int:
    """In the first row: 2 if strong, 1 if weak, 0 if none. `labels` has the other cells."""
    is_given = ~np.isnan(values[0])
    names, below = values[0, is_given], values[1:, is_given]
    if not below.size:
        return 0
    # A corner stands over the rows' labels, and is none of them.
    corners = [(first, rest) for first, *rest in zip(*labels, strict=True) if first not in rest]
    has_corner = bool(corners) or (not is_given[0] and is_given[1:].all())
    is_like = any({*map(len, rest)} == {len(first)} for first, rest in corners)
    stands_out = any(is_unlike(*each) for each in corners)
    steps, fractions = np.diff(names), below % 1 > 0
    is_whole = (names % 1 == 0).all()
    is_ordered = len(names) > 1 and ((steps > 0).all() or (steps < 0).all())
    is_regular = is_ordered and len(names) > 2 and np.allclose(steps, steps[0])
    is_regular = is_regular and np.isclose(np.diff(below), steps).all(axis=1).mean() <= 0.5
    is_series = is_regular and (abs(steps[0]) == 1 or len(names) > 4)
    is_index = len(names) > 1 and (names == np.arange(len(names))).all()
    is_plainer = is_whole and fractions.any(axis=0).all() and (is_ordered or below.size > 5)
    years, years_below = ((x % 1 == 0) & (x >= 1700) & (x < 2200) for x in (names, below))
    are_years = years.all() and (years_below.mean() < 0.5 if is_ordered else not years_below.any())
    low, high = np.fmin.reduce(below), np.fmax.reduce(below)
    is_apart = len(below) > 2 and (abs(2 * names - low - high) > 9 * (high - low)).all()
    is_strong = (
        (are_years and (has_corner or len(names) > 1))
        or (is_index and fractions.any())
        or (is_series and (is_plainer or (has_corner and not is_like)))
        or (is_ordered and is_whole and stands_out)
        or any(not first and all(rest) for first, rest in corners)
    )
    is_weak = has_corner or are_years or is_regular or is_index or is_plainer or is_apart
    return 2 if is_strong else int(is_weak)


def check(layout: Layout, values: Array, labels: Sequence[Sequence[str]]) -> None:
    """Below a header that leaves columns unnamed, or names some alike, may be its second row."""
    top = int(np.isnan(values).all(axis=1).argmin())  # Above it may be a title among empty cells.
    first, header = layout.rows[top], layout.header
    evidence, option = _evidence_of_names(values[top:], labels[top:]), "--header"
    evidence = max(evidence, first.cells == ["0"])  # as pandas names a Series
    if header:
        is_complete = len({*header.cells[1:]} - {""}) == len(first.cells) - 1
        evidence = min(evidence - is_complete, 1)
        option = f"--skip-lines {header.line} --header"
    row = f"line {first.line} ({listed(first.cells)})"
    if evidence > 1:
        raise Refusal(f"{row} may be names or data: give --header or --no-header")
    if evidence > 0:
        note(f"read {row} as data; {option} makes it names")
