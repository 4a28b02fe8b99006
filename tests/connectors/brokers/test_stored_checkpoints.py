"""Jobs that a release left on a broker, put back as they were and given more messages."""

import json
import shutil

import msgpack
import pytest
from releases import recipes

import streambin
from streambin.pipeline.checkpoint import Checkpoint

RECORDS = recipes.records(300)
OLD, NEW = RECORDS[:80], RECORDS[80:]


def releases_with(part):
    found = [release for release in recipes.RELEASES if (release / part).exists()]
    assert found
    return pytest.mark.parametrize("release", found, ids=lambda path: path.name)


def as_it_was(snapshot, expected):
    d = streambin.from_bytes(snapshot)
    assert recipes.behaviour(d) == json.loads(expected.read_text())["behaviour"]
    recipes.assert_learned_once(d, OLD)
    return d


def assert_carried_on(d, result, outputs):
    """Partitions interleave freely, so the output itself gives the order of learning."""
    assert (result.rows, result.rejected) == (len(NEW), 0)
    assert sorted(row["n"] for row in outputs) == list(range(len(RECORDS)))
    new = [{name: row[name] for name in RECORDS[0]} for row in outputs[len(OLD) :]]
    assert new == recipes.carried_on(d, [RECORDS[row["n"]] for row in new])
    recipes.assert_learned_once(result.model, RECORDS)
    assert result.model.to_bytes() == d.to_bytes()


def assert_a_file_carries_on(sample, url, tmp_path, **settings):
    job = shutil.copytree(sample, tmp_path / "job")
    state, out = job / "state.msgpack", job / "out.jsonl"
    d = as_it_was(state.read_bytes(), job / "state.json")
    result = recipes.run_queue_job(url, out, state=state, **settings)
    assert out.read_bytes().startswith((sample / "out.jsonl").read_bytes())
    outputs = [json.loads(line) for line in out.read_text().splitlines()]
    assert [row["n"] for row in outputs] == list(range(len(RECORDS)))
    assert_carried_on(d, result, outputs)
    assert streambin.load(state).to_bytes() == d.to_bytes()


@pytest.fixture
def redis_dump(redis, release):
    dump = msgpack.unpackb((release / "redis" / "server.msgpack").read_bytes())
    redis.redis.delete(*dump["streams"], *dump["hashes"])
    for key, entries in dump["streams"].items():
        for entry_id, entry in entries:
            redis.redis.xadd(key, entry, id=entry_id)
    for key, fields in dump["hashes"].items():
        redis.redis.hset(key, mapping=fields)
    redis.put(f"{release.name}-in", NEW)
    return dump


@releases_with("redis")
def test_a_checkpoint_in_redis(redis, redis_dump, release):
    source, sink = f"{release.name}-in", f"{release.name}-out"
    (job,) = redis_dump["hashes"].values()
    d = as_it_was(job[b"checkpoint"], release / "redis" / "server.json")
    result = recipes.run_queue_job(redis.url(source), redis.url(sink))
    outputs = [message.record for message in redis.read(sink)]
    assert [row["n"] for row in outputs] == list(range(len(RECORDS)))
    assert_carried_on(d, result, outputs)
    assert recipes.run_queue_job(redis.url(source), redis.url(sink)).rows == 0


@releases_with("redis")
def test_a_state_file_on_redis(redis, redis_dump, release, tmp_path):
    assert_a_file_carries_on(release / "redis" / "to-file", redis.url(f"{release.name}-in"), tmp_path)


@releases_with("redis")
def test_a_frozen_jobs_place_in_redis(redis, redis_dump, release, tmp_path):
    state, outputs = shutil.copytree(release / "redis" / "frozen", tmp_path / "job") / "state.msgpack", []
    d = as_it_was(before := state.read_bytes(), release / "redis" / "server.json")
    recipes.run_queue_job(redis.url(f"{release.name}-in"), outputs.append, state=state, frozen=True)
    assert [{name: row[name] for name in RECORDS[0]} for row in outputs] == [
        row | d.transform_one({"x": row["x"], "gaps": row["gaps"]}) for row in NEW
    ]
    assert state.read_bytes() == before


