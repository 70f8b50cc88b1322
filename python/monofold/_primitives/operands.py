"""What the primitives that fold arrays with operators share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from monofold import _members
from monofold._arrays.adapter import Adapter
from monofold._arrays.parts import as_x, members
from monofold._gradients import rules
from monofold._gradients.folds import Fold
from monofold._gradients.namespace import Array
from monofold._primitives.primitive import DType, Gradients, Operators, Primitive, present


def bind_operands(adapter: Adapter, x: Any, op: Any) -> tuple[Array, ...]:
    """At least two, of which the second may be None. Only a user's operator takes more."""
    if not _members.holds_inputs(op, x):
        return adapter.array("x", x), None
    if not _members.has_operator(op) and len(x) != 2:
        raise ValueError(f"{_members.builtins(op)[0].name} takes 2 arrays, but x has {len(x)}")
    own = {"vecdot": ("x", "y"), "average": ("x", "weights")}
    first = members(op)[0]
    names = (
        own[first]
        if isinstance(first, str) and first in own
        else [f"x[{i}]" for i in range(len(x))]
    )
    arrays = [adapter.array(names[i], x[i], x) for i in range(len(x))]
    return (*arrays, *[None] * (2 - len(x)))


@dataclass
class Folding(Primitive):
    op: Operators
    dtype: DType

    arrays = "x y?"
    result_count = None

    def operands(self, arrays: Sequence[Array | None]) -> tuple[Any, ...]:
        """The arguments with which the descriptor starts."""
        return as_x(present(arrays)), self.op, self.dtype

    def nested(self, results: Sequence[Array]) -> Any:
        return _members.nested(self.op, results)

    def unread(self, needed: Sequence[bool], *_: Array) -> Collection[int]:
        first = self.first_operand
        read = {
            i for op in rules.of_outputs(self.op) for i in rules.arrays_read(op, needed[first:])
        }
        return [first + i for i in range(2) if i not in read]

    def gradient_of(
        self, fold: Fold, grads: Gradients, needed: Sequence[bool], x: Array, y: Array | None
    ) -> Gradients:
        pairs = list(zip(rules.of_outputs(self.op), grads, strict=True))
        if y is None:
            return *rules.of_fold(fold, pairs, [x], needed[:1]), None
        return rules.of_fold(fold, pairs, [x, y], needed)
