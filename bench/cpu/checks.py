"""The right answers, and how near a contender has to come to them."""

from typing import Any

import torch

from bench import definitions
from bench.cpu.cases import Case
from bench.cpu.data import Tensors

# The others are defined in float64.
EXACT = ("sum", "max", "argmax", "argmax_margin", "cumsum", "top_k", "spmv", "segment_sum")


class WrongResult(Exception):
    pass


def expected_of(case: Case, inputs: Tensors) -> Tensors:
    x, axis = inputs[0], case.axis
    match case.operator:
        case "sum":
            return definitions.tree_sum(x, axis)
        case "cumsum":
            return definitions.tree_cumsum(x, axis)
        case "max":
            return (x.amax(axis),)
        case "top_k":
            return definitions.top_k(x, case.k, axis)
        case "segment_sum":
            return definitions.tree_segment_sum(x, inputs[1])
        case "spmv":
            return definitions.spmv(x, inputs[1], inputs[2], inputs[3])
        case "var":
            return definitions.in_float64(torch.var, correction=0)(x, axis)
        case "argmax" | "argmax_margin" | "linear_recurrence":
            results: Tensors = getattr(definitions, case.operator)(*inputs, axis)
            return results
    return definitions.in_float64(getattr(torch, case.operator))(x, axis)


def _tensors(result: Any) -> Tensors:
    return tuple(map(torch.as_tensor, result if isinstance(result, tuple) else (result,)))


def _is_near(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> bool:
    """Relative to the largest result."""
    tolerance = max(tolerance, 2 * torch.finfo(expected.dtype).eps)
    return bool((actual - expected).abs_().max() <= tolerance * expected.abs().max())


def check_ours(case: Case, result: Any, expected: Tensors) -> None:
    for actual, wanted in zip(_tensors(result), expected, strict=True):
        exact = case.operator in EXACT
        if not (torch.equal(actual, wanted) if exact else _is_near(actual, wanted, 1e-5)):
            raise WrongResult(f"monofold's result of {case.name} is wrong")


def check_peer(peer: str, case: Case, result: Any, expected: Tensors) -> None:
    """A peer adds in another order, and may break ties otherwise where it gives values too."""
    for actual, wanted in zip(_tensors(result), expected, strict=True):
        if wanted.is_floating_point():
            is_right = _is_near(actual, wanted, 1e-2)
        else:
            is_right = len(expected) > 1 or torch.equal(actual, wanted)
        if not is_right:
            raise WrongResult(f"{peer}'s result of {case.name} is wrong")
