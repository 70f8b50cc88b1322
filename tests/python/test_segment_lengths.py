"""A segment's bits depend on that segment alone, at any mix of lengths."""

import monofold as mf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import inputs, marks
from support.checks import assert_same_bits, assert_within_tree_error
from support.segments import HostSegments, check_reduce, check_scan, check_softmax
from support.strategies import quick, seeds

pytestmark = marks.sweep


@pytest.fixture(params=["small tiles", "whole tiles", "columns"])
def check_lengths(request, backend, tune):
    """Sums and scans segments. A small input is otherwise cut finer than a large one."""
    if request.param != "small tiles":
        tune(
            segment_min_tiles=0,
            cpu_task_length=1024,
            segment_min_columns=2,
            strip_warps_wanted=0,
        )

    def check(lengths):
        segments = HostSegments(lengths)
        x = inputs.values((segments.size, 2) if request.param == "columns" else segments.size)
        check_reduce(backend, "sum", x, segments)
        if segments.size:
            check_scan(backend, "sum", x, segments)

    return check


def test_every_short_length_mixed(check_lengths):
    check_lengths(range(71))
    check_lengths(np.random.default_rng(0).permutation(np.arange(355) % 71))


@marks.not_emulated
def test_every_short_length_uniform(check_lengths):
    for length in range(71):
        check_lengths([length] * 131)


@marks.each(
    "edge", [128, 192, 256, 512, 768, 1024, 2048, 2304, 4096, 4352, 8192], emulated=[256, 4096]
)
def test_lengths_around_an_edge(check_lengths, edge):
    check_lengths(inputs.around(edge))
    check_lengths([3, edge + 1, 0, edge, 1, edge - 1, 2])


def test_a_huge_segment_among_single_elements(backend, check_lengths):
    ones = [1] * (backend.large // 200)
    check_lengths([*ones, backend.large // 2, *ones])


@pytest.mark.parametrize(
    "lengths",
    [[0], [0] * 5000, [0] * 9000 + [7], [7] + [0] * 9000, [2, *[0] * 20_000, 300], [1] * 9001],
    ids=["one-empty", "all-empty", "empty-first", "empty-last", "empty-between", "one-each"],
)
def test_long_runs_of_empty_or_single_segments(check_lengths, lengths):
    check_lengths(lengths)


def test_power_law_lengths(backend, check_lengths):
    lengths = np.random.default_rng(0).zipf(1.5, 30_000).clip(max=9000) - 1
    check_lengths(lengths[np.cumsum(lengths) < min(backend.max_elements // 2, 500_000)])


lengths = st.lists(st.integers(0, 9) | st.integers(0, 300) | st.integers(0, 3000), max_size=12)


@settings(quick, max_examples=15)
@given(lengths=lengths.filter(sum), seed=seeds, reverse=st.booleans())
def test_any_lengths(backend, lengths, seed, reverse):
    segments = HostSegments(lengths)
    x = inputs.values(segments.size, seed=seed)
    check_reduce(backend, "sum", x, segments)
    check_scan(backend, "sum", x, segments, reverse=reverse, exclusive=reverse)
    check_softmax(backend, "softmax", x, segments)


def test_no_values_and_no_segments(backend):
    nothing = backend.put(np.zeros(0, np.float32))
    two, none = HostSegments([0, 0]).on(backend), HostSegments([]).on(backend)
    assert_same_bits(backend.get(mf.segment_reduce("sum", nothing, two)), np.float32([0, 0]))
    assert mf.segment_reduce("sum", nothing, none).shape == (0,)
    assert mf.segment_scan("sum", nothing, two).shape == (0,)
    assert mf.segment_softmax(nothing, two).shape == (0,)
    no_columns = backend.put(np.zeros((3, 0), np.float32))
    assert mf.segment_reduce("sum", no_columns, HostSegments([1, 2]).on(backend)).shape == (2, 0)


def test_sums_are_accurate_and_end_each_scan(backend):
    segments = HostSegments([3, 20_001, 40, 900])
    x = inputs.values(segments.size)
    sums = check_reduce(backend, "sum", x, segments)
    exact, magnitudes = (
        np.add.reduceat(v, segments.offsets[:-1], dtype=float) for v in (x, abs(x))
    )
    assert_within_tree_error(sums, exact, magnitudes, 20_001)
    assert_same_bits(check_scan(backend, "sum", x, segments)[segments.offsets[1:] - 1], sums)
