"""A source is known by what it holds, and a job's checkpoint does not vanish in silence."""

import contextlib

import pytest
from clients import RedisClient, as_body
from servers import RedisServer, wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.errors import StreambinError

SETTINGS = {"target": "label", "ignore": ["n"], "stop_at_end": True}
transactional = pytest.mark.parametrize("broker", ["kafka", "redis"], indirect=True)


def assert_stops_then_learns(url, state, rows):
    before = state.read_bytes()
    with pytest.raises(StreambinError, match=r"deleted, replaced.*accept_gap=True"):
        streambin.run(url, state=state, **SETTINGS)
    assert state.read_bytes() == before
    assert streambin.run(url, state=state, accept_gap=True, **SETTINGS).rows == rows


@pytest.fixture
def other_redis(redis, tmp_path):
    with RedisServer(tmp_path) as server, contextlib.closing(RedisClient(server)) as client:
        yield client


def fill(redis, name, ids, seed):
    rows = make_rows(2400, seed)
    for number in ids:
        redis.redis.xadd(name, {"data": as_body(rows[number])}, id=f"{number}-0")


@pytest.mark.parametrize(
    ("ids", "seed"),
    [(range(101, 201), 1), (range(101, 201), 0), (range(91, 201), 1), (range(1, 2400, 2), 1)],
    ids=["other entries", "the same last entry", "the same count", "without the last id"],
)
def test_another_redis_stream_of_the_same_name(redis, other_redis, names, state, ids, seed):
    fill(redis, names.source, range(91, 191), 0)
    fill(other_redis, names.source, ids, seed)
    streambin.run(redis.url(names.source), state=state, **SETTINGS)
    assert_stops_then_learns(other_redis.url(names.source), state, len(ids))


@pytest.mark.parametrize("deleted", [None, "190-0", "100-0"])
def test_a_redis_stream_that_has_moved(redis, other_redis, names, state, deleted):
    fill(redis, names.source, range(91, 191), 0)
    streambin.run(redis.url(names.source), state=state, **SETTINGS)
    if deleted:
        redis.redis.xdel(names.source, deleted)
    other_redis.redis.restore(names.source, 0, redis.redis.dump(names.source))
    fill(other_redis, names.source, range(191, 201), 0)
    assert streambin.run(other_redis.url(names.source), state=state, **SETTINGS).rows == 10


@pytest.mark.parametrize(("sizes", "seed"), [((30, 30), 1), ((5, 30), 1), ((30, 30), 0)])
def test_a_topic_of_the_same_name_in_another_cluster(kafka, other_kafka, names, state, sizes, seed):
    def fill(client, sizes, seed):
        client.create(names.source, 2)
        for number, size in enumerate(sizes):
            client.put(names.source, make_rows(30, seed)[:size], partition=number, timestamp=1 << 40)

    fill(kafka, (20, 20), 0)
    streambin.run(kafka.url(names.source), state=state, **SETTINGS)
    fill(other_kafka, sizes, seed)
    if seed:
        assert_stops_then_learns(other_kafka.url(names.source), state, sum(sizes))
    else:  # the same records at the same offsets: the topic has moved
        assert streambin.run(other_kafka.url(names.source), state=state, **SETTINGS).rows == 20


@pytest.fixture
def job(broker, names):
    """Runs the job, which has done 20 rows."""

    def job(**settings):
        settings = SETTINGS | {"job": names.sink} | settings
        return streambin.run(broker.url(names.source), broker.url(names.sink), **settings)

    broker.create(names.source)
    broker.put(names.source, make_rows(20))
    job()
    return job


def empty(broker, name):
    if isinstance(broker, RedisClient):
        broker.redis.delete(f"streambin:{name}")
        return
    topic = f"streambin.{name}.checkpoint"
    # Kafka deletes no records from a topic that is only compacted.
    broker.configure(topic, "cleanup.policy", "delete")
    broker.read(topic)  # This waits for the last commit's marker.
    end = broker.ends(topic)[0]
    for deletion in broker.admin.delete_records([broker.kafka.TopicPartition(topic, 0, end)]).values():
        deletion.result()


