"""Tells a table's titles, header, data and totals apart."""

import itertools
import re
from collections.abc import Sequence, Set
from typing import NamedTuple

from monofold._cli import cells
from monofold._cli.delimiters import SAMPLE_ROWS, Row, usual_width
from monofold._cli.messages import Refusal, counted, listed, note, quoted

_YEAR = re.compile(r"(19|20)\d\d")
_PLACEHOLDER = re.compile(r"[-.?*]+|#[A-Z/0]+[!?]")  # the last are a spreadsheet's errors
_MEAN = re.compile(r"(mean|average|avg|mittelwert|durchschnitt|moyenne|media)[.:]?", re.IGNORECASE)
_TOTAL = re.compile(
    r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|somme|suma|gesamt(summe)?"
    r"|итого|合计|合計)\s?:?",
    re.IGNORECASE,
)


class Layout(NamedTuple):
    header: Row | None
    rows: list[Row]  # of data, all of one width

    @property
    def names(self) -> list[str] | None:
        return [" ".join(name.split()) for name in self.header.cells] if self.header else None


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _shown(row: Row) -> str:
    return listed([*map(quoted, row.cells)])


def _first_with_numbers(rows: Sequence[Row], width: int) -> int:
    """It passes over details such as `Rows: ,344`, if a wider header follows them."""
    first = None
    for i, row in enumerate(rows):
        if row.is_comment and (first is None or len(row.cells) != width):
            continue
        is_detail = _filled(row) <= 2 < width and not cells.is_numeric(row.cells[0])
        if not row.has_number:
            first = first if _filled(row) <= 2 else None
        elif not is_detail:
            return i if first is None else first
        elif first is None:
            first = i
    return len(rows) if first is None else first


def _numeric_columns(rows: Sequence[Row], width: int) -> list[int]:
    sample = [row.cells for row in rows[:SAMPLE_ROWS] if len(row.cells) >= width]
    return [i for i in range(width) if any(cells.is_numeric(row[i]) for row in sample)]


def _last_header(candidates: Sequence[Row]) -> Row:
    """Titles and groups' names have fewer cells than the header, or stand apart from it."""
    *earlier, last = candidates
    for row in earlier:
        is_apart = any(b.line > a.line + 1 for a, b in itertools.pairwise(candidates) if a >= row)
        if _filled(row) >= _filled(last) and not is_apart and not row.is_comment:
            raise Refusal(
                f"lines {row.line} and {last.line} both look like the header, since neither has a "
                f"number ({_shown(row)}; {_shown(last)}): mend or leave out one, with --skip-lines "
                f"{row.line} or --skip-lines {last.line}"
            )
    return last


def _has_numbers_for_names(first: Row, others: Sequence[Row]) -> bool:
    """As pandas writes for columns that have no names. Raises if there is a doubt."""
    numbers = [cell for cell in first.cells if cells.is_numeric(cell)]
    below = [
        cell
        for row in others[:SAMPLE_ROWS]
        for name, cell in zip(first.cells, row.cells, strict=False)
        if cells.is_numeric(name)
    ]
    if not below:
        return False
    counts_up = numbers == [*map(str, range(len(numbers)))]
    if counts_up and first.cells == ("", *numbers) and others[0].cells[0] == "0":
        return True
    are_years = all(map(_YEAR.fullmatch, numbers)) and not any(map(_YEAR.fullmatch, below))
    is_unlike = not all(re.fullmatch(r"[+-]?\d*", cell) for cell in below)
    if len(first.cells) > 1 and (are_years or (counts_up and is_unlike and len(numbers) > 1)):
        raise Refusal(
            f"line {first.line} ({listed(first.cells)}) may be names or data: give --header or "
            "--no-header"
        )
    if counts_up and len(numbers) > (len(first.cells) > 1) and (is_unlike or len(numbers) > 1):
        note(f"read line {first.line} ({listed(first.cells)}) as data; --header makes it names")
    return False


def _starts_with_row_names(rows: Sequence[Row]) -> bool:
    """As R's write.table has them, with no field for them in the header."""
    names = [row.cells[0] for row in rows[:SAMPLE_ROWS]]
    if all(map(str.isdigit, names)):
        return names == [str(number + 1) for number in range(len(names))]
    return len(set(names)) == len(names) and not any(map(cells.is_numeric, names))


