"""Tests an operator's identity, associativity and commutativity on a sample."""

import ctypes
import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monofold._arrays.dtypes import name_of, numpy_dtype
from monofold._custom import host_compiler
from monofold._source import Description, Source, Types

Array = NDArray[Any]

MOST_ELEMENTS = 4096
WIDTHS = (1, 2, 5)
# What cpu/laws.hpp gives for each trial, with the runs of elements that each is made of.
EXPRESSIONS = {
    "a": 1,
    "b": 2,
    "c": 3,
    "combine(identity, a)": 1,
    "combine(a, identity)": 1,
    "combine(combine(a, b), c)": 3,
    "combine(a, combine(b, c))": 3,
    "combine(a, b)": 2,
    "combine(b, a)": 2,
}
LAWS = (
    ("identity changes a result", "a", "combine(identity, a)"),
    ("identity changes a result", "a", "combine(a, identity)"),
    ("combine is not associative", "combine(combine(a, b), c)", "combine(a, combine(b, c))"),
)
COMMUTES = ("combine does not commute", "combine(a, b)", "combine(b, a)")

_PROGRAM = """#include <math.h>
#include <monofold/detail/cpu/laws.hpp>
{program}
namespace monofold::detail {{
extern "C" [[gnu::visibility("default")]] void monofold_try_laws(const Own* op,
    const void* const* inputs, int64_t trials, int64_t width, void* const* outputs) {{
  cpu::try_laws(*op, inputs, trials, width, outputs);
}}
}}
"""


@functools.cache
def _compile(source: Source, dtypes: Types, chosen: str | None) -> tuple[Any, Description]:
    program = _PROGRAM.format(program=source.program(dtypes, chosen))
    binary = source.compile(host_compiler.compile_for_cpu, program, dtypes)
    return host_compiler.load(binary).monofold_try_laws, Description.of(binary)


def _on_host(array: Any) -> Array:
    if type(array).__module__.startswith("torch"):
        tensor = array.detach().cpu()
        return np.asarray(tensor.float() if name_of(tensor.dtype) == "bfloat16" else tensor)
    if hasattr(array, "__array__") or not hasattr(array, "__dlpack__"):
        return np.asarray(array.get() if type(array).__module__.startswith("cupy") else array)
    return np.from_dlpack(array, device="cpu")


def _orders(size: int) -> Iterator[Array]:
    """Places in the sample: its start as it is, and then any, so that rare values meet."""
    yield np.arange(min(size, MOST_ELEMENTS))
    yield np.random.default_rng(0).integers(size, size=MOST_ELEMENTS)


def _addresses(arrays: list[Array]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


def _differ(results: Array, sides: list[int], tolerance: float | None, exact: bool) -> Array:
    """For each trial. A result that cancels is measured against the operands' own results."""
    left, right = (np.ascontiguousarray(results[:, side]) for side in sides)
    differ: Array = (left.view(np.uint8) != right.view(np.uint8)).reshape(len(left), -1).any(axis=1)
    if exact or results.dtype.kind not in "fc":
        return differ
    if tolerance is None:
        epsilon = float(np.finfo(results.dtype).eps)
        is_about_identity = sides[0] == 0
        tolerance = 8 * epsilon if is_about_identity else epsilon**0.5
    with np.errstate(all="ignore"):
        sizes = np.abs(results[:, [0, 1, 2, *sides]])
        scale = np.where(np.isfinite(sizes), sizes, 0).max(axis=1)
        differ &= ~(np.abs(left - right) <= tolerance * scale)
    return differ


def _show(values: list[Any]) -> str:
    return str(values[0]) if len(values) == 1 else f"({', '.join(map(str, values))})"


def check(
    source: Source,
    members_for: Callable[[Description], bytes],
    sample: Any,
    dtype: Any,
    tolerance: float | None,
) -> None:
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
        raise ValueError(f"tolerance must be a number that is not negative, but is {tolerance!r}")
    given = sample if isinstance(sample, tuple) else (sample,)
    arrays = np.broadcast_arrays(*map(_on_host, given))
    if not arrays or arrays[0].size == 0:
        raise ValueError("sample has no elements")
    chosen = None if dtype is None else name_of(dtype)
    try_laws, description = _compile(source, tuple(name_of(x.dtype) for x in arrays), chosen)
    if len(arrays) != len(description.inputs):
        raise ValueError(
            f"{source.name} takes {len(description.inputs)} arrays, but sample has {len(arrays)}"
        )
    members = ctypes.create_string_buffer(members_for(description), 64)
    laws = (*LAWS, COMMUTES) if description.any_order else LAWS

    for width in WIDTHS:
        for places in _orders(arrays[0].size):
            trials = len(places) - 3 * width + 1
            if trials < 1:
                continue
            inputs = [
                x.flat[places].astype(numpy_dtype(chosen) if chosen else x.dtype).astype(own)
                for x, own in zip(arrays, map(numpy_dtype, description.inputs), strict=True)
            ]
            shape = (trials, len(EXPRESSIONS))
            outputs = [np.empty(shape, numpy_dtype(own)) for own in description.outputs]
            counts = map(ctypes.c_int64, (trials, width))
            try_laws(members, _addresses(inputs), *counts, _addresses(outputs))
            for fault, *expressions in laws:
                sides = [[*EXPRESSIONS].index(expression) for expression in expressions]
                wrong = [_differ(y, sides, tolerance, description.any_order) for y in outputs]
                for trial in np.flatnonzero(np.any(wrong, axis=0))[:1]:
                    example = _example(inputs, outputs, places, trial, width, expressions)
                    exactly = ", as any_order needs to the last bit" * description.any_order
                    raise ValueError(f"{source.name} breaks a law{exactly}: {fault}.\n{example}")


def _example(
    inputs: list[Array],
    outputs: list[Array],
    places: Array,
    trial: int,
    width: int,
    expressions: list[str],
) -> str:
    lines = []
    for run, name in enumerate("abc"[: EXPRESSIONS[expressions[0]]]):
        first = trial + run * width
        elements = (_show([x[i] for x in inputs]) for i in range(first, first + width))
        own = places[first : first + width]
        where = f"from index {own[0]}" if np.all(np.diff(own) == 1) else f"at {own.tolist()}"
        lines.append(f"  {name} is the state of [{', '.join(elements)}], {where}")
    for expression in expressions:
        side = [*EXPRESSIONS].index(expression)
        lines.append(f"  finish({expression}) = {_show([y[trial, side] for y in outputs])}")
    return "\n".join(lines)
