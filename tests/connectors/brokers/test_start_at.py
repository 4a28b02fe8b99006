"""Where a job's first run starts."""

import datetime
import time

import pytest
from workers import make_rows

import streambin
from streambin.connectors import start_at
from streambin.errors import StreambinError

ROWS = make_rows(30)


@pytest.fixture
def numbers(broker, names, state):
    """Drains the source, and returns the numbers of the rows that came."""
    broker.create(names.source)

    def numbers(start_at, url=None):
        seen = []
        settings = {
            "ignore": ["n"],
            "state": state,
            "stop_at_end": True,
            "job": f"{names.source}-to-{names.sink}",
        }
        streambin.run(url or broker.url(names.source), seen.append, start_at=start_at, **settings)
        return [row["n"] for row in seen]

    return numbers


@pytest.mark.parametrize("broker", ["kafka", "redis", "rabbit_stream", "mqtt", "nats"], indirect=True)
def test_newest_holds_through_a_kill_before_the_first_message(broker, names, state, start):
    broker.create(names.source)
    broker.put(names.source, ROWS[:10])
    output = state.with_name("out.jsonl")
    # Redis and Kafka keep the checkpoint themselves.
    own = broker.url(names.source).startswith(("redis", "kafka"))
    place = ["--to", broker.url(names.sink)] if own else ["--to", output, "--state", state]
    arguments = [
        broker.url(names.source),
        *place,
        "--job",
        f"{names.source}-to-{names.sink}",
        "--start-at",
        "newest",
    ]
    process = start(*arguments)
    process.wait_for("rows=0")
    process.kill()
    broker.put(names.source, ROWS[10:15])
    process = start(*arguments, "--stop-at-end")
    assert process.wait() == 0, process.log
    assert "5 rows" in process.log
    assert "15 rows" not in process.log


@pytest.mark.parametrize("broker", ["kafka", "redis", "rabbit_stream", "nats"], indirect=True)
def test_a_time(broker, names, state, numbers):
    broker.put(names.source, ROWS[:10])
    # RabbitMQ takes whole seconds.
    time.sleep(1.01 - time.time() % 1 if "amqp" in broker.url("") else 0.02)
    middle = datetime.datetime.now(datetime.UTC).isoformat()
    time.sleep(0.02)
    assert numbers(middle) == []
    broker.put(names.source, ROWS[10:20])
    assert numbers("newest") == list(range(10, 20))
    state.unlink()
    assert numbers(middle) == list(range(10, 20))
    state.unlink()
    assert numbers("2h") == list(range(20))


@pytest.mark.parametrize("broker", ["redis"], indirect=True)
@pytest.mark.parametrize("start_at", ["newest", 1000])
def test_a_gap_is_still_seen_and_none_is_imagined(broker, names, numbers, start_at):
    broker.put_at(names.source, [(990 + row["n"], row) for row in ROWS[:20]])
    assert numbers(start_at) == ([] if start_at == "newest" else list(range(10, 20)))
    broker.put(names.source, ROWS[20:25])
    broker.redis.xtrim(names.source, 5, approximate=False)
    assert numbers(start_at) == list(range(20, 25))
    broker.put(names.source, ROWS[25:])
    broker.redis.xtrim(names.source, 3, approximate=False)
    with pytest.raises(StreambinError, match="2 entries"):
        numbers(start_at)


@pytest.mark.parametrize("broker", ["redis"], indirect=True)
def test_each_of_several_queues_starts_there_even_one_that_is_not_yet_made(broker, names, numbers):
    url = broker.url(f"{names.source},{names.sink}")
    broker.put(names.source, ROWS[:10])
    assert numbers("newest", url) == []
    broker.put(names.sink, ROWS[10:12])
    assert numbers("newest", url) == [10, 11]


@pytest.mark.parametrize(
    ("broker", "start_at", "reason"),
    [("rabbit", "newest", "only a stream"), ("mqtt", "1h", "no history")],
    indirect=["broker"],
)
def test_it_is_refused_where_it_has_no_meaning(broker, names, numbers, start_at, reason):
    broker.put(names.source, ROWS[:3])
    with pytest.raises(StreambinError, match=reason):
        numbers(start_at)
    assert numbers("oldest") == [0, 1, 2]


@pytest.mark.parametrize("value", ["soon", "", "nan", "2024", True, "2999-01-01", 9_700_000_000_000])
def test_what_is_no_time_in_the_past_is_refused(value):
    with pytest.raises(StreambinError, match="start_at"):
        start_at.start(value)


def test_the_spellings_of_a_time():
    spellings = [
        "2001-09-09T01:46:40Z",
        "2001-09-09 03:46:40+02:00",
        "1e9",
        datetime.datetime(2001, 9, 9, 1, 46, 40),
    ]
    assert {start_at.start(value).time for value in spellings} == {1e9}
