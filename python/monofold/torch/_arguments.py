"""Which of PyTorch's arguments a replacement can take."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from monofold._arrays.axes import integer

_PLAIN = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
TYPES = (*FLOATS, *INTEGERS, torch.bool, torch.complex64, torch.complex128)


class Declined(Exception):
    """The call is PyTorch's to answer or to refuse."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def check(x: Any, dtype: Any = None, types: Any = TYPES, *flags: Any) -> None:
    require(type(x) in _PLAIN, f"input is a {type(x).__name__}")
    require(x.layout == torch.strided and not x.is_nested, "input is not dense")
    require(x.device.type in ("cpu", "cuda"), f"input is on the device {x.device.type}")
    require(x.dtype in TYPES and (dtype or x.dtype) in types, f"the dtype is {dtype or x.dtype}")
    require(not x.is_complex() or (dtype or x.dtype).is_complex, "dtype drops an imaginary part")
    require(all(isinstance(flag, bool) for flag in flags), "a flag is not a bool")
    require(forward_ad._current_level < 0, "monofold has gradients only in reverse mode")
    if torch.compiler.is_dynamo_compiling():
        return
    require(not any(getattr(x, "names", ())), "input has named dimensions")
    require(not _functorch.is_legacy_batchedtensor(x), "input is a batch of torch.autograd's")
    # The inner transform would hand it a Function, which it does not take.
    for outer in (_functorch.get_interpreter_stack() or ())[:-1]:
        is_functionalize = outer.key() == _functorch.TransformType.Functionalize
        require(not is_functionalize, "functionalize is around another transform")


def check_not_jit_traced() -> None:
    """That tracer cannot record the list of numbers which a segmented reduction takes."""
    require(not torch.jit.is_tracing(), "torch.jit.trace is running")


def broadcasts_to(x: Tensor, shape: Sequence[int]) -> bool:
    pairs = zip(x.shape[::-1], shape[::-1], strict=False)
    return x.ndim <= len(shape) and all(n in (1, m) for n, m in pairs)


def axis_of(x: Tensor, dim: Any) -> int:
    """A scalar counts as a vector."""
    rank, axis = max(x.ndim, 1), integer("dim", dim)
    require(-rank <= axis < rank, "dim is out of range")
    return int(axis % rank)


def check_out(out: Any, result: Tensor) -> None:
    require(type(out) in _PLAIN and out.device == result.device, "out is not a tensor beside input")
    require(out.dtype == result.dtype, "out has another dtype than the result")
    require(out.numel() == 0 or out.shape == result.shape, "out has another shape")
    wants_gradient = result.requires_grad or (out.requires_grad and torch.is_grad_enabled())
    require(not wants_gradient, "out can carry no gradient")


def into(out: Any, result: Tensor) -> Tensor:
    if out is None:
        return result
    check_out(out, result)
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
