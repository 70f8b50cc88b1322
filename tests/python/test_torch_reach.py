"""Inside `reproducible()`, no fold of PyTorch's escapes, however it is reached."""

import copy
import re
import warnings

import monofold as mf
import pytest
from support import marks, tensors
from support.tensors import assert_same_tensors, leaves

torch = pytest.importorskip("torch")
from monofold.torch import NotReproducibleWarning, reproducible  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

F, nn = torch.nn.functional, torch.nn

pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("error::monofold.torch.NotReproducibleWarning"),
]

# A call, and the one of monofold's whose bits it has. x is 6 x 700, w a row, and t a class a row.
SAME = {
    "x.std(1)": "mf.std(x, 1, ddof=1)",
    "torch.var_mean(x, 0)": "mf.var_mean(x, 0, ddof=1)",
    "torch.std_mean(x)": "mf.reduce((mf.ops.std(ddof=1), 'mean'), x)",
    "x.nansum(1)": "mf.nansum(x, 1)",
    "x.nanmean()": "mf.nanmean(x)",
    "(1 + x / 9).prod(1)": "mf.prod(1 + x / 9, 1)",
    "(1 + x / 9).cumprod(1)": "mf.cumprod(1 + x / 9, 1)",
    "x.logcumsumexp(1)": "mf.logcumsumexp(x, 1)",
    "x.norm()": "mf.vector_norm(x)",
    "torch.linalg.norm(x, 3, 1)": "mf.vector_norm(x, 1, ord=3)",
    "torch.dot(x[0], w)": "mf.vecdot(x[0], w)",
    "x[0] @ w": "mf.vecdot(x[0], w)",
    "torch.ops.aten.sum.dim_IntList(x, [1])": "mf.sum(x, 1)",
    "torch.ops.aten._log_softmax(x, 1, False)": "mf.log_softmax(x)",
    "F.cross_entropy(x, t, reduction='none')": "mf.cross_entropy(x, t)",
    "F.layer_norm(x, (700,), w, w)": "mf.layer_norm(x, w, w)",
    "F.rms_norm(x, (700,), w, 1e-6)": "mf.rms_norm(x, w)",
    "F.mse_loss(x, x.flip(0))": "mf.mean(F.mse_loss(x, x.flip(0), reduction='none'))",
}
OTHERS = re.split(
    r" \| |\n",
    """\
x * w + w | F.normalize(x) | F.cosine_similarity(x, w) | F.pairwise_distance(x, w)
torch.trace(x)
torch.trapezoid(x) | torch.linalg.vecdot(x, w) | torch.linalg.matrix_norm(x)
x.renorm(2, 0, 1) | x.repeat(2, 1) | x.cummax(1).values | x.take(t) | torch.dist(x, w)
torch.ops.aten.index(x, [None, t]) | F.huber_loss(x, x * 3)
torch.ops.aten.embedding(x.t(), t) | F.softmin(x, 1) | F.l1_loss(x, x.flip(0)) | F.nll_loss(x, t)
F.cross_entropy(x, t) | F.cross_entropy(x, t, w.detach(), label_smoothing=0.1)
F.cross_entropy(x, x.sigmoid()) | F.kl_div(x, x.sigmoid(), reduction='batchmean')
F.binary_cross_entropy_with_logits(x, x.sigmoid()) | F.multi_margin_loss(x, t) | F.prelu(x, w[:1])
F.group_norm(x, 7, w, w) | F.batch_norm(x, None, None, w, w, True) | F.instance_norm(x[None])
F.batch_norm(x, w.detach(), w.detach().abs(), w, w) | torch._weight_norm(x, w[:6, None], 0)
torch._foreach_norm([x, w]) | F.adaptive_avg_pool1d(x, 1) | F.linear(x.t(), x[:, :9].t(), w[:9])""",
)
FOLDS = re.compile(
    "sum|mean|var|std|prod|norm|dot|dist|trace|softmax|nll|entropy|_add|put|embedding_dense|pool"
)


