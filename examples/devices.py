"""The GPU, through CuPy or PyTorch, if there is one."""

import contextlib
import hashlib
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import monofold as mf
import numpy as np
from numpy.typing import NDArray

HostArray = NDArray[Any]


@dataclass(frozen=True)
class Device:
    """How to move an array to where the work is done, and back."""

    name: str
    put: Callable[[HostArray], Any]
    get: Callable[[Any], HostArray]


CPU = Device("the CPU, through NumPy", np.asarray, np.asarray)


def find_gpu() -> Device | None:
    if not mf.cuda_available():
        return None
    with contextlib.suppress(ImportError):
        cupy = importlib.import_module("cupy")
        return Device("the GPU, through CuPy", cupy.asarray, cupy.asnumpy)
    with contextlib.suppress(ImportError):
        torch = importlib.import_module("torch")
        if torch.cuda.is_available():
            return Device(
                "the GPU, through PyTorch",
                lambda array: torch.as_tensor(array, device="cuda"),
                lambda tensor: tensor.cpu().numpy(),
            )
    return None


def put_matrix(device: Device, csr: Any) -> mf.CsrMatrix:
    """From a CSR matrix of SciPy's."""
    return mf.CsrMatrix(tuple(map(device.put, (csr.data, csr.indices, csr.indptr))), csr.shape)


def fingerprint(array: HostArray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]
