"""A run's results as SVG charts of the share of the roof."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from monofold._bench import OURS

from bench.contenders import PEERS, TITLES
from bench.results import Results, Row, roof_share

OUR_COLOUR = "#2f6fb5"
BAR_COLOUR = "#b5d0ee"
# A marker shape as well as a colour each, so that the charts read without colour too.
PEER_STYLES = {
    "builtin": ("d", "#0b4f8a"),
    "pytorch": ("o", "#d55e00"),
    "cupy": ("s", "#009e73"),
    "compile": ("D", "#e69f00"),
    "jax": ("^", "#b05fa8"),
    "cub": ("X", "#222222"),
    "cub_latest": ("<", "#555555"),
    "cub_run_to_run": (">", "#555555"),
    "cublas": ("P", "#777777"),
    "thrust": ("v", "#8c6d31"),
    "cusparse": ("*", "#4d7c0f"),
}
STYLE: Any = {
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "svg.fonttype": "none",  # text as text: a much smaller file
    "svg.hashsalt": "monofold",  # the same results give the same file
}


def _peer_marks(peer: str) -> dict[str, Any]:
    marker, colour = PEER_STYLES[peer]
    size = 55 if marker == "*" else 22
    return {"marker": marker, "color": colour, "s": size, "linewidths": 0, "label": TITLES[peer]}


def _shares(rows: Sequence[Row], contender: str) -> dict[int, float]:
    return {i: share for i, row in enumerate(rows) if (share := roof_share(row, contender))}


def cases_chart(rows: Sequence[Row], gpu: str) -> Figure:
    figure = Figure(figsize=(8, 1.2 + 0.22 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ours = _shares(rows, OURS)
    axes.barh(list(ours), list(ours.values()), height=0.7, color=BAR_COLOUR, label=TITLES[OURS])
    beside = axes.get_yaxis_transform()
    for position, share in ours.items():
        axes.text(1.01, position, f"{share:.0%}", transform=beside, va="center", color=OUR_COLOUR)
    for peer in PEERS:
        if shares := _shares(rows, peer):
            axes.scatter(list(shares.values()), list(shares), zorder=3, **_peer_marks(peer))
    axes.axvline(1, color="#555555", linewidth=0.8, linestyle="--")
    axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"Share of the memory roof, {gpu}")
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=6, handletextpad=0.2, columnspacing=0.9)
    return figure


def draw(results: Results, folder: Path, suffix: str = "svg") -> None:
    if results["machine"] is None:
        return
    charts = {"cases": ("large", "layouts"), "sparse": ("sparse",)}
    with matplotlib.rc_context(STYLE):
        for name, groups in charts.items():
            rows = [row for row in results["rows"] if row["group"] in groups]
            if any(_shares(rows, contender) for contender in TITLES):
                figure = cases_chart(rows, results["machine"]["gpu"])
                figure.savefig(folder / f"{name}.{suffix}", metadata={"Date": None})
