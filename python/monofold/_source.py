"""The C++ text of a user's operator, and the programs that are made of it."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from monofold import _core

Types = tuple[str, ...]

# As GCC and Clang write a place, and as NVRTC does.
_PLACE = r"(?P<file>[\w./]+)[:(](?P<line>\d+)"
_ERROR = re.compile(r"error(?: #\S+)?: (?P<message>.*)")
# Where an expression is right by itself, but its value does not fit the state.
_WRAPPER = re.compile(r"FromExpressions<.*>::(identity|lift|combine|finish)\b")
_COMMENT_OR_TEXT = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\])\'')
_BRACE_OR_STRUCT = re.compile(r"[{}]|\b(?:struct|class)\s+(\w+)\s*(?:final\s*)?(?=[{:])")

_EXPRESSIONS = """template <class T> struct Expressions {{
template <class State> static auto identity() {{ return ({identity}); }}
template <class Element> static auto lift(Element x) {{ return ({lift}); }}
template <class State> static auto combine(State a, State b) {{ return ({combine}); }}
template <class State> static auto finish(State a) {{ return ({finish}); }}
}};
#line 1 "monofold"
template <class T> using Operator = detail::FromExpressions<T, Expressions<T>, {any_order}>;"""

# The guard lets one operator stand twice among several.
_DEFINITION = """#include <monofold/ops/parts/from_source.hpp>
#ifndef MONOFOLD_{namespace}
#define MONOFOLD_{namespace}
namespace monofold::math::{namespace} {{
{code}
}}
#line 1 "monofold"
#endif
"""

_DESCRIPTION = """namespace monofold::detail {{
using Chosen = {instance};
using Own = Chosen::Op;
__device__ auto functions = functions_of<Own>();
__device__ SourceDescription description = describe_source<Chosen>({parameters});
}}
"""


class CompileError(ValueError):
    """A mistake in an `Operator`'s C++. `log` is all that the compiler said."""

    log: str = ""


@dataclass(frozen=True)
class Description:
    """What the compiler found out about an operator. Types are given by name."""

    inputs: list[str]
    outputs: list[str]
    any_order: bool
    size: int
    parameters: list[tuple[str, int]]  # the type and the offset of each

    @staticmethod
    def of(binary: bytes) -> "Description":
        return Description(*_core.describe(binary))


def _from_line_one(piece: str, text: str) -> str:
    return f'\n#line 1 "{piece}"\n{text}\n'


def _structs(source: str) -> Iterator[str]:
    """The names of those that stand outside all braces."""
    depth = 0
    for match in _BRACE_OR_STRUCT.finditer(_COMMENT_OR_TEXT.sub("", source)):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0 and match[1]:
            yield match[1]
    if depth != 0:
        raise CompileError(
            f"source has {abs(depth)} more of {'{' if depth > 0 else '}'} than match"
        )


@dataclass(frozen=True)
class Source:
    name: str
    code: str
    # The names and texts of the arguments that the code was made from.
    pieces: tuple[tuple[str, str], ...]
    parameters: tuple[str, ...] = ()
    any_order: bool = False  # the argument beside expressions: a struct says it in its own text

    @staticmethod
    def of_expressions(any_order: bool, **expressions: str) -> "Source":
        marked = {piece: _from_line_one(piece, text) for piece, text in expressions.items()}
        code = _EXPRESSIONS.format(any_order=str(any_order).lower(), **marked)
        return Source("Operator", code, tuple(expressions.items()), any_order=any_order)

    @staticmethod
    def of_struct(source: str, name: str | None, parameters: tuple[str, ...]) -> "Source":
        structs = [*_structs(source)]
        if name is None and not structs:
            raise ValueError("source defines no struct")
        code = _from_line_one("source", source)
        return Source(name or structs[-1], code, (("source", source),), parameters)

    @functools.cached_property
    def namespace(self) -> str:
        return "source_" + hashlib.sha256(self.code.encode()).hexdigest()[:16]

    @property
    def definition(self) -> str:
        return _DEFINITION.format(namespace=self.namespace, code=self.code)

    def instance(self, dtypes: Types, chosen: str | None) -> str:
        """An `Instance` of from_source.hpp, as it is spelled in namespace monofold::detail."""
        types = [chosen or _core.common_type(dtypes), *(chosen or dtype for dtype in dtypes)]
        arguments = [f"math::{self.namespace}::{self.name}", *map(_core.spelling, types)]
        return f"decltype(instance_of<{', '.join(arguments)}>())"

    def program(self, dtypes: Types, chosen: str | None) -> str:
        """Holds the operator's description, and calls its type `Own`."""
        parameters = ", ".join(
            f"parameter<decltype(Own::{name}), MONOFOLD_OFFSET_OF(Own, {name})>()"
            for name in self.parameters
        )
        instance = self.instance(dtypes, chosen)
        return self.definition + _DESCRIPTION.format(instance=instance, parameters=parameters)

    def compile(self, compiler: Callable[[str], bytes], program: str, dtypes: Types) -> bytes:
        try:
            return compiler(program)
        except _core.CompileFailure as failure:
            raise self._explain(str(failure).replace(program, ""), dtypes) from None

    def _explain(self, log: str, dtypes: Types) -> CompileError:
        """The first error, and the user's line that is named with it or nearest to it."""
        first = _ERROR.search(log)
        text = f"{self.name} does not compile for {' and '.join(dtypes)}: "
        text += (first["message"] if first else log).replace(
            f"monofold::math::{self.namespace}::", ""
        )
        pieces = dict(self.pieces)
        places = [place for place in re.finditer(_PLACE, log) if place["file"] in pieces]
        if first and places:
            place = min(places, key=lambda place: abs(place.end() - first.start()))
            lines = pieces[place["file"]].rstrip().splitlines()
            number = max(1, min(int(place["line"]), len(lines)))
            text += f"\n  {place['file']}, line {number}:\n    {lines[number - 1].strip()}"
        elif (wrapper := _WRAPPER.search(log)) and wrapper[1] in pieces:
            text += f"\n  {wrapper[1]}:\n    {pieces[wrapper[1]].strip()}"
        error = CompileError(text)
        error.log = log
        return error
