"""The results as Markdown tables, with each target beside its figure."""

import statistics
from collections.abc import Iterable, Sequence

from bench.cpu.cases import SMALL_LENGTH
from bench.cpu.contenders import PEERS
from bench.cpu.measure import Row

Roofs = dict[str, float]
LEAST_SPEEDUP = 1 / 1.05
LEAST_MEAN_SPEEDUP = 3


def _table(heads: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(heads) - 1)]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [heads, rule, *lines])


def _marked(figure: str, is_met: bool) -> str:
    return figure if is_met else f"**{figure}, missed**"


def share_of(row: Row, roofs: Roofs) -> float:
    return row.input_bytes / row.seconds / roofs[row.roof]


def _share_of_allowance(row: Row) -> float:
    return (row.extra_bytes or 0) / (0.02 * row.input_bytes + (row.threads << 20))


def _case_line(row: Row, roofs: Roofs) -> list[str]:
    share, least = share_of(row, roofs), row.case.target[1] if row.case.target else 0
    return [
        row.case.name,
        f"{row.seconds * 1e3:.2f}",
        *(f"{row.peers[peer] * 1e3:.2f}" if peer in row.peers else "" for peer in PEERS),
        _marked(f"{row.speedup:.2f}", row.speedup >= LEAST_SPEEDUP),
        _marked(f"{share:.0%} of {row.roof}", share >= least),
        f"{least:.0%}" if least else "",
    ]


def _target_lines(rows: Sequence[Row], roofs: Roofs) -> Iterable[list[str]]:
    slow = sum(row.speedup < LEAST_SPEEDUP for row in rows)
    worst = min(row.speedup for row in rows)
    figure = f"{len(rows) - slow} of {len(rows)}; at worst {worst:.2f} times"
    yield ["Every case within 5% of the fastest peer", _marked(figure, not slow)]

    mean = statistics.geometric_mean(row.speedup for row in rows)
    figure = _marked(f"{mean:.2f} times", mean >= LEAST_MEAN_SPEEDUP)
    yield [f"{LEAST_MEAN_SPEEDUP} times the fastest peer, in the geometric mean", figure]

    for roof, least in dict.fromkeys(row.case.target for row in rows if row.case.target):
        shares = [share_of(row, roofs) for row in rows if row.case.target == (roof, least)]
        met = sum(share >= least for share in shares)
        figure = f"{met} of {len(shares)}; at worst {min(shares):.0%}"
        yield [f"{least:.0%} of the {roof} bandwidth", _marked(figure, met == len(shares))]

    row = max(rows, key=_share_of_allowance)
    figure = "not measured" if row.extra_bytes is None else f"{row.extra_bytes >> 10} KiB at worst"
    target = "Extra memory under 2% of the input, plus 1 MiB a thread"
    yield [target, _marked(figure, _share_of_allowance(row) < 1)]


def of_cases(rows: Sequence[Row], roofs: Roofs) -> str:
    """The rows have one thread count."""
    threads = f"{rows[0].threads} thread{'s' * (rows[0].threads > 1)}"
    speeds = " and ".join(f"{roof} {speed / 1e9:.1f} GB/s" for roof, speed in roofs.items())
    heads = ["Case", "monofold", *PEERS, "Speed-up", "Share", "Target"]
    return "\n\n".join(
        [
            f"### {threads}",
            f"Milliseconds. Bandwidths: {speeds}.",
            _table(heads, (_case_line(row, roofs) for row in rows)),
            _table(["Target", "Measured"], _target_lines(rows, roofs)),
        ]
    )


def of_small_calls(times: dict[str, dict[str, float]]) -> str:
    lines = []
    for name, each in times.items():
        ours = _marked(f"{each['monofold'] * 1e6:.2f}", each["monofold"] <= each["NumPy"])
        lines.append([name, ours, f"{each['NumPy'] * 1e6:.2f}"])
    heading = f"### {SMALL_LENGTH} elements\n\nMicroseconds. The target is NumPy's time."
    return heading + "\n\n" + _table(["Function", "monofold", "NumPy"], lines)
