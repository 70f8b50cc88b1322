"""One JAX primitive for all of ours, with their batching and gradient rules.

JAX differentiates in forward mode and then transposes. Our rules are those transposes, so a tangent
is a second primitive, which can be transposed but not run.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive as JaxPrimitive
from jax.interpreters import ad, batching, mlir

from monofold._arrays.adapter import Adapter
from monofold._jax import ffi
from monofold._jax.array import unwrapped
from monofold._jax.namespace import Jax
from monofold._primitives.primitive import Primitive

_call_p, _tangent_p = JaxPrimitive("monofold"), JaxPrimitive("monofold_tangent")
_call_p.multiple_results = _tangent_p.multiple_results = True


def _in_64_bits(function: Any) -> Any:
    """Rules and results may have 64 bits whatever the caller's mode."""

    @functools.wraps(function)
    def inside(*arguments: Any, **options: Any) -> Any:
        with jax.enable_x64(True):
            return function(*arguments, **options)

    return inside


def _is_inexact(array: Any) -> bool:
    return bool(jax.dtypes.issubdtype(array.dtype, np.inexact))


@dataclass(frozen=True)
class _Call:
    adapter: Adapter = field(repr=False)
    primitive: Primitive = field(compare=False, repr=False)
    # JAX's caches compare this, since equal numbers may differ in sign or type.
    text: str
    # Of its arrays, some of which may be None or plans. JAX's operands are the leaves.
    tree: Any = field(repr=False)
    narrows_indices: bool

    def namespace(self, is_differentiated: bool = False, narrows_indices: bool = False) -> Jax:
        inner = functools.partial(apply, self.adapter, narrows_indices)
        return Jax(self.adapter, inner, is_differentiated)

    def arguments(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        return self.primitive.arguments(*self.tree.unflatten(operands))

    def infer(self, operands: Sequence[Any]) -> list[Any]:
        return ffi.infer(self.primitive.name, self.arguments(operands), self.narrows_indices)

    def needed(self, flags: Sequence[bool]) -> list[bool]:
        return [each is True for each in self.tree.unflatten(flags)]


@_in_64_bits
def apply(
    adapter: Adapter, narrows_indices: bool, primitive: Primitive, arrays: Sequence[Any]
) -> list[Any]:
    operands, tree = jax.tree.flatten(tuple(arrays))
    call = _Call(adapter, primitive, repr(primitive), tree, narrows_indices)
    call.infer(operands)  # Its errors name the argument, where JAX's would not.
    return list(_call_p.bind(*ffi.placed_alike(operands), call=call))


@_in_64_bits
def _run(*operands: Any, call: _Call) -> list[Any]:
    op = getattr(call.primitive, "op", None)
    return ffi.call(call.primitive.name, call.arguments(operands), call.infer(operands), op)


@_in_64_bits
def _describe(*operands: Any, call: _Call) -> list[Any]:
    sharding, varying = (
        jax.NamedSharding(operands[0].sharding.mesh, jax.P()),
        operands[0].manual_axis_type,
    )
    return [
        jax.core.ShapedArray(x.shape, x.dtype, sharding=sharding, manual_axis_type=varying)
        for x in call.infer(operands)
    ]


@_in_64_bits
def _batch(operands: Sequence[Any], axes: Sequence[Any], *, call: _Call) -> tuple[Any, Any]:
    pairs = [
        (x, False) if axis is None else (jnp.moveaxis(x, axis, 0), True)
        for x, axis in zip(operands, axes, strict=True)
    ]
    size = next(len(x) for x, is_batched in pairs if is_batched)
    arrays, flags = (call.tree.unflatten(each) for each in zip(*pairs, strict=True))
    dims = [0 if any(jax.tree.leaves(each)) else None for each in flags]
    xp = call.namespace(narrows_indices=call.narrows_indices)
    if batched := call.primitive.batched(size, dims, *map(xp.wrapped, arrays)):
        return [each.value for each in batched[0]], [batched[1]] * len(batched[0])

    def run_sample(i: Any) -> Any:
        return _call_p.bind(*(x[i] if is_batched else x for x, is_batched in pairs), call=call)

    results = jax.lax.map(run_sample, jnp.arange(size))
    return results, [0] * len(results)


@_in_64_bits
def _jvp(operands: Sequence[Any], tangents: Sequence[Any], *, call: _Call) -> tuple[Any, Any]:
    # The gradient by a Python number has that as its operand.
    operands = [x if hasattr(x, "shape") else jnp.asarray(x, x.dtype) for x in operands]
    results = _call_p.bind(*operands, call=call)
    zeros = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results]
    flags = tuple(
        not isinstance(t, ad.Zero) and _is_inexact(x)
        for x, t in zip(operands, tangents, strict=True)
    )
    if not any(flags) or not any(map(_is_inexact, results)):
        return results, zeros
    arrays = call.tree.unflatten(operands)
    unread = call.primitive.unread(call.needed(flags), *arrays)
    read = [None if i in unread else x for i, x in enumerate(arrays)]
    saved, saved_tree = jax.tree.flatten((read, list(call.primitive.kept(results))))
    given = [tangent for tangent, flag in zip(tangents, flags, strict=True) if flag]
    types = tuple(map(jax.typeof, operands)), tuple(zero.aval for zero in zeros)
    linear = _tangent_p.bind(
        *saved, *given, call=call, flags=flags, saved_tree=saved_tree, types=types
    )
    return results, [
        t if _is_inexact(y) else zero for y, t, zero in zip(results, linear, zeros, strict=True)
    ]


