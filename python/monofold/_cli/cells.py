"""What a table's cells mean: a number, a missing value or text."""

import functools
import re
from collections.abc import Sequence, Set
from typing import Literal

import numpy as np

from monofold._cli.data import Array

Mark = Literal[".", ","]
MARKS: tuple[Mark, ...] = (".", ",")

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N", "missing"}
    | {"NaN", "nan", "NAN", "-nan"}
)
CURRENCIES = "$€£¥₹"
_MINUS = "\N{MINUS SIGN}"
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_SPACE = "[ \N{NO-BREAK SPACE}]?"


def _other(mark: Mark) -> Mark:
    return "," if mark == "." else "."


def _plain(mark: Mark) -> str:
    return rf"(?:[0-9]++[{mark}]?[0-9]*+|[{mark}][0-9]++)(?:[eE][+-]?[0-9]++)?|(?i:inf(?:inity)?)"


def _any_form(mark: Mark) -> str:
    """With groups of three digits or a currency, too."""
    groups = "|".join(f"(?:[{gap}][0-9]{{3}})++" for gap in _other(mark) + _GAPS)
    grouped = f"[1-9][0-9]{{0,2}}(?:{groups})(?:[{mark}][0-9]*+)?"
    sign, size, currency = f"[+{_MINUS}-]?", f"(?:{grouped}|{_plain(mark)})", f"[{CURRENCIES}]"
    return (
        f"{sign}{size}(?:{_SPACE}{currency})?|(?:{sign}{currency}|{currency}{_SPACE}{sign}){size}"
    )


_NUMBER = {mark: re.compile(_any_form(mark)) for mark in MARKS}
_PLAIN_COLUMN = {mark: re.compile(rf"(?:[+-]?(?:{_plain(mark)})\n)*+") for mark in MARKS}
# A percentage, a unit, an accountant's negative or a complex number: no text, and no number yet.
_NEARLY_A_NUMBER = re.compile(
    r"[-+(]?[$€£¥₹]?\d[\d.,]*+(?:\s?%|[-)]|\s[^\W\d_]{1,4}|\s?°\w?|[-+\de.]*j\)?)|\d+"
)


def is_number(cell: str, marks: Sequence[Mark] = MARKS) -> bool:
    return any(_NUMBER[mark].fullmatch(cell) for mark in marks)


def is_numeric(cell: str) -> bool:
    """Whether it was meant as a quantity, even if it cannot be read as one."""
    return is_number(cell) or _NEARLY_A_NUMBER.fullmatch(cell) is not None


class Column:
    """Its checks and conversions work on all cells at once, as lines of one string."""

    def __init__(self, cells: Sequence[str], missing: Set[str]) -> None:
        self.cells = cells
        self.is_present = np.fromiter((cell not in missing for cell in cells), bool, len(cells))
        self.present = cells if self.is_present.all() else [c for c in cells if c not in missing]
        self._lines = "\n".join([*self.present, ""])

    def _is_plain(self, mark: Mark) -> bool:
        is_line_a_cell = self._lines.count("\n") == len(self.present)
        return is_line_a_cell and _PLAIN_COLUMN[mark].fullmatch(self._lines) is not None

    @functools.cached_property
    def marks(self) -> set[Mark]:
        """The decimal marks under which every cell is a number."""
        if "." not in self._lines and "," not in self._lines and self._is_plain("."):
            return set(MARKS)
        return {
            mark
            for mark in MARKS
            if self._is_plain(mark) or all(map(_NUMBER[mark].fullmatch, self.present))
        }

    def has(self, character: str) -> bool:
        return character in self._lines

    @property
    def is_logical(self) -> bool:
        return bool(self.present) and all(c.lower() in ("true", "false") for c in self.present)

    def spellings(self, mark: Mark) -> list[str]:
        """The cells that are present, as Python writes numbers."""
        lines = self._lines
        if self.is_logical:
            lines = lines.lower().replace("true", "1").replace("false", "0")
        for character in _other(mark) + _GAPS + CURRENCIES:
            lines = lines.replace(character, "")
        return lines.replace(mark, ".").replace(_MINUS, "-").splitlines()

    def values(self, mark: Mark, *, exact: bool) -> Array:
        """int64 if all are integers, or else float64. To round one is an OverflowError."""
        spellings = self.spellings(mark)
        are_integers = not re.search(f"[{mark}eEiI]", self._lines) or self.is_logical
        if are_integers and exact and self.is_present.all() and spellings:
            try:
                return np.array([*map(int, spellings)], np.int64)
            except (OverflowError, ValueError):
                pass  # The check below names the cell.
        values = np.full(len(self.cells), np.nan)
        values[self.is_present] = found = np.array([*map(float, spellings)])
        if are_integers and exact:
            for i in np.flatnonzero(np.abs(found) >= 2**53).tolist():
                if f"{found[i]:.0f}".lstrip("-") != spellings[i].lstrip("+-0"):
                    raise OverflowError(self.present[i])
        return values
