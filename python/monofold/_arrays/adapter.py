"""Calls on arrays that have no memory yet, or whose framework must record their use."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monofold._arrays import axes, dtypes


@dataclass(frozen=True)
class Shaped:
    """An array, as far as `_core.infer` reads or gives one."""

    shape: tuple[int, ...]
    dtype: Any


class Adapter:
    """Takes over such a call for one framework, and knows no function by name.

    A primitive's `bind` turns the arguments into the framework's own by the methods after `call`.
    """

    # What the arrays are, for the message of an adapter that refuses some calls.
    arrays: str
    # Whether a plan is made only when the graph runs, so that any call with it is the adapter's.
    plans_late = False
    has_gradients = True

    def call(self, name: str, *arguments: Any) -> Any:
        """Gets, unchecked, the arguments of the function of that name in `_core`."""
        raise NotImplementedError

    def refuse(self, function: str) -> TypeError:
        return TypeError(f"{function} does not take {self.arrays}")

    def array(self, name: str, value: Any, beside: Any = None) -> Any:
        """`beside` has the call's other arrays. A tuple is an array-like."""
        raise NotImplementedError

    def saved(self, x: Any) -> Any:
        """An array that a gradient will read, and that the caller may edit before then."""
        return x

    def dtype(self, dtype: Any) -> Any:
        return None if dtype is None else dtypes.numpy_dtype(dtypes.name_of(dtype))

    def extent(self, name: str, value: Any) -> Any:
        return axes.integer(name, value)

    def is_number(self, value: Any) -> bool:
        """Whether it stays a number, where an array may stand too."""
        return isinstance(value, int | float | complex | np.generic)

    def number(self, name: str, value: Any) -> Any:
        if (number := dtypes.python_number(value)) is None:
            raise TypeError(f"{name} must be a number, but is of type {type(value).__name__}")
        return number

    def segments(self, segments: Any) -> Any:
        """The handle that stands for them in a graph."""
        raise self.refuse("Segments")

    def matrix(self, matrix: Any) -> tuple[Any, Any]:
        """The handle of a CsrMatrix's plan, and its values unless the plan reads those itself."""
        raise self.refuse("CsrMatrix")

    def plan_segments(
        self,
        kind: str,
        array: Any,
        num_segments: Any,
        size: Any,
        validate: bool,
        stream: Any,
        ignore: int | None,
    ) -> Any:
        """The handle of new segments."""
        raise self.refuse("Segments")

    def plan_matrix(
        self, kind: str, data: Any, first: Any, second: Any, shape: Any, validate: bool, stream: Any
    ) -> Any:
        """The handle of a new matrix, whose values are yet to be given."""
        raise self.refuse("CsrMatrix")
