"""Every path of the scan kernels gives the bits of the definition, and writes nothing else."""

from functools import partial

import monofold as mf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import inputs, marks, scans
from support.checks import assert_same_bits, check, check_writes
from support.strategies import quick, views

pytestmark = marks.sweep

OPTIONS = [{}, {"exclusive": True, "reverse": True}, {"include_initial": True}]
every_option = pytest.mark.parametrize("options", OPTIONS, ids=lambda o: "-".join(o) or "plain")
ROWS = [(1, 1), (301, 2), (100, 7), (37, 16), (50, 33), (9, 257), (3, 2500), (2, 4097), (3, 20_001)]
COLUMNS = [(1, 3, 5), (1, 5, 999), (40, 9, 7), (3, 100, 64), (1, 70, 333), (2, 3001, 3)]
COLUMNS += [(1, 1100, 16), (2, 400, 70), (2, 130, 259), (1, 35_000, 2)]
LARGE = [(200_001, 5, 1), (40_000, 100, 1), (700, 6001, 1), (30, 100_001, 1), (1, 3, 1_000_001)]
LARGE += [(1, 300_001, 7), (1, 3001, 1001), (90, 601, 33), (20_000, 6, 20), (1, 70_001, 60)]


def check_into(backend, x, axis, like, function="cumsum", **options):
    """`like` gives out its layout. No byte around out may change."""
    __tracebackhide__ = True
    case = f"{function} of {x.dtype}{list(x.shape)}, strides {x.strides}, axis {axis}, {options}"
    expected = getattr(scans, function)(x, axis, **options)
    write = partial(getattr(mf, function), backend.put(x), axis, **options)
    check_writes(backend, write, expected, like, case)


@pytest.fixture(params=["small", "large"])
def any_size(request, tune):
    tune(**AS_IF_LARGE if request.param == "large" else {})


@every_option
@marks.types(["float32", "bfloat16", "int8", "complex128"])
def test_rows_and_columns(backend, any_size, dtype, options):
    for shape in ROWS + COLUMNS:
        x = inputs.misaligned(inputs.values(shape, dtype))
        check_into(backend, x, 1, inputs.misaligned, **options)


@marks.not_emulated
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int32"])
def test_inputs_that_fill_a_gpu(backend, dtype):
    for shape in LARGE:
        check(backend, "cumsum", inputs.values(shape, dtype), axis=1)


# With few threads, these inputs count as large.
AS_IF_LARGE = {
    "scan_tile_threads": 4,
    "scan_tile_staged_threads": 8,
    "scan_tile_staged_bytes": 128,
    "scan_tile_strip_threads": 128,
    "scan_tile_prefetch_bytes": 1 << 15,
}
TUNINGS = {
    "many parts": {"scan_tile_threads": 32, "scan_tile_small_run": 2},
    "as if large": AS_IF_LARGE,
    "narrow strips": {
        **AS_IF_LARGE,
        "scan_tile_strip_bytes": 128,
        "scan_tile_staged_run_bytes": 16,
    },
    "persistent": {**AS_IF_LARGE, "scan_persistent_busy_percent": 0},
    "small row tiles": {"scan_tile_row_threads": 0, "scan_warps": 1, "scan_run_bytes": 16},
    "large row tiles": {"scan_tile_row_threads": 0, "scan_warps": 16, "scan_lane_bytes": 64},
}


@marks.types(["float32", "bfloat16", "float64"])
@pytest.mark.parametrize("tuning", TUNINGS)
@marks.slow_if_emulated
def test_tile_sizes_change_no_bit(backend, tune, tuning, dtype):
    tune(**TUNINGS[tuning])
    for shape in ROWS + COLUMNS:
        check(backend, "cumsum", inputs.values(shape, dtype), axis=1)


@marks.types(["float32", "bfloat16", "float64", "complex64"], emulated=["float32"])
@marks.each("tuning", ["as if large", "small row tiles", "persistent"], emulated=["persistent"])
@pytest.mark.parametrize("options", OPTIONS[:2], ids=["plain", "exclusive-reverse"])
def test_products_that_leave_the_range_and_return(backend, tune, tuning, options, dtype):
    tune(**TUNINGS[tuning])
    for shape in [(50, 33), (3, 5001), (2, 300, 70)]:
        x = inputs.values(shape, dtype)
        x[0, 5], x[1, 9], x[1, 20] = 0, 1e-36, 1e36
        x[:, 3::50] *= 2.0**20
        check(backend, "cumprod", x, axis=1, **options)


def test_runs_that_are_whole_vectors_beside_columns(backend, any_size):
    x = inputs.values((3, 300, 72)).swapaxes(1, 2)
    check_into(backend, x, 1, np.ascontiguousarray)
    check_into(
        backend, np.ascontiguousarray(x), 1, lambda out: out.swapaxes(1, 2).copy().swapaxes(1, 2)
    )


@pytest.mark.parametrize("layout", inputs.LAYOUTS, ids=lambda layout: layout.__name__)
@marks.slow_if_emulated
def test_any_layout_of_x_or_out(backend, any_size, layout):
    for shape in [(33, 21), (3, 5001), (700, 5), (4, 300, 6), (150, 141)]:
        x = inputs.values(shape)
        for axis in (0, 1):
            check_into(backend, layout(x), axis, np.ascontiguousarray)
            check_into(backend, x, axis, layout)


@pytest.mark.parametrize("options", OPTIONS[:2], ids=["plain", "exclusive-reverse"])
def test_in_place(backend, any_size, options):
    for shape in ROWS + COLUMNS:
        values = inputs.values(shape)
        x = backend.put(values)
        mf.cumsum(x, 1, out=x, **options)
        assert_same_bits(backend.get(x), scans.cumsum(values, 1, **options), shape)


def test_every_overlap_of_the_last_strip(backend, tune):
    tune(**TUNINGS["narrow strips"])
    for width in range(33, 84):
        check_into(backend, inputs.values((70, width)), 0, inputs.misaligned)
        check_into(backend, inputs.values((70, width)), 0, np.ascontiguousarray)


def test_broadcast_input(backend, any_size):
    for x in [inputs.values((1, 300)), inputs.values((200, 1))]:
        for axis in (0, 1):
            check(backend, "cumsum", np.broadcast_to(x, (200, 300)), axis=axis)


@every_option
@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (4, 1), (1, 4)])
def test_no_elements_or_one(backend, shape, options):
    for reverse in (False, True):
        check(backend, "cumsum", inputs.values(shape), axis=1, **options | {"reverse": reverse})


@quick
@given(x=views(inputs.values), options=st.sampled_from(OPTIONS), data=st.data())
def test_any_view(backend, x, options, data):
    check(backend, "cumsum", x, axis=data.draw(st.integers(-x.ndim, x.ndim - 1)), **options)
