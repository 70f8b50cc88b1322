"""A run's results as Markdown."""

from collections.abc import Callable, Iterable, Sequence

from monofold._bench import OURS

from bench.contenders import TITLES
from bench.results import (
    Machine,
    Results,
    Row,
    geometric_mean,
    is_skipped,
    preparation_in_calls,
    roof_share,
    speedup,
    time_of,
)

DENSE_GROUPS = ("large", "layouts")
SCANS = ("cumsum", "logcumsumexp", "linear_recurrence")

Column = tuple[str, Callable[[Row], str]]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value < 2 else f"{value:.1f}"


def time_text(row: Row, contender: str, form: str | None = None, scale: float = 1) -> str:
    if time := time_of(row, contender, form):
        return number(time * scale)
    for cell in row["cells"]:
        if cell["contender"] == contender and form in (None, cell["form"]):
            if is_skipped(cell):
                return "skipped"
            return "wrong" if cell["error"].startswith("WrongResult") else "failed"
    return ""


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    first, *rest = ("| " + " | ".join(line) + " |" for line in [header, *lines])
    return "\n".join([first, rule, *rest])


def _table_of(rows: Sequence[Row], columns: Sequence[Column]) -> str:
    """Leaves out the columns that are empty in every row."""
    used = [(title, text) for title, text in columns if any(text(row) for row in rows)]
    header = ["Case", *(title for title, _ in used)]
    return table(header, ([row["name"], *(text(row) for _, text in used)] for row in rows))


def _time_column(title: str, contender: str, form: str | None = None, scale: float = 1) -> Column:
    return title, lambda row: time_text(row, contender, form, scale)


def _entries(rows: Sequence[Row]) -> list[tuple[str, str, str]]:
    """The title, contender and form of everything that ran."""
    present = {(cell["contender"], cell["form"]) for row in rows for cell in row["cells"]}
    return [
        (f"{title} {form}".strip(), name, form)
        for name, title in TITLES.items()
        for contender, form in sorted(present)
        if contender == name
    ]


FLOOR: Column = ("Floor", lambda row: number(row["floor"]) if "floor" in row else "")
SHARE: Column = ("Share of roof", lambda row: percent(roof_share(row)))
SPEEDUP: Column = ("Best peer / ours", lambda row: ratio(speedup(row)))
SCRATCH: Column = (
    "Scratch / input",
    lambda row: f"{row['scratch'] / row['input_bytes']:.2%}" if "scratch" in row else "",
)
BEST_FORMS = [_time_column(title, name) for name, title in TITLES.items()]
DENSE_COLUMNS = [FLOOR, *BEST_FORMS, SHARE, SPEEDUP, SCRATCH]


def _large(rows: Sequence[Row]) -> list[str]:
    scans = [row for row in rows if row["operator"] in SCANS]
    parts = {"reductions": [row for row in rows if row not in scans], "scans": scans}
    return [
        block
        for kind, part in parts.items()
        if part
        for block in (f"## Large {kind}", _table_of(part, DENSE_COLUMNS))
    ]


def _layouts(rows: Sequence[Row]) -> list[str]:
    return [
        "## Views and several axes",
        "The floor of a sliced view counts every 32-byte sector that it touches.",
        _table_of(rows, DENSE_COLUMNS),
    ]


def _small(rows: Sequence[Row]) -> list[str]:
    return [
        "## Small arrays",
        '"call" is from Python, with the launch. "graph" is one of 20 calls in a CUDA graph.',
        _table_of(rows, [*BEST_FORMS, SPEEDUP]),
    ]


def _preparation_text(row: Row) -> str:
    calls = preparation_in_calls(row)
    return "" if calls is None else f"{number(calls * (time_of(row, OURS) or 0))} ({calls:.1f})"


PLANNING: Column = ("Planning (in calls)", _preparation_text)
PLAN_SHARE: Column = ("Plan / matrix", lambda row: percent(row.get("plan_share")))


def _mean_speedup(rows: Sequence[Row]) -> str:
    mean = ratio(geometric_mean([speedup(row) for row in rows])) or "not measured"
    return f"Best peer / ours, in the geometric mean: {mean}."


def _sparse(rows: Sequence[Row]) -> list[str]:
    times = [_time_column(*entry) for entry in _entries(rows)]
    return [
        "## Sparse matrices",
        "A repeated matrix is a real one, copied along the diagonal until it passes 256 MB.\n"
        "The floor counts 32-bit indices and offsets, which monofold's plan halves where it can.",
        _table_of(rows, [FLOOR, *times, SHARE, SPEEDUP, PLANNING, PLAN_SHARE]),
        _mean_speedup(rows),
    ]


def _small_sparse(rows: Sequence[Row]) -> list[str]:
    times = [_time_column(*entry) for entry in _entries(rows)]
    columns = [*times, SPEEDUP, PLANNING, PLAN_SHARE]
    return ["## Real matrices in a graph", _table_of(rows, columns), _mean_speedup(rows)]


