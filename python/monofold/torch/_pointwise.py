"""PyTorch's elementwise functions whose bits vary, as calls of the elementwise kernel."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from monofold import _core
from monofold._gradients.arithmetic import magnitude, times, widened, working_type
from monofold._torch.operation import is_inexact
from monofold.torch import _dispatcher
from monofold.torch._arguments import FLOATS, expect, require

_WIDE = FLOATS[2:]
_REAL = (int, float, bool)
_ROOTS = {0.5: "sqrt", -0.5: "rsqrt"}


def _result_type(operands: Any) -> Any:
    """As PyTorch promotes: a tensor with no axes counts only by its kind."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    dtypes = {x.dtype for x in tensors}
    if len(dtypes) > 1:
        leading = {x.dtype for x in tensors if x.ndim > 0 and x.is_floating_point()}
        dtypes = leading if leading and not any(d.is_complex for d in dtypes) else dtypes
    dtype = functools.reduce(torch.promote_types, dtypes)
    is_real = not dtype.is_complex and complex not in map(type, operands)
    require(is_real, "an argument is complex")
    require(dtype in FLOATS or not dtype.is_floating_point, f"the dtype is {dtype}")
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def mapped(function: str, *operands: Any, out: Any = None) -> Tensor:
    """Of tensors and numbers. A 16-bit result is rounded once."""
    first, last = operands[0], operands[-1]
    has_number = type(last) in _REAL
    tensors = operands[:-1] if has_number else operands
    if not _are_alike(first, tensors if out is None else (*tensors, out)):
        return _mapped_after_promotion(function, operands, out)
    number = (float(last), len(tensors)) if has_number else (None, None)
    out = torch.empty_like(first) if out is None else out
    return _core.elementwise(tensors, function, None, *number, out, None, None)


def _are_alike(first: Any, tensors: Any) -> bool:
    if getattr(first, "dtype", None) not in FLOATS:
        return False
    for x in tensors[1:]:
        if getattr(x, "dtype", None) is not first.dtype or x.shape != first.shape:
            return False
        if x.is_cpu != first.is_cpu:
            return False
    return True


def _mapped_after_promotion(function: str, operands: Any, out: Any) -> Tensor:
    dtype = _result_type(operands)
    if not all(x.is_cpu for x in operands if isinstance(x, Tensor)):
        operands = [x.item() if _is_host_scalar(x) else x for x in operands]
    tensors = [x for x in operands if isinstance(x, Tensor)]
    places = [i for i, x in enumerate(operands) if not isinstance(x, Tensor)]
    # The kernel takes one number, and tensors of one type.
    if places[1:] or any(x.dtype != dtype for x in tensors):
        kind = {"dtype": working_type(dtype), "device": tensors[0].device}
        tensors = [
            x.to(kind["dtype"]) if isinstance(x, Tensor) else torch.full((), x, **kind)
            for i, x in enumerate(operands)
            if i not in places[:1]
        ]
    number = (float(operands[places[0]]), places[0]) if places else (None, None)
    # The result lies in memory as the first tensor of its shape does.
    shape = torch.broadcast_tensors(*tensors)[0].shape
    like = next((x for x in tensors if x.shape == shape), tensors[0].expand(shape))
    result = torch.empty_like(like)
    if out is operands[0]:
        check_in_place(out, result)
    _core.elementwise(tuple(tensors), function, None, *number, result, None, None)
    return stored(out, result.to(dtype))


def _is_host_scalar(x: Any) -> bool:
    return isinstance(x, Tensor) and x.ndim == 0 and x.is_cpu


def _as_tensors(a: Any, b: Any) -> list[Tensor]:
    """Of their result's type, on its device. A copy from the host would wait."""
    dtype = torch.result_type(a, b)
    device = (
        a if isinstance(a, Tensor) and not (_is_host_scalar(a) and isinstance(b, Tensor)) else b
    ).device
    return [
        x.to(dtype)
        if getattr(x, "device", None) == device
        else torch.full((), x, dtype=dtype, device=device)
        for x in (a, b)
    ]


def check_in_place(x: Tensor, result: Tensor) -> None:
    expect(x.shape == result.shape, f"input has shape {x.shape}, but the result has {result.shape}")


def stored(out: Tensor | None, result: Tensor) -> Tensor:
    if out is None or result is out:
        return result
    expect(torch.can_cast(result.dtype, out.dtype), f"{out.dtype} cannot hold the result")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def _is_integral(*operands: Any) -> bool:
    for x in operands:
        dtype = getattr(x, "dtype", None)
        if is_inexact(dtype) if dtype else not isinstance(x, int):
            return False
    return True


def _rounds_once(a: Any, b: Any) -> bool:
    """Beside a 16-bit tensor, some devices round a scalar to that type first."""
    dtype = getattr(a, "dtype", None)
    if isinstance(b, Tensor):
        return b.dtype is dtype and (dtype in _WIDE or (dtype in FLOATS and a.ndim * b.ndim > 0))
    return dtype in _WIDE and type(b) in _REAL


def _by_parts(function: Any, *tensors: Tensor, out: Any, is_in_place: bool = False) -> Tensor:
    """PyTorch's complex loops differ in the signs of their zeros."""
    result = torch.complex(
        function(*[x.real for x in tensors]), function(*[x.imag for x in tensors])
    )
    if is_in_place:
        check_in_place(out, result)
    return stored(out, result)


