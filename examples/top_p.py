"""Top-p sampling: draws from the likeliest tokens that together hold a share p of the probability.

The running sum never decreases and has the same bits on every device, so a seed fixes the tokens.
"""

from typing import Any

import monofold as mf
import numpy as np
from devices import CPU, find_gpu

CANDIDATES = 256


def sample(logits: Any, p: float, uniform: Any) -> tuple[Any, Any]:
    """Each row's candidates, the likeliest first, and the rank of the one that is drawn."""
    probabilities, tokens = mf.top_k(mf.softmax(logits, axis=-1), CANDIDATES)
    in_nucleus = mf.cumsum(probabilities, axis=-1, exclusive=True) < p
    running = mf.cumsum(probabilities * in_nucleus, axis=-1)
    return tokens, mf.sum(running <= uniform * running[:, -1:], axis=-1)


def main() -> None:
    device = find_gpu() or CPU
    rng = np.random.default_rng(0)
    logits = 6 * rng.standard_normal((4, 50_257), dtype=np.float32)
    uniform = rng.random((4, 1), dtype=np.float32)

    tokens, ranks = map(device.get, sample(device.put(logits), 0.9, device.put(uniform)))

    print(f"Top-p sampling on {device.name}")
    for candidates, rank in zip(tokens, ranks, strict=True):
        print(f"token {candidates[rank]}, of rank {rank}")


if __name__ == "__main__":
    main()
