"""Applies a primitive under JAX's transformations, by its batching and gradient rules."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.custom_derivatives import SymbolicZero

from monofold._arrays.adapter import Adapter
from monofold._jax import ffi
from monofold._jax.array import DType, unwrapped
from monofold._jax.namespace import Jax
from monofold._primitives.primitive import Primitive


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Needed:
    flags: tuple[bool, ...]


def _is_inexact(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, np.inexact))


class Transforms:
    def __init__(self, adapter: Adapter, narrows_indices: bool) -> None:
        self._adapter, self._narrows = adapter, narrows_indices
        self._plain = Jax(adapter, self._batchable, False)
        # Rules compare indices with positions, which have 64 bits.
        self._wide: Transforms = Transforms(adapter, False) if narrows_indices else self
        self._differentiated = Jax(adapter, self.apply, True)
        DType.namespace = self._plain  # Types are promoted alike in all of them.

    def apply(self, primitive: Primitive, arrays: Sequence[Any]) -> list[Any]:
        with jax.enable_x64(True):
            results = ffi.infer(primitive.name, primitive.arguments(*arrays), self._narrows)
            if not any(_is_inexact(each.dtype) for each in results):
                return self._batchable(primitive, jax.lax.stop_gradient(tuple(arrays)))
            return list(self._differentiable(primitive, arrays)(*arrays))

    def _batchable(self, primitive: Primitive, arrays: Sequence[Any]) -> list[Any]:
        @custom_vmap
        def run(*arrays: Any) -> list[Any]:
            name, arguments = primitive.name, primitive.arguments(*arrays)
            results = ffi.infer(name, arguments, self._narrows)
            return ffi.call(name, arguments, results, getattr(primitive, "op", None))

        @run.def_vmap
        def run_batch(size: int, are_batched: Any, *arrays: Any) -> tuple[list[Any], list[bool]]:
            with jax.enable_x64(True):
                dims = [0 if any(jax.tree.leaves(each)) else None for each in are_batched]
                if batched := primitive.batched(size, dims, *map(self._plain.wrapped, arrays)):
                    results = [jnp.moveaxis(each.value, batched[1], 0) for each in batched[0]]
                else:

                    def run_sample(i: Any) -> Any:
                        return run(
                            *jax.tree.map(
                                lambda x, has: x[i] if has else x, arrays, tuple(are_batched)
                            )
                        )

                    results = jax.lax.map(run_sample, jnp.arange(size))
                return results, [True] * len(results)

        return list(run(*arrays))

    def _differentiable(self, primitive: Primitive, given: Sequence[Any]) -> Any:
        forms = [(x.shape, x.dtype) if hasattr(x, "dtype") else None for x in given]

        @jax.custom_vjp
        def run(*arrays: Any) -> list[Any]:
            with jax.enable_x64(True):
                return self._batchable(primitive, arrays)

        def forward(*primals: Any) -> tuple[list[Any], Any]:
            arrays = jax.tree.map(lambda each: each.value, primals)
            needed = tuple(
                getattr(x, "perturbed", False) and _is_inexact(x.value.dtype) for x in primals
            )
            with jax.enable_x64(True):
                results = run(*arrays)
            unread = primitive.unread(needed, *arrays)
            read = [None if i in unread else x for i, x in enumerate(arrays)]
            return results, (_Needed(needed), read, list(primitive.kept(results)))

        def backward(saved: Any, cotangents: Any) -> tuple[Any, ...]:
            needed, read, kept = saved
            grads = [
                None if isinstance(g, SymbolicZero) or not _is_inexact(g.dtype) else g
                for g in cotangents
            ]
            if all(grad is None for grad in grads) or not any(needed.flags):
                return (None,) * len(read)
            with jax.enable_x64(True):
                pairs = zip(read, forms, strict=True)
                arrays = [jnp.zeros(*form) if x is None and form else x for x, form in pairs]
                return tuple(self._wide._gradient(primitive, needed.flags)((grads, kept, arrays)))

        run.defvjp(forward, backward, symbolic_zeros=True)
        return run

    def _gradient(self, primitive: Primitive, needed: Sequence[bool]) -> Any:
        """It has PyTorch's bits. Its own derivative is that of the rule in XLA's arithmetic."""

        def by_rule(xp: Jax, operands: Any) -> list[Any]:
            grads, kept, arrays = ([xp.wrapped(x) for x in each] for each in operands)
            # JAX's cotangent is the conjugate of PyTorch's gradient.
            grads = [grad if grad is None else grad.conj() for grad in grads]
            with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
                computed = primitive.gradient(grads, kept, needed, *arrays)
            return [part if part is None else unwrapped(part.conj()) for part in computed]

        @jax.custom_vjp
        def gradient(operands: Any) -> list[Any]:
            with jax.enable_x64(True):
                return by_rule(self._plain, operands)

        def backward(operands: Any, cotangents: Any) -> Any:
            with jax.enable_x64(True):
                return jax.vjp(functools.partial(by_rule, self._differentiated), operands)[1](
                    cotangents
                )

        gradient.defvjp(lambda operands: (gradient(operands), operands), backward)
        return gradient
