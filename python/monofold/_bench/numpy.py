"""NumPy, and SciPy if it is installed."""

import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from monofold._bench.case import Case
from monofold._bench.timing import Arrays, Call, Forms

Table = dict[str, dict[str, Callable[..., Any]]]
DIRECT = ("sum", "max", "argmax", "var", "cumsum")
TAKE_OUT = (*DIRECT, "logcumsumexp", "linear_recurrence")


def _margin(xp: Any, x: Any, axis: int) -> Any:
    """It hides the best in place for a moment, which saves a copy."""
    x = xp.moveaxis(x, axis, -1)
    index = x.argmax(-1)
    places = (*xp.ix_(*map(xp.arange, index.shape)), index)
    best = x[places]
    x[places] = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    margin = best - x.max(-1)
    x[places] = best
    return index, margin


def _top_k(xp: Any, x: Any, k: int, axis: int) -> Any:
    x = xp.moveaxis(x, axis, -1)
    indices = xp.argpartition(x, -k)[..., -k:]
    values = xp.take_along_axis(x, indices, -1)
    order = values.argsort()[..., ::-1]
    return tuple(xp.moveaxis(xp.take_along_axis(a, order, -1), -1, axis) for a in (values, indices))


def _softmax(xp: Any, x: Any, axis: int) -> Any:
    powers = x - x.max(axis, keepdims=True)
    xp.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers


def table_of(xp: Any) -> Table:
    """The calls that NumPy and CuPy spell alike."""
    return {name: {"": getattr(xp, name)} for name in DIRECT} | {
        "argmax_margin": {"": partial(_margin, xp)},
        "top_k": {"": partial(_top_k, xp)},
        "softmax": {"": partial(_softmax, xp)},
    }


def product(sparse: Any, data: Any, indices: Any, indptr: Any, x: Any) -> Call:
    matrix = sparse.csr_matrix((data, indices, indptr), (len(indptr) - 1, len(x)))
    return Call(partial(matrix.dot, x))


def _linear_recurrence(a: Any, b: Any, axis: int, out: Any = None) -> Any:
    out = np.empty_like(b) if out is None else out
    factors, terms, states = (np.moveaxis(array, axis, 0) for array in (a, b, out))
    states[0] = terms[0]
    for i in range(1, len(states)):
        np.multiply(factors[i], states[i - 1], out=states[i])
        states[i] += terms[i]
    return out


def _segment_sum(values: Any, offsets: Any) -> Call:
    is_filled = np.diff(offsets) > 0
    starts = offsets[:-1][is_filled].astype(np.intp)
    sums = np.zeros((len(is_filled), *values.shape[1:]), values.dtype)
    if is_filled.all():
        return Call(partial(np.add.reduceat, values, starts, out=sums))

    def around_the_empty() -> Any:
        sums.fill(0)
        sums[is_filled] = np.add.reduceat(values, starts)
        return sums

    return Call(around_the_empty)


def _add_at(values: Any, ids: Any, size: int, **_: Any) -> Any:
    sums = np.zeros((size, *values.shape[1:]), values.dtype)
    np.add.at(sums, ids, values)
    return sums


def _bincount(values: Any, ids: Any, size: int, **_: Any) -> Any:
    return np.bincount(ids, values, size)


FUNCTIONS: Table = table_of(np) | {
    **{name: {"": getattr(np, name)} for name in ("mean", "prod", "any", "cumprod", "vecdot")},
    **{name: {"": getattr(np, name)} for name in ("nanmean", "nanvar", "nanmax")},
    "vector_norm": {"": np.linalg.vector_norm},
    "cumulative_max": {"": np.maximum.accumulate},
    "logcumsumexp": {"": np.logaddexp.accumulate},
    "linear_recurrence": {"": _linear_recurrence},
}
PLANNED: Table = {"segment_sum": {"": _segment_sum}}
if importlib.util.find_spec("scipy"):
    import scipy.sparse
    import scipy.special

    PLANNED["spmv"] = {"SciPy": partial(product, scipy.sparse)}
    for name in "logsumexp", "softmax", "log_softmax":
        FUNCTIONS.setdefault(name, {})["SciPy"] = getattr(scipy.special, name)


def version() -> str:
    return np.__version__


def put(array: Any, device: str) -> Any:
    return array


get = np.asarray


def forms(case: Case, inputs: Arrays, out: Arrays = ()) -> Forms:
    if case.dtype == "bfloat16":
        return {}
    arrays, keywords = [*map(np.asarray, inputs)], case.keywords(np)
    if case.operator == "scatter_sum":
        # On rows, `add.at` takes many times as long as PyTorch.
        functions: dict[str, Any] = {"add.at": _add_at, "bincount": _bincount}
        functions = functions if arrays[0].ndim == 1 else {}
        return {
            form: partial(Call, partial(f, *arrays, **keywords)) for form, f in functions.items()
        }
    if case.operator in PLANNED:
        return {form: partial(plan, *arrays) for form, plan in PLANNED[case.operator].items()}
    if out and case.operator in TAKE_OUT:
        keywords["out"] = np.asarray(out[0])
    return {
        form: partial(Call, partial(function, *arrays, **keywords))
        for form, function in FUNCTIONS.get(case.operator, {}).items()
    }
