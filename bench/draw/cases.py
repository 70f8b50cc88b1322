"""Cases drawn from operation x type x layout x size, since a user's case is never a tuned one."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from monofold._bench.case import Axis, Case, Mode

FLOATS = ("float32", "float32", "bfloat16", "float16", "float64")
REALS = (*FLOATS, "int32", "int64", "uint8")
INEXACT = (*FLOATS, "complex64")
NUMBERS = (*REALS, "complex64")
ITEM_BYTES = {"bool": 1, "uint8": 1, "bfloat16": 2, "float16": 2, "float32": 4, "int32": 4}
LARGE_BYTES = 256 << 20
LONGEST = 1 << 22
IMAGE_AXES = ((2, 3), (0, 2, 3), (1, 2, 3), 1)
GPU_LAYOUTS = ("rows", "rows", "columns", "columns", "middle", "middle", "images", "images", "view")
CPU_VIEWS = ("", "", " Fortran", " Fortran", "[..., ::2]", "[..., 1:-1]")


@dataclass(frozen=True)
class Operation:
    operator: str
    types: tuple[str, ...]
    takes_one_axis: bool = False
    k: int = 0


OPERATIONS = (
    Operation("sum", (*NUMBERS, "bool")),
    Operation("mean", NUMBERS),
    Operation("nanmean", FLOATS),
    Operation("prod", NUMBERS),
    Operation("var", INEXACT),
    Operation("nanvar", FLOATS),
    Operation("vector_norm", INEXACT),
    Operation("vecdot", INEXACT, takes_one_axis=True),
    Operation("any", ("bool", "bool", "bool", "uint8", "int32", "float32")),
    Operation("max", REALS),
    Operation("nanmax", FLOATS),
    Operation("argmax", REALS),
    Operation("argmax_margin", (*FLOATS, "int32"), takes_one_axis=True),
    Operation("logsumexp", FLOATS),
    Operation("softmax", FLOATS, takes_one_axis=True),
    Operation("log_softmax", FLOATS, takes_one_axis=True),
    Operation("cumsum", NUMBERS, takes_one_axis=True),
    Operation("cumprod", INEXACT, takes_one_axis=True),
    Operation("cumulative_max", REALS, takes_one_axis=True),
    Operation("logcumsumexp", FLOATS, takes_one_axis=True),
    *(Operation("top_k", (*FLOATS, "int32"), takes_one_axis=True, k=k) for k in (8, 100, 2048)),
)


def _length(draw: random.Random, operation: Operation, elements: int) -> int:
    """Spread evenly over the octaves, and a power of two half of the time."""
    power = draw.uniform(math.log2(max(2, 2 * operation.k)), math.log2(min(LONGEST, elements // 2)))
    return 1 << math.ceil(power - 0.5) if draw.random() < 0.5 else round(2**power)


def _matrices(
    draw: random.Random, operation: Operation, elements: int, layout: str
) -> tuple[tuple[int, ...], Axis]:
    length = _length(draw, operation, elements)
    others = max(2, round(elements / length))
    if layout == "middle" and others >= 4:
        outer = round(2 * (others / 4) ** draw.random())
        return (outer, length, round(others / outer)), 1
    return ((others, length), 1) if layout == "rows" else ((length, others), 0)


def _images(
    draw: random.Random, operation: Operation, elements: int
) -> tuple[tuple[int, ...], Axis, str]:
    while True:
        channels = draw.choice((3, 16, 21, 64, 96, 256, 512, 1000))
        side = draw.choice((7, 14, 28, 32, 56, 112, 224))
        batch = round(elements / (channels * side * side))
        if batch >= 2 and channels > operation.k:
            axis = 1 if operation.takes_one_axis else draw.choice(IMAGE_AXES)
            return (batch, channels, side, side), axis, draw.choice(("", " channels-last"))


def _case(draw: random.Random, operation: Operation, group: str) -> Case:
    dtype = draw.choice(operation.types)
    item_bytes = ITEM_BYTES.get(dtype, 8)
    sizes: dict[str, tuple[float, Mode]] = {
        "large": (LARGE_BYTES / item_bytes, "stream"),
        "small": (2 ** draw.uniform(18, 25) / item_bytes, "graph"),
        "cpu": (2 ** draw.uniform(17, 23), "call"),
    }
    elements, mode = round(sizes[group][0]), sizes[group][1]
    layout, view = draw.choice(GPU_LAYOUTS), ""
    if layout == "images" and group != "cpu" and operation.k <= 100:
        shape, axis, view = _images(draw, operation, elements)
    else:
        if layout == "view" or group == "cpu":
            layout = draw.choice(("rows", "columns", "middle"))
            view = draw.choice(CPU_VIEWS if group == "cpu" else CPU_VIEWS[2:])
        shape, axis = _matrices(draw, operation, elements, layout)
        if view and view != " Fortran":  # the view is to have the drawn shape
            shape = (*shape[:-1], 2 * shape[-1] if "::2" in view else shape[-1] + 2)
        if not operation.takes_one_axis and draw.random() < (0.3 if group == "cpu" else 0.08):
            axis = None
    options = (("k", operation.k),) if operation.k else ()
    return Case(group, operation.operator, shape, axis, dtype, mode, options, view=view)


def drawn_cases(group: str, count: int, seed: int) -> Iterator[Case]:
    """The operations in turn. A longer draw begins with every shorter one's cases."""
    draw = random.Random(f"{group} {seed}")
    for operation in itertools.islice(itertools.cycle(OPERATIONS), count):
        yield _case(draw, operation, group)


def operation_of(case: Case) -> str:
    return " ".join([case.operator, *(str(value) for _, value in case.options)])
