"""The benchmark's checks and tables, on the CPU with tiny arrays. Its times mean nothing here."""

import contextlib
import importlib
import json
from dataclasses import replace

import pytest
from monofold._bench.case import Case
from support import marks

from bench import tables
from bench.cases import fixed_cases
from bench.results import Results, merged, new_row, preparation_in_calls, time_of
from bench.schedule import Schedule

pytestmark = [marks.on("torch-cpu"), pytest.mark.usefixtures("backend")]

ROOFS = {"read": 1e9, "copy": 1e9}
# One of each operator and layout.
CASES = {
    (case.operator, case.view, case.axis if case.group == "layouts" else None): case
    for case in fixed_cases()
    if case.group in ("large", "layouts") and case.axis != 0
}


@pytest.fixture
def measure(monkeypatch):
    import torch

    monkeypatch.setattr("bench.data.new_generator", lambda: torch.Generator().manual_seed(0))
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    return lambda case, *names: importlib.import_module("bench.measure").measure(
        case, names, ROOFS, batch_seconds=1e-5
    )


@pytest.mark.parametrize("case", CASES.values(), ids=lambda case: case.name)
def test_monofold_and_pytorch_pass_the_checks(measure, case):
    tiny = replace(case, shape=(3, 4, 5, 264)[-len(case.shape) :])
    row = measure(tiny, "monofold", "pytorch")
    assert [cell["error"] for cell in row["cells"] if "error" in cell] == []
    assert time_of(row, "monofold") > 0


@pytest.mark.parametrize("operator", ["spmv", "segment_sum", "segment_softmax", "scatter_add"])
def test_planned_cases_pass_the_checks(measure, operator):
    row = measure(Case("segments", operator, matrix="rmat 6"), "monofold", "pytorch")
    assert [cell["error"] for cell in row["cells"] if "error" in cell] == []
    assert preparation_in_calls(row) > 0


@pytest.mark.parametrize("operator", ["own_vector_norm", "own_argmax_margin"])
def test_an_own_operator_and_its_built_in_pass_the_checks(measure, operator):
    row = measure(Case("operators", operator, (5, 264), 1), "monofold", "builtin")
    assert [cell.get("error") for cell in row["cells"]] == [None, None]
    table = tables.markdown(Results(commands=[""], machine=None, rows=[row]))
    assert "Built-in / ours |" in table


def test_a_sum_in_another_order_is_wrong_and_not_timed(measure, monkeypatch):
    def in_a_loop(x, axis, out=None):
        return x.cumsum(axis)[:, -1]

    monkeypatch.setattr("monofold.sum", in_a_loop)
    row = measure(Case("large", "sum", (50, 1000), 1), "monofold", "pytorch")
    assert tables.time_text(row, "monofold") == "wrong"
    assert time_of(row, "pytorch") > 0


def test_a_slices_floor_counts_whole_sectors(measure):
    row = measure(Case("layouts", "sum", (2, 128), 1, view="[:, :100]"), "monofold")
    assert row["bytes"] == 2 * 13 * 32 + 2 * 4


def timed(case, **times):
    cells = [{"contender": name, "form": "", "median": time} for name, time in times.items()]
    return new_row(case, cells) | {"floor": 70.0}


def test_a_later_run_replaces_only_what_it_measured():
    case = Case("large", "sum", (8,))
    runs = [timed(case, monofold=5, cupy=7), timed(case, monofold=4)]
    results = merged([Results(commands=[""], machine=None, rows=[row]) for row in runs])
    assert "| sum 8 f32 | 70.0 | 4.00 | 7.00 |" in tables.markdown(results)


def test_a_peer_that_crashed_or_is_slow_sits_out():
    case = Case("large", "sum", (8,))
    schedule = Schedule(["pytorch", "cupy", "jax"], seconds=1000)
    schedule.blame("cupy", case)
    schedule.charge("jax", 300)
    names, absent = schedule.entrants(case)
    assert names == ["monofold", "pytorch"]
    assert [cell["contender"] for cell in absent] == ["cupy", "jax"]


@pytest.mark.parametrize("group", ["large", "cpu"])
def test_every_operation_of_a_draw_passes_its_check(group):
    from bench.draw import cases, measure, report

    drawn = [*cases.drawn_cases(group, 2 * len(cases.OPERATIONS), seed=1)]
    assert drawn[:5] == [*cases.drawn_cases(group, 5, seed=1)]
    rows = []
    for case in drawn:
        shape = tuple(min(extent, 12) for extent in case.shape)
        options = tuple((key, 2) for key, _ in case.options)
        tiny = replace(case, shape=shape, mode="call", options=options)
        rows += measure.on_cpu(tiny, [1], seconds=1e-6)
    assert f"of {len(drawn)} cases have under 0.9" in report.markdown(rows)


def test_the_cpu_benchmark_checks_and_reports_every_case(tmp_path, capsys):
    from bench.cpu import __main__ as cpu
    from bench.cpu.cases import CASES as CPU_CASES

    path = tmp_path / "cpu.json"
    cpu.main(["--shrink", "1024", "--seconds", "0.0001", "--threads", "2", "--out", str(path)])
    assert len(json.loads(path.read_text())["cases"]) == len(CPU_CASES)
    assert "in the geometric mean" in capsys.readouterr().out
