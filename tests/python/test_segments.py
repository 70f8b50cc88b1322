"""Building Segments: what it takes, what it refuses, and what it does unchecked."""

import re

import monofold as mf
import numpy as np
import pytest
from support import dtypes, inputs, marks
from support.checks import assert_same_bits
from support.segments import MIXED_LENGTHS, HostSegments, check_reduce, each_element, reduced

MIXED = HostSegments(MIXED_LENGTHS)
X = inputs.values(MIXED.size)
on_gpu = marks.on("cupy", "torch-cuda", "emulated")


def assert_divides_like(backend, segments, host):
    assert segments.num_segments == len(host.lengths)
    x = X[: host.size]
    sums = mf.segment_reduce("sum", backend.put(x), segments)
    assert_same_bits(backend.get(sums), reduced("sum", x, host))


@marks.sweep
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "layout", [inputs.misaligned, inputs.every_other, inputs.reversed_in_memory]
)
def test_from_offsets(backend, layout, dtype):
    segments = mf.Segments.from_offsets(backend.put(layout(MIXED.offsets.astype(dtype))))
    assert segments.size == MIXED.size
    assert_divides_like(backend, segments, MIXED)


@marks.sweep
@marks.types(dtypes.INTEGERS, emulated=["int32"])
def test_from_lengths(backend, dtype):
    host = HostSegments([3, 0, 127, 127, 127, 0])
    assert_divides_like(
        backend, mf.Segments.from_lengths(backend.put(host.lengths.astype(dtype))), host
    )


@marks.sweep
@pytest.mark.parametrize("dtype", dtypes.INTEGERS)
def test_from_ids(backend, dtype):
    host = HostSegments([3, 0, 300, 1, 0]).shuffled()
    assert_divides_like(backend, mf.Segments.from_ids(backend.put(host.ids.astype(dtype)), 5), host)


@marks.sweep
@marks.each("count", [1, 255, 256, 257, 65_536, 65_537, 2**24 + 1], emulated=[1, 257, 65_537])
def test_ids_of_any_number_of_digits(backend, count):
    size = backend.large // 40
    ids = np.random.default_rng(0).choice(np.linspace(0, count - 1, 700).astype(np.int64), size)
    host = HostSegments(np.bincount(ids, minlength=count), ids)
    check_reduce(backend, "sum", inputs.values(size), host)


def test_no_ids(backend):
    host = HostSegments([0, 0, 0]).shuffled()
    assert_divides_like(backend, host.on(backend), host)


@marks.writable
def test_the_plan_does_not_depend_on_the_offsets_afterwards(backend):
    offsets = backend.put(MIXED.offsets)
    segments = mf.Segments.from_offsets(offsets)
    mf.cumsum(backend.put(np.full_like(MIXED.offsets, 2**40)), out=offsets)
    assert_divides_like(backend, segments, MIXED)


@pytest.mark.parametrize("size", [None, MIXED.size])
def test_unchecked_segments_give_the_same_bits(backend, size):
    lengths = backend.put(MIXED.lengths.astype(np.int32))
    for segments in [
        MIXED.on(backend, size=size, validate=False),
        mf.Segments.from_lengths(lengths, size=size, validate=False),
    ]:
        assert_divides_like(backend, segments, MIXED)
        scanned = mf.segment_scan("sum", backend.put(X), segments, reverse=True, exclusive=True)
        expected = each_element("cumsum", X, MIXED, reverse=True, exclusive=True)
        assert_same_bits(backend.get(scanned), expected)


BAD_OFFSETS = [
    ([1, 3, 5], "offsets[0] is 1, but must be 0"),
    ([0, 4, 3, 2, 5], "offsets[2] is 3, which is less than the 4 before it"),
    ([0, -1, 5], "offsets[1] is -1"),
    ([0, 2, -7], "offsets[2] is -7"),
    ([0, 2, 2**62], f"offsets[2] is {2**62}"),
    ([0, 6, 9], "offsets[1] is 6, but there are 5 values"),
    ([0, 2, 4], "offsets[2] is 4, but there are 5 values"),
    ([], "offsets is empty"),
]


@pytest.mark.parametrize(("offsets", "message"), BAD_OFFSETS, ids=str)
@pytest.mark.parametrize("size", [None, 5])
def test_the_first_bad_offset_is_named(backend, offsets, message, size):
    def run():
        segments = mf.Segments.from_offsets(backend.put(np.int64(offsets)), size=size)
        mf.segment_reduce("sum", backend.put(X[:5]), segments)

    with pytest.raises(ValueError, match=re.escape(message)):
        run()


