"""Sequences that arrive in chunks."""

from typing import Any

from monofold import _core, ops


class Accumulator:
    """Scans a vector that arrives in chunks, with the bits of one call on the whole of it.

    The first chunk fixes the type and the device. Chunks may come on different streams.

    >>> running = Accumulator("sum")
    >>> running.scan([1, 2]), running.scan([3])
    (array([1, 3]), array([6]))
    """

    def __init__(self, op: ops.Spec, *, dtype: Any = None) -> None:
        self._accumulator = _core.Accumulator(op, dtype)

    @property
    def count(self) -> int:
        """How many elements have been scanned."""
        return self._accumulator.count()

    def scan(self, chunk: Any, *, out: Any = None, stream: Any = None) -> Any:
        """The chunk's part of the whole scan. If this raises, the chunk has not been counted."""
        return self._accumulator.scan(chunk, out, stream)
