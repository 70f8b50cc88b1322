"""The GPU, for a machine that has no array library but NumPy."""

from typing import Any

import numpy as np

from monofold import _core
from monofold._cli.data import Array
from monofold._cli.messages import Refusal
from monofold._devices import find_nvrtc
from monofold._frozen.arrays import RawArray


def why_unavailable() -> str | None:
    find_nvrtc()
    try:
        _core.check_gpu()
    except (MemoryError, RuntimeError, ValueError) as error:
        return str(error)
    return None


def require(device: str | None) -> None:
    if device == "cuda" and (cause := why_unavailable()):
        raise Refusal(f"--device cuda is unavailable: {cause}")


def put(array: Array, device: str) -> Any:
    return RawArray.of(np.asarray(array, order="C"), on_gpu=True) if device == "cuda" else array


def get(array: Any) -> Array:
    return array.to_numpy() if isinstance(array, RawArray) else np.asarray(array)
