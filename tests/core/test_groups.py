"""Bins by group: each group against a plain model of its rows, and every way of feeding against rows."""

import copy
import datetime
import math
import pickle
import random
import threading
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import compose, linear_model
from support import OUTPUTS, as_batch, fed, labels, long, memory_of, small_settings, values, weights

import streambin
from streambin import Discretizer, NaiveBayes, Rule, Scorecard
from streambin.errors import BadKeyError, TooManyFieldsError
from streambin.estimators import column_steps
from streambin.estimators.discretizer import view_of
from streambin.reports.silence import silent_in

KEYS = ["a", "b", 7]
TAILS = [Rule(quantiles=[0.05, 0.95], names=["low", "normal", "high"])]
CASES = {
    "camna": {},
    "quantile": {"method": "quantile", "max_bins": 4},
    "halflife": {"method": "kmeans", "max_bins": 4, "halflife": 10},
    "timed": {"halflife": datetime.timedelta(seconds=200), "time": "t"},
    "auto": {"halflife": "auto"},
    "variance": {"method": "variance", "output": "mean"},
    "woe": {"output": "woe", "rules": [Rule(trend="auto", special=[0.0])]},
    "categories": {"output": "interval", "rules": [Rule(categorical="auto")]},
    "tails": {"method": "quantile", "output": "interval", "rules": TAILS},
    "fixed": {"output": "mean", "rules": [Rule("u", cuts=[0, 10])]},
    "keep_raw": {"keep_raw": True, "output": "centroid-filled"},
    "ordinal": {"output": "ordinal", "features": ["v"]},
}
QUICK = "camna", "tails", "categories"
cases = pytest.mark.parametrize(
    "case", [case if name in QUICK else long(case) for name, case in CASES.items()], ids=CASES
)
# Left to themselves, groups are refreshed less often than plain models, and so their bins differ a little.
IN_STEP = {"refresh_every": 40}


def fleet(n=750, seed=0, numeric=False, keys=KEYS):
    """Return rows of devices that each have their own level."""
    rng, rows = random.Random(seed), []
    for t in range(n):
        g, y = rng.randrange(len(keys)), t % 2 if t < 2 else rng.randrange(2)
        x = {"device": keys[g], "t": float(t), "u": rng.gauss(10 * g + 2 * y, 1), "v": rng.gauss(g, 1)}
        x["word"] = rng.choice("pqr" if y else "qrs")
        if rng.random() < 0.05:
            x["v"] = rng.choice([math.nan, math.inf, 0.0])
        rows.append((x, 1e6 * g + x["u"] if numeric else y, 1.0))
    return rows


def rows_for(case, **more):
    return fleet(numeric=case.get("method") == "variance", **more)


def without_key(x):
    return {name: value for name, value in x.items() if name != "device"}


def alone(case, rows, key):
    """Return the plain model of one group's rows, which knows the classes in the stream's order."""
    classes = None if case.get("method") == "variance" else [0, 1]
    own = [(without_key(x), y, w) for x, y, w in rows if x["device"] == key]
    return fed(Discretizer(**IN_STEP | case, classes=classes), own)


def learned(model):
    """Return all that a model holds of each feature, as text, in which NaN equals NaN."""
    names = view_of(model).features()
    return repr([(name, model.bins(name), model.missing_bin(name), model.centroids(name)) for name in names])


@cases
def test_a_mature_group_is_a_plain_model_of_its_rows(case):
    rows, case = rows_for(case, n=1500), case | IN_STEP
    d = fed(Discretizer(**case, by="device"), rows)
    assert d.groups == list(dict.fromkeys(x["device"] for x, _, _ in rows))
    for key in KEYS:
        plain = alone(case, rows, key)
        assert learned(d.group(key)) == learned(plain)
        assert d.group(key).n_rows == plain.n_rows
        for x, _, _ in rows[:30]:
            expected = {"device": key} | plain.transform_one(without_key(x))
            assert repr(d.transform_one(x | {"device": key})) == repr(expected)
            assert repr(d.group(key).transform_one(x | {"device": key})) == repr(expected)
    assert learned(d) == learned(fed(Discretizer(**case), [(without_key(x), y, w) for x, y, w in rows]))


