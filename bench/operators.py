"""For each operator: its inputs, its right answer, its floor, and how results are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from monofold._bench.case import CONFIDENCE, Case
from torch import Tensor

from bench import data, definitions
from bench.cases import OWN
from bench.data import Tensors
from bench.definitions import in_float64, is_inexact

# Of the largest expected magnitude. Loose enough for any order of addition.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-3, torch.float16: 4e-3, torch.bfloat16: 2e-2}
# Of each expected magnitude and the mean one together: for monofold against float64.
ACCURACIES = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}
SECTOR_BYTES = 32


@dataclass(frozen=True)
class Operator:
    make_inputs: data.MakeInputs
    define: Callable[..., Tensors]  # takes the inputs and the case's keywords
    roof: Literal["read", "copy"] = "read"
    index_output: int | None = None  # the output, if any, that holds positions in the input
    exact: bool = True  # whether `define` gives monofold's bits


OPERATORS = {
    "sum": Operator(data.uniform, definitions.tree_sum),
    "mean": Operator(data.uniform, in_float64(torch.mean), exact=False),
    "nanmean": Operator(data.with_gaps, in_float64(torch.nanmean), exact=False),
    "nanvar": Operator(data.with_gaps, in_float64(definitions.nanvar), exact=False),
    "prod": Operator(data.factors, definitions.prod, exact=False),
    "vector_norm": Operator(data.normal, in_float64(torch.linalg.vector_norm), exact=False),
    "vecdot": Operator(data.two_normal, in_float64(torch.linalg.vecdot), exact=False),
    "any": Operator(data.rare_ones, definitions.any_set),
    "nanmax": Operator(data.with_gaps, definitions.nanmax),
    "max": Operator(data.normal, definitions.maximum),
    "argmax": Operator(data.magnitudes, definitions.argmax, index_output=0),
    "argmax_margin": Operator(data.normal, definitions.argmax_margin, index_output=0),
    OWN + "vector_norm": Operator(data.normal, definitions.tree_norm),
    OWN + "argmax_margin": Operator(data.normal, definitions.argmax_margin, index_output=0),
    "var": Operator(data.normal, in_float64(torch.var, correction=0), exact=False),
    "logsumexp": Operator(data.normal, in_float64(torch.logsumexp), exact=False),
    CONFIDENCE: Operator(data.normal, definitions.confidence, index_output=0, exact=False),
    "softmax": Operator(data.normal, in_float64(torch.softmax), "copy", exact=False),
    "log_softmax": Operator(data.normal, in_float64(torch.log_softmax), "copy", exact=False),
    "top_k": Operator(data.normal, definitions.top_k, index_output=1),
    "cumsum": Operator(data.uniform, definitions.tree_cumsum, "copy"),
    "cumprod": Operator(data.factors, in_float64(definitions.cumprod), "copy", exact=False),
    "cumulative_max": Operator(data.normal, definitions.cumulative_max, "copy"),
    "logcumsumexp": Operator(
        data.normal, in_float64(definitions.logcumsumexp), "copy", exact=False
    ),
    "linear_recurrence": Operator(
        data.decays_and_inputs, definitions.linear_recurrence, "copy", exact=False
    ),
    "spmv": Operator(data.matrix_and_vector, definitions.spmv),
    "segment_sum": Operator(data.values_and_offsets, definitions.tree_segment_sum),
    "segment_cumsum": Operator(data.values_and_offsets, definitions.tree_segment_cumsum, "copy"),
    "segment_softmax": Operator(
        data.values_and_offsets, definitions.segment_softmax, "copy", exact=False
    ),
    "scatter_add": Operator(data.values_and_ids, definitions.scatter_add),
    "scatter_sum": Operator(data.values_and_fresh_ids, definitions.scatter_sum),
}


class WrongResult(Exception):
    pass


def make_inputs(case: Case, generator: torch.Generator | None = None) -> Tensors:
    make = data.ascending if case.ascending else OPERATORS[case.operator].make_inputs
    return tuple(map(data.VIEWS[case.view], make(case, generator or data.new_generator())))


@dataclass(frozen=True)
class Problem:
    """A case with its inputs and the outputs that they must give."""

    case: Case
    inputs: Tensors
    expected: Tensors

    @staticmethod
    def of(case: Case, generator: torch.Generator | None = None) -> "Problem":
        """On the generator's device, which is by default the GPU."""
        inputs = make_inputs(case, generator)
        expected = OPERATORS[case.operator].define(*inputs, **case.keywords(torch))
        if inputs[0].is_cuda:
            torch.cuda.synchronize()
        return Problem(case, inputs, expected)

    @property
    def least_bytes(self) -> int:
        """Each input read once and each output written once."""
        return sum(map(_bytes_touched, self.inputs)) + sum(t.nbytes for t in self.expected)

    def check_strictly(self, outputs: Tensors) -> None:
        """For monofold: the same bits, or where the reference is float64, nearly its values."""
        for number, (got, wanted) in enumerate(self._paired(outputs)):
            if got.dtype != wanted.dtype:
                raise WrongResult(f"output {number} is {got.dtype}, not {wanted.dtype}")
            if OPERATORS[self.case.operator].exact or not is_inexact(wanted):
                agrees = _bits(got) == _bits(wanted)
            else:
                size = wanted.abs().to(torch.promote_types(wanted.dtype.to_real(), torch.float32))
                scale = size + size.nanmean() + torch.finfo(wanted.dtype).tiny
                agrees = (got - wanted).abs() <= ACCURACIES[wanted.dtype.to_real()] * scale
            _require(agrees | (got.isnan() & wanted.isnan()), number, got, wanted)

    def check_close(self, outputs: Tensors) -> None:
        """For peers, which may add in any order and break ties in any way."""
        for number, (got, wanted) in enumerate(self._paired(outputs)):
            if number == OPERATORS[self.case.operator].index_output:
                agrees = self._values_at(got) == self._values_at(wanted)
            elif self.case.operator == "scatter_sum" and wanted.itemsize == 2:
                agrees = got.isfinite()  # Each addition is rounded to 16 bits, and most are lost.
            elif wanted.is_floating_point():
                agrees = (got - wanted).abs() <= TOLERANCES[wanted.dtype] * wanted.abs().max()
            else:
                agrees = got == wanted
            _require(agrees, number, got, wanted)

    def _paired(self, outputs: Tensors) -> list[tuple[Tensor, Tensor]]:
        shapes, wanted = ([tuple(t.shape) for t in side] for side in (outputs, self.expected))
        if shapes != wanted:
            raise WrongResult(f"the outputs' shapes are {shapes}, not {wanted}")
        return list(zip(outputs, self.expected, strict=True))

    def _values_at(self, indices: Tensor) -> Tensor:
        values = definitions.along_last(self.inputs[0], self.case.axis)
        # A gather out of range would cost the whole CUDA context.
        if indices.min() < 0 or indices.max() >= values.shape[-1]:
            raise WrongResult("an index is out of range")
        return values.gather(-1, indices.long().reshape(*values.shape[:-1], -1))


def _bytes_touched(x: Tensor) -> int:
    """A strided view costs the whole of every sector that holds one of its elements."""
    if x.nbytes == x.untyped_storage().nbytes():
        return int(x.nbytes)
    sectors = -(-x.untyped_storage().nbytes() // SECTOR_BYTES)
    touched = x.new_zeros((sectors, SECTOR_BYTES // x.itemsize), dtype=torch.bool)
    touched.as_strided(x.shape, x.stride(), x.storage_offset()).fill_(True)
    return SECTOR_BYTES * int(touched.any(1).sum())


def _bits(x: Tensor) -> Tensor:
    return x.view({1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[x.itemsize])


def _require(agrees: Tensor, number: int, got: Tensor, wanted: Tensor) -> None:
    if not agrees.all():
        wrong = (~agrees).flatten().nonzero()
        first = int(wrong[0])
        raise WrongResult(
            f"output {number} differs in {len(wrong)} of {got.numel()} places; element {first} is "
            f"{got.flatten()[first].item()!r}, not {wanted.flatten()[first].item()!r}"
        )
