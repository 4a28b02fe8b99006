"""Pinned cut points, groups set by hand, joined and neutral bins, and a least number of events."""

import json
import math
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from support import long

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard
from streambin.cli import main
from streambin.core.settings import OUTPUTS
from streambin.estimators.discretizer import view_of
from streambin.job import rule_files
from streambin.reports.summary import Summary
from streambin.sklearn import Discretizer as Transformer

USUAL = Rule(trend="auto", min_share=0.05, categorical="auto")
JOBS = {"cook": 1.0, "clerk": 0.6, "nurse": -0.5, "pilot": -0.8, "NA": 0.0, "poet": 0.3}
EDITS = [
    Rule("age", join={"missing": 30, -1: math.inf}),
    Rule("debt", join={-1: "missing"}, neutral=-2),
    Rule(
        "job", groups=[["cook", "NA"], ["nurse", "pilot", "monk"]], join={"missing": "cook"}, neutral="other"
    ),
    Rule("town", categorical=True, join={"missing": "b", "other": "a"}),
]


def loans(n=1500, seed=0, base=-1.0):
    rng = np.random.default_rng(seed)
    age, job, town = rng.integers(20, 70, n), rng.choice([*JOBS], n), rng.integers(0, 4, n)
    debt = (age / 15 + rng.normal(size=n)).round(1)  # it repeats the age, so free points would wander
    risk = base + (45 - age) / 15 + (debt - 3) / 2 + pd.Series(job).map(JOBS).to_numpy() + town / 3 - 0.5

    def spoilt(values, *others):
        return np.where(rng.random(n) < 0.15, rng.choice(np.array(others), n), values)

    towns = spoilt(np.array([*"abcd"], dtype=object)[town], None)
    towns[::211] = [f"hamlet {k}" for k in range(len(towns[::211]))]
    columns = {"age": spoilt(age, math.nan, -1), "debt": spoilt(debt, math.nan, -1, -2)}
    return pd.DataFrame(columns | {"job": spoilt(job, None), "town": towns}), rng.random(n) < expit(risk)


def fitted(rules, X, y):
    card = Scorecard(Discretizer(rules=rules))
    card.learn_many(X, y)
    card.recount(X, y, refresh=True)
    return card


def binned(rules, X, y, **others):
    model = Discretizer(rules=rules, **others)
    model.learn_many(X, y)
    model.recount(X, y, refresh=True)
    return model


def points(card, name):
    return {row["interval"]: row["points"] for row in card.table() if row["feature"] == name}


def test_pinning_a_model_to_its_own_bins_changes_nothing():
    X, y = loans()
    general = [USUAL, Rule(["age", "debt"], special=-1, round_to=0.5, min_events=3)]
    card = fitted(general, X, y)
    bins = card.discretizer
    pins = [Rule(name, cuts=cuts) for name, cuts in bins.cut_points.items()]
    pins += [
        Rule(name, groups=[b.values for b in bins.bins(name) if b.id >= 0][::-1]) for name in ("job", "town")
    ]
    pinned = fitted([*general, *pins], X, y)
    for name in X:
        assert len(points(card, name)) > 3
        assert list(points(pinned, name)) == list(points(card, name))
        assert points(pinned, name) == pytest.approx(points(card, name), abs=1e-3)


@pytest.mark.parametrize("trend", ["down", "auto"])
def test_points_keep_the_trend_over_cuts_that_break_it(trend):
    X, y = loans(600)
    card = fitted([Rule("age", trend=trend, cuts=range(21, 69, 2), special=-1)], X[["age"]], y)
    assert (np.diff(list(points(card, "age").values())[:25]) <= 1e-12).all()
    assert Summary(view_of(card.discretizer)).features[0].unmet == ["the event rate turns more than once"]


