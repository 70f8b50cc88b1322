"""A language model's log-probabilities and top-p cut-offs, in any batch and on any device.

`measure` is plain PyTorch. This counts the rows whose bits differ from those of one batch on the
CPU, with and without `reproducible()`. The logits are computed once, since the model's matrix
products are PyTorch's and may themselves vary.
"""

import argparse
import contextlib
from pathlib import Path

import numpy as np
import torch
from monofold.torch import reproducible
from torch import Tensor

P = 0.9
TEXT = (
    "The lighthouse keeper climbed the stairs every evening, counted the ships on the horizon, "
    "and wrote the total in a book that nobody else had ever read."
)


def measure(logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each row's log-probabilities, running probabilities, and how many tokens top-p keeps."""
    running = logits.softmax(-1).sort(descending=True).values.cumsum(-1)
    return logits.log_softmax(-1), running, (running < P).sum(-1) + 1


def changed_rows(logits: Tensor, device: str, batch: int) -> list[int]:
    batches = [measure(part) for part in logits.to(device).split(batch)]
    results = [torch.cat(parts).cpu() for parts in zip(*batches, strict=True)]
    pairs = zip(results, measure(logits), strict=True)
    return [int((a != b).reshape(len(logits), -1).any(1).sum()) for a, b in pairs]


def logits_of(source: str) -> Tensor:
    if Path(source).suffix == ".npy":
        return torch.from_numpy(np.load(source))
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokens = AutoTokenizer.from_pretrained(source)(TEXT, return_tensors="pt")
    with torch.no_grad():
        return AutoModelForCausalLM.from_pretrained(source)(**tokens).logits[0]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "source",
        nargs="?",
        default="distilbert/distilgpt2",
        help="a model's name or folder, which needs transformers, or a .npy file of logits",
    )
    logits = logits_of(parser.parse_args(arguments).source)
    rows, tokens = logits.shape
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]

    print(f"Rows that change, of {rows} with {tokens} tokens each")
    print("          device  batch  log-probabilities  running sum  cut-off")
    for name, mode in ("PyTorch", contextlib.nullcontext()), ("monofold", reproducible()):
        for device in devices:
            for batch in 1, 3, rows:
                with mode:
                    logs, sums, cuts = changed_rows(logits, device, batch)
                print(f"{name:8}  {device:6}  {batch:5}  {logs:17}  {sums:11}  {cuts:7}")
    with reproducible():
        print("Top-p keeps", *measure(logits)[2].tolist())


if __name__ == "__main__":
    main()
