"""What a checkpoint keeps of the rows that wait for their labels."""

import datetime
import logging
import random

import late
import mortal
import msgpack
import pytest
from late import JOB, counted, events, write

import streambin
from streambin import Discretizer, NaiveBayes
from streambin.errors import SnapshotError
from streambin.estimators.model import seal
from streambin.formats import lines
from streambin.pipeline import waiting
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.default_label import DefaultLabel
from streambin.pipeline.journal import Journal
from streambin.pipeline.pipeline import Pipeline
from streambin.snapshots import journal
from streambin.snapshots.state_file import FileStore


def test_text_that_only_passes_through_is_not_stored(tmp_path):
    streambin.run(events(9, name="private"), state=tmp_path / "state", **JOB)
    assert b"private" not in (tmp_path / "state").read_bytes()


def test_memory_is_bounded_whatever_the_wait(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(waiting, "MAX_WAITING", 20)
    monkeypatch.setattr(waiting, "REMEMBERED", 10)
    strays = [{"id": -n, "label": 1} for n in range(1, 100)]
    result = streambin.run(events(100) + strays, state=tmp_path / "state", **JOB)
    assert counted(result.labels) == {"waiting": 20, "never": 80, "held": 20, "unmatched": 79}
    assert len(Checkpoint.from_bytes((tmp_path / "state").read_bytes()).waiting.done.entries) == 10
    assert "room for only 20 waiting rows" in caplog.text


@pytest.mark.long
def test_a_commit_does_not_write_the_waiting_rows_again(tmp_path, monkeypatch):
    state, sizes, commit = tmp_path / "state", [], FileStore.commit
    streambin.run(events(5000), state=state, wait=5000, **JOB)

    stored = [state.read_bytes()]

    def measured(self, data):
        sizes.append(len(journal.added(stored[-1], data) or data))
        stored.append(data)
        commit(self, data)

    monkeypatch.setattr(FileStore, "commit", measured)
    monkeypatch.setattr(FileStore, "interval", 0)
    monkeypatch.setattr(lines, "READ_BYTES", 500)
    monkeypatch.setattr("time.monotonic", iter(range(0, 10**9, 100)).__next__)
    streambin.run(write(tmp_path / "in.jsonl", events(2000, 5000)), state=state)
    assert len(sizes) > 50
    assert max(sizes[2:-1]) < sizes[-1] / 100


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("unlabelled", [None, "low"])
def test_a_journal_stands_for_the_whole_checkpoint(frozen, unlabelled):
    model = NaiveBayes()
    late.join(late.make_messages(50, 1), model, 10)
    model.discretizer.mutate({"time": "ts", "halflife": "1h"})
    pipeline = Pipeline(model, waiting.Waiting(datetime.timedelta(minutes=15)), frozen=frozen)
    pipeline.waiting.unlabelled = unlabelled and DefaultLabel(unlabelled)
    checkpoint = Checkpoint(model, waiting=pipeline.waiting, scores=pipeline.scores)
    log = Journal(checkpoint.to_bytes(), pipeline, checkpoint.notes())
    for message in late.make_messages(60, wait=15):
        key = str(message["id"])
        if "x" in message:
            n = message["id"]
            time = message["ts"] + (1e5 if n % 20 == 9 else 0.0) + (1e4 if n > 50 else 0.0)
            pipeline.take_row({"x": message["x"], "note": "ab"[n % 2], "ts": time}, message.get("label"), key)
        else:
            pipeline.take_label(key, message["label"])
        data = bytes(log.extend(checkpoint.notes()))
        assert Checkpoint.from_bytes(data).to_bytes() == checkpoint.to_bytes()
    assert pipeline.scores.count > 20


def test_a_loaded_model_saves_the_rows_of_its_journal(tmp_path):
    pipeline, state = Pipeline(Discretizer(), waiting.Waiting()), tmp_path / "state"
    checkpoint = Checkpoint(pipeline.model, waiting=pipeline.waiting)
    log = Journal(checkpoint.to_bytes(), pipeline, checkpoint.notes())
    pipeline.take_row({"x": 1.0}, None, "7")
    checkpoint.sources["queue"] = 1
    state.write_bytes(bytes(log.extend(checkpoint.notes())))
    streambin.load(state).save(state)
    assert state.read_bytes() == checkpoint.to_bytes()


JUNK = [None, -1, 1.5, "x", [], {}, b"\xc1", msgpack.packb(["k", 0, 0.0, b"\x90"]), msgpack.packb([[], []])]


PARTS = [
    "wait",
    "counts",
    "unlabelled",
    "present",
    "now",
    "seen",
    "asked",
    "shapes",
    "rows",
    "labels",
    "done",
]


@pytest.mark.parametrize("part", PARTS)
def test_damaged_waiting_rows_are_refused_or_harmless(tmp_path, part, caplog):
    state, refused = tmp_path / "state", 0
    caplog.set_level(logging.ERROR)
    streambin.run(late.make_messages(30, wait=10), state=state, wait=10, **JOB)
    start = Checkpoint.from_bytes(state.read_bytes())
    for junk in JUNK:
        notes = start.notes() | {"waiting": start.waiting.pack() | {part: junk}}
        state.write_bytes(seal(start.model, notes))
        try:
            assert streambin.run(events(20, 100), state=state, wait=10).rows == 20
        except SnapshotError:
            refused += 1
    assert refused >= len(JUNK) / 2


@pytest.mark.parametrize(
    ("kind", "more"),
    [
        ("csv", ["--time", "ts", "--wait", "40m", "--halflife", "3h"]),
        ("jsonl", ["--ignore", "ts", "--wait", "40", "--model", "scorecard"]),
        pytest.param(
            "jsonl",
            ["--time", "ts", "--wait", "40m", "--unlabelled", "low", "--model", "naive-bayes"],
            marks=pytest.mark.long,
        ),
    ],
)
def test_kills_leave_the_files_of_an_unbroken_run(tmp_path, kind, more):
    source, rng, kills = write(tmp_path / f"in.{kind}", late.make_messages(900)), random.Random(kind), 0

    def job(name):
        files = [tmp_path / f"{name}.{end}" for end in (kind, "history.jsonl", "state")]
        flags = [*late.FLAGS, *more, "--to", files[0], "--history", files[1], "--state", files[2]]
        return [source, *flags], files

    def left(files):
        state = Checkpoint.from_bytes(files[2].read_bytes())
        return files[0].read_bytes(), files[1].read_bytes(), state.model.to_bytes(), state.pipeline().pack()

    arguments, unbroken = job("unbroken")
    assert not mortal.run(arguments, tmp_path / "log")
    for round_ in range(mortal.KILLS):
        arguments, files = job(f"broken{round_}")
        while mortal.run(arguments, tmp_path / "log", mortal.draw(rng) if kills < mortal.KILLS / 4 else None):
            kills += 1
        assert left(files) == left(unbroken)
        if kills >= mortal.KILLS / 4:
            break
    assert kills
