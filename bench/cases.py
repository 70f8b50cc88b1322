"""What is measured. Plain data, so that it can be listed and sent between processes."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

# "stream": back to back, into outputs that exist. "call": the same, but monofold allocates its
# result, for sizes at which the host's time counts. "graph": replayed from a CUDA graph.
Mode = Literal["stream", "call", "graph"]

SHORT_TYPE_NAMES = {"float32": "f32", "float64": "f64", "bfloat16": "bf16", "float16": "f16"}
SWEEP_ITEM_BYTES = {"float32": 4, "float64": 8, "bfloat16": 2}
SWEEP_OPERATORS = ("sum", "argmax", "argmax_margin")
SWEEP_LEAST_BYTES = 256 << 20


@dataclass(frozen=True)
class Case:
    group: str
    operator: str  # monofold's name for the function
    shape: tuple[int, ...] = ()
    axis: int | None = None
    dtype: str = "float32"
    mode: Mode = "stream"
    options: tuple[tuple[str, Any], ...] = ()  # further keyword arguments
    matrix: str = ""  # a key of matrices.MATRICES, in place of a shape
    peers: tuple[str, ...] | None = None  # None: all that have the operator

    @property
    def name(self) -> str:
        words = [self.operator, self.matrix or "x".join(map(str, self.shape))]
        if self.axis is not None:
            words.append(f"axis {self.axis}")
        words.append(SHORT_TYPE_NAMES.get(self.dtype, self.dtype))
        words += [f"{key}={value}" for key, value in self.options]
        if self.mode != "stream":
            words.append(self.mode)
        return " ".join(words)


def large_cases() -> Iterator[Case]:
    for shape in [(1 << 24, 10), (1 << 21, 128), (1 << 18, 1000), (4096, 50257)]:
        yield Case("large", "argmax_margin", shape, 1)
    yield Case("large", "argmax_margin", (4096, 128256), 1, "bfloat16")

    yield Case("large", "argmax", (1 << 28,))
    yield Case("large", "argmax", (1 << 24, 10), 1)
    yield Case("large", "argmax", (1 << 18, 1000), 1)
    yield Case("large", "argmax", (16384, 16384), 0)
    yield Case("large", "argmax", (64, 21, 1 << 18), 1)

    yield Case("large", "sum", (1 << 28,), peers=("pytorch", "cupy", "cub"))
    yield Case("large", "sum", (8192, 16384), 1, "float64")
    yield Case("large", "sum", (8192, 16384), 0, "float64")
    yield Case("large", "sum", (1 << 20, 100), 1, "float64")
    yield Case("large", "sum", (20, 6000001), 1, "float64")
    yield Case("large", "sum", (1 << 26, 3), 0)
    yield Case("large", "sum", (1 << 26, 3), 1)

    peers = ("pytorch", "cupy", "cub")
    narrow = (("dtype", "int32"),)
    yield Case("large", "cumsum", (1 << 28,))
    yield Case("large", "cumsum", (1 << 28,), dtype="int32", options=narrow, peers=peers)
    yield Case("large", "cumsum", (1 << 27,), dtype="float64", peers=peers)


def small_cases() -> Iterator[Case]:
    in_graph = ("pytorch", "cub", "cublas")
    modes: dict[Mode, tuple[str, ...]] = {"call": (*in_graph, "cupy", "thrust"), "graph": in_graph}
    vectors = {"argmax": [1 << 14, 1 << 20], "sum": [1 << 14, 1 << 20], "cumsum": [512]}
    for operator, lengths in vectors.items():
        for length in lengths:
            for mode, peers in modes.items():
                yield Case("small", operator, (length,), mode=mode, peers=peers)
    for power in range(10, 25, 2):
        yield Case("small", "cumsum", (1 << power,), mode="graph", peers=in_graph)
    for shape, dtype in [((8, 128256), "bfloat16"), ((32, 1024), "float32")]:
        for mode in modes:
            yield Case(
                "small", "argmax_margin", shape, 1, dtype, mode, peers=("pytorch", "compile")
            )


def sparse_cases() -> Iterator[Case]:
    for matrix in ["5pt 4096^2", "27pt 160^3", "rmat 22", "uniform 16/row", "band 256/row"]:
        yield Case("sparse", "spmv", matrix=matrix)


def first_call_cases() -> Iterator[Case]:
    """One case for each family of kernels."""
    yield Case("first-call", "sum", (1 << 22,))
    yield Case("first-call", "sum", (2048, 2048), 0, "float64")
    yield Case("first-call", "argmax_margin", (1 << 18, 10), 1)
    yield Case("first-call", "argmax", (4096, 1000), 1)
    yield Case("first-call", "cumsum", (1 << 22,))
    yield Case("first-call", "spmv", matrix="5pt 256^2")


def sweep_cases(count: int, seed: int = 0, peers: tuple[str, ...] = ()) -> Iterator[Case]:
    """Shapes that nothing was tuned for. A longer sweep begins with every shorter one's cases."""
    generator = random.Random(seed)
    kinds = [
        (operator, dtype, position)
        for position in ("last", "first", "middle")
        for dtype in SWEEP_ITEM_BYTES
        for operator in SWEEP_OPERATORS
    ]
    for number in range(count):
        operator, dtype, position = kinds[number % len(kinds)]
        least_items = SWEEP_LEAST_BYTES * generator.uniform(1, 2) / SWEEP_ITEM_BYTES[dtype]
        length = round(2 ** generator.uniform(1, 27))
        if generator.random() < 0.8:
            length |= 1
        others = max(2, math.ceil(least_items / length))
        outer = max(2, round(others ** generator.random()))
        layouts = {
            "last": ((others, length), 1),
            "first": ((length, others), 0),
            "middle": ((outer, length, max(2, math.ceil(others / outer))), 1),
        }
        shape, axis = layouts[position]
        yield Case("sweep", operator, shape, axis, dtype, peers=peers)


def fixed_cases() -> list[Case]:
    return [*large_cases(), *small_cases(), *sparse_cases(), *first_call_cases()]
