"""Parquet and Feather, whose columns keep their types."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import feather, parquet

from monofold._cli.data import Data
from monofold._cli.messages import Refusal
from monofold._cli.table import Table


def _plain(column: Any) -> Any:
    """Numbers or strings, if it can be either. Only by its digits is a decimal rounded well."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) and column.type.scale:
        return column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_decimal(column.type):
        with contextlib.suppress(pa.ArrowInvalid):  # Or else it is an identifier, and so text.
            return column.cast(pa.int64())
    kinds = ("boolean", "decimal", "large_string", "string_view", "temporal")
    is_label = any(getattr(pa.types, f"is_{kind}")(column.type) for kind in kinds)
    return column.cast(pa.string()) if is_label else column


def _no_numbers(schema: Any, columns: Sequence[Any]) -> Iterator[tuple[int, str]]:
    """Those that are stored as numbers, or that `_plain` made strings, with what they are."""
    index = (schema.pandas_metadata or {}).get("index_columns", ())
    for i, field in enumerate(schema):
        kind = getattr(field.type, "value_type", field.type)  # of a dictionary
        if field.name in index or field.name.startswith("__index_level_"):
            yield i, "pandas' index"
        elif extension := (field.metadata or {}).get(b"ARROW:extension:name"):
            yield i, extension.decode(errors="replace")
        elif columns[i].type == pa.string() and "string" not in str(kind):
            yield i, f"{kind}, too large for int64" if pa.types.is_decimal(kind) else str(kind)


def read(file: IO[bytes], head: bytes, options: Namespace) -> Data:
    try:
        if head.startswith(b"PAR1"):
            found = parquet.ParquetFile(file).read(use_threads=False)
        elif head.startswith(b"\xff"):
            found = pa.ipc.open_stream(file).read_all()
        else:
            found = feather.read_table(file, use_threads=False)
        found.validate(full=True)
    except (OSError, pa.ArrowException) as error:
        raise Refusal(f"it is damaged: {error}") from error
    rows = np.arange(1, len(found) + 1)
    for span in options.skip_lines:
        if span.start > len(found):
            raise Refusal(f"--skip-lines names row {span.start}, which it does not have")
        rows = rows[(rows < span.start) | (rows >= span.stop)]
    found = found.take(rows - 1) if options.skip_lines else found
    columns = [*map(_plain, found.columns)]
    no_numbers = dict(_no_numbers(found.schema, columns))
    return Table(columns, found.column_names, options, rows.item, no_numbers=no_numbers).read()
