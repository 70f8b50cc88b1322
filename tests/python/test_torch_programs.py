"""A program that works outside `reproducible()` works inside it, with the same meaning."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import marks, tensors
from support.processes import run_program, run_python
from support.tensors import assert_same_tensors

torch = pytest.importorskip("torch")
from monofold.torch import NotReproducibleWarning, reproducible  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("error::monofold.torch.NotReproducibleWarning"),
    pytest.mark.filterwarnings("ignore:.*nested tensors", "ignore:.*torch.jit"),
]
outside = contextlib.nullcontext


def check_samples(backend, *arguments):
    pytest.importorskip("expecttest")
    *differences, counts = run_program(
        "torch_opinfo", backend.device, *arguments, timeout=1800
    ).splitlines()
    assert differences == []
    return json.loads(counts)


def test_pytorchs_samples_of_the_functions_that_are_replaced(backend):
    counts = check_samples(backend, "float32", "replaced" if marks.RUNS_SLOW else "some")
    assert len(counts) >= 25
    assert min(counts.values()) >= 3


@marks.slow
@marks.on("torch-cpu")
def test_pytorchs_samples_of_every_function_and_type(backend):
    assert check_samples(backend, "float32", "all")["forward"] > 2000
    assert check_samples(backend, "float16,bfloat16,float64,complex64,int32,bool")["forward"] > 300


def route(x):
    """As a mixture of experts does. PyTorch's logsumexp saves other tensors than monofold's."""
    weights = x.softmax(-1).topk(2).values
    weights /= weights.sum(-1, keepdim=True)
    return weights[:, 0] * x.logsumexp(-1)


class Recomputed(torch.autograd.Function):
    """A checkpoint as other libraries write it."""

    @staticmethod
    def forward(ctx, function, x):
        ctx.function, ctx.x = function, x.detach()
        return function(x)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            return None, *torch.autograd.grad(ctx.function(ctx.x.requires_grad_()), ctx.x, grad)


CHECKPOINTS = {
    "reentrant": lambda function, x: checkpoint(function, x, use_reentrant=True),
    "hooks": lambda function, x: checkpoint(function, x, use_reentrant=False),
    "nested": lambda function, x: CHECKPOINTS["reentrant"](
        lambda x: CHECKPOINTS["hooks"](function, x), x
    ),
    "own": Recomputed.apply,
}


@pytest.mark.parametrize("kind", CHECKPOINTS)
@pytest.mark.parametrize("forward", [reproducible, outside])
@pytest.mark.parametrize("backward", [reproducible, outside])
@pytest.mark.parametrize("on_a_thread", [False, True])
def test_a_checkpoint_runs_again_as_it_ran_first(backend, kind, forward, backward, on_a_thread):
    x, were_ours = tensors.random(backend, (4, 500), "float32").requires_grad_(), []

    def function(x):
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(id, id):
            node = torch.ones(1, requires_grad=True).sum().grad_fn
        were_ours.append("Monofold" in type(node).__name__)
        return route(x)

    def run_backward(y):
        with backward():
            y.backward(torch.ones_like(y))

    with forward():
        plain, y = route(x), CHECKPOINTS[kind](function, x)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(run_backward, y).result() if on_a_thread else run_backward(y)
    assert len(were_ours) > 1
    assert set(were_ours) == {forward is reproducible}
    assert_same_tensors(x.grad, torch.autograd.grad(plain, x, torch.ones_like(y))[0])
    assert torch.overrides._get_current_function_mode_stack() == []


def test_a_checkpoint_in_a_compiled_function(backend):
    x = tensors.random(backend, (4, 500), "float32").requires_grad_()
    compiled = torch.compile(CHECKPOINTS["hooks"], backend="aot_eager", fullgraph=True)

    def function(x):
        return x.softmax(-1).var(-1)

    with reproducible():
        actual, expected = compiled(function, x), function(x)
    assert_same_tensors(
        *(tensors.with_gradients(backend, lambda _, y=y: y, [x]) for y in (actual, expected))
    )


def test_a_checkpoint_from_before_the_first_block(backend):
    program = f"""
import torch, monofold as mf
from torch.utils.checkpoint import checkpoint
x, names = torch.ones(3, device="{backend.device}", requires_grad=True), []
def function(x):
    with torch.enable_grad():
        y = x.sum()
    names.append(y.grad_fn.name())
    return y.sin()
y = checkpoint(function, x, use_reentrant=False) + checkpoint(function, x, use_reentrant=True)
with mf.torch.reproducible():
    y.backward()
