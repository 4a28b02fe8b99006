"""Publishing, subscribing and promoting on real brokers."""

import contextlib
import itertools
import json
import shutil
import signal
import urllib.parse

import numpy as np
import pytest
from clients import PASSWORD, KafkaClient, RedisClient
from servers import wait_until
from test_kafka_logins import allow, secure  # noqa: F401
from workers import FLAGS, first_of_each, make_rows, unbroken

import streambin
from streambin import cli
from streambin.connectors import published
from streambin.connectors.brokers.base import BrokerLost, Fenced
from streambin.errors import StreambinError
from streambin.pipeline.checkpoint import Checkpoint


@pytest.fixture
def topic(names):
    return f"{names.source}.model"


def newest(place):
    with contextlib.suppress(StreambinError, FileNotFoundError):
        return Checkpoint.from_bytes(published.read(place))


def publish(place, rows):
    return streambin.run(rows, target="label", ignore="n", publish=place).published


def opened(place):
    publisher = published.Publisher(place)
    publisher.open()
    return contextlib.closing(publisher)


@pytest.mark.parametrize("kind", ["kafka", "redis"])
def test_a_learner_with_no_outputs_and_no_state_outlasts_kills(request, kind, kafka, names, topic, start):
    broker, rows, seen = request.getfixturevalue(kind), make_rows(600), {}
    job = [broker.url(names.source), "--publish", kafka.url(topic), "--publish-every", "0.05", *FLAGS]
    broker.create(names.source)
    for end, die in [(200, "after commit"), (400, "before commit"), (500, None)]:
        broker.put(names.source, rows[max(seen, default=0) : end])
        worker = start(*job, die=die)
        if die is None:
            wait_until(lambda: (state := newest(kafka.url(topic))) and state.model.n_rows == 500)
            worker.kill()
        else:
            assert worker.wait() == -signal.SIGKILL
        seen[end] = die
    broker.put(names.source, rows[500:])
    assert start(*job, "--stop-at-end").wait() == 0
    assert kafka.setting(topic, "cleanup.policy") == "compact"
    states = [Checkpoint.from_bytes(message.body) for message in kafka.read(topic)]
    for earlier, later in itertools.pairwise(states):
        assert (earlier.version < later.version, earlier.model.n_rows < later.model.n_rows) == (True, True)
    assert all(one.model.to_bytes() == unbroken(rows[: one.model.n_rows])[1].to_bytes() for one in states)
    assert states[-1].model.n_rows == 600


def test_a_large_model_is_seen_whole_or_not_at_all(kafka, topic):
    place, large = kafka.url(topic), streambin.Discretizer("quantile")
    large.learn_many(np.random.default_rng(0).random((100, 2500)))
    with opened(place) as publisher:
        version = publisher.publish(large)
    assert len(published.read(place)) > 2_000_000
    # A publisher is killed with a part of its model written.
    killed = kafka.new_producer(**{"transactional.id": f"streambin.{topic}.publisher"})
    killed.init_transactions(30)
    killed.begin_transaction()
    killed.produce(topic, b"half", b"0", headers={"parts": "2", "streambin_version": "1"})
    assert killed.flush(30) == 0
    assert (newest(place).version, newest(place).model.to_bytes()) == (version, large.to_bytes())
    small = publish(place, make_rows(50))
    assert newest(place).version == small > version
    assert newest(place).model.n_rows == 50


def test_show_and_export_read_a_topic_as_they_read_a_file(kafka, topic, state, capfd):
    rows = [row | {"device": row["n"] % 2} for row in make_rows(200)]
    job = {"by": "device", "quantiles": [0.5], "ignore": ["n", "label"]}
    version = streambin.run(rows, state=state, publish=kafka.url(topic), **job).published
    for command, *flags in ["show"], ["show", "--group", "1"], ["export", "--sql", "duckdb", "--table", "t"]:
        assert cli.main([command, str(state), *flags]) == 0
        of_file = capfd.readouterr().out
        assert cli.main([command, kafka.url(topic), *flags]) == 0
        of_topic = capfd.readouterr()
        assert of_topic.out == of_file != ""
        assert f"published version {version}" in of_topic.err


def test_a_later_publisher_fences_the_earlier(kafka, topic):
    place, models = kafka.url(topic), [unbroken(make_rows(n))[1] for n in (20, 30, 40)]
    with opened(place) as first, opened(place) as second:
        earlier, version = first.publish(models[0]), second.publish(models[1])
        assert earlier < version
        with pytest.raises(BrokerLost):
            first.publish(models[2])
        with pytest.raises(Fenced):
            first.publish(models[2])
        assert second.publish(models[1]) == version < second.publish(models[0])


def test_a_topic_that_would_lose_the_model_or_holds_anything_else_is_refused(kafka, names, topic):
    kafka.create(topic, **{"retention.ms": "86400000", "cleanup.policy": "compact,delete"})
    with pytest.raises(StreambinError, match="retention would delete"):
        publish(kafka.url(topic), make_rows(20))
    kafka.create(names.source)
    kafka.put(names.source, make_rows(5))
    streambin.run(kafka.url(names.source), kafka.url(names.sink), stop_at_end=True, job=names.sink)
    for taken in (names.source, f"streambin.{names.sink}.checkpoint"):
        with pytest.raises(StreambinError, match="holds other messages"):
            publish(kafka.url(taken), make_rows(20))


