"""A recount fits a scorecard's points to the rows that it is given, in any order."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import streambin
from streambin import Discretizer, RecordError, Rule, Scorecard

CUTS = [-1, -0.3, 0.3, 1]


def loans(n=3000, seed=0, classes=2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "job": rng.choice(["x", "y", "z"], n)})
    X["b"] = X["a"] * 0.6 + rng.normal(size=n) * 0.8
    risk = X["a"] + 0.5 * X["b"] + (X["job"] == "x") + rng.logistic(size=n)
    X.loc[rng.random(n) < 0.05, "b"] = np.nan
    return X, pd.Series(np.digitize(risk, [2, 3][: classes - 1]))


def plain(**rule):
    return Scorecard(Discretizer(features=["a", "b"], event=1, rules=[Rule(**rule)]), pairs=0)


def chances(card, X):
    return card.predict_proba_many(X).sort_index(axis=1).to_numpy()


def test_under_trends_the_points_are_a_logistic_regression_on_the_weights_of_evidence():
    X, y = loans(20_000)
    card = plain(trend="up")
    card.learn_many(X, y)
    card.recount(X, y, refresh=True)
    evidence = card.discretizer.clone({"output": "woe"}, include_attributes=True).transform_many(
        X[["a", "b"]]
    )
    evidence *= 1000  # makes the penalty negligible, whose argument scikit-learn renamed in 1.10
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-8).fit(evidence, y).predict_proba(evidence)
    assert chances(card, X) == pytest.approx(theirs, abs=1e-3)


@settings(max_examples=8 if os.environ.get("CI") else 4, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([2, 3]), st.sampled_from(["none", "up", "down"]), st.booleans())
def test_the_mean_prediction_is_each_class_share_and_trends_hold(seed, classes, trend, refresh):
    X, y = loans(800, seed, classes)
    w = np.random.default_rng(seed).random(len(y)) * 2
    card = Scorecard(Discretizer(event=1, rules=[Rule(["a"], trend=trend)]))
    order = y.sort_values().index
    card.learn_many(X.loc[order], y[order])
    card.recount(X, y, w, refresh=refresh)
    shares = pd.Series(w).groupby(y).sum() / w.sum()
    assert np.average(chances(card, X), axis=0, weights=w) == pytest.approx(shares.to_numpy(), abs=1e-3)
    along = chances(card, pd.DataFrame({"a": np.linspace(-3, 3, 50), "b": 0.0, "job": "x"}))[:, 1]
    assert (np.diff(along) * {"none": 0, "up": 1, "down": -1}[trend] >= -1e-12).all()


def test_neither_the_order_of_learning_nor_the_batches_matter():
    X, y = loans()
    mixed, ordered, order = plain(cuts=CUTS), plain(cuts=CUTS), y.sort_values().index
    mixed.learn_many(X, y)
    ordered.learn_many(X.loc[order], y[order])
    batched = mixed.clone(include_attributes=True)
    mixed.recount(X, y)
    ordered.recount(X.loc[order], y[order])
    batched.recount((X[i : i + 700].assign(bad=y) for i in range(0, len(y), 700)), "bad")
    assert batched.to_bytes() == mixed.to_bytes()
    assert chances(ordered, X) == pytest.approx(chances(mixed, X), abs=2e-3)


def test_pairs_are_fitted_too():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(4000, 2)), columns=["a", "b"])
    y = ((X["a"] > 0) ^ (X["b"] > 0)).astype(int)
    card = Scorecard(Discretizer(rules=[Rule(cuts=[0])]))
    card.learn_many(X, y)
    card.recount(X, 1 - y)
    assert (card.predict_many(X) == 1 - y).all()


def test_a_fitted_card_is_restored_whole_and_learns_on():
    (X, y), (later, labels) = loans(), loans(seed=1)
    card = Scorecard()
    card.learn_many(X, y)
    card.recount(X, y)
    before, restored = log_loss(labels, chances(card, later)), streambin.from_bytes(card.to_bytes())
    for one in (card, restored):
        one.learn_many(later, labels)
    assert restored.to_bytes() == card.to_bytes()
    assert log_loss(labels, chances(card, later)) < before + 0.02


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize("lacking", ["a", "job"])
def test_rows_that_lack_a_feature_change_nothing(lacking, refresh):
    X, y = loans(500)
    card = Scorecard()
    card.learn_many(X, y)
    before = card.to_bytes()
    with pytest.raises(RecordError, match=f"no feature '{lacking}'"):
        card.recount(X.drop(columns=lacking), 1 - y, refresh=refresh)
    assert card.to_bytes() == before


@pytest.mark.parametrize("calls", [1, 2])
def test_an_interrupt_in_the_fit_changes_nothing(monkeypatch, calls):
    X, y = loans(500)
    card = Scorecard()
    card.learn_many(X, y)
    before, minimize, left = card.to_bytes(), optimize.minimize, iter(range(calls - 1))

    def interrupted(*args, **settings):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return minimize(*args, **settings)

    monkeypatch.setattr(optimize, "minimize", interrupted)
    with pytest.raises(KeyboardInterrupt):
        card.recount(X, 1 - y, refresh=True)
    assert card.to_bytes() == before


def test_the_users_own_discretizer_is_recounted_and_goes_on_with_the_card():
    X, y = loans(500)
    bins = Discretizer()
    card = Scorecard(bins)
    card.learn_many(X, y)
    card.recount(X[:200], y[:200])
    card.learn_many(X[:50], y[:50])
    assert card.discretizer is bins
    assert sum(one.weight for one in bins.bins("a")) >= 250


def test_thin_categories_and_many_classes_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(1500, size=12_000), rng.normal(size=1500)
    thin = (
        pd.DataFrame({"shop": [f"s{code}" for code in codes]}),
        effects[codes] + rng.logistic(size=12_000) > 1,
    )
    classes = rng.integers(60, size=2400)
    many = pd.DataFrame(rng.normal(size=(60, 6))[classes] + rng.normal(size=(2400, 6))), classes
    for X, y in thin, many:
        card, half = Scorecard(), len(y) // 2
        card.learn_many(X[:half], y[:half])
        before = log_loss(y[half:], chances(card, X[half:]))
        card.recount(X[:half], y[:half])
        assert log_loss(y[half:], chances(card, X[half:])) < 1.12 * before


def test_rows_without_labels_leave_the_points_and_a_new_class_gets_some():
    X, y = loans(500, classes=3)
    card = Scorecard()
    card.learn_many(X[y < 2], y[y < 2])
    before = chances(card, X)
    with pytest.warns(UserWarning, match="no labels"):
        card.recount(X)
    assert (chances(card, X) == before).all()
    card.recount(X, y)
    assert chances(card, X).mean(axis=0) == pytest.approx(np.bincount(y) / len(y), abs=1e-3)
