"""Forks while another thread keeps the pool busy, and uses the pool in each child."""

import os
import signal
import threading

import monofold as mf
import numpy as np

mf.set_num_threads(3)
x = np.ones(1 << 19, np.float32)
done = threading.Event()


def keep_busy():
    while not done.is_set():
        mf.cumsum(x)


busy = threading.Thread(target=keep_busy)
busy.start()
codes = set()
for _ in range(10):
    child = os.fork()
    if child == 0:
        signal.alarm(60)  # A child that hangs must not outlive the test.
        os._exit(0 if mf.cumsum(x)[-1] == mf.sum(x) == len(x) else 1)
    codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
done.set()
busy.join()
print("children ended with", codes)
