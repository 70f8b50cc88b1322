"""`scatter_reduce` has the bits of segments from the same ids, and `take` is its transpose."""

import monofold as mf
import numpy as np
import pytest
from support import driver, inputs, marks, segments
from support.checks import assert_same_bits, check_writes, fetch
from support.segments import MIXED_LENGTHS, HostSegments

MIXED = HostSegments(MIXED_LENGTHS).shuffled()
FILLED = HostSegments([2, 3, 40, 300, 9, 2, 700]).shuffled()


def of_ids(ids, size):
    return HostSegments(np.bincount(ids, minlength=size), ids)


def check_scatter(backend, op, x, host, **options):
    __tracebackhide__ = True
    result = mf.scatter_reduce(
        op, backend.put(x), backend.put(host.ids), len(host.lengths), **options
    )
    assert_same_bits(fetch(backend, result), segments.reduced(op, x, host), f"{op} of {x.shape}")


@pytest.mark.parametrize("columns", [(), (1,), (3,), (8,), (2, 34)], ids=str)
def test_sums_of_any_width(backend, columns):
    check_scatter(backend, "sum", inputs.values((MIXED.size, *columns)), MIXED)


@marks.sweep
@marks.types(
    ["bool", "int8", "bfloat16", "float64", "complex64", "complex128"], emulated=["bfloat16"]
)
def test_elements_of_every_size(backend, dtype):
    for columns in (), (16,):
        check_scatter(backend, "sum", inputs.values((FILLED.size, *columns), dtype), FILLED)


@marks.sweep
@marks.each(
    "op",
    ["mean", "prod", "var", "max", "argmax", "argmin_margin", "logsumexp"],
    emulated=["argmax"],
)
def test_other_operators(backend, op):
    for columns in (), (12,):
        check_scatter(backend, op, inputs.values((FILLED.size, *columns)), FILLED)


@marks.on("numpy", "cupy")
def test_several_operators_two_arrays_and_a_users_own(backend):
    x, ids = backend.put(inputs.values((FILLED.size, 8))), backend.put(FILLED.ids)
    own = mf.Operator("a + b", "0", lift="x * x")
    for op, arrays in (("sum", "argmax"), x), ("vecdot", (x, x[:, :1])), (own, x), (own, x[:, 0]):
        planned = mf.segment_reduce(op, arrays, FILLED.on(backend))
        scattered = mf.scatter_reduce(op, arrays, ids, len(FILLED.lengths))
        assert_same_bits(fetch(backend, scattered), fetch(backend, planned))


@marks.sweep
@marks.each("size", [1, 2, 256, 257, 2048, 5000, 70_000, 2**23 + 1], emulated=[1, 257, 70_000])
def test_every_number_of_sorting_passes(backend, tune, size):
    tune(cpu_task_length=1024)
    rng = np.random.default_rng(size)
    ids = np.append(rng.integers(0, size, 9000), [size - 1, 0])
    ids[rng.random(len(ids)) < 0.3] = size // 2
    check_scatter(backend, "sum", inputs.values(len(ids)), of_ids(ids, size))


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("size", [1000, 300_000])
def test_many_tiles_of_skewed_ids(backend, size):
    ids = np.minimum(np.random.default_rng(0).zipf(1.2, 2_000_003) - 1, size - 1)
    check_scatter(backend, "sum", inputs.values(len(ids)), of_ids(ids, size))


@marks.sweep
@marks.types(["int8", "uint8", "int16", "uint32", "int64", "uint64"], emulated=["int64"])
def test_ids_of_any_integer_type_and_stride(backend, dtype):
    x, ids = inputs.values(FILLED.size), inputs.every_other(FILLED.ids.astype(dtype))
    check_scatter(backend, "sum", inputs.reversed_in_memory(x), HostSegments(FILLED.lengths, ids))


@marks.writable
@pytest.mark.parametrize("axis", [1, -1])
def test_any_axis_into_any_out(backend, axis):
    x = inputs.values((FILLED.size, 4, 2))
    expected = np.moveaxis(segments.reduced("sum", x, FILLED), 0, axis)
    arguments = backend.put(np.moveaxis(x, 0, axis).copy()), backend.put(FILLED.ids), 7, axis
    for like in np.copy, inputs.column_major:
        write = lambda out: mf.scatter_reduce("sum", *arguments, out=out)  # noqa: E731
        check_writes(backend, write, expected, like, f"axis {axis}")


@pytest.mark.parametrize("columns", [(), (8,)], ids=str)
@pytest.mark.parametrize("options", [{"ignore": -100}, {"ignore": 3}, {"validate": False}], ids=str)
def test_dropped_ids_change_no_other_bit(backend, columns, options):
    x, ids = inputs.values((FILLED.size, *columns)), FILLED.ids.copy()
    is_dropped = (ids == 3) | (np.arange(len(ids)) % 5 == 0)
    ids[is_dropped] = np.resize(options.get("ignore", [7, -1, 2**31 - 1]), is_dropped.sum())
    x[is_dropped] = np.nan
    result = mf.scatter_reduce("sum", backend.put(x), backend.put(ids), 7, **options)
    kept = of_ids(ids[~is_dropped], 7)
    assert_same_bits(backend.get(result), segments.reduced("sum", x[~is_dropped], kept))


