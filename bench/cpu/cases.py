"""What is measured: the GPU benchmark's families at about 128 MB, with odd sizes among them."""

import math
from dataclasses import replace
from functools import partial

from monofold._bench.case import Case

from bench.cases import SCATTERS

MATRICES = ("5pt", "27pt", "rmat", "uniform 16/row", "band 256/row")
SMALL_CALLS = ("sum", "max", "argmax", "cumsum")
SMALL_LENGTH = 16


def shrunk(case: Case, factor: int) -> Case:
    """With so many times fewer entries, or elements along its longest axis."""
    if case.matrix:
        return replace(case, entries=case.entries // factor)
    shape = list(case.shape)
    longest = shape.index(max(shape))
    shape[longest] = max(math.ceil(shape[longest] / factor), case.keywords().get("k", 2))
    return replace(case, shape=tuple(shape))


cpu = partial(Case, "cpu")
DENSE = (
    cpu("argmax_margin", (3355443, 10), 1),
    cpu("argmax_margin", (262144, 128), 1),
    cpu("argmax_margin", (33554, 1000), 1),
    cpu("argmax_margin", (667, 50257), 1),
    cpu("argmax_margin", (5791, 5795), 0),
    cpu("argmax_margin", (512, 128256), 1, "bfloat16"),
    cpu("argmax", (33554432,)),
    cpu("argmax", (3355443, 10), 1),
    cpu("argmax", (500813, 67), 1),
    cpu("argmax", (33554, 1000), 1),
    cpu("argmax", (8192, 4096), 0),
    cpu("argmax", (64, 21, 24967), 1),
    cpu("argmax", (33554, 1000), 1, "int32"),
    cpu("max", (33554, 1000), 1),
    cpu("sum", (33554467,)),
    cpu("sum", (524288, 64), 1),
    cpu("sum", (5791, 5795), 0),
    cpu("sum", (11184811, 3), 0),
    cpu("sum", (11184811, 3), 1),
    cpu("sum", (1024, 16384), 1, "float64"),
    cpu("sum", (1024, 16384), 0, "float64"),
    cpu("sum", (167772, 100), 1, "float64"),
    cpu("sum", (20, 838861), 1, "float64"),
    cpu("cumsum", (33554432,)),
    cpu("cumsum", (5791, 5795), 1),
    cpu("cumsum", (5791, 5795), 0),
    cpu("cumsum", (2097152, 16), 1),
    cpu("cumsum", (2097152, 16), 0),
    cpu("cumsum", (64, 524287), 1),
    cpu("top_k", (262144, 256), 1, "bfloat16", options=(("k", 8),)),
    cpu("top_k", (33554, 1000), 1, options=(("k", 5),)),
    cpu("top_k", (221, 151936), 1, options=(("k", 50),)),
    cpu("logsumexp", (8192, 4096), 1),
    cpu("logsumexp", (512, 128256), 1, "bfloat16"),
    cpu("var", (8192, 4096), 1),
    cpu("var", (512, 128256), 1, "bfloat16"),
    cpu("softmax", (8192, 4096), 1),
    cpu("log_softmax", (667, 50257), 1),
    cpu("logcumsumexp", (5791, 5795), 1),
    cpu("linear_recurrence", (4096, 4096), 1),
    cpu("linear_recurrence", (8, 1024, 2048), 1),
)
SPARSE = [cpu(op, matrix=m, entries=1 << 24) for m in MATRICES for op in ("spmv", "segment_sum")]
WIDE = [cpu("spmv", (n,), matrix=m, entries=(1 << 26) // n) for m in MATRICES for n in (8, 128)]
SCATTERED = [
    cpu("scatter_sum", (count // 4, *width), options=(("size", size // 4),))
    for (count, *width), size in SCATTERS
]
CASES = (*DENSE, *SPARSE, *WIDE, *SCATTERED)
