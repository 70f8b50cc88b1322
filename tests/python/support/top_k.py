"""top_k as a stable sort, and inputs that defeat a running threshold."""

import monofold as mf
import numpy as np

from support import inputs
from support.checks import assert_same_bits, fetch
from support.dtypes import finfo, from_bits, is_float


def top_k(x, k, axis=-1, mode="largest"):
    if is_float(x.dtype):
        with np.errstate(invalid="ignore"):
            wide = x.astype(np.float64)
        is_number = ~np.isnan(wide)
        keys = (np.where(is_number, -wide if mode == "largest" else wide, 0), is_number)
    else:
        keys = (~x if mode == "largest" else x,)
    indices = np.lexsort(keys, axis).take(range(k), axis).astype(np.int64)
    values = np.take_along_axis(x, indices, axis)
    if is_float(x.dtype):
        values[~np.take_along_axis(is_number, indices, axis)] = np.nan
    return values, indices


def check_top_k(backend, x, k, axis=-1, mode="largest"):
    __tracebackhide__ = True
    case = f"{mode} {k} along axis {axis} of {x.dtype}{list(x.shape)}, strides {x.strides}"
    actual = fetch(backend, mf.top_k(backend.put(x), k, axis, mode=mode))
    assert_same_bits(actual, top_k(x, k, axis, mode), case)
    return actual


def extremes(dtype):
    """The values at the ends of a type and around its zero, with NaNs of both signs."""
    if np.dtype(dtype) == bool:
        return np.array([False, True])
    if not is_float(dtype):
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], dtype)
    limits = finfo(dtype)
    sizes = np.array([0, limits.smallest_subnormal, 1, limits.max, np.inf], dtype)
    ones = 2**limits.bits - 1
    least_nan = int(sizes[-1:].view(f"u{sizes.itemsize}")[0]) + 1
    return np.concatenate([sizes, -sizes, from_bits([ones, ones >> 1, least_nan], dtype)])


def hard_rows(length, dtype="float32"):
    """Rows with every kind of order, ties and special value."""
    rng = np.random.default_rng(length)
    plain, special = inputs.values(length, dtype), extremes(dtype)
    rising = plain[np.argsort(plain.astype(np.float64))]
    sprinkled = plain.copy()
    sprinkled[rng.integers(0, length, len(special))] = special
    zeros = np.array([0.0, -0.0]).astype(dtype)
    return np.stack(
        [
            plain,
            rising,
            rising[::-1],
            inputs.tied_values(length, dtype),
            sprinkled,
            rng.choice(special, length),
            rng.choice(zeros, length),
            *(np.full(length, special[i]) for i in ((4, 9, -1) if is_float(dtype) else (0, -1))),
        ]
    )
