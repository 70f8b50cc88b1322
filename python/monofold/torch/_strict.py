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
from monofold._torch.strictness import STRICT_KEY, STRICT_NAME
from monofold.torch import (
    _aten,
    _dispatcher,
    _exact,
    _foreach,
    _optimizers,
    _pointwise,
    _products,
    _ties,
)
from monofold.torch._arguments import Declined, expect

Handler = Callable[..., Any]

_META = _C.DispatchKey.Meta
_DECOMPOSED = frozenset(_exact.DECOMPOSED.split())
_OWN = _pointwise.OPERATORS | _products.OPERATORS
_LIBRARIES: list[torch.library.Library] = []


class NotReproducibleError(RuntimeError):
    """`reproducible(strict=True)` has met an operation whose bits may vary."""


def refusal(name: str, reason: Any) -> NotReproducibleError:
    return NotReproducibleError(f"{name} is refused by reproducible(strict=True): {reason}")


def _error_of(op: Any, error: Exception) -> RuntimeError:
    """A ValueError is a mistake that PyTorch would refuse too."""
    if isinstance(error, ValueError):
        return RuntimeError(f"{op._schema.name}: {error}")
    return refusal(op._schema.name, error)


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


def _draws_on_the_host(args: Any, kwargs: Any) -> bool:
    """As a DataLoader does: one seed, or integers from a generator that it has for the CPU."""
    tensors = _tensors_in(*args, *kwargs.values())
    is_seed = len(args) == len(tensors) == 1 and tensors[0].ndim == 0
    return all(x.is_cpu for x in tensors) and (is_seed or kwargs.get("generator") is not None)


def _on_integers(op: Any, *args: Any, **kwargs: Any) -> Any:
    """What no handler takes. Integers need no order."""
    if torch.Tag.nondeterministic_seeded in op.tags and not _draws_on_the_host(args, kwargs):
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
        if not outs:
            _pointwise.check_in_place(given[0], results)
        if given[1:]:
            return tuple(map(_pointwise.stored, given, results))
        expect(given[0].dtype == results.dtype, "out has another dtype than the result")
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
        op = _overload(qualified)
        if name in _pointwise.OPERATORS:
            return op, [_in_any_form(op, _pointwise.OPERATORS[name], True)]
        if qualified in _foreach.OVERLOADS:
            return op, [functools.partial(_foreach.OVERLOADS[qualified], op)]
        return op, list(filter(None, _handlers(op, name, replacements)))

    passes = _pointwise.PASSES.get(qualified)

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        op, handlers = resolved()
        if passes and not kwargs and passes(*args):
            return _dispatcher.unchecked(op._op, *args)
        if keys.has(_META):
            return _theirs(op, *args, **kwargs)
        # Tensors still require grad down here, but nothing may be recorded.
        had_grad, had_tangents = torch.is_grad_enabled(), _C._is_fwd_grad_enabled()
        _C._set_grad_enabled(False)
        _C._set_fwd_grad_enabled(False)
        try:
            for handler in handlers:
                if (result := handler(*args, **kwargs)) is not NotImplemented:
                    return result
        except (Declined, TypeError, ValueError) as error:
            raise _error_of(op, error) from None
        finally:
            _C._set_grad_enabled(had_grad)
            _C._set_fwd_grad_enabled(had_tangents)
        return _dispatcher.unchecked(op._op, *args, **kwargs)

    return kernel


