"""What a cell of text means: a number, a missing value or a word."""

import re
from collections.abc import Sequence

MARKS = ".,"
MISSING = {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "\\N", "missing"}
MISSING |= {"NaN", "nan", "NAN", "-nan"}
CURRENCIES = "$€£¥₹"
MINUS = "\N{MINUS SIGN}"
GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def plain(mark: str) -> str:
    """This pattern and the next are in a syntax that both Python and pyarrow know."""
    return f"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf(?:inity)?)"


def number(mark: str) -> str:
    """With groups of three digits or a currency, too."""
    groups = "|".join(f"(?:[{gap}][0-9]{{3}})+" for gap in MARKS.replace(mark, "") + GAPS)
    size = f"(?:{plain(mark)}|[1-9][0-9]{{0,2}}(?:{groups})(?:[{mark}][0-9]*)?)"
    sign, currency, space = f"[+{MINUS}-]?", f"[{CURRENCIES}]", "[ \N{NO-BREAK SPACE}]?"
    return f"{sign}{size}(?:{space}{currency})?|(?:{sign}{currency}|{currency}{space}{sign}){size}"


is_number_under = {mark: re.compile(number(mark)).fullmatch for mark in MARKS}
# A percentage, a unit, an accountant's negative or a complex number: no word, and no number yet.
_is_nearly_a_number = re.compile(
    r"[-+(]?[$€£¥₹]?\d[\d.,]*+(?:\s?%|[-)]|\s[^\W\d_]{1,4}|\s?°\w?|[-+\de.]*j\)?)|\d+"
).fullmatch


def is_number(cell: str) -> bool:
    return bool(is_number_under["."](cell) or is_number_under[","](cell))


def is_numeric(cell: str) -> bool:
    """Whether it was meant as a quantity, even if it cannot be read as one."""
    return is_number(cell) or bool(_is_nearly_a_number(cell))


def recurs(label: str, others: Sequence[str]) -> bool:
    """But for its digits, as a date or `run 7` does."""
    return re.sub(r"\d+", "0", label) in {re.sub(r"\d+", "0", each) for each in others}


def is_unlike(label: str, others: Sequence[str]) -> bool:
    """Much longer than they, or a word among dates."""
    is_word = label.isalpha() and all(each[:1].isdigit() for each in others)
    return len(others) > 1 and (is_word or len(label) > 2 * max(map(len, others)))
