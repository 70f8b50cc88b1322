"""Calls of every differentiable function, on PyTorch tensors of one device."""

import functools
import math

import monofold as mf
import numpy as np

from support.checks import assert_same_bits

LENGTHS = [3, 0, 1, 4]
IDS = [2, 0, 2, 3, 0, 2, 0, 2]
# Unsorted columns, a repeated entry and an empty row.
INDICES, INDPTR, MATRIX_SHAPE = [2, 0, 2, 1, 3, 0, 1], [0, 3, 3, 5, 6, 7], (5, 4)

COMPLEX_OPS = {
    **{name: name for name in ("sum", "nansum", "mean", "nanmean", "prod", "vecdot")},
    "linear_recurrence": "linear_recurrence",
    "var": mf.ops.var(ddof=1),
    "nanvar": mf.ops.nanvar(ddof=1),
    "nanstd": mf.ops.nanstd(ddof=1),
    "nanprod": "nanprod",
    "average": "average",
    "var_mean": "var_mean",
    "std": "std",
    **{
        f"norm_{order}": mf.ops.vector_norm(ord=order)
        for order in (2, 1, math.inf, -math.inf, 3, -1.5)
    },
}
OPS = {
    **COMPLEX_OPS,
    **{name: name for name in ("logsumexp", "entropy", "max", "min", "nanmax", "nanmin")},
    **{name: name for name in ("argmax_margin", "argmin_margin")},
    "fused": ("argmax_margin", "sum", "argmin", "logsumexp"),
}


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    return [result]


def inexact(result):
    return tuple(each for each in leaves(result) if each.is_floating_point() or each.is_complex())


