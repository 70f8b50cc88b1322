"""The operators of a reduction or a scan, as a schema can carry them: names and numbers."""

from collections.abc import Collection, Sequence
from typing import Any

from torch import Tensor

import monofold as mf
from monofold import _core
from monofold.ops import IndexMargin, Op
from monofold.torch import _gradients
from monofold.torch._folds import Fold
from monofold.torch._operation import Gradients, as_tuple, result_types

# How the schemas of these calls start, after any handle.
ARGUMENTS = "Tensor x, Tensor? y, str ops, float[] parameters, ScalarType? dtype"

# Read once, since torch.compile cannot follow a call into the bindings.
_SIGNATURES = _core.builtin_signatures().items()
_DEFAULT_PARAMETERS = {name: value for name, (_, _, value) in _SIGNATURES if value is not None}
_MARGINS = tuple(name for name, (_, outputs, _) in _SIGNATURES if outputs == 2)
_OF_TWO_ARRAYS = tuple(name for name, (inputs, _, _) in _SIGNATURES if inputs == 2)


def encode(op: Any) -> tuple[str, list[float]]:
    names, parameters = [], []
    for member in op if isinstance(op, tuple) else (op,):
        if not isinstance(member, str | Op):
            raise TypeError(
                "op must be a name, a value from monofold.ops, an Operator, or a tuple of them, "
                f"but is {member!r}"
            )
        name, given = (member, None) if isinstance(member, str) else (member.name, member.parameter)
        if not name.isidentifier():
            raise ValueError(f"op must be an operator's name; got {name!r}")
        if name in _DEFAULT_PARAMETERS:
            parameters.append(_DEFAULT_PARAMETERS[name] if given is None else float(given))
        elif given is not None:
            raise ValueError(f"{name} has no parameter")
        names.append(name)
    return " ".join(names), parameters


def arrays_of(ops: str, x: Any) -> tuple[Any, Any]:
    if not isinstance(x, tuple):
        return x, None
    name = ops.partition(" ")[0]
    if name not in _OF_TWO_ARRAYS:
        raise TypeError(f"x is a tuple of tensors, but {name} takes one: try torch.stack")
    if len(x) != 2:
        raise ValueError(f"{name} takes 2 arrays, but x has {len(x)}")
    return x


def nested(op: Any, ops: str, results: Sequence[Tensor]) -> Any:
    """The form in which a caller gets the results."""
    rest, members = list(results), []
    for name in ops.split():
        members.append(IndexMargin(rest.pop(0), rest.pop(0)) if name in _MARGINS else rest.pop(0))
    return tuple(members) if isinstance(op, tuple) else members[0]


def decode(ops: str, parameters: Sequence[float]) -> list[Op]:
    names = ops.split()
    if len(parameters) != (count := sum(name in _DEFAULT_PARAMETERS for name in names)):
        raise ValueError(f"parameters has {len(parameters)} numbers, but {ops} takes {count}")
    rest = iter(parameters)
    return [Op(name, next(rest) if name in _DEFAULT_PARAMETERS else None) for name in names]


def call(
    function: Any,
    x: Tensor,
    y: Tensor | None,
    ops: str,
    parameters: Any,
    *rest: Any,
    **options: Any,
) -> tuple[Tensor, ...]:
    """Calls one of monofold's functions, and gives its results one after the other."""
    members, arrays = decode(ops, parameters), x if y is None else (x, y)
    if len(members) == 1:
        return as_tuple(function(members[0], arrays, *rest, **options))
    results = function(tuple(members), arrays, *rest, **options)
    return tuple(part for result in results for part in as_tuple(result))


def describe(
    shape: Sequence[int], x: Tensor, y: Tensor | None, ops: str, parameters: Any, dtype: Any
) -> list[Tensor]:
    types = result_types(lambda x, y: call(mf.reduce, x, y, ops, parameters, dtype=dtype), x, y)
    return [x.new_empty(shape, dtype=each) for each in types]


def unread(needed: Sequence[bool], ops: str, parameters: Any, first: int = 0) -> Collection[int]:
    """`first` is the position of x among the tensors."""
    members = decode(ops, parameters)
    read = {i for op in members for i in _gradients.arrays_read(op, needed[first:])}
    return [first + i for i in range(2) if i not in read]


def gradient(
    fold: Fold, grads: Gradients, needed: Any, x: Tensor, y: Tensor | None, ops: str, numbers: Any
) -> Gradients:
    members = decode(ops, numbers)
    of_members = [
        each.margin if isinstance(each, IndexMargin) else each for each in nested((), ops, grads)
    ]
    pairs = list(zip(members, of_members, strict=True))
    if y is None:
        return *_gradients.of_fold(fold, pairs, [x], needed[:1]), None
    return _gradients.of_fold(fold, pairs, [x, y], needed)
