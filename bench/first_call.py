"""The time of a kernel's first call, from an empty cache and from the disk cache.

Each case gets two fresh processes, which make their CUDA context and inputs beforehand. One runs
the case as its first kernel and the next case as a later one. The other repeats that, on the cache
that the first one filled.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Sequence

from monofold._bench import OURS
from monofold._bench.case import Case
from monofold._bench.timing import as_tuple

from bench.processes import Child, ChildFailed, Connection
from bench.results import Cell, Row, error_text, new_row

CACHE_STATES = ("cold", "from disk")
START_LIMIT_SECONDS = 90
CALL_LIMIT_SECONDS = 20


def first_call_rows(cases: Sequence[Case]) -> list[Row]:
    rows = [new_row(case, []) for case in cases]
    with contextlib.ExitStack() as stack:
        # All start together, which saves time, but none is timed until all are idle.
        turns = []
        for number in range(len(cases)):
            cache = stack.enter_context(tempfile.TemporaryDirectory())
            order = [number, (number + 1) % len(cases)][: len(cases)]
            for state in CACHE_STATES:
                child = Child(_time_first_calls, [cases[i] for i in order], cache)
                turns.append((stack.enter_context(child), state, order))
        for child, _, _ in turns:
            with contextlib.suppress(ChildFailed):
                child.receive(START_LIMIT_SECONDS)

        for child, state, order in turns:
            for number, position in zip(order, ("first kernel", "later kernel"), strict=False):
                cell = Cell(contender=OURS, form=f"{position}, {state}")
                child.send("go")
                try:
                    outcome = child.receive(CALL_LIMIT_SECONDS)
                except ChildFailed as failure:
                    outcome = str(failure)
                    child.stop()
                if isinstance(outcome, str):
                    cell["error"] = outcome
                else:
                    cell["median"] = outcome
                rows[number]["cells"].append(cell)
    return rows


def _time_first_calls(connection: Connection, cases: Sequence[Case], cache: str) -> None:
    os.environ["MONOFOLD_CACHE_DIR"] = cache
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # the driver keeps compiled code too

    import torch

    from bench.contenders.monofold import function
    from bench.operators import Problem

    problems = [Problem.of(case) for case in cases]
    connection.send("ready")
    for problem in problems:
        on_cpu = problem.case.mode == "first on the CPU"
        inputs = tuple(x.cpu() if on_cpu else x for x in problem.inputs)
        connection.recv()
        try:
            start = time.perf_counter()
            result = function(problem.case, inputs)()
            torch.cuda.synchronize()
            microseconds = 1e6 * (time.perf_counter() - start)
            problem.check_strictly(tuple(output.cuda() for output in as_tuple(result)))
            connection.send(microseconds)
        except Exception as error:
            connection.send(error_text(error))
    connection.recv()  # tearing down a context would stall the process whose turn is next
