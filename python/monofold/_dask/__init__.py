"""Dask arrays. A call on one returns lazy arrays, with the bits of a call on the whole."""
