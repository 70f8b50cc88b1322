"""Data that comes in chunks."""

import os
import threading
import warnings
import weakref
from pathlib import Path
from typing import Any, Self

from monofold import _core, ops
from monofold._files import replacing

Specs = ops.Spec | tuple[ops.Spec, ...]


# A fork waits for the calls of other threads, or its child would find them half done for ever.
_LOCKS: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_forking = threading.local()


def _take_locks() -> None:
    _forking.locks = []
    # In the order in which `merge` takes them.
    for lock in sorted(filter(None, (each() for each in _LOCKS.valuerefs())), key=id):
        lock.acquire()
        _forking.locks.append(lock)


def _release_locks() -> None:
    for lock in vars(_forking).pop("locks", ()):
        lock.release()


os.register_at_fork(
    before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
)


def _announced(loaded: _core.Accumulator) -> _core.Accumulator:
    if loaded.may_differ():
        warnings.warn(
            f"this Accumulator of {loaded.op()!r} was saved in format version 1, whose arithmetic "
            "could drift or leave its range, so its results may differ from those of one call",
            stacklevel=3,
        )
    return loaded


class Accumulator:
    """Reduces or scans along axis 0 of chunks, with the bits of one call on the whole array.

    It sums up the rows from `offset` on, in a few states for each column. The first chunk fixes
    the type and the other axes. Chunks may be of any library, device and stream. `op` and `dtype`
    are as for `reduce`. A call that is refused changes nothing.

    >>> running = mf.Accumulator("sum")
    >>> running.scan([1, 2]), running.scan([3])
    (array([1, 3]), array([6]))
    >>> later = mf.Accumulator("sum", offset=3)
    >>> later.update([4, 5])
    >>> running.merge(later)
    >>> running.result()
    np.int64(15)
    """

    def __init__(self, op: Specs, offset: int = 0, *, dtype: Any = None) -> None:
        self._start(_core.Accumulator(op, offset, dtype))

    def _start(self, core: _core.Accumulator) -> None:
        self._core = core
        # Calls run without the GIL. A signal's handler may come in during one, to save the job.
        self._lock = _LOCKS[id(self)] = threading.RLock()

    @classmethod
    def _of(cls, core: _core.Accumulator) -> Self:
        made = cls.__new__(cls)
        made._start(core)
        return made

    @property
    def op(self) -> Specs:
        """The operator, or the tuple of them."""
        op: Specs = self._core.op()
        return op

    @property
    def offset(self) -> int:
        """Where its range starts."""
        with self._lock:
            return self._core.offset()

    @property
    def count(self) -> int:
        """How many rows it has taken in."""
        with self._lock:
            return self._core.count()

    def update(self, chunk: Any, *, stream: Any = None, device: Any = None) -> None:
        """Takes in the rows that follow: an array, or a tuple of as many as the operator takes."""
        with self._lock:
            self._core.update(chunk, stream, device)

    def scan(
        self,
        chunk: Any,
        *,
        exclusive: bool = False,
        out: Any = None,
        stream: Any = None,
        device: Any = None,
    ) -> Any:
        """As `update`, and returns the chunk's part of the whole scan. `offset` must be 0."""
        with self._lock:
            return self._core.scan(chunk, exclusive, out, stream, device)

    def merge(self, later: "Accumulator") -> None:
        """Takes in the range that follows this one. `later` is not changed."""
        if not isinstance(later, Accumulator):
            raise TypeError(f"later must be an Accumulator, but is of type {type(later).__name__}")
        if later is self:
            raise ValueError("later is this Accumulator itself, but must be the range after it")
        first, second = sorted((self._lock, later._lock), key=id)
        with first, second:
            self._core.merge(later._core)

    def result(self, *, like: Any = None, out: Any = None, stream: Any = None) -> Any:
        """The reduction of all the rows so far. `offset` must be 0. More chunks may follow.

        It is of the library and on the device of the array `like`, by default the last chunk's.
        An Accumulator that was loaded or unpickled has seen none, and gives NumPy's.
        """
        with self._lock:
            return self._core.result(like, out, stream)

    def copy(self) -> Self:
        """An Accumulator of the same range, which goes on by itself."""
        with self._lock:
            return self._of(self._core.copy())

    def to_bytes(self) -> bytes:
        """The saved form, which every later version reads. It waits for the GPU."""
        with self._lock:
            return self._core.save()

    @classmethod
    def from_bytes(cls, saved: bytes, op: Specs | None = None) -> Self:
        """The Accumulator that `to_bytes` saved.

        If `op` is given, it must be the saved one's. An `Operator` has to be, since no code is
        ever read from saved data.
        """
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise TypeError(f"saved must be bytes, but is of type {type(saved).__name__}")
        return cls._of(_announced(_core.Accumulator.load(bytes(saved), op)))

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes `to_bytes()` to a file. An earlier one stays whole until the new one is."""
        saved = self.to_bytes()
        with replacing(Path(file).resolve()) as opened:
            opened.write(saved)

    @classmethod
    def load(cls, file: str | os.PathLike[str], op: Specs | None = None) -> Self:
        """The Accumulator that `save` wrote. `op` is as for `from_bytes`."""
        return cls.from_bytes(Path(file).read_bytes(), op)

    def restore(self, file: str | os.PathLike[str]) -> None:
        """Becomes what `save` wrote, which must have had the same `op` and `dtype`."""
        saved = Path(file).read_bytes()
        with self._lock:
            self._core.restore(saved)
            _announced(self._core)

    __copy__ = copy

    def __getstate__(self) -> tuple[bytes, Specs]:
        return self.to_bytes(), self.op

    def __setstate__(self, state: tuple[bytes, Specs]) -> None:
        self._start(_announced(_core.Accumulator.load(*state)))

    def __repr__(self) -> str:
        return f"<Accumulator {self.op!r} of [{self.offset}, {self.offset + self.count})>"
