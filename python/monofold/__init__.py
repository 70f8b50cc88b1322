"""Reductions, scans and sparse products at the speed of memory, with the same bits everywhere.

Functions take NumPy, CuPy, PyTorch and JAX arrays, and return the same kind on the same device.
"""

# ruff: noqa: F403
from typing import TYPE_CHECKING as _TYPE_CHECKING

from monofold import _core, _hooks
from monofold import ops as ops
from monofold._accumulator import Accumulator as Accumulator
from monofold._compress import compress as compress
from monofold._devices import *
from monofold._extremes import *
from monofold._logits import *
from monofold._matmul import matmul as matmul
from monofold._norms import *
from monofold._operator import Operator as Operator
from monofold._quantiles import *
from monofold._reductions import *
from monofold._scans import *
from monofold._scatter import *
from monofold._segments import *
from monofold._softmax import *
from monofold._source import CompileError as CompileError
from monofold._sparse import *
from monofold._top_k import top_k as top_k
from monofold.ops import IndexLogProbability as IndexLogProbability
from monofold.ops import IndexMargin as IndexMargin
from monofold.ops import ValuesIndices as ValuesIndices
from monofold.ops import VarMean as VarMean

__version__ = _core.version
_core.set_hooks(_hooks)

if _TYPE_CHECKING:
    from monofold import torch as torch
else:
    __all__ = ["__version__", *(name for name in dir() if not name.startswith("_"))]

    def __getattr__(name: str) -> object:
        """`monofold.torch` imports PyTorch, and so is itself imported only at its first use."""
        if name != "torch":
            raise AttributeError(f"module 'monofold' has no attribute {name!r}")
        import monofold.torch

        return monofold.torch
