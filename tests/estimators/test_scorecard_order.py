"""The order of its labels tells a scorecard nothing, and a real change still does."""

import functools
import struct

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import TargetEncoder

from streambin import Scorecard
from streambin.scorecard.backlog import Backlog
from streambin.scorecard.shares import ClassShares


def loans(n, seed=0, base=-2.0):
    """Return the rows, their labels and their true probabilities."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.normal(size=n), "job": rng.choice(list("uvwxyz"), n)})
    X["b"] = 0.6 * X["a"] + 0.8 * rng.normal(size=n)
    truth = 1 / (1 + np.exp(-(base + X["a"] + 0.5 * X["b"] + X["job"].isin(["x", "y"])).to_numpy()))
    return X, (rng.random(n) < truth).astype(int), truth


def in_batches(y, size, sign=1):
    """Return the order in which each batch is sorted by its labels."""
    return np.lexsort((sign * y, np.arange(len(y)) // size))


def taught(X, y, order=slice(None), card=None):
    card = card or Scorecard()
    card.learn_many(X.iloc[order], y[order])
    return card


def chances(card, X):
    return card.predict_proba_many(X)[1].to_numpy()


@functools.cache
def shuffled_auc():
    X, y, _ = loans(3000, seed=1)
    return roc_auc_score(y, chances(taught(*loans(5000)[:2]), X))


@pytest.mark.parametrize(("size", "sign"), [(5000, 1), (5000, -1), (500, 1), (500, -1), (50, 1)])
def test_sorted_labels_give_the_card_of_shuffled_ones(size, sign):
    (X, y, _), (later, labels, truth) = loans(5000), loans(3000, seed=1)
    found = chances(taught(X, y, in_batches(y, size, sign)), later)
    assert found.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert roc_auc_score(labels, found) == pytest.approx(shuffled_auc(), abs=0.015)


@pytest.mark.parametrize("size", [1, 8000, 80_000])
def test_a_long_stream_learns_neither_its_sample_nor_noise_by_heart(size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(85_000, 8)))
    truth = 1 / (1 + np.exp(1.5 - X[0] - X[1])).to_numpy()
    y = (rng.random(len(X)) < truth).astype(int)
    found = chances(taught(X, y, in_batches(y[:80_000], size)), X[80_000:])
    assert found.mean() == pytest.approx(truth.mean(), rel=0.2)
    assert roc_auc_score(y[80_000:], found) > roc_auc_score(y[80_000:], truth[80_000:]) - 0.03


def test_many_classes_may_come_one_after_another():
    rng = np.random.default_rng(0)
    y = rng.choice(5, 6000, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    X = pd.DataFrame(rng.normal(size=(5, 4))[y] + rng.normal(size=(6000, 4)))
    mixed, ordered = (taught(X, y, order) for order in (np.arange(4000), in_batches(y[:4000], 4000)))
    losses = [log_loss(y[4000:], c.predict_proba_many(X[4000:]).sort_index(axis=1)) for c in (mixed, ordered)]
    assert losses[1] < losses[0] + 0.08


def test_a_rare_event_in_batches_has_its_rate_wherever_the_card_is_stopped():
    (X, y, truth), card = loans(40_000, base=-6.5), Scorecard()
    order, asked = in_batches(y, 1500), X[:1500]
    taught(X, y, order[:25_000], card)
    means = [chances(taught(X, y, part, card), asked).mean() for part in np.array_split(order[25_000:], 17)]
    assert 0.67 < min(means) / truth.mean() < max(means) / truth.mean() < 1.5
    assert max(means) < 1.4 * min(means)


@pytest.mark.parametrize("label", [0, 1])
def test_a_run_of_one_label_moves_it_no_more_than_those_rows_would_anywhere(label):
    X, y, _ = loans(12_000)
    run = 8000 + np.flatnonzero(y[8000:] == label)[:300]
    card = taught(X, y, slice(8000))
    before = chances(card, X[:1000]).mean()
    assert chances(taught(X, y, run, card), X[:1000]).mean() == pytest.approx(before, abs=0.045)


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(("before", "after"), [(-3.5, -1.5), (-1.5, -3.5)])
def test_it_follows_a_change_of_the_rate(before, after, batch):
    card = taught(*loans(20_000, base=before)[:2])
    X, y, truth = loans(5000, 1, after)
    assert chances(taught(X, y, in_batches(y, batch), card), X).mean() == pytest.approx(
        truth.mean(), rel=0.25
    )


def test_it_follows_a_change_of_the_concept_though_labels_come_in_batches():
    X, y, _ = loans(16_000)
    X.loc[10_000:, ["a", "b"]] *= -1
    card = taught(X, y, in_batches(y[:14_000], 500))
    assert roc_auc_score(y[14_000:], chances(card, X[14_000:])) > shuffled_auc() - 0.03


@pytest.mark.parametrize("at", [0, 3, 2000])
@pytest.mark.parametrize("label", [0, 1])
def test_one_huge_weight_counts_and_spoils_nothing(at, label):
    X, y, _ = loans(at + 1500)
    y[at], cards, losses = label, [], []
    for weight in 1, 1e6:
        card, w = Scorecard(), np.where(np.arange(len(y)) == at, weight, 1.0)
        card.learn_many(X[: at + 500], y[: at + 500], w[: at + 500])
        cards.append(card)
        losses.append(log_loss(y[-1000:], chances(card, X[-1000:])))
    plain, heavy = (card.predict_proba_many(X[at : at + 1])[label].item() for card in cards)
    assert heavy > plain
    assert sum(one.weight for one in cards[1].discretizer.bins("a")) == 1e6 + at + 499
    assert losses[1] < losses[0] + 0.2


@pytest.mark.parametrize("scale", [1e-4, 0.5, 1000.5])
def test_the_scale_of_fractional_weights_means_nothing(scale):
    X, y, truth = loans(3000)
    card = Scorecard()
    card.learn_many(X, y, np.full(len(y), scale))
    assert np.abs(chances(card, X) - truth).mean() < 0.045


def test_thousands_of_thin_categories_are_believed_as_far_as_new_rows_bear_out():
    rng = np.random.default_rng(0)
    codes, risky = rng.integers(2000, size=50_000), rng.random(2000) < 0.05
    y = (rng.random(len(codes)) < np.where(risky[codes], 0.2, 0.005)).astype(int)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    found = chances(taught(X, y, in_batches(y[:40_000], 1000)), X[40_000:])
    theirs = TargetEncoder().fit(X[:40_000], y[:40_000]).transform(X[40_000:])[:, 0]
    assert roc_auc_score(y[40_000:], found) > roc_auc_score(y[40_000:], theirs) - 0.015
    top = found >= np.quantile(found, 0.95)
    assert found[top].mean() == pytest.approx(y[40_000:][top].mean(), rel=0.3)


def test_a_code_is_one_category_as_text_and_as_a_number():
    card = Scorecard()
    with pytest.warns(UserWarning, match="holds the text"):
        taught(pd.DataFrame({"code": list("01234") * 100}), np.array([0, 1, 0, 0, 0] * 100), card=card)
    card.learn_one({"code": 1}, 1)
    assert card.predict_proba_one({"code": 1.0}) == card.predict_proba_one({"code": "1"})
    assert card.predict_proba_one({"code": 1})[1] > 0.9


@pytest.mark.parametrize("usual", [["A", "B"], [True, False]])
def test_a_stray_number_among_categories_is_one_more(usual):
    card = taught(pd.DataFrame({"grade": usual * 100}), np.array([0, 1] * 100))
    card.learn_one({"grade": 7.5}, 1)
    assert [card.predict_one({"grade": grade}) for grade in usual] == [0, 1]


def test_a_stray_number_among_identifiers_spoils_nothing():
    X, y, _ = loans(500)
    card = taught(X.assign(customer=[f"c{n}" for n in range(500)]), y)
    card.learn_one({"customer": 17, "a": 0.0}, 0)
    card.learn_one({"customer": "c501", "a": 0.0}, 0)
    assert list(card.explain_one({"customer": "c1", "a": 0.0})) == [None, "a"]


def test_the_rows_that_a_snapshot_keeps_are_not_the_rows_that_came():
    X, y, _ = loans(3000)
    data = taught(X, y).to_bytes()
    found = sum(struct.pack("<d", value) in data for value in X["a"][500:])
    assert found < 0.05 * 2500  # a value that starts a centroid is that centroid, for a while


runs = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 60)), min_size=1, max_size=25)


@settings(max_examples=50)
@given(st.lists(st.integers(1, 3000), min_size=3, max_size=3), st.permutations(range(3)))
def test_the_shares_of_a_sorted_file_are_its_counts(sizes, order):
    shares = ClassShares(3)
    for label in order:
        for _ in range(sizes[label]):
            shares.add(label, 1.0 + label)
    assert list(shares.rows) == pytest.approx(np.array(sizes) / sum(sizes), abs=0.01)
    assert list(shares.weights) == pytest.approx(np.array(sizes) * [1, 2, 3] / sum(sizes), abs=0.03)


@settings(max_examples=50)
@given(runs)
def test_steps_go_by_the_shares_and_take_each_class_in_its_order(lengths):
    shares, backlog = ClassShares(3), Backlog(2, 3)
    came, taken = [[], [], []], [[], [], []]
    for number, label in enumerate(label for label, n in lengths for _ in range(n)):
        shares.add(label, 1.0)
        backlog.add(label, np.array([0.0, number]).data, 2, 1.0, shares)
        came[label].append(number)
        if (turn := backlog.next_class(shares)) >= 0:
            taken[turn].append(backlog.values[turn, backlog.take(turn, 2, shares), 1])
        assert np.abs(backlog.debts).max() < 2
    for own, stepped in zip(came, taken, strict=True):
        assert set(stepped) <= set(own)
        if len(own) <= backlog.queue_room:
            assert list(dict.fromkeys(stepped)) == own[: len(set(stepped))]
