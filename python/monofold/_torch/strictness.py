"""The dispatch key of strict mode, which lies just above the dense back ends."""

from collections.abc import Callable
from typing import Any

from torch import _C

# PyTorch leaves this one free.
STRICT_NAME = "CustomRNGKeyId"
STRICT_KEY = _C._dispatch_key_parse(STRICT_NAME)

is_on = _C._dispatch_tls_is_dispatch_key_included
turn = _C._dispatch_tls_set_dispatch_key_included


def is_strict() -> bool:
    return bool(is_on(STRICT_KEY))


def exempt(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls, from strict mode, a function whose steps have the same bits on every device."""
    turn(STRICT_KEY, False)
    try:
        return function(*args, **kwargs)
    finally:
        turn(STRICT_KEY, True)
