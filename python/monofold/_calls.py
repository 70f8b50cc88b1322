"""The bindings' entry points, in a form that torch.compile can follow without a graph break."""

import functools
from collections.abc import Callable
from typing import Any

from monofold import _core


class _Traceable(functools.partial[Any]):
    """Python calls a partial's own function, with no frame between. The compiler reads `func`."""

    stand_in: Callable[..., Any]

    @property
    def func(self) -> Callable[..., Any]:
        return self.stand_in


def _traceable(
    function: Callable[..., Any], stand_in: Callable[..., Any], *first: Any
) -> Callable[..., Any]:
    traceable = _Traceable(function, *first)
    traceable.stand_in = stand_in
    return traceable


def _traced_adapter_for(arguments: tuple[Any, ...]) -> Any:
    # The compiler runs an import that it meets, and only a program that has PyTorch gets here.
    from monofold._torch.adapter import traced_adapter_for

    return traced_adapter_for(arguments)


def entry_point(name: str) -> Callable[..., Any]:
    """It takes the arguments of that descriptor, and then `out`, `stream` and `device`."""
    function = getattr(_core, name)

    def stand_in(*arguments: Any) -> Any:
        adapter = _traced_adapter_for(arguments)
        return function(*arguments) if adapter is None else adapter.call(name, *arguments)

    return _traceable(function, stand_in)


def with_plain_path(general: Callable[..., Any]) -> Callable[..., Any]:
    """For reductions. One with no options goes straight to its descriptor."""
    return _traceable(_core.fold, lambda own, *arguments: own(*arguments), general)


is_traced = _traceable(bool, lambda: True)
adapter_for = _traceable(_core.adapter_for, _traced_adapter_for)
