"""PyTorch's functions, with its arguments and result types, as calls of monofold's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from monofold import _reductions, _scans, _softmax
from monofold._arrays.axes import integer
from monofold._primitives.dense import NAN_LAST, TopK
from monofold._top_k import top_k
from monofold._torch.adapter import RECORDED
from monofold._torch.operation import is_inexact
from monofold._torch.operators import apply

_MOST_K = 4096
_PLAIN = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_TYPES = (*_FLOATS, *_INTEGERS, torch.bool, torch.complex64, torch.complex128)


class Declined(Exception):
    """The call is PyTorch's to answer or to refuse."""


def _require(condition: Any, reason: str) -> None:
    if not condition:
        raise Declined(reason)


def _check(x: Any, dtype: Any = None, types: Any = _TYPES, *flags: Any) -> None:
    _require(type(x) in _PLAIN, f"input is a {type(x).__name__}")
    _require(x.layout == torch.strided and not x.is_nested, "input is not dense")
    _require(x.device.type in ("cpu", "cuda"), f"input is on the device {x.device.type}")
    _require(x.dtype in _TYPES and (dtype or x.dtype) in types, f"the dtype is {dtype or x.dtype}")
    _require(not x.is_complex() or (dtype or x.dtype).is_complex, "dtype drops an imaginary part")
    _require(all(isinstance(flag, bool) for flag in flags), "a flag is not a bool")
    _require(forward_ad._current_level < 0, "monofold has gradients only in reverse mode")
    if torch.compiler.is_dynamo_compiling():
        return
    _require(not any(getattr(x, "names", ())), "input has named dimensions")
    _require(not _functorch.is_legacy_batchedtensor(x), "input is a batch of torch.autograd's")
    # The inner transform would hand it a Function, which it does not take.
    for outer in (_functorch.get_interpreter_stack() or ())[:-1]:
        is_functionalize = outer.key() == _functorch.TransformType.Functionalize
        _require(not is_functionalize, "functionalize is around another transform")


def _axis(x: Tensor, dim: Any) -> int:
    """A scalar counts as a vector."""
    rank, axis = max(x.ndim, 1), integer("dim", dim)
    _require(-rank <= axis < rank, "dim is out of range")
    return int(axis % rank)


def _axes(x: Tensor, dim: Any) -> tuple[int, ...] | None:
    dims = [] if dim is None else dim if isinstance(dim, list | tuple) else [dim]
    axes = tuple(_axis(x, each) for each in dims)
    _require(len(set(axes)) == len(axes), "dim names an axis twice")
    return axes if axes and x.ndim > 0 else None


def _along(function: Callable[..., Any], x: Tensor, dim: Any, dtype: Any) -> Any:
    if x.ndim == 0:
        return function(x.reshape(1), _axis(x, dim), dtype=dtype).reshape(()).clone()
    return function(x, _axis(x, dim), dtype=dtype)


def _autocast(x: Tensor) -> Any:
    """float32 where CUDA's autocast would choose that. The CPU's leaves these functions alone."""
    is_cast = x.is_cuda and x.dtype in _FLOATS[:3] and torch.is_autocast_enabled("cuda")
    return torch.float32 if is_cast else None


def _chosen(x: Any, dtype: Any, out: Any) -> Any:
    if dtype is not None or not isinstance(x, Tensor):
        return dtype
    return out.dtype if isinstance(out, Tensor) else _autocast(x)


def _check_out(out: Any, result: Tensor) -> None:
    _require(
        type(out) in _PLAIN and out.device == result.device, "out is not a tensor beside input"
    )
    _require(out.dtype == result.dtype, "out has another dtype than the result")
    _require(out.numel() == 0 or out.shape == result.shape, "out has another shape")
    wants_gradient = result.requires_grad or (out.requires_grad and torch.is_grad_enabled())
    _require(not wants_gradient, "out can carry no gradient")


def _into(out: Any, result: Tensor) -> Tensor:
    if out is None:
        return result
    _check_out(out, result)
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def sum(
    input: Any, dim: Any = None, keepdim: Any = False, *, dtype: Any = None, out: Any = None
) -> Tensor:
    dtype = _chosen(input, dtype, out)
    _check(input, dtype, _TYPES, keepdim)
    return _into(out, _reductions.sum(input, _axes(input, dim), keepdims=keepdim, dtype=dtype))


