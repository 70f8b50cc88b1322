"""PyTorch's reductions and scans, with its arguments and result types, as calls of monofold's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _reductions
from monofold._gradients.arithmetic import widened
from monofold._primitives.dense import NAN_LAST, LogSoftmax, Reduce, Scan, Softmax, TopK
from monofold._torch.adapter import RECORDED
from monofold._torch.operation import is_inexact
from monofold._torch.operators import apply
from monofold.ops import Op
from monofold.torch._arguments import (
    FLOATS,
    INTEGERS,
    TYPES,
    autocast_type,
    axis_of,
    check,
    check_out,
    into,
    require,
)

_INEXACT = (*FLOATS, torch.complex64, torch.complex128)


def _axes(x: Tensor, dim: Any) -> tuple[int, ...]:
    dims = () if dim is None else dim if isinstance(dim, list | tuple) else (dim,)
    axes = tuple(sorted([axis_of(x, each) for each in dims]))
    require(len(set(axes)) == len(axes), "dim names an axis twice")
    return axes if axes and x.ndim > 0 else tuple(range(x.ndim))


# The arguments are checked, so these three go straight to the primitives.
def _reduce(op: Any, x: Tensor, dim: Any, keepdim: bool = False, dtype: Any = None) -> Any:
    results = apply(Reduce(op, dtype, _axes(x, dim), keepdim), x, None)
    return tuple(results) if results[1:] else results[0]


def _scan(op: str, x: Tensor, axis: int, dtype: Any) -> Tensor:
    return apply(Scan(op, dtype, axis, False, False, False), x, None)[0]


def _softmax(kind: type[Softmax], x: Tensor, axis: int, dtype: Any) -> Tensor:
    primitive, (x,) = kind((axis,), dtype).bound_to(RECORDED, x)
    return apply(primitive, x)[0]


def _along(function: Callable[..., Any], op: Any, x: Tensor, dim: Any, dtype: Any) -> Any:
    if x.ndim == 0:
        return function(op, x.reshape(1), axis_of(x, dim), dtype).reshape(()).clone()
    return function(op, x, axis_of(x, dim), dtype)


def _chosen(x: Any, dtype: Any, out: Any) -> Any:
    if dtype is not None or not isinstance(x, Tensor):
        return dtype
    return out.dtype if isinstance(out, Tensor) else autocast_type(x)


def _total(
    op: str,
    input: Any,
    dim: Any = None,
    keepdim: Any = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Tensor:
    dtype = _chosen(input, dtype, out)
    check(input, dtype, TYPES, keepdim)
    return into(out, _reduce(op, input, dim, keepdim, dtype))


def _average(
    op: str,
    input: Any,
    dim: Any = None,
    keepdim: Any = False,
    *,
    dtype: Any = None,
    out: Any = None,
) -> Tensor:
    check(input, dtype, _INEXACT, keepdim)
    if dtype is not None and dtype.is_complex and not input.is_complex():
        input = input.to(dtype)
    return into(out, _reduce(op, input, dim, keepdim, dtype))


def _spread(
    name: str,
    with_mean: bool,
    input: Any,
    dim: Any = None,
    unbiased: Any = None,
    keepdim: Any = False,
    *,
    correction: Any = None,
    out: Any = None,
) -> Any:
    if isinstance(dim, bool) and unbiased is None:
        dim, unbiased = None, dim
    check(input, None, _INEXACT, keepdim, unbiased is None or unbiased)
    require(unbiased is None or correction is None, "both unbiased and correction are given")
    if correction is None:
        correction = 0 if unbiased is False else 1
    op = Op(name, correction)
    return into(out, _reduce((op, "mean") if with_mean else op, input, dim, keepdim))


def vector_norm(
    input: Any, ord: Any = 2, dim: Any = None, keepdim: Any = False, *, dtype: Any = None
) -> Any:
    if ord in (0, math.inf, -math.inf) or input.numel() == 0:
        return NotImplemented  # Nothing is rounded.
    check(input, dtype, _INEXACT, keepdim)
    wider = torch.promote_types(input.dtype, dtype or input.dtype)
    require(is_inexact(input.dtype) and dtype in (None, wider), "dtype is narrower than input")
    require(wider.is_complex == input.is_complex(), "only dtype is complex")
    if input.is_complex():
        input, dtype = input.to(wider), None
    return _reduce(Op("vector_norm", 2 if ord is None else ord), input, dim, keepdim, dtype)


def _power_sum(input: Any, ord: Any = 2, dim: Any = None, keepdim: Any = False, **kind: Any) -> Any:
    check(input, None, _INEXACT)
    return sum(input.to(kind.get("dtype") or input.dtype).abs().pow(ord), dim, keepdim)


def _for_each(function: Any, tensors: Any, ord: Any = 2, dtype: Any = None) -> Any:
    if ord in (0, math.inf, -math.inf):
        return NotImplemented
    results = [function(x, ord, dtype=dtype) for x in tensors]
    return [
        torch.linalg.vector_norm(x, ord, dtype=dtype) if result is NotImplemented else result
        for x, result in zip(tensors, results, strict=True)
    ]


def renorm(input: Any, p: Any, dim: Any, maxnorm: Any) -> Any:
    check(input, None, _INEXACT)
    require(input.ndim > 1 and p > 0 and maxnorm >= 0, "an argument is bad")
    wide, axis = widened(input), axis_of(input, dim)
    norms = vector_norm(wide, p, [i for i in range(input.ndim) if i != axis], True)
    if norms is NotImplemented:
        return norms
    return (wide * torch.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)).to(input.dtype)


def _distance(input: Any, other: Any, p: Any = 2) -> Any:
    return vector_norm(input - other, p)


def _dot(conjugates: bool, x: Any, y: Any) -> Tensor:
    check(x)
    check(y, None, (x.dtype,))
    require(x.ndim == 1 and x.shape == y.shape and x.device == y.device, "the vectors differ")
    return _reductions.vecdot(x if conjugates else x.conj(), y)


def trace(input: Any) -> Tensor:
    require(input.ndim == 2, "input is not a matrix")
    return sum(input.diagonal())


def _running(op: str, input: Any, dim: Any, *, dtype: Any = None, out: Any = None) -> Tensor:
    dtype = _chosen(input, dtype, out)
    check(input, dtype)
    require(dtype != torch.bool, "the dtype is torch.bool")
    return into(out, _along(_scan, op, input, dim, dtype))


def _running_in_place(op: str, input: Any, dim: Any, *, dtype: Any = None) -> Tensor:
    require(dtype in (None, input.dtype), "dtype is not that of input")
    x = input if op == "sum" else RECORDED.saved(input)
    return input.copy_(_running(op, x, dim, dtype=input.dtype))


def logcumsumexp(input: Any, dim: Any) -> Tensor:
    check(input, None, FLOATS)
    return _along(_scan, "logsumexp", input, dim, None)


sum = functools.partial(_total, "sum")
mean = functools.partial(_average, "mean")
var = functools.partial(_spread, "var", False)
cumsum = functools.partial(_running, "sum")
cumsum_ = functools.partial(_running_in_place, "sum")


def logsumexp(input: Any, dim: Any, keepdim: Any = False, *, out: Any = None) -> Tensor:
    check(input, None, (*FLOATS, *INTEGERS, torch.bool), keepdim)
    require(dim is not None and (dim not in ((), []) or input.ndim == 0), "dim names no axis")
    dtype = None if out is not None else autocast_type(input)
    dtype = dtype if input.is_floating_point() else torch.get_default_dtype()
    return into(out, _reduce("logsumexp", input, dim, keepdim, dtype))


def _normalize(kind: type[Softmax], x: Any, dim: Any, dtype: Any, out: Any) -> Tensor:
    dtype = _chosen(x, dtype, None) if out is None else dtype
    check(x, dtype, FLOATS)
    require(dim is not None, "dim is not given")
    return into(out, _along(_softmax, kind, x, dim, dtype))


def softmax(input: Any, dim: Any, dtype: Any = None, *, out: Any = None) -> Tensor:
    return _normalize(Softmax, input, dim, dtype, out)


def log_softmax(input: Any, dim: Any, dtype: Any = None, *, out: Any = None) -> Tensor:
    return _normalize(LogSoftmax, input, dim, dtype, out)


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
    mode = "largest" if largest else NAN_LAST if x.is_floating_point() else "smallest"
    values, indices = apply(TopK(k, axis, mode), x)
    if input.ndim == 0:
        values, indices = values.reshape(()).clone(), indices.reshape(())
    if out is not None:
        require(isinstance(out, list | tuple) and len(out) == 2, "out is not a pair")
        check_out(out[1], indices)
        return torch.return_types.topk_out((into(out[0], values), into(out[1], indices)))
    return torch.return_types.topk((values, indices))


def _to_float(function: Any, input: Any, dim: Any, half_to_float: Any) -> Tensor:
    return function(input, dim, torch.float32 if half_to_float else input.dtype)


OPERATORS: dict[str, Callable[..., Any]] = {
    "sum": sum,
    "nansum": functools.partial(_total, "nansum"),
    "prod": functools.partial(_total, "prod"),
    "mean": mean,
    "nanmean": functools.partial(_average, "nanmean"),
    "var": var,
    "std": functools.partial(_spread, "std", False),
    "var_mean": functools.partial(_spread, "var_mean", False),
    "std_mean": functools.partial(_spread, "std", True),
    "norm": vector_norm,
    "linalg_vector_norm": vector_norm,
    "linalg__powsum": _power_sum,
    "_foreach_norm": functools.partial(_for_each, vector_norm),
    "_foreach_powsum": functools.partial(_for_each, _power_sum),
    "renorm": renorm,
    "dist": _distance,
    "dot": functools.partial(_dot, False),
    "vdot": functools.partial(_dot, True),
    "trace": trace,
    "cumsum": cumsum,
    "cumsum_": cumsum_,
    "cumprod": functools.partial(_running, "prod"),
    "cumprod_": functools.partial(_running_in_place, "prod"),
    "logcumsumexp": logcumsumexp,
    "logsumexp": logsumexp,
    "softmax": softmax,
    "log_softmax": log_softmax,
    "_softmax": functools.partial(_to_float, softmax),
    "_log_softmax": functools.partial(_to_float, log_softmax),
    "topk": topk,
}

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(owner, name): OPERATORS[name]
        for name in ("sum", "mean", "var", "cumsum", "logsumexp", "softmax", "log_softmax", "topk")
        for owner in (torch, Tensor)
    },
    Tensor.cumsum_: cumsum_,
    torch.special.logsumexp: logsumexp,
    torch.special.softmax: softmax,
    torch.special.log_softmax: log_softmax,
    torch.nn.functional.softmax: functional_softmax,
    torch.nn.functional.log_softmax: functional_log_softmax,
}