def _spmm(rows: Sequence[Row]) -> list[str]:
    return [
        "## Sparse products with many columns",
        "The width follows the matrix's name. The generated matrices have about 2^24 entries.",
        _table_of(rows, [FLOOR, *BEST_FORMS, SPEEDUP]),
        _mean_speedup(rows),
    ]


def _scatter(rows: Sequence[Row]) -> list[str]:
    def against(form: str) -> Column:
        def text(row: Row) -> str:
            theirs, ours = time_of(row, "pytorch", form), time_of(row, OURS, "")
            return ratio(theirs / ours if theirs and ours else None)

        return f"{form.capitalize()} / ours", text

    times = [_time_column(*entry) for entry in _entries(rows)]
    return [
        "## Scattered sums",
        "Each call checks and sorts its int64 ids. The ratios are for that, and not for the\n"
        "unchecked form, which has `validate=False`.",
        _table_of(rows, [FLOOR, *times, against("atomic"), against("deterministic")]),
    ]


def _segments(rows: Sequence[Row]) -> list[str]:
    return [
        "## Segments",
        "The segments are a matrix's rows, of vectors if a width follows.\n"
        "`scatter_add` has their elements in a random order.",
        _table_of(rows, [FLOOR, *BEST_FORMS, SHARE, SPEEDUP, PLANNING]),
    ]


def _first_call(rows: Sequence[Row]) -> list[str]:
    columns = [_time_column(form.capitalize(), OURS, form, 1e-3) for *_, form in _entries(rows)]
    return [
        "## First call of a kernel",
        "Milliseconds, in a fresh process that has its CUDA context. SpMV includes the CsrMatrix.",
        _table_of(rows, columns),
    ]


def _operators(rows: Sequence[Row]) -> list[str]:
    timed = [row for row in rows if "floor" in row]
    first = [row for row in rows if "floor" not in row]
    against: list[Column] = [
        ("Built-in / ours", lambda row: ratio(speedup(row, "builtin"))),
        ("CuPy / ours", lambda row: ratio(speedup(row, "cupy"))),
    ]
    return [
        "## Users' own operators",
        "Each is written in Python as a user would. CuPy's is a `ReductionKernel`.",
        _table_of(timed, [FLOOR, *BEST_FORMS, SHARE, *against]),
        "Their first calls, in milliseconds:",
        _first_call(first)[-1],
    ]


SECTIONS: dict[str, Callable[[Sequence[Row]], list[str]]] = {
    "large": _large,
    "layouts": _layouts,
    "small": _small,
    "sparse": _sparse,
    "small-sparse": _small_sparse,
    "spmm": _spmm,
    "segments": _segments,
    "scatter": _scatter,
    "operators": _operators,
    "first-call": _first_call,
}


def _introduction(commands: Sequence[str], machine: Machine) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    read, copy = (machine["roofs"][roof] / 1e12 for roof in ("read", "copy"))
    source = ", then ".join(f"`{command}`" for command in commands)
    blocks = [
        f"From {source} on one {machine['gpu']}, with {versions}.",
        "Times are microseconds a call: the median of five batches of back-to-back calls on\n"
        "random data, each contender in its fastest form. A peer that takes tens of milliseconds\n"
        "a call is timed once. The floor is the bytes that a case must move over the roof\n"
        f"measured in the same run: {read:.2f} TB/s for reading, and for scans and softmax\n"
        f'{copy:.2f} TB/s for copying. Where "best peer / ours" is under 1, monofold is slower.',
    ]
    if len(commands) > 1:
        blocks.append("Where several runs had a case, each contender's time is from its last.")
    return blocks


def _scratch(rows: Sequence[Row]) -> list[str]:
    dense = [row for row in rows if row["group"] in DENSE_GROUPS and "scratch" in row]
    most: dict[str, float] = {}
    for row in dense:
        kind = "scans" if row["operator"] in SCANS else "reductions"
        most[kind] = max(most.get(kind, 0), (row["scratch"] - (1 << 20)) / row["input_bytes"])
    figures = ", and ".join(f"{share:.2%} for the large {kind}" for kind, share in most.items())
    return [f"Scratch beyond 1 MiB, as a share of the input, is at most {figures}."] if most else []


def _failures(rows: Sequence[Row]) -> list[str]:
    cases: dict[str, list[str]] = {}
    for row in rows:
        for cell in row["cells"]:
            if "error" in cell:
                who = f"{TITLES.get(cell['contender'], cell['contender'])} {cell['form']}".strip()
                cases.setdefault(f"{who}: `{cell['error']}`", []).append(row["name"])
    lines = [
        f"- {failure} on {names[0]}" + (f" and {len(names) - 1} more" if names[1:] else "")
        for failure, names in cases.items()
    ]
    return ["## Failures", "\n".join(lines)] if lines else []


def markdown(results: Results) -> str:
    blocks = _introduction(results["commands"], results["machine"]) if results["machine"] else []
    blocks += _scratch(results["rows"])
    for group, section in SECTIONS.items():
        if rows := [row for row in results["rows"] if row["group"] == group]:
            blocks += section(rows)
    return "\n\n".join(blocks + _failures(results["rows"])) + "\n"
