"""Makes a PyTorch operator of a function, the description of its results, and its gradient."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import TransformType, is_legacy_batchedtensor
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes

_LIBRARY = torch.library.Library("monofold", "DEF")

Gradients = Sequence[Tensor | None]


def is_intercepted(tensor: Tensor) -> bool:
    """Whether PyTorch has to see what is done with it, as for a tensor that is being traced."""
    return bool(
        type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        or tensor._is_zerotensor()
    )


def has_tangent(tensor: Tensor) -> bool:
    return forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None


def is_recorded(tensor: Tensor) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled()) or has_tangent(tensor)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, list | tuple) else (results,)


def result_types(function: Callable[..., Any], *tensors: Tensor | None) -> list[torch.dtype]:
    """Calls it on tiny tensors of the same types, so that no rule or message is written twice."""
    types = [None if tensor is None else tensor.dtype for tensor in tensors]
    with _disable_current_modes():
        tiny = [None if each is None else torch.ones(2, dtype=each, device="cpu") for each in types]
        return [result.dtype for result in as_tuple(function(*tiny))]


class Operation(ABC):
    """A subclass's instance is the operator. Methods get the arguments of the schema."""

    name: str
    arguments: str
    returns = "Tensor"
    # A replayed graph would ignore that a later call's handle stands for another plan.
    has_handle = False

    @abstractmethod
    def run(self, *arguments: Any, **never: Any) -> Any:
        """On tensors that have memory."""

    @abstractmethod
    def describe(self, *arguments: Any, **never: Any) -> Any:
        """Empty tensors like the results."""

    def gradient(self, *arguments: Any, **never: Any) -> Gradients:
        """Gets `grads`, `results` and `needed` first, and gives one for each leading tensor."""
        raise NotImplementedError

    def unread(self, *arguments: Any, **never: Any) -> Collection[int]:
        """Gets `needed` first. The tensors of which `gradient` reads only the shape and type."""
        return ()

    def kept(self, results: Sequence[Tensor]) -> Sequence[Tensor]:
        """Those that `gradient` reads."""
        return ()

    def batched(self, size: int, dims: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
        """For vmap: the results, and their axis of the batch. This one calls once for each."""
        if size == 0:
            raise ValueError(f"{self.name} cannot be mapped over an empty batch")
        pairs = list(zip(arguments, dims, strict=True))
        each = [
            as_tuple(self(*(x.select(dim, i) if isinstance(dim, int) else x for x, dim in pairs)))
            for i in range(size)
        ]
        return self._shaped([torch.stack(parts) for parts in zip(*each, strict=True)]), 0

    def __init__(self) -> None:
        self._tensor_count = self.arguments.count("Tensor")
        self._operator = self._define(self.name, self.arguments, self.returns, self._run_detached)
        torch.library.register_fake(self._operator, self.describe, lib=_LIBRARY)
        self._register_gradient()

    def __call__(self, *arguments: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return self._operator(*arguments)
        tensors = self._tensors(arguments)
        if any(map(is_intercepted, tensors)):
            return self._operator(*arguments)
        # These two skip the dispatcher, which takes several times as long as a small call.
        if any(map(is_recorded, tensors)):
            return self._shaped(self._recorded.apply(*arguments))
        return self.run(*arguments)

    def _tensors(self, arguments: Sequence[Any]) -> list[Tensor]:
        return [each for each in arguments[: self._tensor_count] if each is not None]

    def _define(self, name: str, arguments: str, returns: str, kernel: Callable[..., Any]) -> Any:
        tags = [torch.Tag.pt2_compliant_tag, *([torch.Tag.cudagraph_unsafe] * self.has_handle)]
        _LIBRARY.define(f"{name}({arguments}) -> {returns}", tags=tags)
        _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
        return getattr(torch.ops.monofold, name).default

    def _shaped(self, results: Sequence[Tensor]) -> Any:
        if self.returns == "Tensor":
            return results[0]
        return list(results) if self.returns == "Tensor[]" else tuple(results)

    def _run_detached(self, *arguments: Any) -> Any:
        plain = [x.detach() if isinstance(x, Tensor) else x for x in arguments]
        return self._shaped(as_tuple(self.run(*plain)))

    def _register_gradient(self) -> None:
        # Traced as one operator, a gradient gives a compiler no arithmetic to fuse or reorder.
        self._opaque_gradient = self._define(
            f"{self.name}_backward",
            f"Tensor?[] grads, Tensor[] results, bool[] needed, {self.arguments}",
            "Tensor[]",
            self._run_gradient,
        )
        torch.library.register_fake(self._opaque_gradient, self._describe_gradient, lib=_LIBRARY)
        self._recorded = self._function(forward=self._run_and_save)
        _LIBRARY.impl(self.name, self._record, "Autograd")
        # torch.func takes only a Function of this slower form, and only before autograd's turn.
        self._transformed = self._function(
            forward=lambda *arguments: as_tuple(self._operator(*arguments)),
            setup_context=self._save,
            vmap=self._vmap,
        )
        _LIBRARY.impl(self.name, self._transform, "FuncTorchDynamicLayerFrontMode")

    def _transform(self, *arguments: Any) -> Any:
        interpreter = retrieve_current_functorch_interpreter()
        if interpreter.key() != TransformType.Functionalize:
            return self._shaped(self._transformed.apply(*arguments))
        # That transform takes no Function, and has nothing to change in one that mutates nothing.
        layer = FunctorchFunctionalizeAPI(interpreter)
        unwrapped = layer.unwrap_tensors(arguments)
        with layer.redispatch_to_next():
            return layer.wrap_tensors(self._operator(*unwrapped))

    def _record(self, *arguments: Any) -> Any:
        if any(map(is_recorded, self._tensors(arguments))):
            return self._shaped(self._recorded.apply(*arguments))
        return self._run_unrecorded(*arguments)

    def _run_unrecorded(self, *arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self._operator(*arguments)

    def _run_and_save(self, ctx: Any, *arguments: Any) -> tuple[Tensor, ...]:
        is_traced = any(map(is_intercepted, self._tensors(arguments)))
        results = as_tuple((self._run_unrecorded if is_traced else self.run)(*arguments))
        self._save(ctx, arguments, results)
        return results

    def _function(self, **methods: Callable[..., Any]) -> Any:
        methods |= {"backward": self._backward, "jvp": self._refuse_tangents}
        name = "Monofold" + self.name.title().replace("_", "")
        members = {key: staticmethod(method) for key, method in methods.items()}
        return type(name, (torch.autograd.Function,), members)

    def _refuse_tangents(self, *_: Any) -> None:
        raise NotImplementedError(f"monofold's {self.name} has gradients only in reverse mode")

    def _vmap(self, info: Any, dims: Sequence[Any], *arguments: Any) -> Any:
        results, dim = self.batched(info.batch_size, dims, *arguments)
        return as_tuple(results), dim

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        tensors, ctx.options = list(inputs[: self._tensor_count]), inputs[self._tensor_count :]
        ctx.unread = {}
        for i in self.unread(ctx.needs_input_grad, *inputs):
            if tensors[i] is not None:
                ctx.unread[i], tensors[i] = (tensors[i].shape, tensors[i].dtype), None
        if self.has_handle and torch._C._autograd._top_saved_tensors_default_hooks(True):
            ctx.handle = tensors[0]  # A hook may save a copy, which would not keep the plan alive.
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*tensors, *self.kept(output))

    def _backward(self, ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        count, nothing = self._tensor_count, (None,) * len(ctx.options)
        grads = [g if g is not None and is_inexact(g.dtype) else None for g in given]
        some = next((grad for grad in grads if grad is not None), None)
        if some is None:
            return (None,) * count + nothing
        saved, needed = list(ctx.saved_tensors), list(ctx.needs_input_grad[:count])
        for i, (shape, dtype) in ctx.unread.items():
            saved[i] = torch.empty((), dtype=dtype, device=some.device).expand(shape)
        rest = saved[count:], needed, *saved[:count], *ctx.options
        gradient = self._opaque_gradient if _is_compiled(some) else self._needed_gradients
        computed = iter(vectorized(lambda grads: gradient(grads, *rest), grads))
        return (*(next(computed) if wanted else None for wanted in needed), *nothing)

    def _needed_gradients(self, grads: Gradients, results: Any, needed: Any, *rest: Any) -> Any:
        computed = self.gradient(grads, results, needed, *rest)
        return [each for each, wanted in zip(computed, needed, strict=True) if wanted]

    def _run_gradient(self, grads: Gradients, *rest: Any) -> Any:
        with torch.no_grad():
            computed = self._needed_gradients(grads, *rest)
        taken = {grad.untyped_storage().data_ptr() for grad in grads if grad is not None}
        return [_own(each, taken) for each in computed]

    def _describe_gradient(self, _: Any, __: Any, needed: Any, *arguments: Any) -> list[Tensor]:
        return [
            x.new_empty(x.shape) for x, wanted in zip(arguments, needed, strict=False) if wanted
        ]


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _is_compiled(grad: Tensor) -> bool:
    """Whether a backward pass is being traced, and will not itself be differentiated."""
    if torch.is_grad_enabled() or torch._C._are_functorch_transforms_active():
        return False
    return bool(torch.compiler.is_dynamo_compiling() or is_intercepted(grad))


def vectorized(function: Callable[[Gradients], Any], grads: Gradients) -> Any:
    """Hands the batch of `is_grads_batched`, which only PyTorch's own operators know, to vmap."""
    batch = next((g for g in grads if g is not None and is_legacy_batchedtensor(g)), None)
    if batch is None:
        return function(grads)
    # Nothing tells a tensor's level. One that lacks a level is broadcast to the size that is given.
    level, remove = 1, torch._remove_batch_dim
    while (size := len(remove(batch, level, 0, 0))) != len(remove(batch, level, 1, 0)):
        level += 1
    plain = [None if grad is None else remove(grad, level, size, 0) for grad in grads]
    mapped = torch.vmap(function, ([None if grad is None else 0 for grad in grads],))
    return [torch._add_batch_dim(each, 0, level) for each in vectorized(mapped, plain)]


def _own(tensor: Tensor, taken: set[int]) -> Tensor:
    """As an operator must give it: dense, and sharing memory with nothing else."""
    is_own = tensor.is_contiguous() and tensor.storage_offset() == 0 and not tensor.is_conj()
    if not is_own or tensor.is_neg() or tensor.untyped_storage().data_ptr() in taken:
        tensor = tensor.clone(memory_format=torch.contiguous_format)
    taken.add(tensor.untyped_storage().data_ptr())
    return tensor
