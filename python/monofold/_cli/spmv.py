"""`monofold spmv A [X]`."""

from argparse import Namespace

import numpy as np

import monofold as mf
from monofold._cli import columns, files, gpu
from monofold._cli.data import Array, Data, check_fits_in_memory, converted
from monofold._cli.messages import Refusal, note
from monofold._cli.output import Labels, Output

# A row's offset and its share of the plan, beside its result.
_BYTES_A_ROW = 32


def _entries(options: Namespace) -> tuple[Array, tuple[Array, Array], tuple[int, int]]:
    """A dense matrix stores its zeros too, so that one times an infinity is NaN."""
    # --columns is for X, if there is one.
    own = Namespace(**{**vars(options), "columns": None}) if options.second else options
    matrix = files.read_sparse_or_dense(options.matrix, own)
    if not isinstance(matrix, Data):
        return matrix.data, (matrix.row, matrix.col), matrix.shape
    dense = matrix.array
    if dense.ndim != 2:
        raise Refusal(f"{options.matrix} is not a matrix: its shape is {dense.shape}")
    row, column = np.divmod(np.arange(dense.size), max(dense.shape[1], 1))
    return dense.ravel(), (row, column), (dense.shape[0], dense.shape[1])


def _vector(options: Namespace, length: int) -> Data:
    x = files.read(options.second, options)
    array = x.array
    if x.is_text and array.shape == (1, length) and length > 1:
        return Data(array[0])
    if array.ndim not in (1, 2) or len(array) != length:
        raise Refusal(
            f"{options.matrix} has {length:,} columns, so {options.second} needs as many rows, "
            f"but its shape is {array.shape}"
        )
    return Data(array[:, 0]) if x.is_text and array.shape[1] == 1 else x


def _floats(array: Array, path: str, dtype: str | None) -> Array:
    if dtype is None and array.dtype.kind in "biu":
        dtype = "float64"
        if (value := columns.first_rounded(array)) is not None:
            note(f"{path}: integers such as {value} are rounded to float64")
    return converted(array, dtype)


def run(options: Namespace) -> int:
    gpu.require(options.device)
    with Output(options.output, [options.matrix, options.second]) as output:
        values, positions, (rows, width) = _entries(options)
        values = _floats(values, options.matrix, options.dtype)
        given = _vector(options, width) if options.second else None
        products = given.array.shape[1] if given and given.array.ndim == 2 else 1
        needed = rows * _BYTES_A_ROW + (rows + width) * products * values.itemsize
        check_fits_in_memory(f"a product with a {rows} x {width} matrix", needed)

        x = (
            _floats(given.array, options.second, options.dtype)
            if given
            else np.ones(width, values.dtype)
        )
        x = x.astype(np.promote_types(values.dtype, x.dtype), copy=False)
        data, row, column, x = (gpu.put(each, options.device) for each in (values, *positions, x))
        product = mf.spmv(mf.CsrMatrix((data, (row, column)), (rows, width)), x)
        output.write(gpu.get(product), Labels("spmv", columns=given.names if given else None))
    return 0
