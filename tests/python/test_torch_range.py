"""A gradient that its type can hold is not lost on the way, nor spoilt by what it never read."""

import functools
import itertools
import math

import monofold as mf
import numpy as np
import pytest
from support import backends, dtypes, extremes, marks, tensors
from support.tensors import assert_same_tensors, inexact

torch = pytest.importorskip("torch")
from support import exact_gradients as exact  # noqa: E402
from support.exact_gradients import mp  # noqa: E402

pytestmark = [marks.on("torch-cpu"), pytest.mark.filterwarnings("ignore:overflow")]
partial, INF, NAN = functools.partial, math.inf, math.nan

LENGTH = 6
SEEDS = range(12 if marks.RUNS_SLOW else 1)
REAL_TYPES, COMPLEX_TYPES = (
    ("float16", "bfloat16", "float32", "float64"),
    ("complex64", "complex128"),
)
OF_ANY_TYPE = {
    **{name: (name, getattr(exact, name)) for name in ("sum", "nansum", "mean", "nanmean")},
    **{name: (name, getattr(exact, name)) for name in ("prod", "std")},
    "var": (mf.ops.var(ddof=1), partial(exact.var, ddof=1)),
    **{
        f"nan{name}": (f"nan{name}", partial(exact.of_present, getattr(exact, name)))
        for name in ("var", "std", "prod")
    },
    **{
        f"norm_{order}": (mf.ops.vector_norm(ord=order), partial(exact.vector_norm, ord=order))
        for order in (2, 1, INF, -INF, 3, 0.5, -1.5)
    },
}
OPS = {
    **OF_ANY_TYPE,
    **{name: (name, getattr(exact, name)) for name in ("logsumexp", "entropy")},
    **{
        name: (name, partial(exact.by_rank, sign=sign, slopes=slopes, skips_nan="nan" in name))
        for sign, word in ((1, "max"), (-1, "min"))
        for name, slopes in ((word, [1]), (f"nan{word}", [1]), (f"arg{word}_margin", [sign, -sign]))
    },
}


def forms(backend, rows):
    """Each gives for a matrix the results of its rows' prefixes, and their lengths."""
    by_ids = mf.Segments.from_ids(tensors.integers(backend, [*range(rows)] * LENGTH), rows)
    whole, inclusive, exclusive = [LENGTH], range(1, LENGTH + 1), range(LENGTH)
    backwards = {"exclusive": True, "reverse": True}

    def interleaved(x):
        return x.T.flatten()

    def form(function, into, back, lengths, **options):
        def call(op, *arrays):
            given = tuple(map(into, arrays))
            return back(inexact(function(op, given if given[1:] else given[0], **options))[0])

        return call, lengths

    def flipped(x):
        return x.flip(1)

    return {
        "axes": form(
            mf.reduce, lambda x: x.view(len(x), 2, -1), torch.atleast_1d, whole, axis=(1, 2)
        ),
        "scan": form(mf.scan, torch.clone, torch.clone, inclusive, axis=1),
        "exclusive": form(mf.scan, flipped, flipped, exclusive, axis=1, **backwards),
        "segments": form(mf.segment_reduce, interleaved, torch.clone, whole, segments=by_ids),
        "segment_scan": form(
            mf.segment_scan,
            lambda x: interleaved(flipped(x)),
            lambda y: flipped(y.view(LENGTH, rows).T),
            exclusive,
            segments=by_ids,
            **backwards,
        ),
    }


def incoming(seed, like):
    """From all over the type's range. Some are zero, as are all from some place on."""
    rng, (rows, count) = np.random.default_rng(seed), like.view(len(like), -1).shape
    top = math.frexp(torch.finfo(like.dtype).max)[1]
    reach = rng.choice([0, min(top - 6, 98), top - 6], (rows, 1))
    exponents = rng.integers(-reach, reach + 1) + rng.integers(-1, 2, (rows, count))
    values = np.ldexp(rng.uniform(-1, 1, (2, rows, count)), exponents)
    values *= np.arange(count) < rng.integers(0, 2 * count + 2, (rows, 1))
    values *= rng.random((rows, count)) < 0.85
    grad = torch.tensor(values[0] + 1j * values[1] if like.is_complex() else values[0])
    return grad.to(like.dtype).to(like.device).view(like.shape)


