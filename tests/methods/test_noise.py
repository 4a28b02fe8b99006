"""The default method leaves noise whole, and still finds weak signals."""

import numpy as np
import pytest

from streambin import Discretizer


def share_cut(X, y):
    model = Discretizer()
    model.learn_many(X, y)
    return np.mean([len(cuts) > 0 for cuts in model.cut_points.values()])


@pytest.mark.parametrize(
    "rows", [pytest.param(100, marks=pytest.mark.long), 500, pytest.param(5000, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [1 / 3] * 3, [0.1] * 10], ids=str)
def test_under_a_tenth_of_noise_features_are_cut(shares, rows):
    rng = np.random.default_rng(0)
    found = [share_cut(rng.random((rows, 100)), rng.choice(len(shares), rows, p=shares)) for _ in range(5)]
    assert np.mean(found) < 0.1


@pytest.mark.parametrize(
    "rate",
    [
        pytest.param(lambda x: np.where(x > 0.5, 0.6, 0.4), id="step"),
        pytest.param(lambda x: 0.3 + 0.4 * x, id="slope"),
        pytest.param(lambda x: np.where(abs(x - 0.5) < 0.1, 0.7, 0.4), id="band"),
        pytest.param(lambda x: np.where(x * 8 % 2 > 1, 0.7, 0.3), id="stripes"),
    ],
)
def test_a_weak_signal_is_mostly_found_in_500_rows(rate):
    rng, found = np.random.default_rng(0), []
    for _ in range(50):
        x = rng.random(500)
        found.append(share_cut(x[:, None], rng.random(500) < rate(x)))
    assert np.mean(found) > 0.8
