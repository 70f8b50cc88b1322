"""The figures that monofold aims for on an H100, and how a run compares with them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from bench.cases import GENERATED_MATRICES, OWN, Case, fixed_cases
from bench.contenders import OURS, TITLES
from bench.results import Row, geometric_mean, preparation_in_calls, roof_share, speedup, time_of

RELATIONS = {
    "at least": operator.ge,
    "over": operator.gt,
    "under": operator.lt,
    "at most": operator.le,
}
FREE_SCRATCH_BYTES = 1 << 20
SCANS = ("cumsum", "logcumsumexp", "linear_recurrence")


@dataclass(frozen=True)
class Goal:
    quantity: str
    of: Callable[[Row], float | None]
    relation: str  # a key of RELATIONS
    bound: float
    style: str  # a format for the figures
    in_mean: bool = False  # for the geometric mean, and not for each case


@dataclass(frozen=True)
class Verdict:
    cases: str
    target: str
    measured: str
    met: str


def roof(bound: float, *, in_mean: bool = False) -> Goal:
    return Goal("Share of roof", roof_share, "at least", bound, ".1%", in_mean)


def versus(peer: str | None, relation: str, bound: float, *, in_mean: bool = False) -> Goal:
    quantity = f"{TITLES[peer] if peer else 'Best peer'} / ours"
    return Goal(quantity, partial(speedup, peer=peer), relation, bound, ".3f", in_mean)


def scratch(bound: float) -> Goal:
    def share(row: Row) -> float | None:
        if "scratch" not in row:
            return None
        return max(0, row["scratch"] - FREE_SCRATCH_BYTES) / row["input_bytes"]

    return Goal("Scratch beyond 1 MiB / input", share, "under", bound, ".2%")


def first_call(state: str, bound: float) -> Goal:
    def milliseconds(row: Row) -> float | None:
        times = [c["median"] for c in row["cells"] if state in c["form"] and "median" in c]
        return max(times) / 1e3 if times else None

    return Goal(f"Milliseconds {state}", milliseconds, "under", bound, ".1f")


AHEAD = versus(None, "over", 1)
MICROSECONDS = Goal("Microseconds", partial(time_of, contender=OURS), "under", 5, ".2f")


def _cases(group: str, *operators: str, where: Callable[[Case], object] = bool) -> list[Case]:
    return [
        case
        for case in fixed_cases()
        if case.group == group and case.operator in (operators or [case.operator]) and where(case)
    ]


def _fixed_targets() -> Iterator[tuple[str, list[Case], list[Goal]]]:
    def large(*operators: str, dtype: str) -> list[Case]:
        return _cases("large", *operators, where=lambda case: case.dtype == dtype)

    def small(name: str) -> list[Case]:
        return _cases("small", where=lambda case: case.name == name)

    def against_cubs(relation: str, bound: float) -> list[Goal]:
        return [versus("cub", relation, bound), versus("cub_latest", relation, bound)]

    moments, softmaxes = ("var", "logsumexp"), ("softmax", "log_softmax")
    not_slower = partial(versus, relation="at least", bound=1)
    at_the_roof = [roof(0.9), versus(None, "at least", 1 / 1.02)]
    yield "Large `argmax_margin`", _cases("large", "argmax_margin"), [roof(0.9), AHEAD]
    yield "Large `argmax`", _cases("large", "argmax"), at_the_roof
    whole = _cases("large", "argmax", where=lambda case: case.axis is None)
    yield "`argmax` of 2^28", whole, [not_slower("cub")]
    yield "Large `sum`", _cases("large", "sum"), at_the_roof
    yield "`var` and `logsumexp`, f32", large(*moments, dtype="float32"), at_the_roof
    yield "`var` and `logsumexp`, bf16", large(*moments, dtype="bfloat16"), [AHEAD]
    both = _cases("large", *softmaxes) + _cases("small", *softmaxes)
    yield "`softmax` and `log_softmax`", both, [not_slower("pytorch")]
    yield "`top_k`", _cases("large", "top_k", where=lambda c: not c.ascending), [roof(0.6)]

    yield "Sliced views", _cases("layouts", where=lambda case: "[" in case.view), [roof(0.5)]
    yield "Several axes at once", _cases("layouts", where=lambda case: not case.view), [roof(0.5)]
    yield "Transposed, whole", _cases("layouts", where=lambda c: c.view == ".T"), [roof(0.5)]

    in_graph = _cases("small", "argmax", "argmax_margin", where=lambda case: case.mode == "graph")
    in_graph += small("cumsum 512 f32 graph")
    yield "Small arrays in a graph", in_graph, [not_slower(None)]
    logits = small("argmax_margin 8x128256 axis 1 bf16 graph")
    yield "`argmax_margin` of 8 x 128256 in a graph", logits, [MICROSECONDS]
    yield "`argmax` of 16,384 from Python", small("argmax 16384 f32 call"), [not_slower("pytorch")]

    vectors = _cases("large", "cumsum", where=lambda case: case.axis is None)
    single = [case for case in vectors if case.dtype == "float32"]
    goals = [*against_cubs("at least", 1.15), versus("cub_run_to_run", "over", 1)]
    yield "`cumsum` of 2^28, f32", single, goals
    others = [case for case in vectors if case not in single]
    yield "`cumsum` of a vector, int32 and f64", others, against_cubs("over", 1)
    in_graph = _cases("small", "cumsum", where=lambda case: case.mode == "graph")
    yield "`cumsum` of 2^9 to 2^24 in a graph", in_graph, against_cubs("at least", 1)
    matrices = _cases("large", "cumsum", where=lambda case: case.axis is not None)
    yield "`cumsum` of a matrix", matrices, [roof(0.85), versus(None, "at least", 1 / 1.03)]
    yield "`linear_recurrence`", _cases("large", "linear_recurrence"), [roof(0.7)]
    yield "`logcumsumexp`", _cases("large", "logcumsumexp"), [AHEAD]

    ahead = versus("cusparse", "at least", 1.2, in_mean=True)
    planning = [
        Goal("Planning / product", preparation_in_calls, "at most", 20, ".1f"),
        Goal("Plan's memory / matrix", lambda row: row.get("plan_share"), "at most", 0.5, ".1%"),
    ]
    yield "Large `spmv`", _cases("sparse"), [ahead, versus("cusparse", "at least", 0.97), *planning]
    yield "`spmv` of real matrices in a graph", _cases("small-sparse"), [ahead, *planning]
    for name, bound in [("segment_sum", 0.8), ("segment_cumsum", 0.65)]:
        five = _cases("segments", name, where=lambda case: case.matrix in GENERATED_MATRICES)
        yield f"Segmented `{name.removeprefix('segment_')}`", five, [roof(bound)]

    for name, title in [("vector_norm", "sum of squares"), ("argmax_margin", "argmax and margin")]:
        own = _cases("operators", OWN + name, where=lambda case: not case.is_first_call)
        goals = [versus("builtin", "at least", 1 / 1.05), versus("cupy", "over", 1)]
        yield f"A user's {title}", own, goals
    for device, bound in [("GPU", 1000), ("CPU", 5000)]:
        own = [case for case in _cases("operators") if case.mode.endswith(device)]
        yield f"First call of a user's operator, {device}", own, [first_call("cold", bound)]

    goals = [first_call("cold", 1000), first_call("from disk", 20)]
    yield "First call of a kernel", _cases("first-call"), goals


def _verdict(title: str, rows: Sequence[Row], needed: int, goal: Goal) -> Verdict:
    """With fewer than `needed` figures, a target can be missed but not met."""
    target = f"{goal.quantity}: {goal.relation} {goal.bound:{goal.style}}"
    target += " in geometric mean" * goal.in_mean
    figures = {row["name"]: figure for row in rows if (figure := goal.of(row)) is not None}
    if not figures:
        return Verdict(title, target, "", "not measured")

    def holds(figure: float) -> bool:
        return bool(RELATIONS[goal.relation](figure, goal.bound))

    if goal.in_mean:
        mean = geometric_mean([*figures.values()]) or 0
        measured = f"{mean:{goal.style}} over {len(figures)}"
        met = "yes" if holds(mean) else "**no**"
    else:
        worst = (max if goal.relation in ("under", "at most") else min)(
            figures, key=lambda name: figures[name]
        )
        measured = f"{figures[worst]:{goal.style}}" + f" at worst ({worst})" * (len(figures) > 1)
        misses = sum(not holds(figure) for figure in figures.values())
        met = f"**no**: {misses} of {len(figures)} miss" if misses else "yes"
    if met == "yes" and len(figures) < needed:
        met = f"only {len(figures)} of {needed} measured"
    return Verdict(title, target, measured, met)


def verdicts(rows: Sequence[Row]) -> Iterator[Verdict]:
    for title, cases, goals in _fixed_targets():
        wanted = {(case.group, case.name) for case in cases}
        chosen = [row for row in rows if (row["group"], row["name"]) in wanted]
        yield from (_verdict(title, chosen, len(cases), goal) for goal in goals)

    sweeps = [
        ("Sweep of reductions", "sweep", 200, [roof(0.9, in_mean=True), roof(0.7)]),
        ("Sweep of scans", "scan-sweep", 100, [roof(0.85, in_mean=True), roof(0.6)]),
    ]
    for title, group, least, goals in sweeps:
        chosen = [row for row in rows if row["group"] == group]
        yield from (_verdict(title, chosen, max(least, len(chosen)), goal) for goal in goals)

    dense = [row for row in rows if row["group"] in ("large", "layouts", "sweep", "scan-sweep")]
    for title, is_scan, bound in [("Large reductions", False, 0.01), ("Large scans", True, 0.02)]:
        chosen = [row for row in dense if (row["operator"] in SCANS) == is_scan]
        yield _verdict(title, chosen, len(chosen), scratch(bound))
