"""A call on a Dask array is lazy, and has the bits of the definition however the array is cut."""

import itertools
import math
import weakref

import monofold as mf
import numpy as np
import pytest
from own_operators import BID, MATRIX_PRODUCT
from support import inputs, marks, operators, own, scans, top_k
from support.checks import assert_same_bits, definition_of, fetch
from support.processes import REPOSITORY, run_program, run_python

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

pytestmark = marks.on("numpy", "cupy")

REDUCTIONS = """sum prod mean var std min max argmin argmax any all logsumexp vector_norm nansum
    nanmean nanmin nanmax nanargmin nanargmax argmax_margin argmin_margin""".split()  # noqa: SIM905
SCANS = ["cumsum", "cumprod", "cumulative_min", "cumulative_max", "logcumsumexp"]
SCAN_OPTIONS = [
    {"reverse": reverse, **shift}
    for reverse in (False, True)
    for shift in ({}, {"exclusive": True}, {"include_initial": True})
]
# Empty blocks stand first, last and between others.
UNEVEN = (0, 1, 70, 0, 0, 3, 129, 1, 97, 0)


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(params=["in bands", "rechunked"])
def _either_way(request):
    """How NumPy's tiles are put into C order."""
    with dask.config.set({"array.chunk-size": "1 B"} if request.param == "rechunked" else {}):
        yield


def lazy(backend, x, chunks):
    return da.from_array(backend.put(x), chunks, name=False)


def random_chunks(shape, rng, most=4):
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(most))) for n in shape)
    return tuple(tuple(np.diff([0, *at, n]).tolist()) for at, n in zip(cuts, shape, strict=True))


def computed(backend, result):
    """Also checks that each block is what the lazy array says of it."""
    if isinstance(result, tuple):
        return tuple(computed(backend, member) for member in result)
    assert isinstance(result, da.Array)
    whole, *blocks = dask.compute(result, *result.to_delayed(optimize_graph=False).ravel())
    said = [(shape, result.dtype) for shape in itertools.product(*result.chunks)]
    assert [(block.shape, block.dtype) for block in blocks] == said
    assert (type(result._meta) is np.ndarray) == (backend.name == "numpy")
    return backend.get(whole)


def check(backend, function, x, chunks, **options):
    result = getattr(mf, function)(lazy(backend, x, chunks), **options)
    case = f"{function} of {x.dtype} in chunks {chunks}, {options}"
    assert_same_bits(computed(backend, result), definition_of(function)(x, **options), case)


@pytest.mark.parametrize("function", REDUCTIONS)
def test_every_reduction(backend, function):
    x = inputs.values((sum(UNEVEN), 5))
    x[[3, 200], 1] = np.nan
    x[:, 2] = inputs.tied_values(len(x))
    check(backend, function, x, (UNEVEN, (3, 2)), axis=0)
    check(backend, function, x[:, 2:], (100, 2), axis=None)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
def test_types(backend, dtype):
    x = inputs.values((20, 30), dtype)
    check(backend, "sum", x, (7, 11))
    check(backend, "cumsum", x, (7, 11), axis=1)


@pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning")
def test_a_real_result_of_complex_numbers_does_not_warn(backend):
    check(backend, "vector_norm", inputs.values(30, "complex64"), 7)


def test_dtype_and_parameters(backend):
    x = inputs.values(sum(UNEVEN), "float16")
    check(backend, "sum", x, (UNEVEN,), dtype="float32")
    check(backend, "cumsum", x, (UNEVEN,), dtype="float64")
    check(backend, "var", x, (UNEVEN,), ddof=1)
    check(backend, "vector_norm", x, (UNEVEN,), ord=1)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("axis", [None, (), 0, 1, -1, (0, 1), (2, 0), (1, 2)], ids=str)
def test_any_axes_in_any_chunks(backend, axis):
    rng = np.random.default_rng(1)
    x = inputs.values((5, 7, 9))
    for function, keepdims in [("sum", False), ("sum", True), ("argmax", False), ("max", True)]:
        check(backend, function, x, random_chunks(x.shape, rng), axis=axis, keepdims=keepdims)


