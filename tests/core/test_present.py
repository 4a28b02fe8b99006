"""A half-life in time among wrong clocks and real gaps, against the sum of each row's faded weight."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin import Discretizer

HALFLIFE, HOUR, DAY = 1200, 3600, 86_400
ROW = np.arange(9000)
STEADY = 1.7e9 + ROW  # a row a second
RNG = np.random.default_rng(0)
LOT = RNG.random(len(ROW))


def learned(stamps, model=None):
    model = model or Discretizer(halflife="20m", time="ts")
    model.learn_many(pd.DataFrame({"x": np.zeros(len(stamps)), "ts": stamps}))
    return model


def weight(model):
    return math.fsum(one.weight for one in model.bins("x"))


def faded(stamps):
    return math.fsum(0.5 ** ((stamps.max() - stamps) / HALFLIFE))


def between(start, stop):
    return (start <= ROW) & (stop > ROW)


HONEST = {
    "steady": STEADY,
    "at random": 1.7e9 + np.cumsum(RNG.exponential(1, len(ROW))),
    "sparse": 1.7e9 + np.cumsum(RNG.exponential(200, len(ROW))),
    "one a day": 1.7e9 + DAY * ROW,
    "a pause": STEADY + HOUR * (ROW > 8000),
    "times in batches": 1.7e9 + ROW // 500 * 600,
    "slowing down": 1.7e9 + np.cumsum(np.where(ROW < 8000, 0.01, 100)),
    "delayed on the way": STEADY - RNG.exponential(60, len(ROW)),
    "newest first": STEADY[::-1],
    "sorted by label": np.concatenate([STEADY[LOT > 0.4], STEADY[LOT <= 0.4]]),
}


@pytest.mark.parametrize("stamps", HONEST.values(), ids=HONEST)
def test_right_times_are_forgotten_exactly(stamps):
    assert weight(learned(stamps)) == pytest.approx(faded(stamps), rel=1e-6)


def test_a_shuffled_file_is_forgotten_by_its_times():
    assert weight(learned(RNG.permutation(STEADY))) == pytest.approx(faded(STEADY), rel=0.01)


ERRORS = {
    "one row 8 hours fast": 8 * HOUR * (ROW == 5000),
    "one row an hour fast": HOUR * (ROW == 5000),
    "a tenth a day fast": DAY * (LOT < 0.1),
    "a tenth a day fast, the first row too": DAY * (ROW % 10 == 0),
    "a tenth fast by anything": 10 * DAY * LOT * (LOT < 0.1) * (ROW > 1000),
    "a third an hour fast": HOUR * (LOT < 0.33) * (ROW > 1000),
    "half a day apart": DAY * (LOT < 0.5),
    "most a day slow": -DAY * (LOT < 0.7),
    "a fast burst": DAY * between(5000, 5150),
    "a long burst of a sender known to be fast": DAY * ((ROW % 50 == 49) | between(5200, 5800)),
}


@pytest.mark.parametrize("errors", ERRORS.values(), ids=ERRORS)
def test_wrong_clocks_never_cost_the_model_its_memory(errors):
    model, stamps = None, STEADY + errors
    for stop in range(1000, len(ROW) + 1, 1000):
        model = learned(stamps[stop - 1000 : stop], model)
        assert weight(model) == pytest.approx(faded(STEADY[:stop]), rel=0.08)


@pytest.mark.parametrize("gap", [12 * HOUR, 60 * HOUR])
@pytest.mark.parametrize("fast", [0, 0.1])
def test_a_night_or_a_weekend_is_forgotten_with_the_rows_that_bore_it_out(gap, fast):
    stamps = STEADY + gap * (ROW >= 5000)
    witnesses = faded(STEADY[:5000]) * (0.5 if fast else 0.125)
    model = learned(stamps + DAY * (fast > LOT))
    assert weight(model) == pytest.approx(faded(stamps[5000 + round(witnesses) :]), rel=0.02)


def test_forgetting_goes_on_after_the_clocks_are_corrected():
    model = Discretizer(halflife="20m", time="ts")
    model.learn_many(pd.DataFrame({"x": 0.0, "ts": STEADY + DAY * (ROW < 1000)}), ROW < 1000)
    counts = model.bins("x")[0].class_counts
    assert counts[True] < 0.02 * counts[False]
    assert weight(model) == pytest.approx(faded(STEADY), rel=0.02)


def test_clocks_that_take_turns_in_long_runs_do_not_wipe_the_model_each_time():
    slow = between(500, 3000) | between(3500, 8500)
    assert weight(learned(STEADY - DAY * slow)) > 0.9 * faded(STEADY)


RUNS = st.tuples(st.integers(1, 80), st.sampled_from([0, 0, 300, HOUR, DAY, -DAY, math.nan, 1e300]))


@settings(max_examples=20)
@given(st.lists(RUNS, min_size=1, max_size=12))
def test_a_restore_at_any_row_changes_nothing(runs):
    parts = np.split(
        np.concatenate([np.full(rows, 1.7e9 + error) for rows, error in runs]),
        np.cumsum([rows for rows, _ in runs])[:-1] - 1,
    )
    whole, restored, done = Discretizer(halflife="20m", time="ts"), None, 0
    for part in parts:
        stamps, done = part + 10 * np.arange(done, done + len(part)), done + len(part)
        learned(stamps, whole)
        restored = streambin.from_bytes(learned(stamps, restored).to_bytes())
    assert restored.to_bytes() == whole.to_bytes()


def test_merged_shards_are_as_hard_to_move_as_one_model():
    model = learned(STEADY[:8000:2])
    model.merge(learned(STEADY[1:8000:2]))
    learned((STEADY + DAY * between(8000, 8150))[8000:], model)
    assert weight(model) == pytest.approx(faded(STEADY), rel=0.01)
