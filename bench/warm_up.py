"""Fills the compilers' disk caches from many processes at once, before anything is timed."""

import contextlib
import os
import sys
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from monofold._bench import OURS
from monofold._bench.case import Case

from bench import BUILD_DIR, contenders
from bench.native.build import build, library_names
from bench.processes import Child, ChildFailed, Connection

INDUCTOR_CACHE = BUILD_DIR / "inductor"
# How the cores are shared among the contenders that keep compiled kernels on disk.
CORE_SHARES = {OURS: 0.3, "cupy": 0.15, "compile": 0.6}
MOST_CORES = 16  # each process holds a case's input on the GPU
POOL_LIMIT_BYTES = 1 << 30
LIMIT_SECONDS = 150


def configure_caches() -> None:
    """Call before anything is compiled. Child processes inherit the settings."""
    os.environ["MONOFOLD_COMPILE"] = "wait"  # what is timed and checked is the tuned kernel
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(INDUCTOR_CACHE)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or each process starts a pool of its own


def warm_up(cases: Sequence[Case], peers: Collection[str], seconds: float) -> None:
    """Failures are let pass: each is met again, and reported, when its case is measured."""
    cores = min(os.cpu_count() or 1, MOST_CORES)
    deadline = time.monotonic() + min(seconds, LIMIT_SECONDS)
    with contextlib.ExitStack() as stack:
        builders = stack.enter_context(ThreadPoolExecutor())
        for library in {"roofs", *peers}.intersection(library_names()):
            builders.submit(build, library)
        workers = []
        shares = {name: CORE_SHARES[name] for name in CORE_SHARES if name in (OURS, *peers)}
        for name, weight in shares.items():
            work = [c for c in cases if name in contenders.entered(c, peers) and _is_cheap(c)]
            count = min(max(1, round(cores * weight / sum(shares.values()))), len(work))
            for first in range(count):
                workers.append(stack.enter_context(Child(_run_once, name, work[first::count])))
        for worker in workers:
            try:
                worker.receive(max(0, deadline - time.monotonic()))
            except ChildFailed as failure:
                print(f"A warm-up process did not finish: {failure}", file=sys.stderr)
    # The workers tuned their kernels on a GPU that they shared. Forgetting their choices makes
    # torch.compile choose again, among kernels that are compiled already, on a quiet one.
    for choice in INDUCTOR_CACHE.rglob("*.best_config"):
        choice.unlink()


def _is_cheap(case: Case) -> bool:
    """Generating a large matrix takes longer than compiling for it."""
    return not case.matrix or case.mode == "graph"


def _run_once(connection: Connection, name: str, cases: Sequence[Case]) -> None:
    import torch

    from bench.operators import make_inputs
    from bench.timing import GPU

    for case in cases:
        with contextlib.suppress(Exception):
            for prepare in contenders.load(name).forms(case, make_inputs(case)).values():
                GPU.run(prepare())
            if torch.cuda.memory_reserved() > POOL_LIMIT_BYTES:
                torch.cuda.empty_cache()
    connection.send("done")