class Escapes(TorchDispatchMode):
    """Notes each operator of PyTorch's that has folded floats."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        result, name = op(*args, **kwargs or {}), op.__name__
        first = leaves(result)[0]
        if op.namespace == "aten" and torch.is_tensor(first) and first.is_floating_point():
            is_loss = "loss" in name or "entropy" in name
            if first.ndim == 0 if is_loss else FOLDS.search(name):
                self.names.add(name)
        return result


def arrays(backend):
    return [tensors.random(backend, shape, "float32").requires_grad_() for shape in ((6, 700), 700)]


def function_of(backend, call):
    target = tensors.integers(backend, [5, 0, 699, 5, 3, 5])
    return eval(f"lambda x, w: {call}", {"torch": torch, "F": F, "mf": mf, "t": target})


def both_passes(backend, function):
    return tensors.with_gradients(backend, function, arrays(backend))


@pytest.mark.parametrize("call", SAME)
def test_the_bits_are_monofolds(backend, call):
    with reproducible():
        actual = both_passes(backend, function_of(backend, call))
    assert_same_tensors(actual, both_passes(backend, function_of(backend, SAME[call])))


@pytest.mark.parametrize("call", [*SAME, *OTHERS])
def test_nothing_escapes(backend, call):
    function = function_of(backend, call)
    with Escapes() as outside:
        expected = both_passes(backend, function)
    with reproducible(), Escapes() as inside:
        actual = both_passes(backend, function)
    assert inside.names == set()
    assert outside.names or "cummax" in call
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


def test_a_trainer_and_a_sampler_agree(backend):
    logits, target = 4 * tensors.random(backend, (30, 5003), "float32"), torch.arange(30) * 7
    target = target.to(backend.device)
    with reproducible():
        losses = F.cross_entropy(logits, target, reduction="none")
        alone = [row.log_softmax(0)[index] for row, index in zip(logits, target, strict=True)]
    assert_same_tensors(-losses, torch.stack(alone))


def test_a_broadcasts_gradient_and_its_clipping(backend):
    x, bias = (each.detach() for each in arrays(backend))
    bias.requires_grad_()
    with reproducible():
        (x.t()[:, :, None] + bias).backward(x.t()[:, :, None].expand(700, 6, 700))
        assert_same_tensors(bias.grad, mf.sum(x.t()).expand(700))
        for foreach in True, False:
            norm = mf.vector_norm(bias.grad)
            assert_same_tensors(nn.utils.clip_grad_norm_([bias], 1e9, foreach=foreach), norm)


def small_model(backend):
    torch.manual_seed(0)
    layers = nn.LayerNorm(700), nn.BatchNorm1d(700), nn.RMSNorm(700), nn.LogSoftmax(1)
    return nn.Sequential(*layers).to(backend.device)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("form", ["exported", "decomposed", "compiled"])
def test_a_module_in_another_form(backend, form):
    model, x = small_model(backend), arrays(backend)[0].detach()
    if form == "compiled":
        other = torch.compile(copy.deepcopy(model), backend="aot_eager", fullgraph=True)
    else:
        model = model[:1] + model[3:] if form == "decomposed" else model
        program = torch.export.export(copy.deepcopy(model), (x,))
        other = (program.run_decompositions() if form == "decomposed" else program).module()
    with reproducible():
        assert_same_tensors(other(x), model(x))
    assert_same_tensors(*([*each.buffers()] for each in (other, model)))


def test_running_statistics_are_pytorchs(backend):
    x, ours, theirs = arrays(backend)[0], small_model(backend), small_model(backend)
    with reproducible():
        (ours(x) + ours(x[:3]).mean()).sum().backward()
    (theirs(x) + theirs(x[:3]).mean()).sum().backward()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_operators_that_dispatch_in_python_run_in_a_backward_pass(backend):
    x = arrays(backend)[0]
    with reproducible():
        branches = lambda x: (x.sin(),), lambda x: (x.cos(),)
        torch.ops.higher_order.cond(x.sum() > 0, *branches, (x,))[0].sum().backward()
    torch.testing.assert_close(x.grad, x.cos() if x.sum() > 0 else -x.sin())


def test_what_monofold_cannot_do_warns_at_the_callers_line(backend):
    x = arrays(backend)[0]
    with pytest.warns(NotReproducibleWarning, match="_pdist_forward") as caught, reproducible():
        F.pdist(x)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "call",
    [
        "F.multilabel_margin_loss(x[:1, :4], t.new_tensor([[1, -1, -1, -1]]))",
        "F.multi_margin_loss(x[0], t[0], reduction='none')",
        "x.bfloat16().renorm(2, 0, 1).float()",
        "x.view(2, 3, 7, 100).permute(0, 3, 1, 2)[[0, 1, 1]].permute(0, 2, 3, 1).view(3, -1)",
        "F.rms_norm(x.view(2, 3, 7, 100).permute(0, 3, 1, 2), (7,)).permute(0, 2, 3, 1).view(-1)",
        "torch.autograd.grad(x.mean(0).square().sum(), x, create_graph=True)[0].view(-1)",
        "torch.jit.trace(torch.nn.BatchNorm1d(700).to(x.device), x, check_trace=False)(x[:4])",
    ],
)
def test_what_works_outside(backend, call):
    with warnings.catch_warnings(action="ignore"):
        expected = both_passes(backend, function_of(backend, call))
        with reproducible():
            actual = both_passes(backend, function_of(backend, call))
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=1e-3)


def test_a_compiled_batch_norm_takes_another_batch(backend):
    model, x = small_model(backend), arrays(backend)[0]
    compiled = torch.compile(copy.deepcopy(model), backend="aot_eager", dynamic=True)
    with reproducible():
        for rows in 6, 5:
            assert_same_tensors(compiled(x[:rows]), model(x[:rows]))
