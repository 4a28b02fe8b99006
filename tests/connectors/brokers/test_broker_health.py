"""/healthz and the lag, as brokers come and go."""

import json
import signal

import pytest
from clients import RedisClient
from scraping import Scraper
from servers import KafkaServer, MqttServer, NatsServer, RedisServer, wait_until
from workers import FLAGS, make_rows, unbroken

pytest.importorskip("prometheus_client")


def watched(start, *arguments):
    process = start(*arguments, "--metrics", 0)
    process.wait_for("serving metrics")
    return process, Scraper(process.log)


def test_every_broker_is_healthy_and_has_no_lag_once_drained(broker, names, start, state):
    broker.create(names.source)
    source, sink = broker.url(names.source), broker.url(names.sink)
    broker.create(names.sink)
    broker.put(names.source, [*make_rows(50), b"{"])
    process, scraper = watched(
        start, source, "--to", sink, "--rejects", "/dev/null", "--state", state, *FLAGS
    )
    wanted = {"rows_total": 50, ("rejects_total", "malformed"): 1, "uncommitted_rows": 0}
    wanted |= {} if broker.url("").startswith("mqtt") else {"lag_messages": 0}  # MQTT does not tell it.
    wait_until(lambda: wanted.items() <= scraper.values().items())
    assert scraper.health() == (200, "ok\n")
    process.terminate()


@pytest.mark.parametrize("sink", ["the broker", "a file"])
def test_healthz_fails_while_redis_is_away(redis, tmp_path, start, state, sink):
    with RedisServer(tmp_path) as server:
        client = RedisClient(server)
        client.put("in", make_rows(20))
        to = client.url("out") if sink == "the broker" else tmp_path / "out.jsonl"
        process, scraper = watched(start, client.url("in"), "--to", to, "--state", state, *FLAGS)
        wait_until(lambda: {"rows_total": 20, "uncommitted_rows": 0}.items() <= scraper.values().items())
        server.kill(signal.SIGTERM)
        wait_until(lambda: scraper.health() == (503, "a broker is lost\n"))
        assert (scraper.values()["broker_lost"], scraper.values()["rows_total"]) == (1, 20)
        server.start()
        client.put("in", make_rows(5))
        wait_until(lambda: scraper.values()["rows_total"] == 25 and scraper.health()[0] == 200)
        process.terminate()
        client.close()


@pytest.mark.parametrize("kind", ["kafka", "mqtt", "nats"])
def test_healthz_fails_when_an_idle_broker_goes(request, tmp_path, start, state, kind):
    connect = type(request.getfixturevalue(kind))
    with {"kafka": KafkaServer, "mqtt": MqttServer, "nats": NatsServer}[kind](tmp_path) as server:
        client = connect(server.hosts if kind == "kafka" else server)
        client.create("in", **{"job": "in"} if kind == "mqtt" else {})
        client.put("in", make_rows(20))
        _, scraper = watched(start, client.url("in"), "--to", "/dev/null", "--state", state, *FLAGS)
        wait_until(lambda: scraper.values()["rows_total"] == 20)
        assert scraper.health()[0] == 200
        client.close()
    wait_until(lambda: scraper.health()[0] == 503)


@pytest.mark.parametrize("sink", ["the broker", "a file"])
def test_sighup_changes_a_queues_bins_and_keeps_its_place(redis, names, start, state, tmp_path, sink):
    rows, out = make_rows(40), tmp_path / "out.jsonl"
    old, new = (unbroken(make_rows(count, seed=count))[1] for count in (30, 900))
    old.save(state)

    def outputs():
        if sink == "the broker":
            return [one.record for one in redis.read(names.sink)]
        return list(map(json.loads, out.read_text().splitlines()))

    arguments = redis.url(names.source), "--to", redis.url(names.sink) if sink == "the broker" else out
    arguments += "--state", state, "--frozen", *FLAGS
    process, scraper = watched(start, *arguments)
    redis.put(names.source, rows[:20])
    wait_until(lambda: scraper.values()["rows_total"] == 20)
    new.save(state)
    process.send(signal.SIGHUP)
    wait_until(lambda: scraper.values()["reloads_total", "loaded"])
    redis.put(names.source, rows[20:30])
    wait_until(lambda: {"rows_total": 30, "uncommitted_rows": 0}.items() <= scraper.values().items())
    assert scraper.values()["learned_rows"] == 900
    process.kill()
    redis.put(names.source, rows[30:])
    assert start(*arguments, "--stop-at-end").wait() == 0
    wanted = [(row["n"], (old if row["n"] < 20 else new).transform_one({"x": row["x"]})["x"]) for row in rows]
    assert [(row["n"], row["x"]) for row in outputs()] == wanted
