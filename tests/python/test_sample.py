"""sample: its definition on every path, what it keeps, its distribution, and its errors."""

import monofold as mf
import numpy as np
import pytest
from scipy import stats
from support import dtypes, exponentials, inputs, marks, rowwise
from support.checks import assert_same_bits, fetch
from support.tuning import tuned

INF, NAN = np.inf, np.nan
OPTIONS = [
    {},
    {"top_p": 0.9},
    {"top_k": 50},
    {"top_k": 700, "top_p": 0.5, "temperature": 0.7},
    {"top_p": 0.999, "min_p": 0.01, "temperature": 3},
    {"temperature": 0},
]
# Several blocks share a row of a few thousand elements, and their lists overflow.
CROWDED = {"sample_warps": 2, "sample_warp_length": 64, "sample_blocks": 64, "sample_listed": 8}


def kinds_of_rows(length, dtype, seed=0):
    rng = np.random.default_rng(seed)
    normal = rng.standard_normal((10, length))
    rows = [
        normal[0],
        8 * normal[1],
        1e-3 * normal[2] + 20,
        0 * normal[3],  # both zeros
        normal[4].round(),
        np.where(normal[5] > 1.5, normal[6], -INF),
        np.sort(normal[7]),
        3e3 * normal[8],
        np.where(normal[9] > 2, NAN, normal[9]),
        np.where(normal[9] > 2, INF, normal[9]),
        np.full(length, -INF),
    ]
    return np.array(rows).astype(dtype)


def check(backend, logits, u, **options):
    __tracebackhide__ = True
    placed = {k: backend.put(x) if np.ndim(x) else x for k, x in {"u": u, **options}.items()}
    actual = fetch(backend, mf.sample(backend.put(logits), **placed))
    assert_same_bits(actual, rowwise.sample(logits, u, **options), f"{logits.shape}, {options}")
    return actual


@marks.sweep
@marks.types(dtypes.FLOATS)
@pytest.mark.parametrize("tuning", [{}, CROWDED], ids=["usual", "crowded"])
def test_every_kind_of_row(backend, dtype, tuning):
    logits = kinds_of_rows(1501, dtype)
    with tuned(tuning):
        for seed, options in enumerate(OPTIONS):
            check(backend, logits, np.random.default_rng(seed).random(len(logits)), **options)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("length", [1, 2, 33, 151_936])
def test_short_rows_and_a_vocabulary(backend, length):
    logits = kinds_of_rows(length, "float32")
    for seed, options in enumerate(OPTIONS[:4]):
        check(backend, logits, np.random.default_rng(seed).random(len(logits)), **options)


def test_each_row_has_options_of_its_own(backend):
    rng, logits = np.random.default_rng(0), kinds_of_rows(301, "float32")[:8]
    u = np.float32([[0], [1], [0.3]])
    index, _ = check(
        backend,
        logits,
        u,
        temperature=np.float32([1, 0, 2, 1e-30, 1e30, 1, 0.5, 1]),
        top_k=np.int32([1, 5, 301, 7, 100, 1000, 2, 40]),
        top_p=np.float32([1, 0.5, 0, 0.9, 0.2, 0.99, 1, 1e-30]),
        min_p=rng.random(8, np.float32).round(1),
    )
    assert index.shape == (3, 8)


@marks.sweep
@marks.not_emulated
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_layouts_and_types(backend, layout):
    check(
        backend,
        layout(inputs.values((3, 5, 301), "int8")),
        layout(np.linspace(0, 1, 5)),
        top_p=0.9,
        temperature=50,
    )


def test_ties_at_the_cut_go_to_the_lowest_index(backend):
    logits, u = np.float32([1, 2, 1, 1, 0]), np.linspace(0, 1, 50, dtype="float32")
    assert set(check(backend, logits, u, top_k=3)[0]) == {0, 1, 2}
    assert set(check(backend, np.zeros(8, "float32"), u, top_p=0.5)[0]) == {0, 1, 2, 3}


@marks.on("numpy", "cupy")
def test_it_keeps_what_a_sort_in_float64_does_and_draws_in_proportion(backend):
    rng = np.random.default_rng(0)
    logits = (2 * rng.standard_normal(200)).astype("float32")
    ranking = np.argsort(-logits)
    shares = np.exp(logits[ranking].astype("float64") / 0.8)[:60]
    shares = shares[: np.searchsorted(shares.cumsum(), 0.95 * shares.sum()) + 1]
    drawn = mf.sample(backend.put(logits), backend.put(rng.random(30_000)), 0.8, 60, 0.95)
    counts = np.bincount(backend.get(drawn.index), minlength=len(logits))[ranking]
    assert np.count_nonzero(counts) == np.count_nonzero(counts[: len(shares)]) == len(shares)
    assert (
        stats.chisquare(counts[: len(shares)], shares / shares.sum() * counts.sum()).pvalue > 0.01
    )


@marks.sweep
def test_the_log_probability_is_the_trainers(backend):
    logits = kinds_of_rows(1501, "float32")[:8]
    index, log_probability = mf.sample(backend.put(logits), 0.6, 2, top_p=0.9)
    loss = backend.get(mf.cross_entropy(backend.put(logits), index))
    assert_same_bits(0 - backend.get(log_probability), loss)
    assert_same_bits(0 - exponentials.log_softmax(logits)[range(8), backend.get(index)], loss)


INVALID = {"u": 1.5, "temperature": -1.0, "top_k": 0, "top_p": NAN, "min_p": 2.0}


@marks.sweep
@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_option(backend, name):
    logits, options = kinds_of_rows(301, "float32")[:2], {"u": 0.5}
    with pytest.raises(ValueError, match=f"{name} must be"):
        mf.sample(backend.put(logits), **options | {name: INVALID[name]})
    options[name] = np.array([1, INVALID[name]])
    if backend.name == "numpy":
        with pytest.raises(ValueError, match=f"{name} must be"):
            mf.sample(logits, **options)
    else:
        assert np.isnan(check(backend, logits, **options)[1]).tolist() == [False, True]


@marks.on("numpy")
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((np.zeros((3, 0)), 0.5), ValueError, "last axis must have 1 to"),
        ((np.broadcast_to(0.0, 1 << 24), 0.5), ValueError, "last axis must have 1 to"),
        ((np.zeros((3, 4)), np.zeros(2)), ValueError, "broadcast"),
        ((np.zeros(4, complex), 0.5), TypeError, "logits has dtype complex128"),
        ((np.zeros(4), 0.5, 1, 2.0), TypeError, "top_k has dtype float64"),
    ],
)
def test_errors(backend, arguments, error, message):
    with pytest.raises(error, match=message):
        mf.sample(*arguments)
