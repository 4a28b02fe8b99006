import functools
import os

import pytest
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.errors import StreambinError


@pytest.fixture
def drain(rabbit, names, state):
    def drain(**settings):
        source, sink = rabbit.url(names.source), rabbit.url(names.sink)
        return streambin.run(
            source, sink, target="label", ignore=["n"], state=state, stop_at_end=True, **settings
        )

    return drain


def test_properties_and_headers_are_kept(rabbit, names, drain):
    rabbit.create(names.source)
    headers = {"trace": "abc", "ratio": 0.5, "CC": ["nowhere"]}
    rabbit.put(
        names.source, [{"x": 1}], headers=headers, correlation_id="c", user_id="worker", expiration="600000"
    )
    drain()
    (output,) = rabbit.read(names.sink)
    assert output.headers == {"trace": "abc", "ratio": 0.5, "streambin_position": f"amqp:{names.source}#m1"}
    properties = output.native
    assert (properties.message_id, properties.correlation_id, properties.expiration) == ("m1", "c", None)
    assert (properties.delivery_mode, properties.content_type) == (2, "application/json")
    assert rabbit.waiting(names.source) == 0


def test_a_new_message_with_a_used_id_is_learned(rabbit, names, drain):
    rabbit.create(names.source)
    for _ in range(2):
        rabbit.put(names.source, [{"x": 1}] * 5, message_id="always the same")
        assert drain().rows == 5


@pytest.mark.parametrize("broker", ["rabbit", "rabbit_quorum"], indirect=True)
def test_clean_stops_repeat_and_reorder_nothing_even_without_ids(broker, names, state, start):
    rows = make_rows(18_000)
    broker.create(names.source)
    arguments = [broker.url(names.source), "--state", state, "--to", os.devnull, *FLAGS]
    for first in range(0, len(rows), 3000):
        broker.put(names.source, rows[first : first + 3000], ids=False)
        process = start(*arguments)
        process.wait_for("writing")
        process.terminate()
    assert start(*arguments, "--stop-at-end").wait() == 0
    assert streambin.load(state).to_bytes() == unbroken(rows)[1].to_bytes()


def test_a_sink_with_a_length_limit_slows_the_run_and_loses_nothing(rabbit, names, start):
    rabbit.create(names.sink, **{"x-max-length": 400, "x-overflow": "reject-publish"})
    process = start("river:Phishing", "--to", rabbit.url(names.sink))
    process.wait_for("refused")
    wait_until(lambda: len({item.headers["streambin_position"] for item in rabbit.read(names.sink)}) == 1250)
    assert process.wait() == 0


def test_a_deleted_sink_is_declared_again(rabbit, names, state, start):
    rows = make_rows(20)
    rabbit.create(names.source)
    process = start(rabbit.url(names.source), "--to", rabbit.url(names.sink), "--state", state, *FLAGS)
    process.wait_for("rows=0")
    with rabbit.channel() as channel:
        channel.queue_delete(names.sink)
    rabbit.put(names.source, rows)
    process.wait_for("is back")
    process.wait_for("rows=20")
    process.terminate()
    assert [item.record for item in rabbit.read(names.sink)] == unbroken(rows)[0]


def test_retention_in_a_stream_is_a_gap(rabbit_stream, names, drain):
    limits = {"x-max-length-bytes": 20_000, "x-stream-max-segment-size-bytes": 10_000}
    rabbit_stream.create(names.source, **limits)
    rabbit_stream.put(names.source, make_rows(10))
    drain()
    for _ in range(10):
        rabbit_stream.put(names.source, make_rows(100))

    def remaining():  # retention may strike while this reads
        url = rabbit_stream.url(names.source)
        return len(list(streambin.connectors.records(url, stop_at_end=True, accept_gap=True)))

    wait_until(lambda: remaining() < 900)
    with pytest.raises(StreambinError, match=r"gap: offsets 10 to .*accept_gap=True"):
        drain()
    assert 0 < drain(accept_gap=True).rows < 900
    assert drain().rows == 0


@pytest.mark.parametrize("size", [5, 40])
def test_a_stream_made_again_is_a_gap(rabbit_stream, names, drain, size):
    rabbit_stream.create(names.source)
    rabbit_stream.put(names.source, make_rows(20))
    drain()
    with rabbit_stream.channel() as channel:
        channel.queue_delete(names.source)
    rabbit_stream.create(names.source)
    rabbit_stream.put(names.source, make_rows(size, seed=1))
    with pytest.raises(StreambinError, match="deleted, replaced"):
        drain()
    assert drain(accept_gap=True).model.n_rows == 20 + size