def _before_autograd(function: Handler, op: Any, args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except (Declined, TypeError, ValueError) as error:
        raise _error_of(op, error) from None


def _with_kernels_for(*keys: str, space: str = "aten") -> set[str]:
    names = (name for key in keys for name in _C._dispatch_get_registrations_for_dispatch_key(key))
    return {name for name in names if name.startswith(f"{space}::")}


def _is_view(qualified: str) -> bool:
    first = _C._get_schema(*qualified.partition(".")[::2]).arguments[:1]
    return any(x.alias_info is not None and not x.alias_info.is_write for x in first)


def _name_of(qualified: str) -> str:
    return qualified.removeprefix("aten::").partition(".")[0].removesuffix("_")


def _overload(qualified: str) -> Any:
    packet, _, overload = qualified.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _checked_operators() -> set[str]:
    """With no kernel of strict mode, any other takes the form that is composed of these."""
    implicit = _with_kernels_for("CompositeImplicitAutograd")
    native = _with_kernels_for("CPU", "CUDA")
    explicit = _with_kernels_for(
        "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"
    )
    # Another overload of a name only prepares the arguments of that which has a kernel.
    composed = {*_exact.COMPOSED.split(), *map(_name_of, native)} - {"_grouped_mm"}
    checked = {each for each in native if each not in implicit or _name_of(each) in _OWN}
    checked |= {each for each in implicit if _name_of(each).startswith(_exact.OPAQUE)}
    for each in explicit - native:
        if _name_of(each) in composed or _is_view(each):
            continue
        if torch.Tag.view_copy not in _overload(each).tags:
            checked.add(each)
    return {each for each in checked if not each.startswith("aten::_foreach")} | {
        *_foreach.OVERLOADS
    }


@functools.cache
def install() -> None:
    everything, aten = (torch.library.Library(name, "IMPL") for name in ("_", "aten"))
    _LIBRARIES.extend((everything, aten))
    everything.fallback(_fallback, STRICT_NAME)
    _dispatcher.skip_in_python(STRICT_KEY)
    exact, replacements = frozenset(_exact.EXACT.split()), _aten.replacements()
    native = _with_kernels_for("CPU", "CUDA")
    for qualified in _checked_operators():
        name = _name_of(qualified)
        if not ((name in exact and "decimals" not in qualified) or _is_view(qualified)):
            kernel = _kernel(qualified, name, replacements)
            aten.impl(qualified, kernel, STRICT_NAME, with_keyset=True)
        elif qualified in native:
            aten.impl(qualified, torch.library.fallthrough_kernel, STRICT_NAME)
    # Their composed forms would otherwise run on meta tensors too.
    for space in "prims", "monofold":
        _LIBRARIES.append(library := torch.library.Library(space, "IMPL"))
        for qualified in _with_kernels_for("CompositeExplicitAutograd", space=space):
            library.impl(qualified, torch.library.fallthrough_kernel, STRICT_NAME)
    early = {
        _overload(name): each for name, each in (_products.COMPOSITES | _ties.COMPOSITES).items()
    }
    for op in map(_overload, _exact.DECOMPOSED_EARLY.split()):
        early[op] = decomposition_table[op]
    early = {op: functools.partial(_before_autograd, each) for op, each in early.items()}
    # A dot product is a matrix product's element.
    dots = torch.ops.aten.dot.default, torch.ops.aten.vdot.default
    _dispatcher.register_strict(early | dict.fromkeys(dots, lambda *_: NotImplemented))


# What a sparse or nested tensor may do. Its own kernels run before those above.
_ACCESSORS = """
__get__ __len__ __repr__ _indices _nnz _values ccol_indices clone col_indices cpu crow_indices cuda
detach dim indices is_coalesced is_complex is_floating_point numel requires_grad_ row_indices size t
to transpose unbind values
"""


def check_arguments(function: Any, args: Any) -> None:
    for x in args:
        if isinstance(x, Tensor):
            if x.layout is not torch.strided or x.is_nested:
                _refuse_unless_accessor(function, "an argument is not dense")
            if x.is_cpu and torch.is_autocast_enabled("cpu") and x.is_floating_point():
                _refuse_unless_accessor(
                    function, "the CPU's autocast picks other types than CUDA's"
                )
        elif type(x) is list:
            check_arguments(function, x)


def _refuse_unless_accessor(function: Any, reason: str) -> None:
    if (name := getattr(function, "__name__", "")) not in _ACCESSORS.split():
        raise refusal(name, reason)
