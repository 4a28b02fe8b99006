"""Outputs, against the rows that were learned and the documented rules."""

import math

import numpy as np
import pandas as pd
import pytest
from support import trained

import streambin


def test_a_bins_centroid_is_the_weighted_mean_of_its_values():
    rng = np.random.default_rng(0)
    x, w = rng.integers(40, size=300) ** 2.0, rng.uniform(0.1, 5, 300)
    d = trained(x, None, w, method="quantile", max_bins=4, output="centroid")
    assert len(d.bins("x")) == 4
    for one in d.bins("x"):
        inside = (one.low < x) & (x <= one.high)
        mean = pytest.approx(np.average(x[inside], weights=w[inside]))
        assert one.centroid == mean
        assert d.transform_one({"x": x[inside][0]}) == {"x": mean}


@pytest.mark.parametrize("halflife", [None, 30])
@pytest.mark.parametrize("values", [[1.0, 2.0, 3.0], [1.0, 2.0, math.nan]])
@pytest.mark.parametrize("labels", [(0, 1), (1, 0), ("good", "bad")])
def test_weight_of_evidence_is_the_lesser_labels_smoothed_share_over_the_greaters(labels, values, halflife):
    rng = np.random.default_rng(0)
    place = rng.integers(3, size=400)
    y = [labels[0], *np.where(rng.random(399) < 0.2 + place[1:] / 4, *labels).tolist()]
    w = 0.5 ** (np.arange(400)[::-1] / (halflife or math.inf))
    counts = pd.crosstab(place, np.array(y), w, aggfunc="sum")
    counts += counts.sum() / counts.sum().sum()  # one more row in each bin, of the overall mix
    shares = counts / counts.sum()
    expected = pytest.approx(np.log(shares[min(labels)] / shares[max(labels)]).tolist())

    d = trained(np.array(values)[place], y, method="quantile", output="woe", halflife=halflife)
    assert [d.transform_one({"x": x})["x"] for x in values] == expected
    assert d.transform_many(pd.DataFrame({"x": values}))["x"].tolist() == expected


@pytest.mark.parametrize("max_bins", [2, 3, 8, 13])
def test_in_a_frame_a_value_on_a_cut_point_is_in_the_bin_below(max_bins):
    d = trained(range(40), method="quantile", max_bins=max_bins, output="ordinal")
    points = np.array(d.cut_points["x"])
    on, above = (d.transform_many(pd.DataFrame({"x": x}))["x"] for x in (points, np.nextafter(points, 40)))
    assert on.tolist() == list(range(max_bins - 1))
    assert above.tolist() == list(range(1, max_bins))


def test_the_outputs_of_a_feature_never_learned_follow_the_settings_and_the_rows():
    d = streambin.Discretizer(
        "quantile", rules=[streambin.Rule("x", cuts=[1, 2], special=[9])], output="ordinal"
    )
    assert [d.transform_one({"x": x})["x"] for x in (0, 1.5, 3, 9, None) * 2] == [0, 1, 2, -2, -1] * 2
    d.output = "interval"
    assert d.transform_one({"x": 1.5}) == {"x": "(1.0, 2.0]"}
    d = streambin.Discretizer("variance", output="mean", features=["x", "y"])
    for target, mean in ((2.0, 2.0), (4.0, 3.0)):
        d.learn_one({"y": 1.0}, target)
        assert d.transform_one({"x": 1.0}) == {"x": mean}
