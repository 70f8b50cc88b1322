"""Calls into the shared objects through ctypes, with tensors as pointers."""

import ctypes
import functools
from collections.abc import Callable

import torch

from bench.native.build import build


@functools.cache
def _try_to_load(library: str) -> ctypes.CDLL | str:
    """Keeps a failure too, since every attempt would run the compiler again."""
    try:
        return ctypes.CDLL(str(build(library)))
    except (ImportError, OSError, RuntimeError) as error:
        return str(error)


def _load(library: str) -> ctypes.CDLL:
    if isinstance(loaded := _try_to_load(library), str):
        raise RuntimeError(loaded)
    return loaded


def _as_c(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return ctypes.c_void_p(argument.data_ptr())
    return ctypes.c_int64(argument) if isinstance(argument, int) else argument


def exports(library: str, function: str) -> bool:
    return hasattr(_load(library), function)


def bind(
    library: str, function: str, *arguments: object, keep: object = None
) -> Callable[[], object]:
    """The function with its arguments converted once, so that calling it costs little.

    The arguments live as long as the result does, and so does `keep`.
    """
    native = getattr(_load(library), function)
    native.restype = ctypes.c_char_p
    converted = [_as_c(argument) for argument in arguments]
    owned = (arguments, keep)

    def call() -> object:
        if error := native(*converted):
            raise RuntimeError(f"{function}: {error.decode()}")
        return owned

    return call


def invoke(library: str, function: str, *arguments: object) -> None:
    bind(library, function, *arguments)()


@functools.cache
def handle(library: str) -> ctypes.c_void_p:
    result = ctypes.c_void_p()
    invoke(library, "create", ctypes.byref(result))
    return result


def library_version(library: str) -> str:
    parts = (ctypes.c_int * 3)()
    invoke(library, "version", parts)
    return ".".join(map(str, parts))


def current_stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


def scratch_like(x: torch.Tensor, size: int) -> torch.Tensor:
    """At least `size` bytes on the device of x, and never a null pointer."""
    return x.new_empty(max(size, 1), dtype=torch.uint8)
