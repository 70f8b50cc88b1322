"""Timing on the GPU."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from monofold._bench.timing import Call, Key, Timer, no_garbage_collection

CALLS_PER_GRAPH = 20
GPU = Timer(lambda: torch.cuda.synchronize())


def captured(call: Call) -> Call:
    """The call, many times over, as a CUDA graph. The current stream must not be the default."""
    GPU.run(call)
    graph = torch.cuda.CUDAGraph()
    with no_garbage_collection():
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


def median_microseconds(functions: Mapping[Key, Callable[[], Any]]) -> dict[Key, float]:
    """Warms up and compares plain functions; the short way for a tuning script."""
    calls = {key: Call(function) for key, function in functions.items()}
    for call in calls.values():
        GPU.run(call)
    return {key: 1e6 * statistics.median(times) for key, times in GPU.in_turns(calls).items()}
