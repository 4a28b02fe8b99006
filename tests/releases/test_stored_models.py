"""Snapshots and pickles of models that releases wrote."""

import json
import math
import pickle

import pytest
from releases import recipes
from support import fed

import streambin
from streambin import methods

SAMPLES = [path for path in sorted(recipes.HERE.glob("v*/models/*")) if path.suffix != ".json"]


def name_of(path):
    return f"{path.parts[-3]}-{path.stem}"


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else streambin.load(path)


# Version 1 smoothed its weights of evidence in a way that could give a small bin the wrong sign.
CORRECTED = recipes.HERE / "v1" / "models" / "output-woe.msgpack"


def test_version_1_has_its_bins_and_todays_weights_of_evidence():
    model, stored = opened(CORRECTED), json.loads(CORRECTED.with_suffix(".json").read_text())["behaviour"]
    assert stored["classes"] == [True, False]
    for now, then in zip(recipes.behaviour(model)["features"], stored["features"], strict=True):
        assert now | {"outputs": None} == then | {"outputs": None}
        all_events, all_others = (sum(row[column] for row in then["bins"]) for column in (3, 4))
        rate = all_events / (all_events + all_others)
        values = [*then["cuts"], math.inf, None]
        for value, (_, _, weight, events, others) in zip(values, then["bins"], strict=True):
            # One more row in each bin, split as the classes are.
            odds = (others + 1 - rate) / (events + rate)
            expected = math.log(odds / (all_others / all_events)) if weight else 0.0
            assert model.transform_one({then["name"]: value}) == {then["name"]: pytest.approx(expected)}


@pytest.mark.parametrize("path", [path for path in SAMPLES if path != CORRECTED], ids=name_of)
def test_it_bins_every_value_as_before_and_so_does_a_copy(path):
    model, expected = opened(path), json.loads(path.with_suffix(".json").read_text())["behaviour"]
    assert recipes.behaviour(model) == expected
    assert recipes.behaviour(pickle.loads(pickle.dumps(model))) == expected
    if "own-method" not in path.stem:
        assert recipes.behaviour(streambin.from_bytes(model.to_bytes())) == expected


@pytest.mark.parametrize("path", SAMPLES, ids=name_of)
def test_it_carries_on_with_every_row_counted_once(path):
    model, more = opened(path), recipes.lessons(path.stem, 3, 500)
    copy = pickle.loads(pickle.dumps(model))
    d = recipes.discretizer_of(fed(model, more))
    assert d.n_rows == 2500
    totals = dict.fromkeys(d.classes, 0.0)
    for age, (_, y, w) in enumerate(reversed(recipes.lessons(path.stem, 1, 2000) + more)):
        totals[y] += w * 0.5 ** (age / d.halflife) if d.halflife else w
    assert len(d.cut_points) == (2 if path.stem == "features" else 3)
    for name in d.cut_points:
        assert recipes.class_totals(d, name) == pytest.approx(totals, rel=1e-9)
    assert recipes.behaviour(fed(copy, more)) == recipes.behaviour(model)


def test_the_first_release_keeps_each_method_and_its_settings():
    def stored(name):
        return recipes.discretizer_of(opened(next(recipes.HERE.glob(f"v1/models/{name}.[mp]*"))))

    names = ["uniform", "quantile", "kmeans", "camna", "camna-classic", "chimerge", "entropy", "mdlp", "caim"]
    assert [stored(f"method-{name}").method for name in names] == names
    assert stored("naive-bayes").method == methods.ChiMerge(0.01)
    assert stored("pickled-discretizer").method == methods.KMeans(3)
    assert stored("pickled-own-method").method.share == 0.25
