"""The public names are documented, and the stub describes the compiled module."""

import ast
import inspect

import monofold as mf
from monofold import _core
from support import marks
from support.processes import REPOSITORY

pytestmark = marks.on("numpy")

PUBLIC = {name: getattr(mf, name) for name in mf.__all__ if callable(getattr(mf, name))}
# They take no arguments, and what they return depends on the machine.
QUESTIONS = {"cuda_available", "get_cpu_isa", "get_num_threads"}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_every_function_and_class_has_an_example(backend):
    without = {
        name
        for name, each in PUBLIC.items()
        if ">>> " not in each.__doc__
        and not (inspect.isclass(each) and issubclass(each, tuple | Exception))
    }
    assert without <= QUESTIONS


def test_every_method_has_a_docstring(backend):
    members = {
        f"{name}.{member}": getattr(each, member)
        for name, each in PUBLIC.items()
        if inspect.isclass(each)
        for member in public(vars(each))
        if inspect.isroutine(getattr(each, member)) or isinstance(getattr(each, member), property)
    }
    assert [name for name, member in members.items() if not member.__doc__] == []


def declared(body):
    named = [node.target if isinstance(node, ast.AnnAssign) else node for node in body]
    return public(getattr(node, "name", getattr(node, "id", "_")) for node in named)


def test_the_stub_has_the_names_that_the_module_has(backend):
    stub = ast.parse((REPOSITORY / "python/monofold/_core.pyi").read_text())
    assert declared(stub.body) == public(vars(_core))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(vars(getattr(_core, node.name))), node.name
