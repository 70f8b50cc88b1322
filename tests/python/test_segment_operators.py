"""Segmented calls with every operator, type, option and layout."""

import itertools

import monofold as mf
import numpy as np
import pytest
from support import dtypes, inputs, marks, operators, scans
from support.checks import assert_same_bits, check_writes, fetch
from support.segments import (
    MIXED_LENGTHS,
    SCANS,
    HostSegments,
    check_reduce,
    check_scan,
    check_softmax,
    each_element,
    reduced,
)

MIXED = HostSegments(MIXED_LENGTHS)
NONE_SHORT = HostSegments([length for length in MIXED_LENGTHS if length >= 2])
FEW = HostSegments([3, 0, 40, 600, 1])
OPERATORS = [
    *("sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any", "all"),
    *("entropy", "nanstd", "nanprod", "count_nonzero"),
    *("logsumexp", "nansum", "nanmean", "nanmin", "nanmax", "nanargmin", "nanargmax"),
    *("nanvar", "var_mean", "vector_norm", "argmax_margin", "argmin_margin"),
]
SCAN_OPTIONS = [
    {"reverse": True},
    {"exclusive": True},
    {"include_initial": True},
    {"exclusive": True, "reverse": True},
    {"include_initial": True, "reverse": True},
]
# A vector, and enough columns for threads to stand side by side.
both_kernels = pytest.mark.parametrize("columns", [(), (9,)], ids=["vector", "columns"])


def values(segments, columns=(), dtype="float32"):
    return inputs.values((segments.size, *columns), dtype)


def test_every_library_gets_its_own_arrays(backend):
    x = values(MIXED)
    check_reduce(backend, "sum", x, MIXED)
    check_scan(backend, "sum", x, MIXED)
    check_softmax(backend, "softmax", x, MIXED)
    check_reduce(backend, "sum", x, MIXED.shuffled())


@marks.sweep
@both_kernels
@marks.each("op", OPERATORS, emulated=["var", "argmax_margin"])
def test_every_reduction(backend, op, columns):
    check_reduce(backend, op, values(NONE_SHORT, columns), NONE_SHORT)


@marks.sweep
@marks.each("op", [*SCANS], emulated=["max"])
@both_kernels
def test_every_named_scan(backend, op, columns):
    check_scan(backend, op, values(MIXED, columns), MIXED, exclusive=op == "max")


@marks.sweep
@marks.each("op", OPERATORS, emulated=["argmax"])
def test_a_scan_with_any_operator_ends_in_its_reduction(backend, op):
    x, ends = values(NONE_SHORT), NONE_SHORT.offsets[1:] - 1
    scanned = fetch(backend, mf.segment_scan(op, backend.put(x), NONE_SHORT.on(backend)))
    last = tuple(part[ends] for part in scanned) if isinstance(scanned, tuple) else scanned[ends]
    assert_same_bits(last, reduced(op, x, NONE_SHORT))


@marks.sweep
@marks.types(dtypes.ALL_AND_COMPLEX, emulated=["complex128"])
def test_every_type(backend, dtype):
    check_reduce(backend, "sum", values(MIXED, dtype=dtype), MIXED)
    check_scan(backend, "sum", values(MIXED, dtype=dtype), MIXED)


@marks.sweep
@marks.not_emulated
def test_dtype_keeps_a_wide_result(backend):
    x = values(MIXED, dtype="bfloat16")
    check_reduce(backend, "sum", x, MIXED, dtype="float32")
    check_softmax(backend, "softmax", x, MIXED, dtype="float32")


@marks.sweep
@both_kernels
@marks.each("options", SCAN_OPTIONS, emulated=SCAN_OPTIONS[-1:])
def test_scan_options(backend, options, columns):
    check_scan(backend, "sum", values(MIXED, columns), MIXED, **options)


@marks.sweep
@both_kernels
@marks.each("function", ["softmax", "log_softmax"], emulated=["softmax"])
@marks.types(["float32", "float64", "bfloat16"])
def test_softmax(backend, function, dtype, columns):
    x = values(MIXED, columns, dtype)
    x[5], x[50], x[-900] = np.nan, np.inf, -np.inf
    check_softmax(backend, function, x, MIXED)


@marks.sweep
@both_kernels
def test_an_operator_of_two_arrays_that_does_not_commute(backend, columns):
    a, b = 1 - abs(values(FEW, columns)) / 64, values(FEW, columns)
    h = mf.segment_scan("linear_recurrence", (backend.put(a), backend.put(b)), FEW.on(backend))
    parts = [slice(*ends) for ends in itertools.pairwise(FEW.offsets)]
    expected = [scans.linear_recurrence(a[part], b[part], axis=0) for part in parts]
    assert_same_bits(backend.get(h), np.concatenate(expected))


@marks.sweep
@marks.not_emulated
def test_inputs_broadcast(backend):
    x, weights = values(FEW, (20,)), values(FEW, (1,))
    result = mf.segment_reduce("vecdot", (backend.put(x), backend.put(weights)), FEW.on(backend))
    assert_same_bits(backend.get(result), reduced("sum", operators.times(x, weights), FEW))


