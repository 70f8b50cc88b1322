"""Cuts arrays so that their blocks line up, and so that each is one range of what is folded."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import dask.array as da
import numpy as np

from monofold._arrays import parts
from monofold._arrays.axes import Axes

Chunks = tuple[tuple[int, ...], ...]


def _sizes_between(cuts: set[int]) -> tuple[int, ...]:
    return tuple(end - start for start, end in itertools.pairwise(sorted(cuts | {0}))) or (0,)


def refuse_unknown_sizes() -> NoReturn:
    raise ValueError(
        "x has chunks of unknown sizes, so its elements have no known places: call its "
        "compute_chunk_sizes() first"
    )


def _is_unknown(sizes: tuple[int, ...]) -> bool:
    return math.isnan(sum(sizes))


def is_unplaced(chunks: Chunks, axes: Axes) -> bool:
    """Whether blocks that are folded together start at unknown places."""
    folded = [chunks[axis] for axis in axes]
    return any(len(sizes) > 1 for sizes in folded) and any(map(_is_unknown, folded))


def common(arrays: Sequence[Any]) -> Chunks:
    """Every cut that any of the arrays has, with no empty chunk unless the axis is empty.

    Chunks of unknown sizes stay, and are taken to line up if they are as many, as Dask takes them.
    """

    def along(axis: int, extent: int) -> tuple[int, ...]:
        whole = [each.chunks[axis] for each in arrays if parts.known_shape(each)[axis] == extent]
        if not any(map(_is_unknown, whole)):
            return _sizes_between({end for sizes in whole for end in itertools.accumulate(sizes)})
        if not all(_is_unknown(sizes) and len(sizes) == len(whole[0]) for sizes in whole):
            refuse_unknown_sizes()
        return tuple(whole[0])

    return tuple(along(*each) for each in enumerate(parts.common_shape(arrays)))


def band_axis(chunks: Chunks, axes: Axes) -> int | None:
    """The first of the axes along which a block has several elements, if a later one is cut."""
    wide = list(itertools.dropwhile(lambda axis: max(chunks[axis]) == 1, axes))
    return wide[0] if any(len(chunks[axis]) > 1 for axis in wide[1:]) else None


def into_ranges(chunks: Chunks, axes: Axes) -> Chunks:
    """Chunks of about the same size, each of which is one range of the axes in C order.

    That takes one axis that is cut anywhere, single elements before it, and no cut after it.
    """
    extents = [sum(chunks[axis]) for axis in axes]
    if 0 in extents:
        return tuple((sum(sizes),) if axis in axes else sizes for axis, sizes in enumerate(chunks))
    if band_axis(chunks, axes) is None:
        return chunks

    most = math.prod(max(chunks[axis]) for axis in axes)
    result = list(chunks)
    for place, axis in enumerate(axes):
        inner = math.prod(extents[place + 1 :])
        if inner > most:
            result[axis] = (1,) * extents[place]
        elif place > 0 and inner * extents[place] <= most:
            result[axis] = (extents[place],)
        else:
            # The first axis keeps its cuts, so that only one band of blocks is needed at a time.
            sizes = chunks[axis] if place == 0 else (extents[place],)
            result[axis] = tuple(part for size in sizes for part in _split(size, most // inner))
    return tuple(result)


def whole_rows(array: Any, axes: Axes) -> Chunks:
    """No cut along the axes. The others are cut anew, so that blocks keep about their size."""
    chunks = common([array])
    if all(len(chunks[axis]) == 1 for axis in axes):
        return chunks
    sizes = [-1 if axis in axes else "auto" for axis in range(array.ndim)]
    if any(map(_is_unknown, chunks)) or array.size == 0:
        return tuple(
            (sum(own),) if size == -1 else own for size, own in zip(sizes, chunks, strict=True)
        )
    limit = math.prod(map(max, chunks)) * array.dtype.itemsize
    return tuple(da.core.normalize_chunks(tuple(sizes), array.shape, limit, array.dtype, chunks))


def _split(size: int, most: int) -> list[int]:
    count = -(-size // most)
    return [(size + part) // count for part in range(count)]


def recut(array: Any, chunks: Chunks) -> Any:
    """An axis that is broadcast stays one element."""
    wanted = tuple(
        own if _is_unknown(own) else sizes if sum(sizes) == sum(own) else (1,)
        for sizes, own in zip(chunks, array.chunks, strict=True)
    )
    if wanted == array.chunks:
        return array
    if array.size == 0:
        # `rechunk` would give NumPy's chunks, whatever they were.
        return da.from_array(np.empty_like(array._meta, shape=array.shape), wanted)
    return array.rechunk(wanted)
