"""What the command decides on the user's behalf, and how it says so."""

import json
import pathlib
import shlex

import pytest

import streambin

IN = pathlib.Path("in.csv")
ROWS = "".join(f"{n},{n % 3},{'ab'[n % 2]}\n" for n in range(20))


@pytest.mark.parametrize("output", ["id", "onehot"])
def test_a_text_column_that_starts_empty_passes_through(command, output):
    notes = [""] * 5000 + ["hello", ""]
    IN.write_text("note,x\n" + "".join(f"{note},{n}\n" for n, note in enumerate(notes)))
    lines = command("run", IN, "--output", output).out.splitlines()
    assert [line.partition(",")[0] for line in lines] == ["note", *notes]


def test_text_that_comes_too_late_to_be_seen_gets_a_note(caplog):
    streambin.run([{"note": None, "x": 1}, {"note": "hello", "x": 2}])
    assert "ignore=['note']" in caplog.text


def test_a_label_read_as_missing_gets_a_note(command):
    IN.write_text("x,y\n1,EU\n2,NA\n3,\n4,NA\n5,AS\n")
    assert command("run", IN, "--target", "y").err.count("is read as missing") == 1


def test_a_class_that_arff_declares_is_never_missing(command):
    IN.write_text("@relation r\n@attribute x real\n@attribute y {EU,NA}\n@data\n1,EU\n2,NA\n3,?\n")
    command("run", IN, "--target", "y", "--state", "s")
    assert streambin.load("s").classes == ("EU", "NA")


@pytest.mark.parametrize("word", ["total", "Total", "TOTAL:", "Average"])
def test_a_row_of_totals_is_refused_in_any_case(command, word):
    IN.write_text(f"name,x,y\nfirst,1,a\nsecond,2,b\n{word},3,\n")
    assert "row of totals" in command("run", IN, "--target", "y", status=1).err


def test_a_title_may_hold_a_number(command):
    IN.write_text("u,v,y\n" + ROWS)
    clean = command("run", IN, "--target", "y").out
    IN.write_text("Report,2024,\nu,v,y\n" + ROWS)
    assert command("run", IN, "--target", "y").out == clean


def test_a_title_that_looks_like_a_header_gets_a_note(command):
    IN.write_text("Sales, by region, all stores\nu,v,y\n" + ROWS)
    assert "--header-row" in command("run", IN, status=1).err


@pytest.mark.parametrize(
    ("args", "status"),
    [
        (["run", "in.csv", "redis://user:hunter2@127.0.0.1:1/0?stream=x"], 2),
        (["run", "in.csv", "--sink-options", "sasl.password=hunter2"], 2),
        (["show", "amqp://user:hunter2@127.0.0.1:1/?queue=x"], 1),
        (["run", "in.csv", "--state", "redis://:hunter2@127.0.0.1:1/0", "--frozen"], 1),
    ],
)
def test_a_password_in_the_wrong_place_is_not_repeated(command, args, status):
    IN.write_text("u,v,y\n" + ROWS)
    assert "hunter2" not in command(*args, status=status).err


def write_json(rows):
    path = pathlib.Path("in.jsonl")
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def notes(result):
    return [line for line in result.err.splitlines() if line.startswith("streambin: ")]


@pytest.mark.parametrize("count", [3, 150, 1500])
def test_a_feature_that_never_comes_gets_one_note(caplog, count):
    model = streambin.Discretizer("quantile", features=["x", "hieght", "z"])
    streambin.run([{"x": n, "height": n} for n in range(count)], discretizer=model)
    assert len(caplog.messages) == 2
    assert "'hieght' is in Discretizer(features=...)" in caplog.messages[0]
    assert "did you mean 'height'" in caplog.messages[0]


@pytest.mark.parametrize(
    ("row", "flags", "note"),
    [
        (lambda n: {"x": n, "y": 1}, ["--features", "x,z"], "'z' is in --features"),
        (lambda n: {"x": n, "y": 1, "at": {"geo": {"lat": n}}}, [], "'at' has numbers nested"),
    ],
)
def test_each_thing_is_said_once(command, row, flags, note):
    [said] = notes(command("run", write_json(map(row, range(1500))), "--target", "y", *flags))
    assert note in said


def test_a_new_feature_is_binned_unless_the_model_is_frozen(command):
    command("run", write_json([{"x": 1, "y": 1}]), "--target", "y", "--state", "s")
    path = write_json([{"x": 1, "y": 1}] + [{"x": 1, "z": 2.5, "y": 1}] * 9)
    [said] = notes(result := command("run", path, "--state", "s", "--frozen"))
    assert "'z' is not a numeric feature of the state, so it keeps its raw value" in said
    assert result.out.count("2.5") == 9
    [said] = notes(command("run", path, "--state", "s"))
    assert "the job begins to bin 'z'" in said


@pytest.mark.parametrize("name", ["a=0", "a=5", "a=-1"])
@pytest.mark.parametrize(("value", "flags"), [("text", []), (7, ["--features", "a"])])
def test_one_hot_output_overwrites_no_column(command, name, value, flags):
    IN.write_text(f"a,{name}\n1,{value}\n")
    for path in (IN, write_json([{"a": 1, name: value}])):
        result = command("run", path, "--output", "onehot", *flags, status=1)
        assert f"column '{name}' has the name of a one-hot column of 'a'" in result.err
        assert not result.out


def test_a_name_with_an_equals_sign_is_otherwise_fine(command):
    path = write_json([{"a": 1, "a=0": 2, "a=b": "x"}])
    assert json.loads(command("run", path, "--output", "onehot").out) == {"a=0": 1, "a=0=0": 1, "a=b": "x"}


def test_the_cure_for_several_absent_fields_works_as_pasted(command, folder):
    rows = [{"x": n % 7, "a, b": n % 5, "it's": n % 3, "y": n % 2} for n in range(60)]
    streambin.run(rows, target="y", state="s.bin")
    (folder / "new.jsonl").write_text("".join(f'{{"x": {n % 7}}}\n' for n in range(5)))
    cure = command("check", "s.bin", "new.jsonl", status=1).err.rpartition(" pass ")[2]
    assert "PSI" in command("check", "s.bin", "new.jsonl", *shlex.split(cure)).out


def test_an_unknown_flag_suggests_the_nearest(command):
    err = command("run", "a.csv", "--targt", "y", status=2).err
    assert "did you mean --target? (see streambin run --help)" in err
