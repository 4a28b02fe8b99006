"""A run's time field, for a wait and for a half-life."""

import datetime
import itertools
import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streambin
from streambin import Discretizer, cli
from streambin.formats import codec
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Destination, Feed
from streambin.pipeline.journal import Journal
from streambin.schema.options import FieldOptions

START = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
ROWS = [
    {"ts": START + datetime.timedelta(hours=n), "x": n % 10 + n / 64, "label": n % 10 > 4} for n in range(120)
]
SPELLINGS = {
    "iso.csv": lambda at: at.isoformat(),
    "spaced.csv": lambda at: f"{at:%Y-%m-%d %H:%M}",
    "epoch.csv": lambda at: int(at.timestamp()),
    "zone.jsonl": lambda at: at.astimezone(datetime.timezone(datetime.timedelta(hours=2))).isoformat(),
    "epoch.jsonl": lambda at: at.timestamp(),
    "milliseconds.jsonl": lambda at: 1000 * int(at.timestamp()),
}


def library(kind=lambda bins: bins):
    model = kind(Discretizer(time="ts", halflife="1d"))
    for row in ROWS:
        model.learn_one({"ts": row["ts"], "x": row["x"]}, row["label"])
    return model.to_bytes()


def waited(stamps, wait="2h", **more):
    rows = [{"id": n, "ts": stamp, "x": 1.5} for n, stamp in enumerate(stamps)]
    return streambin.run(
        rows, discretizer=Discretizer(time="ts"), key="id", target="y", wait=wait, **more
    ).labels


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_half_life_goes_by_a_files_times_which_pass_through(tmp_path, name):
    rows, source, out = (
        [row | {"ts": SPELLINGS[name](row["ts"])} for row in ROWS],
        tmp_path / name,
        tmp_path / "o.jsonl",
    )
    lines = ["ts,x,label", *(",".join(map(str, row.values())) for row in rows)]
    source.write_text("\n".join(lines if name.endswith("csv") else map(json.dumps, rows)) + "\n")
    flags = ["--time", "ts", "--halflife", "1d", "--target", "label", "--state", str(tmp_path / "s")]
    assert cli.main(["run", str(source), "--to", str(out), *flags]) == 0
    assert streambin.load(tmp_path / "s").to_bytes() == library()
    assert [str(json.loads(line)["ts"]) for line in out.read_text().splitlines()] == [
        str(row["ts"]) for row in rows
    ]


def test_a_decimal_comma_in_a_time(tmp_path):
    (source := tmp_path / "in.csv").write_text("id;ts;x\n1;10,5;1,5\n2;20,4;2,5\n3;20,6;2,5\n")
    result = streambin.run(source, discretizer=Discretizer(time="TS"), key="id", target="y", wait="10s")
    assert (result.labels.waiting, result.labels.never) == (2, 1)


@pytest.mark.parametrize("model", [None, "naive-bayes", "scorecard"])
def test_msgpack_timestamps_and_the_journal(model):
    kind = {None: lambda bins: bins, "naive-bayes": streambin.NaiveBayes, "scorecard": streambin.Scorecard}[
        model
    ]
    feed, checkpoint = (
        Feed(FieldOptions(target="label")),
        Checkpoint(kind(Discretizer(time="ts", halflife="1d"))),
    )
    feed.open(checkpoint.model, None, checkpoint)
    for n, row in enumerate(ROWS):
        if n == 100:
            log = Journal(checkpoint.to_bytes(), feed.pipeline, checkpoint.notes())
        body = msgpack.packb(row, datetime=True)
        feed.take(codec.decode(body, str(n), codec.Envelope("redis", "json", None)), Destination())
    assert streambin.from_bytes(bytes(log.extend(checkpoint.notes()))).to_bytes() == library(kind)


@pytest.mark.parametrize("bad", [{"ts": "yesterday"}, {"ts": True}, {"ts": [1]}, {"ts": 1e999}, {"TS ": 1}])
@pytest.mark.parametrize("more", [{}, {"key": "id", "wait": "1h"}])
def test_a_bad_time_is_a_reject(bad, more):
    letters, model = [], Discretizer(time="ts", halflife=None if more else "1d")
    rows = [{"id": "a", "ts": 0, "x": 1}, {"id": "b", "x": 2} | bad, {"id": "c", "ts": None, "x": 3}]
    assert streambin.run(rows, discretizer=model, target="y", rejects=letters.append, **more).rows == 2
    assert "the time 'ts'" in str(letters)


