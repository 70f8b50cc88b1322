"""Measures in a child process, so that a contender that crashes or hangs costs only its cell."""

import contextlib
import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial

from bench import contenders
from bench.cases import Case
from bench.processes import Child, ChildFailed, Connection
from bench.results import Cell, Machine, Row, error_text, new_row

MOST_CRASHES = 4
START_LIMIT_SECONDS = 180
STALL_LIMIT_SECONDS = 45
POOL_LIMIT_BYTES = 24 << 30
REFERENCE = "reference"  # blamed for a crash while inputs or expected outputs are made

Work = list[tuple[Case, list[str]]]  # each case with the contenders that are to run it


def measure_all(
    cases: Sequence[Case],
    peers: Collection[str],
    batch_seconds: float,
    *,
    warm_up: Callable[[], None],
    on_machine: Callable[[Machine], None],
    on_row: Callable[[Row], None],
) -> None:
    """After a crash, a new child takes up the same case without the contender to blame."""
    work = [(case, contenders.entered(case, peers)) for case in cases]
    machine: Machine | None = None
    crashed: list[Cell] = []
    for attempt in range(MOST_CRASHES + 1):
        with Child(_measure_work, work, batch_seconds) as child:
            if attempt == 0:
                warm_up()  # while the child imports
            child.send(machine)
            machine = child.receive(START_LIMIT_SECONDS)
            assert machine is not None
            on_machine(machine)
            running = REFERENCE
            try:
                while work:
                    kind, content = child.receive(STALL_LIMIT_SECONDS)
                    if kind == "running":
                        running = content
                    elif kind == "crashed":
                        raise ChildFailed(content)
                    else:
                        content["cells"] += crashed
                        on_row(content)
                        work, crashed, running = work[1:], [], REFERENCE
                return
            except ChildFailed as failure:
                case, names = work[0]
                print(f"{running} crashed on {case.name}: {failure}", file=sys.stderr)
                crashed.append(Cell(contender=running, form="", error=f"crashed: {failure}"))
        if running == REFERENCE or names == [running] or attempt == MOST_CRASHES:
            on_row(new_row(case, crashed))
            work, crashed = work[1:], []
        else:
            names.remove(running)
        if not work:
            return
    raise ChildFailed(f"gave up after {MOST_CRASHES + 1} crashes, with {len(work)} cases left")


def _measure_work(connection: Connection, work: Work, batch_seconds: float) -> None:
    import torch

    from bench.measure import measure
    from bench.roofs import measure_roofs

    needed = {contenders.OURS}.union(*(entered for _, entered in work))
    names = [name for name in contenders.TITLES if name in needed]
    for name in names:
        with contextlib.suppress(Exception):  # reported below, and in each of its cells
            contenders.load(name)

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

    try:
        for case, entered in work:
            # The other libraries cannot use what PyTorch's pool holds on to.
            if torch.cuda.memory_reserved() > POOL_LIMIT_BYTES:
                torch.cuda.empty_cache()
            row = measure(case, entered, machine["roofs"], batch_seconds, partial(send, "running"))
            send("row", row)
    except Exception as error:
        send("crashed", error_text(error))


def _version(name: str) -> str:
    try:
        return contenders.load(name).version()
    except Exception as error:
        return f"unavailable ({error_text(error)})"
