"""JAX, compiled ahead of time. It has no `out`, and its sparse arrays are experimental."""

import functools
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from monofold._bench.case import CONFIDENCE, Case
from monofold._bench.timing import Arrays, Call, Forms

# Read when JAX first uses the GPU, three quarters of whose memory it would otherwise take.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _argmax(x: Any, axis: int | None) -> Any:
    """With the 32-bit indices that JAX uses by default, which 64-bit mode would widen."""
    return jax.lax.argmax(x.ravel() if axis is None else x, axis or 0, jnp.int32)


def _margin_by_top_two(x: Any, axis: int) -> Any:
    values, indices = jax.lax.top_k(jnp.moveaxis(x, axis, -1), 2)
    return indices[..., 0], values[..., 0] - values[..., 1]


def _margin_by_masking(x: Any, axis: int) -> Any:
    index = _argmax(x, axis)
    is_best = jax.lax.broadcasted_iota(jnp.int32, x.shape, axis) == jnp.expand_dims(index, axis)
    return index, x.max(axis) - jnp.where(is_best, -jnp.inf, x).max(axis)


def _confidence(x: Any, axis: int) -> Any:
    return *_margin_by_masking(x, axis), jax.nn.logsumexp(x, axis)


def _top_k(x: Any, k: int, axis: int) -> Any:
    return jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)


def _linear_recurrence(a: Any, b: Any, axis: int) -> Any:
    def compose(earlier: Any, later: Any) -> Any:
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    return jax.lax.associative_scan(compose, (a, b), axis=axis)[1]


FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "sum": {"": jnp.sum},
    "max": {"": jnp.max},
    "argmax": {"": _argmax},
    "argmax_margin": {"top_k": _margin_by_top_two, "masked max": _margin_by_masking},
    "var": {"": jnp.var},
    "logsumexp": {"": jax.nn.logsumexp},
    CONFIDENCE: {"": _confidence},
    "softmax": {"": jax.nn.softmax},
    "log_softmax": {"": jax.nn.log_softmax},
    "top_k": {"": _top_k},
    "cumsum": {"": jnp.cumsum},
    "logcumsumexp": {"": jax.lax.cumlogsumexp},
    "linear_recurrence": {"": _linear_recurrence},
}


def version() -> str:
    return str(jax.__version__)


def put(array: Any, device: str) -> Any:
    return jax.device_put(array, jax.devices(device)[0])


get = np.asarray


def forms(case: Case, inputs: Arrays, out: Arrays = ()) -> Forms:
    names = FUNCTIONS.get(case.operator, {})
    return {form: partial(_prepared, case, form, inputs) for form in names}


@functools.cache
def executable(case: Case, form: str, device: Any) -> Any:
    function = partial(FUNCTIONS[case.operator][form], **case.keywords(jnp))
    array = jax.ShapeDtypeStruct(case.shape, getattr(jnp, case.dtype))
    arrays = [array] * (2 if case.operator == "linear_recurrence" else 1)
    with jax.default_device(device):
        return jax.jit(function).lower(*arrays).compile()


def _prepared(case: Case, form: str, inputs: Arrays) -> Call:
    arrays = [x if isinstance(x, jax.Array) else jnp.from_dlpack(x) for x in inputs]
    run = executable(case, form, arrays[0].device)
    return Call(partial(run, *arrays), wait=jax.block_until_ready)
