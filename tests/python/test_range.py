"""A result that its type can hold is not lost to an intermediate that overflows, underflows or
drifts."""

import decimal
import itertools

import monofold as mf
import numpy as np
import pytest
from support import checks, dtypes, exact, extremes, marks, own, scans
from support.checks import assert_same_bits, fetch
from support.definition import widened

INEXACT = (*dtypes.FLOATS, *dtypes.COMPLEX)
SEEDS = range(40 if marks.RUNS_SLOW else 1)
CUT = 37  # where a row is cut into two segments, and into two chunks

# How far a result may be off, in units of the working type's precision.
ERRORS = {
    **dict.fromkeys(["sum", "nansum", "mean", "nanmean", "vecdot", "logsumexp", "entropy"], 8),
    **dict.fromkeys(["var", "nanvar", "std", "nanstd", "vector_norm"], 16),
    **dict.fromkeys(["prod", "nanprod"], 1),
    "linear_recurrence": 8,
}
# These are plain IEEE, so their terms may overflow and underflow.
SUMS = ("sum", "nansum", "vecdot")
ORDERED = "min max nanmin nanmax argmin argmax nanargmin nanargmax argmin_margin argmax_margin"
OPERATORS = [
    *((name, {}) for name in [*ERRORS, *ORDERED.split(), "var_mean", "any", "all"]),
    ("std", {"ddof": 1}),
    *(("vector_norm", {"ord": ord}) for ord in (0, 1, 3, -2, 0.5, 40, np.inf, -np.inf)),
]


def draw(seed, name, dtype):
    length = int(np.random.default_rng(seed).integers(CUT + 2, 100))
    x = extremes.rows(seed, length, dtype)
    if name not in ("vecdot", "linear_recurrence"):
        return (x,)
    other = extremes.rows(seed + 1000, length, dtype)
    return np.concatenate([x, x, other[::-1]]), np.concatenate([other, np.roll(other, 3, 0), x])


def scanned_in_every_form(backend, op, arrays):
    """The scan of each row, once every other form has given the same bits."""

    def put(change=lambda x: x):
        placed = tuple(backend.put(np.ascontiguousarray(change(x))) for x in arrays)
        return placed if len(placed) > 1 else placed[0]

    def parts(results):
        results = fetch(backend, results)
        return results if isinstance(results, tuple) else (results,)

    rows = parts(mf.scan(op, put(), 1))
    columns, totals = tuple(x.T for x in rows), tuple(x[:, -1] for x in rows)
    assert_same_bits(parts(mf.scan(op, put(np.transpose), 0)), columns, "scan of columns")
    assert_same_bits(parts(mf.reduce(op, put(), 1)), totals, "rows")
    assert_same_bits(parts(mf.reduce(op, put(np.transpose), 0)), totals, "columns")

    length = arrays[0].shape[1]
    segments = mf.Segments.from_lengths(backend.put(np.array([length, CUT])))
    twice = put(lambda x: np.concatenate([x.T, x.T[:CUT]]))
    scanned, reduced = (parts(f(op, twice, segments)) for f in (mf.segment_scan, mf.segment_reduce))
    assert_same_bits(tuple(x[:length] for x in scanned), columns, "scan of segments")
    assert_same_bits(tuple(x[0] for x in reduced), totals, "segments")

    running = mf.Accumulator(op)
    running.update(put(lambda x: x.T[:CUT]))
    running = mf.Accumulator.from_bytes(running.to_bytes())
    rest = parts(running.scan(put(lambda x: x.T[CUT:])))
    assert_same_bits(rest, tuple(x[CUT:] for x in columns), "scan of chunks")
    assert_same_bits(parts(running.result()), totals, "chunks")
    return rows


def assert_accurate(name, parameters, arrays, results):
    info = dtypes.finfo(widened(results).dtype)
    units = ERRORS[name]
    # The logarithm of a double has up to 10 bits before the point.
    if parameters.get("ord", 2) not in (1, 2) and info.bits == 64:
        units = 2000
    largest, precision = decimal.Decimal(float(info.max)), decimal.Decimal(units * float(info.eps))
    underflows = len(results[0]) * decimal.Decimal(float(info.smallest_subnormal))
    for row, actual in enumerate(results):
        given = [exact.numbers(x[row]) for x in arrays]
        true = getattr(exact, name)(*given, **parameters)
        for at, (got, (wanted, reach)) in enumerate(zip(exact.numbers(actual), true, strict=True)):
            if name in SUMS and not reach <= largest:
                break
            if not reach.is_finite() and has_open_infinities(name, given, at):
                assert not exact.size(got).is_finite() or name == "vector_norm"
                continue
            error = precision * reach + (underflows if name == "vecdot" else 0)
            assert all(
                exact.is_close(*pair, error, results.dtype)
                for pair in zip(got, wanted, strict=True)
            ), f"row {row}, element {at}: {actual[at]}, but {[f'{x:.8g}' for x in wanted]}"


