"""PyTorch's fused optimisers, as the steps that its plain ones take for each tensor."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from monofold._gradients.arithmetic import widened
from monofold.torch._arguments import require

Tensors = Sequence[Tensor]


def _gradients(grads: Tensors, maximize: bool, grad_scale: Any, found_inf: Any) -> Tensors:
    """None at all, if the step is to be skipped."""
    if found_inf is not None and found_inf.item():
        return []
    if grad_scale is not None:
        torch._foreach_div_(grads, grad_scale.reshape(()))
    return torch._foreach_neg(grads) if maximize else grads


def _adam(
    is_decoupled: bool,
    params: Tensors,
    grads: Tensors,
    means: Tensors,
    squares: Tensors,
    largest_squares: Tensors,
    steps: Tensors,
    *,
    lr: Any,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Any = None,
    found_inf: Any = None,
) -> None:
    is_captured = steps[0].is_cuda and torch.cuda.is_current_stream_capturing()
    require(not is_captured, "a graph is being captured")
    counts = torch.stack(list(steps)).tolist()
    lr = lr.reshape(()).cpu() if isinstance(lr, Tensor) else lr
    for i, given in enumerate(_gradients(grads, maximize, grad_scale, found_inf)):
        kept = params[i], means[i], squares[i], *largest_squares[i : i + 1]
        # In float16, eps and a small gradient's square would be zero.
        grad, param, mean, square, *largest = wide = [widened(x) for x in (given, *kept)]
        if weight_decay and is_decoupled:
            param.mul_(1 - lr * weight_decay)
        elif weight_decay:
            grad = grad.add(param, alpha=weight_decay)
        mean.lerp_(grad, 1 - beta1)
        square.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
        if amsgrad:
            square = torch.maximum(largest[0], square, out=largest[0])
        root = (square.sqrt() / (1 - beta2 ** counts[i]) ** 0.5).add_(eps)
        param.addcdiv_(mean, root, value=-(lr / (1 - beta1 ** counts[i])))
        for own, updated in zip(kept, wide[1:], strict=True):
            if own is not updated:
                own.copy_(updated)


def _sgd(
    params: Tensors,
    grads: Tensors,
    velocities: Tensors,
    *,
    weight_decay: float,
    momentum: float,
    lr: Any,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Any = None,
    found_inf: Any = None,
) -> None:
    for i, grad in enumerate(_gradients(grads, maximize, grad_scale, found_inf)):
        if weight_decay:
            grad = grad.add(params[i], alpha=weight_decay)
        if momentum:
            velocity = velocities[i]
            if is_first_step:
                velocity.copy_(grad)
            else:
                velocity.mul_(momentum).add_(grad, alpha=1 - dampening)
            grad = grad.add(velocity, alpha=momentum) if nesterov else velocity
        params[i].add_(grad, alpha=-float(lr))


OPERATORS: dict[str, Callable[..., Any]] = {
    "_fused_adam_": functools.partial(_adam, False),
    "_fused_adamw_": functools.partial(_adam, True),
    "_fused_sgd_": _sgd,
}
