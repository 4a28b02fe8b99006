"""The dates that people write, as the time of a job, of a model and of a start."""

import datetime
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streambin
from streambin import Discretizer, RecordError, StreambinError
from streambin.connectors import start_at

START = datetime.datetime(2024, 1, 1)
DAYS = [START + datetime.timedelta(days=n) for n in range(45)]
CLEAR = ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%y"]
CLEAR += ["%B %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S UTC", "%c"]
BY_COLUMN = ["%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M", "%d-%m-%Y %H:%M"]
FLAGS = ["--time", "ts", "--halflife", "7d", "--state", "state"]


def rows(stamps):
    return [{"ts": stamp, "x": 0.5} for stamp in stamps]


def model():
    return Discretizer(time="ts", halflife="7d")


def one_by_one(stamps):
    bins = model()
    for row in rows(stamps):
        bins.learn_one(row)
    return bins.to_bytes()


def as_frame(stamps):
    bins = model()
    bins.learn_many(pd.DataFrame(rows(stamps)))
    return bins.to_bytes()


def as_queue(stamps, **more):
    return streambin.run(rows(stamps), discretizer=model(), **more).model.to_bytes()


def saved(stamps, name="in.csv"):
    frame = pd.DataFrame(rows(stamps))
    if name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, index=False)
    return name


def written(pattern, days=DAYS):
    return [day.strftime(pattern) for day in days]


def excel(days):
    return [(day - datetime.datetime(1899, 12, 30)) / datetime.timedelta(days=1) for day in days]


@pytest.mark.parametrize("pattern", CLEAR + BY_COLUMN)
def test_a_file_and_a_frame_forget_as_with_datetimes(command, pattern):
    stamps = written(pattern)
    command("run", saved(stamps), *FLAGS)
    assert streambin.load("state").to_bytes() == as_frame(stamps) == one_by_one(DAYS)
    if pattern in CLEAR:
        assert one_by_one(stamps) == as_queue(stamps) == one_by_one(DAYS)


@pytest.mark.parametrize("kind", [int, float])
def test_a_number_may_spell_a_date(command, kind):
    stamps = list(map(kind, written("%Y%m%d")))
    command("run", saved(stamps, "in.parquet"), *FLAGS)
    assert streambin.load("state").to_bytes() == one_by_one(DAYS)
    assert one_by_one(stamps) == as_frame(stamps) == as_queue(stamps) == one_by_one(DAYS)


def test_dates_of_1970_stay_dates():
    days = [datetime.datetime(1969, 12, 20) + datetime.timedelta(days=n) for n in range(300)]
    assert one_by_one(map(int, written("%Y%m%d", days))) == one_by_one(days)


@pytest.mark.parametrize(
    "text",
    [
        "Wed, 31 Jan 2024 09:05:00 -0500",
        "Wed, 31 Jan 2024 09:05:00 EST",
        "Wed Jan 31 2024 15:05:00 GMT+0100 (CET)",
        "2024-01-31 15:05:00 +0100 CET",
        "Jan 31, 2024 2:05 PM",
        "14:05 31/01/2024",
        "2024/1/31 14:05",
        "31.1.2024 14.05",
    ],
)
def test_a_start_as_people_write_it(text):
    assert start_at.start(text).time == datetime.datetime(2024, 1, 31, 14, 5, tzinfo=datetime.UTC).timestamp()


@pytest.mark.parametrize("text", ["Jan 31 14:05", "Jan 2024", "14:05", "1 2 3", "31 Jan 2024 14:05 IST"])
def test_no_part_of_a_time_is_made_up(text):
    with pytest.raises(RecordError, match="the time 'ts'"):
        one_by_one([text])


@pytest.mark.parametrize(
    ("stamps", "cause", "form"),
    [
        (written("%d/%m/%Y", DAYS[:12]), "which number is the day", "day-first"),
        (written("%m/%d/%Y", DAYS[:12]), "which number is the day", "month-first"),
        (written("%d/%m/%y"), "which number is the day", "day-first"),
        (excel(DAYS), "Excel's days or elapsed seconds", "excel"),
        (written("%Y%m%d%H"), "digits of a date or a Unix time", "%Y%m%d%H"),
    ],
    ids=range(5),
)
def test_a_file_in_doubt_stops_and_names_the_way_out(command, folder, stamps, cause, form):
    result = command("run", saved(stamps), *FLAGS, "--rejects", "bad.jsonl", status=1)
    assert cause in result.err
    assert f"--time-format {form}" in result.err
    assert not result.out
    command("run", "in.csv", *FLAGS, "--time-format", form)
    assert streambin.load("state").to_bytes() == one_by_one(DAYS[: len(stamps)])


