"""Wall time of back-to-back calls, with the contenders' batches interleaved."""

import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor

BATCHES = 5
BATCH_SECONDS = 0.02
CALLS_PER_GRAPH = 20

Key = TypeVar("Key")


def as_tuple(result: Any) -> tuple[Tensor, ...]:
    """Flattens nested tuples."""
    if isinstance(result, tuple | list):
        return tuple(array for part in result for array in as_tuple(part))
    return (result,)


@dataclass(frozen=True)
class Call:
    """One way to compute a case, ready to run. Only `run` and `wait` are inside the timing."""

    run: Callable[[], Any]
    outputs: Callable[[Any], tuple[Tensor, ...]] = as_tuple  # from what `run` returned
    wait: Callable[[Any], object] | None = None  # for a library that queues work on the host
    prepare_again: Callable[[], object] | None = None  # one-time work, for reporting its cost
    calls_per_run: int = 1


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A collection would add a pause to a batch, or free a graph in the midst of a capture."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def run_to_end(call: Call, runs: int = 1) -> Any:
    # Results are dropped at once, so that a library's pool hands out the same block each time.
    run = call.run
    for _ in itertools.repeat(None, runs - 1):
        run()
    result = run()
    if call.wait:
        call.wait(result)
    torch.cuda.synchronize()
    return result


def timed_run(call: Call, runs: int = 1) -> tuple[float, Any]:
    """The seconds that the runs take, and the last one's result."""
    with _no_garbage_collection():
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = run_to_end(call, runs)
        return time.perf_counter() - start, result


def batch_seconds(call: Call, runs: int) -> float:
    return timed_run(call, runs)[0]


def captured(call: Call) -> Call:
    """The call, many times over, as a CUDA graph. The current stream must not be the default."""
    run_to_end(call)
    graph = torch.cuda.CUDAGraph()
    with _no_garbage_collection():
        # Other libraries' threads go on polling the device, which would void a global capture.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            for _ in range(CALLS_PER_GRAPH - 1):
                call.run()
            result = call.run()
        finally:
            graph.capture_end()
    # The lambda also keeps alive the buffers that `call` owns and the graph points to.
    return replace(
        call,
        run=graph.replay,
        outputs=lambda _: call.outputs(result),
        calls_per_run=CALLS_PER_GRAPH,
    )


def _runs_to_fill(call: Call, seconds: float) -> int:
    runs = 1
    while (elapsed := batch_seconds(call, runs)) < seconds / 10:
        runs *= 4
    return max(1, round(runs * seconds / elapsed))


def time_calls(
    calls: Mapping[Key, Call],
    seconds: float = BATCH_SECONDS,
    guard: Callable[[Key], AbstractContextManager[object]] = nullcontext,
) -> dict[Key, list[float]]:
    """Microseconds a call, in each of five batches of about `seconds`. The calls must be warm.

    Turns rotate, so that drifting clocks and temperature fall on all alike. Each batch runs inside
    `guard`, which may swallow a failure.
    """
    runs: dict[Key, int] = {}
    for key, call in calls.items():
        with guard(key):
            runs[key] = _runs_to_fill(call, seconds)
    samples: dict[Key, list[float]] = {key: [] for key in runs}
    order = list(runs)
    for _ in range(BATCHES):
        for key in order:
            with guard(key):
                elapsed = batch_seconds(calls[key], runs[key])
                samples[key].append(1e6 * elapsed / (runs[key] * calls[key].calls_per_run))
        order = order[1:] + order[:1]
    return samples


def median_microseconds(functions: Mapping[Key, Callable[[], Any]]) -> dict[Key, float]:
    """Warms up and compares plain functions; the short way for a tuning script."""
    calls = {key: Call(function) for key, function in functions.items()}
    for call in calls.values():
        run_to_end(call)
    return {key: statistics.median(times) for key, times in time_calls(calls).items()}
