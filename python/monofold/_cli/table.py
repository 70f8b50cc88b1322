"""From pyarrow's table to an array. What is in doubt is refused, and what is left out is noted."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from monofold._cli import cells, columns, names, totals
from monofold._cli.cells import MARKS
from monofold._cli.data import Array, Data, common_type
from monofold._cli.layout import Layout
from monofold._cli.messages import Refusal, counted, listed, note, quoted
from monofold._cli.strings import Strings

_INT64, _UINT64, _FLOAT64, _STRING = pa.int64(), pa.uint64(), pa.float64(), pa.string()


def _matrix(numbers: Sequence[Any], dtype: np.dtype[Any]) -> Array:
    kept = (_FLOAT64, pa.int32(), _INT64, target := pa.from_numpy_dtype(dtype))
    numbers = [each if each.type in kept else each.cast(target, safe=False) for each in numbers]
    array, start = np.empty((len(numbers[0]), len(numbers)), dtype), 0
    for batch in filter(len, pa.table(numbers, [""] * len(numbers)).to_reader(1 << 16)):
        array[start : (start := start + len(batch))] = batch.to_tensor(dtype.kind == "f")
    return array


@dataclass
class Table:
    columns: list[Any]
    names: list[str] | None
    options: Namespace
    line: Callable[[int], int]  # of a row's index
    layout: Layout | None = None  # of text. Other files have types of their own.
    mark: str = ""  # under which the floats were parsed
    missing: Set[str] = frozenset()
    no_numbers: Mapping[int, str] = field(default_factory=dict)  # what the file calls such columns

    def __post_init__(self) -> None:
        self.types = [column.type for column in self.columns]
        texts = [i for i, each in enumerate(self.types) if each == _STRING]
        self.strings = {i: Strings(self.columns[i], self.missing) for i in texts}
        self.labels = [i for i in texts if not (self.layout and self.strings[i].marks)]
        self.noun = "line" if self.layout else "row"

    def _label(self, i: int) -> str:
        return quoted(self.names[i]) if self.names and self.names[i] else str(i)

    def _cell(self, i: int, row: int) -> str:
        return str(self.columns[i][row].as_py() or "").strip()

    def _place(self, i: int, row: int) -> str:
        return (
            f"{quoted(self._cell(i, row))} in column {self._label(i)}, {self.noun} {self.line(row)}"
        )

    def _left_out(self) -> dict[int, str]:
        why = {}
        for i, each in enumerate(self.types):
            if i in self.strings:
                why[i] = "text" * (self.strings[i].is_text or not self.layout)
            elif not pa.types.is_floating(each) and not pa.types.is_integer(each):
                why[i] = "empty" if each == pa.null() else str(each)
        if self.names and self.names[0] in ("", "Unnamed: 0"):  # as pandas and R name their rows
            why |= {0: "text"} if 0 in self.labels else {}
            with contextlib.suppress(pa.ArrowException):
                if self.types[0] != _FLOAT64 and not self.columns[0].cast(_UINT64).null_count:
                    why[0] = "row numbers"
        why = {i: reason for i, reason in sorted({**why, **self.no_numbers}.items()) if reason}
        if len(why) < len(self.types):
            return why
        # With no numbers, true and false are what is meant.
        return {i: why[i] for i in why if not (i in self.strings and self.strings[i].is_logical)}

    def _check_cells(self, i: int, strings: Strings) -> None:
        row = None if strings.marks else strings.stray("|".join(map(cells.number, MARKS)))
        if row is not None:
            cell = self._cell(i, row)
            remedy = f"give --missing={quoted(cell)} if it stands for no value, or"
            is_last_label = i == 0 < len(self.types) - 1 and row == len(strings.raw) - 1
            if cells.is_numeric(cell):
                remedy = "write it in ASCII, with no unit or brackets, and any sign first, or"
            elif not self.names and not row:
                remedy = "give --header if the line has names, or"
            elif totals.is_summary(cell) or (is_last_label and cell[:1].isalpha()):
                remedy = "it may label totals, so"
            raise Refusal(
                f"{self._place(i, row)} is not a number: {remedy} leave the {self.noun} out with "
                f"--skip-lines {self.line(row)}, or choose other --columns"
            )
        if len(signs := sorted(strings.symbols.intersection(cells.CURRENCIES))) > 1:
            both = " and ".join(signs)
            raise Refusal(f"column {self._label(i)} has both {both}: choose other --columns")

    def _decimal_mark(self, chosen: Sequence[int]) -> str:
        """One for the whole file. 1.234 and 1,234 are numbers under both."""
        used = {i: each for i in chosen if (each := self.strings.get(i)) and not each.is_logical}
        for i, each in used.items():
            self._check_cells(i, each)
        has_floats = any(self.types[i] == _FLOAT64 for i in chosen)
        marks = set(self.options.decimal or (has_floats and self.mark) or MARKS)
        for i, each in used.items():
            if not marks & each.marks:
                raise Refusal(
                    f"{self._place(i, each.stray(cells.number(max(marks))) or 0)} is not a number "
                    f"under --decimal {max(marks)}, and a table has one decimal mark: mend it, or "
                    "choose --columns of one kind"
                )
            marks &= each.marks
        others = [each.marks for each in self.strings.values() if each.marks]
        others += [{self.mark}] * (_FLOAT64 in self.types)
        marks = marks.intersection(*others) or marks
        marked = [(i, mark) for mark in ",." for i in used if mark in used[i].symbols]
        for i, mark in marked[: len(marks) - 1]:
            place = self._place(i, used[i].stray(f"[^{mark}]*") or 0)
            if mark == "," or (self.layout and self.layout.delimiter == ";"):
                raise Refusal(
                    f"{place} may have decimals or thousands: name the decimal mark with "
                    "--decimal . or --decimal ,"
                )
            note(f"read {place} with decimals; --decimal , makes them thousands")
        return max(marks)

    def _array(self, chosen: Sequence[int], mark: str, *, exact: bool) -> Array:
        numbers = [self.columns[i] for i in chosen]
        for at, i in enumerate(chosen):
            if i in self.strings:
                numbers[at] = self.strings[i].numbers(mark, self._label(i), exact=exact)
        kinds = {(each.type, each.null_count > 0) for each in numbers}
        dtypes = [
            float if has_nulls and not pa.types.is_floating(each) else each.to_pandas_dtype()
            for each, has_nulls in kinds
        ]
        dtype = common_type(dtypes + [np.int64 if exact else float] * bool(self.layout))
        if dtype.kind not in "iuf":
            raise Refusal(f"{listed([*map(self._label, chosen)])}: choose --columns of numbers")
        for at, (i, each) in enumerate(zip(chosen, numbers, strict=True)):
            if exact and dtype.kind == "f" and each.type in (_INT64, _UINT64):
                integers = _matrix([each.drop_null()], np.dtype(str(each.type)))
                columns.check_rounding(columns.first_rounded(integers), self._label(i))
                if i in self.strings:  # As a float, -0 keeps its sign.
                    numbers[at] = self.strings[i].numbers(mark, self._label(i), exact=False)
        return _matrix(numbers, dtype)

    def read(self) -> Data:
        options, everything, left_out = self.options, range(len(self.types)), self._left_out()
        for i in [] if options.keep_totals else self.labels:
            if (row := self.strings[i].find(totals.TOTAL)) is not None:
                evidence = f"it says {quoted(self._cell(i, row))}"
                raise totals.refusal(self.noun, [self.line(row)], evidence)
        chosen = [i for i in everything if i not in left_out]
        if options.columns:
            chosen = columns.choose(options.columns, self.names, len(everything))
        elif not chosen:
            advice = "; if its lines have several fields, give --delimiter" * bool(self.layout)
            raise Refusal(f"no column has numbers{advice}")
        for reason in dict.fromkeys(() if options.columns else left_out.values()):
            shown = [self._label(i) for i in left_out if left_out[i] == reason]
            note(f"left out column{'s' * (len(shown) > 1)} {listed(shown)} ({reason})")

        mark = self._decimal_mark(chosen)
        array = self._array(chosen, mark, exact=not options.dtype)
        # The columns that were not chosen may still give names or totals away.
        others = sorted(set(everything) - {*chosen, *left_out, *self.labels})
        others = [i for i in others if i not in self.strings or mark in self.strings[i].marks]
        arrays = [array, self._array(others, mark, exact=False)] if others else [array]

        def labels(row: int) -> list[str]:
            return [self._cell(i, row) for i in self.labels if i not in chosen]

        if self.layout and options.header is None:
            top = np.hstack([each[: len(self.layout.rows)] for each in arrays])
            top = top[:, np.argsort(chosen + others)]
            names.check(self.layout, top, [*map(labels, range(len(top)))])
        if not options.keep_totals:
            totals.check_rows(arrays, labels, self.line, self.noun, (self.names or ["?"])[-1])
        if missing := int(np.count_nonzero(np.isnan(array))):
            note(f"read {counted(missing, 'missing value')} as NaN")
        found = self.names and [self.names[i] or str(i) for i in chosen]
        return Data(array, is_table=True, names=found, is_text=True)
