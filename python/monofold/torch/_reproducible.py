"""Sends an unchanged program's calls of PyTorch's reductions, scans and scatters to monofold."""

import contextlib
import functools
import inspect
import itertools
import os
import re
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._higher_order_ops.wrap import tag_activation_checkpoint

from monofold import ops
from monofold._torch.strictness import is_strict
from monofold.torch import _aten, _dispatcher, _folds, _gathers, _ragged, _scatters, _strict
from monofold.torch._arguments import Declined
from monofold.torch._patches import (
    DROPPED_ARGUMENTS,
    Mode,
    install_for_strict_mode,
    is_in_compiled_function,
    with_dropped_argument,
)

# These are taken by their Python names, which is quicker than at the dispatcher, and shows their
# index or sparse tensor whole. One that returns NotImplemented leaves the call to PyTorch.
_FUNCTIONS = _folds.FUNCTIONS | _scatters.FUNCTIONS | _gathers.FUNCTIONS | _ragged.FUNCTIONS

# torch.compile keeps no dispatch key. So calls with such names enter its graph through a function
# that turns the key on.
_MAY_FOLD = re.compile(
    "sum|mean|prod|var|std|norm|dist|dot|inner|trace|trap|cosine|softm|topk|loss|entropy|kl_div"
    "|scatter_(add|reduce)|index_(add|put|reduce)"
)
_TRACED: list[Callable[..., Any]] = []

# NumPy's names, which PyTorch takes too.
_ALIASES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}


class NotReproducibleWarning(UserWarning):
    """`reproducible` has left a call to PyTorch."""


