"""Calls inside `jax.jit`, `jax.vmap`, `jax.grad` and JAX's other transformations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold import _members
from monofold._arrays import axes, dtypes, matrices
from monofold._arrays.adapter import Adapter
from monofold._arrays.handles import plan_of
from monofold._arrays.parts import leaves
from monofold._jax.plans import MatrixArrays, SegmentArrays, share
from monofold._jax.transforms import apply
from monofold._primitives import BINDERS


def _check_unplaced(**placement: Any) -> None:
    for name, value in placement.items():
        if value is not None:
            raise TypeError(f"{name} is given, but JAX is tracing the call, and so places it")


class Traced(Adapter):
    plans_late = True

    def call(self, name: str, *arguments: Any) -> Any:
        *own, out, stream, device = arguments
        _check_unplaced(out=out, stream=stream, device=device)
        if _members.has_operator(own[1]):
            raise TypeError("op is an Operator, which does not take arrays that JAX is tracing")
        narrows_indices = not jax.config.jax_enable_x64
        with jax.enable_x64(True):
            primitive, arrays = BINDERS[name](self, *own)
        return primitive.nested(apply(self, narrows_indices, primitive, arrays))

    def array(self, name: str, value: Any, beside: Any = None) -> Any:
        if isinstance(value, jax.Array):
            return value
        if any(isinstance(each, jax.Array) for each in leaves(value)):
            return jnp.asarray(value)
        # Copies, since the program may run after the caller has changed the array.
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            with jax.enable_x64(True):
                return jnp.array(jnp.from_dlpack(value))
        return dtypes.host_copy(name, value)

    def number(self, name: str, value: Any) -> Any:
        axes.check_static(name, value)
        return super().number(name, value)

    def _constant(self, value: Any) -> Any:
        with jax.enable_x64(True), jax.ensure_compile_time_eval():
            return self.array("x", value)

    def segments(self, segments: Any) -> SegmentArrays:
        if isinstance(handle := segments._handle, SegmentArrays):
            return handle
        plan = plan_of(handle)
        if plan.traced is None:
            kind, array = plan.built.source()
            ignore = segments.num_segments if plan.built.drops else None
            counts = segments.num_segments, False, segments.size, ignore
            plan.traced = SegmentArrays(share(plan), kind, self._constant(array), *counts)
        traced: SegmentArrays = plan.traced
        return traced

    def matrix(self, matrix: Any) -> tuple[MatrixArrays, Any]:
        data = matrix._data_to_read()
        if isinstance(handle := matrix._handle, MatrixArrays):
            return handle, self.array("data", data)
        plan = plan_of(handle)
        matrices.check_unmoved(plan)
        if plan.traced is None:
            kind = "coo" if matrix._is_converted else "csr"
            positions = plan.built.entries(None)[:2] if kind == "coo" else plan.built.positions()
            arrays = map(self._constant, positions)
            plan.traced = MatrixArrays(
                share(plan), kind, next(arrays), next(arrays), plan.built.shape, False
            )
        return plan.traced, self.array(
            "data", plan.built.entries(None)[2] if data is None else data
        )

    def _positions(self, name: str, value: Any) -> Any:
        with jax.enable_x64(True):
            array = self.array(name, value)
        if array.ndim != 1:
            raise ValueError(f"{name} has shape {array.shape}, but must be a vector")
        if array.dtype.kind not in "iu":
            raise TypeError(f"{name} has dtype {array.dtype}, but must have an integer type")
        return array

    def plan_segments(
        self,
        kind: str,
        array: Any,
        num_segments: Any,
        size: Any,
        validate: bool,
        stream: Any,
        ignore: int | None,
    ) -> SegmentArrays:
        _check_unplaced(stream=stream)
        array = self._positions(kind, array)
        if kind == "ids":
            count, size = self.extent("num_segments", num_segments), len(array)
        else:
            count, size = len(array) - (kind == "offsets"), size and self.extent("size", size)
        if count < 0:
            raise ValueError(f"{kind} would give {count} segments")
        return SegmentArrays(None, kind, array, count, validate, size, ignore)

    def plan_matrix(
        self, kind: str, data: Any, first: Any, second: Any, shape: Any, validate: bool, stream: Any
    ) -> MatrixArrays:
        _check_unplaced(stream=stream)
        names = ("row", "col") if kind == "coo" else ("indices", "indptr")
        first, second = map(self._positions, names, (first, second))
        extents = tuple(self.extent("shape", each) for each in shape)
        if len(extents) != 2 or min(extents) < 0:
            raise ValueError(f"shape must be two non-negative extents, but is {extents}")
        return MatrixArrays(None, kind, first, second, extents, validate)
