"""Settles a table's delimiter, titles and header from its first rows."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence, Set
from typing import IO, NamedTuple

from monofold._cli import cells, lines
from monofold._cli.cells import is_number, is_numeric
from monofold._cli.lines import NO_DELIMITER, Row
from monofold._cli.messages import Refusal, counted, listed, note, quoted

_SAMPLE_CHARACTERS = 1 << 16
_CELLS_TO_JUDGE = 100  # of a row
# A placeholder, a spreadsheet's error, or what may be a number that we cannot read, like 1.0-101.
_NO_NAME = re.compile(r"[-.?*]*|#[A-Z/0]+[!?]|\W*\d.*")


class Layout(NamedTuple):
    delimiter: str
    width: int
    header: Row | None
    names: list[str] | None
    start: int  # the first line below the header
    rows: list[Row]  # the first of the data


def _usual_width(rows: Sequence[Row]) -> int:
    """In a tie the later rows win, since titles come first."""
    data = [row for row in rows if row.has_number and not row.is_comment] or rows
    return Counter(len(row.cells) for row in reversed(data)).most_common(1)[0][0] if data else 0


def _is_even(rows: Sequence[Row]) -> bool:
    return len({len(row.cells) for row in rows}) == 1


def _is_named(rows: Sequence[Row]) -> bool:
    widths = {len(row.cells) for row in rows if row.has_number} - {1}
    return any(len(row.cells) in widths and not row.has_number for row in rows)


def _delimiter(text: str, decimal: str | None) -> str:
    """The one that leaves the most digits in numbers. A comma or a space may be a number's own."""
    tables, digits = {}, {}
    for each in (*"\t;|, ", NO_DELIMITER):
        rows = lines.sample(text, each, strict=False) if each in text + NO_DELIMITER else []
        tables[each] = [row for row in rows if not row.is_comment]
        found = "".join(
            c for row in tables[each] for c in row.cells[:_CELLS_TO_JUDGE] if is_numeric(c)
        )
        digits[each] = sum(map(str.isdigit, found))
    splitting = [each for each in "\t;|," if _usual_width(tables[each]) > 1]
    best = max(splitting, key=digits.__getitem__, default=NO_DELIMITER)
    if best == "," and not _is_even(tables[","]):  # Its commas may all be inside of fields.
        best = next((each for each in splitting if _is_even(tables[each])), best)
    if best not in (",", NO_DELIMITER):
        return best

    spaced, whole = tables[" "], [row.cells[0] for row in tables[NO_DELIMITER]]
    numbers = [*filter(is_number, whole)]
    data = [row for row in tables[","] or spaced if any(map(is_number, row.cells))]
    if len(numbers) >= max(len(data), 1):
        # Each line may be one number, like 1,5 or 100 200.
        gap = "," if any(len(row.cells) > 1 for row in data) and tables[","] else " "
        example = next((each for each in numbers if gap in each), "")
        is_even, is_bare = len({each.count(gap) for each in numbers}) == 1, whole[0] == numbers[0]
        if example and _is_named(tables[","]):
            if ", " in whole[0] or re.search(r",0\d", "\n".join(numbers)):  # `Amount, EUR`
                note(f"read {quoted(example)} as columns; --delimiter none makes it one number")
            return ","
        if not example or (decimal if gap == "," else not is_even):
            return NO_DELIMITER
        if gap == " " and not is_bare and not _is_named(spaced):
            note(f"read {quoted(example)} as one number; --delimiter space makes it columns")
            return NO_DELIMITER
        if gap == "," and (not is_bare or not is_even or re.search(r",0\d", "\n".join(numbers))):
            raise Refusal(
                f"{quoted(example)} may be one number or several: give --decimal , for decimals, "
                "--decimal . for thousands, or --delimiter , for columns"
            )
        remedy = "--decimal ," if gap == "," else "--delimiter none"
        note(f"read {quoted(example)} as columns; {remedy} makes it one number")
        return gap
    if _usual_width(spaced) < 2 or digits[" "] < max(digits[","], digits[NO_DELIMITER] + 1):
        return best
    if best == "," and ", " in whole[-1]:  # No number has that in it.
        return ","
    is_better = digits[" "] > digits[","] and all(map(is_number, spaced[-1].cells))
    if best != "," or not data or is_better:
        return " "
    if _is_named(tables[","]) or not _is_even([row for row in spaced if row.line >= data[0].line]):
        return ","
    raise Refusal(
        f"{quoted(whole[-1])} may be split at spaces or at commas: give --delimiter space or "
        "--delimiter ,"
    )


def _first_with_numbers(rows: Sequence[Row], width: int) -> int:
    """It passes over details such as `Rows: ,344`, if a wider header follows them."""
    first = len(rows)
    for i, row in enumerate(rows):
        if row.has_number and not row.is_comment:
            first = min(first, i)
            if not (row.filled <= 2 < width) or is_numeric(row.cells[0]):
                break
        elif row.filled > 2 and not row.is_comment:
            first = len(rows)
    return first


