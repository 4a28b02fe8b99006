import copy
import math
import os
import pathlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import scored_text
from streambin.reports import layout, overlay, plot
from streambin.reports.stability import Stability


def learned(values, model=None, **options):
    model = copy.deepcopy(model) or streambin.Discretizer(**{"method": "quantile", "max_bins": 8} | options)
    model.learn_many(pd.DataFrame({"x": values}, dtype=float))
    model.refresh()
    return model


def raw_psi(older, newer, cuts):
    def shares(values):
        places = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
        return (np.bincount(places, minlength=len(cuts) + 2) / len(values)).clip(min=1e-4)

    return sum(
        (new - old) * math.log(new / old) for old, new in zip(shares(older), shares(newer), strict=True)
    )


def test_a_worked_example():
    older = learned([1] * 50 + [2] * 50)
    (row,) = learned([1] * 10 + [2] * 90, older).table(against=older)
    assert row["psi"] == pytest.approx(0.2 * math.log(0.7 / 0.3))
    assert row["psi_since"] == pytest.approx(0.4 * math.log(0.9 / 0.1))
    assert (row["exact"], row["kept"], row["moved"]) == (True, [1.5], [])


few = st.lists(st.integers(-20, 20).map(float) | st.just(math.nan), min_size=1, max_size=20)


@settings(max_examples=60 if os.environ.get("CI") else 8)
@given(few, st.data(), st.sampled_from(["quantile", "uniform", "kmeans"]))
def test_exact_while_the_centroids_are_and_no_less_than_on_the_bins(first, data, method):
    second = first + data.draw(st.lists(st.sampled_from(first)))
    first, second = first * 1000, second * 1000
    older = learned(first, method=method)
    (continued,) = Stability(view_of(learned(second, older)), view_of(older)).features
    (separate,) = Stability(view_of(learned(second, method=method)), view_of(older)).features
    assert continued.exact
    assert separate.psi == pytest.approx(continued.psi_since)
    assert separate.psi >= raw_psi(first, second, older.cut_points["x"]) - 1e-9


def test_exact_with_as_many_values_as_centroids():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 64, 3000), (64 * rng.random(3000) ** 2).astype(int)
    (one,) = Stability(
        view_of(learned(second, method="uniform")), view_of(learned(first, method="uniform"))
    ).features
    assert one.psi == pytest.approx(raw_psi(first, second, one.cut_points))


@pytest.mark.parametrize("shift", [0, 0.3, 1])
@pytest.mark.parametrize(
    "shape", [np.positive, np.exp, lambda x: x.clip(min=0)], ids=["bell", "tail", "zeros"]
)
def test_close_to_the_raw_rows_otherwise(shift, shape):
    rng = np.random.default_rng(1)
    first, second = shape(rng.normal(0, 1, 10_000)), shape(rng.normal(shift, 1, 10_000))
    older = learned(first)
    cuts = np.union1d(older.cut_points["x"], np.quantile(first, np.arange(1, 10) / 10))
    (row,) = learned(second, older).table(against=older)
    assert not row["exact"]
    assert row["psi"] == pytest.approx(raw_psi(first, [*first, *second], cuts), rel=0.1, abs=0.005)
    assert row["psi_since"] == pytest.approx(raw_psi(first, second, cuts), rel=0.1, abs=0.01)


def test_a_model_has_not_changed_from_itself():
    model = learned(np.random.default_rng(0).normal(size=999))
    (row,) = table = model.table(against=model)
    assert (row["psi"], row["psi_since"], row["kept"]) == (0, None, list(model.cut_points["x"]))
    assert "the same" in str(table)


