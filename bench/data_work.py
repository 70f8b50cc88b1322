"""`python -m bench.data_work` times masks, missing values, quantiles and compaction.

On a GPU the peers are PyTorch, CuPy and CUB. On the CPU they are NumPy and Bottleneck, and the
arrays have a sixteenth of the rows.
"""

import argparse
import ctypes
import functools
import importlib
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import monofold as mf
import numpy as np
import torch
from monofold._bench.timing import Call, Timer
from torch import Tensor

from bench.native.library import bind, current_stream, invoke, scratch_like
from bench.tables import number, table
from bench.timing import GPU, captured

IS_GPU = torch.cuda.is_available()
DEVICE, ROWS = ("cuda", 16_384) if IS_GPU else ("cpu", 1024)
AXES = {"rows": 1, "columns": 0, "whole": None}
PLAIN = {"nanstd": "std", "nanprod": "prod", "count_nonzero": "sum", "nancumsum": "cumsum"}
PEERS = ("PyTorch", "CuPy", "CUB") if IS_GPU else ("NumPy", "Bottleneck")
# The plain counterpart's time is scaled to the same bytes.
CONTENDERS = ("monofold", "Plain", *PEERS)

Function = Callable[[], Any]
Job = tuple[str, dict[str, Function], float]  # the last is our bytes over the plain call's


def peers(name: str, *arrays: Tensor, **options: Any) -> dict[str, Function]:
    """Those that have a function of NumPy's name and arguments."""
    if IS_GPU and "where" in options:
        return {}
    libraries = {"CuPy": "cupy"} if IS_GPU else {"NumPy": "numpy", "Bottleneck": "bottleneck"}
    found: dict[str, Function] = {}
    for peer, module in libraries.items():
        library = importlib.import_module(module)
        convert = library.asarray if IS_GPU else np.asarray
        given = {k: convert(v) if isinstance(v, Tensor) else v for k, v in options.items()}
        if hasattr(library, name):
            found[peer] = functools.partial(getattr(library, name), *map(convert, arrays), **given)
    return found


def ours(name: str, *arrays: Tensor, **options: Any) -> Function:
    return functools.partial(getattr(mf, name), *arrays, **options)


def folds(x: Tensor, gaps: Tensor) -> Iterator[Job]:
    where, weights = ~gaps.isnan(), x.abs()
    for way, axis in AXES.items():
        for name in ("sum", "mean", "max", "var", "argmax"):
            options = {"axis": axis, "where": where} | ({"initial": -9} if name == "max" else {})
            own = {"monofold": ours(name, x, **options), "Plain": ours(name, x, axis=axis)}
            others = {} if name == "argmax" else peers(name, x, **options)
            yield f"{name} where, {way}", own | others, 1.25
        for name, plain in PLAIN.items():
            if axis is None and plain == "cumsum":
                continue
            own = {"monofold": ours(name, gaps, axis=axis), "Plain": ours(plain, x, axis=axis)}
            yield f"{name}, {way}", own | ({} if IS_GPU else peers(name, gaps, axis=axis)), 1
        options = {"axis": axis, "weights": weights}
        own = {"monofold": ours("average", x, **options), "Plain": ours("mean", x, axis=axis)}
        yield f"average, {way}", own | ({} if IS_GPU else peers("average", x, **options)), 2


def quantiles(x: Tensor, gaps: Tensor) -> Iterator[Job]:
    for way, axis in AXES.items():
        for name, array in ("median", x), ("nanmedian", gaps):
            functions = {"monofold": ours(name, array, axis=axis)}
            if IS_GPU:
                along = () if axis is None else (axis,)
                functions["PyTorch"] = functools.partial(getattr(torch, name), array, *along)
            if name == "median" or not IS_GPU:
                functions |= peers(name, array, axis=axis)
            yield f"{name}, {way}", functions, 1
        options = {"q": [0.1, 0.5, 0.9], "axis": axis}
        others = {} if IS_GPU else peers("quantile", x, **options)
        yield f"quantile of three, {way}", {"monofold": ours("quantile", x, **options)} | others, 1


def select_by_cub(flags: Tensor, x: Tensor) -> Function:
    size = ctypes.c_size_t()
    arrays = x, flags, torch.empty_like(x), x.new_empty(1, dtype=torch.int64)
    arguments = ctypes.byref(size), *arrays, len(x), current_stream()
    invoke("cub", "select_float32", None, *arguments)
    return bind("cub", "select_float32", scratch_like(x, size.value), *arguments)


def compactions(x: Tensor) -> Iterator[Job]:
    for percent in 1, 50, 99:
        flags = torch.rand_like(x) < percent / 100
        functions = {"monofold": ours("compress", flags, x, size=int(flags.sum()))}
        assert torch.equal(functions["monofold"](), x[flags])
        others = {"CUB": select_by_cub(flags, x)} if IS_GPU else peers("compress", flags, x)
        yield f"compress, {percent}% kept", functions | others, 1


def measure(functions: dict[str, Function]) -> dict[str, float]:
    calls = {name: Call(function) for name, function in functions.items()}
    for name, call in calls.items():
        call.run()
        if IS_GPU and name not in ("PyTorch", "CuPy"):  # those wait for the GPU
            calls[name] = captured(call)
    times = (GPU if IS_GPU else Timer()).in_turns(calls, turns=3)
    return {name: 1e6 * statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    only, lines = parser.parse_args().only, []
    if IS_GPU:
        torch.cuda.set_stream(torch.cuda.Stream())
    torch.manual_seed(0)
    x = 1 + torch.randn(ROWS, 4096, device=DEVICE) / 1000
    x *= torch.randn_like(x).sign()
    gaps = x.masked_fill(torch.rand_like(x) < 0.1, torch.nan)
    normal = torch.randn_like(x)
    jobs = folds(x, gaps), quantiles(normal, normal + 0 * gaps), compactions(x.view(-1))
    for name, functions, scale in (job for group in jobs for job in group):
        if re.search(only, name):
            times = {k: v * (scale if k == "Plain" else 1) for k, v in measure(functions).items()}
            lines.append([name, *(number(times[k]) if k in times else "" for k in CONTENDERS)])
            print(*lines[-1], sep=" | ", file=sys.stderr)
    device = torch.cuda.get_device_name() if IS_GPU else "the CPU"
    print(f"Microseconds on {device}, for {ROWS} x 4096 float32, a tenth missing\n")
    print(table(["Job", *CONTENDERS], lines))


if __name__ == "__main__":
    main()