@pytest.mark.parametrize(
    ("shape", "chunks", "axis"),
    [
        ((701, 903), (400, 250), None),
        ((2, 601, 503), (1, 600, 100), None),
        ((3, 301, 503), (2, 200, 100), (1, 2)),
        ((301, 3, 503), (200, 2, 100), (0, 2)),
        ((3, 140_001), (2, 50_000), None),
    ],
)
def test_bands_larger_than_their_buffer(backend, shape, chunks, axis):
    for function in ("sum", "argmax_margin", "var"):
        check(backend, function, inputs.values(shape), chunks, axis=axis)


@pytest.mark.parametrize("blocks", [2, 4, 5, 16, 17, 67])
def test_the_tree_of_blocks(backend, blocks):
    x = inputs.values(3 * blocks)
    check(backend, "sum", x, 3)
    check(backend, "cumsum", x, 3)


def test_empty_arrays_and_scalars(backend):
    x = np.zeros((0, 6), np.float32)
    for axis in (None, 0, 1):
        check(backend, "sum", x, ((0, 0), (2, 4)), axis=axis)
    for axis in (0, 1):
        check(backend, "cumsum", x, ((0, 0), (2, 4)), axis=axis, include_initial=True)
    check(backend, "sum", np.array(2.5), ())


@pytest.mark.parametrize("function", SCANS)
def test_every_scan(backend, function):
    check(backend, function, inputs.values(sum(UNEVEN)), (UNEVEN,))


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_the_options_of_a_scan(backend, options):
    x = inputs.values((6, 41, 5))
    for axis in range(3):
        check(backend, "cumsum", x, ((1, 5), (20, 0, 20, 1), (5,)), axis=axis, **options)


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
def test_several_operators_in_one_scan(backend, options):
    x, ops = inputs.values((3, 50)), ("argmax_margin", "var")
    result = mf.scan(ops, lazy(backend, x, (2, (1, 30, 19))), 1, **options)
    assert isinstance(result[0], mf.IndexMargin)
    assert_same_bits(computed(backend, result), mf.scan(ops, x, 1, **options))


def test_several_operators_read_each_block_once(backend):
    x, loads = inputs.values(300), []
    blocks = lazy(backend, x, 70)
    counted = blocks.map_blocks(lambda block: loads.append(1) or block, meta=blocks._meta)
    (result,) = dask.compute(mf.reduce(("sum", "argmax_margin"), counted))
    assert len(loads) == 5
    assert isinstance(result[1], mf.IndexMargin)
    assert_same_bits(backend.get(result[0]), definition_of("sum")(x))
    assert_same_bits(fetch(backend, result[1]), definition_of("argmax_margin")(x))


@pytest.mark.parametrize(
    ("x_shape", "y_shape", "axis"),
    [((40,), (40,), -1), ((6, 40), (40,), -1), ((40, 6), (40,), 0), ((3, 1, 9), (4, 9), -1)],
)
def test_vecdot_of_arrays_that_are_cut_differently(backend, x_shape, y_shape, axis):
    rng = np.random.default_rng(2)
    x, y = inputs.values(x_shape, "complex64"), inputs.values(y_shape, seed=1)
    xs, ys = (lazy(backend, each, random_chunks(each.shape, rng, 6)) for each in (x, y))
    for pair in [(xs, ys), (backend.put(x), ys)]:
        result = computed(backend, mf.vecdot(*pair, axis))
        assert_same_bits(result, operators.vecdot(x, y, axis))


@pytest.mark.usefixtures("_either_way")
def test_vecdot_over_all_axes_broadcasts(backend):
    x, y = inputs.values((9, 14)), inputs.values(14, seed=1)
    result = mf.vecdot(lazy(backend, x, 4), lazy(backend, y, 5), None)
    assert_same_bits(computed(backend, result), operators.vecdot(x.ravel(), np.tile(y, 9)))


