"""Checks and times the cases, and measures the memory's speed."""

import contextlib
import ctypes
import itertools
import math
import time
import timeit
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import monofold as mf
import numpy as np
import torch

from bench.cpu import checks, contenders, data
from bench.cpu.cases import SMALL_CALLS, SMALL_LENGTH, Case
from bench.cpu.contenders import Call
from bench.memory import peak_bytes, start_peak

TURN_SECONDS = 0.04
LEAST_ROUNDS = 3
# A library's threads spin for a while after its last call, and would slow the next library's.
SETTLE_SECONDS = 0.005
SLOW_SECONDS = 0.15
OURS, ROOF = "monofold", "roof"


@dataclass
class Row:
    case: Case
    threads: int
    input_bytes: int
    seconds: float
    peers: dict[str, float]
    bandwidth: float  # in bytes a second, measured in turns with the case
    share: float  # of that
    extra_bytes: int | None  # None where the system cannot tell

    @property
    def speedup(self) -> float:
        return min(self.peers.values()) / self.seconds


@dataclass(frozen=True)
class Roof:
    call: Call
    bytes: int  # that it reads and writes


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


def in_turns(calls: Mapping[str, Call], seconds: float) -> dict[str, float]:
    """The least time of each. They take turns, so that a busy moment falls on all alike."""
    least = dict.fromkeys(calls, math.inf)
    rounds = max(round(seconds / TURN_SECONDS), LEAST_ROUNDS)
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(SETTLE_SECONDS)
            end = time.perf_counter() + seconds / rounds
            times = [timeit.timeit(call, number=1)]
            while time.perf_counter() < end:
                times.append(timeit.timeit(call, number=1))
            least[name] = min(least[name], *times)
    return least


def extra_bytes(call: Call) -> int | None:
    """How far the call raises the process's resident memory."""
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed memory unseen
        before = start_peak()
    except (AttributeError, IndexError, OSError):
        return None
    call()
    return max(peak_bytes() - before, 0)


def measure_case(
    case: Case, shrink: int, roofs: Mapping[int, Mapping[str, Roof]], seconds: float
) -> Iterator[Row]:
    """A row for each thread count that has roofs."""
    inputs = data.inputs_of(case, shrink)
    expected = checks.expected_of(case, inputs)
    out = tuple(data.empty(tuple(part.shape), part.dtype) for part in expected)
    input_bytes, output_bytes = (sum(each.nbytes for each in side) for side in (inputs, out))
    ours = contenders.monofold(case, inputs, out)
    peers = {name: prepare(case, inputs, out) for name, prepare in contenders.PEERS.items()}
    slow: dict[str, float] = {}  # a call that takes this long has little to gain from being warm
    for threads, roofs_here in roofs.items():
        with thread_count(threads):
            for part in out:
                part.fill_(-77)
            checks.check_ours(case, ours(), expected)
            roof = roofs_here[case.roof]
            calls = {OURS: ours, ROOF: roof.call}
            slow = {name: slow[name] for name in slow if name not in contenders.THREADED_PEERS}
            for name, call in peers.items():
                if call is None or name in slow:
                    continue
                start = time.perf_counter()
                result = call()
                first = time.perf_counter() - start
                checks.check_peer(name, case, result, expected)
                if first > max(seconds, SLOW_SECONDS):
                    slow[name] = first
                else:
                    calls[name] = call
            times = in_turns(calls, seconds) | slow
            own, bandwidth = times.pop(OURS), roof.bytes / times.pop(ROOF)
            share = (input_bytes + output_bytes) / own / bandwidth
            yield Row(case, threads, input_bytes, own, times, bandwidth, share, extra_bytes(ours))


def find_roofs(threads: int, shrink: int, seconds: float) -> dict[str, Roof]:
    """The fastest of several ways to read and to copy that are not monofold's."""
    x, y = data.roof_arrays(shrink)
    sources, targets = (np.array_split(each.numpy(), threads) for each in (x, y))
    pool = ThreadPoolExecutor(threads)
    rows = x[: len(x) // 4096 * 4096].view(-1, 4096)
    reads: dict[str, Call] = {
        "sum": x.sum,
        "dot": partial(torch.dot, x[: len(x) // 2], x[-(len(x) // 2) :]),
        "product": partial(torch.mv, rows, rows[0]),
        "max": lambda: list(pool.map(np.max, sources)),
    }
    copies: dict[str, Call] = {
        "PyTorch": partial(y.copy_, x),
        "NumPy": lambda: list(pool.map(np.copyto, targets, sources)),
    }

    def fastest(calls: dict[str, Call]) -> Call:
        times = in_turns(calls, seconds)
        return calls[min(times, key=times.__getitem__)]

    with thread_count(threads):
        return {"read": Roof(fastest(reads), x.nbytes), "copy": Roof(fastest(copies), 2 * x.nbytes)}


def measure_small_calls() -> dict[str, dict[str, float]]:
    """Seconds a call, on a NumPy array, of monofold's function and of NumPy's."""
    x = np.arange(SMALL_LENGTH, dtype=np.float32)
    times = {}
    for name in SMALL_CALLS:
        calls = {"monofold": partial(getattr(mf, name), x), "NumPy": partial(getattr(np, name), x)}
        if not np.array_equal(calls["monofold"](), calls["NumPy"]()):
            raise checks.WrongResult(f"monofold's {name} of {SMALL_LENGTH} elements is wrong")
        times[name] = dict.fromkeys(calls, math.inf)
        for _, (who, call) in itertools.product(range(100), calls.items()):
            times[name][who] = min(times[name][who], timeit.timeit(call, number=200) / 200)
    return times
