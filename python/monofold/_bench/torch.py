"""PyTorch, one kernel at a time."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from monofold._bench.case import CONFIDENCE, Axis, Case
from monofold._bench.timing import Arrays, Call, Forms


def margin_by_top_two(x: Tensor, dim: int) -> Arrays:
    values, indices = x.topk(2, dim)
    return indices.select(dim, 0), values.select(dim, 0) - values.select(dim, 1)


def margin_by_masking(x: Tensor, dim: int) -> Arrays:
    best, index = x.max(dim)
    positions = torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.ndim - 1 - dim))
    least = -torch.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    return index, best - x.masked_fill(positions == index.unsqueeze(dim), least).amax(dim)


def confidence(x: Tensor, dim: int) -> Arrays:
    return *margin_by_masking(x, dim), x.logsumexp(dim)


def variance(x: Tensor, dim: int | tuple[int, ...] | None = None) -> Tensor:
    return x.var(dim, correction=0)


def _on_one_axis(
    function: Callable[..., Tensor], x: Tensor, dim: Axis = None, **out: Any
) -> Tensor:
    """For the functions that take no tuple of axes."""
    if not isinstance(dim, tuple):
        return function(x) if dim is None else function(x, dim, **out)
    return function(x.movedim(dim, tuple(range(-len(dim), 0))).flatten(-len(dim)), -1, **out)


def _mean(x: Tensor, dim: Axis = None) -> Tensor:
    return x.mean(dim, dtype=None if x.is_floating_point() or x.is_complex() else torch.float64)


def _nanvar(x: Tensor, dim: Axis = None) -> Tensor:
    return (x - x.nanmean(dim, keepdim=True)).square_().nanmean(dim)


def _logsumexp(x: Tensor, dim: Axis = None, **out: Any) -> Tensor:
    return torch.logsumexp(x, tuple(range(x.ndim)) if dim is None else dim, **out)


def _product(data: Tensor, indices: Tensor, indptr: Tensor, x: Tensor, out: Any = None) -> Call:
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        matrix = torch.sparse_csr_tensor(indptr, indices, data, (len(indptr) - 1, len(x)))
    return Call(partial(torch.mv if x.ndim == 1 else torch.mm, matrix, x, out=out))


def _segment_sum(values: Tensor, offsets: Tensor) -> Call:
    return Call(partial(torch.segment_reduce, values, "sum", offsets=offsets, unsafe=True))


def _scatter_add(values: Tensor, ids: Tensor) -> Call:
    sums = values.new_empty((int(ids.max()) + 1, *values.shape[1:]))
    return Call(lambda: sums.zero_().index_add_(0, ids, values))


def _scatter_sum(values: Tensor, ids: Tensor, size: int, is_deterministic: bool) -> Call:
    sums = values.new_empty((size, *values.shape[1:]))

    def run() -> Tensor:
        torch.use_deterministic_algorithms(is_deterministic)
        try:
            return sums.zero_().index_add_(0, ids, values)
        finally:
            torch.use_deterministic_algorithms(False)

    return Call(run)


FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "sum": {"": torch.sum},
    "max": {"": torch.amax},
    "mean": {"": _mean},
    "nanmean": {"": torch.nanmean},
    "nanvar": {"": _nanvar},
    "prod": {"": partial(_on_one_axis, torch.prod)},
    "vector_norm": {"": torch.linalg.vector_norm},
    "vecdot": {"": torch.linalg.vecdot},
    "any": {"": torch.any},
    "nanmax": {"": lambda x, **axis: x.nan_to_num(-torch.inf).amax(**axis)},
    "argmax": {"": partial(_on_one_axis, torch.argmax)},
    "argmax_margin": {"topk": margin_by_top_two, "masked max": margin_by_masking},
    "var": {"": variance},
    "logsumexp": {"": _logsumexp},
    CONFIDENCE: {"": confidence},
    "softmax": {"": torch.softmax},
    "log_softmax": {"": torch.log_softmax},
    "top_k": {"topk": torch.topk},
    "cumsum": {"": torch.cumsum},
    "cumprod": {"": torch.cumprod},
    "cumulative_max": {"": torch.cummax},
    "logcumsumexp": {"": torch.logcumsumexp},
}
PLANNED: dict[str, Callable[..., Call]] = {
    "spmv": _product,
    "segment_sum": _segment_sum,
    "scatter_add": _scatter_add,
}
TAKE_OUT = (
    "sum",
    "max",
    "argmax",
    "logsumexp",
    "softmax",
    "log_softmax",
    "cumsum",
    "logcumsumexp",
    "spmv",
)


def torch_keywords(case: Case) -> dict[str, Any]:
    result = case.keywords(torch)
    axis = result.pop("axis")
    if axis is not None or case.operator == "cumsum":
        result["dim"] = axis or 0
    return result


def version() -> str:
    return str(torch.__version__)


def put(array: Any, device: str) -> Tensor:
    return torch.from_numpy(array).to(device)


def get(array: Tensor) -> Any:
    return array.cpu().numpy()


def forms(case: Case, inputs: Arrays, out: Arrays = ()) -> Forms:
    into = {"out": out[0]} if out and out[0].ndim and case.operator in TAKE_OUT else {}
    if case.operator == "scatter_sum":
        modes = {"atomic": False, "deterministic": True} if inputs[0].is_cuda else {"": False}
        prepare = partial(_scatter_sum, inputs[0], inputs[1], case.keywords()["size"])
        return {form: partial(prepare, mode) for form, mode in modes.items()}
    if case.operator in PLANNED:
        return {"": partial(PLANNED[case.operator], *inputs, **into)}
    return {
        form: partial(Call, partial(function, *inputs, **torch_keywords(case), **into))
        for form, function in FUNCTIONS.get(case.operator, {}).items()
    }
