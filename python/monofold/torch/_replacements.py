"""PyTorch's reductions and scans, with its arguments and result types, as calls of monofold's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _reductions, _scans, _softmax
from monofold._primitives.dense import NAN_LAST, TopK
from monofold._top_k import top_k
from monofold._torch.adapter import RECORDED
from monofold._torch.operation import is_inexact
from monofold._torch.operators import apply
from monofold.torch._arguments import (
    FLOATS,
    INTEGERS,
    TYPES,
    axis_of,
    check,
    check_out,
    into,
    require,
)

_MOST_K = 4096


def _axes(x: Tensor, dim: Any) -> tuple[int, ...] | None:
    dims = [] if dim is None else dim if isinstance(dim, list | tuple) else [dim]
    axes = tuple(axis_of(x, each) for each in dims)
    require(len(set(axes)) == len(axes), "dim names an axis twice")
    return axes if axes and x.ndim > 0 else None


def _along(function: Callable[..., Any], x: Tensor, dim: Any, dtype: Any) -> Any:
    if x.ndim == 0:
        return function(x.reshape(1), axis_of(x, dim), dtype=dtype).reshape(()).clone()
    return function(x, axis_of(x, dim), dtype=dtype)


def _autocast(x: Tensor) -> Any:
    """float32 where CUDA's autocast would choose that. The CPU's leaves these functions alone."""
    is_cast = x.is_cuda and x.dtype in FLOATS[:3] and torch.is_autocast_enabled("cuda")
    return torch.float32 if is_cast else None


def _chosen(x: Any, dtype: Any, out: Any) -> Any:
    if dtype is not None or not isinstance(x, Tensor):
        return dtype
    return out.dtype if isinstance(out, Tensor) else _autocast(x)


def sum(
    input: Any, dim: Any = None, keepdim: Any = False, *, dtype: Any = None, out: Any = None
) -> Tensor:
    dtype = _chosen(input, dtype, out)
    check(input, dtype, TYPES, keepdim)
    return into(out, _reductions.sum(input, _axes(input, dim), keepdims=keepdim, dtype=dtype))


def mean(
    input: Any, dim: Any = None, keepdim: Any = False, *, dtype: Any = None, out: Any = None
) -> Tensor:
    check(input, dtype, (*FLOATS, torch.complex64, torch.complex128), keepdim)
    if dtype is not None and dtype.is_complex and not input.is_complex():
        input = input.to(dtype)
    return into(out, _reductions.mean(input, _axes(input, dim), keepdims=keepdim, dtype=dtype))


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
    check(input, None, TYPES, keepdim, unbiased is None or unbiased)
    require(is_inexact(input.dtype), f"the dtype is {input.dtype}")
    require(unbiased is None or correction is None, "both unbiased and correction are given")
    if correction is None:
        correction = 0 if unbiased is False else 1
    return into(out, _reductions.var(input, _axes(input, dim), ddof=correction, keepdims=keepdim))


def cumsum(input: Any, dim: Any, *, dtype: Any = None, out: Any = None) -> Tensor:
    dtype = _chosen(input, dtype, out)
    check(input, dtype)
    require(dtype != torch.bool, "the dtype is torch.bool")
    return into(out, _along(_scans.cumsum, input, dim, dtype))


def cumsum_(input: Any, dim: Any, *, dtype: Any = None) -> Tensor:
    require(dtype in (None, input.dtype), "dtype is not that of input")
    return input.copy_(cumsum(input, dim, dtype=input.dtype))


def logsumexp(input: Any, dim: Any, keepdim: Any = False, *, out: Any = None) -> Tensor:
    check(input, None, (*FLOATS, *INTEGERS, torch.bool), keepdim)
    axes = _axes(input, dim)
    require(dim is not None and (axes or input.ndim == 0), "dim names no axis")
    dtype = None if out is not None else _autocast(input)
    dtype = dtype if input.is_floating_point() else torch.get_default_dtype()
    return into(out, _reductions.logsumexp(input, axes, keepdims=keepdim, dtype=dtype))


def _normalize(function: Callable[..., Any], x: Any, dim: Any, dtype: Any, out: Any) -> Tensor:
    dtype = _chosen(x, dtype, None) if out is None else dtype
    check(x, dtype, FLOATS)
    require(dim is not None, "dim is not given")
    return into(out, _along(function, x, dim, dtype))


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
    check(input, None, (*FLOATS, *INTEGERS), largest, sorted)
    x, axis, k = (
        input.reshape(1) if input.ndim == 0 else input,
        axis_of(input, dim),
        RECORDED.extent("k", k),
    )
    require(0 <= k <= x.shape[axis] and (input.ndim > 0 or k == 1), "k is out of range")
    require(k <= _MOST_K, f"k is over {_MOST_K}")
    if largest or not x.is_floating_point():
        values, indices = top_k(x, k, axis, mode="largest" if largest else "smallest")
    else:
        values, indices = apply(TopK(k, axis, NAN_LAST), x)
    if input.ndim == 0:
        values, indices = values.reshape(()).clone(), indices.reshape(())
    if out is not None:
        require(isinstance(out, list | tuple) and len(out) == 2, "out is not a pair")
        check_out(out[1], indices)
        return torch.return_types.topk_out((into(out[0], values), into(out[1], indices)))
    return torch.return_types.topk((values, indices))
