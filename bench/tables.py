"""A run's results as Markdown."""

from collections.abc import Callable, Iterable, Sequence

from bench.contenders import OURS, TITLES
from bench.results import (
    Cell,
    Machine,
    Results,
    Row,
    geometric_mean,
    roof_share,
    speedup,
    time_of,
)

WORST_SWEEP_ROWS = 8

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
            return "wrong" if cell["error"].startswith("WrongResult") else "failed"
    return ""


def _table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = "|---|" + "--:|" * (len(header) - 1)
    first, *rest = ("| " + " | ".join(line) + " |" for line in [header, *lines])
    return "\n".join([first, rule, *rest])


def _table_of(rows: Sequence[Row], columns: Sequence[Column]) -> str:
    """Leaves out the columns that are empty in every row."""
    used = [(title, text) for title, text in columns if any(text(row) for row in rows)]
    header = ["Case", *(title for title, _ in used)]
    return _table(header, ([row["name"], *(text(row) for _, text in used)] for row in rows))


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
BEST_FORMS = [_time_column(title, name) for name, title in TITLES.items()]


def _large(rows: Sequence[Row]) -> list[str]:
    return ["## Large arrays", _table_of(rows, [FLOOR, *BEST_FORMS, SHARE, SPEEDUP])]


def _small(rows: Sequence[Row]) -> list[str]:
    return [
        "## Small arrays",
        '"call" is from Python, with the launch. "graph" is one of 20 calls in a CUDA graph.',
        _table_of(rows, [*BEST_FORMS, SPEEDUP]),
    ]


def _preparation_column(title: str, contender: str, form: str) -> Column:
    def describe(cell: Cell) -> str:
        return f"{number(cell['preparation'])} ({cell['preparation'] / cell['median']:.1f})"

    return title, lambda row: "".join(
        describe(cell)
        for cell in row["cells"]
        if (cell["contender"], cell["form"]) == (contender, form) and "preparation" in cell
    )


def _sparse(rows: Sequence[Row]) -> list[str]:
    entries = _entries(rows)
    return [
        "## Sparse matrices",
        _table_of(rows, [FLOOR, *(_time_column(*entry) for entry in entries), SHARE, SPEEDUP]),
        _summary({"All": rows}),
        "Preparing the matrix, in microseconds (and in products):",
        _table_of(rows, [_preparation_column(*entry) for entry in entries]),
    ]


def _summary(groups: dict[str, Sequence[Row]]) -> str:
    lines = []
    for title, rows in groups.items():
        shares = [share for row in rows if (share := roof_share(row))]
        line = [title, f"{len(shares)} of {len(rows)}", percent(geometric_mean([*shares]))]
        line.append(percent(min(shares, default=None)))
        lines.append([*line, ratio(geometric_mean([speedup(row) for row in rows]))])
    header = ["", "Measured", "Share of roof, geometric mean", "Lowest share"]
    header.append("Best peer / ours, geometric mean")
    width = len(header) if any(line[-1] for line in lines) else len(header) - 1
    return _table(header[:width], (line[:width] for line in lines))


def _sweep(rows: Sequence[Row]) -> list[str]:
    operators = dict.fromkeys(row["operator"] for row in rows)
    groups = {name: [row for row in rows if row["operator"] == name] for name in operators}
    worst = sorted(rows, key=lambda row: roof_share(row) or 0)[:WORST_SWEEP_ROWS]
    return [
        "## Sweep of odd shapes",
        _summary({**groups, "All": rows}),
        "The shapes furthest from the roof:",
        _table_of(worst, [FLOOR, *BEST_FORMS, SHARE, SPEEDUP]),
    ]


def _first_call(rows: Sequence[Row]) -> list[str]:
    columns = [_time_column(form.capitalize(), OURS, form, 1e-3) for *_, form in _entries(rows)]
    return [
        "## First call of a kernel",
        "Milliseconds, in a fresh process that has its CUDA context. SpMV includes the CsrMatrix.",
        _table_of(rows, columns),
    ]


SECTIONS = {
    "large": _large,
    "small": _small,
    "sparse": _sparse,
    "sweep": _sweep,
    "first-call": _first_call,
}


def _introduction(command: str, machine: Machine) -> list[str]:
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    read, copy = (machine["roofs"][roof] / 1e12 for roof in ("read", "copy"))
    return [
        f"From `{command}` on one {machine['gpu']}, with {versions}.",
        "Times are microseconds a call: the median of five batches of back-to-back calls on\n"
        "random data, each contender in its fastest form. The floor is the bytes that a case must\n"
        f"move over the roof measured in the same run: {read:.2f} TB/s for reading, and for scans\n"
        f'{copy:.2f} TB/s for copying. Where "best peer / ours" is under 1, monofold is slower.',
    ]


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
    blocks = _introduction(results["command"], results["machine"]) if results["machine"] else []
    for group, section in SECTIONS.items():
        if rows := [row for row in results["rows"] if row["group"] == group]:
            blocks += section(rows)
    return "\n\n".join(blocks + _failures(results["rows"])) + "\n"
