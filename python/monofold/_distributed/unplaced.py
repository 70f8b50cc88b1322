"""Reductions of blocks whose lengths are unknown, as after a mask. They suit only operators to
which neither order nor position matters: each block is reduced, and then those results are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monofold import _core
from monofold._arrays import parts
from monofold._distributed.jobs import Reduction

# What folds an operator's results, if it does not do so itself.
_OF_RESULTS = {"nansum": "sum", "vecdot": "sum", "vector_norm": "max"}


@dataclass(frozen=True)
class Unplaced(Reduction):
    """A summary is a block's results with the axes kept, or if the block is empty that itself."""

    def summarize(self, offset: int, *blocks: Any) -> Any:
        if any(parts.common_shape(blocks)[axis] == 0 for axis in self.axes):
            return list(blocks)
        x = parts.as_x(blocks)
        return _core.reduce(x, self.op, self.dtype, self.axes, True, None, None, None)

    def merge(self, *summaries: Any) -> Any:
        results = [each for each in summaries if not isinstance(each, list)]
        if not results:
            return summaries[0]
        members = zip(parts.members(self.op), *map(parts.members, results), strict=True)
        merged = tuple(_fold(op, np.stack(own)) for op, *own in members)
        return merged if isinstance(self.op, tuple) else merged[0]

    def finish(self, like: Any, *summaries: Any) -> Any:
        if isinstance(merged := self.merge(*summaries), list):
            return self.alone(*merged)
        return merged if self.keepdims else parts.map_leaves(lambda y: y.squeeze(self.axes), merged)


def _fold(op: Any, results: Any) -> Any:
    name = getattr(op, "name", op)
    name = "min" if getattr(op, "parameter", None) == -np.inf else _OF_RESULTS.get(name, name)
    dtype = results.dtype if name in ("sum", "prod") else None
    return _core.reduce(results, name, dtype, 0, False, None, None, None)
