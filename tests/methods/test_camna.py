"""The default method against a plain version of its rule.

The method takes its critical values from the Wilson-Hilferty approximation. So it must agree always with
the plain rule on that approximation, and with the rule on exact quantiles wherever no decision is close.
"""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_camna import camna, exact, wilson_hilferty
from support import cuts

from streambin.methods import CAMNA, Centroids

CLASSES = range(2, 7)
QUICK_CLASSES = [n if n in (2, 3) else pytest.param(n, marks=pytest.mark.long) for n in CLASSES]


def case(seed, n_classes):
    """Return values, counts and `max_bins`. The mix of classes drifts by about what a test can just tell."""
    rng = np.random.default_rng([seed, n_classes])
    size, rows = rng.integers(2, 13), rng.choice([3, 10, 40, 300, 5000])
    steps = rng.normal(size=(size, n_classes)) * (rng.random((size, 1)) < 0.6) * 4 / rows**0.5
    mix = np.exp(steps.cumsum(axis=0))
    absent = rng.random((rng.integers(1, 4), n_classes)) < 0.25
    mix[absent[np.arange(size) * len(absent) // size]] = 1e-300
    table = rng.multinomial(rng.integers(1, 2 * rows, size), mix / mix.sum(axis=1, keepdims=True)) * 1.0
    if rng.random() < 0.3:
        table *= rng.uniform(0.2, 2, table.shape)  # as weights and a half-life leave them
    table[1:][rng.random(size - 1) < 0.1] = 0  # values seen without a label
    return rng.integers(1, 9, size).cumsum() / 4, table, int(rng.choice([2, 4, 16, 16]))


def by_the_method(values, table, max_bins):
    centroids = Centroids(values, table.sum(axis=1) + 1, table, values[0], values[-1])
    return list(CAMNA().cut_points(centroids, max_bins))


def error(level, dof):
    return abs(wilson_hilferty(level, dof) / exact(level, dof) - 1)


@pytest.mark.parametrize("n_classes", QUICK_CLASSES)
def test_it_is_the_plain_rule(n_classes):
    found = []
    for seed in range(150):
        found.append(by_the_method(*case(seed, n_classes)))
        assert found[-1] == camna(*case(seed, n_classes), wilson_hilferty), seed
    assert {0, 1, 2, 3, 4} <= set(map(len, found))


@pytest.mark.parametrize("n_classes", QUICK_CLASSES)
def test_it_is_the_rule_on_exact_quantiles_unless_a_decision_is_close(n_classes):
    clear = 0
    for seed in range(150):
        if (expected := camna(*case(seed, n_classes), exact, doubt=error)) is not None:
            assert by_the_method(*case(seed, n_classes)) == expected, seed
            clear += 1
    assert clear > 0.9 * 150


@pytest.mark.parametrize(("least_level", "bound"), [(1e-3, 0.035), (1e-6, 0.16), (1e-9, 0.27)])
def test_the_approximation_is_near_the_exact_quantile(least_level, bound):
    assert (
        max(error(level, dof) for level in np.geomspace(least_level, 0.1, 30) for dof in range(1, 6)) < bound
    )


@settings(max_examples=150 if os.environ.get("CI") else 40)
@given(st.data(), st.sampled_from(CLASSES), st.integers(2, 8))
def test_a_discretizer_gives_the_plain_rule_on_its_rows(data, n_classes, max_bins):
    row = st.tuples(st.integers(0, 9), st.integers(0, n_classes - 1), st.sampled_from([1, 1, 2, 5, 30]))
    rows = data.draw(
        st.lists(row, min_size=4, max_size=40).filter(lambda rows: len({r[1] for r in rows}) > 1)
    )
    x, y, w = map(list, zip(*rows, strict=True))
    classes, table = list(dict.fromkeys(y)), np.zeros((10, n_classes))
    np.add.at(table, (x, [classes.index(label) for label in y]), w)
    assert cuts(x, y, w, max_bins=max_bins) == camna(np.arange(10.0), table, max_bins, wilson_hilferty)
