"""Top-p sampling: draws from the likeliest tokens that together hold a share p of the probability.

The running sum never decreases and has the same bits on every device, so a seed fixes the tokens.
"""

import sys
from typing import Any

import monofold as mf
import numpy as np
from devices import CPU, find_gpu

# The most that one call of top_k gives. A language model's nucleus is often larger.
MOST_K = 4096


def likeliest(probabilities: Any, p: float) -> tuple[Any, Any]:
    """Probabilities and tokens, the likeliest first: enough to hold the share p of every row."""
    xp = sys.modules[type(probabilities).__module__.partition(".")[0]]  # NumPy, CuPy or PyTorch
    rows, count = probabilities.shape
    rest, values, tokens = probabilities + 0, [], []
    for taken in range(0, count, MOST_K):
        best = mf.top_k(rest, min(MOST_K, count - taken))
        values.append(best.values)
        tokens.append(best.indices)
        if mf.all(mf.sum(xp.hstack(values), axis=-1) >= p):
            break
        rest[xp.arange(rows)[:, None], best.indices] = -1
    return xp.hstack(values), xp.hstack(tokens)


def sample(logits: Any, p: float, uniform: Any) -> tuple[Any, Any]:
    """Each row's candidates, the likeliest first, and the rank of the one that is drawn."""
    probabilities, tokens = likeliest(mf.softmax(logits, axis=-1), p)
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