@pytest.mark.parametrize("seed", [0, long(1), long(2)])
def test_under_a_trend_the_points_of_categories_follow_their_rates(seed):
    X, y = loans(700, seed)
    X["twin"] = X["job"].where(np.arange(700) % 5 > 0, X["town"])
    card = Scorecard(Discretizer(rules=[USUAL]))
    card.learn_many(X, y)
    for _ in range(2):
        for name in ("job", "town", "twin"):
            assert (np.diff(list(points(card, name).values())[:-2]) >= -1e-12).all()
        card.recount(X, y, refresh=True)


def test_groups_hold_from_before_the_first_row():
    model = Discretizer(
        output="interval", halflife=5, rules=[Rule("job", groups=[["a", "7"], {"c"}], max_categories=4)]
    )
    for n in range(300):
        found = [model.transform_one({"job": job})["job"] for job in ("a", 7.0, "c", "d")]
        assert found == ["{'7', 'a'}", "{'7', 'a'}", "{'c'}", "other"]
        model.learn_one({"job": "a" if n < 20 else f"job {n % 9}"}, n % 3 == 0)


def test_groups_are_counted_exactly_and_listed_by_rate():
    X, y = loans()
    rules = [Rule("job", groups=[["cook"], ["pilot"], ["poet", "NA"]])]
    model, other = Discretizer(rules=rules), Discretizer(rules=rules)
    model.learn_one({"job": None}, False)
    for part in (slice(0, 700), slice(700, None)):
        other = other.clone()
        other.learn_many(X[["job"]][part], y[part])
        model.merge(other)
        assert model.transform_one({"job": "pilot"})["job"] == model.bins("job")[0].id
    *groups, rare = model.bins("job")
    assert [one.values for one in groups] == [("pilot",), ("NA", "poet"), ("cook",)]
    assert [one.class_counts[True] for one in groups] == [
        y[X["job"].isin(one.values)].sum() for one in groups
    ]
    assert rare.weight == X["job"].isin(["clerk", "nurse"]).sum()


def filled(X):
    """Return the rows with each joined value replaced by the one whose bin it shares."""
    age, debt = X["age"].fillna(30).replace(-1, math.inf), X["debt"].replace(-1, math.nan)
    town = X["town"].fillna("b").map(lambda town: "a" if "hamlet" in town else town)
    return X.assign(age=age, debt=debt, job=X["job"].fillna("cook"), town=town)


@pytest.mark.parametrize("output", ["id", "woe", *map(long, sorted(set(OUTPUTS) - {"id", "woe"}))])
def test_a_joined_value_gets_its_hosts_output_in_rows_and_frames(output):
    X, y = loans(300)
    model, twin = (Discretizer(output=output, rules=[USUAL, *EDITS], event=True) for _ in range(2))
    frame = twin.transform_learn_many(X, y)
    for x, same, label, row in zip(
        X.to_dict("records"), filled(X).to_dict("records"), y, frame.to_dict("records"), strict=True
    ):
        found = model.transform_one(x)
        assert repr(found) == repr(model.transform_one(same))
        wanted = {key: flag for key, flag in row.items() if flag or output != "onehot"}
        assert found == pytest.approx(wanted, nan_ok=True)
        model.learn_one(x, label)
        if model.n_rows % 37 == 0:
            model = streambin.from_bytes(model.to_bytes())
    assert model.to_bytes() == twin.to_bytes()
    pd.testing.assert_frame_equal(model.transform_many(X), model.transform_many(filled(X)))


def test_a_join_gives_the_bins_and_the_evidence_of_filling_the_values_in():
    X, y = loans(3000)
    X = X[["age", "debt", "job"]].assign(debt=X["debt"].round())
    hosts = [Rule("age", join={"missing": 30, -1: 69}), Rule("debt", join={-1: "missing"})]
    joined = binned([USUAL, *hosts, Rule("job", join={"missing": "cook"})], X, y, output="woe")
    same = filled(X.assign(town="a")).drop(columns="town").replace(math.inf, 69)
    plain = binned([USUAL], same, y, output="woe")
    pd.testing.assert_frame_equal(joined.transform_many(X), plain.transform_many(same))
    for ours, theirs in zip(*(Summary(view_of(one)).features for one in (joined, plain)), strict=True):
        assert (ours.iv, ours.trend, ours.unmet) == (pytest.approx(theirs.iv), theirs.trend, [])
    assert joined.missing_bin("age").weight == X["age"].isna().sum()


