"""Element types, which pass between libraries by name."""

import functools
from typing import Any

import numpy as np


@functools.cache
def _name_of_numpy(dtype: np.dtype[Any]) -> str:
    """A swapped byte order gets a name that monofold refuses."""
    return dtype.name if dtype.isnative else f"{dtype.name} with swapped bytes"


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError as error:
        raise TypeError("dtype: NumPy has bfloat16 only with the ml_dtypes package") from error
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def name_of(dtype: Any) -> str:
    """Takes any library's spelling of a type."""
    if type(dtype).__module__ == "torch" or (isinstance(dtype, str) and dtype == "bfloat16"):
        return str(dtype).removeprefix("torch.")
    try:
        return _name_of_numpy(np.dtype(dtype))
    except TypeError as error:
        raise TypeError(f"dtype must be an element type, but is {dtype!r}") from error
