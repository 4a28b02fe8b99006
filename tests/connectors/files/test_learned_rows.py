"""Rows that a state has learned are not learned again unasked, in whatever file they come back."""

import contextlib
import gzip
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streambin
from streambin.connectors import files
from streambin.connectors.files import row_hashes
from streambin.formats import lines
from streambin.formats.layout import Reading


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def varied(count, seed=0):
    rng = np.random.default_rng(seed)
    day = pd.to_datetime(rng.integers(19_000, 19_100, count), unit="D").strftime("%Y-%m-%d")
    numbers = {"x": rng.normal(size=count).round(4), "n": rng.integers(0, 50, count)}
    return pd.DataFrame(numbers | {"day": day, "y": rng.choice(["good", "bad"], count)})


def alike(count, seed=0):
    """There are 40 different rows, so any two files share them all."""
    rng = np.random.default_rng(seed)
    numbers = {"x": rng.integers(0, 5, count), "n": rng.integers(10, 14, count)}
    return pd.DataFrame(numbers | {"y": rng.choice(["good", "bad"], count)})


def save(frame, name):
    if name.endswith(".parquet"):
        frame.to_parquet(name, index=False)
    elif name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        frame.to_csv(name, index=False)
    return name


def run(name, **options):
    return streambin.run(name, "out.jsonl", target="y", state="state", **options).rows


def assert_refused(name, match="relearn=True", **options):
    before = [os.stat(one).st_size for one in ("out.jsonl", "state")], streambin.load("state").n_rows
    with pytest.raises(streambin.StreambinError, match=match):
        run(name, **options)
    assert (
        [os.stat(one).st_size for one in ("out.jsonl", "state")],
        streambin.load("state").n_rows,
    ) == before


def edited(frame, row):
    return frame.assign(n=frame.n.mask(frame.index == row, 99))


CHANGES = {
    "first row": lambda old, new: edited(old, 0),
    "last row": lambda old, new: edited(old, len(old) - 1),
    "header": lambda old, new: old.rename(columns={"x": "z"}),
    "deleted row": lambda old, new: old.drop(index=5),
    "inserted row": lambda old, new: pd.concat([old[:7], new[:1], old[7:]]),
    "new rows first": lambda old, new: pd.concat([new, old]),
    "sliding window": lambda old, new: pd.concat([old[-20:], new]),
    "cut short": lambda old, new: old[:20],
    "columns moved": lambda old, new: old.iloc[:, ::-1],
}


@pytest.mark.long
@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.parquet"])
@pytest.mark.parametrize("make", [varied, alike])
def test_a_changed_file_stops_the_run_and_a_new_export_does_not(name, make):
    old, new = make(300), make(200, seed=1)
    run(save(old, name))
    for change in CHANGES.values():
        assert_refused(save(change(old, new), name))
        assert_refused(save(change(old, new), f"other-{name}"))
    assert [run(save(make(200, seed), name)) for seed in range(1, 6)] == [200] * 5


