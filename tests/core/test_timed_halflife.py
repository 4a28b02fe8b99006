"""Forgetting by the rows' own time."""

import datetime
import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import as_batch, fed, miss, small_settings, streams

import streambin
from streambin import Discretizer, NaiveBayes, RecordError
from streambin.core import times

DAY, START = 86_400.0, 1_700_000_000.0
WEEK = datetime.timedelta(days=7)


def at(days, d=None):
    d = d or Discretizer(halflife=WEEK, time="ts")
    for n, day in enumerate(days):
        d.learn_one({"x": float(n % 10), "ts": START + day * DAY}, n % 10 > 4)
    return d


def weight(d):
    return math.fsum(b.weight for b in d.bins("x"))


def faded(days, now):
    return math.fsum(0.5 ** ((now - day) / 7) for day in days)


@given(st.lists(st.floats(0, 27), min_size=1, max_size=5), st.lists(st.floats(0, 1), max_size=60))
def test_a_row_counts_by_its_age_in_whatever_order_it_comes(first, later):
    days = first + [share * max(first) for share in later]  # Later on, one row alone cannot leap ahead.
    assert weight(at(days)) == pytest.approx(faded(days, max(days)), rel=1e-6)


def test_every_way_to_write_a_time_gives_the_same_model():
    moments = pd.date_range("2024-03-01", periods=200, freq="5h")
    x, y = np.arange(200.0) % 10, np.arange(200) % 10 > 4
    ways = [
        pd.DataFrame({"x": x, "ts": written})
        for written in (
            moments,
            moments.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            moments.strftime("%Y-%m-%dT%H:%M:%SZ"),
            moments.strftime("%Y-%m-%d %H:%M"),
            [moment.timestamp() for moment in moments],
            [int(moment.timestamp()) for moment in moments],
        )
    ]
    results = set()
    for frame in [*ways, pl.from_pandas(ways[0])]:
        d = Discretizer(halflife="7d", time="ts")
        d.learn_many(frame, y)
        assert list(d.cut_points) == ["x"]
        assert list(d.transform_many(frame)["ts"]) == list(frame["ts"])
        results.add(d.to_bytes())
    for frame in ways:
        rows = zip(frame.to_dict("records"), y.tolist(), itertools.repeat(1.0))
        results.add(fed(Discretizer(halflife=WEEK, time="ts"), rows).to_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("absurd", [-1e9, -19_675, 30_000, 1e12, 1e300])
@pytest.mark.parametrize("place", [0, 1, 150])
def test_one_absurd_time_wipes_nothing(absurd, place):
    days = [n / 10 for n in range(300)]
    d = at([*days[:place], absurd, *days[place:]])
    assert weight(d) == pytest.approx(faded(days, days[-1]), rel=0.02)
    assert streambin.from_bytes(d.to_bytes()).to_bytes() == d.to_bytes()


def test_a_gap_of_years_forgets_the_past_and_does_not_overflow():
    d = Discretizer(halflife="1s", time="ts")
    for year, boundary in enumerate([0.2, 0.8, 0.5]):
        x = np.random.default_rng(year).random(2000)
        d.learn_many(
            pd.DataFrame({"x": x, "ts": START + year * 3650 * DAY + np.arange(2000) / 2000}), x > boundary
        )
        assert max(abs(cut - boundary) for cut in d.cut_points["x"]) < 0.03
        # The first rows after a gap bear it out, and go with the past.
        assert weight(d) == pytest.approx(2000 / (2 * math.log(2)), rel=0.08 if year else 0.01)


def test_the_cuts_follow_a_moved_boundary_at_any_pace_of_rows():
    x = np.random.default_rng(0).random(22_000)
    late = np.arange(22_000) >= 20_000
    days = np.cumsum(np.where(late, 0.05, 0.0005))
    d = Discretizer(halflife=WEEK, time="ts")
    d.learn_many(pd.DataFrame({"x": x, "ts": START + days * DAY}), x > np.where(late, 0.7, 0.3))
    assert miss(d.cut_points["x"], 0.7) < 0.03 < miss(d.cut_points["x"], 0.3)


@pytest.mark.parametrize("order", [1, -1])
def test_shards_merge_at_the_later_ones_time(order):
    shards = [[n / 10 for n in range(100)], [n / 5 for n in range(150)]]
    d, other = map(at, shards[::order])
    d.merge(other)
    assert weight(d) == pytest.approx(faded(shards[0] + shards[1], 29.8))
    assert weight(at([40] * 20, d)) == pytest.approx(faded(shards[0] + shards[1] + [40] * 20, 40))


def test_naive_bayes_fades_categories_by_time_and_takes_the_time_for_none():
    model = NaiveBayes(Discretizer(halflife="1d", time="ts"))
    for n in range(1000):
        model.learn_one({"city": "ab"[n % 2], "ts": "2024-01-01"}, n % 2)
    for n in range(40):
        model.learn_one({"city": "ab"[n % 2], "ts": f"2024-01-{2 + n // 2:02}"}, 1 - n % 2)
    assert model.predict_one({"city": "a"}) == 1
    assert model.predict_proba_one({"city": "a", "ts": "2024-01-01"}) == model.predict_proba_one(
        {"city": "a"}
    )


@given(small_settings, streams.filter(bool), st.data())
def test_rows_batches_and_restores_give_the_same_bytes_at_any_times(settings, stream, data):
    moments = st.one_of(st.floats(0, 20), st.sampled_from([math.nan, 1e9, -1e300, 1e300]))
    stream = [(x | {"ts": data.draw(moments)}, y, w) for x, y, w in stream]
    settings |= {"halflife": "2s", "time": "ts"}
    batched, restored = Discretizer(**settings), Discretizer(**settings)
    batched.learn_many(*as_batch(stream))
    for part in stream[:9], stream[9:]:
        restored = streambin.from_bytes(fed(restored, part).to_bytes())
    assert batched.to_bytes() == restored.to_bytes()


@pytest.mark.parametrize("row", [{"x": 1.0}, {"x": 1.0, "ts": "Tuesday"}, {"x": 1.0, "ts": math.inf}])
def test_a_row_with_no_readable_time_is_refused_and_changes_nothing(row):
    d = at(range(20))
    before = d.to_bytes()
    with pytest.raises(RecordError, match="'ts'"):
        d.learn_one(row, True)
    with pytest.raises(RecordError, match="'ts'"):
        d.learn_many(pd.DataFrame([row]), [True])
    assert d.to_bytes() == before


@pytest.mark.parametrize("per", [10**3, 10**6, 10**9])
def test_a_unix_time_may_count_parts_of_a_second(per):
    rows = pd.DataFrame({"x": [float(n % 10) for n in range(20)]})
    rows["ts"] = [int(START + n * DAY) * per for n in range(20)]
    d = Discretizer(halflife=WEEK, time="ts")
    d.learn_many(rows, rows["x"] > 4)
    assert d.to_bytes() == at(range(20)).to_bytes()


def test_months_are_not_taken_for_minutes():
    with pytest.raises(ValueError, match="halflife"):
        Discretizer(halflife="6M", time="ts")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"halflife": WEEK}, "needs the field"),
        ({"halflife": "soon"}, "such as '7d'"),
        ({"halflife": -WEEK, "time": "ts"}, "halflife"),
        ({"time": "ts", "features": ["ts"]}, "cannot be a feature"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Discretizer(**settings)


@given(st.integers(1, 10**9))
def test_a_length_of_time_is_read_as_it_is_written(seconds):
    length = datetime.timedelta(seconds=seconds)
    assert times.duration(times.worded(length)) == length


def test_the_table_gives_the_half_life_in_time():
    assert "half-life 7d" in str(at(range(20)).table())


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_halflife_may_be_numpys_length_of_time(unit):
    model = streambin.Discretizer(halflife=np.timedelta64(7, "D").astype(f"m8[{unit}]"), time="ts")
    assert model.to_bytes() == streambin.Discretizer(halflife=WEEK, time="ts").to_bytes()
