"""`stream`, `device` and `out`, in a call that PyTorch records."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from monofold import _core
from monofold._arrays.parts import leaves


def on(stream: Any, *arrays: Any, device: Any = None) -> Any:
    if device is not None:
        raise ValueError(
            "device is given, but a call that PyTorch records runs where its tensors are: detach "
            "them, or move them there"
        )
    if stream is None:
        return contextlib.nullcontext()
    if not isinstance(stream, torch.Stream):
        raise TypeError(
            f"stream must be a torch.cuda.Stream in a call that PyTorch records, but is {stream!r}"
        )
    return torch.cuda.stream(stream) if torch.compiler.is_compiling() else _beside(stream, arrays)


@contextlib.contextmanager
def _beside(stream: Any, arrays: tuple[Any, ...]) -> Iterator[None]:
    """Makes the stream current, with the arrays ordered and held as for a direct call on it."""
    given = [torch.func.debug_unwrap(x) if isinstance(x, Tensor) else x for x in leaves(arrays)]
    on_gpu = [x for x in given if _has_gpu_memory(x)]
    used = _core.UsedOnStream(on_gpu, stream) if on_gpu else contextlib.nullcontext()
    with used, torch.cuda.stream(stream):
        yield


def _has_gpu_memory(array: Any) -> bool:
    if not isinstance(array, Tensor):
        return hasattr(array, "__cuda_array_interface__")
    is_plain = type(array).__torch_dispatch__ is Tensor.__torch_dispatch__
    return is_plain and array.is_cuda and array.layout == torch.strided


def _pairs(result: Any, out: Any, name: str) -> list[tuple[Tensor, Tensor]]:
    if isinstance(result, tuple):
        if not isinstance(out, tuple) or len(out) != len(result):
            raise TypeError(f"{name} must be a tuple of {len(result)} arrays")
        return [pair for i in range(len(out)) for pair in _pairs(result[i], out[i], f"{name}[{i}]")]
    if not isinstance(out, Tensor):
        raise TypeError(f"{name} must be a tensor in a call that PyTorch records")
    if out.dtype != result.dtype:
        raise TypeError(f"{name} has dtype {out.dtype}, but must have {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{name} has shape {tuple(out.shape)}, but must have {tuple(result.shape)}"
        )
    if out.device != result.device:
        raise ValueError(f"{name} is on {out.device}, but must be on {result.device}")
    return [(result, out)]


def _like(result: Any, out: Any) -> Any:
    if not isinstance(result, tuple):
        return out
    parts = [_like(part, own) for part, own in zip(result, out, strict=True)]
    return tuple(parts) if type(result) is tuple else type(result)(*parts)


def into(out: Any, result: Any) -> Any:
    """A copy is something that autograd and the compiler can follow."""
    if out is None:
        return result
    for source, target in _pairs(result, out, "out"):
        target.copy_(source)
    return _like(result, out)
