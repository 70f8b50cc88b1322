"""PyTorch, as the gradient rules see it.

The gradient of a broadcast is a sum, whose order PyTorch lets differ between devices. So for second
derivatives it has its own.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from monofold import _core
from monofold._arrays.adapter import Adapter
from monofold._arrays.handles import SegmentPlan, plan_of
from monofold._gradients.arithmetic import summed_to
from monofold._gradients.namespace import Namespace
from monofold._torch.operation import is_intercepted, vectorized
from monofold._torch.operators import MatrixEntries, PlanSegments, apply

_SAME_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class Torch(Namespace):
    complex64, float32, float64, int64 = torch.complex64, torch.float32, torch.float64, torch.int64

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        for name in Namespace.__annotations__:
            if not hasattr(self, name):
                setattr(self, name, getattr(torch, name))

    def ranks_with_nan_last(self, x: Tensor) -> Tensor:
        bits = x.resolve_neg().view(_SAME_SIZE[x.element_size()])
        highest = torch.iinfo(bits.dtype).max
        size = bits & highest
        return torch.where(bits < 0, -size, size).masked_fill(x.isnan(), highest)

    def call(self, name: str, *arguments: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return self._adapter.call(name, *arguments, None, None, None)
        return getattr(_core, name)(*arguments, None, None, None)

    def apply(self, primitive: Any, *arrays: Tensor) -> Sequence[Tensor]:
        return apply(primitive, *arrays)

    def is_nowhere(self, mask: Tensor) -> bool:
        """Only the CPU's masks can be read without waiting."""
        is_at_hand = mask.is_cpu and not torch.compiler.is_dynamo_compiling()
        return is_at_hand and not is_intercepted(mask) and not mask.any()

    def corrected(self, rough: Callable[[], Tensor], exact: Callable[[], Tensor]) -> Tensor:
        with torch.no_grad():
            value = exact()
        return _Correct.apply(rough(), value) if torch.is_grad_enabled() else value

    def power_of_two(self, exponent: Tensor, dtype: torch.dtype) -> Tensor:
        return exponent.to(dtype).exp2()

    def stretched(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return _Stretch.apply(x, shape) if torch.is_grad_enabled() else x.expand(shape)

    def for_batch(self, x: Tensor, size: int) -> Tensor:
        return self.stretched(x, (size, *x.shape))

    def segments_from_ids(self, ids: Tensor, count: int) -> SegmentPlan:
        (handle,) = apply(PlanSegments("ids", count, None, False, -1), ids)
        return SegmentPlan._of(handle, count, None)

    def may_drop(self, segments: Tensor) -> bool:
        is_hidden = torch.compiler.is_dynamo_compiling() or is_intercepted(segments)
        return bool(is_hidden or plan_of(segments).built.drops)

    def entries(self, matrix: Tensor, like: Tensor, nnz: int) -> Sequence[Tensor]:
        plain = torch.empty(0, dtype=like.dtype, device=like.device)
        return apply(MatrixEntries(nnz), matrix, plain)

    def positions(self, matrix: Tensor, like: Tensor, nnz: int) -> Sequence[Tensor]:
        """Kept with the plan, since finding them takes several times as long as a product."""
        like = torch.empty(0, dtype=like.dtype, device=like.device)
        if is_intercepted(like):
            return self.entries(matrix, like, nnz)[:2]
        plan = plan_of(matrix)
        positions = plan.entries or self.entries(matrix, like, nnz)[:2]
        if plan.entries is None and not (like.is_cuda and torch.cuda.is_current_stream_capturing()):
            if like.is_cuda:
                torch.cuda.current_stream(like.device).synchronize()  # so that any stream may read
            plan.entries = positions
        _core.hold(like, positions)  # The matrix may be dropped while a graph or a stream reads.
        return positions


class _Correct(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(rough: Tensor, exact: Tensor) -> Tensor:
        return exact.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return grad, None


class _Stretch(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.expand(shape)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.shape = inputs[0].shape

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return *vectorized(lambda grads: [summed_to(grads[0], ctx.shape)], [grad]), None
