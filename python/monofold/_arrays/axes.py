"""The `axis` argument, for calls that need it before the library sees any array.

This is plain Python, so that torch.compile can trace it.
"""

import operator
from typing import Any

from numpy.exceptions import AxisError

Axes = tuple[int, ...]


def check_static(name: str, value: Any) -> None:
    if hasattr(value, "_trace"):  # as a tracer of JAX's has
        raise TypeError(f"{name} is being traced, but must be static: see static_argnames")


def integer(name: str, value: Any) -> int:
    if type(value) is not int:
        check_static(name, value)
    if isinstance(value, bool) or not (isinstance(value, int) or hasattr(value, "__index__")):
        raise TypeError(f"{name} must be one integer, but is {value!r}")
    return operator.index(value)  # which makes a constant of a symbol


def parse_axis(axis: Any, rank: int) -> int:
    given = integer("axis", axis)
    if not -rank <= given < rank:
        raise AxisError(f"axis {given} is out of bounds for an array of dimension {rank}")
    return given % rank


def parse_axes(axis: Any, rank: int) -> Axes:
    if axis is None:
        return tuple(range(rank))
    if rank == 0 and axis in (0, -1, (0,), (-1,)):
        return ()  # as in NumPy and PyTorch, one number passes for a vector
    if not isinstance(axis, tuple):
        return (parse_axis(axis, rank),)
    axes = [parse_axis(each, rank) for each in axis]
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return tuple(sorted(axes))


def parse_scan_axis(axis: Any, rank: int) -> int:
    if axis is None and rank != 1:
        raise ValueError(
            f"a scan needs its axis unless the input is a vector, but that has {rank} axes"
        )
    return parse_axis(0 if axis is None else axis, rank)


# Counted from the end, an axis stays what it is when vmap puts others in front.
def from_end(axis: Any, rank: int) -> int:
    return parse_axis(axis, rank) - rank


def all_from_end(axis: Any, rank: int) -> Axes:
    return tuple([each - rank for each in parse_axes(axis, rank)])