@pytest.mark.parametrize(("halflife", "most_behind"), [(None, 0.2), (200, 0.1)])
def test_a_groups_cut_points_are_never_far_behind_its_rows(halflife, most_behind):
    d = Discretizer("quantile", max_bins=4, halflife=halflife, by="g")
    plain, changes, cuts = Discretizer("quantile", max_bins=4, halflife=halflife), [], []
    for n in range(1, 1500):
        d.learn_one({"g": "a", "u": float(n)})
        plain.learn_one({"u": float(n)})
        if cuts != (cuts := view_of(d).group("a").cut_points("u")):
            changes.append(n)
            twin = copy.deepcopy(plain)
            twin.refresh()
            assert cuts == list(twin.cut_points["u"])
        assert n < 32 or n - changes[-1] <= max(32, most_behind * n)
    assert changes[0] == 32
    assert len(changes) < view_of(plain).refreshes * 0.7


def test_without_labels_the_default_method_gives_each_group_its_own_bins():
    d = fed(Discretizer(by="device"), [(x, None, w) for x, _, w in fleet()])
    assert max(d.group("a").cut_points["u"]) < 5 < min(d.group("b").cut_points["u"])


@cases
def test_frames_columns_and_snapshots_give_what_rows_give(case):
    rows = rows_for(case, keys=[*KEYS, None])
    rows += rows_for(case, n=300, seed=1, keys=["a", "late", 7.0])
    by_rows, outputs = Discretizer(**case, by="device"), []
    for x, y, w in rows:
        outputs.append(by_rows.transform_one(x))
        by_rows.learn_one(x, y, w)
    binning, learning, parts = Discretizer(**case, by="device"), Discretizer(**case, by="device"), []
    for start in range(0, len(rows), 260):
        parts.append(binning.transform_learn_many(*as_batch(rows[start : start + 260])))
        learning.learn_many(*as_batch(rows[start : start + 260]))
        learning = streambin.from_bytes(learning.to_bytes())
    assert binning.to_bytes() == learning.to_bytes() == by_rows.to_bytes()
    pd.testing.assert_frame_equal(
        pd.concat(parts, ignore_index=True), pd.DataFrame(outputs), check_dtype=False, check_categorical=False
    )
    frame = as_batch(rows)[0]
    now = pd.DataFrame([by_rows.transform_one(x) for x, _, _ in rows])
    pd.testing.assert_frame_equal(
        learning.transform_many(frame), now, check_dtype=False, check_categorical=False
    )
    assert by_rows.to_bytes() == learning.to_bytes() == pickle.loads(pickle.dumps(learning)).to_bytes()


keyed = st.fixed_dictionaries({"u": values, 7: values, "g": st.sampled_from(["a", "a", "a", 1, 2.0, None])})


