"""Numeric targets keep their digits, whichever of them comes first."""

import numpy as np
import pandas as pd
import pytest
from support import as_version_2, fed

import streambin
from streambin import Discretizer, Rule
from streambin.estimators.discretizer import state_of

STRAY = 999999999.0


def rows(n=600, seed=0, stray=STRAY, level=0.0):
    """The stray target comes first, and has the value 9 to itself."""
    rng = np.random.default_rng(seed)
    x = rng.integers(6, size=n).astype(float)
    y = level + 0.1 * (x > 2) + rng.normal(scale=0.01, size=n)
    x[0], y[0] = 9, stray
    return pd.DataFrame({"x": x}), y


def new(**settings):
    return Discretizer("variance", output="mean", **settings)


def learned(X, y, **settings):
    model = new(**settings)
    model.learn_many(X, y)
    model.refresh()
    return model


def assert_right(model, X, y):
    assert 2.5 in model.cut_points["x"]
    assert model.transform_one({"x": 1})["x"] == pytest.approx(y[X.x <= 2].mean(), abs=1e-6, rel=1e-15)


@pytest.mark.parametrize(("stray", "level"), [(STRAY, 0), (-STRAY, 0), (1e30, 0), (0, 1e9)])
def test_a_stray_first_target_costs_the_others_nothing(stray, level):
    X, y = rows(stray=stray, level=level)
    assert_right(learned(X, y), X, y)


@pytest.mark.parametrize("halflife", [None, 100])
@pytest.mark.parametrize("stop", range(1, 9))
def test_rows_frames_and_restores_give_the_same_bytes(stop, halflife):
    X, y = rows(60)
    targets = [y[0], None, y[0], y[3], y[3], *y[5:]]
    parts = new(halflife=halflife)
    parts.learn_many(X[:stop], targets[:stop])
    parts = streambin.from_bytes(parts.to_bytes())
    parts.learn_many(X[stop:], targets[stop:])
    one_by_one = fed(new(halflife=halflife), zip(X.to_dict("records"), targets, [1.0] * 60, strict=True))
    assert parts.to_bytes() == one_by_one.to_bytes()


@pytest.mark.parametrize("stop", [1, 2, 3, 300])
@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_digits_of_both(stop, order):
    X, y = rows()
    model, other = [learned(X[:stop], y[:stop]), learned(X[stop:], y[stop:])][::order]
    model.merge(other)
    assert_right(model, X, y)


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize("level", [0, 1e12])
def test_a_recount_measures_from_its_own_rows(level, refresh):
    X, y = rows()
    model = learned(X, y + level)
    model.recount(X, y, refresh=refresh)
    assert_right(model, X, y)


def test_groups_of_categories_keep_their_digits_too():
    X, y = rows()
    model = learned(X, y, rules=[Rule(categorical=True)], halflife=5)
    assert model.transform_one({"x": X.x.iloc[-1]})["x"] == pytest.approx(0.05, abs=0.1)


def poisoned_by_version_2():
    """Return a snapshot of version 2, in which the origin was the first target for good."""
    X, y = rows()
    model = learned(X[:1], y[:1], halflife=100)
    state_of(model).first_targets = [STRAY] * 5
    model.learn_many(X[1:], y[1:])
    assert 2.5 not in model.cut_points["x"]
    return as_version_2(model, origin=STRAY)


def test_a_model_that_version_2_left_with_a_stray_origin_recovers():
    model, (X, y) = streambin.from_bytes(poisoned_by_version_2()), rows(4000, seed=1)
    model.learn_many(X[1:], y[1:])
    assert 2.5 in streambin.from_bytes(model.to_bytes()).cut_points["x"]


def test_a_recount_mends_such_a_model_at_once():
    model, (X, y) = streambin.from_bytes(poisoned_by_version_2()), rows()
    model.recount(X, y, refresh=True)
    assert_right(model, X, y)
