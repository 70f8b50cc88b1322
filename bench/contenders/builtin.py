"""The built-in operators that the benchmark's own ones imitate."""

from dataclasses import replace

from monofold._bench.case import Case
from monofold._bench.timing import Forms

from bench.cases import OWN
from bench.contenders import monofold
from bench.data import Tensors

version = monofold.version


def forms(case: Case, inputs: Tensors) -> Forms:
    if not case.operator.startswith(OWN):
        return {}
    return monofold.forms(replace(case, operator=case.operator.removeprefix(OWN)), inputs)