def test_a_model_goes_over_tls_with_the_acls_of_the_manual(other_kafka, secure, topic, start, capfd):  # noqa: F811
    name, login = f"streambin.{topic}.publisher", f"worker:{urllib.parse.quote(PASSWORD, safe='')}@"
    rules = [("TOPIC", topic, operation) for operation in ("READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS")]
    allow(other_kafka, [*rules, ("GROUP", name, "READ"), ("TRANSACTIONAL_ID", name, "WRITE")])
    version, outputs = publish(secure(topic, login), make_rows(50)), []
    streambin.run(make_rows(1), outputs.append, subscribe=secure(topic, login))
    assert outputs[0]["streambin_version"] == version
    for flag in ("--publish", "--subscribe"):
        process = start("river:Phishing", flag, secure(topic, "worker:hunter2@"))
        assert (process.wait(), "authentication failed" in process.log) == (1, True)
        assert "hunter2" not in process.log


def test_a_subscriber_follows_the_model_and_keeps_its_place(broker, kafka, names, topic, start, state):
    place, rows, models = kafka.url(topic), make_rows(90), {}
    broker.create(names.source)
    broker.create(names.sink)
    job = [broker.url(names.source), "--to", broker.url(names.sink), "--subscribe", place]
    job += [] if isinstance(broker, KafkaClient | RedisClient) else ["--state", state]

    def teach(seed):
        models[version := publish(place, make_rows(100, seed))] = unbroken(make_rows(100, seed))[1]
        return version

    def outputs():
        return [message.record for message in broker.read(names.sink)]

    def feed(begin, end):
        broker.put(names.source, rows[begin:end])
        wait_until(lambda: len(first_of_each(outputs())) == end or not worker.running)

    worker = start(*job)
    worker.wait_for("waiting for a model")
    worker.wait_for(f"from version {teach(1)}")
    worker.wait_for("lag")
    feed(0, 30)
    worker.wait_for(f"took version {teach(2)}")
    feed(30, 60)
    worker.terminate()
    teach(3)
    worker = start(*job)
    feed(60, 90)
    worker.terminate()
    assert [output["streambin_version"] for output in outputs()] == sorted([*models] * 30)
    for row, output in zip(rows, outputs(), strict=True):
        version = output.pop("streambin_version")
        assert output == row | models[version].transform_one({"x": row["x"], "y": row["y"]})


def test_a_second_subscriber_on_redis_fences_the_first_and_a_kill_repeats_nothing(redis, names, start, state):
    publish(state, make_rows(100))
    job = [redis.url(names.source), "--to", redis.url(names.sink), "--subscribe", state]
    redis.put(names.source, make_rows(50))
    assert start(*job, die="before commit").wait() == -signal.SIGKILL
    first = start(*job)
    wait_until(lambda: redis.read(names.sink))
    assert start(*job, "--stop-at-end").wait() == 0
    assert (first.wait(), "fenced" in first.log) == (1, True)
    assert [message.record["n"] for message in redis.read(names.sink)] == list(range(50))


@pytest.mark.parametrize("kind", ["redis", "kafka"])
def test_promoting_keeps_the_place_and_the_waiting_rows(request, kind, names, start, state, tmp_path, capfd):
    broker, rows = request.getfixturevalue(kind), make_rows(120)
    better, unfit = tmp_path / "better.bin", tmp_path / "unfit.bin"
    unbroken(make_rows(1000, 1))[1].save(better)
    streambin.run([{"other": 1}], state=unfit)
    job = [broker.url(names.source), "--to", broker.url(names.sink)]
    broker.create(names.source)
    broker.create(names.sink)
    broker.put(names.source, [row | {"label": None} for row in rows[:100]])
    worker = start(*job, "--state", state, "--target", "label", "--key", "n")
    wait_until(lambda: len(broker.read(names.sink)) == 100 or not worker.running)

    # A model that is refused leaves the worker running. So does one that is copied over its state file.
    assert cli.main(["promote", str(unfit), *job]) == 1
    wait_until(lambda: Checkpoint.from_bytes(state.read_bytes()).waiting.n_rows == 100)
    assert cli.main(["promote", str(better), str(shutil.copy(state, tmp_path / "copy.bin"))]) == 1
    assert "only a copy" in capfd.readouterr().err
    shutil.copy(better, state)
    broker.put(names.source, [row | {"label": None} for row in rows[100:]])
    worker.wait_for("streambin promote")
    worker.terminate()
    refused = start(*job, "--state", state)
    assert (refused.wait(), "streambin promote" in refused.log) == (1, True)
    assert state.read_bytes() == better.read_bytes()

    running = start(*job)
    running.wait_for("lag")
    command = refused.log[refused.log.index("promote ") :].partition(", or else")[0]
    assert cli.main(command.replace("SOURCE", job[0]).split()) == 0
    assert (running.wait(), "fenced" in running.log) == (1, True)
    broker.put(names.source, [json.dumps({"n": row["n"], "label": "low"}).encode() for row in rows])
    assert start(*job, "--state", state, "--stop-at-end").wait() == 0
    assert streambin.load(state).n_rows == 1120
    assert [message.record["n"] for message in broker.read(names.sink)] == list(range(120))


def test_a_seed_that_is_put_back_at_each_start_is_no_foreign_file(redis, names, start, state):
    for begin in (0, 10, 20):
        unbroken(make_rows(100))[1].save(state)
        redis.put(names.source, make_rows(30)[begin : begin + 10])
        job = [redis.url(names.source), "--to", redis.url(names.sink), "--state", state, *FLAGS]
        assert start(*job, "--stop-at-end").wait() == 0
    assert streambin.load(state).n_rows == 130
