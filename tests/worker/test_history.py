"""Every id that a run writes is explained by its history, whatever happened between the runs."""

import collections
import csv
import itertools
import json
import os
import random
import shutil
import threading
import time

import decoder
import mortal
import pytest

import streambin
from streambin import Discretizer, Rule, cli
from streambin.errors import RecordError, SnapshotError, StreambinError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.worker.checkpointer import Checkpointer

XY = {"x", "y"}
FLAGS = ["--target", "label", "--ignore", "n"]


def make_rows(count, start=0):
    rng = random.Random(start)
    rows = [
        {"n": n, "x": round(rng.random() + n / 500, 3), "y": rng.gauss(0, 1)}
        for n in range(start, start + count)
    ]
    return [row | {"label": row["x"] % 0.5 + rng.gauss(0, 0.05) > 0.25} for row in rows]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class Job:
    """Runs with one state and one history, which is a file or a function that cannot be read back."""

    def __init__(self, folder, kind):
        self.state, self.file, self.sent = folder / "state", folder / "history.jsonl", []
        self.to = self.file if kind == "file" else self.sent.append
        self.pairs = []

    @property
    def history(self):
        return decoder.read(self.file) if self.file.exists() else self.sent

    def run(self, rows, **more):
        def take(output):
            (raw,) = (row for row in rows if row["n"] == output["n"])
            self.pairs.append((raw, output))
            if output["n"] % 50 == 0:  # The records are there by now.
                decoder.check(self.history, self.pairs[-1:], XY)

        settings = {"target": "label", "ignore": ["n"], "state": self.state, "history": self.to} | more
        return streambin.run(rows, take if settings["history"] else None, **settings)

    def die(self, rows, monkeypatch):
        """Write outputs, and never commit them."""
        with monkeypatch.context() as patch:
            patch.setattr(Checkpointer, "commit", lambda self, *_, whole=False: whole and 1 / 0)
            with pytest.raises(ZeroDivisionError):
                self.run(rows)

    def check(self):
        return decoder.check(self.history, self.pairs, XY)


@pytest.fixture(params=["file", "function"])
def job(request, tmp_path):
    return Job(tmp_path, request.param)


def test_a_record_is_written_for_each_change_and_no_other(job):
    rows = make_rows(600)
    result, model, changes = job.run(rows), Discretizer(), collections.defaultdict(list)
    for row in rows:
        model.learn_one({name: row[name] for name in XY}, row["label"])
        for name, cuts in model.cut_points.items():
            if changes[name][-1:] != [bins := (list(cuts), [one.id for one in model.bins(name)])]:
                changes[name].append(bins)
    for name in XY:
        assert [(r["cut_points"], r["ids"]) for r in job.history if r["feature"] == name] == changes[name]
    assert job.check()[-1] <= result.version == job.history[-1]["version"]


def test_restarts_write_what_one_run_would(job):
    rows, whole = make_rows(400), []
    for start in range(0, 400, 100):
        job.run(rows[start : start + 100])
        written = len(job.history)
        job.run([])
        assert len(job.history) == written
    streambin.run(rows, target="label", ignore=["n"], history=whole.append)
    assert decoder.changes(job.history) == decoder.changes(whole)


def test_a_run_that_died_is_not_contradicted(job, monkeypatch):
    job.die(make_rows(50), monkeypatch)
    job.run(make_rows(100, 100))
    job.die(make_rows(200, 200), monkeypatch)
    job.die(make_rows(200, 400), monkeypatch)
    job.run(make_rows(200, 600))
    assert len(set(job.check())) > 30


def test_edits_frozen_runs_and_runs_with_no_history(job):
    job.run(make_rows(100))
    written = len(job.history)
    job.run(make_rows(20, 100), frozen=True)
    assert len(job.history) == written
    assert cli.main(["edit", str(job.state), "--drop-feature", "y"]) == 0
    job.run(make_rows(20, 200), frozen=True)
    assert job.history[-1] | {"version": 0} == {"version": 0, "feature": "y", "cut_points": [], "ids": []}
    assert cli.main(["edit", str(job.state), "--drop-class", "True"]) == 0
    job.run(make_rows(20, 250), frozen=True)
    job.run(make_rows(100, 300))
    for start in (400, 600):
        job.run(make_rows(100, start), history=None)
        job.run(make_rows(20, start + 100), frozen=True)
    job.run(make_rows(100, 800))
    job.check()


