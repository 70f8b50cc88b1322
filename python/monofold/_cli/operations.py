"""The library's functions that are commands."""

import re
from dataclasses import dataclass
from typing import Literal

import monofold as mf
from monofold import _extremes, _reductions
from monofold._members import SIGNATURES, Signature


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


def _reduction(function: str, signature: Signature) -> Operation:
    """Its summary is the first sentence of the function's documentation."""
    sentence = re.split(r"\.\s|\.$", getattr(mf, function).__doc__ or "")[0].replace("`", "")
    return Operation(
        function,
        sentence[:1].lower() + sentence[1:],
        options=(signature.parameter,) if signature.parameter else (),
        fields=signature.fields,
        inputs=signature.inputs,
        along_rows="margin" in signature.fields or signature.inputs == 2 or function == "entropy",
        wraps=function in ("sum", "nansum", "prod", "nanprod", "vecdot"),
    )


OPERATIONS = (
    *(
        _reduction(*each)
        for each in SIGNATURES.items()
        if each[0] in _reductions.__all__ + _extremes.__all__ and each[0] != "average"
    ),
    _scan("cumsum", "the running sum", "sum", wraps=True),
    _scan("nancumsum", "the running sum, with 0 for each NaN", "nansum", wraps=True),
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
