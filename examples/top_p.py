"""Top-p sampling: draws from the likeliest tokens that together hold a share p of the probability.

A token depends only on its row and its uniform number, so a seed fixes it on every device.
"""

import monofold as mf
import numpy as np
from devices import CPU, find_gpu


def main() -> None:
    device = find_gpu() or CPU
    rng = np.random.default_rng(0)
    logits = 6 * rng.standard_normal((4, 50_257), dtype=np.float32)
    uniform = rng.random(4, dtype=np.float32)

    drawn = mf.sample(device.put(logits), device.put(uniform), top_p=0.9)

    print(f"Top-p sampling on {device.name}")
    for row, token, log_probability in zip(logits, *map(device.get, drawn), strict=True):
        rank = mf.sum(row > row[token])
        print(f"token {token}, of rank {rank} and log-probability {log_probability:.3f}")


if __name__ == "__main__":
    main()
