"""Subscribing workers that share a topic's partitions."""

import concurrent.futures
import itertools
import os
import re
import threading

import pytest
from clients import RedisClient
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors import published
from streambin.errors import StreambinError

ROWS = make_rows(600)
MODEL = unbroken(ROWS)[1]
SETTINGS = {"target": "label", "ignore": ["n"], "stop_at_end": True}
protocols = pytest.mark.parametrize("protocol", ["classic", "consumer"])


@pytest.fixture
def model(tmp_path):
    publisher = published.Publisher(tmp_path / "published.bin")
    publisher.open()
    publisher.publish(MODEL)
    publisher.close()
    return tmp_path / "published.bin"


@pytest.fixture
def drain(kafka, names, model):
    def drain(source=names.source, to=None, **settings):
        settings = SETTINGS | {"subscribe": model} | settings
        return streambin.run(kafka.url(source), to or kafka.url(names.sink), **settings)

    return drain


@pytest.fixture
def join(kafka, names, model, start):
    def join(*flags, kafka=kafka, **settings):
        ends = [kafka.url(names.source), "--to", kafka.url(names.sink)]
        return start(*ends, "--subscribe", model, *FLAGS, *flags, **settings)

    return join


def spread(kafka, topic, rows):
    count = len(kafka.partitions(topic))
    for number in range(count):
        kafka.put(topic, rows[number::count], partition=number)


def numbers(kafka, topic):
    return sorted(item.record["n"] for item in kafka.read(topic))


def rows_of(worker):
    return int(
        re.findall(r"(?m)^(?:binned|learned|stopped after) ([\d,]+) rows?", worker.log)[-1].replace(",", "")
    )


def group_of(names):
    return f"streambin-workers.{names.source}-to-{names.sink}"


def members(kafka, names):
    """Return how many partitions each member of the group has."""
    found = kafka.admin.describe_consumer_groups([group_of(names)])[group_of(names)]
    if found.exception():
        return []
    return sorted(len(member.assignment.topic_partitions) for member in found.result().members)


def delete_group(kafka, names):
    wait_until(lambda: not kafka.admin.delete_consumer_groups([group_of(names)])[group_of(names)].exception())


def delete_before(kafka, topic, offset):
    for deletion in kafka.admin.delete_records([kafka.kafka.TopicPartition(topic, 0, offset)]).values():
        deletion.result()


@protocols
def test_more_workers_than_partitions_and_then_more_partitions(kafka, names, join, protocol):
    kafka.create(names.source, 2)
    flags = ["--source-option", f"group.protocol={protocol}", "--start-at", "newest"]
    workers = [join(*flags) for _ in range(3)]
    wait_until(lambda: members(kafka, names) == [0, 1, 1])
    spread(kafka, names.source, [b"junk", *ROWS[:299]])
    kafka.admin.create_partitions([kafka.kafka.admin.NewPartitions(names.source, 3)])[names.source].result()
    wait_until(lambda: len(kafka.ends(names.source)) == 3)
    kafka.producer = kafka.new_producer()
    kafka.put(names.source, ROWS[299:], partition=2)
    wait_until(lambda: len(kafka.read(names.sink)) >= len(ROWS))
    for worker in workers:
        worker.terminate()

    outputs = sorted((item.record for item in kafka.read(names.sink)), key=lambda output: output["n"])
    assert len({output.pop("streambin_version") for output in outputs}) == 1
    assert outputs == [row | MODEL.transform_one({"x": row["x"], "y": row["y"]}) for row in ROWS]
    assert [item.body for item in kafka.read(names.rejects)] == [b"junk"]
    assert sum(map(rows_of, workers)) == len(ROWS)
    assert not any("retrying" in worker.log for worker in workers)


