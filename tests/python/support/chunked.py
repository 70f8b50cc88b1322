"""Arrays cut into chunks, and Accumulators of them."""

import monofold as mf
import numpy as np

from support import own

# It neither commutes nor ignores the index, so any element out of its place shows.
HASHES = own.Hashes(1, "uint32")


def cuts(length, seed=0, count=6):
    """Chunks are of every scale, and one is empty."""
    rng = np.random.default_rng(seed)
    sizes = length ** rng.random(count)
    found = (np.cumsum(sizes) * (length / max(sizes.sum(), length + 1))).astype(int).tolist()
    return [found[0], *found]


def accumulated(backend, op, chunks, offset=0, **options):
    running = mf.Accumulator(op, offset, **options)
    for chunk in (
        backend.put_views(*chunks) if hasattr(backend, "view") else map(backend.put, chunks)
    ):
        running.update(chunk)
    return running


def merged_at_random(ranges, seed=0):
    rng = np.random.default_rng(seed)
    ranges = list(ranges)
    while len(ranges) > 1:
        at = rng.integers(len(ranges) - 1)
        ranges[at].merge(ranges.pop(at + 1))
    return ranges[0]


def ranges_of(backend, op, x, cuts):
    """An Accumulator for each chunk."""
    return [
        accumulated(backend, op, [chunk], offset)
        for chunk, offset in zip(np.split(x, cuts), [0, *cuts], strict=True)
    ]
