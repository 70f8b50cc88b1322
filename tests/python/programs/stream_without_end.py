"""Ctrl-C ends a streamed call on far more than any GPU holds, and the next calls work."""

import mmap
import signal
import threading

import monofold as mf
import numpy as np
import pytest

device = mf.ThroughCuda(memory=1 << 19)
endless = np.broadcast_to(np.float32(1), 1 << 44)
running = mf.Accumulator("sum")
running.update(endless[:300_000], device=device)


def scan(x, device):
    no_reserve = 0x4000
    out = np.frombuffer(mmap.mmap(-1, 1 << 39, mmap.MAP_PRIVATE | no_reserve), np.float32)
    running.scan(x[: len(out)], out=out, device=device)


# A shell starts a background job with SIGINT ignored, and Python then installs no handler.
signal.signal(signal.SIGINT, signal.default_int_handler)
for call in mf.sum, running.update, scan:
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        call(endless, device=device)
    except KeyboardInterrupt:
        continue
    raise AssertionError("the call returned")

saved = []


def save_and_stop(*_):
    saved.append(running.to_bytes())
    with pytest.raises(RuntimeError, match="while it takes in a chunk"):
        running.update(endless[:1])
    raise KeyboardInterrupt


signal.signal(signal.SIGTERM, save_and_stop)
threading.Timer(0.2, signal.raise_signal, [signal.SIGTERM]).start()
with pytest.raises(KeyboardInterrupt):
    running.update(endless, device=device)

assert saved == [running.to_bytes()]
assert running.result() == running.count == 300_000
assert mf.sum(endless[:300_000], device=device) == 300_000
print("ok")
