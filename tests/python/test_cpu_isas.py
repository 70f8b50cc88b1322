"""The CPU's vector loops: every instruction set that the machine has gives the defined bits."""

import ctypes
import functools
import itertools
import mmap
import os
import shutil
import subprocess
from pathlib import Path

import monofold as mf
import numpy as np
import pytest
from support import checks, inputs, marks, scans, segments, sparse, top_k
from support.isas import on_each_isa, present_isas, settings_restored
from support.processes import run_python

pytestmark = [marks.on("numpy"), pytest.mark.usefixtures("backend")]

PICKS = ("max", "min", "argmax", "argmin", "argmax_margin", "argmin_margin")
FOLDS = ("sum", "var", "logsumexp", "nansum", *PICKS)
SCANS = ("cumsum", "cumulative_max", "cumulative_min", "logcumsumexp")
WIDE_FLOATS = ("float32", "float64")
# Around each vector width, and each length of run.
LENGTHS = (2, 3, 4, 5, 6, 7, 8, 9, 15, 16, 17, 31, 33, 48, 49, 63, 64, 65, 127, 128, 129, 259, 1031)


@pytest.fixture(autouse=True)
def restore_settings():
    with settings_restored():
        yield


def check_both_ways(function, rows, layouts=(np.ascontiguousarray,), **options):
    """The same sequences, as rows and as columns."""
    __tracebackhide__ = True
    expected = checks.definition_of(function)(rows, axis=1, **options)
    for x in (rows, *(layout(rows.T).T for layout in layouts), *(f(rows) for f in layouts[1:])):
        case = f"{function} of {x.dtype}{list(x.shape)}, strides {x.strides}, {options}"
        call = functools.partial(getattr(mf, function), x, axis=1, **options)
        on_each_isa(call, expected, case)


def hard_rows(length, dtype):
    """More than fill a vector, with ties and special values among them."""
    return np.concatenate([top_k.hard_rows(length, dtype), inputs.values((11, length), dtype)])


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize("function", [*FOLDS, *SCANS, "softmax", "log_softmax"])
def test_floats_of_every_length(function, dtype):
    is_slow_to_define = "log" in function or "soft" in function
    for length in LENGTHS[1::3] if is_slow_to_define else LENGTHS:
        check_both_ways(function, hard_rows(length, dtype))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float16", "bfloat16"])
