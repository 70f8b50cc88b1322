"""Host arrays through the GPU, and chunks, each beside what bounds or rivals it.

Run `python -m bench.large`. It needs 12 GiB of host memory.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import monofold as mf
import torch
from monofold._bench.timing import as_tuple
from torch import Tensor

from bench.timing import median_microseconds

GIB = (1 << 30) // 4  # in float32 elements
CHUNK = 16_000_001
CHUNKS = 16

# A case's name, monofold's call, and the name and call of what it is compared with.
Comparison = tuple[str, Callable[[], Any], str, Callable[[], Any]]


def check(found: Any, expected: Any) -> None:
    for ours, whole in zip(*map(as_tuple, (found, expected)), strict=True):
        if not torch.equal(ours.cpu(), whole.cpu()):
            raise AssertionError("the result has not the bits of one call")


def pinned_sum() -> Iterator[Comparison]:
    on_gpu = torch.randn(4 * GIB, device="cuda")
    x = torch.empty(on_gpu.shape, pin_memory=True).copy_(on_gpu)
    check(mf.sum(x, device="cuda"), mf.sum(on_gpu))
    yield (
        "`sum` of 4 GiB, pinned",
        lambda: mf.sum(x, device="cuda"),
        "One copy to the GPU",
        lambda: on_gpu.copy_(x, non_blocking=True),
    )


def pageable_cumsum() -> Iterator[Comparison]:
    x = torch.randn(GIB, device="cuda").cpu()
    out = torch.zeros_like(x)
    check(mf.cumsum(x, device="cuda"), mf.cumsum(x.cuda()))
    yield (
        "`cumsum` of 1 GiB, pageable",
        lambda: mf.cumsum(x, device="cuda"),
        "PyTorch's copy, scan and copy back",
        lambda: x.cuda().cumsum(0).cpu(),
    )
    yield (
        "The same into `out`",
        lambda: mf.cumsum(x, out=out, device="cuda"),
        "The same into a tensor that exists",
        lambda: out.copy_(x.cuda().cumsum(0)),
    )


def cut(x: Tensor) -> list[Tensor]:
    """Each chunk has another odd length, and an allocation of its own."""
    lengths = ((len(x) // CHUNKS | 1) + 2 * (CHUNKS // 2 - 1 - i) for i in range(CHUNKS - 1))
    return [chunk.clone() for chunk in x.tensor_split(list(itertools.accumulate(lengths)))]


def chunked_reduction(op: str, x: Tensor, shape: str) -> Comparison:
    chunks = cut(x)

    def accumulate() -> Any:
        running = mf.Accumulator(op)
        for chunk in chunks:
            running.update(chunk)
        return running.result()

    check(accumulate(), mf.reduce(op, x, 0))
    name = f"`update` of `{op}`, {shape}"
    return name, accumulate, "One call", lambda: mf.reduce(op, x, 0)


def chunked_scan(x: Tensor, shape: str) -> Comparison:
    out = torch.empty_like(x)
    chunks, parts = cut(x), cut(out)

    def accumulate() -> None:
        running = mf.Accumulator("sum")
        for chunk, part in zip(chunks, parts, strict=True):
            running.scan(chunk, out=part)

    accumulate()
    check(torch.cat(parts), mf.cumsum(x, 0))
    return f"`scan` of `sum`, {shape}", accumulate, "One call", lambda: mf.cumsum(x, 0, out=out)


def chunks_of_64_mb() -> Iterator[Comparison]:
    values = torch.randn(CHUNKS * CHUNK, device="cuda")
    for width in 1, 16, 1000:
        x = values if width == 1 else values[: len(values) // width * width].view(-1, width)
        shape = "a vector" if width == 1 else f"{width} columns"
        for op in ("sum", "argmax_margin", "var") if width == 1 else ("sum",):
            yield chunked_reduction(op, x, shape)
        yield chunked_scan(x, shape)


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, {mf.get_num_threads()} threads\n")
    print("| Case | ms | Beside | ms | Relative speed |\n|---|--:|---|--:|--:|")
    for cases in pinned_sum, pageable_cumsum, chunks_of_64_mb:
        for name, ours, other_name, other in cases():
            times = median_microseconds({"ours": ours, "other": other})
            cells = name, f"{times['ours'] / 1e3:.3g}", other_name, f"{times['other'] / 1e3:.3g}"
            print("|", " | ".join(cells), f"| {times['other'] / times['ours']:.2f} |", flush=True)


if __name__ == "__main__":
    main()