@pytest.mark.filterwarnings("ignore:the model has")
@settings(max_examples=settings.default.max_examples // 2 or 1)
@given(st.lists(st.tuples(keyed, labels, weights), min_size=1, max_size=60), small_settings, st.data())
def test_any_stream_gives_the_same_bytes_however_it_is_cut(stream, given_settings, data):
    stream *= 3
    output = data.draw(st.sampled_from([one for one in OUTPUTS if one != "woe"]))
    arguments = given_settings | {"by": "g", "max_groups": 2, "output": output}
    cut = data.draw(st.integers(0, len(stream) - 1))
    model = streambin.from_bytes(fed(Discretizer(**arguments), stream[:cut]).to_bytes())
    model.transform_learn_many(*as_batch(stream[cut:]))
    assert model.to_bytes() == fed(Discretizer(**arguments), stream).to_bytes()
    view = view_of(model)
    assert sum(one.rows for one in view.group_rows()) + sum(model.n_ungrouped.values()) == model.n_rows


def test_the_column_steps_give_what_rows_give():
    rows = fleet(keys=[1.0, 2.0, math.nan])
    by_rows, by_columns, expected = Discretizer(by="device"), Discretizer(by="device"), []
    for x, y, _ in rows:
        x = {"device": x["device"], "u": x["u"]}
        expected.append(by_rows.transform_one(x)["u"])
        by_rows.learn_one(x, y)
    frame, y, _ = as_batch(rows)
    columns = {name: frame[name].to_numpy() for name in ("device", "u")}
    bins = column_steps.bin_and_learn_columns(by_columns, columns, ([0, 1], np.array(y)))
    assert {name: line.tolist() for name, line in bins.items()} == {"u": expected}
    assert by_columns.to_bytes() == by_rows.to_bytes()
    columns["device"] = ["2", None], frame["device"].isna().to_numpy(dtype=np.intp)
    keys = [None if missing else 2 for missing in frame["device"].isna()]
    expected = [
        by_rows.transform_one({"device": k, "u": u})["u"] for k, u in zip(keys, frame["u"], strict=True)
    ]
    assert column_steps.bin_columns(by_columns, columns)["u"].tolist() == expected


def test_one_hot_frames_have_a_column_for_each_rows_bin():
    rows = fleet()
    d = fed(Discretizer("quantile", max_bins=3, output="onehot", features=["u"], by="device"), rows)
    d.max_bins = 4
    frame = d.transform_many(as_batch(rows)[0]).filter(like="u=")
    expected = [next(key for key in d.transform_one(x) if key.startswith("u=")) for x, _, _ in rows]
    assert frame.idxmax(axis=1).tolist() == expected
    assert (frame.sum(axis=1) == 1).all()


def test_each_devices_normal_holds_its_share():
    rng = np.random.default_rng(0)
    device = rng.integers(20, size=30_000)
    frame = pd.DataFrame({"device": device, "u": 50.0 * device + rng.lognormal(size=len(device))})
    d = Discretizer("quantile", by="device", output="interval", rules=TAILS)
    out = d.transform_learn_many(frame)[3000:]
    shares = (out["u"] == "normal").groupby(out["device"]).mean()
    assert shares.between(0.86, 0.94).all()
    assert shares.mean() == pytest.approx(0.9, abs=0.01)


def test_a_feature_has_the_pooled_bins_until_its_group_has_evidence():
    d, rng = Discretizer("quantile", by="g", output="interval", rules=TAILS), random.Random(0)
    for _ in range(500):
        d.learn_one({"g": "old", "u": rng.random(), "v": rng.random()})
    states = []
    for n in range(200):
        d.learn_one({"g": "new", "u": 5 + rng.random(), "v": 5 + rng.random() if n % 10 == 0 else None})
        states.append(view_of(d).is_young("new", "u"))
    assert states.index(False) == 31
    assert states == sorted(states, reverse=True)
    assert d.group("new").cut_points["u"][0] > 5
    assert d.group("new").bins("v") == d.bins("v")
    assert d.transform_one({"g": "new", "u": 5.001, "v": 0.5}) == {"g": "new", "u": "low", "v": "normal"}
    assert d.transform_one({"g": "unknown", "u": 0.5}) == {"g": "unknown", "u": "normal"}
    assert d.groups == ["old", "new"]


@pytest.mark.parametrize("label", [None, 0, 1])
def test_a_group_without_two_classes_keeps_the_pooled_evidence(label):
    d = fed(Discretizer(output="woe", by="device"), fleet())
    fed(d, [(x | {"device": "pure"}, label, w) for x, _, w in fleet()])
    pure, pooled = (d.transform_one({"device": key, "u": 12.0})["u"] for key in ("pure", None))
    assert pure == pooled != 0


def test_the_event_is_the_same_in_a_group_that_met_the_classes_in_another_order():
    d = Discretizer(output="woe", by="g")
    for n in range(400):
        d.learn_one({"g": "a", "u": n % 2}, n % 2 == 1)
        d.learn_one({"g": "b", "u": 1 - n % 2}, n % 2 == 0)
    assert d.transform_one({"g": "a", "u": 1})["u"] == d.transform_one({"g": "b", "u": 1})["u"] < 0
    d.output = "id"
    d.learn_one({"g": "a", "u": 1}, "third")
    assert d.group("b").bins("u")[0].class_counts == {False: 200, True: 0, "third": 0}


@pytest.mark.parametrize("halflife", [20, datetime.timedelta(seconds=20)])
def test_a_silent_group_keeps_its_bins(halflife):
    d = fed(Discretizer("quantile", by="device", halflife=halflife, time="t"), fleet())
    before = learned(d.group("a"))
    for t in range(750, 3000):
        d.learn_one({"device": "b", "t": t, "u": -t, "v": 0})
    assert learned(d.group("a")) == before
    assert max(d.group("b").cut_points["u"]) < -2500


@pytest.mark.parametrize("unlabelled", [0, 0.1])
def test_faded_counts_are_restored_exactly_and_a_full_feature_is_small(unlabelled):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(20, size=6000), "u": rng.random(6000)})
    y = [None if rng.random() < unlabelled else n % 2 for n in range(len(frame))]
    d = Discretizer("quantile", halflife=500, by="g")
    d.learn_many(frame, y)
    restored = streambin.from_bytes(d.to_bytes())
    assert [learned(restored.group(key)) for key in d.groups] == [learned(d.group(key)) for key in d.groups]
    if not unlabelled:
        size = len(d.to_bytes())
        d.drop(groups=d.groups)
        assert size - len(d.to_bytes()) < 20 * 2500


