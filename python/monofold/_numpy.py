"""NumPy arrays, and whatever NumPy can make an array of."""

from typing import Any

import numpy as np

from monofold import _core, _dtypes
from monofold._library import ON_CPU, Library, Shape


class NumPy(Library):
    def gpu_of(self, name: str, array: Any) -> int:
        return ON_CPU

    def read(self, name: str, array: Any, stream: int) -> _core.Array:
        if type(array) is not np.ndarray:
            if isinstance(array, np.ma.MaskedArray):
                raise TypeError(f"{name} is a masked array, whose mask monofold would ignore")
            array = np.asarray(array)
        return _core.from_buffer(name, array, _dtypes.name_of_numpy(array.dtype))

    def write(self, name: str, array: Any, stream: int) -> _core.Array:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be an array, but is of type {type(array).__name__}")
        return self.read(name, array, stream)

    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        array = np.empty(shape, _dtypes.numpy_dtype(dtype))
        return array, _core.from_buffer("out", array, dtype)

    def deliver(self, result: Any, inputs: object) -> Any:
        return result if result.ndim else result[()]
