"""monofold's calls on a Dask array against Dask's own, on worker processes of this machine.

Times are of arrays that the workers hold already. Memory is of arrays that they make block by
block, at one size and at ten times that. Run `python -m bench.cluster`.
"""

import argparse
import functools
import math
import os
import re
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import monofold as mf
import numpy as np
from distributed import Client, LocalCluster, wait

from bench.memory import peak_bytes, start_peak

FACTOR = 10

Call = Callable[[Any], Any]


class Case(NamedTuple):
    ours: Call
    peers: Sequence[Call]  # Dask's ways, of which the best counts
    is_tiled: bool = False


CASES = {
    "`sum`": Case(mf.sum, [da.sum]),
    "`argmax`": Case(mf.argmax, [da.argmax]),
    "`cumsum`": Case(
        mf.cumsum,
        [functools.partial(da.cumsum, axis=0, method=each) for each in ("sequential", "blelloch")],
    ),
    "`sum` down square tiles": Case(
        functools.partial(mf.sum, axis=0), [functools.partial(da.sum, axis=0)], is_tiled=True
    ),
    "`sum` of all square tiles": Case(mf.sum, [da.sum], is_tiled=True),
}


def make_array(case: Case, blocks: int, length: int) -> Any:
    rng = da.random.default_rng(0)
    if not case.is_tiled:
        return rng.random(blocks * length, np.float32, chunks=length)
    side, across = math.isqrt(length), 4
    return rng.random((max(blocks // across, 1) * side, across * side), np.float32, chunks=side)


def check(case: Case, x: Any) -> None:
    expected = case.ours(x.compute())
    if case.ours(x).compute().tobytes() != expected.tobytes():
        raise AssertionError("monofold's result differs from that of one call")
    for peer in case.peers:
        # A sequential cumsum in float32 loses digits.
        np.testing.assert_allclose(peer(x).compute(), expected, rtol=0.1)


def count_tasks(client: Client) -> int:
    return int(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))


def settle(client: Client, tasks: int = 0) -> None:
    """Waits until a result is forgotten, which the next call would otherwise find done."""
    while count_tasks(client) > tasks:
        time.sleep(0.02)
    time.sleep(0.1)  # for the workers to free it


def least_seconds(client: Client, calls: Sequence[Call], x: Any, rounds: int) -> list[float]:
    """From the call until the workers hold the result. The calls take turns."""
    tasks = count_tasks(client)

    def seconds(call: Call) -> float:
        settle(client, tasks)
        start = time.perf_counter()
        wait(call(x).persist())
        return time.perf_counter() - start

    table = [[seconds(call) for call in calls] for _ in range(rounds)]
    return [min(column) for column in zip(*table, strict=True)]


def worker_bytes(client: Client, call: Call, x: Any) -> int:
    """The most by which the call raises any worker's resident memory."""
    before = client.run(start_peak)
    call(x).max().compute()
    settle(client)
    return max(int(peak - before[worker]) for worker, peak in client.run(peak_bytes).items())


def measure(client: Client, case: Case, blocks: int, length: int, rounds: int) -> list[str]:
    check(case, make_array(case, min(blocks, 8), length))
    settle(client)
    calls = [case.ours, *case.peers]
    x = make_array(case, blocks, length).persist()
    wait(x)
    ours, *peers = least_seconds(client, calls, x, rounds)
    del x
    settle(client)
    cells = [f"{ours * 1e3:.0f}", f"{min(peers) * 1e3:.0f}", f"{min(peers) / ours:.2f}"]
    for call in (case.ours, case.peers[peers.index(min(peers))]):
        arrays = (make_array(case, count, length) for count in (blocks, FACTOR * blocks))
        cells.append(", ".join(f"{worker_bytes(client, call, x) / 2**20:.0f}" for x in arrays))
    return cells


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cluster", description=__doc__)
    add = parser.add_argument
    add("--workers", type=int, default=max(len(os.sched_getaffinity(0)) // 2, 1))
    add("--blocks", type=int, default=64, help="in the smaller array (default: %(default)s)")
    add("--length", type=int, default=2**23 - 5, help="of a block (default: %(default)s)")
    add("--rounds", type=int, default=3)
    add("--cases", type=re.compile, default="", metavar="REGEX", help="only the names that match")
    arguments = parser.parse_args(words)
    workers, blocks, length = arguments.workers, arguments.blocks, arguments.length
    if min(workers, blocks, length, arguments.rounds) < 1:
        parser.error("every number must be at least 1")

    # One thread a task, as NumPy has.
    dask.config.set({"distributed.nanny.environ.MONOFOLD_NUM_THREADS": 1})
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=workers, threads_per_worker=1, dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        print(f"Dask {dask.__version__}, {workers} workers, {blocks} blocks of {length} float32\n")
        memory = f"MiB a worker at 1x, {FACTOR}x"
        print(f"| Call | ms | Dask's ms | Speed-up | {memory} | Dask's |\n" + "|---" * 6 + "|")
        for name, case in CASES.items():
            if arguments.cases.search(name):
                cells = measure(client, case, blocks, length, arguments.rounds)
                print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
