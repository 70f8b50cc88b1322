"""What each rank checks, whatever carries the messages; and ranks that are threads."""

import pickle
import queue
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from monofold import mpi
from monofold._distributed.ranks import Ranks

from support import definition, inputs, operators, scans
from support.checks import assert_same_bits, fetch

HANG_SECONDS = 120


@dataclass
class Rank:
    comm: Any
    rank: int
    size: int
    backend: Any

    def part(self, x, axis=0, seed=0):
        """Cuts are random. Seeds from 1 to 3 leave the first, the last or a middle rank empty."""
        length = x.shape[axis]
        cuts = np.sort(np.random.default_rng(seed).integers(0, length + 1, self.size - 1))
        if seed == 1:
            cuts[:1] = 0
        elif seed == 2:
            cuts[-1:] = length
        elif seed == 3 and self.size > 2:
            cuts[1] = cuts[0]
        return np.split(x, cuts, axis)[self.rank].copy()

    def put(self, x, axis=0, seed=0):
        return self.backend.put(self.part(x, axis, seed))

    def check(self, result, expected):
        assert_same_bits(fetch(self.backend, result), expected, f"rank {self.rank} of {self.size}")


def check_vectors(me):
    x, y = inputs.values((2, 3001))
    for seed in range(4):
        xs, ys = me.put(x, seed=seed), me.put(y, seed=seed)
        me.check(mpi.allreduce("sum", xs, comm=me.comm), definition.sum(x))
        me.check(mpi.allreduce("argmax_margin", xs, comm=me.comm), definition.argmax_margin(x))
        me.check(mpi.vecdot(xs, ys, comm=me.comm), operators.vecdot(x, y))
        for exclusive in (False, True):
            result = mpi.scan("sum", xs, comm=me.comm, exclusive=exclusive)
            me.check(result, me.part(scans.cumsum(x, exclusive=exclusive), seed=seed))


def check_axes(me):
    x = inputs.values((11, 13, 5))
    for seed, (axis, split) in enumerate([(None, 0), (0, 0), (-1, 2), ((2, 1), 1), ((0, 2), 0)]):
        options = {"axis": axis, "keepdims": seed % 2 == 0}
        total, place = mpi.allreduce(
            ("sum", "argmax"), me.put(x, split, seed), comm=me.comm, **options
        )
        me.check((total, place), (definition.sum(x, **options), definition.argmax(x, **options)))
    for seed, (axis, reverse) in enumerate([(0, False), (0, True), (1, False), (2, True)]):
        options = {"exclusive": seed > 1, "reverse": reverse}
        result = mpi.scan("sum", me.put(x, axis, seed), axis, comm=me.comm, **options)
        me.check(result, me.part(scans.cumsum(x, axis, **options), axis, seed))
    y = inputs.values(11, seed=1)
    me.check(mpi.vecdot(me.put(x), me.put(y), 0, comm=me.comm), operators.vecdot(x, y, 0))
    result = mpi.scan("linear_recurrence", (me.put(y[:, None, None]), me.put(x)), 0, comm=me.comm)
    me.check(result, me.part(scans.linear_recurrence(y[:, None, None], x, 0)))


def check_errors(me):
    """Each rank in turn is at fault, and the next call must find no message left over."""
    x = inputs.values((40, 3))
    good = me.put(x)
    for culprit in range(me.size):
        faults = [
            ({"axis": 5}, ValueError, "axis 5"),
            ({"op": "total"}, ValueError, "op must be one of"),
            ({"x": [["a"]]}, TypeError if me.size == 1 else ValueError, "str32"),
        ]
        if me.size > 1:
            faults += [
                ({"op": "max"}, ValueError, "agree on op"),
                ({"x": me.put(x.astype(np.float64))}, ValueError, "agree on the elements' type"),
                ({"x": me.put(x[:, :2])}, ValueError, rf"rank {culprit} has \(any, 2\)"),
                ({"dtype": "float64"}, ValueError, "agree on dtype"),
            ]
        for call in (mpi.allreduce, mpi.scan):
            for fault, error, words in faults:
                arguments = {"op": "sum", "x": good, "axis": 0} | (
                    fault if me.rank == culprit else {}
                )
                with pytest.raises(error, match=words):
                    call(**arguments, comm=me.comm)
        if me.size > 1:
            call = mpi.scan if me.rank == culprit else mpi.allreduce
            with pytest.raises(ValueError, match="agree on the function"):
                call("sum", good, 0, comm=me.comm)
            with pytest.raises(ValueError, match="agree on reverse"):
                mpi.scan("sum", good, 0, comm=me.comm, reverse=me.rank == culprit)
    with pytest.raises(ValueError, match="max needs an axis of length 1"):
        mpi.allreduce("max", me.put(x[:0]), 0, comm=me.comm)
    me.check(mpi.allreduce("sum", good, 0, comm=me.comm), definition.sum(x, 0))


class Thread(Ranks):
    def __init__(self, rank, size, channels):
        self.rank, self.size, self._channels = rank, size, channels
        self.sent = []  # the bytes of each message

    def _channel(self, sender, receiver):
        return self._channels.setdefault((sender, receiver), queue.SimpleQueue())

    def send(self, message, rank):
        self.sent.append(len(data := pickle.dumps(message)))
        self._channel(self.rank, rank).put(data)

    def receive(self, rank):
        return pickle.loads(self._channel(rank, self.rank).get(timeout=HANG_SECONDS))


def on_threads(size, backend, work):
    """Returns what `work` does for each rank. Every message must have been received."""
    channels = {}
    with ThreadPoolExecutor(size) as pool:
        ranks = [Rank(Thread(rank, size, channels), rank, size, backend) for rank in range(size)]
        results = list(pool.map(work, ranks))
    assert all(channel.empty() for channel in channels.values())
    return results
