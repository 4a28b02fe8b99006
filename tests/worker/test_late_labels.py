"""Rows that wait for their labels."""

import json
import math
from statistics import fmean

import late
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from late import JOB, counted, events, write

import streambin
from streambin import Discretizer, NaiveBayes, Rule, cli
from streambin.errors import RecordError, StreambinError

MODELS = {None: Discretizer, "naive-bayes": NaiveBayes, "scorecard": streambin.Scorecard}


def command(*arguments):
    assert cli.main(["run", *map(str, arguments)]) == 0


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(1, 30),
    st.lists(st.integers(0, 250), max_size=3),
    st.sampled_from(list(MODELS)),
)
def test_runs_give_what_a_slow_join_does(tmp_path_factory, seed, wait, stops, kind):
    messages, outputs, state = late.make_messages(120, seed, 20), [], tmp_path_factory.mktemp("job") / "state"
    given = JOB | {"wait": wait, "ignore": ["ts"], "model": kind}
    stops = sorted(stops)
    for start, stop in zip([0, *stops], [*stops, None], strict=True):
        result = streambin.run(messages[start:stop], outputs.append, state=state, **given)
        given = {}  # The state remembers them.
    model = MODELS[kind]()
    expected, counts, scored = late.join(messages, model, wait)
    assert outputs == expected
    assert counted(result.labels) == counts
    assert streambin.load(state).to_bytes() == model.to_bytes()
    if kind and scored:
        assert result.scores.accuracy == fmean(max(guess, key=guess.get) == y for guess, y in scored)
        losses = [-math.log(max(guess.get(y, 0), 1e-15)) for guess, y in scored]
        assert result.scores.log_loss == pytest.approx(fmean(losses))


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_events_and_labels_may_be_files_of_their_own(tmp_path, kind, capsys):
    rows, state, out = events(50, ts=3), tmp_path / "state", tmp_path / f"out.{kind}"
    flags = [*late.FLAGS, "--features", "x", "--state", state, "--to", out]
    command(write(tmp_path / f"events.{kind}", rows), *flags)
    written = out.read_bytes()
    labels = [{"id": row["id"], "label": row["x"] > 3, "by": "an analyst"} for row in rows[:40]]
    command(write(tmp_path / f"labels.{kind}", labels), *flags)
    assert out.read_bytes() == written
    assert streambin.load(state).cut_points == {"x": (3.0,)}
    said = capsys.readouterr().err
    assert "labels: waiting 10, matched 40" in said
    assert "streambin:" not in said


def test_one_table_may_hold_both(tmp_path):
    messages, state = late.make_messages(200), tmp_path / "state"
    source = write(tmp_path / "in.csv", messages)
    result = streambin.run(source, tmp_path / "out.csv", state=state, wait=40, ignore=["ts"], **JOB)
    _, counts, _ = late.join(messages, model := Discretizer(), 40)
    assert (result.rows, counted(result.labels), result.model.to_bytes()) == (200, counts, model.to_bytes())


@pytest.mark.parametrize(
    ("ours", "theirs", "meet"),
    [
        (7, "7", 1),
        (7, 7.0, 1),
        ("7.0", " 7", 1),
        ("é" * 99, "é" * 99, 1),
        (2**70, str(2**70), 1),
        ("007", 7, 0),
    ],
)
def test_a_key_is_the_same_however_it_is_typed(ours, theirs, meet):
    assert streambin.run([{"id": ours, "x": 1}, {"id": theirs, "label": 0}], **JOB).labels.matched == meet


