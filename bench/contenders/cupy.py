"""CuPy, on the same memory and the same default stream as PyTorch."""

from functools import partial

import cupy
from torch.utils.dlpack import from_dlpack

from bench.cases import Case
from bench.contenders import Forms
from bench.data import Tensors, keywords
from bench.timing import Call, as_tuple

FUNCTIONS = {"sum": cupy.sum, "argmax": cupy.argmax, "var": cupy.var, "cumsum": cupy.cumsum}


def version() -> str:
    return str(cupy.__version__)


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator not in FUNCTIONS or case.dtype == "bfloat16":
        return {}
    return {"": lambda: _prepared(case, inputs)}


def _prepared(case: Case, inputs: Tensors) -> Call:
    cupy.get_default_memory_pool().free_all_blocks()
    arrays = [cupy.from_dlpack(tensor) for tensor in inputs]
    return Call(
        partial(FUNCTIONS[case.operator], *arrays, **keywords(case, cupy)),
        outputs=lambda result: tuple(from_dlpack(array) for array in as_tuple(result)),
    )
