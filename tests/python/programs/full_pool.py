"""An array library's pool holds all the GPU, most of it unused. Every kind of call still works."""

import contextlib
import os
import sys

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "true"
os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.1"

import monofold as mf
from monofold._arrays import pools
from support import backends, definition, device_array, driver, inputs, scans, sparse
from support.checks import assert_same_bits, wait_until
from support.segments import HostSegments, reduced

backend = backends.load(sys.argv[1])
LENGTH = 6000 if backend.name == "emulated" else 3_000_000
X, SEGMENTS = inputs.values(LENGTH), HostSegments([LENGTH // 3] * 3).shuffled()
MATRIX = sparse.with_row_lengths([5, LENGTH - 5], LENGTH)
x, ids, arrays = backend.put(X), backend.put(SEGMENTS.ids), tuple(map(backend.put, MATRIX[:3]))


def calls():
    segments = mf.Segments.from_ids(ids, 3)
    yield mf.segment_reduce("sum", x, segments), reduced("sum", X, SEGMENTS)
    yield mf.CsrMatrix(arrays, MATRIX.shape) @ x, sparse.product(MATRIX, X)
    running = mf.Accumulator("sum")
    yield running.scan(x), scans.cumsum(X)
    yield running.copy().result(), definition.sum(X)
    if backend.name == "jax-cuda":
        yield compiled(x), scans.cumsum(X)


def check_calls():
    for actual, expected in calls():
        assert_same_bits(backend.get(actual), expected)
    assert_same_bits(mf.sum(X, device="cuda"), definition.sum(X))


def take_all(allocate):
    taken = []
    for height in range(40, 7, -1):
        with contextlib.suppress(RuntimeError, MemoryError):
            while True:
                taken.append(allocate(1 << height))
    return taken


class Part(device_array.Allocation):
    """Memory from a pool of one block, which is never reused."""

    block, used, alive = None, 0, 0

    def __init__(self, size):
        self.size, self.address = size, driver.c_ulonglong(Part.block.address.value + Part.used)
        Part.used += -(-size // 256) * 256
        Part.alive += 1
        assert Part.used <= Part.block.size

    def __del__(self):
        Part.alive -= 1


match backend.name:
    case "emulated":
        Part.block, Whole = device_array.Allocation(8 << 20), device_array.Allocation
        rest, device_array.Allocation = take_all(Whole), Part
        pools.allocators[0] = lambda size: device_array.empty([size], dtype="u1")
        for actual, expected in calls():
            assert_same_bits(backend.get(actual), expected)
        del actual
        wait_until(lambda: Part.alive == 0)
    case "jax-cuda":
        # JAX gives nothing back, so kernels and streams need to be there already.
        compiled = backend.jax.jit(mf.cumsum)
        check_calls()
        with contextlib.suppress(MemoryError):  # which empties monofold's own pools
            pools.allocators, known = {}, pools.allocators
            mf.Segments.from_ids(ids, 1 << 37)
        pools.allocators = known
        rest = take_all(device_array.Allocation)
        check_calls()
    case _:
        if backend.name == "cupy":
            empty = lambda size: backend.cupy.empty(size, "u1")  # noqa: E731
        else:
            empty = lambda size: backend.torch.empty(size, dtype=backend.torch.uint8, device="cuda")  # noqa: E731
        # The first kernels are loaded while the pool has everything, and can give it back.
        take_all(empty)
        check_calls()
        with contextlib.suppress(MemoryError):
            mf.Segments.from_ids(ids, 1 << 37)
        # Then it cannot, since a small array lives in each of its blocks.
        empty(1 << 30)
        pins = [empty(2 << 20), empty(1)]
        rest = take_all(device_array.Allocation)
        check_calls()
del rest
print("done")