@protocols
def test_workers_stop_when_all_of_several_topics_are_done(kafka, names, drain, protocol):
    other = f"{names.source}-other"
    for topic, rows in (names.source, ROWS[:400]), (other, [*ROWS[400:], b"junk"]):
        kafka.create(topic)
        kafka.put(topic, rows)

    def work(_):
        result = drain(f"{names.source},{other}", source_options={"group.protocol": protocol})
        return result.rows, numbers(kafka, names.sink)

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        counts, seen = zip(*pool.map(work, range(3)), strict=True)
    assert sum(counts) == len(ROWS)
    assert seen == (list(range(len(ROWS))),) * 3
    assert [item.headers["streambin_position"] for item in kafka.read(names.rejects)] == [
        f"kafka:{other}#0:200"
    ]


@protocols
def test_a_worker_that_wakes_without_its_partitions_commits_nothing(kafka, names, join, protocol):
    kafka.create(names.source)
    kafka.put(names.source, ROWS[:300])
    flags = ["--source-option", f"group.protocol={protocol}"]
    flags += ["--source-option", "session.timeout.ms=6000"] if protocol == "classic" else []
    # Its transaction outlasts the pause, so only the group can refuse it.
    sleeper = join(*flags, "--sink-option", "transaction.timeout.ms=300000", die="pause before commit")
    sleeper.wait_for("pausing")
    other = join(*flags, "--stop-at-end")
    assert other.wait() == 0
    sleeper.resume()
    kafka.put(names.source, ROWS[300:])
    wait_until(lambda: len(kafka.read(names.sink)) >= len(ROWS))
    sleeper.terminate()
    assert numbers(kafka, names.sink) == list(range(len(ROWS)))
    assert len(kafka.read(names.sink, "read_uncommitted")) > len(ROWS)
    assert (rows_of(sleeper), rows_of(other)) == (300, 300)


def test_a_broker_lost_in_mid_transaction(other_kafka_server, other_kafka, names, join):
    kafka, ledger = other_kafka, f"{group_of(names)}.offsets"
    kafka.create(names.source, 2)
    spread(kafka, names.source, ROWS[:300])
    first = join("--sink-option", "transaction.timeout.ms=300000", kafka=kafka, die="pause before commit")
    first.wait_for("pausing")
    kafka.read(ledger)  # Kafka 4.4.0 never finishes a commit that its only node was making when it stopped.
    other_kafka_server.kill()
    first.resume()
    other_kafka_server.start()
    kafka.ends(names.source)
    spread(kafka, names.source, ROWS[300:])
    second = join("--stop-at-end", kafka=kafka)
    assert second.wait() == 0
    first.terminate()
    assert numbers(kafka, names.sink) == list(range(len(ROWS)))
    assert rows_of(first) + rows_of(second) == len(ROWS)


def test_a_client_that_never_returns_from_a_commit_is_replaced(kafka, names, drain, monkeypatch):
    calls, end = itertools.count(), threading.Event()

    class Stuck(kafka.kafka.Producer):
        def send_offsets_to_transaction(self, offsets, *more):
            if offsets[0].offset and next(calls) == 0:
                return end.wait()
            return super().send_offsets_to_transaction(offsets, *more)

    monkeypatch.setattr("streambin.connectors.brokers.kafka.sender.Producer", Stuck)
    monkeypatch.setattr("streambin.connectors.brokers.kafka.sender.SECONDS_FOR_OFFSETS", 3)
    kafka.create(names.source)
    kafka.put(names.source, ROWS)
    assert drain().rows == len(ROWS)
    end.set()
    assert next(calls) > 1
    assert numbers(kafka, names.sink) == list(range(len(ROWS)))


def test_start_at_holds_for_the_first_run_and_the_place_outlives_the_group(kafka, names, drain):
    kafka.create(names.source, 2)
    spread(kafka, names.source, ROWS[:100])
    assert drain(start_at="newest").rows == 0
    spread(kafka, names.source, ROWS[100:200])
    assert drain(start_at="newest").rows == 100
    delete_group(kafka, names)  # as Kafka does after a week with no members
    spread(kafka, names.source, ROWS[200:300])
    assert drain(start_at="newest").rows == 100
    assert numbers(kafka, names.sink) == list(range(100, 300))


