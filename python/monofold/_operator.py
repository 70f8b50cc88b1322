"""Operators of the user's own."""

import collections
import copy
import ctypes
import functools
import hashlib
import json
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from monofold import _core
from monofold._arrays.library import ON_CPU
from monofold._custom import host_compiler, laws
from monofold._source import Description, Source, Types

MOST_PARAMETERS = 16
# What a parameter of each kind of type takes.
NUMBERS: dict[str, type | tuple[type, ...]] = {
    "b": (bool, np.bool_),
    "i": numbers.Integral,
    "u": numbers.Integral,
    "f": numbers.Real,
}

_MODULE = """#include <math.h>
#include <monofold/detail/cpu/module.hpp>
{program}
namespace monofold::detail::cpu {{ MONOFOLD_MODULE(Own) }}
"""


@functools.cache
def _compile(
    source: Source, dtypes: Types, chosen: str | None, gpu: int
) -> tuple[object, Description]:
    program = source.program(dtypes, chosen)
    if gpu == ON_CPU:
        module = _MODULE.format(program=program)
        binary = source.compile(host_compiler.compile_for_cpu, module, dtypes)
        opener = ctypes.cast(host_compiler.load(binary).monofold_open, ctypes.c_void_p).value or 0
    else:
        binary = source.compile(lambda text: _core.compile_for_gpu(text, gpu), program, dtypes)
        opener = 0
    spelling = f"{source.instance(dtypes, chosen)}::Op"
    adopted = _core.adopt(binary, source.name, dtypes, chosen, source.definition, spelling, opener)
    return adopted, Description.of(binary)


def _check_text(argument: str, text: object) -> None:
    if not isinstance(text, str):
        raise TypeError(f"{argument} must be C++ in a string, but is {text!r}")
    if not text.strip() or "\0" in text:
        raise ValueError(f"{argument} must be C++, but is {text!r}")


def _check_name(argument: str, name: object) -> None:
    if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
        raise ValueError(f"{argument} takes C++ names, but has {name!r}")


def _as_bytes(name: str, value: Any, dtype: np.dtype[Any]) -> bytes:
    is_of_kind = isinstance(value, NUMBERS.get(dtype.kind, numbers.Complex))
    if not is_of_kind:
        raise TypeError(f"the parameter {name} has type {dtype}, but is given {value!r}")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise ValueError(f"the parameter {name} has type {dtype}, which cannot hold {value}")
    if dtype.kind not in "fc":
        return np.array(value, dtype).tobytes()
    wide = np.complex128 if dtype.kind == "c" else np.float64
    try:
        given = np.array([value], None if type(value) in (np.float32, np.complex64) else wide)
    except OverflowError:
        raise ValueError(f"the parameter {name} has type {dtype}, which is too small") from None
    # NumPy would round it in the program's rounding mode. A sum of one number only converts it.
    return bytes(_core.reduce(given, "sum", dtype, None, False, None, None, None).tobytes())


def _exact(value: Any) -> str:
    """The same text for equal numbers of any type."""
    number = complex(value)
    is_rounded = isinstance(value, numbers.Integral) and number.real != int(value)
    return str(int(value)) if is_rounded else f"{number.real.hex()} {number.imag.hex()}"


