"""Turns a call on tensors that require grad, or are being traced, into one of an operator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monofold import _core, _members
from monofold._arrays.adapter import Adapter
from monofold._arrays.dtypes import host_copy, name_of
from monofold._arrays.parts import leaves
from monofold._gradients.namespace import REGISTERED
from monofold._primitives import BINDERS
from monofold._torch.namespace import Torch
from monofold._torch.operation import is_inexact, is_intercepted, is_recorded
from monofold._torch.operators import PlanMatrix, PlanSegments, apply
from monofold._torch.placement import into, on

_NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)


def _name_of(dtype: Any) -> str:
    return name_of(dtype)


# torch.compiler.assume_constant_result, without the second that importing the compiler takes.
_name_of._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _handle(handle: Any) -> Tensor:
    return handle if isinstance(handle, Tensor) else torch.from_numpy(handle)


class Recorded(Adapter):
    def call(self, name: str, *arguments: Any) -> Any:
        own, (out, stream, device) = arguments[:-3], arguments[-3:]
        with on(stream, own, out, device=device):
            if _members.has_operator(own[1]):
                return into(out, self._run_operator(name, *own))
            primitive, arrays = BINDERS[name](self, *own)
            return into(out, primitive.nested(apply(primitive, *arrays)))

    def _run_operator(self, name: str, x: Any, *rest: Any) -> Any:
        """A user's Operator is no operator of PyTorch's, and has no gradient."""
        if any(isinstance(each, Tensor) and is_intercepted(each) for each in leaves(x)):
            raise TypeError(
                "op is an Operator, which does not take tensors that PyTorch is tracing"
            )
        plain = [each.detach() if isinstance(each, Tensor) else each for each in leaves(x)]
        x = tuple(plain) if isinstance(x, tuple) else plain[0]
        result = getattr(_core, name)(x, *rest, None, None, None)
        if any(is_inexact(self.dtype(each.dtype)) for each in leaves(result)):
            raise RuntimeError(
                "x requires grad, but an Operator carries no gradient: detach it, or call under "
                "torch.no_grad()"
            )
        return result

    def array(self, name: str, value: Any, beside: Any = None) -> Tensor:
        """Other arrays stay on their devices. A NumPy scalar goes to that of the others."""
        if isinstance(value, Tensor):
            if value.layout != torch.strided or value.is_nested:
                raise TypeError(f"{name} must be a dense tensor")
            return value
        if isinstance(value, np.generic):
            device = next(each.device for each in leaves(beside) if isinstance(each, Tensor))
            return torch.full((), value.item(), dtype=self.dtype(value.dtype), device=device)
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            return torch.from_dlpack(value)
        if any(isinstance(each, Tensor) for each in leaves(value)):
            raise TypeError(f"{name} is a tuple of tensors, but must be one: try torch.stack")
        return torch.from_numpy(host_copy(name, value))

    def saved(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        is_read = x.requires_grad or (weight is not None and weight.requires_grad)
        # torch.jit.trace checks that it gets the same program without gradients.
        return x.clone() if (is_read and torch.is_grad_enabled()) or torch.jit.is_tracing() else x

    def dtype(self, dtype: Any) -> Any:
        if dtype is None or isinstance(dtype, torch.dtype):
            return dtype
        name = _name_of(dtype)
        if not isinstance(getattr(torch, name, None), torch.dtype):
            raise TypeError(f"dtype: the dtype {name} is not supported")
        return getattr(torch, name)

    def extent(self, name: str, value: Any) -> Any:
        """A symbol stays one."""
        is_kept = isinstance(value, int | torch.SymInt) and not isinstance(value, bool)
        return value if is_kept else super().extent(name, value)

    def is_number(self, value: Any) -> bool:
        return isinstance(value, _NUMBERS) and not isinstance(value, np.generic)

    def number(self, name: str, value: Any) -> Any:
        return value if isinstance(value, _NUMBERS) else super().number(name, value)

    def segments(self, segments: Any) -> Tensor:
        return _handle(segments._handle)

    def matrix(self, matrix: Any) -> tuple[Tensor, Tensor | None]:
        data = matrix._data_to_read()
        return _handle(matrix._handle), data if isinstance(data, Tensor) else None

    def _vector(self, name: str, value: Any) -> Tensor:
        if (array := self.array(name, value)).ndim != 1:
            raise ValueError(f"{name} has shape {tuple(array.shape)}, but must be a vector")
        return array

    def plan_segments(
        self,
        kind: str,
        array: Any,
        num_segments: Any,
        size: Any,
        validate: bool,
        stream: Any,
        ignore: int | None,
    ) -> Any:
        count = self.extent("num_segments", num_segments) if kind == "ids" else None
        size = None if size is None else self.extent("size", size)
        with on(stream, array):
            return apply(
                PlanSegments(kind, count, size, validate, ignore), self._vector(kind, array)
            )[0]

    def plan_matrix(
        self, kind: str, data: Any, first: Any, second: Any, shape: Any, validate: bool, stream: Any
    ) -> Any:
        if not isinstance(data, Tensor):
            raise TypeError("data must be a tensor in a call that PyTorch records")
        extents = tuple([self.extent("shape", each) for each in shape])
        planning = PlanMatrix(
            kind, extents, self._vector("data", data).shape[0], data.dtype, validate
        )
        with on(stream, first, second):
            return apply(planning, self.array("indices", first), self.array("indptr", second))[0]


RECORDED = Recorded()
REGISTERED.append(((Tensor, torch.dtype), Torch(RECORDED)))


def adapter_of(tensor: Tensor) -> Adapter | None:
    """For the bindings, which ask about any tensor that is not surely plain."""
    return RECORDED if is_intercepted(tensor) or is_recorded(tensor) else None


def traced_adapter_for(arguments: Sequence[Any]) -> Adapter | None:
    """For torch.compile. A call that it does not take runs outside the graph."""
    given = tuple(leaves(tuple(arguments)))
    is_taken = any(isinstance(each, Tensor) for each in given) and not _members.has_operator(given)
    return RECORDED if is_taken else None
