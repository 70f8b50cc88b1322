"""The records of a run, as they are stored in JSON, and the figures derived from them."""

import statistics
from typing import NotRequired, TypedDict

from bench.cases import Case
from bench.contenders import OURS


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
    length: int | None  # of the axis that is folded
    cells: list[Cell]
    bytes: NotRequired[int]
    floor: NotRequired[float]  # microseconds


class Machine(TypedDict):
    gpu: str
    versions: dict[str, str]
    roofs: dict[str, float]  # bytes a second


class Results(TypedDict):
    command: str
    machine: Machine | None
    rows: list[Row]


def new_row(case: Case, cells: list[Cell]) -> Row:
    length = None if case.axis is None else case.shape[case.axis]
    return Row(name=case.name, group=case.group, operator=case.operator, length=length, cells=cells)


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


def speedup(row: Row) -> float | None:
    """The best peer's time over monofold's: under 1 is a loss."""
    ours = time_of(row, OURS)
    peers = [c["median"] for c in row["cells"] if c["contender"] != OURS and "median" in c]
    return min(peers) / ours if ours and peers else None


def geometric_mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.geometric_mean(known) if known else None
