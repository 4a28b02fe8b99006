"""A source that names several queues."""

import time

import pytest
from clients import KafkaClient, NatsClient, RabbitClient, RedisClient
from workers import FLAGS, first_of_each, make_rows

import streambin
from streambin.connectors import records
from streambin.connectors.brokers import address, base, merged
from streambin.errors import StreambinError

EPOCH = int(time.time()) - 50_000


@pytest.fixture(params=["kafka", "redis", "rabbit", "rabbit_stream", "nats"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def pair(broker, names):
    both = names.source, f"{names.source}labels"
    for name in both:
        broker.create(name)
    return both


def url(broker, *queues):
    return broker.url(",".join(queues))


def fill(broker, pair, count):
    """Give every fifth of `count` rows to the second queue, and a second of its own to each."""
    if isinstance(broker, NatsClient):  # Only the server sets times.
        broker.put_each([(pair[row["n"] % 5 == 4], row) for row in make_rows(count)], one_by_one=count < 1000)
        return
    for name, second in zip(pair, (False, True), strict=True):
        rows = [row for row in make_rows(count) if (row["n"] % 5 == 4) == second]
        broker.put_at(name, [(EPOCH + row["n"], row) for row in rows])


def test_a_backlog_comes_in_order_of_time_from_any_position(broker, pair, monkeypatch):
    monkeypatch.setattr(base, "BATCH", 40)
    fill(broker, pair, 300)
    parts = address.parse(url(broker, *pair)).parts()
    seen, position, ended = [], None, False
    while not ended:
        source = merged.source(parts, None, stop_at_end=True, accept_gap=False)
        source.open(position)
        goal = len(seen) + 110
        while len(seen) < goal and not (ended := (batch := source.read()) is None):
            seen += [message.record["n"] for message in batch]
            source.committed()
        position = source.position()
        source.close()
    assert seen == list(range(300))


def test_a_queue_may_join_a_job_and_leave_it(broker, pair, names, state, caplog):
    events, labels = pair
    rows = make_rows(40)

    def run(*queues):
        to = broker.url(names.sink) if isinstance(broker, KafkaClient | RedisClient) else None
        settings = {"state": None if to else state, "stop_at_end": True}
        return streambin.run(url(broker, *queues), to, target="label", ignore=["n"], **settings)

    broker.put(events, rows[:10])
    assert run(events).rows == 10
    broker.put(events, rows[10:20])
    broker.put(labels, [*rows[20:30], b"not json"])
    assert run(events, labels).rows == 20
    assert f"{labels} from the oldest message" in caplog.text
    (letter,) = broker.read(names.rejects)
    assert f"{labels}#" in letter.headers["streambin_position"]
    broker.put(events, rows[30:])
    result = run(events)
    assert (result.rows, result.model.n_rows) == (10, 40)


def test_kills_lose_and_repeat_nothing(broker, pair, names, state, start):
    fill(broker, pair, 3000)
    sink = broker if broker.exactly_once else RabbitClient(broker.server)
    arguments = [url(broker, *pair), "--to", sink.url(names.sink), "--state", state, *FLAGS, "--stop-at-end"]
    for die in ("after commit", "before commit", "after commit"):
        start(*arguments, die=die).wait()
    assert start(*arguments).wait() == 0
    outputs = [output.record for output in sink.read(names.sink)]
    assert sorted(row["n"] for row in (outputs if sink.exactly_once else first_of_each(outputs))) == [
        *range(3000)
    ]
    assert streambin.load(state).n_rows == 3000


def test_backlogs_without_times_drain_in_proportion(rabbit, names, monkeypatch):
    monkeypatch.setattr(base, "BATCH", 50)
    for name, step in ((names.source, 1), (names.sink, 10)):
        rabbit.create(name)
        rabbit.put(name, [{"n": n} for n in range(0, 1000, step)])
    seen = [row["n"] for row in records(url(rabbit, names.source, names.sink), stop_at_end=True)]
    assert len(seen) == 1100
    assert max(abs(n - place / 1.1) for place, n in enumerate(seen)) < 100


def test_a_message_from_the_future_holds_nothing_up(kafka, names):
    for name in (names.source, names.sink):
        kafka.create(name)
    kafka.put_at(names.source, [(EPOCH + n + (n == 3) * 53_000, {"n": n}) for n in range(0, 20, 3)])
    kafka.put_at(names.sink, [(EPOCH + n, {"n": n}) for n in (7, 13)])
    seen = [row["n"] for row in records(url(kafka, names.source, names.sink), stop_at_end=True)]
    assert seen == sorted(seen)


@pytest.mark.parametrize("kind", ["redis", "rabbit"])
@pytest.mark.broker
def test_an_encoded_comma_is_part_of_a_name(request, kind, names):
    broker, name = request.getfixturevalue(kind), f"{names.source},b"
    broker.create(name)
    broker.put(name, [{"x": 1}])
    assert list(records(broker.url(name.replace(",", "%2C")), stop_at_end=True)) == [{"x": 1}]


@pytest.mark.parametrize("queues", ["a,a", "a,", "a,,b"])
def test_each_queue_is_named_once(redis, queues):
    with pytest.raises(StreambinError, match="each stream once"):
        streambin.run(redis.url(queues))
