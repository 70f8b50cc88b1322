"""Runs PyTorch's own samples of its functions with and without `reproducible()`.

Arguments: the device, the types with commas between, and "all" for every function that PyTorch has
samples of. It prints each difference, and then how often each use was compared. Importing the
samples changes settings of PyTorch and Hypothesis, and so this is a process of its own.
"""

import collections
import itertools
import json
import sys
import warnings

import torch
from monofold.torch import NotReproducibleWarning, reproducible
from torch.autograd import forward_ad
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._pytree import tree_leaves, tree_map_only

REPLACED = ("sum", "mean", "var", "cumsum", "logsumexp", "softmax", "log_softmax", "topk")
REPLACED += ("index_add", "scatter_add", "scatter_reduce", "index_reduce", "index_put", "gather")
REPLACED += ("index_select", "__getitem__", "nn.functional.embedding", "bincount")
REPLACED += (
    "_segment_reduce",
    "nansum",
    "nanmean",
    "prod",
    "std",
    "var_mean",
    "std_mean",
    "cumprod",
)
REPLACED += ("logcumsumexp", "norm", "linalg.vector_norm", "dot", "vdot", "trace", "put", "renorm")
REPLACED += ("native_layer_norm", "native_batch_norm", "_native_batch_norm_legit")
LAYERS = """layer_norm rms_norm group_norm batch_norm instance_norm normalize cosine_similarity
cross_entropy nll_loss mse_loss smooth_l1_loss huber_loss soft_margin_loss binary_cross_entropy
binary_cross_entropy_with_logits multi_margin_loss"""
REPLACED += tuple(f"nn.functional.{name}" for name in LAYERS.split())
UNWRITTEN = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty")
UNWRITTEN += ("new_empty_strided", "resize_", "resize_as_")


class Subclass(torch.Tensor):
    pass


def floats(results):
    return [y for y in tree_leaves(results) if torch.is_tensor(y) and y.requires_grad]


def weights(y):
    return torch.arange(y.numel(), device=y.device).view(y.shape).remainder(5).to(y.dtype) - 1


def backward(f, x, edit=None):
    x.requires_grad_()
    copy = x.clone()
    results = floats(f(copy))
    if edit:
        edit(copy, results[0])
    return torch.autograd.grad(results, x, [*map(weights, results)])


def second_order(f, x):
    (y,) = floats(f(x.requires_grad_()))
    grad = weights(y).requires_grad_()
    (first,) = torch.autograd.grad(y, x, grad, create_graph=True)
    return torch.autograd.grad(first, (x, grad), weights(first), materialize_grads=True)


def into_out(f, x, like):
    out = tree_map_only(torch.Tensor, like, f(x))
    return f(x, out=out if torch.is_tensor(out) else tuple(out)), out


