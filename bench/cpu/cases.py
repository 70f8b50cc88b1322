"""What is measured: the GPU benchmark's families at about 128 MB, with odd sizes among them."""

import math
from dataclasses import dataclass, replace

SHORT_TYPE_NAMES = {"float32": "f32", "float64": "f64", "bfloat16": "bf16", "int32": "i32"}
MATRICES = ("5pt", "27pt", "rmat", "uniform 16/row", "band 256/row")
WRITE_EACH_ELEMENT = ("cumsum", "logcumsumexp", "linear_recurrence", "softmax", "log_softmax")
SMALL_CALLS = ("sum", "max", "argmax", "cumsum")
SMALL_LENGTH = 16


@dataclass(frozen=True)
class Case:
    operator: str  # monofold's name for the function
    shape: tuple[int, ...] = ()
    axis: int = 0
    dtype: str = "float32"
    k: int = 0
    matrix: str = ""  # one of MATRICES, whose rows are also the segments

    @property
    def name(self) -> str:
        words = [self.operator, f"{self.k} of" if self.k else "", self.matrix]
        words += ["x".join(map(str, self.shape)), f"axis {self.axis}" * (len(self.shape) > 1)]
        return " ".join(filter(None, [*words, SHORT_TYPE_NAMES[self.dtype]]))

    @property
    def roof(self) -> str:
        return "copy" if self.operator in WRITE_EACH_ELEMENT else "read"

    @property
    def target(self) -> float | None:
        """The share of the roof that it should reach."""
        if self.dtype != "float32":
            return None
        if self.operator == "cumsum":
            return 0.6
        if self.operator not in ("sum", "argmax", "argmax_margin"):
            return None
        has_short_rows = self.axis == len(self.shape) - 1 and self.shape[-1] < 64
        return None if has_short_rows else 0.8

    def shrunk(self, factor: int) -> "Case":
        """With so many times fewer elements along its longest axis."""
        if not self.shape:
            return self
        shape = list(self.shape)
        longest = shape.index(max(shape))
        shape[longest] = max(math.ceil(shape[longest] / factor), self.k, 2)
        return replace(self, shape=tuple(shape))


DENSE = (
    Case("argmax_margin", (3355443, 10), 1),
    Case("argmax_margin", (262144, 128), 1),
    Case("argmax_margin", (33554, 1000), 1),
    Case("argmax_margin", (667, 50257), 1),
    Case("argmax_margin", (5791, 5795), 0),
    Case("argmax_margin", (512, 128256), 1, "bfloat16"),
    Case("argmax", (33554432,)),
    Case("argmax", (3355443, 10), 1),
    Case("argmax", (500813, 67), 1),
    Case("argmax", (33554, 1000), 1),
    Case("argmax", (8192, 4096), 0),
    Case("argmax", (64, 21, 24967), 1),
    Case("argmax", (33554, 1000), 1, "int32"),
    Case("max", (33554, 1000), 1),
    Case("sum", (33554467,)),
    Case("sum", (524288, 64), 1),
    Case("sum", (5791, 5795), 0),
    Case("sum", (11184811, 3), 0),
    Case("sum", (11184811, 3), 1),
    Case("sum", (1024, 16384), 1, "float64"),
    Case("sum", (1024, 16384), 0, "float64"),
    Case("sum", (167772, 100), 1, "float64"),
    Case("sum", (20, 838861), 1, "float64"),
    Case("cumsum", (33554432,)),
    Case("cumsum", (5791, 5795), 1),
    Case("cumsum", (5791, 5795), 0),
    Case("cumsum", (2097152, 16), 1),
    Case("cumsum", (2097152, 16), 0),
    Case("cumsum", (64, 524287), 1),
    Case("top_k", (262144, 256), 1, "bfloat16", k=8),
    Case("top_k", (33554, 1000), 1, k=5),
    Case("top_k", (221, 151936), 1, k=50),
    Case("logsumexp", (8192, 4096), 1),
    Case("logsumexp", (512, 128256), 1, "bfloat16"),
    Case("var", (8192, 4096), 1),
    Case("var", (512, 128256), 1, "bfloat16"),
    Case("softmax", (8192, 4096), 1),
    Case("log_softmax", (667, 50257), 1),
    Case("logcumsumexp", (5791, 5795), 1),
    Case("linear_recurrence", (4096, 4096), 1),
    Case("linear_recurrence", (8, 1024, 2048), 1),
)
SPARSE = tuple(Case(op, matrix=matrix) for matrix in MATRICES for op in ("spmv", "segment_sum"))
CASES = (*DENSE, *SPARSE)
