"""Ends while daemon threads loop on calls. An exit handler may still need one of them."""

import atexit
import sys
import threading

rounds = threading.Semaphore(0)
atexit.register(
    lambda: [rounds.acquire(blocking=False) for _ in range(1 << 16)] and rounds.acquire()
)

import monofold as mf  # noqa: E402
import numpy as np  # noqa: E402
from support import backends  # noqa: E402

backend = backends.load(sys.argv[1])
x = backend.put(np.ones(20_000, np.float32))
segments = mf.Segments.from_offsets(backend.put(np.array([0, 20_000])))
running = mf.Accumulator("sum")
CALLS = (mf.sum, mf.softmax, running.update, lambda x: mf.segment_reduce("sum", x, segments))


def loop(call):
    while True:
        call(x)
        rounds.release()


for call in CALLS:
    call(x)
    threading.Thread(target=loop, args=[call], daemon=True).start()
for _ in range(20):
    rounds.acquire()
print("ending")