def _find_header(
    rows: Sequence[Row], width: int, missing: Set[str], fields_are_certain: bool
) -> tuple[Row | None, int]:
    """Also where the data starts."""
    first = _first_with_numbers(rows, width)
    if first == len(rows):  # No number tells them apart.
        is_data = all(cell.lower() in ("true", "false", "nan") for cell in rows[0].cells)
        return (None, 0) if is_data else (rows[0], 1)
    numeric = _numeric_columns(rows[first:], width)

    def is_data_that_is_missing(row: Row) -> bool:
        is_whole = len(row.cells) >= width and not row.is_comment
        return is_whole and all(row.cells[i] in missing for i in numeric)

    start = first
    while start > 0 and is_data_that_is_missing(rows[start - 1]):
        start -= 1
    above = rows[:start]
    candidates = [row for row in above if _filled(row) <= width <= len(row.cells)]
    # A comment that is as wide as the table is how numpy.savetxt writes a header.
    candidates = [row for row in candidates if not row.is_comment or row is above[-1]]
    if candidates and (_filled(header := _last_header(candidates)) > 1 or width <= 2):
        if any(_PLACEHOLDER.fullmatch(header.cells[i]) for i in numeric):
            note(f"read line {header.line} ({_shown(header)}) as names; --no-header makes it data")
        return header, rows.index(header) + 1
    if _has_numbers_for_names(rows[first], rows[first + 1 :]):
        return rows[first], first + 1
    if above and _filled(last := above[-1]) > 1 and not last.is_comment:
        is_one_short = len(last.cells) == width - 1
        if is_one_short and fields_are_certain and _starts_with_row_names(rows[start:]):
            note(f"line {last.line} is one field short, so the first column names the rows")
            return Row(last.line, ("", *last.cells)), start
        if len(last.cells) == len(rows[start].cells):  # Then a later row is the odd one.
            return last, start
        raise Refusal(
            f"line {last.line} has {counted(len(last.cells), 'field')}, but line "
            f"{rows[start].line} has {len(rows[start].cells)}: mend the header or leave it out "
            f"with --skip-lines {last.line}; a number with a comma in it needs quotes"
        )
    return None, start


def _even(rows: Sequence[Row], width: int) -> list[Row]:
    """Empty fields past the last column, and comments, are dropped."""
    even = []
    for row in rows:
        if len(row.cells) == width:
            even.append(row)
        elif len(row.cells) > width and not any(row.cells[width:]):
            even.append(Row(row.line, row.cells[:width]))
        elif not row.is_comment:
            raise Refusal(
                f"line {row.line} has {counted(len(row.cells), 'field')}, but the table has "
                f"{width}: mend it, leave it out with --skip-lines {row.line}, or give --delimiter"
            )
    return even


def find(
    rows: Sequence[Row], has_header: bool | None, missing: Set[str], *, fields_are_certain: bool
) -> Layout:
    """They are not certain if the delimiter may be part of a number or a name."""
    sample = rows[:SAMPLE_ROWS]
    width = usual_width([row for row in sample if row.has_number and not row.is_comment] or sample)
    # A delimiter at the end of each row makes no column, unless the header has one too.
    while width > 1 and not any(len(row.cells) >= width and row.cells[width - 1] for row in rows):
        width -= 1

    header: Row | None
    if has_header is None:
        header, start = _find_header(rows, width, missing, fields_are_certain)
        if header is not None and _filled(header) > width:
            width = len(header.cells)
    else:
        header, start = (rows[0], 1) if has_header else (None, 0)
    if skipped := [row for row in rows[: start - (header is not None)] if not row.is_comment]:
        lines = listed([row.line for row in skipped])
        note(f"skipped what is above the table, on line {lines}: {quoted(skipped[0].cells[0])}")

    if header is not None:
        first, *others = header.cells
        [header] = _even([Row(header.line, (first.removeprefix("# "), *others))], width)
    return Layout(header, _even(rows[start:], width))


def check_for_totals(rows: Sequence[Row], text_columns: Sequence[int]) -> None:
    for column in text_columns:
        for row in rows:
            if _TOTAL.fullmatch(row.cells[column]):
                raise totals_refusal(row, f"it says {quoted(row.cells[column])}")


def mentions_totals(cell: str) -> bool:
    return any(map(_TOTAL.fullmatch, cell.split()))


def says_mean(cell: str) -> bool:
    return _MEAN.fullmatch(cell) is not None


def totals_refusal(row: Row, evidence: str) -> Refusal:
    return Refusal(
        f"line {row.line} looks like totals, since {evidence}: leave it out with --skip-lines "
        f"{row.line}, or take it as data with --keep-totals"
    )
