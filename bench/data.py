"""Seeded random inputs, on the device of the generator."""

import math
from collections.abc import Callable

import numpy as np
import torch
from monofold._bench.case import Case
from torch import Tensor

from bench.matrices import csr_structure, row_offsets

Tensors = tuple[Tensor, ...]
MakeInputs = Callable[[Case, torch.Generator], Tensors]

VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    ".T": lambda x: x.T,
    "[::2]": lambda x: x[::2],
    "[:, ::2]": lambda x: x[:, ::2],
    "[:, :100]": lambda x: x[:, :100],
    "[1:-1, 1:-1]": lambda x: x[1:-1, 1:-1],
    "[..., ::2]": lambda x: x[..., ::2],
    "[..., 1:-1]": lambda x: x[..., 1:-1],
    " Fortran": lambda x: x.view(x.shape[::-1]).permute(*reversed(range(x.ndim))),
    " channels-last": lambda x: x.view(len(x), *x.shape[2:], -1).movedim(-1, 1),
}


def new_generator(seed: int = 0) -> torch.Generator:
    return torch.Generator("cuda").manual_seed(seed)


def empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """On the CPU it is NumPy's memory, which has huge pages where PyTorch's has none."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    memory = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    return torch.from_numpy(memory).view(dtype).view(shape)


def _empty(case: Case, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return empty(shape, getattr(torch, case.dtype), generator.device)


def uniform(case: Case, generator: torch.Generator) -> Tensors:
    x = _empty(case, case.shape, generator)
    if x.is_complex() or x.dtype == torch.float16:  # whose sums of one sign would overflow
        return (x.normal_(generator=generator),)
    if x.is_floating_point():
        # NumPy adds in a loop, which would drift far on values of one sign.
        return (x.uniform_(0 if x.is_cuda else -1, 1, generator=generator),)
    if not x.dtype.is_signed:
        return (x.random_(generator=generator),)
    return (x.random_(-100, 101, generator=generator),)


def normal(case: Case, generator: torch.Generator) -> Tensors:
    """Integers are spread evenly, from 0 to their type's largest."""
    x = _empty(case, case.shape, generator)
    is_inexact = x.is_floating_point() or x.is_complex()
    return ((x.normal_ if is_inexact else x.random_)(generator=generator),)


def two_normal(case: Case, generator: torch.Generator) -> Tensors:
    return normal(case, generator) + normal(case, generator)


def with_gaps(case: Case, generator: torch.Generator) -> Tensors:
    """One element in 16 is NaN."""
    (x,) = normal(case, generator)
    return (x.masked_fill_(torch.empty_like(x).uniform_(generator=generator) < 1 / 16, torch.nan),)


def _folded_length(case: Case, x: Tensor) -> int:
    shape = VIEWS[case.view](x).shape
    return int(np.prod(shape if case.axis is None else np.take(shape, case.axis)))


def rare_ones(case: Case, generator: torch.Generator) -> Tensors:
    """Most sequences are all zeros, and must be read to their end."""
    x = _empty(case, case.shape, generator)
    chances = torch.rand(case.shape, generator=generator, device=generator.device)
    return (x.copy_(chances < 0.25 / _folded_length(case, x)),)


def factors(case: Case, generator: torch.Generator) -> Tensors:
    """So near 1 that their products stay in range. Odd integers wrap, but never to 0."""
    (x,) = normal(case, generator)
    if not (x.is_floating_point() or x.is_complex()):
        return (x.bitwise_or_(1),)
    logarithms = x.to(torch.promote_types(x.dtype, torch.float32))
    return (x.copy_(logarithms.mul_(0.5 / math.sqrt(_folded_length(case, x))).exp_()),)


def magnitudes(case: Case, generator: torch.Generator) -> Tensors:
    """Values that are never negative, on which cuBLAS's isamax is an argmax."""
    return (normal(case, generator)[0].abs_(),)


def ascending(case: Case, generator: torch.Generator) -> Tensors:
    """Each element beats all before it in its row: the worst order for a running threshold."""
    row = torch.arange(case.shape[-1], device=generator.device)
    return (_empty(case, case.shape, generator).copy_(row),)


def decays_and_inputs(case: Case, generator: torch.Generator) -> Tensors:
    decays = _empty(case, case.shape, generator).uniform_(0.9, 1, generator=generator)
    return decays, *normal(case, generator)


def matrix_and_vector(case: Case, generator: torch.Generator) -> Tensors:
    """data, indices, indptr and x."""
    indices, indptr, columns = csr_structure(case, generator)
    data = _empty(case, (len(indices),), generator).normal_(generator=generator)
    x = _empty(case, (columns, *case.shape), generator).normal_(generator=generator)
    return data, indices, indptr, x


def values_and_offsets(case: Case, generator: torch.Generator) -> Tensors:
    offsets = row_offsets(case, generator)
    shape = (int(offsets[-1]), *case.shape)
    return _empty(case, shape, generator).normal_(generator=generator), offsets


def values_and_fresh_ids(case: Case, generator: torch.Generator) -> Tensors:
    """The id of rank k has a chance in proportion to `k ** -zipf`."""
    size, zipf, device = case.keywords()["size"], case.keywords().get("zipf", 0), generator.device
    bounds = (torch.arange(1, size + 1, dtype=torch.float64, device=device) ** -zipf).cumsum(0)
    draws = torch.rand(case.shape[0], dtype=torch.float64, generator=generator, device=device)
    ranks = torch.searchsorted(bounds, draws * bounds[-1])
    return *normal(case, generator), torch.randperm(size, generator=generator, device=device)[ranks]


def values_and_ids(case: Case, generator: torch.Generator) -> Tensors:
    """The same segments, with their elements shuffled."""
    values, offsets = values_and_offsets(case, generator)
    ids = torch.repeat_interleave(offsets.diff())
    return values, ids[torch.randperm(len(ids), generator=generator, device=generator.device)]
