"""Inputs on which binning tends to go wrong, for every method."""

import math

import numpy as np
import pandas as pd
import pytest
from support import METHODS, OUTPUTS, SUPERVISED, cuts, miss, trained

import streambin
from streambin import Discretizer

every_method = pytest.mark.parametrize("method", METHODS)
UNIT = np.random.default_rng(0).random(4000)


def ordinals(x, points):
    return np.searchsorted(points, x)


@every_method
@pytest.mark.parametrize("value", [0.0, -3.5, 1e308, 5e-324])
def test_a_constant_has_one_bin(method, value):
    assert cuts([value] * 50, [0, 1] * 25, method=method) == []


@every_method
def test_few_values_leave_no_bin_empty(method):
    d = trained([1, 2, 3, 4] * 30, ["a", "a", "b", "b"] * 30, method=method)
    assert 2 <= len(d.bins("x")) <= 4
    assert all(b.weight for b in d.bins("x"))


@every_method
def test_one_heavy_value_does_not_hide_the_others(method):
    x = np.where(np.arange(4000) % 20, 0, 1 + UNIT)
    low, high = ordinals([1.1, 1.9], cuts(x, x > 1.5, method=method))
    assert low != high


@every_method
def test_a_perfect_separation_is_found(method):
    y = np.arange(4000) % 2
    bins = ordinals(UNIT + 3 * y, cuts(UNIT + 3 * y, y, method=method))
    assert not set(bins[y == 0]) & set(bins[y == 1])


@pytest.mark.parametrize("method", SUPERVISED)
def test_text_classes_that_appear_one_after_another(method):
    x = np.concatenate([UNIT[:900], UNIT[:900] + 1, UNIT[:900] + 2])
    points = cuts(x, ["low"] * 900 + ["mid"] * 900 + ["late"] * 900, method=method)
    assert max(miss(points, 1), miss(points, 2)) < 0.1


@pytest.mark.parametrize("method", SUPERVISED)
def test_values_without_labels_are_no_evidence(method):
    x, y = [0, 1, 2, 10] * 30, ["a", None, None, "b"] * 30
    assert cuts(x, y, method=method) == [5]


@every_method
def test_missing_and_infinite_values_are_counted_once_and_cut_nothing(method):
    x, y = [1.0, 2.0, 3.0, 4.0] * 20, [0, 0, 1, 1] * 20
    clean = trained(x, y, method=method)
    d = trained([math.nan] * 30, [0] * 30, method=method)
    d.learn_many(pd.DataFrame({"x": [*x, math.inf, -math.inf, -math.inf]}), [*y, 0, 1, 1])
    d.refresh()
    assert (d.cut_points, d.centroids("x")) == (clean.cut_points, clean.centroids("x"))
    extra = [ours.weight - theirs.weight for ours, theirs in zip(d.bins("x"), clean.bins("x"), strict=True)]
    assert extra == [2, *[0] * (len(extra) - 2), 1]
    assert d.missing_bin("x").class_counts == {0: 30, 1: 0}


@every_method
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-12, 0), (1e-300, 0), (1, 1e9), (1.7e308, 0), (-1.7e308, 0), (1e300, -1e308)]
)
def test_scale_and_offset_do_not_matter(method, scale, offset):
    unit = 2 * UNIT - 1
    points = cuts(unit * scale + offset, unit > 0, method=method)
    assert miss([(point - offset) / scale for point in points], 0) < 0.15


@every_method
def test_values_beyond_all_seen_go_to_the_outer_bins(method):
    d = trained(UNIT, UNIT > 0.5, method=method, output="ordinal")
    asked = pd.DataFrame({"x": [-math.inf, -1e308, 1e308, math.inf]})
    assert d.transform_many(asked)["x"].tolist() == [0, 0] + [len(d.bins("x")) - 1] * 2


@every_method
@pytest.mark.parametrize("start", [1.0, -1e308, 5e-324, math.nextafter(1, 2)])
def test_neighbouring_floats_can_be_told_apart(method, start):
    x = [start]
    while len(x) < 4:
        x.append(math.nextafter(x[-1], math.inf))
    bins = ordinals(x, cuts(x * 30, [0, 0, 1, 1] * 30, method=method))
    assert bins[1] != bins[2]


BULKS = {
    "sorted": np.sort(UNIT),
    "descending": np.sort(UNIT)[::-1],
    "ever-growing": 1.002 ** np.arange(4000),
    "heavy tail": np.random.default_rng(0).lognormal(0, 4, 4000),
    "one huge outlier": np.r_[UNIT[:100], 1e300, UNIT[100:]],
}


@every_method
@pytest.mark.parametrize("kind", BULKS)
def test_the_bulk_keeps_its_resolution(method, kind):
    x = BULKS[kind]
    d = trained(x, x > np.median(x), method=method)
    means = [c.mean for c in d.centroids("x")]
    assert np.bincount(ordinals(x, means)).max() < 0.06 * len(x)
    # By definition the other three follow distances, not ranks, when there is a long tail.
    if method not in ("uniform", "kmeans", "camna-classic"):
        assert miss([(x <= point).mean() for point in d.cut_points["x"]], 0.5) < 0.03


@every_method
def test_max_bins_is_a_hard_cap(method):
    d = Discretizer(method, max_bins=2)
    for x in UNIT[:400].tolist():
        d.learn_one({"x": x}, int(x * 6))
        assert len(d.bins("x")) <= 2
    assert len(d.bins("x")) == 2 or method == "camna-classic"


@every_method
def test_an_interval_label_agrees_with_the_assignment(method):
    x = 1e9 + UNIT[:500] * 1e-5
    d = trained(x, UNIT[:500] > 0.5, method=method, output="interval")
    for value in [*x[:50], *d.cut_points["x"]]:
        low, high = map(float, d.transform_one({"x": value})["x"][1:-1].split(","))
        assert low < value <= high


@every_method
@pytest.mark.parametrize("output", OUTPUTS)
def test_every_output_survives_a_snapshot_with_weights_and_forgetting(method, output):
    d = trained(UNIT[:600], UNIT[:600] > 0.4, UNIT[600:1200] * 4, method=method, output=output, halflife=150)
    asked = pd.DataFrame({"x": [0.1, 0.9, None], "a": list("abc")})
    out = d.transform_many(asked)
    assert streambin.from_bytes(d.to_bytes()).transform_many(asked).equals(out)
    assert out.iloc[0, :-1].tolist() != out.iloc[1, :-1].tolist()
