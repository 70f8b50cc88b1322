"""The results as Markdown tables, with each target beside its figure."""

import itertools
import statistics
from collections.abc import Iterable, Sequence

from bench.cpu.cases import SMALL_LENGTH
from bench.cpu.measure import Row

LEAST_SPEEDUP = 1 / 1.05
LEAST_MEAN_SPEEDUP = 3


def _table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(heads) - 1)]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [heads, rule, *lines])


def _marked(figure: str, is_met: bool) -> str:
    return figure if is_met else f"**{figure}**"


def _share_of_allowance(row: Row) -> float:
    return (row.extra_bytes or 0) / (0.02 * row.input_bytes + (row.threads << 20))


def _case_line(rows: Sequence[Row]) -> list[str]:
    """The rows are of one case."""
    cells = [rows[0].case.name]
    for row in rows:
        peer = min(row.peers, key=row.peers.__getitem__)
        cells += [
            f"{row.seconds * 1e3:.3g}",
            _marked(f"{row.share:.0%}", row.share >= (row.case.target or 0)),
            _marked(f"{row.speedup:.2f} {peer}", row.speedup >= LEAST_SPEEDUP),
        ]
    return cells


def _summary(rows: Sequence[Row]) -> dict[str, str]:
    """The rows have one thread count."""
    slow = sum(row.speedup < LEAST_SPEEDUP for row in rows)
    worst = min(row.speedup for row in rows)
    mean = statistics.geometric_mean(row.speedup for row in rows)
    lines = {
        "Every case within 5% of the fastest peer": _marked(
            f"{len(rows) - slow} of {len(rows)}; at worst {worst:.2f} times", not slow
        ),
        f"{LEAST_MEAN_SPEEDUP} times the fastest peer, in the geometric mean": _marked(
            f"{mean:.2f} times", mean >= LEAST_MEAN_SPEEDUP
        ),
    }
    titles = {"read": "`sum`, `argmax` and `argmax_margin` of f32", "copy": "`cumsum` of f32"}
    for roof, title in titles.items():
        if aimed := [row for row in rows if row.case.roof == roof and row.case.target]:
            least = aimed[0].case.target or 0
            met = sum(row.share >= least for row in aimed)
            speed = statistics.median(row.bandwidth for row in aimed) / 1e9
            figure = f"{met} of {len(aimed)}; at worst {min(row.share for row in aimed):.0%}"
            target = f"{title}: {least:.0%} of the {roof} bandwidth"
            lines[target] = _marked(figure, met == len(aimed)) + f" (of {speed:.1f} GB/s)"

    row = max(rows, key=_share_of_allowance)
    figure = "not measured" if row.extra_bytes is None else f"{row.extra_bytes >> 10} KiB at worst"
    target = "Extra memory under 2% of the input, plus 1 MiB a thread"
    return lines | {target: _marked(figure, _share_of_allowance(row) < 1)}


def of_cases(rows: Sequence[Row]) -> str:
    counts = dict.fromkeys(row.threads for row in rows)
    names = [f"{count} thread{'s' * (count > 1)}" for count in counts]
    summaries = [_summary([row for row in rows if row.threads == count]) for count in counts]
    targets = ([target, *(each[target] for each in summaries)] for target in summaries[0])
    heads = [head for name in names for head in (f"{name}: ms", "Share", "Best peer / ours")]
    cases = (_case_line([*same]) for _, same in itertools.groupby(rows, lambda row: row.case))
    return _table(["Target", *names], targets) + "\n\n" + _table(["Case", *heads], cases)


def of_small_calls(times: dict[str, dict[str, float]]) -> str:
    lines = []
    for name, each in times.items():
        ours = _marked(f"{each['monofold'] * 1e6:.2f}", each["monofold"] <= each["NumPy"])
        lines.append([name, ours, f"{each['NumPy'] * 1e6:.2f}"])
    heading = f"### {SMALL_LENGTH} elements\n\nMicroseconds. The target is NumPy's time."
    return heading + "\n\n" + _table(["Function", "monofold", "NumPy"], lines)
