"""Sparse matrices, generated or real, with sorted rows and no repeated entries."""

import functools
import itertools
from pathlib import Path
from typing import NamedTuple

import torch
from monofold._bench.case import Case
from torch import Tensor

from bench.cases import ONE_LONG_ROW, REPEATED

REPEATED_BYTES = 256_000_000

# A pattern is a matrix's order, and the rows and columns of its entries in any sequence.
Pattern = tuple[int, Tensor, Tensor]


def stencil(side: int, dimensions: int, *, corners: bool, generator: torch.Generator) -> Pattern:
    order = side**dimensions
    points = torch.arange(order, device=generator.device)
    grid = points.view([side] * dimensions)
    overlap = {-1: slice(None, -1), 0: slice(None), 1: slice(1, None)}
    rows, columns = [], []
    for steps in itertools.product(overlap, repeat=dimensions):
        if corners or sum(map(abs, steps)) <= 1:
            rows.append(grid[tuple(overlap[-step] for step in steps)].flatten())
            columns.append(grid[tuple(overlap[step] for step in steps)].flatten())
    return order, torch.cat(rows), torch.cat(columns)


def rmat(scale: int, draws_per_row: int, generator: torch.Generator) -> Pattern:
    """A power-law graph: each bit of an edge picks a quadrant, by odds 0.57, 0.19, 0.19, 0.05."""
    rows = torch.zeros(draws_per_row << scale, dtype=torch.int64, device=generator.device)
    columns = torch.zeros_like(rows)
    for _ in range(scale):
        draw = torch.rand(len(rows), generator=generator, device=generator.device)
        lower = draw >= 0.76
        right = (draw >= 0.95) | ((draw >= 0.57) & ~lower)
        rows = 2 * rows + lower
        columns = 2 * columns + right
    return 1 << scale, rows, columns


def band(order: int, draws_per_row: int, width: int, generator: torch.Generator) -> Pattern:
    """Columns drawn evenly from the `width` that follow the diagonal, wrapping around."""
    rows = torch.arange(order * draws_per_row, device=generator.device) // draws_per_row
    distances = torch.randint(width, rows.shape, generator=generator, device=generator.device)
    return order, rows, (rows + distances) % order


def _pattern(case: Case, generator: torch.Generator) -> Pattern:
    entries = case.entries
    match case.matrix.split():
        case ["5pt" | "27pt" as kind, *size]:
            points, dimensions = (5, 2) if kind == "5pt" else (27, 3)
            fitting = round((entries / points) ** (1 / dimensions))
            side = int(size[0].partition("^")[0]) if size else fitting
            return stencil(side, dimensions, corners=kind == "27pt", generator=generator)
        case ["rmat", *size]:
            return rmat(int(size[0]) if size else (entries // 16).bit_length() - 1, 16, generator)
        case ["uniform", "16/row"]:
            return band(entries // 16, 16, entries // 16, generator)
        case ["band", "256/row"]:
            return band(entries // 256, 256, 4096, generator)
    raise ValueError(f"no matrix is named {case.matrix!r}")


class Structure(NamedTuple):
    """Indices and offsets have 32 bits."""

    indices: Tensor
    indptr: Tensor
    columns: int


@functools.cache
def _read(path: Path, device: torch.device) -> Structure:
    import scipy.io

    matrix = scipy.io.mmread(path, spmatrix=False).tocsr()
    indices, indptr = (
        torch.from_numpy(a).int().to(device) for a in (matrix.indices, matrix.indptr)
    )
    return Structure(indices, indptr, matrix.shape[1])


def _along_diagonal(block: Structure, value_bytes: int) -> Structure:
    indices, indptr, columns = block
    count = REPEATED_BYTES // (indices.nbytes + indptr.nbytes + len(indices) * value_bytes) + 1
    copies = torch.arange(count, dtype=torch.int32, device=indices.device)[:, None]
    ends = (indptr[1:] + copies * len(indices)).flatten()
    return Structure(
        (indices + copies * columns).flatten(), torch.cat([indptr[:1], ends]), count * columns
    )


def csr_structure(case: Case, generator: torch.Generator) -> Structure:
    if case.matrix_file:
        block = _read(case.matrix_file, generator.device)
        value_bytes = getattr(torch, case.dtype).itemsize
        return _along_diagonal(block, value_bytes) if case.matrix.endswith(REPEATED) else block
    order, rows, columns = _pattern(case, generator)
    positions = torch.unique(rows * order + columns)
    row_starts = torch.arange(order + 1, device=positions.device) * order
    indptr = torch.searchsorted(positions, row_starts).int()
    return Structure((positions % order).int(), indptr, order)


def row_offsets(case: Case, generator: torch.Generator) -> Tensor:
    if case.matrix != ONE_LONG_ROW:
        return csr_structure(case, generator).indptr
    offsets = torch.arange(10**6 + 2, dtype=torch.int32, device=generator.device)
    offsets[len(offsets) // 2 :] += 10**8 - 1
    return offsets
