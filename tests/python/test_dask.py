"""A call on a Dask array is lazy, and has the bits of the definition however the array is cut."""

import itertools

import monofold as mf
import numpy as np
import pytest
from own_operators import BID, MATRIX_PRODUCT
from support import inputs, marks, operators, own, scans, top_k
from support.checks import assert_same_bits, definition_of, fetch
from support.dask_arrays import da, dask, lazy

pytestmark = [marks.on("numpy", "cupy"), pytest.mark.usefixtures("dask_in_one_thread")]

REDUCTIONS = """sum prod mean var std min max argmin argmax any all logsumexp vector_norm nansum
    nanmean nanmin nanmax nanargmin nanargmax argmax_margin argmin_margin
    nanvar var_mean""".split()  # noqa: SIM905
SCANS = ["cumsum", "cumprod", "cumulative_min", "cumulative_max", "logcumsumexp"]
SCAN_OPTIONS = [
    {"reverse": reverse, **shift}
    for reverse in (False, True)
    for shift in ({}, {"exclusive": True}, {"include_initial": True})
]
# Empty blocks stand first, last and between others.
UNEVEN = (0, 1, 70, 0, 0, 3, 129, 1, 97, 0)


@pytest.fixture(params=["in bands", "rechunked"])
def _either_way(request):
    """How NumPy's tiles are put into C order."""
    with dask.config.set({"array.chunk-size": "1 B"} if request.param == "rechunked" else {}):
        yield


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


@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
@pytest.mark.parametrize("axis", [0, -1, (0, 2), None])
def test_the_softmaxes(backend, function, axis):
    x, rng = inputs.values((40, 7, 33)), np.random.default_rng(0)
    for chunks in (-1, *(random_chunks(x.shape, rng) for _ in range(3))):
        check(backend, function, x, chunks, axis=axis)
    check(backend, function, x[:0].astype(np.int8), 5, axis=axis, dtype=np.float32)


@marks.on("numpy")
def test_a_models_rows(backend):
    x, weight, target = inputs.values((12, 100)), inputs.values(100), np.arange(12) * 7
    tiled, u = lazy(backend, x, (5, 32)), np.linspace(0, 1, 12)
    for call in (
        lambda x: mf.rms_norm(x, weight),
        lambda x: mf.layer_norm(x, weight, weight),
        lambda x: mf.cross_entropy(x, target),
        lambda x: mf.sample(x, u, top_p=0.9).index,
        lambda x: mf.entropy(x, 1),
    ):
        assert_same_bits(call(tiled).compute(), call(x))


@marks.on("numpy")
def test_masks_quantiles_and_weights(backend):
    x, weights = inputs.values((12, 100)), abs(inputs.values(100))
    tiled = lazy(backend, x, (5, 32))
    for call in (
        lambda x: mf.mean(x, 1, where=x > 0, keepdims=True),
        lambda x: mf.max(x, where=weights > 1, initial=0),
        lambda x: mf.median(x, 0, keepdims=True),
        lambda x: mf.nanquantile(x, [0.1, 0.6], 1),
        lambda x: mf.average(x, 1, weights=weights),
        lambda x: mf.nanstd(x),
        lambda x: mf.count_nonzero(x > 0, 0),
    ):
        assert_same_bits(call(tiled).compute(), call(x))


def test_a_softmax_keeps_the_size_of_the_blocks_and_takes_filtered_rows(backend):
    x = inputs.values((64, 64))
    tiled = lazy(backend, x, 16)
    assert mf.softmax(tiled).chunksize == (4, 64)
    filtered = mf.softmax(tiled[tiled[:, 0] > 0]).compute()
    assert_same_bits(backend.get(filtered), definition_of("softmax")(x[x[:, 0] > 0]))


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


@marks.on("numpy")
def test_a_mask_suits_what_needs_no_places(backend):
    x = np.arange(40) * 7 % 11
    given, kept = lazy(backend, x, 2), x[x > 6]
    masked = given[given > 6]
    for op in (
        "max",
        "nanmin",
        "any",
        "sum",
        "prod",
        mf.ops.vector_norm(ord=-np.inf),
        ("min", "all"),
    ):
        for keepdims in (False, True):
            (actual,) = dask.compute(mf.reduce(op, masked, keepdims=keepdims))
            assert_same_bits(actual, mf.reduce(op, kept, keepdims=keepdims), op)
    assert mf.vecdot(masked, masked).compute() == kept @ kept
    assert_same_bits(mf.sum(given[given > 99]).compute(), np.int64(0))
    with pytest.raises(ValueError, match="max needs an axis of length 1"):
        mf.max(given[given > 99]).compute()
    for function in (mf.argmax, mf.cumsum, mf.mean, lambda x: mf.top_k(x, 1)):
        with pytest.raises(ValueError, match="x has chunks of unknown sizes"):
            function(masked)


@marks.on("numpy")
def test_and_any_call_along_the_other_axes(backend):
    x = inputs.values((30, 5, 4))
    given = lazy(backend, x, (4, 2, 3))
    for function in (
        lambda x: mf.var(x, (1, 2)),
        lambda x: mf.max(x, (0, 2)),
        lambda x: mf.cumsum(x, 1, include_initial=True),
        lambda x: mf.linear_recurrence(x, x, 1, initial=x[:, 0]),
        lambda x: mf.top_k(x, 2, 1),
    ):
        (actual,) = dask.compute(function(given[given[:, 0, 0] > 0.5]))
        assert_same_bits(actual, function(x[x[:, 0, 0] > 0.5]))


@marks.on("numpy")
def test_one_block_of_unknown_size_and_blocks_of_the_other_byte_order(backend):
    x = inputs.values((30, 4))
    whole = lazy(backend, x.ravel(), -1)
    assert_same_bits(mf.cumsum(whole[whole > 0]).compute(), scans.cumsum(x[x > 0]))
    swapped = da.from_array(x.astype(x.dtype.newbyteorder()), (7, 3))
    assert_same_bits(mf.sum(swapped).compute(), mf.sum(x))
    assert_same_bits(mf.cumsum(swapped, 1).compute(), scans.cumsum(x, 1))