class reproducible(Mode, contextlib.ContextDecorator):
    """Inside this block or decorated function, monofold does this thread's reductions and scans.

    That includes those inside losses, norms, exported modules and a backward pass that starts in
    the block; the scatters that add or reduce; and `segment_reduce` and CSR products. They keep
    PyTorch's arguments, result types and order of NaN. A call that monofold cannot take goes to
    PyTorch, with a `NotReproducibleWarning`. Dense matrix products stay PyTorch's.

    If `strict`, monofold also does matrix products, attention and the elementwise functions whose
    bits vary. Every operation then has the same bits on every device, or raises a
    `NotReproducibleError`.

    >>> x = torch.linspace(0, 1, 100_000)
    >>> with reproducible():
    ...     print(x.cumsum(0)[-1] == x.sum())
    tensor(True)
    """

    def __init__(self, *, strict: bool = False) -> None:
        super().__init__()
        self._warned: set[str] = set()
        _install()
        if strict:
            _check_not_compiled()
            # torch.compile follows a mode only if that has PyTorch's own way to enter it.
            self.__class__ = _Strict
            _strict.install()
            install_for_strict_mode()

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _FUNCTIONS:
            aliases = {} if func is torch.segment_reduce else _ALIASES  # whose own word is "axis"
            named = {aliases.get(k, k): v for k, v in kwargs.items()} if kwargs else kwargs
            result = _replace(_FUNCTIONS[func], named, self._warned, func, args, kwargs)
            if result is not NotImplemented:
                return result
        if torch.compiler.is_dynamo_compiling():
            if func is tag_activation_checkpoint:
                # The compiler's form of a checkpoint, which it would trace without the block.
                return func(functools.partial(self._call_inside, args[0]), *args[1:], **kwargs)
            if (number := _number_in_graphs(func)) >= 0:
                return _call_with_key(number, *args, **kwargs)
            return func(*args, **kwargs)
        if func in DROPPED_ARGUMENTS:
            kwargs = with_dropped_argument(func, kwargs)
        try:
            return _dispatcher.call(True, func, *args, **kwargs)
        except RuntimeError as error:
            if "Named tensors are currently unsupported in TorchScript" not in str(error):
                raise
        # The dispatcher hands no such tensor to Python.
        return _leave("input has named dimensions", self._warned, func, args, kwargs)

    def _call_inside(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # The compiler refuses side effects in there, even two that cancel.
        unchecked = torch._dynamo.utils._disable_side_effect_safety_checks_for_current_subtracer
        unchecked(torch.overrides._push_mode, self)
        result = function(*args, **kwargs)
        unchecked(torch.overrides._pop_mode)
        return result


def _check_not_compiled() -> None:
    if is_in_compiled_function():
        raise _strict.refusal("torch.compile", "enter the block outside the compiled function")


class _Strict(reproducible):
    is_strict = True
    _entered = threading.local()

    def __enter__(self) -> Any:
        _check_not_compiled()
        block = _dispatcher.strictness(True)
        block.__enter__()
        vars(self._entered).setdefault("blocks", []).append(block)
        return super().__enter__()

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        self._entered.blocks.pop().__exit__(None, None, None)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        is_replaced = func in _FUNCTIONS
        if not is_replaced and (getattr(func, "__name__", "") == "__get__"):
            return func(*args)
        if not is_replaced or torch.is_autocast_enabled("cpu"):
            _strict.check_arguments(func, args)
        try:
            # Without a bias, the upper key's kernel would only pass the call on.
            if func is torch.nn.functional.linear and len(args) == 3 and args[2] is None:
                return _dispatcher.call(False, func, *args, **(kwargs or {}))
            return super().__torch_function__(func, types, args, kwargs)
        except _strict.NotReproducibleError as error:
            if (name := getattr(func, "__name__", "")) not in str(error).split()[0]:
                error.args = (f"{error} (in {name})",)
            raise


def _replace(
    replacement: Any, named: Any, warned: set[str], func: Any, args: Any, kwargs: Any
) -> Any:
    try:
        return replacement(*args, **named)
    except (Declined, TypeError, ValueError) as error:
        reason = error.args[0]
    return _leave(reason, warned, func, args, kwargs)


def _by_pytorch(func: Any, args: Any, kwargs: Any) -> Any:
    """torch.jit.trace checks that the call comes from the same line as without gradients."""
    if torch.jit.is_tracing():
        return NotImplemented
    return _dispatcher.call(False, func, *args, **kwargs)


def _leave(reason: str, warned: set[str], func: Any, args: Any, kwargs: Any) -> Any:
    """A mistake gets PyTorch's own error, and no warning."""
    if torch.compiler.is_dynamo_compiling():
        result, warned = func(*args, **kwargs), set()
    elif is_strict():
        _strict.check_arguments(func, args)
        return _by_pytorch(func, args, kwargs)
    else:
        result = _by_pytorch(func, args, kwargs)
    first = result[0] if isinstance(result, tuple | list) and result else result
    message = f"{func.__name__} is left to PyTorch, so its bits may vary: {reason}"
    # A meta tensor has no bits.
    if getattr(first, "is_meta", None) is not True and message not in warned:
        warned.add(message)
        _warn(message)
    return result


def _at_dispatcher(replacement: Any, op: Any, args: Any, kwargs: Any) -> Any:
    return _replace(replacement, kwargs, set(), op, args, kwargs)


def _call_with_key(number: int, /, *args: Any, **kwargs: Any) -> Any:
    return _dispatcher.call(True, _TRACED[number], *args, **kwargs)


def _while_tracing(function: Callable[..., Any]) -> Callable[..., Any]:
    """torch.compiler.assume_constant_result, without importing the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@_while_tracing
def _number_in_graphs(func: Any) -> int:
    if not _MAY_FOLD.search(getattr(func, "__name__", "")):
        return -1
    if not _TRACED:
        torch.compiler.allow_in_graph(_call_with_key)
    if func not in _TRACED:
        _TRACED.append(func)
    return _TRACED.index(func)


@functools.cache
def _install_once() -> None:
    pairs = _aten.replacements().items()
    _dispatcher.register({op: functools.partial(_at_dispatcher, each) for op, each in pairs})


@_while_tracing
def _install() -> bool:
    _install_once()
    return True


@_while_tracing
def _warn(message: str) -> bool:
    """At the first line outside monofold and PyTorch."""
    ours = tuple(os.path.dirname(inspect.getfile(each)) + os.sep for each in (torch, ops))
    frames = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    inner = sum(1 for _ in itertools.takewhile(lambda name: name.startswith(ours), frames))
    warnings.warn(message, NotReproducibleWarning, stacklevel=inner + 1)
    return True
