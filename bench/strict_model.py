"""`python -m bench.strict_model` times a Llama of SmolLM2-135M's shape, strict and plain.

It needs `transformers`. On a GPU, a decoding step is the replay of a CUDA graph.
"""

import argparse
import contextlib
import statistics
from collections.abc import Callable
from typing import Any

import torch
import transformers
from monofold._bench.timing import Call, Timer
from monofold.torch import reproducible

from bench.tables import number, table
from bench.timing import GPU, captured

IS_GPU = torch.cuda.is_available()
DEVICE, BATCH = ("cuda", (8, 512)) if IS_GPU else ("cpu", (2, 128))
CONTEXT = 256
SHAPE = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49_152,
    "tie_word_embeddings": True,
}

Step = Callable[[], Any]


def training(model: Any) -> Step:
    tokens = torch.randint(SHAPE["vocab_size"], BATCH, device=DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

    def step() -> None:
        model(tokens, labels=tokens, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()

    return step


def prefill(model: Any) -> Step:
    tokens = torch.randint(SHAPE["vocab_size"], BATCH, device=DEVICE)
    return torch.no_grad()(lambda: model(tokens, use_cache=False).logits)  # type: ignore[no-any-return]


def decoding(model: Any) -> Step:
    tokens = torch.randint(SHAPE["vocab_size"], (1, CONTEXT), device=DEVICE)
    with torch.no_grad():
        cache = model(tokens).past_key_values

    def step() -> Any:
        with torch.no_grad():
            logits = model(tokens[:, :1], past_key_values=cache).logits
        cache.crop(-1)
        return logits

    return step


def measure(prepare: Callable[[Any], Step], model: Any) -> list[float]:
    step, calls, timer = prepare(model), {}, GPU if IS_GPU else Timer()
    for block in reproducible(strict=True), contextlib.nullcontext():

        def run(block: Any = block) -> Any:
            with block:
                return step()

        timer.run(Call(run), 2)
        calls[block] = captured(Call(run)) if IS_GPU and prepare is decoding else Call(run)
    return [1e3 * statistics.median(each) for each in timer.in_turns(calls, turns=3).values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", nargs="+", default=["float32", "bfloat16"])
    lines = []
    if IS_GPU:
        torch.cuda.set_stream(torch.cuda.Stream())
    for dtype in parser.parse_args().dtype:
        torch.manual_seed(0)
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SHAPE))
        model.to(DEVICE, getattr(torch, dtype))
        for prepare in prefill, decoding, training:
            ours, theirs = measure(prepare, model)
            lines.append(
                [prepare.__name__, dtype, number(ours), number(theirs), f"{ours / theirs:.2f}"]
            )
    device = torch.cuda.get_device_name() if IS_GPU else f"{torch.get_num_threads()} threads"
    print(f"Milliseconds on {device}, PyTorch {torch.__version__}, in batches of {BATCH} tokens\n")
    print(table(["Step", "Type", "Strict", "Plain", "Ratio"], lines))


if __name__ == "__main__":
    main()
