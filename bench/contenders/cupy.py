"""CuPy, on the same memory and the same default stream as PyTorch."""

from functools import partial

import cupy
from torch.utils.dlpack import from_dlpack

from bench.cases import OWN, Case
from bench.contenders import Forms
from bench.data import Tensors, keywords
from bench.timing import Call, as_tuple

FUNCTIONS = {"sum": cupy.sum, "argmax": cupy.argmax, "var": cupy.var, "cumsum": cupy.cumsum}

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
FUNCTIONS[OWN + "vector_norm"] = cupy.ReductionKernel(
    "T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "own_norm"
)
FUNCTIONS[OWN + "argmax_margin"] = cupy.ReductionKernel(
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


def version() -> str:
    return str(cupy.__version__)


def forms(case: Case, inputs: Tensors) -> Forms:
    if case.operator not in FUNCTIONS or case.dtype == "bfloat16":
        return {}
    return {"": lambda: _prepared(case, inputs)}


def _prepared(case: Case, inputs: Tensors) -> Call:
    cupy.get_default_memory_pool().free_all_blocks()
    arrays = [cupy.from_dlpack(tensor) for tensor in inputs]
    run = partial(FUNCTIONS[case.operator], *arrays, **keywords(case, cupy))
    if case.operator == OWN + "argmax_margin":
        # A ReductionKernel returns only its first output.
        index = run()
        both = index, cupy.empty(index.shape, cupy.float32)
        return Call(partial(run, *both), outputs=lambda _: tuple(map(from_dlpack, both)))
    return Call(
        run,
        outputs=lambda result: tuple(from_dlpack(array) for array in as_tuple(result)),
    )