@pytest.mark.parametrize("count", [2, 5, 20])
@pytest.mark.parametrize("make", [varied, alike])
def test_an_edit_of_a_short_file_stops_the_run(make, count):
    run(save(make(count), "in.csv"))
    assert_refused(save(edited(make(count), count // 2), "in.csv"))


def test_rows_are_known_in_another_order_format_or_type():
    old = varied(400)
    run(save(old, "in.parquet"))
    assert_refused(save(old.astype({"x": "float32", "n": str, "day": "datetime64[ms]"}), "in.parquet"))
    assert_refused(save(old.assign(day=pd.to_datetime(old.day).dt.strftime("%d/%m/%Y")), "resaved.csv"))
    assert_refused(save(old.sort_values("x"), "sorted.csv"))
    assert_refused(save(old.sample(frac=0.25, random_state=0), "thinned.jsonl"))


@pytest.mark.parametrize("copy", ["copy.csv", "copy.csv.gz"])
def test_a_copy_is_learned_only_when_asked_and_then_once(copy):
    run(save(varied(100)[:80], "in.csv"))
    assert_refused(save(varied(100), copy), "is a copy")
    assert [run(copy, relearn=True), run(copy, relearn=True), run(copy)] == [100, 0, 0]


def test_an_edit_is_seen_past_the_place_that_an_earlier_name_had_reached():
    rows = varied(200)
    run(save(rows[:100], "a.csv"))
    os.remove("a.csv")
    assert run(save(rows, "b.csv")) == 100
    assert_refused(save(edited(rows, 190), "b.csv"))


def test_a_folder_with_a_new_part_in_front_stops_the_run():
    os.mkdir("parts")
    save(varied(100), "parts/b.parquet")
    run("parts")
    shutil.copytree("parts", "copy")
    assert_refused("copy", "is a copy")
    assert run(save(varied(50, seed=1), "parts/a.parquet")) == 50
    assert_refused("parts")


def test_a_folder_that_gains_a_copy_of_a_part_stops_the_run():
    os.mkdir("parts")
    save(varied(100), "parts/a.parquet")
    run("parts")
    shutil.copy("parts/a.parquet", "parts/b.parquet")
    assert_refused("parts")


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_a_file_that_grows_by_the_rows_of_another_stops_the_run(name):
    first, second, third = (varied(50, seed) for seed in range(3))
    run(save(first, name))
    run(save(second, "second.csv"))
    assert_refused(save(pd.concat([first, second]), name), "learned from second.csv")
    assert run(save(pd.concat([first, third]), name)) == 50


def test_rows_too_alike_to_tell_stop_the_run():
    rows = pd.DataFrame({"x": [1, 2] * 100, "y": ["good", "bad"] * 100})
    run(save(rows, "in.csv"))
    assert_refused(save(rows[1:], "in.csv"), "too alike to tell")


DAYS = {
    "sales by store": lambda rng: {"store": [f"s{n}" for n in range(300)], "x": rng.poisson(1, 300)},
    "rare errors": lambda rng: {"x": (rng.random(500) < 0.01) * rng.integers(1, 4, 500)},
    "frequent errors": lambda rng: {"x": (rng.random(500) < 0.3) * rng.integers(1, 4, 500)},
    "on or off": lambda rng: {"x": rng.integers(0, 2, 500)},
}


@pytest.mark.parametrize("day", DAYS)
def test_daily_files_that_share_rows_by_chance_are_all_learned(day):
    rng = np.random.default_rng(0)
    days = [pd.DataFrame(DAYS[day](rng)) for _ in range(6)]
    for n, rows in enumerate(days):
        model = streambin.run(save(rows, f"{n}.csv"), state="state").model
    assert model.n_rows == sum(map(len, days))


def test_a_sorted_file_is_known_although_many_of_its_rows_repeat():
    rows = varied(1500).sample(600, replace=True, random_state=0)
    run(save(rows, "in.csv"))
    assert_refused(save(rows.sort_values("x"), "sorted.csv"))


def test_one_equal_row_does_not_stop_the_run():
    rows = varied(50)
    run(save(rows, "in.csv"))
    assert run(save(rows[7:8], "one.csv")) == 1


def test_timestamps_have_the_same_hashes_as_text_and_as_times():
    rows = varied(100).assign(day=pd.date_range("2024-01-01", periods=100, freq="7200250ms"))
    run(save(rows, "in.parquet"))
    assert_refused(save(rows.sort_values("x"), "sorted.csv"))


def test_a_followed_file_that_was_edited_stops_the_run():
    follow = {"follow": True, "stop_at_end": True}
    run(save(varied(100), "in.csv"), **follow)
    assert_refused(save(edited(varied(100), 50), "in.csv"), **follow)
    assert run(save(varied(100, seed=1), "in.csv"), **follow) == 100


def positions(name):
    """Return the position after each number of rows."""
    found, count = {}, 0
    with contextlib.closing(files.file_source(name, Reading())) as source:
        source.open(None)
        for batch in iter(source.read, None):
            count += len(batch)
            found |= {count - unused: source.position(unused) for unused in range(len(batch))}
    return found


def test_a_position_is_small_and_the_same_whatever_the_batches(monkeypatch):
    whole = positions(save(varied(150), "in.csv"))
    monkeypatch.setattr(lines, "READ_BYTES", 50)
    assert positions("in.csv") == whole
    for count, position in positions(save(varied(150), "in.parquet")).items():
        assert position[-1] == whole[count][-1]
        assert sum(map(len, position[-1][0])) <= 576


def test_a_position_with_no_sample_resumes_and_a_change_since_stops_the_run():
    released = positions(save(varied(50), "in.csv"))[30][:3]
    with contextlib.closing(files.file_source("in.csv", Reading())) as source:
        source.known = {"in.csv": released}
        source.open(released)
        assert sum(map(len, iter(source.read, None))) == 20
        assert source.position() == positions("in.csv")[50]
        save(varied(50, seed=1), "in.csv")
        with pytest.raises(streambin.StreambinError, match="earlier release"):
            source.open(released)


@settings(max_examples=30)
@given(st.lists(st.text("019.-+e_ :NAinf%", max_size=7) | st.floats().map(repr), min_size=1, max_size=8))
def test_columns_and_rows_have_the_same_hashes(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "hashes.csv.gz"
    path.write_bytes(gzip.compress(("a,b\n" + "".join(f"1,{cell}\n" for cell in cells) * 70).encode()))
    with contextlib.closing(files.file_source(str(path), Reading(delimiter=",", header_row=1))) as source:
        source.open(None)
        batch = source.read()
    assert row_hashes.of_rows(batch).tolist() == row_hashes.of_rows(list(batch)).tolist()