@releases_with("rabbitmq")
def test_a_state_file_on_a_rabbitmq_stream(rabbit_stream, release, tmp_path):
    source = f"{release.name}-in"
    rabbit_stream.create(source)
    rabbit_stream.put(source, RECORDS)  # with the same bodies, ids and offsets as the release read
    assert_a_file_carries_on(release / "rabbitmq" / "to-file", rabbit_stream.url(source), tmp_path)


@releases_with("nats")
def test_a_state_file_on_nats(nats, release, tmp_path):
    source = f"{release.name}-in"
    nats.create(source)
    nats.put(source, RECORDS, one_by_one=True)
    assert_a_file_carries_on(release / "nats" / "to-file", nats.url(source), tmp_path)


@releases_with("mqtt")
def test_a_state_file_on_mqtt(mosquitto, release, tmp_path):
    mqtt, source = mosquitto("max_queued_messages 0"), f"{release.name}-in"
    mqtt.create(source, job=source)
    mqtt.put(source, OLD)
    # This brings the session's packet ids to where the release left them.
    assert recipes.run_queue_job(mqtt.url(source), None, job=source).rows == len(OLD)
    mqtt.put(source, NEW)
    assert_a_file_carries_on(release / "mqtt" / "to-file", mqtt.url(source), tmp_path, job=source)


def put_back(kafka, sample):
    dump = msgpack.unpackb((sample / "server.msgpack").read_bytes())
    for name, topic in dump.items():
        kafka.create(name, topic["partitions"])
        for partition, key, body, headers, *time in topic["records"]:  # version 1 did not look at times
            kafka.producer.produce(name, body, key, partition=partition, headers=headers, timestamp=sum(time))
    return dump


@releases_with("kafka")
def test_a_checkpoint_in_kafka(other_kafka, release, monkeypatch):
    kafka = other_kafka  # The usual cluster may be someone's, and hold these names.
    source, sink = f"{release.name}-in", f"{release.name}-out"
    dump = put_back(kafka, release / "kafka")
    kafka.put(source, NEW[:100], partition=0)
    kafka.put(source, NEW[100:], partition=1)
    stored = dump[f"streambin.{source}-to-{sink}.checkpoint"]["records"]
    checkpoint = [body for _, key, body, *_ in stored if key == b"0"][-1]
    d = as_it_was(checkpoint, release / "kafka" / "server.json")
    if release.name == "v1":
        # It knew its topic by the ids alone, and a server chooses those itself.
        (ids, _), *_ = Checkpoint.from_bytes(checkpoint).sources.values()
        monkeypatch.setattr("streambin.connectors.brokers.kafka.client.Cluster.identity", lambda *_: ids)
    result = recipes.run_queue_job(kafka.url(source), kafka.url(sink))
    outputs = [message.record for message in kafka.read(sink)]
    for partition in NEW[:100], NEW[100:]:
        numbers = [row["n"] for row in partition]
        assert [row["n"] for row in outputs if row["n"] in numbers] == numbers
    assert_carried_on(d, result, outputs)
    assert recipes.run_queue_job(kafka.url(source), kafka.url(sink)).rows == 0


@releases_with("published")
def test_a_learner_its_published_model_and_a_subscriber_in_kafka(other_kafka, release):
    kafka, sample = other_kafka, release / "published"
    source, sink, model = (f"{release.name}-shared-{name}" for name in ("in", "out", "model"))
    [(_, _, snapshot, *_)] = put_back(kafka, sample)[model]["records"][-1:]
    d = as_it_was(snapshot, sample / "server.json")
    kafka.put(source, NEW)
    # The group's offsets were not put back, so the subscriber goes by its own copy of them.
    streambin.run(kafka.url(source), kafka.url(sink), subscribe=kafka.url(model), stop_at_end=True)
    outputs = [message.record for message in kafka.read(sink)]
    assert [(row["n"], row["x"]) for row in outputs] == [
        (row["n"], d.transform_one({"x": row["x"]})["x"]) for row in RECORDS
    ]
    (version,) = {row["streambin_version"] for row in outputs}
    learner = recipes.run_queue_job(kafka.url(source), None, publish=kafka.url(model))
    recipes.assert_learned_once(learner.model, RECORDS)
    assert int(kafka.read(model)[-1].headers["streambin_version"]) > version
