"""Segments and matrices in a program that JAX traces.

A plan travels as the arrays that describe it, from which the handler can plan. That keeps the
program right wherever and whenever it runs. If a plan has been made already, its key spares the
handler that work for as long as it lives.
"""

import os
from dataclasses import dataclass, field
from typing import Any

import jax

from monofold._arrays.handles import Plan

# Such a field is part of the program, and not one of its operands.
_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SegmentArrays:
    key: int | None = field(metadata=_STATIC)
    kind: str = field(metadata=_STATIC)
    array: Any
    num_segments: int = field(metadata=_STATIC)
    validate: bool = field(metadata=_STATIC)
    size: int | None = field(metadata=_STATIC)
    ignore: int | None = field(metadata=_STATIC)

    @property
    def has_ids(self) -> bool:
        return self.kind == "ids"

    def tokens(self) -> tuple[Any, ...]:
        return self.key, self.kind, self.array, self.num_segments, self.validate, self.ignore


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MatrixArrays:
    key: int | None = field(metadata=_STATIC)
    kind: str = field(metadata=_STATIC)
    first: Any
    second: Any
    shape: tuple[int, ...] = field(metadata=_STATIC)
    validate: bool = field(metadata=_STATIC)

    def tokens(self) -> tuple[Any, ...]:
        return self.key, self.kind, self.first, self.second, self.shape, self.validate


def share(plan: Plan) -> int:
    """The key is random, so that a program which another process compiled finds nothing."""
    key = int.from_bytes(os.urandom(8), signed=True)
    plan.shared = plan.built.share(key)
    return key
