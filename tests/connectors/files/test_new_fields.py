"""A table has room for every field of its first file. A later record that does not fit is a bad row."""

import json

import pandas as pd
import pytest

import streambin
from streambin.errors import RecordError

TABLES = ["out.csv", "out.parquet"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(start, stop):
    return [{"key": f"k{n}", "x": n * 0.37 % 5, "late": None, "y": n % 2} for n in range(start, stop)]


def saved(records):
    with open("in.jsonl", "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return "in.jsonl"


def table(name):
    return (pd.read_csv if name.endswith(".csv") else pd.read_parquet)(name)


def keys(name):
    return list(table(name).key)


@pytest.mark.parametrize("to", TABLES)
@pytest.mark.parametrize("options", [{}, {"keep_raw": True}, {"output": "onehot"}, {"nested": True}])
def test_a_field_that_comes_late_in_a_file_has_its_column(to, options):
    records = rows(0, 1040)
    for n, record in enumerate(records[1010:]):
        record |= {"fee": n * 0.5, "note": "new"}
    streambin.run(saved(records), to, target="y", **options)
    lines = []
    streambin.run("in.jsonl", lines.append, target="y", **options)
    found, expected = table(to), pd.DataFrame(lines)
    assert list(found.key) == list(expected.key)
    assert list(found.note.fillna("")) == [""] * 1010 + ["new"] * 30
    for name in expected.filter(like="fee"):
        has_value = expected[name].notna()
        assert has_value.any()
        assert list(found[name][has_value]) == list(expected[name][has_value])


def test_a_late_record_with_too_many_fields_adds_no_column():
    records = rows(0, 1020)
    records[1010] |= {"a": 1, "b": 2, "c": 3}
    result = streambin.run(saved(records), "out.csv", max_new_fields=2, rejects=lambda letter: None)
    assert (result.rejected, list(table("out.csv"))) == (1, ["key", "x", "late", "y"])


@pytest.mark.parametrize("to", TABLES)
def test_a_field_that_a_written_table_lacks_stops_the_run_at_its_row_until_that_is_set_aside(to):
    records = rows(0, 20)
    job = {"target": "y", "state": "state"}
    streambin.run(saved(records[:5]), to, **job)
    records[10]["new"] = {"n": 5}
    for _ in range(2):
        with pytest.raises(RecordError, match=r"row 11: the field 'new' is not a column of out"):
            streambin.run(saved(records), to, **job)
    letters = []
    assert streambin.run("in.jsonl", to, rejects=letters.append, **job).model.n_rows == 19
    assert [json.loads(letter["message"]) for letter in letters] == [records.pop(10)]
    assert keys(to) == [record["key"] for record in records]


@pytest.mark.parametrize("to", TABLES)
@pytest.mark.parametrize("source", [saved, iter])
def test_a_later_run_keeps_the_columns_of_the_file_whatever_its_first_rows_hold(to, source):
    letters = []
    job = {"target": "y", "state": "state", "rejects": letters.append}
    streambin.run(source(rows(0, 5)), to, **job)
    streambin.run(source([{"key": "odd", "x": 1, "new": 2}, *rows(5, 8)]), to, **job)
    streambin.run(source([{"key": "k8", "x": 0.25}]), to, **job)
    assert keys(to) == [f"k{n}" for n in range(9)]
    assert [json.loads(letter["message"])["key"] for letter in letters] == ["odd"]


def test_a_known_field_whose_bin_has_no_column_is_a_bad_row():
    records = [{"key": "a", "x": 1, "late": "n/a yet"}] + [{"key": "b", "x": 2, "late": 5}] * 30
    result = streambin.run(iter(records), "out.csv", keep_raw=True, rejects=lambda letter: None)
    assert result.rows + result.rejected == 31
    assert len(keys("out.csv")) == result.rows == result.model.n_rows


def test_a_file_of_another_job_stops_the_run_and_sets_no_row_aside():
    letters = []
    streambin.run(saved(rows(0, 5)), "out.csv", target="y", state="state")
    with pytest.raises(streambin.StreambinError, match="other columns"):
        streambin.run(saved(rows(0, 9)), "out.csv", state="state", keep_raw=True, rejects=letters.append)
    assert letters == []
