"""Choosing a table's columns, and joining them into one array."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from monofold._cli.data import Array, common_type
from monofold._cli.messages import Refusal, counted, listed, quoted


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def _named(word: str, names: Sequence[str]) -> list[int]:
    """An exact match comes before one that ignores case and spaces."""
    exact = [i for i, name in enumerate(names) if name == word]
    return exact or [i for i, name in enumerate(names) if _loosely(name) == _loosely(word)]


def _find(word: str, names: Sequence[str] | None, width: int) -> Sequence[int]:
    found = _named(word, names or ())
    if len(found) > 1:
        raise Refusal(
            f"columns {listed(found)} are each called {quoted(word)}: give --columns a number"
        )
    if found:
        return found
    if span := re.fullmatch(r"\s*([0-9]+)(?:-([0-9]+))?\s*", word):
        first, last = int(span[1]), int(span[2] or span[1])
        if not first <= last < width:
            raise Refusal(
                f"--columns {word} is out of range: it has {counted(width, 'column')}, "
                "numbered from 0"
            )
        return range(first, last + 1)
    if names is None:
        raise Refusal(f"--columns names {quoted(word)}, but it has no header: give numbers, from 0")
    raise Refusal(f"it has no column {quoted(word)}, only {listed([*map(quoted, names)])}")


def choose(wanted: Sequence[str], names: Sequence[str] | None, width: int) -> list[int]:
    """Each of `wanted` is a list with commas, unless the whole of it is a name."""
    lists = [[each] if _named(each, names or ()) else each.split(",") for each in wanted]
    return [index for words in lists for word in words for index in _find(word, names, width)]


def first_rounded(integers: Array) -> int | None:
    """The first that float64 cannot hold."""
    large = integers[np.abs(integers.astype(np.float64)) >= 2**53]
    return next((value for value in large.tolist() if float(value) != value), None)


def check_rounding(value: object, label: str) -> None:
    if value is not None:
        raise Refusal(
            f"column {label} has {value}, which would be rounded to a float: accept that with "
            "--dtype float64, or choose other --columns"
        )


def side_by_side(columns: Sequence[Array], labels: Sequence[str], *, exact: bool = True) -> Array:
    """In one type, which must round no integer unless the user has named a type."""
    array = np.stack(columns, axis=1, dtype=common_type(each.dtype for each in columns))
    for column, label in zip(columns, labels, strict=True):
        if exact and column.dtype.kind in "iu" and array.dtype.kind in "fc":
            check_rounding(first_rounded(column), label)
    return array
