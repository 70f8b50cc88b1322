"""Kernels that run before any of PyTorch's own, while a thread has their dispatch key on.

They see what a function mode cannot: the calls that composites and backward passes make in C++.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import _C, _ops

# The only key above autograd, autocast and torch.func that PyTorch leaves free.
_NAME = "TESTING_ONLY_GenericMode"
_KEY = _C._dispatch_key_parse(_NAME)
_BELOW = _C._dispatch_keyset_full_after(_KEY)
_TRANSFORMS = _C.DispatchKey.FuncTorchDynamicLayerFrontMode
# Each of these unwraps or casts the tensors, and then makes the call again. A kernel sees only
# the keys that do not fall through.
_CONVERTERS = [_C._dispatch_key_parse(name) for name in ("AutocastCPU", "AutocastCUDA", "Batched")]
_LIBRARIES: list[torch.library.Library] = []

_is_on = _C._dispatch_tls_is_dispatch_key_included
_turn = _C._dispatch_tls_set_dispatch_key_included
_is_excluded = _C._dispatch_tls_is_dispatch_key_excluded


def call(with_key: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if _is_on(_KEY) == with_key:
        return function(*args, **kwargs)
    _turn(_KEY, with_key)
    try:
        return function(*args, **kwargs)
    finally:
        _turn(_KEY, not with_key)


def overloads(packet: Any) -> Iterator[Any]:
    """Without those that only call another, and those that only TorchScript has."""
    for name in packet.overloads():
        op = getattr(packet, name)
        is_derived = torch.Tag.generated in op.tags or "name" in name or name == "hacked_twin"
        if _C._dispatch_has_kernel(op.name()) and not is_derived:
            yield op


def _kernel(op: Any, handle: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        # A call from inside a layer of torch.func comes back when that layer is done with it.
        if not _is_excluded(_TRANSFORMS) and not any(map(keys.has, _CONVERTERS)):
            # Inside another operator's kernel, tensors require grad but nothing may be recorded.
            records = not _is_excluded(_C.DispatchKey.AutogradFunctionality)
            with torch.set_grad_enabled(records and torch.is_grad_enabled()):
                result = call(False, handle, op, args, kwargs)
            if result is not NotImplemented:
                return result
        return op.redispatch(keys & _BELOW, *args, **kwargs)

    return kernel


def register(handlers: Mapping[Any, Callable[..., Any]]) -> None:
    """A handler gets the operator, its arguments and its keywords, with the key off.

    If it returns NotImplemented, the call goes on to PyTorch.
    """
    everything, aten = (torch.library.Library(name, "IMPL") for name in ("_", "aten"))
    _LIBRARIES.extend((everything, aten))
    everything.fallback(torch.library.fallthrough_kernel, _NAME)
    # These dispatch in Python, and know no fallback.
    _ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(_KEY)
    for op in _ops._higher_order_ops.values():
        op.fallthrough(_KEY)
    for op, handle in handlers.items():
        aten.impl(op, _kernel(op, handle), _NAME, with_keyset=True)
