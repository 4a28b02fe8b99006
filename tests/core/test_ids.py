"""Bin ids: they rise with the values, and within that stay as they were."""

import itertools

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, linear_model, metrics, preprocessing
from support import METHODS, trained

from streambin import Discretizer, Rule
from streambin.core.ids import Renamer, in_pool

POOL = 64


def ids_of(model, name="x"):
    return [one.id for one in model.bins(name) if one.id >= 0]


def rises(ids):
    return all(a < b for a, b in itertools.pairwise(ids))


def renamed(old, shared):
    """Return the ids of new bins, given the weight that each shares with each old one."""
    renamer, line = Renamer(16), np.array([[*old, *(i for i in range(POOL) if i not in old)]], dtype=np.intp)
    for (new, was), weight in np.ndenumerate(shared):
        if weight:
            renamer.meet(new, was, weight)
    renamer.rename(line.data, 0, len(old), len(shared))
    assert sorted(line[0]) == list(range(POOL))
    return line[0, : len(shared)].tolist()


def most_weight_kept(old, shared):
    """Try every set of bins that might keep their ids, and give the others the lowest that they may have."""
    best = 0.0
    for keeps in itertools.product([False, True], repeat=len(shared)):
        ids = [-1]
        for keep, row in zip(keeps, shared, strict=True):
            fresh = next(i for i in itertools.count(ids[-1] + 1) if i not in old)
            ids.append(old[row.argmax()] if keep and row.any() else fresh)
        if rises(ids) and ids[-1] < POOL:
            best = max(best, shared.max(axis=1)[list(keeps)].sum())
    return best


@pytest.mark.parametrize("seed", range(200))
def test_no_other_rising_ids_keep_more_weight(seed):
    rng = np.random.default_rng(seed)
    size, n = rng.integers(1, 8, 2)
    crowd = [np.arange(POOL), np.arange(9), np.arange(POOL - 9, POOL)][seed % 3]
    old = rng.choice(crowd, size, replace=False).tolist()
    old = old if seed % 4 == 0 else sorted(old)  # an earlier release left them in any order
    shared = rng.random((n, size)) * (rng.random((n, size)) < 0.4)
    ids = renamed(old, shared)
    assert rises(ids)
    kept = [b for b in range(n) if ids[b] in old]
    assert all(shared[b].any() and ids[b] == old[shared[b].argmax()] for b in kept)
    assert shared.max(axis=1)[kept].sum() == pytest.approx(most_weight_kept(old, shared))


def test_new_bins_are_spread_evenly_over_the_pool():
    assert renamed([1], np.zeros((4, 1))) == [8, 24, 40, 56]


def test_a_split_leaves_the_other_ids_alone():
    assert renamed([8, 32, 56], np.array([[5, 0, 0], [0, 1, 0], [0, 2, 0], [0, 0, 5]])) == [8, 24, 32, 56]


@pytest.mark.parametrize("halflife", [None, 100, "auto"])
@pytest.mark.parametrize("method", METHODS)
def test_ids_rise_all_through_a_stream_that_drifts_and_after_a_merge(method, halflife):
    rng = np.random.default_rng(0)
    model, seen = Discretizer(method, halflife=halflife), set()
    for step in range(40):
        x = rng.normal(step / 4, size=50)
        model.learn_many(pd.DataFrame({"x": x}), np.sin(2 * x) > rng.normal(scale=0.3, size=50))
        assert rises(ids_of(model))
        seen.update(ids_of(model))
    x = rng.normal(size=1000)
    model.merge(trained(x, x > 0, method=method, halflife=halflife))
    assert rises(ids_of(model))
    assert len(seen) > 2
    assert seen <= set(range(POOL))


def test_the_ids_of_groups_rise_with_their_event_rates():
    rng, model = np.random.default_rng(0), Discretizer(rules=[Rule(categorical=True)], halflife=2000)
    for step in range(30):
        x = rng.integers(12, size=500)
        model.learn_many(pd.DataFrame({"x": x}), rng.random(500) < (x + step // 10 * 4) % 12 / 12)
        model.refresh()
        groups = [one for one in model.bins("x") if one.id >= 0]
        assert rises([one.id for one in groups])
        assert rises([one.class_counts[True] / one.weight for one in groups])
    assert len(groups) > 2


def test_fixed_cuts_are_numbered_from_zero_for_good():
    x = np.random.default_rng(0).random(2000)
    assert ids_of(trained(x, x > 0.5, rules=[Rule(cuts=[0.2, 0.9, 5, 6])])) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("ids", "expected"),
    [([3, 40], [3, 40]), ([9, 63, 100, 200], [9, 60, 61, 62]), ([64], [63])],
)
def test_ids_move_down_into_a_smaller_pool_and_take_none_from_another_bin(ids, expected):
    line = in_pool(ids, POOL)
    assert line[: len(ids)] == expected
    assert sorted(line) == list(range(POOL))


def test_a_linear_model_does_about_as_well_on_ids_as_on_values():
    def accuracy(model):
        return evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get()

    on_ids = accuracy(Discretizer() | preprocessing.StandardScaler() | linear_model.LogisticRegression())
    assert on_ids > accuracy(preprocessing.StandardScaler() | linear_model.LogisticRegression()) - 0.02


def test_ids_still_rise_when_fewer_bins_shrink_the_pool():
    model = trained(np.arange(2000.0) % 50, method="quantile", max_bins=40)
    model.max_bins = 16
    assert rises(ids_of(model))
    assert max(ids_of(model)) < POOL