def test_each_device_keeps_the_edits():
    X, y = loans()
    X["device"] = np.arange(len(X)) % 2
    model = Discretizer(output="woe", rules=EDITS, by="device")
    model.learn_many(X, y)
    model = streambin.from_bytes(model.to_bytes())
    model.max_bins = 8
    found = model.transform_many(X)
    pd.testing.assert_frame_equal(found, model.transform_many(filled(X)))
    assert found.groupby("device")["job"].nunique().tolist() == [3, 3]
    assert not found["debt"][X["debt"] == -2].any()


def test_a_neutral_bin_says_nothing():
    X, y = loans()
    X.loc[y & (np.arange(len(X)) % 2 == 0), "debt"] = -2
    assert binned(EDITS, X, y, output="woe").transform_one({"debt": -2, "job": "poet"}) == {
        "debt": 0,
        "job": 0,
    }
    mean = binned(EDITS, X, y * 1.0, output="mean", method="variance").transform_one({"debt": -2})
    assert mean == {"debt": pytest.approx(y.mean())}


@pytest.mark.parametrize(
    ("kind", "halflife", "rules"),
    [
        (NaiveBayes, None, EDITS),
        (NaiveBayes, "auto", EDITS),
        (Scorecard, None, EDITS),
        (Scorecard, None, [USUAL, *EDITS]),
    ],
)
def test_classifiers_follow_the_edits(kind, halflife, rules):
    X, y = loans(800)
    model = kind(Discretizer(rules=rules, halflife=halflife))
    model.learn_many(X[:500], y[:500])
    twin = streambin.from_bytes(model.to_bytes())
    for one in (model, twin):
        one.learn_many(X[500:], y[500:])
    assert model.to_bytes() == twin.to_bytes()
    pd.testing.assert_frame_equal(model.predict_proba_many(X), model.predict_proba_many(filled(X)))
    assert model.predict_proba_one({"age": 25, "debt": -2}) == pytest.approx(
        model.predict_proba_one({"age": 25})
    )


@pytest.mark.parametrize("rules", [EDITS, [USUAL, *EDITS]])
def test_the_table_and_the_sql_of_a_card_follow_the_edits(rules):
    X, y = loans()
    card = fitted(rules, X, y)
    assert points(card, "debt")["-2.0"] == points(card, "job")["other"] == 0
    assert points(card, "debt")["-1.0"] == points(card, "debt")["missing"] != 0
    assert points(card, "job")["missing"] == points(card, "job")["{'NA', 'cook'}"] != 0
    connection = sqlite3.connect(":memory:")
    X.to_sql("t", connection)
    scores = [score for (score,) in connection.execute(f"SELECT {card.to_sql('sqlite')} FROM t")]
    connection.close()
    assert scores == pytest.approx(logit(card.predict_proba_many(X)[True]))
    assert expit(scores).mean() == pytest.approx(y.mean(), abs=0.002)


@pytest.mark.parametrize(("least", "method"), [(1, "camna"), (8, "camna"), (8, "quantile")])
@pytest.mark.parametrize("flipped", [False, long(True)])
def test_every_bin_has_its_events_or_is_neutral(least, method, flipped):
    X, y = loans(3000, base=-5.0)
    y[X["debt"] == -2] = False
    y ^= flipped
    general = [Rule(trend="auto", categorical="auto", special=[-1, -2])]
    free = binned(general, X, y, method=method)
    assert any(min(one.class_counts.values()) < least for name in X for one in free.bins(name) if one.id >= 0)
    model = binned([*general, Rule(min_events=least)], X, y, output="woe", method=method)
    found = model.transform_many(X)
    assert len(model.cut_points["age"]) > 0
    for name in X:
        counts = pd.crosstab(found[name], y)
        assert (counts.drop(0.0, errors="ignore") >= least).all(axis=None)
        assert all(min(one.class_counts.values()) >= least for one in model.bins(name) if one.id >= 0)
    assert model.transform_one({"debt": -2}) == {"debt": 0}


