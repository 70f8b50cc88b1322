"""Unchanged models have the same bits in any batch, on any device and on any number of threads."""

import contextlib
import copy

import monofold as mf
import numpy as np
import pytest
from support import marks
from support.tensors import assert_same_tensors

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
from monofold.torch import reproducible  # noqa: E402

pytestmark = [
    marks.on("torch-cpu", "torch-cuda"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]

SIZES = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 90}
GROUPED = {"intermediate_size": 72, "num_key_value_heads": 2}
SMALL = {
    "llama": GROUPED,
    "gpt2": {},
    "mistral": GROUPED | {"sliding_window": 9},
    "mixtral": GROUPED | {"num_local_experts": 4, "output_router_logits": True},
}
REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]


def small_model(name):
    config = transformers.AutoConfig.for_model(name, **SIZES, **SMALL[name])
    model, rng = transformers.AutoModelForCausalLM.from_config(config), np.random.default_rng(0)
    for weight in model.parameters():
        weight.data.copy_(torch.from_numpy(rng.normal(weight.ndim == 1, 0.1, weight.shape)))
    return model.eval()


def padded_batch(device):
    tokens = torch.from_numpy(np.random.default_rng(1).integers(1, 90, (3, 45))).to(device)
    mask = (torch.arange(45) >= torch.tensor([[0], [7], [40]])).to(tokens)
    return {
        "input_ids": tokens,
        "attention_mask": mask,
        "position_ids": (mask.cumsum(-1) - 1).relu(),
    }


@pytest.mark.parametrize("name", [*SMALL, *(pytest.param(each, marks=marks.slow) for each in REAL)])
@torch.no_grad()
def test_a_token_alone_in_a_padded_batch_and_in_decoding(backend, name):
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(name, dtype=torch.float32) if name in REAL else small_model(name)
    row = padded_batch("cpu")["input_ids"][1:2, 7:]
    plain = model(row).logits.log_softmax(-1)
    with reproducible(strict=True):
        expected = model(row).logits.log_softmax(-1)
        model, row = model.to(backend.device), row.to(backend.device)
        assert_same_tensors(
            model(**padded_batch(row.device)).logits[1:2, 7:].log_softmax(-1), expected
        )
        steps, cache = [], None
        for part in row.split([30, 6, 1, 1], 1):
            output = model(part, past_key_values=cache, use_cache=True)
            steps, cache = [*steps, output.logits.log_softmax(-1)], output.past_key_values
        assert_same_tensors(torch.cat(steps, 1), expected)
    torch.testing.assert_close(expected, plain, rtol=1e-3, atol=1e-3)


@marks.slow
@pytest.mark.parametrize("dtype", ["float16", "float32"])
@torch.no_grad()
def test_a_real_encoder(backend, dtype):
    model = transformers.AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", dtype=dtype
    )
    batch = padded_batch(backend.device)
    with reproducible(strict=True):
        expected = model(batch["input_ids"][1:2, 7:].cpu()).last_hidden_state
        assert_same_tensors(model.to(backend.device)(**batch).last_hidden_state[1:2, 7:], expected)


@contextlib.contextmanager
def threads(count):
    before = torch.get_num_threads(), mf.get_num_threads()
    torch.set_num_threads(count), mf.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before[0]), mf.set_num_threads(before[1])


@pytest.mark.parametrize("name", ["llama", "mixtral"])
def test_training_ends_in_the_same_weights(backend, tune, name):
    tune(cpu_task_length=512)
    first = small_model(name).train()

    def trained(device):
        model, batch, losses = copy.deepcopy(first).to(device), padded_batch(device), []
        optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
        for _ in range(20 if marks.RUNS_SLOW or backend.device != "cpu" else 3):
            losses.append(model(**batch, labels=batch["input_ids"]).loss)
            optimizer.zero_grad()
            losses[-1].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        return torch.stack(losses).cpu(), [*model.parameters()]

    with threads(1), reproducible(strict=True):
        expected = trained("cpu")
    with threads(2), reproducible(strict=True):
        assert_same_tensors(trained(backend.device), expected)
    assert expected[0][-1] < expected[0][0]
    torch.testing.assert_close(expected[0], trained("cpu")[0], rtol=1e-3, atol=0)
