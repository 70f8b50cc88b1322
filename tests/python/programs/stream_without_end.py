"""Ctrl-C ends a streamed call on far more than any GPU holds, and the next calls work."""

import signal
import threading

import monofold as mf
import numpy as np

device = mf.ThroughCuda(memory=1 << 19)
endless = np.broadcast_to(np.float32(1), 1 << 44)
running = mf.Accumulator("sum")
running.update(endless[:300_000], device=device)

for call in mf.sum, running.update:
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        call(endless, device=device)
    except KeyboardInterrupt:
        continue
    raise AssertionError("the call returned")

assert running.result() == running.count == 300_000
assert mf.sum(endless[:300_000], device=device) == 300_000
print("ok")
