"""The headers, and the package's modules, depend on each other one way."""

import ast
import graphlib
import re

import monofold as mf
import pytest
from monofold import _core
from support import marks
from support.processes import REPOSITORY

HEADERS = REPOSITORY / "include/monofold"
FAMILIES = ("reduce", "scan", "softmax", "top_k", "segments", "sparse", "summary", "elementwise")
FAMILIES += ("rowwise", "sample", "select", "matmul")
SHARED = {"core", "ops", "plan", "device"}
MAY_INCLUDE = {
    "core": set(),
    "ops": {"core"},
    "plan": {"core"},
    "device": {"core", "ops", "plan"},
    "reduce": SHARED,
    "scan": SHARED,
    "softmax": SHARED | {"scan"},
    "top_k": SHARED,
    "summary": SHARED,
    "elementwise": SHARED,
    "rowwise": SHARED,
    "sample": SHARED,
    "select": SHARED,
    "matmul": SHARED,
    "segments": SHARED | {"scan"},
    "sparse": SHARED | {"segments"},
    "cpu": {"core", "ops", "plan"},
    "nvcc": SHARED | set(FAMILIES),
}


@marks.on("numpy")
def test_every_folder_of_headers_is_a_layer(backend):
    folders = {path.name for path in HEADERS.rglob("*") if path.is_dir()}
    assert folders == {"detail", "parts", *MAY_INCLUDE}


@marks.on("numpy")
@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_below_it(backend, layer):
    (folder,) = HEADERS.rglob(f"{layer}/")
    text = "".join(header.read_text() for header in folder.rglob("*.*"))
    # One struct holds every family's tuning.
    included = set(re.findall(r"#include <monofold/(?:detail/)?(\w+)/(?!tuning)\w+\.", text))
    assert included - MAY_INCLUDE[layer] == {layer}
    assert set(re.findall(r"#include <monofold/(\w+)\.hpp", text)) <= {"dtype", "error"}


def reached_from(file, found):
    for name in set(re.findall(r'#include "(.*)"', file.read_text())) - found:
        found.add(name)
        reached_from(REPOSITORY / "src" / name, found)
    return found


@marks.on("numpy")
@pytest.mark.parametrize(("own", "other"), [("cpu", "cuda"), ("cuda", "cpu")])
@pytest.mark.parametrize("pattern", ["*/{}*.cpp", "runtime/{}/*.cpp"])
def test_a_back_end_never_includes_the_other(backend, own, other, pattern):
    files = list((REPOSITORY / "src").glob(pattern.format(own)))
    assert files
    for file in files:
        assert not [name for name in reached_from(file, set()) if f"/{other}" in name], file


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
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("monofold._core") < order.index("monofold") < order.index("monofold._cli")


@marks.on("numpy")
def test_the_bindings_import_nothing_of_the_package(backend):
    files = list((REPOSITORY / "python/bindings").iterdir())
    assert files
    assert [file.name for file in files if 'import_("monofold' in file.read_text()] == []


@marks.on("numpy")
@pytest.mark.parametrize("folder", ["_torch", "_jax", "_dask"])
def test_an_adapter_knows_no_function_by_name(backend, folder):
    files = list((REPOSITORY / "python/monofold" / folder).glob("*.py"))
    assert files
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert texts & {*mf.__all__, *_core.builtin_signatures()} <= {"min", "max"}
