"""Sends an unchanged program's calls of PyTorch's reductions and scans to monofold."""

import contextlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from monofold.torch import _replacements
from monofold.torch._replacements import Declined

_REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    torch.sum: _replacements.sum,
    Tensor.sum: _replacements.sum,
    torch.mean: _replacements.mean,
    Tensor.mean: _replacements.mean,
    torch.var: _replacements.var,
    Tensor.var: _replacements.var,
    torch.cumsum: _replacements.cumsum,
    Tensor.cumsum: _replacements.cumsum,
    Tensor.cumsum_: _replacements.cumsum_,
    torch.logsumexp: _replacements.logsumexp,
    Tensor.logsumexp: _replacements.logsumexp,
    torch.special.logsumexp: _replacements.logsumexp,
    torch.softmax: _replacements.softmax,
    Tensor.softmax: _replacements.softmax,
    torch.special.softmax: _replacements.softmax,
    functional.softmax: _replacements.functional_softmax,
    torch.log_softmax: _replacements.log_softmax,
    Tensor.log_softmax: _replacements.log_softmax,
    torch.special.log_softmax: _replacements.log_softmax,
    functional.log_softmax: _replacements.functional_log_softmax,
    torch.topk: _replacements.topk,
    Tensor.topk: _replacements.topk,
}
_BACKWARD_PASSES = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)
# NumPy's names, which PyTorch takes too.
_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}


class NotReproducibleWarning(UserWarning):
    """`reproducible` has left a call to PyTorch."""


class reproducible(torch.overrides.TorchFunctionMode, contextlib.ContextDecorator):  # type: ignore[misc]
    """Inside this block or decorated function, monofold does these calls of this thread:

    `sum`, `mean`, `var`, `cumsum`, `logsumexp`, `softmax`, `log_softmax` and `topk`, as functions
    and as methods. They keep PyTorch's arguments, result types and order of NaN. A call that
    monofold cannot take goes to PyTorch, with one `NotReproducibleWarning`.

    >>> x = torch.linspace(0, 1, 100_000)
    >>> with reproducible():
    ...     print(x.cumsum(0)[-1] == x.sum())
    tensor(True)
    """

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _REPLACEMENTS:
            return self._replace(func, args, kwargs)
        if func in _BACKWARD_PASSES and hasattr(torch.overrides, "redispatch_function"):
            # A checkpoint computes its forward pass again in there, and must get the same one.
            with self:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        return func(*args, **kwargs)

    def _replace(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        replacement = _REPLACEMENTS[func]
        try:
            return replacement(*args, **{_ALIASES.get(k, k): v for k, v in kwargs.items()})
        except (Declined, TypeError, ValueError) as error:
            reason = error.args[0]
        # A mistake gets PyTorch's own error, and no warning.
        result = func(*args, **kwargs)
        message = f"{func.__name__} is left to PyTorch, so its bits may vary: {reason}"
        if torch.compiler.is_dynamo_compiling():
            _warn(message)
        elif message not in self._warned:
            self._warned.add(message)
            _warn(message)
        return result


def _warn(message: str) -> bool:
    warnings.warn(message, NotReproducibleWarning, stacklevel=4)
    return True


# torch.compiler.assume_constant_result: the compiler warns as it traces, and breaks no graph.
_warn._dynamo_marked_constant = True  # type: ignore[attr-defined]