def has_open_infinities(name, given, at):
    """Whether the order of operations decides between an infinity and NaN."""
    if len(given[0][0]) == 2:
        return name in ("prod", "nanprod", "linear_recurrence", "vector_norm")
    return name == "linear_recurrence" and any(a.is_infinite() for (a,) in given[0][1 : at + 1])


@marks.on("numpy", "cupy")
@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize(("name", "parameters"), OPERATORS, ids=str)
def test_every_operator_in_every_form_over_the_whole_range(backend, name, parameters, dtype):
    if dtypes.is_complex(dtype) and name in (*ORDERED.split(), "logsumexp", "entropy"):
        pytest.skip("complex numbers have no order")
    if backend.name != "numpy" and name in ORDERED.split() and dtype != "float32":
        pytest.skip("it only compares, and each type costs a GPU eight kernels")
    op = mf.ops.Op(name, *parameters.values())
    for seed in SEEDS:
        arrays = draw(seed, name, dtype)
        rows = scanned_in_every_form(backend, op, arrays)
        defined = checks.definition_of(name)(*arrays, axis=1, **parameters)
        if name == "linear_recurrence":
            assert_same_bits(rows[0], defined)
        else:
            totals = tuple(x[:, -1] for x in rows)
            assert_same_bits(totals if len(rows) > 1 else totals[0], defined)
        if (
            backend.name == "numpy"
            and name in ERRORS
            and 0 < abs(parameters.get("ord", 2)) < np.inf
        ):
            with decimal.localcontext(exact.CONTEXT):
                assert_accurate(name, parameters, arrays, rows[0])


@marks.sweep
@marks.types(["bfloat16", "float32", "float64", "complex64"])
@marks.each(
    "function",
    ["mean", "nanmean", "var", "nanvar", "var_mean", "std", "vector_norm", "prod", "cumprod"],
    emulated=["std", "prod"],
)
def test_long_sequences_of_extremes_have_the_defined_bits(backend, function, dtype):
    """Every kind lies beside every other in memory, and follows it along the sequence."""
    x = extremes.rows(1, 1500, dtype)
    pairs = np.concatenate([x, np.concatenate([x[:, :701], np.roll(x, 1, 0)[:, 701:]], axis=1)])
    checks.check(backend, function, pairs, axis=1)
    checks.check(backend, function, np.ascontiguousarray(pairs.T), axis=0)


@marks.sweep
@marks.types(INEXACT, emulated=["float32", "complex128"])
@marks.each("options", [{}, {"exclusive": True, "initial": 3}], emulated=[{}])
def test_long_recurrences_of_extremes_have_the_defined_bits(backend, dtype, options):
    rng, length = np.random.default_rng(0), 2500
    terms = extremes.rows(2, length, dtype)
    impulses = np.where(rng.random(length) < 0.001, terms, 0)
    # Products of gates leave the range of a run, or stay in it, at every rate.
    rates = 2.0 ** np.linspace(-30, 1, len(terms))[:, None] * rng.uniform(0.7, 1, length)
    gates = [extremes.rows(3, length, dtype), rates * terms[9], rates[::-1] ** 0.1 * terms[9]]
    a, b = map(np.concatenate, zip(*itertools.product(gates, [terms, impulses]), strict=True))
    a = a.astype(dtype)
    expected = scans.linear_recurrence(a, b, 1, **options)
    for order in "CF":
        given = (backend.put(np.asarray(x, order=order)) for x in (a, b))
        assert_same_bits(backend.get(mf.linear_recurrence(*given, 1, **options)), expected, order)


def f4(*values):
    return np.array(values, np.float32)


@marks.sweep
@pytest.mark.parametrize(
    ("function", "x", "right"),
    [
        ("vector_norm", f4(3e19, 4e19), 5e19),
        ("vector_norm", f4(3e-23, 4e-23), 5e-23),
        ("std", f4(1e30, -1e30), 1e30),
        ("std", f4(1e-30, -1e-30), 1e-30),
        ("std", f4(3e38, -3e38), 3e38),
        ("var", f4(*[1e18, -1e18] * 500), 1e36),
        ("nanvar", f4(*[1e18, np.nan, -1e18] * 500), 1e36),
        ("var_mean", f4(*[3e38] * 1000), (0, 3e38)),
        ("mean", f4(*[1e36] * 1000), 1e36),
        ("mean", f4(3e38, 3e38, -3e38, -3e38, 5e-30), 1e-30),
    ],
)
def test_statistics_whose_sums_leave_the_range(backend, function, x, right):
    np.testing.assert_allclose(checks.check(backend, function, x), right, rtol=3e-7)


@marks.on("numpy", "cupy")
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_a_product_of_values_near_1_does_not_drift(backend, dtype):
    spread = {32: 1e-4, 64: 4e-9}[np.finfo(dtype).bits]
    noise = np.random.default_rng(0).standard_normal((2, 10**6 if dtype == "float32" else 20_000))
    x = (1 + spread * (noise[0] + 1j * noise[1] if "complex" in dtype else noise[0])).astype(dtype)
    if dtype == "float32":
        true = x.prod(dtype=np.float64)
        assert round(true, 5) == 1.09947
    else:
        with decimal.localcontext(exact.CONTEXT):
            true = complex(*[*exact.prod(exact.numbers(x))][-1][0])
    assert abs(backend.get(mf.prod(backend.put(x))) - true) <= np.finfo(dtype).eps * abs(true)


