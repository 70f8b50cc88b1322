"""The examples in the docstrings and the manual give what they say."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

import monofold as mf
import numpy as np
import pytest
from support import marks
from support.processes import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PACKAGE = REPOSITORY / "python/monofold"
NAMES = {"np": np, "mf": mf}
NEEDS = {
    "distributed": ["dask"],
    "jax": ["jax"],
    "pytorch": ["torch"],
    "whole-models": ["torch"],
    "tutorial": ["torch", "sklearn"],
}


def check(test):
    report = []
    doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test, out=report.append)
    assert not report, "".join(report)


def has_examples(path):
    return ">>> " in path.read_text()


def module_name(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts)


@marks.on("numpy")
@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples(backend, page):
    for library in NEEDS.get(page.stem, ()):
        pytest.importorskip(library)
    text = re.sub(r"(?m)^```.*$", "", page.read_text())
    check(doctest.DocTestParser().get_doctest(text, dict(NAMES), page.name, str(page), 0))


@marks.on("numpy")
@pytest.mark.parametrize(
    "name", sorted(map(module_name, filter(has_examples, PACKAGE.rglob("*.py"))))
)
def test_a_modules_examples(backend, name):
    if name.startswith("torch."):
        pytest.importorskip("torch")
    module = importlib.import_module(f"monofold.{name}")
    for test in doctest.DocTestFinder().find(module, extraglobs=NAMES):
        check(test)


@marks.on("numpy")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_to_files(backend, page):
    links = re.findall(r"\]\((?!https?:|#)([\w./-]+)[#)]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@marks.on("numpy")
@pytest.mark.parametrize("page", [*PAGES, REPOSITORY / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_pages_links_lead_to_headings(backend, page):
    links = re.findall(r"\]\(([\w./-]+\.md)?#([\w-]+)\)", page.read_text())
    broken = [(to, at) for to, at in links if at not in anchors(page.parent / (to or page.name))]
    assert broken == []


def squeezed(code):
    return "".join(code.split())


@marks.on("numpy")
def test_the_cpp_snippets_are_code_that_the_tests_run(backend):
    patterns = "tests/cpp/manual_test.cpp", "examples/*.cu", "include/monofold/ops/*.hpp"
    code = squeezed(
        "".join(path.read_text() for each in patterns for path in REPOSITORY.glob(each))
    )
    snippets = re.findall(r"```cpp\n(.*?)```", "".join(map(Path.read_text, PAGES)), re.DOTALL)
    paragraphs = "\n\n".join(snippets).split("\n\n")
    assert len(paragraphs) > 10
    assert [each for each in paragraphs if squeezed(each) not in code] == []


def arguments_of(function):
    plain = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in plain]))


@marks.on("numpy")
def test_the_reference_has_every_name_with_its_arguments(backend):
    text = (REPOSITORY / "docs/reference.md").read_text()
    classes = mf.Segments, mf.CsrMatrix, mf.Accumulator, mf.Operator
    members = [name for each in classes for name in vars(each) if not name.startswith("_")]
    assert [name for name in [*mf.__all__, *members] if f"`{name}`" not in text] == []
    for names, arguments in re.findall(r"(?m)^\| (.*?) \| `(\(.*?\))` \|", text):
        for name in re.findall(r"\w+", names):
            assert arguments_of(getattr(mf, name)) == arguments, name