@marks.sweep
@marks.not_emulated
@both_kernels
def test_several_operators_in_one_pass(backend, columns):
    x, ops = values(NONE_SHORT, columns), ("mean", "argmax", "var")
    results = mf.segment_reduce(ops, backend.put(x), NONE_SHORT.on(backend))
    assert_same_bits(fetch(backend, results), tuple(reduced(op, x, NONE_SHORT) for op in ops))


@marks.sweep
@both_kernels
def test_ids_in_any_order(backend, columns):
    segments = NONE_SHORT.shuffled()
    x = values(segments, columns)
    check_reduce(backend, "argmax", inputs.tied_values(x.shape), segments)
    check_scan(backend, "sum", x, segments, reverse=True)


@marks.sweep
@marks.not_emulated
@both_kernels
def test_attention_over_shuffled_edges(backend, columns):
    segments = MIXED.shuffled()
    check_softmax(backend, "softmax", values(segments, columns), segments)
    check_reduce(backend, "sum", values(segments, columns), segments)


@marks.sweep
@marks.not_emulated
def test_a_reverse_scans_indices_count_in_the_whole_array(backend):
    x, segments = backend.put(np.float32([1, 5, 2, 7, 7])), HostSegments([3, 2]).on(backend)
    result = mf.segment_scan("argmax", x, segments, reverse=True)
    assert backend.get(result).tolist() == [1, 1, 2, 3, 4]


@marks.sweep
@marks.each("layout", inputs.LAYOUTS, emulated=[inputs.reversed_in_memory])
@pytest.mark.parametrize("columns", [(), (3,), (33,), (2, 5)], ids=str)
def test_layouts(backend, layout, columns):
    x, segments = values(FEW, columns), FEW.on(backend)
    given = backend.put(layout(x))
    for function, expected in [
        (mf.segment_reduce, reduced("sum", x, FEW)),
        (mf.segment_scan, each_element("cumsum", x, FEW)),
    ]:

        def write(out, function=function):
            function("sum", given, segments, out=out)

        check_writes(backend, write, expected, layout, function.__name__)


@marks.sweep
@both_kernels
def test_in_place(backend, columns):
    x, segments = values(MIXED, columns), MIXED.on(backend)
    scanned, normalized = backend.put(x), backend.put(x)
    mf.segment_scan("sum", scanned, segments, out=scanned)
    mf.segment_softmax(normalized, segments, out=normalized)
    assert_same_bits(backend.get(scanned), each_element("cumsum", x, MIXED))
    assert_same_bits(backend.get(normalized), each_element("softmax", x, MIXED))


EMPTY_RESULTS = {
    ("sum", "float32"): 0.0,
    ("prod", "float32"): 1,
    ("mean", "float32"): np.nan,
    ("var", "float32"): np.nan,
    ("logsumexp", "float32"): -np.inf,
    ("max", "float16"): -np.inf,
    ("min", "float32"): np.inf,
    ("max", "int8"): -128,
    ("min", "uint64"): 2**64 - 1,
    ("min", "bool"): True,
    ("argmax", "float32"): -1,
    ("nanargmin", "float32"): -1,
    ("all", "float32"): True,
}


@marks.sweep
@marks.each("case", [*EMPTY_RESULTS], emulated=[("var", "float32")])
def test_an_empty_segments_result(backend, case):
    op, dtype = case
    x, segments = backend.put(np.ones(3, dtype)), HostSegments([0, 3, 0]).on(backend)
    usual, chosen = (backend.get(mf.segment_reduce(op, x, segments, empty=e)) for e in (None, 1))
    assert_same_bits(usual[::2], np.full(2, EMPTY_RESULTS[case], usual.dtype))
    assert_same_bits(chosen, np.array([1, usual[1], 1], usual.dtype))


@marks.sweep
@both_kernels
def test_each_output_has_its_own_empty(backend, columns):
    segments = HostSegments([0, 1])
    x = backend.put(values(segments, columns))
    result = mf.segment_reduce("argmax_margin", x, segments.on(backend), empty=(9, -np.nan))
    index, margin = (np.broadcast_to(each, (*columns, 2)).T for each in ([9, 0], [np.nan, 0]))
    assert_same_bits(fetch(backend, result), (index, margin.astype(np.float32)))


@marks.on("numpy", "emulated")  # NVRTC takes a minute over these.
@marks.slow_if_emulated
def test_the_widest_states(backend):
    ops, segments = ("linear_recurrence",) * 8, mf.Segments.from_lengths(backend.put(FEW.lengths))
    x = (backend.put(values(FEW, dtype="complex128")),) * 2
    for function in (mf.segment_reduce, mf.segment_scan):
        alone = backend.get(function(ops[0], x, segments))
        for result in function(ops, x, segments):
            assert_same_bits(backend.get(result), alone)
