"""Centroids, the refresh schedule, ids and forgetting."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import METHODS, cuts, fed, long, memory_of, miss, trained, two_classes

import streambin
from streambin import Discretizer
from streambin.estimators.discretizer import view_of


class Scripted:
    """A method that gives whatever cut points it is told to, and counts its calls."""

    supervised = False

    def __init__(self, points=()):
        self.points, self.calls = points, 0

    def cut_points(self, centroids, max_bins):
        self.calls += 1
        return self.points


def test_few_distinct_values_are_held_exactly():
    x = np.random.default_rng(0).integers(64, size=5000) / 7
    held = {c.mean: c.weight for c in trained(x).centroids("x")}
    assert held == pd.Series(x).value_counts().to_dict()


def test_centroids_keep_the_mean_of_the_stream():
    x = np.random.default_rng(0).lognormal(size=20_000)
    centroids = trained(x).centroids("x")
    assert sum(c.mean * c.weight for c in centroids) / len(x) == pytest.approx(x.mean())


def test_an_outlier_does_not_drag_a_centroid_away():
    x = np.random.default_rng(0).random(5000)
    x[3000] = 1e12
    assert [(c.mean, c.weight) for c in trained(x).centroids("x") if c.mean > 1] == [(1e12, 1)]


def test_a_weight_counts_as_that_many_rows():
    x, y, w = [1.0, 2.0, 3.0, 4.0], np.array([0, 0, 1, 1]), [5, 1, 2, 9]
    repeated = trained(np.repeat(x, w), y.repeat(w))
    assert trained(x, y, w).centroids("x") == repeated.centroids("x")
    assert cuts(x, y, w) == list(repeated.cut_points["x"]) == [2.5]


def test_counts_are_current_between_refreshes():
    d = trained([1.0, 2.0] * 20, ["a", "b"] * 20, refresh_every=1000)
    d.learn_one({"x": 1.4}, "b", 2.5)
    assert d.bins("x")[0].class_counts == {"a": 20, "b": 2.5}


def test_a_row_without_a_label_moves_centroids_and_counts_for_no_class():
    d = trained([1.0], ["a"])
    d.learn_one({"x": 2.0})
    d.learn_one({"x": 2.0}, math.nan)
    assert d.centroids("x")[1] == streambin.Centroid(2.0, 2.0, {"a": 0.0})


def test_refresh_every_counts_rows():
    d = Discretizer("kmeans", refresh_every=10)
    changes = []
    for i in range(1, 36):
        before = d.cut_points.get("x", ())
        d.learn_one({"x": i})
        changes += [i] * (d.cut_points["x"] != before)
    assert changes == [10, 20, 30]


def test_refreshes_thin_out_as_evidence_grows():
    method = Scripted()
    d = Discretizer(method)
    calls = []
    for n in (160, 300_000, 100_000):
        d.learn_many(pd.DataFrame({"x": np.zeros(n)}))
        calls.append(method.calls - sum(calls))
    assert (calls[0], calls[2]) == (20, 10)


def test_a_feature_that_starts_late_gets_bins_at_once():
    d = trained(np.zeros(300_000), np.arange(300_000) % 2)
    for i in range(16):
        d.learn_one({"x": 0.0, "late": i % 2}, i % 2)
    assert d.cut_points["late"] == (0.5,)


def test_many_features_take_turns_to_refresh():
    X, y = two_classes(200, features=300)
    d, backwards, most = Discretizer("quantile"), Discretizer("quantile"), 0
    for x, label in zip(X.to_dict("records"), y, strict=True):
        before = view_of(d).refreshes
        d.learn_one(x, label)
        most = max(most, view_of(d).refreshes - before)
    backwards.learn_many(X.iloc[:, ::-1], y)
    assert most == 16
    assert all(len(points) > 10 for points in d.cut_points.values())
    assert backwards.to_bytes() == d.to_bytes()


@pytest.mark.parametrize("points", [[2, 1], [1, 1], [math.nan], [math.inf], range(16), ["one"], None])
@pytest.mark.parametrize("batch", [False, True])
def test_a_method_that_fails_changes_nothing(points, batch):
    method = Scripted()
    d = trained([1.0, 2.0], method=method, refresh_every=1)
    before = d.centroids("x"), d.bins("x"), d.cut_points, d.classes, d.n_rows
    method.points, row = points, {"x": 3.0, "new": 1.0}
    learn, args = (d.learn_many, (pd.DataFrame([row]), ["a"])) if batch else (d.learn_one, (row, "a"))
    with pytest.raises((ValueError, TypeError)):
        learn(*args)
    assert (d.centroids("x"), d.bins("x"), d.cut_points, d.classes, d.n_rows) == before


def test_a_value_counts_half_after_a_halflife():
    d = trained([0.0] + [1.0] * 1000, halflife=100)
    assert d.centroids("x")[0].weight == pytest.approx(2**-10)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("offset", "boundary"), [(0, 0.7), (1000, 0.3)])
def test_drift_is_followed_within_five_halflives(seed, offset, boundary):
    rng = np.random.default_rng(seed)
    d, before, after = Discretizer(halflife=1000), rng.random(20_000), rng.random(5000)
    d.learn_many(pd.DataFrame({"x": before}), before > 0.3)
    d.learn_many(pd.DataFrame({"x": after + offset}), after > boundary)
    assert miss(d.cut_points["x"], offset + boundary) < 0.03


@pytest.mark.parametrize("method", METHODS)
def test_centroids_left_behind_are_reused(method):
    x = np.random.default_rng(0).random(9000)
    d = trained(x + 1000 * (np.arange(9000) > 1000), x > 0.5, method=method, halflife=200)
    assert all(1000 < c.mean < 1001 for c in d.centroids("x"))
    assert len(d.centroids("x")) == 64
    assert miss(d.cut_points["x"], 1000.5) < 0.08


def test_forgetting_lasts_a_hundred_thousand_halflives():
    d = Discretizer(halflife=10, refresh_every=1000)
    d.learn_one({"x": 5.0, "gone": 1.0}, "never again")
    x = np.arange(1_000_000) % 2
    d.learn_many(pd.DataFrame({"x": x}), x)
    d = streambin.from_bytes(d.to_bytes())
    assert sum(b.weight for b in d.bins("x")) == pytest.approx(1 / (1 - 0.5**0.1))
    assert d.cut_points["x"] == (0.5,)
    assert d.centroids("gone") == []
    d.learn_one({"gone": 2.0})
    assert [(c.mean, c.weight) for c in d.centroids("gone")] == [(2.0, pytest.approx(1))]


@pytest.mark.parametrize("batches", [10, long(100)])
def test_size_does_not_grow_with_rows(batches):
    X, y = two_classes(100_000, features=1)
    d, sizes = Discretizer("quantile"), []
    for _ in range(batches):
        d.learn_many(X, y)
        sizes.append((len(d.to_bytes()), memory_of(d)))
    assert max(size for size, _ in sizes) <= 4100
    assert 2000 < sizes[-1][1] <= sizes[0][1]


def test_threads_may_share_a_model():
    X, y = two_classes(5000)
    d = Discretizer()

    def work(k):
        d.learn_many(X.add_prefix(str(k % 3)), y + k)
        for x in X.head(200).to_dict("records"):
            d.learn_one(x, k)
            d.transform_one(x)
        d.transform_many(X)
        streambin.from_bytes(d.to_bytes())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert sum(b.weight for name in d.cut_points for b in d.bins(name)) == 12 * 5200 * 3


@pytest.mark.parametrize("halflife", [None, 40, 3000])
@pytest.mark.parametrize(
    ("rows", "features"), [long(135_000, 2), long(30_000, 6), (12_000, 6), (600, 150), long(1500, 150)]
)
def test_a_long_batch_with_gaps_and_infinities_is_learned_as_its_rows_are(rows, features, halflife):
    X, y = two_classes(rows, features)
    rng = np.random.default_rng(0)
    for share, value in (0.05, math.nan), (0.01, math.inf), (0.01, -math.inf):
        X = X.mask(rng.random(X.shape) < share * (np.arange(features) % 3), value)
    w = rng.random(rows) * 3
    by_batch = Discretizer(halflife=halflife)
    by_batch.learn_many(X, y, w)
    by_row = fed(by_batch.clone(), zip(X.to_dict("records"), y, w, strict=True))
    assert by_batch.to_bytes() == by_row.to_bytes()


@pytest.mark.parametrize("seed", [100, 101, 102])
@pytest.mark.parametrize(("low", "high"), [(0.998, 1), (0, 0.002), (0.4, 0.402)])
def test_a_rare_class_keeps_its_cuts(low, high, seed):
    x = np.random.default_rng(seed).random(100_000)
    found = cuts(x, (low < x) & (x < high))
    assert all(miss(found, edge) < 0.001 for edge in (low, high) if 0 < edge < 1)


def test_a_rare_class_that_is_noise_makes_no_cut():
    rng = np.random.default_rng(0)
    assert [cuts(rng.random(30_000), rng.random(30_000) < 0.005) for _ in range(10)] == [[]] * 10
