"""The CPU's ways through a layout: the general vector path, transpositions and early ends."""

import functools
import itertools

import monofold as mf
import numpy as np
import pytest
from support import checks, inputs, marks, own, top_k
from support.dtypes import finfo, is_inexact
from support.isas import on_each_isa, settings_restored

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]

LAYOUTS = (*inputs.LAYOUTS, lambda x: inputs.every_other(x.T).T)
# Fewer lanes than a pack, a pack that overlaps, short and ragged rows, and one of several units.
MATRICES = [(9, 70), (17, 2), (35, 7), (64, 64), (150, 21), (3, 1300), (1, 4500)]


@pytest.fixture(autouse=True)
def restore_settings():
    with settings_restored():
        yield


def check_layouts(function, x, layouts=LAYOUTS, **options):
    __tracebackhide__ = True
    expected = checks.definition_of(function)(x, **options)
    for given in (layout(x) for layout in layouts):
        case = f"{function} of {x.dtype}{list(x.shape)}, strides {given.strides}, {options}"
        on_each_isa(functools.partial(getattr(mf, function), given, **options), expected, case)


def factors(shape, dtype):
    x = inputs.values(shape, dtype)
    return (1 + x / 64).astype(dtype) if is_inexact(dtype) else x | 1


def with_gaps(shape, dtype):
    x = inputs.values(shape, dtype)
    if is_inexact(dtype):
        x[np.random.default_rng(1).random(shape) < 0.2] = np.nan
        x[-1] = np.nan
    return x


def with_few_gaps(shape, dtype):
    """The first row has none, and the last has little else."""
    x = with_gaps(shape, dtype)
    x[:, 1] = -np.inf
    x[:1] = inputs.values(shape[1], dtype)
    return x


@pytest.mark.parametrize(
    ("function", "make", "dtypes"),
    [
        ("prod", factors, "float32 float64 bfloat16 complex64 complex128 int64"),
        ("cumprod", factors, "float32 float64 float16 complex64 int32"),
        ("sum", inputs.values, "float16 bfloat16 complex64 complex128 uint8 int16 bool"),
        ("cumsum", inputs.values, "complex64 complex128 uint16"),
        ("mean", inputs.values, "float32 complex64 int8"),
        ("var", inputs.values, "float64 complex64"),
        ("vector_norm", inputs.values, "float32 float16 bfloat16 complex64"),
        ("cumulative_min", inputs.values, "float32 uint8 int64"),
        ("nanprod", with_gaps, "float32 float64"),
        ("nanmean", with_gaps, "float32"),
        ("nanvar", with_gaps, "float32"),
        ("nanmax", with_gaps, "float32 float64"),
        ("nanmin", with_gaps, "float16"),
        ("nansum", with_gaps, "float32 float64"),
        ("nanargmax", with_few_gaps, "float32 float64"),
    ],
)
def test_rows_and_columns_in_every_layout(function, make, dtypes):
    for dtype, shape in itertools.product(dtypes.split(), MATRICES):
        check_layouts(function, make(shape, dtype), axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "bfloat16"])
def test_dot_products_of_arrays_that_lie_differently(dtype):
    for shape in [*MATRICES, (20, 67)]:
        x, y = inputs.values(shape, dtype), inputs.values(shape, dtype, seed=1)
        x[-1], y[-1] = -0.0, 1
        for second, layout in itertools.product((y, y[0]), LAYOUTS):
            expected = checks.definition_of("vecdot")(x, second)
            on_each_isa(functools.partial(mf.vecdot, layout(x), second), expected, f"{shape}")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_rows_that_end_in_half_a_pair(dtype):
    for length in 1, 2, *inputs.around(16, 32, 128, 256):
        x = inputs.values((3, length), dtype)
        x[0] = -0.0
        for function in "sum", "vector_norm":
            check_layouts(function, x, (inputs.padded_rows,), axis=1)


