"""The calls whose results are frozen. A case may be added, but never changed."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from monofold._frozen import inputs
from monofold._frozen.inputs import Array

FLOATS = tuple(inputs.FRACTION_BITS)
COMPLEX = tuple(inputs.PARTS)
REAL = ("bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)), *FLOATS)
EVERY_TYPE = (*REAL, *COMPLEX)

_BINARY = ("add", "subtract", "multiply", "divide", "equal", "less")
_values = functools.lru_cache(16)(inputs.values)


@dataclass(frozen=True)
class Case:
    """For `spmv`, the shape has the matrix's entries in place of the length of x."""

    function: str
    dtype: str
    shape: tuple[int, ...]
    options: dict[str, Any] = field(default_factory=dict)
    hard: bool = False
    order: Literal["C", "F"] = "C"

    @property
    def name(self) -> str:
        """It leaves out the order in memory, which changes no bit."""
        array = f"{'hard ' * self.hard}{self.dtype}{list(self.shape)}"
        options = "".join(f", {key}={value!r}" for key, value in self.options.items())
        return f"{self.function}({array}{options})"

    def __str__(self) -> str:
        return self.name + " in Fortran order" * (self.order == "F")

    def lengths(self) -> Array:
        """Of the segments, or of the matrix's rows. Some operators refuse short ones."""
        return inputs.lengths(self.shape[0], 2 if self.function == "segment_reduce" else 0)

    def chunks(self, whole: Array) -> list[Array]:
        """What an Accumulator is given in turn. No cut changes a bit."""
        return np.split(whole, [len(whole) // 7, len(whole) // 7 + 1, len(whole) * 2 // 3])

    def arrays(self) -> list[Array]:
        def dense(shape: tuple[int, ...], seed: int) -> Array:
            return np.asarray(_values(shape, self.dtype, seed, hard=self.hard), order=self.order)

        if self.function == "matmul":
            return [
                dense(self.shape, 0),
                _values((self.shape[-1], self.options["columns"]), self.dtype, 1),
            ]
        if self.function == "attention":
            keys = [_values(self.shape, self.dtype, seed) for seed in (1, 2)]
            distances = np.subtract.outer(*[np.arange(self.shape[-2])] * 2)
            return [dense(self.shape, 0), *keys, distances < self.options["window"]]
        if self.function == "compress":
            return [inputs.words(self.shape[0], 1) % 3 == 0, dense(self.shape, 0)]
        if self.options.get("where"):
            return [dense(self.shape, 0), inputs.words(self.shape[-1], 1) % 3 != 0]
        if self.function in ("vecdot", "average", "linear_recurrence"):
            return [dense(self.shape, 1), dense(self.shape, 0)]
        if self.function in ("rms_norm", "layer_norm"):
            weights = 1 + (self.function == "layer_norm")
            row = (self.shape[self.options["axis"]],)
            return [
                dense(self.shape, 0),
                *(_values(row, self.dtype, 1 + i) for i in range(weights)),
            ]
        if self.function == "norm_gradient":
            weight = _values(self.shape[-1:], self.dtype, 2)
            return [_values(self.shape, self.dtype, 1), dense(self.shape, 0), weight]
        if self.function == "recurrence_gradient":
            return [dense(self.shape, seed) for seed in range(3)]
        if self.function == "row_gradient":
            kept = self.shape[-1] if "softmax" in self.options["function"] else 1
            return [dense(self.shape, 0), _values((self.shape[0], kept), self.dtype, 1)]
        if self.function in ("cross_entropy", "sample"):
            drawn = inputs.words(self.shape[0], 1) % self.shape[-1]
            u = (drawn / self.shape[-1]).astype(np.float32)
            return [
                dense(self.shape, 0),
                u if self.function == "sample" else drawn.astype(np.int32),
            ]
        if self.function == "elementwise" and self.options["function"] in _BINARY:
            return [dense(self.shape, 0), dense(self.shape[-1:], 1)]
        if self.function.startswith("Accumulator"):
            whole = dense(self.shape[::-1], 0).T if self.hard else dense(self.shape, 0)
            return [np.array(rows, order=self.order) for rows in self.chunks(whole)]
        if not self.function.startswith(("spmv", "segment_")) and "by" not in self.options:
            return [dense(self.shape, 0)]
        lengths = self.lengths()
        if self.function == "spmv":
            columns = self.options.get("columns", len(lengths))
            indices = (inputs.words(self.shape[0], 2) % columns).astype(np.int32)
            indptr = np.concatenate([[0], lengths]).cumsum().astype(np.int32)
            x = _values((columns, *self.shape[1:]), self.dtype, 1)
            return [np.asarray(x, order=self.order), dense(self.shape[:1], 0), indices, indptr]
        if self.options.get("by") == "ids":
            ids = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
            return [dense(self.shape, 0), inputs.shuffled(ids)]
        return [dense(self.shape, 0), lengths]


def _each(functions: str, dtypes: tuple[str, ...], /, **options: Any) -> list[Case]:
    shape = (inputs.HARD_ROWS, 1301)
    return [
        Case(function, dtype, shape, {"axis": 1, **options}, hard=True)
        for function in functions.split()
        for dtype in dtypes
    ]


def _ragged(function: str, dtypes: tuple[str, ...], *columns: int, **options: Any) -> list[Case]:
    return [Case(function, dtype, (9001, *columns), options) for dtype in dtypes]


def _chunked(method: str, ops: str, dtypes: tuple[str, ...]) -> list[Case]:
    return [
        Case(f"Accumulator.{method}", dtype, (1301, 3), {"op": op})
        for op in ops.split()
        for dtype in dtypes
    ]


def _with_special_values(cases: list[Case]) -> list[Case]:
    """Each kind of values gets a column of chunks, or segments of every length."""
    shapes = {True: (1301, inputs.HARD_ROWS), False: (7200 * inputs.HARD_ROWS,)}
    return [
        replace(case, shape=shapes[case.function.startswith("Accumulator")], hard=True)
        for case in cases
        if case.dtype == "float32" or case.options.get("op") == "sum"
    ]


_ANY_TYPE = "sum nansum prod mean nanmean var nanvar var_mean std vector_norm any all"
_ORDERED = "min max nanmin nanmax argmin argmax nanargmin nanargmax argmin_margin argmax_margin"
_SINGLE = ("float32",)
_SOME = ("bfloat16", "float64", "complex64")

# Every operator on every type that it takes, with special values.
_DENSE = [
    *_each(f"{_ANY_TYPE} vecdot cumsum cumprod linear_recurrence", EVERY_TYPE),
    *_each(f"{_ORDERED} logsumexp softmax log_softmax", REAL),
    *_each("cumulative_min cumulative_max logcumsumexp", REAL),
    *_each("top_k", REAL, k=40),
    *_each("top_k", ("int8", *FLOATS), k=5, mode="smallest"),
    *_each("var nanvar var_mean std", _SINGLE, ddof=1),
    *(c for ord in (0, 1, 3, np.inf, -np.inf) for c in _each("vector_norm", _SOME, ord=ord)),
    *_each("sum mean cumsum softmax", ("float16",), dtype="float32"),
    *_each("cumsum linear_recurrence", _SINGLE, exclusive=True, reverse=True),
    *_each("cumprod", _SINGLE, include_initial=True),
    *_each("reduce", _SINGLE, op=("min", "var", "logsumexp")),
]
_OF_DATA = [
    *_each("nanstd nanprod count_nonzero nancumsum", (*_SOME, "float32", "int8")),
    *_each("cumulative_sum cumulative_prod", _SINGLE),
    *_each("average", FLOATS),
    *_each("sum mean var prod max argmax logsumexp", ("float32", "float64"), where=True),
    *_each("median nanmedian", REAL),
    *_each("quantile nanquantile", FLOATS, q=(0.1, 0.75)),
]
_OF_MODELS = [
    *(
        Case("matmul", dtype, (inputs.HARD_ROWS, 1301), {"columns": 20}, hard=True)
        for dtype in FLOATS
    ),
    *_each("entropy cross_entropy rms_norm layer_norm", FLOATS),
    *_each("norm_gradient", FLOATS[1:], centres=True),
    *_each("norm_gradient", _SINGLE, centres=False),
    *(
        case
        for function in ("softmax", "log_softmax", "logsumexp", "entropy", "var")
        for case in _each("row_gradient", _SINGLE, function=function)
    ),
    *(
        Case("sample", dtype, (inputs.HARD_ROWS, 1301), options, hard=True)
        for dtype in FLOATS
        for options in ({"top_p": 0.9}, {"top_k": 40, "temperature": 0.7, "min_p": 0.01})
    ),
]
_RAGGED_AND_CHUNKED = [
    *_ragged("segment_reduce", EVERY_TYPE, op="sum"),
    *(
        case
        for op in f"{_ANY_TYPE} {_ORDERED} logsumexp".split()[1:]
        for case in _ragged("segment_reduce", _SINGLE, op=op)
    ),
    *_ragged("segment_scan", (*_SOME, "int32"), op="sum", reverse=True),
    *(
        case
        for op in ("prod", "min", "max", "logsumexp")
        for case in _ragged("segment_scan", _SINGLE, op=op)
    ),
    *_ragged("segment_softmax", FLOATS),
    *_ragged("segment_log_softmax", FLOATS),
    *_ragged("spmv", (*FLOATS, *COMPLEX), alpha=0.75),
    *_ragged("spmv", _SOME, 3),
    *_ragged("spmv", _SINGLE, semiring="min_plus"),
    *_ragged("spmv", _SINGLE, semiring="max_times"),
    *_chunked("result", f"{_ANY_TYPE} {_ORDERED} logsumexp", _SINGLE),
    *_chunked("result", "sum", (*_SOME, "int8")),
    *_chunked("scan", "sum prod max logsumexp", _SINGLE),
]
# The steps of gradients. Every kind of values meets every other.
_ELEMENTWISE = [
    Case("elementwise", dtype, (inputs.HARD_ROWS, 16 * inputs.HARD_ROWS), options, hard=True)
    for options, dtypes in [
        *(({"function": name}, FLOATS[2:]) for name in (*_BINARY, "ceil", "fraction", "exponent")),
        ({"function": "cast", "dtype": "float16"}, ("bfloat16", "float32")),
        ({"function": "cast", "dtype": "float32"}, ("int64", "float16", "float64")),
    ]
    for dtype in dtypes
]
OPERATORS = [
    *_DENSE,
    *_RAGGED_AND_CHUNKED,
    *_with_special_values(_RAGGED_AND_CHUNKED),
    *_ELEMENTWISE,
    *_OF_MODELS,
    *_OF_DATA,
]

# Shapes that reach each family of GPU kernels, and each way in which blocks work together.
FAMILIES = [
    Case("sum", "float32", (2_000_003,)),
    Case("argmax_margin", "bfloat16", (7, 20_001), {"axis": 1}),
    Case("var", "float64", (1001, 64), {"axis": 0}),
    Case("sum", "float32", (27_001, 10), {"axis": 1}),
    Case("sum", "float32", (701, 401), order="F"),
    Case("cumsum", "float32", (1_000_003,), {"axis": 0}),
    Case("cumsum", "float32", (3001, 33), {"axis": 0}),
    Case("softmax", "float32", (3, 50_257), {"axis": 1}),
    Case("softmax", "float32", (31, 5, 301), {"axis": (0, 2)}),
    Case("log_softmax", "float16", (301, 10), {"axis": 1}),
    Case("top_k", "float32", (3, 50_257), {"k": 50, "axis": 1}),
    Case("top_k", "float32", (9001, 64), {"k": 100, "axis": 0}),
    Case("top_k", "int16", (301, 64), {"k": 3, "axis": 1}),
    Case("top_k", "float32", (3, 9001), {"k": 5000, "axis": 1}),
    Case("median", "float32", (3, 50_257), {"axis": 1}),
    Case("compress", "float32", (300_001,)),
    Case("layer_norm", "bfloat16", (31, 2051), {"axis": 1}),
    Case("recurrence_gradient", "float32", (31, 301)),
    Case("sample", "float32", (3, 50_257), {"top_p": 0.9}),
    Case("matmul", "float32", (131, 301), {"columns": 77}),
    Case("attention", "float32", (2, 70, 16), {"window": 40}),
    Case("segment_scan", "float32", (30_001,), {"op": "sum"}),
    Case("segment_reduce", "float32", (9001, 9), {"op": "sum", "by": "ids"}),
    Case("scatter_reduce", "float32", (30_001,), {"op": "sum", "by": "ids"}),
    Case("take", "float32", (9001, 12), {"by": "ids"}),
    Case("spmv", "float32", (300_001,)),
    Case("spmv", "float32", (4_200_001,), {"columns": 300_007}),
    Case("spmv", "float32", (9001, 12)),
    Case("sampled_vecdot", "float32", (9001, 12), {"by": "ids"}),
    Case("spmv", "float32", (9001,), {"transposed": True}),
    Case("elementwise", "float32", (301, 64), {"function": "divide"}),
    Case("Accumulator.result", "float32", (2_000_003,), {"op": "sum"}),
    Case("Accumulator.scan", "float32", (100_003,), {"op": "sum"}),
    Case("Accumulator.scan", "float32", (3001, 33), {"op": "sum"}),
]

ALL = [*FAMILIES, *OPERATORS]


def in_both_orders(cases: list[Case]) -> list[Case]:
    """Other loops serve a matrix that lies the other way in memory."""
    matrices = [case for case in cases if len(case.shape) > 1]
    return [*cases, *(replace(c, order="F" if c.order == "C" else "C") for c in matrices)]
