"""Operators of the user's own. Each new operator or type costs a compilation, so they are few."""

import pickle

import monofold as mf
import numpy as np
from own_operators import ARGMAX_MARGIN, BID, LATEST, MATRIX_PRODUCT
from support import definition, inputs, marks, own, segments
from support.checks import assert_same_bits, assert_within_tree_error, definition_of, fetch
from support.exponentials import exp, log1p
from support.own import NORM

ROWS_AND_COLUMNS = [((3, 20_001), 1), ((9001, 7), 1), ((2001, 37), 0)]
LARGE = [((100_003, 7), 1), ((100_003, 7), 0), ((3001, 256), 0), ((2, 1_000_003), 1)]


def shapes(backend):
    return ROWS_AND_COLUMNS + LARGE * (backend.name != "emulated")


def norm(x, axis, dtype=None):
    wide = definition.widened(x)
    return definition.finished(np.sqrt(definition.sum(wide * wide, axis)), dtype or x.dtype)


def test_expressions_make_an_operator(backend):
    x = inputs.values((5, 3001))
    result = backend.get(mf.reduce(NORM, backend.put(x), axis=1))
    assert_same_bits(result, norm(x, 1))
    exact = np.linalg.norm(x.astype(np.float64), axis=1)
    assert_within_tree_error(result, exact, exact, 3001)


@marks.sweep
def test_narrow_floats_are_folded_in_float32(backend):
    x = inputs.values((5, 301), "bfloat16")
    assert_same_bits(backend.get(mf.reduce(NORM, backend.put(x), 1)), norm(x, 1))
    wide = mf.reduce(NORM, backend.put(x), 1, dtype=np.float32)
    assert_same_bits(backend.get(wide), norm(x, 1, np.float32))


@marks.sweep
def test_a_count_of_bools_has_64_bits(backend):
    positive = mf.Operator("a + b", "0", lift="x > 0", any_order=True)
    x = inputs.values((3, 5001))
    counts = mf.reduce(positive, backend.put(x), 1)
    assert_same_bits(backend.get(counts), (x > 0).sum(axis=1, dtype=np.int64))


@marks.sweep
def test_a_state_may_be_a_bool(backend):
    parity = mf.Operator("a != b", "lowest<bool>()")
    x = inputs.values((300, 40), "bool")
    scanned = backend.get(mf.scan(parity, backend.put(x), 0, include_initial=True))
    assert_same_bits(scanned, np.pad(x.cumsum(axis=0), [(1, 0), (0, 0)]) % 2 == 1)


@marks.sweep
def test_the_functions_are_the_librarys_own(backend):
    x = inputs.values((4, 1001), "float64")
    x[0], x[1, 500], x[2, ::2] = np.tile(np.float32([0, -0.0]), 501)[:-1], np.nan, np.inf
    softplus = mf.Operator("max(a, b)", "-INFINITY", finish="a == 0 ? a : log1p(exp(-abs(a)))")

    largest = definition_of("max")(x, 1)
    with np.errstate(all="ignore"):
        expected = np.where(largest == 0, largest, log1p(exp(-np.abs(largest))))
    result = backend.get(mf.reduce(softplus, backend.put(x), 1))
    assert_same_bits(result, definition.finished(expected, np.float64))


@marks.sweep
def test_argmax_and_margin_equal_the_built_in(backend):
    for shape, axis in shapes(backend):
        x = inputs.values(shape).round(1)
        x.flat[[5, 11, 4000, 4001, 9000]] = np.inf, np.inf, np.nan, np.nan, -np.inf
        result = mf.reduce(ARGMAX_MARGIN, backend.put(x), axis)
        assert result._fields == ("index", "margin")
        assert_same_bits(fetch(backend, result), definition.argmax_margin(x, axis), str(shape))


