"""Arrays with more axes that do not merge than a kernel walks, as Fortran's order gives."""

import monofold as mf
import numpy as np
import pytest
from support import definition, inputs, marks, scans, top_k
from support.checks import assert_same_bits, check, check_writes, fetch
from support.segments import HostSegments, check_reduce, check_scan

pytestmark = marks.on("numpy", "torch-cpu", "cupy", "emulated")

SHAPE = (5, 2, 3, 2, 2, 2, 3, 2, 2, 2, 2)
X = np.asfortranarray(inputs.values(SHAPE))


@marks.each("function", ["sum", "max", "argmax"], emulated=["sum"])
@pytest.mark.parametrize("axis", [None, 0, -1], ids=str)
def test_reductions(backend, function, axis):
    check(backend, function, X, axis=axis)


@marks.sweep
@marks.types(["bool", "int16", "float64", "complex128"], emulated=[])
def test_elements_of_any_size(backend, dtype):
    check(backend, "sum", np.asfortranarray(inputs.values(SHAPE, dtype)))


@marks.sweep
def test_axes_that_take_turns_or_run_backwards(backend):
    check(backend, "sum", inputs.values((2,) * 17), axis=tuple(range(0, 17, 2)), keepdims=True)
    check(backend, "sum", X[::-1, :, ::2], axis=tuple(range(1, 11)))
    check(backend, "sum", X[:0], axis=0)


def test_out_has_them_and_the_input_does_not(backend):
    x = np.ascontiguousarray(X)
    for function, define in (mf.sum, definition.sum), (mf.cumsum, scans.cumsum):
        given = backend.put(x)
        write = lambda out: function(given, 0, out=out)  # noqa: B023, E731
        check_writes(backend, write, define(x, 0), np.asfortranarray, function.__name__)


@marks.not_emulated
def test_the_other_families(backend):
    check(backend, "cumsum", X, axis=2, reverse=True, include_initial=True)
    check(backend, "softmax", X, axis=None)
    assert_same_bits(fetch(backend, mf.top_k(backend.put(X), 2, 0)), top_k.top_k(X, 2, 0))
    check_reduce(backend, "sum", X, HostSegments([2, 3]))
    check_scan(backend, "sum", X, HostSegments([2, 3]).shuffled())
    options = {"axis": 0, "exclusive": True}
    actual = mf.linear_recurrence(0.5, backend.put(X), initial=backend.put(X[1]), **options)
    dense = np.ascontiguousarray(X)
    expected = mf.linear_recurrence(0.5, dense, initial=dense[1], **options)
    assert_same_bits(backend.get(actual), expected)


@marks.not_emulated
def test_chunks(backend):
    running = mf.Accumulator("sum")
    running.update(backend.put(X[:2]))
    assert_same_bits(backend.get(running.scan(backend.put(X[2:]))), scans.cumsum(X, 0)[2:])
    out = backend.put(np.zeros(SHAPE[1:], np.float32, order="F"))
    assert_same_bits(backend.get(running.result(out=out)), definition.sum(X, 0))


@marks.raw_cuda
def test_a_host_array_through_the_gpu(backend):
    assert_same_bits(mf.sum(X, 0, device="cuda"), definition.sum(X, 0))
