"""top_k gives what a stable sort does, for every type, layout, length and kernel."""

import monofold as mf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import dtypes, inputs, marks
from support.checks import assert_same_bits, fetch
from support.strategies import quick
from support.top_k import check_top_k, hard_rows, top_k

MODES = ("largest", "smallest")


def test_the_definition():
    x = np.array([1, -0.0, np.nan, 0.0, -np.inf, 1, -np.nan])
    assert top_k(x, 7)[1].tolist() == [2, 6, 0, 5, 1, 3, 4]
    values, indices = top_k(x, 5, mode="smallest")
    assert indices.tolist() == [2, 6, 4, 1, 3]
    assert np.signbit(values).tolist() == [False, False, True, True, False]


def test_ties_go_to_the_lowest_index(backend):
    result = mf.top_k(backend.put(np.array([3, 2, 3, 2, 1, 1], np.float32)), 2)
    assert backend.get(result.values).tolist() == [3, 3]
    assert backend.get(result.indices).tolist() == [0, 2]


@marks.not_emulated
def test_one_number_passes_for_a_vector(backend):
    values, indices = fetch(backend, mf.top_k(backend.put(np.array(3, np.float32)), 1))
    assert (values.tolist(), indices.tolist()) == ([3], [0])
    assert mf.top_k(3.0, 1, axis=0).values.tolist() == [3]


@marks.not_emulated
@pytest.mark.parametrize("dtype", ["int32", "bfloat16", "float32"])
def test_every_library(backend, dtype):
    x = hard_rows(3000, dtype)
    check_top_k(backend, x, 50)
    check_top_k(backend, x, 2, axis=0, mode="smallest")


@marks.sweep
@marks.types(dtypes.ALL, emulated=["int8", "float16", "float64"])
def test_every_type(backend, dtype):
    for mode in MODES if backend.name != "emulated" else ["smallest"]:
        check_top_k(backend, hard_rows(48, dtype), 4, mode=mode)
        check_top_k(backend, hard_rows(9001, dtype), 40, mode=mode)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("mode", MODES)
def test_every_16_bit_float(backend, dtype, mode):
    x = dtypes.from_bits(np.random.default_rng(0).permutation(1 << 16), dtype)
    check_top_k(backend, x.reshape(-1, 4096), 4096, mode=mode)
    check_top_k(backend, x.reshape(-1, 8), 8, mode=mode)


@marks.on("numpy", "cupy")
def test_any_nonzero_byte_is_true(backend):
    x = np.array([0, 1, 255, 0, 2], np.uint8).view(bool)
    values, indices = fetch(backend, mf.top_k(backend.put(x), 4))
    assert (values.view(np.uint8).tolist(), indices.tolist()) == ([1, 1, 1, 0], [1, 2, 4, 0])


@marks.sweep
@marks.not_emulated
def test_the_first_is_the_argmax_or_the_argmin(backend):
    x = hard_rows(1000)
    for mode, function in zip(MODES, (mf.argmax, mf.argmin), strict=True):
        _, indices = check_top_k(backend, x, 1, mode=mode)
        assert_same_bits(indices[:, 0], backend.get(function(backend.put(x), axis=1)))


@marks.sweep
@marks.each("k", [1, 2, 3, 5, 8, 16, 17, 32, 33, 64, 255, 256], emulated=[5])
def test_lengths_around_every_edge(backend, k):
    lengths = [*range(k, k + 20), *inputs.TILE_EDGES]
    for length in inputs.around(8, 64, 512, 4096) if backend.name == "emulated" else lengths:
        if length >= k:
            check_top_k(backend, hard_rows(length), k)


@marks.sweep
@marks.each("dtype", ["uint8", "float16", "bfloat16"], emulated=["bfloat16"])
def test_the_longest_rows_whose_positions_share_a_word_with_their_keys(backend, dtype):
    edge = {"uint8": 1 << 24, "float16": 1 << 13, "bfloat16": 1 << 16}[dtype]
    for length in (edge - 1, edge, edge + 1):
        x = np.full(length, 0 if dtype == "uint8" else -np.inf, dtype)
        x[-2] = 1
        assert fetch(backend, mf.top_k(backend.put(x), 3))[1].tolist() == [length - 2, 0, 1]


@marks.sweep
@pytest.mark.parametrize(("length", "k"), [(700, 700), (4096, 4096), (9000, 4095), (70_001, 4096)])
def test_large_k(backend, length, k):
    check_top_k(backend, hard_rows(length)[: 2 if backend.name == "emulated" else None], k)
    if backend.name != "emulated":
        check_top_k(backend, hard_rows(length, "int64"), k, mode="smallest")


# name: (tuning, length, k)
PATHS = {
    "lanes-share-a-row": ({"row_warps_wanted": 1, "top_k_list_lane_steps": 2}, 256, 8),
    "staged-short-rows": ({"staged_min_bytes": 0}, 10, 2),
    "warp-a-row": ({"top_k_threads": 32, "top_k_warps_wanted": 0}, 5003, 5),
    "block-a-row": ({"top_k_warps_wanted": 0, "top_k_kept_per_thread": 1}, 9001, 100),
    "bundles-in-lists": ({"top_k_bundled_bytes": 0}, 67, 8),
    "no-runs": ({"top_k_runs_per_kept": 1 << 20}, 3001, 20),
    "parts-in-a-tree": ({"top_k_threads": 32, "top_k_gathered_per_thread": 0}, 17 * 1024 + 5, 7),
    "64-bit-positions": ({"top_k_position_words": 2}, 9001, 20),
    "64-bit-positions-in-lists": ({"top_k_position_words": 2}, 100, 3),
}


