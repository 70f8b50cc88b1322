"""Checks and then times every contender on one case."""

import functools
import statistics
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

import torch
from monofold import _core
from monofold._bench import OURS
from monofold._bench.case import Case
from monofold._bench.timing import BATCH_SECONDS, Arrays, Call, Forms
from torch.utils.dlpack import from_dlpack

from bench import contenders
from bench.contenders.monofold import plan
from bench.data import Tensors
from bench.definitions import is_inexact
from bench.operators import OPERATORS, Problem
from bench.results import Cell, Row, error_text, new_row
from bench.timing import GPU, captured

Entry = tuple[str, str]  # a contender and one of its forms
# A peer whose one call outlasts this many batches, and the floor this many times, is timed once.
SLOW_BATCHES = 2
SLOW_FLOORS = 30


def _tensors(arrays: Arrays) -> Tensors:
    return tuple(x if isinstance(x, torch.Tensor) else from_dlpack(x) for x in arrays)


def check(problem: Problem, call: Call, *, strictly: bool) -> float:
    """Checks a second run over poisoned outputs, so that nothing passes on what the first left.

    Returns the seconds that the second run took.
    """
    outputs = _tensors(call.outputs(GPU.run(call)[1]))
    for output in outputs:
        output.fill_(torch.nan if is_inexact(output) else 77)
    del outputs, output
    seconds, result = GPU.run(call)
    (problem.check_strictly if strictly else problem.check_close)(_tensors(call.outputs(result)))
    return seconds


def measure(
    case: Case,
    names: Collection[str],
    roofs: Mapping[str, float],
    batch_seconds: float = BATCH_SECONDS,
    announce: Callable[[str], object] = lambda _: None,
) -> Row:
    """A contender's failure goes into its cell; one that ruins the CUDA context is raised.

    `announce` is told the contender's name before each piece of its work.
    """
    problem = Problem.of(case)
    row = new_row(case, [])
    row["input_bytes"] = sum(tensor.nbytes for tensor in problem.inputs)
    row["bytes"] = problem.least_bytes
    row["floor"] = 1e6 * row["bytes"] / roofs[OPERATORS[case.operator].roof]
    slow_seconds = max(SLOW_BATCHES * batch_seconds, SLOW_FLOORS * row["floor"] / 1e6)
    errors: dict[Entry, str] = {}

    @contextmanager
    def guard(entry: Entry) -> Iterator[None]:
        announce(entry[0])
        try:
            yield
        except Exception as error:
            errors[entry] = error_text(error)
        torch.cuda.synchronize()

    with torch.cuda.stream(capture_stream() if case.mode == "graph" else None):
        calls: dict[Entry, Call] = {}
        for name in names:
            forms: Forms = {}
            with guard((name, "")):
                forms = contenders.load(name).forms(case, problem.inputs)
            for form, prepare in forms.items():
                with guard((name, form)):
                    call = captured(prepare()) if case.mode == "graph" else prepare()
                    seconds = check(problem, call, strictly=name == OURS)
                    if name != OURS and seconds > slow_seconds:
                        once = [seconds / call.calls_per_run]
                        row["cells"].append(_timed_cell((name, form), call, once))
                    else:
                        calls[name, form] = call

        for entry, batches in GPU.in_turns(calls, batch_seconds, guard=guard).items():
            with guard(entry):
                if entry not in errors:
                    row["cells"].append(_timed_cell(entry, calls[entry], batches))
                    if entry[0] == OURS and case.mode == "stream":
                        row["scratch"] = _scratch_bytes(calls[entry])
                    if entry[0] == OURS and case.operator == "spmv":
                        matrix_bytes = row["input_bytes"] - problem.inputs[-1].nbytes
                        row["plan_share"] = _plan_bytes(case, problem.inputs) / matrix_bytes

    row["cells"] += [Cell(contender=n, form=form, error=text) for (n, form), text in errors.items()]
    return row


def _scratch_bytes(call: Call) -> int:
    before = _core.scratch_bytes_taken()
    GPU.run(call)
    return _core.scratch_bytes_taken() - before


def _plan_bytes(case: Case, inputs: Tensors) -> int:
    before = _core.plan_bytes_held()
    _held = plan(case, inputs)
    return _core.plan_bytes_held() - before


@functools.cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


def _timed_cell(entry: Entry, call: Call, samples: list[float]) -> Cell:
    batches = [1e6 * seconds for seconds in samples]
    cell = Cell(
        contender=entry[0], form=entry[1], median=statistics.median(batches), batches=batches
    )
    if call.prepare_again:
        seconds = [GPU.run(Call(call.prepare_again))[0] for _ in range(21)]
        cell["preparation"] = 1e6 * statistics.median(seconds)
    return cell