def test_a_frozen_run_needs_no_time():
    model = streambin.from_bytes(library())
    assert streambin.run([{"x": 1}, {"x": 2, "ts": "?!"}], discretizer=model, frozen=True).rows == 2


def overdue(stamps):
    return sum(stamps[-1] - stamp > 7200 for stamp in stamps)


@given(st.lists(st.integers(600, 3000), min_size=1, max_size=40))
def test_a_row_waits_until_the_time_is_a_whole_wait_later(steps):
    stamps = list(itertools.accumulate(steps, initial=1.7e9))
    assert waited(stamps).never == overdue(stamps)


@given(st.lists(st.sampled_from([0, 1, 60, 3000, 7201, 10**6]), min_size=1, max_size=80))
def test_no_gap_ends_a_wait_early(steps):
    stamps = list(itertools.accumulate(steps, initial=1.7e9))
    assert waited(stamps).never <= overdue(stamps)


@pytest.mark.parametrize("stray", [0, 4e9, 1.7e12])
@pytest.mark.parametrize("place", [0, 50])
def test_a_stray_time_neither_ends_the_waits_nor_stops_them(stray, place):
    stamps = [1.7e9 + 60 * n for n in range(200)]
    stamps[place] = stray
    assert abs(waited(stamps).waiting - 121) <= 3


def test_a_long_pause_ends_the_waits_before_it():
    assert waited([*range(50), *range(10**6, 10**6 + 10)]).waiting == 10


def test_a_wait_and_a_start_go_by_milliseconds_too(tmp_path):
    rows = [{"id": n, "x": 0.5, "ts": 1000 * int(row["ts"].timestamp())} for n, row in enumerate(ROWS)]
    (source := tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    job = {"key": "id", "target": "label", "wait": "5h", "start_at": "2024-03-05"}
    result = streambin.run(source, time="ts", **job)
    assert (result.rows, result.labels.waiting) == (24, 6)


def test_the_argument_sets_the_time_of_a_model_or_of_a_jobs_file(tmp_path):
    (job := tmp_path / "job.toml").write_text('halflife = "1d"\ntime = "other"')
    assert streambin.run(ROWS, target="label", time="ts", config=job).model.time == "ts"
    assert (
        streambin.run(ROWS, target="label", time="ts", model=streambin.Scorecard()).discretizer.time == "ts"
    )
    assert streambin.run(ROWS, discretizer=Discretizer(time="ts"), config=job).model.time == "ts"
    with pytest.raises(ValueError, match="contradicts the model"):
        streambin.run(ROWS, time="other", discretizer=Discretizer(time="ts"))


def test_a_half_life_may_be_repeated_without_its_time(tmp_path):
    (source := tmp_path / "in.jsonl").write_text('{"ts": 1, "x": 1}\n')
    command = ["run", str(source), "--state", str(tmp_path / "state.bin"), "--halflife", "7d"]
    assert [cli.main(command + more) for more in ([], ["--time", "ts"], [], ["--halflife", "1d"])] == [
        1,
        0,
        0,
        1,
    ]


def test_a_state_without_a_time_takes_one(tmp_path):
    state, rows = tmp_path / "state", [{"ts": 60 * n, "x": n % 10, "y": n % 10 > 4} for n in range(50)]
    streambin.run(rows, target="y", state=state)
    assert waited([0, 9000, 9001, 9002], state=state).never == 1
    assert streambin.load(state).cut_points == {"x": (4.5,)}


def test_a_path_names_the_time():
    rows = [{"meta": {"id": n, "at": f"2024-01-0{n}"}, "x": 1} for n in (1, 2, 5)]
    given = {"key": "meta.id", "target": "y", "wait": datetime.timedelta(days=3), "nested": True}
    result = streambin.run(rows, discretizer=Discretizer(time="meta.at"), **given)
    assert (result.labels.never, list(result.model.cut_points)) == (1, ["x"])


@pytest.mark.parametrize("halflife", ["7d", "1 week", datetime.timedelta(days=7), "Auto"])
def test_a_half_life_agrees_with_its_own_state_however_it_is_written(tmp_path, halflife):
    for _ in range(2):
        d = streambin.Discretizer(halflife=halflife, time="ts")
        result = streambin.run(ROWS, discretizer=d, target="label", state=tmp_path / "state.bin")
    assert result.model.n_rows == 2 * len(ROWS)
