"""CuPy, on the default stream. Its results come from a pool, so it needs no `out`."""

import importlib
from functools import partial
from typing import Any

import cupy

from monofold._bench.case import Case
from monofold._bench.numpy import product, table_of
from monofold._bench.timing import Arrays, Call, Forms

FUNCTIONS = table_of(cupy)


def version() -> str:
    return str(cupy.__version__)


def put(array: Any, device: str) -> Any:
    return cupy.asarray(array)


get = cupy.asnumpy


def forms(case: Case, inputs: Arrays, out: Arrays = ()) -> Forms:
    if case.dtype == "bfloat16":
        return {}
    names = [""] if case.operator == "spmv" else FUNCTIONS.get(case.operator, {})
    return {form: partial(prepared, case, form, inputs) for form in names}


def prepared(case: Case, form: str, inputs: Arrays) -> Call:
    cupy.get_default_memory_pool().free_all_blocks()
    arrays = [x if isinstance(x, cupy.ndarray) else cupy.from_dlpack(x) for x in inputs]
    if case.operator == "spmv":
        return product(importlib.import_module("cupyx.scipy.sparse"), *arrays)
    return Call(partial(FUNCTIONS[case.operator][form], *arrays, **case.keywords(cupy)))
