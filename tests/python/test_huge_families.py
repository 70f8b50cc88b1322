"""Every family of kernels past 2^32 elements, and past 2^31 rows, segments and nonzeros.

Most inputs repeat a small block, so each result must repeat that block's by the definition. The
period is odd, and an index that wraps lands on other values. PyTorch makes and compares the arrays.
On the CPU the same tests run on small ones, which keeps them working where there is no GPU.
"""

import monofold as mf
import numpy as np
import pytest
from support import checks, definition, inputs, marks, segments, sparse, top_k

pytestmark = marks.on("torch-cpu", "torch-cuda")

SHORT = [0, 1, 0, 0, 2, 0, 0, 0, 1, 0, 0]
MIXED = [*segments.MIXED_LENGTHS, 2]


class Huge:
    def __init__(self, backend):
        self.backend, self.torch, self.device = backend, backend.torch, backend.device
        self.limit = 2**32 if self.device == "cuda" else 2**16

    def times(self, count):
        """How often so many must be repeated to pass the limit."""
        return self.limit // count + 2

    def repeated(self, block, times, axis=0):
        once = self.backend.put(block).unsqueeze(axis)
        shape = (*block.shape[:axis], times, *block.shape[axis:])
        return once.expand(shape).contiguous().flatten(axis, axis + 1)

    def assert_repeats(self, result, block, times, axis=0):
        if isinstance(block, tuple):
            for result_part, block_part in zip(result, block, strict=True):
                self.assert_repeats(result_part, block_part, times, axis)
            return
        assert result.dtype == self.backend.dtype(block.dtype)
        bits = self.backend.dtype(f"i{block.itemsize}")
        once = self.backend.put(np.ascontiguousarray(block)).view(bits).unsqueeze(axis)
        parts = result.view(bits).unflatten(axis, (times, block.shape[axis])).chunk(32, axis)
        assert [i for i, part in enumerate(parts) if not (part == once).all()] == []

    def full(self, length, value, dtype):
        return self.torch.full([length], value, dtype=self.backend.dtype(dtype), device=self.device)


@pytest.fixture
def huge(backend, request):
    if backend.device == "cuda":
        if not marks.RUNS_SLOW:
            pytest.skip("slow: set MONOFOLD_SLOW_TESTS=1")
        request.getfixturevalue("gpu_memory")(gibibytes=48)
    return Huge(backend)


# The function, the block, the axis that is folded, and options. The other axis repeats.
BATCHES = [
    ("sum", "bfloat16", (7, 9001), 1, {}),
    ("sum", "bfloat16", (101, 37), 1, {}),
    ("sum", "bfloat16", (300, 64 * 7), 0, {}),
    ("sum", "bfloat16", (301, 101), 0, {}),
    ("max", "int8", (101, 1), 1, {}),
    ("max", "int8", (101, 2), 1, {}),
    ("max", "int8", (2, 101), 0, {}),
    ("argmax_margin", "bfloat16", (101, 10), 1, {}),
    ("cumsum", "bfloat16", (3, 70_001), 1, {}),
    ("cumsum", "bfloat16", (101, 77), 1, {"reverse": True}),
    ("cumsum", "bfloat16", (101, 2), 1, {}),
    ("cumsum", "bfloat16", (1001, 101), 0, {}),
    ("cumsum", "bfloat16", (2, 101), 0, {}),
    ("softmax", "bfloat16", (3, 50_257), 1, {}),
    ("softmax", "bfloat16", (101, 2), 1, {}),
    ("softmax", "bfloat16", (70, 101), 0, {}),
    ("softmax", "bfloat16", (9001, 11), 0, {}),
    ("top_k", "int8", (101, 2), 1, {"k": 1}),
    ("top_k", "bfloat16", (7, 9001), 1, {"k": 50}),
    ("top_k", "bfloat16", (3001, 11), 0, {"k": 40}),
]


