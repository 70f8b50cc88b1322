"""Dask arrays with a back end's chunks. Without Dask, a module that imports this is skipped."""

import pytest

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


def lazy(backend, x, chunks):
    return da.from_array(backend.put(x), chunks, name=False)
