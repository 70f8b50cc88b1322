"""Finds what separates a table's fields, and has the csv module split them."""

import csv
import io
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monofold._cli import cells
from monofold._cli.messages import Refusal, note, quoted

NONE = ""
# In a tie the earlier wins, since a comma may be a number's own.
_CANDIDATES = ("\t", ";", "|", ",")
SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 1 << 18
_NEVER_IN_TEXT = "\x1f"


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ") or self.cells == ("#",)

    @property
    def has_number(self) -> bool:
        return any(map(cells.is_numeric, self.cells))


def split(text: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not empty, with no spaces around their cells."""
    if delimiter == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    # Only what is strict notices a quote that never closes, but it also minds spaces after one.
    if '" ' in text and delimiter != " ":
        text = re.sub(rf'" +(?={re.escape(delimiter) or "$"}|$)', '"', text, flags=re.MULTILINE)
    csv.field_size_limit(sys.maxsize)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter or _NEVER_IN_TEXT,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for fields in reader:
            if delimiter == " " and fields[:1] == ["#"]:  # A comment's sign is no field.
                fields[:2] = [" ".join(fields[:2])]
            if any(stripped := tuple(map(str.strip, fields))):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Refusal(
                f"line {line} has a quote that does not close, or is not a table's row ({error}): "
                f"mend it, or leave it out with --skip-lines {line}"
            ) from error


def usual_width(rows: Sequence[Row]) -> int:
    """In a tie the later rows win, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0] if rows else 0


def _is_even(rows: Sequence[Row]) -> bool:
    return len({len(row.cells) for row in rows}) == 1


def _digits_in_numbers(rows: Sequence[Row]) -> int:
    """A wrong delimiter leaves numbers joined to other things."""
    numbers = (cell for row in rows for cell in row.cells if cells.is_numeric(cell))
    return sum(map(str.isdigit, "".join(numbers)))


def _one_column_or_several(lines: Sequence[Row], decimal: str | None) -> str:
    """For a file in which each line of digits reads as one number, like 1,5."""
    names = list(itertools.takewhile(lambda row: not cells.is_number(row.cells[0]), lines))
    numbers = [row for row in lines if cells.is_number(row.cells[0])]
    if names and "," in names[-1].cells[0]:
        return ","
    if decimal is not None:
        return NONE
    example = next(row for row in numbers if "," in row.cells[0])
    is_even = len({row.cells[0].count(",") for row in numbers}) == 1
    if names or not is_even or any(re.search(r",0\d", row.cells[0]) for row in numbers):
        raise Refusal(
            f"{quoted(example.cells[0])} on line {example.line} may be one number or several: give "
            "--decimal , for decimals, --decimal . for thousands, or --delimiter , for columns"
        )
    if all(cells.is_number(row.cells[0], [","]) for row in numbers):
        note(f"read {quoted(example.cells[0])} as two columns; --decimal , makes it one number")
    return ","


def _is_spaced(table: Sequence[Row], to_beat: int, whole: Sequence[str]) -> bool:
    """Spaces are also in text, and between thousands, so they need more evidence."""
    if grouped := next((line for line in whole if " " in line), None):
        has_names = not cells.is_number(table[0].cells[0])
        if has_names and not _is_even(table):
            if len({line.count(" ") for line in whole}) == 1:
                note(f"read {quoted(grouped)} as one number; --delimiter space makes it columns")
            return False
        if _digits_in_numbers(table) == to_beat:
            note(f"read {quoted(grouped)} as columns; --delimiter none makes it one number")
            return True
    return usual_width(table) > 1 and _digits_in_numbers(table) > to_beat


def _spaces_or_commas(at_spaces: Sequence[Row], at_commas: Sequence[Row]) -> str:
    """For lines like `Room 1,5`, in which either finds numbers."""
    last, width = at_spaces[-1], len(at_commas[-1].cells)
    is_better = _digits_in_numbers(at_spaces) > _digits_in_numbers(at_commas)
    if is_better and all(map(cells.is_number, last.cells)):
        return " "
    has_header = any(len(row.cells) == width > 1 and not row.has_number for row in at_commas)
    data = at_spaces[next(i for i, row in enumerate(at_commas) if row.has_number) :]
    if has_header or any(len(row.cells) != len(last.cells) for row in data):
        return ","
    raise Refusal(
        f"{quoted(' '.join(last.cells))} on line {last.line} may be split at spaces or at commas: "
        "give --delimiter space or --delimiter ,"
    )


def detect(text: str, decimal: str | None) -> str:
    sample = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or None]

    def rows(delimiter: str) -> list[Row]:
        found = (row for row in split(sample, delimiter, strict=False) if not row.is_comment)
        return list(itertools.islice(found, SAMPLE_ROWS))

    lines = rows(NONE)
    tables = {each: rows(each) for each in _CANDIDATES if each in sample}
    scores = {
        each: _digits_in_numbers(table)
        for each, table in tables.items()
        if any(len(row.cells) > 1 and row.has_number for row in table) or usual_width(table) > 1
    }
    best = max(scores, key=scores.__getitem__, default=NONE)
    if best == "," and not _is_even(tables[best]):  # Its commas may all be inside of fields.
        best = next((each for each in scores if _is_even(tables[each])), best)
    whole = [row.cells[0] for row in lines if cells.is_number(row.cells[0])]
    if best == "," and any("," in line for line in whole):
        numeric = [row for row in tables[","] if any(map(cells.is_number, row.cells))]
        if len(whole) >= len(numeric):
            return _one_column_or_several(lines, decimal)
    if best not in (NONE, ","):
        return best
    as_one = _digits_in_numbers(lines)
    is_comma = scores.get(",", 0) > as_one
    at_spaces = rows(" ")
    if _is_spaced(at_spaces, max(as_one, scores.get(",", 0)), whole):
        return _spaces_or_commas(at_spaces, tables[","]) if is_comma else " "
    if is_comma and any(" " in cell and cells.is_number(cell) for cell in tables[","][-1].cells):
        return _spaces_or_commas(at_spaces, tables[","])  # as in 1,5 200,5
    return best if is_comma or not whole else NONE
