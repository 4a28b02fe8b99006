"""Published answers and independent oracles."""

import itertools
import os
import sys

import ckwrap
import numpy as np
import oracles
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from support import cuts, miss, trained

from streambin import Discretizer
from streambin.methods import CAIM, MDLP, ChiMerge, ClassicCAMNA, Entropy, KMeans

# McCaffrey, MSDN Magazine, August 2013.
HEIGHTS = [66, 66, 66, 67, 67, 67, 67, 68, 68, 69, 73, 73, 73, 74, 76, 78, 60, 61, 62, 62]


def test_heights_by_kmeans():
    d = trained(HEIGHTS, method=KMeans(distinct=True), output="ordinal")
    assert d.cut_points["x"] == pytest.approx([(61 + 67.5) / 2, (67.5 + 75.25) / 2])
    asked = pd.DataFrame({"x": [62, 62.5, 59.5, 66, 70, 73, 75.5, 80.5]})
    assert d.transform_many(asked)["x"].tolist() == [0, 0, 0, 1, 1, 2, 2, 2]


def test_heights_by_equal_width():
    assert cuts(HEIGHTS, method="uniform", max_bins=3) == [66, 72]


# From R's discretization package.
@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (MDLP(), "5.55 6.15 | 2.95 3.35 | 2.45 4.75 | 0.8 1.75"),
        (CAIM(), "5.55 6.25 | 2.95 3.05 | 2.45 4.75 | 0.8 1.75"),
        (
            ChiMerge(0.1),
            "4.85 4.95 5.45 5.75 6.25 7.05 | 2.45 2.85 2.95 3.35 | 2.45 4.75 5.15 | 0.8 1.35 1.75",
        ),
        (ChiMerge(), "5.45 5.75 7.05 | 2.95 3.35 | 2.45 4.75 5.15 | 0.8 1.75"),
    ],
)
def test_iris(method, expected):
    X, y = load_iris(return_X_y=True)
    for column, points in zip(X.T, expected.split("|"), strict=True):
        assert cuts(column, y, method=method) == pytest.approx(list(map(float, points.split())))


def generated(seed):
    rng = np.random.default_rng(seed)
    grid = np.sort(rng.normal(size=rng.integers(20, 45)))
    places = np.r_[np.arange(len(grid)), rng.integers(len(grid), size=rng.integers(60))]
    y = (places + rng.integers(14, size=len(places))) // 7 % rng.integers(2, 5)
    return grid[places].tolist(), y.tolist(), int(rng.integers(2, 9))


@pytest.mark.parametrize("seed", range(25 if os.environ.get("CI") else 12))
@pytest.mark.parametrize("method", ["uniform", "chimerge", "entropy", "mdlp", "caim", "camna-classic"])
def test_against_brute_force(method, seed):
    x, y, max_bins = generated(seed)
    expected = getattr(oracles, method.replace("-", "_"))(list(zip(x, y, strict=True)), max_bins)
    assert cuts(x, y, method=method, max_bins=max_bins) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(25))
def test_quantiles_against_brute_force(seed):
    x, y, max_bins = generated(seed)
    assert max(map(x.count, x)) < len(x) / max_bins
    expected = oracles.quantile(list(zip(x, y, strict=True)), max_bins)
    assert cuts(x, method="quantile", max_bins=max_bins) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(25))
def test_kmeans_against_an_optimal_solver(seed):
    x, _, k = generated(seed)
    centers = ckwrap.ckmeans(np.array(x), k).centers
    assert cuts(x, method=KMeans(k)) == pytest.approx([(a + b) / 2 for a, b in itertools.pairwise(centers)])


def test_kmeans_takes_the_root_of_the_distinct_values_and_at_most_all_of_them():
    assert len(cuts(np.arange(24).repeat(3), method="kmeans")) == 3
    assert cuts([1, 2, 4], method=KMeans(9)) == [1.5, 3]


def test_a_tie_goes_to_the_lower_cut():
    assert cuts([0, 1, 2], method=KMeans(2)) == [0.75]
    for method in ("entropy", "caim", "quantile"):
        assert cuts([0, 1, 2], [0, 1, 0], method=method, max_bins=2) == [0.5]