def tangent(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(tree_leaves(f(forward_ad.make_dual(x, weights(x))))[0])


def autocast(f, x):
    with torch.autocast(x.device.type, torch.bfloat16):
        return f(x)


def first(f):
    return lambda x: tree_leaves(f(x))[0]


def in_place(f, x):
    return f(x, variant="inplace_variant"), x


def inference(f, x):
    with torch.inference_mode():
        return f(x)


def named(f, x):
    y = first(f)(x.refine_names(*"abcdefgh"[: x.ndim]))
    return y.rename(None), [ord(name or "_") for name in y.names]


def jacobian(f, x, **options):
    return torch.autograd.functional.jacobian(first(f), x, vectorize=True, **options)


def pair(x):
    return torch.stack([x, x.flip(-1) if x.ndim else x])


BASIC = {"forward": lambda f, x: f(x), "backward": backward}
# monofold takes these. It may leave the others to PyTorch.
TAKEN = BASIC | {
    "method": lambda f, x: f(x, variant="method_variant"),
    "second order": second_order,
    "edited input": lambda f, x: backward(f, x, lambda x, y: x.mul_(2)),
    "edited result": lambda f, x: backward(f, x, lambda x, y: y.mul_(2)),
    "out": lambda f, x: into_out(f, x, torch.empty_like),
    "empty out": lambda f, x: into_out(f, x, lambda y: y.new_empty(0)),
    "in place": in_place,
    "backward in place": lambda f, x: backward(lambda x: in_place(f, x)[1], x),
    "vmap": lambda f, x: torch.vmap(f)(pair(x)),
    "vmap in place": lambda f, x: torch.vmap(lambda x: in_place(f, x))(pair(x)),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "functionalize in place": lambda f, x: (torch.func.functionalize(in_place)(f, x), x),
    "vmap of functionalize": lambda f, x: torch.vmap(torch.func.functionalize(f))(pair(x)),
    "jacobian": jacobian,
    "jacrev": lambda f, x: torch.func.jacrev(first(f))(x),
    "autocast": autocast,
    "inference": inference,
}
USES = TAKEN | {
    "functionalize of vmap": lambda f, x: torch.func.functionalize(torch.vmap(f))(pair(x)),
    "forward-mode jacobian": lambda f, x: jacobian(f, x, strategy="forward-mode"),
    "tangent": tangent,
    "names": named,
    "meta": lambda f, x: f(x.to("meta")),
    "subclass": lambda f, x: f(x.as_subclass(Subclass)),
    "wrapper": lambda f, x: [(y.a, y.b) for y in tree_leaves(f(TwoTensor(x, x.clone())))],
}


def outcome(use, op, sample):
    def function(x, variant="op", **more):
        return getattr(op, variant)(x, *args, **sample.kwargs, **more)

    x, args = tree_map_only(torch.Tensor, torch.clone, (sample.input, sample.args))
    torch.manual_seed(0)
    return tree_leaves(use(function, x))


def compare(actual, expected, dtype):
    # PyTorch rounds every step of a 16-bit gradient, and the samples go up to 9.
    tolerance = 0.25 if dtype.itemsize == 2 else 1e-3
    for got, wanted in zip(actual, expected, strict=True):
        assert type(got) is type(wanted)
        if torch.is_tensor(got):
            assert got.requires_grad == wanted.requires_grad
            torch.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            assert got == wanted or got != got


def samples(op, device, dtype, most, step):
    torch.manual_seed(0)
    step *= 7 if op.name == "_segment_reduce" else 1  # which has hundreds
    for sample in itertools.islice(op.sample_inputs(device, dtype), 0, most, step):
        if op.name == "topk":  # PyTorch leaves the order of ties open.
            x = sample.input
            sample.input = torch.randperm(x.numel(), device=device).view(x.shape).to(dtype)
            if len(sample.input.unique()) < x.numel() or sample.args[3:] == (False,):
                continue
        if "-0.5" in map(str, (*sample.args, sample.kwargs.get("eps"))) and "_norm" in op.name:
            continue  # A negative eps is left to PyTorch.
        yield sample


def is_wrong_in_pytorch(op, label, sample):
    """Its second derivatives ignore an embedding's scale, are NaN for the std of nothing, and
    cancel in logcumsumexp and in a 16-bit product.
    """
    x = sample.input
    cancels = x.itemsize == 2 and "prod" in map(str, (op.name[-4:], *sample.args[3:]))
    cancels |= op.name == "logcumsumexp" and x.itemsize < 8
    is_odd = "scale_grad_by_freq" in sample.kwargs or (op.name == "std" and x.numel() == 0)
    return label == "second order" and (cancels or is_odd)


def main(device, types, which="replaced"):
    counts, step = collections.Counter(), 3 if which == "some" else 1
    warnings.simplefilter("ignore")
    for op, name in itertools.product(op_db, types.split(",")):
        dtype, is_replaced = getattr(torch, name), op.name in REPLACED
        is_wanted = is_replaced or (which == "all" and op.name not in UNWRITTEN)
        if not is_wanted or not op.supports_dtype(dtype, device):
            continue
        for sample in samples(op, device, dtype, None if is_replaced else 8, step):
            uses = BASIC if not is_replaced else USES
            may_decline = any(map(sample.kwargs.get, ("sparse", "unsafe", "max_norm")))
            for label, use in uses.items():
                if is_replaced and is_wrong_in_pytorch(op, label, sample):
                    continue
                try:
                    expected = outcome(use, op, sample)
                except Exception:
                    continue  # Only what works without the block has to work in it.
                counts[label] += 1
                is_taken = is_replaced and label in TAKEN and not may_decline
                try:
                    with warnings.catch_warnings(), reproducible():
                        if is_taken and dtype.is_floating_point:
                            warnings.simplefilter("error", NotReproducibleWarning)
                        actual = outcome(use, op, sample)
                    compare(actual, expected, dtype)
                except Exception as error:
                    print(op.name, name, label, sample.summary(), repr(error)[:300])
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