def test_other_types(dtype):
    for length in LENGTHS[1::3]:
        for function in ("sum", "cumsum", *PICKS):
            check_both_ways(function, hard_rows(length, dtype))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_float_is_widened_and_rounded(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    for step in (1, 2, 1025):
        check_both_ways("sum", np.stack([x, np.roll(x, step)], axis=1))


@pytest.mark.parametrize("dtype", ["uint32", "int64", "uint64"])
def test_wide_integers_are_rounded_once_to_float64(dtype):
    rng, bits = np.random.default_rng(0), np.iinfo(dtype).bits
    drawn = rng.integers(2**64, size=500, dtype=np.uint64) >> rng.integers(64, size=500).view("u8")
    powers = [2**i + 2**i // 2**53 * k + j for i in range(bits) for k in (0, 1, 3) for j in (-1, 0)]
    x = np.concatenate([drawn, np.array(powers, np.uint64)]).astype(dtype)
    x = np.concatenate([x, ~x])
    expected = np.array([float(each) for each in x.tolist()])
    on_each_isa(lambda: mf.mean(x[None], axis=0), expected, dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64", "int32", "int64"])
def test_columns_that_are_shorter_than_a_run(dtype):
    functions = ["sum", "mean", *["max", "nanmin"] * (dtype != "complex64")]
    for function, length in itertools.product(functions, range(1, 9)):
        rows = inputs.values((301, length), dtype)
        check_both_ways(function, rows, (np.ascontiguousarray, inputs.every_other))


@pytest.mark.parametrize("option", ["exclusive", "reverse", "include_initial"])
@pytest.mark.parametrize("function", ["cumsum", "cumulative_min", "logcumsumexp"])
def test_the_options_of_scans(function, option):
    for length in (1, 15, 16, 128, 257):
        check_both_ways(function, inputs.values((19, length)), **{option: True})


@pytest.mark.parametrize("shape", [(1, 70_001), (3, 9001), (37, 2051), (1301, 67)], ids=str)
@pytest.mark.parametrize("threads", [1, 3])
def test_tiles_that_are_split_buffered_and_shared_out(tune, threads, shape):
    tune(cpu_task_length=4096)
    mf.set_num_threads(threads)
    layouts = (np.ascontiguousarray, inputs.misaligned, inputs.padded_rows, inputs.every_other)
    for function in ("sum", "argmin_margin", "var", "cumsum"):
        check_both_ways(function, inputs.values(shape), layouts)
    check_both_ways("cumsum", inputs.values(shape), layouts, exclusive=True)
    check_both_ways("log_softmax", inputs.values(shape), layouts)
    check_both_ways("cumprod", inputs.values(shape, "int32"), layouts, exclusive=True)


@pytest.mark.parametrize("dtype", [*WIDE_FLOATS, "int32", "int64"])
def test_ties_and_special_values_in_different_parts_of_a_column(tune, dtype):
    tune(cpu_task_length=4096)
    mf.set_num_threads(3)
    rows = hard_rows(2051, dtype)
    for function in PICKS:
        check_both_ways(function, np.concatenate([rows, rows[:, ::-1]]))


def test_indices_that_need_more_than_a_lane():
    x, offset = inputs.values((128, 37)), 2**40 + 2**31
    for isa in present_isas():
        mf.set_cpu_isa(isa)
        running = mf.Accumulator("argmax", offset)
        running.update(x)
        saved = running.to_bytes()
        indices = (x.argmax(0) + offset).tolist()
        counts = {index: saved.count(index.to_bytes(8, "little")) for index in indices}
        assert all(counts[index] >= indices.count(index) for index in indices), isa


@pytest.mark.parametrize("columns", [2, 3, 4, 7, 16])
def test_a_few_long_columns(columns):
    for dtype, length in itertools.product(WIDE_FLOATS, (47, 1024, 2051)):
        rows = inputs.tied_values((columns, length), dtype)
        for function in ("sum", "var", "min", "argmax", "argmin_margin"):
            check_both_ways(function, rows, (np.ascontiguousarray, inputs.padded_rows))
        check_both_ways("sum", inputs.values((columns, length), dtype))


@pytest.mark.parametrize("shape", [(2, 9001), (300, 17), (16, 300), (67, 35), (1100, 19)], ids=str)
@pytest.mark.parametrize("threads", [1, 3])
def test_results_that_bypass_the_cache(tune, threads, shape):
    tune(cpu_uncached_bytes=0, cpu_task_length=2048)
    mf.set_num_threads(threads)
    rows = inputs.values(shape)
    for function, options in [("cumsum", {}), ("cumsum", {"exclusive": True}), ("softmax", {})]:
        results = checks.definition_of(function)(rows, axis=1, **options)
        for order, gap in itertools.product("CF", (0, 1, 5)):
            # The gaps between the results must be left alone.
            inner = np.s_[gap : gap + shape[0], : shape[1]]
            memory = np.full((shape[0] + gap, shape[1] + gap), 7, np.float32, order)
            expected = memory.copy()
            expected[inner] = results

            def call(function=function, options=options, memory=memory, inner=inner, order=order):
                memory[...] = 7
                x = np.asarray(rows, order=order)
                getattr(mf, function)(x, axis=1, out=memory[inner], **options)
                return memory

            on_each_isa(call, expected, f"{function} {options} in {order} order, gap {gap}")


@pytest.mark.parametrize("dtype", [*WIDE_FLOATS, "bfloat16"])
@pytest.mark.parametrize("shape", [(1, 3001), (19, 301), (300, 17)], ids=str)
@pytest.mark.parametrize("threads", [1, 3])
def test_recurrences_whose_factors_fade_through_the_subnormals(tune, threads, shape, dtype):
    tune(cpu_task_length=512)
    mf.set_num_threads(threads)
    random = np.random.default_rng(0)
    a = random.uniform(-0.9, 0.9, shape).astype(dtype)
    b = (inputs.values(shape) * (random.random(shape) < 0.02)).astype(dtype)
    starts = [{}, {"initial": inputs.values(shape[0], dtype)}]
    for factors, order, start in itertools.product([a, a[:, :1]], "CF", starts):
        given = np.asarray(factors, order=order), np.asarray(b, order=order)
        call = functools.partial(mf.linear_recurrence, *given, axis=1, **start)
        expected = scans.linear_recurrence(*given, axis=1, **start)
        on_each_isa(call, expected, f"{factors.shape} in {order} order, {[*start]}")


def between_closed_pages(x, at_end):
    """A copy, with memory that may not be touched just before it or just after."""
    room = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
    for page in (memory, memory[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (room - x.nbytes) * at_end
    copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


@pytest.mark.parametrize("dtype", [*WIDE_FLOATS, "bfloat16"])
@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_is_touched_outside_the_arrays(tune, at_end, dtype):
    tune(cpu_uncached_bytes=0)
    calls = [mf.sum, mf.argmax_margin, mf.var, mf.cumsum, mf.softmax, mf.prod, mf.cumprod, mf.any]
    calls += [
        functools.partial(mf.top_k, k=2),
        lambda x, **rest: mf.vecdot(x, x, **rest),
        lambda x, **rest: mf.linear_recurrence(x, x, **rest),
    ]
    for shape, axis, call in itertools.product(
        [(2, 17), (64, 3), (80, 2), (19, 261)], (0, 1), calls
    ):
        x = inputs.values(shape, dtype)
        expected = call(x, axis=axis)
        parts = expected if isinstance(expected, tuple) else [expected]
        out = tuple(between_closed_pages(np.zeros_like(part), at_end) for part in parts)
        given = between_closed_pages(x, at_end)
        fenced = functools.partial(call, given, axis=axis, out=out if len(out) > 1 else out[0])
        on_each_isa(fenced, expected, f"{call} of {shape}")


@pytest.mark.parametrize("shape", [(3, 6001), (67, 515), (5, 13, 300), (5, 700, 7)], ids=str)
def test_nor_beyond_a_whole_array_in_fortran_order(shape):
    for dtype, call in itertools.product(["float32", "bfloat16"], [mf.sum, mf.var]):
        x = inputs.values(shape, dtype)
        fenced = between_closed_pages(x.T, True).T
        on_each_isa(functools.partial(call, fenced), call(x), f"{call} of {dtype}")


def test_a_row_longer_than_a_float_can_count():
    x = np.zeros((1 << 24) + 5, np.float32)
    x[-2] = 1
    mf.set_num_threads(1)
    on_each_isa(lambda: mf.argmax(x), np.int64(len(x) - 2), "argmax")


@pytest.mark.parametrize("threads", [1, 3])
def test_chunks_that_start_inside_a_vector(tune, threads):
    tune(cpu_task_length=256)
    mf.set_num_threads(threads)
    x = inputs.values(9000)

    def in_chunks():
        accumulator = mf.Accumulator("sum")
        cuts = [3, 16, 21, 300, 1024, 5001, 5002]
        return np.concatenate([accumulator.scan(chunk) for chunk in np.split(x, cuts)])

    on_each_isa(in_chunks, scans.cumsum(x), "cumsum in chunks")


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_segments_and_sparse_products(backend, dtype):
    host = segments.HostSegments([*segments.MIXED_LENGTHS, *[250] * 20, *[1] * 300])
    x, table = inputs.values(host.size, dtype), host.on(backend)
    x[host.offsets[1] : host.offsets[5]] = -0.0
    on_each_isa(
        lambda: mf.segment_reduce("sum", x, table), segments.reduced("sum", x, host), "segment sum"
    )
    on_each_isa(
        lambda: mf.segment_scan("sum", x, table), segments.each_element("cumsum", x, host), "scan"
    )
    matrix = sparse.with_row_lengths(host.lengths, 1000, dtype)
    for semiring in ("plus_times", "min_plus", "max_times"):
        call = functools.partial(mf.spmv, matrix.on(backend), x[:1000], semiring=semiring)
        on_each_isa(call, sparse.product(matrix, x[:1000], semiring=semiring), semiring)


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_rows_that_are_nearly_all_alike(backend, dtype):
    for length, odd in itertools.product([*range(1, 11), 16, 17, 27, 32, 64], [0, 4, 9, 10, 33]):
        host = segments.HostSegments([*[length] * 70, odd, *[length] * 9])
        x = inputs.values(max(host.size, 1000), dtype)
        matrix = sparse.with_row_lengths(host.lengths, 1000, dtype)
        call = functools.partial(mf.spmv, matrix.on(backend), x[:1000])
        on_each_isa(call, sparse.product(matrix, x[:1000]), f"rows of {length} and one of {odd}")
        call = functools.partial(mf.segment_reduce, "sum", x[: host.size], host.on(backend))
        on_each_isa(call, segments.reduced("sum", x[: host.size], host), f"segments of {length}")


@pytest.mark.parametrize("gathers", [0, 1])
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_long_rows_of_products_end_with_their_arrays(tune, dtype, gathers):
    tune(cpu_gathers=gathers)
    for lengths in [3, 0, 256, 27, 65, 1] * 30, [*range(257), 4100], [27] * 200:
        matrix = sparse.with_row_lengths(lengths, 1000, dtype)
        x = inputs.values(1000, dtype)
        arrays = [between_closed_pages(each, True) for each in (matrix.data, matrix.indices)]
        planned = mf.CsrMatrix((*arrays, matrix.indptr), shape=matrix.shape)
        call = functools.partial(mf.spmv, planned, between_closed_pages(x, True))
        on_each_isa(call, sparse.product(matrix, x), f"rows of {lengths[:3]}")


@pytest.mark.parametrize(
    "dtype", [*WIDE_FLOATS, "float16", "bfloat16", "int32", "uint32", "uint64"]
)
@pytest.mark.parametrize("mode", ["largest", "smallest"])
def test_top_k(mode, dtype):
    for length, k in [(9, 9), (17, 17), (67, 3), (256, 8), (1031, 33), (1031, 256), (9001, 50)]:
        x = hard_rows(length, dtype)
        call = functools.partial(mf.top_k, x, k, mode=mode)
        on_each_isa(call, top_k.top_k(x, k, mode=mode), f"{k} of {length}")


def test_the_widest_is_the_default_and_the_environment_chooses():
    program = "import monofold; print(monofold.get_cpu_isa())"
    assert run_python("-c", program, MONOFOLD_CPU_ISA="") == present_isas()[-1]
    assert run_python("-c", program, MONOFOLD_CPU_ISA="baseline") == "baseline"


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"processor has \(.*baseline\), but is 'mmx'"):
        mf.set_cpu_isa("mmx")
    program = "import monofold\ntry: monofold.sum([1.0])\nexcept ValueError as error: print(error)"
    assert "MONOFOLD_CPU_ISA must be" in run_python("-c", program, MONOFOLD_CPU_ISA="mmx")


@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_wide_code_has_no_symbol_that_other_code_could_link_to(isa):
    build = Path(os.environ.get("MONOFOLD_BUILD_DIR", "build"))
    objects = [*build.glob(f"CMakeFiles/monofold_{isa}.dir/**/*.o")]
    if not objects or shutil.which("nm") is None:
        pytest.skip("needs nm, and the objects of an x86-64 build in MONOFOLD_BUILD_DIR")
    command = ["nm", "--extern-only", "--defined-only", "--portability", *objects]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    names = [line.split()[0] for line in listing.splitlines() if " " in line]
    shared = [name for name in names if f"monofold_{isa}" not in name and "DW.ref" not in name]
    tables = {"avx2": ["kAvx2", "kAvx2Moves"], "avx512": ["kAvx512"]}[isa]
    assert set(shared) == {f"_ZN13monofold_simd{len(name)}{name}E" for name in tables}
