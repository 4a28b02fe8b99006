import csv
import io
import json
import os
import select
import signal
import subprocess

import pytest
from river import datasets
from support import METHODS

import streambin


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def by_hand(lines, model):
    """Return the rows as the library bins them."""
    out = []
    for row in csv.DictReader(lines):
        x = {"a": float(row["a"]), "note": row["note"], "b": float(row["b"])}
        out.append(model.transform_one(x) | {"label": row["label"]})
        model.learn_one(x, row["label"])
    return out


@pytest.fixture
def lines(folder, table):
    lines = table(400)
    (folder / "in.csv").write_text("".join(lines))
    return lines


@pytest.mark.parametrize("method", METHODS)
def test_each_row_is_transformed_then_learned_as_in_the_library(command, lines, method):
    model = streambin.Discretizer(method=method, max_bins=5, halflife=300)
    expected = by_hand(lines, model)
    flags = "--method", method, "--max-bins", 5, "--halflife", 300
    out = command("run", "in.csv", "--target", "label", "--state", "s", *flags).out
    assert rows(out) == [{name: str(value) for name, value in row.items()} for row in expected]
    assert streambin.load("s").to_bytes() == model.to_bytes()


@pytest.mark.parametrize("output", ["id", "ordinal", "onehot", "interval", "centroid", "woe"])
def test_every_output_in_csv_and_json_lines(command, folder, lines, output):
    expected = by_hand(lines, streambin.Discretizer(output=output))
    expected = [{name: None if value != value else value for name, value in row.items()} for row in expected]
    for to in ("out.jsonl", "out.csv"):
        command("run", "in.csv", "--target", "label", "--output", output, "--to", to)
    with open("out.jsonl") as file:
        assert [json.loads(line, parse_constant=pytest.fail) for line in file] == expected
    for got, row in zip(rows((folder / "out.csv").read_text()), expected, strict=True):
        assert {name: got.pop(name) for name in row} == {
            k: "" if v is None else str(v) for k, v in row.items()
        }
        assert set(got.values()) == ({"0"} if output == "onehot" else set())


def test_a_river_dataset_uses_its_own_label(command):
    model = streambin.Discretizer()
    for x, y in datasets.Phishing():
        model.learn_one(x, y)
    result = command("run", "river:phishing", "--state", "s")
    assert len(rows(result.out)) == 1250
    assert streambin.load("s").to_bytes() == model.to_bytes()
    assert "long_url" in result.err
    assert "nothing new" in command("run", "river:Phishing", "--state", "s").err