@pytest.mark.parametrize(
    ("make", "array", "error", "message"),
    [
        (mf.Segments.from_lengths, [1, -2, -3], ValueError, "lengths[1] is -2"),
        (mf.Segments.from_lengths, [2**62] * 4, ValueError, "lengths[0]"),
        (lambda a: mf.Segments.from_lengths(a, size=4), [1, 2], ValueError, "add up to 3"),
        (lambda a: mf.Segments.from_ids(a, 3), [0, 3, -1], ValueError, "ids[1] is 3"),
        (lambda a: mf.Segments.from_ids(a, 3), [0, -1], ValueError, "ids[1] is -1"),
        (lambda a: mf.Segments.from_ids(a, 0), [0], ValueError, "ids[0] is 0"),
        (lambda a: mf.Segments.from_ids(a, -1), [0], ValueError, "num_segments"),
        (lambda a: mf.Segments.from_ids(a, 2.0), [0], TypeError, "num_segments"),
        (lambda a: mf.Segments.from_ids(a, 2), [0.0], TypeError, "ids has dtype float64"),
        (lambda a: mf.Segments.from_offsets(a, size=-1), [0], ValueError, "size"),
        (mf.Segments.from_offsets, [0.0, 1.0], TypeError, "offsets has dtype float64"),
        (mf.Segments.from_offsets, [[0, 1]], ValueError, "offsets must be a vector"),
        (mf.Segments.from_lengths, [True], TypeError, "lengths has dtype bool"),
        (mf.Segments, [0, 1], TypeError, "from_offsets"),
    ],
)
@marks.sweep
def test_other_bad_arguments_are_named(backend, make, array, error, message):
    with pytest.raises(error, match=re.escape(message)):
        make(backend.put(np.array(array)))


@marks.writable
@pytest.mark.parametrize(
    ("op", "length", "options", "error", "message"),
    [
        ("sum", 4, {}, ValueError, r"x has shape \(4,\), but the segments span 5"),
        ("top_k", 5, {}, ValueError, "top_k, which has no segmented form"),
        (mf.top_k, 5, {}, ValueError, "top_k, which has no segmented form"),
        ("sum", 5, {"empty": 1j}, ValueError, "empty is not a value of float32"),
        ("sum", 5, {"empty": (1, 2)}, ValueError, "empty has 2 numbers"),
        ("sum", 5, {"empty": "0"}, TypeError, "empty must be a number"),
    ],
)
def test_a_refused_call_writes_nothing(backend, op, length, options, error, message):
    segments = HostSegments([2, 3]).shuffled().on(backend)
    out = backend.put(np.float32([7, 7]))
    with pytest.raises(error, match=message):
        mf.segment_reduce(op, backend.put(X[:length]), segments, out=out, **options)
    assert backend.get(out).tolist() == [7, 7]


@marks.sweep
def test_more_refusals(backend):
    x, segments = backend.put(X[:2]), HostSegments([1, 1]).shuffled().on(backend)
    for empty in (np.nan, 0.5, 2**64 - 1):
        with pytest.raises(ValueError, match="empty is not a value of int64"):
            mf.segment_reduce("argmax", x, segments, empty=empty)
    with pytest.raises(ValueError, match="include_initial"):
        mf.segment_scan("sum", x, segments, include_initial=True)
    with pytest.raises(ValueError, match="out overlaps x"):
        mf.segment_reduce("sum", x, segments, out=x)
    with pytest.raises(ValueError, match="x has no axis"):
        mf.segment_softmax(backend.put(np.array(1.0)), segments)
    with pytest.raises(TypeError, match=r"segments must be a monofold\.Segments"):
        mf.segment_scan("sum", x, [0, 1, 2])


@on_gpu
def test_mixed_devices_are_refused(backend):
    with pytest.raises(ValueError, match="x is on the CPU, but segments is on GPU"):
        mf.segment_reduce("sum", X, MIXED.on(backend))
    with pytest.raises(ValueError, match="x is on GPU 0, but segments is on the CPU"):
        mf.segment_reduce("sum", backend.put(X), mf.Segments.from_offsets(MIXED.offsets))


@on_gpu
@pytest.mark.parametrize("size", [None, 2000])
def test_unchecked_garbage_stays_inside_the_arrays(backend, size):
    """The emulator's sanitizer judges the reads."""
    rng = np.random.default_rng(0)
    x = backend.put(X[:2000])
    garbage = [rng.integers(-bound, bound, 41) for bound in (3000, 2**63 - 1)]
    made = [
        mf.Segments.from_ids(backend.put(np.resize(g, 2000)), 40, validate=False) for g in garbage
    ]
    for array in [*garbage, np.arange(41) * 100, np.arange(41) * 10, np.arange(41)[::-1] * 50]:
        made.append(mf.Segments.from_offsets(backend.put(array), size=size, validate=False))
    lengths = backend.put(garbage[0][:40].astype(np.int32))
    made.append(mf.Segments.from_lengths(lengths, size=size, validate=False))
    for segments in made:
        for function, length in [(mf.segment_reduce, 40), (mf.segment_scan, 2000)]:
            canvas = np.full(length + 2000, 7, np.float32)
            out, whole = backend.put_views(canvas[1000:-1000], canvas)
            function("sum", x, segments, out=out)
            assert (np.delete(backend.get(whole), np.s_[1000:-1000]) == 7).all()
