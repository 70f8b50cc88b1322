"""Calls inside `jax.jit`, `jax.vmap` and JAX's other transformations.

A handler's arrays get one rank and its axes count from the end, so that vmap has only to put an
axis in front of each. The same call on an empty batch of NumPy arrays checks the arguments and
gives the results' shapes and types, so no rule is written twice.
"""

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold import _core, _jax_ffi
from monofold._axes import all_from_end, from_end, scan_axis_from_end
from monofold._delegate import Delegate
from monofold._dtypes import native
from monofold._operator import Operator
from monofold._parts import as_x, holds_inputs, is_number, members, with_rank
from monofold.ops import Op


def _zeros(shape: Sequence[int], dtype: Any) -> Any:
    return np.broadcast_to(np.zeros((), dtype), shape)


def _stand_in(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_stand_in, value))
    return _zeros(value.shape, value.dtype) if isinstance(value, jax.Array) else value


def _no_batch(array: Any) -> Any:
    return array if is_number(array) else _zeros((0, *array.shape), array.dtype)


@contextlib.contextmanager
def _errors_of(function: Callable[..., Any], *arguments: Any) -> Iterator[None]:
    """If the block fails, raises what this call does outside JAX, in the caller's own terms."""
    try:
        with jax.enable_x64(True):
            yield
    except (TypeError, ValueError):
        try:
            function(*map(_stand_in, arguments))
        except (TypeError, ValueError) as error:
            raise error from None
        raise


