"""What a call needs from an array library that is handled in Python."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from monofold._arrays.adapter import Adapter

ON_CPU = -1
DEFAULT_STREAM = 0

Shape = tuple[int, ...]


class Library(ABC):
    """In each method, `name` is that of the argument, for messages."""

    is_mutable = True
    # Whether `adapter` is worth a call.
    has_adapter = False
    # Tells whether the library's own indices are int32, if they ever are.
    narrows_indices: Callable[[], bool] | None = None

    def adapter(self, array: Any) -> Adapter | None:
        """What takes over a call on this array, if anything does. The library keeps it alive."""
        return None

    @abstractmethod
    def gpu_of(self, name: str, array: Any) -> int:
        """The ordinal of the array's GPU, or ON_CPU."""

    @abstractmethod
    def export(self, name: str, array: Any, stream: int) -> object:
        """A DLPack capsule, or (address, dtype, shape, strides in bytes), for use on the stream."""

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        """A new array on the same device."""

    def check_mutable(self, name: str) -> None:
        if not self.is_mutable:
            raise TypeError(f"{name} is a {type(self).__name__} array, which is immutable")

    def current_stream(self, like: Any, gpu: int) -> int:
        return DEFAULT_STREAM

    def inside(self, stream: int, gpu: int) -> AbstractContextManager[Any]:
        """Makes a stream that the caller named current, so that `empty` allocates for it."""
        return nullcontext()

    def deliver(self, result: Any, stream: int) -> Any:
        """What the caller gets for an array from `empty`, once the work on it is under way."""
        return result
