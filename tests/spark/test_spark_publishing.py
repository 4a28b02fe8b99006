"""Spark learns and publishes, and workers follow."""

import contextlib
import subprocess
import sys
import time
import uuid

import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions
from servers import wait_until
from spark_frames import class_counts, sample

import streambin
from streambin import Discretizer, StreambinError
from streambin.connectors import published
from streambin.pipeline.checkpoint import Checkpoint
from streambin.spark import batch_handler

SCHEMA = "id long, x double, k long, city string, label string"


def newest(place):
    """Return the version and the model."""
    checkpoint = Checkpoint.from_bytes(published.read(place))
    return checkpoint.version, checkpoint.model


def learner(spark, state, place, **options):
    """Return a function that gives the handler a batch, as Spark would."""
    handle = batch_handler(state=state, target="label", ignore=["id"], publish=place, **options)
    return lambda batch_id, rows=300: handle(
        spark.createDataFrame(sample(rows, batch_id)).coalesce(1), batch_id
    )


def test_a_file_gets_each_model_once_and_no_sooner_than_asked(spark, tmp_path, monkeypatch):
    state, place, waits = tmp_path / "state.bin", tmp_path / "model.bin", []
    with monkeypatch.context() as patch:
        patch.setattr(
            "streambin.spark.publishing.time",
            type("Clock", (), {"monotonic": time.monotonic, "sleep": waits.append}),
        )
        learn = learner(spark, state, place, publish_every=3600)
        learn(0)
        first, _ = newest(place)
        assert not any(waits)
        learn(1)
        assert 3000 < sum(waits) < 3600
        second, model = newest(place)
        assert second > first
        assert model.n_rows == 600
        assert model.to_bytes() == streambin.load(state).to_bytes()

        written = place.read_bytes()
        learn(2, rows=0)
        learner(spark, state, place)(2, rows=0)  # a replay after a restart
        assert sum(waits) < 3600
        assert place.read_bytes() == written


def test_a_replay_publishes_the_model_that_a_failure_held_back(spark, tmp_path, monkeypatch):
    state, place = tmp_path / "state.bin", tmp_path / "model.bin"
    learner(spark, state, place)(0)
    with monkeypatch.context() as patch:
        patch.setattr(published.Publisher, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            learner(spark, state, place)(1)
    first, model = newest(place)
    assert (model.n_rows, streambin.load(state).n_rows) == (300, 600)
    learner(spark, state, place)(1)
    second, model = newest(place)
    assert second > first
    assert (model.n_rows, streambin.load(state).n_rows) == (600, 600)


def test_a_learner_stops_when_another_has_published_after_it(spark, tmp_path):
    place = tmp_path / "model.bin"
    learn = learner(spark, tmp_path / "one.bin", place, publish_every=0.01)
    learn(0)
    learner(spark, tmp_path / "other.bin", place)(0, rows=50)
    with pytest.raises(StreambinError, match="taken over"):
        learn(1)
    assert newest(place)[1].n_rows == 50


def test_a_wrong_place_is_refused_before_anything_is_learned(spark, tmp_path):
    state, saved = tmp_path / "state.bin", tmp_path / "saved.bin"
    for options, problem in [
        ({"publish": state}, "a file of its own"),
        ({"publish_every": 5}, "needs publish"),
        ({"publish": saved, "publish_every": 0}, "above 0"),
    ]:
        with pytest.raises(ValueError, match=problem):
            batch_handler(state=state, **options)
    Discretizer().save(saved)
    with pytest.raises(StreambinError, match="will not overwrite"):
        learner(spark, state, saved)(0)
    assert not state.exists() or not state.read_bytes()


@contextlib.contextmanager
def subscriber(folder, *arguments):
    log = folder / "worker.log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "streambin", "run", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(log.read_text())  # pytest shows it if the test failed.


def test_spark_learns_a_topic_through_a_restart_and_a_worker_follows(spark, kafka, tmp_path):
    raw, live, out, models = (f"{name}{uuid.uuid4().hex[:8]}" for name in ("raw", "live", "out", "models"))
    state, place, seen = tmp_path / "state.bin", kafka.url(models), {}
    tables = [sample(600, seed=i, boundary=0.2 + 0.3 * i) for i in range(3)]
    kafka.create(raw, partitions=3)
    kafka.create(live)
    kafka.create(out)

    def learn(fail_at=None):
        options = {"target": "label", "ignore": ["id"], "publish": place, "publish_every": 0.1}
        handler = batch_handler(state=state, discretizer=Discretizer(by="city"), **options)

        def handle(df, batch_id):
            handler(df, batch_id)
            version, model = newest(place)
            assert seen.setdefault(version, model).to_bytes() == model.to_bytes()
            if batch_id == fail_at:
                raise RuntimeError("lost before Spark commits")

        source = {"kafka.bootstrap.servers": kafka.hosts, "subscribe": raw, "startingOffsets": "earliest"}
        messages = spark.readStream.format("kafka").options(**source).load()
        rows = messages.select(functions.from_json(messages.value.cast("string"), SCHEMA).alias("row"))
        writer = rows.select("row.*").writeStream.foreachBatch(handle)
        query = writer.option("checkpointLocation", str(tmp_path / "checkpoint")).trigger(availableNow=True)
        assert query.start().awaitTermination(600)

    sent = {}

    def ask_until_the_worker_has_the_newest(worker):
        def answered():
            rows = [row | {"id": len(sent) + n} for n, row in enumerate(sample(100, seed=9).to_pylist())]
            sent.update((row["id"], row) for row in rows)
            kafka.put(live, rows)
            wait_until(lambda: worker.poll() is not None or len(kafka.read(out)) == len(sent))
            assert worker.poll() is None
            return kafka.read(out)[-100].record["streambin_version"] == max(seen)

        wait_until(answered)

    kafka.put(raw, tables[0].to_pylist())
    learn()
    flags = [kafka.url(live), "--subscribe", place, "--to", kafka.url(out), "--job", live]
    with subscriber(tmp_path, *flags) as worker:
        ask_until_the_worker_has_the_newest(worker)
        kafka.put(raw, tables[1].to_pylist())
        with pytest.raises(StreamingQueryException, match="lost before Spark commits"):
            learn(fail_at=1)
        kafka.put(raw, tables[2].to_pylist())
        learn()
        ask_until_the_worker_has_the_newest(worker)

    assert list(seen) == sorted(seen)
    assert [model.n_rows for model in seen.values()] == [600, 1200, 1800]
    assert len(kafka.read(models)) == 3  # and none for the replay
    labels = [label for table in tables for label in table["label"].to_pylist()]
    assert class_counts(newest(place)[1], "x") == {label: labels.count(label) for label in ("no", "yes")}
    assert sorted(newest(place)[1].groups) == ["Lima", "Oslo"]
    assert newest(place)[1].to_bytes() == streambin.load(state).to_bytes()

    outputs = [message.record for message in kafka.read(out)]
    assert [output["id"] for output in outputs] == list(sent)
    assert {min(seen), max(seen)} <= {output["streambin_version"] for output in outputs}
    for output in outputs:
        row, version = sent[output["id"]], output.pop("streambin_version")
        assert output == row | seen[version].transform_one({name: row[name] for name in ("x", "k", "city")})
