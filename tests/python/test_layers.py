"""The headers depend on each other one way."""

import re

import pytest
from support import marks
from support.processes import REPOSITORY

MAY_INCLUDE = {
    "core": set(),
    "ops": {"core"},
    "plan": {"core"},
    "cuda": {"core", "ops", "plan"},
    "cpu": {"core", "ops", "plan"},
    "nvcc": {"core", "ops", "plan", "cuda"},
}


@marks.on("numpy")
@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_below_it(backend, layer):
    headers = (REPOSITORY / "include/monofold" / layer).rglob("*.*")
    text = "".join(header.read_text() for header in headers)
    included = set(re.findall(r"#include <monofold/(\w+)/", text))
    assert included - MAY_INCLUDE[layer] == {layer}
    assert set(re.findall(r"#include <monofold/(\w+)\.hpp", text)) <= {"dtype", "error"}


def reached_from(file, found):
    for name in set(re.findall(r'#include "(.*)"', file.read_text())) - found:
        found.add(name)
        reached_from(REPOSITORY / "src" / name, found)
    return found


@marks.on("numpy")
@pytest.mark.parametrize(("own", "other"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_back_end_never_includes_the_other(backend, own, other):
    for file in (REPOSITORY / "src" / own).rglob("*.cpp"):
        assert not [name for name in reached_from(file, set()) if name.startswith(other)], file
