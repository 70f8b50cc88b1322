"""Makes a PyTorch operator of a primitive."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._functorch import TransformType, is_legacy_batchedtensor
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch._subclasses.functional_tensor import FunctorchFunctionalizeAPI
from torch.autograd import forward_ad

from monofold import _core
from monofold._arrays.parts import leaves
from monofold._primitives.primitive import Gradients, Primitive, present
from monofold._torch.schema import Schema
from monofold._torch.strictness import exempt, is_strict

_LIBRARY = torch.library.Library("monofold", "DEF")

# For inference, a symbol counts by its kind.
_SYMBOLS = {torch.SymInt: 1, torch.SymFloat: 1.0}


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
    may_have = forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled()
    return may_have and forward_ad.unpack_dual(tensor).tangent is not None


def is_recorded(tensor: Tensor) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled()) or has_tangent(tensor)


def _without_symbols(value: Any) -> Any:
    return (
        tuple(map(_without_symbols, value))
        if type(value) is tuple
        else _SYMBOLS.get(type(value), value)
    )


class Operation:
    """Kernels get the schema's arguments. A Function gets the arrays, and then the primitive."""

    def __init__(self, kind: type[Primitive]) -> None:
        self._kind, self._schema = kind, Schema(kind)
        name, arguments = kind.name, self._schema.arguments
        self._operator = self._define(
            name, arguments, self._schema.returns, self._run_detached, self._fake
        )
        # Traced as one operator, a gradient gives a compiler no arithmetic to fuse or reorder.
        self._opaque_gradient = self._define(
            f"{name}_backward",
            f"Tensor?[] grads, Tensor[] results, bool[] needed, {arguments}",
            "Tensor[]",
            self._run_gradient,
            _fake_gradient,
        )
        self._recorded = self._function(forward=self._dispatch_and_save)
        # Function.apply prepares for torch.func, which plain tensors have no need of.
        direct = self._function(forward=self._run_and_save)
        self._record_directly = super(torch.autograd.Function, direct).apply  # type: ignore[misc]
        _LIBRARY.impl(name, self._record, "Autograd")
        # torch.func takes only a Function of this slower form, and only before autograd's turn.
        self._transformed = self._function(
            forward=lambda *given: self._dispatch(given[-1], given[:-1]),
            setup_context=self._save,
            vmap=self._vmap,
        )
        _LIBRARY.impl(name, self._transform, "FuncTorchDynamicLayerFrontMode")

    def apply(self, primitive: Primitive, *arrays: Tensor | None) -> Sequence[Tensor]:
        if torch.compiler.is_dynamo_compiling():
            return self._dispatch(primitive, arrays)
        records = False
        for x in arrays:
            if x is not None:
                if is_intercepted(x):
                    return self._dispatch(primitive, arrays)
                records = records or is_recorded(x)
        # These two skip the dispatcher, which takes several times as long as a small call.
        if records:
            return self._record_directly(*arrays, primitive)  # type: ignore[no-any-return]
        return leaves(primitive.run(*arrays))

    def describe(self, primitive: Primitive, *arrays: Tensor) -> Sequence[Tensor]:
        """Empty tensors like the results."""
        arguments = _without_symbols(primitive.arguments(*arrays))
        results = leaves(_core.infer(primitive.name, arguments, False, "int64", False))
        like = next(x for x in arrays[primitive.has_plan :] if x is not None)
        pairs = zip(primitive.each_extents(len(results), *arrays), results, strict=True)
        return [like.new_empty(shape, dtype=getattr(torch, each.dtype)) for shape, each in pairs]

    def _define(self, name: str, arguments: str, returns: str, kernel: Any, fake: Any) -> Any:
        # A replayed graph would ignore that a later call's handle stands for another plan.
        is_unsafe = self._kind.has_plan or self._kind.may_wait
        tags = [torch.Tag.pt2_compliant_tag, *([torch.Tag.cudagraph_unsafe] * is_unsafe)]
        _LIBRARY.define(f"{name}({arguments}) -> {returns}", tags=tags)
        _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
        operator = getattr(torch.ops.monofold, name).default
        torch.library.register_fake(operator, fake, lib=_LIBRARY)
        return operator

    def _function(self, **methods: Callable[..., Any]) -> Any:
        methods |= {"backward": self._backward, "jvp": self._refuse_tangents}
        members = {key: staticmethod(method) for key, method in methods.items()}
        function: Any = type(f"Monofold{self._kind.__name__}", (torch.autograd.Function,), members)
        function._backward_cls.apply = lambda ctx, *grads: self._backward(ctx, *grads)
        return function

    def _dispatch(self, primitive: Primitive, arrays: Sequence[Any]) -> tuple[Tensor, ...]:
        return self._schema.unpack(self._operator(*arrays, *self._schema.encode(primitive)))

    def _run_detached(self, *arguments: Any) -> Any:
        primitive, arrays = self._schema.decode(arguments)
        plain = [x if x is None else x.detach() for x in arrays]
        return self._schema.pack(leaves(primitive.run(*plain)))

    def _fake(self, *arguments: Any) -> Any:
        primitive, arrays = self._schema.decode(arguments)
        return self._schema.pack(self.describe(primitive, *arrays))

    def _record(self, *arguments: Any) -> Any:
        if not any(map(is_recorded, present(arguments[: self._schema.array_count]))):
            with torch._C._AutoDispatchBelowAutograd():
                return self._operator(*arguments)
        primitive, arrays = self._schema.decode(arguments)
        return self._schema.pack(self._recorded.apply(*arrays, primitive))

    def _transform(self, *arguments: Any) -> Any:
        interpreter = retrieve_current_functorch_interpreter()
        if interpreter.key() != TransformType.Functionalize:
            primitive, arrays = self._schema.decode(arguments)
            return self._schema.pack(self._transformed.apply(*arrays, primitive))
        # That transform takes no Function, and has nothing to change in one that mutates nothing.
        layer = FunctorchFunctionalizeAPI(interpreter)
        unwrapped = layer.unwrap_tensors(arguments)
        with layer.redispatch_to_next():
            return layer.wrap_tensors(self._operator(*unwrapped))

    def _run_and_save(self, ctx: Any, *given: Any) -> tuple[Tensor, ...]:
        results = tuple(leaves(given[-1].run(*given[:-1])))
        self._save(ctx, given, results)
        return results

    def _dispatch_and_save(self, ctx: Any, *given: Any) -> tuple[Tensor, ...]:
        with torch._C._AutoDispatchBelowAutograd():
            results = self._dispatch(given[-1], given[:-1])
        self._save(ctx, given, results)
        return results

    def _refuse_tangents(self, *_: Any) -> None:
        raise NotImplementedError(
            f"monofold's {self._kind.name} has gradients only in reverse mode"
        )

    def _vmap(self, info: Any, dims: Sequence[Any], *given: Any) -> Any:
        (*arrays, primitive), size = given, info.batch_size
        if batched := primitive.batched(size, dims[:-1], *arrays):
            return tuple(batched[0]), batched[1]
        if size == 0:
            raise ValueError(f"{primitive.name} cannot be mapped over an empty batch")
        pairs = list(zip(arrays, dims, strict=False))
        samples = (
            [x if dim is None else x.select(dim, i) for x, dim in pairs] for i in range(size)
        )
        each = [self.apply(primitive, *sample) for sample in samples]
        return tuple(torch.stack(parts) for parts in zip(*each, strict=True)), 0

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        *arrays, primitive = inputs
        ctx.primitive, ctx.unread = primitive, {}
        for i in primitive.unread(ctx.needs_input_grad, *arrays):
            if (x := arrays[i]) is not None:
                ctx.unread[i], arrays[i] = (x.shape, x.dtype, x.device), None
        if primitive.has_plan and torch._C._autograd._top_saved_tensors_default_hooks(True):
            ctx.handle = arrays[0]  # A hook may save a copy, which would not keep the plan alive.
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*arrays, *primitive.kept(output))

    def _backward(self, ctx: Any, *given: Tensor | None) -> tuple[Tensor | None, ...]:
        count, primitive = self._schema.array_count, ctx.primitive
        grads = [g if g is not None and is_inexact(g.dtype) else None for g in given]
        if not (arrived := present(grads)):
            return (None,) * (count + 1)
        saved, needed = list(ctx.saved_tensors), list(ctx.needs_input_grad[:count])
        for i, (shape, dtype, device) in ctx.unread.items():
            saved[i] = torch.empty_strided(shape, [0] * len(shape), dtype=dtype, device=device)
        rest, is_compiled = (saved[count:], needed, *saved[:count]), _is_compiled(arrived[0])

        def gradient(grads: Gradients) -> Any:
            if is_compiled:
                return self._opaque_gradient(grads, *rest, *self._schema.encode(primitive))
            return _only(needed, primitive.gradient(grads, *rest))

        is_exempt = not torch.compiler.is_dynamo_compiling() and is_strict()
        computed = iter(
            exempt(vectorized, gradient, grads) if is_exempt else vectorized(gradient, grads)
        )
        return *[next(computed) if wanted else None for wanted in needed], None

    def _run_gradient(self, grads: Gradients, results: Any, needed: Any, *arguments: Any) -> Any:
        primitive, arrays = self._schema.decode(arguments)
        with torch.no_grad():
            computed = _only(needed, primitive.gradient(grads, results, needed, *arrays))
        taken = {grad.untyped_storage().data_ptr() for grad in grads if grad is not None}
        return [_own(each, taken) for each in computed]


def _only(needed: Sequence[bool], values: Sequence[Any]) -> list[Any]:
    return [each for each, wanted in zip(values, needed, strict=False) if wanted]


def _fake_gradient(_: Any, __: Any, needed: Any, *arguments: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in _only(needed, arguments)]


def is_inexact(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def _is_compiled(grad: Tensor) -> bool:
    """Whether a backward pass is being traced, and will not itself be differentiated."""
    if torch.is_grad_enabled() or torch._C._are_functorch_transforms_active():
        return False
    return bool(torch.compiler.is_dynamo_compiling() or is_intercepted(grad))


def vectorized(function: Callable[[Gradients], Any], grads: Gradients) -> Any:
    """Hands the batch of `is_grads_batched`, which only PyTorch's own operators know, to vmap."""
    for batch in grads:
        if batch is not None and is_legacy_batchedtensor(batch):
            break
    else:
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
