"""CSV and TSV as people save them. What is in doubt is refused, and what is left out is noted."""

import itertools
import json
import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from monofold._cli import cells, columns, delimiters, layout
from monofold._cli.cells import Column, Mark
from monofold._cli.data import Array, Data
from monofold._cli.messages import FORMATS, Refusal, counted, listed, note, quoted

# With fewer numbers than this among its cells, a column is text: some names are numbers.
_SHARE_OF_NUMBERS = 0.1
_SAMPLE_CELLS = 10_000
_ROUNDING_OF_A_MEAN = 0.05


def _without_lines(text: str, skipped: Sequence[range]) -> str:
    """They are emptied, so that the others keep their numbers."""
    lines = text.split("\n")
    for span in skipped:
        if span.start > len(lines):
            raise Refusal(f"--skip-lines names line {span.start}, which it does not have")
        for number in span[: len(lines) - span.start + 1]:
            lines[number - 1] = ""
    return "\n".join(lines)


class _Table:
    def __init__(self, text: str, options: Namespace) -> None:
        self.options = options
        self.delimiter: str = options.delimiter
        if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's
            text = text[hint.end() - 1 :]
            self.delimiter = hint[1] if self.delimiter is None else self.delimiter
        if self.delimiter is None:
            self.delimiter = delimiters.detect(text, options.decimal)
        rows = list(delimiters.split(text, self.delimiter))
        if not rows:
            raise Refusal("it is empty")
        missing = cells.MISSING | {each.strip() for each in options.missing}
        is_quoted = self.delimiter == " " and not re.search(r'(?m)^[^"\n]', text)
        is_certain = is_quoted or self.delimiter not in (",", " ")
        found = layout.find(rows, options.header, missing, fields_are_certain=is_certain)
        self.names, self.rows = found.names, found.rows
        if not self.rows:
            raise Refusal("it has no rows of data")
        by_column = zip(*(row.cells for row in self.rows), strict=True)
        self.columns = [Column(each, missing) for each in by_column]
        self._note_empty_rows([found.header, *self.rows] if found.header else self.rows)

    def _note_empty_rows(self, rows: Sequence[delimiters.Row]) -> None:
        """They may have been missing values, and indices do not count them."""
        pairs = itertools.pairwise(rows)
        ends = [(a.line + "".join(a.cells).count("\n"), b) for a, b in pairs if b.line > a.line + 1]
        gaps = [end + 1 for end, following in ends if following.line > end + 1]
        gaps = [gap for gap in gaps if not any(gap in span for span in self.options.skip_lines)]
        if gaps:
            note(f"skipped rows with no data, from line {listed(gaps)}")

    def label(self, index: int) -> str:
        return quoted(self.names[index]) if self.names and self.names[index] else str(index)

    def _cell(self, index: int, cell: str) -> str:
        line = next(row.line for row in self.rows if row.cells[index] == cell)
        return f"{quoted(cell)} in column {self.label(index)}, line {line}"

    def is_text(self, index: int) -> bool:
        column = self.columns[index]
        if column.marks:
            return False
        sample = column.present[:: len(column.present) // _SAMPLE_CELLS + 1]
        return sum(map(cells.is_numeric, sample)) < _SHARE_OF_NUMBERS * len(sample)

    def _is_row_numbers(self, index: int) -> bool:
        """As pandas and R write them."""
        is_unnamed = self.names is not None and self.names[index] in ("", "Unnamed: 0")
        return index == 0 and is_unnamed and all(map(str.isdigit, self.columns[0].cells))

    def numeric_columns(self, text: Sequence[int]) -> list[int]:
        everything = range(len(self.columns))
        if len(text) == len(everything):  # With no numbers, true and false are what is meant.
            text = [i for i in text if not self.columns[i].is_logical]
        left_out = {
            "text": text,
            "empty": [i for i in everything if not any(self.columns[i].cells)],
            "row numbers": [i for i in everything if self._is_row_numbers(i)],
        }
        dropped = set().union(*left_out.values())
        chosen = [i for i in everything if i not in dropped]
        if not chosen:
            example = quoted(self.delimiter.join(self.rows[0].cells))
            raise Refusal(
                f"no column has numbers; line {self.rows[0].line} is {example}. If that has "
                "several fields, give --delimiter"
            )
        for reason, indices in left_out.items():
            if indices:
                noun = "column" if len(indices) == 1 else "columns"
                note(f"left out {noun} {listed([*map(self.label, indices)])} ({reason})")
        return chosen

    def _check_cells(self, index: int, marks: Sequence[Mark]) -> None:
        column = self.columns[index]
        if column.marks & set(marks) or column.is_logical:
            return
        cell = next((cell for cell in column.present if not cells.is_number(cell, marks)), None)
        if cell is None:
            return  # Its cells disagree about the mark.
        if cells.is_number(cell):
            raise Refusal(f"{self._cell(index, cell)} is not a number under --decimal {marks[0]}")
        line = next(row.line for row in self.rows if row.cells[index] == cell)
        remedies = ["choose other --columns", f"leave the line out with --skip-lines {line}"]
        if cells.is_numeric(cell):
            remedies.insert(0, "write it in ASCII, with no unit or brackets, and any sign first")
        elif self.names is None and line == self.rows[0].line:
            remedies.insert(0, "give --header if the line has names")
        else:
            remedies.insert(0, f"give --missing={quoted(cell)} if it stands for no value")
        raise Refusal(f"{self._cell(index, cell)} is not a number: {', or '.join(remedies)}")

    def _first_cell(self, chosen: Sequence[int], not_under: Mark) -> str:
        return next(
            self._cell(index, cell)
            for index in chosen
            for cell in self.columns[index].present
            if cells.is_number(cell) and not cells.is_number(cell, [not_under])
        )

    def decimal_mark(self, chosen: Sequence[int]) -> Mark:
        """One for the whole file. 1.234 and 1,234 are numbers under both."""
        given: Mark | None = self.options.decimal
        for index in chosen:
            self._check_cells(index, [given] if given else cells.MARKS)
        if given:
            return given
        numbers = [self.columns[i] for i in chosen if not self.columns[i].is_logical]
        marks = set(cells.MARKS).intersection(*(column.marks for column in numbers))
        if not marks:
            raise Refusal(
                f"it has a decimal point ({self._first_cell(chosen, ',')}) and a decimal comma "
                f"({self._first_cell(chosen, '.')}): mend one, or choose --columns of one kind"
            )
        if len(marks) > 1:
            marks = marks.intersection(*(c.marks for c in self.columns if c.marks)) or marks
        if len(marks) == 1:
            return marks.pop()
        for mark in (",", "."):
            first = next((i for i in chosen if self.columns[i].has(mark)), None)
            if first is None:
                continue
            cell = self._cell(first, next(c for c in self.columns[first].present if mark in c))
            if mark == "," or self.delimiter == ";":
                raise Refusal(
                    f"{cell} may have decimals or thousands: name the decimal mark with "
                    "--decimal . or --decimal ,"
                )
            if self.delimiter != ",":
                note(f"read {cell} with decimals; --decimal , makes them thousands")
        return "."

    def values(self, index: int, mark: Mark) -> Array:
        column = self.columns[index]
        if len(currencies := [each for each in cells.CURRENCIES if column.has(each)]) > 1:
            raise Refusal(
                f"column {self.label(index)} has both {' and '.join(currencies)}: mend it, or "
                "choose other --columns"
            )
        try:
            return column.values(mark, exact=not self.options.dtype)
        except OverflowError as error:
            raise Refusal(
                f"{self._cell(index, str(error))} would be rounded: accept that with --dtype "
                "float64, or choose other --columns"
            ) from error

    def check_last_row(self, array: Array, text: Sequence[int]) -> None:
        """For totals that their label does not give away. Small tables add up by chance."""
        if len(array) < 3 or not array[-1].any():
            return
        with np.errstate(all="ignore"):
            sums = np.nansum(array[:-1], axis=0, dtype=np.float64)
            means = sums / np.count_nonzero(~np.isnan(array[:-1]), axis=0)
        last, is_given = self.rows[-1], ~np.isnan(array[-1])
        label = " ".join(last.cells[i] for i in text).strip()

        def is_near(values: Array, tolerance: float) -> bool:
            given = array[-1][is_given]
            return len(given) > 0 and np.allclose(values[is_given], given, tolerance, 0)

        if layout.says_mean(label) and is_near(means, _ROUNDING_OF_A_MEAN):
            raise layout.totals_refusal(last, "it is the mean of the rows above")
        if not is_near(sums, 1e-9):
            return
        if text and (not label or layout.mentions_totals(label)):
            raise layout.totals_refusal(last, "it is the sum of the rows above")
        if len(array) > 3 and np.isfinite(sums).all():
            note(f"line {last.line} is the sum of those above; --skip-lines {last.line} omits it")


def _is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("[", "{")) and json.loads(text) is not None
    except (RecursionError, ValueError):
        return False