def test_a_shift_shows_though_the_older_model_has_one_bin():
    older, newer = streambin.Discretizer(), streambin.Discretizer()
    for i in range(800):
        older.learn_one({"x": i // 2 % 40}, i % 2)
        newer.learn_one({"x": i // 2 % 40 + 20}, i % 2)
    assert older.cut_points == {"x": ()}
    table = newer.table(against=older)
    assert table[0]["psi"] > 1
    assert "every tenth" in str(table)


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        (learned([1, 2] * 9), learned([2] * 99)),
        (learned([1, 2] * 9, halflife=50), learned([1, 2] * 99, halflife=50)),
        (learned(np.sin(range(999))), learned(np.sin(range(1009)))),
    ],
    ids=["lacks the older rows", "forgets", "too few to estimate"],
)
def test_the_added_rows_are_not_judged_when_they_cannot_be_told(older, newer):
    assert newer.table(against=older)[0]["psi_since"] is None


def test_only_a_state_that_continued_has_a_psi_since():
    first, second, other = (np.random.default_rng(seed).integers(0, 9, 500 * seed) for seed in (1, 2, 3))
    older = streambin.from_bytes(learned(first).to_bytes())
    assert streambin.from_bytes(learned(second, older).to_bytes()).table(against=older)[0]["psi_since"] > 0
    assert learned(other).table(against=older)[0]["psi_since"] is None
    assert learned(second, learned(other[:500])).table(against=older)[0]["psi_since"] is None


def test_cuts_are_kept_moved_added_or_removed():
    older, newer = learned([0, 2, 18, 22, 58]), learned([0, 2, 20, 180, 220])
    table = newer.table(against=older)
    (row,) = table
    assert (row["kept"], row["moved"], row["added"], row["removed"]) == (
        [1],
        [(10, 11)],
        [100, 200],
        [20, 40],
    )
    assert "cut moved    10 -> 11\ncut removed  20" in str(table)


def test_features_that_one_side_lacks_are_listed():
    older, newer = learned([1, 2]), streambin.Discretizer()
    newer.learn_one({"y": 1})
    assert str(newer.table(against=older)).endswith("only in the newer state: y\nonly in the older state: x")


@settings(max_examples=60 if os.environ.get("CI") else 15)
@given(st.lists(st.floats(), max_size=30), st.lists(st.floats(), max_size=30), st.sampled_from([None, 0.5]))
def test_any_floats_give_a_finite_index(first, second, halflife):
    older = learned(first, n_centroids=6, halflife=halflife)
    newer = learned(second, older)
    change = Stability(view_of(newer), view_of(older))
    for one in change.features:
        assert 0 <= one.psi < 20
        assert sum(one.newer_shares) == pytest.approx(1)
    assert "nan" not in f"{change.table()}{newer.table()}{layout.as_json(change.plain())}".lower()


def test_a_version_1_state_can_be_the_older_one():
    path = pathlib.Path(__file__).parents[1] / "releases/v1/models/discretizer.msgpack"
    older, newer = streambin.load(path), streambin.load(path)
    for n in range(50):
        newer.learn_one(dict.fromkeys(older.cut_points, n))
    assert Stability(view_of(newer), view_of(older)).continued


def test_categories_and_special_values_are_counted_into_the_older_bins():
    rules = [streambin.Rule(categorical=True, special=[9])]
    older, newer = learned([1] * 50 + [2] * 30 + [9] * 20, rules=rules), learned([1, 3, 9, 9], rules=rules)
    change = Stability(view_of(newer), view_of(older))
    assert change.features[0].newer_shares[-3:] == [0.25, 0.5, 0]
    assert b"special 9" in plot.render(change.overlay(), "svg", overlay.draw)


@pytest.mark.parametrize("make", [streambin.Discretizer, streambin.NaiveBayes, streambin.Scorecard])
def test_a_field_that_has_stopped_arriving_has_shifted_and_a_sparse_one_has_not(make):
    def learn(model, lost=()):
        for n in range(400):
            row = {"x": n % 5, "kept": n % 7, "city": "abc"[n % 3]} | ({} if n % 4 else {"sparse": n % 3})
            model.learn_one({name: row[name] for name in row if name not in lost}, n % 2)
        return model

    older = learn(make())
    newer = learn(copy.deepcopy(older), lost=["x", "city"])
    views = [view_of(bins_of(model)) for model in (newer, older)]
    change = Stability(*views, text=(scored_text(newer), scored_text(older)))
    shifted = {name for name, psi in change.indexes().items() if psi > 0.01}
    assert shifted == ({"x"} if make is streambin.Discretizer else {"x", "city"})
    assert change.features[0].since_shares[-1] == pytest.approx(1)
    assert change.features[0].newer_shares[-1] == pytest.approx(0.5)
