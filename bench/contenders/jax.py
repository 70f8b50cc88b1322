"""JAX with 64-bit types, on the same memory as PyTorch."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import jax
from monofold._bench.case import Case
from monofold._bench.jax import FUNCTIONS, executable, forms, version

__all__ = ["forms", "version"]

jax.config.update("jax_enable_x64", True)


def compile_ahead(cases: Iterable[Case]) -> None:
    """Compiles on several threads. A failure is met again, and reported, when its case runs."""
    device = jax.devices()[0]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case in cases:
            for form in FUNCTIONS.get(case.operator, {}):
                pool.submit(executable, case, form, device)
