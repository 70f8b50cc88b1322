"""Runs one operation on arrays of any size, a chunk at a time, with the bits of one call."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import monofold as mf
from monofold._arrays.parts import as_x
from monofold._cli import gpu
from monofold._cli.data import Array, converted
from monofold._cli.messages import Advance, progress
from monofold._cli.operations import Operation

CHUNK_BYTES = 1 << 26

Allocate = Callable[[tuple[int, ...], np.dtype[Any]], Array]
# A span of one axis, with what the inputs or the result hold there.
_Chunk = tuple[slice, list[Array]]
_Part = tuple[slice, Array]


@dataclass(frozen=True)
class Job:
    operation: Operation
    inputs: Sequence[Array]  # of one shape
    axis: int | None
    arguments: dict[str, Any]
    device: str
    dtype: str | None


def _joined(result: Any, fields: Sequence[str]) -> Array:
    """Several results become the fields of one array."""
    if not fields:
        return gpu.get(result)
    parts = dict(zip(fields, map(gpu.get, result), strict=True))
    records = np.empty(parts[fields[0]].shape, [(name, part.dtype) for name, part in parts.items()])
    for name, part in parts.items():
        records[name] = part
    return records


def _call(job: Job, inputs: Sequence[Array]) -> Array:
    function = getattr(mf, job.operation.function)
    if job.operation.kind == "rows":
        result = function(gpu.put(inputs[0], job.device), axis=job.axis, **job.arguments)
    else:
        result = function(*inputs, axis=job.axis, device=job.device, **job.arguments)
    return _joined(result, job.operation.fields)


def _axis_to_cut(job: Job) -> int | None:
    """The slowest in memory, so that the file is read in order, unless its slices are too large."""
    x = job.inputs[0]
    axes = [i for i in range(x.ndim) if job.operation.kind != "rows" or job.axis not in (i, None)]
    if x.nbytes <= CHUNK_BYTES or not axes:
        return None
    return min(axes, key=lambda i: (max(x.nbytes // x.shape[i], CHUNK_BYTES), -abs(x.strides[i])))


def _chunks(job: Job, axis: int, advance: Advance) -> Iterator[_Chunk]:
    length = job.inputs[0].shape[axis]
    slice_bytes = job.inputs[0].nbytes // length
    # A power of two makes each chunk a whole subtree.
    step = 1 << int(math.log2(max(CHUNK_BYTES // slice_bytes, 1)))
    is_backward = axis == job.axis and job.arguments.get("reverse")
    for start in range(0, length, step):
        stop = min(start + step, length)
        span = slice(length - stop, length - start) if is_backward else slice(start, stop)
        yield span, [converted(x[(slice(None),) * axis + (span,)], job.dtype) for x in job.inputs]
        advance((stop - start) * slice_bytes)


def _flat_chunks(job: Job, advance: Advance) -> Iterator[list[Array]]:
    """In the order of C, whatever the file's."""
    x = job.inputs[0]
    depth = next(i for i in range(x.ndim) if x.nbytes <= CHUNK_BYTES * math.prod(x.shape[: i + 1]))
    for outer in np.ndindex(x.shape[:depth]):
        inner = replace(job, inputs=[each[outer] for each in job.inputs])
        for _, chunk in _chunks(inner, 0, advance):
            yield [each.ravel() for each in chunk]


def _reduced(job: Job, chunks: Iterator[list[Array]]) -> Array:
    name = job.operation.function
    running = mf.Accumulator(getattr(mf.ops, name)(**job.arguments) if job.arguments else name)
    for chunk in chunks:
        running.update(as_x(chunk), device=job.device)
    return _joined(running.result(), job.operation.fields)


def _scanned(job: Job, axis: int, chunks: Iterator[_Chunk]) -> Iterator[_Part]:
    running = mf.Accumulator(job.operation.operator)
    direction = -1 if job.arguments["reverse"] else 1
    for span, chunk in chunks:
        rows = as_x([np.moveaxis(x, axis, 0)[::direction] for x in chunk])
        part = running.scan(rows, exclusive=job.arguments["exclusive"], device=job.device)
        yield span, np.moveaxis(part[::direction], 0, axis)


def _assembled(parts: Iterator[_Part], axis: int, length: int, allocate: Allocate) -> Array:
    result = None
    for span, part in parts:
        if result is None:
            result = allocate((*part.shape[:axis], length, *part.shape[axis + 1 :]), part.dtype)
        result[(slice(None),) * axis + (span,)] = part
    assert result is not None
    return result


def _in_chunks(job: Job, cut: int, allocate: Allocate, advance: Advance) -> Array:
    if job.axis is None:
        return _reduced(job, _flat_chunks(job, advance))
    chunks, length = _chunks(job, cut, advance), job.inputs[0].shape[cut]
    is_reduction = job.operation.kind == "reduction"
    if cut != job.axis:
        parts = ((span, _call(job, chunk)) for span, chunk in chunks)
        return _assembled(parts, cut - (is_reduction and job.axis < cut), length, allocate)
    if is_reduction:
        return _reduced(job, ([np.moveaxis(x, cut, 0) for x in chunk] for _, chunk in chunks))
    return _assembled(_scanned(job, cut, chunks), cut, length, allocate)


def compute(job: Job, allocate: Allocate) -> Array:
    cut = _axis_to_cut(job)
    if cut is None:
        return _call(job, [converted(x, job.dtype) for x in job.inputs])
    with progress(job.operation.command, job.inputs[0].nbytes) as advance:
        return _in_chunks(job, cut, allocate, advance)
