"""PyTorch's scatters, and the gathers whose gradients are scatters, as calls of monofold's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from monofold import _scatter
from monofold._gradients.arithmetic import number, stretched, times, widened
from monofold._gradients.namespace import namespace_of
from monofold._torch.operation import is_inexact
from monofold.torch import _positions
from monofold.torch._arguments import FLOATS, INTEGERS, TYPES, axis_of, check, into, require
from monofold.torch._positions import Ids

_EXTREMES = {"amax": "max", "amin": "min"}


def wants_gradient(*arrays: Any) -> bool:
    return torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in arrays)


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
    require(source.dtype == x.dtype and source.device == x.device, "source is unlike input")


def _scattered(op: str, x: Tensor, at: Ids, source: Tensor, **options: Any) -> Tensor:
    """It has the shape of `x`. `source` has what those ids would take from that."""
    rows = source.reshape((*x.shape[: at.first], at.ids.numel(), *x.shape[at.end :]))
    size = x.shape[at.first : at.end].numel()
    ids = at.ids.reshape(-1)
    total = _scatter.scatter_reduce(op, rows, ids, size, at.first, validate=False, **options)
    return total.reshape(x.shape)


def _sums(x: Tensor, at: Ids, source: Tensor) -> Tensor:
    # Adding -0 changes no bit.
    empty = complex(-0.0, -0.0) if x.is_complex() else -0.0 if x.is_floating_point() else None
    return _scattered("sum", x, at, source, empty=empty, dtype=x.dtype)


def _reduced(x: Tensor, at: Ids, source: Tensor, reduce: str, include_self: Any) -> Tensor:
    require(reduce in ("sum", "prod", "mean", *_EXTREMES), "reduce is unknown")
    check(x, None, TYPES if reduce in ("sum", "prod") else (*FLOATS, *INTEGERS), include_self)
    if reduce == "mean" or not include_self:
        shape = [n if at.first <= i < at.end else 1 for i, n in enumerate(x.shape)]
        one = torch.ones((), dtype=torch.int32, device=x.device)
        counts = _scattered("sum", one.expand(shape), at, one.expand(at.ids.numel()))
    if reduce in _EXTREMES:
        total = _scattered(_EXTREMES[reduce], x, at, source)
        total = better(_EXTREMES[reduce], x, total) if include_self else total
    elif reduce == "prod":
        total = _scattered("prod", x, at, source, dtype=x.dtype)
        # The result may be edited in place, or copied into `x`.
        total = times(x.clone(), total) if include_self else total
    else:
        own, source = (widened(each) if each.is_floating_point() else each for each in (x, source))
        total = own + _sums(own, at, source) if include_self else _sums(own, at, source)
    if reduce == "mean":
        divisor = (counts + int(include_self)).clamp(min=1)
        total = total / divisor if x.is_floating_point() else total // divisor
    return total.to(x.dtype) if include_self else torch.where(counts > 0, total.to(x.dtype), x)


def _with_axes(*arrays: Any) -> list[Any]:
    """A scalar counts as a vector."""
    return [x[None] if isinstance(x, Tensor) and x.ndim == 0 else x for x in arrays]


# These two give input with an axis, the ids and the source.
def _by_index(input: Any, dim: Any, index: Any, source: Any) -> tuple[Tensor, Ids, Tensor]:
    _check_source(source, input)
    x, index, source = _with_axes(input, index, source)
    at = _positions.along(x, axis_of(x, dim), index)
    require(index.ndim == 1 and source.shape == at.taken_shape(x), "source has another shape")
    return x, at, source


def _by_element(input: Any, dim: Any, index: Any, src: Any) -> tuple[Tensor, Ids, Tensor]:
    _check_source(src, input)
    x, index, src = _with_axes(input, index, src)
    if getattr(index, "numel", lambda: 1)() == 0:  # which may have any shape
        nothing = src.reshape(-1)[:0]
        return x, Ids(_positions.along(nothing, 0, index.reshape(0)).ids, 0, x.ndim), nothing
    at = _positions.gathered(x, axis_of(x, dim), index)
    require(src.ndim == x.ndim, "src has another rank")
    require(all(n <= m for n, m in zip(index.shape, src.shape, strict=True)), "src is too small")
    return x, at, src[tuple([slice(n) for n in index.shape])]


def _index_sums(input: Any, dim: Any, index: Any, source: Any, *, alpha: Any = 1) -> Tensor:
    x, at, source = _by_index(input, dim, index, source)
    require(isinstance(alpha, int | float | complex), "alpha is not a number")
    if alpha != 1 and is_inexact(x.dtype):
        require(x.is_complex() or not isinstance(alpha, complex), "alpha is complex")
        wide = widened(source)
        source = times(wide, number(alpha, wide)).to(x.dtype)
    elif alpha != 1:
        source = (source * int(alpha.real)).to(x.dtype)
    return _sums(x, at, source).reshape(input.shape)


def _element_sums(input: Any, dim: Any, index: Any, src: Any) -> Tensor:
    return _sums(*_by_element(input, dim, index, src)).reshape(input.shape)


def _put_sums(input: Any, indices: Any, values: Any, accumulate: Any = False) -> Any:
    if not accumulate or all(map(_positions.is_mask, indices)):
        return NotImplemented
    check(input)
    check(values)
    require(all(isinstance(each, Tensor) for each in indices), "indices are not all tensors")
    values = values.to(input.device) if values.ndim == 0 else values
    _check_source(values, input)
    at = _positions.indexed(input, tuple(indices))
    shape = at.taken_shape(input)
    pairs = zip(values.shape[::-1], shape[::-1], strict=False)
    require(values.ndim <= len(shape) and all(n in (1, m) for n, m in pairs), "values do not fit")
    return _sums(
        input, at, stretched(values, shape) if wants_gradient(values) else values.expand(shape)
    )


def _added(sums: Callable[..., Any], input: Any, *args: Any, out: Any = None, **kwargs: Any) -> Any:
    total = sums(input, *args, **kwargs)
    return total if total is NotImplemented else into(out, input + total)


def _added_in_place(sums: Callable[..., Any], input: Any, *args: Any, **kwargs: Any) -> Any:
    total = sums(input, *args, **kwargs)
    return total if total is NotImplemented else input.add_(total)


def _reduction(
    theirs: Any, place: Callable[..., Any], arguments: Any, reduce: Any, include_self: Any
) -> Tensor:
    input, dim, index, source = arguments
    x, at, rows = place(*arguments)

    def ours() -> Tensor:
        return _reduced(x, at, rows, reduce, include_self).reshape(input.shape)

    def by_pytorch() -> Tensor:
        return theirs(input.clone(), dim, index, source, reduce, include_self=include_self)

    return with_gradient_of(by_pytorch, ours, input, source) if reduce in _EXTREMES else ours()


def scatter_reduce(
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
    return into(out, _reduction(torch.scatter_reduce, _by_element, arguments, reduce, include_self))


def index_reduce(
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
    return into(out, _reduction(torch.index_reduce, _by_index, arguments, reduce, include_self))


def _in_place(function: Callable[..., Tensor], input: Any, *args: Any, **kwargs: Any) -> Tensor:
    return input.copy_(function(input, *args, **kwargs))


def bincount(input: Any, weights: Any = None, minlength: Any = 0) -> Any:
    if weights is None:
        return NotImplemented
    check(input, None, INTEGERS)
    check(weights, None, (*FLOATS, *INTEGERS, torch.bool))
    if input.numel() == 0:
        return NotImplemented
    require(weights.ndim == 1 and minlength >= 0, "an argument is bad")
    dtype = torch.float32 if weights.dtype == torch.float32 else torch.float64
    size = max(_positions.by_pytorch(int, input.max()) + 1, minlength)
    return _scatter.scatter_reduce("sum", weights, input, size, dtype=dtype)


def _taken(x: Tensor, at: Ids) -> Tensor:
    return _scatter.take(at.merged(x), at.ids, at.first, validate=False)


def index_select(input: Any, dim: Any, index: Any, *, out: Any = None) -> Any:
    if out is not None or not wants_gradient(input) or input.ndim == 0:
        return NotImplemented
    check(input)
    at = _positions.along(input, axis_of(input, dim), *_with_axes(index))
    require(at.ids.ndim == 1, "index is not a vector")
    return _taken(input, at)


def gather(input: Any, dim: Any, index: Any, *, sparse_grad: Any = False, out: Any = None) -> Any:
    if out is not None or not wants_gradient(input) or not isinstance(index, Tensor):
        return NotImplemented
    # No element is then read twice.
    if index.numel() <= 1 or (index.ndim == input.ndim and index.shape[axis_of(input, dim)] == 1):
        return NotImplemented
    check(input)
    require(not sparse_grad, "the gradient is sparse")
    (x,) = _with_axes(input)
    return _taken(x, _positions.gathered(x, axis_of(x, dim), index))


def _may_repeat(item: Any) -> bool:
    if isinstance(item, Tensor):
        return item.numel() > 1 and not _positions.is_mask(item)
    return isinstance(item, list | tuple | np.ndarray)


def getitem(input: Any, index: Any) -> Any:
    items = index if isinstance(index, tuple) else (index,)
    if not wants_gradient(input) or not any(map(_may_repeat, items)):
        return NotImplemented
    check(input)
    return _taken(input, _positions.indexed(input, index))


def _scaled_by_frequency(weight: Tensor, at: Ids) -> Tensor:
    """The same values, with each row's gradient divided by how often it is taken."""
    one = torch.ones((), dtype=torch.int32, device=weight.device)
    counts = _scattered("sum", one.expand(len(weight), 1), at, one.expand(at.ids.numel()))
    return with_gradient_of(
        lambda: (widened(weight) / counts.clamp(min=1)).to(weight.dtype), weight.clone, weight
    )


