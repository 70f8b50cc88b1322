"""A column of pyarrow's strings, which may hold numbers.

No Python value goes to pyarrow here, since it would import pandas to look at that.
"""

import contextlib
import functools
import importlib
import re
from collections.abc import Set
from typing import Any

import numpy as np
import pyarrow as pa

from monofold._cli import cells, columns

_SAMPLE_CELLS = 1000
_SHARE_OF_NUMBERS = 0.1  # With fewer, a column is text: some names are numbers.


def _call(function: str, *arguments: Any) -> Any:
    """Plain numbers do without this module, whose import takes as long as 5 MB of them."""
    return getattr(importlib.import_module("pyarrow.compute"), function)(*arguments)


def _matches(strings: Any, pattern: str) -> Any:
    return _call("match_substring_regex", strings, rf"^\s*(?:{pattern})\s*$")


def _first(flags: Any) -> int | None:
    return _call("indices_nonzero", flags)[0].as_py() if _call("any", flags).as_py() else None


def is_match(data: bytes, pattern: str) -> bool:
    """Of a whole block, in a fraction of the time that `re` takes."""
    offsets = np.array([0, len(data)], np.int64)
    whole = pa.LargeStringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(data))
    return bool(_call("match_substring_regex", whole, f"^(?:{pattern})$")[0].as_py())


def _shapes(strings: Any) -> set[str]:
    """With 1 for each digit but a leading zero, a million numbers have a few shapes to judge."""
    found = set()
    for chunk in filter(len, strings.chunks):
        validity, offsets, data = chunk.buffers()
        codes = np.frombuffer(bytes(data or b"") + b" ", np.uint8)
        is_digit = (codes >= ord("0")) & (codes <= ord("9"))
        follows_digit = np.roll(is_digit, 1)
        follows_digit[np.frombuffer(offsets, np.int32, len(chunk), 4 * chunk.offset)] = False
        becomes_one = is_digit & (follows_digit | (codes != ord("0")))
        buffers = [validity, offsets, pa.py_buffer(codes + becomes_one * (ord("1") - codes))]
        shapes = pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)
        found.update(shapes.unique().to_pylist())
    return found - {None}


class Strings:
    def __init__(self, raw: Any, missing: Set[str]) -> None:
        self.raw, self._missing = raw, missing
        count = _SAMPLE_CELLS // max(raw.num_chunks, 1) + 1
        chunks = (each.drop_null() for each in raw.chunks)
        sample = [x.as_py() for each in chunks for x in (*each[:count], *each[-count:])]
        sample = [cell for cell in map(str.strip, sample) if cell not in missing]
        self.is_text = sum(map(cells.is_numeric, sample)) < _SHARE_OF_NUMBERS * len(sample)
        self._repeats = 4 * len(set(sample)) < len(sample)
        self.marks = {  # under which every cell is a number
            mark
            for mark, is_number in cells.is_number_under.items()
            if all(map(is_number, sample)) and all(map(is_number, self._shapes))
        }

    @functools.cached_property
    def _raw_shapes(self) -> set[str]:
        return _shapes(self.raw)

    @functools.cached_property
    def _shapes(self) -> set[str]:
        return self._raw_shapes if self.values is self.raw else _shapes(self.values)

    @functools.cached_property
    def values(self) -> Any:
        if not self.is_text and all(shape == shape.strip() for shape in self._raw_shapes):
            return self.raw  # The reader has found what is missing.
        trimmed = _call("utf8_trim_whitespace", self.raw)
        is_missing = _matches(trimmed, "|".join(map(re.escape, self._missing)))
        return _call("if_else", is_missing, pa.nulls(1, pa.string())[0], trimmed)

    @functools.cached_property
    def symbols(self) -> set[str]:
        """Those that bear on how its numbers are read."""
        wanted = f".,eEiI+{cells.GAPS}{cells.CURRENCIES}{cells.MINUS}"
        return set(wanted).intersection("".join(self._shapes))

    @functools.cached_property
    def is_logical(self) -> bool:
        return self.is_text and self.stray("(?i:true|false)") is None

    def find(self, pattern: str) -> int | None:
        if self._repeats and _first(_matches(self.raw.unique(), pattern)) is None:
            return None
        return _first(_matches(self.raw, pattern))

    def stray(self, pattern: str) -> int | None:
        return _first(_call("invert", _matches(self.values, pattern)))

    def numbers(self, mark: str, label: str, *, exact: bool) -> Any:
        """int64 if all are integers, or else float64."""
        values = self.values
        if self.is_logical:
            return _matches(values, "(?i:true)").cast(pa.int64())
        changes = dict.fromkeys(self.symbols - {*"eEiI", mark}, "") | {cells.MINUS: "-", mark: "."}
        for old, new in changes.items():
            if old in self.symbols and old != new:
                values = _call("replace_substring", values, old, new)
        if exact and self.symbols.isdisjoint(f"{mark}eEiI"):
            with contextlib.suppress(pa.ArrowInvalid):
                if not values.null_count:
                    return values.cast(pa.int64())
            long = values.filter(_matches(values, r"-?\d{16,}")).to_pylist()
            rounded = (x for x in long if f"{float(x):.0f}".lstrip("-0") != x.lstrip("-0"))
            columns.check_rounding(next(rounded, None), label)
        return values.cast(pa.float64())
