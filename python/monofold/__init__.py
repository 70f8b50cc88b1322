"""Reductions, scans and sparse products at the speed of memory, with the same bits everywhere.

Functions take NumPy, CuPy, PyTorch and JAX arrays, and return the same kind on the same device.
"""

from monofold._core import version as __version__
from monofold._devices import cuda_available, get_num_threads, set_num_threads
from monofold._reductions import IndexMargin, argmax, argmax_margin, argmin, argmin_margin, sum
from monofold._scans import Accumulator, cumsum
from monofold._sparse import CsrMatrix, spmv

__all__ = [
    "Accumulator",
    "CsrMatrix",
    "IndexMargin",
    "__version__",
    "argmax",
    "argmax_margin",
    "argmin",
    "argmin_margin",
    "cuda_available",
    "cumsum",
    "get_num_threads",
    "set_num_threads",
    "spmv",
    "sum",
]
