"""Segments of any axis and width, their lengths, ignored ids, and a recurrence's initial states."""

import pickle

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, scans, segments
from support.checks import assert_same_bits, fetch
from support.segments import MIXED_LENGTHS, HostSegments, check_reduce, check_scan, check_softmax

SOME = HostSegments([3, 0, 1, 40, 300, 0, 9, 700, 2])


@marks.sweep
@marks.each("width", [4, 8, 10, 12, 33, 64, 132, 260], emulated=[8, 33, 132])
@pytest.mark.parametrize("warps", [0, 10_000], ids=["whole partitions", "shared partitions"])
def test_every_width_of_a_strip(backend, tune, width, warps):
    tune(segment_min_columns=2, strip_warps_wanted=warps, strip_longest_run=8 if warps else 2)
    host = SOME if backend.name == "emulated" else HostSegments(MIXED_LENGTHS)
    x = inputs.values((host.size, width))
    for each in host, host.shuffled():
        check_reduce(backend, "sum", x, each)
        check_scan(backend, "sum", x, each)


@marks.sweep
@marks.types(["float32", "bfloat16", "float64"])
def test_every_task_on_packets_of_columns(backend, dtype):
    x = inputs.values((SOME.size, 24), dtype)
    check_scan(backend, "sum", x, SOME, reverse=True, include_initial=True)
    check_scan(backend, "max", x, SOME.shuffled(), reverse=True, exclusive=True)
    check_softmax(backend, "softmax", x, SOME)
    check_softmax(backend, "log_softmax", x, SOME.shuffled())


@pytest.mark.parametrize("axis", [1, -1])
def test_any_axis(backend, axis):
    x, plan = inputs.values((SOME.size, 2, 8)), SOME.on(backend)
    moved = backend.put(np.moveaxis(x, 0, axis).copy())
    results = (
        mf.segment_reduce("sum", moved, plan, axis),
        mf.segment_scan("sum", moved, plan, axis, include_initial=True),
        mf.segment_softmax(moved, plan, axis),
    )
    expected = (
        segments.reduced("sum", x, SOME),
        segments.each_element("cumsum", x, SOME, include_initial=True),
        segments.each_element("softmax", x, SOME),
    )
    assert_same_bits(fetch(backend, results), tuple(np.moveaxis(y, 0, axis) for y in expected))
    with pytest.raises(ValueError, match="along the divided axis"):
        mf.segment_reduce("sum", moved, plan)


@pytest.mark.parametrize("validate", [True, False])
def test_lengths(backend, validate):
    host = HostSegments([*MIXED_LENGTHS, *[0] * 3000, 70_000, 1])
    by_lengths = mf.Segments.from_lengths(backend.put(np.int32(host.lengths)), validate=validate)
    for plan in by_lengths, host.on(backend, validate=validate), SOME.shuffled().on(backend):
        expected = host.lengths if plan.num_segments > 9 else SOME.lengths
        assert_same_bits(backend.get(plan.lengths), expected)


def with_padding(backend, columns):
    """Values, which are kept, the segments of those alone, and the plan that ignores the others."""
    kept = SOME.shuffled()
    is_kept = np.random.default_rng(0).permutation(np.arange(kept.size + 600) < kept.size)
    ids = np.full(len(is_kept), -1, np.int32)
    ids[is_kept] = kept.ids
    x = inputs.values((len(ids), *columns))
    x[~is_kept] = np.nan
    return x, is_kept, kept, mf.Segments.from_ids(backend.put(ids), len(kept.lengths), ignore=-1)


@marks.sweep
@pytest.mark.parametrize("columns", [(), (8,)], ids=str)
def test_an_ignored_element_is_in_no_segment(backend, columns):
    x, is_kept, kept, plan = with_padding(backend, columns)

    def check(result, function, ignored, **options):
        expected = np.full_like(x, ignored)
        expected[is_kept] = segments.each_element(function, x[is_kept], kept, **options)
        assert_same_bits(backend.get(result), expected)

    there = backend.put(x)
    sums = mf.segment_reduce("sum", there, plan)
    assert_same_bits(backend.get(sums), segments.reduced("sum", x[is_kept], kept))
    assert_same_bits(backend.get(plan.lengths), kept.lengths)
    check(mf.segment_scan("sum", there, plan), "cumsum", 0)
    check(mf.segment_scan("sum", there, plan, reverse=True), "cumsum", 0, reverse=True)
    check(mf.segment_log_softmax(there, plan), "log_softmax", -np.inf)


@marks.on("numpy", "cupy")
def test_a_pickle_keeps_the_ignored_elements_out(backend):
    x, is_kept, kept, plan = with_padding(backend, ())
    loaded = pickle.loads(pickle.dumps(plan))
    assert_same_bits(backend.get(loaded.lengths), kept.lengths)
    places = backend.get(mf.segment_scan("argmax", backend.put(x), loaded))
    assert np.array_equal(places < 0, ~is_kept)


def recurrences(a, b, host, initial, **options):
    extra = int(options.get("include_initial", False))
    result = np.empty((host.size + extra * len(host.lengths), *b.shape[1:]), b.dtype)
    for i, (start, end) in enumerate(zip(host.offsets, host.offsets[1:], strict=False)):
        rows = host.order[start:end]
        own = scans.linear_recurrence(a[rows], b[rows], 0, initial=initial[i], **options)
        result[np.arange(start + i, end + i + 1) if extra else rows] = own
    return result


@marks.each(
    "options",
    [
        {},
        {"reverse": True, "exclusive": True},
        {"include_initial": True},
        {"include_initial": True, "reverse": True},
    ],
    emulated=[{"reverse": True, "exclusive": True}],
)
@marks.each("columns", [(), (8,)], emulated=[()])
def test_each_segment_starts_from_its_own_state(backend, options, columns):
    a, b = inputs.values((2, SOME.size, *columns))
    a = np.tanh(a)
    states = inputs.values((len(SOME.lengths), *columns), seed=1)
    arrays = backend.put(a), backend.put(b)
    for host in [SOME] if "include_initial" in options else [SOME.shuffled()]:
        for given, each in (backend.put(states), states), (0.3, np.full_like(states, 0.3)):
            plan = host.on(backend)
            result = mf.segment_scan("linear_recurrence", arrays, plan, initial=given, **options)
            assert_same_bits(backend.get(result), recurrences(a, b, host, each, **options))


@marks.on("numpy")
def test_initial_states_are_broadcast_promoted_and_checked(backend):
    plan, ones = mf.Segments.from_lengths([2, 1]), np.ones((2, 3), np.int64)

    def scan(initial, op="linear_recurrence"):
        return mf.segment_scan(op, (2 * ones, ones), plan, 1, initial=initial).tolist()

    assert scan([1, 10]) == [[3, 7, 21]] * 2
    assert scan([[0.25], [0]]) == [[1.5, 4, 1.5], [1, 3, 1]]
    with pytest.raises(ValueError, match=r"initial has shape \(3,\)"):
        scan([1, 2, 3])
    with pytest.raises(TypeError, match="only the operator linear_recurrence"):
        scan(1, "vecdot")
