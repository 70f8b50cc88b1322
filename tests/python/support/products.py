"""What matmul and attention must return, bit for bit."""

import numpy as np

from support import definition
from support.checks import definition_of
from support.dtypes import finfo
from support.exact_fma import fma

RUN = 32


@np.errstate(all="ignore")
def matmul(a, b, dtype=None):
    dtype = np.dtype(dtype or a.dtype)
    rows, columns = (definition.widened(x.astype(dtype)) for x in (a, b))
    rows = rows[None] if a.ndim == 1 else rows
    columns = columns[:, None] if b.ndim == 1 else columns
    shape = np.broadcast_shapes((*rows.shape[:-1], 1), (*columns.shape[:-2], 1, columns.shape[-1]))
    depth = rows.shape[-1]
    totals = np.zeros((*shape, -(-depth // RUN)), rows.dtype)
    for k in range(min(depth, RUN)):
        left, right = rows[..., None, k::RUN], columns[..., k::RUN, :].swapaxes(-1, -2)
        own = totals[..., : left.shape[-1]]
        own[...] = fma(left, right[..., None, :, :], own)
    result = definition.finished(definition.sum(totals, -1) + rows.dtype.type(0), dtype)
    return result.squeeze((-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1))


@np.errstate(all="ignore")
def attention(q, k, v, mask, scale, is_causal):
    dtype = q.dtype
    q, k, v = map(definition.widened, (q, k, v))
    batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    scores = matmul(q, k.swapaxes(-1, -2)) * q.dtype.type(scale)
    scores = np.broadcast_to(scores, (*batch, *scores.shape[-2:]))
    seen = np.tril(np.ones(scores.shape, bool), 0 if is_causal else k.shape[-2])
    if mask is not None and mask.dtype == bool:
        seen = seen & mask
    elif mask is not None:
        seen, scores = seen & ~(mask <= finfo(mask.dtype).min), scores + mask.astype(q.dtype)
    values = np.broadcast_to(v, (*batch, *v.shape[-2:]))
    result = np.zeros((*scores.shape[:-1], v.shape[-1]), q.dtype)
    for row in np.ndindex(scores.shape[:-1]):
        if (keys := np.flatnonzero(seen[row])).size:
            window = np.s_[keys[0] : keys[-1] + 1]
            weights = definition_of("softmax")(np.where(seen[row], scores[row], -np.inf)[window])
            result[row] = matmul(
                weights, np.where(weights[:, None] == 0, 0, values[row[:-1]][window])
            )
    return definition.finished(result, dtype)
