"""Sends plans to a worker process, which moves their tensors to shared memory."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import monofold as mf
import torch

ROWS = 1 << 17  # so that the memory which the tensors leave is unmapped


def use(matrix, segments):
    return mf.segment_reduce("sum", matrix @ (matrix.T @ torch.ones(ROWS)), segments).tolist()


if __name__ == "__main__":
    torch.set_num_threads(1)
    arrays = torch.full((ROWS,), 2.0), torch.arange(ROWS), torch.arange(ROWS + 1)
    plans = mf.CsrMatrix(arrays, (ROWS, ROWS)), mf.Segments.from_ids(torch.arange(ROWS) % 2, 2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        there = pool.submit(use, *plans).result()
    assert there == use(*plans) == [2 * ROWS] * 2
    print("same")
