"""Square sparse matrices, generated on the GPU, with sorted rows and no repeated entries."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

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


MATRICES: dict[str, Callable[[torch.Generator], Pattern]] = {
    "5pt 256^2": lambda generator: stencil(256, 2, corners=False, generator=generator),
    "5pt 4096^2": lambda generator: stencil(4096, 2, corners=False, generator=generator),
    "27pt 160^3": lambda generator: stencil(160, 3, corners=True, generator=generator),
    "rmat 22": lambda generator: rmat(22, 16, generator),
    "uniform 16/row": lambda generator: band(1 << 22, 16, 1 << 22, generator),
    "band 256/row": lambda generator: band(1 << 18, 256, 4096, generator),
}


def csr_structure(name: str, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The column indices and row offsets of a named matrix, in 32 bits."""
    order, rows, columns = MATRICES[name](generator)
    positions = torch.unique(rows * order + columns)
    row_starts = torch.arange(order + 1, device=positions.device) * order
    return (positions % order).int(), torch.searchsorted(positions, row_starts).int()
