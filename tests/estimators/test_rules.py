"""Rules and the event, through rows, frames, snapshots and merges."""

import contextlib
import itertools
import math
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import linear_model
from support import OUTPUTS, fed, trained, values

import streambin
from streambin import Discretizer, NaiveBayes, RecordError, Rule
from streambin.errors import TargetError
from streambin.estimators.discretizer import view_of

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* is listed in a rule", "ignore:.*never been learned", "ignore:no row has had"
)

words = st.sampled_from(["a", "b", "c", "d", "it's", None]) | st.text("xyz", min_size=1, max_size=3)
rows = st.fixed_dictionaries(
    {"u": values, "v": values, "word": words, "code": st.sampled_from([1, 2.0, 3, 9, None])}
)
streams = st.lists(
    st.tuples(rows, st.sampled_from([0, 1, 1, None]), st.sampled_from([1.0, 1.0, 0.25, 9.0])),
    min_size=1,
    max_size=70,
)
numeric_rules = st.sampled_from(
    [
        {"trend": "auto", "min_share": 0.1},
        {"trend": "valley", "round_to": 0.5, "special": [-1, 3]},
        {"round_to": "auto"},
        {"cuts": [-2, 0, 4.5], "special": [0]},
        {"cuts": [1]},
        {"method": "kmeans", "min_share": 0.2, "max_bins": 7},
    ]
)
ruled = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["camna", "variance", "quantile"]),
        "max_bins": st.integers(2, 5),
        "n_centroids": st.sampled_from([2, 4, 11]),
        "refresh_every": st.sampled_from([None, 3]),
        "halflife": st.sampled_from([None, None, 2, 50]),
        "rules": numeric_rules.map(
            lambda rule: [
                Rule(categorical="auto"),
                Rule("u", **rule),
                Rule("code", categorical=True, special=[9]),
            ]
        ),
    }
)


def batch(stream):
    x, y, w = zip(*stream, strict=True)
    return pd.DataFrame(x).astype({"code": float}), list(y), list(w)


def every_bin(d, name):
    return [*d.bins(name), d.missing_bin(name)]


@settings(max_examples=100 if os.environ.get("CI") else 35)
@given(ruled, streams, st.lists(st.integers(0, 70), max_size=3))
def test_rows_batches_and_restores_give_the_same_bytes(arguments, stream, breaks):
    batched = restored = Discretizer(**arguments)
    for start, stop in itertools.pairwise([0, *sorted(breaks), 70]):
        restored = fed(streambin.from_bytes(restored.to_bytes()), stream[start:stop])
        batched = pickle.loads(pickle.dumps(batched))
        if stream[start:stop]:
            batched.learn_many(*batch(stream[start:stop]))
    assert batched.to_bytes() == restored.to_bytes() == fed(Discretizer(**arguments), stream).to_bytes()


@settings(max_examples=100 if os.environ.get("CI") else 40)
@given(ruled, streams, streams)
def test_learning_and_merging_conserve_weight_and_keep_ids_apart(arguments, first, second):
    arguments["halflife"] = None
    d = fed(Discretizer(**arguments), first)
    d.merge(fed(Discretizer(**arguments), second))
    d = streambin.from_bytes(d.to_bytes())
    for name in view_of(d).features():
        bins = every_bin(d, name)
        assert sum(b.weight for b in bins) == pytest.approx(sum(w for _, _, w in first + second))
        assert len({b.id for b in bins}) == len(bins)
        for label in d.classes:
            expected = sum(w for _, y, w in first + second if y == label)
            assert sum(b.class_counts[label] for b in bins) == pytest.approx(expected)


@settings(max_examples=100 if os.environ.get("CI") else 50)
@given(ruled, streams, st.integers(0, 70), st.sampled_from([*OUTPUTS, "mean"]))
def test_frames_are_transformed_as_their_rows_are(arguments, stream, n, output):
    arguments["method"] = "camna" if output == "woe" else arguments["method"]
    stream = [(x | {"word": x["word"] or "none"} if n == 0 else x, y, w) for x, y, w in stream]
    d = fed(Discretizer(output=output, **arguments), [(stream[0][0] | {"word": "a"}, 1, 1), *stream][:n])
    for row, (x, _, _) in zip(d.transform_many(batch(stream)[0]).to_dict("records"), stream, strict=True):
        row = {key: value for key, value in row.items() if value or output != "onehot"}
        np.testing.assert_equal(row, d.transform_one(x))