def test_keys_as_data_has_them():
    d, id = Discretizer(by="g"), uuid.UUID(int=5)
    sevens = [7, 7.0, "7", "7.0", np.int8(7), np.float32(7), np.str_("7"), " 7", "7.0\r\n"]
    missing = [None, math.nan, pd.NA, pd.NaT, "", "  "]
    others = ["007", "a", "A", True, "true", np.True_, id, str(id), "ann@example.org", 2**63, str(2**63), "é"]
    others += [np.float32(0.1), 0.1, "0.1", "a ", "\té\xa0", " TRUE"]
    for key in [*sevens, *missing, *others]:
        d.learn_one({"g": key, "u": 1.0})
        assert d.transform_one({"g": key, "u": 1.0})["g"] is key
    expected = [7, "007", "a", "A", True, str(id), "ann@example.org", 2**63, "é", 0.1]
    assert repr(streambin.from_bytes(d.to_bytes()).groups) == repr(d.groups) == repr(expected)
    assert view_of(d).group("7").rows == len(sevens)
    assert d.n_ungrouped == {"without_key": len(missing), "past_limit": 0}
    assert list(d.cut_points) == ["u"]


@pytest.mark.parametrize(
    "key", ["x" * 1025, 2**64, [1], "\ud800", {"a": 1}], ids=lambda key: type(key).__name__
)
def test_a_key_that_cannot_be_kept_is_refused(key):
    d = Discretizer(by="g")
    for call in (d.learn_one, d.transform_one):
        with pytest.raises(BadKeyError, match="'g' names the row's group"):
            call({"g": key, "u": 1.0})
    with pytest.raises(BadKeyError):
        d.learn_many(pd.DataFrame({"g": pd.Series(["a", key], dtype=object), "u": 1.0}))
    assert d.to_bytes() == Discretizer(by="g").to_bytes()


def test_several_fields_make_a_tuple():
    d = Discretizer("quantile", by=["site", "line"])
    d.learn_many(pl.DataFrame({"line": [1, 2, None, 1], "site": ["a", "a", "a", "b"], "u": 1.0}))
    assert streambin.from_bytes(d.to_bytes()).groups == d.groups == [("a", 1), ("a", 2), ("b", 1)]
    d.drop(groups=("a", "2"))
    d.drop(groups=[["b", 1.0]])
    assert d.groups == [("a", 1)]
    with pytest.raises(KeyError, match="no group 'a'"):
        d.group("a")
    with pytest.raises(KeyError, match="no group"):
        Discretizer().group(())


