"""Checks and times the cases, and measures the memory's speed."""

import contextlib
import ctypes
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import monofold as mf
import numpy as np
import torch
from monofold._bench import OURS
from monofold._bench import monofold as ours
from monofold._bench import numpy as with_numpy
from monofold._bench import torch as with_torch
from monofold._bench.case import Case
from monofold._bench.timing import Call, Key, Timer

from bench import data
from bench.cpu.cases import SMALL_CALLS, SMALL_LENGTH
from bench.memory import peak_bytes, start_peak
from bench.operators import OPERATORS, Problem, WrongResult

TURN_SECONDS = 0.04
LEAST_TURNS = 3
# A library's threads spin for a while after its last call, and would slow the next library's.
SETTLE_SECONDS = 0.005
SLOW_SECONDS = 0.15
ROOF = "roof"
ROOF_ELEMENTS = 1 << 25
PEERS = {"NumPy": with_numpy.forms, "PyTorch": with_torch.forms}
CPU = torch.device("cpu")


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


class SingleCalls(Timer):
    def turn(self, call: Call, runs: int) -> list[float]:
        time.sleep(SETTLE_SECONDS)
        return [self.run(call)[0] for _ in range(runs)]


def least_seconds(calls: Mapping[Key, Call], seconds: float) -> dict[Key, float]:
    turns = max(round(seconds / TURN_SECONDS), LEAST_TURNS)
    samples = SingleCalls().in_turns(calls, seconds / turns, turns)
    return {key: min(times) for key, times in samples.items()}


def extra_bytes(call: Call) -> int | None:
    """How far the call raises the process's resident memory."""
    try:
        ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse freed memory unseen
        before = start_peak()
    except (AttributeError, IndexError, OSError):
        return None
    call.run()
    return max(peak_bytes() - before, 0)


def checked_seconds(call: Call, check: Callable[[data.Tensors], None], name: str) -> float:
    seconds, result = Timer().run(call)
    try:
        check(tuple(map(torch.as_tensor, call.outputs(result))))
    except WrongResult as error:
        error.add_note(f"The result is {name}'s.")
        raise
    return seconds


def measure_case(
    case: Case, roofs: Mapping[int, Mapping[str, Roof]], seconds: float
) -> Iterator[Row]:
    """A row for each thread count that has roofs."""
    problem = Problem.of(case, torch.Generator().manual_seed(0))
    input_bytes, moved_bytes = sum(x.nbytes for x in problem.inputs), problem.least_bytes
    out = tuple(data.empty(tuple(part.shape), part.dtype, CPU) for part in problem.expected)
    own = ours.forms(case, problem.inputs, out)[""]()
    peers = {
        (form if form == "SciPy" else title, form): prepare()
        for title, forms in PEERS.items()
        for form, prepare in forms(case, problem.inputs, out).items()
    }
    slow: dict[tuple[str, str], float] = {}  # these have little to gain from being warm
    for threads, roofs_here in roofs.items():
        with thread_count(threads):
            for part in out:
                part.fill_(-77)
            checked_seconds(own, problem.check_strictly, OURS)
            roof = roofs_here[OPERATORS[case.operator].roof]
            calls = {(OURS, ""): own, (ROOF, ""): roof.call}
            # Of the peers, only PyTorch has threads.
            slow = {key: slow[key] for key in slow if key[0] != "PyTorch"}
            for key in [key for key in peers if key not in slow]:
                first = checked_seconds(peers[key], problem.check_close, key[0])
                if first > max(seconds, SLOW_SECONDS):
                    slow[key] = first
                else:
                    calls[key] = peers[key]
            times: dict[str, float] = {}
            for (name, _), each in (least_seconds(calls, seconds) | slow).items():
                times[name] = min(each, times.get(name, each))
            least, bandwidth = times.pop(OURS), roof.bytes / times.pop(ROOF)
            share = moved_bytes / least / bandwidth
            yield Row(case, threads, input_bytes, least, times, bandwidth, share, extra_bytes(own))


@cache
def roof_arrays(length: int) -> data.Tensors:
    return tuple(data.empty((length,), torch.float32, CPU).normal_() for _ in range(2))


def find_roofs(threads: int, shrink: int, seconds: float) -> dict[str, Roof]:
    """The fastest of several ways to read and to copy that are not monofold's."""
    x, y = roof_arrays(ROOF_ELEMENTS // shrink)
    sources, targets = (np.array_split(each.numpy(), threads) for each in (x, y))
    pool = ThreadPoolExecutor(threads)
    rows = x[: len(x) // 4096 * 4096].view(-1, 4096)
    reads = [
        Call(x.sum),
        Call(partial(torch.dot, x[: len(x) // 2], x[-(len(x) // 2) :])),
        Call(partial(torch.mv, rows, rows[0])),
        Call(lambda: list(pool.map(np.max, sources))),
    ]
    copies = [Call(partial(y.copy_, x)), Call(lambda: list(pool.map(np.copyto, targets, sources)))]

    def fastest(calls: list[Call]) -> Call:
        times = least_seconds(dict(enumerate(calls)), seconds)
        return calls[min(times, key=times.__getitem__)]

    with thread_count(threads):
        return {"read": Roof(fastest(reads), x.nbytes), "copy": Roof(fastest(copies), 2 * x.nbytes)}


def measure_small_calls() -> dict[str, dict[str, float]]:
    """Seconds a call, on a NumPy array, of monofold's function and of NumPy's."""
    x = np.arange(SMALL_LENGTH, dtype=np.float32)
    libraries, times = {OURS: mf, "NumPy": np}, {}
    for name in SMALL_CALLS:
        calls = {
            who: Call(partial(getattr(library, name), x)) for who, library in libraries.items()
        }
        if not np.array_equal(calls[OURS].run(), calls["NumPy"].run()):
            raise WrongResult(f"monofold's {name} of {SMALL_LENGTH} elements is wrong")
        samples = Timer().in_turns(calls, seconds=250e-6, turns=100)
        times[name] = {who: min(each) for who, each in samples.items()}
    return times