def test_the_report_words_the_edits_and_names_a_bin_without_events():
    X, y = loans(300)
    rules = [Rule("age", cuts=[0], min_events=2, join={"missing": 30}, neutral=-1)]
    (age,) = Summary(view_of(binned(rules, X[["age"]], y))).features
    assert "the missing bin is joined to the bin of 30; the bin of -1 is neutral" in age.rule
    assert age.unmet == ["bin 0 holds 0 events, under 2"]


def test_the_report_names_categories_that_no_row_has_had():
    X, y = loans(300)
    rules = [Rule("job", groups=[["cook", "clark"], ["nurse"]], join={"missing": "Nurse"})]
    (job,) = Summary(view_of(binned(rules, X[["job"]], y))).features
    assert job.unmet == ["no row has had 'clark', 'Nurse'"]


@pytest.mark.parametrize("command", [["fit"], ["run", "--to", "out.csv"]])
def test_a_command_takes_names_and_points_out_a_misspelt_category(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    X, y = loans(600)
    X[["age", "job"]].assign(bad=y).to_csv("in.csv", index=False)
    rules = '[[rule]]\nfeatures = "job"\ngroups = [["cook", "clerk"], ["nurse", "pilto"]]\n'
    rules += '[[rule]]\nfeatures = "age"\ncuts = [40]\nnames = ["young", "old"]'
    (tmp_path / "rules.toml").write_text(rules)
    assert main([*command, "in.csv", "--target", "bad", "--rules", "rules.toml", "--state", "s"]) == 0
    assert "the rule for 'job': no row has had 'pilto'" in capsys.readouterr().err


def test_a_check_of_the_same_rows_finds_the_same_value_and_trend(tmp_path, capsys):
    X, y = loans()
    model = binned([USUAL, *EDITS, Rule("age", join={"missing": 69, -1: 69})], X, y * 1)
    model.save(tmp_path / "bins.bin")
    X.assign(y=y * 1).to_parquet(tmp_path / "rows.parquet")
    main(["check", str(tmp_path / "bins.bin"), str(tmp_path / "rows.parquet"), "--target", "y", "--json"])
    features = json.loads(capsys.readouterr().out)["features"]
    assert len(features) == 4
    for one in features:
        assert one["iv_now"] == pytest.approx(one["iv_then"])
        assert (one["trend_now"], one["reversals"]) == (one["trend_then"], [])


@pytest.mark.long
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from([None, -1, 0, 1, 2, 3, 4]), st.sampled_from([None, True, False])),
        max_size=60,
    ),
    st.sampled_from([None, "auto", 4]),
    st.sampled_from([{}, {"categorical": True}, {"groups": [[1, 2], [3], [9]]}, {"cuts": [1]}]),
    st.dictionaries(st.sampled_from(["missing", -1]), st.sampled_from([1, 3, 7])),
    st.sampled_from([0, 2]),
)
def test_any_stream_and_merge_keep_the_edits(stream, halflife, kind, join, least):
    rules = [Rule(trend="auto"), Rule("x", join=join, min_events=least, **kind)]
    card = Scorecard(Discretizer(output="woe", rules=rules, halflife=halflife))
    twin, merged = card.clone(), card.discretizer.clone()
    for x, y in stream:
        twin = streambin.from_bytes(twin.to_bytes())
        twin.learn_one({"x": x}, y)
        card.learn_one({"x": x}, y)
    assert twin.to_bytes() == card.to_bytes()
    merged.merge(card.discretizer)
    merged.merge(twin.discretizer)
    for source, target in join.items():
        ours, theirs = {"x": None if source == "missing" else source}, {"x": target}
        assert card.predict_proba_one(ours) == card.predict_proba_one(theirs)
        assert streambin.from_bytes(merged.to_bytes()).transform_one(ours) == merged.transform_one(theirs)


