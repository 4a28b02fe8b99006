"""Whole weights count rows. Fractional ones say only how much rows matter beside each other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.class_weight import compute_sample_weight
from support import SUPERVISED, as_batch, fed

import streambin
from streambin import Discretizer, NaiveBayes, Rule
from streambin.estimators.discretizer import view_of

ROWS = 2048  # so that weights which sum to 1 are exact
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.integers(30, size=ROWS), "noise": RNG.integers(30, size=ROWS)})
Y = (RNG.random(ROWS) < np.where(X.x > 14, 0.7, 0.2)).astype(int)
UNEVEN = RNG.lognormal(size=ROWS)
SETTINGS = [
    *({"method": method} for method in (*SUPERVISED, "camna-fine", "variance")),
    {"rules": [Rule(trend="auto", min_share=0.05)]},
    {"rules": [Rule(min_share=0.05)]},
    {"rules": [Rule(categorical=True)]},
    {"halflife": 500},
    {"halflife": "auto"},
]


def learned(X, y, w, **settings):
    model = Discretizer(**settings)
    model.learn_many(X, y, w)
    model.refresh()
    return model


def bins(model):
    return [[one.interval for one in model.bins(name)] for name in X]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_scale_of_fractional_weights_means_nothing(settings):
    plain = bins(learned(X, Y, None, **settings))
    assert len(plain[0]) > 1
    assert bins(learned(X, Y, np.full(ROWS, 1 / ROWS), **settings)) == plain
    assert bins(learned(X, Y, UNEVEN / 4096, **settings)) == bins(learned(X, Y, UNEVEN * 4096, **settings))


@pytest.mark.parametrize("method", [*SUPERVISED, "variance"])
def test_whole_weights_are_repeated_rows(method):
    times = np.random.default_rng(1).integers(1, 9, ROWS)
    repeated = learned(X.loc[X.index.repeat(times)], Y.repeat(times), None, method=method)
    assert bins(learned(X, Y, times, method=method)) == bins(repeated)


def test_a_stray_fraction_leaves_whole_weights_their_meaning():
    assert view_of(learned(X, Y, [0.5, *[7] * (ROWS - 1)])).row_weight == 1


def test_uneven_weights_are_worth_kishs_effective_rows():
    model = learned(X, Y, UNEVEN, method="variance")
    assert UNEVEN.sum() / view_of(model).row_weight == pytest.approx(UNEVEN.sum() ** 2 / (UNEVEN**2).sum())


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.1])
@pytest.mark.parametrize("settings", [{}, {"method": "mdlp"}, {"rules": [Rule(min_share=0.05)]}], ids=str)
def test_balanced_weights_leave_noise_whole_and_find_a_signal(settings, rate):
    rng = np.random.default_rng(0)
    y, table = rng.permutation(10_000) < rate * 10_000, rng.random((10_000, 41))
    table[:, 0] += 0.5 * y
    signal, *noise = learned(table, y, compute_sample_weight("balanced", y), **settings).cut_points.values()
    assert signal
    assert np.mean([len(cuts) > 0 for cuts in noise]) <= 0.15


def test_weights_of_evidence_are_smoothed_by_rows_and_not_by_weight():
    plain, light = (learned(X, Y, w, output="woe") for w in (None, np.full(ROWS, 1 / ROWS)))
    assert light.transform_many(X).to_numpy() == pytest.approx(plain.transform_many(X).to_numpy())


@pytest.mark.parametrize("halflife", [None, 500, "auto"])
def test_naive_bayes_is_smoothed_by_rows_and_not_by_weight(halflife):
    frame, y = X.assign(text=np.where(X.x > 20, "high", "low")), Y ^ (np.arange(ROWS) > 1000)
    plain, light = NaiveBayes(Discretizer(halflife=halflife)), NaiveBayes(Discretizer(halflife=halflife))
    plain.learn_many(frame, y)
    light.learn_many(frame, y, np.full(ROWS, 1 / ROWS))
    expected = plain.predict_proba_many(frame[:50]).to_numpy()
    assert light.predict_proba_many(frame[:50]).to_numpy() == pytest.approx(expected)
    assert light.discretizer.memory == plain.discretizer.memory


def test_a_merge_and_a_recount_weigh_rows_as_one_pass_does():
    whole = learned(X, Y, UNEVEN)
    first = Y.argmin() if Y[0] else Y.argmax()  # so that the two meet the classes in different orders
    merged = learned(X[:first], Y[:first], UNEVEN[:first])
    merged.merge(learned(X[first:], Y[first:], UNEVEN[first:]))
    recounted = learned(X, Y, np.full(ROWS, 1e-9))
    recounted.recount(X, Y, UNEVEN, refresh=True)
    for model in merged, recounted:
        assert view_of(model).row_weight == pytest.approx(view_of(whole).row_weight)
        assert bins(model) == bins(whole)
    recounted.recount(X, Y)
    assert view_of(recounted).row_weight == 1


@pytest.mark.parametrize("halflife", [None, 20, "auto"])
def test_rows_frames_and_restores_give_the_same_bytes(halflife):
    stream = list(zip(X[:600].to_dict("records"), Y.tolist(), [2.0] * 100 + UNEVEN.tolist(), strict=False))
    parts = Discretizer(halflife=halflife)
    for start in range(0, 600, 150):
        parts.learn_many(*as_batch(stream[start : start + 150]))
        parts = streambin.from_bytes(parts.to_bytes())
    assert parts.to_bytes() == fed(Discretizer(halflife=halflife), stream).to_bytes()
