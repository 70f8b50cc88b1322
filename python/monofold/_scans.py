"""Scans."""

from typing import Any

from monofold import _core


def cumsum(
    x: Any, axis: int | None = None, *, dtype: Any = None, out: Any = None, stream: Any = None
) -> Any:
    """The running sums of a vector: element i has the bits of `sum(x[: i + 1])`.

    Types are as for `sum`. `out` may be `x` itself.

    >>> cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return _core.cumsum(x, axis, dtype, out, stream)


class Accumulator:
    """Scans a vector that arrives in chunks, with the bits of one call on the whole of it.

    The first chunk fixes the type and the device. Chunks may come on different streams.

    >>> running = Accumulator("sum")
    >>> running.scan([1, 2]), running.scan([3])
    (array([1, 3]), array([6]))
    """

    def __init__(self, op: str, *, dtype: Any = None) -> None:
        if not isinstance(op, str):
            raise TypeError(f"op must be the name of an operator, but is {op!r}")
        self._accumulator = _core.Accumulator(op, dtype)

    @property
    def count(self) -> int:
        """How many elements have been scanned."""
        return self._accumulator.count()

    def scan(self, chunk: Any, *, out: Any = None, stream: Any = None) -> Any:
        """The chunk's part of the whole scan. If this raises, the chunk has not been counted."""
        return self._accumulator.scan(chunk, out, stream)