@pytest.mark.parametrize("stamp", ["01/02/2024", 45322, 45322.5, 2024, 202401, 20240231])
def test_a_model_refuses_a_time_in_doubt(stamp):
    for learn in one_by_one, as_frame:
        with pytest.raises(RecordError, match="give a datetime"):
            learn([stamp])
    with pytest.raises(StreambinError, match="write it as 2026-01-31"):
        start_at.start(str(stamp))


@given(st.sampled_from([2024, 45322, 202401, 20240131, 20240231]), st.integers(1, 5000))
def test_seconds_from_0_pass_through_the_numbers_in_doubt(number, step):
    stamps = [0, 1, 2, *(number + n * step for n in range(-3, 4))]
    expected = one_by_one([datetime.timedelta(seconds=stamp) for stamp in stamps])
    assert as_queue(stamps) == expected
    climbing = [*range(0, number, 7 * 86_400 + 1), number, number + step]
    expected = one_by_one([datetime.timedelta(seconds=stamp) for stamp in climbing])
    assert one_by_one(climbing) == as_frame(climbing) == expected


def test_seconds_that_start_among_them_need_the_flag_once(command):
    stamps = [45_000 + 60 * n for n in range(40)]
    command("run", saved(stamps[:20]), *FLAGS, "--time-format", "seconds")
    command("run", saved(stamps[20:], "more.csv"), *FLAGS)
    assert streambin.load("state").to_bytes() == one_by_one([datetime.timedelta(seconds=n) for n in stamps])


@pytest.mark.long
def test_compare_reads_times_as_a_run_does(command):
    labelled = [{"ts": 45_000 + n, "x": n % 7, "y": n % 2} for n in range(40)]
    pd.DataFrame(labelled).to_csv("y.csv", index=False)
    command("compare", "y.csv", "--target", "y", *FLAGS[:4], "--time-format", "seconds", "--methods", "camna")


def test_a_file_is_read_ahead_for_its_order_and_the_next_file_follows_it(command):
    days = [START + datetime.timedelta(minutes=n) for n in range(1100)] + DAYS[1:40]
    stamps = written("%d/%m/%Y %H:%M", days)
    command("run", saved(stamps[:-9]), *FLAGS)
    command("run", saved(stamps[-9:], "more.csv"), *FLAGS)
    assert streambin.load("state").to_bytes() == one_by_one(days)


def test_a_queue_keeps_the_order_that_its_rows_have_shown(folder):
    stamps = written("%d/%m/%Y", DAYS[21:])
    as_queue(stamps[:10], state="state")
    assert as_queue(stamps[10:], state="state") == one_by_one(DAYS[21:])
    # One row is not enough to go by.
    with pytest.raises(StreambinError, match="which number is the day"):
        as_queue(["01/31/2024", "01/02/2024"])


@pytest.mark.parametrize(
    ("pattern", "odd"),
    [("%d/%m/%Y", "01/31/2024"), ("%Y%m%d", "20240231"), ("%Y%m%d", "0"), ("%Y-%m-%d", "2024")],
)
def test_a_column_is_never_read_in_two_ways(command, folder, pattern, odd):
    command("run", saved([odd, *written(pattern)]), *FLAGS, "--rejects", "bad.jsonl")
    [letter] = map(json.loads, (folder / "bad.jsonl").read_text().splitlines())
    assert odd in letter["reason"]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y", "%Y%m%d"])
def test_a_file_starts_at_a_date(command, pattern):
    out = command("run", saved(written(pattern)), *FLAGS, "--start-at", "20240203").out
    assert [line.split(",")[0] for line in out.splitlines()[1:]] == written(pattern, DAYS[33:])


@pytest.mark.parametrize("form", ["dd/mm/yyyy", "%d/%m", "%Y%Y", "%Y-%Q"])
def test_a_form_that_reads_nothing_is_refused(command, form):
    assert "a pattern with a year" in command("run", saved(DAYS), *FLAGS, "--time-format", form, status=2).err
