"""A primitive's attributes as the arguments of a PyTorch operator."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, Any

from monofold import _members
from monofold._arrays.axes import Axes
from monofold._primitives.primitive import DType, Extent, Number, Operators, Primitive

RequiredDType = Annotated[Any, "required dtype"]

_TYPES: dict[Any, str] = {
    bool: "bool",
    int: "int",
    int | None: "int?",
    str: "str",
    Axes: "int[]",
    DType: "ScalarType?",
    RequiredDType: "ScalarType",
    Extent: "SymInt",
    Extent | None: "SymInt?",
    tuple[Extent, ...]: "SymInt[]",
    Number: "Scalar",
    Number | None: "Scalar?",
    tuple[Number, ...]: "Scalar[]",
}


def _declaration(field: dataclasses.Field[Any]) -> str:
    default = "" if field.default is dataclasses.MISSING else f"={field.default}"
    return f"{_TYPES[field.type]} {field.name}{default}"


class Schema:
    def __init__(self, kind: Any) -> None:
        fields = dataclasses.fields(kind)
        # Operators come first, and take two places.
        self._has_op = bool(fields) and fields[0].type is Operators
        self._kind, self._names = kind, [each.name for each in fields[self._has_op :]]
        arrays = kind.arrays.split()
        self.array_count = len(arrays)
        self.arguments = ", ".join(
            [f"Tensor{'?' * name.endswith('?')} {name.rstrip('?')}" for name in arrays]
            + ["str ops, float[] parameters"] * self._has_op
            + [_declaration(each) for each in fields[self._has_op :]]
        )
        count = kind.result_count
        self.returns = {None: "Tensor[]", 1: "Tensor"}.get(
            count
        ) or f"({', '.join(['Tensor'] * count)})"

    def encode(self, primitive: Any) -> list[Any]:
        values = [getattr(primitive, name) for name in self._names]
        return [*_members.encode(primitive.op), *values] if self._has_op else values

    def decode(self, arguments: Sequence[Any]) -> tuple[Primitive, Sequence[Any]]:
        """Gives the arrays too."""
        values: list[Any] = [
            tuple(x) if isinstance(x, list) else x for x in arguments[self.array_count :]
        ]
        if self._has_op:
            values[:2] = [_members.decode(*values[:2])]
        return self._kind(*values), arguments[: self.array_count]

    def pack(self, results: Sequence[Any]) -> Any:
        """As the operator returns them."""
        if self.returns == "Tensor":
            return results[0]
        return list(results) if self.returns == "Tensor[]" else tuple(results)

    def unpack(self, returned: Any) -> tuple[Any, ...]:
        return (returned,) if self.returns == "Tensor" else tuple(returned)
