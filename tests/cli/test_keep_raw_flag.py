"""`--keep-raw` adds to each row what a plain run would put in place of its values."""

import csv
import json
import threading

import pytest

import streambin
from streambin import Discretizer, Rule, cli
from streambin.errors import StreambinError

ROWS = [
    {"x": f"{n * 7 % 10},50" if n % 9 else "NA", "town": "ab"[n % 2], "y": str(n * 7 % 10 > 4)}
    for n in range(60)
]
FLAGS = ["--target", "y", "--categorical", "town"]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("x;town;y\n" + "".join(";".join(row.values()) + "\n" for row in ROWS))


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file) if path.endswith(".csv") else map(json.loads, file))


def run(to, *flags):
    assert cli.main(["run", "in.csv", "--to", to, *FLAGS, *flags]) == 0
    return read(to)


@pytest.mark.parametrize("output", ["id", "onehot", "centroid", "woe"])
def test_text_keeps_its_cells_and_json_gets_numbers(output):
    for kind in ("csv", "jsonl"):
        plain, kept = run(f"a.{kind}", "--output", output), run(f"b.{kind}", "--output", output, "--keep-raw")
        for row, one, other in zip(ROWS, plain, kept, strict=True):
            number = None if row["x"] == "NA" else float(row["x"].replace(",", "."))
            bins = {name if "=" in name else f"{name}_bin": one[name] for name in one if name != "y"}
            assert other == row | bins | ({"x": number} if kind == "jsonl" else {})
    assert output == "onehot" or list(read("b.csv")[0]) == ["x", "x_bin", "town", "town_bin", "y"]


def test_the_state_remembers_it_and_any_run_may_change_it(capfd):
    run("a.csv", "--state", "state")
    assert "x_bin" in run("b.csv", "--state", "state", "--frozen", "--keep-raw")[0]
    assert not streambin.load("state").keep_raw
    outputs = []
    for more in ({"keep_raw": True}, {}):
        streambin.run([{"x": 7.5}], outputs.append, state="state", **more)
    assert [list(out) for out in outputs] == [["x", "x_bin"]] * 2
    assert "x_bin" not in run("c.csv", "--state", "state", "--frozen", "--no-keep-raw")[0]
    assert cli.main(["export", "state", "--sql", "duckdb", "--table", "t"]) == 0
    assert 'AS "x_bin"' in capfd.readouterr().out


def test_a_job_file_may_ask_for_it(tmp_path):
    (tmp_path / "job.toml").write_text("keep-raw = true\n")
    assert "x_bin" in run("a.csv", "--config", "job.toml")[0]
    assert streambin.run([{"x": 1}], config="job.toml").model.keep_raw


def test_arff_and_parquet_keep_the_types(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pa.table({"x": pa.array([1, None], pa.int8())}), "in.parquet")
    streambin.run("in.parquet", "out.parquet", keep_raw=True)
    table = parquet.read_table("out.parquet")
    assert (table["x"].type, table.to_pydict()) == (pa.int8(), {"x": [1, None], "x_bin": [0, -1]})
    (tmp_path / "in.arff").write_text("@relation r\n@attribute x real\n@data\n1.50\n?\n")
    streambin.run("in.arff", "out.arff", keep_raw=True)
    text = (tmp_path / "out.arff").read_text()
    assert "@attribute x real\n@attribute x_bin {-1,0," in text
    assert text.endswith("1.50,0\n?,-1\n")


def test_a_column_that_turns_to_text_has_an_empty_bin(tmp_path):
    (tmp_path / "late.csv").write_text("x,z\n" + "1,\n" * 1500 + "2,word\n" * 3)
    streambin.run("late.csv", "out.csv", keep_raw=True)
    assert read("out.csv")[-1]["z"] == "word"


def test_nested_bins_are_beside_their_values():
    outputs, history, rules = [], [], [Rule("s.t", cuts=[1])]
    more = {"nested": True, "target": "y", "model": "naive-bayes", "history": history.append}
    model = Discretizer(keep_raw=True, rules=rules)
    streambin.run([{"s": {"t": 2}, "y": 1}] * 2, outputs.append, discretizer=model, **more)
    added = {"streambin_version": history[0]["version"], "prediction": None, "probability": None}
    assert outputs[1] == {"s": {"t": 2, "t_bin": 1}, "y": 1} | added


@pytest.mark.parametrize("other", [1.5, "mine", {"a": 1}, {}])
@pytest.mark.parametrize("more", [{}, {"ignore": ["x_bin"]}, {"nested": True}])
def test_a_field_with_the_name_of_a_bin_is_a_bad_row(other, more):
    dead = []
    result = streambin.run([{"x": 1, "x_bin": other}, {"x": 2}], keep_raw=True, rejects=dead.append, **more)
    assert (result.model.n_rows, len(dead)) == (1, 1)
    assert "'x_bin' is the name of a field" in dead[0]["reason"]


def test_such_a_column_is_refused_before_any_output(tmp_path):
    (tmp_path / "in.csv").write_text("x,x_bin\n1,a\n")
    with pytest.raises(StreambinError, match="'x_bin' is the name of a field"):
        streambin.run("in.csv", "out.csv", keep_raw=True, rejects="bad.jsonl")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("asked", [False, True])
def test_a_reload_keeps_the_shape_of_the_output(asked):
    outputs, reload = [], threading.Event()

    def rows():
        yield {"x": 1}
        streambin.run([{"x": 1}], keep_raw=not asked).model.save("state")
        reload.set()
        yield from [{"x": 1}] * 2

    streambin.run([{"x": 1}], state="state")
    streambin.run(rows(), outputs.append, state="state", frozen=True, reload=reload, keep_raw=asked)
    assert ["x_bin" in out for out in outputs] == [asked] * 3
