"""Random calls that are valid, each with a definition that fails on arguments that are not."""

import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import monofold as mf
import numpy as np

from support import checks, dtypes, inputs, operators, own, scans, segments, sparse, top_k

ANY_TYPE = ("sum", "nansum", "prod", "mean", "nanmean", "var", "nanvar", "std", "vector_norm")
PICKS = ("{}", "nan{}", "arg{}", "nanarg{}", "arg{}_margin")
ORDERED = (*(pick.format(end) for pick in PICKS for end in ("min", "max")), "any", "all")
INEXACT = ("float32", "float64", "complex64")


class Call(NamedTuple):
    run: Callable
    define: Callable  # It takes the same arguments, bar `stream`, and `out` unless it reads that.
    arguments: dict
    reads_out: bool = False


def array(rng, dtype=None, shape=None):
    if shape is None:
        shape = [rng.choice([2, 2, 3, 5, 17]) for _ in range(rng.randint(1, 3))]
    x = inputs.values(tuple(shape), dtype or rng.choice(dtypes.ALL), rng.getrandbits(16))
    return rng.choice(inputs.LAYOUTS)(x) if x.size else x


def axis_of(rng, x):
    return rng.randrange(-x.ndim, x.ndim)


def scan_options(rng):
    first = rng.choice(["exclusive", "include_initial"])
    return {first: rng.random() < 0.5, "reverse": rng.random() < 0.5}


def plain(x):
    """An array of the same values, in this machine's byte order."""
    assert not np.ma.isMaskedArray(x)
    x = np.asarray(x)
    assert x.dtype.name in dtypes.ALL_AND_COMPLEX
    return x if x.dtype.isnative else x.astype(x.dtype.newbyteorder())


def along(x, axis):
    """The definitions leave out that one number passes for a vector."""
    x = plain(x)
    if x.ndim == 0 and axis in (0, -1, (0,), (-1,)):
        raise NotImplementedError
    return x


def integers(x):
    x = np.array(x, np.int64) if isinstance(x, list | tuple) and not x else plain(x)
    assert (x.dtype.kind in "iu", x.ndim) == (True, 1)
    return x


def of_array(name, x, **arguments):
    def define(x, **options):
        if "cum" in name:
            assert options["axis"] is not None or np.ndim(x) == 1
        if options.get("dtype") is not None:
            options["dtype"] = plain(np.empty(0, options["dtype"])).dtype
            if options["dtype"].kind in "iu" and dtypes.is_inexact(plain(x).dtype):
                raise NotImplementedError  # NumPy's casts do not saturate.
        for key, kind in [("keepdims", bool), ("ord", float)]:
            if key in options:
                options[key] = kind(options[key])
        function = top_k.top_k if name == "top_k" else checks.definition_of(name)
        assert options.get("mode", "largest") in ("largest", "smallest")
        return function(along(x, options["axis"]), **options)

    return Call(getattr(mf, name), define, {"x": x, **arguments})


