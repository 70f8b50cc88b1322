"""Attention has the bits of its definition, from each row's first unmasked key to its last."""

import numpy as np
import pytest
from monofold import _core
from support import dtypes, inputs, marks, products
from support.checks import assert_same_bits

pytestmark = marks.sweep

QUERIES, KEYS = 11, 70
DISTANCE = np.arange(KEYS - QUERIES, KEYS)[:, None] - np.arange(KEYS)
MASKS = {
    "none": None,
    "padding": (np.arange(KEYS) >= np.reshape([3, 65], (2, 1, 1, 1))) & (DISTANCE >= 0),
    "sliding": (DISTANCE >= 0) & (DISTANCE < 40),
    "holes": inputs.values((2, 1, QUERIES, KEYS), "bool"),
}


def attend(backend, q, k, v, mask, is_causal=False):
    arrays = (x if x is None else backend.put(x) for x in (q, k, v, mask))
    return backend.get(_core.attention(*arrays, 0.3, is_causal, None, None, None))


def check(backend, *arrays, is_causal=False):
    assert_same_bits(
        attend(backend, *arrays, is_causal), products.attention(*arrays, 0.3, is_causal)
    )


def arrays(dtype="float32", queries=QUERIES, keys=KEYS):
    shapes = (2, 2, queries, 8), (2, 1, keys, 8), (2, 1, keys, 20)
    return [inputs.values(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("mask", MASKS)
def test_masks(backend, mask):
    check(backend, *arrays(), MASKS[mask])


@marks.types(dtypes.FLOATS)
def test_a_mask_of_numbers(backend, dtype):
    lowest = np.where(np.arange(KEYS) % 2, -np.inf, dtypes.finfo(dtype).min).astype(dtype)
    mask = np.where(MASKS["padding"], inputs.values(KEYS, dtype), lowest)
    check(backend, *arrays(dtype), mask)


@pytest.mark.parametrize("mask", ["padding", "holes"])
def test_a_masked_key_or_value_is_never_used(backend, mask):
    q, k, v = arrays()
    expected = attend(backend, q, k, v, MASKS[mask])
    k[..., 66, :], v[..., 64, :], v[..., 67, :] = np.nan, np.inf, np.nan
    is_spared = np.broadcast_to(~MASKS[mask][..., [64, 66, 67]].any(-1), q.shape[:-1])
    actual = attend(backend, q, k, v, MASKS[mask])
    assert_same_bits(actual[is_spared], expected[is_spared])
    assert not np.isfinite(actual[~is_spared]).any()


@marks.not_emulated
@pytest.mark.parametrize(("queries", "keys"), [(70, 70), (70, 30), (1, 2500), (3, 0), (0, 3)])
def test_ranges_of_queries_and_parts_of_the_keys(backend, tune, queries, keys):
    tune(attention_scores=1, attention_cpu_scores=1, matmul_least_runs=1)
    q, k, v = (x[:1, :1] for x in arrays(queries=queries, keys=keys))
    check(backend, q, k, v, np.arange(keys) > 1, is_causal=queries > 1)
