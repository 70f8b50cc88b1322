"""PyTorch's `segment_reduce` and its products of CSR matrices, as calls of monofold's."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from monofold import _scatter, _segments
from monofold._gradients.arithmetic import number, times, widened
from monofold._segments import Segments
from monofold._sparse import CsrMatrix, spmv
from monofold.torch._arguments import (
    FLOATS,
    broadcasts_to,
    check,
    check_not_jit_traced,
    into,
    require,
)
from monofold.torch._scatters import better, wants_gradient, with_gradient_of

# For each sparse tensor: a copy of its indices and offsets, and the matrix that has its plan.
_PLANNED = WeakIdKeyDictionary()


def _is_capturing(x: Tensor) -> bool:
    is_traced = torch.compiler.is_dynamo_compiling()
    return x.is_cuda and not is_traced and bool(torch.cuda.is_current_stream_capturing())


def _segments_of(data: Tensor, lengths: Any, offsets: Any, axis: int) -> Segments:
    """Of the first `axis + 1` axes, taken as one."""
    given = offsets if lengths is None else lengths
    check(given, None, (torch.int32, torch.int64))
    require(given.ndim == axis + 1 <= data.ndim, "axis is not the last of lengths")
    require(given.shape[:axis] == data.shape[:axis], "lengths has another shape")
    options: Any = {"size": math.prod(data.shape[: axis + 1]), "validate": not _is_capturing(data)}
    if axis == 0 and lengths is None:
        return Segments.from_offsets(offsets, **options)
    lengths = offsets.diff() if lengths is None else lengths
    if axis > 0 and options["validate"]:
        require((lengths.sum(-1) == data.shape[axis]).all(), "the segments leave elements out")
    return Segments.from_lengths(lengths.reshape(-1), **options)


def _product_from(initial: Any, x: Tensor, segments: Segments) -> Tensor:
    """`initial` is each segment's first factor, since the others' product may be out of range."""
    count, wide = segments.num_segments, widened(x)
    numbers = torch.arange(count, device=x.device)
    ids = torch.cat([numbers, numbers.repeat_interleave(segments.lengths, output_size=x.shape[0])])
    factors = torch.cat([number(initial, wide).expand(count, *x.shape[1:]), wide])
    return _scatter.scatter_reduce("prod", factors, ids, count, validate=False).to(x.dtype)


def segment_reduce(
    data: Any,
    reduce: Any,
    *,
    lengths: Any = None,
    indices: Any = None,
    offsets: Any = None,
    axis: Any = 0,
    unsafe: Any = False,
    initial: Any = None,
) -> Tensor:
    check(data, None, FLOATS)
    check_not_jit_traced()
    op = {"amax": "max", "amin": "min"}.get(reduce, reduce)
    require(op in ("sum", "prod", "mean", "max", "min") and indices is None, "reduce is unknown")
    lengths, along = lengths if offsets is None else None, axis + data.ndim if axis < 0 else axis
    segments = _segments_of(data, lengths, offsets, along)
    count = offsets.shape[-1] - 1 if lengths is None else lengths.shape[-1]
    shape = *data.shape[:along], count, *data.shape[along + 1 :]

    def ours() -> Tensor:
        x = data.flatten(0, along)
        if initial is None:
            return _segments.segment_reduce(op, x, segments).reshape(shape)
        if op == "prod":
            return _product_from(initial, x, segments).reshape(shape)
        total = _segments.segment_reduce("sum" if op == "mean" else op, widened(x), segments)
        start = number(initial, total)
        total = better(op, start, total) if op in ("max", "min") else start + total
        if op == "mean":
            total = total / segments.lengths.clamp(min=1).reshape((-1, *[1] * (x.ndim - 1)))
        return total.to(data.dtype).reshape(shape)

    def by_pytorch() -> Tensor:
        options = {"axis": axis, "unsafe": unsafe, "initial": initial}
        return torch.segment_reduce(data, reduce, lengths=lengths, offsets=offsets, **options)

    return with_gradient_of(by_pytorch, ours, data) if op in ("max", "min") else ours()


def _is_compressed(x: Any) -> bool:
    return isinstance(x, Tensor) and x.layout in (torch.sparse_csr, torch.sparse_csc)


def _matrix_of(sparse: Tensor) -> CsrMatrix:
    """No version counts every write to the indices, so they are compared with those of the plan."""
    rows = sparse if sparse.layout == torch.sparse_csr else sparse.t()
    values = sparse.values()
    require(sparse.ndim == 2 and values.ndim == 1, "the matrix has a batch or dense dimensions")
    check(values)
    positions = rows.col_indices().detach(), rows.crow_indices().detach()
    is_checked = not _is_capturing(values)
    known, matrix = _PLANNED.get(sparse, ((), None))
    if (
        matrix is None
        or not is_checked
        or matrix.shape != rows.shape
        or not all(map(torch.equal, known, positions))
    ):
        matrix = CsrMatrix((values.detach(), *positions), rows.shape, validate=is_checked)
        if is_checked:
            _PLANNED[sparse] = [each.clone() for each in positions], matrix
    own: CsrMatrix = matrix.with_data(values)
    return own if rows is sparse else own.T


def _product(ranks: tuple[int, ...], is_masked: bool, a: Any, b: Any) -> Any:
    """`ranks` are those that the dense factor may have."""
    if _is_compressed(a) == _is_compressed(b) or torch.compiler.is_dynamo_compiling():
        return NotImplemented
    sparse, dense = (a, b) if _is_compressed(a) else (b, a)
    if getattr(dense, "layout", None) != torch.strided:
        return NotImplemented
    check(dense, None, (*FLOATS, torch.complex64, torch.complex128))
    require(dense.dtype == sparse.dtype and dense.ndim in ranks, "the factors do not match")
    require(sparse is a or 2 in ranks, "the vector is sparse")
    require(not torch.is_autocast_enabled(dense.device.type), "autocast is on")
    has_dense_gradient = not is_masked and wants_gradient(sparse) and sparse.is_leaf
    require(not has_dense_gradient, "the matrix would get a dense gradient: try torch.sparse.mm")
    matrix = _matrix_of(sparse)
    return spmv(matrix, dense) if sparse is a else spmv(matrix.T, dense.t()).t().contiguous()


def _multiplied(ranks: Any, is_masked: bool, *args: Any, out: Any = None, **named: Any) -> Any:
    factors = *args, *(named.pop(k) for k in ("input", "other", "mat2", "vec") if k in named)
    if not any(map(_is_compressed, factors)):
        return NotImplemented
    require(factors[2:] in ((), ("sum",)) and not named, "it is not a plain product")
    product = _product(ranks, is_masked, *factors[:2])
    return product if product is NotImplemented else into(out, product)


def _scaled(factor: Any, x: Tensor) -> Tensor:
    return widened(x) if factor == 1 else times(widened(x), number(factor, widened(x)))


def _added(
    ranks: Any,
    is_masked: bool,
    *args: Any,
    beta: Any = 1,
    alpha: Any = 1,
    out: Any = None,
    **named: Any,
) -> Any:
    if not any(map(_is_compressed, (*args[1:], *named.values()))):
        return NotImplemented
    require(len(args) == 3 and not named, "the arrays are not given by position")
    if (product := _product(ranks, is_masked, *args[1:])) is NotImplemented:
        return product
    check(args[0], None, (product.dtype,))
    require(broadcasts_to(args[0], product.shape), "input does not fit")
    require(
        product.is_complex() or not (complex(alpha).imag or complex(beta).imag),
        "a factor is complex",
    )
    total = _scaled(alpha, product)
    if beta != 0:
        total = total + _scaled(beta, args[0])
    elif wants_gradient(args[0]):  # which is then zero
        total = torch.where(torch.ones((), dtype=torch.bool, device=total.device), total, args[0])
    return into(out, total.to(product.dtype))


def _forms(replacement: Any, ranks: Any, is_masked: bool, *functions: Any) -> dict[Any, Any]:
    return dict.fromkeys(functions, functools.partial(replacement, ranks, is_masked))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    torch.segment_reduce: segment_reduce,
    **_forms(_multiplied, (1, 2), False, torch.matmul, Tensor.matmul, Tensor.__matmul__),
    **_forms(_multiplied, (2,), False, torch.mm, Tensor.mm, torch.spmm),
    **_forms(_multiplied, (1,), False, torch.mv, Tensor.mv),
    **_forms(_multiplied, (2,), True, torch.sparse.mm),
    **_forms(_added, (2,), False, torch.addmm, Tensor.addmm),
    **_forms(_added, (1,), False, torch.addmv, Tensor.addmv),
    **_forms(_added, (2,), True, torch.sparse.addmm),
}
