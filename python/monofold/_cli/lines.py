"""A text file in blocks, and the rows of the few blocks that need a closer look."""

import csv
import io
import itertools
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from monofold._cli import cells
from monofold._cli.messages import Refusal, counted

NO_DELIMITER = "\x1f"  # which no text has
_SAMPLE_ROWS = 200
BLOCK_BYTES = 1 << 20
_MOST_LINES_IN_A_CELL = 10_000


class Block(NamedTuple):
    line: int  # the first
    length: int  # in lines
    data: bytes


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    next_line: int = 0

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("# ") or (self.cells[0] == "#" and self.filled == 1)

    @property
    def has_number(self) -> bool:
        return any(map(cells.is_numeric, self.cells[:1000]))

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def _count(data: bytes, character: str) -> int:
    """Several times as fast as bytes.count."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def blocks(file: IO[bytes], size: int, skipped: Sequence[range]) -> Iterator[Block]:
    """Of UTF-8. Skipped lines are emptied, so that the others keep their numbers."""
    file.seek(0)
    line = 1
    while data := file.read(size):
        # A block ends neither in quotes nor in a gap. A lone quote may be an inch's sign.
        more = [data, file.readline()]
        is_open = sum(_count(each, '"') for each in more if b'"' in each) % 2 == 1
        while (is_open or more[-1].isspace()) and more[-1] and len(more) < _MOST_LINES_IN_A_CELL:
            more.append(file.readline())
            is_open ^= more[-1].count(b'"') % 2 == 1
        if not (data := b"".join(more)).isascii():
            data = data.decode().removeprefix("\ufeff").encode()
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data += b"\n" * (not data.endswith(b"\n"))
        first, line = line, line + _count(data, "\n")
        for span in (each for each in skipped if each.start < line and first < each.stop):
            start, stop = max(span.start, first) - first, min(span.stop, line) - first
            parts = data.split(b"\n", stop)
            data = b"\n".join(parts[:start] + [b""] * (stop - start) + parts[stop:])
        yield Block(first, line - first, data)
    if beyond := [each.start for each in skipped if each.start > line]:
        raise Refusal(f"--skip-lines names line {beyond[0]}, which it does not have")


def squeezed(data: bytes) -> bytes:
    """With one space between words, and none around a line."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    for step in (1, -1):  # A run keeps its first space, which then goes too if the line ends.
        is_kept = (codes != ord(" ")) | np.roll(codes > ord(" "), step)
        codes = codes if is_kept.all() else codes[is_kept]
    return codes.tobytes()


def rows(text: str, delimiter: str, first_line: int = 1, *, strict: bool = True) -> Iterator[Row]:
    """Those that are not empty, with no spaces around their cells."""
    if delimiter == " ":
        text = squeezed(text.encode()).decode()
    elif '" ' in text:  # Only what is strict notices an open quote, but it minds spaces after one.
        text = re.sub(rf'" +(?=[{re.escape(delimiter)}\n])', '"', text)
    csv.field_size_limit(sys.maxsize)
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = first_line
    try:
        for fields in reader:
            if delimiter == " " and fields[:1] == ["#"]:  # A comment's sign is no field.
                fields[:2] = [" ".join(fields[:2])]
            row = Row(line, [*map(str.strip, fields)], line := first_line + reader.line_num)
            if any(row.cells):
                yield row
    except csv.Error as error:
        raise Refusal(
            f"line {line} has a quote that does not close, or is not a table's row ({error}): "
            f"mend it, or leave it out with --skip-lines {line}"
        ) from error


def sample(text: str, delimiter: str, *, strict: bool = True) -> list[Row]:
    """The first rows. Of a run of comments only the last is kept, which may be the header."""
    runs = itertools.groupby(rows(text, delimiter, strict=strict), lambda row: row.is_comment)
    kept = (row for is_comment, run in runs for row in ([*run][-1:] if is_comment else run))
    return list(itertools.islice(kept, _SAMPLE_ROWS))


def even(found: Iterable[Row], width: int) -> list[Row]:
    """Without comments, or empty fields past the last column. `# of cars,3` is no comment."""
    kept = []
    for row in found:
        fits = len(row.cells) >= width and not any(row.cells[width:])
        if row.is_comment and not (fits and row.has_number and row.cells[0][2:3].isalpha()):
            continue
        if not fits:
            raise Refusal(
                f"line {row.line} has {counted(len(row.cells), 'field')}, but the table has "
                f"{width}: mend it, leave it out with --skip-lines {row.line}, or give --delimiter"
            )
        kept.append(Row(row.line, row.cells[:width], row.next_line))
    return kept
