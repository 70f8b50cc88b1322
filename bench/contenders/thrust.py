"""Thrust's max_element, with scratch made beforehand."""

import ctypes

import torch
from monofold._bench.case import Case
from monofold._bench.timing import Call, Forms
from torch import Tensor

from bench.data import Tensors
from bench.native import library

SCRATCH_BYTES = 16 << 20


def version() -> str:
    return library.library_version("thrust")


def forms(case: Case, inputs: Tensors) -> Forms:
    applies = (case.operator, case.axis, case.dtype) == ("argmax", None, "float32")
    return {"": lambda: _argmax(inputs[0])} if applies else {}


def _argmax(x: Tensor) -> Call:
    index = ctypes.c_int64(-1)
    scratch = library.scratch_like(x, SCRATCH_BYTES)
    arguments = (scratch, SCRATCH_BYTES, x, x.numel(), ctypes.byref(index))
    run = library.bind("thrust", "argmax_float32", *arguments, library.current_stream())
    return Call(run, outputs=lambda _: (torch.tensor(index.value, device=x.device),))
