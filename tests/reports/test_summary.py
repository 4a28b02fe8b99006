import json
import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import mutual_info_score

import streambin
from streambin.estimators.discretizer import view_of
from streambin.reports import layout
from streambin.reports.summary import Summary


def learned(rows, **settings):
    model = streambin.Discretizer(**settings)
    for row in rows:
        model.learn_one(*row)
    model.refresh()
    return model


def loans(n=1500, seed=0):
    rng = random.Random(seed)
    for _ in range(n):
        age, noise = rng.randrange(18, 70), rng.randrange(40)
        label = "bad" if rng.random() < (0.6 if age < 30 else 0.3 if age < 50 else 0.1) else "good"
        yield {"noise": noise, "years": None if rng.random() < 0.1 else age, "city": "Oslo"}, label


def test_evidence_agrees_with_a_worked_example():
    rows = [({"x": 1}, 0, 90), ({"x": 1}, 1, 10), ({"x": 2}, 0, 30), ({"x": 2}, 1, 70)]
    low, high, missing = learned(rows).table()
    # ln((90.6 / 121.2) / (10.4 / 80.8)) and ln((30.6 / 121.2) / (70.4 / 80.8))
    assert [low["woe"], high["woe"], missing["woe"]] == pytest.approx([1.75918, -1.23866, 0], abs=1e-5)
    assert [low["iv"], high["iv"], missing["iv"]] == pytest.approx([1.08860, 0.76650, 0], abs=1e-5)
    assert (low["majority"], high["majority"], missing["majority"]) == (0, 1, None)


@pytest.mark.parametrize("halflife", [None, 100])
def test_measures_agree_with_those_of_the_raw_rows(halflife):
    rows = list(loans())
    model = learned(rows, halflife=halflife, method="quantile", max_bins=4)
    frame = pd.DataFrame({"x": [x["years"] for x, _ in rows], "y": [y for _, y in rows]})
    frame["w"] = 0.5 ** (np.arange(len(rows))[::-1] / halflife) if halflife else 1.0
    places = np.where(frame.x.isna(), 99, np.searchsorted(model.cut_points["years"], frame.x))
    counts = pd.crosstab(places, frame.y, frame.w, aggfunc="sum")
    smoothed = counts + counts.sum() / counts.sum().sum()
    shares = smoothed / smoothed.sum()
    woe = np.log(shares.bad / shares.good)

    table = pd.DataFrame(model.table(features=["years"]))
    assert list(table.woe) == pytest.approx(list(woe))
    assert list(table.iv) == pytest.approx(list((shares.bad - shares.good) * woe))
    assert list(table.count_bad) == pytest.approx(list(counts.bad))
    assert list(table.share) == pytest.approx(list(counts.sum(axis=1) / frame.w.sum()))
    assert list(table.majority) == list(counts.idxmax(axis=1))


def test_evidence_is_what_the_output_gives():
    model = learned(loans(), output="woe", halflife=700)
    for row in model.table(features="years"):
        assert model.transform_one({"years": row["centroid"]}) == {"years": row["woe"]}


def test_features_are_ranked_by_mutual_information():
    rows = [(x, y + "ab"[x["noise"] < 3]) for x, y in loans()]
    model = learned(rows, output="ordinal")
    found = {row["feature"]: row["information"] for row in model.table()}
    labels = [y for _, y in rows]
    binned = pd.DataFrame([model.transform_one(x) for x, _ in rows])
    assert found == pytest.approx({f: mutual_info_score(binned[f], labels) / math.log(2) for f in found})
    assert list(found.values()) == sorted(found.values(), reverse=True)
    assert "woe" not in model.table()[0]


def test_a_key_that_few_rows_have_does_not_come_first():
    rows = [*loans(), *[({"rare": i % 2}, ["bad", "good"][i % 2]) for i in range(20)]]
    assert learned(rows).table()[0]["feature"] == "years"


@pytest.mark.parametrize("kind", [int, "c{}".format], ids=["numbers", "categories"])
def test_a_feature_that_has_moved_tells_what_its_recent_rows_do(kind):
    rng = random.Random(0)
    model = streambin.Discretizer(halflife="auto", rules=[streambin.Rule(categorical="auto")])
    for n in range(12_000):
        y = rng.random() < 0.5
        x = {"moved": kind(int(y == (n < 6000))), "steady": int(y == (rng.random() < 0.9))}
        model.learn_one(x | ({"rare": int(y)} if n % 100 == 0 else {}), y)
    found = {row["feature"]: row["information"] for row in model.table()}
    assert model.memory is None
    assert list(found) == ["moved", "steady", "rare"]
    assert found["moved"] == pytest.approx(1, abs=0.05)  # It gives the label away, which is one bit.


def test_json_is_strict_and_its_cut_points_give_the_models_bins():
    rng = random.Random(1)
    values = [rng.gauss(0, 1) for _ in range(2000)] + [math.inf, -math.inf]
    model = learned([({"x": x}, x + rng.gauss(0, 1) > 0) for x in values])
    data = json.loads(layout.as_json(Summary(view_of(model)).plain()), parse_constant=pytest.fail)
    (feature,) = data["features"]
    cuts, ids = feature["cut_points"], np.array([one["id"] for one in feature["bins"]])
    probes = np.array([*values, *cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)])
    expected = [model.transform_one({"x": x})["x"] for x in probes]

    assert len(cuts) > 2
    assert list(ids[np.searchsorted(cuts, probes)]) == expected
    assert list(pd.cut(probes, [-np.inf, *cuts, np.inf], labels=ids, include_lowest=True)) == expected
    assert data["classes"] == [False, True]
    assert feature["bins"][0]["low"] is feature["bins"][-1]["high"] is feature["missing"]["centroid"] is None


def test_polars_takes_the_table():
    table = learned(loans()).table()
    assert pl.DataFrame(table).filter(feature="years")["weight"].sum() == 1500


def test_labels_that_read_alike_keep_their_own_columns():
    row = learned([({"x": 1}, 1), ({"x": 1}, "1"), ({"x": 1}, "1")]).table()[0]
    assert (row["count_1"], row["count_'1'"]) == (1, 2)


def test_rows_without_a_label_count_in_the_share_alone():
    row = learned([({"x": 1}, None), ({"x": 1}, "a")]).table()[0]
    assert (row["weight"], row["count_a"], row["majority"]) == (2, 1, "a")


def test_an_unknown_feature_is_named():
    with pytest.raises(KeyError, match="'yaers'"):
        learned(loans(20)).table(features=["yaers"])


def test_an_event_among_many_classes_and_an_identifier():
    rows = [({"x": n % 2, "id": f"k{n}"}, n % 6) for n in range(600)]
    table = learned(rows, event=1, rules=[streambin.Rule(categorical="auto")]).table()
    assert [row["event_rate"] for row in table] == [0, pytest.approx(1 / 3), None]
    assert table[0]["woe"] > 0 > table[1]["woe"]
    assert "not binned, as identifiers or dates: id" in str(table)


def test_a_numeric_target_agrees_with_the_raw_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(0, 9, 900), "x": rng.integers(0, 2, 900)})
    y = 1e9 + frame.x + rng.normal(size=900)
    model = streambin.Discretizer("variance")
    model.learn_many(frame, y)
    low, high, *_ = model.table()
    groups = (y - 1e9).groupby(frame.x)
    assert [low["std_target"], high["std_target"]] == pytest.approx(list(groups.std(ddof=0)))
    assert low["variance_explained"] == pytest.approx(groups.transform("mean").var() / y.var(), rel=1e-4)
