"""Runs each variant of each family of kernels, and compares its bits with the CPU's.

Every input ends where its allocation does. The shapes are those that reach the variants on an H100.
With the arguments I and N, it makes every Nth call from the Ith.
"""

import sys

import monofold as mf
import numpy as np
from monofold import _frozen
from monofold._frozen.cases import FAMILIES, Case
from support import backends, frozen, inputs
from support.checks import assert_same_bits


def dense(function, dtype, shapes, /, axis=1, **options):
    return [Case(function, dtype, shape, {"axis": axis, **options}) for shape in shapes]


def ragged(function, /, *shapes, **options):
    return [Case(function, "float32", shape, options) for shape in shapes]


def chunked(method, op, *shapes):
    return [Case(f"Accumulator.{method}", "float32", shape, {"op": op}) for shape in shapes]


ROWS = [(9001, 31), (701, 1501), (2, 9001), (1, 5)]
TILES = [(7001, 45), (301, 1001), (2001, 40, 5), (1, 90_001, 3), (2, 500, 301), (1501, 301)]
SCANS = [(3, 9001), (99_001, 3, 4), (5001, 6), (3001, 64), (1, 9001, 131), (1, 2001, 601)]
SOFTMAXES = [(140, 1501), (1, 300_001), (301, 64), (2, 70, 37), (1, 9001, 17)]
CASES = [
    *FAMILIES,
    *dense("sum", "float32", ROWS + TILES),
    *dense("argmax_margin", "int8", [(40_001, 27), (2, 600_001), (1, 9001, 128)]),
    *dense("sum", "float32", [(31, 5, 301)], axis=(0, 2)),
    *dense("var", "float64", [(1, 20_001, 8)]),
    *dense("vecdot", "complex64", [(301, 77)]),
    *dense("cumsum", "float32", SCANS),
    *dense("cumsum", "bfloat16", [(2, 70_001), (301, 77)], exclusive=True, reverse=True),
    *dense("linear_recurrence", "float64", [(2, 9001), (1, 901, 33)]),
    *dense("softmax", "float32", SOFTMAXES),
    *dense("top_k", "float32", [(9001, 301), (2, 3001, 21), (1, 300_001)], k=40),
    *dense("top_k", "bfloat16", [(2, 4501)], k=4096),
    *dense("layer_norm", "bfloat16", [(301, 64), (31, 2051), (3, 70_001), (1, 300_001)]),
    *dense("rms_norm", "float32", [(301, 77)], axis=0),
    *dense("norm_gradient", "bfloat16", [(301, 64), (70, 2051), (3, 40_001)], centres=True),
    *dense("row_gradient", "float32", [(31, 2051), (3, 70_001)], function="softmax"),
    *dense("median", "float32", [(301, 7), (70, 301), (3, 301, 37), (1, 9001, 33), (1, 300_001)]),
    *dense("mean", "float32", [(301, 77), (2, 9001)], where=True),
    *ragged("matmul", (1, 9001), (7, 320), (1500, 1100), columns=1280),
    *ragged("recurrence_gradient", (301, 77), (3, 4500)),
    *ragged("compress", (30_001,)),
    *dense("cross_entropy", "float32", [(31, 2051)]),
    *(Case("sample", "float32", (rows, 9001), {"top_k": 50, "top_p": 0.9}) for rows in (1, 301)),
    *ragged("segment_reduce", (30_001,), (900_001,), op="argmax"),
    *ragged("segment_scan", (30_001,), (9001, 9), op="sum", reverse=True, exclusive=True),
    *ragged("segment_scan", (30_001,), op="max", include_initial=True),
    *ragged("segment_softmax", (30_001,), (9001, 9)),
    *ragged("spmv", (900_001,), (9001, 3)),
    *ragged("elementwise", (30_001,), (301, 77), function="add"),
    *chunked("result", "argmax_margin", (100_001,), (30_001, 9), (41, 2001)),
    *chunked("scan", "sum", (70_001, 3), (41, 2001)),
]
STRIDED = [
    *(case for f in ("sum", "cumsum", "softmax") for case in dense(f, "float32", [(3, 9001)])),
    *dense("top_k", "float32", [(3, 9001)], k=40),
    *ragged("segment_reduce", (30_001,), op="sum"),
]
STREAMED = [((90_001,), 0), ((9001, 9), 0), ((9001, 9), 1)]


def ending_with_its_memory(x):
    """Off a vector's boundary, in the same order."""
    return inputs.misaligned(x) if x.flags.c_contiguous else inputs.misaligned(x.T).T


def check(case, layout):
    def results(backend):
        parts = _frozen.call(case, lambda array: backend.put(layout(frozen.typed(array))))
        return tuple(map(backend.get, parts))

    assert_same_bits(results(backends.load("driver")), results(backends.load("numpy")), str(case))


def check_streamed(function, shape, axis):
    x, device = inputs.values(shape), mf.ThroughCuda(memory=1 << 19)
    assert_same_bits(function(x, axis, device=device), function(x, axis), function.__name__)


runs = [(check, case, layout) for case in CASES for layout in (np.asarray, ending_with_its_memory)]
runs += [(check, case, inputs.reversed_in_memory) for case in STRIDED]
runs += [(check_streamed, f, *cut) for f in (mf.sum, mf.cumsum) for cut in STREAMED]
share, shares = map(int, sys.argv[1:])
for function, *arguments in runs[share::shares]:
    function(*arguments)
print("Every call gave the CPU's bits")
