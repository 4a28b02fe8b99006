"""A field's type follows the bulk of its values."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streambin
from streambin.errors import RecordError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Destination, Feed
from streambin.schema.message import Message
from streambin.schema.options import FieldOptions

NUMBERS = [n * 37 % 101 + 0.5 for n in range(1500)]


def fates(values, *, cells=False, restart=False, model=None, saved=None, **options):
    """Return a letter for each value on a queue: binned, passed through or rejected."""
    model, feed, letters = model or streambin.Discretizer(output="interval"), None, ""
    for value in values:
        if feed is None or restart:
            if feed is not None:
                checkpoint = Checkpoint.from_bytes(Checkpoint(model, feed.reader.state()).to_bytes())
                model, saved = checkpoint.model, checkpoint.fields
            feed = Feed(FieldOptions(sets_aside=True, **options))
            feed.open(model, saved)
            feed.reader.featureless.is_on = False  # A real job has more columns than this one.
        value = str(value) if cells else value
        message = Message({"a": value}, 1, cells=cells)
        try:
            feed.take(message, Destination())
        except RecordError:
            letters += "r"
        else:
            letters += "p" if message.record["a"] == value else "b"
    return letters, model


@pytest.mark.parametrize("cells", [False, True])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["ok"] * 1500 + [5] + ["ok"] * 50, "p" * 1551),
        (["ok", 5] + ["ok"] * 50, "pb" + "p" * 50),
        (["oops", "what", *NUMBERS], "ppp" + "b" * 1499),
        (["007", *NUMBERS], "p" + "b" * 1500),
        ([5] + ["ok"] * 50, "br" + "p" * 49),
        ([*NUMBERS, *["error"] * 1000, 1.5], "b" * 1500 + "r" * 1000 + "b"),
        ([*NUMBERS[:30], *["ok"] * 40], "b" * 30 + "r" * 30 + "p" * 10),
        ([1, 2, 3, 4] + ["unknown", "unknown", "unknown", 5] * 200, "bbbb" + "rrrb" * 200),
        (["a", "b", "c", "d", "e"] + [1, 2, 3, "a"] * 200, "p" * 805),
    ],
    ids=lambda value: ascii(value[:3]),
)
def test_the_odd_value_is_the_one_that_suffers(values, expected, cells):
    letters, model = fates(values, cells=cells)
    assert letters == expected
    assert list(model.cut_points) == ["a"] * (expected[-1] != "p")


def test_codes_that_seldom_have_a_leading_zero_stay_codes():
    rng = random.Random(0)
    codes = ["01234", *(f"{rng.randrange(100_000):05}" for _ in range(3000))]
    assert set(fates(codes, cells=True)[0]) == {"p"}
    assert fates(["007", *range(100, 400)], cells=True)[0].endswith("b" * 150)


def test_the_decimal_mark_follows_the_bulk_too():
    assert fates(["1,5", *NUMBERS[:20]], cells=True)[0] == "br" + "b" * 19
    assert fates([*NUMBERS[:20], "1,5", "2,5", 1.5], cells=True)[0] == "b" * 20 + "rrb"


@given(st.lists(st.sampled_from([1, 2.5, 123, "1,5", "007", "ok", "no", None]), max_size=25), st.booleans())
def test_a_restart_changes_nothing(values, cells):
    (letters, model), (again, other) = (fates(values, cells=cells, restart=flag) for flag in (False, True))
    assert (letters, model.to_bytes()) == (again, other.to_bytes())


@given(st.lists(st.sampled_from([1, 2.5, "007", "ok", "no", None]), max_size=25), st.booleans())
def test_no_beginning_decides_for_good(start, cells):
    assert fates([*start, *NUMBERS[:30]], cells=cells)[0].endswith("bbb")
    assert fates([*start, *["ok"] * 30], cells=cells)[0].endswith("ppp")


def released(kind, values):
    """Return a model and its fields as the first release kept them."""
    model = streambin.Discretizer(output="interval")
    for value in values:
        model.learn_one({"a": value})
    saved = {"target": None, "ignore": [], "missing": [], "kinds": [["a", kind]], "notation": [None, False]}
    stored = Checkpoint.from_bytes(Checkpoint(model, saved).to_bytes())
    return {"model": stored.model, "saved": stored.fields}


def test_a_released_state_recovers_and_a_sound_one_stays_sound():
    assert fates(["ok"] * 9, **released("number", ["ok"] * 1500 + [5]))[0] == "p" * 9
    assert fates(NUMBERS[:30], **released("text", ["oops", "what"] * 500))[0] == "p" * 19 + "b" * 11
    assert fates(NUMBERS[:30], cells=True, **released("code", ["x"] * 500))[0] == "p" * 19 + "b" * 11
    assert fates([5, "ok"], **released("only 1", ["ok"] * 1500))[0] == "pp"
    assert fates(["ok", "ok", 5], **released("number", NUMBERS))[0] == "rrb"


def test_a_new_spelling_of_missing_reopens_the_question():
    given = released("text", [])
    given["saved"]["kinds"] = [["a", "text", 10_000, 0, 0, 0]]
    assert fates(NUMBERS[:30], missing=["-"], **given)[0].endswith("b" * 10)


def write(path, values):
    if path.suffix == ".csv":
        path.write_text("x,a\n" + "".join(f"1,{value}\n" for value in values))
    else:
        path.write_text("".join(json.dumps({"x": 1, "a": value}) + "\n" for value in values))
    return path


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
@pytest.mark.parametrize(
    ("values", "binned", "rejected"),
    [
        (["ok"] * 1500 + [5] + ["ok"] * 50, False, 0),
        ([5] + ["ok"] * 50, False, 0),
        ([5, 7] + ["ok"] * 2000, False, 0),
        (["oops", "what", "how", *[0, 1] * 50], True, 3),
        (["007", *NUMBERS[:50]], True, 1),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_in_a_file_only_the_odd_rows_suffer(tmp_path, name, values, binned, rejected):
    result = streambin.run(write(tmp_path / name, values), rejects=[].append)
    assert ("a" in result.model.cut_points, result.rejected) == (binned, rejected)


def test_a_first_row_alone_weighs_as_one(tmp_path):
    streambin.run(write(tmp_path / "in.csv", [5]), state=tmp_path / "s")
    assert streambin.run([{"a": "ok"}] * 9, state=tmp_path / "s", rejects=[].append).rejected == 1


def test_a_file_outweighs_what_one_record_taught_the_state(tmp_path):
    streambin.run([{"x": 1, "a": 5}], state=tmp_path / "s")
    result = streambin.run(write(tmp_path / "in.csv", ["ok"] * 20), state=tmp_path / "s")
    assert (result.rows, list(result.model.cut_points)) == (20, ["x"])


def test_a_row_that_stops_the_run_counts_for_nothing_however_often_it_is_tried(tmp_path):
    for _ in range(4):
        with pytest.raises(RecordError, match="among numbers"):
            streambin.run(write(tmp_path / "in.csv", [1, 2, "oops"]), state=tmp_path / "s")
    assert streambin.load(tmp_path / "s").n_rows == 2
