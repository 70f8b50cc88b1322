"""`monofold bench`."""

import importlib.util
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import ModuleType

import numpy as np

from monofold import _core
from monofold._bench import OURS, TITLES
from monofold._bench import monofold as ours
from monofold._bench.case import Case
from monofold._bench.timing import BATCH_SECONDS, Timer
from monofold._cli import bench_cases, gpu, info
from monofold._cli.data import Array, check_fits_in_memory
from monofold._cli.messages import Refusal, note
from monofold._frozen.arrays import wait_for_gpu

TURNS = 3
_MEGABYTES = {"cpu": 64, "cuda": 256}
_PEERS = {"cpu": ("numpy", "torch", "jax"), "cuda": ("cupy", "torch", "jax")}
_COPIES = 12  # of the input, at most, that checking a case holds


def _peers(device: str, wanted: Sequence[str] | None) -> dict[str, ModuleType]:
    peers = {}
    for package in (each for each in _PEERS[device] if not wanted or each in wanted):
        if importlib.util.find_spec(package) is None:
            if wanted:
                note(f"{TITLES[package]} is not installed")
            continue
        try:
            peer = importlib.import_module(f"monofold._bench.{package}")
            peer.put(np.zeros(1, np.float32), device)
            peers[TITLES[package]] = peer
        except Exception as error:  # A peer's trouble is no reason to stop.
            note(f"{TITLES[package]} is left out on {device}: {error}")
    return peers


def _measure(
    case: Case, inputs: tuple[Array, ...], device: str, peers: Mapping[str, ModuleType]
) -> list[str]:
    """A line of the table."""
    title, expected = case.name.replace(" f32", ""), bench_cases.expected(case, inputs)
    # All allocate their results. But on a GPU the peers have a pool, which our arrays lack.
    case = replace(case, mode="stream" if device == "cuda" else "call")
    calls, cells, moved = {}, dict.fromkeys([OURS, *peers], "-"), 0
    for name, contender in {OURS: ours, **peers}.items():
        mover = peers.get(name, gpu)
        try:
            arrays = tuple(mover.put(array, device) for array in inputs)
            for form, prepare in contender.forms(case, arrays).items():
                call = prepare()
                results = [*map(mover.get, call.outputs(call.run()))]
                if bench_cases.is_right(case, results, inputs[0], expected):
                    calls[name, form] = call
                elif name == OURS:
                    raise Refusal(f"monofold's result of {title} is wrong: run `monofold verify`")
                else:
                    cells[name] = "wrong"
                moved = moved or sum(array.nbytes for array in (*inputs, *results))
        except Exception as error:
            if name == OURS:
                raise
            note(f"{name} failed at {title}: {error}")
            cells[name] = "failed"

    timer = Timer(wait_for_gpu) if device == "cuda" else Timer()
    seconds: dict[str, float] = {}
    for (name, _), samples in timer.in_turns(calls, BATCH_SECONDS, TURNS).items():
        seconds[name] = min(*samples, seconds.get(name, np.inf))
    cells |= {name: f"{1e6 * each:,.0f}" for name, each in seconds.items()}
    own = seconds.pop(OURS)
    speedup = f"{min(seconds.values()) / own:.2f}x" if seconds else "-"
    return [title, *cells.values(), f"{moved / own / 1e9:,.1f}", speedup]


def _print_line(cells: Sequence[str]) -> None:
    print(f"{cells[0]:<32}" + "".join(f"{cell:>10}" for cell in cells[1:]), flush=True)


def run(options: Namespace) -> int:
    gpu.require(options.device)
    devices = [options.device] if options.device else ["cpu", "cuda"]
    for device in devices:
        if device == "cuda" and (cause := gpu.why_unavailable()):
            print(f"GPU: not measured: {cause}")
            continue
        megabytes = options.megabytes or _MEGABYTES[device]
        check_fits_in_memory(f"--megabytes {megabytes:g}", _COPIES * megabytes * 1e6)
        peers = _peers(device, options.peer)
        print(f"CPU: {info.cpu()}" if device == "cpu" else f"GPU: {_core.gpus()[0][0]}")
        _print_line(["float32, microseconds", OURS, *peers, "GB/s", "speed-up"])
        for case, inputs in bench_cases.cases(megabytes):
            _print_line(_measure(case, inputs, device, peers))
        print()
    return 0