def test_a_queue_made_again_as_another_type_is_a_gap(rabbit, rabbit_stream, names, drain):
    rabbit_stream.create(names.source)
    rabbit_stream.put(names.source, make_rows(20))
    drain()
    with rabbit.channel() as channel:
        channel.queue_delete(names.source)
    rabbit.create(names.source)
    rabbit.put(names.source, make_rows(5))
    with pytest.raises(StreambinError, match="deleted, replaced"):
        drain()
    wait_until(lambda: rabbit.waiting(names.source) == 5)
    assert drain(accept_gap=True).model.n_rows == 25


@pytest.fixture
def first_consumer(monkeypatch):
    """Has a function stand in for the next request to consume. It is given the real one, and its settings."""
    from streambin.connectors.brokers.rabbitmq.client import Channel

    ask, stand_ins = Channel.ask, []

    def intercepted(channel, method, *arguments, **more):
        real = functools.partial(ask, channel, method, *arguments)
        return stand_ins.pop()(real, more) if method == "basic_consume" and stand_ins else real(**more)

    monkeypatch.setattr(Channel, "ask", intercepted)
    yield stand_ins.append
    assert not stand_ins


def test_a_stream_that_is_recovering_is_waited_for(
    rabbit_stream, names, state, drain, first_consumer, caplog
):
    from pika.exceptions import ChannelClosedByBroker

    def recovering(consume, settings):
        # RabbitMQ 4.2 answers so for a moment after a restart.
        text = f"stream queue '{names.source}' in vhost '/' does not have a running replica on the local node"
        raise ChannelClosedByBroker(406, f"PRECONDITION_FAILED - {text}")

    rows = make_rows(40)
    rabbit_stream.create(names.source)
    rabbit_stream.put(names.source, rows[:20])
    drain()
    rabbit_stream.put(names.source, rows[20:])
    first_consumer(recovering)
    assert drain().model.to_bytes() == unbroken(rows)[1].to_bytes()
    assert "running replica" in caplog.text


@pytest.mark.parametrize("broker", ["rabbit", "rabbit_stream"], indirect=True)
def test_a_consumer_that_the_broker_forgets_is_replaced(
    broker, names, drain, first_consumer, caplog, monkeypatch
):
    monkeypatch.setattr("streambin.connectors.brokers.rabbitmq.watchdog.SECONDS", 0.1)
    monkeypatch.setattr("streambin.connectors.brokers.rabbitmq.watchdog.SECONDS_FOR_A_LOOK", 60)

    def forgotten(consume, settings):
        if broker.queue_type == "classic":  # The first request only finds the queue's type.
            first_consumer(lambda *_: None)
            consume(**settings)

    rows = make_rows(20)
    broker.create(names.source)
    broker.put(names.source, rows)
    first_consumer(forgotten)
    assert drain().model.to_bytes() == unbroken(rows)[1].to_bytes()
    assert "does not deliver" in caplog.text


ordinary = pytest.mark.parametrize("broker", ["rabbit", "rabbit_quorum"], indirect=True)


@ordinary
def test_a_queue_with_a_single_active_consumer(broker, names, state, start):
    broker.create(names.source, **{"x-single-active-consumer": True})
    broker.put(names.source, make_rows(20))
    first = start(broker.url(names.source), "--to", os.devnull, "--state", state, *FLAGS)
    first.wait_for("rows=20")
    with pytest.raises(StreambinError, match="in use by another consumer"):
        streambin.run(broker.url(names.source), stop_at_end=True)
    first.terminate()


@ordinary
def test_a_worker_that_starts_at_the_same_moment_is_refused(broker, names, monkeypatch):
    from streambin.connectors.brokers.rabbitmq.client import Channel

    broker.create(names.source)
    ask = Channel.ask
    with broker.channel() as channel:

        def overtaken(*arguments, **more):
            if more.get("exclusive"):
                channel.basic_consume(names.source, print, exclusive=True)
            return ask(*arguments, **more)

        monkeypatch.setattr(Channel, "ask", overtaken)
        with pytest.raises(StreambinError, match="in use by another consumer"):
            streambin.run(broker.url(names.source), stop_at_end=True)


def test_a_consumer_that_joins_a_quorum_queue_is_reported(rabbit_quorum, names, start):
    rabbit_quorum.create(names.source)
    process = start(rabbit_quorum.url(names.source))
    process.wait_for("rows=0")
    with rabbit_quorum.channel() as channel:
        channel.basic_consume(names.source, print)
        process.wait_for("has another consumer")
    process.terminate()
