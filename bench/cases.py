"""The cases of the GPU's benchmark."""

import itertools
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from monofold._bench.case import CONFIDENCE, Axis, Case, Mode

OWN = "own_"  # before the name of a built-in operator that is written again as a user would
CUBS = ("cub", "cub_latest", "cub_run_to_run")
GENERATED_MATRICES = ("5pt 4096^2", "27pt 160^3", "rmat 22", "uniform 16/row", "band 256/row")
REAL_MATRICES = ("bcsstk16", "dblp-2010", "gemat1", "lp_nug20", "OPF_6000", "rajat01", "wiki-Vote")
REPEATED = " repeated"  # along the diagonal
ONE_LONG_ROW = "10^8 among 10^6 ones"
# The values' shape, and how many rows they are added into.
SCATTERS = (
    ((1 << 24,), 1000),
    ((1 << 24,), 1 << 20),
    ((1 << 22, 8), 1 << 18),
    ((1 << 20, 128), 1 << 16),
    ((16384, 4096), 32000),
)
SEGMENT_SUMS = ("segment_sum", "segment_cumsum")


def large_reductions() -> Iterator[Case]:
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

    for operator in ["var", "logsumexp", "softmax", "log_softmax"]:
        yield Case("large", operator, (65536, 4096), 1)
        yield Case("large", operator, (4096, 128256), 1, "bfloat16")
    yield Case("large", CONFIDENCE, (4096, 50257), 1)
    yield Case("large", CONFIDENCE, (4096, 128256), 1, "bfloat16")


def large_selections() -> Iterator[Case]:
    problems = [
        (8, (1 << 20, 256), "bfloat16"),
        (5, (1 << 18, 1000), "float32"),
        (50, (2048, 151936), "float32"),
    ]
    for ascending, (k, shape, dtype) in itertools.product([False, True], problems):
        peers = ("pytorch",) if ascending else ("pytorch", "jax")
        options = (("k", k),)
        yield Case(
            "large", "top_k", shape, 1, dtype, options=options, ascending=ascending, peers=peers
        )
    yield Case("large", "top_k", (2048, 151936), 1, options=(("k", 256),), peers=("pytorch",))


def large_scans() -> Iterator[Case]:
    peers = ("pytorch", "cupy", *CUBS)
    narrow = (("dtype", "int32"),)
    yield Case("large", "cumsum", (1 << 28,))
    yield Case("large", "cumsum", (1 << 28,), dtype="int32", options=narrow, peers=peers)
    yield Case("large", "cumsum", (1 << 27,), dtype="float64", peers=peers)
    yield Case("large", "cumsum", (16384, 16384), 1)
    yield Case("large", "cumsum", (16384, 16384), 0)
    yield Case("large", "cumsum", (1 << 24, 16), 1)
    yield Case("large", "cumsum", (1 << 22, 16), 0)
    yield Case("large", "cumsum", (64, 1 << 22), 1)
    yield Case("large", "linear_recurrence", (16384, 8192), 1, peers=("jax",))
    yield Case("large", "linear_recurrence", (8, 8192, 2048), 1, peers=("jax",))
    yield Case("large", "logcumsumexp", (16384, 16384), 1)


def layout_cases() -> Iterator[Case]:
    square = (16384, 16384)
    layouts: list[tuple[str, tuple[int, ...], str, Axis]] = [
        ("sum", square, "[:, ::2]", 1),
        ("sum", square, "[:, ::2]", 0),
        ("sum", square, "[::2]", None),
        ("sum", square, "[1:-1, 1:-1]", None),
        ("sum", square, "[1:-1, 1:-1]", 0),
        ("argmax", square, "[1:-1, 1:-1]", 1),
        ("argmax", (1 << 21, 128), "[:, :100]", 1),
        ("sum", (512, 512, 1024), "", (0, 2)),
        ("sum", (64, 65, 255, 257), "", (1, 3)),
        ("sum", (256, 112, 112, 64), "", (1, 2)),
        ("var", (256, 64, 112, 112), "", (0, 2, 3)),
        ("sum", square, ".T", None),
        ("sum", (10001, 20011), ".T", None),
    ]
    for operator, shape, view, axis in layouts:
        yield Case("layouts", operator, shape, axis, view=view, peers=("pytorch", "cupy"))


