"""The rates at which this GPU reads and copies memory: the best of several ways to do each."""

import sys
from collections.abc import Callable

import torch

from bench.data import new_generator
from bench.native.library import bind, current_stream
from bench.timing import median_microseconds

# Large enough that neither the launch nor the L2 cache counts.
BUFFER_BYTES = 1 << 31


def measure_roofs() -> dict[str, float]:
    """Bytes a second under "read" and "copy". A copy counts the bytes read and written."""
    generator = new_generator()
    source = torch.rand(BUFFER_BYTES // 4, generator=generator, device=generator.device)
    target = torch.empty_like(source)
    reads: list[Callable[[], object]] = [source.sum]
    copies: list[Callable[[], object]] = [lambda: target.copy_(source)]
    stream = current_stream()
    try:
        for tiles_per_block in (1, 4, 16):
            arguments = (source, BUFFER_BYTES, tiles_per_block, target, stream)
            reads.append(bind("roofs", "read_memory", *arguments))
        copies.append(bind("roofs", "copy_memory", source, target, BUFFER_BYTES, stream))
        for way in reads + copies:
            way()
    except (OSError, RuntimeError) as error:
        del reads[1:], copies[1:]
        print(f"The roofs are PyTorch's alone, and may be low: {error}", file=sys.stderr)

    def best_rate(moved_bytes: int, ways: list[Callable[[], object]]) -> float:
        return 1e6 * moved_bytes / min(median_microseconds(dict(enumerate(ways))).values())

    return {"read": best_rate(BUFFER_BYTES, reads), "copy": best_rate(2 * BUFFER_BYTES, copies)}