def numbers(x):
    x = x.detach().cpu().reshape(len(x), -1)
    return [[*map(mp.mpmathify, row)] for row in x.tolist()]


def gradients(backend, function, arrays, seed, create_graph=False):
    """The incoming gradient, and then those of the arrays."""
    given = [backend.put(each).requires_grad_() for each in arrays]
    result = function(*given)
    grad = incoming(seed, result)
    return grad, *torch.autograd.grad(result, given, grad, create_graph=create_graph)


def check_rows_alone(backend, call, arrays, results):
    """The CPU skips the steps that no row needs."""
    grad, *together = results
    for row in range(len(grad)):
        given = [backend.put(each[row : row + 1]).requires_grad_() for each in arrays]
        alone = torch.autograd.grad(call(*given), given, grad[row : row + 1])
        assert_same_tensors(alone, [each[row : row + 1] for each in together], f"row {row}")


def check_row(actual, terms, dtype, case, floor=0, ulps=8, floor_over=0):
    """`terms` has each result's gradient, with what `exact` gives for that result.

    A slope under `floor` may be lost if that gradient is over `floor_over`.
    """
    info = dtypes.finfo(dtype)
    eps, least, most = (
        mp.mpf(float(each)) for each in (info.eps, info.smallest_subnormal, info.max)
    )
    working = min(eps, 2.0**-23)
    terms = [(grad, slopes) for grad, slopes in terms if grad]
    for i, got in enumerate(actual):
        read = [(grad, slopes[i]) for grad, slopes in terms if i < len(slopes)]
        if any(slope is None for _, slope in read):
            continue
        true = mp.fsum(grad * slope for grad, (slope, _) in read)
        error = ulps * working * mp.fsum(abs(grad) * size for grad, (_, size) in read)
        lost = floor * mp.fsum(abs(grad) for grad, _ in read if abs(grad) > floor_over)
        error += eps / 2 * abs(true) + (4 * least + lost)
        is_right = abs(true) + error > most if not mp.isfinite(got) else abs(got - true) <= error
        assert is_right, f"{case}, element {i}: {mp.nstr(got, 9)}, not {mp.nstr(true, 9)}"
        assert read or got == 0, f"{case}, element {i} is unread"


def check_forms(backend, calls, arrays, slopes_of, dtype, seed, **tolerances):
    """`slopes_of` gives for prefixes of the arrays' rows what `exact` does, for each array."""
    rows = [*zip(*(numbers(backend.put(each)) for each in arrays), strict=True)]

    @functools.cache
    def slopes(row, length):
        found = slopes_of(*(each[:length] for each in rows[row])) if length else [[]] * len(arrays)
        return [[None] * length if each is None else each for each in found]

    for form, (call, lengths) in calls.items():
        results = gradients(backend, call, arrays, seed)
        recorded = gradients(backend, call, arrays, seed, create_graph=True)
        for got, wanted in zip(recorded, results, strict=True):
            is_finite = wanted.isfinite()
            assert got[is_finite].tolist() == wanted[is_finite].tolist(), f"seed {seed}, {form}"
        if "segment" not in form and dtype in ("float32", "float64"):
            check_rows_alone(backend, call, arrays, results)
        grad, *actual = map(numbers, results)
        for row in range(len(rows)):
            for i, each in enumerate(actual):
                terms = [(g, slopes(row, n)[i]) for g, n in zip(grad[row], lengths, strict=True)]
                case = f"seed {seed}, {form}, {extremes.name_of_row(row)}, array {i}"
                check_row(each[row], terms, dtype, case, **tolerances)


