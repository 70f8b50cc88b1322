"""What PyTorch allows of a layer, it allows inside `reproducible()` too."""

import contextlib
import warnings

import pytest
from support import marks, tensors

torch = pytest.importorskip("torch")
from monofold.torch import reproducible  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("ignore:.*torch.jit"),
]

# Of a batch x 4 x 6 array, a batch of indices under 4, and a weight of 4.
CALLS = {
    "batch_norm": lambda x, i, w: functional.batch_norm(x, None, None, w, w * 2, training=True),
    "batch_norm in use": lambda x, i, w: functional.batch_norm(x, *[w.detach().exp()] * 2, w),
    "group_norm": lambda x, i, w: functional.group_norm(x, 2, w, w * 2),
    "instance_norm": lambda x, i, w: functional.instance_norm(x, weight=w),
    "layer_norm": lambda x, i, w: functional.layer_norm(x.mT, (4,), w),
    "rms_norm": lambda x, i, w: functional.rms_norm(x.mT, (4,), w),
    "plain rms_norm": lambda x, i, w: functional.rms_norm(x, (4, 6)),
    "normalize": lambda x, i, w: functional.normalize(x),
    "cosine_similarity": lambda x, i, w: functional.cosine_similarity(x, w[:, None]),
    "cross_entropy": lambda x, i, w: functional.cross_entropy(x[..., 0], i),
    "nll_loss": lambda x, i, w: functional.nll_loss(x[..., 0], i, w.detach().exp()),
    "multi_margin_loss": lambda x, i, w: functional.multi_margin_loss(x[..., 0].float(), i),
    "mse_loss": lambda x, i, w: functional.mse_loss(x, x.flip(1)),
    "l1_loss": lambda x, i, w: functional.l1_loss(x, x.flip(1), weight=x.detach().abs()),
    "embedding": lambda x, i, w: functional.embedding(i, w[:, None] * w),
    "indexing": lambda x, i, w: (x * w[0])[torch.arange(x.shape[0], device=x.device), i],
    "index_select": lambda x, i, w: (x * w[0]).index_select(0, i % 2),
    "gather": lambda x, i, w: (x[..., 0] * w).gather(1, i[:, None].repeat(1, 3)),
    "index_add": lambda x, i, w: w.index_add(0, i, x[:, 0, 0]),
    "index_add_": lambda x, i, w: w.repeat(50).index_add_(0, i, x[:, 0, 0]),
    "index_put": lambda x, i, w: x.index_put((i % 2,), w[:, None], accumulate=True),
    "scatter_add": lambda x, i, w: x[:, 0].scatter_add(1, i[:, None].repeat(1, 3), x[:, 1]),
    "scatter_reduce": lambda x, i, w: w.scatter_reduce(0, i, x[:, 0, 0], "amax"),
    "dot": lambda x, i, w: x[0, :, 0].dot(w),
    "topk": lambda x, i, w: x.topk(6, 2).values,
    "norm": lambda x, i, w: x.norm(dim=0),
    "var_mean": lambda x, i, w: torch.stack(torch.var_mean(x, 0)),
}
ALONG = "sum mean nanmean prod std logsumexp cumsum cumprod logcumsumexp softmax log_softmax"
CALLS |= {name: lambda x, i, w, name=name: getattr(x, name)(0) for name in ALONG.split()}
each_call = pytest.mark.parametrize("name", CALLS)


class Layer(nn.Module):
    def __init__(self, backend, name, dtype="float32"):
        super().__init__()
        self.call, self.weight = CALLS[name], nn.Parameter(tensors.random(backend, 4, dtype))

    def forward(self, x, i):
        return self.call(x, i, self.weight)


def batch(backend, size, dtype="float32"):
    return tensors.random(backend, (size, 4, 6), dtype), torch.arange(size).to(backend.device) % 3


@each_call
def test_export_for_any_batch(backend, name):
    # PyTorch itself holds that one to the batches which cuDNN takes.
    extent = torch.export.Dim("batch", max=880_801 if name == "batch_norm" else None)
    layer, shapes = Layer(backend, name), [{0: extent}] * 2

    def results():
        program = torch.export.export(layer, batch(backend, 5), dynamic_shapes=shapes).module()
        return [program(*batch(backend, size)) for size in (2, 4, 6)]

    torch.testing.assert_close(reproducible()(results)(), results(), rtol=1e-4, atol=1e-4)


@each_call
def test_jit_trace(backend, name):
    """Its check traces again, without gradients."""
    layer = Layer(backend, name)
    with reproducible(), warnings.catch_warnings(action="ignore"):
        program = torch.jit.trace(layer, batch(backend, 5))
    torch.testing.assert_close(program(*batch(backend, 7)), layer(*batch(backend, 7)))


@each_call
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_edit_before_the_backward_pass(backend, name, dtype):
    layer, (x, i) = Layer(backend, name, dtype), batch(backend, 5, dtype)

    def gradient(block, edited):
        with block():
            arrays = {"x": x.requires_grad_() * 1, "i": i.clone(), "w": layer.weight * 1}
            arrays["result"] = layer.call(**arrays)
            arrays[edited].add_(1)
            return torch.autograd.grad(arrays["result"].sum(), (x, layer.weight), allow_unused=True)

    for edited in "x", "i", "w", "result":
        try:
            expected = gradient(contextlib.nullcontext, edited)
        except RuntimeError:
            continue
        tolerance = 1e-3 if dtype == "float32" else 0.25
        torch.testing.assert_close(
            gradient(reproducible, edited), expected, rtol=tolerance, atol=tolerance
        )


@pytest.mark.filterwarnings("ignore:.*chain_matmul")
def test_arguments_that_pytorch_keeps_from_a_mode(backend):
    x, weight = (torch.tensor([each], device=backend.device) for each in ([1.0, 3.0], [1.0, 0.0]))
    out = torch.zeros(1, 1, device=backend.device)
    with reproducible(), reproducible():
        assert functional.l1_loss(x, 0 * x, weight=weight) == 1
        assert nn.L1Loss()(x, 0 * x) == 2
        torch.chain_matmul(x, x.T, out=out)
        with pytest.raises(RuntimeError, match="unique"):
            torch.ones(1, 1, 1).dim_order(ambiguity_check=True)
    assert out == 10