def test_a_frozen_run_follows_a_state_that_is_replaced(job):
    for seed, size in enumerate([200, 200, 50]):
        streambin.run(make_rows(size, seed), target="label", ignore=["n"]).model.save(job.state)
        for _ in range(2):
            job.run(make_rows(30), frozen=True)
    assert len(set(job.check())) == (3 if job.to is job.file else 6)


def test_a_frozen_run_that_bins_less(job):
    job.run(make_rows(100))
    job.run(make_rows(20), frozen=True, ignore=["y"])
    job.run(make_rows(100, 100))
    job.check()


def test_a_feature_with_one_bin_may_go(tmp_path):
    job = Job(tmp_path, "file")
    job.run([row | {"y": 2.5} for row in make_rows(50)])
    assert cli.main(["edit", str(job.state), "--drop-feature", "y"]) == 0
    job.run(make_rows(20), frozen=True)
    job.check()


def test_a_reload_is_a_new_version(job):
    models = [streambin.run(make_rows(200, seed), target="label", ignore=["n"]).model for seed in (0, 300)]
    models[1].drop(["y"])
    rows, outputs, reload = make_rows(90), [], threading.Event()

    def source():
        for row in rows:
            yield row
            if row["n"] % 30 == 29:
                models[1 - row["n"] // 30 % 2].save(job.state)
                reload.set()

    models[0].save(job.state)
    streambin.run(source(), outputs.append, state=job.state, frozen=True, history=job.to, reload=reload)
    assert len(set(decoder.check(job.history, zip(rows, outputs, strict=True), XY))) == 3


def test_versions_rise_when_the_state_goes_back_or_is_lost(job, tmp_path):
    job.run(make_rows(100))
    old = shutil.copy(job.state, tmp_path / "old")
    job.run(make_rows(100, 100))
    job.run(make_rows(100, 300), state=old)
    job.run(make_rows(100, 400), state=None)
    job.state.unlink()
    job.run(make_rows(100, 500))
    assert job.check()[-1] < 2**53


def test_a_clock_that_is_set_back_repeats_no_version(job, monkeypatch):
    job.run(make_rows(100))
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    job.run(make_rows(100, 100))
    job.check()


@pytest.mark.long
def test_two_jobs_may_share_a_history(job):
    rows, outputs = make_rows(320), []

    def interleaved():
        for row in rows:
            if row["n"] % 220 == 50:
                job.run(make_rows(40, 1000 + row["n"]))
            yield row

    model = Discretizer("quantile", refresh_every=1)
    streambin.run(interleaved(), outputs.append, discretizer=model, ignore=["n"], history=job.to)
    # So many versions take more than one range of the clock's numbers.
    assert len(set(decoder.check(job.history, zip(rows, outputs, strict=True), XY))) > 300
    job.check()


def test_a_history_of_the_last_release_goes_on(job):
    job.run(make_rows(100))
    # As 0.2.0 left it after a kill: versions from 1, and a million numbers reserved.
    state, first = Checkpoint.from_bytes(job.state.read_bytes()), job.history[0]["version"] - 1
    place, version, digests = state.extras["history"]
    state.extras["history"] = [place, version - first, version - first + 10**6, 100, digests]
    job.state.write_bytes(state.to_bytes())
    for record in job.sent:
        record["version"] -= first
    for _, output in job.pairs:
        output["streambin_version"] -= first
    job.run(make_rows(20, 100), frozen=True)
    assert job.pairs[-1][1]["streambin_version"] == version - first
    job.run(make_rows(100, 200))
    job.check()


@pytest.mark.parametrize("damage", ["removed", "torn", "other"])
def test_a_new_or_damaged_file_explains_what_follows(tmp_path, damage):
    job = Job(tmp_path, "file")
    version = job.run(make_rows(100)).version
    if damage == "removed":
        job.file.unlink()
    elif damage == "torn":
        job.file.write_bytes(job.file.read_bytes() + b'{"version":99,"fea')
    else:
        job.file = job.to = tmp_path / "other.jsonl"
    job.pairs.clear()
    job.run(make_rows(100, 100))
    assert job.check()[0] >= version


@pytest.mark.parametrize(
    "saved",
    [bytes.rstrip, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), lambda text: text + b"\n"],
)
def test_a_file_that_an_editor_has_saved_loses_nothing(tmp_path, saved):
    job = Job(tmp_path, "file")
    job.run(make_rows(100))
    before = job.history
    job.file.write_bytes(saved(job.file.read_bytes()))
    job.run(make_rows(100, 100))
    assert job.history[: len(before)] == before
    job.check()


