"""Tells which library an array belongs to, importing none that the program has not."""

import sys
from typing import Any, Literal

import numpy as np

from monofold._arrays.library import Library

Kind = Literal["own", "torch", "cupy", "jax", "dask", "dlpack", "numpy"]


def kind_of(cls: type) -> Kind:
    """An array of monofold's own brings its `Library` along."""
    if isinstance(getattr(cls, "_monofold_library", None), Library):
        return "own"
    if (torch := sys.modules.get("torch")) and issubclass(cls, torch.Tensor):
        return "torch"
    if (cupy := sys.modules.get("cupy")) and issubclass(cls, cupy.ndarray):
        return "cupy"
    if (jax := sys.modules.get("jax")) and issubclass(cls, (jax.Array, jax.core.Tracer)):
        return "jax"
    if (dask := sys.modules.get("dask.array")) and issubclass(cls, getattr(dask, "Array", ())):
        return "dask"
    is_numpy = issubclass(cls, (np.ndarray, np.generic))
    if not is_numpy and hasattr(cls, "__dlpack__") and hasattr(cls, "__array_namespace__"):
        return "dlpack"
    if hasattr(cls, "__cuda_array_interface__"):
        # NumPy might take it, by copying it to the host.
        raise TypeError(f"arrays of type {cls.__name__} are not supported: try cupy.asarray")
    return "numpy"


def as_array(value: Any) -> Any:
    """Subclasses and array-likes may index otherwise. A mask stays on, to be refused."""
    is_kept = kind_of(type(value)) != "numpy" or isinstance(value, np.ma.MaskedArray)
    return value if is_kept else np.asarray(value)
