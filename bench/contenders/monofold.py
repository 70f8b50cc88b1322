"""monofold, with two operators that are written as a user would write them."""

from functools import partial

import monofold as mf
from monofold._bench.monofold import FUNCTIONS, forms, function, plan, version

from bench import ROOT
from bench.cases import OWN

__all__ = ["forms", "function", "plan", "version"]

NORM = mf.Operator("a + b", "0", lift="x * x", finish="sqrt(a)")
MARGIN = mf.Operator.from_source((ROOT / "examples" / "argmax_margin.hpp").read_text())
FUNCTIONS[OWN + "vector_norm"] = partial(mf.reduce, NORM)
FUNCTIONS[OWN + "argmax_margin"] = partial(mf.reduce, MARGIN)
