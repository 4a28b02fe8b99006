"""The default method's bins, with the wide ones cut again."""

import numpy as np
import pytest

from streambin import Discretizer, Rule
from streambin.estimators.discretizer import view_of
from streambin.methods import FineCAMNA


class ThroughArrays(FineCAMNA):
    """A subclass does not inherit the short cut."""


def cuts(method, x, y, **settings):
    model = Discretizer(method, **settings)
    model.learn_many(x[:, None], y)
    model.refresh()
    return model.cut_points[0]


@pytest.mark.parametrize("seed", range(20))
def test_it_keeps_every_cut_of_camna_and_the_limit_on_bins(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2 + seed % 3, size=20 + 5 * seed**2)
    x, most = rng.lognormal(y / 2).round(seed % 4), 2 + seed
    fine = cuts("camna-fine", x, y, max_bins=most)
    assert set(cuts("camna", x, y, max_bins=most)) <= set(fine)
    assert len(fine) < most
    assert fine == cuts(ThroughArrays(), x, y, max_bins=most)


@pytest.mark.parametrize(("values", "parts"), [(15, 1), (16, 2), (100, 5), (400, 10), (2000, 10)])
def test_noise_is_cut_into_more_equal_parts_as_rows_come(values, parts):
    x, y = np.arange(values).repeat(2), np.tile([0, 1], values)
    expected = np.quantile(x, np.arange(1, parts) / parts)
    assert cuts("camna-fine", x, y, n_centroids=2048) == pytest.approx(tuple(expected), abs=0.5)


def test_a_young_feature_waits_for_a_fifth_more_values_or_256():
    model, found, expected = Discretizer("camna-fine"), [], [8]
    while (n := expected[-1]) < 6000:
        expected.append(n + max(8, n // 20, min(n // 5, 256)))
    for row in range(1, expected[-1] + 1):
        model.learn_one({"x": row % 2}, row % 2)
        found += [row] * (view_of(model).refreshes - len(found))
    assert found == expected


def test_a_trend_gives_the_bins_of_camna():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    y, ruled = rng.random(2000) < x, {"event": True, "rules": [Rule(trend="up")]}
    assert cuts("camna-fine", x, y, **ruled) == cuts("camna", x, y, **ruled)
