"""What every function must return, bit for bit, in NumPy alone.

The order is a binary tree over positions: for width 1, 2, 4, ..., the run of that width which
starts at an even multiple of it takes in the run to its right, if there is one.
"""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from support.dtypes import bits_of, from_parts, is_complex, is_float, is_inexact

QUIET_NAN = {"float16": 0x7E00, "bfloat16": 0x7FC0, "float32": 0x7FC << 20, "float64": 0x7FF8 << 48}


def widths_below(length):
    return [1 << level for level in range(max(length - 1, 0).bit_length())]


def widened(x):
    """A copy in the type in which the arithmetic is done."""
    return x.astype(np.float32 if is_float(x.dtype) and x.itemsize == 2 else x.dtype)


def finished(wide, dtype):
    """Rounds once, and makes every NaN the positive quiet one."""
    if is_complex(dtype):
        part = np.finfo(dtype).dtype
        return from_parts(finished(np.real(wide), part), finished(np.imag(wide), part))
    result = np.array(wide).astype(dtype)
    if is_float(dtype):
        bits_of(result)[np.isnan(wide)] = QUIET_NAN[result.dtype.name]
    return result


def sum_type(dtype):
    if is_inexact(dtype):
        return np.dtype(dtype)
    return np.dtype(np.uint64 if np.dtype(dtype).kind == "u" else np.int64)


def as_rows(x, axis, keepdims):
    """One row a result, holding its elements in C order; and the shape of the results."""
    folded = sorted(normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim))
    kept = [each for each in range(x.ndim) if each not in folded]
    count, length = (math.prod(x.shape[each] for each in axes) for axes in (kept, folded))
    shape = [x.shape[each] if each in kept else 1 for each in (range(x.ndim) if keepdims else kept)]
    return x.transpose(kept + folded).reshape(count, length), shape


@np.errstate(all="ignore")
def sum(x, axis=None, *, keepdims=False, dtype=None):
    dtype = dtype or sum_type(x.dtype)
    rows, shape = as_rows(widened(x.astype(dtype)), axis, keepdims)
    length = rows.shape[1]
    if length == 0:
        return np.zeros(shape, dtype)
    for width in widths_below(length):
        rows[:, : length - width : 2 * width] += rows[:, width :: 2 * width]
    return finished(rows[:, 0], dtype).reshape(shape)


@np.errstate(all="ignore")
def argmax(x, axis=None, *, keepdims=False):
    """NumPy already takes the first NaN, else the first of equals, and ties +0 with -0."""
    rows, shape = as_rows(widened(x), axis, keepdims)
    return rows.argmax(axis=1).reshape(shape)


@np.errstate(all="ignore")
def argmin(x, axis=None, *, keepdims=False):
    rows, shape = as_rows(widened(x), axis, keepdims)
    return rows.argmin(axis=1).reshape(shape)


@np.errstate(all="ignore")
def gap_in_sorted_rows(x, axis, keepdims, low, high):
    rows, shape = as_rows(widened(x), axis, keepdims)
    ranked = np.sort(rows, axis=1)
    lower, higher = ranked[:, low], ranked[:, high]
    if is_float(x.dtype):
        gap = np.where(higher == lower, 0, higher - lower)
        gap[np.isnan(rows).any(axis=1)] = np.nan
        return finished(gap, x.dtype).reshape(shape)
    # The true distance is under 2**64, so the wrapped difference is exact.
    gap = higher.astype(np.uint64) - lower.astype(np.uint64)
    return gap.astype(np.uint64 if x.itemsize == 8 else np.int64).reshape(shape)


def argmax_margin(x, axis=-1, *, keepdims=False):
    return argmax(x, axis, keepdims=keepdims), gap_in_sorted_rows(x, axis, keepdims, -2, -1)


def argmin_margin(x, axis=-1, *, keepdims=False):
    return argmin(x, axis, keepdims=keepdims), gap_in_sorted_rows(x, axis, keepdims, 0, 1)
