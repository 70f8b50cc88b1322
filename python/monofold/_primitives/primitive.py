"""A primitive is a function together with its attributes, which are the fields of a dataclass.

Their names, types and order make the schema of a PyTorch operator, which exported programs have
stored, so a new field comes last and has a default. Methods get the arrays, with None for one that
is absent, and results come as a flat list.
"""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, ClassVar

from monofold import _core
from monofold._arrays.adapter import Adapter
from monofold._arrays.axes import parse_axis
from monofold._gradients.namespace import Array, namespace_of

# Types of attributes, besides Python's own. An extent or a number may be a symbol.
Operators = Annotated[Any, "operators"]
DType = Annotated[Any, "dtype"]
Extent = Annotated[int, "extent"]
Number = Annotated[complex, "number"]

Bound = tuple["Primitive", tuple[Array, ...]]
Gradients = Sequence[Array | None]
# The results, and their axis of the batch.
Batched = tuple[Sequence[Array], int]


class Primitive:
    # That of its descriptor.
    name: ClassVar[str]
    # Their names, with a question mark on those that may be None.
    arrays: ClassVar[str] = "x"
    # How many arrays it gives, or None if that depends on the attributes.
    result_count: ClassVar[int | None] = 1
    # Whether the first array is the handle of a plan.
    has_plan: ClassVar[bool] = False
    # The place of the first array that is neither that nor ids.
    first_operand: ClassVar[int] = 0
    # Whether it may wait for a GPU.
    may_wait: ClassVar[bool] = False

    @classmethod
    def bind(cls, adapter: Adapter, *arguments: Any, **never: Any) -> Bound:
        """From the descriptor's arguments, as a user gave them."""
        raise NotImplementedError

    def arguments(self, *arrays: Any, **never: Any) -> tuple[Any, ...]:
        """The descriptor's arguments."""
        raise NotImplementedError

    def run(self, *arrays: Any, **never: Any) -> Any:
        """On arrays that have memory. Gives what the descriptor does."""
        return getattr(_core, self.name)(*self.arguments(*arrays), None, None, None)

    def nested(self, results: Sequence[Array]) -> Any:
        """The form in which a caller gets the results."""
        return results[0]

    def extents(self, *arrays: Any, **never: Any) -> Sequence[Any]:
        """The results' shape where extents may be symbols, which the descriptor cannot take."""
        raise NotImplementedError

    def each_extents(self, count: int, *arrays: Any) -> Sequence[Any]:
        """Those of each of so many results."""
        return [self.extents(*arrays)] * count

    def gradient(self, *arguments: Any, **never: Any) -> Gradients:
        """Gets `grads`, the `kept` results and `needed` first, and gives one for each array."""
        raise NotImplementedError

    def unread(self, *arguments: Any, **never: Any) -> Collection[int]:
        """Gets `needed` first. The arrays of which `gradient` reads only the shape and type."""
        return ()

    def kept(self, results: Sequence[Array]) -> Sequence[Array]:
        """Those that `gradient` reads."""
        return ()

    def batched(self, *arguments: Any, **never: Any) -> Batched | None:
        """For vmap. Gets the batch's size and each array's axis of it first. None means a loop."""
        return None

    def chunked(self, *arguments: Any, **never: Any) -> tuple[Any, Sequence[Array]]:
        """For Dask. Gets the inferred results first. Gives a job for blocks, and its arrays."""
        raise NotImplementedError


def bind_arrays(adapter: Adapter, kind: type[Primitive], given: Sequence[Any]) -> tuple[Array, ...]:
    pairs = zip(kind.arrays.split(), given, strict=True)
    return tuple(
        [
            None
            if x is None and name[-1] == "?"
            else adapter.array(name.rstrip("?"), x, tuple(given))
            for name, x in pairs
        ]
    )


def present(arrays: Sequence[Array | None]) -> list[Array]:
    return [x for x in arrays if x is not None]


def rank_of(*arrays: Array | None) -> int:
    return int(max([x.ndim for x in present(arrays)]))


def shape_of(x: Array, y: Array | None) -> list[int]:
    return list(x.shape if y is None else namespace_of(x).broadcast_shapes(x.shape, y.shape))


def scanned_shape(x: Array, y: Array | None, axis: int, include_initial: bool) -> list[int]:
    shape = shape_of(x, y)
    shape[parse_axis(axis, len(shape))] += int(include_initial)
    return shape


def sample_rank(arrays: Sequence[Array | None], dims: Sequence[int | None]) -> int:
    """Under vmap, the rank that the mapped function sees."""
    pairs = zip(arrays, dims, strict=False)
    return int(max([0, *(x.ndim - (dim is not None) for x, dim in pairs if x is not None)]))


def batch_first(x: Array | None, dim: int | None, size: int, rank: int) -> Array:
    """Under vmap: the axis of the batch, which may be left to broadcast, and then `rank` others."""
    if x is None:
        return None
    x = namespace_of(x).for_batch(x, size) if dim is None else x.movedim(dim, 0)
    return x[(slice(None), *(None,) * (rank + 1 - x.ndim))]
