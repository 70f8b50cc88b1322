"""The `_foreach` operators that optimisers use.

PyTorch composes all of them of one call for each tensor. These few skip those calls' way through
the dispatcher, which takes longer than their kernels.
"""

import functools
from collections.abc import Callable
from typing import Any

from monofold.torch import _dispatcher, _pointwise

_IN_PLACE = """
add_.Scalar add_.List mul_.Scalar mul_.Tensor div_.ScalarList lerp_.Scalar addcmul_.Scalar
addcdiv_.Scalar addcdiv_.ScalarList
"""


def _in_place(name: str, op: Any, *args: Any, **kwargs: Any) -> None:
    function, count = _pointwise.OPERATORS[name], len(args[0])
    columns = [x if isinstance(x, list) else [x] * count for x in args]
    # PyTorch has the error for lists that are empty or differ in length.
    is_sound = count > 0 and all(len(each) == count for each in columns)
    left = []
    for i, own in enumerate(zip(*columns, strict=True) if is_sound else ()):
        if len(own) == 4:
            result = function(*own[:3], value=own[3], out=own[0])
        else:
            result = function(*own, **kwargs, out=own[0])
        if result is NotImplemented:
            left.append(i)
    if left or not is_sound:
        rest = [[x[i] for i in left] if left and isinstance(x, list) else x for x in args]
        _dispatcher.unchecked(op, *rest, **kwargs)


# Each gets its operator first.
OVERLOADS: dict[str, Callable[..., Any]] = {
    f"aten::_foreach_{each}": functools.partial(_in_place, each.partition("_")[0])
    for each in _IN_PLACE.split()
}
