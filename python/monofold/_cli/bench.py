"""`monofold bench`."""

import importlib.util
import math
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from monofold import _core
from monofold._cli import bench_cases, gpu, info
from monofold._cli.bench_cases import Case
from monofold._cli.bench_contenders import PEERS, Call, Contender, Monofold
from monofold._cli.data import Array, check_fits_in_memory
from monofold._cli.messages import Refusal, note

ROUNDS = 3
BATCH_SECONDS = 0.02
_MEGABYTES = {"cpu": 64, "cuda": 256}
_COPIES = 12  # of the input, at most, that checking a case holds
_MOST_CALLS = 1000


def _peers(device: str, wanted: Sequence[str] | None) -> Iterator[Contender]:
    for package, kind in PEERS.items():
        if device not in kind.devices or (wanted and package not in wanted):
            continue
        if importlib.util.find_spec(package) is None:
            if wanted:
                note(f"{kind.name} is not installed")
            continue
        try:
            yield kind(device)
        except Exception as error:  # A peer's trouble is no reason to stop.
            note(f"{kind.name} is left out on {device}: {error}")


def _seconds(contender: Contender, call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count - 1):
        call()
    contender.wait(call())
    return (time.perf_counter() - start) / count


def _least_seconds(calls: dict[Contender, Call]) -> dict[Contender, float]:
    """They take turns, so that a busy moment falls on all alike."""
    least = {contender: _seconds(contender, call, 1) for contender, call in calls.items()}
    for _ in range(ROUNDS):
        for contender, call in calls.items():
            count = min(math.ceil(BATCH_SECONDS / least[contender]), _MOST_CALLS)
            least[contender] = min(least[contender], _seconds(contender, call, max(count, 1)))
    return least


def _fetch(contender: Contender, result: Any) -> list[Array]:
    parts = result if isinstance(result, tuple | list) else [result]
    return [contender.get(part) for part in parts]


def _measure(case: Case, values: Array, contenders: Sequence[Contender]) -> list[str]:
    """A line of the table. The first contender is monofold."""
    inputs, ours = case.inputs(values), contenders[0]
    name, expected = case.name(inputs), case.expected(inputs)
    calls, cells, moved = {}, dict.fromkeys(contenders, "-"), 0
    for contender in contenders:
        try:
            if (call := contender.prepare(case, [*map(contender.put, inputs)])) is None:
                continue
            results = _fetch(contender, call())
            is_right = case.is_right(results, inputs[0], expected)
        except Exception as error:
            if contender is ours:
                raise
            note(f"{contender.name} failed at {name}: {error}")
            cells[contender] = "failed"
            continue
        if is_right:
            calls[contender] = call
        elif contender is ours:
            raise Refusal(f"monofold's result of {name} is wrong: run `monofold verify`")
        else:
            cells[contender] = "wrong"
        if contender is ours:
            moved = sum(array.nbytes for array in (*inputs, *results))

    seconds = _least_seconds(calls)
    cells |= {contender: f"{1e6 * each:,.0f}" for contender, each in seconds.items()}
    own = seconds.pop(ours)
    speedup = f"{min(seconds.values()) / own:.2f}x" if seconds else "-"
    return [name, *cells.values(), f"{moved / own / 1e9:,.1f}", speedup]


def _print_line(cells: Sequence[str]) -> None:
    print(f"{cells[0]:<28}" + "".join(f"{cell:>10}" for cell in cells[1:]), flush=True)


def run(options: Namespace) -> int:
    gpu.require(options.device)
    devices = [options.device] if options.device else ["cpu", "cuda"]
    for device in devices:
        if device == "cuda" and (cause := gpu.why_unavailable()):
            print(f"GPU: not measured: {cause}")
            continue
        megabytes = options.megabytes or _MEGABYTES[device]
        check_fits_in_memory(f"--megabytes {megabytes:g}", _COPIES * megabytes * 1e6)
        contenders = [Monofold(device), *_peers(device, options.peer)]
        print(f"CPU: {info.cpu()}" if device == "cpu" else f"GPU: {_core.gpus()[0][0]}")
        _print_line(["float32, microseconds", *(c.name for c in contenders), "GB/s", "speed-up"])
        values = bench_cases.random_values(megabytes)
        for case in bench_cases.CASES:
            _print_line(_measure(case, values, contenders))
        print()
    return 0