@marks.writable
def test_bids_broadcast_the_prices(backend, monkeypatch):
    values = inputs.values((70, 333))
    prices = values[3, ::-1].copy()
    arrays = backend.put(values), backend.put(prices)
    item, margin = definition.argmax_margin(values - prices)
    assert_same_bits(fetch(backend, mf.reduce(BID, arrays, 1)), (item, margin))

    # Another value for a parameter needs no compiler.
    monkeypatch.setattr("monofold._source.Source.compile", None)
    out = backend.put(np.zeros(70, np.int64)), backend.put(np.zeros(70, np.float32))
    mf.reduce(BID.with_parameters(least_raise=0.1), arrays, 1, out=out)
    assert_same_bits(fetch(backend, out), (item, margin + np.float32(0.1)))
    assert BID.parameters == {"least_raise": 0}


def filled(x):
    latest = np.maximum.accumulate(np.where(np.isnan(x), 0, np.arange(len(x))))
    return definition.finished(x[latest], x.dtype)


@marks.sweep
def test_a_scan_fills_gaps_in_either_direction_and_in_chunks(backend):
    x = inputs.values(backend.large)
    x[(x < np.median(x)) | (np.arange(len(x)) // 9000 % 3 == 0)] = np.nan
    assert_same_bits(backend.get(mf.scan(LATEST, backend.put(x))), filled(x))
    backward = mf.scan(LATEST, backend.put(x), reverse=True)
    assert_same_bits(backend.get(backward), filled(x[::-1])[::-1])
    running = mf.Accumulator(LATEST)
    chunks = [backend.get(running.scan(backend.put(chunk))) for chunk in np.split(x, [0, 28_001])]
    assert_same_bits(np.concatenate(chunks), filled(x))


@marks.sweep
def test_a_scan_of_matrices_keeps_their_order(backend):
    for shape, axis in [((2, 9001), 1), ((900, 35), 0)]:
        angles = np.random.default_rng(0).uniform(0, 7, shape)
        # Reflections, which do not commute, and whose products stay in range.
        cos, sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
        entries = cos, sin, sin, -cos
        products = mf.scan(MATRIX_PRODUCT, tuple(map(backend.put, entries)), axis)
        expected = own.scan([np.moveaxis(x, axis, -1) for x in entries], own.multiply_matrices)
        assert_same_bits(
            fetch(backend, products), tuple(np.moveaxis(x, -1, axis) for x in expected)
        )


WIDEST = own.Hashes(8, "uint64")


@marks.sweep
@marks.each("hashes", [WIDEST, own.Hashes(3, "uint8")], emulated=[WIDEST])
def test_states_of_odd_sizes_and_of_the_largest(backend, hashes):
    for shape, axis in shapes(backend)[::2]:
        x = np.random.default_rng(0).integers(1 << 32, size=shape, dtype=np.uint32)
        rows = np.moveaxis(x, axis, -1)
        total = backend.get(mf.reduce(hashes.op, backend.put(x), axis))
        assert_same_bits(total, hashes.expected(own.fold, rows), str(shape))
        if x.size <= 100_000:
            scanned = backend.get(mf.scan(hashes.op, backend.put(x), axis))
            assert_same_bits(np.moveaxis(scanned, axis, -1), hashes.expected(own.scan, rows))


@marks.on("cupy", "emulated")
def test_four_narrow_arrays_and_a_wide_state_fit_a_scans_shared_memory(backend):
    op = mf.Operator.from_source(
        """
        struct Total {
          using Input = Tuple<uint8_t, uint8_t, uint8_t, uint8_t>;
          using State = Array<int32_t, 16>;
          using Output = int32_t;
          State identity() const { return {}; }
          State lift(uint8_t a, uint8_t b, uint8_t c, uint8_t d) const { return {a + b + c + d}; }
          State combine(State a, State b) const { return {a[0] + b[0]}; }
          int32_t finish(State total) const { return total[0]; }
        };
        """
    )
    x = inputs.values(200_001 if backend.name == "cupy" else 9001, "uint8")
    assert_same_bits(backend.get(mf.scan(op, (backend.put(x),) * 4)), 4 * x.cumsum(dtype=np.int32))


@marks.sweep
def test_each_array_may_keep_its_own_type(backend):
    op = mf.Operator.from_source(
        """
        template <class Key, class Weight>
        struct KeyOfLastAbove {
          using Input = Tuple<Key, Weight>;
          using State = Key;
          using Output = Key;
          bool negated;
          double limit;
          int8_t none;
          Key identity() const { return none; }
          Key lift(Key key, Weight w) const { return (w > limit) != negated ? key : none; }
          Key combine(Key a, Key b) const { return b == none ? a : b; }
          Key finish(Key key) const { return key; }
        };
        """,
        parameters={"none": -7, "negated": False, "limit": 2.5},
    )
    keys = np.arange(4) + (1 << 60)
    arrays = backend.put(keys), backend.put(np.float32([[3, 9, 1, 2], [0, 1, 2, 2.5]]))
    assert backend.get(mf.reduce(op, arrays, 1)).tolist() == [keys[1], -7]
    both = mf.reduce((op.with_parameters(negated=True), op), arrays, 1)
    assert [backend.get(each).tolist() for each in both] == [[keys[3]] * 2, [keys[1], -7]]


@marks.sweep
def test_one_pass_serves_own_and_built_in_operators(backend):
    x = inputs.values((5, 3001))
    total, best, length = mf.reduce(("sum", ARGMAX_MARGIN, NORM), backend.put(x), 1)
    assert_same_bits(backend.get(total), definition.sum(x, 1))
    assert_same_bits(fetch(backend, best), definition.argmax_margin(x))
    assert_same_bits(backend.get(length), norm(x, 1))


@marks.sweep
def test_no_elements_give_the_identity(backend):
    result = mf.reduce(ARGMAX_MARGIN, backend.put(np.zeros((2, 0), np.float32)), 1)
    assert_same_bits(fetch(backend, result), (np.int64([-1, -1]), np.float32([0, 0])))


@marks.sweep
@marks.each("columns", [(), (9,)], emulated=[()])
def test_segments_keep_the_order_of_the_widest_state(backend, columns):
    ragged = segments.HostSegments([n for n in segments.MIXED_LENGTHS if n > 0])
    x = np.random.default_rng(0).integers(1 << 32, size=(ragged.size, *columns), dtype=np.uint32)
    starts, ends = ragged.offsets[:-1], ragged.offsets[1:]
    parts = [WIDEST.expected(own.scan, x[a:b].T, a).T for a, b in zip(starts, ends, strict=True)]
    scanned = mf.segment_scan(WIDEST.op, backend.put(x), ragged.on(backend))
    assert_same_bits(backend.get(scanned), np.concatenate(parts))
    totals = mf.segment_reduce(WIDEST.op, backend.put(x), ragged.on(backend))
    assert_same_bits(backend.get(totals), np.concatenate(parts)[ends - 1])


@marks.sweep
def test_narrow_elements_of_segments_become_wide_inputs(backend):
    ragged = segments.HostSegments(segments.MIXED_LENGTHS).shuffled()
    x = inputs.values(ragged.size, "int8")
    add = mf.Operator("a + b", "T{}")
    totals = mf.segment_reduce(add, backend.put(x), ragged.on(backend), dtype=np.complex128)
    expected = np.bincount(ragged.ids, x, len(ragged.lengths))
    assert_same_bits(backend.get(totals), expected.astype(np.complex128))


@marks.on("numpy")
def test_an_operator_can_be_pickled(backend):
    copy = pickle.loads(pickle.dumps(BID.with_parameters(least_raise=1)))
    assert mf.reduce(copy, (np.float32([1, 5]), np.float32(0))).increase == 5


@marks.on("numpy", "cupy", "emulated")
def test_squares_of_small_integers_are_summed_in_int64(backend):
    squares = mf.Operator("a + b", "0", lift="x * x")
    total = mf.reduce(squares, backend.put(np.int16([[30000] * 3])), axis=1)
    assert_same_bits(backend.get(total), np.int64([2_700_000_000]))
