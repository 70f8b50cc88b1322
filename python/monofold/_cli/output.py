"""Results, as CSV on standard output or in a file that appears whole or not at all."""

import csv
import math
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from monofold._cli.data import Array
from monofold._cli.messages import Refusal, progress
from monofold._files import replacing

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_LARGEST_IN_MEMORY = 1 << 26
_CELLS_AT_ONCE = 1 << 16
# A spreadsheet may split a line at another delimiter than ours, and then ignores our quotes.
_FORMULA = re.compile(r"""(^|[,;])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


class Labels(NamedTuple):
    """What CSV says of a result beside its numbers."""

    title: str  # of a result that has no fields
    rows: Sequence[str] | None = None
    columns: Sequence[str] | None = None


def _defused(name: str) -> str:
    """A spreadsheet takes what follows an apostrophe as text."""
    return _FORMULA.sub(r"\1'", "".join(c if c.isprintable() else " " for c in name))


def _digits(block: Array) -> list[str]:
    """The fewest that read back as the same number of its type."""
    flat = block.ravel()
    if flat.dtype.kind == "c":
        parts = zip(_digits(flat.real), _digits(flat.imag), strict=True)
        return [f"{real}{'' if imag[0] == '-' else '+'}{imag}j" for real, imag in parts]
    is_narrow = flat.dtype.kind == "f" and flat.itemsize < 8  # which Python's float is not
    return [*map(str, flat if is_narrow else flat.tolist())]


def _header(result: Array, labels: Labels) -> list[str]:
    fields = result.dtype.names
    if result.ndim < 2:
        first = ["column"] if labels.rows else []
        return [*first, *(fields or [labels.title] * len(first))]
    if not fields:
        return list(labels.columns or ())
    columns = labels.columns or range(result.shape[-1])
    return [f"{field}_{column}" for field in fields for column in columns]


def _write_text(file: IO[str], result: Array, labels: Labels, delimiter: str) -> None:
    """A line for each row. All axes but the last are flattened, and a vector is a column."""
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    if header := _header(result, labels):
        writer.writerow(map(_defused, header))
    width = result.shape[-1] if result.ndim > 1 else 1
    if result.size == 0:
        return
    rows = result.reshape(-1, width)
    step = math.ceil(_CELLS_AT_ONCE / width)
    is_slow = result.size > 16 * _CELLS_AT_ONCE and not file.isatty()
    with progress("writing", result.nbytes, wanted=is_slow) as advance:
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            fields = [_digits(block[name]) for name in block.dtype.names or ()] or [_digits(block)]
            lines = [
                [cell for field in fields for cell in field[i : i + width]]
                for i in range(0, block.size, width)
            ]
            for line, name in zip(lines, (labels.rows or ())[start : start + step], strict=False):
                line.insert(0, _defused(name))
            writer.writerows(lines)
            advance(block.nbytes)


def _mapped(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """From the file's position on. Room is taken now, since a full disk would later be a SIGBUS."""
    file.flush()
    offset = file.tell()
    os.posix_fallocate(file.fileno(), offset, math.prod(shape) * dtype.itemsize)
    return np.asarray(np.memmap(file, dtype, "r+", offset, shape))


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise Refusal(f"-o {path}: it is not an ordinary file")
    if target.exists() and not os.access(target, os.W_OK):
        raise Refusal(f"-o {path}: it is read-only")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(replacing(target))
        except OSError as error:
            raise Refusal(f"-o {path}: cannot write in its folder: {error.strerror}") from error
        if target.exists():
            os.fchmod(file.fileno(), stat.S_IMODE(target.stat().st_mode))
        yield file


def _check_is_no_input(path: Path | None, inputs: Sequence[str | None]) -> None:
    """By any name, link or redirection."""
    for name in filter(None, inputs):
        with suppress(OSError):  # Either may not exist, or not be a file.
            source = os.stat(sys.stdin.fileno() if name == "-" else name)
            target = os.stat(path or sys.stdout.fileno())
            if stat.S_ISREG(source.st_mode) and os.path.samestat(source, target):
                what = f"-o {path}" if path else "standard output"
                raise Refusal(f"{what} is the input, {name}: write to another file")


class Output:
    """A context. It opens the file first, so that a bad path costs no work."""

    def __init__(self, path: Path | None, inputs: Sequence[str | None]) -> None:
        _check_is_no_input(path, inputs)
        self._suffix = path.suffix.lower() if path else ".csv"
        if self._suffix not in (".npy", *_DELIMITERS):
            raise Refusal(f"-o {path}: the name must end in .npy, .csv or .tsv")
        self._stack = ExitStack()
        self._file = self._stack.enter_context(_replacing(path)) if path else None
        self._in_place: Array | None = None

    def __enter__(self) -> "Output":
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @property
    def keeps_shape(self) -> bool:
        return self._suffix == ".npy"

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Room for the result. A large one is on disk: in the .npy file itself, if there is one."""
        if math.prod(shape) * dtype.itemsize <= _LARGEST_IN_MEMORY:
            return np.empty(shape, dtype)
        if self._file is None or not self.keeps_shape:
            with tempfile.TemporaryFile() as file:
                return _mapped(file, shape, dtype)
        header = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False}
        np.lib.format.write_array_header_1_0(self._file, {**header, "shape": shape})
        self._in_place = _mapped(self._file, shape, dtype)
        return self._in_place

    def write(self, result: Array, labels: Labels) -> None:
        if self._file is None:
            _write_text(sys.stdout, result, labels, ",")
        elif not self.keeps_shape:
            with open(
                self._file.fileno(), "w", encoding="utf-8", newline="", closefd=False
            ) as text:
                _write_text(text, result, labels, _DELIMITERS[self._suffix])
        elif result is not self._in_place:
            np.save(self._file, result, allow_pickle=False)
