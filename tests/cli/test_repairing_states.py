"""Keeping strays out of a state, and taking them out again."""

import json
import pathlib

import pytest

import streambin
from streambin.snapshots.state_file import FileStore

IN = pathlib.Path("in.jsonl")
RUN = "run", IN, "--state", "s"


def add(rows):
    with IN.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def rows(count, **more):
    return [{"x": n % 7, "status": n % 3, "y": "ab"[n % 7 > 3]} | more for n in range(count)]


def outputs(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture
def learned(command):
    add(rows(50))
    command(*RUN, "--target", "y")


@pytest.mark.usefixtures("learned")
@pytest.mark.parametrize("flags", [["--ignore", "status"], ["--ignore", "STATUS"], ["--features", "x"]])
def test_a_flag_unbins_a_feature_and_the_state_keeps_its_bins(command, flags):
    before = streambin.load("s").bins("status")
    add(rows(5, status="ok"))
    assert "--ignore status" in command(*RUN, status=1).err
    result = command(*RUN, *flags)
    assert [row["status"] for row in outputs(result)] == ["ok"] * 5
    assert result.err.count("leaves out 'status'") == 1
    add(rows(5, status=7))
    result = command(*RUN)
    assert [row["status"] for row in outputs(result)] == [7] * 5
    assert "leaves out" not in result.err
    assert (streambin.load("s").bins("status"), streambin.load("s").n_rows) == (before, 60)

    add(rows(5, status="7"))
    assert [row["status"] for row in outputs(command(*RUN, "--features", "x,status"))] == [before[0].id] * 5
    assert sum(one.weight for one in streambin.load("s").bins("status")) == 55


@pytest.mark.parametrize("first", [[], ["--features", "x,status"], ["--model", "scorecard"]])
@pytest.mark.parametrize("flags", [["--features", "x"], ["--ignore", "status"], ["--key", "status"]])
def test_no_flag_of_a_run_erases_a_feature(command, first, flags):
    add(rows(50))
    command(*RUN, "--target", "y", *first)
    before = streambin.load("s").to_bytes()
    command(*RUN, *flags)
    assert streambin.load("s").to_bytes() == before


@pytest.mark.usefixtures("learned")
def test_a_feature_must_be_dropped_before_it_is_the_time(command):
    assert "edit --drop-feature status" in command(*RUN, "--time", "status", status=1).err
    command("edit", "s", "--drop-feature", "status")
    command(*RUN, "--time", "status")


@pytest.mark.parametrize("first", [{}, {"features": "x,z"}])
def test_waiting_rows_keep_a_feature_that_is_left_out(folder, first):
    streambin.run([{"k": 1, "x": 1, "z": 2}], state="s", key="k", target="y", **first)
    streambin.run([], state="s", features="x")
    assert list(streambin.run([{"k": 1, "y": 0}], state="s").model.cut_points) == ["x", "z"]


@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
def test_a_classifier_gets_its_text_back(folder, model):
    towns = [{"x": n % 7, "town": "ab"[n % 2], "y": n % 2} for n in range(200)]
    streambin.run(towns, state="s", target="y", model=model)
    streambin.run([], state="s", features="x")
    written = []
    streambin.run(towns[:2], written.append, state="s", features="x,town")
    assert [(row["town"], row["prediction"]) for row in written] == [("a", 0), ("b", 1)]


def test_features_bins_what_the_state_takes_for_text(command):
    add(rows(50, status="ok"))
    command(*RUN, "--target", "y")
    add(rows(5, status=7) + rows(1, status=None))
    assert [row["status"] for row in outputs(command(*RUN, "--features", "x,status"))] == [0] * 5 + [-1]


@pytest.mark.usefixtures("learned")
def test_a_misspelt_feature_costs_nothing(command, folder):
    before = (folder / "s").read_bytes()
    assert "but not the state's 'status'" in command(*RUN, "--features", "x,statsu", status=1).err
    assert "also the target or ignored" in command(*RUN, "--features", "x", "--ignore", "x", status=1).err
    assert (folder / "s").read_bytes() == before


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("0,1", [0, 1]),
        ("0,1", ["0", "1"]),
        ("false,true", [False, True]),
        ("0.5,1", [0.5, 1]),
        ("NA,EU", ["NA", "EU"]),
    ],
)
def test_classes_are_typed_as_the_labels_are(command, typed, labels):
    add([{"x": 1}, *({"x": n, "y": label} for n, label in enumerate([*labels, "stray", 7, *labels]))])
    for _ in range(2):
        command(*RUN, "--target", "y", "--classes", typed, "--rejects", "bad.jsonl")
        model = streambin.load("s")
        assert (repr(model.classes), model.n_rows) == (repr(tuple(labels)), 5)
    assert pathlib.Path("bad.jsonl").read_text().count("is not one of the classes") == 2


