"""Jobs on a Dask cluster of separate processes."""

import pytest
from support import marks
from support.processes import REPOSITORY, run_program, run_python

pytest.importorskip("dask.array")
pytest.importorskip("distributed")

pytestmark = marks.on("numpy", "cupy")


def test_a_cluster_of_processes_that_loses_a_worker(backend, tmp_path):
    assert run_program("dask_cluster", backend.name, tmp_path) == "6 jobs"
    assert (tmp_path / "killed").exists()


@marks.on("numpy")
def test_the_benchmark_checks_and_prints_a_case(backend, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    options = ["--workers=1", "--blocks=2", "--length=1001", "--rounds=1", "--cases=cumsum"]
    row = run_python("-m", "bench.cluster", *options).splitlines()[-1]
    name, *figures = row.strip("| ").split(" | ")
    assert (name, len(figures)) == ("`cumsum`", 5)
