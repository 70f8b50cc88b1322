"""The bindings' entry points, in a form that torch.compile can follow without a graph break."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from monofold import _core

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Traceable(functools.partial[Any]):
    """Python calls a partial's own function, with no frame between. The compiler reads `func`."""

    stand_in: Callable[..., Any]

    @property
    def func(self) -> Callable[..., Any]:
        return self.stand_in


def _traceable(function: _Function, stand_in: Callable[..., Any]) -> _Function:
    traceable = _Traceable(function)
    traceable.stand_in = stand_in
    return cast(_Function, traceable)


def _traced_delegate_for(arrays: tuple[Any, ...]) -> Any:
    # The compiler runs an import that it meets, and only a program that has PyTorch gets here.
    from monofold.torch._delegate import traced_delegate_for

    return traced_delegate_for(arrays)


def _delegating(function: _Function, name: str) -> _Function:
    def stand_in(*arguments: Any) -> Any:
        other = _traced_delegate_for(arguments)
        return function(*arguments) if other is None else getattr(other, name)(*arguments)

    return _traceable(function, stand_in)


is_traced: Callable[[], bool] = _traceable(bool, lambda: True)
delegate_for = _traceable(_core.delegate_for, _traced_delegate_for)
reduce = _delegating(_core.reduce, "reduce")
vecdot = _delegating(_core.vecdot, "vecdot")
scan = _delegating(_core.scan, "scan")
linear_recurrence = _delegating(_core.linear_recurrence, "linear_recurrence")
softmax = _delegating(_core.softmax, "softmax")
log_softmax = _delegating(_core.log_softmax, "log_softmax")
top_k = _delegating(_core.top_k, "top_k")