def test_classes_in_cells_and_as_an_argument(folder):
    (folder / "in.csv").write_text("x,y\n1,1.0\n2,0\n3,2\n4,\n")
    for classes in (["0", "1"], [0, 1]):
        result = streambin.run("in.csv", target="y", classes=classes, rejects=[].append)
        assert (result.model.classes, result.rows, result.rejected) == ((0, 1), 3, 1)


@pytest.mark.usefixtures("learned")
def test_a_stray_class_is_dropped_and_kept_out(command):
    add(rows(1, y="stray"))
    command(*RUN)
    assert "drop it with streambin edit" in command(*RUN, "--classes", "a,b", status=1).err
    command("edit", "s", "--drop-class", "stray")
    command(*RUN, "--classes", "a,b,typo")
    command(*RUN, "--classes", "a,b")
    add(rows(1, y="stray"))
    assert "row 52: the label 'stray'" in command(*RUN, status=1).err
    assert (streambin.load("s").classes, streambin.load("s").n_rows) == (("a", "b"), 51)


def test_classes_need_a_target(command):
    add(rows(1))
    assert "--classes needs --target" in command(*RUN, "--classes", "a,b", status=1).err


@pytest.mark.usefixtures("learned")
def test_edit_keeps_the_position_and_forgets_the_type(command):
    before = streambin.load("s").bins("x")
    command("edit", "s", "--drop-feature", "status")
    assert streambin.load("s").bins("x") == before
    add(rows(60, status="ok"))
    assert [row["status"] for row in outputs(command(*RUN))] == ["ok"] * 60
    assert (list(streambin.load("s").cut_points), streambin.load("s").n_rows) == (["x"], 110)


@pytest.mark.usefixtures("learned")
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["s"], "nothing to do"),
        (["s", "--drop-feature", "x", "--drop-feature", "statu"], "did you mean 'status'"),
        (["s", "--drop-feature", "x", "--drop-class", "zz"], "it has 'a', 'b'"),
        (["absent", "--drop-feature", "x"], "No such file"),
        (["in.jsonl", "--drop-feature", "x"], "not a streambin snapshot"),
        (["s", "--job", "j", "--drop-feature", "x"], "state file alone"),
    ],
)
def test_a_wrong_edit_changes_nothing(command, folder, args, message):
    before = (folder / "s").read_bytes()
    assert message in command("edit", *args, status=1).err
    assert (folder / "s").read_bytes() == before


@pytest.mark.usefixtures("learned")
def test_a_state_in_use_is_not_edited(command):
    store = FileStore("s")
    store.open()
    assert "in use" in command("edit", "s", "--drop-feature", "x", status=1).err
    store.close()


def test_edit_takes_a_saved_classifier_and_labels_that_are_not_text(command):
    model = streambin.NaiveBayes()
    for n in range(9):
        model.learn_one({"x": n, 5: n, "city": "Oslo"}, n % 3)
    model.save("s")
    command("edit", "s", "--drop-feature", "city", "--drop-feature", "5", "--drop-class", "2")
    model.drop(["city", 5], [2])
    assert streambin.load("s").to_bytes() == model.to_bytes()
