"""cuBLAS's isamax, with its result left on the device."""

import torch
from monofold._bench.case import Case
from monofold._bench.timing import Call, Forms
from torch import Tensor

from bench.data import Tensors
from bench.native import library

WORKSPACE_BYTES = 32 << 20  # as NVIDIA advises for Hopper


def version() -> str:
    return library.library_version("cublas")


def forms(case: Case, inputs: Tensors) -> Forms:
    applies = (case.operator, case.axis, case.dtype) == ("argmax", None, "float32")
    return {"": lambda: _argmax(inputs[0])} if applies else {}


def _argmax(x: Tensor) -> Call:
    handle = library.handle("cublas")
    workspace = library.scratch_like(x, WORKSPACE_BYTES)
    stream = library.current_stream()
    library.invoke("cublas", "use_stream", handle, workspace, WORKSPACE_BYTES, stream)
    position = x.new_zeros((), dtype=torch.int32)
    run = library.bind("cublas", "argmax_float32", handle, x, x.numel(), position, keep=workspace)
    return Call(run, outputs=lambda _: (position - 1,))
