"""Each library's fastest way to a case's result. A function that gives None has no way."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import monofold as mf
import numpy as np
import scipy.sparse
import scipy.special
import torch

from bench.cpu.cases import Case
from bench.cpu.data import Tensors

Call = Callable[[], Any]
partial = functools.partial


def monofold(case: Case, inputs: Tensors, out: Tensors) -> Call:
    if case.operator == "spmv":
        matrix = mf.CsrMatrix(inputs[:3], shape=(len(inputs[3]),) * 2)
        return partial(mf.spmv, matrix, inputs[3], out=out[0])
    if case.operator == "segment_sum":
        segments = mf.Segments.from_offsets(inputs[1])
        return partial(mf.segment_reduce, "sum", inputs[0], segments, out=out[0])
    arguments = (*inputs, case.k) if case.k else inputs
    function = getattr(mf, case.operator)
    return partial(function, *arguments, axis=case.axis, out=out if len(out) > 1 else out[0])


def _numpy_margin(x: Any, axis: int) -> Any:
    """It hides the best in place for a moment, which saves a copy."""
    index = x.argmax(axis, keepdims=True)
    best = np.take_along_axis(x, index, axis)
    np.put_along_axis(x, index, -np.inf, axis)
    margin = best - x.max(axis, keepdims=True)
    np.put_along_axis(x, index, best, axis)
    return index.squeeze(axis), margin.squeeze(axis)


def _numpy_top_k(x: Any, k: int, axis: int) -> Any:
    indices = np.argpartition(x, -k, axis).take(range(-k, 0), axis)
    values = np.take_along_axis(x, indices, axis)
    order = np.flip(values.argsort(axis), axis)
    return np.take_along_axis(values, order, axis), np.take_along_axis(indices, order, axis)


def _numpy_segment_sum(values: Any, starts: Any, is_filled: Any, out: Any) -> Any:
    out.fill(0)
    out[is_filled] = np.add.reduceat(values, starts)
    return out


def _numpy_recurrence(a: Any, b: Any, axis: int, out: Any) -> Any:
    factors, terms, states = (np.moveaxis(array, axis, 0) for array in (a, b, out))
    states[0] = terms[0]
    for i in range(1, len(states)):
        np.multiply(factors[i], states[i - 1], out=states[i])
        states[i] += terms[i]
    return out


def numpy(case: Case, inputs: Tensors, out: Tensors) -> Call | None:
    if case.dtype == "bfloat16":
        return None
    x, *more = (tensor.numpy() for tensor in inputs)
    result = out[0].numpy()
    if case.operator in ("sum", "max", "argmax", "var", "cumsum"):
        return partial(getattr(np, case.operator), x, case.axis, out=result)
    if case.operator == "segment_sum":
        is_filled = np.diff(more[0]) > 0
        starts = more[0][:-1][is_filled].astype(np.intp)
        if is_filled.all():
            return partial(np.add.reduceat, x, starts, out=result)
        return partial(_numpy_segment_sum, x, starts, is_filled, result)
    calls: dict[str, Call] = {
        "argmax_margin": lambda: _numpy_margin(x, case.axis),
        "top_k": lambda: _numpy_top_k(x, case.k, case.axis),
        "logcumsumexp": lambda: np.logaddexp.accumulate(x, case.axis, out=result),
        "linear_recurrence": lambda: _numpy_recurrence(x, more[0], case.axis, result),
    }
    return calls.get(case.operator)


def scipy_(case: Case, inputs: Tensors, out: Tensors) -> Call | None:
    if case.operator == "spmv":
        *arrays, x = (tensor.numpy() for tensor in inputs)
        return partial(scipy.sparse.csr_array(tuple(arrays), shape=(len(x), len(x))).dot, x)
    if case.operator in ("logsumexp", "softmax", "log_softmax") and case.dtype != "bfloat16":
        return partial(getattr(scipy.special, case.operator), inputs[0].numpy(), case.axis)
    return None


def _torch_margin(x: torch.Tensor, axis: int) -> Tensors:
    values, indices = x.topk(2, axis)
    return indices.select(axis, 0), values.select(axis, 0) - values.select(axis, 1)


def pytorch(case: Case, inputs: Tensors, out: Tensors) -> Call | None:
    x = inputs[0]
    if case.operator == "spmv":
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            matrix = torch.sparse_csr_tensor(inputs[2], inputs[1], x, (len(inputs[3]),) * 2)
        return partial(torch.mv, matrix, inputs[3], out=out[0])
    calls: dict[str, Call | None] = {
        "segment_sum": lambda: torch.segment_reduce(x, "sum", offsets=inputs[1], unsafe=True),
        "argmax_margin": lambda: _torch_margin(x, case.axis),
        "top_k": lambda: torch.topk(x, case.k, case.axis),
        "max": lambda: torch.amax(x, case.axis, out=out[0]),
        "var": lambda: torch.var(x, case.axis, correction=0),
        "linear_recurrence": None,
    }
    if case.operator in calls:
        return calls[case.operator]
    return partial(getattr(torch, case.operator), x, case.axis, out=out[0])


PEERS = {"NumPy": numpy, "SciPy": scipy_, "PyTorch": pytorch}
THREADED_PEERS = ("PyTorch",)
