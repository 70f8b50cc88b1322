"""The examples run, and print what the data says."""

import pytest
from support import backends, marks
from support.processes import REPOSITORY, run_python


@marks.on("numpy")
def test_five_jobs(backend):
    pixels = pytest.importorskip("sklearn.datasets").load_digits().data
    printed = run_python(REPOSITORY / "examples" / "five_jobs.py")
    assert [line[:2] for line in printed.splitlines() if line[1:2] == "."] == [
        f"{job}." for job in range(1, 6)
    ]
    assert f"pixel {pixels.sum(axis=0).argmax()} has the most ink" in printed
    assert f"{pixels.sum() / 17:.1f} in all" in printed
    if backends.is_present("cupy"):
        assert "The GPU's bits equal the CPU's" in printed
