"""`monofold OP FILE`."""

from argparse import Namespace
from dataclasses import replace

import numpy as np

from monofold._cli import chunks, files, gpu, totals
from monofold._cli.data import Array, Data, common_type, widest
from monofold._cli.messages import WRAPS, Refusal, note
from monofold._cli.operations import Operation
from monofold._cli.output import Labels, Output


def _read(options: Namespace) -> tuple[Data, list[Array]]:
    """The first names the result's rows or columns."""
    data = files.read(options.file, options)
    if options.operation.inputs == 1:
        return data, [data.array]
    if options.second is None:
        if data.array.shape[1:] != (2,):
            raise Refusal(
                f"{options.operation.command} takes two files, or two columns of one, but "
                f"{options.file} has shape {data.array.shape}: choose two with --columns"
            )
        return Data(data.array[:, 0], is_text=data.is_text), list(data.array.T)
    second = files.read(options.second, options)
    first_array, second_array = (
        each.array[:, 0] if each.is_table and each.array.shape[1] == 1 else each.array
        for each in (data, second)
    )
    try:
        inputs = list(np.broadcast_arrays(first_array, second_array))
    except ValueError as error:
        raise Refusal(
            f"{options.file} has shape {first_array.shape} and {options.second} has "
            f"{second_array.shape}, which do not broadcast together"
        ) from error
    tables = [each for each in (second, data) if each.array.shape == inputs[0].shape]
    like = next((each for each in tables if each.is_table), Data(inputs[0]))
    return replace(like, is_text=data.is_text or second.is_text), inputs


def _axis(given: int | str | None, operation: Operation, data: Data) -> int | None:
    shape = data.array.shape
    if given is None:
        if data.is_table and (shape[1] == 1 or not operation.along_rows):
            if shape[0] == 1 < shape[1] and data.names is None:
                note(
                    "the table has one row, and this runs down its columns; --axis 1 runs along it"
                )
            return 0
        if not operation.along_rows and operation.kind == "reduction":
            return None
        if operation.kind == "scan" and len(shape) > 1:
            raise Refusal(f"the array has shape {shape}: say along which axis, with --axis")
        given = -1
    if isinstance(given, str):
        if operation.kind == "scan" or operation.function == "top_k":
            raise Refusal(f"{operation.command} runs along one axis, so --axis cannot be all")
        return None
    if not -len(shape) <= given < len(shape):
        raise Refusal(f"an array of shape {shape} has no axis {given}")
    return given % len(shape)


def _dtype(operation: Operation, data: Data, inputs: list[Array]) -> str | None:
    """Where the library's own would be too narrow: for products of integers, and mixed tables."""
    dtypes = [x.dtype for x in inputs]
    own = np.result_type(*dtypes)
    wanted = common_type(dtypes) if data.is_text else own
    if operation.function == "vecdot" and own.kind in "iu":
        wanted = widest(own)
    return wanted.name if wanted.itemsize > own.itemsize else None


def _check_for_wrapping(job: chunks.Job, result: Array) -> None:
    """Text has no type, so nobody asked for the arithmetic of int64."""
    x, is_sum = job.inputs[0], job.operation.function in ("sum", "nansum", "cumsum")
    if is_sum and max(-int(x.min(initial=0)), int(x.max(initial=0))) * x.size < 2**63:
        return

    def rough(inputs: list[Array]) -> Array:
        return chunks.compute(replace(job, inputs=inputs, device="cpu", dtype=None), np.empty)

    floats = [x.astype(np.float64) for x in job.inputs]
    # A wrap is off by 2^64 or more. float64 errs by far less, unless huge terms cancel.
    is_near = np.all(np.abs(rough(floats) - result) < 2.0**63)
    if not (is_near and np.all(rough([np.abs(x, out=x) for x in floats]) < 2.0**100)):
        raise Refusal(WRAPS)


def _labels(operation: Operation, axis: int | None, names: list[str] | None) -> Labels:
    title = operation.command
    if operation.kind == "reduction":
        return Labels(title, rows=names if axis == 0 else None)
    return Labels(title, columns=None if operation.function == "top_k" and axis == 1 else names)


def run(options: Namespace) -> int:
    operation: Operation = options.operation
    gpu.require(options.device)
    with Output(options.output, [options.file, options.second]) as output:
        data, inputs = _read(options)
        axis = _axis(options.axis, operation, data)
        if data.is_table and axis != 0:
            totals.check_columns(data.array, data.names)
        arguments = {name: getattr(options, name) for name in operation.options}
        dtype = options.dtype or _dtype(operation, data, inputs)
        job = chunks.Job(operation, inputs, axis, arguments, options.device, dtype)
        result = chunks.compute(job, output.allocate)
        if data.is_text and operation.wraps and result.dtype.kind in "iu":
            _check_for_wrapping(job, result)
        if result.ndim > 2 and not output.keeps_shape:
            note(f"the result has shape {result.shape}; each line runs along its last axis")
        output.write(result, _labels(operation, axis, data.names))
    return 0