def random(backend, shape, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if dtype.startswith("complex"):
        values = values + 1j * rng.standard_normal(shape)
    return backend.torch.tensor(values).to(backend.device, getattr(backend.torch, dtype))


def integers(backend, values):
    return backend.torch.tensor(values, device=backend.device)


def segments(backend):
    """By lengths, and by ids."""
    by_lengths = mf.Segments.from_lengths(integers(backend, LENGTHS))
    return by_lengths, mf.Segments.from_ids(integers(backend, IDS), 4)


def matrix(backend, data, kind="csr"):
    indices = integers(backend, INDICES)
    if kind == "csr":
        return mf.CsrMatrix((data, indices, integers(backend, INDPTR)), MATRIX_SHAPE)
    rows = integers(backend, np.repeat(range(5), np.diff(INDPTR)))
    return mf.CsrMatrix((data, (rows.flip(0), indices)), MATRIX_SHAPE)


def forms(backend, op):
    """Each way to fold x, of shape (8, 2, 3), and for an operator of two arrays y, of (8, 1, 3)."""
    by_lengths, by_ids = segments(backend)
    partial, ids = functools.partial, integers(backend, IDS)
    calls = {
        "all": mf.reduce,
        "axes": partial(mf.reduce, axis=(2, 0), keepdims=True),
        "scan": partial(mf.scan, axis=0),
        "exclusive": partial(mf.scan, axis=-1, exclusive=True, reverse=True),
        "include_initial": partial(mf.scan, axis=0, include_initial=True, reverse=True),
        "segments": partial(mf.segment_reduce, segments=by_ids),
        "scatter": partial(
            mf.scatter_reduce, ids=integers(backend, [1, 2, 1]), size=2, axis=2, validate=False
        ),
        "ignored": partial(mf.segment_scan, segments=mf.Segments.from_ids(ids, 4, ignore=0)),
        "segment_scan": partial(mf.segment_scan, segments=by_ids, exclusive=True),
        "segment_initial": partial(mf.segment_scan, segments=by_lengths, include_initial=True),
        "segment_reverse": partial(
            mf.segment_scan, segments=by_lengths, include_initial=True, reverse=True
        ),
    }
    takes_two = op in ("vecdot", "average", "linear_recurrence")
    return {
        name: lambda x, y, call=call: call(op, (x, y) if takes_two else x)
        for name, call in calls.items()
    }


def others(backend, dtype="float32"):
    """The other functions, of the same two arrays."""
    by_lengths, by_ids = segments(backend)
    data = random(backend, 7, dtype, 2)
    ids = integers(backend, IDS)
    mask = (ids > 0)[:, None, None]
    ignoring = mf.Segments.from_ids(ids, 4, ignore=0)
    csr, coo = matrix(backend, data), matrix(backend, data, "coo")
    return {
        "vecdot": lambda x, y: mf.vecdot(x, y[:, 0], axis=0),
        "recurrence": lambda x, y: mf.linear_recurrence(y, x, 0, initial=y[0]),
        "recurrence_exclusive": lambda x, y: mf.linear_recurrence(
            x, y, 2, initial=y[:, :, 0], exclusive=True, reverse=True
        ),
        "recurrence_numbers": lambda x, y: mf.linear_recurrence(
            0.9, x, 1, initial=2, include_initial=True
        ),
        "softmax": lambda x, y: mf.softmax(x, (0, 2)),
        "log_softmax": lambda x, y: mf.log_softmax(x),
        "rms_norm": lambda x, y: mf.rms_norm(x, y[0, 0]),
        "rms_norm_alone": lambda x, y: mf.rms_norm(x, axis=(0, 2), eps=0.1),
        "layer_norm": lambda x, y: mf.layer_norm(x, y[:, 0, 0], y[:, 0, 1], 0),
        "layer_norm_bias": lambda x, y: mf.layer_norm(x, None, y[:2, 0], (1, 2)),
        "cross_entropy": lambda x, y: mf.cross_entropy(x, ids[:, None] % 3, ignore_index=0),
        "cross_entropy_axis": lambda x, y: mf.cross_entropy(x, ids[:3], 0),
        "where": lambda x, y: mf.reduce(("sum", "mean", "std", "max", "prod"), x, 0, where=mask),
        "where_pair": lambda x, y: mf.average(x, 0, weights=y * y, where=mask),
        "where_logsumexp": lambda x, y: mf.logsumexp(x, (0, 2), where=mask),
        "initial": lambda x, y: (mf.min(x, 0, initial=-1), mf.prod(x, 0, where=mask, initial=2)),
        "quantile": lambda x, y: (mf.median(x, (0, 2)), mf.nanquantile(x, [0, 0.3], 0, where=mask)),
        "compress": lambda x, y: (mf.compress(ids, x, 0, size=7), mf.compress(ids, y, size=3)),
        "matmul": lambda x, y: (
            mf.matmul(x, y[0, 0]),
            mf.matmul(y[:2, 0, :2], x),
            mf.matmul(y[:, 0, 0], x[:, 0]),
        ),
        "matmul_stacks": lambda x, y: mf.matmul(x[:, None], y[:6].reshape(2, 3, 3)),
        "sample": lambda x, y: mf.sample(x, ids[:2] / 4, 2, top_p=0.9),
        "top_k": lambda x, y: mf.top_k(x, 3, 0, mode="smallest"),
        "segment_softmax": lambda x, y: mf.segment_softmax(x, by_ids),
        "segment_log_softmax": lambda x, y: mf.segment_log_softmax(x[:, 0, 0], by_lengths),
        "segment_axis": lambda x, y: mf.segment_log_softmax(x.swapaxes(0, 1), ignoring, 1),
        "segment_recurrence": lambda x, y: mf.segment_scan(
            "linear_recurrence", (y, x), ignoring, initial=y[:4], exclusive=True
        ),
        "segment_states": lambda x, y: mf.segment_scan(
            "linear_recurrence",
            (x, y),
            by_lengths,
            initial=y[0],
            include_initial=True,
            reverse=True,
        ),
        "take": lambda x, y: mf.take(x, ids.reshape(2, 4), 2, ignore=3, validate=False),
        "spmm": lambda x, y: mf.spmv(csr.with_data(y.flatten()[:7]), x[:4].reshape(4, 6)),
        "spmv": lambda x, y: mf.spmv(csr.with_data(y.flatten()[:7]), x[:4, 0, 0], alpha=-1.5),
        "spmv_transposed": lambda x, y: mf.spmv(coo.T.with_data(y.flatten()[:7]), x[:5, 1]),
        "spmv_constant": lambda x, y: mf.spmv(coo, x[:4, 1]),
        "spmv_beta": lambda x, y: mf.spmv(csr, x[:4, 0], beta=0.5, out=y[:5, 0].clone()),
        "min_plus": lambda x, y: mf.spmv(
            csr.with_data(y.flatten()[:7]), x[:4, 0], semiring="min_plus"
        ),
        "max_times": lambda x, y: mf.spmv(coo.T, x[:5, 0, 0], semiring="max_times"),
    }


def arrays(backend, dtype="float64"):
    shapes = (8, 2, 3), (8, 1, 3)
    return [
        random(backend, shape, dtype, seed).requires_grad_() for seed, shape in enumerate(shapes)
    ]


def with_gradients(backend, function, given):
    """The results, and then the gradients for some fixed ones of theirs."""
    results = function(*given)
    outputs = inexact(results)
    weights = [random(backend, each.shape, str(each.dtype)[6:], 7) for each in outputs]
    gradients = backend.torch.autograd.grad(outputs, given, weights, materialize_grads=True)
    return [*leaves(results), *gradients]


def skip_no_step(monkeypatch):
    """The CPU then takes a GPU's way through a backward pass, which cannot look at the values."""
    monkeypatch.setattr("monofold._torch.namespace.is_intercepted", lambda _: True)


def on_host(tensor):
    """With one NaN, since PyTorch's arithmetic gives each device's own."""
    tensor = tensor.detach().cpu().resolve_conj()
    if tensor.is_complex():
        tensor = tensor.masked_fill(~tensor.isfinite(), math.nan)
    if tensor.is_floating_point():
        tensor = tensor.double().masked_fill(tensor.isnan(), math.nan)
    return tensor.numpy()


def assert_same_tensors(actual, expected, case=""):
    __tracebackhide__ = True
    for i, (got, wanted) in enumerate(zip(leaves(actual), leaves(expected), strict=True)):
        assert got.dtype == wanted.dtype, f"{case}, result {i}"
        assert_same_bits(on_host(got), on_host(wanted), f"{case}, result {i}")
