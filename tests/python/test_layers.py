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
