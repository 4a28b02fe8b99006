"""A few wild numeric targets hide no cut."""

import os

import numpy as np
import pytest
from support import cuts, miss, trained

from streambin import Rule

WILD = {
    "first": {0: 999999999},
    "last": {-5: -999999999},
    "mixed": {0: 1e9, 700: -1e6, 1500: 1e4, 2800: 1e12, 2950: 5e8},
    "many": dict.fromkeys(range(5, 3000, 150), 1e9),
}


def step(seed, wild, levels=None):
    rng = np.random.default_rng(seed)
    x = rng.integers(levels, size=3000) / (levels - 1) if levels else rng.random(3000)
    y = 2 * (x > 0.4) + rng.normal(size=3000)
    y[list(wild)] = list(wild.values())
    return x, y


@pytest.mark.parametrize("halflife", [None, 100, 1000])
@pytest.mark.parametrize("wild", WILD)
def test_the_cut_is_found(wild, halflife):
    for seed in range(3 if os.environ.get("CI") else 1):
        found = cuts(*step(seed, WILD[wild]), method="variance", halflife=halflife)
        assert miss(found, 0.4) < 0.06
        assert len(found) <= 3


@pytest.mark.parametrize(("levels", "expected"), [(2, 0.5), (5, 0.375)])
@pytest.mark.parametrize("wild", ["first", "last"])
def test_the_cut_is_found_among_few_values(wild, levels, expected):
    for seed in range(6):
        assert expected in cuts(*step(seed, WILD[wild], levels), method="variance")


def test_rules_still_hold():
    x, y = step(0, WILD["mixed"])
    (cut,) = cuts(x, y, method="variance", rules=[Rule(min_share=0.45, max_bins=2)])
    assert 0.44 < cut < 0.5


@pytest.mark.parametrize("wild", WILD)
def test_they_make_no_cut_in_noise(wild):
    x, y = step(0, WILD[wild])
    assert cuts(np.random.default_rng(1).permutation(x), y, method="variance") == []


@pytest.mark.parametrize("usual", [0.0, 1.0])
def test_huge_targets_that_make_a_pattern_are_a_signal(usual):
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    claimed = (x > 0.9) & (rng.random(5000) < 0.2)
    y = np.where(claimed, 1e6 * rng.lognormal(0, 0.3, 5000), usual * rng.normal(size=5000))
    assert miss(cuts(x, y, method="variance"), 0.9) < 0.03


@pytest.mark.parametrize("wild", ["first", "last", "mixed"])
def test_they_hide_no_group_of_categories(wild):
    x, y = step(0, WILD[wild], levels=21)
    model = trained((20 * x).round().astype(int), y, method="variance", rules=[Rule(categorical=True)])
    spoilt = set((20 * x[list(WILD[wild])]).round())
    groups = [set(one.values) - spoilt for one in model.bins("x")]
    assert list(filter(None, groups)) == [set(range(9)) - spoilt, set(range(9, 21)) - spoilt]
