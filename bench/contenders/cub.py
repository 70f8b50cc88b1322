"""CUB, with its scratch, outputs and row offsets made beforehand."""

import ctypes
from collections.abc import Callable
from functools import partial

import torch
from monofold._bench.case import Axis, Case
from monofold._bench.timing import Call, Forms
from torch import Tensor

from bench.data import Tensors
from bench.native import library


def version() -> str:
    return library.library_version("cub")


def _call(function: str, output: Tensor, *arguments: object, source: str = "cub") -> Call:
    size = ctypes.c_size_t()
    arguments = (ctypes.byref(size), *arguments, library.current_stream())
    library.invoke(source, function, None, *arguments)
    run = library.bind(source, function, library.scratch_like(output, size.value), *arguments)
    return Call(run, outputs=lambda _: (output,))


def _row_offsets(x: Tensor) -> Tensor:
    return torch.arange(0, x.numel() + 1, x.shape[-1], device=x.device).int()


def _sum(function: str, x: Tensor) -> Call:
    total = x.new_empty(())
    return _call(function, total, x, total, x.numel())


def _cumsum(function: str, x: Tensor, source: str = "cub") -> Call:
    sums = torch.empty_like(x)
    return _call(function, sums, x, sums, x.numel(), source=source)


def _argmax(function: str, x: Tensor) -> Call:
    index = x.new_empty((), dtype=torch.int64)
    return _call(function, index, x, x.new_empty(()), index, x.numel())


def _argmax_pair(function: str, x: Tensor) -> Call:
    pair = x.new_empty(2, dtype=torch.int32)
    return _call(function, pair[0], x, pair, x.numel())


def _ragged_sum(function: str, x: Tensor, offsets: Tensor) -> Call:
    totals = x.new_empty(len(offsets) - 1)
    return _call(function, totals, x, totals, len(totals), offsets)


def _segment_sum(function: str, x: Tensor) -> Call:
    totals = x.new_empty(x.shape[:-1])
    return _call(function, totals, x, totals, totals.numel(), _row_offsets(x))


def _segment_argmax(function: str, x: Tensor) -> Call:
    pairs = x.new_empty((*x.shape[:-1], 2), dtype=torch.int32)
    return _call(function, pairs[..., 0], x, pairs, pairs.numel() // 2, _row_offsets(x))


# The inner keys are the exported functions' names, less the type.
Algorithms = dict[str, dict[str, Callable[[str, Tensor], Call]]]
WHOLE_ARRAY: Algorithms = {
    "sum": {"sum": _sum},
    "argmax": {"argmax": _argmax, "argmax_pair": _argmax_pair},
    "cumsum": {"cumsum": _cumsum},
}
LAST_AXIS: Algorithms = {
    "sum": {"segment_sum": _segment_sum},
    "argmax": {"segment_argmax": _segment_argmax},
}


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator == "segment_sum" and not case.shape:
        return {"": partial(_ragged_sum, f"segment_sum_{case.dtype}", *inputs)}
    by_axis: dict[Axis, Algorithms] = {None: WHOLE_ARRAY, len(case.shape) - 1: LAST_AXIS}
    algorithms = by_axis.get(case.axis, {})
    return {
        name: partial(prepare, f"{name}_{case.dtype}", *inputs)
        for name, prepare in algorithms.get(case.operator, {}).items()
        if library.exports("cub", f"{name}_{case.dtype}")
    }


def latest_scan_forms(guarantee: str, case: Case, inputs: Tensors) -> Forms:
    function = f"{guarantee}_{case.dtype}"
    if (case.operator, case.axis) != ("cumsum", None) or not library.exports(
        "cub_latest", function
    ):
        return {}
    return {"": partial(_cumsum, function, inputs[0], "cub_latest")}
