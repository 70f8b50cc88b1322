"""The headers, and the package's modules, depend on each other one way."""

import ast
import graphlib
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


def imported_by(file):
    """Modules, and names that may be modules. Imports inside a function count too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@marks.on("numpy")
def test_the_modules_import_each_other_one_way(backend):
    root = REPOSITORY / "python"
    files = {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (root / "monofold").rglob("*.py*")
        if file.suffix in (".py", ".pyi")
    }
    imports = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported_by(file)}
        for module, file in files.items()
    }
    # The PyTorch layer is built on the public functions, which load it when they first need it.
    imports["monofold"].remove("monofold.torch")
    imports["monofold._calls"].remove("monofold.torch._delegate")
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("monofold._core") < order.index("monofold") < order.index("monofold.torch")
