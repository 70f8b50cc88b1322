"""Tells which library an array belongs to, importing none that the program has not."""

import sys
from typing import Any, Literal

import numpy as np

from monofold._dlpack import DLPack
from monofold._library import Library


def library_of(kind: type) -> Library | Literal["numpy", "torch"]:
    """The two that are given by name are handled in C++."""
    if isinstance(own := getattr(kind, "_monofold_library", None), Library):
        return own
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return "torch"
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        from monofold._cupy import CuPy

        return CuPy()
    if (jax := sys.modules.get("jax")) and issubclass(kind, (jax.Array, jax.core.Tracer)):
        from monofold._jax import JAX

        return JAX()
    if (dask := sys.modules.get("dask.array")) and issubclass(kind, getattr(dask, "Array", ())):
        from monofold._dask.library import Dask

        return Dask()
    is_numpy = issubclass(kind, (np.ndarray, np.generic))
    if not is_numpy and hasattr(kind, "__dlpack__") and hasattr(kind, "__array_namespace__"):
        return DLPack()
    if hasattr(kind, "__cuda_array_interface__"):
        # NumPy might take it, by copying it to the host.
        raise TypeError(f"arrays of type {kind.__name__} are not supported: try cupy.asarray")
    return "numpy"


def as_array(value: Any) -> Any:
    """Subclasses and array-likes may index otherwise. A mask stays on, to be refused."""
    is_kept = library_of(type(value)) != "numpy" or isinstance(value, np.ma.MaskedArray)
    return value if is_kept else np.asarray(value)
