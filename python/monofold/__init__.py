"""Reductions, scans and sparse products at the speed of memory, with the same bits everywhere.

Functions take NumPy, CuPy, PyTorch and JAX arrays, and return the same kind on the same device.
"""

# ruff: noqa: F403
from monofold._core import version as __version__  # noqa: F401
from monofold._devices import *
from monofold._reductions import *
from monofold._scans import *
from monofold._softmax import *
from monofold._sparse import *
from monofold._top_k import *
