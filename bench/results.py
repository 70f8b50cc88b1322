"""The records of a run, as they are stored in JSON, and the figures derived from them."""

import statistics
from collections.abc import Sequence
from typing import NotRequired, TypedDict

from monofold._bench import OURS
from monofold._bench.case import Case

from bench.contenders import PEERS


class Cell(TypedDict):
    """One form of one contender on one case. It has an error or times, in microseconds."""

    contender: str
    form: str
    error: NotRequired[str]
    median: NotRequired[float]
    batches: NotRequired[list[float]]
    preparation: NotRequired[float]


class Row(TypedDict):
    name: str
    group: str
    operator: str
    cells: list[Cell]
    input_bytes: NotRequired[int]
    bytes: NotRequired[int]  # that must be moved
    scratch: NotRequired[int]  # monofold's, in bytes
    plan_share: NotRequired[float]  # of a matrix's memory, which monofold's plan takes again
    floor: NotRequired[float]  # microseconds


class Machine(TypedDict):
    gpu: str
    versions: dict[str, str]
    roofs: dict[str, float]  # bytes a second


class Results(TypedDict):
    commands: list[str]  # more than one, once runs have been merged
    machine: Machine | None
    rows: list[Row]


def new_row(case: Case, cells: list[Cell]) -> Row:
    return Row(name=case.name, group=case.group, operator=case.operator, cells=cells)


def merged(runs: Sequence[Results]) -> Results:
    """Where runs share a case, each contender keeps the figures of the last that it ran in."""
    rows: dict[tuple[str, str], Row] = {}
    machine: Machine | None = None
    for run in runs:
        if (latest := run["machine"]) is not None:
            machine = latest.copy() if machine is None else machine
            machine["versions"] = machine["versions"] | latest["versions"]
        for row in run["rows"]:
            earlier = rows.get(key := (row["group"], row["name"]), row)
            ran = {cell["contender"] for cell in row["cells"] if not is_skipped(cell)}
            kept = [cell for cell in earlier["cells"] if cell["contender"] not in ran]
            rows[key] = earlier | row
            known = {cell["contender"] for cell in kept}
            rows[key]["cells"] = kept + [c for c in row["cells"] if c["contender"] not in known]
    commands = [command for run in runs for command in run["commands"]]
    return Results(commands=commands, machine=machine, rows=list(rows.values()))


def is_skipped(cell: Cell) -> bool:
    return cell.get("error", "").startswith("skipped")


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:400]


def time_of(row: Row, contender: str, form: str | None = None) -> float | None:
    """The contender's time in the given form, or else in its best."""
    times = [
        cell["median"]
        for cell in row["cells"]
        if cell["contender"] == contender and form in (None, cell["form"]) and "median" in cell
    ]
    return min(times, default=None)


def roof_share(row: Row, contender: str = OURS) -> float | None:
    time = time_of(row, contender)
    return row["floor"] / time if time and "floor" in row else None


def speedup(row: Row, peer: str | None = None) -> float | None:
    """The peer's time, or else the best peer's, over monofold's: under 1 is a loss."""
    ours = time_of(row, OURS)
    times = [time for name in ([peer] if peer else PEERS) if (time := time_of(row, name))]
    return min(times) / ours if ours and times else None


def preparation_in_calls(row: Row) -> float | None:
    ours = [c for c in row["cells"] if c["contender"] == OURS and "preparation" in c]
    return ours[0]["preparation"] / ours[0]["median"] if ours else None


def geometric_mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None
