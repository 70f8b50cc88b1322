"""`python -m bench.matmul` times matmul beside PyTorch's, which is cuBLAS without TF32 on a GPU."""

import argparse
import functools
import re
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import monofold as mf
import torch
from monofold._bench.timing import Call, Timer
from torch import Tensor

from bench.tables import number, table
from bench.timing import GPU, captured

IS_GPU = torch.cuda.is_available()
SIZES = (1024, 1531, 2048, 4096, 4099, 8192) if IS_GPU else (256, 1024, 1531)


class Product(NamedTuple):
    group: str
    rows: int
    depth: int
    columns: int
    # As in BLAS: "T" for each factor that is transposed.
    layouts: str
    dtype: torch.dtype = torch.float32

    def __str__(self) -> str:
        return f"{self.rows} x {self.depth} x {self.columns} {self.layouts} {str(self.dtype)[6:]}"


def products() -> Iterator[Product]:
    for size in SIZES:
        yield from (Product("square", size, size, size, each) for each in ("NN", "NT", "TN"))
    dtype = torch.bfloat16 if IS_GPU else torch.float32
    for rows in 1, 2, 4, 8:
        group = "few rows" if IS_GPU or rows > 1 else "one row"
        yield from (Product(group, rows, 4096, 14_336, each, dtype) for each in ("NN", "NT"))
    size = 4096 if IS_GPU else 1024
    for dtype in torch.bfloat16, torch.float64:
        yield Product(str(dtype)[6:], size, size, size, "NT", dtype)


def factor(rows: int, columns: int, layout: str, dtype: torch.dtype) -> Tensor:
    shape = (columns, rows) if layout == "T" else (rows, columns)
    x = torch.randn(shape, dtype=dtype, device="cuda" if IS_GPU else "cpu")
    return x.T if layout == "T" else x


def measure(case: Product) -> list[float]:
    a = factor(case.rows, case.depth, case.layouts[0], case.dtype)
    b = factor(case.depth, case.columns, case.layouts[1], case.dtype)
    error = (mf.matmul(a, b)[:8] - (exact := a[:8].double() @ b.double())).norm() / exact.norm()
    assert error < 2 * torch.finfo(case.dtype).eps * (1 + 4 * (case.dtype == torch.float64)), case
    calls = {f: Call(functools.partial(f, a, b)) for f in (mf.matmul, torch.matmul)}
    if IS_GPU and case.rows <= 2048:
        calls = {name: captured(call) for name, call in calls.items()}
    times = (GPU if IS_GPU else Timer()).in_turns(calls)
    return [1e6 * statistics.median(each) for each in times.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the products")
    only, lines = parser.parse_args().only, []
    ratios: dict[str, list[float]] = {}
    torch.manual_seed(0)
    if IS_GPU:
        torch.cuda.set_stream(torch.cuda.Stream())
    for case in products():
        if re.search(only, str(case)):
            ours, theirs = measure(case)
            ratios.setdefault(case.group, []).append(theirs / ours)
            lines.append([str(case), number(ours), number(theirs), f"{theirs / ours:.0%}"])
    device = torch.cuda.get_device_name() if IS_GPU else f"{torch.get_num_threads()} threads"
    print(f"Microseconds on {device}, PyTorch {torch.__version__}\n")
    print(table(["Product", "monofold", "PyTorch", "Share of its speed"], lines))
    for group, each in ratios.items():
        print(f"Geometric mean, {group}: {statistics.geometric_mean(each):.0%}")


if __name__ == "__main__":
    main()
