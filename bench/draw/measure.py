"""Checks monofold's result on a drawn case, and times it beside the peers."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from monofold import _core
from monofold._bench import OURS
from monofold._bench import monofold as ours
from monofold._bench import numpy as with_numpy
from monofold._bench import torch as with_torch
from monofold._bench.case import Case
from monofold._bench.timing import Call, Timer

from bench.cpu.measure import least_seconds, thread_count
from bench.draw.cases import operation_of
from bench.measure import capture_stream, check
from bench.operators import OPERATORS, Problem
from bench.timing import CALLS_PER_GRAPH, GPU, captured


@dataclass
class Row:
    """Times are seconds a call."""

    name: str
    operation: str
    group: str
    seconds: float = 0
    peers: dict[str, float] = field(default_factory=dict)
    floor: float = 0
    input_bytes: int = 0
    scratch_bytes: int = 0
    error: str = ""


def new_row(case: Case, group: str = "") -> Row:
    return Row(case.name, operation_of(case), group or case.group)


def on_gpu(case: Case, roofs: Mapping[str, float], seconds: float) -> Row:
    """`seconds` is a batch's length. A peer that outlasts all its batches is timed on one call."""
    problem, row = Problem.of(case), new_row(case)
    row.input_bytes = sum(x.nbytes for x in problem.inputs)
    row.floor = problem.least_bytes / roofs[OPERATORS[case.operator].roof]
    in_graph = case.mode == "graph"
    with torch.cuda.stream(capture_stream() if in_graph else None):
        own = ours.forms(case, problem.inputs)[""]()
        calls = {OURS: captured(own) if in_graph else own}
        check(problem, calls[OURS], strictly=True)
        before = _core.scratch_bytes_taken()
        GPU.run(own)
        row.scratch_bytes = _core.scratch_bytes_taken() - before
        for form, prepare in with_torch.forms(case, problem.inputs).items():
            name, call = f"PyTorch {form}".strip(), prepare()
            once = GPU.run(call)[0]
            if once < 50 * seconds:  # or loading its kernel and its memory would count
                once = GPU.run(call)[0]
            if once * (CALLS_PER_GRAPH if in_graph else 1) > 5 * seconds:
                row.peers[name] = once
            else:
                calls[name] = captured(call) if in_graph else call
        for name, samples in GPU.in_turns(calls, seconds).items():
            row.peers[name] = statistics.median(samples)
    row.seconds = row.peers.pop(OURS)
    return row


def _as_tensor(result: object) -> torch.Tensor:
    """Unsigned sums are uint64 for NumPy's arrays, and int64 for PyTorch's."""
    x = result if isinstance(result, torch.Tensor) else torch.from_numpy(np.asarray(result))
    return x.view(torch.int64) if x.dtype == torch.uint64 else x


def _cpu_peers(case: Case, problem: Problem) -> dict[str, Call]:
    libraries = {"NumPy": with_numpy.forms, "PyTorch": with_torch.forms}
    return {
        f"{title} {form}".strip(): prepare()
        for title, forms in libraries.items()
        for form, prepare in forms(case, problem.inputs).items()
        if form != "SciPy"
    }


def on_cpu(case: Case, thread_counts: list[int], seconds: float) -> list[Row]:
    """Every library allocates its result. A peer far behind is timed on one call."""
    problem = Problem.of(case, torch.Generator().manual_seed(0))
    arrays = problem.inputs if case.dtype == "bfloat16" else [*map(np.asarray, problem.inputs)]
    own, rows = ours.forms(case, tuple(arrays))[""](), []
    for threads in thread_counts:
        row = new_row(case, f"{threads} thread{'s' * (threads > 1)}")
        with thread_count(threads), np.errstate(all="ignore"):
            problem.check_strictly(tuple(map(_as_tensor, own.outputs(own.run()))))
            calls = {OURS: own} | _cpu_peers(case, problem)
            once = {name: Timer().run(call)[0] for name, call in calls.items()}
            best = min(time for name, time in once.items() if name != OURS)
            again = [name for name in calls if once[name] < max(seconds, min(3 * best, 0.1))]
            row.peers = once | least_seconds({name: calls[name] for name in again}, seconds)
        row.seconds = row.peers.pop(OURS)
        rows.append(row)
    return rows
