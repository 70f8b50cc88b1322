"""What becomes of each of PyTorch's operators that folds, when the dispatcher meets it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from monofold._torch.operation import is_inexact
from monofold.torch import _dispatcher, _folds, _layers, _losses, _ragged, _scatters
from monofold.torch._arguments import Declined, check, into

_REPLACED = _folds.OPERATORS | _layers.OPERATORS | _losses.OPERATORS | _scatters.OPERATORS
_REPLACED |= {"segment_reduce": _ragged.segment_reduce}

# PyTorch's decompositions bring these down to the operators above.
_DECOMPOSED = """
_softmax_backward_data _log_softmax_backward_data native_layer_norm_backward
_fused_rms_norm_backward native_group_norm_backward native_batch_norm_backward
_weight_norm_interface embedding_dense_backward _unsafe_masked_index_put_accumulate
"""

# These have sums inside, and no decomposition in bounded memory.
_LEFT = """
_ctc_loss _cudnn_ctc_loss _cdist_forward _pdist_forward embedding_bag embedding_renorm_
multilabel_margin_loss_forward _sparse_sum _sparse_softmax
_sparse_log_softmax _sparse_csr_sum _sparse_csr_prod
"""


def _replaced(name: str, op: Any) -> Callable[..., Any]:
    replacement = _REPLACED[name]
    outs = [each.name for each in op._schema.arguments if each.is_out]
    takes_out = "out" in inspect.signature(replacement).parameters

    def replaced(*args: Any, **kwargs: Any) -> Any:
        given = [kwargs.pop(each) for each in outs]
        if name != "topk" and _is_exact(*args[:2], *given, kwargs.get("dtype")):
            return NotImplemented
        if given and takes_out:
            return replacement(*args, **kwargs, out=tuple(given) if given[1:] else given[0])
        result = replacement(*args, **kwargs)
        if not given or result is NotImplemented:
            return result
        return tuple(map(into, given, result)) if given[1:] else into(given[0], result)

    return replaced


def _is_exact(*arguments: Any) -> bool:
    """PyTorch counts and indexes with integers inside its own kernels, and those need no order."""
    for x in arguments:
        dtype = x.dtype if isinstance(x, Tensor) else x
        if (
            is_inexact(dtype)
            if isinstance(dtype, torch.dtype)
            else isinstance(x, list) and not _is_exact(*x)
        ):
            return False
    return True


def _decomposed(op: Any, *args: Any, **kwargs: Any) -> Any:
    check(args[0])
    return _dispatcher.call(True, decomposition_table[op], *args, **kwargs)


def _left(*_: Any, **__: Any) -> Any:
    raise Declined("monofold has no such function")


def replacements() -> dict[Any, Callable[..., Any]]:
    """For each overload. An older PyTorch lacks some."""

    def overloads(names: Any) -> list[tuple[str, Any]]:
        packets = {name: getattr(torch.ops.aten, name, None) for name in names}
        return [(k, op) for k, v in packets.items() if v for op in _dispatcher.overloads(v)]

    found = {op: _replaced(name, op) for name, op in overloads(_REPLACED)}
    for _, op in overloads(_DECOMPOSED.split()):
        if op in decomposition_table:
            found[op] = functools.partial(_decomposed, op)
    return found | {op: _left for _, op in overloads(_LEFT.split())}