@pytest.mark.parametrize(
    ("messages", "said", "counts"),
    [
        ([{"id": 0, "label": 1}], "came after its row had stopped waiting", {"late": 1}),
        ([{"id": 4, "label": 1}] * 2, "only the first one counts", {"twice": 1}),
        (
            [{"id": 99, "label": 1}, *events(3, 5)],
            "no row came for the label of the key '99'",
            {"unmatched": 1},
        ),
        ([{"id": 4, "lable": True}], "did you mean 'lable'", {"unmatched": 1}),
        ([{"id": 4, "label": None}], "is passed over", {"unmatched": 1}),
        ([{"id": 4, "x": 1}], "have the same key", {"repeated": 1}),
        ([{"Id": 4, "x": 1, "label": 1}], "did you mean 'Id'", {"keyless": 1}),
    ],
)
def test_a_label_that_teaches_nothing_is_counted_and_told(messages, said, counts, caplog):
    result = streambin.run([*events(5), *messages], wait=3, **JOB)
    assert said in caplog.text
    assert counted(result.labels).items() >= counts.items()


@pytest.mark.parametrize("label", [{"id": 3, "label": 1}, {"ref": "a3", "label": 1}, {"label": 1}])
def test_a_late_label_is_noticed_without_a_key(label, caplog):
    rows = [
        {name: value for name, value in label.items() if name != "label"} | {"x": n / 2} for n in range(5)
    ]
    streambin.run([*rows, label, label], target="label")
    assert caplog.text.count("no features to learn from; if it is the late label") == 1


@pytest.mark.parametrize("rules", [None, [Rule(categorical="auto")]])
def test_a_label_may_have_fields_of_its_own(rules, caplog):
    labels = [{"id": n, "label": n % 2, "at": 17.5 + n, "by": "ab"[n % 2]} for n in range(20)]
    result = streambin.run(
        [*events(1), *labels[10:], *events(19, 1), *labels[:10]], discretizer=Discretizer(rules=rules), **JOB
    )
    assert (counted(result.labels), list(result.model.cut_points)) == ({"matched": 20, "early": 10}, ["x"])
    assert caplog.text.count("has come only with labels") == 1


def test_a_check_says_that_it_passes_over_late_labels(tmp_path, capsys):
    source = write(tmp_path / "in.jsonl", late.make_messages(100))
    streambin.run(source, state=tmp_path / "state", ignore=["ts"], **JOB)
    assert cli.main(["check", str(tmp_path / "state"), str(source)]) == 0
    out, said = capsys.readouterr()
    assert "100 rows now" in out
    assert "here they are passed over" in said


def test_rows_with_gaps_are_not_taken_for_late_labels(caplog):
    streambin.run(
        [{"x": 1.5, "y": 2.5, "label": 0}, {"x": None, "y": None, "label": 1}, {"x": 0.5, "label": 1}],
        target="label",
    )
    assert not caplog.text


def test_rows_that_no_state_keeps_are_mentioned(caplog):
    assert streambin.run(events(5), **JOB).model.n_rows == 0
    assert "5 of the rows still waited" in caplog.text


@pytest.mark.parametrize(
    "bad", [{"label": 1}, {"id": [1], "x": 1}, {"id": 1, "label": "typo"}, {"id": 1, "label": {"a": 1}}]
)
def test_a_bad_message_is_a_reject_and_leaves_its_row_waiting(bad):
    letters, good = [], [*events(3), {"id": 0, "label": 0}, {"id": 1, "label": 1}]
    result = streambin.run([*good[:4], bad, good[4]], rejects=letters.append, classes=[0, 1], **JOB)
    assert (len(letters), counted(result.labels)) == (1, {"waiting": 1, "matched": 2})


def test_a_half_written_label_is_taken_back(tmp_path):
    source, state, text = (
        tmp_path / "in.csv",
        tmp_path / "state",
        "id,x,label\n1,1.5,\n2,2.5,\n1,,low\n2,,high\n",
    )
    for size in (-3, None):
        source.write_text(text[:size])
        result = streambin.run(source, tmp_path / "out.csv", state=state, **JOB)
    assert (counted(result.labels), list(result.model.classes)) == ({"matched": 2}, ["low", "high"])