def mean(
    input: Any, dim: Any = None, keepdim: Any = False, *, dtype: Any = None, out: Any = None
) -> Tensor:
    _check(input, dtype, (*_FLOATS, torch.complex64, torch.complex128), keepdim)
    if dtype is not None and dtype.is_complex and not input.is_complex():
        input = input.to(dtype)
    return _into(out, _reductions.mean(input, _axes(input, dim), keepdims=keepdim, dtype=dtype))


def var(
    input: Any,
    dim: Any = None,
    unbiased: Any = None,
    keepdim: Any = False,
    *,
    correction: Any = None,
    out: Any = None,
) -> Tensor:
    if isinstance(dim, bool) and unbiased is None:
        dim, unbiased = None, dim
    _check(input, None, _TYPES, keepdim, unbiased is None or unbiased)
    _require(is_inexact(input.dtype), f"the dtype is {input.dtype}")
    _require(unbiased is None or correction is None, "both unbiased and correction are given")
    if correction is None:
        correction = 0 if unbiased is False else 1
    return _into(out, _reductions.var(input, _axes(input, dim), ddof=correction, keepdims=keepdim))


def cumsum(input: Any, dim: Any, *, dtype: Any = None, out: Any = None) -> Tensor:
    dtype = _chosen(input, dtype, out)
    _check(input, dtype)
    _require(dtype != torch.bool, "the dtype is torch.bool")
    return _into(out, _along(_scans.cumsum, input, dim, dtype))


def cumsum_(input: Any, dim: Any, *, dtype: Any = None) -> Tensor:
    _require(dtype in (None, input.dtype), "dtype is not that of input")
    return input.copy_(cumsum(input, dim, dtype=input.dtype))


def logsumexp(input: Any, dim: Any, keepdim: Any = False, *, out: Any = None) -> Tensor:
    _check(input, None, (*_FLOATS, *_INTEGERS, torch.bool), keepdim)
    axes = _axes(input, dim)
    _require(dim is not None and (axes or input.ndim == 0), "dim names no axis")
    dtype = None if out is not None else _autocast(input)
    dtype = dtype if input.is_floating_point() else torch.get_default_dtype()
    return _into(out, _reductions.logsumexp(input, axes, keepdims=keepdim, dtype=dtype))


def _normalize(function: Callable[..., Any], x: Any, dim: Any, dtype: Any, out: Any) -> Tensor:
    dtype = _chosen(x, dtype, None) if out is None else dtype
    _check(x, dtype, _FLOATS)
    _require(dim is not None, "dim is not given")
    return _into(out, _along(function, x, dim, dtype))


def softmax(input: Any, dim: Any, dtype: Any = None, *, out: Any = None) -> Tensor:
    return _normalize(_softmax.softmax, input, dim, dtype, out)


def log_softmax(input: Any, dim: Any, dtype: Any = None, *, out: Any = None) -> Tensor:
    return _normalize(_softmax.log_softmax, input, dim, dtype, out)


def functional_softmax(
    input: Any, dim: Any = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    return softmax(input, dim, dtype)


def functional_log_softmax(
    input: Any, dim: Any = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    return log_softmax(input, dim, dtype)


def topk(
    input: Any, k: Any, dim: Any = -1, largest: Any = True, sorted: Any = True, *, out: Any = None
) -> Any:
    _check(input, None, (*_FLOATS, *_INTEGERS), largest, sorted)
    x, axis, k = (
        input.reshape(1) if input.ndim == 0 else input,
        _axis(input, dim),
        RECORDED.extent("k", k),
    )
    _require(0 <= k <= x.shape[axis] and (input.ndim > 0 or k == 1), "k is out of range")
    _require(k <= _MOST_K, f"k is over {_MOST_K}")
    if largest or not x.is_floating_point():
        values, indices = top_k(x, k, axis, mode="largest" if largest else "smallest")
    else:
        values, indices = apply(TopK(k, axis, NAN_LAST), x)
    if input.ndim == 0:
        values, indices = values.reshape(()).clone(), indices.reshape(())
    if out is not None:
        _require(isinstance(out, list | tuple) and len(out) == 2, "out is not a pair")
        _check_out(out[1], indices)
        return torch.return_types.topk_out((_into(out[0], values), _into(out[1], indices)))
    return torch.return_types.topk((values, indices))
