"""The pages of the manual whose snippets need a broker. They share one Kafka, so no two name one topic."""

import pytest
from clients import PASSWORD
from manual import PAGES, ROOT, follow, needs
from required import require
from servers import SEARCH, RedisServer, free_port
from workers import make_rows

GUIDE, REFERENCE = ROOT / "docs" / "guides" / "queue.md", ROOT / "docs" / "reference" / "brokers.md"
SCALING = ROOT / "docs" / "guides" / "scaling-out.md"


def test_no_other_page_needs_a_broker():
    assert {page for page in PAGES if needs(page) == "brokers"} == {
        ROOT / "docs" / "reference" / "schemas.md",
        GUIDE,
        REFERENCE,
        SCALING,
    }


@pytest.mark.broker
def test_a_reader_can_follow_the_guide(tmp_path, tmp_path_factory, monkeypatch):
    require(RedisServer, "redis", "prometheus_client")
    monkeypatch.setenv("PATH", SEARCH)
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        assert follow(GUIDE, tmp_path, {6379: server.port, 9100: free_port()})


def test_a_reader_can_scale_out(other_kafka_server, other_kafka, tmp_path):
    assert follow(SCALING, tmp_path, {9092: other_kafka_server.port})
    outputs = [item.record for item in other_kafka.read("scored")]
    assert sorted(int(output["id"][1:]) for output in outputs) == list(range(10_000))
    assert all(0 < output["probability"] < 1 for output in outputs)


def test_a_reader_can_follow_the_reference(
    other_kafka_server, other_kafka, redis, rabbit, mqtt, nats, tmp_path, monkeypatch
):
    for broker in "RABBITMQ", "MQTT", "NATS":
        monkeypatch.setenv(f"STREAMBIN_{broker}_USERNAME", "worker")
    for broker in "REDIS", "RABBITMQ", "MQTT", "NATS":
        monkeypatch.setenv(f"STREAMBIN_{broker}_PASSWORD", PASSWORD)
    clients = {6379: redis, 5672: rabbit, 1883: mqtt, 4222: nats}
    for client in other_kafka, *clients.values():
        client.create("raw", **({"job": "demo"} if client is mqtt else {}))
        client.put("raw", make_rows(100))
    ports = {9092: other_kafka_server.port} | {shown: client.server.port for shown, client in clients.items()}
    assert follow(REFERENCE, tmp_path, ports)
    assert [len(client.read("binned")) for client in (other_kafka, redis, rabbit, nats)] == [100] * 4
