"""The `op` argument: one operator, or a tuple whose members share a pass.

A graph carries built-in ones as a text of their names and a list of their parameters. This is
plain Python, so that torch.compile can trace it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from monofold import _core, ops
from monofold._arrays.parts import members
from monofold._operator import Operator
from monofold.ops import Op


class Signature(NamedTuple):
    inputs: int
    # Those of its named tuple, or none if it gives one array.
    fields: tuple[str, ...]
    parameter: str | None
    default: float | None


SIGNATURES = {name: Signature(*each) for name, each in _core.builtin_signatures().items()}
# By their fields, which are the names that the descriptors give their outputs.
NAMED_TUPLES: dict[tuple[str, ...], Any] = {
    each._fields: each for each in vars(ops).values() if hasattr(each, "_fields")
}


def has_operator(op: Any) -> bool:
    return any(map(has_operator, op)) if isinstance(op, tuple) else isinstance(op, Operator)


def holds_inputs(op: Any, x: Any) -> bool:
    """For built-in operators that take one array, a tuple is an array-like."""
    if not isinstance(x, tuple):
        return False
    return has_operator(op) or any(SIGNATURES[each.name].inputs > 1 for each in builtins(op))


def builtins(op: Any) -> list[Op]:
    """The members, each with its parameter's value."""
    return [_builtin(member) for member in members(op)]


def _builtin(member: Any) -> Op:
    if not isinstance(member, str | Op):
        raise TypeError(
            "op must be a name, a value from monofold.ops, an Operator, or a tuple of them, "
            f"but is {member!r}"
        )
    name, given = (member, None) if isinstance(member, str) else (member.name, member.parameter)
    if name not in SIGNATURES:
        raise ValueError(f"op must be one of {', '.join(SIGNATURES)}; got {name!r}")
    default = SIGNATURES[name].default
    if default is None and given is not None:
        raise ValueError(f"{name} has no parameter")
    return Op(name, default if given is None else float(given))


def encode(op: Any) -> tuple[str, list[float]]:
    all_ops = builtins(op)
    parameters = [each.parameter for each in all_ops if each.parameter is not None]
    return " ".join([each.name for each in all_ops]), parameters


def decode(text: str, parameters: Sequence[float]) -> Any:
    names = text.split()
    have = [name in SIGNATURES and SIGNATURES[name].parameter is not None for name in names]
    if len(parameters) != sum(have):
        raise ValueError(f"parameters has {len(parameters)} numbers, but {text} takes {sum(have)}")
    rest = iter(parameters)
    op = tuple(Op(name, next(rest)) if has else name for name, has in zip(names, have, strict=True))
    return op[0] if len(op) == 1 else op


def nested(op: Any, arrays: Sequence[Any]) -> Any:
    """The form in which a caller gets the results."""
    rest, results = list(arrays), []
    for member in members(op):
        fields = SIGNATURES[member if isinstance(member, str) else member.name].fields
        results.append(
            NAMED_TUPLES[fields](*[rest.pop(0) for _ in fields]) if fields else rest.pop(0)
        )
    return tuple(results) if isinstance(op, tuple) else results[0]
