"""What is too large for a broker is never retried: a row is set aside, and anything else stops the run."""

import json

import pytest
from clients import NatsClient, RabbitClient, RedisClient
from required import require
from servers import NatsServer, RabbitServer, RedisServer
from workers import make_rows, unbroken

import streambin
from streambin.errors import StreambinError

pytestmark = pytest.mark.broker

SMALL = 1000
REDIS_LEAST = 1 << 20
SETTINGS = {"target": "label", "ignore": ["n", "text"]}


class SmallRabbit(RabbitServer):
    def commands(self):
        commands = super().commands()
        with open(self.folder / "rabbitmq.conf", "a") as settings:
            print(f"max_message_size = {SMALL}", file=settings)
        return commands


class SmallNats(NatsServer):
    settings = (("max_payload", SMALL),)


class SmallRedis(RedisServer):
    def commands(self):
        ((command, port),) = super().commands()
        return [([*command, "--proto-max-bulk-len", REDIS_LEAST], port)]


@pytest.fixture(scope="module")
def small_rabbit(tmp_path_factory):
    require(RabbitServer, "pika")
    with SmallRabbit(tmp_path_factory.mktemp("rabbitmq"), password="secret") as server:
        yield RabbitClient(server)


@pytest.fixture(scope="module")
def small_nats(tmp_path_factory):
    require(NatsServer, "nats")
    with SmallNats(tmp_path_factory.mktemp("nats")) as server:
        yield NatsClient(server)


@pytest.fixture(scope="module")
def small_redis(tmp_path_factory):
    require(RedisServer, "redis")
    with SmallRedis(tmp_path_factory.mktemp("redis")) as server:
        client = RedisClient(server)
        yield client
        client.close()


@pytest.fixture(params=["small_rabbit", "small_nats", "small_redis"])
def small(request):
    return request.getfixturevalue(request.param)


def test_an_output_that_is_too_large_is_a_bad_row(small, names):
    rows = make_rows(200)
    large = {"n": -1, "x": 1e9, "y": 0.0, "text": "a" * REDIS_LEAST}
    source = [*rows[:100], large, *rows[100:]]
    result = streambin.run(source, small.url(names.sink), rejects=small.url(names.rejects), **SETTINGS)
    outputs, model = unbroken(rows)
    assert [item.record for item in small.read(names.sink)] == outputs
    assert result.model.to_bytes() == model.to_bytes()
    (letter,) = small.read(names.rejects)
    assert "size limit" in letter.headers["streambin_reason"]
    assert "cut to fit" in letter.headers["streambin_reason"]
    assert letter.body.startswith(b'{"n":-1,')


def assert_most_of_the_limit_is_used(broker, names, tmp_path, limit):
    """Send outputs of every size around the limit, with all that a job can add to them."""
    rows = [{"x": n % 7, "label": n % 7 > 3, "text": "a" * n} for n in range(limit // 2, limit + 50, 3)]
    broker.create(names.source)
    broker.put(names.source, rows)
    settings = {"model": "scorecard", "history": [].append, "state": tmp_path / "state", "stop_at_end": True}
    result = streambin.run(broker.url(names.source), broker.url(names.sink), **SETTINGS, **settings)
    outputs = broker.read(names.sink)
    assert max(len(item.body) for item in outputs) > 0.7 * limit
    assert len(outputs) == result.rows == len(rows) - len(broker.read(names.rejects))


def test_most_of_a_small_limit_is_used_on_nats(nats, names, tmp_path):
    for name in (names.sink, names.rejects):
        nats.create(name.replace(".", "_"), [name], max_msg_size=2000)
    assert_most_of_the_limit_is_used(nats, names, tmp_path, 2000)


def test_most_of_a_small_limit_is_used_on_kafka(kafka, names, tmp_path):
    for name in (names.sink, names.rejects):
        kafka.create(name, **{"max.message.bytes": "2000"})
    assert_most_of_the_limit_is_used(kafka, names, tmp_path, 2000)


@pytest.mark.parametrize("small", ["small_rabbit", "small_nats"], indirect=True)
def test_a_record_of_the_history_that_is_too_large_stops_the_run(small, names):
    rows = [{"a" * SMALL: n} for n in range(50)]
    with pytest.raises(StreambinError, match="past the broker's size limit"):
        streambin.run(rows, history=small.url(names.sink))


def test_a_checkpoint_that_is_too_large_for_redis_stops_the_run(small_redis, names):
    small_redis.put(
        names.source, [{f"{n:01000}": 1 for n in range(first, first + 500)} for first in (0, 500, 1000)]
    )
    with pytest.raises(StreambinError, match=r"the checkpoint has .* proto-max-bulk-len"):
        streambin.run(small_redis.url(names.source), small_redis.url(names.sink), stop_at_end=True)


def test_a_message_that_rabbitmq_took_is_a_whole_dead_letter(small_rabbit, names, state):
    body = json.dumps({"x": 1, "text": ""}).encode()
    body = body.replace(b'""', b'"%s"' % (b"a" * (SMALL - len(body))))
    small_rabbit.create(names.source)
    small_rabbit.put(names.source, [{"x": 1}, body, {"x": 2}])
    source, sink = small_rabbit.url(names.source), small_rabbit.url(names.sink)
    assert streambin.run(source, sink, state=state, stop_at_end=True).model.n_rows == 2
    assert len(small_rabbit.read(names.sink)) == 2
    assert [letter.body for letter in small_rabbit.read(names.rejects)] == [body]


@pytest.mark.parametrize("from_kafka", [True, False])
def test_a_kafka_topics_own_limit_holds_for_outputs_and_their_batches(kafka, names, tmp_path, from_kafka):
    rows = make_rows(1000)
    source = [*rows[:500], {"n": -1, "x": 1e9, "y": 0.0, "text": "a" * 30_000}, *rows[500:]]
    kafka.create(names.sink, **{"max.message.bytes": "20000"})
    if from_kafka:
        kafka.create(names.source)
        kafka.put(names.source, source)
        source = kafka.url(names.source)
    rejects = tmp_path / "rejects.jsonl"
    streambin.run(source, kafka.url(names.sink), rejects=rejects, stop_at_end=True, **SETTINGS)
    assert [item.record for item in kafka.read(names.sink)] == unbroken(rows)[0]
    assert "size limit" in json.loads(rejects.read_text())["reason"]


def test_outputs_larger_than_the_first_probe_go_through(rabbit, names):
    rows = [{"x": 1, "text": "a" * size} for size in (10, 1_500_000, 4_000_000)]
    streambin.run(rows, rabbit.url(names.sink), ignore=["text"])
    assert [item.record["text"] for item in rabbit.read(names.sink)] == [row["text"] for row in rows]


def test_no_row_is_lost_when_a_probe_finds_the_broker_gone(small_rabbit, names, monkeypatch):
    from streambin.connectors.brokers.rabbitmq.client import Channel

    ask, losses = Channel.ask, [ConnectionResetError()]

    def lost_once(channel, method, *arguments, **more):
        if method == "tx_rollback" and losses:
            raise losses.pop()
        return ask(channel, method, *arguments, **more)

    monkeypatch.setattr(Channel, "ask", lost_once)
    rows = make_rows(50)
    streambin.run(rows, small_rabbit.url(names.source), **SETTINGS)
    assert losses, "small outputs need no probe"
    rows[0]["text"] = "a" * 600
    streambin.run(iter(rows), small_rabbit.url(names.sink), **SETTINGS)
    assert not losses
    assert [item.record for item in small_rabbit.read(names.sink)] == unbroken(rows)[0]