def test_a_bad_row_stops_a_file_just_after_the_labels_before_it(tmp_path):
    messages, state = [*events(30), {"id": 0, "label": 0}, {"id": 1, "label": 1}], tmp_path / "state"
    with pytest.raises(RecordError, match="row 33"):
        streambin.run(write(tmp_path / "in.jsonl", [*messages, {"id": 40, "x": "?!"}]), state=state, **JOB)
    result = streambin.run(tmp_path / "in.jsonl", state=state, rejects=lambda _: None)
    assert (result.rows, result.rejected, counted(result.labels)) == (0, 1, {"waiting": 28, "matched": 2})


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"key": "id"}, "`key` needs `target`"),
        ({"target": "label", "wait": 5}, "`wait` needs `key`"),
        ({"key": "id", "target": "id"}, "both the target and the key"),
        (JOB | {"wait": "2h"}, "is a length of time, so it needs"),
        (JOB | {"wait": 0}, "must be a number of rows"),
        (JOB | {"wait": "soon"}, "must be a number of rows"),
        (JOB | {"discretizer": Discretizer(features=["id"])}, "cannot be a feature too"),
    ],
)
def test_options_that_make_no_sense(arguments, problem):
    with pytest.raises((StreambinError, ValueError), match=problem):
        streambin.run(events(1), **arguments)


def test_a_state_keeps_its_key_and_takes_a_new_wait(tmp_path):
    state = tmp_path / "state"
    streambin.run(events(9, label=1), target="label", state=state)
    assert list(streambin.run(events(10), state=state, **JOB).model.cut_points) == ["x"]
    with pytest.raises(StreambinError, match="contradicts the state, which has id"):
        streambin.run(events(1), state=state, key="x")
    assert counted(streambin.run(events(1, 10), state=state, wait=4).labels) == {"waiting": 4, "never": 7}


def test_a_numeric_target_and_categories_wait_too():
    rows = [{"id": n, "x": n % 9, "town": "abc"[n % 3]} for n in range(90)]
    labels = [{"id": n, "label": n % 9 * 1.5} for n in range(90)]
    late_, direct = (Discretizer("variance", rules=[Rule("town", categorical=True)]) for _ in range(2))
    streambin.run(rows + labels, discretizer=late_, **JOB)
    streambin.run(
        [a | b for a, b in zip(rows, labels, strict=True)], discretizer=direct, ignore=["id"], target="label"
    )
    assert late_.to_bytes() == direct.to_bytes()


def test_paths_name_the_key_and_the_target(tmp_path, capfd):
    messages = [{"meta": {"id": 1}, "pay": {"sum": 2.5}}, {"meta": {"id": 1}, "case": {"fraud": True}}]
    flags = ["--nested", "--key", "meta.id", "--target", "case.fraud", "--model", "naive-bayes"]
    command(write(tmp_path / "in.jsonl", messages), *flags)
    out, said = capfd.readouterr()
    assert json.loads(out) == {"meta": {"id": 1}, "pay": {"sum": 0}, "prediction": None, "probability": None}
    assert "labels: waiting 0, matched 1" in said


@pytest.mark.parametrize(("first", "then"), [("n/k", 1.5), (1.5, "open")])
def test_a_column_may_change_its_type_while_rows_wait(first, then, caplog):
    def messages():  # A generator shows no sample, as a queue does not.
        yield from [*events(2, status=first), *events(40, 2, status=then)]
        yield from ({"id": n, "label": n % 2} for n in range(42))

    class Queue(streambin.connectors.objects.IterableSource):
        table = None

    result = streambin.run(Queue(messages()), rejects=lambda _: None, **JOB)
    assert result.labels.matched == result.rows > 30
    assert ("status" in result.model.cut_points) == (then == 1.5)


def test_a_dropped_feature_leaves_the_waiting_rows(tmp_path):
    state = tmp_path / "state"
    streambin.run(events(9, z=1.5), state=state, **JOB)
    assert cli.main(["edit", str(state), "--drop-feature", "z"]) == 0
    result = streambin.run([{"id": 1, "label": 1}], state=state)
    assert (result.model.n_rows, list(result.model.cut_points)) == (1, ["x"])