def test_a_field_that_never_turns_up_is_named():
    d, x = Discretizer(by="device"), {"Device": "a", "u": 1.0}
    for call in (d.learn_one, d.transform_one):
        with pytest.raises(BadKeyError, match=r"no field 'device'.*did you mean 'Device'"):
            call(x)
    for call in (d.learn_many, d.transform_many, d.transform_learn_many):
        with pytest.raises(BadKeyError, match="no column 'device'"):
            call(pd.DataFrame([x]))
    with pytest.warns(UserWarning, match="no row has had a value of 'device'"):
        fed(d, [({"device": None, "u": 1.0}, None, 1.0)] * 100)


def test_a_flood_of_keys_evicts_nothing_and_is_counted():
    d = fed(Discretizer(by="device", max_groups=4), fleet())
    before = learned(d.group("a"))
    with pytest.warns(UserWarning, match="4 groups, as many as.*max_groups.*'junk1'") as caught:
        fed(d, [({"device": f"junk{n}", "u": 1.0}, 0, 1.0) for n in range(10)])
    size = memory_of(d)
    fed(d, [({"device": f"more{n}", "u": 1.0}, 0, 1.0) for n in range(3000)])
    assert (len(caught), len(d.groups), learned(d.group("a"))) == (1, 4, before)
    assert memory_of(d) <= size * 1.01
    assert streambin.from_bytes(d.to_bytes()).n_ungrouped["past_limit"] == 3009
    d.drop(groups="junk0")
    d.learn_one({"device": "c", "u": 1.0}, 0)
    d.max_groups = 5
    d.learn_one({"device": "d", "u": 1.0}, 0)
    assert d.groups[-2:] == ["c", "d"]
    with pytest.raises(ValueError, match="5 groups, more than max_groups"):
        d.max_groups = 4


def test_the_memory_of_all_groups_has_a_limit(monkeypatch):
    monkeypatch.setattr(streambin.core.groups, "MAX_GROUP_NUMBERS", 2000)
    d = Discretizer(by="g")
    with pytest.warns(UserWarning, match="fill the memory"):
        fed(d, [({"g": n, "u": 1.0}, n % 2, 1.0) for n in range(5)])
    d.learn_one({"g": 0, "u": 1.0, "new": 1.0}, 0)
    assert (d.groups, d.n_ungrouped["past_limit"]) == ([0, 1, 2], 3)
    before = d.to_bytes()
    with pytest.raises(TooManyFieldsError, match="3 groups and 3 classes"):
        d.learn_one({"g": 0, "u": 1.0}, 2)
    assert streambin.from_bytes(before).to_bytes() == d.to_bytes() == before


@cases
def test_a_merge_merges_each_group(case):
    first, second = rows_for(case, n=1200), rows_for(case, n=1200, seed=1, keys=["a", "c", 7])
    ours, theirs = (fed(Discretizer(**case, **IN_STEP, by="device"), rows) for rows in (first, second))
    before = theirs.to_bytes()
    ours.merge(theirs)
    assert theirs.to_bytes() == before
    for key in ("a", "b", "c"):
        plain = alone(case, first, key)
        plain.merge(alone(case, second, key))
        assert learned(streambin.from_bytes(ours.to_bytes()).group(key)) == learned(plain)


def test_a_merge_of_two_fleets_silences_only_what_was_silent():
    ours = fed(Discretizer(by="device"), fleet(300, keys=["a", "c"]) + fleet(300, keys=["a"]))
    ours.merge(fed(Discretizer(by="device"), fleet(600, keys=["b", 7])))
    assert silent_in(view_of(ours)) == ["c"]