@settings(max_examples=60 if os.environ.get("CI") else 25)
@given(ruled, streams, streams, st.booleans())
def test_a_recount_equals_a_group_by(arguments, learned, counted, refresh):
    d = fed(Discretizer(**arguments), [({"u": 1, "v": 1, "word": "a", "code": 1}, 0, 1), *learned])
    before, (X, y, w) = d.cut_points, batch(counted)
    X["y"], X["w"], y = y, w, pd.Series(y, dtype=float)
    with pytest.warns(UserWarning, match="no labels") if y.isna().all() else contextlib.nullcontext():
        d.recount([X[:20], X[20:]], "y", "w", refresh=refresh)
    d = streambin.from_bytes(d.to_bytes())
    assert refresh or d.cut_points == before
    for name, ids in d.transform_many(X.drop(columns=["y", "w"])).items():
        assert view_of(d).is_exact(name)
        for b in every_bin(d, name):
            weights, targets = X.w[ids == b.id], y[ids == b.id]
            assert b.weight == pytest.approx(weights.sum())
            assert b.class_counts == pytest.approx(
                {label: weights[targets == label].sum() for label in d.classes}
            )
            if b.mean_target is not None:
                assert b.mean_target == pytest.approx(
                    (weights * targets).sum() / weights[targets.notna()].sum(), abs=1e-12
                )
    assert fed(streambin.from_bytes(d.to_bytes()), learned).to_bytes() == fed(d, learned).to_bytes()


def loans(n=6000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"income": rng.lognormal(size=n), "age": rng.integers(18, 80, n)})
    return X, rng.random(n) < 0.4 / (1 + X.income) + (X.age - 45) ** 2 / 4000


def test_after_a_recount_with_refresh_the_rules_hold_for_the_exact_counts():
    X, y = loans()
    d = Discretizer(output="woe", rules=[Rule(trend="auto", min_share=0.07, round_to="auto")])
    d.learn_many(X, y)
    assert not view_of(d).is_exact("income")
    d.recount(X, y, refresh=True)
    woe = d.transform_many(X)
    assert woe.income.value_counts().min() >= 420
    assert woe.income[X.income.argsort()].is_monotonic_increasing
    assert y.groupby(woe.income).mean().is_monotonic_decreasing
    assert woe.age.nunique() >= 3
    assert 35 < X.age[woe.age.idxmax()] < 55


def test_exact_counts_go_on_until_the_cuts_move():
    X, y = loans()
    d = Discretizer(refresh_every=10**6)
    d.learn_many(X, y)
    d.refresh()
    d.recount(iter([(X[:10], y[:10]), (pl.from_pandas(X[10:]), y[10:].to_numpy())]))
    before = d.bins("income")
    d.refresh()
    assert (d.bins("income"), view_of(d).is_exact("income")) == (before, True)
    d.max_bins = 2
    assert not view_of(d).is_exact("income")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((loans()[0][["age"]], loans()[1]), "no feature 'income'"),
        (([],), "no feature"),
        ((loans()[0], "bad"), "no column 'bad'"),
        (([loans()[0]] * 2, [loans()[1]]), "y must hold"),
    ],
)
def test_a_recount_that_cannot_be_right_changes_nothing(arguments, message):
    d = Discretizer()
    d.learn_many(*loans(100))
    before = d.to_bytes()
    with pytest.raises(RecordError, match=message):
        d.recount(*arguments)
    assert d.to_bytes() == before


def test_fixed_cuts_hold_from_the_first_row_and_count_exactly():
    X, y = loans()
    d, other = (
        Discretizer(max_bins=2, output="ordinal", rules=[Rule(trend="up"), Rule("income", cuts=[0.5, 1, 2])])
        for _ in "ab"
    )
    assert d.transform_one({"income": 1.5}) == {"income": 2}
    d.learn_many(X[:1000], y[:1000])
    other.learn_many(X[1000:], y[1000:])
    d.merge(other)
    assert d.cut_points["income"] == (0.5, 1, 2)
    assert [b.weight for b in d.bins("income")] == np.bincount(
        np.searchsorted([0.5, 1, 2], X.income)
    ).tolist()


def test_a_special_word_for_every_feature_leaves_numeric_ones_alone():
    d = trained([0, 2], [0, 1], rules=[Rule(categorical="auto", special=["n/a", 2]), Rule("x", cuts=[1])])
    assert [(b.interval, b.weight) for b in d.bins("x")] == [
        ("(-inf, 1.0]", 1),
        ("(1.0, inf)", 0),
        ("2.0", 1),
    ]


