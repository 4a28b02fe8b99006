"""When features are refreshed, against the rule in docs/reference/methods.md."""

import math

import pytest

from streambin import Discretizer


class Counting:
    supervised = False
    calls = 0

    def cut_points(self, centroids, max_bins):
        self.calls += 1
        return []


def refreshes_by_row(row, n, **settings):
    method, counts = Counting(), []
    d = Discretizer(method, **settings)
    for _ in range(n):
        method.calls = 0
        d.learn_one(row)
        counts.append(method.calls)
    return counts


@pytest.mark.parametrize("halflife", [None, 20, 300])
def test_a_refresh_comes_when_the_new_values_reach_a_twentieth_of_those_held(halflife):
    most_held, expected = (halflife or math.inf) / math.log(2), [8]
    while expected[-1] < 1000:
        expected.append(expected[-1] + max(8, min(expected[-1], most_held) // 20))
    counts = refreshes_by_row({"x": 1.0}, int(expected[-1]), halflife=halflife)
    assert [row for row, count in enumerate(counts, 1) if count] == expected


def test_a_row_of_very_many_features_refreshes_a_64th_of_them():
    counts = refreshes_by_row(dict.fromkeys(range(2000), 1.0), 10, n_centroids=2)
    assert counts == [0] * 7 + [math.ceil(2000 / 64)] * 3