def test_the_group_shows_the_lag_and_kafkas_tools_can_move_it(kafka, names, drain):
    kafka.create(names.source)
    producer = kafka.new_producer(**{"transactional.id": names.source})
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(20):
        producer.produce(names.source, b'{"x": 1}')
    producer.commit_transaction(60)
    kafka.read(names.source)  # This waits for the transaction's marker.
    assert drain().rows == 20
    with kafka.consumer(**{"group.id": group_of(names)}) as consumer:
        assert consumer.committed([kafka.kafka.TopicPartition(names.source, 0)], 30)[0].offset == 21
        consumer.commit(offsets=[kafka.kafka.TopicPartition(names.source, 0, 15)], asynchronous=False)
    assert drain().rows == 5


def test_retention_is_a_gap(kafka, names, drain):
    kafka.create(names.source)
    kafka.put(names.source, ROWS[:10])
    drain()
    kafka.put(names.source, ROWS[10:40])
    delete_before(kafka, names.source, 25)
    with pytest.raises(StreambinError, match="gap: offsets 10 to 24 of partition 0"):
        drain()
    assert drain(accept_gap=True).rows == 15


def test_a_topic_made_again_is_a_gap(kafka, names, drain):
    kafka.create(names.source, 2)
    spread(kafka, names.source, ROWS[:20])
    drain()
    with kafka.consumer(**{"group.id": group_of(names)}) as consumer:
        old = consumer.committed([kafka.kafka.TopicPartition(names.source, 1)], 30)
    kafka.delete(names.source)
    kafka.create(names.source, 2)
    spread(kafka, names.source, ROWS[20:60])
    with pytest.raises(StreambinError, match="deleted, replaced or rolled back"):
        drain()
    assert drain(accept_gap=True).rows == 40
    # As if the worker of partition 1 had been killed before it could leave the old topic.
    with kafka.consumer(**{"group.id": group_of(names)}) as consumer:
        consumer.commit(offsets=old, asynchronous=False)
    assert drain(accept_gap=True).rows == 20


@pytest.mark.parametrize("has_sink", [False, True])
def test_a_learner_of_the_same_name_is_left_alone(kafka, names, drain, start, tmp_path, has_sink):
    kafka.create(names.source)
    kafka.put(names.source, ROWS[:100])
    flags = ["--publish", tmp_path / "newest.bin", "--job", names.source, *FLAGS]
    flags += ["--to", kafka.url(f"{names.sink}-learner")] if has_sink else []
    learner = start(kafka.url(names.source), *flags)
    learner.wait_for("rows=100")
    assert drain(job=names.source).rows == 100
    kafka.put(names.source, ROWS[100:150])
    learner.wait_for("rows=150")
    learner.terminate()
    assert "retrying" not in learner.log
    again = start(kafka.url(names.source), *flags, "--stop-at-end")
    assert (again.wait(), rows_of(again)) == (0, 0)
    assert drain(job=names.source).rows == 50


def test_workers_inherit_a_frozen_jobs_place_and_never_a_learners(kafka, names, drain, state, start):
    ends = kafka.url(names.source), kafka.url(names.sink)
    kafka.create(names.source, 2)
    spread(kafka, names.source, ROWS[:100])
    streambin.run(*ends, state=state, **SETTINGS)
    with pytest.raises(StreambinError, match=r"has a learner that writes to .*once with frozen=True"):
        drain()

    spread(kafka, names.source, ROWS[100:200])
    frozen = start(ends[0], "--to", ends[1], "--state", state, "--frozen", *FLAGS)
    wait_until(lambda: len(kafka.read(names.sink)) == 200)
    assert drain(start_at="newest").rows == 0
    spread(kafka, names.source, ROWS[200:300])
    assert frozen.wait() == 1
    assert "belongs to subscribing workers" in frozen.log
    assert drain().rows == 100
    assert numbers(kafka, names.sink) == list(range(300))