@pytest.mark.parametrize("option", ["exclusive", "reverse", "include_initial"])
def test_the_options_of_scans(option):
    for shape in [(200, 1), (35, 17), (20, 64), (2, 2049), (1, 4096)]:
        check_layouts("cumprod", factors(shape, "float32"), LAYOUTS[:2], axis=1, **{option: True})
        x = inputs.values(shape, "int32")
        check_layouts("cumulative_max", x, LAYOUTS[:2], axis=1, **{option: True})


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("function", ["prod", "cumprod"])
def test_products_that_leave_the_range_and_return(function, dtype):
    limits = finfo(dtype)
    for shape in (24, 200), (2, 2500):
        x = inputs.values(shape, dtype)  # Their products fade through the subnormals.
        steep = factors(shape, dtype)
        steep[:, 10:50] *= limits.tiny ** (1 / 2)
        steep[:, 130:170] /= limits.tiny ** (1 / 2)
        special = factors(shape, dtype)
        special[:, 70] = np.resize([0, np.inf, np.nan, -0.0, limits.max], shape[0])
        special[:, 150] = np.resize([limits.smallest_subnormal, -np.inf], shape[0])
        for given in x, steep, special:
            check_layouts(function, given, LAYOUTS[:2], axis=1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_long_products_whose_rounding_depends_on_the_order(dtype):
    """Two factors make a tie, and the others miss a power of two by less than their errors."""
    bits = finfo(dtype).nmant + 1
    primes = [3, 3, 5, 5, 7, 11, 13, 31, 41, 61, 151, 331, 1321]  # of 2^60 - 1
    primes += [17, 241, 61681, 4562284561] * (dtype == "float64")  # of 2^60 + 1
    x = np.ones(4100, dtype)
    x[:2] = 1 + 2.0 ** -(bits // 2), 1 + 2.0 ** (bits // 2 - bits)
    x[2 : 2 + 4 * len(primes)] = np.tile(np.frexp(primes)[0], 4)
    x[-1] = 1 + 1j if dtype == "complex64" else 1
    rows = np.random.default_rng(0).permuted(np.tile(x, (12, 1)), axis=1)
    assert len(np.unique(checks.definition_of("prod")(rows, axis=1))) > 1
    for row in rows:
        check_layouts("prod", row, LAYOUTS[:1])


@pytest.mark.parametrize("function", ["mean", "var", "std", "vector_norm"])
def test_a_few_columns_whose_sums_leave_the_range(function):
    for shape in (40, 300), (100, 60), (100, 5):
        x = inputs.values(shape)
        x[3], x[20], x[39] = abs(x[3]) * 2.0**122, x[20] * 2.0**-100, 0
        check_layouts(function, x, LAYOUTS[:2], axis=1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "shape", [(3, 6001), (67, 515), (130, 256), (700, 41), (5, 13, 300), (2, 4100, 3)], ids=str
)
def test_whole_arrays_whose_order_runs_across_memory(tune, shape, threads):
    tune(cpu_task_length=2048)
    mf.set_num_threads(threads)
    layouts = (inputs.column_major, LAYOUTS[-1], lambda x: inputs.reversed_in_memory(x.T).T)
    for function, dtype in [("sum", "float32"), ("sum", "complex64"), ("var", "float16")]:
        check_layouts(function, inputs.values(shape, dtype), layouts)
    for dtype in "float64", "float16", "bfloat16":
        check_layouts("mean", inputs.values(shape, dtype), layouts[:1])
    for scale in 1, 2.0**-100, 2.0**100:
        check_layouts("vector_norm", inputs.values(shape) * np.float32(scale), layouts[:1])
    for dtype in "float32", "float64", "complex64":
        check_layouts("prod", factors(shape, dtype), layouts)
    check_layouts("nansum", with_gaps(shape, "float32"), layouts[:1])
    check_layouts("max", inputs.values(shape, "int16"), layouts)
    check_layouts("argmin", inputs.tied_values(shape), layouts)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(141, 5, 19), (530, 18, 2), (3, 300, 5)], ids=str)
