"""Generated data and shortcuts that several test files use."""

import math

import msgpack
import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

import streambin
from streambin.snapshots import envelope

METHODS = [name for name in streambin.methods.BY_NAME if name not in ("variance", "camna-fine")]
UNSUPERVISED = ["uniform", "quantile", "kmeans"]
SUPERVISED = [method for method in METHODS if method not in UNSUPERVISED]
OUTPUTS = ["id", "ordinal", "onehot", "interval", "centroid", "centroid-filled", "woe"]

values = st.one_of(
    st.floats(-10, 10), st.integers(-5, 5).map(float), st.floats(), st.sampled_from([math.nan, -0.0, 1e308])
)
weights = st.sampled_from([1.0, 1.0, 1.0, 0.0, 0.25, 3.0, 1e-30, 1e30])
labels = st.sampled_from(["a", "b", 3, None])
streams = st.lists(st.tuples(st.fixed_dictionaries({"u": values, 7: values}), labels, weights), max_size=80)
small_settings = st.fixed_dictionaries(
    {
        "method": st.sampled_from(METHODS),
        "max_bins": st.integers(2, 6),
        "n_centroids": st.sampled_from([2, 3, 8, 11]),
        "refresh_every": st.sampled_from([None, 1, 5]),
        "halflife": st.sampled_from([None, None, 0.01, 2, 50]),
    }
)


def fed(model, stream):
    for x, y, w in stream:
        model.learn_one(x, y, w)
    return model


def memory_of(model):
    """Return the bytes that a model takes, as river measures any estimator."""
    return model._raw_memory_usage


def long(*values):
    """Mark one case of a parametrized test as long."""
    return pytest.param(*values, marks=pytest.mark.long)


def as_batch(stream):
    rows, y, w = zip(*stream, strict=True)
    return pd.DataFrame(rows), list(y), list(w)


def trained(x, y=None, w=None, **settings):
    """Return a refreshed discretizer of one feature, "x"."""
    d = streambin.Discretizer(**settings)
    d.learn_many(pd.DataFrame({"x": x}), y, w)
    d.refresh()
    return d


def cuts(x, y=None, w=None, **settings):
    return list(trained(x, y, w, **settings).cut_points["x"])


def miss(cut_points, target):
    return min((abs(cut - target) for cut in cut_points), default=math.inf)


def two_classes(n, features=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    return pd.DataFrame({f"x{i}": rng.normal(size=n) + y * (i % 3) for i in range(features)}), pd.Series(y)


def as_version_2(model, **changes):
    """Return a discretizer that forgets by rows as version 2 would have stored it, but for the `changes`."""
    body = envelope.unseal(model.to_bytes())
    del body["first_targets"], body["row_weights"], body["present"]
    numbers, unlabelled = body["clock"]
    clock = [numbers[:24] + np.array([math.nan, math.nan], "<f8").tobytes(), unlabelled, 0, 0]
    body |= {"origin": None, "even_smoothing": False, "clock": clock} | changes
    return msgpack.packb(msgpack.unpackb(envelope.seal(body)) | {"version": 2})
