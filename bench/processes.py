"""Child processes that report through a pipe and are never waited on for ever."""

import contextlib
import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

__all__ = ["Child", "ChildFailed", "Connection"]


class ChildFailed(Exception):
    pass


class Child:
    """Runs `function(connection, *arguments)` in a fresh interpreter, until the block is left."""

    def __init__(self, function: Callable[..., None], *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=function, args=(theirs, *arguments), daemon=True)
        self._process.start()
        theirs.close()

    def send(self, message: object) -> None:
        # If the child is gone, `receive` says so.
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def receive(self, timeout: float) -> Any:
        try:
            if self._connection.poll(timeout):
                return self._connection.recv()
        except (EOFError, OSError):
            self._process.join(5)
            raise ChildFailed(f"the process ended with code {self._process.exitcode}") from None
        raise ChildFailed(f"no progress for {timeout:.0f} s")

    def stop(self) -> None:
        self._process.kill()
        self._process.join(30)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._connection.close()