def test_results_that_lie_along_another_axis_than_the_elements(tune, shape, threads):
    tune(cpu_task_length=1024)
    mf.set_num_threads(threads)
    for function in ("sum", "argmax", "cumsum", "cumulative_max", "softmax"):
        check_layouts(function, inputs.values(shape), (inputs.column_major,), axis=1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "bool"])
def test_the_best_of_small_integers(dtype):
    for shape in [*MATRICES, (33, 31), (70, 260)]:
        x = inputs.values(shape, dtype)
        # Without the type's limits, no sequence ends early.
        for given, function in itertools.product((x, x // 3), ("max", "min", "argmax", "argmin")):
            check_layouts(function, given.astype(dtype), LAYOUTS[:3], axis=1)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32"])
def test_any_and_all_find_one_element_wherever_it_is(tune, dtype, threads):
    tune(cpu_task_length=1024)
    mf.set_num_threads(threads)
    for length in 5, 40, 300, 5000:
        x = np.zeros((36, length), np.uint8)
        x[np.arange(35), np.linspace(0, length - 1, 35).astype(int)] = 254
        # A bool may be any byte.
        rare = x.view(dtype) if dtype != "float32" else x.astype(dtype)
        for given, axis in itertools.product((rare, rare[:1], rare[:35], rare == 0), (1, None)):
            for function, layout in itertools.product((np.any, np.all), LAYOUTS[:2]):
                call = functools.partial(getattr(mf, function.__name__), layout(given), axis)
                on_each_isa(call, function(given != 0, axis), f"{given.shape} along {axis}")


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int8", "uint64"])
def test_many_best_of_long_sequences(tune, dtype, threads):
    tune(cpu_task_length=1024)
    mf.set_num_threads(threads)
    for length, k in (130, 65), (5000, 2), (3001, 300):
        x = top_k.hard_rows(length, dtype)
        x = np.concatenate([x, np.sort(inputs.values((1, length), dtype))])
        for mode, layout in itertools.product(("largest", "smallest"), LAYOUTS[:2]):
            call = functools.partial(mf.top_k, layout(x), k, mode=mode)
            on_each_isa(call, top_k.top_k(x, k, mode=mode), f"{k} {mode} of {length}")


def test_a_users_state_with_padding_never_meets_an_element_that_is_not_there():
    """Its combine does not commute, and its lift would trap on the zeros between the elements."""
    op = mf.Operator.from_source(
        """
        struct Mixed {
          using Input = int32_t;
          using Output = Tuple<uint64_t, float>;
          struct State { uint8_t last; struct { uint8_t a; uint64_t b; } map; float sum; };

          State identity() const { return {0, {1, 0}, 0}; }
          State lift(int32_t x, int64_t index) const {
            return {uint8_t(x), {uint8_t(x | 1), uint64_t(1000 / x + index)}, float(x) / 7};
          }
          State combine(State s, State t) const {
            const uint8_t a = s.map.a * t.map.a;
            return {t.last, {a, s.map.b * t.map.a + t.map.b}, s.sum + t.sum};
          }
          Output finish(State s, int64_t count) const { return {s.map.b + s.last + count, s.sum}; }
        };
        """
    )

    def combine(s, t):
        return t[0], s[1] * t[1], s[2] * t[1] + t[2], s[3] + t[3]

    for shape in MATRICES:
        x = np.random.default_rng(0).integers(1, 500, shape, np.int32)
        places = np.arange(shape[1], dtype=np.uint64)
        states = x.astype(np.uint8), x.astype(np.uint8) | 1, (1000 // x).astype(np.uint64) + places
        last, _, hashes, sums = own.scan((*states, x.astype(np.float32) / 7), combine)
        expected = hashes + last + places + 1, sums
        spaced = np.zeros((shape[0], shape[1] + 20), np.int32)
        spaced[:, : shape[1]] = x
        for given in spaced[:, : shape[1]], inputs.column_major(x):
            on_each_isa(functools.partial(mf.scan, op, given, 1), expected, f"scan of {shape}")
            totals = tuple(part[:, -1] for part in expected)
            on_each_isa(functools.partial(mf.reduce, op, given, 1), totals, f"fold of {shape}")
