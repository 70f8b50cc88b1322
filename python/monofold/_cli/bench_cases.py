"""What `monofold bench` measures, and each case's right result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from monofold._bench.case import Case
from monofold._cli.data import Array

_K = 8
_ENTRIES_A_ROW = 16
_BAND = 4096
# Of the largest result. Peers add in float32 and in any order.
_TOLERANCE = 2e-3


def cases(megabytes: float) -> Iterator[tuple[Case, tuple[Array, ...]]]:
    """Each with its inputs. Those of spmv are a matrix's data, indices and indptr, and x."""
    count = max(round(megabytes * 1e6 / 4), 1024)
    values = np.random.default_rng(0).standard_normal(count, np.float32)
    narrow, wide = (values[: count // width * width].reshape(-1, width) for width in (10, 1000))
    for operator, x, axis in [
        ("sum", values, None),
        ("sum", wide, 0),
        ("argmax", narrow, 1),
        ("argmax_margin", wide, 1),
        ("top_k", wide, 1),
        ("softmax", wide, 1),
        ("cumsum", values, None),
    ]:
        options = (("k", _K),) if operator == "top_k" else ()
        yield Case("command", operator, x.shape, axis, options=options), (x,)
    inputs = _banded(values)
    yield Case("command", "spmv", matrix=f"{len(inputs[3])} rows of {_ENTRIES_A_ROW}"), inputs


def expected(case: Case, inputs: tuple[Array, ...]) -> tuple[Array, ...]:
    """In float64."""
    x = inputs[0].astype(np.float64)
    if case.operator == "spmv":
        return ((x * inputs[3][inputs[1]]).reshape(-1, _ENTRIES_A_ROW).sum(axis=1),)
    if case.operator == "softmax":
        powers = np.exp(x)
        return (powers / powers.sum(case.axis, keepdims=True),)
    if case.operator == "argmax_margin":
        ranked = np.sort(x)
        return x.argmax(-1), ranked[:, -1] - ranked[:, -2]
    if case.operator == "top_k":
        return (np.sort(x)[:, : -_K - 1 : -1],)
    return (getattr(np, case.operator)(x, case.axis),)


def is_right(case: Case, results: list[Array], x: Array, wanted: tuple[Array, ...]) -> bool:
    """Any of several equal elements may be picked, so an index is judged by its element."""
    if case.operator == "top_k":
        picked = np.take_along_axis(x, results[1].astype(np.intp) % x.shape[-1], -1)
        return np.array_equal(results[0], wanted[0]) and np.array_equal(picked, wanted[0])
    if case.operator.startswith("argmax"):
        rows = np.arange(len(x))
        picked = x[rows, results[0].astype(np.intp) % x.shape[-1]]
        is_best = np.array_equal(picked, x[rows, wanted[0]])
        return is_best and all(map(_close, results[1:], wanted[1:]))
    return _close(results[0], wanted[0])


def _close(actual: Array, expected: Any) -> bool:
    bound = _TOLERANCE * np.max(np.abs(expected))
    return actual.shape == expected.shape and bool(np.all(np.abs(actual - expected) <= bound))


def _banded(values: Array) -> tuple[Array, ...]:
    """Each row's columns are sorted and distinct, which every library takes."""
    rows = max(len(values) // (2 * _ENTRIES_A_ROW), _ENTRIES_A_ROW)
    step = min(_BAND, rows) // _ENTRIES_A_ROW
    first = np.minimum(np.arange(rows), rows - step * _ENTRIES_A_ROW)
    jitter = np.random.default_rng(1).integers(0, step, (rows, _ENTRIES_A_ROW))
    indices = (first[:, None] + step * np.arange(_ENTRIES_A_ROW) + jitter).astype(np.int32).ravel()
    indptr = np.arange(0, len(indices) + 1, _ENTRIES_A_ROW, dtype=np.int32)
    return values[: len(indices)], indices, indptr, values[-rows:]
