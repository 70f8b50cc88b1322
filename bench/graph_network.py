"""A two-layer graph network's aggregations on dblp-2010, forward and backward.

It needs a GPU, and the matrix under $MONOFOLD_TEST_DATA. It leaves out the layers' dense products,
whose bits are PyTorch's.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import monofold as mf
import scipy.io
import torch
from monofold.torch import reproducible
from torch import Tensor

from bench.tables import number, table
from bench.timing import median_microseconds

FEATURES = 64
RUNS = 3

Aggregate = Callable[[Tensor], Tensor]


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def forms(targets: Tensor, sources: Tensor, count: int) -> dict[str, tuple[Any, Aggregate]]:
    """For each way to add up a node's neighbours: the block that it runs in, and the function."""
    ones = torch.ones(len(targets), device=targets.device)
    matrix = mf.CsrMatrix((ones, (targets, sources)), (count, count))

    def by_pytorch(x: Tensor) -> Tensor:
        return torch.zeros_like(x).index_add_(0, targets, x.index_select(0, sources))

    def by_ids(x: Tensor) -> Tensor:
        messages = mf.take(x, sources, validate=False)
        return mf.scatter_reduce("sum", messages, targets, count, validate=False)

    return {
        "PyTorch, atomic": (contextlib.nullcontext, by_pytorch),
        "PyTorch, deterministic": (deterministic, by_pytorch),
        "The same program in `reproducible()`": (reproducible, by_pytorch),
        "`take` and `scatter_reduce`": (contextlib.nullcontext, by_ids),
        "`CsrMatrix`, planned once": (contextlib.nullcontext, matrix.__matmul__),
    }


def both_passes(block: Any, aggregate: Aggregate, x: Tensor) -> Tensor:
    with block():
        result = aggregate(aggregate(x).relu())
        return torch.stack([result.detach(), *torch.autograd.grad(result, x, x.detach())])


def main() -> None:
    path = Path(os.environ["MONOFOLD_TEST_DATA"], "matrices", "dblp-2010.mtx.gz")
    graph = scipy.io.mmread(path, spmatrix=False)
    edges, count = [torch.from_numpy(each).long() for each in graph.coords], graph.shape[0]
    x = torch.randn(count, FEATURES, generator=torch.Generator().manual_seed(0))
    on_cpu, on_gpu = (
        {
            name: functools.partial(both_passes, *form, x.to(device).detach().requires_grad_())
            for name, form in forms(edges[0].to(device), edges[1].to(device), count).items()
        }
        for device in ("cpu", "cuda")
    )
    times, lines = median_microseconds(on_gpu), []
    for name, run in on_gpu.items():
        results = [run().view(torch.int32).cpu() for _ in range(RUNS)]
        repeats = all(torch.equal(each, results[0]) for each in results)
        agrees = repeats and torch.equal(on_cpu[name]().view(torch.int32), results[0])
        lines.append(
            [name, number(times[name]), *("Yes" if b else "No" for b in (repeats, agrees))]
        )
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {FEATURES} features\n")
    print(table(["Form", "Microseconds", "Same bits in every run", "And on the CPU"], lines))


if __name__ == "__main__":
    main()
