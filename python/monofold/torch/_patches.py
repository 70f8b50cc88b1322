"""The places in PyTorch where a function mode would change what a program means.

PyTorch has no hook for any of them. They are wrapped at the first use of a mode, and do as before
for programs that are outside it.
"""

import contextlib
import functools
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import nn, overrides
from torch.autograd.function import BackwardCFunction

from monofold._torch.strictness import is_strict
from monofold.torch import _dispatcher


class Mode(overrides.TorchFunctionMode):  # type: ignore[misc]
    """A mode that a recomputation takes from its forward pass, and that fast paths overlook."""

    is_strict = False

    def __init__(self) -> None:
        super().__init__()
        _install()


# These functions leave an argument out when they hand a call to a mode.
DROPPED_ARGUMENTS = {
    nn.functional.l1_loss: "weight",
    torch.chain_matmul: "out",
    torch.Tensor.dim_order: "ambiguity_check",
}


def with_dropped_argument(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The function's own frame still has it."""
    name, frames = DROPPED_ARGUMENTS[function], traceback.walk_stack(sys._getframe())
    own = next((frame.f_locals for frame, _ in frames if frame.f_code is function.__code__), {})
    return {name: own[name], **kwargs} if name in own else kwargs


def _active() -> list[Mode]:
    if not torch._C._len_torch_function_stack():
        return []
    return [each for each in overrides._get_current_function_mode_stack() if isinstance(each, Mode)]


def _set_stack(modes: Sequence[Any]) -> None:
    for _ in range(torch._C._len_torch_function_stack()):
        overrides._pop_mode()
    for mode in modes:
        overrides._push_mode(mode)


@contextlib.contextmanager
def _under(modes: Sequence[Mode]) -> Iterator[None]:
    """These take the place of this thread's. Modes of other kinds stay."""
    stack = overrides._get_current_function_mode_stack()
    _set_stack([*(each for each in stack if not isinstance(each, Mode)), *modes])
    try:
        yield
    finally:
        _set_stack(stack)


def _remember_modes(kind: Any) -> None:
    initialize = kind.__init__

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        self._monofold_modes = _active()

    kind._monofold_modes, kind.__init__ = [], __init__


def _call_as_remembered(owner: Any, function: Callable[..., Any], *args: Any) -> Any:
    """A mode turns the dispatcher's key on again for each call."""
    modes = owner._monofold_modes
    was_strict = any(mode.is_strict for mode in modes)
    if modes == _active() and was_strict == is_strict():
        return _dispatcher.call(False, function, *args)
    with _under(modes), _dispatcher.strictness(was_strict):
        return _dispatcher.call(False, function, *args)


def _pin_recomputations() -> None:
    from torch.utils.checkpoint import _CheckpointFrame

    # A reentrant checkpoint, PyTorch's or another library's, is the backward pass of a Function.
    _remember_modes(BackwardCFunction)
    apply = BackwardCFunction.apply
    BackwardCFunction.apply = lambda ctx, *grads: _call_as_remembered(ctx, apply, ctx, *grads)

    # A property also serves the checkpoints that were made before this ran.
    _remember_modes(_CheckpointFrame)
    _CheckpointFrame.recompute_fn = property(
        lambda frame: functools.partial(_call_as_remembered, frame, vars(frame)["recompute_fn"]),
        lambda frame, function: vars(frame).update(recompute_fn=function),
    )


def _has_torch_function(tensors: Sequence[Any]) -> bool:
    with _under([]):
        return bool(overrides.has_torch_function(tensors))


class _TorchWithoutModes:
    overrides = types.SimpleNamespace(has_torch_function=_has_torch_function)

    def __getattr__(self, name: str) -> Any:
        return getattr(torch, name)


def _with_globals(function: Any, names: dict[str, Any]) -> Any:
    return types.FunctionType(
        function.__code__, names, None, function.__defaults__, function.__closure__
    )


def _keep_fast_path(module: Any) -> None:
    """It leaves that under any mode. Only that path takes nested tensors, and zeroes padding."""
    original, is_compiling, active = module.forward, torch.compiler.is_compiling, _active
    is_checked = is_strict
    unaware = _with_globals(original, original.__globals__ | {"torch": _TorchWithoutModes()})

    def forward(*args: Any, **kwargs: Any) -> Any:
        is_aware = is_compiling() or not active() or is_checked()
        return (original if is_aware else unaware)(*args, **kwargs)

    # TorchScript reads the source of the wrapped function, but the globals of the wrapper.
    module.forward = functools.wraps(original)(_with_globals(forward, original.__globals__))


@functools.cache
def install_for_strict_mode() -> None:
    from torch._dynamo import eval_frame

    # The compiler's arithmetic would vary. `set_stance` would stop it in other threads too.
    choose = eval_frame._callback_from_stance
    eval_frame._callback_from_stance = lambda own: None if is_strict() else choose(own)

    # An optimiser's `foreach` form, which is the default on a GPU, may have another formula.
    optimizers: Any = sys.modules[torch.optim.Optimizer.__module__]
    devices = optimizers._get_foreach_kernels_supported_devices
    optimizers._get_foreach_kernels_supported_devices = lambda: devices() + ["cpu"] * is_strict()


def is_in_compiled_function() -> bool:
    if torch.compiler.is_dynamo_compiling():
        return True
    return torch._C._dynamo.eval_frame.get_eval_frame_callback() is not None


@functools.cache
def _install_once() -> None:
    _pin_recomputations()
    for module in nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder:
        _keep_fast_path(module)


def _install() -> bool:
    _install_once()
    return True


# torch.compiler.assume_constant_result: the compiler runs it as it traces.
_install._dynamo_marked_constant = True  # type: ignore[attr-defined]
