"""A learning job publishes its model to a file, and a frozen worker follows it there."""

import bisect
import contextlib
import json
import logging
import random
import threading
import time

import msgpack
import pytest
from scraping import Scraper

import streambin
from streambin import cli
from streambin.connectors import Message, Source, published
from streambin.errors import StreambinError
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots import envelope


def rows(edge, name="x", count=200):
    return [{name: n % 10, "y": n % 10 > edge} for n in range(count)]


def publish(path, edge, name="x", **settings):
    settings = {"output": "interval"} | settings
    return streambin.run(rows(edge, name), target="y", publish=path, **settings).published


def version_in(path):
    return Checkpoint.from_bytes(published.read(path)).version


class Script(Source):
    """Gives a row at the start, and one after each step, once the step's own condition holds."""

    name, replays = "script", False

    def __init__(self, *steps):
        self.steps, self.is_ready = [lambda: None, *steps], None
        self.deadline = time.monotonic() + 60

    def read(self):
        assert time.monotonic() < self.deadline
        if self.is_ready is None:
            if not self.steps:
                return None
            self.is_ready = self.steps.pop(0)() or (lambda: True)
        if not self.is_ready():
            time.sleep(0.01)
            return []
        self.is_ready = None
        return [Message({"x": 5, "y": True}, 0)]


@pytest.fixture
def path(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "streambin")
    return tmp_path / "model.pub"


def test_the_last_model_is_published_and_keeps_its_positions_to_itself(path, tmp_path):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows(2)))
    result = streambin.run("in.jsonl", target="y", state="state.bin", publish=path)
    state = Checkpoint.from_bytes(path.read_bytes())
    assert streambin.load(path).to_bytes() == result.model.to_bytes()
    assert (state.version, state.sources, state.fields["target"]) == (result.published, {}, "y")
    result.model.save("saved.bin")
    assert list(Checkpoint.from_bytes((tmp_path / "saved.bin").read_bytes()).sources) == ["in.jsonl"]
    # The same model keeps its version, and one that is saved again has none.
    assert streambin.run("in.jsonl", state="state.bin", publish=path).published == result.published
    streambin.load(path).save("saved.bin")
    assert version_in("saved.bin") is None


def test_versions_rise_though_the_clock_goes_back_or_the_file_is_lost(path, monkeypatch):
    first = publish(path, 2)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: 10**9)
        assert publish(path, 3) == first + 1
    path.unlink()
    while time.time() * 1000 < first + 2:
        pass
    assert publish(path, 4) > first + 1


def test_a_running_job_publishes_only_what_is_committed(path, tmp_path):
    seen = []

    class Rows(Source):
        name, replays = "rows", False

        def read(self):
            if path.exists():
                seen.append((streambin.load(path).n_rows, streambin.load("state.bin").n_rows))
            time.sleep(0.01)
            return None if seen else [Message(row, 0) for row in rows(2, count=10)]

    result = streambin.run(Rows(), target="y", state="state.bin", publish=path, publish_every=0.01)
    assert 0 < seen[0][0] == seen[0][1] <= result.model.n_rows


@pytest.mark.parametrize("by", [None, "device"])
def test_the_history_of_a_job_with_no_outputs_decodes_those_of_its_subscribers(path, tmp_path, by):
    generator, outputs = random.Random(0), []
    for shift in (0, 0, 5):
        data = [{"device": "ab"[n % 2], "x": generator.gauss(shift + n % 2, 1)} for n in range(400)]
        job = {"method": "quantile", "by": by, "state": "state.bin", "history": "history.jsonl"}
        streambin.run(data, publish=path, **job)
        streambin.run([row | {"raw": row["x"]} for row in data], outputs.append, subscribe=path)
    records = [json.loads(line) for line in (tmp_path / "history.jsonl").read_text().splitlines()]
    assert len({output["streambin_version"] for output in outputs}) == 3
    for output in outputs:
        group = by and {by: output[by]}
        known = [one for one in records if one["version"] <= output["streambin_version"]]
        *_, record = (one for one in known if one.get("by") == group)
        assert output["x"] == record["ids"][bisect.bisect_left(record["cut_points"], output["raw"])]


def test_the_rate_is_bounded(path):
    class Rows(Source):
        name, replays, end = "rows", False, time.monotonic() + 0.3

        def read(self):
            assert not path.exists()
            return None if time.monotonic() > self.end else [Message(row, 0) for row in rows(2)]

    assert streambin.run(Rows(), target="y", publish=path, publish_every="1h").published == version_in(path)


def test_a_card_is_published_without_its_rows_and_scores_the_same(path):
    generator = random.Random(0)
    data = [{"x": generator.random(), "z": generator.choice("abc"), "id": n} for n in range(1500)]
    late = [row | {"y": row["x"] + generator.gauss(0, 0.2) > 0.5} for row in data[:1400]] + data[1400:]
    job = {"model": "scorecard", "delay": 5, "target": "y", "key": "id"}
    assert streambin.run(late, state="state.bin", publish=path, **job).labels.waiting == 100
    content = envelope.unseal(path.read_bytes())
    card = content["card"]
    assert (card["backlog"]["rows"], card["recent"]["rows"], card["short"]) == (b"", b"", None)
    assert content["checkpoint"].keys() == {"fields", "sources", "sinks"}
    frozen, followed = [], []
    streambin.run(data[:50], frozen.append, state="state.bin", frozen=True)
    streambin.run(data[:50], followed.append, subscribe=path)
    assert followed == [row | {"streambin_version": version_in(path)} for row in frozen]


