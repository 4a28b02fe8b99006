import contextlib
import signal
import time

import pytest
from workers import make_rows

import streambin
from streambin.errors import StreambinError


@pytest.fixture
def drain(nats, names, state):
    def drain(source=names.source, **settings):
        settings = {"state": state, "stop_at_end": True} | settings
        return streambin.run(nats.url(source), nats.url(names.sink), **settings)

    return drain


def test_wildcards_and_bare_numbers(nats, names, drain):
    top = names.source
    nats.create(top, [f"{top}.>"])
    nats.put_each([(f"{top}.a.heat", b"20.5"), (f"{top}.a.wind", b"3"), (f"{top}.b.heat", b"off")])
    drain(f"{top}.*.heat?stream={top}")
    assert [item.record for item in nats.read(names.sink)] == [{f"{top}.a.heat": 0}]
    assert [item.body for item in nats.read(f"{top}.heat-rejects")] == [b"off"]


def test_headers_are_kept_but_not_the_servers(nats, names, drain):
    nats.create(names.source)
    nats.put(names.source, [{"x": 1}], headers={"trace": "7", "Nats-Expected-Stream": names.source})
    drain()
    (output,) = nats.read(names.sink)
    assert output.headers.keys() == {"trace", "streambin_position", "Nats-Msg-Id"}


def test_a_new_job_is_not_taken_for_a_repeat(nats, names, drain):
    nats.create(names.source)
    nats.put(names.source, [{"x": 1}])
    for _ in range(2):
        drain(state=None)
    assert len(nats.read(names.sink)) == 2


def test_retention_leaves_a_gap(nats, names, drain):
    nats.create(names.source, max_msgs=10)
    nats.put(names.source, make_rows(15))
    assert drain().rows == 10
    nats.put(names.source, make_rows(13))
    with pytest.raises(StreambinError, match="messages 16 to 18"):
        drain()
    assert drain(accept_gap=True).rows == 10
    assert drain().rows == 0


def test_other_subjects_that_expire_are_no_gap(nats, names, drain):
    nats.create(names.source, [names.source, f"{names.source}.other"], max_msgs=10)
    nats.put(names.source, make_rows(2))
    for rows in (2, 0, 0):
        nats.put(f"{names.source}.other", make_rows(8))
        assert drain().rows == rows


@pytest.mark.parametrize("count", [3, 20])
def test_a_replaced_stream_is_noticed(nats, names, drain, count):
    nats.create(names.source)
    nats.put(names.source, make_rows(10))
    drain()
    nats.call(lambda streams: streams.delete_stream(names.source))
    nats.create(names.source)
    nats.put(names.source, make_rows(count, seed=1))
    with pytest.raises(StreambinError, match="replaced"):
        drain()
    drain(accept_gap=True)
    assert len(nats.read(names.sink)) == 10 + count


def test_a_running_worker_outlasts_its_consumer_and_notices_a_purge(nats, names, state, start):
    nats.create(names.source)
    process = start(nats.url(names.source), "--state", state)
    process.wait_for("rows=0")
    (consumer,) = nats.call(lambda streams: streams.consumers_info(names.source))
    nats.call(lambda streams: streams.delete_consumer(names.source, consumer.name))
    nats.put(names.source, make_rows(5))
    process.wait_for("rows=5")
    process.send(signal.SIGSTOP)
    time.sleep(0.1)  # Its last request runs out.
    nats.put(names.source, make_rows(5))
    nats.call(lambda streams: streams.purge_stream(names.source))
    process.send(signal.SIGCONT)
    assert process.wait() == 1
    assert "messages 6 to 10" in process.log


def test_a_full_sink_is_waited_for(nats, names, state, start):
    nats.create(names.source)
    nats.create(names.sink, max_msgs=6, discard="new")
    nats.put(names.source, make_rows(10))
    process = start(nats.url(names.source), "--to", nats.url(names.sink), "--state", state, "--stop-at-end")
    process.wait_for("maximum messages")
    nats.call(lambda streams: streams.update_stream(name=names.sink, subjects=[names.sink]))
    assert process.wait() == 0
    assert len(nats.read(names.sink)) == 10


def test_an_output_that_the_sink_cannot_take_is_a_dead_letter(nats, names, drain):
    nats.create(names.source)
    nats.create(names.sink, max_msg_size=1000)
    nats.put(names.source, [{"x": 1, "text": "a" * 2000}, {"x": 1}])
    result = drain()
    assert (result.rows, result.rejected) == (1, 1)


def test_streams_that_do_not_fit_are_refused(nats, names, drain):
    nats.create(names.source, retention="workqueue")
    with pytest.raises(StreambinError, match="retention by limits"):
        drain()
    with pytest.raises(StreambinError, match="holds only"):
        drain(f"other?stream={names.source}")


def test_a_pull_ends_though_the_server_does_not_say_so(nats, names, monkeypatch):
    from streambin.connectors.brokers import address
    from streambin.connectors.brokers.nats import Source
    from streambin.connectors.brokers.nats.client import Connection

    listen = Connection.listen

    def deaf_to_statuses(connection, callback):
        async def on_reply(reply):
            if reply.reply:
                await callback(reply)

        return listen(connection, on_reply)

    monkeypatch.setattr(Connection, "listen", deaf_to_statuses)

    nats.create(names.source)
    nats.put(names.source, rows := make_rows(3))
    source = Source(address.parse(nats.url(names.source)), "job", stop_at_end=False, accept_gap=False)
    with contextlib.closing(source):
        source.open(None)
        assert [message.record for message in source.read()] == rows
        assert source.read() == []
