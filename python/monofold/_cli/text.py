"""pyarrow parses CSV and TSV a block at a time, in the types that the first rows suggest.

A block that it refuses, or would misread, is tidied first, and may widen the types.
"""

import bisect
import csv
import functools
import io
import itertools
import re
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from monofold._cli import cells, layout, lines, strings
from monofold._cli.data import Data
from monofold._cli.lines import Block, Row
from monofold._cli.messages import listed, note
from monofold._cli.table import Table

_TYPES = (pa.null(), pa.int32(), pa.int64(), pa.float64(), pa.string())
_NULL, _SHORT, _LONG, _FLOAT, _STRING = range(len(_TYPES))


def _narrowest(present: Sequence[str], mark: str) -> int:
    """An integer that int64 would not keep, as 2^64 or -0, stays a string."""
    text = "".join(f"{cell}\r" for cell in present)  # which no cell has, while it may have \n
    if re.fullmatch(r"(?:(?!-0+\r)-?[1-8]?[0-9]{1,18}\r)*+", text):
        return _LONG if re.search(r"\d{8}", text) else _SHORT
    is_plain = mark and re.fullmatch(rf"(?:[+-]?(?:{cells.plain(mark)})\r)*+", text)
    return _FLOAT if is_plain and text.strip("0123456789+-\r") else _STRING


def _has_lossy_integer(data: bytes, delimiter: str) -> bool:
    """pyarrow would read 0x1F as 31, and -0 as 0, whose sign a float must keep."""
    if any(x in data and b"0" + x in data for x in (b"x", b"X")):
        return True
    if b"-" not in data:
        return False
    codes = np.frombuffer(data, np.uint8)  # The search alone would stop at every -0.5.
    may_be = (codes[:-2] == ord("-")) & (codes[1:-1] == ord("0")) & (codes[2:] != ord("."))
    minus_zero = rf'-0(?<![0-9A-Za-z]-0)0*[\s"{re.escape(delimiter)}]'
    return bool(may_be.any() and re.search(minus_zero.encode(), data))


def _is_well_quoted(data: bytes, delimiter: str) -> bool:
    """pyarrow would read "12"3 as 123, let an open quote swallow rows, and miss a padded one."""
    gap = rf"\x{{{ord(delimiter):x}}}"
    padding = "" if delimiter == " " else " *"
    in_quotes = f'"[^"]*(?:""[^"]*)*"{padding}'
    bare = rf'{padding}(?:[^" {gap}\n][^{gap}\n]*)?'
    return b'"' not in data or strings.is_match(data, rf"(?:(?:{in_quotes}|{bare})[{gap}\n])*")