def test_a_second_publisher_is_refused(path):
    with contextlib.closing(published.Publisher(path)) as first:
        first.open()
        with pytest.raises(StreambinError, match="in use by another"):
            publish(path, 2)


@pytest.mark.parametrize("taken", ["in.jsonl", "state.bin", "other.bin", "notes.txt", "out.jsonl", "."])
def test_no_other_file_is_overwritten(path, tmp_path, taken):
    (tmp_path / "in.jsonl").write_text(json.dumps({"x": 1}) + "\n")
    (tmp_path / "notes.txt").write_text("mine")
    streambin.run(rows(2), state="other.bin")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(StreambinError, match=r"will not overwrite|not a regular file"):
        streambin.run("in.jsonl", "out.jsonl", state="state.bin", publish=taken)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"publish": "m", "frozen": True}, "for a job that learns"),
        ({"publish": "m", "subscribe": "n"}, "for a job that learns"),
        ({"publish_every": 3}, "needs"),
        ({"publish": "m", "publish_every": "soon"}, "a length of time"),
        ({"publish": "-"}, "not in a pipe"),
        ({"publish": "redis://:hunter2@127.0.0.1:1/0?stream=m"}, "is neither"),
        ({"subscribe": "m", "discretizer": streambin.Discretizer()}, "brings the model"),
        ({"subscribe": "m", "to": "m"}, "already the model file"),
        ({"subscribe": "m", "source": "in.jsonl", "follow": True}, "a file for this worker's place"),
        ({"subscribe": "m", "source": "nats://127.0.0.1:1/in"}, "a file for this worker's place"),
        ({"publish": "m", "to": "out.jsonl", "history": "history.jsonl"}, "cannot decode both"),
        ({"subscribe": "m", "source": "kafka://127.0.0.1:1/in", "key": "id"}, "share the partitions"),
        ({"publish": "kafka://127.0.0.1:1/in", "source": "kafka://127.0.0.1:1/in"}, "a queue of its own"),
    ],
)
def test_what_has_no_meaning_is_refused_at_once(path, options, problem):
    with pytest.raises(StreambinError, match=problem) as caught:
        streambin.run(**{"source": rows(2)} | options)
    assert "hunter2" not in str(caught.value)


def test_a_subscriber_takes_each_new_model_and_names_it(path, caplog):
    versions, outputs = [publish(path, 2)], []

    def replace():
        versions.append(publish(path, 7))
        return lambda: f"took version {versions[1]}" in caplog.text

    result = streambin.run(Script(replace), outputs.append, subscribe=path)
    assert outputs == [
        {"x": "(2.5, inf)", "y": True, "streambin_version": versions[0]},
        {"x": "(-inf, 7.5]", "y": True, "streambin_version": versions[1]},
    ]
    assert (result.version, result.model.n_rows) == (versions[1], 200)


@pytest.mark.long
def test_a_subscriber_keeps_its_model_while_the_new_ones_are_bad(path, tmp_path, caplog):
    def made(*arguments, **settings):
        publish(tmp_path / "draft", *arguments, **settings)
        return (tmp_path / "draft").read_bytes()

    older, version = made(7), publish(path, 2)
    bad = {
        "truncated": made(7)[:-20],
        "newer than this streambin": msgpack.packb(msgpack.unpackb(made(7)) | {"version": 99}),
        "has no version": streambin.load(path).to_bytes(),
        "is older": older,
        "no bins for any": made(7, "other"),
        "its output is id": made(7, output="id"),
        "only one of the two models predicts": made(7, model="scorecard"),
    }

    def spoil(problem):
        (tmp_path / "next").write_bytes(bad[problem])
        (tmp_path / "next").replace(path)
        return lambda: any(problem in one and f"version {version} stays" in one for one in caplog.messages)

    outputs = []
    streambin.run(Script(*[lambda one=one: spoil(one) for one in bad]), outputs.append, subscribe=path)
    assert outputs == [{"x": "(2.5, inf)", "y": True, "streambin_version": version}] * (len(bad) + 1)


def test_the_metrics_show_the_version_and_a_refused_model(path, caplog):
    pytest.importorskip("prometheus_client")
    versions = [publish(path, 2)]

    def shows(stale):
        values = Scraper(caplog.text).values()
        return (values["model_stale"], values.get("bin_version")) == (stale, versions[-1])

    def spoil():
        path.unlink()
        return lambda: shows(1)

    def mend():
        versions.append(publish(path, 7))
        return lambda: shows(0)

    assert streambin.run(Script(spoil, mend), subscribe=path, metrics=0).version == versions[1]
    assert f"version {versions[0]} stays: it is gone" in caplog.text


