"""The results as Markdown tables."""

import itertools
import statistics
from collections.abc import Sequence

from bench.cpu.cases import SMALL_LENGTH
from bench.cpu.measure import Row
from bench.tables import table

LONG_ROW = 64


def _case_line(rows: Sequence[Row]) -> list[str]:
    """The rows are of one case."""
    cells = [rows[0].case.name]
    for row in rows:
        peer = min(row.peers, key=row.peers.__getitem__)
        cells += [f"{row.seconds * 1e3:.3g}", f"{row.share:.0%}", f"{row.speedup:.2f} {peer}"]
    return cells


def _summary(rows: Sequence[Row]) -> dict[str, str]:
    """The rows have one thread count."""
    speedups = [row.speedup for row in rows]
    level = sum(speedup >= 1 / 1.05 for speedup in speedups)
    lines = {
        "Best peer / ours, in the geometric mean": f"{statistics.geometric_mean(speedups):.2f}",
        "Best peer / ours, at worst": f"{min(speedups):.2f}",
        "Cases that are ahead of every peer, or within 5%": f"{level} of {len(rows)}",
    }
    single = [row for row in rows if row.case.dtype == "float32"]
    folds = [
        row
        for row in single
        if row.case.operator in ("sum", "argmax", "argmax_margin")
        and (row.case.axis != len(row.case.shape) - 1 or row.case.shape[-1] >= LONG_ROW)
    ]
    groups = {
        f"`sum`, `argmax` and `argmax_margin` of f32, but for rows under {LONG_ROW}": folds,
        "`cumsum` of f32": [row for row in single if row.case.operator == "cumsum"],
    }
    for title, group in groups.items():
        if group:
            share = min(row.share for row in group)
            speed = statistics.median(row.bandwidth for row in group) / 1e9
            lines[f"Lowest share: {title}"] = f"{share:.0%} of {speed:.1f} GB/s"
    extra = [row.extra_bytes >> 10 for row in rows if row.extra_bytes is not None]
    return lines | {"Most extra memory": f"{max(extra)} KiB" if extra else "not measured"}


def of_cases(rows: Sequence[Row]) -> str:
    counts = dict.fromkeys(row.threads for row in rows)
    names = [f"{count} thread{'s' * (count > 1)}" for count in counts]
    summaries = [_summary([row for row in rows if row.threads == count]) for count in counts]
    figures = ([title, *(each[title] for each in summaries)] for title in summaries[0])
    heads = [head for name in names for head in (f"{name}: ms", "Share", "Best peer / ours")]
    cases = (_case_line([*same]) for _, same in itertools.groupby(rows, lambda row: row.case))
    return table(["", *names], figures) + "\n\n" + table(["Case", *heads], cases)


def of_small_calls(times: dict[str, dict[str, float]]) -> str:
    lines = ([name, *(f"{t * 1e6:.2f}" for t in each.values())] for name, each in times.items())
    heading = f"### {SMALL_LENGTH} elements\n\nMicroseconds."
    return heading + "\n\n" + table(["Function", "monofold", "NumPy"], lines)