@pytest.mark.parametrize("seed", range(int(os.environ.get("STREAMBIN_SEEDS", 30))))
def test_groups_special_values_and_fields_that_change_their_type(tmp_path, seed):
    rng, rows = random.Random(seed), []
    values = {"x": [None, *range(-3, 4), 0.5], "fixed": [0, 1, 1.5, 3], "town": [None, *"abcdefghz"]}
    for n in range(90):
        if n % 15 == 0:
            values["late"] = rng.choice([[None], [None, "a", "b"], [None, *range(9)], [None, "a", 1]])
        row = {name: rng.choice(some) for name, some in values.items() if rng.random() < 0.7}
        rows.append(row | {"n": n, "label": rng.random() < 0.5})
    rules = [Rule("x", special=[-3, 2]), Rule("fixed", cuts=[1, 2])]
    rules = [Rule(categorical="auto")] * (seed % 2) + [*rules, Rule("town", categorical=True, special=["z"])]
    model = {"rules": rules, "refresh_every": 3, "n_centroids": 4, "halflife": rng.choice([None, 2])}
    job, outputs = Job(tmp_path, rng.choice(["file", "function"])), []
    settings = {"target": "label", "ignore": ["n"], "rejects": lambda _: None, "state": job.state}
    for start, stop in itertools.pairwise([0, *sorted(rng.sample(range(90), 3)), 90]):
        part = rows[start:stop]
        streambin.run(part, outputs.append, discretizer=Discretizer(**model), history=job.to, **settings)
    pairs, history = [(rows[out["n"]], out) for out in outputs], job.history
    decoder.check(history, pairs, {"x", "fixed", "town"})
    # A field that may be text passes through at times.
    for raw, out in pairs:
        if out.get("late") != raw.get("late"):
            decoder.check(history, [(raw, out)], {"late"})


@pytest.mark.long
def test_kills_leave_the_files_of_an_unbroken_run(tmp_path):
    rows, rng, kills = make_rows(1200), random.Random(0), 0
    source = write(tmp_path / "in.jsonl", rows)

    def arguments(name):
        paths = [tmp_path / f"{name}.{kind}" for kind in ("out.jsonl", "history.jsonl", "state")]
        return [source, *FLAGS, "--to", paths[0], "--history", paths[1], "--state", paths[2]], paths[:2]

    unbroken, (output, history) = arguments("unbroken")
    assert not mortal.run(unbroken, tmp_path / "log")
    decoder.check(decoder.read(history), zip(rows, decoder.read(output), strict=True), XY)
    while kills < 10:
        broken, files = arguments(f"broken{kills}")
        while mortal.run(broken, tmp_path / "log", mortal.draw(rng) if kills < 10 else None):
            kills += 1
        assert [path.read_bytes() for path in files] == [output.read_bytes(), history.read_bytes()]
        if not kills or (tmp_path / f"broken{kills}.state").exists():
            kills += 1


def test_a_half_written_last_row_is_taken_back(job, tmp_path):
    rows = make_rows(8)
    source, output = tmp_path / "in.csv", tmp_path / "out.jsonl"
    text = "label,x\n" + "".join(f"{row['n'] == 7},{row['n'] * 100}\n" for row in rows)
    for size in (-3, None):
        source.write_text(text[:size])
        streambin.run(source, output, discretizer=Discretizer("uniform", 2), state=job.state, history=job.to)
    assert decoder.latest(job.history, 2**53)["x"]["cut_points"] == [350]


