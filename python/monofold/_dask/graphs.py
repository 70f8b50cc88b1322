"""Task graphs. Blocks are summed up apart, and then their summaries merge.

For a reduction they merge in a tree. For a scan they merge along a chain, several blocks a step.
Given a tree, Dask would load blocks in any order, and each would wait in memory for all before it.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from monofold._arrays import parts
from monofold._arrays.axes import Axes
from monofold._arrays.dtypes import numpy_dtype
from monofold._dask import bands
from monofold._dask import chunks as cutting
from monofold._dask.chunks import Chunks
from monofold._distributed.jobs import Reduction, Rows, Scan

# How many blocks' summaries a task merges.
TREE_FAN_IN = 16
CHAIN_STEP = 8

Index = tuple[int, ...]


def _leaf(result: Any, place: int) -> Any:
    return parts.leaves(result)[place]


def _meta(array: Any, rank: int, dtype: str | None = None) -> Any:
    """An empty array of the chunks' library. Dask's way is a cast, which can warn."""
    return np.empty_like(array._meta, dtype and numpy_dtype(dtype), shape=(0,) * rank)


class _Graph:
    def __init__(self, label: str, job: Any, arrays: Sequence[Any], chunks: Chunks) -> None:
        self.job, self.chunks = job, chunks
        self._arrays = [cutting.recut(array, chunks) for array in arrays]
        self._label, self._token = label, tokenize(job, *self._arrays)
        self._name = f"{label}-{self._token}"
        self._tasks: dict[Any, Any] = {}

    def lines(self, axes: Axes) -> Iterator[list[Index]]:
        """The blocks that are folded together, in C order."""
        ranges = [range(len(sizes)) for sizes in self.chunks]
        starts = ([0] if axis in axes else each for axis, each in enumerate(ranges))
        for start in itertools.product(*starts):
            line = (each if axis in axes else [start[axis]] for axis, each in enumerate(ranges))
            yield list(itertools.product(*line))

    def blocks(self, index: Index) -> list[Any]:
        def block(array: Any) -> Any:
            own = (min(at, count - 1) for at, count in zip(index, array.numblocks, strict=True))
            return TaskRef((array.name, *own))

        return [block(array) for array in self._arrays]

    def step(self, step: str, index: Index, *call: Any) -> Any:
        key = (f"{self._label}-{step}-{self._token}", *index)
        self._tasks[key] = Task(key, *call)
        return TaskRef(key)

    def output(self, index: Index, *call: Any) -> None:
        key = (self._name, *index)
        self._tasks[key] = Task(key, *call)

    def results(self, form: Any, chunks: Chunks) -> Any:
        """Lazy arrays, in the place of each array of `form` and of its type."""
        graph = HighLevelGraph.from_collections(self._name, self._tasks, self._arrays)
        indices = list(itertools.product(*(range(len(sizes)) for sizes in chunks)))
        places = itertools.count()

        def lazy(name: str, graph: Any, dtype: Any) -> Any:
            return da.Array(graph, name, chunks, meta=_meta(self._arrays[0], len(chunks), dtype))

        def member(array: Any) -> Any:
            place = next(places)
            name = f"{self._label}-part-{place}-{self._token}"
            layer = {
                (name, *index): Task((name, *index), _leaf, TaskRef((self._name, *index)), place)
                for index in indices
            }
            needs = {**graph.dependencies, name: {self._name}}
            return lazy(name, HighLevelGraph({**graph.layers, name: layer}, needs), array.dtype)

        if isinstance(form, tuple):
            return parts.map_leaves(member, form)
        return lazy(self._name, graph, form.dtype)


def _summaries(graph: _Graph, line: list[Index], axes: Axes) -> list[Any]:
    lengths = (math.prod(graph.chunks[axis][index[axis]] for axis in axes) for index in line)
    return [
        graph.step("summary", index, graph.job.summarize, offset, *graph.blocks(index))
        for index, offset in zip(line, itertools.accumulate(lengths, initial=0), strict=False)
    ]


def _band_summaries(graph: _Graph, line: list[Index], axes: Axes, along: int) -> list[Any]:
    assert isinstance(graph.job, Reduction)
    summaries, offset = [], 0
    for _, group in itertools.groupby(line, lambda index: index[: along + 1]):
        indices = list(group)
        band = bands.Band.at(indices[0], graph.chunks, axes, along)
        tiles = (List(*graph.blocks(index)) for index in indices)
        call = graph.job.summarize_band, offset, band, *tiles
        summaries.append(graph.step("band", indices[0], *call))
        offset += math.prod(band.shape[axis] for axis in axes)
    return summaries


def _prefixes(graph: _Graph, line: list[Index], axis: int) -> Iterator[Any]:
    """For each block, the summaries that cover the line up to its end."""
    chain: list[Any] = []
    group: list[Any] = []
    for index, summary in zip(line, _summaries(graph, line, (axis,)), strict=True):
        group.append(summary)
        if len(group) == CHAIN_STEP:
            # Were these two tasks one, `dask.order` would follow the chain to its end before it
            # let any block be scanned and dropped.
            link = graph.step("group", index, graph.job.merge, *group)
            chain = [graph.step("chain", index, graph.job.merge, *chain, link) if chain else link]
            group = []
        yield List(*chain, *group)


def reduction(
    label: str,
    job: Any,
    arrays: Sequence[Any],
    chunks: Chunks,
    axes: Axes,
    form: Any,
    band_axis: int | None = None,
) -> Any:
    """With a `band_axis`, a task sums up a band of blocks, and otherwise one block."""
    graph = _Graph(label, job, arrays, chunks)
    shape = parts.leaves(form)[0].shape
    left = [axis for axis in range(len(chunks)) if len(shape) == len(chunks) or axis not in axes]
    like = _meta(arrays[0], 1)
    for line in graph.lines(axes):
        index = tuple(line[0][axis] for axis in left)
        if len(line) == 1:
            graph.output(index, job.alone, *graph.blocks(line[0]))
            continue
        if band_axis is None:
            nodes = _summaries(graph, line, axes)
        else:
            nodes = _band_summaries(graph, line, axes, band_axis)
        while (count := len(nodes)) > TREE_FAN_IN:
            nodes = [
                graph.step("merge", (count, at, *index), job.merge, *nodes[at : at + TREE_FAN_IN])
                for at in range(0, count, TREE_FAN_IN)
            ]
        graph.output(index, job.finish, like, *nodes)
    pairs = zip(left, shape, strict=True)
    return graph.results(form, tuple((n,) if axis in axes else chunks[axis] for axis, n in pairs))


def scan(label: str, job: Scan, arrays: Sequence[Any], form: Any) -> Any:
    chunks = cutting.common(arrays)
    graph = _Graph(label, job, arrays, chunks)
    for line in graph.lines((job.axis,)):
        if job.reverse:
            line.reverse()
        graph.output(line[0], job.alone if len(line) == 1 else job.start, *graph.blocks(line[0]))
        for index, earlier in zip(line[1:], _prefixes(graph, line[:-1], job.axis), strict=True):
            graph.output(index, job.resume, index == line[-1], earlier, *graph.blocks(index))
    sizes = list(chunks[job.axis])
    sizes[0 if job.reverse else -1] += job.include_initial
    return graph.results(form, (*chunks[: job.axis], tuple(sizes), *chunks[job.axis + 1 :]))


def rows(label: str, job: Rows, arrays: Sequence[Any], form: Any) -> Any:
    chunks = cutting.whole_rows(arrays[0], job.axes)
    shape = parts.leaves(form)[0].shape
    if len(shape) < len(chunks) or any(shape[axis] != sum(chunks[axis]) for axis in job.axes):
        return reduction(label, job, arrays, chunks, job.axes, form)
    graph = _Graph(label, job, arrays, chunks)
    for (index,) in graph.lines(()):
        graph.output(index, job.alone, *graph.blocks(index))
    return graph.results(form, graph.chunks)
