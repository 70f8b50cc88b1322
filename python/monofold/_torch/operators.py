"""The operators in `torch.ops.monofold`: one for each primitive, and those that make or read plans.

A graph passes only tensors and numbers, so a plan travels as a handle. It lives as long as that
tensor's memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from monofold import _core
from monofold._arrays.handles import new_handle, plan_of
from monofold._primitives import PRIMITIVES
from monofold._primitives.primitive import Extent, Primitive
from monofold._torch.operation import Operation
from monofold._torch.schema import RequiredDType


class _OfPlans(Primitive):
    """It has no descriptor, and so describes its own results."""

    has_plan = True

    def describe(self, *_: Tensor) -> Sequence[Tensor]:
        return [torch.empty(16, dtype=torch.uint8, device="cpu")]

    def batched(self, *_: Any) -> None:
        raise TypeError("vmap cannot give each sample its own Segments or CsrMatrix")


@dataclass
class PlanSegments(_OfPlans):
    kind: str
    num_segments: Extent | None
    size: Extent | None
    validate: bool
    ignore: int | None = None

    name = "plan_segments"
    arrays = "array"

    def run(self, array: Tensor) -> Tensor:
        table = _core.Segments(
            self.kind, array, self.num_segments, self.size, self.validate, None, self.ignore
        )
        return torch.from_numpy(new_handle(table))


@dataclass
class PlanMatrix(_OfPlans):
    kind: str
    shape: tuple[Extent, ...]
    nnz: Extent
    dtype: RequiredDType
    validate: bool

    name = "plan_matrix"
    arrays = "first second"

    def run(self, first: Tensor, second: Tensor) -> Tensor:
        data = torch.empty(self.nnz, dtype=self.dtype, device=first.device)
        matrix = _core.CsrMatrix.build(
            self.kind, data, first, second, self.shape, self.validate, None
        )
        if self.kind == "csr":
            # Other values end the watch on the positions, whose memory the graph may reuse.
            matrix = matrix.with_data(torch.empty_like(data), None)
        return torch.from_numpy(new_handle(matrix))


@dataclass
class MatrixEntries(_OfPlans):
    """Each entry's row and column, and its value in the plan as a `like`, in the first order."""

    nnz: Extent

    name = "matrix_entries"
    arrays = "matrix like"
    result_count = 3

    def run(self, handle: Tensor, like: Tensor) -> Any:
        row, column, values = plan_of(handle).built.entries(like)
        return row, column, values.to(like.dtype)

    def describe(self, *arrays: Tensor) -> Sequence[Tensor]:
        like = arrays[1]
        return [like.new_empty(self.nnz, dtype=each) for each in (torch.int64,) * 2 + (like.dtype,)]


class _PlanOperation(Operation):
    def describe(self, primitive: Any, *arrays: Tensor) -> Sequence[Tensor]:
        described: Sequence[Tensor] = primitive.describe(*arrays)
        return described


_OPERATIONS = {name: Operation(kind) for name, kind in PRIMITIVES.items()} | {
    kind.name: _PlanOperation(kind) for kind in (PlanSegments, PlanMatrix, MatrixEntries)
}


def apply(primitive: Primitive, *arrays: Tensor | None) -> Sequence[Tensor]:
    return _OPERATIONS[primitive.name].apply(primitive, *arrays)