class Operator:
    """An operator of your own, for `reduce`, `scan` and their segmented forms.

    Its parts are C++ expressions. `lift` makes a state of the element `x`, `combine` makes one of
    the earlier state `a` and the later `b`, and `finish` makes the result of the state `a`.
    `identity` is the state of no elements. `T` is the elements' type.

    `combine` must be associative, but need not commute. With `any_order`, you promise the same bits
    for every order of the operands, and kernels then take the cheapest.

    It is compiled at first use for each type, by NVRTC or the system's compiler, and kept on disk.

    >>> norm = Operator(combine="a + b", identity="0", lift="x * x", finish="sqrt(a)")
    >>> mf.reduce(norm, [[3.0, 4.0], [5.0, 12.0]], axis=1)
    array([ 5., 13.])
    """

    def __init__(
        self,
        combine: str,
        identity: str,
        *,
        lift: str | None = None,
        finish: str | None = None,
        any_order: bool = False,
    ) -> None:
        expressions = {
            "combine": combine,
            "identity": identity,
            "lift": "x" if lift is None else lift,
            "finish": "a" if finish is None else finish,
        }
        for argument, text in expressions.items():
            _check_text(argument, text)
        self._start(Source.of_expressions(bool(any_order), **expressions), None, {})

    @classmethod
    def from_source(
        cls,
        source: str,
        name: str | None = None,
        *,
        outputs: Sequence[str] | None = None,
        parameters: Mapping[str, complex] | None = None,
    ) -> Self:
        """An operator from the C++ struct that the manual describes.

        `name` is the struct's, by default the last in `source`. It may be a template on the
        elements' type, or on that of each array. With names for its `outputs`, the result is a
        named tuple. `parameters` gives a value to each data member.
        """
        _check_text("source", source)
        if name is not None:
            _check_name("name", name)
        if not isinstance(parameters, Mapping | None):
            raise TypeError(f"parameters must map names to numbers, but is {parameters!r}")
        values = dict(parameters or {})
        if len(values) > MOST_PARAMETERS:
            raise ValueError(f"parameters has {len(values)}, but may have {MOST_PARAMETERS}")
        for parameter in values:
            _check_name("parameters", parameter)
        if isinstance(outputs, str):
            raise TypeError(f"outputs must be a sequence of names, but is {outputs!r}")
        op = cls.__new__(cls)
        names = None if outputs is None else tuple(outputs)
        op._start(Source.of_struct(source, name, tuple(values)), names, values)
        return op

    def _start(
        self, source: Source, outputs: tuple[str, ...] | None, values: dict[str, complex]
    ) -> None:
        for name, value in values.items():
            if not isinstance(value, numbers.Complex | np.bool_):
                raise TypeError(f"the parameter {name} must be a number, but is {value!r}")
        self._source, self._outputs, self._values = source, outputs, values
        self._make_result = tuple if outputs is None else _result_type(source.name, outputs)._make
        self._bound: dict[tuple[Types, str | None, int], tuple[object, bytes]] = {}

    @property
    def parameters(self) -> dict[str, complex]:
        """The value of each data member."""
        return dict(self._values)

    def with_parameters(self, /, **values: complex) -> Self:
        """The same operator with other values for some parameters. Nothing is compiled again."""
        if unknown := values.keys() - self._values.keys():
            raise TypeError(f"{self._source.name} has no parameter {min(unknown)}")
        op = copy.copy(self)
        op._start(self._source, self._outputs, self._values | values)
        return op

    def check(self, sample: Any, *, dtype: Any = None, tolerance: float | None = None) -> None:
        """Raises `ValueError` with a counter-example if the operator breaks a law on the sample.

        `identity` must change no result, `combine` must be associative, and with `any_order` it
        must also commute. The sample is an array or a tuple of them, as for `reduce`. It is copied
        to the CPU, where a few thousand of its elements are tried.

        Float results may differ by `tolerance` times the largest result involved: by default, the
        square root of their type's epsilon, or for `identity` 8 times that epsilon. With
        `any_order` they may not differ at all.
        """
        laws.check(self._source, self._members, sample, dtype, tolerance)

    def _members(self, description: Description) -> bytes:
        members = bytearray(description.size)
        places = description.parameters
        for (name, value), (dtype, offset) in zip(self._values.items(), places, strict=False):
            data = _as_bytes(name, value, np.dtype(dtype))
            members[offset : offset + len(data)] = data
        return bytes(members)

    def _fingerprint(self) -> str:
        """Names it in a saved Accumulator, so it depends only on what the user wrote."""
        values = sorted((name, _exact(value)) for name, value in self._values.items())
        written = json.dumps([self._source.pieces, self._source.any_order, values])
        return f"{self._source.name} {hashlib.sha256(written.encode()).hexdigest()[:16]}"

    def _bind(self, dtypes: Types, chosen: str | None, gpu: int) -> tuple[object, bytes]:
        """For the bindings, which rely on the result living as long as the operator."""
        key = (dtypes, chosen, gpu)
        if (bound := self._bound.get(key)) is not None:
            return bound
        adopted, description = _compile(self._source, *key)
        if self._outputs is not None and len(self._outputs) != len(description.outputs):
            raise ValueError(
                f"outputs has {len(self._outputs)} names, but the Output of {self._source.name} "
                f"has {len(description.outputs)} fields"
            )
        return self._bound.setdefault(key, (adopted, self._members(description)))

    def __getstate__(self) -> tuple[Source, tuple[str, ...] | None, dict[str, complex]]:
        return self._source, self._outputs, self._values

    def __setstate__(
        self, state: tuple[Source, tuple[str, ...] | None, dict[str, complex]]
    ) -> None:
        self._start(*state)

    def __repr__(self) -> str:
        if self._source.pieces[0][0] == "source":
            return f"<Operator {self._source.name}{self._values or ''}>"
        return f"<Operator {', '.join(f'{name}={text!r}' for name, text in self._source.pieces)}>"


@functools.cache
def _result_type(name: str, outputs: tuple[str, ...]) -> Any:
    make_type: Any = collections.namedtuple  # type checkers take it only with literals
    try:
        result_type = make_type(name, outputs)
    except ValueError as error:
        raise ValueError(f"outputs cannot name a tuple's fields: {error}") from None
    result_type.__reduce__ = lambda self: (_unpickle_result, (name, outputs, tuple(self)))
    return result_type


def _unpickle_result(name: str, outputs: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _result_type(name, outputs)._make(values)
