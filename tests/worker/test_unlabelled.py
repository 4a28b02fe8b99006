"""A source that reports only one class."""

import csv
import json
import math
import random
from statistics import fmean

import late
import pytest
from late import JOB, counted, events, write

import streambin
from streambin import Discretizer, cli
from streambin.errors import StreambinError

WAIT = 200


def payments(count):
    """Return each payment and whether it is fraud, and the messages: frauds are reported within the wait."""
    rng, rows, timed = random.Random(0), [], []
    for n in range(count):
        row = {"id": n, "ts": 60 * n, "x": rng.randrange(10) + 0.5}
        rows.append((row, rng.random() < (0.5 if row["x"] > 8 else 0.05)))
        timed.append((n, row))
        if rows[-1][1]:
            timed.append((n + rng.uniform(-3, WAIT / 2), {"id": n, "label": True}))
    return rows, [message for _, message in sorted(timed, key=lambda pair: pair[0])]


ROWS, MESSAGES = payments(800)


@pytest.mark.parametrize("more", [{}, {"wait": WAIT}, {"wait": WAIT, "classes": [False, True]}])
@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
def test_one_class_predicts_nothing_and_the_note_names_the_cure(model, more, caplog):
    outputs = []
    streambin.run(MESSAGES, outputs.append, model=model, time="ts", **JOB, **more)
    assert {(output["prediction"], output["probability"]) for output in outputs} == {(None, None)}
    assert "`unlabelled`" in caplog.text


@pytest.mark.parametrize("halflife", [None, "2h"])
@pytest.mark.parametrize("model", ["scorecard", "naive-bayes"])
def test_the_model_is_that_of_full_labels_which_all_come_a_wait_late(model, halflife, tmp_path):
    job = JOB | {"model": model, "time": "ts", "halflife": halflife}
    full, outputs, expected = [], [], []
    for n, (row, _) in enumerate(ROWS):
        full.append(row)
        if n >= WAIT:
            full.append({"id": n - WAIT, "label": ROWS[n - WAIT][1]})
    wanted = streambin.run(full, expected.append, **job)

    state = tmp_path / "state"
    streambin.run(MESSAGES[:500], outputs.append, state=state, wait=WAIT, unlabelled="false", **job)
    result = streambin.run(MESSAGES[500:], outputs.append, state=state)
    assert outputs == expected
    assert result.scores == wanted.scores
    assert result.labels.never == sum(not fraud for _, fraud in ROWS[:-WAIT])
    assert result.labels.matched == sum(fraud for _, fraud in ROWS)


def test_probabilities_are_calibrated_though_frauds_come_sooner():
    outputs = []
    job = {"model": "naive-bayes", "event": True, "time": "ts", "halflife": "2h", "wait": "200m"}
    streambin.run(MESSAGES, outputs.append, unlabelled=False, **job, **JOB)
    given = [output["probability"] for output in outputs if output["probability"] is not None]
    assert len(given) > 500
    assert fmean(given) == pytest.approx(fmean(fraud for _, fraud in ROWS), abs=0.03)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    ("sent", "typed", "meant"),
    [(True, "false", False), (True, "0", False), (1, "0", 0), ("1", "0", "0"), ("fraud", "ok", "ok")],
)
def test_the_label_has_the_type_of_those_that_come(sent, typed, meant, classes, tmp_path):
    source = write(tmp_path / "in.jsonl", [*events(3), {"id": 1, "label": sent}, *events(9, 3)])
    flags = [*late.FLAGS, "--wait", "5", "--unlabelled", typed, "--state", str(tmp_path / "state")]
    if classes:
        flags += ["--classes", f"{json.dumps(meant)},{json.dumps(sent)}"]
    assert cli.main(["run", str(source), "--to", str(tmp_path / "out.jsonl"), *flags]) == 0
    counts = streambin.load(tmp_path / "state").bins("x")[0].class_counts
    assert {repr(label): count for label, count in counts.items()} == {repr(meant): 6, repr(sent): 1}


