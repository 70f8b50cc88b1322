"""Gives the bindings what handles a type of array."""

from typing import Any, Literal, cast

from monofold._dlpack import DLPack
from monofold._kinds import kind_of
from monofold._library import Library


def library_of(cls: Any) -> Library | Literal["numpy", "torch"]:
    """The two that are given by name are handled in C++."""
    match kind := kind_of(cls):
        case "own":
            return cast(Library, cls._monofold_library)
        case "cupy":
            from monofold._cupy import CuPy

            return CuPy()
        case "jax":
            from monofold._jax import JAX

            return JAX()
        case "dask":
            from monofold._dask.library import Dask

            return Dask()
        case "dlpack":
            return DLPack()
        case _:
            return kind
