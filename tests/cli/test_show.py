import io
import json
import os
import sys

import pytest

import streambin


@pytest.fixture
def state(folder, command, table):
    (folder / "data.csv").write_text("".join(table(600)))
    command("run", "data.csv", "--target", "label", "--state", "model.bin", "--to", os.devnull)
    return streambin.load("model.bin")


def test_the_command_prints_the_table_that_python_does(command, state):
    out = command("show", "model.bin").out
    assert out == f"{state.table()}\n"
    assert out.startswith("600 rows, 2 features, 2 classes")
    assert "not binned: note" in out


def test_json_of_chosen_features(command, state):
    (feature,) = json.loads(command("show", "model.bin", "--json", "--features", "A").out)["features"]
    assert (feature["name"], tuple(feature["cut_points"])) == ("a", state.cut_points["a"])


def test_against_an_older_state(command, state):
    for i in range(600):
        state.learn_one({"a": 2 + i / 600, "b": i % 19 - 9}, "hi")
    state.save("newer.bin")
    older = streambin.load("model.bin")
    assert command("show", "newer.bin", "--against", "model.bin").out == f"{state.table(against=older)}\n"
    data = json.loads(command("show", "newer.bin", "--against", "model.bin", "--json").out)
    assert (data["n_rows"], data["older_n_rows"]) == (1200, 600)
    assert data["features"][0]["psi_since"] > data["features"][0]["psi"] > 0.1


@pytest.mark.long
@pytest.mark.parametrize(("name", "start"), [("bins.png", b"\x89PNG"), ("bins.SVG", b"<?xml")])
def test_a_picture_beside_the_table(folder, command, state, name, start):
    assert "WoE" in command("show", "model.bin", "--plot", name).out
    assert (folder / name).read_bytes().startswith(start)


def test_naive_bayes_shows_its_discretizer(command, state):
    streambin.NaiveBayes(state).save("bayes.bin")
    assert command("show", "bayes.bin").out == command("show", "model.bin").out


def test_an_empty_model(command):
    streambin.Discretizer().save("empty.bin")
    assert "no numeric feature" in command("show", "empty.bin").out
    assert json.loads(command("show", "empty.bin", "--json").out)["features"] == []
    assert "nothing to plot" in command("show", "empty.bin", "--plot", "a.png", status=1).err


def test_a_model_without_labels(command):
    model = streambin.Discretizer("kmeans")
    for i in range(40):
        model.learn_one({7: i % 4})
    model.save("model.bin")
    out = command("show", "model.bin", "--features", "7", "--plot", "a.svg").out
    assert "no labels" in out
    assert "id  interval     centroid  count  share\n" in out


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["absent.bin"], 1, "absent.bin: No such file"),
        (["data.csv"], 1, "data.csv"),
        (["model.bin", "--against", "data.csv"], 1, "data.csv"),
        (["model.bin", "--features", "aa"], 1, "did you mean 'a'"),
        (["model.bin", "--plot", "model.bin"], 2, ".png or .svg"),
        (["model.bin", "--plot", "absent/a.png"], 1, "absent/a.png: No such file"),
    ],
)
def test_errors_name_the_cause(command, state, args, status, words):
    assert words in command("show", *args, status=status).err


def test_a_terminal_is_fitted_and_a_pipe_is_not(command, state, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")

    def widest():
        return max(len(line) for line in command("show", "model.bin").out.splitlines() if "inf)" in line)

    assert widest() > 50
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert widest() <= 50


@pytest.mark.long
def test_a_closed_pipe_is_not_an_error(spawn, state):
    process = spawn("show", "model.bin")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_names_survive_an_ascii_terminal(command, monkeypatch):
    model = streambin.Discretizer()
    model.learn_one({"年": 1})
    model.save("model.bin")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    command("show", "model.bin")
    assert rb"\u5e74" in written.getvalue()


@pytest.mark.parametrize("name", ["show", "compare"])
def test_help_has_examples(command, name):
    assert f"streambin {name} " in command(name, "--help").out.split("examples:")[1]
