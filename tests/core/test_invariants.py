"""What holds for every method and every stream."""

import copy
import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import OUTPUTS, as_batch, fed, small_settings, streams, values

import streambin
from streambin import Discretizer


@given(small_settings, streams, st.lists(st.integers(0, 80), max_size=4))
def test_rows_batches_and_restores_give_the_same_bytes(settings, stream, breaks):
    expected = fed(Discretizer(**settings), stream).to_bytes()
    batched = restored = None
    for start, stop in itertools.pairwise([0, *sorted(breaks), 80]):
        batched = batched or Discretizer(**settings)
        restored = streambin.from_bytes(
            fed(restored or Discretizer(**settings), stream[start:stop]).to_bytes()
        )
        if stream[start:stop]:
            batched.learn_many(*as_batch(stream[start:stop]))
    assert batched.to_bytes() == expected
    assert restored.to_bytes() == expected


@given(small_settings, streams)
def test_the_order_of_a_rows_keys_does_not_matter(settings, stream):
    flipped = [(dict(reversed(x.items())), y, w) for x, y, w in stream]
    assert fed(Discretizer(**settings), flipped).to_bytes() == fed(Discretizer(**settings), stream).to_bytes()


def assert_conserved(d, shards):
    rows = []
    for shard in shards:
        counted = [row for row in shard if row[2]]
        for age, (x, y, w) in enumerate(reversed(counted)):
            rows.append((x, y, w * 0.5 ** min(age / d.halflife, 64 * age) if d.halflife else w))
    for name in d.cut_points:
        finite = [(y, w) for x, y, w in rows if math.isfinite(x[name])]
        missing = [(y, w) for x, y, w in rows if math.isnan(x[name])]
        present = [(y, w) for x, y, w in rows if not math.isnan(x[name])]
        for parts, expected in (
            (d.centroids(name), finite),
            (d.bins(name), present),
            ([d.missing_bin(name)], missing),
        ):
            close = {"rel": 1e-9, "abs": 1e-140}
            assert sum(p.weight for p in parts) == pytest.approx(sum(w for _, w in expected), **close)
            for label in d.classes:
                total = sum(w for y, w in expected if y == label)
                assert sum(p.class_counts[label] for p in parts) == pytest.approx(total, **close)


@given(small_settings, streams)
def test_learning_conserves_weight_and_class_counts(settings, stream):
    assert_conserved(fed(Discretizer(**settings), stream), [stream])


@given(small_settings, streams, streams)
def test_merging_conserves_weight_and_class_counts(settings, first, second):
    d, other = fed(Discretizer(**settings), first), fed(Discretizer(**settings), second)
    before = other.to_bytes()
    d.merge(other)
    assert_conserved(streambin.from_bytes(d.to_bytes()), [first, second])
    assert other.to_bytes() == before


@given(small_settings, streams, values)
def test_bins_are_ordered_half_open_and_agree_with_the_output(settings, stream, value):
    d = fed(Discretizer(**settings), stream)
    before = d.to_bytes()
    for name, cuts in d.cut_points.items():
        bins, means = d.bins(name), [c.mean for c in d.centroids(name)]
        assert all(map(math.isfinite, [*cuts, *means, *(b.centroid for b in bins)]))
        assert list(cuts) == sorted(set(cuts))
        assert means == sorted(set(means))
        assert len(means) <= d.n_centroids
        assert len({b.id for b in bins}) == len(cuts) + 1 <= d.max_bins
        assert [(b.low, b.high) for b in bins] == list(itertools.pairwise([-math.inf, *cuts, math.inf]))
        for x in (value, *cuts, *(math.nextafter(cut, math.inf) for cut in cuts)):
            expected = -1 if math.isnan(x) else next(b.id for b in bins if x <= b.high)
            assert d.transform_one({name: x}) == {name: expected}
    assert d.to_bytes() == before


@given(small_settings, streams.filter(bool), st.sampled_from(OUTPUTS))
def test_frames_are_transformed_as_their_rows_are(settings, stream, output):
    stream = [(x, y == "a", w) for x, y, w in stream]
    d = fed(Discretizer(output=output, **settings), stream)
    many = d.transform_many(as_batch(stream)[0]).to_dict("records")
    for row, (x, _, _) in zip(many, stream, strict=True):
        row = {key: value for key, value in row.items() if value or output != "onehot"}
        np.testing.assert_equal(row, d.transform_one(x))


@given(small_settings, streams)
def test_copies_are_equal_and_share_nothing(settings, stream):
    d = fed(Discretizer(**settings), stream)
    before = d.to_bytes()
    for twin in (copy.deepcopy(d), pickle.loads(pickle.dumps(d)), d.clone(include_attributes=True)):
        assert twin.to_bytes() == before
        twin.learn_one({"u": 1.0, "new": 2.0}, "c")
        assert d.to_bytes() == before


@given(streams, st.sampled_from(["camna", "quantile", "uniform", "caim"]))
def test_a_bin_keeps_the_id_of_the_old_bin_it_overlaps_most(stream, method):
    d = fed(Discretizer(method, max_bins=5, refresh_every=1000), stream[:40])
    d.refresh()
    fed(d, stream[40:])
    old = {name: d.bins(name) for name in d.cut_points}
    d.refresh()
    for name, old_bins in old.items():
        overlap = {}
        for c in d.centroids(name):
            pair = tuple(next(b.id for b in bins if c.mean <= b.high) for bins in (old_bins, d.bins(name)))
            overlap[pair] = overlap.get(pair, 0) + c.weight
        for (was, now), weight in overlap.items():
            if all(w < weight for (a, b), w in overlap.items() if (a == was) != (b == now)):
                assert now == was
