"""What a rule may ask of a framework.

Rules use a small part of the interface of PyTorch's tensors. _jax/array.py has that same part for
JAX, and so lists it.
"""

from collections.abc import Callable, Sequence
from typing import Any

Array = Any


class Namespace:
    # These are as in `torch`.
    complex64: Any
    float32: Any
    float64: Any
    int64: Any
    arange: Callable[..., Array]
    broadcast_shapes: Callable[..., Any]
    cat: Callable[..., Array]
    complex: Callable[..., Array]
    finfo: Callable[..., Any]
    frexp: Callable[..., Any]
    full: Callable[..., Array]
    is_grad_enabled: Callable[[], bool]
    maximum: Callable[..., Array]
    minimum: Callable[..., Array]
    promote_types: Callable[..., Any]
    stack: Callable[..., Array]
    where: Callable[..., Array]
    # Only PyTorch has this: integers in the order of these floats, in which the zeros tie.
    ranks_with_nan_last: Callable[[Array], Array]

    def call(self, name: str, *arguments: Any) -> Any:
        """The function of that descriptor."""
        raise NotImplementedError

    def apply(self, primitive: Any, *arrays: Array) -> Sequence[Array]:
        raise NotImplementedError

    def is_nowhere(self, mask: Array) -> bool:
        """Whether it is known to be all false, which saves a step that would change no bit."""
        return False

    def corrected(self, rough: Callable[[], Array], exact: Callable[[], Array]) -> Array:
        """Of two formulas for one thing: the value of `exact`, with the derivatives of `rough`."""
        raise NotImplementedError

    def power_of_two(self, exponent: Array, dtype: Any) -> Array:
        """Exact. It is a normal number."""
        raise NotImplementedError

    def stretched(self, x: Array, shape: Sequence[int]) -> Array:
        """A broadcast."""
        raise NotImplementedError

    def for_batch(self, x: Array, size: int) -> Array:
        """With a first axis that has this size or broadcasts to it, and takes no memory."""
        raise NotImplementedError

    def taken(self, x: Array, rows: Array) -> Array:
        """Zeros for a row that is out of range."""
        return self.call("take", x, rows, 0, None, False)

    def segments_from_ids(self, ids: Array, count: int) -> Any:
        """Unchecked, and without waiting. An id of -1 is dropped."""
        raise NotImplementedError

    def may_drop(self, segments: Any) -> bool:
        """Whether some elements may be in none of the segments of this handle."""
        raise NotImplementedError

    def entries(self, matrix: Any, like: Array, nnz: int) -> Sequence[Array]:
        """Each entry's row and column, and its value if the plan has that, in the first order."""
        raise NotImplementedError

    def positions(self, matrix: Any, like: Array, nnz: int) -> Sequence[Array]:
        return self.entries(matrix, like, nnz)[:2]


# For types that cannot have a `namespace` of their own.
REGISTERED: list[tuple[Any, Namespace]] = []


def namespace_of(array_or_dtype: Any) -> Namespace:
    for types, namespace in REGISTERED:
        if isinstance(array_or_dtype, types):
            return namespace
    own: Namespace = array_or_dtype.namespace
    return own