def test_the_number_to_predict_in_a_river_dataset_passes_through(command):
    out = command("run", "river:TrumpApproval", "--method", "quantile").out
    assert [float(row["label"]) for row in rows(out)] == [y for _, y in datasets.TrumpApproval()]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["in.csv", "--target", "lable"], "did you mean 'label'"),
        (["in.csv", "--target", "zzz"], "the columns are 'a', 'note'"),
        (["in.csv", "--target", "label", "--ignore", "notes"], "did you mean 'note'"),
        (["in.csv", "--target", "label", "--features", "A"], "did you mean 'a'"),
        (["in.csv", "--method", "mdlp"], "--target"),
        (["in.csv", "--frozen"], "s: No such file"),
        (["in.csv", "--encoding", "klingon"], "klingon"),
        (["in.csv", "--to", "in.csv"], "already the source"),
        (["in.csv", "--to", "s"], "already the state"),
        (["in.csv", "--to", "o.csv", "--rejects", "./o.csv"], "already the output"),
        (["in.csv", "--to", "o.csv.gz"], "plain"),
        (["in.csv", "--to", "nowhere/o.csv"], "No such file"),
        (["absent.csv"], "absent.csv: No such file"),
        (["."], "in the folder that is the source"),
        (["river:Phising"], "did you mean river:Phishing"),
        (["river:Elec2"], "ships with river"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_state(command, folder, lines, args, message):
    result = command("run", *args, "--state", "s", status=1)
    assert message in result.err
    assert not result.out
    assert not (folder / "s").exists()
    assert (folder / "in.csv").read_text() == "".join(lines)


def test_camna_says_when_it_has_no_class(command, lines):
    assert "k-means" in command("run", "in.csv").err
    assert "k-means" not in command("run", "in.csv", "--target", "LABEL").err


def test_ignored_and_unchosen_columns_pass_through(command, lines):
    for flags in (["--ignore", "B"], ["--features", "a"]):
        out = rows(command("run", "in.csv", "--target", "label", *flags).out)
        assert [row["b"] for row in out] == [row["b"] for row in csv.DictReader(lines)]
        assert all(row["a"].isdigit() for row in out)


@pytest.mark.parametrize(
    "flags",
    [
        ["--max-bins", 16],
        ["--method", "kmeans"],
        ["--halflife", 9],
        ["--output", "ordinal"],
        ["--target", "note"],
    ],
)
def test_flags_that_contradict_the_state_are_refused(command, folder, lines, flags):
    command("run", "in.csv", "--target", "label", "--state", "s", "--max-bins", 4)
    before = (folder / "s").read_bytes()
    assert (
        f"{flags[0]} {flags[1]} contradicts" in command("run", "in.csv", "--state", "s", *flags, status=1).err
    )
    command("run", "in.csv", "--state", "s", "--max-bins", 4, "--method", "camna")
    assert (folder / "s").read_bytes() == before


def test_frozen_bins_the_whole_file_with_the_final_bins(command, folder, lines):
    command("run", "in.csv", "--target", "label", "--state", "s")
    before, model = (folder / "s").read_bytes(), streambin.load("s")
    out = rows(command("run", "in.csv", "--state", "s", "--frozen", "--output", "ordinal").out)
    cuts = model.cut_points["a"]
    expected = [sum(float(row["a"]) > cut for cut in cuts) for row in csv.DictReader(lines)]
    assert [int(row["a"]) for row in out] == expected
    assert len(set(expected)) > 1
    assert (folder / "s").read_bytes() == before


def test_frozen_leaves_the_columns_that_the_model_never_learned(command, folder):
    model = streambin.Discretizer()
    model.learn_one({"x": 1.0}, 0)
    model.save("s")
    (folder / "in.csv").write_text("x,y\n1.5,7\n2.5,8\n")
    result = command("run", "in.csv", "--state", "s", "--frozen")
    assert result.out == "x,y\n0,7\n0,8\n"
    assert "'y' is not a numeric feature" in result.err


def test_names_stay_text_in_the_terminal(command, folder):
    (folder / "in.csv").write_text("[bold]a,\x1b[2Jb,温度\n1,2,3\n", encoding="utf-8")
    err = command("run", "in.csv", "--to", "out.csv").err
    assert "\x1b" not in err
    assert all(name in err for name in ("[bold]a", "\\x1b[2Jb", "温度"))


def test_help_has_examples_and_version_has_the_version(command):
    for args in ([], ["run"], ["merge"]):
        assert "examples:" in command(*args, "--help").out
    assert streambin.__version__ in command("--version").out
    assert "--max-bin" in command("run", "x", "--max-bin", "3", status=2).err
    assert "--max-bins: must be a whole number" in command("run", "x", "--max-bins", "0", status=2).err


def read_line(process):
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([process.stdout], [], [], 120)[0]
        line += os.read(process.stdout.fileno(), 1) or pytest.fail(process.stderr.read().decode())
    return line


@pytest.mark.parametrize(
    ("header", "row", "out", "stop"),
    [
        (b"x,label\n", b"1.5,a\n", b"0,a\n", signal.SIGTERM),
        pytest.param(
            b"",
            b'{"x": 1.5, "label": "a"}\n',
            b'{"x":0,"label":"a"}\n',
            signal.SIGINT,
            marks=pytest.mark.long,
        ),
    ],
)
def test_a_row_on_a_pipe_comes_out_at_once_and_a_signal_saves(spawn, header, row, out, stop):
    process = spawn("run", "-", "--target", "label", "--state", "s", bufsize=0)
    process.stdin.write(header + row)
    assert not header or read_line(process) == header
    assert read_line(process) == out
    process.stdin.write(row)
    assert read_line(process) == out
    process.send_signal(stop)
    assert process.wait(120) == 0
    assert streambin.load("s").n_rows == 2


@pytest.mark.long
def test_a_pipe_gives_what_the_file_gives(command, spawn, lines):
    out, _ = spawn("run", "-", "--target", "label").communicate("".join(lines).encode("utf-16"), 120)
    assert out.decode() == command("run", "in.csv", "--target", "label").out


@pytest.mark.long
def test_a_closed_pipe_is_no_error(spawn, folder, table):
    (folder / "in.csv").write_text("".join(table(20_000)))
    process = spawn("run", "in.csv", "--target", "label", stdin=subprocess.DEVNULL)
    assert read_line(process) == b"a,note,b,label\n"
    process.stdout.close()
    assert process.wait(120) == 0
    assert b"rror" not in process.stderr.read()
