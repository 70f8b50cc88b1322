"""How time and memory grow from 2^28 elements, the benchmark's size, to ten times as many.

Run `python -m bench.growth`. It needs a GPU with 48 GiB free.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import monofold as mf
import torch
from monofold import _core
from monofold._bench.timing import Call
from torch import Tensor

from bench.timing import GPU

ELEMENTS = 1 << 28
FACTOR = 10
RUNS = 5

# From float32 values to a call that is ready to run.
Prepare = Callable[[Tensor], Callable[[], Any]]


def dense(function: Callable[..., Any], *shape: int, **options: Any) -> Prepare:
    return lambda x: functools.partial(function, x.view(shape), **options)


def offsets_of(x: Tensor) -> Tensor:
    """Rows of 1, 15, 240 and 3840 elements in turn."""
    starts = torch.arange(0, len(x) + 1, 4096, device=x.device)
    return (starts[:, None] + torch.tensor([0, 1, 16, 256], device=x.device)).ravel()[:-3]


def segmented(function: Callable[..., Any]) -> Prepare:
    return lambda x: functools.partial(function, "sum", x, mf.Segments.from_offsets(offsets_of(x)))


def product(x: Tensor) -> Callable[[], Any]:
    columns, indptr = 1 << 16, offsets_of(x)
    indices = torch.randint(columns, x.shape, dtype=torch.int32, device=x.device)
    matrix = mf.CsrMatrix((x, indices, indptr), (len(indptr) - 1, columns))
    return functools.partial(mf.spmv, matrix, x[:columns])


def chunked(method: Callable[..., Any]) -> Prepare:
    return lambda x: functools.partial(method, mf.Accumulator("sum"), x[1:])


CASES: dict[str, Prepare] = {
    "sum of a vector": dense(mf.sum, -1),
    "argmax_margin of rows of 16": dense(mf.argmax_margin, -1, 16, axis=1),
    "sum of 16384 columns": dense(mf.sum, -1, 16384, axis=0),
    "sum of a transpose": lambda x: functools.partial(mf.sum, x.view(-1, 16384).T),
    "cumsum of a vector": dense(mf.cumsum, -1),
    "cumsum of 16384 columns": dense(mf.cumsum, -1, 16384, axis=0),
    "softmax of rows of 4096": dense(mf.softmax, -1, 4096),
    "top 50 of rows of 131072": dense(mf.top_k, -1, 131072, k=50),
    "segment_reduce": segmented(mf.segment_reduce),
    "segment_scan": segmented(mf.segment_scan),
    "spmv": product,
    "Accumulator.update": chunked(mf.Accumulator.update),
    "Accumulator.scan": chunked(mf.Accumulator.scan),
}


class Cost(NamedTuple):
    seconds: float
    own_bytes: int  # of scratch and plans


def measure(prepare: Prepare, x: Tensor) -> Cost:
    plans = _core.plan_bytes_held()
    call = Call(prepare(x))
    before = _core.scratch_bytes_taken() + plans
    GPU.run(call)
    taken = _core.scratch_bytes_taken() + _core.plan_bytes_held() - before
    return Cost(min(GPU.run(call, RUNS)[0] for _ in range(3)) / RUNS, taken)


def main() -> None:
    x = torch.randn(FACTOR * ELEMENTS, device="cuda")
    print(f"{torch.cuda.get_device_name()}\n")
    print(f"| Call | ms | ms at {FACTOR}x | Ratio | Own MiB | Own MiB at {FACTOR}x |")
    print("|---" * 6 + "|")
    for name, prepare in CASES.items():
        small, large = (measure(prepare, values) for values in (x[:ELEMENTS], x))
        times = f"{small.seconds * 1e3:.3f} | {large.seconds * 1e3:.3f}"
        memory = f"{small.own_bytes / 2**20:.2f} | {large.own_bytes / 2**20:.2f}"
        print(f"| {name} | {times} | {large.seconds / small.seconds:.2f} | {memory} |", flush=True)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
