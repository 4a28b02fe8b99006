"""A Kafka that is slow, is not ready, or refuses."""

import contextlib
import select
import socket
import socketserver
import threading
import time

import mock_cluster
import pytest
from clients import KafkaClient
from required import require
from workers import make_rows

import streambin
from streambin.connectors.brokers import address, base
from streambin.errors import StreambinError
from streambin.schema.message import Message

LEADER_NOT_AVAILABLE, NOT_LEADER, TOPIC_AUTHORIZATION_FAILED = 5, 6, 29
COORDINATOR_LOADING, NO_COORDINATOR, NOT_COORDINATOR = 14, 15, 16
CHECKPOINTS = "streambin.job.checkpoint"


@pytest.fixture
def mock(monkeypatch):
    require(None, "confluent_kafka")
    if mock_cluster.library() is None:
        pytest.skip("this confluent-kafka does not hold its own librdkafka")
    from streambin.connectors.brokers.kafka import client

    # The mock has no controller, which these two ask.
    monkeypatch.setattr(client.Cluster, "layout", lambda *_: client.Layout("id", {}))
    monkeypatch.setattr(client.Cluster, "settings", lambda *_: {})
    with contextlib.closing(mock_cluster.MockCluster()) as cluster:
        for topic in ("in", "out", "in.rejects"):
            cluster.create(topic)
        cluster.create(CHECKPOINTS, 2)
        with contextlib.closing(KafkaClient(cluster.hosts)) as cluster.client:
            yield cluster


@contextlib.contextmanager
def sink_of(mock, transactional, query=""):
    """Yield a sink, and a function that commits what it was given."""
    place = address.parse(mock.client.url("out") + query)
    with contextlib.ExitStack() as opened:
        store = place.connectors().Transaction(place, "job") if transactional else None
        if store:
            opened.enter_context(contextlib.closing(store)).open()
        sink = opened.enter_context(contextlib.closing(place.connectors().Sink(place, "source", store)))
        sink.open(None)
        yield sink, (lambda: store.commit(b"checkpoint")) if store else sink.flush


def drain(mock):
    return streambin.run(mock.client.url("in"), mock.client.url("out"), job="job", stop_at_end=True)


@pytest.mark.parametrize("transactional", [False, True])
def test_a_slow_sink_is_waited_for_and_gets_each_message_once(mock, monkeypatch, transactional):
    with sink_of(mock, transactional, "?batch.num.messages=10&max.in.flight=1") as (sink, commit):
        monkeypatch.setattr(base, "TIMEOUT", 0.3)
        mock.delay(100)
        sink.write([Message({"n": n}, n) for n in range(150)])
        began = time.monotonic()
        commit()
        assert time.monotonic() - began > 3 * base.TIMEOUT, "the sink was not slow"
    mock.delay(0)
    assert [item.record["n"] for item in mock.client.read("out")] == list(range(150))


@pytest.mark.parametrize("fault", ["down", "silent"])
def test_a_sink_that_takes_nothing_is_lost(mock, monkeypatch, fault):
    with sink_of(mock, False, "?reconnect.backoff.max.ms=100") as (sink, commit):
        sink.write([Message({"n": 0}, 0)])
        commit()
        monkeypatch.setattr(base, "TIMEOUT", 0.2)
        monkeypatch.setattr(base, "PATIENCE", 3600 if fault == "down" else 0.5)
        mock.stop() if fault == "down" else mock.delay(2000)
        sink.write([Message({"n": 1}, 1)])
        with pytest.raises(base.BrokerLost, match="not acknowledged"):
            commit()


@pytest.mark.parametrize("topic", ["in", CHECKPOINTS])
def test_a_topic_that_has_no_leader_yet_is_waited_for(mock, topic):
    mock.client.put("in", make_rows(5))
    mock.fail_topic(topic, LEADER_NOT_AVAILABLE)
    mock.fail_requests(mock_cluster.LIST_OFFSETS, *[NOT_LEADER] * 4)
    election = threading.Timer(2.5 if topic == "in" else 0.5, mock.fail_topic, [topic, 0])
    election.start()
    try:
        assert drain(mock).rows == 5
    finally:
        election.join()


@pytest.mark.parametrize("topic", ["in", "out", "in.rejects", CHECKPOINTS])
def test_a_forbidden_topic_is_named(mock, topic):
    mock.fail_topic(topic, TOPIC_AUTHORIZATION_FAILED)
    with pytest.raises(StreambinError, match=rf"^kafka:{topic} at .*authorization failed.*ACLs"):
        drain(mock)


@pytest.mark.parametrize("kind", [mock_cluster.PRODUCE, mock_cluster.ADD_PARTITIONS_TO_TXN])
def test_a_forbidden_checkpoint_is_not_blamed_on_the_sink(mock, kind):
    with sink_of(mock, True) as (_, commit):
        mock.fail_requests(kind, TOPIC_AUTHORIZATION_FAILED)
        with pytest.raises(StreambinError, match=rf"^kafka:{CHECKPOINTS} at .*ACLs") as caught:
            commit()
    assert not isinstance(caught.value, base.BrokerLost)


@contextlib.contextmanager
def dropping(hosts, kind):
    """Yield the port of a relay to the broker, which hangs up at each request of one kind."""
    host, port = hosts.split(",")[0].rsplit(":", 1)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((host, int(port))) as broker, contextlib.suppress(OSError):
                while data := (side := select.select([self.request, broker], [], [])[0][0]).recv(1 << 16):
                    if side is self.request and int.from_bytes(data[4:6]) == kind:
                        return
                    (self.request if side is broker else broker).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.mark.parametrize("kind", [17, 36], ids=["SaslHandshake", "SaslAuthenticate"])
def test_a_dropped_login_is_not_a_wrong_password(other_kafka_server, kind):
    hosts = f"127.0.0.1:{other_kafka_server.login_port}"
    with dropping(hosts, kind) as port, pytest.raises(base.BrokerLost) as caught:
        streambin.run(f"kafka://me:hunter2@127.0.0.1:{port}/in?security.protocol=SASL_PLAINTEXT")
    assert "authentication failed" not in str(caught.value)


def test_a_groups_offsets_are_waited_for_while_its_broker_is_not_ready(mock):
    from streambin.connectors.brokers.kafka import client

    with mock.client.consumer(**{"group.id": "job"}) as consumer:
        consumer.commit(offsets=[mock.client.kafka.TopicPartition("in", 0, 7)], asynchronous=False)
    mock.fail_requests(mock_cluster.OFFSET_FETCH, NOT_COORDINATOR, NO_COORDINATOR, COORDINATOR_LOADING)
    found = client.group_offsets(address.parse(mock.client.url("in")), "job", [("in", 0), ("out", 0)])
    assert [(one.topic, one.offset) for one in found] == [("in", 7)]