def _header(rows: Sequence[Row], width: int, missing: Set[str], is_certain: bool) -> Row | None:
    """A row of numbers is taken for data, unless pandas wrote it. `names` has the doubts."""
    start = _first_with_numbers(rows, width)
    if start == len(rows):  # No number tells them apart.
        top = next(row for row in rows if not row.is_comment)
        return None if all(cell.lower() in ("true", "false", "nan") for cell in top.cells) else top
    data = [row.cells for row in rows[start:] if len(row.cells) >= width]
    numeric = [i for i in range(width) if any(is_numeric(row[i]) for row in data)]
    above = [row for row in rows[:start] if row.filled > (width > 2)]
    full = [row for row in above if row.filled <= width <= len(row.cells)]
    full = [row for row in full if not all(row.cells[i] in missing for i in numeric)]
    # A comment that is as wide as the table is how numpy.savetxt writes a header.
    full = [row for row in full if not row.is_comment] or [r for r in full if r is rows[start - 1]]
    if full:
        header = full[-1]
        shown = listed([*map(quoted, header.cells)])
        if any(row.filled >= header.filled and row.next_line == header.line for row in full):
            raise Refusal(
                f"lines {full[-2].line} and {header.line} ({shown}) both look like the header: "
                f"leave one out, with --skip-lines {full[-2].line} or {header.line}"
            )
        names = [header.cells[i] for i in numeric]
        if all(map(_NO_NAME.fullmatch, names)) or len(set(names)) == 1 < len(names):
            note(f"read line {header.line} ({shown}) as names; --no-header makes it data")
        return header
    if data[1:] and data[0] == ["", *map(str, range(width - 1))] and data[1][0] == "0":
        return rows[start]
    if not above or (last := above[-1]).is_comment or last.filled < 2 or len(last.cells) == width:
        return None
    labels = [row[0] for row in data]
    are_names = len(set(labels)) == len(labels) and 0 not in numeric
    are_names |= labels == [str(i + 1) for i in range(len(labels))]
    if len(last.cells) == width - 1 and is_certain and are_names:  # as R's write.table has them
        note(f"line {last.line} is one field short, so the first column names the rows")
        return last._replace(cells=["", *last.cells])
    if len(last.cells) == len(rows[start].cells):  # Then a later row is the odd one.
        return last
    raise Refusal(
        f"line {last.line} has {counted(len(last.cells), 'field')}, but line {rows[start].line} "
        f"has {len(rows[start].cells)}: mend the header or leave it out with --skip-lines "
        f"{last.line}; a number with a comma in it needs quotes"
    )


def find(file: IO[bytes], options: Namespace, missing: Set[str]) -> Layout:
    text, delimiter = "", options.delimiter
    for block in lines.blocks(file, _SAMPLE_CHARACTERS, options.skip_lines):
        if len(re.findall(r"(?m)^(?!# ).", text := text + block.data.decode())) > 4:
            break
    if hint := re.match(r'"?sep=(.)"?(?=\n)', text):  # Excel's
        text, delimiter = text[hint.end() :], delimiter or hint[1]
    delimiter = delimiter or _delimiter(text, options.decimal)
    rows = lines.sample(text, delimiter)
    if all(row.is_comment for row in rows):
        raise Refusal("it is empty")
    width = _usual_width(rows)
    # A delimiter at the end of each row makes no column, unless the header has one too.
    while width > 1 and not any(any(row.cells[width - 1 : width]) for row in rows):
        width -= 1

    has_labels = not options.header and not any(is_numeric(row.cells[0]) for row in rows[-2:])

    def is_alone(row: Row) -> bool:
        """Text among empty cells: a padded title, or the label of a row that has no values."""
        is_text = row.cells[0] not in missing and not row.has_number
        return len(row.cells) >= width > 1 and row.filled == 1 and is_text

    def is_title(row: Row) -> bool:
        if is_alone(row) and has_labels:
            data = [each.cells[0] for each in rows if each.has_number]
            return options.header is None and not cells.recurs(row.cells[0], data)
        return len(row.cells) < width or is_alone(row)

    top, header = next((r for r in rows if not (r.is_comment or is_title(r))), rows[0]), None
    is_quoted = delimiter == " " and not re.search(r'(?m)^[^"\n]', text)
    if options.header is None:
        header = _header(rows, width, missing, is_certain=is_quoted or delimiter not in ", ")
    elif options.header:  # Names may be in a comment, if numbers follow it.
        header = rows[0] if rows[0].is_comment and not is_title(rows[0]) and top.has_number else top
    # R writes no name over the rows' names, and numbers are no title.
    short = next((r for r in rows if r.next_line == top.line and len(r.cells) == width - 1), None)
    if short and top.has_number and (is_numeric(short.cells[0]) or is_quoted):
        if options.header:
            header = short._replace(cells=["", *short.cells])
        elif options.header is None and not header:
            raise Refusal(
                f"line {short.line} ({listed(short.cells)}) is one field short: give --header if "
                f"the first column names the rows, or leave it out with --skip-lines {short.line}"
            )
    if titles := [row for row in rows if row.line < (header or top).line and not row.is_comment]:
        where = listed([row.line for row in titles])
        message = f"skipped what is above the table, on line {where}: {quoted(titles[0].cells[0])}"
        may_be_data = not header and has_labels and any(map(is_alone, titles))
        note(f"{message}; --no-header makes it data" if may_be_data else message)
    if not header and is_alone(top):
        note(f"read line {top.line} as data, not a title; --skip-lines {top.line} omits it")
    start, names = top.line, None
    if header:
        start, width = header.next_line, len(header.cells) if header.filled > width else width
        others = lines.even([Row(header.line, ["", *header.cells[1:]])], width)[0].cells[1:]
        names = [" ".join(name.split()) for name in (header.cells[0].removeprefix("# "), *others)]
    if not (rows := lines.even((row for row in rows if row.line >= start), width)):
        raise Refusal("it has no rows of data")
    return Layout(delimiter, width, header, names, start, rows)


def decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str:
    """The one that these cells prove, if any. 1.234 and 1,234 are numbers under both."""
    numeric = [column for column in columns[:_CELLS_TO_JUDGE] if all(map(is_number, column))]
    numbers = [cell for column in numeric for cell in column]
    marks = [mark for mark, fits in cells.is_number_under.items() if all(map(fits, numbers))]
    is_english = delimiter == "," and "," not in "".join(numbers)
    return marks[0] if len(marks) == 1 or is_english else ""
