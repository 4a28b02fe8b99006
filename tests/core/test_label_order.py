"""`halflife="auto"` takes no run of one label for a change, and shows no memory that is too thin."""

import numpy as np
import pandas as pd
import pytest
from support import as_version_2

import streambin
from streambin import Discretizer, NaiveBayes
from streambin.estimators.model import predictor
from streambin.snapshots import envelope


def rows(n, rate, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < rate).astype(int)
    return pd.DataFrame(rng.normal(size=(n, 3)) + 0.7 * y[:, None]), y


def mean_chance(model, rate):
    return model.predict_proba_many(rows(1000, rate, seed=1)[0])[1].mean()


def auto():
    return NaiveBayes(Discretizer(halflife="auto"))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("n", [1000, 20_000])
def test_a_file_sorted_by_label_gives_the_event_rate(n, sign):
    (X, y), model = rows(n, 0.2), auto()
    order = (sign * y).argsort(kind="stable")
    model.learn_many(X.iloc[order], y[order])
    assert 0.8 < mean_chance(model, 0.2) / 0.2 < 1.25
    assert model.discretizer.memory is None


def test_batches_of_labels_with_the_rare_events_last_give_the_event_rate():
    (X, y), model, found = rows(30_000, 0.005), auto(), []
    for batch in np.array_split(np.arange(len(y)), 22):
        order = batch[y[batch].argsort(kind="stable")]
        model.learn_many(X.iloc[order], y[order])
        found.append(mean_chance(model, 0.005) / y.mean())
    assert 0.67 < min(found[10:]) <= max(found[10:]) < 1.5


@pytest.mark.parametrize(
    ("before", "after", "later"), [(0.1, 0.5, 1500), (0.5, 0.1, 1500), (0.005, 0.03, 12_000)]
)
def test_a_real_change_in_the_rate_is_followed(before, after, later):
    model = auto()
    model.learn_many(*rows(30_000, before))
    model.learn_many(*rows(later, after, seed=2))
    assert 0.75 < mean_chance(model, after) / after < 1.33


def waves(n=6000):
    """The concept turns over every 50 rows, which only the thinnest memories can follow."""
    x = np.random.default_rng(0).integers(2, size=n)
    return pd.DataFrame({"x": x}), x ^ (np.arange(n) // 50 % 2)


def test_a_thin_memory_predicts_the_next_row_but_is_neither_shown_nor_frozen():
    (X, y), model = waves(), NaiveBayes(Discretizer("quantile", halflife="auto"))
    model.learn_many(X, y)
    assert model.predict_proba_one({"x": 1})[0] > 0.8
    bins = model.discretizer
    assert sum(one.weight for one in bins.bins("x")) > 700
    steady = predictor(model, frozen=True)({"x": 1})
    assert steady[0] == pytest.approx(0.5, abs=0.05)


def test_a_memory_with_few_events_is_not_shown():
    rng, model = np.random.default_rng(0), Discretizer(halflife="auto")
    for side in (0, 1) * 6:
        x = rng.integers(2, size=2000)
        model.learn_many(pd.DataFrame({"x": x}), (x == side) & (rng.random(2000) < 0.06))
        assert model.memory != 512


def with_memory(model, chosen):
    numbers = np.frombuffer(envelope.unseal(model.to_bytes())["memories"], "<f8")[:13].copy()
    numbers[2] = chosen
    return as_version_2(model, memories=numbers.tobytes())


@pytest.mark.parametrize(
    ("rate", "chosen", "memory"),
    [(0.5, 4, 512), (0.5, 3, 512), (0.5, 1, 4096), (0.5, 0, None), (0.03, 4, 4096), (0.003, 4, None)],
)
def test_a_migrated_model_shows_a_memory_with_enough_weight(rate, chosen, memory):
    model = Discretizer(halflife="auto")
    model.learn_many(*rows(6000, rate))
    assert streambin.from_bytes(with_memory(model, chosen)).memory == memory
