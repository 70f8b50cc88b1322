"""Opens a file, and picks its reader by what it holds, whatever its name."""

import bz2
import codecs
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

from monofold._cli import matrix_market, npy
from monofold._cli.data import Data, check_fits_in_memory
from monofold._cli.messages import Refusal, from_extra

_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_FOREIGN = {
    rb"PK\x03\x04": "a zip archive, such as .npz or .xlsx",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"%PDF-": "a PDF file",
    rb'(?s).{4}\x00{4}\{"': "a safetensors file",
}
_COLUMNAR = rb"PAR1\x15|ARROW1\x00|FEA1\x00|\xff{4}[\x00-\xff]{3}\x00"
_HEAD_BYTES = 1024
_TABLE_OPTIONS = ("delimiter", "decimal", "header", "missing", "skip_lines")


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


def _foreign(kind: str) -> Refusal:
    formats = ".npy, CSV, TSV, Parquet, Feather and Matrix Market"
    return Refusal(f"it is {kind}, which is not a format that monofold reads: those are {formats}")


def _is_json(file: IO[bytes]) -> bool:
    try:
        return json.load(file) is not None
    except (RecursionError, ValueError):
        return False
    finally:
        file.seek(0)


def _refuse_unused(names: Sequence[str], options: Namespace, kind: str) -> None:
    """With a second file, they may be meant for that."""
    for name in names:
        if options.second is None and getattr(options, name) not in (None, []):
            raise Refusal(f"--{name.replace('_', '-')} is for CSV and TSV, but this is {kind}")


def _read_text(path: str, file: IO[bytes], options: Namespace) -> Any:
    encoding = options.encoding or json.detect_encoding(_head(file))
    try:
        start = _head(file).decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError as error:
        raise Refusal(f"--encoding: {error}") from error
    if "\0" in start or ("\ufffd" in start and re.search(r"[\x01-\x08\x0e-\x19]", start)):
        raise _foreign("binary data")
    if start.lstrip().startswith(("[", "{")) and _is_json(file):
        raise _foreign("JSON")
    try:
        if matrix_market.has_banner(start) or re.search(r"(?i)\.mtx(\.\w+)?$", path):
            _refuse_unused(("columns", *_TABLE_OPTIONS), options, "Matrix Market")
            content = file.read().decode(encoding).removeprefix("\ufeff")
            return matrix_market.read(content.replace("\r\n", "\n").replace("\r", "\n"))
        from_extra("pyarrow", "reading a table")
        from monofold._cli import text

        if codecs.lookup(encoding).name.startswith("utf-8"):
            return text.read(file, options)
        with tempfile.TemporaryFile() as copy:
            parts = codecs.iterdecode(iter(lambda: file.read(1 << 20), b""), encoding)
            copy.writelines(map(str.encode, parts))
            return text.read(copy, options)
    except UnicodeDecodeError as error:
        end = file.tell() - len(error.object) + error.start
        file.seek(0)
        line = file.read(end).count(b"\n") + 1
        raise Refusal(
            f"line {line} is not {error.encoding} text: name its encoding, such as --encoding "
            "cp1252 for a file from Excel on Windows"
        ) from error


def _read(path: str, file: IO[bytes], options: Namespace) -> Any:
    head = _head(file)
    if head.startswith(npy.MAGIC):
        _refuse_unused(_TABLE_OPTIONS, options, "a .npy file")
        return npy.read(file, options)
    if re.match(_COLUMNAR, head):
        _refuse_unused(_TABLE_OPTIONS[:-1], options, "Parquet or Feather")
        from_extra("pyarrow", "reading a table")
        from monofold._cli import columnar

        return columnar.read(file, head, options)
    for magic, kind in _FOREIGN.items():
        if re.match(magic, head):
            raise _foreign(kind)
    if re.search(r"\.npy(\.\w+)?$", path, re.IGNORECASE):
        raise Refusal("it does not start as a .npy file does")
    return _read_text(path, file, options)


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
    return Data(matrix_market.dense(found, options.dtype), is_text=True)
