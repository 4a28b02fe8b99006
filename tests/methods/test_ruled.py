"""The bins under a trend and a least share, against a search of every set of cuts."""

import itertools
import math
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy
from support import cuts, trained

from streambin import Rule
from streambin.methods import _grid

SHAPES = {"up": ["u"], "down": ["d"], "peak": ["u", "d", "ud"], "valley": ["u", "d", "du"]}
SHAPES |= {"monotonic": ["u", "d"], "auto": ["u", "d", "ud", "du"]}


def shape(rates):
    steps = ["u" if b > a else "d" if b < a else "=" for a, b in itertools.pairwise(rates)]
    return "".join(step for step, _ in itertools.groupby(steps))


def worth(counts, starts, trend, min_share):
    """Return the log-likelihood less the costs, or minus infinity if the bins break a rule."""
    bins, prior = np.add.reduceat(counts, [0, *starts]), counts[:, 1].sum() / counts.sum()
    sizes = bins.sum(axis=1)
    raw, smoothed = bins[:, 1] / sizes, (bins[:, 1] + prior) / (sizes + 1)
    if starts and (sizes.min() < min_share * sizes.sum() - 1e-9 or shape(raw) not in SHAPES[trend]):
        return -math.inf
    if np.sign(np.diff(raw)).tolist() != np.sign(np.diff(smoothed)).tolist():
        return -math.inf
    return (
        xlogy(bins, bins / sizes[:, None]).sum()
        - 0.5 * len(bins)
        - 4 * (trend == "auto" and len(shape(raw)) == 2)
    )


tables = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)).filter(any), min_size=2, max_size=9)


@settings(max_examples=400 if os.environ.get("CI") else 120)
@given(
    tables, st.sampled_from(list(SHAPES)), st.sampled_from([0, 0.05, 0.2, 0.5]), st.sampled_from([2, 3, 16])
)
def test_no_other_cuts_are_better(table, trend, min_share, max_bins):
    counts, n = np.array([(1, 1), *table], dtype=float), len(table) + 1
    rule = Rule(trend=trend, min_share=min_share, max_bins=max_bins)
    found = cuts(np.arange(n).repeat(2), [0, 1] * n, counts.ravel(), rules=[rule])
    every = (
        list(starts) for k in range(min(max_bins, n)) for starts in itertools.combinations(range(1, n), k)
    )
    best = max(worth(counts, starts, trend, min_share) for starts in every)
    assert len(found) < max_bins
    assert worth(counts, [math.ceil(cut) for cut in found], trend, min_share) == pytest.approx(best)


@settings(max_examples=100 if os.environ.get("CI") else 40)
@given(st.lists(st.integers(-3, 3), min_size=2, max_size=8), st.sampled_from([2, 3, 16]))
def test_variance_leaves_the_least_squared_error_for_its_number_of_bins(levels, max_bins):
    x = np.arange(len(levels)).repeat(200)
    y = np.repeat(levels, 200) + np.random.default_rng(0).normal(size=len(x))

    def error(points):
        place = np.searchsorted(points, x)
        return sum(((y[place == b] - y[place == b].mean()) ** 2).sum() for b in set(place))

    found = cuts(x, y, method="variance", max_bins=max_bins)
    others = itertools.combinations(np.arange(len(levels) - 1) + 0.5, len(found))
    assert error(found) == pytest.approx(min(map(error, others)))
    if max_bins == 16:
        assert set(found) >= {j + 0.5 for j in range(len(levels) - 1) if levels[j] != levels[j + 1]}


@pytest.mark.parametrize("n", [300, pytest.param(20_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("noise", ["normal", "lognormal", "standard_cauchy"])
def test_variance_keeps_one_bin_of_noise(noise, n):
    rng = np.random.default_rng(0)
    found = [cuts(rng.random(n), getattr(rng, noise)(size=n), method="variance") for _ in range(10)]
    assert found == [[]] * 10


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-12, 0), (1e40, -1e45)])
def test_variance_does_not_depend_on_the_targets_units(scale, shift):
    rng = np.random.default_rng(0)
    x = rng.integers(40, size=3000)
    y = (x > 9) * 1.0 - (x > 29) * 3 + rng.normal(size=3000)
    d = trained(x, y * scale + shift, method="variance", output="mean")
    assert d.cut_points["x"] == (9.5, 29.5)
    assert (d.transform_one({"x": 35})["x"] - shift) / scale == pytest.approx(y[x > 29].mean(), abs=1e-5)


def test_a_constant_target_gives_one_bin():
    assert cuts(range(500), [0.1] * 500, method="variance") == []


def test_a_trend_holds_for_a_numeric_target():
    x = np.arange(3000) % 50
    d = trained(x, np.sin(x / 8), method="variance", rules=[Rule(trend="down", min_share=0.1)])
    assert shape([b.mean_target for b in d.bins("x")]) == "d"
    assert min(b.weight for b in d.bins("x")) >= 300


def test_the_rules_choose_among_another_methods_cuts():
    rng = np.random.default_rng(0)
    x = rng.integers(60, size=2000)
    y = rng.random(2000) < abs(x - 20) / 40
    plain = cuts(x, y, method="quantile", max_bins=6)
    d = trained(x, y, rules=[Rule(trend="up"), Rule("x", method="quantile", max_bins=6)])
    assert 1 < len(d.cut_points["x"]) < len(plain)
    assert set(d.cut_points["x"]) < set(plain)
    assert shape([b.class_counts[True] / b.weight for b in d.bins("x")]) == "u"


def test_a_least_share_needs_no_labels():
    d = trained(np.arange(1000) % 50, method="uniform", rules=[Rule(min_share=0.2)])
    assert 3 <= len(d.bins("x")) <= 5
    assert min(b.weight for b in d.bins("x")) >= 200
    with pytest.raises(ValueError, match="whether a model needs labels"):
        d.method = "camna"


@pytest.mark.parametrize(
    ("step", "scale", "expected"), [(5, 1, 40), (0.1, 0.01, 0.4), (0.25, 0.01, 0.5), ("auto", 1.1, 42)]
)
def test_rounded_cuts(step, scale, expected):
    x = np.arange(1200) % 60
    assert cuts(x * scale, x > 38 + 9 * (step == 0.25), rules=[Rule(round_to=step, max_bins=2)]) == [expected]


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(allow_nan=False, allow_infinity=False))
def test_the_shortest_decimal_separates_the_same_values(a, b):
    low, high = sorted([a, b])
    if low < high:
        cut = _grid.shortest(low, high)
        digits = next(n for n in range(17) if float(f"{cut:.{n}e}") == cut)
        assert low <= cut < high
        assert not any(low <= float(f"{x:.{n}e}") < high for x in (low, high, cut) for n in range(digits))


def test_many_centroids_are_searched_in_bounded_cells():
    x = np.random.default_rng(0).random(3000)
    assert cuts(x, x > 0.3, n_centroids=4096, rules=[Rule(trend="up", max_bins=2)]) == [
        pytest.approx(0.3, abs=0.005)
    ]
