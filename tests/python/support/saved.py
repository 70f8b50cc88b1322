"""Saved Accumulators of every built-in operator and type, as each version of the format had them.

A new version adds files, with `python -m support.saved N` in tests/python. None is ever changed.
"""

import base64
import contextlib
import json
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

import monofold as mf
import numpy as np

from support import dtypes, own

FOLDER = Path(__file__).resolve().parents[1] / "saved"
SAVED_ROWS = 6
OPERATORS = (
    *("sum", "nansum", "prod", "mean", "nanmean", "var", "std", "vector_norm", "logsumexp"),
    *("min", "max", "nanmin", "nanmax", "argmin", "argmax", "nanargmin", "nanargmax"),
    *("argmax_margin", "argmin_margin", "any", "all"),
)
CUBIC_NORM = mf.ops.vector_norm(ord=3)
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


@dataclass(frozen=True)
class Job:
    """Rows `offset` to `end` of some arrays are pickled, and the others are left to take in."""

    op: object
    arrays: tuple
    dtype: str | None = None
    offset: int = 0
    end: int = SAVED_ROWS

    def rows(self, start, end):
        rows = tuple(x[start:end] for x in self.arrays)
        return rows if len(rows) > 1 else rows[0]

    def accumulated(self, start, end):
        running = mf.Accumulator(self.op, start, dtype=self.dtype)
        running.update(self.rows(start, end))
        return running


def table(dtype, scale=1):
    x = ((np.arange(33).reshape(11, 3) * 37 + 20) % 23 + 1) / 7 * scale
    return (x + 1j * x[::-1] if dtypes.is_complex(dtype) else x).astype(dtype)


def jobs():
    """What the samples lack: columns, offsets, tuples, the other types and the range's ends."""
    several = ("mean", "nanmean", mf.ops.var(ddof=1), "std", "vector_norm", CUBIC_NORM)
    found = {}
    for dtype in ("float16", "float32", "float64", "complex64", "complex128"):
        x = table(dtype)
        found[f"statistics {dtype}"] = Job(several, (x,), offset=3, end=9)
        found[f"prod {dtype}"] = Job(("sum", "prod"), (x,), offset=1)
        found[f"linear_recurrence {dtype}"] = Job("linear_recurrence", (x / 4, x))
    integers = table("int32", 700)
    return found | {
        "statistics as float32": Job(several, (table("float64"),), "float32"),
        "statistics of integers": Job(several, (integers,)),
        "prod of one row": Job("prod", (table("float32"),), end=1),
        "prod out of range": Job("prod", (np.float32([1e30] * 6 + [1e-30] * 6),)),
        "mean that overflowed": Job("mean", (table("float32", 1e38),)),
        "std that overflowed": Job("std", (table("float32", 1e30),)),
        "std that underflowed": Job("std", (table("float32", 1e-22),)),
        "vector_norm that underflowed": Job("vector_norm", (table("float32", 1e-22),)),
        "own norm of int32": Job(own.NORM, (integers,)),
        "own minimum of int32": Job(mf.Operator(combine="min(a, b)", identity="9"), (-integers,)),
        "own norm of float32": Job((own.NORM, "mean"), (table("float32"),)),
    }


def versions(kind="version"):
    return sorted(FOLDER.glob(f"{kind}[0-9]*.json"))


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


def pickles():
    return {
        name: base64.b64encode(pickle.dumps(job.accumulated(job.offset, job.end))).decode()
        for name, job in jobs().items()
    }


if __name__ == "__main__":
    for kind, make in {"jobs": pickles, "version": samples}.items():
        with (FOLDER / f"{kind}{int(sys.argv[1])}.json").open("x") as file:
            print(json.dumps(make(), indent=0), file=file)
