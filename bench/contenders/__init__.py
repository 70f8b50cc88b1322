"""monofold and its peers, one module each, imported only when they are to run."""

import importlib
from collections.abc import Collection
from typing import Protocol, cast

from monofold._bench import OURS
from monofold._bench.case import Case
from monofold._bench.timing import Arrays, Forms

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


class Contender(Protocol):
    def version(self) -> str: ...

    def forms(self, case: Case, inputs: Arrays) -> Forms:
        """Empty where the library has nothing for the case."""


def load(name: str) -> Contender:
    module = "monofold._bench.torch" if name == "pytorch" else f"{__name__}.{name}"
    return cast(Contender, importlib.import_module(module))


def entered(case: Case, peers: Collection[str]) -> list[str]:
    """monofold, and those of the chosen peers that the case admits."""
    return [OURS, *(peer for peer in peers if case.peers is None or peer in case.peers)]
