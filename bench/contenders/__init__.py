"""monofold and its peers, one module each, imported only when they are to run."""

import importlib
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Protocol, cast

from bench.cases import Case

if TYPE_CHECKING:
    from bench.data import Tensors
    from bench.timing import Call

OURS = "monofold"
TITLES = {
    OURS: "monofold",
    "builtin": "Built-in",
    "pytorch": "PyTorch",
    "cupy": "CuPy",
    "compile": "torch.compile",
    "jax": "JAX",
    "cub": "CUB",
    "cub_latest": "CUB (cuda-cccl)",
    "cub_run_to_run": "CUB run-to-run",
    "cublas": "cuBLAS",
    "thrust": "Thrust",
    "cusparse": "cuSPARSE",
}
PEERS = tuple(name for name in TITLES if name != OURS)

# Each of a contender's ways to compute a case, by name, as a function that prepares it.
Forms = Mapping[str, Callable[[], "Call"]]


class Contender(Protocol):
    def version(self) -> str: ...

    def forms(self, case: Case, inputs: "Tensors") -> Forms:
        """Empty where the library has nothing for the case."""


def load(name: str) -> Contender:
    return cast(Contender, importlib.import_module(f"{__name__}.{name}"))


def entered(case: Case, peers: Collection[str]) -> list[str]:
    """monofold, and those of the chosen peers that the case admits."""
    return [OURS, *(peer for peer in peers if case.peers is None or peer in case.peers)]
