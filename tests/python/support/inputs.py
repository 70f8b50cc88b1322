"""Seeded values, the sizes at which kernels change course, and layouts."""

import numpy as np

from support.dtypes import finfo, from_parts, is_complex, is_float, is_inexact


def values(shape, dtype="float32", seed=0):
    """Floats of mixed sign and size, whose sum shows its order; integers over their whole range."""
    rng = np.random.default_rng(seed)
    if is_complex(dtype):
        return from_parts(*values((2, *np.atleast_1d(shape).astype(int)), finfo(dtype).dtype, seed))
    if is_float(dtype):
        spread = np.ldexp(rng.standard_normal(shape), rng.integers(-4, 4, shape, np.int32))
        return np.array(spread, dtype)
    if np.dtype(dtype) == bool:
        return np.array(rng.integers(0, 2, shape), bool)
    limits = np.iinfo(dtype)
    return np.array(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def tied_values(shape, dtype="float32", seed=0):
    """Three negative values, so that the best is tied and lies below any zero padding."""
    return np.random.default_rng(seed).integers(-3, 0, shape).astype(dtype)


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


TILE_EDGES = around(128, 256, 512, 1024, 2048, 4096, 8192, 16384)
VECTOR_LENGTHS = [
    *range(1, 71),
    *TILE_EDGES,
    *around(1 << 15, 1 << 16),
    *(1000, 3 * 4096 + 77, 3 * 16384 + 4099, 33 * 16384 + 1, 1_000_003, (1 << 22) + 1),
]

# Families of (results, elements in each).
BATCHES = {
    "short": [(37, length) for length in range(1, 71)],
    "tile-edges": [(3, length) for length in TILE_EDGES],
    "few-long": [(2, 32769), (3, 25001), (2, 36864), (7, 128256), (5, 400_001), (2, 1 << 21)],
    "many-short": [(20001, 2), (9000, 3), (4097, 10), (2048, 16), (1031, 33), (300_007, 5)],
    "many-medium": [(130, 100), (129, 257), (64, 1000), (600, 1024), (1100, 2050), (300, 9001)],
    "counts": [(count, 131) for count in (1, 2, 3, 4, 5, 8, *around(16, 32, 64, 128, 256))],
}


def affordable(backend, shapes):
    return [shape for shape in shapes if np.prod(shape) <= backend.max_elements]


def embedded(x, padded_shape, index):
    """A view of x's values among others that would change any result if they were read."""
    canvas = np.full(padded_shape, np.nan if is_inexact(x.dtype) else 113).astype(x.dtype)
    canvas[index] = x
    return canvas[index]


def misaligned(x, by=1):
    return embedded(x.ravel(), x.size + by, np.s_[by:]).reshape(x.shape) if x.size else x


def column_major(x):
    return np.asfortranarray(x)


def padded_rows(x):
    return embedded(x, (*x.shape[:-1], x.shape[-1] + 3), np.s_[..., 1:-2])


def every_other(x):
    return embedded(x, (*x.shape[:-1], 2 * x.shape[-1]), np.s_[..., ::2])


def reversed_in_memory(x):
    return np.flip(np.flip(x).copy())


# Each gives an array equal to its argument.
FORWARD_LAYOUTS = (np.ascontiguousarray, column_major, misaligned, padded_rows, every_other)
LAYOUTS = (*FORWARD_LAYOUTS, reversed_in_memory)
