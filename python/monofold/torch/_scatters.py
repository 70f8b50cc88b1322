"""PyTorch's scatters, as calls of monofold's."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _scatter
from monofold._gradients.arithmetic import number, stretched, times, widened, working_type
from monofold._gradients.namespace import namespace_of
from monofold._torch.operation import is_inexact
from monofold.torch import _positions
from monofold.torch._arguments import (
    FLOATS,
    INTEGERS,
    TYPES,
    axis_of,
    broadcasts_to,
    check,
    check_not_jit_traced,
    into,
    require,
)
from monofold.torch._positions import Ids

_EXTREMES = {"amax": "max", "amin": "min"}
# With so many places for each id, a call in place works on a copy of only those that it changes.
_PLACES_PER_ID = 4

# Gives the new values of x, from x, the ids and the source.
Update = Callable[[Tensor, Ids, Tensor], Tensor]


def wants_gradient(*arrays: Any) -> bool:
    """If so, it declines under torch.jit.trace, which wants the same program without gradients."""
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in arrays):
        check_not_jit_traced()
        return True
    return False


def with_gradient_of(
    theirs: Callable[[], Tensor], ours: Callable[[], Tensor], *arrays: Tensor
) -> Tensor:
    """For extremes. PyTorch shares their gradient among ties, by a count that is exact."""
    return namespace_of(arrays[0]).corrected(theirs, ours) if wants_gradient(*arrays) else ours()


def better(op: str, own: Tensor, other: Tensor) -> Tensor:
    """The first of equals, whatever the signs of their zeros."""
    return torch.where((other > own if op == "max" else other < own) | other.isnan(), other, own)


def _check_source(source: Any, x: Tensor) -> None:
    check(x)
    check(source)
    check_not_jit_traced()
    require(source.dtype == x.dtype and source.device == x.device, "source is unlike input")


def scattered(op: str, x: Tensor, at: Ids, source: Tensor, **options: Any) -> Tensor:
    """It has the shape of `x`. `source` has what those ids would take from that."""
    rows, ids, size = at.rows(x, source), at.ids.reshape(-1), at.size(x)
    total = _scatter.scatter_reduce(op, rows, ids, size, at.first, validate=False, **options)
    return total.reshape(x.shape)


def counted(x: Tensor, at: Ids) -> Tensor:
    """How many ids name each place. It broadcasts to the shape of `x`."""
    shape = [n if at.first <= i < at.end else 1 for i, n in enumerate(x.shape)]
    one = torch.ones((), dtype=torch.int32, device=x.device)
    return scattered("sum", one.expand(shape), at, one.expand(at.ids.numel()))


def _sums(x: Tensor, at: Ids, source: Tensor) -> Tensor:
    """16-bit sums stay in float32, to be rounded once."""
    # Adding -0 changes no bit.
    empty = complex(-0.0, -0.0) if x.is_complex() else -0.0 if x.is_floating_point() else None
    dtype = working_type(x.dtype) if x.is_floating_point() else x.dtype
    return scattered("sum", x, at, source, empty=empty, dtype=dtype)


def _plus(x: Tensor, at: Ids, source: Tensor) -> Tensor:
    return (x + _sums(x, at, source)).to(x.dtype)


def _product_with_own(x: Tensor, at: Ids, source: Tensor) -> Tensor:
    """Each place's own value is its first factor, since the others' product may be out of range."""
    own = at.merged(x)
    places = torch.arange(own.shape[at.first], dtype=at.ids.dtype, device=x.device)
    both = Ids(torch.cat([places, at.ids.reshape(-1)]), at.first, at.end)
    return scattered("prod", x, both, torch.cat([own, at.rows(x, source)], at.first), dtype=x.dtype)


def _reduced(x: Tensor, at: Ids, source: Tensor, reduce: str, include_self: Any) -> Tensor:
    require(reduce in ("sum", "prod", "mean", *_EXTREMES), "reduce is unknown")
    check(x, None, TYPES if reduce in ("sum", "prod") else (*FLOATS, *INTEGERS), include_self)
    if reduce == "mean" or not include_self:
        counts = counted(x, at)
    if reduce in _EXTREMES:
        total = scattered(_EXTREMES[reduce], x, at, source)
        total = better(_EXTREMES[reduce], x, total) if include_self else total
    elif reduce == "prod" and include_self:
        total = _product_with_own(x, at, source)
    elif reduce == "prod":
        total = scattered("prod", x, at, source, dtype=x.dtype)
    else:
        own, source = (widened(each) if each.is_floating_point() else each for each in (x, source))
        total = own + _sums(own, at, source) if include_self else _sums(own, at, source)
    if reduce == "mean":
        divisor = (counts + int(include_self)).clamp(min=1)
        total = total / divisor if x.is_floating_point() else total // divisor
    return total.to(x.dtype) if include_self else torch.where(counts > 0, total.to(x.dtype), x)


def _changes_few(x: Tensor, at: Ids, source: Tensor) -> bool:
    """A backward pass would take all of x anyway."""
    merges = at.end - at.first == 1 or x.is_contiguous()
    are_few = not torch.compiler.is_exporting() and _PLACES_PER_ID * at.ids.numel() <= at.size(x)
    return merges and are_few and not wants_gradient(x, source)


def _update_few(update: Update, x: Tensor, at: Ids, source: Tensor) -> None:
    whole, ids, axis = at.merged(x), at.ids.reshape(-1).long(), at.first
    places = ids.sort().values
    ranks, firsts = torch.searchsorted(places, ids), torch.searchsorted(places, places)
    new = update(whole.index_select(axis, places), Ids(ranks, axis, axis + 1), at.rows(x, source))
    # A place's repeats write the same values. Only the first may get a gradient, in a trace.
    is_first = firsts == torch.arange(ids.shape[0], device=ids.device)
    is_first = is_first.reshape((ids.shape[0], *[1] * (x.ndim - at.end)))
    repeated = new.detach().index_select(axis, firsts)
    whole.index_copy_(axis, places, torch.where(is_first, new, repeated))


def _check_distinct(x: Tensor) -> None:
    steps = [step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1]
    require(all(step != 0 for step in steps), "input is expanded")


def with_axes(*arrays: Any) -> list[Any]:
    """A scalar counts as a vector."""
    return [x[None] if isinstance(x, Tensor) and x.ndim == 0 else x for x in arrays]


# These give input with an axis, the ids and the source.
def by_index(input: Any, dim: Any, index: Any, source: Any) -> tuple[Tensor, Ids, Tensor]:
    _check_source(source, input)
    x, index, source = with_axes(input, index, source)
    at = _positions.along(x, axis_of(x, dim), index)
    require(index.ndim == 1 and source.shape == at.taken_shape(x), "source has another shape")
    return x, at, source


def by_element(input: Any, dim: Any, index: Any, src: Any) -> tuple[Tensor, Ids, Tensor]:
    _check_source(src, input)
    x, index, src = with_axes(input, index, src)
    if getattr(index, "numel", lambda: 1)() == 0:  # which may have any shape
        nothing = src.reshape(-1)[:0]
        return x, Ids(_positions.along(nothing, 0, index.reshape(0).long()).ids, 0, x.ndim), nothing
    at = _positions.gathered(x, axis_of(x, dim), index)
    require(src.ndim == x.ndim, "src has another rank")
    require(all(n <= m for n, m in zip(index.shape, src.shape, strict=True)), "src is too small")
    return x, at, src[tuple([slice(n) for n in index.shape])]


def _scaled_by_index(
    input: Any, dim: Any, index: Any, source: Any, *, alpha: Any = 1
) -> tuple[Tensor, Ids, Tensor]:
    x, at, source = by_index(input, dim, index, source)
    require(isinstance(alpha, int | float | complex), "alpha is not a number")
    if alpha != 1 and is_inexact(x.dtype):
        require(x.is_complex() or not isinstance(alpha, complex), "alpha is complex")
        wide = widened(source)
        source = times(wide, number(alpha, wide))
    elif alpha != 1:
        source = (source * int(alpha.real)).to(x.dtype)
    return x, at, source


def by_indices(
    input: Any, indices: Any, values: Any, accumulate: Any = False, unsafe: Any = False
) -> Any:
    if not accumulate or all(i is None or _positions.is_mask(i) for i in indices):
        return NotImplemented
    check(input)
    check(values)
    require(all(isinstance(each, Tensor | None) for each in indices), "an index is not a tensor")
    values = values.to(input.device) if values.ndim == 0 else values
    _check_source(values, input)
    at = _positions.indexed(input, tuple([slice(None) if i is None else i for i in indices]))
    shape = at.taken_shape(input)
    require(broadcasts_to(values, shape), "values do not fit")
    return input, at, stretched(values, shape) if wants_gradient(values) else values.expand(shape)


def _added(
    place: Callable[..., Any], input: Any, *args: Any, out: Any = None, **kwargs: Any
) -> Any:
    if (placed := place(input, *args, **kwargs)) is NotImplemented:
        return placed
    total = _plus(*placed).reshape(input.shape)
    return into(out, total if place is by_indices else total.contiguous())


def _added_in_place(place: Callable[..., Any], input: Any, *args: Any, **kwargs: Any) -> Any:
    if (placed := place(input, *args, **kwargs)) is NotImplemented:
        return placed
    _check_distinct(input)
    if not _changes_few(*placed):
        return input.add_(_sums(*placed).reshape(input.shape))
    _update_few(_plus, *placed)
    return input


def _reduction(
    theirs: Any, arguments: Any, reduce: Any, include_self: Any, out: Any, in_place: bool
) -> Tensor:
    input, dim, index, source = arguments
    placed = (by_element if theirs is torch.scatter_reduce else by_index)(*arguments)
    update = functools.partial(_reduced, reduce=reduce, include_self=include_self)
    if in_place:
        _check_distinct(input)
    if in_place and _changes_few(*placed):
        _update_few(update, *placed)
        return input

    def ours() -> Tensor:
        return update(*placed).reshape(input.shape).contiguous()

    def by_pytorch() -> Tensor:
        return theirs(input.clone(), dim, index, source, reduce, include_self=include_self)

    result = with_gradient_of(by_pytorch, ours, input, source) if reduce in _EXTREMES else ours()
    return input.copy_(result) if in_place else into(out, result)


def scatter_reduce(
    in_place: bool,
    input: Any,
    dim: Any,
    index: Any,
    src: Any,
    reduce: Any,
    *,
    include_self: Any = True,
    out: Any = None,
) -> Tensor:
    arguments = input, dim, index, src
    return _reduction(torch.scatter_reduce, arguments, reduce, include_self, out, in_place)


def index_reduce(
    in_place: bool,
    input: Any,
    dim: Any,
    index: Any,
    source: Any,
    reduce: Any,
    *,
    include_self: Any = True,
    out: Any = None,
) -> Tensor:
    require(reduce != "sum", "reduce is unknown")
    arguments = input, dim, index, source
    return _reduction(torch.index_reduce, arguments, reduce, include_self, out, in_place)


def bincount(input: Any, weights: Any = None, minlength: Any = 0) -> Any:
    if weights is None:
        return NotImplemented
    check(input, None, INTEGERS)
    check(weights, None, (*FLOATS, *INTEGERS, torch.bool))
    if input.numel() == 0:
        return NotImplemented
    check_not_jit_traced()
    require(weights.ndim == 1 and minlength >= 0, "an argument is bad")
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    size = max(_positions.by_pytorch(int, input.max()) + 1, minlength)
    return _scatter.scatter_reduce("sum", weights, input, size, dtype=dtype)


def _put(in_place: bool, input: Any, index: Any, source: Any, accumulate: Any = False) -> Any:
    if not accumulate or input.numel() == 0:
        return NotImplemented
    require(index.numel() == source.numel(), "source has another size")
    flat = _added(by_indices, input.reshape(-1), [index.reshape(-1)], source.reshape(-1), True)
    return input.copy_(flat.view(input.shape)) if in_place else flat.view(input.shape)


OPERATORS: dict[str, Callable[..., Any]] = {
    "index_add": functools.partial(_added, _scaled_by_index),
    "index_add_": functools.partial(_added_in_place, _scaled_by_index),
    "scatter_add": functools.partial(_added, by_element),
    "scatter_add_": functools.partial(_added_in_place, by_element),
    "index_put": functools.partial(_added, by_indices),
    "index_put_": functools.partial(_added_in_place, by_indices),
    "_index_put_impl_": functools.partial(_added_in_place, by_indices),
    "_unsafe_index_put": functools.partial(_added, by_indices),
    "put": functools.partial(_put, False),
    "put_": functools.partial(_put, True),
    "scatter_reduce": functools.partial(scatter_reduce, False),
    "scatter_reduce_": functools.partial(scatter_reduce, True),
    "index_reduce": functools.partial(index_reduce, False),
    "index_reduce_": functools.partial(index_reduce, True),
    "bincount": bincount,
}

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    getattr(owner, name): replacement
    for name, replacement in OPERATORS.items()
    for owner in (torch, Tensor)
    if hasattr(owner, name)
}
