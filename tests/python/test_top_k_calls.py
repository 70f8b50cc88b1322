"""top_k's arguments: empty results, `out`, errors, streams and graphs."""

import monofold as mf
import numpy as np
import pytest
from support import driver, inputs, marks
from support.checks import assert_same_bits, fetch
from support.frameworks import framework_of
from support.top_k import check_top_k, top_k


def blanks(*shape):
    return np.full(shape, 7, np.float32), np.full(shape, 7, np.int64)


@pytest.mark.parametrize(("shape", "k"), [((3, 5), 0), ((3, 0), 0), ((0, 5), 2)], ids=str)
def test_empty_results(backend, shape, k):
    check_top_k(backend, inputs.values(shape), k)


@marks.writable
@pytest.mark.parametrize("layout", inputs.FORWARD_LAYOUTS)
@pytest.mark.parametrize("k", [2, 20])
def test_out_in_any_layout(backend, layout, k):
    x = inputs.values((5, 45))
    out = tuple(backend.put(layout(blank)) for blank in blanks(5, k))
    values, indices = mf.top_k(backend.put(x), k, out=out)
    assert values is out[0]
    assert indices is out[1]
    assert_same_bits(fetch(backend, out), top_k(x, k))


@marks.writable
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"k": -1}, ValueError, "k must not be negative"),
        ({"k": 4, "axis": 0}, ValueError, "k is 4, but axis 0 of x has only 3"),
        ({"k": 2**70}, ValueError, "k is"),
        ({"k": 2.0}, TypeError, "k must be one integer"),
        ({"k": True}, TypeError, "k must be one integer"),
        ({"k": 3}, ValueError, r"values has shape \(3, 2\), but must have \(3, 3\)"),
        ({"k": 2, "axis": 2}, np.exceptions.AxisError, "axis 2 is out of bounds"),
        ({"k": 2, "axis": None}, TypeError, "axis must be one integer"),
        ({"k": 2, "axis": (0, 1)}, TypeError, "axis must be one integer"),
        ({"k": 2, "mode": "max"}, ValueError, "mode must be 'largest' or 'smallest'"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(backend, arguments, error, message):
    out = tuple(map(backend.put, blanks(3, 2)))
    with pytest.raises(error, match=message):
        mf.top_k(backend.put(inputs.values((3, 5000))), out=out, **arguments)
    assert_same_bits(fetch(backend, out), blanks(3, 2))


@marks.writable
def test_a_bad_out_is_refused(backend):
    host = inputs.values((3, 4), "int64")
    x, inside_x = backend.put_views(host, host[:, :2])
    floats, integers = map(backend.put, blanks(3, 2))
    for out, error, message in [
        (integers, TypeError, "out must be a tuple of 2"),
        ((floats, integers), TypeError, "values has dtype float32, but must have int64"),
        ((integers, floats), TypeError, "indices has dtype float32, but must have int64"),
        ((integers, integers), ValueError, "indices overlaps out.values"),
        ((integers, inside_x), ValueError, "indices overlaps x"),
    ]:
        with pytest.raises(error, match=message):
            mf.top_k(x, 2, out=out)
    assert_same_bits(fetch(backend, (x, floats, integers)), (host, *blanks(3, 2)))


def test_complex_numbers_have_no_order():
    with pytest.raises(TypeError, match="complex64"):
        mf.top_k(np.ones(3, np.complex64), 1)


@marks.raw_cuda
@pytest.mark.parametrize(("length", "k"), [(45, 2), (20_001, 20)])
def test_a_graph_is_one_kernel_that_replays_on_any_stream(backend, length, k):
    x, out = backend.put(inputs.values((2, length))), tuple(map(backend.put, blanks(2, k)))
    with (
        driver.streams(2) as streams,
        driver.Graph(
            streams[0], lambda: mf.top_k(x, k, out=out, stream=streams[0].handle)
        ) as graph,
    ):
        assert graph.node_types() == [driver.KERNEL_NODE]
        for seed, stream in enumerate(streams * 2):
            values = inputs.values((2, length), seed=seed)
            x.allocation.write(values)
            graph.launch(stream)
            stream.synchronize()
            assert_same_bits(fetch(backend, out), top_k(values, k))


@marks.on("cupy", "torch-cuda")
def test_the_call_waits_for_its_input_on_the_named_stream(backend):
    framework = framework_of(backend)
    stream = framework.new_stream()
    for seed in range(3):
        values = inputs.values((2, 20_001), seed=seed)
        source = backend.put(values)
        with framework.inside(stream):
            framework.delay()
            x = framework.copy(source)
        assert_same_bits(fetch(backend, mf.top_k(x, 20, stream=stream)), top_k(values, 20))
