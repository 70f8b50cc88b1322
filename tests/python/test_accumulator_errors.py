"""What an Accumulator refuses, which then leaves it as it was."""

import monofold as mf
import numpy as np
import pytest
from support import chunked, inputs, marks, scans
from support.checks import assert_same_bits
from support.chunked import accumulated

X = inputs.values((200, 2))


def merging(op="sum", x=X, offset=77, **options):
    def merge(running, put):
        later = mf.Accumulator(op, offset, **options)
        later.update(x)
        running.merge(later)

    return merge


REFUSED = {
    "another type": (
        lambda a, put: a.update(put(X.astype(np.float64))),
        TypeError,
        "chunk.*float64",
    ),
    "another width": (lambda a, put: a.scan(put(X.reshape(100, 4))), ValueError, "chunk.*shape"),
    "no axis": (lambda a, put: a.update(put(np.array(X[0, 0]))), ValueError, "chunk.*axis 0"),
    "a short out": (lambda a, put: a.scan(put(X), out=put(X[:5].copy())), ValueError, r"\bout\b"),
    "a wide result": (lambda a, put: a.result(out=put(X.copy())), ValueError, r"\bout\b"),
    "a gap": (merging(offset=80), ValueError, "gap of 3"),
    "an overlap": (merging(offset=70), ValueError, "overlap of 7"),
    "another operator": (merging("nansum"), ValueError, "later.*nansum"),
    "another dtype": (merging(dtype="float64"), TypeError, "later.*float64"),
    "a later type": (merging(x=X.astype(np.int32)), TypeError, "later.*int32"),
    "a later width": (merging(x=X[:, 0]), ValueError, "later.*shape"),
    "itself": (lambda a, put: a.merge(a), ValueError, "later is this"),
    "an array": (lambda a, put: a.merge(X), TypeError, "later must be an Accumulator"),
}


@marks.sweep
@pytest.mark.parametrize("case", REFUSED)
def test_a_refused_call_changes_nothing(backend, case):
    call, error, message = REFUSED[case]
    running = accumulated(backend, "sum", [X[:77]])
    before = running.to_bytes()
    with pytest.raises(error, match=message):
        call(running, backend.put)
    assert running.to_bytes() == before
    assert_same_bits(backend.get(running.scan(backend.put(X[77:].copy()))), scans.cumsum(X, 0)[77:])


@marks.on("numpy")
def test_parameters_and_own_operators_are_told_apart(backend):
    squares = mf.Operator(combine="a + b", identity="0", lift="x * x")
    for op, other in (mf.ops.var(), mf.ops.var(ddof=1)), (chunked.HASHES.op, squares):
        with pytest.raises(ValueError, match="later"):
            mf.Accumulator(op).merge(mf.Accumulator(other))


@marks.on("numpy")
def test_only_a_range_from_zero_has_a_scan_or_a_result(backend):
    running = accumulated(backend, "sum", [X], offset=5)
    for call in running.result, lambda: running.scan(X):
        with pytest.raises(ValueError, match="offset 5"):
            call()
    assert running.count == len(X)


@marks.on("numpy")
def test_a_result_needs_enough_elements(backend):
    with pytest.raises(ValueError, match="needs a chunk"):
        mf.Accumulator("sum").result()
    with pytest.raises(ValueError, match="argmax_margin needs an axis of length 2"):
        accumulated(backend, "argmax_margin", [X[:1]]).result()


@marks.on("numpy")
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["total"], ValueError, "total"),
        ([len], TypeError, "op must be"),
        (["sum", -1], ValueError, "offset"),
        (["sum", 2**63], ValueError, "offset"),
        (["sum", 1.5], TypeError, "offset"),
    ],
)
def test_bad_arguments(backend, arguments, error, message):
    with pytest.raises(error, match=message):
        mf.Accumulator(*arguments)


@marks.on("numpy")
def test_a_range_ends_by_position_2_to_the_62(backend):
    with pytest.raises(ValueError, match="chunk would end after"):
        accumulated(backend, "sum", [X], offset=2**62 - 199)