def test_a_subscriber_lets_no_value_through_in_place_of_its_bin(path, caplog):
    version = streambin.run([row | {"z": 1} for row in rows(2)], target="y", publish=path).published

    def replace():
        publish(path, 7, output="id")
        return lambda: "has no bins for 'z'" in caplog.text

    assert streambin.run(Script(replace), subscribe=path).version == version


@pytest.mark.parametrize("stopped", [False, True])
def test_a_subscriber_waits_for_the_first_model(path, caplog, stopped):
    stop, outputs = threading.Event(), []

    def later():
        while "waiting for a model" not in caplog.text:
            time.sleep(0.01)
        stop.set() if stopped else publish(path, 2)

    threading.Thread(target=later, daemon=True).start()
    streambin.run([{"x": 5}], outputs.append, subscribe=path, stop=stop)
    assert [row["x"] for row in outputs] == ([] if stopped else ["(2.5, inf)"])


def test_a_first_model_that_can_never_do_stops_the_run(path):
    streambin.run(rows(2), state="state.bin")
    with pytest.raises(StreambinError, match="has no version"):
        streambin.run(rows(2), subscribe="state.bin")
    path.write_text("x,y\n")
    with pytest.raises(StreambinError, match="not a streambin snapshot"):
        streambin.run(rows(2), subscribe=path)
    path.unlink()
    publish(path, 2)
    with pytest.raises(StreambinError, match="contradicts"):
        streambin.run(rows(2), subscribe=path, max_bins=3)


def follow(path, tmp_path, *added, **options):
    with open(tmp_path / "log.jsonl", "a") as file:
        file.writelines(json.dumps({"x": x}) + "\n" for x in added)
    streambin.run("log.jsonl", "out.jsonl", subscribe=path, follow=True, stop_at_end=True, **options)
    return [tuple(json.loads(line).values()) for line in (tmp_path / "out.jsonl").read_text().splitlines()]


def test_a_subscriber_keeps_its_place_and_its_model_through_restarts(path, tmp_path):
    first = publish(path, 2)
    follow(path, tmp_path, 5)
    second = publish(path, 7)
    follow(path, tmp_path, 6)
    path.write_bytes(b"damaged")
    assert follow(path, tmp_path, 9) == [
        ("(2.5, inf)", first),
        ("(-inf, 7.5]", second),
        ("(7.5, inf)", second),
    ]


def test_rows_that_a_killed_subscriber_wrote_keep_their_model(path, tmp_path):
    first, place = publish(path, 2), tmp_path / "out.jsonl.place"
    follow(path, tmp_path, 1)
    before = place.read_bytes()
    follow(path, tmp_path, 5)
    place.write_bytes(before)
    second = publish(path, 7)
    assert follow(path, tmp_path) == [("(-inf, 2.5]", first), ("(2.5, inf)", first)]
    assert follow(path, tmp_path, 5)[2:] == [("(-inf, 7.5]", second)]
    assert not list(tmp_path.glob("*.replaced-*"))


def test_a_subscriber_leaves_a_learner_s_state_alone(path, tmp_path):
    publish(path, 2, state="state.bin")
    before = (tmp_path / "state.bin").read_bytes()
    with pytest.raises(StreambinError, match="not a subscriber's"):
        follow(path, tmp_path, 1, state="state.bin")
    assert (tmp_path / "state.bin").read_bytes() == before


def test_a_published_model_never_becomes_a_state(path, tmp_path, capsys):
    publish(path, 2)
    (tmp_path / "in.jsonl").write_text(json.dumps({"x": 1, "y": True}) + "\n")
    before = path.read_bytes()
    for command in "run in.jsonl --state {}", "edit {} --drop-feature x", "recount {} in.jsonl":
        assert cli.main(command.format(path.name).split()) == 1
        assert "is a published model" in capsys.readouterr().err
    assert path.read_bytes() == before
    assert cli.main(["merge", path.name, "--to", "state.bin"]) == 0
    assert streambin.run("in.jsonl", state="state.bin").model.n_rows == 201


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "settings", [{}, {"keep_raw": True}, {"output": "onehot"}, {"model": "scorecard", "categorical": "shop"}]
)
def test_a_job_with_no_outputs_learns_and_rejects_as_one_with_them(path, tmp_path, kind, settings):
    generator = random.Random(1)
    odd = {50: "n/a", 90: "oops", 120: None, 200: 1e308}
    data = [
        {"x": odd.get(n, round(generator.random(), 3)), "shop": generator.choice("abc"), "y": n % 3 == 0}
        for n in range(400)
    ]
    lines = list(map(json.dumps, data))
    if kind == "csv":
        lines = ["x,shop,y", *(",".join(map(str, row.values())) for row in data)]
    (tmp_path / f"in.{kind}").write_text("\n".join(lines) + "\n")

    def learn(to):
        bad = []
        result = streambin.run(f"in.{kind}", to, target="y", rejects=bad.append, publish=path, **settings)
        return result.rows, bad, result.scores, result.published

    with_outputs = learn("out.jsonl")
    assert with_outputs[1]
    assert learn(None) == with_outputs  # The same version means the same model.
