"""What a file holds, once read."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from monofold._cli.messages import Refusal

Array = np.ndarray[Any, np.dtype[Any]]


@dataclass(frozen=True)
class Data:
    array: Array
    is_table: bool = False  # and so has two axes
    names: list[str] | None = None  # of its columns
    is_text: bool = False  # or a table, and so its type was not the user's choice


def check_fits_in_memory(what: str, needed: float) -> None:
    """For sizes that a few bytes of a file can claim. The system grants them, and then kills."""
    present = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > present:
        raise Refusal(
            f"{what} needs {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{present / 1e9:,.1f} GB"
        )


def common_type(dtypes: Iterable[Any]) -> np.dtype[Any]:
    """Mixed types take 64 bits, as in text. NumPy would add int8 beside float16 in float16."""
    kinds = set(map(np.dtype, dtypes))
    common = np.result_type(*kinds)
    return widest(common) if len(kinds) > 1 else common


def widest(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.promote_types(dtype, np.uint64 if dtype.kind == "u" else np.int64)


def converted(array: Array, dtype: str | None) -> Array:
    """In this machine's byte order, and in the type that --dtype names."""
    if dtype is not None and array.dtype.kind == "c":
        dtype = np.promote_types(dtype, np.complex64).name
    with np.errstate(over="raise"):
        try:
            return array.astype(dtype or array.dtype.newbyteorder("="), copy=False)
        except FloatingPointError as error:
            raise Refusal(f"a number is too large for --dtype {dtype}") from error
