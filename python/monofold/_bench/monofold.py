"""monofold through its Python interface, on any library's arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import monofold as mf
from monofold._bench.case import CONFIDENCE, Case
from monofold._bench.timing import Arrays, Call, Forms, as_tuple

# Any other operator is the function of that name.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    CONFIDENCE: partial(mf.reduce, tuple(CONFIDENCE.split("+"))),
    "segment_sum": partial(mf.segment_reduce, "sum"),
    "scatter_add": partial(mf.segment_reduce, "sum"),
    "segment_cumsum": partial(mf.segment_scan, "sum"),
}


def version() -> str:
    return mf.__version__


def forms(case: Case, inputs: Arrays, out: Arrays = ()) -> Forms:
    checks = (
        {"": {}, "unchecked": {"validate": False}} if case.operator == "scatter_sum" else {"": {}}
    )
    return {form: partial(_prepared, case, inputs, out, **each) for form, each in checks.items()}


def function(case: Case, inputs: Arrays) -> Callable[..., Any]:
    """The case as a function that takes only `out`. A matrix or segments are planned here."""
    if case.operator == "scatter_sum":
        return partial(mf.scatter_reduce, "sum", inputs[0], inputs[1], case.keywords()["size"])
    run = FUNCTIONS.get(case.operator) or getattr(mf, case.operator)
    if case.operator == "spmv":
        return partial(run, plan(case, inputs), inputs[-1])
    if case.matrix:
        return partial(run, inputs[0], plan(case, inputs))
    return partial(run, *inputs, **case.keywords())


def plan(case: Case, inputs: Arrays) -> Any:
    if case.operator == "scatter_add":
        return mf.Segments.from_ids(inputs[1], int(mf.max(inputs[1])) + 1)
    if case.operator != "spmv":
        return mf.Segments.from_offsets(inputs[1])
    data, indices, indptr, x = inputs
    return mf.CsrMatrix((data, indices, indptr), shape=(len(indptr) - 1, len(x)))


def _prepared(case: Case, inputs: Arrays, given: Arrays, **options: Any) -> Call:
    run = partial(function(case, inputs), **options)
    if case.mode == "call":
        return Call(run)
    out = given[0] if len(given) == 1 else given or run()
    return Call(
        partial(run, out=out),
        outputs=lambda _: as_tuple(out),
        prepare_again=partial(plan, case, inputs) if case.matrix else None,
    )
