"""PyTorch's functions under torch.compile, specialised to the case's shape."""

from functools import partial
from typing import Any

import torch
import torch._inductor.compile_fx  # slow to import, so better now than at the first case
from monofold._bench import torch as eager
from monofold._bench.case import Case
from monofold._bench.timing import Call, Forms

from bench.data import Tensors, new_generator

# The compiler hands topk to PyTorch's own kernel, which is timed already.
NOT_FUSED = {"topk"}


def version() -> str:
    import triton

    return f"{torch.__version__} with Triton {triton.__version__}"


def start_compiler() -> None:
    """The first compilation in a process takes seconds more than any other."""
    torch.compile(lambda x: x + 1)(torch.zeros(2, device=new_generator().device))


def forms(case: Case, inputs: Tensors) -> Forms:
    # Past a few shapes for one function, the compiler gives up unless it forgets the earlier ones.
    torch.compiler.reset()
    return {
        form: partial(_compiled, function, inputs, eager.torch_keywords(case))
        for form, function in eager.FUNCTIONS.get(case.operator, {}).items()
        if form not in NOT_FUSED
    }


def _compiled(function: Any, inputs: Tensors, options: dict[str, Any]) -> Call:
    def traced(*tensors: torch.Tensor) -> Any:
        return function(*tensors, **options)

    return Call(partial(torch.compile(traced, fullgraph=True, dynamic=False), *inputs))
