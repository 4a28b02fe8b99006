"""More blocks of statistics, settings by feature, and bins that are not intervals."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import OUTPUTS, as_batch, small_settings, streams

from streambin import Discretizer, Rule
from streambin.core import learning, merging, outputs
from streambin.core.blocks import CLASSES, TARGET, WEIGHT, Block
from streambin.core.state import State
from streambin.core.views import View
from streambin.estimators import frame_learning, frames
from streambin.estimators.discretizer import view_of
from streambin.snapshots import packing

RECENT = Block("recent", by_class=True, halflife=7.0), Block("recent weight", labelled=False, halflife=7.0)
SPECIAL = {"rules": [Rule("u", method="uniform", max_bins=9, special=[-1, 3])]}


def settings_of(arguments, **more):
    return dataclasses.replace(view_of(Discretizer(**arguments)).settings, **more)


def learned(settings, stream, state=None):
    state = state or State(settings)
    for row in stream:
        learning.learn_row(state, *row)
    return state


def numeric(stream):
    return [(x, {"a": -2.5, "b": 0.0, 3: 4.0, None: None}[y], w) for x, y, w in stream]


def sums(state, name):
    """Return a feature's present statistics, added over its bins and over its centroids."""
    f, width = state.slots[name], state.bins.width
    in_bins = np.asarray(state.bins.counts)[f, state.bins.rows(f), :width]
    in_centroids = np.asarray(state.centroids.counts)[f, : state.centroids.size[f], :width]
    return in_bins.sum(axis=0) / state.scales(), in_centroids.sum(axis=0) / state.scales()


@given(small_settings, streams.filter(bool), st.sampled_from([(CLASSES, *RECENT), (TARGET,), (CLASSES,)]))
def test_rows_batches_and_restores_agree(arguments, stream, blocks):
    arguments["method"] = "variance" if TARGET in blocks else arguments["method"]
    settings = settings_of(arguments | SPECIAL, blocks=(WEIGHT, *blocks))
    stream = numeric(stream) if TARGET in blocks else stream
    expected, batched = packing.pack(learned(settings, stream)), State(settings)
    frame_learning.learn(batched, *frames.weighted_rows(*as_batch(stream)))
    restored = packing.unpack(settings, packing.pack(learned(settings, stream[:30])))
    assert packing.pack(batched) == packing.pack(learned(settings, stream[30:], restored)) == expected


@given(small_settings, streams, streams)
def test_a_numeric_target_adds_up_through_joins_and_merges(arguments, first, second):
    settings = settings_of(arguments | {"halflife": None}, blocks=(WEIGHT, TARGET))
    first, second = ([(x, y, min(w, 3.0)) for x, y, w in numeric(part) if w] for part in (first, second))
    state = learned(settings, first)
    merging.merge(state, learned(settings, second))
    for name in state.slots:
        for found, rows in zip(
            sums(state, name),
            (first + second, [r for r in first + second if math.isfinite(r[0][name])]),
            strict=True,
        ):
            expected = [
                sum(w * (y - state.layout.origin) ** power for _, y, w in rows if y is not None)
                for power in range(3)
            ]
            assert found.tolist() == pytest.approx([sum(w for _, _, w in rows), *expected], abs=1e-9)


@given(small_settings, streams, streams)
def test_a_block_forgets_at_its_own_halflife(arguments, first, second):
    settings = settings_of(arguments | {"halflife": None}, blocks=(WEIGHT, CLASSES, *RECENT))
    parts = [[row for row in part if row[2]] for part in (first, second)]
    state = learned(settings, parts[0])
    merging.merge(state, learned(settings, parts[1]))
    rows = [(y, w, w * 0.5 ** (age / 7)) for part in parts for age, (_, y, w) in enumerate(reversed(part))]
    expected = [sum(row[k] for row in rows) for k in (1, 2)]
    expected += [sum(row[k] for row in rows if row[0] == label) for label in state.classes for k in (1, 2)]
    for name in state.slots:
        assert sums(state, name)[0].tolist() == pytest.approx(expected, rel=1e-9, abs=1e-140)


def test_each_feature_follows_its_own_settings():
    settings = settings_of({"max_bins": 3, "method": "quantile"} | SPECIAL)
    view = View(learned(settings, [({"u": n % 10 * 10, "v": n % 10 * 10}, None, 1) for n in range(200)]))
    assert view.cut_points("u") == [10, 20, 30, 40, 50, 60, 70, 80]
    assert len(view.cut_points("v")) == 2


def test_a_special_value_has_its_own_bin_and_moves_no_centroid():
    stream = [({"u": x}, x == 3, 1) for x in (0, 3, 3, -1, None, 10, math.inf)]
    view = View(learned(settings_of({} | SPECIAL), stream))
    assert [c.mean for c in view.centroids("u")] == [0, 10]
    assert [(b.id, b.interval, b.weight, b.class_counts[True]) for b in view.bins("u")] == [
        (0, "(-inf, inf)", 3, 0),
        (-1, "missing", 1, 0),
        (-2, "-1.0", 1, 0),
        (-3, "3.0", 2, 2),
    ]
    assert view.posterior({"u": 3.0}, 1.0, None)[True] > 0.5 > view.posterior({"u": 2.0}, 1.0, None)[True]


@given(streams.filter(bool), st.sampled_from(OUTPUTS), st.integers(0, 80))
def test_frames_and_rows_give_special_values_the_same_output(stream, output, n):
    stream = [(x, y == "a", w) for x, y, w in stream] + [({"u": 3.0, 7: 3.0}, True, 1.0)]
    state = learned(settings_of({"output": output} | SPECIAL), stream[:n])
    many = frames.transform(View(state), as_batch(stream)[0]).to_dict("records")
    for row, (x, _, _) in zip(many, stream, strict=True):
        row = {key: value for key, value in row.items() if value or output != "onehot"}
        np.testing.assert_equal(row, outputs.transform_row(state, x))
