"""Settles what PyTorch leaves to the device: ties, repeated indices, and the steps of a range.

Each function gets PyTorch's own operator first.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _scatter
from monofold.torch import _exact, _scatters
from monofold.torch._arguments import Declined, require
from monofold.torch._positions import Ids

Theirs = Callable[..., Any]


def _with_one_zero(theirs: Theirs, *args: Any, **kwargs: Any) -> Any:
    results = theirs(*args, **kwargs)
    for result in results if isinstance(results, tuple) else (results,):
        if result.is_floating_point():
            result.add_(0)
        require(not result.is_complex(), "input is complex")
    return results


def _sort(theirs: Theirs, *args: Any, stable: Any = None, **kwargs: Any) -> Any:
    return theirs(*args, stable=True, **kwargs)


def _last_of_repeats(x: Tensor, at: Ids, source: Tensor) -> Tensor:
    """Every write to a place gets the last one's value, so their order does not matter."""
    ids, size = at.ids.reshape(-1), at.size(x)
    writes = torch.arange(ids.shape[0], dtype=ids.dtype, device=ids.device)
    last = _scatter.scatter_reduce("max", writes, ids, size, validate=False)[ids]
    return _scatter.take(at.rows(x, source), last, at.first, validate=False).reshape(source.shape)


def _index_put(
    theirs: Theirs, input: Any, indices: Any, values: Any, *rest: Any, **out: Any
) -> Any:
    may_repeat = values.numel() > 1 and any(i is not None and i.numel() > 1 for i in indices)
    if may_repeat and not any(rest[:1]):
        placed = _scatters.by_indices(input, indices, values, True)
        values = values if placed is NotImplemented else _last_of_repeats(*placed)
    return theirs(input, indices, values, *rest, **out)


def _index_copy(theirs: Theirs, input: Any, dim: Any, index: Any, source: Any, **out: Any) -> Any:
    if index.numel() > 1:
        source = _last_of_repeats(*_scatters.by_index(input, dim, index, source))
    return theirs(input, dim, index, source, **out)


def _scatter_(theirs: Theirs, input: Any, dim: Any, index: Any, src: Any, **kwargs: Any) -> Any:
    require(kwargs.get("reduce") is None, "reduce is given, for which there is scatter_reduce")
    if isinstance(src, Tensor) and index.numel() > 1 and index.shape[dim] > 1:
        src = _last_of_repeats(*_scatters.by_element(input, dim, index, src))
    return theirs(input, dim, index, src, **kwargs)


def _unpool(_: Theirs, grad: Any, input: Any, *rest: Any, grad_input: Any = None) -> Tensor:
    total = torch.zeros_like(input.flatten(-2))
    total = total.scatter_add(-1, rest[-1].flatten(-2), grad.flatten(-2)).view(input.shape)
    return total if grad_input is None else grad_input.resize_(input.shape).copy_(total)


def _counts(out: Tensor) -> Tensor:
    return torch.arange(out.numel(), device=out.device).double().view(out.shape)


def _arange(theirs: Theirs, start: Any, end: Any, step: Any = 1, *, out: Any) -> Any:
    theirs(start, end, step, out=out)
    return out.copy_(_counts(out) * step + start) if out.is_floating_point() else out


def _linspace(theirs: Theirs, start: Any, end: Any, steps: Any, *, out: Any) -> Tensor:
    require(not out.is_complex(), "the result is complex")
    counts, step = _counts(theirs(start, end, steps, out=out)), (end - start) / max(steps - 1, 1)
    from_end = end - (steps - 1 - counts) * step
    return out.copy_(torch.where(2 * counts < steps, counts * step + start, from_end))


def _histogram(
    theirs: Theirs, input: Any, bins: Any = 100, min: Any = 0, max: Any = 0, **out: Any
) -> Any:
    x = input.double().flatten()
    if min == max and len(x) > 0:
        min, max = x.min().item(), x.max().item()
    min, max = (min - 1, max + 1) if min == max else (min, max)
    result = theirs(input, bins, min, max, **out)
    places = ((x - min) * bins / (max - min)).clamp(0, bins - 1).nan_to_num().long()
    inside = ((x >= min) & (x <= max)).long()
    return result.copy_(inside.new_zeros(bins).index_add(0, places, inside))


def _vector_norm(theirs: Theirs, input: Any, *args: Any, **kwargs: Any) -> Any:
    """Of those orders that round nothing, which are all that monofold leaves."""
    require(not input.is_complex(), "input is complex")
    return theirs(input, *args, **kwargs)


def _checked_first(theirs: Theirs, *args: Any, **kwargs: Any) -> Any:
    """Its decomposition does not check the range of its input."""
    theirs(*args, **kwargs)
    return NotImplemented


def _unordered(*_: Any, **__: Any) -> None:
    raise Declined("its ties go another way on each device")


OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_exact.CHOOSING.split(), _with_one_zero),
    **dict.fromkeys((*_exact.UNORDERED.split(), "put"), _unordered),
    "sort": _sort,
    "binary_cross_entropy": _checked_first,
    "_index_put_impl": _index_put,
    "index_copy": _index_copy,
    "scatter": _scatter_,
    "max_pool2d_with_indices_backward": _unpool,
    "arange": _arange,
    "linspace": _linspace,
    "histc": _histogram,
    "linalg_vector_norm": _vector_norm,
    "norm": _vector_norm,
}

COMPOSITES: dict[str, Callable[..., Any]] = {
    # Without a gradient, PyTorch's own has a loop that no kernel of strict mode would see.
    "max_pool1d": lambda *args: torch.ops.aten.max_pool1d_with_indices(*args)[0],
    # Their gradients have a formula for each device.
    "max": torch.amax,
    "min": torch.amin,
}