@pytest.mark.parametrize("mode", ["largest", "smallest"])
@pytest.mark.parametrize("k", [0, 1, 50, sum(UNEVEN)])
def test_top_k(backend, k, mode):
    x = top_k.hard_rows(sum(UNEVEN))
    for array, chunks, axis in [(x, (6, UNEVEN), -1), (x.T, (17, -1), 0), (x, (6, -1), 1)]:
        result = mf.top_k(lazy(backend, array, chunks), k, axis, mode=mode)
        assert isinstance(result, mf.ValuesIndices)
        assert_same_bits(computed(backend, result), top_k.top_k(array, k, axis, mode))


@pytest.mark.parametrize("options", SCAN_OPTIONS, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_linear_recurrence(backend, dtype, options):
    a = np.random.default_rng(0).uniform(0.8, 1.1, 40).astype(dtype)
    b, start = inputs.values((3, 40), dtype), inputs.values(3, dtype, seed=1)
    terms = lazy(backend, b, ((2, 1), (0, 1, 20, 19)))
    factors = [(0.99, 0.99), (a, lazy(backend, a, 33))]
    for (a, given_a), (initial, given) in zip(
        [*factors, *factors],
        [(0.3, 0.3), (None, None), (start, backend.put(start)), (start, lazy(backend, start, 2))],
        strict=True,
    ):
        result = mf.linear_recurrence(given_a, terms, 1, initial=given, **options)
        expected = scans.linear_recurrence(a, b, 1, initial=initial, **options)
        assert_same_bits(computed(backend, result), expected)


@pytest.mark.parametrize(
    ("a", "b_type", "initial", "dtype"),
    [
        (3, "int32", -7, None),
        (3, "uint8", 2**63 + 1, None),
        (3, "int32", 5, "int8"),
        (-1, "bool", None, "bool"),
        (0.7, "int16", 1, None),
        (2**70, "float64", None, None),
        (0.5j, "float32", 1, None),
        (np.float64(0.99), "float32", np.float32(0.1), None),
        (0.99, "float64", np.array(0.1), "float16"),
        (0.99, "bfloat16", 0.1, "float32"),
        (np.array([0.99]), "float32", np.array(0.1), "bfloat16"),
    ],
)
def test_linear_recurrence_has_the_types_of_a_direct_call(backend, a, b_type, initial, dtype):
    def put(value):
        return backend.put(value) if isinstance(value, np.ndarray) else value

    b = inputs.values(50, b_type)
    result = mf.linear_recurrence(put(a), lazy(backend, b, 9), initial=put(initial), dtype=dtype)
    expected = mf.linear_recurrence(a, b, initial=initial, dtype=dtype)
    assert_same_bits(computed(backend, result), expected)


def test_an_operator_that_does_not_commute(backend):
    entries = tuple(inputs.values((4, 30)) / 2)
    x = tuple(lazy(backend, each, size) for each, size in zip(entries, (7, 7, 11, 30), strict=True))
    for call, order in [(mf.reduce, own.fold), (mf.scan, own.scan)]:
        expected = order(entries, own.multiply_matrices)
        assert_same_bits(computed(backend, call(MATRIX_PRODUCT, x)), expected)


def test_an_operator_with_an_index_and_a_parameter(backend):
    values, prices = inputs.values((5, 40)), inputs.values(40, seed=1)
    x = lazy(backend, values, (3, 11)), backend.put(prices)
    low, high = (mf.reduce(BID.with_parameters(least_raise=r), x, axis=1) for r in (0.0, 0.25))
    item, margin = definition_of("argmax_margin")(values - prices, axis=1)
    assert_same_bits(computed(backend, high.item), item)
    assert_same_bits(
        computed(backend, da.stack([low.increase, high.increase])), [margin, margin + 0.25]
    )


def test_a_tuple_of_arrays_is_stacked(backend):
    x = inputs.values((2, 30))
    result = mf.sum((lazy(backend, x[0], 7), lazy(backend, x[1], 9)))
    assert_same_bits(computed(backend, result), definition_of("sum")(x))


def test_nothing_is_computed_by_the_call(backend):
    x = da.ones((10**7, 10**7), chunks=(10**6, 10**7), dtype="float32")
    with dask.config.set(scheduler=lambda *args, **options: pytest.fail("it was computed")):
        results = mf.sum(x), mf.cumsum(x, 0), mf.top_k(x, 3, 0).indices
    assert [each.shape for each in results] == [(), x.shape, (3, 10**7)]


def test_equal_calls_have_one_name_and_others_another(backend):
    x = da.arange(20.0, chunks=7)

    def names():
        calls = (
            mf.var(x),
            mf.var(x, ddof=1),
            mf.var(x + 1),
            mf.cumsum(x),
            mf.cumsum(x, reverse=True),
        )
        return [each.name for each in (*calls, *(mf.linear_recurrence(a, x) for a in (1, 2)))]

    assert names() == names()
    assert len(set(names())) == 7


@pytest.mark.parametrize(
    ("chunks", "axes"),
    [
        (((4, 4, 1), (5, 5, 3)), (0, 1)),
        (((2, 2), (50, 50, 1)), (0, 1)),
        (((3, 3), (4, 4), (5, 5)), (0, 1, 2)),
        (((3, 3), (4, 4), (5, 5)), (0, 2)),
        (((1, 2), (1,) * 9, (2, 1)), (0, 1, 2)),
    ],
)
def test_rechunking_makes_no_block_larger(backend, chunks, axes):
    from monofold._dask.chunks import into_ranges

    ranges = into_ranges(chunks, axes)
    assert list(map(sum, ranges)) == list(map(sum, chunks))
    assert math.prod(map(max, ranges)) <= math.prod(map(max, chunks))
    assert into_ranges(ranges, axes) == ranges


def test_rechunking_an_empty_array_keeps_the_type_of_its_chunks(backend):
    from monofold._dask.chunks import recut

    class Other(np.ndarray):
        pass

    x = recut(da.from_array(np.ones((0, 6)).view(Other), ((0, 0), (2, 4))), ((0,), (6,)))
    assert (x.chunks, type(x._meta), type(x.compute())) == (((0,), (6,)), Other, Other)


def test_only_large_bands_of_operators_that_need_order_are_rechunked(backend):
    def rechunks(result):
        return any("rechunk" in name for name in result.dask.layers)

    x = da.ones((8, 8), chunks=4)
    with dask.config.set({"array.chunk-size": "64 B"}):
        assert not rechunks(mf.sum(x))
    with dask.config.set({"array.chunk-size": "63 B"}):
        calls = mf.max(x), mf.sum(x.astype(int)), mf.sum(x, 0), mf.sum(x), mf.argmax(x)
    assert list(map(rechunks, calls)) == [False, False, False, True, True]


@pytest.mark.parametrize("call", [mf.sum, lambda x: mf.max(mf.cumsum(x))], ids=["sum", "cumsum"])
def test_few_blocks_are_in_memory_at_once(backend, call):
    alive, counts = weakref.WeakValueDictionary(), []

    def load(block_id):
        alive[block_id] = block = np.ones(3)
        counts.append(len(alive))
        return block

    assert call(da.map_blocks(load, chunks=((3,) * 300,), meta=np.empty(0))).compute() == 900
    assert len(counts) == 300
    assert max(counts) <= 32


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: mf.sum(x, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: mf.sum(x, axis=(0, -2)), ValueError, "repeated axis"),
        (lambda x: mf.sum(x, axis=1.0), TypeError, "axis takes integers"),
        (lambda x: mf.sum(x, out=np.empty(())), TypeError, "out is given"),
        (lambda x: mf.sum(x, device="cuda"), TypeError, "device is given"),
        (lambda x: mf.sum(x[x > 0]), ValueError, "x has chunks of unknown sizes"),
        (lambda x: mf.sum(x.astype(str)), TypeError, "not supported"),
        (lambda x: mf.sum(da.ma.masked_less(x, 0)), TypeError, "x has chunks of type MaskedArray"),
        (lambda x: mf.vecdot(x, np.ma.ones(6)), TypeError, "y is of type MaskedArray"),
        (lambda x: mf.reduce("total", x), ValueError, "op must be one of"),
        (lambda x: mf.reduce(BID, (x, x[:3])), ValueError, "do not broadcast"),
        (lambda x: mf.max(x[:0], axis=0), ValueError, "max"),
        (lambda x: mf.argmax_margin(x[:, :1]), ValueError, "argmax_margin"),
        (lambda x: mf.vecdot(x, x[:, :1]), ValueError, "differ in length"),
        (lambda x: mf.top_k(x, 7), ValueError, "k is 7, but axis 1 of x has only 6"),
        (lambda x: mf.top_k(x, 1, mode="best"), ValueError, "mode"),
        (lambda x: mf.cumsum(x), ValueError, r"needs its axis.*\(4, 6\)"),
        (lambda x: mf.cumsum(x, (0,)), TypeError, "axis must be one integer"),
        (lambda x: mf.cumsum(x, 0, exclusive=True, include_initial=True), ValueError, "only one"),
        (lambda x: mf.linear_recurrence(1, x, 0, initial=x), ValueError, "initial has shape"),
        (lambda x: mf.softmax(x), TypeError, "softmax does not take Dask arrays"),
        (lambda x: mf.Accumulator("sum").update(x), TypeError, "chunk is a Dask array"),
        (lambda x: mf.sum(np.ones(6), (), out=x[0]), TypeError, "out is a Dask array"),
    ],
)
def test_bad_arguments_are_refused_by_the_call(backend, call, error, words):
    with pytest.raises(error, match=words):
        call(da.ones((4, 6), chunks=2))


