"""Each library's way to a case of `monofold bench`."""

import importlib
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import monofold as mf
from monofold._cli import gpu
from monofold._cli.bench_cases import Case, K
from monofold._cli.data import Array
from monofold._frozen.arrays import wait_for_gpu

Call = Callable[[], Any]


class Contender:
    """Making one imports its library, and raises if that cannot use the device."""

    name: str
    devices: tuple[str, ...] = ("cpu", "cuda")

    def __init__(self, device: str) -> None:
        self.device = device

    def put(self, array: Array) -> Any:
        return array

    def get(self, array: Any) -> Array:
        return np.asarray(array)

    def wait(self, result: Any) -> None:
        """Until the last call's result is there."""

    def prepare(self, case: Case, inputs: Sequence[Any]) -> Call | None:
        """None if the library has no such function."""
        raise NotImplementedError


class Monofold(Contender):
    name = "monofold"

    def put(self, array: Array) -> Any:
        return gpu.put(array, self.device)

    def get(self, array: Any) -> Array:
        return gpu.get(array)

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            wait_for_gpu()

    def prepare(self, case: Case, inputs: Sequence[Any]) -> Call:
        if case.function == "spmv":
            rows = len(self.get(inputs[3]))
            call = partial(mf.spmv, mf.CsrMatrix(tuple(inputs[:3]), (rows, rows)), inputs[3])
        else:
            arguments = (inputs[0], K) if case.function == "top_k" else inputs
            call = partial(getattr(mf, case.function), *arguments, axis=case.axis)
        # On a GPU the peers take their results from a pool, which these arrays lack.
        return partial(call, out=call()) if self.device == "cuda" else call


class NumPy(Contender):
    """With SciPy."""

    name = "NumPy"
    devices = ("cpu",)
    arrays, science = "numpy", "scipy"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.xp = importlib.import_module(self.arrays)

    def _margin(self, x: Any) -> Any:
        """It hides the best in place for a moment, which saves a copy."""
        rows, index = self.xp.arange(len(x)), x.argmax(-1)
        best = x[rows, index]
        x[rows, index] = -np.inf
        margin = best - x.max(-1)
        x[rows, index] = best
        return index, margin

    def _top_k(self, x: Any) -> Any:
        indices = self.xp.argpartition(x, -K)[:, -K:]
        order = self.xp.take_along_axis(x, indices, -1).argsort()[:, ::-1]
        indices = self.xp.take_along_axis(indices, order, -1)
        return self.xp.take_along_axis(x, indices, -1), indices

    def _softmax(self, x: Any) -> Any:
        powers = x - x.max(-1, keepdims=True)
        self.xp.exp(powers, out=powers)
        powers /= powers.sum(-1, keepdims=True)
        return powers

    def prepare(self, case: Case, inputs: Sequence[Any]) -> Call | None:
        if case.function == "spmv":
            try:
                sparse = importlib.import_module(f"{self.science}.sparse")
            except ImportError:
                return None
            return partial(
                sparse.csr_matrix(tuple(inputs[:3]), (len(inputs[3]),) * 2).dot, inputs[3]
            )
        composed = {"argmax_margin": self._margin, "top_k": self._top_k, "softmax": self._softmax}
        if case.function in composed:
            return partial(composed[case.function], inputs[0])
        # CuPy is faster on a vector with no axis.
        return partial(
            getattr(self.xp, case.function), inputs[0], case.axis if case.width else None
        )


class CuPy(NumPy):
    name = "CuPy"
    devices = ("cuda",)
    arrays, science = "cupy", "cupyx.scipy"

    def put(self, array: Array) -> Any:
        return self.xp.asarray(array)

    def get(self, array: Any) -> Array:
        return np.asarray(array.get())

    def wait(self, result: Any) -> None:
        self.xp.cuda.Device().synchronize()


class PyTorch(Contender):
    name = "PyTorch"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.torch = importlib.import_module("torch")
        if device == "cuda" and not self.torch.cuda.is_available():
            raise RuntimeError("this build cannot use the GPU")

    def put(self, array: Array) -> Any:
        return self.torch.from_numpy(array).to(self.device)

    def get(self, array: Any) -> Array:
        return np.asarray(array.cpu().numpy())

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    @staticmethod
    def _margin(x: Any) -> Any:
        values, indices = x.topk(2)
        return indices[:, 0], values[:, 0] - values[:, 1]

    def prepare(self, case: Case, inputs: Sequence[Any]) -> Call:
        x = inputs[0]
        if case.function == "spmv":
            with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
                matrix = self.torch.sparse_csr_tensor(*inputs[2::-1], (len(inputs[3]),) * 2)
            return partial(self.torch.mv, matrix, inputs[3])
        composed = {"argmax_margin": partial(self._margin, x), "top_k": partial(x.topk, K)}
        return composed.get(case.function) or partial(getattr(x, case.function), case.axis)


class JAX(Contender):
    name = "JAX"

    def __init__(self, device: str) -> None:
        super().__init__(device)
        # It would otherwise take most of the GPU's memory from the others.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = importlib.import_module("jax")
        self.place = self.jax.devices(device)[0]

    def put(self, array: Array) -> Any:
        return self.jax.device_put(array, self.place)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def _margin(self, x: Any) -> Any:
        index = x.argmax(-1)
        others = self.jax.numpy.where(np.arange(x.shape[-1]) == index[:, None], -np.inf, x)
        return index, x.max(-1) - others.max(-1)

    def prepare(self, case: Case, inputs: Sequence[Any]) -> Call | None:
        if case.function == "spmv":
            return None  # Its sparse arrays are experimental.
        composed = {
            "argmax_margin": self._margin,
            "top_k": partial(self.jax.lax.top_k, k=K),
            "softmax": self.jax.nn.softmax,
        }
        function = composed.get(case.function)
        function = function or partial(getattr(self.jax.numpy, case.function), axis=case.axis)
        return partial(self.jax.jit(function), inputs[0])


# By the name of the package.
PEERS: dict[str, type[Contender]] = {"numpy": NumPy, "cupy": CuPy, "torch": PyTorch, "jax": JAX}
