"""The library's functions that are commands."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Operation:
    function: str
    summary: str
    # A reduction or a scan can take its axis in chunks. The rest need whole rows.
    kind: Literal["reduction", "scan", "rows"] = "reduction"
    operator: str = ""  # of a scan
    options: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()  # of several results
    inputs: int = 1
    along_rows: bool = False  # by default
    wraps: bool = False  # an integer result may

    @property
    def command(self) -> str:
        return self.function.replace("_", "-")


def _scan(
    function: str, summary: str, operator: str, *, inputs: int = 1, wraps: bool = False
) -> Operation:
    options = ("exclusive", "reverse")
    return Operation(function, summary, "scan", operator, options, inputs=inputs, wraps=wraps)


def _margin(function: str, summary: str) -> Operation:
    return Operation(function, summary, fields=("index", "margin"), along_rows=True)


OPERATIONS = (
    Operation("sum", "the sum", wraps=True),
    Operation("prod", "the product", wraps=True),
    Operation("mean", "the mean"),
    Operation("var", "the variance", options=("ddof",)),
    Operation("std", "the standard deviation", options=("ddof",)),
    Operation("min", "the smallest element"),
    Operation("max", "the largest element"),
    Operation("argmin", "the index of the smallest element"),
    Operation("argmax", "the index of the largest element"),
    _margin("argmin_margin", "argmin, and the distance to the second smallest"),
    _margin("argmax_margin", "argmax, and the lead over the second largest"),
    Operation("nansum", "sum, without missing values", wraps=True),
    Operation("nanmean", "mean, without missing values"),
    Operation("nanmin", "min, without missing values"),
    Operation("nanmax", "max, without missing values"),
    Operation("nanargmin", "argmin, without missing values"),
    Operation("nanargmax", "argmax, without missing values"),
    Operation("any", "whether some element is not zero"),
    Operation("all", "whether no element is zero"),
    Operation("logsumexp", "log(sum(exp(x)))"),
    Operation("vector_norm", "the norm", options=("ord",)),
    Operation("vecdot", "the sum of conj(x) * y", inputs=2, along_rows=True, wraps=True),
    _scan("cumsum", "the running sum", "sum", wraps=True),
    _scan("cumprod", "the running product", "prod", wraps=True),
    _scan("cumulative_min", "the running minimum", "min"),
    _scan("cumulative_max", "the running maximum", "max"),
    _scan("logcumsumexp", "the running logsumexp", "logsumexp"),
    _scan(
        "linear_recurrence",
        "h[i] = a[i] * h[i-1] + b[i]",
        "linear_recurrence",
        inputs=2,
        wraps=True,
    ),
    Operation("softmax", "exp(x) over its sum", "rows", along_rows=True),
    Operation("log_softmax", "the logarithm of softmax", "rows", along_rows=True),
    Operation(
        "top_k",
        "the k largest or smallest elements",
        "rows",
        options=("k", "mode"),
        fields=("value", "index"),
        along_rows=True,
    ),
)
