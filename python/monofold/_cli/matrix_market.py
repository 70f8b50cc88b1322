"""Matrix Market files. SciPy reads them, once they have passed the checks that it lacks.

It stops at the first character that it does not expect and drops the rest of the line, so 1,5 would
be 1, and 1.5D+02 would be 1.5. It also allocates whatever the header claims.
"""

import io
import re
from typing import Any

import numpy as np

from monofold._cli.data import Array, Data
from monofold._cli.messages import WRAPS, Refusal, counted, from_extra, quoted

_INDEX = r"\+?\d++"
_INTEGER = r"[+-]?\d++"
_REAL = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eEdD][+-]?\d++)?|(?i:inf(?:inity)?|nan))"
# The patterns of a field's value, and their description.
_VALUES = {
    "pattern": ([], "no value"),
    "integer": ([_INTEGER], "an integer"),
    "unsigned-integer": ([_INDEX], "an unsigned integer"),
    "real": ([_REAL], "a real number"),
    "double": ([_REAL], "a real number"),
    "complex": ([_REAL, _REAL], "two real numbers"),
}


def has_banner(text: str) -> bool:
    return re.match(r"\s*%%?MatrixMarket\s", text, re.IGNORECASE) is not None


def _split(text: str) -> tuple[str, str, int]:
    """The header as SciPy wants it, the entries, and the number of the header's last line."""
    if not has_banner(text):
        raise Refusal(
            "it lacks the banner, such as '%%MatrixMarket matrix coordinate real general'"
        )
    found = re.match(r"\s*+\S++(.*+)\n(?:[^\S\n]*+(?:%.*+)?\n)*+(.*+)\n?", text + "\n")
    assert found
    line = text.count("\n", 0, found.start(2)) + 1
    sizes = ["rows", "columns", "entries"][: 2 if "array" in found[1].lower() else 3]
    if not re.fullmatch(r"\s+".join([r"\d{1,18}"] * len(sizes)), found[2].strip(), re.ASCII):
        raise Refusal(f"line {line} is {quoted(found[2])}, not the sizes: {', '.join(sizes)}")
    # Blank lines keep the numbers in SciPy's messages true.
    header = " ".join(["%%MatrixMarket", *found[1].lower().split()])
    header += "\n" * (line - 1) + f"{found[2]}\n"
    return header, text[found.end() :], line


def _count_entries(body: str, header_lines: int, layout: str, field: str) -> int:
    values, description = _VALUES[field]
    is_sparse = layout == "coordinate"
    entry = r"[ \t]++".join([_INDEX] * 2 * is_sparse + values)
    good = re.match(rf"(?:[ \t]*+(?:{entry}[ \t]*+)?\n)*+", body, re.ASCII)
    assert good
    if good.end() < len(body):
        line = header_lines + body.count("\n", 0, good.end()) + 1
        content = body[good.end() : body.index("\n", good.end())].strip()
        raise Refusal(
            f"line {line} is {quoted(content)}, but the banner says that an entry has "
            f"{'a row, a column and ' * is_sparse}{description}"
        )
    return body.count("\n") - len(re.findall(r"\n[ \t]*+(?=\n)", "\n" + body))


def _check_triangle(matrix: Any, stored: int, symmetry: str) -> None:
    """SciPy puts the file's own entries before their mirror images."""
    rows, columns, values = matrix.row[:stored], matrix.col[:stored], matrix.data[:stored]
    if symmetry == "skew-symmetric" and values[rows == columns].any():
        raise Refusal("its banner says skew-symmetric, but its diagonal is not zero")
    above, below = rows < columns, rows > columns
    if above.any() and below.any():
        mirrored = set(zip(columns[above].tolist(), rows[above].tolist(), strict=True))
        for row, column in zip(rows[below].tolist(), columns[below].tolist(), strict=True):
            if (row, column) in mirrored:
                raise Refusal(
                    f"it has both ({row + 1}, {column + 1}) and ({column + 1}, {row + 1}), which "
                    f"a {symmetry} matrix would count twice: if it stores both triangles, its "
                    "banner should say general"
                )


def _read(text: str) -> Any:
    scipy_io = from_extra("scipy.io", "reading Matrix Market")
    header, body, header_lines = _split(text)
    rows, columns, claimed, layout, field, symmetry = scipy_io.mminfo(io.BytesIO(header.encode()))
    if symmetry != "general" and rows != columns:
        raise Refusal(
            f"its banner says {symmetry}, but line {header_lines} says {rows} x {columns}"
        )
    if layout == "array" and field == "pattern":
        raise Refusal("its banner says array, which cannot be a pattern")
    if layout == "array":
        diagonal = -rows if symmetry == "skew-symmetric" else rows
        claimed = rows * columns if symmetry == "general" else (rows * rows + diagonal) // 2

    body = re.sub(r"%.*", "", body) + "\n"
    present = _count_entries(body, header_lines, layout, field)
    if present != claimed:
        claim = f"line {header_lines}, taken for the sizes, claims {counted(claimed, 'value')}"
        raise Refusal(f"{claim}, but {present:,} follow")
    if layout == "array" and rows * columns == 0:
        return Data(np.empty((rows, columns)), is_text=True)

    # SciPy knows neither Fortran's exponents nor a plus sign.
    body = body.replace("D", "e").replace("d", "e").replace("+", "")
    matrix = scipy_io.mmread(io.BytesIO((header + body).encode()), spmatrix=False)
    values = matrix if layout == "array" else matrix.data
    is_negated = symmetry == "skew-symmetric" and values.dtype.kind in "iu"
    if is_negated and (values.dtype.kind == "u" or np.any(values == np.iinfo(np.int64).min)):
        raise Refusal(f"it is skew-symmetric, but {values.dtype} cannot negate its entries")
    if layout == "array":
        return Data(matrix, is_text=True)
    if symmetry != "general":
        _check_triangle(matrix, claimed, symmetry)
    return matrix


def read(text: str) -> Any:
    """Gives `Data` for the array format, and for coordinates a COO array with repeats kept."""
    try:
        return _read(text)
    except (OverflowError, ValueError) as error:
        raise Refusal(str(error)) from error


def dense(matrix: Any, dtype: str | None) -> Array:
    """Repeated entries are added, and integers must not wrap around."""
    array: Array = matrix.toarray()
    if array.dtype.kind not in "iu" or abs(matrix.data.astype(float)).sum() < 2.0**62:
        return array
    exact = np.zeros(array.shape, object)
    np.add.at(exact, (matrix.row, matrix.col), matrix.data.astype(object))
    if (exact == array).all():
        return array
    if dtype is None:
        raise Refusal(WRAPS)
    return exact.astype(float)
