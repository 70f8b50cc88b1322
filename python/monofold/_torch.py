"""PyTorch tensors."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from monofold import _core
from monofold._library import DEFAULT_STREAM, ON_CPU, Library, Shape

_NAMES = {
    dtype: str(dtype).removeprefix("torch.")
    for dtype in vars(torch).values()
    if isinstance(dtype, torch.dtype)
}
_DTYPES = {name: dtype for dtype, name in _NAMES.items()}

# The public way builds a Stream object, which takes as long as a launch.
_current_stream: Callable[[int], int] = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
)


def _view(name: str, tensor: Any) -> _core.Array:
    return _core.from_pointer(
        name,
        tensor,
        tensor.data_ptr(),
        _NAMES[tensor.dtype],
        tensor.shape,
        tensor.stride(),
        False,
        tensor.get_device(),
    )


class PyTorch(Library):
    unsigned_sum = "int64"

    def gpu_of(self, name: str, array: Any) -> int:
        if array.is_cuda:
            gpu: int = array.get_device()
            return gpu
        if not array.is_cpu:
            raise ValueError(f"{name} is on the device {array.device}, neither the CPU nor CUDA")
        return ON_CPU

    def read(self, name: str, array: Any, stream: int) -> _core.Array:
        if array.layout is not torch.strided or array.is_nested:
            raise TypeError(f"{name} must be a dense tensor")
        return _view(name, array.resolve_neg() if array.is_neg() else array)

    def write(self, name: str, array: Any, stream: int) -> _core.Array:
        self.check_no_gradient(name, array)
        if array.is_neg():
            raise ValueError(f"{name} is a lazily negated view, which cannot be written")
        # Lets autograd notice if it had saved the old values.
        torch.autograd.graph.increment_version(array)
        return self.read(name, array, stream)

    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        tensor = torch.empty(shape, dtype=_DTYPES[dtype], device=like.device)
        return tensor, _view("out", tensor)

    def current_stream(self, like: Any, gpu: int) -> int:
        return _current_stream(gpu)

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        context: AbstractContextManager[Any] = torch.cuda.stream(
            torch.cuda.default_stream(gpu)
            if stream == DEFAULT_STREAM
            else torch.cuda.ExternalStream(stream, gpu)
        )
        return context

    def check_no_gradient(self, name: str, array: Any) -> None:
        if array.requires_grad and torch.is_grad_enabled():
            raise RuntimeError(
                f"{name} requires grad, but monofold's results carry no gradient: "
                f"pass {name}.detach(), or call it under torch.no_grad()"
            )
