"""Prints a hash of a language model's log-probabilities, which is the same on every device.

The text runs alone and in a left-padded batch, with plain PyTorch and in strict mode.
"""

import argparse
import contextlib
import hashlib
from typing import Any

import torch
from monofold.torch import reproducible
from transformers import AutoModelForCausalLM, AutoTokenizer

TEXT = "The lighthouse keeper climbed the stairs every evening and counted the ships."


def hash_of_first_row(model: Any, rows: list[list[int]]) -> str:
    length = max(map(len, rows))
    tokens = torch.tensor([[0] * (length - len(row)) + row for row in rows], device=model.device)
    mask = torch.tensor([[0] * (length - len(row)) + [1] * len(row) for row in rows]).to(tokens)
    positions = (mask.cumsum(-1) - 1).clamp(min=0)
    logits = model(tokens, attention_mask=mask, position_ids=positions).logits
    own = logits[0, -len(rows[0]) :].log_softmax(-1)
    return hashlib.sha256(own.cpu().numpy().tobytes()).hexdigest()[:16]


@torch.no_grad()  # type: ignore[untyped-decorator]
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", default="distilbert/distilgpt2", help="a name or folder"
    )
    name = parser.parse_args().model
    row = AutoTokenizer.from_pretrained(name)(TEXT).input_ids
    # Loading may compute buffers, such as a rotary embedding's frequencies.
    with reproducible(strict=True):
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    print("          device  alone             in a batch")
    for label, block in (
        ("PyTorch", contextlib.nullcontext()),
        ("strict", reproducible(strict=True)),
    ):
        for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
            model.to(device)
            with block:
                hashes = [
                    hash_of_first_row(model, rows) for rows in ([row], [row, row * 3, row[:2]])
                ]
            print(f"{label:8}  {device:6}", *hashes, sep="  ")


if __name__ == "__main__":
    main()
