"""Reductions, scans and sparse products at the speed of memory, with the same bits everywhere.

Functions take NumPy, CuPy, PyTorch and JAX arrays, and return the same kind on the same device.
"""

import importlib
from typing import TYPE_CHECKING

# The bindings need these. A child that is forked while a thread imports one would wait for ever.
from monofold import _dtypes, _libraries, _pools, ops  # noqa: F401
from monofold._accumulator import Accumulator
from monofold._core import version as __version__
from monofold._devices import (
    ThroughCuda,
    cuda_available,
    get_cpu_isa,
    get_num_threads,
    set_cpu_isa,
    set_num_threads,
)
from monofold._extremes import (
    argmax,
    argmax_margin,
    argmin,
    argmin_margin,
    max,
    min,
    nanargmax,
    nanargmin,
    nanmax,
    nanmin,
)
from monofold._operator import Operator
from monofold._reductions import (
    all,
    any,
    logsumexp,
    mean,
    nanmean,
    nansum,
    prod,
    reduce,
    std,
    sum,
    var,
    vecdot,
    vector_norm,
)
from monofold._scans import (
    cumprod,
    cumsum,
    cumulative_max,
    cumulative_min,
    linear_recurrence,
    logcumsumexp,
    scan,
)
from monofold._segments import (
    Segments,
    segment_log_softmax,
    segment_reduce,
    segment_scan,
    segment_softmax,
)
from monofold._softmax import log_softmax, softmax
from monofold._source import CompileError
from monofold._sparse import CsrMatrix, spmv
from monofold._top_k import ValuesIndices, top_k
from monofold.ops import IndexMargin

__all__ = [
    "Accumulator",
    "CompileError",
    "CsrMatrix",
    "IndexMargin",
    "Operator",
    "Segments",
    "ThroughCuda",
    "ValuesIndices",
    "__version__",
    "all",
    "any",
    "argmax",
    "argmax_margin",
    "argmin",
    "argmin_margin",
    "cuda_available",
    "cumprod",
    "cumsum",
    "cumulative_max",
    "cumulative_min",
    "get_cpu_isa",
    "get_num_threads",
    "linear_recurrence",
    "log_softmax",
    "logcumsumexp",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nansum",
    "ops",
    "prod",
    "reduce",
    "scan",
    "segment_log_softmax",
    "segment_reduce",
    "segment_scan",
    "segment_softmax",
    "set_cpu_isa",
    "set_num_threads",
    "softmax",
    "spmv",
    "std",
    "sum",
    "top_k",
    "var",
    "vecdot",
    "vector_norm",
]

if TYPE_CHECKING:
    from monofold import torch as torch
else:

    def __getattr__(name: str) -> object:
        """`monofold.torch` imports PyTorch, and so is itself imported only at its first use."""
        if name == "torch":
            return importlib.import_module("monofold.torch")
        raise AttributeError(f"module 'monofold' has no attribute {name!r}")