def test_a_merge_that_would_lose_a_group_is_refused():
    ours = fed(Discretizer(by="device", max_groups=3), fleet(50))
    before = ours.to_bytes()
    with pytest.raises(ValueError, match="more groups than"):
        ours.merge(fed(Discretizer(by="device"), fleet(50, keys=["a", "c"])))
    with pytest.raises(ValueError, match="different by"):
        ours.merge(Discretizer())
    assert ours.to_bytes() == before


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.refresh(),
        lambda d: d.drop("v"),
        lambda d: d.mutate({"max_bins": 3, "method": "entropy"}),
        lambda d: d.mutate({"max_bins": 40, "refresh_every": 7}),
        lambda d: d.mutate({"halflife": "auto"}),
        lambda d: d.mutate({"halflife": 30, "output": "woe", "event": 0}),
        lambda d: d.drop(classes=[1]),
    ],
)
def test_a_change_reaches_every_group(change):
    rows = fleet(1200)
    d, plain = fed(Discretizer(by="device", **IN_STEP), rows), alone({}, rows, "b")
    plain.classes = None
    change(d)
    change(plain)
    more = fleet(1200, seed=1)
    fed(d, more)
    fed(plain, [(without_key(x), y, w) for x, y, w in more if x["device"] == "b"])
    assert learned(streambin.from_bytes(d.to_bytes()).group("b")) == learned(plain)


@cases
@pytest.mark.parametrize("refresh", [False, True])
def test_a_recount_counts_each_group_that_has_rows(case, refresh):
    rows, again = rows_for(case, n=1200), rows_for(case, n=600, seed=1, keys=["a", "unknown", None])
    d, plain = fed(Discretizer(**case, **IN_STEP, by="device"), rows), alone(case, rows, "a")
    silent = learned(d.group("b"))
    d.recount([as_batch(again[:300])[:2], as_batch(again[300:])[:2]], refresh=refresh)
    plain.recount(
        *as_batch([(without_key(x), y, w) for x, y, w in again if x["device"] == "a"]), refresh=refresh
    )
    d = streambin.from_bytes(d.to_bytes())
    assert d.group("a").cut_points == plain.cut_points
    assert [one.weight for one in d.group("a").bins("v" if "features" in case else "u")] == pytest.approx(
        [one.weight for one in plain.bins("v" if "features" in case else "u")]
    )
    assert learned(d.group("b")) == silent


def test_a_misspelt_by_can_be_put_right_until_there_is_a_group():
    d = Discretizer(by="Device")
    d.learn_one({"Device": None, "u": 1.0})
    with pytest.raises(ValueError, match="has binned 'u'"):
        d.by = "u"
    d.by = "device"
    d.learn_one({"device": 5, "u": 1.0})
    assert d.groups == [5]
    with pytest.raises(ValueError, match="by is fixed"):
        d.by = "Device"


def test_settings_that_the_groups_have_no_room_for_are_refused(monkeypatch):
    monkeypatch.setattr(streambin.core.groups, "MAX_GROUP_NUMBERS", 6000)
    d = fed(Discretizer(by="device"), fleet(30))
    with pytest.raises(ValueError, match="3 groups and 2 classes need more"):
        d.max_bins = 1024


def test_dropping_a_group_leaves_the_others_and_the_pooled_bins():
    d = fed(Discretizer(by="device"), fleet())
    before = learned(d), learned(d.group("b"))
    with pytest.raises(KeyError, match="no group 'z'"):
        d.drop(groups=["a", "z"])
    d.drop(groups=["a", "7"])
    assert (d.groups, learned(d), learned(d.group("b"))) == (["b"], *before)


def test_the_view_tells_which_groups_have_changed_and_when_each_was_seen():
    d = fed(Discretizer("quantile", by="device"), fleet())
    view = view_of(d)
    changed, token = view.changed_groups()
    assert set(changed) == set(KEYS)
    assert view.changed_groups(token) == ([], token)
    frozen = copy.deepcopy(view)
    fed(d, fleet(100, keys=["b"]))
    assert view.changed_groups(token)[0] == ["b"]
    assert {one.key: one.last_row > 750 for one in view.group_rows()} == {"a": False, "b": True, 7: False}
    assert view.group("b").rows == frozen.group("b").rows + 100
    assert view.binner("b", "u").cut_points("u") == list(d.group("b").cut_points["u"])
    assert view.binner("z", "u") is view


