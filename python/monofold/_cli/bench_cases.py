"""What `monofold bench` measures, and each case's right result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monofold._cli.data import Array

K = 8
_ENTRIES_A_ROW = 16
_BAND = 4096
# Of the largest result. Peers add in float32 and in any order.
_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Case:
    function: str
    width: int | None  # of a row, or None for a vector
    axis: int = -1

    def inputs(self, values: Array) -> tuple[Array, ...]:
        """For spmv, a matrix's data, indices and indptr, and x."""
        if self.function == "spmv":
            return _banded(values)
        if self.width is None:
            return (values,)
        width = min(self.width, len(values))
        return (values[: len(values) // width * width].reshape(-1, width),)

    def name(self, inputs: tuple[Array, ...]) -> str:
        if self.function == "spmv":
            return f"spmv, {len(inputs[3])} rows of {_ENTRIES_A_ROW}"
        function = f"top_k, {K} of" if self.function == "top_k" else self.function
        shape = " x ".join(map(str, inputs[0].shape))
        return f"{function} {shape}{', axis 0' * (self.axis == 0)}"

    def expected(self, inputs: tuple[Array, ...]) -> tuple[Array, ...]:
        """In float64."""
        x = inputs[0].astype(np.float64)
        if self.function == "spmv":
            return ((x * inputs[3][inputs[1]]).reshape(-1, _ENTRIES_A_ROW).sum(axis=1),)
        if self.function == "softmax":
            powers = np.exp(x)
            return (powers / powers.sum(self.axis, keepdims=True),)
        if self.function == "argmax_margin":
            ranked = np.sort(x)
            return x.argmax(-1), ranked[:, -1] - ranked[:, -2]
        if self.function == "top_k":
            return (np.sort(x)[:, : -K - 1 : -1],)
        return (getattr(np, self.function)(x, self.axis),)

    def is_right(self, results: list[Array], x: Array, expected: tuple[Array, ...]) -> bool:
        """Any of several equal elements may be picked, so an index is judged by its element."""
        if self.function == "top_k":
            picked = np.take_along_axis(x, results[1].astype(np.intp) % x.shape[-1], -1)
            return _equal(results[0], expected[0]) and _equal(picked, expected[0])
        if self.function.startswith("argmax"):
            rows = np.arange(len(x))
            picked = x[rows, results[0].astype(np.intp) % x.shape[-1]]
            is_best = _equal(picked, x[rows, expected[0]])
            return is_best and all(map(_close, results[1:], expected[1:]))
        return _close(results[0], expected[0])


def _equal(actual: Array, expected: Array) -> bool:
    return bool(np.array_equal(actual, expected))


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


def random_values(megabytes: float) -> Array:
    count = max(round(megabytes * 1e6 / 4), 1024)
    return np.random.default_rng(0).standard_normal(count, np.float32)


CASES = (
    Case("sum", None),
    Case("sum", 1000, axis=0),
    Case("argmax", 10),
    Case("argmax_margin", 1000),
    Case("top_k", 1000),
    Case("softmax", 1000),
    Case("cumsum", None),
    Case("spmv", None),
)
