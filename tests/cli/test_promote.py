"""`streambin promote`, for a job whose checkpoint is in a file, and the command's side of publishing."""

import contextlib
import json

import pytest

import streambin
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots.state_file import FileStore

JOB = ["in.jsonl", "--to", "out.jsonl", "--state", "job.bin", "--history", "history.jsonl"]


def labelled(turned=False, name="x", target="y", labels=(0, 1), **more):
    return [{name: n % 10, target: labels[(n % 10 > 2) != turned], **more} for n in range(300)]


def add(folder, records):
    with open(folder / "in.jsonl", "a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def version(folder):
    return Checkpoint.from_bytes((folder / "pub").read_bytes()).version


@pytest.fixture
def job(command, folder):
    add(folder, [*labelled(), *({"id": n, "x": 5} for n in range(20))])
    command("run", *JOB, "--target", "y", "--key", "id", "--model", "scorecard", "--event", "1")
    command("run", "in.jsonl", "--state", "job.bin", "--publish", "pub")
    return folder / "job.bin"


def test_the_job_keeps_its_place_and_its_waiting_rows_and_its_versions_rise(command, folder, job):
    streambin.run(labelled(turned=True) * 2, target="y", model="scorecard", event=1, state="better.bin")
    before = version(folder)
    assert "600 rows, and keeps its place and 20 waiting rows" in command("promote", "better.bin", job).err
    add(folder, [{"id": 20, "x": 5}, *({"id": n, "y": 0} for n in range(20))])
    assert "matched 20" in command("run", *JOB).err
    *old, new = read(folder / "out.jsonl")
    assert (len(old), streambin.load(job).discretizer.n_rows) == (320, 620)
    assert (old[-1]["prediction"], new["prediction"]) == (1, 0)
    assert new["streambin_version"] > old[-1]["streambin_version"]
    command("run", "in.jsonl", "--state", job, "--publish", "pub")
    assert version(folder) > before


def test_a_published_model_can_be_promoted_and_the_job_is_not_published_into(command, folder, job):
    command("promote", "pub", job)
    assert "is a published model" in command("promote", job, "pub", status=1).err
    add(folder, [{"id": 20, "x": 5}])
    command("run", *JOB)
    *_, old, new = read(folder / "out.jsonl")
    assert (new["x"], new["streambin_version"]) == (old["x"], old["streambin_version"] + 1)


@pytest.mark.parametrize(
    ("rows", "settings", "problem"),
    [
        (labelled(), {"model": None}, "only one of the two models predicts"),
        (labelled(), {"output": "interval"}, "its --output is interval"),
        (labelled(), {"event": 0}, "its --event is 0"),
        (labelled(target="bad"), {"target": "bad"}, "its target is 'bad'"),
        (labelled(labels=("no", "yes")), {"event": "yes"}, "its classes are"),
        (labelled(name="z"), {}, "no bins for any of"),
        (labelled(income=3), {}, "it reads 'income'"),
        (labelled(), {"categorical": "x"}, "categorical in only one"),
    ],
)
def test_a_model_that_does_not_fit_changes_nothing(command, job, rows, settings, problem):
    streambin.run(rows, state="other.bin", **{"target": "y", "model": "scorecard", "event": 1} | settings)
    before = job.read_bytes()
    assert problem in command("promote", "other.bin", job, status=1).err
    assert job.read_bytes() == before


def test_a_running_job_and_a_damaged_model_are_refused(command, folder, job):
    (folder / "cut.bin").write_bytes(job.read_bytes()[:-9])
    assert "cut.bin: the snapshot is truncated" in command("promote", "cut.bin", job, status=1).err
    with contextlib.closing(FileStore(job)) as worker:
        worker.open()
        assert "in use by another" in command("promote", "pub", job, status=1).err


@pytest.mark.parametrize(("ours", "theirs"), [("1d", "1d"), (None, "1d"), ("1d", None)])
def test_a_model_from_last_month_ends_no_wait(command, ours, theirs):
    def timed(records, start):
        return [record | {"at": start + n} for n, record in enumerate(records)]

    now, job = 1_700_000_000, {"target": "y", "time": "at", "key": "id", "wait": "1h", "state": "job.bin"}
    streambin.run(
        timed(labelled(), now - 30 * 86400), target="y", time="at", halflife=theirs, state="old.bin"
    )
    streambin.run(timed([*labelled(), *({"id": n, "x": 5} for n in range(20))], now), halflife=ours, **job)
    command("promote", "old.bin", "job.bin")
    assert streambin.run(timed(labelled(), now + 320), **job).labels.waiting == 20
    assert streambin.run(timed(labelled(), now + 7200), **job).labels.waiting == 0


def test_a_job_that_publishes_has_outputs_only_if_it_asks(command, folder):
    add(folder, labelled())
    done = command("run", "in.jsonl", "--target", "y", "--publish", "pub")
    assert (done.out, done.err.splitlines()[-1]) == (
        "",
        f"learned 300 rows; published version {version(folder)}",
    )
    assert len(command("run", "in.jsonl", "--publish", "pub", "--to", "-").out.splitlines()) == 300
    outputs = map(json.loads, command("run", "in.jsonl", "--subscribe", "pub").out.splitlines())
    assert {output["streambin_version"] for output in outputs} == {version(folder)}