@marks.on("cupy", "emulated")
@marks.types(["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("path", PATHS)
def test_every_path_of_the_kernels(backend, tune, path, dtype):
    numbers, length, k = PATHS[path]
    tune(**numbers)
    check_top_k(backend, hard_rows(length, dtype), k)


@marks.sweep
@marks.each("k", [2, 8, 40], emulated=[2, 40])
def test_columns(backend, tune, k):
    tune(top_k_few_columns=0)
    shapes = [(41, 132), (20_000, 3), (300, 67), (100_003, 20), (3000, 700)]
    for shape in inputs.affordable(backend, shapes):
        check_top_k(backend, inputs.values(shape), k, axis=0)
    check_top_k(backend, np.ascontiguousarray(hard_rows(2001).T), k, axis=0)


@marks.sweep
@marks.types(["float32", "bfloat16", "int64", "bool"], emulated=["float32"])
@pytest.mark.parametrize(("length", "k"), [(4501, 40), (8500, 7), (140_000, 40)])
def test_long_columns_select_from_the_maxima_of_their_runs(backend, tune, length, k, dtype):
    tune(top_k_cheap_list_bytes=0)
    x = hard_rows(length, dtype)
    check_top_k(backend, np.ascontiguousarray(x.T), k, axis=0)
    check_top_k(backend, np.stack([x.T, x.T[::-1]]).copy(), k, axis=1, mode="smallest")


@marks.sweep
def test_rows_whose_results_lie_in_columns(backend, tune):
    tune(top_k_warps_wanted=0)
    check_top_k(backend, hard_rows(300).T, 50, axis=0)


@marks.sweep
@pytest.mark.parametrize("k", [1, 20])
def test_a_middle_axis(backend, tune, k):
    tune(staged_min_bytes=0)
    x = hard_rows(24 * 5).reshape(-1, 24, 5)
    check_top_k(backend, x, k, axis=1)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize(
    ("shape", "dtype", "k"),
    [
        ((8200, 256), "bfloat16", 8),
        ((2100, 1000), "float32", 5),
        ((8, 128256), "float32", 50),
        ((100_003, 10), "float32", 2),
        ((3_000_001,), "bfloat16", 256),
    ],
    ids=str,
)
def test_large_inputs(backend, shape, dtype, k):
    check_top_k(backend, inputs.values(shape, dtype), k)


@marks.sweep
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_every_layout(backend, layout):
    check_top_k(backend, layout(hard_rows(45)), 2)
    check_top_k(backend, layout(hard_rows(1501)), 20)


@marks.sweep
def test_broadcast_views(backend):
    x = inputs.values(70)
    for k in (2, 20):
        check_top_k(backend, np.broadcast_to(x, (3, 70)), k)
        check_top_k(backend, np.broadcast_to(x[:3, None], (3, 70)), k)


@marks.on("numpy")
def test_elements_at_odd_addresses(backend):
    x = hard_rows(999)
    odd = np.ndarray(x.shape, x.dtype, np.empty(x.nbytes + 1, np.uint8), offset=1)
    odd[...] = x
    check_top_k(backend, odd, 7)


@marks.on("numpy")
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_long_sequences_are_split_among_cpu_threads(backend, tune, threads):
    tune(cpu_task_length=256)
    before = mf.get_num_threads()
    mf.set_num_threads(threads)
    try:
        for k in (3, 40):
            x = hard_rows(100_003)
            for row in x[:5]:
                check_top_k(backend, row, k)
            check_top_k(backend, np.ascontiguousarray(x.T), k, axis=0)
    finally:
        mf.set_num_threads(before)


@marks.sweep
@marks.not_emulated
@settings(quick, max_examples=40)
@given(data=st.data())
def test_any_view_axis_k_and_type(backend, data):
    make = data.draw(st.sampled_from([inputs.values, inputs.tied_values]))
    shape = data.draw(st.lists(st.integers(1, 6), max_size=3))
    axis = data.draw(st.integers(0, len(shape)))
    shape.insert(axis, data.draw(st.integers(1, 40) | st.integers(1, 3000)))
    x = make(shape, data.draw(st.sampled_from(dtypes.ALL)), seed=data.draw(st.integers(0, 99)))
    steps = [data.draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    order = data.draw(st.permutations(range(x.ndim)))
    x = x[tuple(slice(None, None, step) for step in steps)].transpose(order)
    axis = order.index(axis)
    k = data.draw(st.integers(0, min(x.shape[axis], 20)) | st.integers(0, x.shape[axis]))
    check_top_k(backend, x, k, axis, data.draw(st.sampled_from(MODES)))


@pytest.mark.huge
@marks.on("torch-cuda")
def test_positions_past_2_to_the_32(backend):
    torch = backend.torch
    if torch.cuda.mem_get_info()[0] < 16 << 30:
        pytest.skip("needs 16 GiB of free GPU memory")
    x = torch.zeros(2**32 + 70, dtype=torch.int8, device="cuda")
    x[5] = x[2**32 + 1] = 1
    x[-1] = 2
    assert mf.top_k(x, 4).indices.tolist() == [2**32 + 69, 5, 2**32 + 1, 0]
    assert mf.top_k(x.view(-1, 2), 2, axis=0).indices.tolist() == [[0, 2**31 + 34], [1, 2]]
