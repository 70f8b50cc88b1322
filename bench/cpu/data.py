"""Seeded inputs, in memory that NumPy has allocated and that every contender reads in place."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from bench import matrices
from bench.cpu.cases import Case

Tensors = tuple[Tensor, ...]
ROOF_ELEMENTS = 1 << 25


def empty(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(memory).view(dtype).view(shape)


def copied(x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return empty(tuple(x.shape), dtype or x.dtype).copy_(x)


@functools.cache
def _normal_values(count: int) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).standard_normal(count, np.float32))


def random(shape: tuple[int, ...], dtype: str = "float32") -> Tensor:
    count = math.prod(shape)
    values = _normal_values(1 << count.bit_length())[:count].view(shape)
    return copied(values * 2**24 if dtype == "int32" else values, getattr(torch, dtype))


@functools.cache
def roof_arrays(shrink: int) -> Tensors:
    x = random((ROOF_ELEMENTS // shrink,))
    return x, copied(x)


@functools.lru_cache(maxsize=1)
def _structure(name: str, shrink: int) -> tuple[Tensor, Tensor]:
    """Indices and offsets, for about 2^24 / shrink entries."""
    generator = torch.Generator().manual_seed(0)
    entries = (1 << 24) // shrink
    if name in ("5pt", "27pt"):
        points, dimensions = (5, 2) if name == "5pt" else (27, 3)
        side = round((entries / points) ** (1 / dimensions))
        pattern = matrices.stencil(side, dimensions, corners=name == "27pt", generator=generator)
    elif name == "rmat":
        pattern = matrices.rmat((entries // 16).bit_length() - 1, 16, generator)
    elif name == "uniform 16/row":
        pattern = matrices.band(entries // 16, 16, entries // 16, generator)
    else:
        pattern = matrices.band(entries // 256, 256, 4096, generator)
    order, rows, columns = pattern
    positions = np.sort((rows * order + columns).numpy())
    positions = positions[np.diff(positions, prepend=-1) != 0]
    offsets = np.searchsorted(positions, np.arange(order + 1) * order)
    indices = torch.from_numpy((positions % order).astype(np.int32))
    return indices, torch.from_numpy(offsets.astype(np.int32))


def inputs_of(case: Case, shrink: int) -> Tensors:
    if case.matrix:
        indices, offsets = _structure(case.matrix, shrink)
        values = random((len(indices),), case.dtype)
        if case.operator == "segment_sum":
            return values, offsets
        return values, indices, offsets, random((len(offsets) - 1,), case.dtype)
    x = random(case.shape, case.dtype)
    return (copied(x.flip(0).sigmoid()), x) if case.operator == "linear_recurrence" else (x,)
