"""What monofold needs from an array library."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from monofold import _core

ON_CPU = -1
DEFAULT_STREAM = 0

Shape = tuple[int, ...]


class Library(ABC):
    """In each method, `name` is that of the argument, for messages."""

    unsigned_sum = "uint64"

    @abstractmethod
    def gpu_of(self, name: str, array: Any) -> int:
        """The ordinal of the array's GPU, or ON_CPU."""

    @abstractmethod
    def read(self, name: str, array: Any, stream: int) -> _core.Array:
        """A view of the array, which is ready for work on the stream."""

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: str, stream: int) -> tuple[Any, _core.Array]:
        """A new array on the same device, and a view of it."""

    def write(self, name: str, array: Any, stream: int) -> _core.Array:
        """A view of an array that the caller wants written."""
        return self.read(name, array, stream)

    def current_stream(self, like: Any, gpu: int) -> int:
        return DEFAULT_STREAM

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        """Makes a stream that the caller named current, so that `empty` allocates for it."""
        return nullcontext()

    def check_no_gradient(self, name: str, array: Any) -> None:  # noqa: B027
        """Raises if a result computed from the array would be expected to carry a gradient."""

    def deliver(self, result: Any, inputs: object) -> Any:
        """What the caller gets for an array from `empty`, once the work on it is under way."""
        return result
