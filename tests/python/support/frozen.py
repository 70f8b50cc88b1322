"""The frozen cases, by the definition and on the back ends."""

import numpy as np
from monofold import _frozen
from monofold._frozen.inputs import BFLOAT16

from support import (
    checks,
    definition,
    dtypes,
    masked,
    products,
    quantiles,
    recurrence_gradient,
    rowwise,
    segments,
    sparse,
    top_k,
)


def typed(array):
    """With a bfloat16 that NumPy can compute with."""
    return array.view(dtypes.bfloat16) if array.dtype == BFLOAT16 else array


def of_segments(case, x, places, op=None, by=None, **options):
    rows = segments.HostSegments(case.lengths(), places if by == "ids" else None)
    if case.function.endswith("_reduce"):
        return segments.reduced(op, x, rows, **options)
    function = segments.SCANS[op] if op else case.function.removeprefix("segment_")
    return segments.each_element(function, x, rows, **options)


def of_matrix(x, *arrays, transposed=False, columns=None, **options):
    matrix = sparse.HostCsr(*arrays, (len(arrays[2]) - 1, columns or len(x)))
    return sparse.product(matrix.transposed() if transposed else matrix, x, **options)


def of_chunks(case, x, op):
    if case.function == "Accumulator.result":
        return checks.definition_of(op)(x, axis=0)
    return tuple(case.chunks(checks.definition_of(segments.SCANS[op])(x, axis=0)))


def of_elements(*arrays, function, dtype=None):
    if function == "cast":
        result = definition.widened(arrays[0]).astype(dtype)
    elif function in ("fraction", "exponent"):
        fraction, exponent = np.frexp(*arrays)
        result = fraction if function == "fraction" else exponent * np.isfinite(fraction)
    else:
        result = getattr(np, function)(*arrays)
    return definition.finished(result, result.dtype)


@np.errstate(all="ignore")
def defined_results(case):
    arrays, options = [typed(array) for array in case.arrays()], dict(case.options)
    if case.function.startswith(("segment_", "scatter_")):
        return of_segments(case, *arrays, **options)
    if case.function == "take":
        return arrays[0][arrays[1]]
    if case.function == "sampled_vecdot":
        x, ids = arrays
        return checks.definition_of("vecdot")(x[ids], x[ids[::-1]], axis=1)
    if case.function.startswith("Accumulator"):
        return of_chunks(case, np.concatenate(arrays), **options)
    if case.function == "spmv":
        return of_matrix(*arrays, **options)
    if case.function == "elementwise":
        return of_elements(*arrays, **options)
    if case.function == "recurrence_gradient":
        return recurrence_gradient.of_rows(*arrays)
    if case.function == "matmul":
        return products.matmul(*arrays)
    if case.function == "attention":
        return products.attention(*arrays, 0.25, True)
    if case.function == "compress":
        return arrays[1][arrays[0]]
    if options.pop("where", False):
        return masked.reduce(case.function, *arrays, **options)
    if case.function == "average":
        options["weights"] = arrays.pop()
    if hasattr(quantiles, case.function):
        return getattr(quantiles, case.function)(*arrays, **options)
    if hasattr(rowwise, case.function):
        return getattr(rowwise, case.function)(*arrays, **options)
    if case.function == "reduce":
        return tuple(checks.definition_of(op)(*arrays, **options) for op in options.pop("op"))
    function = top_k.top_k if case.function == "top_k" else checks.definition_of(case.function)
    return function(*arrays, **options)


def defined_hash(case):
    results = defined_results(case)
    parts = results if isinstance(results, tuple) else [results]
    return _frozen.digest([np.asarray(part) for part in parts])


def mismatches(backend, cases):
    def put(array):
        return backend.put(typed(array))

    return [found for case in cases for found in _frozen.compare(case, put, backend.get)]
