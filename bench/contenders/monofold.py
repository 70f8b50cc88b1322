"""monofold through its Python interface, on PyTorch tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import monofold as mf
from monofold import _core

from bench import ROOT
from bench.cases import OWN, Case
from bench.contenders import Forms
from bench.data import Tensors, keywords
from bench.timing import Call, as_tuple, run_to_end

SEGMENTED: dict[str, Callable[..., Any]] = {
    "segment_sum": partial(mf.segment_reduce, "sum"),
    "scatter_add": partial(mf.segment_reduce, "sum"),
    "segment_cumsum": partial(mf.segment_scan, "sum"),
    "segment_softmax": mf.segment_softmax,
}
EXAMPLES = ROOT / "examples"
OWN_OPERATORS = {
    OWN + "vector_norm": mf.Operator("a + b", "0", lift="x * x", finish="sqrt(a)"),
    OWN + "argmax_margin": mf.Operator.from_source((EXAMPLES / "argmax_margin.hpp").read_text()),
}


def version() -> str:
    return str(getattr(mf, "__version__", "unknown"))


def forms(case: Case, inputs: Tensors) -> Forms:
    return {"": lambda: _prepared(case, inputs)}


def function(case: Case, inputs: Tensors) -> Callable[..., Any]:
    """The case as a function that takes only `out`. A matrix or segments are planned here."""
    if case.operator == "spmv":
        return partial(mf.spmv, _plan(case, inputs), inputs[-1])
    if case.matrix:
        return partial(SEGMENTED[case.operator], inputs[0], _plan(case, inputs))
    if case.operator in OWN_OPERATORS:
        return partial(mf.reduce, OWN_OPERATORS[case.operator], *inputs, **keywords(case))
    if "+" in case.operator:
        return partial(mf.reduce, tuple(case.operator.split("+")), *inputs, **keywords(case))
    return partial(getattr(mf, case.operator), *inputs, **keywords(case))


def scratch_bytes(call: Call) -> int:
    before = _core.scratch_bytes_taken()
    run_to_end(call)
    return _core.scratch_bytes_taken() - before


def plan_bytes(case: Case, inputs: Tensors) -> int:
    before = _core.plan_bytes_held()
    plan = _plan(case, inputs)
    held = _core.plan_bytes_held() - before
    del plan
    return held


def _plan(case: Case, inputs: Tensors) -> Any:
    if case.operator == "scatter_add":
        return mf.Segments.from_ids(inputs[1], int(mf.max(inputs[1])) + 1)
    if case.operator != "spmv":
        return mf.Segments.from_offsets(inputs[1])
    data, indices, indptr, x = inputs
    return mf.CsrMatrix((data, indices, indptr), shape=(len(indptr) - 1, len(x)))


def _prepared(case: Case, inputs: Tensors) -> Call:
    run = function(case, inputs)
    if case.mode == "call":
        return Call(run)
    out = run()
    return Call(
        partial(run, out=out),
        outputs=lambda _: as_tuple(out),
        prepare_again=partial(_plan, case, inputs) if case.matrix else None,
    )