def _negative(x: Any, *, out: Any = None) -> Any:
    return _by_parts(torch.neg, x, out=out) if x.is_complex() else NotImplemented


def _add(sign: int, a: Any, b: Any, *, alpha: Any = 1, out: Any = None) -> Any:
    if (alpha == 1 and _rounds_once(a, b)) or _is_integral(a, b):
        return NotImplemented
    if (dtype := torch.result_type(a, b)).is_complex and not isinstance(alpha, complex):
        function = functools.partial(torch.add, alpha=sign * alpha)
        return _by_parts(function, *_as_tensors(a, b), out=out, is_in_place=out is a)
    if alpha == 1 and dtype not in FLOATS[:2]:
        return NotImplemented
    return mapped("add_scaled", a, b, sign * alpha, out=out)


def _multiply(a: Any, b: Any, *, out: Any = None) -> Any:
    if _rounds_once(a, b) or _is_integral(a, b) or (dtype := torch.result_type(a, b)) in _WIDE:
        return NotImplemented
    if not dtype.is_complex:
        return mapped("multiply", a, b, out=out)
    return stored(out, times(*_as_tensors(a, b)))


def _divide(a: Any, b: Any, *, rounding_mode: Any = None, out: Any = None) -> Any:
    if rounding_mode is not None:
        require(_is_integral(a, b), "a quotient of floats has a rounding_mode")
        return NotImplemented
    # A GPU multiplies by a number's reciprocal.
    if _rounds_once(a, b) and isinstance(b, Tensor) and b.ndim > 0:
        return NotImplemented
    return mapped("divide", a, b, out=out)


def _of_real(x: Any, *, out: Any = None) -> Any:
    require(not x.is_complex(), "input is complex")
    return NotImplemented


def _absolute(x: Any, *, out: Any = None) -> Any:
    if not x.is_complex():
        return NotImplemented
    return stored(out, magnitude(x))


def _remainder(function: Any, a: Any, b: Any, *, out: Any = None) -> Any:
    """The CPU's vector loop gives NaN if the quotient overflows, which in float64 it cannot."""
    dtype = torch.result_type(a, b)
    require(dtype != torch.float64, "the dtype is torch.float64")
    own = [x.double() if dtype.is_floating_point else x for x in _as_tensors(a, b)]
    result = _dispatcher.unchecked(function, *own).to(dtype)
    if out is a:
        check_in_place(a, result)
    return stored(out, result)


def _power(x: Any, y: Any, *, out: Any = None) -> Any:
    if _is_integral(x, y):
        return NotImplemented
    if isinstance(y, Tensor) or y not in (1, 2, 3, -1, *_ROOTS):
        return mapped("pow", x, y, out=out)
    if y in _ROOTS:
        return mapped(_ROOTS[y], x, out=out)
    if y == -1:
        return mapped("divide", 1, x, out=out)
    if y == 3:
        return mapped("add_product", -0.0, x, x, x, out=out)
    return mapped("multiply", x, x if y == 2 else 1, out=out)


def _step(function: str, *tensors: Any, value: Any = 1, out: Any = None) -> Any:
    return NotImplemented if _is_integral(*tensors) else mapped(function, *tensors, value, out=out)


def _gelu(suffix: str, *tensors: Any, approximate: Any = "none", out: Any = None) -> Tensor:
    expect(approximate in ("none", "tanh"), "approximate is unknown")
    return mapped(("gelu_tanh" if approximate == "tanh" else "gelu") + suffix, *tensors, out=out)


def _softplus(x: Any, beta: Any = 1, threshold: Any = 20, *, out: Any = None) -> Tensor:
    # Beyond 20, a float32's softplus is itself.
    if beta == 1 and threshold >= 20 and x.dtype != torch.float64:
        return mapped("softplus", x, out=out)
    scaled = widened(x) * beta
    result = torch.where(scaled > threshold, x, mapped("softplus", scaled) / beta).to(x.dtype)
    return stored(out, result)


_UNARY = "cos erf exp exp2 expm1 log log10 log1p log2 rsqrt sigmoid silu sin sqrt tanh"

# Each takes `out`, which serves the form that works in place too.
OPERATORS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(mapped, name) for name in (*_UNARY.split(), "lerp")},
    "add": functools.partial(_add, 1),
    "sub": functools.partial(_add, -1),
    "mul": _multiply,
    "div": _divide,
    "pow": _power,
    "fmod": functools.partial(_remainder, torch.fmod),
    "remainder": functools.partial(_remainder, torch.remainder),
    "neg": _negative,
    "abs": _absolute,
    "reciprocal": _of_real,
    "addcmul": functools.partial(_step, "add_product"),
    "addcdiv": functools.partial(_step, "add_quotient"),
    "gelu": functools.partial(_gelu, ""),
    "gelu_backward": functools.partial(_gelu, "_gradient"),
    "silu_backward": functools.partial(mapped, "silu_gradient"),
    "softplus": _softplus,
}

# The commonest calls that their handlers would leave to PyTorch, by a quicker test.
PASSES: dict[str, Callable[..., bool]] = {
    **{f"aten::{name}.Tensor": _rounds_once for name in ("add", "add_", "sub", "mul", "mul_")},
    "aten::neg": lambda x: not x.is_complex(),
}
