"""Each kind of kernel as a function of one f32 array, for tests of how calls are made."""

import functools

import monofold as mf
import numpy as np
import pytest

from support import definition, exponentials, inputs, scans, segments, sparse, top_k
from support.checks import assert_same_bits, definition_of, fetch

# Functions of a narrow matrix, whose columns are split over blocks.
ON_COLUMNS = {
    "column_sum": (mf.sum, definition.sum),
    "column_cumsum": (mf.cumsum, scans.cumsum),
    "column_softmax": (mf.softmax, exponentials.softmax),
    "column_top_k": (functools.partial(mf.top_k, k=20), functools.partial(top_k.top_k, k=20)),
}
NAMES = ("sum", "argmax", "argmax_margin", "cumsum", "spmv", "segment_cumsum", *ON_COLUMNS)
every_job = pytest.mark.parametrize("name", NAMES)


def map_parts(function, result):
    """Applies a function to a result, or to each array of a result that has several."""
    return tuple(map(function, result)) if isinstance(result, tuple) else function(result)


@functools.lru_cache(maxsize=8)
def vector(length, seed):
    return inputs.values(length, seed=seed)


class Job:
    def __init__(self, name, backend, length=None):
        self.name, self.backend, self.length = name, backend, length or backend.large
        self.results = {}
        if name == "spmv":
            # The long row is split over blocks, which needs scratch.
            lengths = [*range(40), min(self.length // 2, 300_000), *range(40)]
            matrix = sparse.with_row_lengths(lengths, self.length)
            self.run = functools.partial(mf.spmv, matrix.on(backend))
            self.define = functools.partial(sparse.product, matrix)
        elif name == "segment_cumsum":
            short = range(min(40, self.length // 20))
            host = segments.HostSegments([*short, self.length - sum(short)])
            self.run = functools.partial(mf.segment_scan, "sum", segments=host.on(backend))
            self.define = functools.partial(segments.each_element, "cumsum", segments=host)
        elif name in ON_COLUMNS:
            self.length = (self.length // 3, 3)
            self.run, self.define = (functools.partial(f, axis=0) for f in ON_COLUMNS[name])
        else:
            self.run, self.define = getattr(mf, name), definition_of(name)

    def values(self, seed):
        return vector(self.length, seed)

    def input(self, seed=0):
        return self.backend.put(self.values(seed))

    def expected(self, seed):
        if seed not in self.results:
            self.results[seed] = self.define(self.values(seed))
        return self.results[seed]

    def blank(self):
        """Values of the result's type and shape that no call gives."""
        return map_parts(lambda part: np.full_like(part, -77), self.expected(0))

    def new_out(self):
        return map_parts(self.backend.put, self.blank())

    def check(self, result, seed=0):
        assert_same_bits(fetch(self.backend, result), self.expected(seed), f"{self.name}, {seed=}")
