"""The processes that make a call together, and the messages between them."""

import abc
import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Ranks(abc.ABC):
    """Messages between two ranks arrive in order."""

    rank: int
    size: int

    @abc.abstractmethod
    def send(self, message: object, rank: int) -> None: ...

    @abc.abstractmethod
    def receive(self, rank: int) -> Any: ...


@functools.cache
def _private_key() -> int:
    from mpi4py import MPI

    key: int = MPI.Comm.Create_keyval(delete_fn=lambda comm, key, private: private.Free())
    return key


class _Mpi(Ranks):
    def __init__(self, comm: Any) -> None:
        from mpi4py.util import pkl5

        # On a duplicate, no receive of the caller's can match a message of ours.
        if (private := comm.Get_attr(_private_key())) is None:
            comm.Set_attr(_private_key(), private := comm.Dup())
        # The plain one stops at 2 GiB a message.
        self._comm = pkl5.Intracomm(private)
        self.rank, self.size = comm.Get_rank(), comm.Get_size()

    def send(self, message: object, rank: int) -> None:
        self._comm.send(message, rank)

    def receive(self, rank: int) -> Any:
        return self._comm.recv(source=rank)


class _Torch(Ranks):
    """A group has no duplicate, so a tag keeps our messages from the caller's."""

    _TAG = 0x6D6F6E6F

    def __init__(self, distributed: Any, group: Any) -> None:
        self._distributed, self._group = distributed, group
        self.rank, self.size = distributed.get_rank(group), distributed.get_world_size(group)
        self._device = distributed.distributed_c10d._get_object_coll_device(group)

    def _in_world(self, rank: int) -> Any:
        return self._distributed.get_global_rank(self._group, rank)

    def send(self, message: object, rank: int) -> None:
        torch, pickled = sys.modules["torch"], bytearray(pickle.dumps(message))
        length = torch.tensor([len(pickled)], device=self._device)
        for part in length, torch.frombuffer(pickled, dtype=torch.uint8).to(self._device):
            self._distributed.send(part, self._in_world(rank), self._group, self._TAG)

    def receive(self, rank: int) -> Any:
        torch = sys.modules["torch"]

        def part(length: int, dtype: Any) -> Any:
            tensor = torch.empty(length, dtype=dtype, device=self._device)
            self._distributed.recv(tensor, self._in_world(rank), self._group, self._TAG)
            return tensor.cpu()

        return pickle.loads(part(int(part(1, torch.int64)), torch.uint8).numpy())


def ranks_of(comm: Any) -> Ranks:
    if isinstance(comm, Ranks):
        return comm
    if (mpi := sys.modules.get("mpi4py.MPI")) and isinstance(comm, mpi.Intracomm):
        if not comm:
            raise ValueError("comm is null: it was freed, or this process is not in it")
        return _Mpi(comm)
    distributed = sys.modules.get("torch.distributed")
    if distributed and isinstance(comm, getattr(distributed, "ProcessGroup", ())):
        return _Torch(distributed, comm)
    raise TypeError(
        "comm must be an mpi4py intracommunicator or a torch.distributed group that this process "
        f"is in, but is {comm!r}"
    )


class _Failure(NamedTuple):
    """Travels in the place of a value. An exception itself might not pickle."""

    rank: int
    kind: type[Exception]
    message: str


_KINDS = (MemoryError, TypeError, ValueError)


class Collective:
    """One call. A rank whose work fails goes on passing messages, so that none waits for ever."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        # This rank's first, if it has one.
        self._error: Exception | None = None
        self._failure: _Failure | None = None

    def is_last(self, reverse: bool) -> bool:
        return self._ranks.rank == (0 if reverse else self._ranks.size - 1)

    def attempt(self, work: Callable[..., Any], *values: Any) -> Any:
        """The work's result, or else the first failure: among the values, or its own."""
        for value in values:
            if isinstance(value, _Failure):
                return value
        try:
            return work(*values)
        except Exception as error:
            kind = next((each for each in _KINDS if isinstance(error, each)), RuntimeError)
            if self._failure is None:
                self._error = error
                self._failure = _Failure(self._ranks.rank, kind, str(error) or type(error).__name__)
            return self._failure

    def check(self, value: Any) -> Any:
        """Raises if the value, which every rank must have got, is a failure."""
        if not isinstance(value, _Failure):
            return value
        raise self._error or value.kind(f"on rank {value.rank}: {value.message}")

    def sweep(
        self,
        own: Any,
        merge: Callable[[Any, Any], Any],
        *,
        needs_before: bool = False,
        needs_total: bool = False,
        reverse: bool = False,
    ) -> tuple[Any, Any]:
        """The merged values of the ranks before this one, and of all, up and down a binomial tree.

        Either is None unless it is needed, and so is the former on the first rank.
        """
        ranks = self._ranks

        def mirrored(place: int) -> int:
            return ranks.size - 1 - place if reverse else place

        place, step, children = mirrored(ranks.rank), 1, []
        while place & step == 0 and place + step < ranks.size:
            child = mirrored(place + step)
            children.append((child, own if needs_before else None))
            own = self.attempt(merge, own, ranks.receive(child))
            step *= 2

        before, total = None, own if needs_total else None
        if place > 0:
            parent = mirrored(place & (place - 1))
            ranks.send(own, parent)
            before, total = ranks.receive(parent)
        for child, between in reversed(children):
            theirs = between if before is None else self.attempt(merge, before, between)
            ranks.send((theirs, total), child)
        return before, total

    def finish(self, result: Any) -> Any:
        """Returns each rank's own result if no rank has failed."""
        self.check(self.sweep(self._failure, lambda earlier, later: None, needs_total=True)[1])
        return result
