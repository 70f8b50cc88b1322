"""cuSPARSE's CSR algorithms, after preprocessing. Only the last of each kind repeats its bits."""

import ctypes
import weakref
from functools import partial

from monofold._bench.case import Case
from monofold._bench.timing import Call, Forms

from bench.data import Tensors
from bench.native import library


def version() -> str:
    return library.library_version("cusparse")


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator != "spmv":
        return {}
    algorithms = (1, 2, 3) if case.shape else (1, 2)
    return {f"ALG{algorithm}": partial(_prepared, algorithm, inputs) for algorithm in algorithms}


def _prepared(algorithm: int, inputs: Tensors) -> Call:
    data, _, indptr, x = inputs
    y = x.new_empty((len(indptr) - 1, *x.shape[1:]))
    product, size = ctypes.c_void_p(), ctypes.c_size_t()
    library.invoke(
        "cusparse",
        "describe_product",
        *(ctypes.byref(product), ctypes.byref(size), library.handle("cusparse"), algorithm),
        *(
            data.itemsize,
            len(y),
            len(x),
            len(data),
            x[0].numel(),
            *inputs,
            y,
            library.current_stream(),
        ),
    )
    scratch = library.scratch_like(x, size.value)
    library.invoke("cusparse", "preprocess", product, scratch)
    run = library.bind("cusparse", "multiply", product, scratch)
    weakref.finalize(run, library.bind("cusparse", "destroy_product", product))
    return Call(run, outputs=lambda _: (y,), prepare_again=partial(_prepared, algorithm, inputs))
