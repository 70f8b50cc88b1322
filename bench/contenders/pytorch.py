"""PyTorch, one kernel at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from bench.cases import CONFIDENCE, Case
from bench.contenders import Forms
from bench.data import Tensors, keywords
from bench.timing import Call


def margin_by_top_two(x: Tensor, dim: int) -> Tensors:
    values, indices = x.topk(2, dim)
    return indices.select(dim, 0), values.select(dim, 0) - values.select(dim, 1)


def margin_by_masking(x: Tensor, dim: int) -> Tensors:
    best, index = x.max(dim)
    positions = torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.ndim - 1 - dim))
    return index, best - x.masked_fill(positions == index.unsqueeze(dim), -torch.inf).amax(dim)


def confidence(x: Tensor, dim: int) -> Tensors:
    return *margin_by_masking(x, dim), x.logsumexp(dim)


def variance(x: Tensor, dim: int | tuple[int, ...]) -> Tensor:
    return x.var(dim, correction=0)


FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "sum": {"": torch.sum},
    "argmax": {"": torch.argmax},
    "argmax_margin": {"topk": margin_by_top_two, "masked max": margin_by_masking},
    "var": {"": variance},
    "logsumexp": {"": torch.logsumexp},
    CONFIDENCE: {"": confidence},
    "softmax": {"": torch.softmax},
    "log_softmax": {"": torch.log_softmax},
    "top_k": {"topk": torch.topk},
    "cumsum": {"": torch.cumsum},
    "logcumsumexp": {"": torch.logcumsumexp},
}


def torch_keywords(case: Case) -> dict[str, Any]:
    result = keywords(case)
    axis = result.pop("axis")
    if axis is not None or case.operator == "cumsum":
        result["dim"] = axis or 0
    return result


def version() -> str:
    return str(torch.__version__)


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator == "segment_sum":
        run = partial(torch.segment_reduce, inputs[0], "sum", offsets=inputs[1], unsafe=True)
        return {"": partial(Call, run)}
    if case.operator == "scatter_add":
        values, ids = inputs
        sums = values.new_empty((int(ids.max()) + 1, *case.shape))
        return {"": partial(Call, lambda: sums.zero_().index_add_(0, ids, values))}
    return {
        form: partial(Call, partial(function, *inputs, **torch_keywords(case)))
        for form, function in FUNCTIONS.get(case.operator, {}).items()
    }
