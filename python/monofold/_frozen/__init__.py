"""Checks this machine's results against hashes of the bits that every machine must give.

The hashes come from the tests' NumPy definition, never from the library: see tests/freeze.py.
"""

import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import resources
from typing import Any, NamedTuple

import monofold as mf
from monofold import _core
from monofold._frozen import cases
from monofold._frozen.arrays import RawArray
from monofold._frozen.cases import Case
from monofold._frozen.inputs import Array, name_of


class Mismatch(NamedTuple):
    """A call, spelled out, and the hashes of its results."""

    case: str
    expected: str
    actual: str


class Report(NamedTuple):
    checked: int
    mismatches: list[Mismatch]


@functools.cache
def hashes() -> dict[str, str]:
    found: dict[str, str] = json.loads((resources.files(__name__) / "hashes.json").read_text())
    return found


def digest(results: Sequence[Array]) -> str:
    hasher = hashlib.sha256()
    for result in results:
        hasher.update(f"{name_of(result.dtype)}{result.shape}".encode())
        hasher.update(result.tobytes())
    return hasher.hexdigest()[:16]


def _reloaded(running: mf.Accumulator) -> mf.Accumulator:
    return mf.Accumulator.from_bytes(running.to_bytes())


def _reduce_chunks(op: str, chunks: list[Any], first_length: int) -> Any:
    running, later = mf.Accumulator(op), mf.Accumulator(op, first_length)
    running.update(chunks[0])
    for chunk in chunks[1:-1]:
        later.update(chunk)
    running.merge(_reloaded(later))
    running.update(chunks[-1])
    return running.result()


def _scan_chunks(op: str, chunks: list[Any]) -> tuple[Any, ...]:
    running = mf.Accumulator(op)
    scanned = [running.scan(chunk) for chunk in chunks[:-1]]
    return *scanned, _reloaded(running).scan(chunks[-1])


def call(case: Case, put: Callable[[Array], Any]) -> tuple[Any, ...]:
    """`put` moves an array to where the call is to run."""
    on_host = case.arrays()
    arrays, options = [put(array) for array in on_host], dict(case.options)
    operator = [options.pop("op")] if "op" in options else []
    if options.get("where") or case.function == "average":
        options["where" if "where" in options else "weights"] = arrays.pop()
    if case.function.startswith("segment_"):
        if options.pop("by", None) == "ids":
            arrays[1] = mf.Segments.from_ids(arrays[1], len(case.lengths()))
        else:
            arrays[1] = mf.Segments.from_lengths(arrays[1])
    elif options.pop("by", None) and case.function == "scatter_reduce":
        arrays.append(len(case.lengths()))
    elif case.function == "spmv":
        x, data, indices, indptr = arrays
        rows = len(on_host[-1]) - 1
        shape = rows, options.pop("columns", rows)
        matrix = mf.CsrMatrix((data, indices, indptr), shape)
        arrays = [matrix.T if options.pop("transposed", False) else matrix, x]
    if case.function == "Accumulator.scan":
        return _scan_chunks(operator[0], arrays)
    if case.function == "Accumulator.result":
        result = _reduce_chunks(operator[0], arrays, len(on_host[0]))
    elif case.function == "sampled_vecdot":
        others = put(on_host[1][::-1].copy())
        result = _core.sampled_vecdot(arrays[0], arrays[0], arrays[1], others, None, None, None)
    elif case.function == "norm_gradient":
        centres = options["centres"]
        given = *arrays, arrays[2] if centres else None, options["axis"], 1e-5, None, centres, True
        result = _core.norm_gradient(*given, None, None, None)[: 2 + centres]
    elif case.function == "row_gradient":
        given = *arrays, None, None, None, options["function"], options["axis"], 0, None, None
        result = _core.row_gradient(*given, None, None, None)
    elif case.function == "recurrence_gradient":
        result = _core.recurrence_gradient(*arrays, None, 1, False, False, None, None, None)
    elif case.function == "matmul":
        result = mf.matmul(*arrays)
    elif case.function == "attention":
        result = _core.attention(*arrays, 0.25, True, None, None, None)
    elif case.function == "elementwise":
        function, dtype = options["function"], options.get("dtype")
        result = _core.elementwise(tuple(arrays), function, dtype, None, None, None, None, None)
    else:
        result = getattr(mf, case.function)(*operator, *arrays, **options)
    return result if isinstance(result, tuple) else (result,)


def compare(case: Case, put: Callable[[Array], Any], get: Callable[[Any], Array]) -> list[Mismatch]:
    actual, expected = digest([get(part) for part in call(case, put)]), hashes()[case.name]
    return [] if actual == expected else [Mismatch(str(case), expected, actual)]


def verify(device: str = "cpu", *, everything: bool = False) -> Report:
    """Runs the frozen cases on "cpu" or on "cuda", the first GPU.

    A GPU compiles a kernel for nearly every case, so unless `everything` is asked for, it takes
    only those that reach each family of kernels.
    """
    if device not in ("cpu", "cuda"):
        raise ValueError(f'device must be "cpu" or "cuda", but is {device!r}')
    on_gpu = device == "cuda"
    if on_gpu and not mf.cuda_available():
        raise RuntimeError('device is "cuda", but a CUDA driver, a GPU or NVRTC is missing')
    chosen = cases.FAMILIES if on_gpu and not everything else cases.ALL
    if not on_gpu:
        chosen = cases.in_both_orders(chosen)
    put = functools.partial(RawArray.of, on_gpu=on_gpu)

    def check(case: Case) -> list[Mismatch]:
        return compare(case, put, RawArray.to_numpy)

    # Kernels compile side by side.
    with ThreadPoolExecutor(min(mf.get_num_threads(), 16) if on_gpu else 1) as pool:
        return Report(len(chosen), [each for found in pool.map(check, chosen) for each in found])
