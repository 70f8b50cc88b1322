"""What this machine can run on."""

import functools
import operator
import re
from dataclasses import dataclass

from monofold import _core

__all__ = [
    "ThroughCuda",
    "cuda_available",
    "get_cpu_isa",
    "get_num_threads",
    "set_cpu_isa",
    "set_num_threads",
]


@dataclass(frozen=True)
class ThroughCuda:
    """A `device` for arrays in host memory, of any size, which go through a GPU piece by piece.

    A call takes at most `memory` bytes of that GPU for its pieces. `"cuda"` stands for
    `ThroughCuda()`, which is the current GPU, and `"cuda:1"` for `ThroughCuda(1)`.

    >>> ThroughCuda(memory=32 << 20)
    ThroughCuda(ordinal=None, memory=33554432)
    """

    ordinal: int | None = None
    memory: int = 256 << 20

    def __post_init__(self) -> None:
        if self.ordinal is not None:
            object.__setattr__(self, "ordinal", _whole_number("ordinal", self.ordinal, 31))
        object.__setattr__(self, "memory", _whole_number("memory", self.memory, 63))


def _whole_number(name: str, value: int, bits: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, but is {value!r}") from None
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{name} must be from 0 to 2^{bits} - 1, but is {number}")
    return number


def parse_device(device: object) -> ThroughCuda | None:
    """None for the CPU. PyTorch's and JAX's devices print as the names that are taken."""
    if isinstance(device, ThroughCuda):
        return device
    name = str(device)
    if re.fullmatch(r"cpu(:\d+)?", name):
        return None
    if found := re.fullmatch(r"cuda(?::([0-9]{1,9}))?", name):
        return ThroughCuda(None if found[1] is None else int(found[1]))
    refusal = ValueError if isinstance(device, str) else TypeError
    raise refusal(f"device must be 'cpu', 'cuda', 'cuda:N' or a ThroughCuda, but is {device!r}")


@functools.cache
def find_nvrtc() -> None:
    """Loads an NVRTC that pip or conda installed, where the dynamic linker would not look."""
    if _core.cuda_available():
        return
    try:
        from cuda import pathfinder
    except ImportError:
        return
    try:
        pathfinder.load_nvidia_dynamic_lib("nvrtc")
    except RuntimeError:
        return  # The first call that needs NVRTC says how to get it.


def cuda_available() -> bool:
    """Whether a CUDA driver, a GPU and NVRTC are all present."""
    find_nvrtc()
    return _core.cuda_available()


def get_num_threads() -> int:
    """The most threads that a call on the CPU uses."""
    return _core.get_num_threads()


def set_num_threads(count: int) -> None:
    """Sets the most threads that a call on the CPU uses. Results do not depend on it.

    The default is `MONOFOLD_NUM_THREADS`, or else the number of CPUs that the process may run on,
    within its CPU quota and `OMP_NUM_THREADS`.

    >>> before = get_num_threads()
    >>> set_num_threads(1)
    >>> get_num_threads()
    1
    >>> set_num_threads(before)
    """
    _core.set_num_threads(max(0, min(operator.index(count), 2**31 - 1)))


def get_cpu_isa() -> str:
    """The instruction set of the CPU's vector loops: "baseline", "avx2" or "avx512"."""
    return _core.get_cpu_isa()


def set_cpu_isa(name: str) -> None:
    """Chooses an instruction set that the processor has. Results do not depend on it.

    The default is `MONOFOLD_CPU_ISA`, or else the widest.

    >>> before = get_cpu_isa()
    >>> set_cpu_isa("baseline")
    >>> get_cpu_isa()
    'baseline'
    >>> set_cpu_isa(before)
    """
    _core.set_cpu_isa(name)