def calls_of(backend, op, rows):
    return {name: (partial(call, op), n) for name, (call, n) in forms(backend, rows).items()}


def smallest_share(dtype):
    """A probability under the normal numbers of the working type may count as 0."""
    return mp.ldexp(1, -1022 if dtype in ("float64", "complex128") else -126)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in OPS for dtype in REAL_TYPES]
    + [(name, dtype) for name in OF_ANY_TYPE for dtype in COMPLEX_TYPES],
)
def test_operators_of_one_array(backend, name, dtype):
    (op, slopes), tolerances = OPS[name], {}
    if name == "logsumexp":
        tolerances = {"floor": smallest_share(dtype)}
    elif name == "entropy":
        tolerances = {"floor": -smallest_share(dtype) * mp.log(smallest_share(dtype))}
    elif name in ("norm_3", "norm_0.5", "norm_-1.5") and dtype in ("float64", "complex128"):
        tolerances = {"floor": smallest_share(dtype), "ulps": 4000}  # from logarithms up to 2000
    elif name == "norm_2" and dtype in ("float64", "complex128"):
        tolerances = {"floor": smallest_share(dtype), "floor_over": 2**100}
    elif name.endswith("inf") and dtype in COMPLEX_TYPES:
        slopes = partial(slopes, rounded=lambda size: dtypes.finfo(dtype).dtype.type(size))
    for seed in SEEDS:
        x = extremes.rows(seed, LENGTH, dtype)
        calls = calls_of(backend, op, len(x))
        check_forms(backend, calls, [x], lambda x: [slopes(x)], dtype, seed, **tolerances)


def two_arrays(seed, dtype):
    x, y = (extremes.rows(2 * seed + i, LENGTH, dtype) for i in range(2))
    return [x, y[np.random.default_rng(seed).permutation(len(y))]]


@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_vecdot(backend, dtype):
    def slopes(x, y):
        return [exact.of_finite(exact.by_itself)(each) for each in (y, x)]

    def with_real_gradient(call):
        """That of x takes the conjugate of a complex one."""
        return lambda x, y: torch.real(call(x, y))

    for seed in SEEDS:
        arrays = two_arrays(seed, dtype)
        calls = calls_of(backend, "vecdot", len(arrays[0]))
        calls = {name: (with_real_gradient(call), n) for name, (call, n) in calls.items()}
        check_forms(backend, calls, arrays, slopes, dtype, seed)


@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_average(backend, dtype):
    for seed in SEEDS:
        arrays = two_arrays(seed, dtype)
        calls = calls_of(backend, "average", len(arrays[0]))
        check_forms(backend, calls, arrays, exact.average, dtype, seed)


@pytest.mark.parametrize("dtype", REAL_TYPES + COMPLEX_TYPES)
def test_linear_recurrence(backend, dtype):
    def slopes(a, b, start=0):
        a = a if start else [0, *a[1:]]  # With no initial state, nothing reads the first gate.
        return exact.linear_recurrence(a, b, start=start) or (None, None)

    def backwards(a, b):
        options = {"initial": 0.75, "include_initial": True, "reverse": True}
        return mf.linear_recurrence(a.flip(1), b.flip(1), 1, **options).flip(1)

    for seed in SEEDS:
        arrays = two_arrays(seed, dtype)
        calls = calls_of(backend, "linear_recurrence", len(arrays[0]))
        calls["function"] = partial(mf.linear_recurrence, axis=1), range(1, LENGTH + 1)
        check_forms(backend, calls, arrays, slopes, dtype, seed)
        calls = {"initial": (backwards, range(LENGTH + 1))}
        check_forms(backend, calls, arrays, partial(slopes, start=0.75), dtype, seed)


