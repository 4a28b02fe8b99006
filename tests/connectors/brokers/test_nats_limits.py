"""A NATS server's limits, and streams that do not keep what they acknowledge."""

import contextlib
import signal

import pytest
from clients import NatsClient
from required import require
from servers import NatsServer, wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors import records

SETTINGS = {"target": "label", "ignore": ["n"], "stop_at_end": True}


@pytest.fixture
def nats_with(tmp_path):
    """Starts a server with the given settings, and returns its client."""
    require(NatsServer, "nats")
    with contextlib.ExitStack() as servers:

        def nats_with(**settings):
            server = NatsServer(tmp_path)
            server.settings = settings
            return NatsClient(servers.enter_context(server))

        yield nats_with


def add_consumer(nats, stream, subject):
    name = subject.replace(".", "_").replace("*", "any")
    nats.call(lambda streams: streams.add_consumer(stream, durable_name=name, filter_subject=subject))


def consumers(nats, stream):
    return nats.call(lambda streams: streams.consumers_info(stream))


def stored(nats, stream):
    return nats.call(lambda streams: streams.stream_info(stream)).state.messages


def test_an_interest_stream_is_waited_for_until_a_consumer_wants_the_subject(nats, names, state, start):
    top = names.sink
    nats.create(names.source)
    nats.put(names.source, make_rows(10))
    nats.create(top, [f"{top}.>"], retention="interest")
    add_consumer(nats, top, f"{top}.other.a")
    process = start(
        nats.url(names.source), "--to", nats.url(f"{top}.ours.a"), "--state", state, "--stop-at-end"
    )
    process.wait_for("no consumer")
    assert streambin.load(state).n_rows == 0
    add_consumer(nats, top, f"{top}.ours.*")
    assert process.wait() == 0
    assert stored(nats, top) == 10


def test_an_interest_stream_that_loses_its_consumer_is_waited_for(nats, names, state, start):
    nats.create(names.source)
    nats.create(names.sink, retention="interest")
    add_consumer(nats, names.sink, names.sink)
    nats.put(names.source, make_rows(3))
    process = start(nats.url(names.source), "--to", nats.url(names.sink), "--state", state)
    wait_until(lambda: stored(nats, names.sink) == 3)
    nats.call(lambda streams: streams.delete_consumer(names.sink, names.sink))
    wait_until(lambda: stored(nats, names.sink) == 0)
    nats.put(names.source, make_rows(5))
    process.wait_for("no consumer")
    add_consumer(nats, names.sink, names.sink)
    wait_until(lambda: stored(nats, names.sink) == 5)
    process.terminate()


def test_an_address_may_say_that_unwanted_outputs_are_dropped(nats, names):
    nats.create(names.sink, retention="interest")
    assert streambin.run(make_rows(5), nats.url(names.sink) + "?no_subscriber=drop").rows == 5
    assert stored(nats, names.sink) == 0


def test_a_work_queue_needs_no_consumer(nats, names):
    nats.create(names.sink, retention="workqueue")
    streambin.run(make_rows(5), nats.url(names.sink))
    assert stored(nats, names.sink) == 5


def test_pulls_keep_to_the_servers_largest_batch(nats_with, names, state, start, tmp_path):
    nats = nats_with(jetstream={"store_dir": str(tmp_path), "limits": {"max_request_batch": 7}})
    rows = make_rows(100)
    nats.create(names.source)
    nats.put(names.source, rows)
    process = start(
        nats.url(names.source), "--to", nats.url(names.sink), "--state", state, "--stop-at-end", *FLAGS
    )
    assert process.wait() == 0
    assert "retrying" not in process.log
    assert [item.record for item in nats.read(names.sink)] == unbroken(rows)[0]


@pytest.mark.parametrize(
    ("limit", "status"),
    [({"max_bytes": 100}, "MaxRequestMaxBytes"), ({"max_expires": 10**6}, "MaxRequestExpires")],
)
def test_a_pull_that_is_refused_is_reported_and_gets_a_new_consumer(
    nats, names, monkeypatch, caplog, limit, status
):
    from nats.js.api import ConsumerConfig

    as_dict, limits = ConsumerConfig.as_dict, [limit]
    monkeypatch.setattr(
        ConsumerConfig, "as_dict", lambda own: as_dict(own) | (limits.pop() if limits else {})
    )
    nats.create(names.source)
    nats.put(names.source, rows := make_rows(1))
    with contextlib.closing(records(nats.url(names.source))) as arriving:
        assert next(arriving) == rows[0]
    assert status in caplog.text


def test_a_full_account_is_waited_for(nats_with, names, state, start):
    account = {
        "jetstream": {"max_file": 100_000, "max_mem": 100_000},
        "users": [{"user": "u", "password": "p"}],
    }
    nats = nats_with(accounts={"small": account}, no_auth_user="u")
    rows = make_rows(100)
    nats.create(names.source)
    nats.put(names.source, rows)
    nats.create("ballast")
    nats.put("ballast", [b"a" * 85_000])
    process = start(
        nats.url(names.source), "--to", nats.url(names.sink), "--state", state, "--stop-at-end", *FLAGS
    )
    process.wait_for("resource limits exceeded")
    process.wait_for("retrying in")
    nats.call(lambda streams: streams.delete_stream("ballast"))
    assert process.wait() == 0, process.log
    assert (
        sorted((item.record for item in nats.read(names.sink)), key=lambda one: one["n"]) == unbroken(rows)[0]
    )


def test_the_consumer_ends_with_the_run(nats, names, state):
    nats.create(names.source, max_consumers=1)
    for _ in range(2):
        nats.put(names.source, make_rows(5))
        assert streambin.run(nats.url(names.source), state=state, **SETTINGS).rows == 5
        wait_until(lambda: not consumers(nats, names.source), 45)  # The server itself would take a minute.


def test_a_running_worker_waits_for_room_for_its_consumer(nats, names, state, start):
    nats.create(names.source, max_consumers=1)
    process = start(nats.url(names.source), "--state", state)
    process.wait_for("rows=0")
    process.send(signal.SIGSTOP)
    (ours,) = consumers(nats, names.source)
    nats.call(lambda streams: streams.delete_consumer(names.source, ours.name))
    add_consumer(nats, names.source, names.source)
    process.send(signal.SIGCONT)
    process.wait_for("maximum consumers")
    nats.call(lambda streams: streams.delete_consumer(names.source, names.source))
    nats.put(names.source, make_rows(5))
    process.wait_for("rows=5")
    process.terminate()
