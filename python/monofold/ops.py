"""Operators as values, for `reduce` and `scan`. One that has no parameter is given by its name."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from monofold._operator import Operator

__all__ = ["IndexMargin", "Op", "Spec", "nanstd", "nanvar", "std", "var", "var_mean", "vector_norm"]


class IndexMargin(NamedTuple):
    """Where the best element is, and how far it is from the second best."""

    index: Any
    margin: Any


class ValuesIndices(NamedTuple):
    """The result of `top_k`."""

    values: Any
    indices: Any


class VarMean(NamedTuple):
    """The result of `var_mean`."""

    var: Any
    mean: Any


class IndexLogProbability(NamedTuple):
    """The result of `sample`."""

    index: Any
    log_probability: Any


# These pass only between a function and its gradient.
class LossAndSums(NamedTuple):
    loss: Any
    largest: Any
    rest: Any


class NormGradients(NamedTuple):
    x: Any
    weight: Any
    bias: Any


class RecurrenceGradients(NamedTuple):
    b: Any
    a: Any
    initial: Any


@dataclass(frozen=True, slots=True)
class Op:
    """A built-in operator, with the value of its parameter."""

    name: str
    parameter: float | None = None


Spec = str | Op | Operator


def _number(name: str, value: object) -> float:
    # Asking for the usual types first is several times faster.
    if not isinstance(value, (int, float, Real)):
        raise TypeError(f"{name} must be a real number, but is {value!r}")
    return float(value)


def _ddof(ddof: float, correction: float | None) -> float:
    if correction is None:
        return _number("ddof", ddof)
    if ddof != 0:
        raise ValueError("ddof and correction are one argument: give only one of them")
    return _number("correction", correction)


def var(*, ddof: float = 0, correction: float | None = None) -> Op:
    """The operator of `monofold.var`.

    >>> print(*mf.reduce(("mean", var(ddof=1)), [1.0, 3.0, 5.0]))
    3.0 4.0
    """
    return Op("var", _ddof(ddof, correction))


def std(*, ddof: float = 0, correction: float | None = None) -> Op:
    """The operator of `monofold.std`.

    >>> print(*mf.reduce(("mean", std(ddof=1)), [1.0, 3.0, 5.0]))
    3.0 2.0
    """
    return Op("std", _ddof(ddof, correction))


def nanvar(*, ddof: float = 0, correction: float | None = None) -> Op:
    """The operator of `monofold.nanvar`.

    >>> mf.scan(nanvar(), [1.0, np.nan, 3.0])
    array([0., 0., 1.])
    """
    return Op("nanvar", _ddof(ddof, correction))


def nanstd(*, ddof: float = 0, correction: float | None = None) -> Op:
    """The operator of `monofold.nanstd`.

    >>> mf.scan(nanstd(), [1.0, np.nan, 5.0])
    array([0., 0., 2.])
    """
    return Op("nanstd", _ddof(ddof, correction))


def var_mean(*, ddof: float = 0, correction: float | None = None) -> Op:
    """The operator of `monofold.var_mean`.

    >>> mf.scan(var_mean(), [1.0, 3.0])
    VarMean(var=array([0., 1.]), mean=array([1., 2.]))
    """
    return Op("var_mean", _ddof(ddof, correction))


def vector_norm(*, ord: float = 2) -> Op:
    """The operator of `monofold.vector_norm`.

    >>> mf.scan(vector_norm(ord=1), [3.0, -4.0])
    array([3., 7.])
    """
    return Op("vector_norm", _number("ord", ord))
