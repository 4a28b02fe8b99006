"""The quick paths give what the plain ones do."""

import math
import os

import numpy as np
import pandas as pd
import pytest

from streambin import Discretizer, Rule
from streambin.methods import CAMNA, Centroids, EqualFrequency
from streambin.methods._intervals import entropy_of_two, intervals_of
from streambin.methods.at_quantiles import AtQuantiles


class ThroughArrays(CAMNA):
    """A subclass does not inherit the short cut."""


@pytest.mark.parametrize("seed", range(0, 24, 1 if os.environ.get("CI") else 5))
def test_the_default_method_cuts_alike_from_the_table_and_from_arrays(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2 + seed % 3, size=1500)
    X = pd.DataFrame({"a": rng.lognormal(y), "b": rng.poisson(2 + y), "noise": rng.random(len(y))})
    X = X.mask(rng.random(X.shape) < 0.05)
    labels, w = [None if rng.random() < 0.1 else int(label) for label in y], rng.exponential(size=len(y))
    settings = {
        "n_centroids": [5, 64, 100][seed // 8],
        "max_bins": 3 + seed,
        "halflife": [None, 200][seed % 2],
    }
    quick, plain = Discretizer(**settings), Discretizer(ThroughArrays(), **settings)
    for start in range(0, len(y), 100):
        rows = slice(start, start + 100)
        for model in (quick, plain):
            model.learn_many(X[rows], labels[rows], w[rows])
        assert quick.cut_points == plain.cut_points
    assert quick.cut_points["a"]
    assert quick.transform_many(X).equals(plain.transform_many(X))


def untidy(seed):
    """Return a frame with ties, a heavy value, gaps and infinities, its weights, and settings for it."""
    rng, n = np.random.default_rng(seed), 600
    X = pd.DataFrame({"a": rng.lognormal(size=n), "b": rng.poisson(4, n), "c": rng.random(n).clip(0.3, 0.9)})
    X = X.mask(rng.random(X.shape) < 0.05).mask(rng.random(X.shape) < 0.02, math.inf)
    w = rng.exponential(size=n) if seed % 2 else np.ones(n)
    return X, w, {"n_centroids": [24, 64, 100][seed % 3], "halflife": [None, 100][seed // 2 % 2]}


@pytest.mark.parametrize("seed", range(0, 12, 1 if os.environ.get("CI") else 3))
@pytest.mark.parametrize(
    ("method", "short_cut", "rule"),
    [
        (EqualFrequency, "_cutter", None),
        (AtQuantiles, "_cut_in_place", Rule(quantiles=[0.001, 0.2, 0.25, 0.95])),
        (AtQuantiles, "_cut_in_place", Rule(quantiles=[0.01, 0.1, 0.999], names=list("abcd"))),
    ],
)
def test_quantiles_are_alike_from_the_table_and_from_arrays(method, short_cut, rule, seed, monkeypatch):
    X, w, settings = untidy(seed)

    def history():
        d = Discretizer("quantile", max_bins=3 + seed, output="ordinal", rules=rule and [rule], **settings)
        for start in range(0, len(X), 50):
            d.learn_many(X[start : start + 50], w=w[start : start + 50])
            yield d.cut_points

    quick = list(history())
    monkeypatch.delattr(method, short_cut)
    assert list(history()) == quick
    assert all(quick[-1].values())


def test_the_series_for_entropy_is_as_exact_as_logarithms():
    for a, b in np.random.default_rng(0).lognormal(3, 2, size=(5000, 2)).tolist():
        exact = a * math.log1p(b / a) + b * math.log1p(a / b)
        assert math.isclose(entropy_of_two(a, b), exact, rel_tol=1e-11)
    assert entropy_of_two(0.0, 3.0) == entropy_of_two(0.0, 0.0) == 0


@pytest.mark.parametrize("kind", ["whole", "fractions", "rare", "pure", "uneven", "huge", "tiny"])
def test_a_cut_moves_to_the_best_split_from_wherever_it_starts(kind):
    rng = np.random.default_rng(0)
    for _ in range(150):
        n = int(rng.integers(2, 40))
        rates = 1 / (1 + np.exp(rng.normal() + rng.normal(scale=2) * np.linspace(-1, 1, n)))
        events = rng.binomial(size := int(rng.integers(1, 30)), rates > 0.5 if kind == "pure" else rates)
        counts = np.column_stack([size - events, events]) * {
            "fractions": rng.random((n, 2)),
            "rare": [1, 10 ** -rng.uniform(1, 14)],
            "uneven": 10 ** rng.uniform(-14, 0, (n, 1)),
            "huge": 1e140,
            "tiny": 1e-140,
        }.get(kind, 1.0)
        intervals = intervals_of(Centroids(np.arange(float(n)), counts.sum(axis=1), counts, 0.0, float(n)))
        start = int(rng.integers(n // 2))
        best = intervals.best_split(start, n)[0]
        assert {intervals.moved_cut(start, cut, n) for cut in range(start + 1, n)} == {best}


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i4", "i8", "u8"])
def test_whole_number_labels_are_read_alike_from_an_array_and_row_by_row(dtype):
    rng = np.random.default_rng(0)
    packed = np.zeros(900, dtype=[("pad", "i1"), ("y", dtype)])  # its labels are strided and unaligned
    packed["y"] = rng.choice([-2, -1, 0, 1, 254, 255, 256, 2**63 - 1], size=len(packed))
    packed["y"][-1] = 7  # a class that comes after many rows of known ones
    X = pd.DataFrame({"a": rng.random(len(packed))})
    batch, rows = Discretizer(), Discretizer()
    batch.learn_many(X, packed["y"])
    for x, y in zip(X.to_dict("records"), packed["y"].tolist(), strict=True):
        rows.learn_one(x, y)
    assert batch.to_bytes() == rows.to_bytes()
