"""PyTorch's normalising layers, as calls of monofold's norms."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from monofold import _norms, _reductions
from monofold._gradients.arithmetic import stretched, widened, working_type
from monofold._torch.adapter import RECORDED
from monofold._torch.strictness import is_strict
from monofold.torch._arguments import FLOATS, check, check_not_jit_traced, laid_out_like, require
from monofold.torch._scatters import wants_gradient


def _check_weights(x: Any, shape: Sequence[int], *weights: Any) -> None:
    check(x, None, FLOATS)
    for weight in weights:
        if weight is not None:
            check(weight, None, (x.dtype, working_type(x.dtype)))
            require(weight.shape == tuple(shape), "a weight has another shape")
            require(weight.device == x.device, "a weight is on another device")


def _last_axes(x: Tensor, shape: Sequence[int]) -> tuple[int, ...]:
    require(len(shape) > 0 and x.shape[-len(shape) :] == tuple(shape), "input has another shape")
    return tuple(range(-len(shape), 0))


def _inverse_root(variance: Tensor, eps: float) -> Tensor:
    """`rsqrt` rounds differently on each device."""
    return (variance + eps).sqrt().reciprocal()


def _statistics(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    variance, mean = _reductions.var_mean(x, axes, keepdims=True, dtype=working_type(x.dtype))
    return variance, mean


def _saved_type(x: Tensor, weight: Any) -> torch.dtype:
    """As PyTorch's on that device. Strict mode has CUDA's everywhere."""
    if x.is_cuda or (not torch.compiler.is_dynamo_compiling() and is_strict()):
        return working_type(x.dtype)
    return x.dtype if weight is None else weight.dtype


def layer_norm(
    input: Any, shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5, _: Any = True
) -> Tensor:
    _check_weights(input, shape, weight, bias)
    return _norms.layer_norm(input, weight, bias, _last_axes(input, shape), eps=eps)


def native_layer_norm(input: Any, shape: Any, weight: Any, bias: Any, eps: Any) -> Any:
    result, dtype = layer_norm(input, shape, weight, bias, eps), _saved_type(input, weight)
    variance, mean = _statistics(input.detach(), _last_axes(input, shape))
    return result, mean.to(dtype), _inverse_root(variance, eps).to(dtype)


def _rms_eps(x: Tensor, eps: Any) -> Any:
    return torch.finfo(working_type(x.dtype)).eps if eps is None else eps


def rms_norm(input: Any, shape: Any, weight: Any = None, eps: Any = None) -> Tensor:
    check(input, None, FLOATS)
    if weight is not None:
        _check_weights(weight, shape, weight)
    # PyTorch saves a wider copy of 16-bit input unless it has a kernel, so a program may edit that.
    has_kernel = input.is_cuda and (weight is None or weight.dtype == input.dtype)
    x = input if has_kernel or input.element_size() > 2 else RECORDED.saved(input, weight)
    result = _norms.rms_norm(x, weight, _last_axes(input, shape), eps=_rms_eps(input, eps))
    return laid_out_like(input, result)


def fused_rms_norm(input: Any, shape: Any, weight: Any, eps: Any) -> Any:
    result, wide = rms_norm(input, shape, weight, eps), widened(input.detach())
    mean_square = _reductions.mean(wide * wide, _last_axes(input, shape), keepdims=True)
    return result, _inverse_root(mean_square, _rms_eps(input, eps))


def _by_channel(values: Tensor, like: Tensor) -> Tensor:
    shaped = values.to(like.dtype).reshape((-1, *[1] * (like.ndim - 2)))
    return stretched(shaped, like.shape) if wants_gradient(values) else shaped


def _affine(units: Tensor, weight: Any, bias: Any, like: Tensor) -> Tensor:
    result = units.clone() if weight is None and bias is None else units
    if weight is not None:
        result = result * _by_channel(weight, units)
    if bias is not None:
        result = result + _by_channel(bias, units)
    return laid_out_like(like, result.to(like.dtype))


def native_group_norm(
    input: Any, weight: Any, bias: Any, batch: Any, channels: Any, area: Any, groups: Any, eps: Any
) -> Any:
    _check_weights(input, [channels], weight, bias)
    require(input.ndim >= 2 and groups > 0 and channels % groups == 0, "the groups are uneven")
    rows, dtype = input.reshape(batch, groups, channels // groups * area), working_type(input.dtype)
    result = _affine(
        _norms.layer_norm(rows, eps=eps, dtype=dtype).reshape(input.shape), weight, bias, input
    )
    variance, mean = (each[..., 0] for each in _statistics(rows, (2,)))
    dtype = input.dtype if weight is None else weight.dtype
    return result, mean.to(dtype), _inverse_root(variance, eps).to(dtype)


def native_batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: Any,
    momentum: Any,
    eps: Any,
) -> Any:
    if input.numel() == 0 or not (training or wants_gradient(weight, bias) or is_strict()):
        return NotImplemented  # Nothing is summed.
    if torch._C._are_functorch_transforms_active() and training and running_mean is not None:
        return NotImplemented  # They allow its update only as PyTorch's, and then call again.
    check_not_jit_traced()
    require(input.ndim >= 2, "input has no channels")
    _check_weights(input, input.shape[1:2], weight, bias, running_mean, running_var)
    axes, dtype = (0, *range(2, input.ndim)), _saved_type(input, weight)
    if not training:
        require(running_mean is not None and running_var is not None, "a statistic is missing")
        wide = widened(input)
        factor = _by_channel(_inverse_root(widened(running_var), eps), wide)
        units = (wide - _by_channel(running_mean, wide)) * factor
        return _affine(units, weight, bias, input), *(input.new_empty(0, dtype=dtype) for _ in "mv")
    units = _norms.layer_norm(input, axis=axes, eps=eps, dtype=working_type(input.dtype))
    variance, mean = (each.flatten() for each in _statistics(input.detach(), axes))
    count = math.prod(input.shape[axis] for axis in axes)
    unbiased = variance * (mean.new_full((), count) / mean.new_full((), count - 1))
    for running, own in (running_mean, mean), (running_var, unbiased):
        if running is not None:
            # PyTorch's own update counts as no edit, so earlier backward passes still run.
            running.data.copy_(widened(running.detach()) * (1 - momentum) + own * momentum)
    saved = mean.to(dtype), _inverse_root(variance, eps).to(dtype)
    return _affine(units, weight, bias, input), *saved


def batch_norm(*arguments: Any) -> Any:
    results = native_batch_norm(*arguments[:-1])
    return results if results is NotImplemented else results[0]


def _batch_norm_with_update(*arguments: Any) -> Any:
    training = *arguments[:5], True, *arguments[5:]
    results = native_batch_norm(*training)
    if results is NotImplemented:
        return results
    return *results, arguments[0].new_empty(0, dtype=torch.uint8)


def _batch_norm_legit(*arguments: Any) -> Any:
    with_statistics = *arguments[:3], *[None] * (8 - len(arguments)), *arguments[3:]
    return native_batch_norm(*with_statistics)


OPERATORS: dict[str, Callable[..., Any]] = {
    "layer_norm": layer_norm,
    "native_layer_norm": native_layer_norm,
    "rms_norm": rms_norm,
    "_fused_rms_norm": fused_rms_norm,
    "native_group_norm": native_group_norm,
    "batch_norm": batch_norm,
    "native_batch_norm": native_batch_norm,
    "_batch_norm_with_update": _batch_norm_with_update,
    "_native_batch_norm_legit": _batch_norm_legit,
}
