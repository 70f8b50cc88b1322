"""Opens a file, and picks its reader by what it holds, whatever its name."""

import bz2
import gzip
import json
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import IO, Any

from monofold._cli import matrix_market, npy, table
from monofold._cli.data import Data, check_fits_in_memory
from monofold._cli.messages import FORMATS, Refusal

_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_FOREIGN = {
    rb"PK\x03\x04": "a zip archive, such as .npz or .xlsx",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded",
    rb"PAR1\x15": "a Parquet file",
    rb"\x89HDF": "an HDF5 file",
    rb"(?s).{257}ustar[ \x00]": "a tar archive",
}
_HEAD_BYTES = 512
_TABLE_OPTIONS = ("delimiter", "decimal", "header", "skip_lines", "missing")


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head


def _spooled(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """A copy on disk, which can be mapped, and whose true size is known."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, file)
    file.flush()
    return file


def _open(path: str, stack: ExitStack) -> IO[bytes]:
    file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    if path == "-" or not file.seekable():
        file = _spooled(file, stack)
    for magic, opener in _COMPRESSED.items():
        if re.match(magic, _head(file)):
            try:
                return _spooled(stack.enter_context(opener(file)), stack)
            except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                raise Refusal(f"it cannot be decompressed: {error}") from error
    return file


def _decode(file: IO[bytes], encoding: str | None) -> str:
    """With line feeds for line ends."""
    content = file.read()
    try:
        text = content.decode(encoding or json.detect_encoding(content))
    except LookupError as error:
        raise Refusal(f"--encoding: {error}") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"line {line} is not {error.encoding} text: name its encoding, such as --encoding "
            "cp1252 for a file from Excel on Windows"
        ) from error
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _refuse_unused(names: Sequence[str], options: Namespace, kind: str) -> None:
    """With a second file, they may be meant for that."""
    for name in names:
        if options.second is None and getattr(options, name) not in (None, []):
            raise Refusal(f"--{name.replace('_', '-')} is for CSV and TSV, but this is {kind}")


def _read(path: str, file: IO[bytes], options: Namespace) -> Any:
    head = _head(file)
    if head.startswith(npy.MAGIC):
        _refuse_unused(_TABLE_OPTIONS, options, "a .npy file")
        return npy.read(file, options)
    for magic, kind in _FOREIGN.items():
        if re.match(magic, head):
            raise Refusal(f"it is {kind}: {FORMATS}")
    if re.search(r"\.npy(\.\w+)?$", path, re.IGNORECASE):
        raise Refusal("it does not start as a .npy file does")
    text = _decode(file, options.encoding)
    if matrix_market.has_banner(text) or re.search(r"\.mtx(\.\w+)?$", path, re.IGNORECASE):
        _refuse_unused(("columns", *_TABLE_OPTIONS), options, "Matrix Market")
        return matrix_market.read(text)
    return table.read(text, options)


def read_sparse_or_dense(path: str, options: Namespace) -> Any:
    """Gives `Data`, or one of SciPy's COO arrays."""
    try:
        with ExitStack() as stack:
            return _read(path, _open(path, stack), options)
    except Refusal as refusal:
        raise Refusal(f"{'standard input' if path == '-' else path}: {refusal}") from refusal


def read(path: str, options: Namespace) -> Data:
    found = read_sparse_or_dense(path, options)
    if isinstance(found, Data):
        return found
    rows, columns = found.shape
    what = f"{path}, as a dense {rows} x {columns} matrix,"
    check_fits_in_memory(what, rows * columns * found.dtype.itemsize)
    return Data(found.toarray(), is_text=True)
