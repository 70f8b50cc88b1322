"""CSR matrices on the host, as plain arrays that nothing sorts or tidies."""

from typing import NamedTuple

import monofold as mf
import numpy as np

from support import definition, inputs, operators, segments
from support.checks import assert_same_bits


class HostCsr(NamedTuple):
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    def on(self, backend, **options):
        return mf.CsrMatrix(tuple(map(backend.put, self[:3])), shape=self.shape, **options)

    @property
    def row(self):
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.indptr))

    def transposed(self):
        return from_entries(self.data, self.indices, self.row, self.shape[::-1])

    def with_index_types(self, indices, indptr):
        return self._replace(
            indices=self.indices.astype(indices), indptr=self.indptr.astype(indptr)
        )


def from_rows(rows, columns, dtype="float32"):
    """Each row is a list of (column, value)."""
    data = np.array([value for row in rows for _, value in row], dtype)
    indices = np.array([column for row in rows for column, _ in row], np.int32)
    indptr = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    return HostCsr(data, indices, indptr, (len(rows), columns))


def with_row_lengths(lengths, columns=1000, dtype="float32", seed=1):
    """Random columns, so rows are unsorted and the long ones repeat columns."""
    indptr = np.cumsum([0, *lengths]).astype(np.int32)
    indices = np.random.default_rng(seed).integers(0, columns, indptr[-1], np.int32)
    data = inputs.values(indptr[-1], dtype, seed)
    return HostCsr(data, indices, indptr, (len(lengths), columns))


def from_entries(data, row, col, shape):
    """Each row is sorted by column, stably."""
    order = np.lexsort((col, row))
    indptr = np.searchsorted(row[order], np.arange(shape[0] + 1)).astype(np.int32)
    return HostCsr(data[order], col[order], indptr, shape)


def scaled(factor, x):
    """A real factor multiplies each part."""
    if complex(factor).imag:
        return operators.times(np.array(factor, x.dtype), x)
    return operators.by_parts(lambda part: part * part.dtype.type(complex(factor).real), x)


@np.errstate(all="ignore")
def product(matrix, x, *, alpha=1, beta=0, y=None, semiring="plus_times", dtype=None):
    """Each row is a segment of rounded products, in stored order."""
    wide = definition.widened(x)
    data = matrix.data.astype(wide.dtype).reshape(-1, *[1] * (x.ndim - 1))
    factors = wide[matrix.indices]
    terms = data + factors if semiring == "min_plus" else operators.times(data, factors)
    fold, empty = {
        "plus_times": ("sum", 0),
        "min_plus": ("min", np.inf),
        "max_times": ("max", -np.inf),
    }[semiring]
    lengths = np.diff(matrix.indptr.astype(np.int64))
    sums = np.full((len(lengths), *x.shape[1:]), empty, wide.dtype)
    if len(terms):
        sums[lengths > 0] = segments.reduced(
            fold, terms, segments.HostSegments(lengths[lengths > 0])
        )
    result = scaled(alpha, sums)
    if beta != 0:
        result += scaled(beta, y.astype(wide.dtype))
    return definition.finished(result, dtype or x.dtype)


def check_spmv(backend, matrix, x, **options):
    __tracebackhide__ = True
    actual = backend.get(mf.spmv(matrix.on(backend), backend.put(x), **options))
    case = f"spmv of {matrix.shape} with {len(matrix.data)} entries, {options}"
    assert_same_bits(actual, product(matrix, x, **options), case)
    return actual