@pytest.mark.parametrize(("function", "dtype", "shape", "axis", "options"), BATCHES, ids=str)
def test_batches(huge, function, dtype, shape, axis, options):
    block = inputs.values(shape, dtype)
    times = huge.times(block.size)
    define = top_k.top_k if function == "top_k" else checks.definition_of(function)
    options = {"axis": axis, **options}
    result = getattr(mf, function)(huge.repeated(block, times, 1 - axis), **options)
    expected = define(block, **options)
    kept = 1 - axis if np.ndim(expected[0] if isinstance(expected, tuple) else expected) > 1 else 0
    huge.assert_repeats(result, expected, times, kept)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_long_float_sum_is_the_tree_of_its_parts(huge, columns):
    block = inputs.values((1009, columns), "bfloat16")
    x = huge.repeated(block, huge.times(len(block)))
    options = {"axis": 0, "dtype": huge.torch.float32}
    parts = np.array([mf.sum(part, **options).tolist() for part in x.split(huge.limit // 16)], "f4")
    checks.assert_same_bits(huge.backend.get(mf.sum(x, **options)), definition.sum(parts, 0))


def test_a_transpose_that_is_folded_whole(huge):
    side = round(huge.limit**0.5) + 1
    x = huge.repeated(inputs.values((7, side), "bfloat16"), side // 7 + 1).T
    wide = huge.torch.float32
    assert mf.sum(x, dtype=wide).item() == mf.sum(x.contiguous(), dtype=wide).item()


@pytest.mark.parametrize("columns", [1, 3])
def test_each_step_of_a_long_scan(huge, columns):
    x = huge.repeated(inputs.values((1009, columns), "int8"), huge.times(1009))
    y = mf.cumsum(x, 0, dtype=x.dtype)
    assert y[0].equal(x[0])
    for later, earlier, steps in zip(*(a.chunk(32) for a in (y[1:], y[:-1], x[1:])), strict=True):
        assert (later - earlier).equal(steps)


def test_the_softmax_of_one_long_row(huge):
    x = huge.full(huge.limit + 9, -np.inf, "bfloat16")
    places = [1, huge.limit // 2 + 2, huge.limit + 3, len(x) - 1]
    for place in places:
        x[place] = 5
    y = mf.softmax(x)
    assert [y[place].item() for place in places] == [0.25] * 4
    assert sum(part.count_nonzero().item() for part in y.chunk(32)) == 4


def test_the_top_k_of_one_long_row(huge):
    x = huge.full(huge.limit + 9, 0, "int8")
    places = [len(x) - 1, huge.limit + 3, huge.limit // 2 + 2]
    for rank, place in enumerate(places):
        x[place] = 3 - rank
    assert mf.top_k(x, 40).indices.tolist() == [*places, *range(37)]


@pytest.mark.parametrize(
    ("lengths", "columns"), [(SHORT, 1), (MIXED, 1), (MIXED, 9)], ids=["many", "long", "columns"]
)
def test_segments(huge, lengths, columns):
    host = segments.HostSegments(lengths)
    block = inputs.values((host.size, columns), "bfloat16")
    times = huge.times(2 * len(lengths) if lengths is SHORT else block.size)
    rows = mf.Segments.from_lengths(huge.repeated(np.array(lengths, np.int16), times))
    x = huge.repeated(block, times)
    for call, expected in [
        (lambda: mf.segment_reduce("sum", x, rows), segments.reduced("sum", block, host)),
        (lambda: mf.segment_scan("sum", x, rows), segments.each_element("cumsum", block, host)),
        (lambda: mf.segment_softmax(x, rows), segments.each_element("softmax", block, host)),
    ]:
        huge.assert_repeats(call(), expected, times)


def test_segments_from_ids(huge):
    times = huge.times(7)
    rows = mf.Segments.from_ids(huge.repeated(np.int8([2, 0, 1, 1, 0, 2, 2]), times), 3)
    x = huge.full(7 * times, 1, "int8")
    x[-7:] = x[-9] = 2
    index, total = mf.segment_reduce(("argmax", "sum"), x, rows)
    assert index.tolist() == [len(x) - 6, len(x) - 5, len(x) - 9]
    assert total.tolist() == [2 * times + 2, 2 * times + 2, 3 * times + 4]


def repeated_matrix(huge, block, times):
    rows, columns = block.shape
    indptr = huge.full(times * rows + 1, 0, "int64")
    starts = huge.torch.arange(0, times * len(block.data), len(block.data), device=huge.device)
    ends = huge.backend.put(block.indptr[1:].astype(np.int64))
    huge.torch.add(starts[:, None], ends, out=indptr[1:].view(times, -1))
    arrays = huge.repeated(block.data, times), huge.repeated(block.indices, times), indptr
    return mf.CsrMatrix(arrays, (times * rows, columns))


@pytest.mark.parametrize(
    ("lengths", "columns"),
    [(SHORT, 1000), (MIXED, 1000), (MIXED, 100_000)],
    ids=["many rows", "near columns", "far columns"],
)
def test_sparse_products(huge, lengths, columns):
    block = sparse.with_row_lengths(lengths, columns, "bfloat16")
    times = huge.times(2 * len(lengths) if lengths is SHORT else len(block.data))
    x = inputs.values(columns, "bfloat16")
    result = repeated_matrix(huge, block, times) @ huge.backend.put(x)
    huge.assert_repeats(result, sparse.product(block, x), times)


def test_a_sparse_product_with_several_vectors(huge):
    block, x = (
        sparse.with_row_lengths(SHORT, 1000, "bfloat16"),
        inputs.values((1000, 9), "bfloat16"),
    )
    times = huge.times(9 * len(SHORT))
    result = repeated_matrix(huge, block, times) @ huge.backend.put(x)
    huge.assert_repeats(result, sparse.product(block, x), times)


def test_a_transposed_matrix(huge):
    """Only the last rows count, whose entries lie past 2^31."""
    block = sparse.with_row_lengths(MIXED, 1000, "bfloat16")
    times, last = huge.times(2 * len(block.data)), inputs.values(len(MIXED), "bfloat16")
    x = huge.full(times * len(MIXED), np.inf, "bfloat16")
    x[-len(MIXED) :] = huge.backend.put(last)
    result = mf.spmv(repeated_matrix(huge, block, times).T, x, semiring="min_plus")
    huge.assert_repeats(result, sparse.product(block.transposed(), last, semiring="min_plus"), 1)


@pytest.mark.parametrize("columns", [1, 3])
def test_a_long_chunk_and_those_after_it(huge, columns):
    x = huge.repeated(inputs.values((1009, columns), "bfloat16"), huge.times(1009) + 9)
    cuts, wide = [7, huge.limit + 9], huge.torch.float32
    first, long, last = x.tensor_split(cuts)
    running, later = mf.Accumulator("sum", dtype=wide), mf.Accumulator("sum", cuts[0], dtype=wide)
    running.update(first)
    later.update(long)
    running.merge(later)
    scanned = running.scan(last)
    assert scanned[0].equal(mf.sum(x[: cuts[1] + 1], 0, dtype=wide))
    assert scanned[-1].equal(mf.sum(x, 0, dtype=wide))
    assert scanned[-1].equal(running.result())


@pytest.mark.parametrize("columns", [1, 3])
def test_the_scan_of_a_long_chunk(huge, columns):
    x = huge.repeated(inputs.values((1009, columns), "int8"), huge.times(1009))
    running = mf.Accumulator("sum", dtype=x.dtype)
    running.update(x[:7])
    parts = running.scan(x[7:]).chunk(32), mf.cumsum(x, 0, dtype=x.dtype)[7:].chunk(32)
    assert all(actual.equal(expected) for actual, expected in zip(*parts, strict=True))


def test_chunks_of_many_columns(huge):
    block = inputs.values((3, 101), "int8")
    times = huge.times(2 * 101)
    x, running = huge.repeated(block, times, 1), mf.Accumulator("max")
    running.update(x[:2])
    huge.assert_repeats(running.scan(x[2:])[0], block.max(0), times)
    huge.assert_repeats(running.result(), block.max(0), times)


@marks.on("torch-cuda")
def test_a_long_array_in_host_memory(huge):
    x = np.zeros(huge.limit + 9, np.int8)
    x[[1, -3]] = 1, 2
    assert mf.argmax(x, device="cuda") == len(x) - 3
    mf.cumsum(x, out=x, dtype=x.dtype, device="cuda")
    assert (x[0], x[1:-3].min(), x[1:-3].max(), *x[-3:]) == (0, 1, 1, 3, 3, 3)
