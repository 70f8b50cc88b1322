"""A band: blocks side by side that are one range in C order together, though none is by itself.

A task reads it through one small buffer, where `rechunk` would copy it twice into new memory.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import dask
import numpy as np
from dask.array.core import slices_from_chunks
from dask.utils import parse_bytes

from monofold._arrays import parts
from monofold._arrays.axes import Axes
from monofold._dask.chunks import Chunks, band_axis

# One worker holds a whole band, so it may be only so many of the chunks that Dask aims at.
MOST_CHUNK_SIZES = 4
# The buffer stays in the second-level cache.
SLAB_BYTES = 1 << 19


def choose_axis(arrays: Sequence[Any], chunks: Chunks, axes: Axes) -> int | None:
    """The axis along which bands follow each other, or None where they do not suit."""
    along = band_axis(chunks, axes)
    # On a GPU, large copies are cheaper than many small ones.
    if along is None or any(type(array._meta) is not np.ndarray for array in arrays):
        return None
    largest = tuple(sizes.index(max(sizes)) for sizes in chunks)
    elements = math.prod(Band.at(largest, chunks, axes, along).shape)
    most = MOST_CHUNK_SIZES * parse_bytes(dask.config.get("array.chunk-size"))
    return along if 0 < elements * sum(array.itemsize for array in arrays) <= most else None


@dataclass(frozen=True)
class Band:
    chunks: Chunks
    along: int  # the axis that slabs are cut from, which has one chunk

    @classmethod
    def at(cls, index: tuple[int, ...], chunks: Chunks, axes: Axes, along: int) -> Self:
        """The band of the block with that index, in an array with those chunks."""
        own = (
            sizes if axis > along and axis in axes else (sizes[index[axis]],)
            for axis, sizes in enumerate(chunks)
        )
        return cls(tuple(own), along)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(sum, self.chunks))

    def slabs(self, tiles: Sequence[Sequence[Any]]) -> Iterator[list[Any]]:
        """Each tile has a block of each array. A slab lasts until the next is asked for."""
        shapes = itertools.product(*self.chunks)
        arrays = list(zip(*map(_broadcast_tile, tiles, shapes), strict=True))
        dtypes = [np.result_type(*{block.dtype for block in blocks}) for blocks in arrays]
        length = self.shape[self.along]
        size = math.prod(self.shape) * sum(dtype.itemsize for dtype in dtypes)
        step = min(max(SLAB_BYTES * length // size, 1), length)
        shape = (*self.shape[: self.along], step, *self.shape[self.along + 1 :])
        buffers = [np.empty(shape, dtype) for dtype in dtypes]
        places = slices_from_chunks(self.chunks)
        before = (slice(None),) * self.along
        for start in range(0, length, step):
            slabs = [buffer[(*before, slice(length - start))] for buffer in buffers]
            part = (*before, slice(start, start + step))
            for slab, blocks in zip(slabs, arrays, strict=True):
                for place, block in zip(places, blocks, strict=True):
                    slab[place] = block[part]
            yield slabs


def _broadcast_tile(blocks: Sequence[Any], declared: tuple[int, ...]) -> list[Any]:
    # A copy would drop the mask.
    if any(isinstance(block, np.ma.MaskedArray) for block in blocks):
        raise TypeError("x has a block of type MaskedArray: fill it first")
    if (shape := parts.common_shape(blocks)) != declared:
        raise ValueError(f"x has a block of shape {shape}, but its chunks say {declared}")
    return [parts.broadcast(block, shape) for block in blocks]
