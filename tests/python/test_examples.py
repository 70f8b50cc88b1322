"""The examples run, and print what the data says."""

import itertools
import re

import numpy as np
import pytest
import scipy.io
import scipy.sparse.linalg
import scipy.special
from support import backends, marks
from support.data import data_file
from support.processes import REPOSITORY, run_python

EXAMPLES = REPOSITORY / "examples"


@marks.on("numpy")
def test_five_jobs(backend):
    pixels = pytest.importorskip("sklearn.datasets").load_digits().data
    printed = run_python(EXAMPLES / "five_jobs.py")
    assert [line[:2] for line in printed.splitlines() if line[1:2] == "."] == [
        f"{job}." for job in range(1, 6)
    ]
    assert f"pixel {pixels.sum(axis=0).argmax()} has the most ink" in printed
    assert f"{pixels.sum() / 17:.1f} in all" in printed
    if backends.is_present("cupy"):
        assert "The GPU's bits equal the CPU's" in printed


@marks.on("numpy")
def test_top_p_draws_from_the_nucleus(backend):
    logits = 6 * np.random.default_rng(0).standard_normal((4, 50_257), dtype=np.float32)
    drawn = re.findall(r"token (\d+), of rank (\d+)", run_python(EXAMPLES / "top_p.py"))
    for row, (token, rank) in zip(scipy.special.softmax(logits, axis=1), drawn, strict=True):
        likelier = row[row > row[int(token)]]
        assert (len(likelier), likelier.sum() < 0.9) == (int(rank), True)


@marks.on("numpy")
def test_moving_average_of_temperatures(backend):
    path = data_file("tables/daily-min-temperatures.csv")
    days = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    average = [*itertools.accumulate(days, lambda level, day: level + 2 / 31 * (day - level))]
    printed = run_python(EXAMPLES / "moving_average.py", path)
    assert f"lowest: {min(average):.2f} on 19" in printed
    assert f"highest: {max(average):.2f} on 19" in printed


@marks.on("numpy")
def test_monthly_temperatures(backend):
    path = data_file("tables/daily-min-temperatures.csv")
    dates, values = np.loadtxt(path, str, delimiter=",", quotechar='"', skiprows=1).T
    december = values[np.char.find(dates, "-12-") > 0].astype(float)
    figures = december.mean(), december.std(ddof=1), *np.quantile(december, [0.1, 0.5, 0.9])
    printed = run_python(EXAMPLES / "monthly_temperatures.py", path).splitlines()
    assert printed[12].split() == ["12", "308", *(f"{each:.2f}" for each in figures)]
    assert len({line.split()[-1] for line in printed[13:]}) == 1


@marks.on("numpy")
def test_own_operators(backend):
    assert run_python(EXAMPLES / "own_operators.py").splitlines()[1:] == [
        "best items: [0 0] by [4. 1.]",
        "bids: [0 1] raise by [2.25 1.25]",
        "filled: [nan  3.  3.  3.  5.  5.]",
        "pi: 3/1 22/7 333/106 355/113 103993/33102",
    ]


def outcome_on_every_device(script, path):
    outcomes = [line.split(" on the ")[0] for line in run_python(script, path).splitlines()]
    assert outcomes == outcomes[:1] * (2 if backends.is_present("cupy") else 1)
    return outcomes[0]


@marks.on("numpy")
def test_conjugate_gradients_take_the_same_steps_everywhere(backend):
    path = data_file("matrices/bcsstk16.mtx.gz")
    matrix, steps = scipy.io.mmread(path, spmatrix=False).tocsr(), []
    scipy.sparse.linalg.cg(matrix, matrix.sum(axis=1), rtol=1e-10, callback=steps.append)
    outcome = outcome_on_every_device(EXAMPLES / "conjugate_gradients.py", path)
    assert int(outcome.split()[0]) == pytest.approx(len(steps), rel=0.05)
    assert float(re.search(r"residual (\S+),", outcome)[1]) < 2e-10


@marks.on("numpy")
def test_pagerank_takes_the_same_steps_everywhere(backend):
    path = data_file("matrices/dblp-2010.mtx.gz")
    links = scipy.io.mmread(path, spmatrix=False).tocsr()
    ranks = np.ones(links.shape[0])
    for _ in range(50):
        ranks = 0.85 * (ranks / np.maximum(links.sum(axis=1), 1)) @ links + 0.15
    best = np.argsort(-ranks)[:3]
    assert f"best {best}," in outcome_on_every_device(EXAMPLES / "pagerank.py", path)
