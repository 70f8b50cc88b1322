"""PyTorch's losses. Each element's loss is PyTorch's, apart from a cross-entropy's."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _logits, _reductions
from monofold._gradients.arithmetic import widened, working_type
from monofold._torch.adapter import RECORDED
from monofold.torch._arguments import FLOATS, autocast_type, check, require
from monofold.torch._positions import by_pytorch

_NONE, _MEAN, _SUM = range(3)


def _reduced(op: Any, place: int, *args: Any) -> Any:
    """`place` is that of the reduction among the arguments."""
    reduction = args[place] if place < len(args) else _MEAN
    if reduction not in (_MEAN, _SUM):
        return NotImplemented
    check(args[0], None, FLOATS)
    losses = op(*args[:place], *[None] * (place - len(args)), _NONE, *args[place + 1 :])
    return (_reductions.mean if reduction == _MEAN else _reductions.sum)(losses)


def _weights_of(target: Tensor, weight: Any, ignore_index: int, like: Tensor) -> Tensor:
    counts = target != ignore_index
    if weight is None:
        return counts.to(like.dtype)
    # An index that is out of range has already been refused.
    return torch.where(counts, weight.to(like.dtype)[torch.where(counts, target.long(), 0)], 0)


def _nll_loss(op: Any, input: Any, target: Any, weight: Any, reduction: Any, ignore: Any) -> Any:
    # One sample's loss is its own sum.
    if reduction not in (_MEAN, _SUM) or input.ndim == 1:
        return NotImplemented
    check(input, None, FLOATS)
    losses = widened(op(input, target, weight, _NONE, ignore)[0])
    weights = _weights_of(target, weight, ignore, losses)
    total, count = _reductions.sum(losses), _reductions.sum(weights)
    return (total / count if reduction == _MEAN else total).to(input.dtype), count.to(input.dtype)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    reduction: Any = _MEAN,
    ignore_index: Any = -100,
    label_smoothing: Any = 0.0,
) -> Any:
    # PyTorch makes these of log_softmax and sums, which are taken in their turn.
    if weight is not None or label_smoothing != 0 or target.dtype != torch.int64:
        return NotImplemented
    check(input, None, FLOATS)
    check(target)
    axis, dtype = int(input.ndim > 1), autocast_type(input) or input.dtype
    require(target.shape == input.shape[:axis] + input.shape[axis + 1 :], "target does not fit")
    require(target.device == input.device, "target is on another device")
    # PyTorch does not save the logits, so a program may edit them.
    loss = functools.partial(_logits.cross_entropy, RECORDED.saved(input), target, axis)
    if reduction == _NONE:
        return loss(ignore_index=ignore_index, dtype=dtype)
    total = _reductions.sum(loss(ignore_index=ignore_index, dtype=working_type(dtype)))
    return (total / (target != ignore_index).sum() if reduction == _MEAN else total).to(dtype)


def _of_rows(losses: Tensor, reduction: int, is_batch: bool) -> Tensor:
    if reduction == _NONE:
        return losses if is_batch else losses.reshape(())
    return (_reductions.mean if reduction == _MEAN else _reductions.sum)(losses)


def multi_margin(
    input: Any, target: Any, p: Any = 1, margin: Any = 1, weight: Any = None, reduction: Any = _MEAN
) -> Any:
    check(input, None, FLOATS)
    require(input.ndim <= 2 and input.numel() > 0 and p in (1, 2), "an argument is bad")
    x, own = widened(torch.atleast_2d(input)), target.reshape(-1, 1)
    require(target.ndim <= 1 and own.shape[0] == x.shape[0], "target does not fit")
    require(weight is None or weight.numel() == x.shape[1], "weight does not fit")
    gaps = (margin - by_pytorch(torch.gather, x, 1, own) + x).relu()
    terms = (gaps * gaps if p == 2 else gaps).scatter(1, own, 0)
    losses = _reductions.mean(terms, 1)
    losses = losses if weight is None else losses * weight.reshape(-1)[own[:, 0]]
    return _of_rows(losses, reduction, target.ndim > 0).to(input.dtype)


def _operators() -> dict[str, Callable[..., Any]]:
    found: dict[str, Callable[..., Any]] = {
        "cross_entropy_loss": cross_entropy,
        "multi_margin_loss": multi_margin,
    }
    plain = "mse_loss smooth_l1_loss huber_loss soft_margin_loss binary_cross_entropy"
    for name in (*plain.split(), "binary_cross_entropy_with_logits"):
        op = getattr(torch.ops.aten, name).default
        place = [each.name for each in op._schema.arguments].index("reduction")
        found[name] = functools.partial(_reduced, op, place)
    for name in "nll_loss_forward", "nll_loss2d_forward":
        found[name] = functools.partial(_nll_loss, getattr(torch.ops.aten, name).default)
    return found


OPERATORS = _operators()