def read(text: str, options: Namespace) -> Data:
    if options.skip_lines:
        text = _without_lines(text, options.skip_lines)
    if (at := text.find("\0", 0, 1024)) >= 0:
        line = text.count("\n", 0, at) + 1
        raise Refusal(f"line {line} has a NUL byte, so it is not text: {FORMATS}")
    if _is_json(text):
        raise Refusal(f"it is JSON: {FORMATS}")
    table = _Table(text, options)
    width = len(table.columns)
    text_columns = [i for i in range(width) if table.is_text(i)]
    if not options.keep_totals:
        layout.check_for_totals(table.rows, [i for i in range(width) if not table.columns[i].marks])
    if options.columns:
        chosen = columns.choose(options.columns, table.names, width)
    else:
        chosen = table.numeric_columns(text_columns)

    mark = table.decimal_mark(chosen)
    values = [table.values(index, mark) for index in chosen]
    array = columns.side_by_side(values, [*map(table.label, chosen)], exact=not options.dtype)
    if not options.keep_totals:
        table.check_last_row(array, text_columns)
    if missing := sum(int((~table.columns[index].is_present).sum()) for index in chosen):
        note(f"read {counted(missing, 'missing value')} as NaN")
    names = table.names and [table.names[index] or str(index) for index in chosen]
    return Data(array, is_table=True, names=names, is_text=True)
