"""A first run that starts at the newest row of a file, or at a time."""

import csv
import datetime
import gzip
import json

import pytest

import streambin
from streambin import cli
from streambin.errors import StreambinError

EPOCH = datetime.datetime(2020, 1, 1)


def lines(first, last):
    return "".join(f"r{n},{EPOCH + datetime.timedelta(hours=n)},{n % 7}\n" for n in range(first, last))


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("id,At,x\n" + lines(0, 3000))
    return path


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def ids(path, start_at, **settings):
    seen = []
    streambin.run(path, seen.append, start_at=start_at, stop_at_end=True, **settings)
    return [int(row["id"][1:]) for row in seen]


@pytest.mark.parametrize("follow", [False, True])
def test_newest_passes_over_the_rows_of_the_first_run_only(log, tmp_path, follow):
    out, state = tmp_path / "out.csv", tmp_path / "model.bin"
    command = ["run", log, "--to", out, "--state", state, "--start-at", "newest", "--stop-at-end"]
    for first in (3000, 3002, 3004):
        assert cli.main([*map(str, command), *["--follow"] * follow]) == 0
        append(log, lines(first, first + 2))
    rows = csv.DictReader(out.read_text().splitlines())
    assert [row["id"] for row in rows] == [f"r{n}" for n in range(3000, 3004)]
    assert streambin.load(state).n_rows == 4


@pytest.mark.parametrize("follow", [False, True])
def test_a_row_that_is_half_written_is_yet_to_come(log, tmp_path, follow):
    settings = {"state": tmp_path / "model.bin", "follow": follow}
    append(log, lines(3000, 3001)[:-1])
    ids(log, "newest", **settings)
    append(log, "5\n" + lines(3001, 3002))
    assert ids(log, "newest", **settings) == [3000, 3001]
    assert streambin.load(settings["state"]).n_rows == 2


def test_a_file_that_is_not_there_yet_is_read_whole(tmp_path):
    path, settings = tmp_path / "log.csv", {"state": tmp_path / "model.bin", "follow": True}
    path.touch()
    assert ids(path, "newest", **settings) == []
    append(path, "id,At,x\n" + lines(0, 3))
    assert ids(path, "newest", **settings) == [0, 1, 2]


def test_a_renamed_file_is_no_first_run(log, tmp_path):
    ids(log, "oldest", state=tmp_path / "model.bin")
    append(log, lines(3000, 3002))
    assert ids(log.rename(tmp_path / "new.csv"), "newest", state=tmp_path / "model.bin") == [3000, 3001]


def test_what_has_no_such_start_is_refused(log):
    with pytest.raises(StreambinError, match="no row comes after the newest; add follow=True"):
        ids(log, "newest")
    with pytest.raises(StreambinError, match="name the column of its rows' times"):
        ids(log, "2h")
    with pytest.raises(StreambinError, match="only a queue or a file"):
        ids([{"id": "r0"}], "newest")
    assert ids([{"id": "r0", "x": 1}], "oldest") == [0]


@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize("hour", [-5, 0, 1, 2500, 2999, 3000])
def test_a_time_starts_at_the_first_row_since(log, hour, follow):
    when, model = EPOCH + datetime.timedelta(hours=hour), streambin.Discretizer(time="At")
    assert ids(log, when, discretizer=model, follow=follow) == list(range(max(0, hour), 3000))


def test_a_time_in_nested_rows_among_bad_ones(tmp_path):
    rows = [json.dumps({"id": f"r{n}", "meta": {"at": 1e9 + n}, "x": n}) for n in (0, 1, 5, 2)]
    path = tmp_path / "log.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join([rows[0], "{", *rows[1:], ""]).encode()))
    assert ids(path, 1e9 + 3, discretizer=streambin.Discretizer(time="meta.at"), nested=True) == [5, 2]


def test_a_column_without_times_does_not_pass_over_everything(log):
    with pytest.raises(StreambinError, match="no row has a time in 'id'"):
        ids(log, "2h", discretizer=streambin.Discretizer(time="id"))
