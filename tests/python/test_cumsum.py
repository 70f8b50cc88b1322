"""Scans of whole vectors."""

import monofold as mf
import numpy as np
import pytest
from support import inputs, marks, scans
from support.checks import assert_same_bits, assert_within_tree_error, check

pytestmark = marks.sweep


@marks.types(["float32", "float64", "bfloat16", "int32"], emulated=["float32", "int32"])
def test_every_length_around_an_edge(backend, dtype):
    for length in inputs.affordable(backend, inputs.VECTOR_LENGTHS):
        check(backend, "cumsum", inputs.values(length, dtype, seed=length))


@pytest.mark.parametrize("tiles", [37, pytest.param(1025, marks=marks.not_emulated)])
def test_totals_are_carried_over_many_tiles(backend, tiles):
    check(backend, "cumsum", inputs.values(tiles * 16384 + 3))


@pytest.mark.parametrize("layout", [inputs.every_other, inputs.reversed_in_memory])
def test_strided_input(backend, layout):
    for length in (1, 67, 4097, backend.large):
        check(backend, "cumsum", layout(inputs.values(length)))


def test_one_value_repeated_by_a_zero_stride(backend):
    check(backend, "cumsum", np.broadcast_to(np.array([0.1], np.float32), (20_001,)))


@pytest.mark.parametrize("layout", [np.array, inputs.misaligned, inputs.reversed_in_memory])
def test_in_place(backend, layout):
    for length in (67, backend.large):
        values = inputs.values(length)
        x = backend.put(layout(values))
        assert mf.cumsum(x, out=x) is x
        assert_same_bits(backend.get(x), scans.cumsum(values))


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_a_vectors_axis_may_be_named(backend, axis):
    x = inputs.values(67)
    assert_same_bits(backend.get(mf.cumsum(backend.put(x), axis)), scans.cumsum(x))


def test_each_element_is_the_sum_of_its_prefix(backend):
    x = inputs.values(40_000)
    scanned = backend.get(mf.cumsum(backend.put(x)))
    for length in (1, 7, 1000, 4097, 16385, 40_000):
        assert_same_bits(scanned[length - 1], backend.get(mf.sum(backend.put(x[:length]))), length)


@marks.types(["float32", "float64", "bfloat16"])
def test_never_decreases_and_is_flat_across_zeros(backend, dtype):
    x = np.abs(inputs.values(backend.large, dtype))
    x[1::2] = 0
    steps = np.diff(check(backend, "cumsum", x).astype(np.float64))
    assert np.all(steps >= 0)
    assert np.all(steps[::2] == 0)


def test_the_error_grows_with_the_logarithm(backend):
    x = np.abs(inputs.values(backend.large))
    exact = np.cumsum(x, dtype=np.float64)
    assert_within_tree_error(check(backend, "cumsum", x), exact, exact, x.size)
