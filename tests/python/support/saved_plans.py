"""Pickles of Segments and matrices, made in every way, as a release wrote them.

A new form of pickle adds a file, with `python -m support.saved_plans NAME` in tests/python. None is
ever changed.
"""

import base64
import json
import pickle
import sys

import monofold as mf
import numpy as np
import scipy.sparse

from support import backends, sparse
from support.saved import FOLDER
from support.segments import HostSegments

IN_ORDER = HostSegments([2, 0, 5, 1])
BY_IDS = HostSegments(IN_ORDER.lengths, np.int32([2, 0, 2, 3, 2, 2, 0, 2]))

# They come from arithmetic, since NumPy may change what a seed gives.
VALUES = ((np.arange(8) * 37 + 20) % 23 / 7).astype(np.float32)
# A row is unsorted, and repeats a column.
UNSORTED = sparse.HostCsr(
    VALUES, np.int32([0, 3, 4, 1, 4, 0, 2, 1]), np.int32([0, 2, 2, 7, 8]), (4, 5)
)
SORTED = sparse.from_entries(VALUES, UNSORTED.row, UNSORTED.indices, UNSORTED.shape)


def segments(put):
    offsets = put(IN_ORDER.offsets)
    yield "offsets", mf.Segments.from_offsets(offsets), IN_ORDER
    yield "unchecked offsets", mf.Segments.from_offsets(offsets, validate=False), IN_ORDER
    yield "lengths", mf.Segments.from_lengths(put(IN_ORDER.lengths)), IN_ORDER
    yield "ids", mf.Segments.from_ids(put(BY_IDS.ids), 4), BY_IDS


def matrices(backend):
    put, shape, by_columns = backend.put, UNSORTED.shape, UNSORTED.transposed()
    arrays, columns = (tuple(map(put, each[:3])) for each in (UNSORTED, by_columns))
    entries = put(VALUES), (put(UNSORTED.row), put(UNSORTED.indices))
    matrix = mf.CsrMatrix(arrays, shape)
    yield "arrays", matrix, UNSORTED
    yield "transpose", matrix.T, by_columns
    yield "packed", matrix.T.packed(), by_columns
    yield "packed transpose", matrix.T.packed().T, by_columns.transposed()
    yield "with_data", matrix.with_data(put(-VALUES)), UNSORTED._replace(data=-VALUES)
    yield "entries", mf.CsrMatrix(entries, shape), SORTED
    yield "transposed entries", mf.CsrMatrix(entries, shape).T, by_columns
    if backend.name == "numpy":
        yield "csr", mf.CsrMatrix(scipy.sparse.csr_array(arrays, shape)), UNSORTED
        yield "csc", mf.CsrMatrix(scipy.sparse.csc_array(columns, shape)), SORTED
        yield "coo", mf.CsrMatrix(scipy.sparse.coo_array(entries, shape)), SORTED
        yield "lists", mf.CsrMatrix((VALUES, *(a.tolist() for a in arrays[1:])), shape), UNSORTED
        return
    torch, options = backend.torch, {"size": shape, "check_invariants": False}
    yield "csr", mf.CsrMatrix(torch.sparse_csr_tensor(*arrays[::-1], **options)), UNSORTED
    yield "csc", mf.CsrMatrix(torch.sparse_csc_tensor(*columns[::-1], **options)), SORTED
    places = torch.stack(entries[1])
    yield "coo", mf.CsrMatrix(torch.sparse_coo_tensor(places, entries[0], **options)), SORTED
    weights = torch.nn.Parameter(arrays[0])
    yield "weights", mf.CsrMatrix((weights, *arrays[1:]), shape), UNSORTED
    yield "weights of entries", mf.CsrMatrix((weights, entries[1]), shape).T, by_columns


def plans(backend):
    """Each one's name, the plan, and the same on the host."""
    for name, plan, host in (*segments(backend.put), *matrices(backend)):
        yield f"{backend.name} {name}", plan, host


def files():
    return sorted(FOLDER.glob("plans-*.json"))


if __name__ == "__main__":
    pickles = {
        name: base64.b64encode(pickle.dumps(plan)).decode()
        for backend in ("numpy", "torch-cpu")
        for name, plan, _ in plans(backends.load(backend))
    }
    with (FOLDER / f"plans-{sys.argv[1]}.json").open("x") as file:
        print(json.dumps(pickles, indent=0), file=file)
