"""No single record decides which the classes are."""

import json
import random

import pytest
from late import write

import streambin
from streambin.errors import RecordError, TargetError

JOB = {"target": "y", "trend": "auto"}


def rows(count, labels=(0, 1), seed=0):
    rng = random.Random(seed)
    return [{"x": rng.randrange(10), "y": rng.choice(labels)} for _ in range(count)]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize("good", [rows(60), rows(1100, [0]) + rows(60)], ids=["mixed", "sorted"])
def test_a_file_rejects_a_first_stray_as_it_would_a_later_one(tmp_path, kind, good):
    source, rejects = write(tmp_path / f"in.{kind}", [{"x": 1, "y": "unknown"}, *good]), []
    result = streambin.run(source, rejects=rejects.append, **JOB)
    assert ["'unknown' is a third" in one["reason"] for one in rejects] == [True]
    assert result.model.to_bytes() == streambin.run(good, **JOB).model.to_bytes()
    with pytest.raises(RecordError, match="'unknown' is a third"):
        streambin.run(source, **JOB)


@pytest.mark.long
@pytest.mark.parametrize("model", [None, "scorecard", "naive-bayes"])
@pytest.mark.parametrize("first", [["unknown"], [0, "unknown"], ["unknown", "tbd"]])
def test_on_a_stream_a_stray_gives_up_its_place(tmp_path, first, model):
    messages = [{"x": 1, "y": label} for label in first] + rows(80)
    job = JOB | {"model": model, "rejects": [].append}
    whole = streambin.run(messages, **job)
    assert set(whole.discretizer.classes) == {0, 1}
    assert whole.rejected <= 4
    for part in [*([one] for one in messages[:6]), messages[6:]]:
        restarted = streambin.run(part, state=tmp_path / "state", **job)
    assert restarted.model.to_bytes() == whole.model.to_bytes()


def test_a_late_label_may_be_the_stray():
    events = [{"k": n, "x": n % 10} for n in range(60)]
    labels = [{"k": n, "y": n % 2 if n else "unknown"} for n in range(60)]
    result = streambin.run(events + labels, key="k", rejects=[].append, **JOB)
    assert (set(result.model.classes), result.rejected) == ({0, 1}, 1)


def test_a_stray_does_not_displace_a_rare_class():
    messages = rows(1, [1]) + rows(50, [0]) + rows(1, ["unknown"]) + rows(1, ["tbd"]) + rows(1, [1])
    result = streambin.run(messages, rejects=[].append, **JOB)
    assert (result.model.classes, result.rejected) == ((1, 0), 2)


def test_three_common_labels_stop_the_run(tmp_path):
    messages, to = rows(150, (0, 1, 2)), tmp_path / "out.csv"
    for source, sink in (write(tmp_path / "in.csv", messages), to), (messages, None):
        with pytest.raises(TargetError, match="name the two in `classes`"):
            streambin.run(source, sink, rejects=[].append, **JOB)
    assert not to.exists()
    result = streambin.run(messages, rejects=[].append, classes=[0, 1], **JOB)
    assert result.rejected == sum(row["y"] == 2 for row in messages)


@pytest.mark.parametrize(("stray", "labels"), [("1", (0, 1)), (1, ("0", "1")), ("true", (False, True))])
def test_a_first_label_of_another_type_is_the_same_class(stray, labels):
    good = rows(60, labels)
    model = streambin.run([{"x": 1, "y": stray}, *good], event=json.dumps(stray).strip('"'), **JOB).model
    events = sum(one.class_counts.get(model.event, 0) for one in model.bins("x"))
    assert (len(model.classes), events) == (2, 1 + sum(row["y"] == labels[1] for row in good))


@pytest.mark.parametrize(("event", "count"), [("BaD", 100), ("fraud", 1100)])
def test_a_source_with_no_end_stops_if_the_event_is_no_label(tmp_path, event, count):
    source = write(tmp_path / "in.jsonl", rows(count, ("good", "bad")))
    with pytest.raises(TargetError, match=f"no row has the event '{event}'"):
        streambin.run(source, target="y", event=event, follow=True, stop_at_end=True)


def test_a_stray_label_does_not_make_a_rare_event_overdue(tmp_path):
    source = write(tmp_path / "in.jsonl", rows(1, ["unknown"]) + rows(1100, ["good"]) + rows(1, ["bad"]))
    assert streambin.run(source, target="y", event="bad", follow=True, stop_at_end=True).rows == 1102


@pytest.mark.parametrize(
    ("labels", "n_classes"), [([0, 1, "1"], 2), (["no", "Yes", "YES"], 2), (["a", "b", "A"], 3)]
)
def test_a_note_says_that_labels_are_two_classes_only_if_they_are(caplog, labels, n_classes):
    model = streambin.run([{"x": 1, "y": label} for label in labels], target="y").model
    assert len(model.bins("x")[0].class_counts) == n_classes
    assert ("count as two classes" in caplog.text) == (n_classes == 3)
