"""Jobs on worker processes, one of which is killed on the way. Takes a back end and a folder."""

import os
import signal
import sys
from pathlib import Path

import dask
import dask.array as da
import monofold as mf
import numpy as np
from distributed import Client, LocalCluster
from support import backends, definition, inputs, operators, own, scans, top_k
from support.checks import assert_same_bits, fetch

LENGTH, BLOCKS = 1001, 24


def load(name, log, block_id):
    """The worker that is the first to find two thirds of the blocks loaded dies."""
    with log.open("a") as opened:
        print(os.getpid(), file=opened)
    if len(log.read_text().split()) > 2 * BLOCKS // 3:
        try:
            log.with_name("killed").touch(exist_ok=False)
        except FileExistsError:
            pass
        else:
            os.kill(os.getpid(), signal.SIGKILL)
    return backends.load(name).put(inputs.values(LENGTH, seed=block_id[0]))


def main(name, folder):
    backend, log = backends.load(name), Path(folder, "loads")
    x = np.concatenate([inputs.values(LENGTH, seed=seed) for seed in range(BLOCKS)])
    lazy = da.map_blocks(load, name, log, chunks=((LENGTH,) * BLOCKS,), meta=backend.put(x[:0]))
    jobs = [
        (mf.sum(lazy), definition.sum(x)),
        (mf.argmax_margin(lazy), definition.argmax_margin(x)),
        (mf.top_k(lazy, 5), top_k.top_k(x, 5)),
        (mf.cumsum(lazy), scans.cumsum(x)),
        (mf.linear_recurrence(0.9, lazy, initial=2), scans.linear_recurrence(0.9, x, initial=2)),
        (mf.reduce(own.NORM, lazy), operators.vector_norm(x)),
    ]
    with (
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            local_directory=folder,
        ) as cluster,
        Client(cluster),
    ):
        results = dask.compute(*(job for job, _ in jobs))
    for result, (_, expected) in zip(results, jobs, strict=True):
        assert_same_bits(fetch(backend, result), expected)
    loaders = log.read_text().split()
    assert str(os.getpid()) not in loaders
    assert len(set(loaders)) >= 2
    assert len(loaders) > BLOCKS, "no block was lost"
    print(f"{len(jobs)} jobs")


if __name__ == "__main__":
    main(*sys.argv[1:])
