"""Checks and times the cases, and measures the memory's speed."""

import contextlib
import ctypes
import re
import time
import timeit
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import monofold as mf
import numpy as np
import torch

from bench.cpu import checks, contenders, data
from bench.cpu.cases import SMALL_CALLS, SMALL_LENGTH, WRITE_EACH_ELEMENT, Case
from bench.cpu.contenders import Call

# A library's threads spin for a while after its last call, and would slow the next library's.
SETTLE_SECONDS = 0.02


@dataclass
class Row:
    case: Case
    threads: int
    input_bytes: int
    seconds: float
    extra_bytes: int | None  # None where the system cannot tell
    peers: dict[str, float] = field(default_factory=dict)

    @property
    def speedup(self) -> float:
        return min(self.peers.values()) / self.seconds

    @property
    def roof(self) -> str:
        return "copy" if self.case.operator in WRITE_EACH_ELEMENT else "read"


@contextlib.contextmanager
def thread_count(count: int) -> Iterator[None]:
    before = mf.get_num_threads(), torch.get_num_threads()
    mf.set_num_threads(count)
    torch.set_num_threads(count)
    try:
        yield
    finally:
        mf.set_num_threads(before[0])
        torch.set_num_threads(before[1])


def fastest(call: Call, seconds: float) -> float:
    """The least time of as many calls as fit, and of at least one."""
    times = [timeit.timeit(call, number=1)]
    while sum(times) < seconds:
        times.append(timeit.timeit(call, number=1))
    return min(times)


def extra_bytes(call: Call) -> int | None:
    """How far the call raises the process's resident memory."""

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    try:
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed memory unseen
        Path("/proc/self/clear_refs").write_text("5")  # starts a new peak
        before = peak()
    except (AttributeError, IndexError, OSError):
        return None
    call()
    return max(peak() - before, 0)


def measure_case(case: Case, shrink: int, threads: Sequence[int], seconds: float) -> list[Row]:
    inputs = data.inputs_of(case, shrink)
    expected = checks.expected_of(case, inputs)
    out = tuple(data.empty(tuple(part.shape), part.dtype) for part in expected)
    ours = contenders.monofold(case, inputs, out)
    rows: list[Row] = []
    for count in threads:
        with thread_count(count):
            for part in out:
                part.fill_(-77)
            checks.check_ours(case, ours(), expected)
            time.sleep(SETTLE_SECONDS)
            input_bytes = sum(tensor.nbytes for tensor in inputs)
            row = Row(case, count, input_bytes, fastest(ours, seconds), extra_bytes(ours))
            for peer, prepare in contenders.PEERS.items():
                if (call := prepare(case, inputs, out)) is None:
                    continue
                if rows and peer not in contenders.THREADED_PEERS:
                    row.peers[peer] = rows[0].peers[peer]
                    continue
                start = time.perf_counter()
                result = call()
                first = time.perf_counter() - start
                checks.check_peer(peer, case, result, expected)
                # A call that takes this long has little to gain from being warm.
                row.peers[peer] = first if first > 3 * seconds else fastest(call, seconds)
        rows.append(row)
    return rows


def measure_roofs(threads: int, shrink: int, seconds: float) -> dict[str, float]:
    """Bytes of input a second, by the fastest of several ways that are not monofold's."""
    x = data.random((data.ROOF_ELEMENTS // shrink,))
    y = data.copied(x)
    sources, targets = (np.array_split(each.numpy(), threads) for each in (x, y))
    with thread_count(threads), ThreadPoolExecutor(threads) as pool:
        ways: dict[str, list[Call]] = {
            "read": [
                x.sum,
                x.view(8, -1).max,
                partial(torch.dot, *x.chunk(2)),
                lambda: list(pool.map(np.max, sources)),
            ],
            "copy": [partial(y.copy_, x), lambda: list(pool.map(np.copyto, targets, sources))],
        }
        return {
            roof: x.nbytes / min(fastest(call, seconds) for call in calls)
            for roof, calls in ways.items()
        }


def measure_small_calls() -> dict[str, dict[str, float]]:
    """Seconds a call, on a NumPy array, of monofold's function and of NumPy's."""
    x = np.arange(SMALL_LENGTH, dtype=np.float32)
    times = {}
    for name in SMALL_CALLS:
        calls = {"monofold": partial(getattr(mf, name), x), "NumPy": partial(getattr(np, name), x)}
        if not np.array_equal(calls["monofold"](), calls["NumPy"]()):
            raise checks.WrongResult(f"monofold's {name} of {SMALL_LENGTH} elements is wrong")
        times[name] = {
            who: min(timeit.repeat(call, number=200, repeat=50)) / 200
            for who, call in calls.items()
        }
    return times
