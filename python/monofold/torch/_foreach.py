"""The `_foreach` operators that optimisers use.

PyTorch composes all of them of one call for each tensor. These few skip those calls' way through
the dispatcher, which takes longer than their kernels.
"""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor

from monofold.torch import _dispatcher, _pointwise

_IN_PLACE = """
add_.Scalar add_.List add_.Tensor mul_.Scalar mul_.Tensor div_.ScalarList lerp_.Scalar
addcmul_.Scalar addcdiv_.Scalar addcdiv_.ScalarList
"""


def _in_place(name: str, op: Any, *args: Any, **kwargs: Any) -> Any:
    function, count = _pointwise.OPERATORS[name], len(args[0])
    columns = [x if isinstance(x, list) else [x] * count for x in args]
    is_vector = isinstance(args[1], Tensor) and args[1].ndim > 0
    # PyTorch has the errors.
    if count == 0 or is_vector or any(len(each) != count for each in columns):
        return NotImplemented
    passes = _pointwise.PASSES.get(f"aten::{name}_.Tensor")
    if passes and kwargs.get("alpha", 1) == 1 and all(map(passes, *columns)):
        return NotImplemented
    for i, own in enumerate(zip(*columns, strict=True)):
        options = {"value": own[3]} if own[3:] else kwargs
        if function(*own[:3], **options, out=own[0]) is NotImplemented:
            alone = [x[i : i + 1] if isinstance(x, list) else x for x in args]
            _dispatcher.unchecked(op, *alone, **kwargs)
    return None


def _roots(_: Any, tensors: Any) -> Any:
    return [_pointwise.mapped("sqrt", x) for x in tensors] or NotImplemented


# Each gets its operator first.
OVERLOADS: dict[str, Callable[..., Any]] = {
    f"aten::_foreach_{each}": functools.partial(_in_place, each.partition("_")[0])
    for each in _IN_PLACE.split()
} | {"aten::_foreach_sqrt": _roots}