def test_a_later_rule_overrides_only_what_it_sets():
    rules = [
        Rule(trend="up", special=[-1]),
        Rule(["a", "b"], max_bins=3),
        Rule("a", trend="none"),
        Rule(special=[9]),
    ]
    settings = view_of(Discretizer(rules=rules)).settings
    found = [(one.trend, one.max_bins, one.special) for one in map(settings.of, "abc")]
    assert found == [("none", 3, (9,)), ("up", 3, (9,)), ("up", 16, (9,))]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Rule(trend="rising"), "trend must be one of"),
        (lambda: Rule(min_share=0.6), "no two bins could meet it"),
        (lambda: Rule(cuts=[2, 1]), "strictly increasing"),
        (lambda: Rule(special=[math.nan]), "missing ones have a bin already"),
        (lambda: Rule(round_to=-1), "round_to must be"),
        (lambda: Rule([]), "must name"),
        (lambda: Rule(cuts=[1], round_to=5), "cuts are kept as given"),
        (lambda: Rule(cuts=[1, 2], max_bins=2), "more bins than its max_bins"),
        (lambda: Rule(categorical=True, trend="peak"), "categories have no order"),
        (
            lambda: Discretizer(rules=[Rule("x", cuts=[1]), Rule("x", categorical=True)]),
            "'x' cannot have both",
        ),
        (lambda: Discretizer(rules=[Rule("x", special=["n/a"])]), "must be categorical"),
        (lambda: Discretizer(rules=[Rule("x", trend="up")], features=["y"]), "not one of the features"),
        (lambda: Discretizer(rules=[{"trend": "up"}]), "streambin.Rule"),
        (lambda: Discretizer(rules=[Rule("x", method="variance")]), "needs classes"),
        (lambda: Discretizer("variance", output="woe"), "needs classes"),
        (lambda: Discretizer(event=1, classes=["a", "b"]), "not one of the classes"),
        (lambda: NaiveBayes(Discretizer("variance")), "needs classes"),
        (
            lambda: trained([1, 2, 3], list("abc"), rules=[Rule(trend="up")]),
            "a trend needs two classes.*event",
        ),
        (lambda: trained([1], ["a"], method="variance"), "a target must be a number"),
        (lambda: trained([1], [math.inf], method="variance"), "a target must be a number"),
        (lambda: Discretizer().merge(Discretizer(rules=[Rule(trend="up")])), "different rules"),
        (lambda: setattr(Discretizer(), "rules", [Rule(trend="up")]), "rules is fixed"),
        (lambda: setattr(trained([1], [0]), "method", "variance"), "has learned classes"),
    ],
)
def test_what_cannot_be_met_is_refused_with_the_reason(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()


def test_the_event_stands_against_all_the_other_classes():
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=3000)
    y = np.where(rng.random(3000) < x / 40, "late", rng.choice(["paid", "early"], 3000))
    many = trained(x, y, event="late", output="woe", rules=[Rule(trend="up")])
    two = trained(x, y == "late", output="woe", rules=[Rule(trend="up")])
    frame = pd.DataFrame({"x": range(30)})
    assert len(many.classes) == 3
    assert many.transform_many(frame).x.tolist() == pytest.approx(two.transform_many(frame).x.tolist())
    two.event = False
    assert two.cut_points == {"x": ()}  # that class falls, so no rise is left


def test_an_event_that_is_no_class_is_refused():
    with pytest.raises(TargetError, match=r"no row has the event '1', as the classes are \[0, 1\]"):
        trained([1, 2], [0, 1], event="1")


def test_a_small_bin_without_an_event_reads_as_safer_than_average():
    x, y = [1.0] * 2000 + [None] * 20, [1] * 20 + [0] * 2000
    assert trained(x, y, output="woe").transform_one({"x": None})["x"] > 0


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 5)).filter(any), min_size=1, max_size=6))
def test_weight_of_evidence_has_the_sign_of_the_raw_rate(table):
    counts = np.array([(1, 1), *table])
    n = len(counts)
    d = trained(
        np.arange(n).repeat(2), [0, 1] * n, counts.ravel(), output="woe", rules=[Rule(cuts=np.arange(n))]
    )
    for x, (others, events) in enumerate(counts):
        woe = round(d.transform_one({"x": x})["x"], 9)
        assert np.sign(woe) == np.sign(others * counts[:, 1].sum() - events * counts[:, 0].sum())


@pytest.mark.parametrize("method", ["variance", "quantile"])
def test_mean_targets_feed_a_regressor(method):
    rng, model = (
        np.random.default_rng(0),
        Discretizer(method, output="mean") | linear_model.LinearRegression(),
    )
    for x in rng.integers(16, size=4000).tolist():
        model.learn_one({"x": x}, 2 * (4 <= x < 8) + rng.normal() / 10)
    assert [model.predict_one({"x": x}) for x in (2, 6, 12)] == pytest.approx([0, 2, 0], abs=0.1)
    assert model["Discretizer"].transform_one({"x": None, "new": 1}) == pytest.approx(
        {"x": 0.5, "new": 0.5}, abs=0.05
    )


def test_shards_with_far_apart_targets_merge_to_the_true_means():
    d, other = (trained([x] * 100, [y - 1, y + 1] * 50, method="variance") for x, y in ((0, 5.0), (1, 1e9)))
    d.merge(other)
    assert [b.mean_target for b in d.bins("x")] == pytest.approx([5, 1e9], rel=1e-12)