def small_cases() -> Iterator[Case]:
    in_graph = ("pytorch", "cublas", *CUBS)
    modes: dict[Mode, tuple[str, ...]] = {"call": (*in_graph, "cupy", "thrust"), "graph": in_graph}
    vectors = {"argmax": [1 << 14, 1 << 20], "sum": [1 << 14, 1 << 20], "cumsum": [512]}
    for operator, lengths in vectors.items():
        for length, (mode, peers) in itertools.product(lengths, modes.items()):
            yield Case("small", operator, (length,), mode=mode, peers=peers)
    for power in range(10, 25, 2):
        yield Case("small", "cumsum", (1 << power,), mode="graph", peers=in_graph)

    logits, peers = (8, 128256), ("pytorch", "compile")
    for mode in modes:
        yield Case("small", "argmax_margin", logits, 1, "bfloat16", mode, peers=peers)
        yield Case("small", "argmax_margin", (32, 1024), 1, "float32", mode, peers=peers)
    yield Case("small", CONFIDENCE, logits, 1, "bfloat16", "graph", peers=peers)
    for operator, dtype in itertools.product(["softmax", "log_softmax"], ["bfloat16", "float32"]):
        yield Case("small", operator, logits, 1, dtype, "graph", peers=("pytorch",))


def sparse_cases() -> Iterator[Case]:
    folder = Path(os.environ.get("MONOFOLD_TEST_DATA", ""), "matrices")
    files = {name: folder / f"{name}.mtx.gz" for name in REAL_MATRICES}
    for dtype in ["float32", "float64"]:
        spmv = partial(Case, operator="spmv", dtype=dtype, peers=("cusparse",))
        yield from (spmv("sparse", matrix=name) for name in GENERATED_MATRICES)
        for name, file in files.items():
            yield spmv("sparse", matrix=name + REPEATED, matrix_file=file)
        for name, file in files.items():
            yield spmv("small-sparse", mode="graph", matrix=name, matrix_file=file)
    for width in 8, 32, 256:
        spmm = partial(Case, "spmm", "spmv", (width,), peers=("cusparse",))
        for name in "5pt", "27pt", "rmat", "uniform 16/row", "band 256/row":
            yield spmm(matrix=name, entries=1 << 24)
        yield from (
            spmm(mode="graph", matrix=name, matrix_file=file) for name, file in files.items()
        )


def scatter_cases() -> Iterator[Case]:
    kinds = ("float32", ()), ("float32", (("zipf", 1),)), ("bfloat16", ())
    for (dtype, skew), (shape, size) in itertools.product(kinds, SCATTERS):
        options = ("size", size), *skew
        yield Case(
            "scatter", "scatter_sum", shape, dtype=dtype, options=options, peers=("pytorch",)
        )


def segment_cases() -> Iterator[Case]:
    """Segments are a matrix's rows. A shape is that of each element."""
    peers = ("pytorch", "cub")
    for operator, dtype in itertools.product(SEGMENT_SUMS, ["float32", "float64"]):
        for matrix in GENERATED_MATRICES:
            yield Case("segments", operator, dtype=dtype, matrix=matrix, peers=peers)
    for operator in SEGMENT_SUMS:
        yield Case("segments", operator, matrix=ONE_LONG_ROW, peers=peers)
    matrices = {3: "rmat 20", 8: "rmat 20", 64: "rmat 18", 256: "rmat 16"}
    for operator, width in itertools.product([*SEGMENT_SUMS, "segment_softmax"], matrices):
        yield Case("segments", operator, (width,), matrix=matrices[width], peers=peers)
    yield Case("segments", "segment_softmax", matrix="rmat 22", peers=peers)
    for width in 3, 64:
        yield Case("segments", "scatter_add", (width,), matrix=matrices[width], peers=peers)


def first_call_cases() -> Iterator[Case]:
    """One case for each family of kernels."""
    yield Case("first-call", "sum", (1 << 22,))
    yield Case("first-call", "sum", (2048, 2048), 0, "float64")
    yield Case("first-call", "argmax_margin", (1 << 18, 10), 1)
    yield Case("first-call", "top_k", (4096, 1000), 1, options=(("k", 5),))
    yield Case("first-call", "softmax", (4096, 1000), 1)
    yield Case("first-call", "cumsum", (1 << 22,))
    yield Case("first-call", "cumsum", (2048, 2048), 0)
    yield Case("first-call", "spmv", matrix="5pt 256^2")


def operator_cases() -> Iterator[Case]:
    """On the shape of every large reduction of float32."""
    layouts = dict.fromkeys((c.shape, c.axis) for c in large_reductions() if c.dtype == "float32")
    for operator in (OWN + "vector_norm", OWN + "argmax_margin"):
        for shape, axis in layouts:
            yield Case("operators", operator, shape, axis, peers=("cupy", "builtin"))
        yield Case("operators", operator, (4096, 1000), 1, mode="first on the GPU")
        yield Case("operators", operator, (4096, 1000), 1, mode="first on the CPU")


def fixed_cases() -> list[Case]:
    large = [*large_reductions(), *large_selections(), *large_scans(), *operator_cases()]
    ragged = [*sparse_cases(), *segment_cases(), *scatter_cases()]
    return [*small_cases(), *large, *layout_cases(), *ragged, *first_call_cases()]
