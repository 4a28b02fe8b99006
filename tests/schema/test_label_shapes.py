"""A label that repeats fields of its row is still a label, and a row with its own label is still a row."""

import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from late import JOB, counted, write

import streambin


def event(n):
    return {"id": n, "version": 2, "amount": n % 7 + 0.5, "age": n % 5}


def label(n, repeats=()):
    return {"id": n, "label": int(n % 7 > 3)} | {name: event(n)[name] for name in repeats}


def stream(seed, repeats, earliest=-5):
    """Return 60 events with labels that come early, in time, after a wait of 10 rows, twice or never."""
    rng, timed = random.Random(seed), [(n, event(n)) for n in range(60)]
    for n in range(60):
        times = [max(0.5, n + rng.uniform(earliest, 15)) for _ in range(rng.choice([0, 1, 1, 2]))]
        timed += [(time, label(n, repeats)) for time in times]
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def run_in_parts(messages, stops, **options):
    outputs = []
    for start, stop in itertools.pairwise([0, *sorted(stops), None]):
        result = streambin.run(messages[start:stop], outputs.append, wait=10, **JOB, **options)
    return outputs, counted(result.labels), result.scores, result.model.to_bytes()


@settings(max_examples=10)
@given(
    st.integers(0, 999),
    st.sampled_from([["version"], ["version", "amount"], ["version", "amount", "age"]]),
    st.lists(st.integers(0, 100), max_size=2),
)
def test_labels_that_repeat_fields_give_what_bare_ones_do(tmp_path_factory, seed, repeats, stops):
    earliest = 0.1 if "age" in repeats else -5  # An early copy of a whole row is a row with its label.
    state, options = tmp_path_factory.mktemp("job") / "state", {"model": "naive-bayes"}
    bare = run_in_parts(stream(seed, [], earliest), [], **options)
    assert run_in_parts(stream(seed, repeats, earliest), stops, state=state, **options) == bare


def test_a_frozen_job_scores_such_labels(tmp_path):
    options = {"state": tmp_path / "state", "model": "naive-bayes"}
    run_in_parts(stream(0, []), [], **options)
    bare = run_in_parts(stream(1, []), [], frozen=True, **options)
    assert run_in_parts(stream(1, ["version", "amount"]), [], frozen=True, **options) == bare


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_file_may_begin_with_such_labels(tmp_path, kind):
    messages = [label(n, ["version", "amount"]) for n in range(30)] + [event(n) for n in range(40)]
    result = streambin.run(write(tmp_path / f"in.{kind}", messages), **JOB)
    assert (result.rows, counted(result.labels)) == (40, {"matched": 30, "early": 30, "waiting": 10})


def test_a_label_before_the_first_row_does_not_decide_how_later_ones_are_read():
    repeats = ["version", "amount"]
    messages = [label(n, repeats) for n in range(5)] + [event(n) for n in range(150)]
    result = streambin.run([*messages, label(150, repeats), event(150)], **JOB)
    assert result.labels.early == 1


def test_chargebacks_may_be_a_file_of_their_own(tmp_path):
    job = JOB | {"state": tmp_path / "state", "model": "naive-bayes"}
    streambin.run(write(tmp_path / "rows.csv", [event(n) for n in range(40)]), **job)
    for part in range(20), range(20, 40):
        result = streambin.run(
            write(tmp_path / f"{part[0]}.csv", [label(n, ["amount"]) for n in part]), **job
        )
    assert (result.rows, counted(result.labels)) == (0, {"matched": 40})


@pytest.mark.parametrize("share_waiting", [0, 0.7])
def test_rows_with_their_own_labels_and_gaps_stay_rows(share_waiting):
    rng, rows = random.Random(0), []
    for n in range(300):
        row = event(n) if rng.random() < share_waiting else event(n) | label(n)
        if n > 20 and rng.random() < 0.05:
            del row[rng.choice(["amount", "age"])]
        rows.append(row)
    assert streambin.run(rows, **JOB).rows == 300


def test_labelled_rows_may_share_a_key():
    assert streambin.run([event(n) | label(n) | {"id": n % 3} for n in range(50)], **JOB).rows == 50


@pytest.mark.parametrize(
    ("keys", "features", "gaps", "share_waiting"),
    [(20, 4, 0.05, 0), (600, 2, 0.08, 0), (600, 8, 0.4, 0.7)],
    ids=["shared keys", "two features", "very sparse"],
)
def test_sparse_rows_with_their_own_labels_all_get_outputs(keys, features, gaps, share_waiting):
    rng, rows = random.Random(1), []
    for n in range(600):
        values = {f"x{j}": rng.random() for j in range(features) if rng.random() > gaps} or {"x0": 0.5}
        rows.append(values | ({"id": n % keys} if rng.random() < share_waiting else label(n % keys)))
    assert streambin.run(rows, **JOB).rows == 600


def test_rows_with_their_own_labels_may_lose_features_for_good():
    rows = [event(n) | label(n) for n in range(50)] + [label(n, ["amount"]) for n in range(30, 80)]
    assert streambin.run(rows, **JOB).rows == 100


@pytest.mark.parametrize(
    ("repeats", "options"), [(["version"], {}), (["version", "amount"], {"time": "ts", "wait": "1h"})]
)
def test_a_queue_may_begin_with_labels_that_cannot_be_rows(repeats, options):
    messages = [label(n, repeats) for n in range(30)] + [event(n) | {"ts": n} for n in range(40)]
    result = streambin.run(iter(messages), **JOB, **options)
    assert (result.rows, counted(result.labels)) == (40, {"matched": 30, "early": 30, "waiting": 10})
