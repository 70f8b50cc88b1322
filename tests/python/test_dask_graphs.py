"""The graph of a call on a Dask array: its name, what it rechunks and what it holds in memory."""

import math
import weakref

import monofold as mf
import numpy as np
import pytest
from support import marks
from support.dask_arrays import da, dask

pytestmark = [marks.on("numpy", "cupy"), pytest.mark.usefixtures("dask_in_one_thread")]


def test_nothing_is_computed_by_the_call(backend):
    x = da.ones((10**7, 10**7), chunks=(10**6, 10**7), dtype="float32")
    with dask.config.set(scheduler=lambda *args, **options: pytest.fail("it was computed")):
        results = mf.sum(x), mf.cumsum(x, 0), mf.top_k(x, 3, 0).indices
    assert [each.shape for each in results] == [(), x.shape, (3, 10**7)]


def test_equal_calls_have_one_name_and_others_another(backend):
    x = da.arange(20.0, chunks=7)

    def names():
        calls = (
            mf.var(x),
            mf.var(x, ddof=1),
            mf.var(x + 1),
            mf.cumsum(x),
            mf.cumsum(x, reverse=True),
        )
        return [each.name for each in (*calls, *(mf.linear_recurrence(a, x) for a in (1, 2)))]

    assert names() == names()
    assert len(set(names())) == 7


@pytest.mark.parametrize(
    ("chunks", "axes"),
    [
        (((4, 4, 1), (5, 5, 3)), (0, 1)),
        (((2, 2), (50, 50, 1)), (0, 1)),
        (((3, 3), (4, 4), (5, 5)), (0, 1, 2)),
        (((3, 3), (4, 4), (5, 5)), (0, 2)),
        (((1, 2), (1,) * 9, (2, 1)), (0, 1, 2)),
    ],
)
def test_rechunking_makes_no_block_larger(backend, chunks, axes):
    from monofold._dask.chunks import into_ranges

    ranges = into_ranges(chunks, axes)
    assert list(map(sum, ranges)) == list(map(sum, chunks))
    assert math.prod(map(max, ranges)) <= math.prod(map(max, chunks))
    assert into_ranges(ranges, axes) == ranges


def test_rechunking_an_empty_array_keeps_the_type_of_its_chunks(backend):
    from monofold._dask.chunks import recut

    class Other(np.ndarray):
        pass

    x = recut(da.from_array(np.ones((0, 6)).view(Other), ((0, 0), (2, 4))), ((0,), (6,)))
    assert (x.chunks, type(x._meta), type(x.compute())) == (((0,), (6,)), Other, Other)


def test_only_large_bands_of_operators_that_need_order_are_rechunked(backend):
    def rechunks(result):
        return any("rechunk" in name for name in result.dask.layers)

    x = da.ones((8, 8), chunks=4)
    with dask.config.set({"array.chunk-size": "64 B"}):
        assert not rechunks(mf.sum(x))
    with dask.config.set({"array.chunk-size": "63 B"}):
        calls = mf.max(x), mf.sum(x.astype(int)), mf.sum(x, 0), mf.sum(x), mf.argmax(x)
    assert list(map(rechunks, calls)) == [False, False, False, True, True]


@pytest.mark.parametrize("call", [mf.sum, lambda x: mf.max(mf.cumsum(x))], ids=["sum", "cumsum"])
def test_few_blocks_are_in_memory_at_once(backend, call):
    alive, counts = weakref.WeakValueDictionary(), []

    def load(block_id):
        alive[block_id] = block = np.ones(3)
        counts.append(len(alive))
        return block

    assert call(da.map_blocks(load, chunks=((3,) * 300,), meta=np.empty(0))).compute() == 900
    assert len(counts) == 300
    assert max(counts) <= 32