@pytest.mark.parametrize("classes", [None, "0,1"])
def test_a_label_that_comes_after_the_first_waits_have_ended_makes_no_third_class(classes):
    given = [*events(9), {"id": 7, "label": "1"}, {"id": 8, "label": "0"}, *events(9, 9)]
    model = streambin.run(given, wait=5, unlabelled="0", classes=classes, **JOB).model
    assert sorted(model.bins("x")[0].class_counts.values()) == [1, 12]


def test_a_table_whose_label_is_mostly_empty(tmp_path):
    rows = [row | {"label": "yes" if fraud else ""} for row, fraud in ROWS]
    job = {"wait": 50, "unlabelled": "no", "time": "ts", "model": "naive-bayes"}
    result = streambin.run(write(tmp_path / "in.csv", rows), tmp_path / "out.csv", **job, **JOB)
    frauds = math.fsum(one.class_counts["yes"] for one in result.discretizer.bins("x"))
    assert (frauds, result.discretizer.n_rows) == (sum(fraud for _, fraud in ROWS[:-50]), 750)
    with open(tmp_path / "out.csv") as file:
        assert [row["label"] for row in csv.DictReader(file)] == [row["label"] for row in rows]


def test_a_row_that_waits_with_its_own_label_is_still_a_row_if_it_lacks_a_feature():
    given = [row | ({} if row["id"] % 10 == 9 else {"z": 1.5}) for row in events(200, label=1, w=2.5)]
    assert streambin.run(given, unlabelled=0, **JOB).rows == 200


def test_only_a_wait_that_is_over_gives_the_label():
    reported, twice, too_late = {"id": 2, "label": 1}, {"id": 2, "label": 0}, {"id": 0, "label": 1}
    given = [*events(3), reported, twice, *events(1, 1), {"x": 1.5}, *events(5, 3), too_late]
    result = streambin.run(given, wait=5, unlabelled=0, **JOB)
    expected = {"waiting": 5, "matched": 1, "twice": 1, "late": 1, "never": 3, "repeated": 1, "keyless": 1}
    assert counted(result.labels) == expected
    assert result.model.bins("x")[0].class_counts == {0: 2, 1: 1}


def test_a_numeric_target_takes_a_number():
    given = [*events(4), {"id": 1, "label": 10.0}, *events(4, 4)]
    model = streambin.run(given, method="variance", wait=4, unlabelled="0", **JOB).model
    assert model.bins("x")[0].mean_target == pytest.approx(2.5)


def test_a_frozen_run_scores_the_rows_that_got_no_label(tmp_path):
    job = JOB | {"wait": WAIT, "unlabelled": False, "state": tmp_path / "state"}
    streambin.run(MESSAGES, model="naive-bayes", time="ts", **job)
    assert streambin.run(MESSAGES, frozen=True, **job).scores.count == len(ROWS) - WAIT


def test_a_state_that_counted_only_the_frauds_must_drop_them_first(tmp_path):
    state = tmp_path / "state"
    streambin.run(MESSAGES[:500], state=state, wait=WAIT, time="ts", **JOB)
    with pytest.raises(StreambinError, match="False would seem too rare"):
        streambin.run(MESSAGES[500:], state=state, unlabelled=False)
    assert cli.main(["edit", str(state), "--drop-class", "true"]) == 0
    assert set(streambin.run(MESSAGES[500:], state=state, unlabelled=False).model.classes) == {False, True}


def test_a_bad_label_is_rejected_when_it_comes():
    letters, given = [], [*events(3), {"id": 1, "label": "many"}, {"id": 2, "label": 3.5}]
    job = {"discretizer": Discretizer("variance"), "unlabelled": 0, "rejects": letters.append}
    assert (streambin.run(given, **job, **JOB).labels.matched, len(letters)) == (1, 1)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"target": "label", "unlabelled": False}, "`unlabelled` needs `key`"),
        (JOB | {"unlabelled": " "}, "must be a label"),
        (JOB | {"unlabelled": "fine", "classes": "ok,fraud"}, "'fine' is not one of the classes"),
        (JOB | {"unlabelled": "none of it", "method": "variance"}, "must be a number"),
    ],
)
def test_a_label_that_cannot_be_given(arguments, problem):
    with pytest.raises((StreambinError, ValueError), match=problem):
        streambin.run(events(1), **arguments)
