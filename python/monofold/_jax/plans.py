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


def _static() -> Any:
    return field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SegmentArrays:
    key: int | None = _static()
    kind: str = _static()
    array: Any = field()
    num_segments: int = _static()
    validate: bool = _static()
    size: int | None = _static()

    @property
    def has_ids(self) -> bool:
        return self.kind == "ids"

    def tokens(self) -> tuple[Any, ...]:
        return self.key, self.kind, self.array, self.num_segments, self.validate


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class MatrixArrays:
    key: int | None = _static()
    kind: str = _static()
    first: Any = field()
    second: Any = field()
    shape: tuple[int, ...] = _static()
    validate: bool = _static()

    def tokens(self) -> tuple[Any, ...]:
        return self.key, self.kind, self.first, self.second, self.shape, self.validate


def share(plan: Plan) -> int:
    """The key is random, so that a program which another process compiled finds nothing."""
    key = int.from_bytes(os.urandom(8), signed=True)
    plan.shared.append(plan.built.share(key))
    return key