def embedding(
    weight: Any,
    indices: Any,
    padding_idx: Any = -1,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    if not wants_gradient(weight):
        return NotImplemented
    check(weight)
    require(weight.ndim == 2, "weight is not a matrix")
    require(not sparse, "the gradient is sparse")
    at = _positions.along(weight, 0, indices)
    rows = _taken(_scaled_by_frequency(weight, at) if scale_grad_by_freq else weight, at)
    return (
        rows
        if padding_idx < 0
        else torch.where(at.ids[..., None] == padding_idx, rows.detach(), rows)
    )


def functional_embedding(
    input: Any,
    weight: Any,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    if not wants_gradient(weight):
        return NotImplemented
    rows = weight.shape[0] if weight.ndim else 0
    require(padding_idx is None or -rows <= padding_idx < rows, "padding_idx is out of range")
    padding = -1 if padding_idx is None else padding_idx % rows
    if max_norm is not None:
        torch.embedding_renorm_(weight.detach(), input.contiguous(), max_norm, norm_type)
    return embedding(weight, input, padding, scale_grad_by_freq, sparse)


def _forms(name: str, function: Any, in_place: Any = None) -> dict[Any, Any]:
    forms = {getattr(torch, name): function, getattr(Tensor, name): function}
    return forms | ({getattr(Tensor, f"{name}_"): in_place} if in_place else {})


def _adding(name: str, sums: Any) -> dict[Any, Any]:
    return _forms(name, functools.partial(_added, sums), functools.partial(_added_in_place, sums))


REPLACEMENTS: dict[Any, Callable[..., Any]] = {
    **_adding("index_add", _index_sums),
    **_adding("scatter_add", _element_sums),
    **_adding("index_put", _put_sums),
    torch.index_put_: functools.partial(_added_in_place, _put_sums),
    **_forms("scatter_reduce", scatter_reduce, functools.partial(_in_place, scatter_reduce)),
    **_forms("index_reduce", index_reduce, functools.partial(_in_place, index_reduce)),
    **_forms("bincount", bincount),
    **_forms("index_select", index_select),
    **_forms("gather", gather),
    Tensor.__getitem__: getitem,
    torch.embedding: embedding,
    functional.embedding: functional_embedding,
}