@pytest.mark.parametrize("model", ["naive-bayes", "scorecard"])
def test_text_that_is_scored_has_records_and_identifiers_have_none(job, model):
    rows = [row | {"mail": f"user{row['n']}@example.org"} for row in make_rows(300)]
    for row in rows:
        row["town" if row["n"] < 200 else "city"] = "high" if row["label"] else "low"
    for start in range(0, 300, 150):
        job.run(rows[start : start + 150], model=model)
    decoder.check(job.history, job.pairs, {*XY, "town", "city", "mail"})
    before, after = (decoder.latest(job.history, job.pairs[n][1]["streambin_version"]) for n in (199, 299))
    assert (before.keys() - XY, after.keys() - XY) == ({"town"}, {"town", "city"})
    assert sorted(after["town"]["text_groups"]) == ([["high"], ["low"]] if model == "scorecard" else [])
    assert "example.org" not in json.dumps(job.history)
    unbroken = []
    streambin.run(rows, target="label", ignore=["n"], model=model, history=unbroken.append)
    assert decoder.changes(job.history) == decoder.changes(unbroken)


def test_tables_get_a_column(tmp_path):
    source, history = tmp_path / "in.arff", tmp_path / "history.jsonl"
    source.write_text("@relation r\n@attribute x numeric\n@data\n" + "".join(f"{n}\n" for n in range(30)))
    for name in ("out.arff", "out.csv"):
        streambin.run(source, tmp_path / name, history=history)
    assert "@attribute streambin_version numeric" in (tmp_path / "out.arff").read_text()
    with open(tmp_path / "out.csv") as file:
        outputs = [{name: int(cell) for name, cell in row.items()} for row in csv.DictReader(file)]
    decoder.check(decoder.read(history), zip([{"x": n} for n in range(30)], outputs, strict=True), {"x"})


@pytest.mark.parametrize(
    ("history", "problem"),
    [
        ("history.csv", "plain JSON Lines"),
        ("out.jsonl", "already the output file"),
        ("bad.jsonl", "already the rejects file"),
        ("state", "already the state file"),
        ("in.jsonl", "already the source file"),
        ("mine.jsonl", "something other than a history"),
    ],
)
def test_a_wrong_destination_is_refused(tmp_path, monkeypatch, history, problem):
    monkeypatch.chdir(tmp_path)
    files = [write(tmp_path / name, make_rows(3)) for name in ("in.jsonl", "mine.jsonl")]
    with pytest.raises(StreambinError, match=problem):
        streambin.run("in.jsonl", "out.jsonl", state="state", rejects="bad.jsonl", history=history)
    assert [decoder.read(file) for file in files] == [make_rows(3)] * 2


def test_a_version_in_the_input_is_not_overwritten():
    with pytest.raises(RecordError, match="'streambin_version' has the name of a field that `history` adds"):
        streambin.run([{"x": 1, "streambin_version": 7}], history=lambda _: None)


@pytest.mark.parametrize(
    "kept", [7, [], [None, -1, 0, 0, []], [[], 1, 0, 0, []], [None, 1, 0, 0, [[[], b""]]]]
)
def test_a_damaged_checkpoint_is_refused(job, kept):
    job.state.write_bytes(Checkpoint(Discretizer(), extras={"history": kept}).to_bytes())
    with pytest.raises(SnapshotError, match="damaged"):
        job.run(make_rows(3))


@pytest.mark.parametrize("model", [None, "naive-bayes"])
def test_nested_rows_that_wait_for_their_labels(job, model):
    rows, messages, outputs = make_rows(300), [], []
    for n, row in enumerate(rows):
        messages.append({"of": {"id": n}, "at": {"x": row["x"], "y": row["y"]}})
        messages += [{"of": {"id": n - 40}, "is": {"bad": rows[n - 40]["label"]}}] * (n >= 40)
    more = {"nested": True, "key": "of.id", "target": "is.bad", "model": model}
    for start, stop in itertools.pairwise([0, 20, 30, 200, len(messages)]):
        result = streambin.run(messages[start:stop], outputs.append, state=job.state, history=job.to, **more)
    assert (result.labels.matched, result.labels.waiting) == (260, 40)
    assert [out["of"] for out in outputs] == [{"id": n} for n in range(300)]
    assert ("prediction" in outputs[-1]) == bool(model)
    history = [record | {"feature": record["feature"].removeprefix("at.")} for record in job.history]
    assert (
        len(set(decoder.check(history, zip(rows, (out | out["at"] for out in outputs), strict=True), XY))) > 9
    )