@marks.sweep
@pytest.mark.parametrize("columns", [(), (8,)], ids=str)
def test_nothing_to_fold(backend, columns):
    def scatter(ids, size, **options):
        x = backend.put(np.ones((len(ids), *columns), np.float32))
        return backend.get(mf.scatter_reduce("sum", x, backend.put(np.int32(ids)), size, **options))

    sevens = np.full((2, *columns), 7, np.float32)
    assert_same_bits(scatter([], 2, empty=7), sevens)
    assert_same_bits(scatter([5] * 300, 2, ignore=5, empty=7), sevens)
    assert_same_bits(scatter([5], 0, validate=False), sevens[:0])


@marks.writable
def test_a_bad_id_is_named_and_nothing_is_written(backend):
    x, ids = backend.put(np.ones(3, np.float32)), backend.put(np.int32([0, 3, -1]))
    out = backend.put(np.full(3, 7, np.float32))
    with pytest.raises(ValueError, match=r"ids\[1\] is 3, but there are 3 segments"):
        mf.scatter_reduce("sum", x, ids, 3, out=out)
    with pytest.raises(ValueError, match=r"ids\[2\] is -1, but x has 3 elements along axis 0"):
        mf.take(x, ids, ignore=3, out=out)
    assert backend.get(out).tolist() == [7, 7, 7]


@marks.on("numpy")
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mf.scatter_reduce("sum", [1.0], [0.0], 1), TypeError, "ids has dtype float64"),
        (lambda: mf.scatter_reduce("sum", [1.0], [[0]], 1), ValueError, "ids must be a vector"),
        (lambda: mf.scatter_reduce("sum", [1.0], [0, 0], 1), ValueError, "there are 2 ids"),
        (lambda: mf.scatter_reduce("sum", [1.0], [0], -1), ValueError, "size is -1"),
        (lambda: mf.scatter_reduce("sum", [1.0], [0], 0), ValueError, r"ids\[0\] is 0"),
        (lambda: mf.scatter_reduce("sum", [1.0], [0], 1, 1), ValueError, "axis 1"),
        (lambda: mf.scatter_reduce("sum", 1.0, [0], 1), ValueError, "x has no axis"),
        (lambda: mf.scatter_reduce("sum", [1.0], [0], 1, ignore=0.5), TypeError, "ignore"),
        (lambda: mf.scatter_reduce("top_k", [1.0], [0], 1), ValueError, "op is top_k"),
        (lambda: mf.take([1.0], [True]), TypeError, "ids has dtype bool"),
        (lambda: mf.take(1.0, [0]), ValueError, "x has no axis"),
        (lambda: mf.take([1.0], np.int8([[0, 0], [1, 0]]).T), ValueError, r"ids.flat\[1\] is 1"),
    ],
)
def test_bad_arguments_are_named(backend, call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(), (0,), (301,), (5, 7)], ids=str)
def test_take_is_numpys(backend, axis, shape):
    x = inputs.values((6, 9, 8))
    ids = np.random.default_rng(0).integers(0, 6, shape, np.int32)
    taken = mf.take(backend.put(x), backend.put(np.asarray(ids)), axis)
    assert_same_bits(backend.get(taken), np.take(x, ids, axis))


@marks.sweep
@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "float64", "complex128"])
def test_take_from_any_layout_drops_ids(backend, tune, dtype):
    tune(cpu_task_length=64)
    x, ids = inputs.values((9, 24), dtype), np.int16([[8, 9, 0], [-1, 2, 8]] * 9)
    expected = x[ids.clip(0, 8)]
    expected[(ids < 0) | (ids == 2) | (ids > 8)] = 0
    for like in np.copy, inputs.column_major, inputs.misaligned, inputs.reversed_in_memory:
        arrays = backend.put(like(x)), backend.put(like(ids))
        write = lambda out, given=arrays: mf.take(*given, ignore=2, validate=False, out=out)  # noqa: E731
        check_writes(backend, write, expected, like, like.__name__)


@marks.raw_cuda
def test_unchecked_ids_may_change_under_a_graph(backend):
    values = inputs.values(FILLED.size)
    x, ids = backend.put(values), backend.put(FILLED.ids)
    sums, taken = backend.put(np.zeros(7, np.float32)), backend.put(values)

    def both(stream):
        with pytest.raises(RuntimeError, match="cannot be captured"):
            mf.scatter_reduce("sum", x, ids, 7, out=sums, stream=stream)
        mf.scatter_reduce("sum", x, ids, 7, validate=False, out=sums, stream=stream)
        mf.take(sums, ids, validate=False, out=taken, stream=stream)

    with driver.Stream() as stream, driver.Graph(stream, lambda: both(stream.handle)) as graph:
        for host in FILLED.shuffled(1), FILLED.shuffled(2):
            ids.allocation.write(host.ids)
            graph.launch(stream)
            stream.synchronize()
            assert_same_bits(backend.get(taken), segments.reduced("sum", values, host)[host.ids])


@marks.on("numpy")
def test_an_ignored_id_beyond_int64_is_refused(backend):
    with pytest.raises(ValueError, match="ignore is 18446744073709551615"):
        mf.take([1.0], np.uint64([2**64 - 1]), ignore=2**64 - 1)
