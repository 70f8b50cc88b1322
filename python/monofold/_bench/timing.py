"""Wall time of back-to-back calls, with the contenders' batches interleaved."""

import gc
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

BATCH_SECONDS = 0.02

Key = TypeVar("Key")
Arrays = tuple[Any, ...]


def as_tuple(result: Any) -> Arrays:
    """Flattens nested tuples."""
    if isinstance(result, tuple | list):
        return tuple(array for part in result for array in as_tuple(part))
    return (result,)


@dataclass(frozen=True)
class Call:
    """One way to compute a case, ready to run. Only `run` and `wait` are inside the timing."""

    run: Callable[[], Any]
    outputs: Callable[[Any], Arrays] = as_tuple  # from what `run` returned
    wait: Callable[[Any], object] | None = None  # for a library that queues work on the host
    prepare_again: Callable[[], object] | None = None  # one-time work, for reporting its cost
    calls_per_run: int = 1


# Each of a contender's ways to compute a case, by name, as a function that prepares it.
Forms = Mapping[str, Callable[[], Call]]


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """A collection would add a pause to a batch, or free a graph in the midst of a capture."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Timer:
    def __init__(self, synchronize: Callable[[], object] = lambda: None) -> None:
        self._synchronize = synchronize

    def run(self, call: Call, runs: int = 1) -> tuple[float, Any]:
        """The seconds that the runs take to their end, and the last one's result."""
        run = call.run
        with no_garbage_collection():
            self._synchronize()
            start = time.perf_counter()
            # Results are dropped at once, so that a library's pool hands out the same block again.
            for _ in itertools.repeat(None, runs - 1):
                run()
            result = run()
            if call.wait:
                call.wait(result)
            self._synchronize()
            return time.perf_counter() - start, result

    def turn(self, call: Call, runs: int) -> list[float]:
        """The samples, in seconds a call, that a contender's turn gives."""
        return [self.run(call, runs)[0] / (runs * call.calls_per_run)]

    def in_turns(
        self,
        calls: Mapping[Key, Call],
        seconds: float = BATCH_SECONDS,
        turns: int = 5,
        guard: Callable[[Key], AbstractContextManager[object]] = nullcontext,
    ) -> dict[Key, list[float]]:
        """The samples of each call, from turns of about `seconds`. The calls must be warm.

        The order rotates, so that drifting clocks and a busy moment fall on all alike. Each turn
        runs inside `guard`, which may swallow a failure.
        """
        runs: dict[Key, int] = {}
        for key, call in calls.items():
            with guard(key):
                runs[key] = self._runs_to_fill(call, seconds)
        samples: dict[Key, list[float]] = {key: [] for key in runs}
        order = list(runs)
        for _ in range(turns):
            for key in order:
                with guard(key):
                    samples[key] += self.turn(calls[key], runs[key])
            order = order[1:] + order[:1]
        return samples

    def _runs_to_fill(self, call: Call, seconds: float) -> int:
        runs = 1
        while (elapsed := self.run(call, runs)[0]) < seconds / 10:
            runs *= 4
        return max(1, round(runs * seconds / elapsed))
