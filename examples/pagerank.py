"""Ranks the nodes of a graph, on the CPU and on a GPU.

    python pagerank.py dblp-2010.mtx.gz

Every sum is monofold's, so both devices take the same number of steps and end in the same bits.
"""

import sys
from typing import Any

import monofold as mf
import numpy as np
import scipy.io
from devices import CPU, Device, find_gpu, fingerprint, put_matrix

DAMPING = 0.85
TOLERANCE = 1e-9


def pagerank(links: mf.CsrMatrix, ones: Any) -> tuple[Any, int]:
    """Entry (i, j) of `links` is the weight of the link from i to j."""
    share = 1 / len(ones)
    outgoing = links @ ones
    is_dead_end = outgoing == 0
    incoming = links.T.packed()
    ranks, change, steps = share * ones, 1.0, 0
    while change > TOLERANCE:
        jumping = 1 - DAMPING + DAMPING * mf.sum(ranks * is_dead_end)
        following = mf.spmv(incoming, ranks / (outgoing + is_dead_end), alpha=DAMPING)
        ranks, previous = following + share * jumping, ranks
        change, steps = mf.sum(abs(ranks - previous)), steps + 1
    return ranks, steps


def report(device: Device, matrix: Any) -> None:
    ranks, steps = pagerank(put_matrix(device, matrix), device.put(np.ones(matrix.shape[0])))
    best = device.get(mf.top_k(ranks, 3).indices)
    print(f"{steps} steps, best {best}, bits {fingerprint(device.get(ranks))} on {device.name}")


def main() -> None:
    matrix = scipy.io.mmread(sys.argv[1], spmatrix=False).tocsr().astype(np.float64)
    for device in filter(None, [CPU, find_gpu()]):
        report(device, matrix)


if __name__ == "__main__":
    main()
