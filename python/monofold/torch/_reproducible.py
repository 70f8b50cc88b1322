"""Sends an unchanged program's calls of PyTorch's reductions, scans and scatters to monofold."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._higher_order_ops.wrap import tag_activation_checkpoint
from torch.nn import functional

from monofold.torch import _gathers, _ragged, _replacements, _scatters
from monofold.torch._arguments import Declined
from monofold.torch._patches import Mode

# One that returns NotImplemented leaves the call to PyTorch, without a warning.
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
    **_scatters.REPLACEMENTS,
    **_gathers.REPLACEMENTS,
    **_ragged.REPLACEMENTS,
}
_BACKWARD_PASSES = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)
# NumPy's names, which PyTorch takes too.
_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}


class NotReproducibleWarning(UserWarning):
    """`reproducible` has left a call to PyTorch."""


class reproducible(Mode, contextlib.ContextDecorator):
    """Inside this block or decorated function, monofold does these calls of this thread:

    `sum`, `mean`, `var`, `cumsum`, `logsumexp`, `softmax`, `log_softmax` and `topk`; the scatters
    that add or reduce; `segment_reduce` and CSR products; and the backward passes of `embedding`,
    `gather` and indexing. They keep PyTorch's arguments, result types and order of NaN. A call that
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
            # So that the block holds for the hooks that run in there.
            with self:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        if torch.compiler.is_dynamo_compiling() and func is tag_activation_checkpoint:
            # The compiler's form of a checkpoint, whose function it would trace without the block.
            return func(functools.partial(self._call_inside, args[0]), *args[1:], **kwargs)
        return func(*args, **kwargs)

    def _call_inside(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # The compiler refuses side effects in there, even two that cancel.
        unchecked = torch._dynamo.utils._disable_side_effect_safety_checks_for_current_subtracer
        unchecked(torch.overrides._push_mode, self)
        result = function(*args, **kwargs)
        unchecked(torch.overrides._pop_mode)
        return result

    def _replace(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        replacement = _REPLACEMENTS[func]
        aliases = {} if func is torch.segment_reduce else _ALIASES  # whose own word is "axis"
        try:
            result = replacement(*args, **{aliases.get(k, k): v for k, v in kwargs.items()})
        except (Declined, TypeError, ValueError) as error:
            reason = error.args[0]
        else:
            return func(*args, **kwargs) if result is NotImplemented else result
        # A mistake gets PyTorch's own error, and no warning.
        result = func(*args, **kwargs)
        if getattr(result[0] if isinstance(result, tuple) else result, "is_meta", None) is True:
            return result  # It has no bits.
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