def reduction(rng):
    name, x = rng.choice((*ANY_TYPE, *ORDERED, "logsumexp")), array(rng)
    axis = rng.choice([None, axis_of(rng, x), tuple(rng.sample(range(x.ndim), x.ndim // 2 + 1))])
    options = {} if name in ORDERED else {"dtype": None}
    options |= {"var": {"ddof": 1}, "vector_norm": {"ord": 1}}.get(name, {})
    return of_array(name, x, axis=axis, keepdims=rng.random() < 0.5, **options)


def scan(rng):
    name, x = (
        rng.choice(["cumsum", "cumprod", "logcumsumexp", "cumulative_max", "cumulative_min"]),
        array(rng),
    )
    options = {} if "cumulative" in name else {"dtype": None}
    return of_array(name, x, axis=axis_of(rng, x), **scan_options(rng), **options)


def softmax(rng):
    x = array(rng)
    return of_array(rng.choice(["softmax", "log_softmax"]), x, axis=axis_of(rng, x), dtype=None)


def selection(rng):
    x = array(rng)
    return of_array("top_k", x, k=rng.randint(0, 2), axis=axis_of(rng, x), mode="smallest")


def fused(rng):
    def define(op, x, axis):
        if isinstance(op, tuple):
            return tuple(define(each, x, axis) for each in op)
        return checks.definition_of(op)(along(x, axis), axis=axis)

    x = array(rng)
    op = (rng.choice(ANY_TYPE), rng.choice(["min", "argmax"]))
    return Call(mf.reduce, define, {"op": op, "x": x, "axis": axis_of(rng, x)})


def named_scan(rng):
    def define(op, x, **options):
        if isinstance(op, tuple):
            return tuple(define(each, x, **options) for each in op)
        if op not in segments.SCANS:
            raise NotImplementedError
        return of_array(segments.SCANS[op], x).define(x, **options)

    x = array(rng)
    arguments = {"op": rng.choice(list(segments.SCANS)), "x": x, "axis": axis_of(rng, x)}
    return Call(mf.scan, define, arguments | scan_options(rng))


def vecdot(rng):
    def define(x, y, axis):
        x, y = plain(x), plain(y)
        if axis is None or isinstance(axis, tuple):
            raise NotImplementedError
        assert x.shape[axis] == y.shape[axis]
        return operators.vecdot(x, y, axis)

    x = array(rng, rng.choice(INEXACT))
    y = array(rng, x.dtype, x.shape)
    return Call(mf.vecdot, define, {"x": x, "y": y, "axis": axis_of(rng, x)})


def recurrence(rng):
    def define(a, b, axis, initial, **options):
        given = [v if np.isscalar(v) else plain(v) for v in (a, initial) if v is not None]
        b = plain(b).astype(np.result_type(plain(b), *given))
        assert axis is not None or np.broadcast(a, b).ndim == 1
        return scans.linear_recurrence(a, b, axis, initial=initial, **options)

    b = array(rng, "float64")
    arguments = {"a": rng.choice([0.5, array(rng, b.dtype, b.shape)]), "b": b}
    arguments |= {"axis": axis_of(rng, b), "initial": rng.choice([None, 2.0])}
    return Call(mf.linear_recurrence, define, arguments | scan_options(rng))


def own_operator(rng):
    function, name = rng.choice([(mf.reduce, "sum"), (mf.scan, "cumsum")])

    def run(factor, **arguments):
        return function(own.scaled_sum("double", 1).with_parameters(factor=factor), **arguments)

    def define(factor, x, axis):
        if isinstance(x, tuple):
            (x,) = x
        terms = plain(x).astype(np.float64, casting="same_kind") * float(factor)
        return of_array(name, terms).define(terms, axis=axis)

    x = array(rng, "float64")
    return Call(run, define, {"factor": 0.3, "x": x, "axis": axis_of(rng, x)})


def host_segments(offsets=None, lengths=None, ids=None, num_segments=None, size=None):
    if ids is not None:
        ids, count = integers(ids), operator.index(num_segments)
        lengths = np.bincount(ids.astype(np.int64), minlength=count)
        assert len(lengths) == count
    elif offsets is not None:
        assert integers(offsets)[0] == 0
        lengths = np.diff(integers(offsets).astype(np.int64))
    assert (integers(lengths) >= 0).all()
    host = segments.HostSegments(lengths, ids)
    assert size is None or size == host.size
    return host


def ragged(rng):
    host = segments.HostSegments([rng.choice([1, 2, 7, 300]) for _ in range(rng.randint(1, 4))])
    places = rng.choice(
        [
            {"offsets": host.offsets, "size": rng.choice([None, host.size])},
            {"lengths": host.lengths, "size": rng.choice([None, host.size])},
            {"ids": host.shuffled().ids, "num_segments": len(host.lengths)},
        ]
    )
    make = getattr(mf.Segments, f"from_{next(iter(places))}")
    function, of_host = rng.choice(
        [
            (
                functools.partial(mf.segment_reduce, "sum"),
                functools.partial(segments.reduced, "sum"),
            ),
            (
                functools.partial(mf.segment_scan, "sum"),
                functools.partial(segments.each_element, "cumsum"),
            ),
            (mf.segment_softmax, functools.partial(segments.each_element, "softmax")),
            (mf.segment_log_softmax, functools.partial(segments.each_element, "log_softmax")),
        ]
    )

    def run(x, out=None, stream=None, **places):
        return function(x, make(**places), out=out, stream=stream)

    def define(x, validate, **places):
        x, host = plain(x), host_segments(**places)
        assert len(x) == host.size
        if host.size == 0:
            raise NotImplementedError
        return of_host(x, host)

    x = array(rng, shape=[host.size, *rng.choice([[], [3]])])
    return Call(run, define, {"x": x, **places, "validate": rng.random() < 0.5})


def product(rng):
    is_csr = rng.random() < 0.5

    def run(data, rows, columns, shape, validate, x, **options):
        matrix = (data, columns, rows) if is_csr else (data, (rows, columns))
        return mf.spmv(mf.CsrMatrix(matrix, shape, validate=validate), x, **options)

    def define(data, rows, columns, shape, validate, x, **options):
        data, rows, columns, x = plain(data), integers(rows), integers(columns), plain(x)
        if not dtypes.is_inexact(x.dtype):
            raise NotImplementedError
        assert (data.shape, len(x)) == (columns.shape, shape[1])
        assert ((columns >= 0) & (columns < shape[1])).all()
        if is_csr:
            assert host_segments(rows).size == len(data)
            assert len(rows) == shape[0] + 1
            return sparse.product(sparse.HostCsr(data, columns, rows, shape), x, **options)
        host_segments(ids=rows, num_segments=shape[0], size=len(data))
        return sparse.product(sparse.from_entries(data, rows, columns, shape), x, **options)

    lengths = [rng.choice([0, 1, 3, 300]) for _ in range(rng.randint(1, 5))]
    host = sparse.with_row_lengths(lengths, 5, rng.choice(INEXACT))
    arguments = {"data": host.data, "rows": host.indptr if is_csr else host.row}
    arguments |= {"columns": host.indices, "shape": host.shape, "semiring": "plus_times"}
    x = array(rng, host.data.dtype, [5, *rng.choice([[], [2]])])
    return Call(run, define, arguments | {"validate": rng.random() < 0.5, "x": x, "alpha": 0.5})


def product_added_to_out(rng):
    def define(out, **arguments):
        return call.define(**arguments, y=None if out is None else plain(out))

    call = product(rng)
    result = call.define(**call.arguments)
    arguments = call.arguments | {"beta": -1.5, "out": array(rng, result.dtype, result.shape)}
    return Call(call.run, define, arguments, reads_out=True)


def accumulation(rng):
    """It takes x three times: by itself, from a saved range that follows, and in the last call."""
    op = rng.choice(list(segments.SCANS))
    ends_with_scan = rng.random() < 0.5

    def run(x, offset, out=None, stream=None):
        running, later = mf.Accumulator(op), mf.Accumulator(op, offset)
        running.update(x, stream=stream)
        later.update(x)
        running.merge(mf.Accumulator.from_bytes(later.to_bytes()))
        if ends_with_scan:
            return running.scan(x, out=out)
        running.update(x)
        return running.result(like=x, out=out)

    def define(x, offset):
        assert operator.index(offset) == len(plain(x))
        whole = np.concatenate([plain(x)] * 3)
        if ends_with_scan:
            return checks.definition_of(segments.SCANS[op])(whole, axis=0)[2 * offset :]
        return checks.definition_of(op)(whole, axis=0)

    x = array(rng)
    return Call(run, define, {"x": x, "offset": len(x)})


KINDS = (
    reduction,
    scan,
    softmax,
    selection,
    fused,
    named_scan,
    vecdot,
    recurrence,
    own_operator,
    ragged,
    product,
    product_added_to_out,
    accumulation,
)
