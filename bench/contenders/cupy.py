"""CuPy, on the same memory as PyTorch, with the user's operators as ReductionKernels."""

from functools import partial
from typing import Any

import cupy
from monofold._bench import cupy as shared
from monofold._bench.case import Case
from monofold._bench.timing import Call, Forms

from bench.cases import OWN
from bench.data import Tensors

# A ReductionKernel takes its operands in any order, so the index has to break ties.
TWO_BEST = """
struct TwoBest {
  float best, second;
  long long index;
  __device__ TwoBest(float x = __int_as_float(0xff800000), long long i = 1LL << 62)
      : best(x), second(__int_as_float(0xff800000)), index(i) {}
};
__device__ TwoBest merge(TwoBest a, TwoBest b) {
  TwoBest winner = a.best > b.best || (a.best == b.best && a.index < b.index) ? a : b;
  winner.second = fmaxf(fminf(a.best, b.best), fmaxf(a.second, b.second));
  return winner;
}
"""
NORM = cupy.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "own_norm")
MARGIN = cupy.ReductionKernel(
    "float32 x",
    "int64 index, float32 margin",
    "TwoBest(x, _J)",
    "merge(a, b)",
    "index = a.index, margin = a.best - a.second",
    "TwoBest()",
    "own_argmax_margin",
    reduce_type="TwoBest",
    preamble=TWO_BEST,
)
shared.FUNCTIONS |= {OWN + "vector_norm": {"": NORM}, OWN + "argmax_margin": {"": MARGIN}}

version = shared.version


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator == OWN + "argmax_margin":
        return {"": partial(_with_both_outputs, case, inputs)}
    return shared.forms(case, inputs)


def _with_both_outputs(case: Case, inputs: Tensors) -> Call:
    """A ReductionKernel returns only its first output."""
    run: Any = shared.prepared(case, "", inputs).run
    index = run()
    both = index, cupy.empty(index.shape, cupy.float32)
    return Call(partial(run, *both), outputs=lambda _: both)
