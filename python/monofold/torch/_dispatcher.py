"""Kernels that run before any of PyTorch's own, while a thread has their dispatch key on.

They see what a function mode cannot: the calls that composites and backward passes make in C++.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import _C, _ops

from monofold._torch.strictness import STRICT_KEY, exempt, is_on, is_strict, turn

# The only key above autograd, autocast and torch.func that PyTorch leaves free.
_NAME = "TESTING_ONLY_GenericMode"
_KEY = _C._dispatch_key_parse(_NAME)
_BELOW = _C._dispatch_keyset_full_after(_KEY)
_TRANSFORMS = _C.DispatchKey.FuncTorchDynamicLayerFrontMode
_AUTOGRAD = _C.DispatchKey.AutogradFunctionality
# Each of these unwraps or casts the tensors, and then makes the call again. A kernel sees only
# the keys that do not fall through.
_CONVERTERS = [_C._dispatch_key_parse(name) for name in ("AutocastCPU", "AutocastCUDA", "Batched")]
_HANDLERS: dict[Any, Callable[..., Any]] = {}
_STRICT_HANDLERS: dict[Any, Callable[..., Any]] = {}
_LIBRARIES: list[torch.library.Library] = []

_is_excluded = _C._dispatch_tls_is_dispatch_key_excluded


def call(with_key: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if is_on(_KEY) == with_key:
        return function(*args, **kwargs)
    turn(_KEY, with_key)
    try:
        return function(*args, **kwargs)
    finally:
        turn(_KEY, not with_key)


@contextlib.contextmanager
def strictness(is_wanted: bool) -> Iterator[None]:
    """TorchScript's optimiser would fuse operators into kernels that no key sees."""
    was_on, had_key = is_strict(), is_on(_KEY)
    turn(STRICT_KEY, is_wanted)
    turn(_KEY, is_wanted)
    try:
        with torch.jit.optimized_execution(False) if is_wanted else contextlib.nullcontext():
            yield
    finally:
        turn(STRICT_KEY, was_on)
        turn(_KEY, had_key)


def unchecked(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """From a kernel of strict mode, to PyTorch's own."""
    return exempt(call, False, function, *args, **kwargs)


def overloads(packet: Any) -> Iterator[Any]:
    """Without those that only call another, and those that only TorchScript has."""
    for name in packet.overloads():
        op = getattr(packet, name)
        is_derived = torch.Tag.generated in op.tags or "name" in name or name == "hacked_twin"
        if _C._dispatch_has_kernel(op.name()) and not is_derived:
            yield op


_without_grad = torch.no_grad()(call)


def _kernel(op: Any) -> Callable[..., Any]:
    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        handle = (is_on(STRICT_KEY) and _STRICT_HANDLERS.get(op)) or _HANDLERS.get(op)
        # A call from inside a layer of torch.func comes back when that layer is done with it.
        if handle and not _is_excluded(_TRANSFORMS) and not any(map(keys.has, _CONVERTERS)):
            # Inside another operator's kernel, tensors require grad but nothing may be recorded.
            own = _without_grad if _is_excluded(_AUTOGRAD) else call
            result = own(False, handle, op, args, kwargs)
            if result is not NotImplemented:
                return result
        return op._handle.redispatch_boxed(keys & _BELOW, *args, **kwargs)

    return kernel


def register(handlers: Mapping[Any, Callable[..., Any]]) -> None:
    """A handler gets the operator, its arguments and its keywords, with the key off.

    If it returns NotImplemented, the call goes on to PyTorch.
    """
    everything = torch.library.Library("_", "IMPL")
    _LIBRARIES.append(everything)
    everything.fallback(torch.library.fallthrough_kernel, _NAME)
    skip_in_python(_KEY)
    _add(_HANDLERS, handlers)


def register_strict(handlers: Mapping[Any, Callable[..., Any]]) -> None:
    """In strict mode, these take the place of those."""
    _add(_STRICT_HANDLERS, handlers)


def _add(table: dict[Any, Callable[..., Any]], handlers: Mapping[Any, Callable[..., Any]]) -> None:
    _LIBRARIES.append(aten := torch.library.Library("aten", "IMPL"))
    for op in handlers.keys() - _HANDLERS.keys():
        aten.impl(op, _kernel(op), _NAME, with_keyset=True)
    table.update(handlers)


def skip_in_python(key: Any) -> None:
    """Higher-order operators dispatch there, and know no fallback."""
    _ops._HIGHER_ORDER_OP_DEFAULT_FALLTHROUGH_DISPATCH_KEYS.append(key)
    for op in _ops._higher_order_ops.values():
        op.fallthrough(key)
