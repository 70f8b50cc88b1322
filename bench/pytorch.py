"""`python -m bench.pytorch` times PyTorch's calls with and without `reproducible()`."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from monofold.torch import reproducible
from torch import Tensor
from torch.utils.benchmark import Timer

CALLS: dict[str, Callable[[Tensor], Tensor]] = {
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "var": lambda x: x.var(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "topk(50)": lambda x: x.topk(50).values,
}


def both_passes(call: Callable[[Tensor], Tensor], x: Tensor, grad: Tensor) -> Any:
    return torch.autograd.grad(call(x), x, grad)


def compare(function: Callable[[], Any]) -> str:
    timer = Timer("function()", globals={"function": function}, num_threads=torch.get_num_threads())
    results, times = [], []
    for mode in contextlib.nullcontext(), reproducible():
        with mode:
            results.append(function())
            times.append(timer.blocked_autorange(min_run_time=0.1).median * 1e6)
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-2)
    return " / ".join(f"{time:,.0f}" for time in times)


def main() -> None:
    device, rows = ("cuda", 2048) if torch.cuda.is_available() else ("cpu", 64)
    torch.manual_seed(0)
    small, large = torch.randn(4, 100, device=device), torch.randn(rows, 50_257, device=device)
    print(f"Microseconds on {device}, PyTorch {torch.__version__} / inside reproducible()\n")
    print(f"| Call | 4 x 100 | With backward | {rows} x 50257 | With backward |")
    print("|---|--:|--:|--:|--:|")
    for name, call in CALLS.items():
        cells = []
        for x in small, large:
            # Equal weights, since PyTorch may give tied elements in either order.
            leaf, grad = x.detach().requires_grad_(), torch.ones_like(call(x))
            cells.append(compare(functools.partial(call, x)))
            cells.append(compare(functools.partial(both_passes, call, leaf, grad)))
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
