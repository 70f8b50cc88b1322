"""Arrays in host memory go through the GPU in pieces, and get the bits of one call."""

from concurrent.futures import ThreadPoolExecutor

import monofold as mf
import numpy as np
import pytest
from support import chunked, definition, driver, inputs, marks, operators, own, scans
from support.checks import assert_same_bits, definition_of
from support.processes import run_program

pytestmark = marks.raw_cuda

# Its pieces have 32 KiB, so that small arrays take many.
SMALL = mf.ThroughCuda(memory=1 << 18)

SHAPES = [
    ((40_001,), 0),
    ((3, 20_001), 1),
    ((9001, 5), 0),
    ((5001, 9), 1),
    ((21, 3001), 0),
    ((5, 300, 33), 1),
]
shapes = marks.each("case", SHAPES, emulated=SHAPES[:4])
layouts = marks.each("layout", inputs.LAYOUTS, emulated=[np.ascontiguousarray])


@shapes
@layouts
def test_reductions(backend, layout, case):
    x, axis = layout(inputs.values(case[0])), case[1]
    assert_same_bits(mf.sum(x, axis, device=SMALL), definition.sum(x, axis))


@shapes
@layouts
def test_scans(backend, layout, case):
    x, axis = layout(inputs.values(case[0])), case[1]
    assert_same_bits(mf.cumsum(x, axis, device=SMALL), scans.cumsum(x, axis))


@pytest.mark.parametrize("option", ["exclusive", "reverse", "include_initial"])
@marks.each("case", SHAPES, emulated=SHAPES[:1])
def test_a_scans_options(backend, case, option):
    x, axis = inputs.values(case[0]), case[1]
    expected = scans.cumsum(x, axis, **{option: True})
    assert_same_bits(mf.cumsum(x, axis, device=SMALL, **{option: True}), expected)


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_scan_in_place(backend, exclusive):
    x = inputs.values(40_001)
    expected = scans.cumsum(x, exclusive=exclusive)
    assert mf.cumsum(x, out=x, exclusive=exclusive, device=SMALL) is x
    assert_same_bits(x, expected)


@marks.not_emulated
@pytest.mark.parametrize("function", ["argmax_margin", "nanargmin", "var", "logsumexp", "any"])
@pytest.mark.parametrize("axis", [None, 0, (0, 2)])
def test_other_reductions_and_axes(backend, function, axis):
    x = inputs.values((70, 5, 301), "bfloat16").transpose(2, 1, 0)
    expected = definition_of(function)(x, axis)
    assert_same_bits(getattr(mf, function)(x, axis, device=SMALL), expected)


@marks.not_emulated
def test_several_inputs_and_operators(backend):
    a, b = 1 - inputs.values((3, 30_001), seed=1) / 4096, inputs.values((3, 30_001))
    assert_same_bits(mf.vecdot(a, b[0], device=SMALL), operators.vecdot(a, b[0]))
    for factors in a, 0.5:
        expected = scans.linear_recurrence(factors, b, 1, initial=2.0)
        assert_same_bits(mf.linear_recurrence(factors, b, 1, initial=2.0, device=SMALL), expected)
    expected = definition.sum(b, 1), definition.argmax(b, 1)
    assert_same_bits(mf.reduce(("sum", "argmax"), b, 1, device=SMALL), expected)


@marks.not_emulated
@shapes
def test_an_operator_that_sees_indices(backend, case):
    x, axis, hashes = inputs.values(case[0], "uint32"), case[1], chunked.HASHES
    rows = np.moveaxis(x, axis, -1)
    assert_same_bits(mf.reduce(hashes.op, x, axis, device=SMALL), hashes.expected(own.fold, rows))
    scanned = mf.scan(hashes.op, x, axis, device=SMALL)
    assert_same_bits(np.moveaxis(scanned, axis, -1), hashes.expected(own.scan, rows))


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (1,)])
def test_hardly_any_elements(backend, shape):
    x = inputs.values(shape)
    assert_same_bits(mf.sum(x, 0, device="cuda"), definition.sum(x, 0))
    assert_same_bits(mf.cumsum(x, 0, device="cuda:0"), scans.cumsum(x, 0))


@marks.each("shape", [(50_001,), (9001, 5), (30, 2001)], emulated=[(50_001,)])
def test_an_accumulators_chunks(backend, shape):
    x = inputs.values(shape)
    first, second, third = np.split(x, [len(x) // 3, len(x) // 2])
    running = mf.Accumulator("sum")
    running.update(first, device=SMALL)
    running.update(backend.put(second.copy()))
    assert_same_bits(running.scan(third, device=SMALL), scans.cumsum(x, 0)[len(x) // 2 :])
    assert_same_bits(running.result(), definition.sum(x, 0))


def test_a_memory_map(backend, tmp_path):
    x = inputs.values(40_001)
    np.save(tmp_path / "x.npy", x)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", x.dtype, x.shape)
    mf.cumsum(np.load(tmp_path / "x.npy", mmap_mode="r"), out=out, device=SMALL)
    assert_same_bits(out, scans.cumsum(x))


def test_pinned_memory_and_the_default_pieces(backend):
    x = inputs.values(8 * backend.large if backend.name == "driver" else backend.large)
    with driver.pinned(x) as pinned, driver.pinned(np.zeros_like(x)) as out:
        for source, target in (pinned, out), (x, None):
            assert_same_bits(mf.sum(source, device="cuda"), mf.sum(x))
            assert_same_bits(mf.cumsum(source, out=target, device="cuda"), mf.cumsum(x))


def test_calls_from_several_threads(backend):
    x = inputs.values((4, 40_001))
    with ThreadPoolExecutor(4) as pool:
        scanned = list(pool.map(lambda row: mf.cumsum(row, device=SMALL), x))
    assert_same_bits(np.array(scanned), scans.cumsum(x, 1))


def test_an_array_larger_than_the_gpu_and_ctrl_c(backend):
    assert run_program("stream_without_end", MONOFOLD_EMULATOR_MEMORY_MIB="1") == "ok"


def test_the_device_must_suit_the_array(backend):
    x = inputs.values(5)
    assert_same_bits(mf.sum(x, device="cpu"), definition.sum(x))
    assert_same_bits(backend.get(mf.sum(backend.put(x), device="cuda")), definition.sum(x))
    with pytest.raises(ValueError, match="device is the CPU, but x is on GPU 0"):
        mf.sum(backend.put(x), device="cpu")
    with pytest.raises(ValueError, match=r"\bout\b"):
        mf.cumsum(x, out=backend.put(x), device="cuda")


@pytest.mark.parametrize(
    ("device", "error", "message"),
    [
        (lambda: "gpu", ValueError, "device must be"),
        (lambda: 0, TypeError, "device must be"),
        (lambda: "cuda:99", ValueError, "99"),
        (lambda: mf.ThroughCuda(memory=1000), ValueError, "memory must be 262144"),
        (lambda: mf.ThroughCuda(memory=1e9), TypeError, "memory must be an integer"),
        (lambda: mf.ThroughCuda(-1), ValueError, "ordinal must be"),
    ],
)
def test_bad_devices(backend, device, error, message):
    with pytest.raises(error, match=message):
        mf.sum(np.ones(5), device=device())