def _as_array(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else native(np.asarray(value))


def _with_one_rank(*values: Any) -> list[Any]:
    arrays = [_as_array(value) for value in values]
    return [with_rank(array, max(each.ndim for each in arrays)) for array in arrays]


def _inputs(op: Any, x: Any) -> list[Any]:
    if holds_inputs(op, x):
        return _with_one_rank(*x)
    return [jnp.asarray(x) if isinstance(x, tuple) else x]


def _as_x(arrays: Sequence[Any]) -> Any:
    return as_x(map(_no_batch, arrays))


def _operators(op: Any) -> dict[str, Any]:
    ops = [Op(each) if isinstance(each, str) else each for each in members(op)]
    return {
        "ops": "".join(f"{each.name} " for each in ops),
        "parameters": [
            math.nan if each.parameter is None else float(each.parameter) for each in ops
        ],
    }


def _options(exclusive: Any, reverse: Any, include_initial: Any) -> dict[str, Any]:
    return {
        "exclusive": bool(exclusive),
        "reverse": bool(reverse),
        "include_initial": bool(include_initial),
    }


def _check_traceable(op: Any, axis: Any, k: Any = None, **placement: Any) -> None:
    if any(isinstance(each, Operator) for each in members(op)):
        raise TypeError("op is an Operator, which does not take arrays that JAX is tracing")
    for name, value in (("axis", axis), ("k", k)):
        if any(isinstance(each, jax.core.Tracer) for each in members(value)):
            raise TypeError(f"{name} is being traced, but must be static: see static_argnames")
    for name, value in placement.items():
        if value is not None:
            raise TypeError(f"{name} is given, but JAX is tracing the call, and so places it")


def _call(handler: str, arrays: Sequence[Any], rehearsed: Any, **attributes: Any) -> Any:
    """The results have the form that those of the empty batch had."""
    empty, form = jax.tree.flatten(rehearsed)
    types = [(each.shape[1:], each.dtype) for each in empty]
    return form.unflatten(_jax_ffi.call(handler, arrays, types, **attributes))


class Traced(Delegate):
    arrays = "arrays that JAX is tracing: call it outside jax.jit and other transformations"

    def reduce(
        self,
        op: Any,
        x: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_traceable(op, axis, out=out, stream=stream, device=device)
        rest = keepdims, dtype, None, None, None
        with _errors_of(_core.reduce, op, x, axis, *rest):
            arrays = _inputs(op, x)
            axes = all_from_end(axis, arrays[0].ndim)
            rehearsed = _core.reduce(op, _as_x(arrays), axes, *rest)
        return _call("reduce", arrays, rehearsed, axes=axes, **_operators(op))

    def vecdot(
        self,
        x: Any,
        y: Any,
        axis: Any,
        keepdims: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        if axis is None or isinstance(axis, tuple):
            return self.reduce("vecdot", (x, y), axis, keepdims, dtype, out, stream, device)
        _check_traceable("vecdot", axis, out=out, stream=stream, device=device)
        rest = keepdims, dtype, None, None, None
        with _errors_of(_core.vecdot, x, y, axis, *rest):
            # The axis counts in each array by itself.
            given = [from_end(axis, _as_array(each).ndim) for each in (x, y)]
            along = min(given)
            pairs = zip(_with_one_rank(x, y), given, strict=True)
            x, y = (jnp.moveaxis(array, own, along) for array, own in pairs)
            rehearsed = _core.vecdot(_no_batch(x), _no_batch(y), along, *rest)
        return _call("reduce", (x, y), rehearsed, axes=(along,), **_operators("vecdot"))

    def scan(
        self,
        op: Any,
        x: Any,
        axis: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_traceable(op, axis, out=out, stream=stream, device=device)
        options = _options(exclusive, reverse, include_initial)
        rest = exclusive, reverse, include_initial, dtype, None, None, None
        with _errors_of(_core.scan, op, x, axis, *rest):
            arrays = _inputs(op, x)
            along = scan_axis_from_end(axis, arrays[0].ndim)
            rehearsed = _core.scan(op, _as_x(arrays), along, *rest)
        return _call("scan", arrays, rehearsed, axis=along, **options, **_operators(op))

    def linear_recurrence(
        self,
        a: Any,
        b: Any,
        axis: Any,
        initial: Any,
        exclusive: Any,
        reverse: Any,
        include_initial: Any,
        dtype: Any,
        out: Any,
        stream: Any,
        device: Any,
    ) -> Any:
        _check_traceable("linear_recurrence", axis, out=out, stream=stream, device=device)
        attributes = _options(exclusive, reverse, include_initial)
        rest = exclusive, reverse, include_initial, dtype, None, None, None
        with _errors_of(_core.linear_recurrence, a, b, axis, initial, *rest):
            a, b = (a, _as_array(b)) if is_number(a) else _with_one_rank(a, b)
            along = scan_axis_from_end(axis, b.ndim)
            if not is_number(initial):
                initial = with_rank(_as_array(initial), b.ndim - 1)
            rehearsed = _core.linear_recurrence(
                _no_batch(a), _no_batch(b), along, _no_batch(initial), *rest
            )
        arrays = [b]
        for name, value in (("a", a), ("initial", initial)):
            if not is_number(value):
                arrays.append(value)
            elif value is not None:
                number = value.item() if isinstance(value, np.generic) else value
                is_rounded = isinstance(number, int) and jnp.issubdtype(b.dtype, jnp.inexact)
                attributes[name] = float(number) if is_rounded else number
        return _call("linear_recurrence", arrays, rehearsed, axis=along, **attributes)

    def softmax(self, x: Any, axis: Any, dtype: Any, out: Any, stream: Any) -> Any:
        return self._normalize("softmax", x, axis, dtype, out, stream)

    def log_softmax(self, x: Any, axis: Any, dtype: Any, out: Any, stream: Any) -> Any:
        return self._normalize("log_softmax", x, axis, dtype, out, stream)

    def _normalize(self, name: str, x: Any, axis: Any, dtype: Any, out: Any, stream: Any) -> Any:
        _check_traceable(name, axis, out=out, stream=stream)
        function = getattr(_core, name)
        with _errors_of(function, x, axis, dtype, None, None):
            x = jnp.asarray(x)
            axes = all_from_end(axis, x.ndim)
            rehearsed = function(_no_batch(x), axes, dtype, None, None)
        return _call(name, (x,), rehearsed, axes=axes)

    def top_k(self, x: Any, k: Any, axis: Any, mode: Any, out: Any, stream: Any) -> Any:
        _check_traceable("top_k", axis, k, out=out, stream=stream)
        with _errors_of(_core.top_k, x, k, axis, mode, None, None):
            x = jnp.asarray(x)
            along = from_end(axis, x.ndim)
            rehearsed = _core.top_k(_no_batch(x), k, along, mode, None, None)
        return _call("top_k", (x,), rehearsed, k=operator.index(k), axis=along, mode=mode)