@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax(backend, name, dtype):
    def slopes(shares, j):
        if shares is None or not any(shares):
            return [None] * LENGTH
        sizes = [share and share * (1 - mp.log(share)) for share in shares]
        factor, reach = (shares[j], sizes[j]) if name == "softmax" else (1, 1)
        return [
            (factor * ((i == j) - shares[i]), reach * ((i == j) + sizes[i])) for i in range(LENGTH)
        ]

    for seed in SEEDS:
        x = extremes.rows(seed, LENGTH, dtype)
        x = np.concatenate([x, np.full_like(x[:4], -INF)])
        segments = mf.Segments.from_lengths(tensors.integers(backend, [LENGTH] * len(x)))
        shares = [*map(exact.softmax, numbers(backend.put(x)))]

        def in_segments(x, segments=segments):
            return getattr(mf, f"segment_{name}")(x.flatten(), segments).view(x.shape)

        for call in getattr(mf, name), in_segments:
            grad, actual = map(numbers, gradients(backend, call, [x], seed))
            for row, each in enumerate(shares):
                terms = [(g, slopes(each, j)) for j, g in enumerate(grad[row])]
                check_row(actual[row], terms, dtype, f"{seed}, {row}", smallest_share(dtype))


def in_one_segment(backend, op, x):
    return mf.segment_reduce(op, x, mf.Segments.from_lengths(tensors.integers(backend, [len(x)])))


def gradients_of_reductions(backend, op, x, grad):
    x = backend.put(x).requires_grad_()
    for y in mf.reduce(op, x), in_one_segment(backend, op, x):
        yield torch.autograd.grad(y, x, torch.full_like(y, grad))[0].tolist()


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", ["var", "nanvar", "std", "nanstd"])
def test_large_equal_elements_have_no_gradient(backend, op, dtype):
    """Their mean is rounded, and its error times a large incoming gradient may overflow."""
    most = float(dtypes.finfo(dtype).max)
    for length, power, reach in itertools.product((3, 1000), (0.53, 0.8, 1), (0.78, 1)):
        x = np.full(length, most**power, dtype)
        for grad in gradients_of_reductions(backend, op, x, most**reach):
            assert grad == [0] * length, (length, power, reach)


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.parametrize("op", ["var", "nanvar"])
def test_a_gradient_that_overflows_keeps_its_sign(backend, op):
    x = np.float32([3e38, -3e38, -3e38, -3e38, -3e38])
    for grad in gradients_of_reductions(backend, op, x, 1e30):
        assert grad == [INF, -INF, -INF, -INF, -INF]


@marks.on("torch-cpu", "torch-cuda")
def test_a_large_gradient_of_a_subnormal_norm(backend):
    x = np.float32([3, 4]) * np.float32(2.0**-149)
    for grad in gradients_of_reductions(backend, "vector_norm", x, 3e38):
        assert grad == pytest.approx([1.8e38, 2.4e38])


@marks.on("torch-cpu", "torch-cuda")
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(("average",), ("float64", "complex128")),
        *itertools.product(
            ("prod", "var", "std", "norm_2", "norm_3", "logsumexp", "vecdot", "linear_recurrence"),
            ("float32", "float64"),
        ),
        *itertools.product(("prod", "std", "norm_1"), ("complex64",)),
        *itertools.product(("softmax", "log_softmax"), ("bfloat16", "float32")),
    ],
)
def test_a_gpu_and_its_steps_give_the_cpus_bits(backend, monkeypatch, name, dtype):
    def compute(place):
        arrays = two_arrays(0, dtype)[: 1 + (name in ("vecdot", "average", "linear_recurrence"))]
        if "softmax" in name:
            return gradients(place, getattr(mf, name), arrays, 0)
        calls = calls_of(place, tensors.OPS[name], len(arrays[0]))
        chosen = "axes", "scan", "segments", "segment_scan"
        return [gradients(place, calls[form][0], arrays, 0) for form in chosen]

    expected = compute(backends.load("torch-cpu"))
    tensors.skip_no_step(monkeypatch)
    assert_same_tensors(compute(backend), expected)