@marks.on("numpy", "cupy")
def test_a_complex_product_keeps_its_smaller_part_and_has_numpys_infinities(backend):
    inf = np.inf
    values = [
        1,
        0,
        2 + 3j,
        1e200 + 1e-200j,
        *(complex(*x) for x in [(inf, 0), (1, inf), (inf, inf)]),
    ]
    pairs = np.array([*itertools.product(values, repeat=2)])
    with np.errstate(all="ignore"):
        expected = np.cumprod(pairs, axis=1)[:, 1].copy()
    actual = backend.get(mf.prod(backend.put(pairs), axis=1))
    np.testing.assert_allclose(actual.view(float), expected.view(float), rtol=1e-15)
    assert actual[3 * len(values)] == 1e200 + 1e-200j


@marks.sweep
@pytest.mark.parametrize(
    ("a", "b", "right"),
    [
        ([1, 1, 1e20, 1e20], [1e-30, 0, 0, 0], [1e-30, 1e-30, 1e-10, 1e10]),
        ([1, 1, 1e-30, 1e-30], [1e30, 0, 0, 0], [1e30, 1e30, 1, 1e-30]),
        ([1, 1, 1e-30, 1e-30], [np.inf, 0, 0, 0], [np.inf] * 4),
        ([1, 1e30, 1e-30, 1], [1e30, 0, 0, 0], [1e30, np.inf, 1e30, 1e30]),
        ([1, np.nan, 1, 1], [0, 1, 1, 1], [0, np.nan, np.nan, np.nan]),
        ([1, np.inf, 1, 1], [0, 1, 1, 1], [0, np.nan, np.nan, np.nan]),
        ([1, 1, 1, np.inf], [-1, 0, 0, 0], [-1, -1, -1, -np.inf]),
        ([1, 1, 1, np.inf], [0, 0, 1, 0], [0, 0, 1, np.inf]),
        ([1, 1, np.nan, 1], [0, 0, 1, np.inf], [0, 0, np.nan, np.nan]),
        ([1, 1, 0, np.inf], [1, 1, 1, 1], [1, 2, 1, np.inf]),
        ([1, 1, 0, np.inf], [1, 1, 0, 1], [1, 2, 0, np.nan]),
        ([np.nan, 1, 1, 1], [1, 1, 1, 1], [1, 2, 3, 4]),
    ],
)
def test_a_recurrence_gives_what_an_exact_loop_does(backend, a, b, right):
    result = mf.linear_recurrence(backend.put(f4(*a)), backend.put(f4(*b)))
    np.testing.assert_allclose(backend.get(result), right, rtol=3e-7)


@marks.on("numpy", "cupy")
@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-7), ("float64", 2e-15)])
@pytest.mark.parametrize("is_number", [False, True])
def test_a_slow_moving_average_does_not_drift(backend, dtype, error, is_number):
    gate = 0.99999 if is_number else np.array([0.99999], dtype)
    b = np.full(10**6, 1e-5, dtype)
    a, steps = np.longdouble(np.ravel(gate)[0]), np.arange(1, len(b) + 1)
    true = b[0] * -np.expm1(steps * np.log1p(a - 1)) / (1 - a)
    result = mf.linear_recurrence(gate if is_number else backend.put(gate), backend.put(b))
    assert np.abs(backend.get(result) / true - 1).max() < error


@marks.sweep
def test_a_narrow_result_does_not_round_the_gates(backend):
    a, b = backend.put(f4(0.999)), backend.put(np.ones(4000, "bfloat16"))
    dtype = backend.dtype("bfloat16")
    alone = backend.get(mf.linear_recurrence(a, b, dtype=dtype))
    assert float(alone[-1]) == 980  # the nearest to 981.7
    fused, _ = mf.reduce(("linear_recurrence", "vecdot"), (a, b), dtype=dtype)
    assert_same_bits(backend.get(fused), alone[-1])


@marks.sweep
@marks.types(["int32", "uint16"], emulated=["int32"])
def test_a_users_lift_does_not_overflow_an_int(backend, dtype):
    x = np.array([min(70_000, np.iinfo(dtype).max)], dtype)
    assert backend.get(mf.reduce(own.NORM, backend.put(x))) == x[0]


@marks.on("numpy")
@pytest.mark.parametrize(
    ("combine", "dtype", "result"),
    [("a + b", "int32", "int64"), ("max(a, b)", "int8", "int8"), ("a ^ b", "uint32", "uint32")],
)
def test_a_users_state_is_int64_where_it_would_be_an_int(backend, combine, dtype, result):
    x = np.array([0, 1, 1], dtype) * np.iinfo(dtype).max
    folded = mf.reduce(mf.Operator(combine=combine, identity="0"), x)
    expected = {"a + b": 2 * int(x[1]), "max(a, b)": x[1], "a ^ b": 0}[combine]
    assert (folded.dtype, folded) == (result, expected)
