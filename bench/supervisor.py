"""Measures in a child process, so that a contender that crashes or hangs costs only its cell."""

import contextlib
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

from monofold._bench import OURS
from monofold._bench.case import Case

from bench import contenders
from bench.processes import Child, ChildFailed, Connection
from bench.results import Cell, Machine, Row, error_text, new_row
from bench.schedule import Schedule

MOST_CRASHES = 6
START_LIMIT_SECONDS = 180
STALL_LIMIT_SECONDS = 30
POOL_LIMIT_BYTES = 24 << 30
REFERENCE = "reference"  # blamed for a crash while inputs or expected outputs are made


class Crash(Exception):
    def __init__(self, contender: str, cause: object) -> None:
        super().__init__(f"crashed: {cause}")
        self.contender = contender


def measure_all(
    cases: Sequence[Case],
    schedule: Schedule,
    batch_seconds: float,
    *,
    warm_up: Callable[[], None],
    on_machine: Callable[[Machine], None],
    on_row: Callable[[Row], None],
) -> None:
    """After a peer's crash, a new child takes up the same case without it."""
    left = list(cases)
    machine: Machine | None = None
    crashed: list[Cell] = []
    for attempt in range(MOST_CRASHES + 1):
        work = [(case, schedule.entrants(case)[0]) for case in left]
        with Child(_serve, work, batch_seconds) as child:
            if attempt == 0:
                warm_up()  # while the child imports
            child.send(machine)
            machine = child.receive(START_LIMIT_SECONDS)
            assert machine is not None
            on_machine(machine)
            try:
                while left and schedule.seconds_left() > 0:
                    names, absent = schedule.entrants(left[0])
                    row = _await_row(child, left[0], names, schedule)
                    row["cells"] += {c["contender"]: c for c in absent + crashed}.values()
                    on_row(row)
                    left, crashed = left[1:], []
            except Crash as crash:
                print(f"On {left[0].name}, {crash.contender} {crash}", file=sys.stderr)
                crashed.append(Cell(contender=crash.contender, form="", error=str(crash)))
                if crash.contender in contenders.PEERS:
                    schedule.blame(crash.contender, left[0])
                else:
                    on_row(new_row(left[0], crashed))
                    left, crashed = left[1:], []
        if not left or schedule.seconds_left() <= 0:
            break
    if left:
        print(f"Out of time, or too many crashes, with {len(left)} cases left", file=sys.stderr)


def _await_row(child: Child, case: Case, names: list[str], schedule: Schedule) -> Row:
    child.send((case, names))
    running = REFERENCE
    while True:
        start = time.monotonic()
        try:
            kind, content = child.receive(STALL_LIMIT_SECONDS)
        except ChildFailed as failure:
            raise Crash(running, failure) from None
        schedule.charge(running, time.monotonic() - start)
        if kind == "crashed":
            raise Crash(running, content)
        if kind == "row":
            row: Row = content
            return row
        running = content


def _serve(
    connection: Connection, work: Sequence[tuple[Case, list[str]]], batch_seconds: float
) -> None:
    """`work` is what may be asked for: each case with the contenders that it admits."""
    import torch

    from bench.measure import measure
    from bench.roofs import measure_roofs

    needed = {OURS}.union(*(entered for _, entered in work))
    names = [name for name in contenders.TITLES if name in needed]
    for name in names:
        with contextlib.suppress(Exception):  # reported below, and in each of its cells
            contenders.load(name)
    if "compile" in names:
        with contextlib.suppress(Exception):
            from bench.contenders.compile import start_compiler

            start_compiler()

    machine = connection.recv()  # comes once the GPU is quiet
    if "jax" in names:
        with contextlib.suppress(Exception):
            from bench.contenders.jax import compile_ahead

            compile_ahead(case for case, entered in work if "jax" in entered)
    if machine is None:
        versions = {contenders.TITLES[name]: _version(name) for name in names}
        versions["CUDA"] = str(torch.version.cuda)
        machine = Machine(
            gpu=torch.cuda.get_device_name(), versions=versions, roofs=measure_roofs()
        )
    connection.send(machine)

    def send(kind: str, content: object) -> None:
        connection.send((kind, content))

    while True:
        case, entered = connection.recv()
        try:
            # The other libraries cannot use what PyTorch's pool holds on to.
            if torch.cuda.memory_reserved() > POOL_LIMIT_BYTES:
                torch.cuda.empty_cache()
            announce = partial(send, "running")
            send("row", measure(case, entered, machine["roofs"], batch_seconds, announce))
        except Exception as error:
            send("crashed", error_text(error))


def _version(name: str) -> str:
    try:
        return contenders.load(name).version()
    except Exception as error:
        return f"unavailable ({error_text(error)})"
