"""Inputs whose bits come from integer arithmetic alone, so that no release of NumPy changes them.

The frozen hashes depend on every line here.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# NumPy has no such type, and the bits are all that is needed.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
FRACTION_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
PARTS = {"complex64": "float32", "complex128": "float64"}
HARD_ROWS = 9


def dtype_named(name: str) -> np.dtype[Any]:
    return BFLOAT16 if name == "bfloat16" else np.dtype(name)


def name_of(dtype: np.dtype[Any]) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


def words(count: int, seed: int) -> Array:
    """SplitMix64, of the numbers that follow seed * 2**32."""
    z = (np.arange(1, count + 1, dtype=np.uint64) + (seed << 32)) * 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return np.asarray(z ^ (z >> 31))


def _float_rows(random: Array, dtype: str, hard: bool) -> list[Array]:
    unit, negative = 1 << FRACTION_BITS[dtype], 1 << (8 * dtype_named(dtype).itemsize - 1)
    infinity = negative - unit
    one = (infinity // 2) & -unit
    sign, rest = (random & 1) * negative, random >> 1
    mixed = sign | (one - 4 * unit + rest % (8 * unit))
    if not hard:
        return [mixed]
    place = np.arange(len(random))
    masked = np.where(rest % 19 == 0, np.uint64(negative | infinity), mixed)
    return [
        mixed,
        one - unit // 16 + rest % (unit * 13 // 128),  # near 1: a finite product, a large mean
        negative | (one + rest % 3 * unit),  # ties
        sign,  # both zeros
        sign | (rest % (2 * unit)),  # subnormals
        sign | (rest % infinity),  # the whole finite range
        masked,
        np.where(place == len(place) // 2, np.uint64(infinity), masked),
        np.where(place % 500 == 499, np.uint64(negative | infinity | 5), mixed),  # NaNs
    ]


def _integer_rows(random: Array, dtype: str, hard: bool) -> list[Array]:
    rows = [random]
    if hard:
        zeros, lowest = random & 0, 1 << (8 * np.dtype(dtype).itemsize - 1)
        rows += [random | 1, random % 3, zeros, ~zeros, ~(random % 3), random % 100]
        rows += [lowest - random % 2, zeros + (random % 499 == 0)]
    return [row & 1 for row in rows] if dtype == "bool" else rows


def values(shape: tuple[int, ...], dtype: str, seed: int = 0, *, hard: bool = False) -> Array:
    """Floats of mixed sign and size, whose sum shows its order; integers over their whole range.

    With `hard`, each of HARD_ROWS equal parts of the array has another kind of values.
    """
    if dtype in PARTS:
        parts = [values(shape, PARTS[dtype], seed + 100 * i, hard=hard) for i in (1, 2)]
        return np.stack(parts, axis=-1).view(dtype).reshape(shape)
    random = words(math.prod(shape) // (HARD_ROWS if hard else 1), seed)
    rows = (_float_rows if dtype in FRACTION_BITS else _integer_rows)(random, dtype, hard)
    stored = dtype_named(dtype)
    return np.concatenate(rows).astype(f"u{stored.itemsize}").view(stored).reshape(shape)


def lengths(total: int, shortest: int) -> Array:
    """Of ragged rows: those that a thread, a few lanes and several blocks take, in turn."""
    cycle = [*range(shortest, 40), shortest, 64, 65, 130, 256, 257, 5000, shortest, 700]
    repeated = np.array(cycle * (total // sum(cycle)), np.int32)
    return np.append(repeated, np.int32(total - repeated.sum()))


def shuffled(array: Array) -> Array:
    return array[np.argsort(words(len(array), 7), kind="stable")]
