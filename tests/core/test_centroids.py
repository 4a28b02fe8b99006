"""How values move, make and join centroids, against the rule that `CentroidTable` states."""

import itertools

import numpy as np
import pandas as pd
import pytest
from support import trained


def plain(x, w, n_centroids, halflife, held=()):
    """Return the (mean, weight) of each centroid, by the rule on plain lists. No centroid may fade away."""
    decay = 0.5 ** (1 / halflife) if halflife else 1
    for value, weight in zip(x, w, strict=True):
        held = [(mean, decay * old) for mean, old in held]
        if len(held) == n_centroids:
            means, weights = zip(*held, strict=True)
            cap = 2.5 / n_centroids * (sum(weights) + weight)
            j = min(range(n_centroids), key=lambda j: abs(means[j] - value))
            inside = 2 * means[0] - means[1] <= value <= 2 * means[-1] - means[-2]
            if inside and weights[j] + weight <= cap:
                held[j] = pooled(held[j], (value, weight))
                continue
            pairs = [(a[1] + b[1], b[0] - a[0], j) for j, (a, b) in enumerate(itertools.pairwise(held))]
            *_, j = min([(both * gap, j) for both, gap, j in pairs if both <= cap] or pairs)
            held[j : j + 2] = [pooled(*held[j : j + 2])]
        held = sorted([*held, (value, weight)])
    return np.array(held)


def pooled(a, b):
    weight = a[1] + b[1]
    return (a[0] * a[1] + b[0] * b[1]) / weight, weight


def held_by(d):
    return np.array([(c.mean, c.weight) for c in d.centroids("x")])


def generated(seed, n):
    """Return values with a long tail on each side, and weights."""
    rng = np.random.default_rng(seed)
    return rng.standard_t(2, n), rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("halflife", [None, 30])
@pytest.mark.parametrize("n_centroids", [2, 5, 16])
def test_centroids_follow_the_plain_rule(n_centroids, halflife, seed):
    x, w = generated(seed, 400)
    d = trained(x, None, w, n_centroids=n_centroids, halflife=halflife)
    assert held_by(d) == pytest.approx(plain(x, w, n_centroids, halflife))


@pytest.mark.parametrize("rows", [(20, 200), (200, 20)])
def test_a_merged_model_carries_on_by_the_plain_rule(rows):
    d, other = (trained(generated(n, n)[0], n_centroids=16, halflife=30) for n in rows)
    d.merge(other)
    x, w = generated(0, 100)
    expected = plain(x, w, 16, 30, held_by(d))
    d.learn_many(pd.DataFrame({"x": x}), None, w)
    assert held_by(d) == pytest.approx(expected)


def test_a_value_on_a_cut_point_moves_the_centroid_of_the_bin_that_it_falls_in():
    d = trained([0.0, 2.0], method="quantile", n_centroids=2, output="ordinal")
    assert (d.cut_points, d.transform_one({"x": 1.0})) == ({"x": (1.0,)}, {"x": 0})
    d.learn_one({"x": 1.0})
    assert held_by(d).tolist() == [[0.5, 2], [2, 1]]


@pytest.mark.parametrize("outlier", [-100.0, 100.0])
@pytest.mark.parametrize(("share", "kept"), [(1.1 * 2**-24, True), (0.9 * 2**-24, False)])
def test_a_faded_centroid_and_its_extreme_go_after_eight_halflives(outlier, share, kept):
    x, others = [outlier, 0, 1, 0, 1, 0, 1, 0], sum(0.5**age for age in range(7))
    d = trained(x, None, [share * others * 2**7] + [1] * 7, method="uniform", max_bins=2, halflife=1)
    left = sorted([0, 1] + [outlier] * kept)
    assert [c.mean for c in d.centroids("x")] == left
    assert d.cut_points["x"] == ((left[0] + left[-1]) / 2,)
