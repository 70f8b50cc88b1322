"""Saved Accumulators of every built-in operator and type, as each version of the format had them.

A new version adds a file, with `python -m support.saved N` in tests/python. None is ever changed.
"""

import base64
import contextlib
import json
import sys
from dataclasses import dataclass
from pathlib import Path

import monofold as mf
import numpy as np

from support import dtypes

FOLDER = Path(__file__).resolve().parents[1] / "saved"
SAVED_ROWS = 6
OPERATORS = (
    *("sum", "nansum", "prod", "mean", "nanmean", "var", "std", "vector_norm", "logsumexp"),
    *("min", "max", "nanmin", "nanmax", "argmin", "argmax", "nanargmin", "nanargmax"),
    *("argmax_margin", "argmin_margin", "any", "all"),
)
OF_TWO_ARRAYS = ("vecdot", "linear_recurrence")
TYPES = ("bool", "int8", "uint64", "bfloat16", "float32", "float64", "complex64")


@dataclass(frozen=True)
class Case:
    name: str
    parameter: float | None
    dtype: str

    @classmethod
    def named(cls, text):
        name, *parameter, dtype = text.split()
        return cls(name, float(*parameter) if parameter else None, dtype)

    @property
    def op(self):
        return mf.ops.Op(self.name, self.parameter)

    def rows(self, put, start, end):
        """They come from arithmetic, since NumPy may change what a seed gives."""
        x = (np.arange(11) * 37 + 20) % 23 * (1 / 7 if dtypes.is_inexact(self.dtype) else 1)
        x = (x + 1j * x[::-1] if dtypes.is_complex(self.dtype) else x).astype(self.dtype)
        if self.name in OF_TWO_ARRAYS:
            return put(x[::-1][start:end].copy()), put(x[start:end].copy())
        return put(x[start:end].copy())


def versions():
    return sorted(FOLDER.glob("version*.json"))


def samples():
    norms = [f"vector_norm {ord}" for ord in (0, 1, 3, np.inf, -np.inf)]
    found = {}
    for text in (f"{op} {dtype}" for op in (*OPERATORS, *OF_TWO_ARRAYS, *norms) for dtype in TYPES):
        case = Case.named(text)
        running = mf.Accumulator(case.op)
        with contextlib.suppress(TypeError):  # Not every operator takes every type.
            running.update(case.rows(np.asarray, 0, SAVED_ROWS))
            found[text] = base64.b64encode(running.to_bytes()).decode()
    return found


if __name__ == "__main__":
    with (FOLDER / f"version{int(sys.argv[1])}.json").open("x") as file:
        print(json.dumps(samples(), indent=0), file=file)