def _transpose_tangent(
    cotangents: Sequence[Any], *operands: Any, call: _Call, flags: Any, saved_tree: Any, types: Any
) -> list[Any]:
    read, kept = saved_tree.unflatten(operands[: saved_tree.num_leaves])
    gradients = _pull_back(call, cotangents, kept, read, flags, types[0])
    wanted = [each for each, flag in zip(gradients, flags, strict=True) if flag]
    return [None] * saved_tree.num_leaves + wanted


def _transpose(cotangents: Sequence[Any], *operands: Any, call: _Call) -> list[Any]:
    """A function is linear in an array if its gradient reads neither that nor a result."""
    flags = [ad.is_undefined_primal(x) for x in operands]
    types = [x.aval if flag else jax.typeof(x) for x, flag in zip(operands, flags, strict=True)]
    needed, described = call.needed(flags), call.tree.unflatten(types)
    unread = call.primitive.unread(needed, *described)
    results = _describe(*types, call=call)
    if call.primitive.kept(results) or any(
        flag and i not in unread for i, flag in enumerate(needed)
    ):
        raise TypeError(f"monofold's {call.primitive.name} is not linear, and so has no transpose")
    read = [
        None if flag else x for x, flag in zip(call.tree.unflatten(operands), needed, strict=True)
    ]
    return list(_pull_back(call, cotangents, [], read, flags, types))


@_in_64_bits
def _pull_back(
    call: _Call, cotangents: Any, kept: Any, read: Any, flags: Any, types: Any
) -> list[Any]:
    """For each operand, its cotangent or None."""
    grads = [None if isinstance(g, ad.Zero) or not _is_inexact(g) else g for g in cotangents]
    if all(grad is None for grad in grads):
        return [None] * len(flags)
    pairs = zip(read, call.tree.unflatten(types), strict=True)
    arrays = [
        jnp.zeros(own.shape, own.dtype) if x is None and own is not None else x for x, own in pairs
    ]
    computed = _gradient(call, call.needed(flags))((grads, kept, arrays))
    # One that is a constant would not vary over the axes of a shard_map.
    some = next(grad for grad in grads if grad is not None)
    rest = iter(ffi.placed_alike([some, *jax.tree.leaves(computed)])[1:])
    return [next(rest) if flag else None for flag in flags]


def _gradient(call: _Call, needed: Sequence[bool]) -> Any:
    """It has PyTorch's bits. Its own derivative is that of the rule in XLA's arithmetic."""

    @_in_64_bits
    def by_rule(is_differentiated: bool, operands: Any) -> list[Any]:
        xp = call.namespace(is_differentiated)
        grads, kept, arrays = ([xp.wrapped(x) for x in each] for each in operands)
        # JAX's cotangent is the conjugate of PyTorch's gradient.
        grads = [grad if grad is None else grad.conj() for grad in grads]
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            computed = call.primitive.gradient(grads, kept, needed, *arrays)
        return [part if part is None else unwrapped(part.conj()) for part in computed]

    @_in_64_bits
    def backward(operands: Any, cotangents: Any) -> Any:
        return jax.vjp(functools.partial(by_rule, True), operands)[1](cotangents)

    gradient = jax.custom_vjp(lambda operands: by_rule(False, operands))
    gradient.defvjp(lambda operands: (gradient(operands), operands), backward)
    return gradient


def _refuse_forward_mode(*_: Any, call: _Call, **__: Any) -> NoReturn:
    raise TypeError(
        f"monofold's {call.primitive.name} has derivatives only in reverse mode: use jax.grad, "
        "jax.vjp or jax.jacrev, and for a Hessian jax.jacrev(jax.grad(f))"
    )


_call_p.def_impl(_run)
_call_p.def_abstract_eval(_describe)
mlir.register_lowering(_call_p, _in_64_bits(mlir.lower_fun(_run, multiple_results=True)))
batching.primitive_batchers[_call_p] = _batch
ad.primitive_jvps[_call_p] = _jvp
ad.primitive_transposes[_call_p] = _transpose

_tangent_p.def_abstract_eval(lambda *_, types, **__: types[1])
ad.primitive_transposes[_tangent_p] = _transpose_tangent
_tangent_p.def_impl(_refuse_forward_mode)
mlir.register_lowering(_tangent_p, _refuse_forward_mode)
batching.primitive_batchers[_tangent_p] = ad.primitive_jvps[_tangent_p] = _refuse_forward_mode
