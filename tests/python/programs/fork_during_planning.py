"""Forks while another thread transposes a matrix or feeds an Accumulator, which the child uses."""

import os
import signal
import threading
import time

import monofold as mf
import numpy as np

SIZE = 1 << 20
ones, columns = np.ones(SIZE, np.float32), np.random.default_rng(0).permutation(SIZE)
matrix = mf.CsrMatrix((ones, columns, np.arange(SIZE + 1)), (SIZE, SIZE))
running, chunk = mf.Accumulator("sum"), np.broadcast_to(np.float32(1), 1 << 25)

codes = set()
for work, is_right in [
    (lambda: matrix.T, lambda: mf.sum(matrix.T @ ones) == SIZE),
    (
        lambda: running.update(chunk),
        lambda: running.update(ones) or running.result() == running.count,
    ),
]:
    other = threading.Thread(target=work)
    other.start()
    time.sleep(0.002)
    if (child := os.fork()) == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        os._exit(0 if is_right() else 1)
    codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    other.join()
print("children ended with", codes)
