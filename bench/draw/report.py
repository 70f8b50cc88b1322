"""A draw's results as Markdown, and as a chart."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bench.draw.measure import Row
from bench.tables import number, table

WORST_ROWS = 12
LEVEL = 0.9  # of the best peer's speed
# Arithmetic bounds these, or the sorting of their results.
NOT_MEMORY_BOUND = ("logcumsumexp", "top_k 100", "top_k 2048")
TITLES = {"large": "256 MB", "small": "0.25 to 32 MB"}


def share(row: Row) -> float:
    return row.floor / row.seconds


def speedup(row: Row) -> float:
    return min(row.peers.values()) / row.seconds


def _by(key: Callable[[Row], str], rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _mean(figure: Callable[[Row], float], rows: Sequence[Row]) -> float:
    return statistics.geometric_mean(map(figure, rows))


def _figures(rows: Sequence[Row]) -> dict[str, str]:
    figures = {}
    for group, part in _by(lambda row: row.group, rows).items():
        title = TITLES.get(group, group)
        if group == "large":
            figures[f"{title}: share of roof"] = f"{_mean(share, part):.0%}"
            figures["Lowest share"] = f"{min(map(share, part)):.0%}"
        figures[f"{title}: best peer / ours"] = f"{_mean(speedup, part):.2f}"
        figures[f"{title}: at worst"] = f"{min(map(speedup, part)):.2f}"
    return figures


def _totals(rows: Sequence[Row]) -> str:
    lines = []
    for group, part in _by(lambda row: row.group, rows).items():
        behind = sum(speedup(row) < LEVEL for row in part)
        lines.append(
            f"- {TITLES.get(group, group)}: {behind} of {len(part)} cases have under {LEVEL} of "
            "the best peer's speed."
        )
    if bound := [r for r in rows if r.group == "large" and r.operation not in NOT_MEMORY_BOUND]:
        lines.append(
            f"- Without {', '.join(NOT_MEMORY_BOUND)}, the share of the roof is "
            f"{_mean(share, bound):.1%}."
        )
    if counted := [r for r in rows if r.input_bytes and r.operation not in NOT_MEMORY_BOUND[1:]]:
        most = max((row.scratch_bytes - (1 << 20)) / row.input_bytes for row in counted)
        lines.append(f"- Scratch beyond 1 MiB is at most {most:.2%} of the input, for k up to 8.")
    return "\n".join(lines)


def _worst(rows: Sequence[Row], figure: Callable[[Row], float]) -> str:
    def line(row: Row) -> list[str]:
        peer = min(row.peers, key=row.peers.__getitem__)
        times = [number(1e6 * time) for time in (row.seconds, row.peers[peer])]
        roof = f"{share(row):.0%}" if row.group == "large" else ""
        return [row.name, *times, peer, f"{speedup(row):.2f}", roof]

    header = ["Case", "monofold, µs", "Best peer, µs", "Peer", "Best peer / ours", "Share of roof"]
    return table(header, map(line, sorted(rows, key=figure)[:WORST_ROWS]))


def markdown(rows: Sequence[Row]) -> str:
    timed = [row for row in rows if not row.error]
    blocks = []
    if timed:
        operations = _by(lambda row: row.operation, timed) | {"All": timed}
        header = [*_figures(timed)]
        figures = {name: _figures(part) for name, part in operations.items()}
        lines = ([name, *(each.get(h, "") for h in header)] for name, each in figures.items())
        blocks += ["Means are geometric.", table(["Operation", *header], lines), _totals(timed)]
        blocks += ["Furthest behind a peer:", _worst(timed, speedup)]
    if large := [r for r in timed if r.group == "large" and r.operation not in NOT_MEMORY_BOUND]:
        blocks += ["Furthest from the roof:", _worst(large, share)]
    blocks += [f"Failed: {row.name}: {row.error}" for row in rows if row.error]
    return "\n\n".join(blocks) + "\n"


def draw_chart(rows: Sequence[Row], gpu: str, path: Path) -> None:
    """Every large case as a dot, on a line for each operation."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from bench.charts import OUR_COLOUR, PEER_STYLES, STYLE

    groups = _by(lambda row: row.operation, (r for r in rows if r.group == "large" and not r.error))
    names = sorted(groups, key=lambda name: -_mean(share, groups[name]))
    contenders: dict[str, tuple[Callable[[Row], float], str, float]] = {
        "monofold": (share, OUR_COLOUR, -0.17),
        "PyTorch": (lambda row: share(row) / speedup(row), PEER_STYLES["pytorch"][1], 0.17),
    }
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(8, 1.1 + 0.23 * len(names)), layout="constrained")
        axes = figure.subplots()
        for title, (figure_of, colour, offset) in contenders.items():
            dots = [(figure_of(r), i + offset) for i, n in enumerate(names) for r in groups[n]]
            shares, lines = zip(*dots, strict=True)
            axes.scatter(shares, lines, 11, colour, alpha=0.6, linewidths=0, label=title)
        beside = axes.get_yaxis_transform()
        for line, name in enumerate(names):
            text = f"{_mean(share, groups[name]):.0%}"
            axes.text(1.01, line, text, transform=beside, va="center", color=OUR_COLOUR)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
        axes.set_xlabel(f"Share of the memory roof on random cases of 256 MB, {gpu}")
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid()
        figure.legend(loc="outside upper center", ncols=2, markerscale=1.6)
        figure.savefig(path, metadata={"Date": None})
