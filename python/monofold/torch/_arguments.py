"""Which of PyTorch's arguments a replacement can take."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch._prims_common import suggest_memory_format
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from monofold._arrays.axes import integer

_PLAIN = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_HAS_NAMES = hasattr(Tensor, "has_names")
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
TYPES = (*FLOATS, *INTEGERS, torch.bool, torch.complex64, torch.complex128)


class Declined(Exception):
    """The call is PyTorch's to answer or to refuse."""


def require(condition: Any, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def expect(condition: Any, mistake: str) -> None:
    if not condition:
        raise ValueError(mistake)


def check(x: Any, dtype: Any = None, types: Any = TYPES, *flags: Any) -> None:
    if reason := _flaw(x, dtype, types, flags):
        raise Declined(reason)


def _flaw(x: Any, dtype: Any, types: Any, flags: Any) -> str | None:
    if type(x) not in _PLAIN:
        return f"input is a {type(x).__name__}"
    if x.layout != torch.strided or x.is_nested:
        return "input is not dense"
    if not (x.is_cuda or x.is_cpu):
        return f"input is on the device {x.device.type}"
    if (own := x.dtype) not in TYPES or (dtype or own) not in types:
        return f"the dtype is {dtype or own}"
    if dtype is not None and own.is_complex and not dtype.is_complex:
        return "dtype drops an imaginary part"
    for flag in flags:
        if not isinstance(flag, bool):
            return "a flag is not a bool"
    if forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled():
        return "monofold has gradients only in reverse mode"
    return None if torch.compiler.is_dynamo_compiling() else _flaw_in_eager(x)


def _flaw_in_eager(x: Tensor) -> str | None:
    if _HAS_NAMES and x.has_names():
        return "input has named dimensions"
    if _functorch.is_legacy_batchedtensor(x):
        return "input is a batch of torch.autograd's"
    # The inner transform would hand it a Function, which it does not take.
    for outer in (_functorch.get_interpreter_stack() or ())[:-1]:
        if outer.key() == _functorch.TransformType.Functionalize:
            return "functionalize is around another transform"
    return None


def check_not_jit_traced() -> None:
    """That tracer cannot record a segmented reduction, which takes a list of numbers."""
    require(not torch.jit.is_tracing(), "torch.jit.trace is running")


def autocast_type(x: Tensor) -> Any:
    """float32 where CUDA's autocast would choose that. The CPU's leaves reductions alone."""
    is_cast = x.is_cuda and x.dtype in FLOATS[:3] and torch.is_autocast_enabled("cuda")
    return torch.float32 if is_cast else None


def broadcasts_to(x: Tensor, shape: Sequence[int]) -> bool:
    pairs = zip(x.shape[::-1], shape[::-1], strict=False)
    return x.ndim <= len(shape) and all(n in (1, m) for n, m in pairs)


def axis_of(x: Tensor, dim: Any) -> int:
    """A scalar counts as a vector."""
    rank, axis = x.ndim or 1, dim if type(dim) is int else integer("dim", dim)
    require(-rank <= axis < rank, "dim is out of range")
    return int(axis % rank)


def laid_out_like(x: Tensor, result: Tensor) -> Tensor:
    """A program may count on a result's being channels-last, or dense, for a later view."""
    if result.ndim != x.ndim or x.is_contiguous():
        return result.contiguous()
    return result.contiguous(memory_format=suggest_memory_format(x))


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
