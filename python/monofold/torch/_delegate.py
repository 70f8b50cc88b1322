"""Turns a call on tensors that require grad, or are being traced, into one of an operator."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from monofold import _core
from monofold._axes import all_from_end, from_end, scan_axis_from_end
from monofold._delegate import Delegate
from monofold._dtypes import name_of, native, python_number
from monofold._operator import Operator
from monofold._parts import leaves, with_rank
from monofold.torch import _dense, _members, _products, _ragged
from monofold.torch._arithmetic import is_16_bit
from monofold.torch._operation import is_inexact, is_intercepted, is_recorded
from monofold.torch._shapes import extent, rank_of

_NUMBERS = (int, float, complex, torch.SymInt, torch.SymFloat)


def _tensor(name: str, value: Any, beside: Any = None) -> Any:
    """Other arrays stay on their devices. A NumPy scalar goes to that of the others."""
    if isinstance(value, Tensor):
        if value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{name} must be a dense tensor")
        return value
    if isinstance(value, np.generic):
        device = next(each.device for each in leaves(beside) if isinstance(each, Tensor))
        return torch.full((), value.item(), dtype=_type(value.dtype), device=device)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return torch.from_dlpack(value)
    return None if value is None else torch.from_numpy(native(np.array(value)))


def _handle(handle: Any) -> Tensor:
    return handle if isinstance(handle, Tensor) else torch.from_numpy(handle)


def _type(dtype: Any) -> Any:
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    name = _name_of(dtype)
    if not isinstance(getattr(torch, name, None), torch.dtype):
        raise TypeError(f"dtype: the dtype {name} is not supported")
    return getattr(torch, name)


def _name_of(dtype: Any) -> str:
    return name_of(dtype)


# torch.compiler.assume_constant_result, without the second that importing the compiler takes.
_name_of._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _number(name: str, value: Any) -> Any:
    number = value if isinstance(value, _NUMBERS) else python_number(value)
    if number is None:
        raise TypeError(f"{name} must be a number, but is of type {type(value).__name__}")
    return number


def _flags(exclusive: Any, reverse: Any, include_initial: Any) -> tuple[bool, bool, bool]:
    return bool(exclusive), bool(reverse), bool(include_initial)


def _on(stream: Any, *arrays: Any, device: Any = None) -> Any:
    if device is not None:
        raise ValueError(
            "device is given, but a call that PyTorch records runs where its tensors are: detach "
            "them, or move them there"
        )
    if stream is None:
        return contextlib.nullcontext()
    if not isinstance(stream, torch.Stream):
        raise TypeError(
            f"stream must be a torch.cuda.Stream in a call that PyTorch records, but is {stream!r}"
        )
    return torch.cuda.stream(stream) if torch.compiler.is_compiling() else _beside(stream, arrays)


@contextlib.contextmanager
def _beside(stream: Any, arrays: tuple[Any, ...]) -> Iterator[None]:
    """Makes the stream current, with the arrays ordered and held as for a direct call on it."""
    given = [torch.func.debug_unwrap(x) if isinstance(x, Tensor) else x for x in leaves(arrays)]
    on_gpu = [x for x in given if _has_gpu_memory(x)]
    used = _core.UsedOnStream(on_gpu, stream) if on_gpu else contextlib.nullcontext()
    with used, torch.cuda.stream(stream):
        yield


def _has_gpu_memory(array: Any) -> bool:
    if not isinstance(array, Tensor):
        return hasattr(array, "__cuda_array_interface__")
    is_plain = type(array).__torch_dispatch__ is Tensor.__torch_dispatch__
    return is_plain and array.is_cuda and array.layout == torch.strided


def _pairs(result: Any, out: Any, name: str) -> list[tuple[Tensor, Tensor]]:
    if isinstance(result, tuple):
        if not isinstance(out, tuple) or len(out) != len(result):
            raise TypeError(f"{name} must be a tuple of {len(result)} arrays")
        return [pair for i in range(len(out)) for pair in _pairs(result[i], out[i], f"{name}[{i}]")]
    if not isinstance(out, Tensor):
        raise TypeError(f"{name} must be a tensor in a call that PyTorch records")
    if out.dtype != result.dtype:
        raise TypeError(f"{name} has dtype {out.dtype}, but must have {result.dtype}")
    if out.shape != result.shape:
        raise ValueError(
            f"{name} has shape {tuple(out.shape)}, but must have {tuple(result.shape)}"
        )
    if out.device != result.device:
        raise ValueError(f"{name} is on {out.device}, but must be on {result.device}")
    return [(result, out)]


def _like(result: Any, out: Any) -> Any:
    if not isinstance(result, tuple):
        return out
    parts = [_like(part, own) for part, own in zip(result, out, strict=True)]
    return tuple(parts) if type(result) is tuple else type(result)(*parts)


def _into(out: Any, result: Any) -> Any:
    """A copy is something that autograd and the compiler can follow."""
    if out is None:
        return result
    for source, target in _pairs(result, out, "out"):
        target.copy_(source)
    return _like(result, out)


def _has_operator(op: Any) -> bool:
    return any(isinstance(member, Operator) for member in leaves(op))


def _run_operator(function: Callable[..., Any], op: Any, x: Any, *rest: Any) -> Any:
    """A user's Operator is no operator of PyTorch's, and has no gradient."""
    tensors = [each for each in leaves(x) if isinstance(each, Tensor)]
    if any(map(is_intercepted, tensors)):
        raise TypeError("op is an Operator, which does not take tensors that PyTorch is tracing")
    plain = [each.detach() if isinstance(each, Tensor) else each for each in leaves(x)]
    result = function(op, tuple(plain) if isinstance(x, tuple) else plain[0], *rest)
    if any(is_inexact(_type(each.dtype)) for each in leaves(result)):
        raise RuntimeError(
            "x requires grad, but an Operator carries no gradient: detach it, or call under "
            "torch.no_grad()"
        )
    return result


def _members_of(op: Any, x: Any, dtype: Any) -> tuple[Any, ...]:
    """The arguments that every reduction and scan starts with."""
    ops, parameters = _members.encode(op)
    first, second = _members.arrays_of(ops, x)
    return _tensor("x", first, x), _tensor("y", second, x), ops, parameters, _type(dtype)


class Recorded(Delegate):
    arrays = "tensors that require grad or that PyTorch is tracing"

    def reduce(self, op: Any, x: Any, *arguments: Any) -> Any:
        axis, keepdims, dtype, out, stream, device = arguments
        with _on(stream, x, out, device=device):
            if _has_operator(op):
                rest = axis, keepdims, dtype, None, None, None
                return _into(out, _run_operator(_core.reduce, op, x, *rest))
            members = _members_of(op, x, dtype)
            axes = all_from_end(axis, rank_of(*members[:2]))
            results = _dense.reduce(*members, axes, bool(keepdims))
            return _into(out, _members.nested(op, members[2], results))

    def vecdot(self, x: Any, y: Any, axis: Any, *rest: Any) -> Any:
        x, y = _tensor("x", x, y), _tensor("y", y, x)
        if axis is not None and not isinstance(axis, tuple):
            # The axis counts in each array by itself.
            of_x, of_y, rank = from_end(axis, x.ndim), from_end(axis, y.ndim), rank_of(x, y)
            if x.shape[of_x] != y.shape[of_y]:
                raise ValueError(
                    f"x of shape {tuple(x.shape)} and y of shape {tuple(y.shape)} differ in length "
                    f"along axis {axis}"
                )
            axis = from_end(axis, rank)
            x = x if of_x == axis else with_rank(x, rank).movedim(of_x, axis)
            y = y if of_y == axis else with_rank(y, rank).movedim(of_y, axis)
        return self.reduce("vecdot", (x, y), axis, *rest)

    def scan(self, op: Any, x: Any, *arguments: Any) -> Any:
        axis, *options, dtype, out, stream, device = arguments
        with _on(stream, x, out, device=device):
            if _has_operator(op):
                rest = axis, *options, dtype, None, None, None
                return _into(out, _run_operator(_core.scan, op, x, *rest))
            members = _members_of(op, x, dtype)
            along = scan_axis_from_end(axis, rank_of(*members[:2]))
            results = _dense.scan(*members, along, *_flags(*options))
            return _into(out, _members.nested(op, members[2], results))

    def linear_recurrence(self, a: Any, b: Any, *arguments: Any) -> Any:
        axis, initial, *options, dtype, out, stream, device = arguments
        with _on(stream, b, a, initial, out, device=device):
            given, tensors, numbers = (b, a, initial), [], []
            for name, value in (("a", a), ("initial", initial)):
                is_number = isinstance(value, _NUMBERS) and not isinstance(value, np.generic)
                tensors.append(None if is_number else _tensor(name, value, given))
                numbers.append(value if is_number else None)
            b = _tensor("b", b, given)
            rest = _type(dtype), scan_axis_from_end(axis, rank_of(b, tensors[0])), *_flags(*options)
            return _into(out, _dense.linear_recurrence(b, *tensors, *numbers, *rest))

    def softmax(self, *arguments: Any) -> Any:
        return self._normalize(_dense.softmax, *arguments)

    def log_softmax(self, *arguments: Any) -> Any:
        return self._normalize(_dense.log_softmax, *arguments)

    def _normalize(
        self, operation: Any, x: Any, axis: Any, dtype: Any, out: Any, stream: Any
    ) -> Any:
        with _on(stream, x, out):
            x = _logits(x, _type(dtype))
            return _into(out, operation(x, all_from_end(axis, x.ndim), _type(dtype)))

    def top_k(self, x: Any, k: Any, axis: Any, mode: Any, out: Any, stream: Any) -> Any:
        if mode not in ("largest", "smallest"):
            raise ValueError(f"mode must be 'largest' or 'smallest', but is {mode!r}")
        with _on(stream, x, out):
            x = _single(x)
            return _into(out, tuple(_dense.top_k(x, extent("k", k), from_end(axis, x.ndim), mode)))

    def segment_reduce(
        self, op: Any, x: Any, segments: Any, empty: Any, dtype: Any, out: Any, stream: Any
    ) -> Any:
        with _on(stream, x, out):
            if _has_operator(op):
                rest = empty, dtype, None, None
                return _into(out, _run_operator(segments._table.reduce, op, x, *rest))
            if isinstance(empty, tuple) and not empty:
                raise ValueError("empty is a tuple of no numbers")
            numbers = [] if empty is None else [_number("empty", each) for each in leaves(empty)]
            handle, members = _handle(segments._handle), _members_of(op, x, dtype)
            results = _ragged.segment_reduce(handle, *members, segments.num_segments, numbers)
            return _into(out, _members.nested(op, members[2], results))

    def segment_scan(self, op: Any, x: Any, segments: Any, *arguments: Any) -> Any:
        *options, dtype, out, stream = arguments
        with _on(stream, x, out):
            if _has_operator(op):
                rest = *options, dtype, None, None
                return _into(out, _run_operator(segments._table.scan, op, x, *rest))
            handle, members = _handle(segments._handle), _members_of(op, x, dtype)
            results = _ragged.segment_scan(handle, *members, segments.num_segments, *options)
            return _into(out, _members.nested(op, members[2], results))

    def segment_softmax(self, *arguments: Any) -> Any:
        return self._normalize_segments(_ragged.segment_softmax, *arguments)

    def segment_log_softmax(self, *arguments: Any) -> Any:
        return self._normalize_segments(_ragged.segment_log_softmax, *arguments)

    def _normalize_segments(self, operation: Any, x: Any, segments: Any, *arguments: Any) -> Any:
        dtype, out, stream = arguments
        with _on(stream, x, out):
            handle, count = _handle(segments._handle), segments.num_segments
            return _into(out, operation(handle, _logits(x, _type(dtype)), _type(dtype), count))

    def spmv(self, A: Any, x: Any, *arguments: Any) -> Any:
        alpha, beta, semiring, dtype, out, stream = arguments
        alpha, beta, data = _number("alpha", alpha), _number("beta", beta), A._data_to_read()
        with _on(stream, x, data, out):
            # The plan reads another library's values itself.
            tensors = data if isinstance(data, Tensor) else None, _tensor("x", x, data)
            y = None if beta == 0 else _tensor("out", out)
            options = A.shape[0], A.nnz, A._is_transposed, alpha, beta, semiring, _type(dtype)
            return _into(out, _products.spmv(_handle(A._handle), *tensors, y, *options))

    def plan_segments(
        self, kind: str, array: Any, num_segments: Any, size: Any, validate: bool, stream: Any
    ) -> Any:
        count = extent("num_segments", num_segments) if kind == "ids" else None
        size = None if size is None else extent("size", size)
        with _on(stream, array):
            return _ragged.plan_segments(_vector(kind, array), kind, count, size, validate)

    def plan_matrix(
        self, kind: str, data: Any, first: Any, second: Any, shape: Any, validate: bool, stream: Any
    ) -> Any:
        if not isinstance(data, Tensor):
            raise TypeError("data must be a tensor in a call that PyTorch records")
        extents, nnz = [extent("shape", each) for each in shape], _vector("data", data).shape[0]
        with _on(stream, first, second):
            positions = _tensor("indices", first), _tensor("indptr", second)
            return _products.plan_matrix(*positions, kind, extents, nnz, data.dtype, validate)


def _single(x: Any) -> Tensor:
    if isinstance(x, tuple):
        raise TypeError("x is a tuple of tensors, but must be one: try torch.stack")
    return _tensor("x", x)


def _logits(x: Any, dtype: Any) -> Tensor:
    """A 16-bit softmax saves its input. With a copy, the caller may edit that, as in PyTorch."""
    x = _single(x)
    is_saved = x.requires_grad and torch.is_grad_enabled() and is_16_bit(dtype or x.dtype)
    return x.clone() if is_saved else x


def _vector(name: str, array: Any) -> Tensor:
    if _tensor(name, array).ndim != 1:
        raise ValueError(f"{name} has shape {tuple(array.shape)}, but must be a vector")
    return array


_RECORDED = Recorded()


def delegate_of(tensor: Tensor) -> Delegate | None:
    """For the bindings, which ask about any tensor that is not surely plain."""
    return _RECORDED if is_intercepted(tensor) or is_recorded(tensor) else None


def traced_delegate_for(arguments: Sequence[Any]) -> Delegate | None:
    """For torch.compile. A call that it does not take runs outside the graph."""
    if _has_operator(arguments[0]):
        return None
    is_taken = any(isinstance(each, Tensor) for each in leaves(tuple(arguments)))
    return _RECORDED if is_taken else None
