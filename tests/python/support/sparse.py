"""CSR matrices on the host, as plain arrays that nothing sorts or tidies."""

from typing import NamedTuple

import monofold as mf
import numpy as np

from support import inputs


class HostCsr(NamedTuple):
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    shape: tuple[int, int]

    def on(self, backend):
        return mf.CsrMatrix(tuple(map(backend.put, self[:3])), shape=self.shape)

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