def test_features_that_come_late_or_change_their_kind():
    rows = [({"g": "a", "note": None}, 0, 1.0), ({"g": "b", "u": 1.0, "note": "text"}, 1, 1.0)]
    rows += [
        ({"g": key, "u": n % 5, key: n % 7, "note": "text"}, n % 2, 1.0) for n in range(99) for key in "ab"
    ]
    for rules in (None, [Rule(categorical="auto")]):
        whole = fed(Discretizer("quantile", by="g", rules=rules), rows)
        restored = Discretizer("quantile", by="g", rules=rules)
        for row in rows[:8]:
            restored = streambin.from_bytes(fed(restored, [row]).to_bytes())
        assert fed(restored, rows[8:]).to_bytes() == whole.to_bytes()
        assert len(whole.group("b").cut_points["b"]) == 6
        assert view_of(whole).is_young("b", "a")


class Picky:
    supervised = False

    def cut_points(self, centroids, max_bins):
        if centroids.low == 13:
            raise ArithmeticError
        return [centroids.low]


def test_a_users_method_that_fails_in_a_group_leaves_no_trace():
    d = fed(Discretizer(Picky(), by="g"), [({"g": "a", "u": 1.0}, None, 1.0)] * 3)
    fed(d, [({"g": "b", "u": 13.0}, None, 1.0)] * 47)
    before = pickle.dumps(d)
    with pytest.raises(ArithmeticError):
        d.learn_one({"g": "b", "u": 13.0})
    assert pickle.dumps(d) == before


def test_threads_lose_no_row():
    d = Discretizer("quantile", output="centroid-filled", by="device", **IN_STEP)
    streams = {key: fleet(600, seed, keys=[key]) for seed, key in enumerate(KEYS)}

    def work(rows):
        for start in range(0, len(rows), 100):
            d.transform_learn_many(*as_batch(rows[start : start + 50]))
            fed(d, rows[start + 50 : start + 100]).to_bytes()

    threads = [threading.Thread(target=work, args=(rows,)) for rows in streams.values()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for key, rows in streams.items():
        assert learned(d.group(key)) == learned(alone({"method": "quantile"}, rows, key))


def test_it_works_in_a_river_pipeline_and_clones():
    d = Discretizer(output="onehot", by="device")
    model, right = compose.Pipeline(d, compose.Discard("device"), linear_model.LogisticRegression()), 0
    with warnings.catch_warnings(action="error"):
        for x, y, _ in fleet(3000):
            x = {"device": x["device"], "u": x["u"]}
            right += model.predict_one(x) == y
            model.learn_one(x, y == 1)
    assert right > 2000
    assert (d.clone().groups, d.clone().by) == ([], "device")
    assert d.clone(include_attributes=True).to_bytes() == copy.deepcopy(d).to_bytes() == d.to_bytes()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Discretizer(by=[]), "by must name 1 to"),
        (lambda: Discretizer(by={"a", "b"}), "a list of them"),
        (lambda: Discretizer(by="g", features=["g"]), "cannot be a feature"),
        (lambda: Discretizer(by="g", rules=[Rule("g", categorical=True)]), "cannot be a feature"),
        (lambda: Discretizer(by="g", time="g"), "cannot hold the time"),
        (lambda: Discretizer(by="g", max_groups=0), "max_groups must be"),
        (lambda: setattr(Discretizer(), "by", "g"), "by is fixed"),
        (lambda: NaiveBayes(Discretizer(by="g")), "each group's bins differ"),
        (lambda: Scorecard(Discretizer(by="g")), "each group's bins differ"),
    ],
)
def test_what_has_no_meaning_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()