print(*names)
"""
    assert run_python("-c", program).split() == ["SumBackward0"] * 4


def encoder(backend, layer=nn.TransformerEncoderLayer):
    torch.manual_seed(0)
    model = nn.TransformerEncoder(layer(8, 2, 16, 0.0, batch_first=True), 2).to(backend.device)
    padding = torch.arange(5) >= torch.tensor([[5], [2], [3]])
    return model.eval(), tensors.random(backend, (3, 5, 8), "float32"), padding.to(backend.device)


@torch.no_grad()
def test_attention_keeps_its_fast_paths(backend):
    model, x, padding = encoder(backend)
    layer, nested = model.layers[0], torch.nested.as_nested_tensor([x[0], x[1, :2]])

    def results():
        return [
            model(x, src_key_padding_mask=padding),
            layer(x, src_key_padding_mask=padding),
            layer(nested).to_padded_tensor(0),
            layer.self_attn(nested, nested, nested)[0].to_padded_tensor(0),
            torch.jit.script(model)(x, src_key_padding_mask=padding),
        ]

    expected = results()
    assert not expected[0][padding].any()
    with pytest.warns(NotReproducibleWarning, match="layer_norm.* not dense"):
        torch.testing.assert_close(reproducible()(results)(), expected)


def test_the_block_holds_inside_those_modules(backend):
    names = []

    class Layer(nn.TransformerEncoderLayer):
        def forward(self, x, **masks):
            names.append(type(x.sum().grad_fn).__name__)
            return super().forward(x, **masks)

    model, x, padding = encoder(backend, Layer)
    with reproducible():
        model(x.requires_grad_(), src_key_padding_mask=padding)
    assert names == ["MonofoldReduceBackward"] * 2


@torch.no_grad()
def test_those_modules_still_compile_and_heed_other_modes(backend):
    model, x, padding = encoder(backend)
    with reproducible():
        compiled = torch.compile(model.layers[0], backend="eager", fullgraph=True)
        torch.testing.assert_close(compiled(x), model.layers[0](x), rtol=1e-3, atol=1e-3)
        with torch.overrides.BaseTorchFunctionMode():
            assert model(x, src_key_padding_mask=padding)[padding].any()


def test_what_functionalize_cannot_take_is_left_to_pytorch(backend):
    function = torch.func.functionalize(torch.func.grad(torch.sum))
    with pytest.warns(NotReproducibleWarning, match="functionalize"), reproducible():
        assert function(tensors.random(backend, 2)).tolist() == [1, 1]


def test_a_sum_in_a_vectorized_backward_pass_is_left_to_pytorch(backend):
    def function(x):
        y = x + 0
        y.register_hook(lambda grad: grad + reproducible()(torch.sum)(grad))
        return y

    x = tensors.random(backend, 2)
    with pytest.warns(NotReproducibleWarning, match="a batch"):
        jacobian = torch.autograd.functional.jacobian(function, x, vectorize=True)
    assert jacobian.tolist() == [[2, 1], [1, 2]]


def language_model(backend, name):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}
    if name != "gpt2":
        sizes |= {"intermediate_size": 24, "num_key_value_heads": 1}
    if name == "mixtral":
        sizes |= {"num_local_experts": 4, "output_router_logits": True}
    config = transformers.AutoConfig.for_model(name, use_cache=False, **sizes)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    return model.to(backend.device).train()


@pytest.mark.filterwarnings("ignore:.*gradient_checkpointing_enable")
@pytest.mark.parametrize("name", ["llama", "gpt2", "mixtral"])
@pytest.mark.parametrize("reentrant", [None, False, True])
def test_a_training_step_of_a_language_model(backend, name, reentrant):
    model = language_model(backend, name)
    if reentrant is not None:
        model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    tokens = (torch.arange(24, device=backend.device) * 7 % 50).view(2, 12)
    mask = torch.arange(12, device=backend.device) >= tensors.integers(backend, [[0], [3]])

    def step(forward, backward):
        model.zero_grad()
        torch.manual_seed(1)
        with forward():
            loss = model(tokens, attention_mask=mask.long(), labels=tokens).loss
        with backward():
            loss.backward()
        return [loss, *(each.grad for each in model.parameters())]

    expected = step(outside, outside)
    for blocks in (reproducible, reproducible), (reproducible, outside), (outside, reproducible):
        torch.testing.assert_close(step(*blocks), expected, rtol=1e-4, atol=1e-6)
    with reproducible():
        torch.optim.AdamW(model.parameters()).step()
    assert step(reproducible, reproducible)[0] < expected[0]