def test_scikit_learn_keeps_the_edits():
    X, y = loans(200)
    model = Transformer(output="onehot", rules=EDITS).set_output(transform="pandas")
    found = model.fit_transform(X, y)
    assert found.columns.is_unique
    assert "age=-1" not in found
    assert (found.sum(axis=1) == 4).all()
    assert found.filter(like="job").equals(model.transform(filled(X)).filter(like="job"))


def test_an_edit_of_one_feature_goes_before_that_of_all():
    X, y = loans()
    model = binned(
        [Rule(neutral="missing"), Rule("age", join={None: 30})], X[["age", "debt"]], y, output="woe"
    )
    assert model.transform_one({"age": None, "debt": None}) == model.transform_one({"age": 30}) | {"debt": 0}


def test_cuts_for_all_features_give_way_to_the_trend_of_one():
    X, y = loans()
    model = binned([Rule("age", trend="down"), Rule(cuts=[3])], X[["age", "debt"]], y)
    assert model.cut_points["debt"] == (3,) != model.cut_points["age"]


def test_a_file_of_rules(tmp_path):
    text = '[[rule]]\ngroups = [["a"], [1]]\njoin = {missing = "a", -1 = "missing"}\n'
    text += 'neutral = "other"\nmin_events = 2'
    (path := tmp_path / "rules.toml").write_text(text)
    rule = Rule(groups=[["a"], [1]], join={"missing": "a", -1: "missing"}, neutral=["other"], min_events=2)
    assert rule_files.read(path) == [rule] == [eval(repr(rule))]


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        ('quantiles = ["5%", "95%"]', Rule(quantiles=[0.05, 0.95])),
        ('quantiles = "0.5"\nnames = "low, high"', Rule(quantiles=[0.5], names=["low", "high"])),
        ("quantiles = [0, 0.5, 1]", Rule(quantiles=[0.5])),
        ("cuts = [-inf, 10, 20, inf]", Rule(cuts=[10, 20])),
        ('cuts = "10, 20.5"', Rule(cuts=[10, 20.5])),
        ('join = {-999.9 = "missing", -999.5 = 0}', Rule(join={-999.9: "missing", -999.5: 0})),
    ],
)
def test_a_file_of_rules_as_people_type_it(tmp_path, typed, rule):
    (path := tmp_path / "rules.toml").write_text(f"[[rule]]\n{typed}")
    assert rule_files.read(path) == [rule]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({"groups": ["a", "b"]}, "lists of categories"),
        ({"groups": [["a"], []]}, "at least one category"),
        ({"groups": [[1], ["1"]]}, "twice"),
        ({"groups": [["a", None]]}, "use join"),
        ({"groups": [["a"]], "cuts": [1]}, "no order"),
        ({"groups": [["a"]], "categorical": False}, "categorical=False"),
        ({"groups": [["a"]], "special": "a"}, "is in a group"),
        ({"groups": [[*"abc"]], "max_categories": 2}, "max_categories"),
        ({"join": "missing"}, "must be a dict"),
        ({"join": {"missing": "lowest"}}, "'lowest' is not a number"),
        ({"join": {"missing": -1, -1: 0}}, "joined itself"),
        ({"join": {"missing": "missing"}}, "joined itself"),
        ({"join": {"missing": 0}, "neutral": "missing"}, "cannot be neutral too"),
        ({"neutral": True}, "neutral takes"),
        ({"min_events": 0.05}, "whole number"),
        ({"min_events": 1, "method": "variance"}, "min_events needs classes"),
    ],
)
def test_what_has_no_meaning_is_refused(rule, reason):
    with pytest.raises(ValueError, match=reason):
        Discretizer("quantile", rules=[Rule("x", **rule)])
