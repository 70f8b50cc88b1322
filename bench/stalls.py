"""What compiling costs a program whose shapes keep changing, from an empty cache."""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial

import monofold
import torch

from bench.tables import number, table

SHAPES = 200
STALL_SECONDS = 0.02
PAUSE_SECONDS = 2
MOST_POWER = 24  # of a matrix's elements


def drawn_calls(operator: str, dtype: torch.dtype, seed: int) -> list[Callable[[], object]]:
    draw = random.Random(seed)
    values = torch.rand(1 << MOST_POWER, device="cuda").to(dtype)
    options = {"k": 8} if operator == "top_k" else {}
    calls: list[Callable[[], object]] = []
    for _ in range(SHAPES):
        power = draw.uniform(10, MOST_POWER)
        rows = int(2 ** draw.uniform(3, power - 3))
        x = values[: rows * int(2**power / rows)].view(rows, -1)
        calls.append(partial(getattr(monofold, operator), x, axis=draw.randrange(2), **options))
    return calls


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(calls: Sequence[Callable[[], object]]) -> list[str]:
    os.environ["MONOFOLD_COMPILE"] = "background"
    first = [*map(seconds_of, calls)]
    time.sleep(PAUSE_SECONDS)
    second = sum(map(seconds_of, calls))
    os.environ["MONOFOLD_COMPILE"] = "wait"
    tuned = min(sum(map(seconds_of, calls)) for _ in range(2))
    stalls = sum(seconds > STALL_SECONDS for seconds in first)
    return [str(stalls), *(number(1e3 * seconds) for seconds in (sum(first), second, tuned))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.stalls", description=__doc__)
    parser.add_argument("operators", nargs="*", default=["sum", "cumsum", "softmax", "top_k"])
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["MONOFOLD_CACHE_DIR"] = cache
        os.environ["CUDA_CACHE_DISABLE"] = "1"  # the driver keeps compiled code too
        dtype = getattr(torch, arguments.dtype)
        rows = [
            [operator, *measure(drawn_calls(operator, dtype, arguments.seed))]
            for operator in arguments.operators
        ]
    passes = ["First pass, ms", f"{PAUSE_SECONDS} s later, ms", "All tuned, ms"]
    print(table([f"{SHAPES} shapes", "Stalls", *passes], rows))


if __name__ == "__main__":
    main()