def test_query_planning_is_refused(backend):
    x = da.ones(6)
    with dask.config.set({"array.query-planning": True}), pytest.raises(TypeError, match="query"):
        mf.sum(x)


def test_a_block_of_another_length_than_declared_is_an_error(backend):
    shorter = da.ones(12, chunks=4).map_blocks(lambda block: block[1:], dtype=float)
    with pytest.raises(ValueError, match="gap"):
        mf.sum(shorter).compute()
    thinner = da.ones((4, 4), chunks=2).map_blocks(lambda block: block[1:], dtype=float)
    with pytest.raises(ValueError, match=r"block of shape \(1, 2\), but its chunks say \(2, 2\)"):
        mf.sum(thinner).compute()


def test_masked_blocks_that_were_declared_plain_are_refused(backend):
    x = da.ones((4, 4), chunks=2).map_blocks(
        lambda block, block_id: np.ma.masked_all_like(block) if block_id[1] else block,
        meta=np.empty((0, 0)),
    )
    with pytest.raises(TypeError, match="MaskedArray"):
        mf.sum(x).compute()


@marks.on("cupy")
def test_chunks_on_two_devices_are_refused(backend):
    x = inputs.values(9)
    with pytest.raises(ValueError, match="y is on the CPU, but x is on a GPU"):
        mf.vecdot(lazy(backend, x, 4), x)


def test_a_cluster_of_processes_that_loses_a_worker(backend, tmp_path):
    pytest.importorskip("distributed")
    assert run_program("dask_cluster", backend.name, tmp_path) == "6 jobs"
    assert (tmp_path / "killed").exists()


@marks.on("numpy")
def test_the_benchmark_checks_and_prints_a_case(backend, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.chdir(REPOSITORY)
    options = ["--workers=1", "--blocks=2", "--length=1001", "--rounds=1", "--cases=cumsum"]
    row = run_python("-m", "bench.cluster", *options).splitlines()[-1]
    name, *figures = row.strip("| ").split(" | ")
    assert (name, len(figures)) == ("`cumsum`", 5)