def test_an_output_elsewhere_carries_its_position_and_the_place_is_kept(kafka, names, drain, state):
    outputs = []
    kafka.create(names.source)
    kafka.put(names.source, ROWS[:10])
    MODEL.save(state)
    drain(to=outputs.append, subscribe=None, frozen=True, state=state)
    for rows in ROWS[10:20], ROWS[20:30]:
        kafka.put(names.source, rows)
        drain(to=outputs.append)
    positions = [output["streambin_position"] for output in outputs]
    assert positions == [f"kafka:{names.source}#0:{n}" for n in range(30)]


def test_a_sink_must_be_in_the_sources_cluster_by_whatever_name(kafka, other_kafka, names, drain):
    kafka.create(names.source)
    kafka.put(names.source, [b"junk", *ROWS[:10]])
    with pytest.raises(StreambinError, match="in another cluster than the source"):
        drain(to=other_kafka.url(names.sink))
    assert drain(to=f"kafka://{kafka.hosts},{kafka.hosts}/{names.sink}").rows == 10
    assert len(kafka.read(names.rejects)) == 1


@pytest.mark.parametrize("broker", ["redis", "rabbit", "rabbit_stream", "mqtt", "nats"], indirect=True)
def test_other_brokers_have_one_subscribing_worker(broker, names, model, start, state):
    broker.create(names.source)
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--subscribe", model, *FLAGS]
    arguments += [] if isinstance(broker, RedisClient) else ["--state", state, "--rejects", os.devnull]
    first = start(*arguments)
    first.wait_for("rows=0")
    second = start(*arguments)
    wait_until(lambda: not (first.running and second.running))
    ended, left = (second, first) if first.running else (first, second)
    assert ended.wait() == 1
    assert re.search("taken over|in use", ended.log)
    left.wait_for("rows=0")
    left.terminate()


@pytest.mark.parametrize("argument", ["to", "rejects"])
def test_workers_cannot_share_a_file(argument, model, tmp_path):
    pytest.importorskip("confluent_kafka")
    with pytest.raises(StreambinError, match=f"`{argument}` cannot be a file"):
        streambin.run("kafka://127.0.0.1:1/in", subscribe=model, **{argument: tmp_path / "out.jsonl"})


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("group.id", "names its group: workers share .*`subscribe` and the same `job`"),
        ("group.instance.id", "a worker always joins anew"),
        ("partition.assignment.strategy", "would do nothing"),
        ("group.remote.assignor", "would do nothing"),
        ("topic.auto.offset.reset", "cannot be changed"),
        ("auto.commit.enable", "cannot be changed"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(name, problem):
    pytest.importorskip("confluent_kafka")
    with pytest.raises(StreambinError, match=problem):
        streambin.run("kafka://127.0.0.1:1/in", source_options={name: "ours"})


@pytest.mark.parametrize("name", ["group.id", "group"])
def test_no_broker_takes_a_group_in_silence(broker, names, name, state):
    broker.create(names.source)
    with pytest.raises(StreambinError, match="group"):
        streambin.run(broker.url(names.source), source_options={name: "ours"}, state=state, stop_at_end=True)


def test_a_learners_late_labels_give_no_output_and_no_score(kafka, names, drain, tmp_path, caplog):
    learned = [row for row in ROWS if "label" in row]
    streambin.run(learned, target="label", key="n", model="scorecard", publish=tmp_path / "card.bin")
    kafka.create(names.source)
    kafka.put(names.source, [{"n": row["n"], "x": row["x"], "y": row["y"]} for row in ROWS[:20]])
    # The rows of half the labels are another worker's, and one label comes twice.
    kafka.put(names.source, [{"n": n, "label": "low"} for n in [*range(10, 30), 10]])
    caplog.clear()
    result = drain(subscribe=tmp_path / "card.bin", ignore=())
    assert (result.rows, result.rejected, result.labels, result.scores) == (20, 0, None, None)
    assert numbers(kafka, names.sink) == list(range(20))
    assert "label" not in caplog.text