@pytest.mark.parametrize("broker", ["kafka"], indirect=True)
def test_an_emptied_checkpoint_topic_stops_the_job(broker, names, job):
    empty(broker, names.sink)
    with pytest.raises(streambin.SnapshotError, match=rf"streambin.{names.sink}.checkpoint .*was deleted"):
        job()
    assert len(broker.read(names.sink)) == 20


@transactional
def test_a_job_with_output_and_no_checkpoint_says_so(broker, names, job, caplog):
    assert "no checkpoint" not in caplog.text + "".join(r.message for r in caplog.get_records("setup"))
    if isinstance(broker, RedisClient):
        empty(broker, names.sink)
    else:
        broker.delete(f"streambin.{names.sink}.checkpoint")
    job()
    assert "has no checkpoint, yet the sink holds messages" in caplog.text


@transactional
def test_a_running_worker_writes_a_deleted_checkpoint_again(broker, names, state, start):
    rows = make_rows(30)
    broker.create(names.source)
    broker.put(names.source, rows[:20])
    arguments = [broker.url(names.source), "--to", broker.url(names.sink), "--job", names.sink, *FLAGS]
    process = start(*arguments, "--state", state)
    wait_until(lambda: len(broker.read(names.sink)) == 20)
    empty(broker, names.sink)
    process.wait_for("is back")
    process.kill()
    broker.put(names.source, rows[20:])
    assert start(*arguments, "--stop-at-end").wait() == 0
    assert [item.record for item in broker.read(names.sink)] == unbroken(rows)[0]


def test_rows_whose_commit_the_broker_lost_are_counted_once(redis, names, start):
    rows, keys = make_rows(30), [f"streambin:{names.sink}", names.sink]
    redis.put(names.source, rows[:20])
    process = start(redis.url(names.source), "--to", redis.url(names.sink), "--job", names.sink, *FLAGS)
    wait_until(lambda: len(redis.read(names.sink)) == 20)
    earlier = {key: redis.redis.dump(key) for key in keys}
    redis.put(names.source, rows[20:])
    wait_until(lambda: len(redis.read(names.sink)) == 30)
    with redis.redis.pipeline() as roll_back:
        for key, dump in earlier.items():
            roll_back.restore(key, 0, dump, replace=True)
        roll_back.execute()
    wait_until(lambda: len(redis.read(names.sink)) == 30)
    process.terminate()
    assert [item.record for item in redis.read(names.sink)] == unbroken(rows)[0]
    assert "stopped after 30 rows" in process.log


def test_the_checkpoint_topics_settings(kafka, names, caplog):
    kafka.create(names.source)
    kafka.create(f"streambin.{names.source}.checkpoint", 2)
    for name, warned in [(names.sink, False), (names.source, True)]:
        streambin.run(kafka.url(names.source), kafka.url(names.sink), job=name, **SETTINGS)
        assert ("set its cleanup.policy to compact" in caplog.text) == warned
    confluent_clouds_least = 52_428_800
    assert int(kafka.setting(f"streambin.{names.sink}.checkpoint", "segment.bytes")) >= confluent_clouds_least


@transactional
def test_a_damaged_checkpoint_is_not_blamed_on_the_state_file(broker, names, job, state, start):
    if isinstance(broker, RedisClient):
        broker.redis.hset(f"streambin:{names.sink}", "checkpoint", b"junk")
    else:
        broker.put(
            f"streambin.{names.sink}.checkpoint", [b"junk"], key=b"0", partition=0, headers={"parts": "1"}
        )
    process = start(
        broker.url(names.source), "--to", broker.url(names.sink), "--job", names.sink, "--state", state
    )
    assert process.wait() == 1
    assert "error: the checkpoint in the " in process.log
    assert state.name not in process.log