class _Reader:
    def __init__(self, file: IO[bytes], options: Namespace) -> None:
        self.file, self.skipped = file, options.skip_lines
        self.missing = cells.MISSING | {each.strip() for each in options.missing}
        self.layout = layout.find(file, options, self.missing)
        self.mark: str = options.decimal or ""  # of the columns that are parsed as floats
        self.types = [_NULL] * self.layout.width
        self.gaps: set[int] = set()  # lines with no data
        self.end = 0  # the line after the last row
        self.widen(self.layout.rows)

    def widen(self, rows: Sequence[Row]) -> None:
        columns = list(zip(*(row.cells for row in rows), strict=True))
        present = [[cell for cell in seen if cell not in self.missing] for seen in columns]
        self.mark = self.mark or layout.decimal_mark(present, self.layout.delimiter)
        for i, seen in enumerate(columns):
            if any(seen):
                self.types[i] = max(self.types[i], _narrowest(present[i], self.mark))

    def blocks(self) -> Iterator[Block]:
        """Without what is above the data, or empty lines at the end."""
        size = lines.BLOCK_BYTES * min(self.layout.width // 128 + 1, 16)  # Each column has a cost.
        for line, length, data in lines.blocks(self.file, size, self.skipped):
            if (above := min(self.layout.start - line, length)) > 0:
                line, length, data = line + above, length - above, data.split(b"\n", above)[-1]
            if self.layout.width == 1 and b'""' in data:  # An empty cell, and not an empty row.
                data = re.sub(rb'(?m)^""$', b"NaN", data)
            if data.endswith(b"\n\n"):
                length -= len(data) - len(data := data.rstrip(b"\n") + b"\n")
            yield Block(line, length, data)

    def rows(self, block: Block) -> list[Row]:
        found = lines.rows(block.data.decode(), self.layout.delimiter, block.line)
        return lines.even(found, self.layout.width)

    def parse(self, data: bytes, delimiter: str) -> Any:
        if {_SHORT, _LONG}.intersection(self.types) and _has_lossy_integer(data, delimiter):
            self.types = [_STRING if each in (_SHORT, _LONG) else each for each in self.types]
        # If the first row ends in spare delimiters, so do the others.
        first = data[: data.find(b"\n")].decode()
        spare = first.count(delimiter) + 1 - len(self.types) if first.endswith(delimiter) else 0
        kinds = self.types + [_NULL] * spare * ('"' not in first)
        types = {str(i): _TYPES[each] for i, each in enumerate(kinds)}
        # Each spelling costs each column time and memory.
        nulls = [x for x in self.missing if all(c in data for c in x.encode())]
        return pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(column_names=[*types], use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(delimiter=delimiter),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=types,
                null_values=nulls + [f" {each}" for each in nulls if b" " in data],
                strings_can_be_null=True,
                decimal_point=self.mark or ".",
            ),
        ).select(range(len(self.types)))

    def parse_as_it_is(self, block: Block) -> Any:
        """None if the block is not regular."""
        delimiter, gap = self.layout.delimiter, re.escape(self.layout.delimiter)
        data = lines.squeezed(block.data) if delimiter == " " else block.data
        if not _is_well_quoted(data, delimiter):
            return None
        try:
            part = self.parse(data, delimiter)
        except ValueError:
            return None
        is_short = len(part) < block.length
        odd = [rf'\n[ "]*#[\s"{gap}]'] * (b"#" in data) + [r"\n\n"] * (is_short and not self.gaps)
        if all(each.null_count or each.type == pa.string() for each in part.itercolumns()):
            odd += [rf'\n[{gap} \t"]+\n']
        for each in map(re.escape, filter(cells.is_number, self.missing)):  # It trims only numbers.
            odd += [rf"{each}(?:(?<=[ \t]{each})(?<!{gap}{each})|(?!{gap})[ \t])"]
        is_odd = any(re.search(each.encode(), b"\n" + data) for each in odd)
        self.end = self.end if is_odd or not len(part) else block.line + block.length
        return None if is_odd else part

    def parse_tidied(self, block: Block) -> Any:
        rows, tidy = self.rows(block), io.StringIO()
        ends = [block.line, *(row.next_line for row in rows)]
        starts = [*(row.line for row in rows), block.line + block.length]
        for end, start in zip(ends, starts, strict=True):
            if end < start and not any(end in span for span in self.skipped):
                self.gaps.add(end)
        self.end = ends[-1] if rows else self.end
        for line in (row.line for row in rows if row.is_comment):
            note(f"read line {line} as data, not a comment; --skip-lines {line} omits it")
        self.widen(rows)
        csv.writer(tidy, lineterminator="\n").writerows(row.cells for row in rows)
        return self.parse(tidy.getvalue().encode() + b"\n", ",")

    def parts(self) -> list[Any]:
        """Of one schema. Any type can be cast to a wider one, but a float has lost its spelling."""
        parts = [self.parse_as_it_is(each) or self.parse_tidied(each) for each in self.blocks()]
        schema = parts[-1].schema
        for i, part in enumerate(parts):
            if part.schema != schema:
                if (pa.float64(), pa.string()) in zip(part.schema.types, schema.types, strict=True):
                    return self.parts()
                parts[i] = part.cast(schema, safe=False)
        return parts


def read(file: IO[bytes], options: Namespace) -> Data:
    pa.enable_signal_handlers(False)  # The command has its own.
    reader = _Reader(file, options)
    if reader.types.count(_STRING) < 2:  # It is the quicker, but strings leave holes in it.
        pa.set_memory_pool(pa.system_memory_pool())
    parts = reader.parts()
    starts = [0, *itertools.accumulate(map(len, parts))]
    if gaps := sorted(line for line in reader.gaps if line < reader.end)[:5]:
        note(f"skipped rows with no data, from line {listed(gaps)}")

    @functools.cache
    def rows_of(block: int) -> list[Row]:
        return reader.rows(next(itertools.islice(reader.blocks(), block, None)))

    def line(index: int) -> int:
        block = bisect.bisect(starts, index) - 1
        return rows_of(block)[index - starts[block]].line

    columns, found = pa.concat_tables(parts).columns, reader.layout
    return Table(columns, found.names, options, line, found, reader.mark, reader.missing).read()
