"""What this machine can run on."""

import functools
import operator

from monofold import _core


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

    The default is `MONOFOLD_NUM_THREADS`, or else the number of CPUs that the process may run on.
    """
    _core.set_num_threads(max(0, min(operator.index(count), 2**31 - 1)))


def get_cpu_isa() -> str:
    """The instruction set of the CPU's vector loops: "baseline", "avx2" or "avx512"."""
    return _core.get_cpu_isa()


def set_cpu_isa(name: str) -> None:
    """Chooses an instruction set that the processor has. Results do not depend on it.

    The default is `MONOFOLD_CPU_ISA`, or else the widest.
    """
    _core.set_cpu_isa(name)
