"""The measures of a score, against scikit-learn and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.metrics import roc_auc_score, roc_curve

from streambin.scorecard.score_tally import EXACT_SCORES, UNLABELLED, ScoreTally

ROWS = st.lists(
    st.tuples(st.integers(-4, 4), st.integers(0, 2), st.sampled_from([0.0, 0.25, 1.0, 3.0, 1e6])), max_size=30
)


def tally_of(scores, kinds, weights=None, cuts=None, parts=1):
    tally, weights = ScoreTally(cuts), np.ones(len(scores)) if weights is None else weights
    for part in np.array_split(np.arange(len(scores)), parts):
        tally.add(scores[part], kinds[part].astype(int), weights[part])
    return tally


@given(ROWS, st.integers(1, 3))
def test_gini_and_ks_with_ties_and_weights(rows, parts):
    scores, kinds, weights = np.array(rows, dtype=float).reshape(-1, 3).T
    ranking = tally_of(scores, kinds, weights, parts=parts).ranking()
    held = (kinds != UNLABELLED) & (weights > 0)
    y, scores, weights = kinds[held], scores[held], weights[held]
    if len(set(y)) < 2:
        assert ranking is None
        return
    others, events, _ = roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    assert ranking.gini == pytest.approx(2 * roc_auc_score(y, scores, sample_weight=weights) - 1, abs=1e-9)
    assert ranking.ks == pytest.approx(abs(events - others).max(), abs=1e-9)


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(-1.5, 1.2, n)
    return scores, rng.random(n) < special.expit(scores)


def test_many_scores_are_rounded_but_stay_in_their_cells():
    (scores, y), cuts = sample(EXACT_SCORES + 20_000), np.array([-2.00001, -1.23456])
    tally = tally_of(scores, y, cuts=cuts, parts=5)
    assert len(tally.scores) < EXACT_SCORES / 4
    assert tally.ranking().gini == pytest.approx(2 * roc_auc_score(y, scores) - 1, abs=1e-5)
    assert tally.ranking().ks == pytest.approx(stats.ks_2samp(scores[y], scores[~y]).statistic, abs=1e-3)
    assert list(tally.cells(cuts)[:, 1]) == list(np.bincount(np.searchsorted(cuts, scores[y])))
    assert tally.ranking() == tally_of(scores[::-1], y[::-1], cuts=cuts, parts=2).ranking()


@pytest.mark.parametrize("weighted", [False, True])
def test_the_standard_error_is_the_spread_among_samples(weighted):
    weights = np.random.default_rng(1).lognormal(0, 0.7, 1000) if weighted else None
    ginis, errors, _ = np.array([tally_of(*sample(1000, seed), weights).ranking() for seed in range(300)]).T
    assert errors.mean() == pytest.approx(ginis.std(), rel=0.1)
