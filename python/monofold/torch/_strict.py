"""Strict mode's kernels, which run after autograd and just before the device's own.

An operator that PyTorch composes of others reaches them in pieces. Any other is let through,
replaced or refused.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import _C, Tensor
from torch._decomp import decomposition_table

from monofold._torch.operation import is_inexact
from monofold.torch import _aten, _dispatcher, _exact, _optimizers, _pointwise, _products, _ties
from monofold.torch._arguments import Declined

Handler = Callable[..., Any]

_META = _C.DispatchKey.Meta
_DECOMPOSED = frozenset(_exact.DECOMPOSED.split())
_OWN = _pointwise.OPERATORS | _products.OPERATORS
_LIBRARIES: list[torch.library.Library] = []


class NotReproducibleError(RuntimeError):
    """`reproducible(strict=True)` has met an operation whose bits may vary."""


def refusal(name: str, reason: Any) -> NotReproducibleError:
    return NotReproducibleError(f"{name} is refused by reproducible(strict=True): {reason}")


def _tensors_in(*values: Any) -> list[Tensor]:
    items = (x for each in values for x in (each if isinstance(each, list | tuple) else (each,)))
    return [x for x in items if isinstance(x, Tensor)]


def _has_inexact(*values: Any) -> bool:
    return any(is_inexact(x.dtype) for x in _tensors_in(*values))


def _theirs(op: Any, *args: Any, **kwargs: Any) -> Any:
    """A number that PyTorch had made a tensor of arrives as a number, which few operators take."""
    given = list(args)
    for i, (x, declared) in enumerate(zip(args, op._schema.arguments, strict=False)):
        if isinstance(x, int | float | complex) and isinstance(declared.type, _C.TensorType):
            other = next((each for each in args if isinstance(each, Tensor)), x)
            given[i] = torch.tensor(x, dtype=torch.result_type(other, x), device="cpu")
    return _dispatcher.unchecked(op, *given, **kwargs)


def _on_integers(op: Any, *args: Any, **kwargs: Any) -> Any:
    """What no handler takes. Integers need no order."""
    if torch.Tag.nondeterministic_seeded in op.tags:
        raise refusal(op._schema.name, "it is random, and each device has its own generator")
    if not _has_inexact(*args, *kwargs.values()):
        results = _theirs(op, *args, **kwargs)
        if not _has_inexact(results):
            return results
    raise refusal(op._schema.name, "its bits may vary, and monofold has no such function")


def _fallback(op: Any, *args: Any, **kwargs: Any) -> Any:
    if any(x.is_meta for x in _tensors_in(*args, *kwargs.values())):
        return _theirs(op, *args, **kwargs)
    return _on_integers(op, *args, **kwargs)


def _in_any_form(op: Any, function: Handler, takes_out: bool = False) -> Handler:
    """From the function that gives a new tensor, those that work in place or take `out`."""
    outs = [each.name for each in op._schema.arguments if each.is_out]
    if not op._schema.is_mutable:
        return function

    def handler(*args: Any, **kwargs: Any) -> Any:
        given = [kwargs.pop(each) for each in outs] or args[:1]
        if takes_out:
            return function(*args, **kwargs, out=given[0])
        results = function(*args, **kwargs)
        if given[1:]:
            return tuple(map(_pointwise.stored, given, results))
        return _pointwise.stored(given[0], results)

    return handler


def _decomposed(op: Any, name: str) -> Handler | None:
    """Some of those with `out` lose a 16-bit result, so every form uses the plain one."""

    def inputs(overload: Any) -> list[Any]:
        return [each.type for each in overload._schema.arguments if not each.is_out]

    for plain in _dispatcher.overloads(getattr(torch.ops.aten, name)):
        is_plain = not plain._schema.is_mutable and inputs(plain) == inputs(op)
        if is_plain and plain in decomposition_table:
            return _in_any_form(op, decomposition_table[plain])
    return None


def _handlers(op: Any, name: str, replacements: Any) -> Iterator[Handler | None]:
    """Each is asked in turn, until one gives something other than NotImplemented."""
    if name in _products.OPERATORS:
        own = _in_any_form(op, _products.OPERATORS[name])
        yield (
            lambda *args, **kwargs: (
                own(*args, **kwargs) if is_inexact(args[0].dtype) else NotImplemented
            )
        )
    yield replacements.get(op)
    yield _optimizers.OPERATORS.get(name + "_")
    if name in _ties.OPERATORS:
        theirs = functools.partial(_theirs, op)
        yield functools.partial(_ties.OPERATORS[name], theirs)
    if name in _DECOMPOSED:
        yield _decomposed(op, name)
    yield functools.partial(_on_integers, op)


def _kernel(qualified: str, name: str, replacements: Any) -> Handler:
    """Most are never called, so each finds its operator only then."""

    @functools.cache
    def resolved() -> tuple[Any, list[Handler]]:
        packet, _, overload = qualified.removeprefix("aten::").partition(".")
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        if name in _pointwise.OPERATORS:
            return op, [_in_any_form(op, _pointwise.OPERATORS[name], True)]
        return op, list(filter(None, _handlers(op, name, replacements)))

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        op, handlers = resolved()
        if keys.has(_META):
            return _theirs(op, *args, **kwargs)
        # Tensors still require grad down here, but nothing may be recorded.
        had_grad = torch.is_grad_enabled()
        _C._set_grad_enabled(False)
        try:
            for handler in handlers:
                if (result := handler(*args, **kwargs)) is not NotImplemented:
                    return result
        except (Declined, TypeError, ValueError) as error:
            raise refusal(op._schema.name, error) from None
        finally:
            _C._set_grad_enabled(had_grad)
        return _dispatcher.unchecked(op._op, *args, **kwargs)

    return kernel


def _before_autograd(function: Handler, op: Any, args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (Declined, TypeError, ValueError) as error:
        raise refusal(op._schema.name, error) from None


def _with_kernels_for(*keys: str, space: str = "aten") -> set[str]:
    names = (name for key in keys for name in _C._dispatch_get_registrations_for_dispatch_key(key))
    return {name for name in names if name.startswith(f"{space}::")}


def _is_view(qualified: str) -> bool:
    first = _C._get_schema(*qualified.partition(".")[::2]).arguments[:1]
    return any(x.alias_info is not None and not x.alias_info.is_write for x in first)


@functools.cache
def install() -> None:
    everything, aten = (torch.library.Library(name, "IMPL") for name in ("_", "aten"))
    _LIBRARIES.extend((everything, aten))
    everything.fallback(_fallback, _dispatcher.STRICT_NAME)
    _dispatcher.skip_in_python(_dispatcher.STRICT_KEY)
    exact, replacements = frozenset(_exact.EXACT.split()), _aten.replacements()
    composed = _with_kernels_for("CompositeImplicitAutograd")
    for qualified in _with_kernels_for("CPU", "CUDA") | {"aten::_grouped_mm"}:
        name = qualified.removeprefix("aten::").partition(".")[0].removesuffix("_")
        # With no kernel here, these take the form that is composed of other operators.
        if name.startswith("_foreach") or (qualified in composed and name not in _OWN):
            continue
        if (name in exact and "decimals" not in qualified) or _is_view(qualified):
            aten.impl(qualified, torch.library.fallthrough_kernel, _dispatcher.STRICT_NAME)
        else:
            kernel = _kernel(qualified, name, replacements)
            aten.impl(qualified, kernel, _dispatcher.STRICT_NAME, with_keyset=True)
    # Their composed forms would otherwise run on meta tensors too.
    for space in "prims", "monofold":
        _LIBRARIES.append(library := torch.library.Library(space, "IMPL"))
        for qualified in _with_kernels_for("CompositeExplicitAutograd", space=space):
            library.impl(qualified, torch.library.fallthrough_kernel, _dispatcher.STRICT_NAME)
    early = {
        getattr(torch.ops.aten, name).default: functools.partial(_before_autograd, function)
        for name, function in _products.COMPOSITES.items()
    }
    # A dot product is a matrix product's element.
    dots = torch.ops.aten.dot.default, torch.ops.aten.vdot.default
    _dispatcher.register_strict(early | dict.fromkeys(dots, lambda *_: NotImplemented))


# What a sparse or nested tensor may do. Its own kernels run before those above.
_ACCESSORS = """
__get__ __len__ __repr__ _indices _nnz _values ccol_indices clone col_indices cpu crow_indices cuda
detach dim indices is_coalesced is_complex is_floating_point numel requires_grad_ row_indices size t
to transpose unbind values
"""


def check_dense(function: Any, args: Any) -> None:
    for given in args:
        for x in given if type(given) is list else (given,):
            if isinstance(x, Tensor) and (x.layout is not torch.strided or x.is_nested):
                name = getattr(function, "__name__", "")
                if name not in _ACCESSORS.split():
                    raise refusal(name, "an argument is not dense")
