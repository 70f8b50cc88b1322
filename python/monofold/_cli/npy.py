"""NumPy's .npy files, mapped into memory."""

import math
import os
import tokenize
import warnings
from argparse import Namespace
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from monofold._cli import columns
from monofold._cli.data import Array, Data
from monofold._cli.messages import Refusal, counted

MAGIC = npy_format.MAGIC_PREFIX


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        major, minor = npy_format.read_magic(file)
        if major not in (1, 2, 3):
            raise ValueError(f"there is no version {major}.{minor} of the format")
        # Version 3 differs from 2 only in the encoding of the fields' names.
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # that Python 2 wrote it
            shape, is_fortran, dtype = read(file)
        if major == 3 and dtype.names:
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    except (IndexError, SyntaxError, TypeError, ValueError, tokenize.TokenError) as error:
        raise Refusal(f"its header is damaged: {str(error).splitlines()[0]}") from error
    if not all(0 <= extent < 2**63 for extent in shape):
        raise Refusal(f"its header is damaged: it has the shape {shape}")
    return shape, is_fortran, dtype


def _is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufc" and dtype.char not in "gG"


def _from_records(records: Array, options: Namespace) -> Data:
    """A vector of records is a table."""
    names = list(records.dtype.names or ())
    if options.columns:
        names = [names[i] for i in columns.choose(options.columns, names, len(names))]
    for name in names:
        if not _is_number(records.dtype[name]):
            raise Refusal(
                f"its field {name!r} has type {records.dtype[name]}: choose others with --columns"
            )
    fields = [records[name] for name in names]
    array = columns.side_by_side(fields, [*map(repr, names)], exact=not options.dtype)
    return Data(array, is_table=True, names=names)


def read(file: IO[bytes], options: Namespace) -> Data:
    shape, is_fortran, dtype = _header(file)
    if dtype.hasobject:
        raise Refusal("it holds Python objects as a pickle, which is never loaded")
    is_records = bool(dtype.names) and len(shape) == 1
    if not is_records and not _is_number(dtype):
        raise Refusal(f"it holds elements of type {dtype}, which monofold does not take")

    offset = file.tell()
    claimed, present = math.prod(shape) * dtype.itemsize, os.fstat(file.fileno()).st_size - offset
    if claimed != present:
        cause = "it was cut short" if claimed > present else "was more than one array saved to it?"
        raise Refusal(
            f"its header claims {counted(claimed, 'byte')}, for {dtype} of shape {shape}, but "
            f"{present:,} follow: {cause}"
        )
    if claimed:
        flat = np.asarray(np.memmap(file, dtype, "r", offset, math.prod(shape)))
    else:
        flat = np.empty(0, dtype)
    array = flat.reshape(shape, order="F" if is_fortran else "C")

    if is_records:
        return _from_records(array, options)
    if options.columns:
        if array.ndim != 2:
            raise Refusal(f"--columns needs an array of two axes, but its shape is {shape}")
        chosen = columns.choose(options.columns, None, shape[1])
        # A run of columns stays a view, and so can be larger than memory.
        is_run = chosen == list(range(chosen[0], chosen[-1] + 1))
        array = array[:, chosen[0] : chosen[-1] + 1] if is_run else array[:, chosen]
    return Data(array)
