"""What is measured. Plain data, so that it can be listed and sent between processes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# "stream": back to back, into outputs that exist. "call": the same, but monofold allocates its
# result, for sizes at which the host's time counts. "graph": replayed from a CUDA graph. The
# others time one call in a fresh process.
Mode = Literal["stream", "call", "graph", "first on the GPU", "first on the CPU"]
Axis = int | tuple[int, ...] | None

CONFIDENCE = "argmax_margin+logsumexp"  # two operators in one pass
SHORT_TYPE_NAMES = {"float32": "f32", "float64": "f64", "bfloat16": "bf16", "float16": "f16"}


@dataclass(frozen=True)
class Case:
    group: str
    operator: str  # monofold's name for the function
    shape: tuple[int, ...] = ()
    axis: Axis = None
    dtype: str = "float32"
    mode: Mode = "stream"
    options: tuple[tuple[str, Any], ...] = ()  # further keyword arguments
    matrix: str = ""  # the name of a sparse matrix, whose rows are also the segments
    matrix_file: Path | None = None  # of a real one
    entries: int = 1 << 26  # about as many as a generated one has, unless its name gives its size
    view: str = ""  # such as ".T", which is taken of an array of the shape
    ascending: bool = False  # in place of random values
    peers: tuple[str, ...] | None = None  # None: all that have the operator

    @property
    def is_first_call(self) -> bool:
        return self.group == "first-call" or self.mode.startswith("first")

    @property
    def name(self) -> str:
        extents = [self.matrix] * bool(self.matrix) + [*map(str, self.shape)]
        words = [self.operator, (" x " if self.matrix else "x").join(extents) + self.view]
        if self.axis is not None:
            words.append(f"axis {self.axis}")
        words.append(SHORT_TYPE_NAMES.get(self.dtype, self.dtype))
        words += [f"{key}={value}" for key, value in self.options]
        if self.ascending:
            words.append("ascending")
        if self.mode != "stream":
            words.append(self.mode)
        return " ".join(words)

    def keywords(self, array_library: Any = None) -> dict[str, Any]:
        """The axis and the options, with a `dtype` spelled as the array library spells it."""
        result = {"axis": self.axis, **dict(self.options)}
        if array_library and "dtype" in result:
            result["dtype"] = getattr(array_library, result["dtype"])
        return result
