"""`halflife="auto"`: what it finds again, what it keeps, and which counts are in force."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import as_batch, fed, miss, small_settings, streams

import streambin
from streambin import Discretizer, NaiveBayes, Rule
from streambin.estimators.discretizer import view_of

ROWS = 25_000
X = np.random.default_rng(0).random(ROWS)
LATE = np.arange(ROWS) >= 20_000
NOISE = np.random.default_rng(1).random(ROWS) < 0.1


def learned(x, y=None, w=None, halflife="auto", **more):
    d = Discretizer(halflife=halflife, **more)
    d.learn_many(pd.DataFrame({"x": x}), y, w)
    return d


def test_a_boundary_that_moves_is_found_again_and_the_old_one_goes():
    cuts = learned(X, (np.where(LATE, 0.7, 0.3) < X) ^ NOISE).cut_points["x"]
    assert miss(cuts, 0.7) < 0.02
    assert miss(cuts, 0.3) > 0.1


@pytest.mark.parametrize("weight", [1e-6, 1e6])
def test_a_move_is_judged_by_rows_and_not_by_their_weight(weight):
    moving = [learned(x[:21_000], None, [weight] * 21_000, method="quantile") for x in (X, X + LATE)]
    assert [view_of(d).is_moving("x") for d in moving] == [False, True]


def test_a_range_that_shifts_is_found_again():
    cuts = learned(X + 1000 * LATE, X > 0.3).cut_points["x"]
    assert max(abs(cut - 1000.3) for cut in cuts) < 0.03


@pytest.mark.parametrize("method", ["quantile", "uniform", "kmeans"])
@pytest.mark.parametrize("shift", [0.3, 1000])
def test_without_labels_the_values_alone_decide(method, shift):
    cuts = learned(X + shift * LATE, method=method, max_bins=4).cut_points["x"]
    assert np.array(cuts) - shift == pytest.approx([0.25, 0.5, 0.75], abs=0.07)


def test_a_stream_that_stands_still_forgets_nothing():
    y = (X > 0.3) ^ NOISE
    d = learned(X, y)
    assert d.memory is None
    assert sum(b.weight for b in d.bins("x")) == ROWS
    assert d.cut_points["x"] == pytest.approx(learned(X, y, halflife=None).cut_points["x"], abs=0.01)


def test_a_change_in_the_share_of_the_classes_moves_no_cut():
    rng = np.random.default_rng(2)
    y = rng.random(ROWS) < np.where(LATE, 0.8, 0.3)
    d = learned(rng.normal(size=ROWS) + 2 * y, y)
    assert d.memory is not None
    assert not view_of(d).is_moving("x")


def test_rare_events_keep_their_cuts():
    rng, d = np.random.default_rng(3), Discretizer(halflife="auto")
    for _ in range(10):
        x = rng.random(10_000)
        d.learn_many(pd.DataFrame({"x": x}), rng.random(10_000) < np.where(x > 0.8, 0.02, 0.00125))
        assert miss(d.cut_points["x"], 0.8) < 0.05


@pytest.mark.parametrize("halflife", ["auto", 1000, 100])
def test_an_outage_of_the_labels_erases_nothing(halflife):
    d = learned(X, X > 0.3, halflife=halflife)
    before = sum(b.class_counts[True] for b in d.bins("x"))
    d.learn_many(pd.DataFrame({"x": X[:15_000]}))
    assert miss(d.cut_points["x"], 0.3) < 0.02
    assert sum(b.class_counts[True] for b in d.bins("x")) > 0.75 * before
    d.learn_many(pd.DataFrame({"x": X[:50]}), X[:50] > 0.3)
    assert miss(d.cut_points["x"], 0.3) < 0.02


def test_the_counts_in_force_are_the_rows_faded_by_that_half_life():
    y = (X > 0.5) ^ LATE
    d = learned(X[:21_000], y[:21_000], output="woe", rules=[Rule(cuts=[0.5])])
    assert d.memory == 512
    worth = 0.5 ** (np.arange(21_000)[::-1] / d.memory)
    for one, inside in zip(d.bins("x"), [X[:21_000] <= 0.5, X[:21_000] > 0.5], strict=True):
        assert one.class_counts[True] == pytest.approx(worth[inside & y[:21_000]].sum(), rel=1e-6, abs=1e-9)
    before = learned(X[:20_000], y[:20_000], output="woe", rules=[Rule(cuts=[0.5])])
    assert before.transform_one({"x": 0.9})["x"] * d.transform_one({"x": 0.9})["x"] < 0
    assert f"half-life auto (in force: {d.memory:g} rows)" in str(d.table())
    assert "half-life auto (in force: never forget)" in str(before.table())


def test_naive_bayes_recovers_from_a_flip_within_a_hundred_rows():
    model, y = NaiveBayes(Discretizer(halflife="auto")), (X > 0.3) ^ LATE
    model.learn_many(pd.DataFrame({"x": X[:20_100]}), pd.Series(y[:20_100]))
    rest = pd.DataFrame({"x": X[20_100:21_000]})
    assert (model.predict_many(rest) == y[20_100:21_000]).mean() > 0.95
    one_by_one = [model.predict_proba_one(x)[True] for x in rest.to_dict("records")]
    assert model.predict_proba_many(rest)[True].tolist() == pytest.approx(one_by_one)


@settings(max_examples=5)
@given(st.lists(st.integers(1, 5999), max_size=3))
def test_batches_and_restores_equal_rows_through_a_move(breaks):
    x, y = (
        X[:6000] + 5 * (np.arange(6000) > 3000),
        [None if n % 7 == 0 else bool(X[n] > 0.3) for n in range(6000)],
    )
    d = Discretizer(halflife="auto")
    for start, stop in itertools.pairwise([0, *sorted(breaks), 6000]):
        d.learn_many(pd.DataFrame({"x": x[start:stop]}), y[start:stop])
        d = streambin.from_bytes(d.to_bytes())
    rows = [({"x": value}, label, 1.0) for value, label in zip(x.tolist(), y, strict=True)]
    assert d.to_bytes() == fed(Discretizer(halflife="auto"), rows).to_bytes()
    assert "these have drifted" in str(d.table())


@given(small_settings, streams, streams)
def test_any_stream_gives_probabilities_and_merges(small, first, second):
    model, other = (fed(NaiveBayes(Discretizer(**small | {"halflife": "auto"})), s) for s in (first, second))
    model.merge(other)
    model = streambin.from_bytes(model.to_bytes())
    for x, _, _ in first[:5] if model.discretizer.classes else ():
        assert math.fsum(model.predict_proba_one(x).values()) == pytest.approx(1)
    if first:
        batched = NaiveBayes(Discretizer(**small | {"halflife": "auto"}))
        batched.learn_many(*as_batch(first))
        assert batched.to_bytes() == fed(batched.clone(), first).to_bytes()


@pytest.mark.parametrize("other", [None, 500])
def test_it_can_be_turned_on_and_off_in_a_model_that_has_learned(other):
    d = learned(X[:5000], X[:5000] > 0.3, halflife=other)
    before = d.bins("x")
    d.halflife = "auto"
    assert [b.weight for b in d.bins("x")] == pytest.approx([b.weight for b in before])
    d.learn_many(pd.DataFrame({"x": X[:8000]}), X[:8000] > 0.7)
    d.halflife = other
    assert miss(streambin.from_bytes(d.to_bytes()).cut_points["x"], 0.7) < 0.02


def test_a_numeric_target_is_refused():
    with pytest.raises(ValueError, match="log loss of classes"):
        Discretizer("variance", halflife="auto")
