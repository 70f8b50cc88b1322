"""Arrays that stand for plans, in graphs that pass nothing but arrays and numbers along."""

import functools
import os
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np


class Plan(bytearray):
    """The memory of a handle. So a plan lives as long as any array or tensor that views it."""

    # A `_core.Segments` or a `_core.CsrMatrix`.
    built: Any
    # Each entry's row and column, once a gradient has needed them.
    entries: Any = None
    # What autocast has made of a matrix whose values are a copy, and so never change.
    casts: dict[Any, Any]
    # The form that it has in JAX's programs, and what lets those find it.
    traced: Any = None
    shared: Any = None
    # NumPy's `indices` and `indptr` that a matrix was built from.
    given: tuple[weakref.ref[Any], ...] = ()
    # Whether the library's matrix that it was built from has other arrays or positions by now.
    has_changed: Callable[[], bool] = bool


_PLANS: weakref.WeakValueDictionary[bytes, Plan] = weakref.WeakValueDictionary()


def new_handle(built: object) -> Any:
    # Random, so that a handle which was saved by another process finds nothing.
    key = os.urandom(16)
    plan = _PLANS[key] = Plan(key)
    plan.built, plan.casts = built, {}
    return np.frombuffer(plan, np.uint8)


def plan_of(handle: Any) -> Plan:
    """Takes a handle, or a copy of one in any library's array."""
    plan = _PLANS.get(bytes(handle.tolist()))
    if plan is None:
        raise RuntimeError("the Segments or CsrMatrix that this graph was made with is gone")
    return plan


class SegmentPlan:
    """Segments, as the bindings and the primitives read them."""

    _handle: Any
    _num_segments: int
    _size: int | None

    @classmethod
    def _of(cls, handle: Any, num_segments: int, size: int | None) -> Self:
        self = object.__new__(cls)
        self._handle, self._num_segments, self._size = handle, num_segments, size
        return self

    @functools.cached_property
    def _table(self) -> Any:
        return plan_of(self._handle).built
