"""The array libraries' pools of GPU memory, to which monofold turns when the driver has none."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

# By GPU, how to get so many bytes from JAX once a call has met it. Asking it would start it.
allocators: dict[int, Callable[[int], Any]] = {}


def _torch() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def borrow(gpu: int, size: int) -> Any:
    """An array of so many bytes from the first library that has them, or None."""
    if torch := _torch():
        with contextlib.suppress(torch.OutOfMemoryError):
            return torch.empty(size, dtype=torch.uint8, device=f"cuda:{gpu}")
    if cupy := sys.modules.get("cupy"):
        with contextlib.suppress(MemoryError), cupy.cuda.Device(gpu):
            return cupy.empty(size, "uint8")
    if allocate := allocators.get(gpu):
        with contextlib.suppress(RuntimeError, ValueError):
            return allocate(size)
    return None


def trim() -> None:
    """Gives the driver what the pools can spare. JAX's keeps all that it has."""
    if torch := _torch():
        with contextlib.suppress(RuntimeError):  # as during a capture
            torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()