def test_a_heavy_value_gets_a_quantile_bin_of_its_own():
    x = [*range(30), *[30] * 900, *range(31, 61)]
    assert [b.weight for b in trained(x, method="quantile", max_bins=7).bins("x")] == [10] * 3 + [900] + [
        10
    ] * 3


def test_a_value_under_a_fair_share_of_the_bins_left_is_not_heavy():
    # Two bins are left for a weight of 10, so a fair share is 5.
    d = trained(range(8), None, [100, 4, *[1] * 6], method="quantile", max_bins=3)
    assert [b.weight for b in d.bins("x")] == [100, 5, 5]


def test_the_sides_of_a_heavy_value_share_the_bins_so_that_the_heaviest_is_least():
    # Three bins below and one above would leave one of 18.
    d = trained(range(49), None, [*[1] * 30, 900, *[1] * 18], method="quantile", max_bins=5)
    assert [b.weight for b in d.bins("x")] == [15, 15, 900, 9, 9]


def test_uniform_reaches_the_greatest_float():
    top = sys.float_info.max
    assert cuts([0, top / 2, top], method="uniform", max_bins=3) == [top / 3, top / 3 * 2]


def test_uniform_leaves_no_bin_empty_when_a_value_lies_on_a_step():
    # The steps are 1, 2 and 3, and a value on a cut point is in the bin below.
    assert cuts([0, 1, 4], method="uniform", max_bins=4) == [1]


def test_classic_camna_starts_again_with_fewer_clusters():
    x, y = [0, 1, 10, 11, 20, 21, 22], [0, 1, 1, 1, 0, 0, 0]
    assert cuts(x, y, method=ClassicCAMNA(k=7), max_bins=3) == [0.5, 15.5]
    # Three intervals are too many, so it clusters into 3 - 1, with majorities 1 and 0.
    assert cuts(x, y, method=ClassicCAMNA(k=7, k_step=1), max_bins=2) == [15.5]


def test_entropy_stops_at_its_threshold():
    x, y = [0, 0, 1, 1], [0, 0, 1, 1]
    assert cuts(x, y, method=Entropy(0.99)) == [0.5]
    assert cuts(x, y, method=Entropy(1)) == [0.5]
    assert cuts(x, y, method=Entropy(1.01)) == []


@pytest.mark.long
def test_mdlp_decides_every_small_table_of_two_values_as_its_definition_does():
    for table in itertools.product(range(1, 6), range(4), range(4), range(1, 6)):
        rows = [cell for cell, n in zip(np.ndindex(2, 2), table, strict=True) for _ in range(n)]
        assert cuts(*map(list, zip(*rows, strict=True)), method="mdlp") == oracles.mdlp(rows, 16), table


@pytest.mark.parametrize("seed", range(5))
def test_camna_keeps_a_cut_where_only_a_rare_class_changes(seed):
    rng = np.random.default_rng(seed)
    x = rng.random(50_000)
    y = rng.random(50_000) < np.where(x < 0.8, 0.01, 0.1)
    assert miss(cuts(x, y), 0.8) < 0.03
    assert cuts(x, y, method="camna-classic") == []


def test_camna_leaves_pure_noise_in_one_bin():
    trials = [np.random.default_rng(seed).random((2, 50_000)) for seed in range(20)]
    assert sum(not cuts(x, y < 0.5) for x, y in trials) >= 16


@pytest.mark.parametrize("label", [None, "only"])
def test_camna_gives_kmeans_bins_until_it_has_two_classes(label):
    x = np.random.default_rng(0).normal(size=2000)
    assert cuts(x, [label] * 2000) == cuts(x, method="kmeans") != []


def test_camna_without_labels_tells_two_values_apart():
    assert cuts([0, 1], method="camna") == [0.5]


@pytest.mark.parametrize(
    "make", [lambda: KMeans(0), lambda: ChiMerge(1), lambda: Entropy(-1), lambda: ClassicCAMNA(k_step=0)]
)
def test_bad_method_settings_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        Discretizer(make())
