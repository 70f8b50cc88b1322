"""DistilGPT2's logits, from the model or from the .npy file that MONOFOLD_TEST_LOGITS names."""

import os

import monofold as mf
import numpy as np
import pytest
from scipy import special, stats
from support import marks, rowwise
from support.tensors import assert_same_tensors

torch = pytest.importorskip("torch")
pytestmark = [marks.slow, marks.on("torch-cpu", "torch-cuda")]


@pytest.fixture(scope="module")
def logits():
    from token_probabilities import logits_of

    return logits_of(os.environ.get("MONOFOLD_TEST_LOGITS", "distilbert/distilgpt2")).numpy()


def by_sorting(row, temperature, top_k, top_p):
    """The ranking, the shares of those that are kept, and how near to a cut that came."""
    ranking = np.argsort(-row, kind="stable")[:top_k]
    shares = special.softmax(row[ranking].astype("float64") / temperature)
    count = np.searchsorted(shares.cumsum(), top_p) + 1
    return (
        ranking[:count],
        shares[:count] / shares[:count].sum(),
        abs(shares.cumsum() - top_p).min(),
    )


@pytest.mark.parametrize("options", [(1, None, 0.9), (0.7, 50, 0.95), (1.3, None, 0.5)], ids=str)
def test_it_keeps_the_tokens_of_a_sort(backend, logits, options):
    checked = 0
    for row in logits:
        kept, shares, distance = by_sorting(row, *options)
        if distance > 1e-6:
            # The middle of each kept token's share, in the row's own order.
            order = np.argsort(kept)
            u = shares[order].cumsum() - shares[order] / 2
            drawn = mf.sample(backend.put(row), backend.put(u), *options)
            assert np.array_equal(backend.get(drawn.index), kept[order])
            assert np.count_nonzero(rowwise.kept_masses(row, *options, 0)) == len(kept)
            checked += 1
    assert checked >= 0.8 * len(logits)


def test_it_draws_in_proportion(backend, logits):
    rng, chances = np.random.default_rng(0), []
    for row in logits[::6]:
        kept, shares, _ = by_sorting(row, 1, None, 0.9)
        drawn = mf.sample(backend.put(row), backend.put(rng.random(5000)), top_p=0.9).index
        counts = np.bincount(backend.get(drawn), minlength=len(row))[kept]
        # Rare tokens are pooled.
        pools = np.unique((shares.cumsum() - shares) // 0.01, return_inverse=True)[1]
        observed, expected = (np.bincount(pools, each) for each in (counts, 5000 * shares))
        chances.append(stats.chisquare(observed, expected).pvalue)
    assert stats.combine_pvalues(chances).pvalue > 0.01


def test_a_row_is_the_same_alone_in_a_batch_and_on_the_cpu(backend, logits):
    def step(x, u):
        index, log_probability = mf.sample(x, u, top_p=0.9)
        loss = mf.cross_entropy(x.requires_grad_(), index)
        assert_same_tensors(0 - log_probability, loss)
        return index, log_probability, *torch.autograd.grad(loss, x, torch.ones_like(loss))

    x, u = torch.from_numpy(logits), torch.linspace(0, 1, len(logits))
    for size in 1, 7, len(logits):
        batches = zip(*(each.to(backend.device).split(size) for each in (x, u)), strict=True)
        parts = zip(*(step(rows.clone(), own) for rows, own in batches), strict=True)
        assert_same_tensors([*map(torch.cat, parts)], step(x.clone(), u))
