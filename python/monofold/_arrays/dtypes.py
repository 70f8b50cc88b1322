"""Element types, which pass between libraries by name."""

import functools
import numbers
from typing import Any

import numpy as np


@functools.cache
def _name_of_numpy(dtype: np.dtype[Any]) -> str:
    """The same in either byte order. NumPy takes microseconds to find it."""
    return dtype.name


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


def native(array: Any) -> Any:
    """A NumPy array in this machine's byte order, which takes a copy if it has the other."""
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def host_copy(name: str, value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask monofold would ignore")
    return native(np.array(value))


def _is_on_host(array: Any) -> bool:
    dlpack_cpu = 1
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == dlpack_cpu


def python_number(value: Any) -> complex | None:
    """A number of another kind, or a 0-d array on the host, as an int, a float or a complex."""
    if _is_on_host(value) and value.ndim == 0 and not getattr(value, "requires_grad", False):
        value = value.item()
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    return complex(value) if isinstance(value, numbers.Complex) else None


def as_integers(positions: Any) -> Any:
    """NumPy would take an empty list for floats."""
    is_empty = isinstance(positions, list | tuple) and not positions
    return np.empty(0, np.int64) if is_empty else positions
