"""What the bindings need from the package. They are given this module, and import none."""

from typing import Any, Literal, cast

from numpy import generic as NumPyScalar

from monofold._arrays import pools
from monofold._arrays.adapter import Shaped
from monofold._arrays.dlpack import DLPack
from monofold._arrays.dtypes import name_of, native, numpy_dtype, python_number
from monofold._arrays.kinds import kind_of
from monofold._arrays.library import Library
from monofold._devices import find_nvrtc, parse_device
from monofold._members import NAMED_TUPLES
from monofold._operator import Operator
from monofold.ops import Op

__all__ = [
    "NAMED_TUPLES",
    "NumPyScalar",
    "Op",
    "Operator",
    "Shaped",
    "find_nvrtc",
    "name_of",
    "native",
    "numpy_dtype",
    "parse_device",
    "pools",
    "python_number",
]


def library_of(cls: Any) -> Library | Literal["numpy", "torch"]:
    """What handles a type of array. The two that are given by name are handled in C++."""
    match kind := kind_of(cls):
        case "own":
            return cast(Library, cls._monofold_library)
        case "cupy":
            from monofold._arrays.cupy import CuPy

            return CuPy()
        case "jax":
            from monofold._jax.library import JAX

            return JAX()
        case "dask":
            from monofold._dask.library import Dask

            return Dask()
        case "dlpack":
            return DLPack()
        case _:
            return kind


def load_torch_adapter() -> Any:
    from monofold._torch.adapter import adapter_of

    return adapter_of


def is_tested_pytorch(torch: Any) -> bool:
    """Whether the bindings may take its private shortcuts. docs/pytorch.md names the versions."""
    return (2, 10) <= tuple(map(int, torch.__version__.split(".")[:2])) <= (2, 14)
