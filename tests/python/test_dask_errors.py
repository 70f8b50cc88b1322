"""Bad arguments, and blocks that are not what a Dask array says of them, get clear errors."""

import monofold as mf
import numpy as np
import pytest
from own_operators import BID
from support import inputs, marks
from support.dask_arrays import da, dask, lazy

pytestmark = [marks.on("numpy", "cupy"), pytest.mark.usefixtures("dask_in_one_thread")]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: mf.sum(x, axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda x: mf.sum(x, axis=(0, -2)), ValueError, "names an axis twice"),
        (lambda x: mf.sum(x, axis=1.0), TypeError, "axis must be one integer"),
        (lambda x: mf.sum(x, out=np.empty(())), TypeError, "out is given"),
        (lambda x: mf.sum(x, device="cuda"), TypeError, "device is given"),
        (lambda x: mf.sum(x[x > 0]), ValueError, "x has chunks of unknown sizes"),
        (lambda x: mf.sum(x.astype(str)), TypeError, "not supported"),
        (lambda x: mf.sum(da.ma.masked_less(x, 0)), TypeError, "x has chunks of type MaskedArray"),
        (lambda x: mf.vecdot(x, np.ma.ones(6)), TypeError, "y is of type MaskedArray"),
        (lambda x: mf.reduce("total", x), ValueError, "op must be one of"),
        (lambda x: mf.reduce(BID, (x, x[:3])), ValueError, "do not broadcast"),
        (lambda x: mf.max(x[:0], axis=0), ValueError, "max"),
        (lambda x: mf.argmax_margin(x[:, :1]), ValueError, "argmax_margin"),
        (lambda x: mf.vecdot(x, x[:, :1]), ValueError, "differ in length"),
        (lambda x: mf.top_k(x, 7), ValueError, "k is 7, but axis -1 of x has only 6"),
        (lambda x: mf.top_k(x, 1, mode="best"), ValueError, "mode"),
        (lambda x: mf.cumsum(x), ValueError, "needs its axis.*2 axes"),
        (lambda x: mf.cumsum(x, (0,)), TypeError, "axis must be one integer"),
        (lambda x: mf.cumsum(x, 0, exclusive=True, include_initial=True), ValueError, "only one"),
        (lambda x: mf.linear_recurrence(1, x, 0, initial=x), ValueError, "initial has shape"),
        (lambda x: mf.softmax(x[x > 0]), ValueError, "x has chunks of unknown sizes"),
        (
            lambda x: mf.segment_softmax(x, mf.Segments.from_lengths([4])),
            TypeError,
            "not take Dask",
        ),
        (lambda x: mf.Accumulator("sum").update(x), TypeError, "chunk is a Dask array"),
        (lambda x: mf.sum(np.ones(6), (), out=x[0]), TypeError, "out is a Dask array"),
    ],
)
def test_bad_arguments_are_refused_by_the_call(backend, call, error, words):
    with pytest.raises(error, match=words):
        call(da.ones((4, 6), chunks=2))


def test_query_planning_is_refused(backend):
    x = da.ones(6)
    with dask.config.set({"array.query-planning": True}), pytest.raises(TypeError, match="query"):
        mf.sum(x)


def test_a_block_of_another_length_than_declared_is_an_error(backend):
    shorter = da.ones(12, chunks=4).map_blocks(lambda block: block[1:], dtype=float)
    with pytest.raises(ValueError, match="gap"):
        mf.sum(shorter).compute()
    thinner = da.ones((4, 4), chunks=2).map_blocks(lambda block: block[1:], dtype=float)
    with pytest.raises(ValueError, match=r"block of shape \(1, 2\), but its chunks say \(2, 2\)"):
        mf.sum(thinner).compute()


def test_masked_blocks_that_were_declared_plain_are_refused(backend):
    x = da.ones((4, 4), chunks=2).map_blocks(
        lambda block, block_id: np.ma.masked_all_like(block) if block_id[1] else block,
        meta=np.empty((0, 0)),
    )
    with pytest.raises(TypeError, match="MaskedArray"):
        mf.sum(x).compute()


@marks.on("cupy")
def test_chunks_on_two_devices_are_refused(backend):
    x = inputs.values(9)
    with pytest.raises(ValueError, match="y is on the CPU, but x is on a GPU"):
        mf.vecdot(lazy(backend, x, 4), x)
