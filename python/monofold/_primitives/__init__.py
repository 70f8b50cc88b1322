"""Each function's rules, which every framework's adapter applies."""

from monofold._primitives import (
    dense,
    logits,
    masked,
    norms,
    products,
    recurrence,
    scatter,
    segments,
    selection,
    sparse,
)
from monofold._primitives.primitive import Primitive

_ALL: tuple[type[Primitive], ...] = (
    dense.Reduce,
    masked.ReduceWhere,
    dense.Scan,
    recurrence.LinearRecurrence,
    recurrence.RecurrenceGradient,
    dense.Softmax,
    dense.LogSoftmax,
    dense.TopK,
    selection.Quantile,
    selection.Compress,
    norms.RmsNorm,
    norms.LayerNorm,
    norms.NormGradient,
    logits.CrossEntropy,
    logits.Sample,
    logits.RowGradient,
    segments.SegmentReduce,
    segments.SegmentScan,
    segments.SegmentSoftmax,
    segments.SegmentLogSoftmax,
    segments.SegmentRecurrence,
    scatter.ScatterReduce,
    scatter.Take,
    products.Matmul,
    products.Attention,
    sparse.Spmv,
    sparse.SampledVecdot,
)
PRIMITIVES = {kind.name: kind for kind in _ALL}
# By the name of a descriptor: from an adapter and its arguments, to a primitive and its arrays.
BINDERS = {kind.name: kind.bind for kind in _ALL} | {"vecdot": dense.bind_vecdot}
