import contextlib
import signal
import types

import pytest
from clients import MqttClient
from hypothesis import given, settings
from hypothesis import strategies as st
from required import require
from servers import MqttServer, wait_until
from workers import FLAGS, first_of_each, make_rows, unbroken

import streambin
from streambin.connectors.brokers import address
from streambin.errors import StreambinError


@pytest.fixture
def drain(names, state):
    def drain(url, **settings):
        seen = []
        streambin.run(url, seen.append, state=state, stop_at_end=True, job=names.source, **settings)
        return [{k: v for k, v in row.items() if k != "streambin_position"} for row in seen]

    return drain


@pytest.fixture
def plain(tmp_path):
    """A Mosquitto as it comes, which forgets its sessions and queues 1,000 messages."""
    require(MqttServer, "paho")
    server = MqttServer(tmp_path)
    server.settings = ()
    with server, contextlib.closing(MqttClient(server, hears="nothing")) as client:
        yield client


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_wildcards_bare_numbers_and_a_retained_message_once(mqtt, names, drain, state, protocol):
    top = names.source
    url = mqtt.url(f"{top}/+/heat,{top}/all/more/#?protocol={protocol}")
    mqtt.put(f"{top}/a/heat", [b"20.5"], retain=True)
    assert drain(url) == [{f"{top}/a/heat": 0}]
    mqtt.put(f"{top}/b/heat", [b" -3e1\r\n", b"on"])
    mqtt.put(f"{top}/b/wind", [b"1"])
    mqtt.put(f"{top}/all/more/x/y", [{"x": 1}])
    assert drain(url + "&topic_field=from") == [
        {f"{top}/b/heat": 0, "from": f"{top}/b/heat"},
        {"x": 0, "from": f"{top}/all/more/x/y"},
    ]
    assert streambin.load(state).n_rows == 3
    assert [letter.body for letter in mqtt.read(f"{top}/heat-rejects")] == [b"on"]
    mqtt.put(f"{top}/a/heat", [b""], retain=True)


def test_a_topic_may_join_and_leave(mqtt, names, drain):
    one, both = mqtt.url(names.source), mqtt.url(f"{names.source},{names.sink}")
    drain(one)
    mqtt.put(names.source, [{"a": 1}])
    assert drain(both) == [{"a": 0}]
    mqtt.put(names.sink, [{"b": 1}])
    mqtt.put(names.source, [{"a": 1}])
    assert drain(both) == [{"b": 0}, {"a": 0}]
    drain(one)
    mqtt.put(names.sink, [{"b": 1}])
    assert drain(one) == []


def test_a_topic_that_only_an_earlier_run_named_is_passed_over(mqtt, names, drain, caplog):
    drain(mqtt.url(names.source))
    drain(mqtt.url(names.sink))
    mqtt.put(names.source, [{"a": 1}])
    mqtt.put(names.sink, [{"b": 1}])
    assert drain(mqtt.url(names.sink)) == [{"b": 0}]
    assert f"{names.source} is passed over" in caplog.text


def test_a_sensor_that_never_changes_is_counted_exactly_under_kills(mqtt, names, state, start):
    mqtt.create(names.source)
    arguments = [mqtt.url(names.source), "--to", mqtt.url(names.sink), "--state", state]
    for die in ("after commit", "before commit", "after commit", "after commit"):
        mqtt.put(names.source, [b"7"] * 1500)
        assert start(*arguments, die=die).wait() == -signal.SIGKILL
    assert start(*arguments, "--stop-at-end").wait() == 0
    assert streambin.load(state).n_rows == 6000


def test_a_restart_of_the_broker_loses_nothing(mqtt, names, state, start):
    rows = make_rows(3000)
    mqtt.create(names.source)
    mqtt.put(names.source, rows[:2900])
    process = start(mqtt.url(names.source), "--to", mqtt.url(names.sink), "--state", state, *FLAGS)
    process.wait_for("writing")
    mqtt.server.kill(signal.SIGTERM)
    try:
        process.wait_for("retrying in")
    finally:
        mqtt.server.start()
    mqtt.put(names.source, rows[2900:])
    process.wait_for("rows=3000")
    process.terminate()
    outputs, model = unbroken(rows)
    assert streambin.load(state).to_bytes() == model.to_bytes()
    assert (
        sorted(first_of_each([item.record for item in mqtt.read(names.sink)]), key=lambda r: r["n"])
        == outputs
    )


def test_a_lost_session_stops_every_run_until_the_gap_is_accepted(plain, drain, caplog):
    drain(plain.url("a"))
    plain.server.kill()
    plain.server.start()
    for _ in range(2):
        with pytest.raises(StreambinError, match="has a gap: the broker has lost the job's session"):
            drain(plain.url("a"))
    drain(plain.url("a"), accept_gap=True)
    plain.put("a", [b"1"])
    assert drain(plain.url("a")) == [{"a": 0}]


def test_a_running_worker_names_a_lost_session_and_carries_on(plain, state, start):
    process = start(plain.url("a"), "--state", state)
    process.wait_for("rows=0")
    plain.server.kill()
    plain.server.start()
    process.wait_for("the broker is back")
    plain.put("a", [b"1"])
    process.wait_for("rows=1")
    assert "has a gap" in process.log


def test_what_the_broker_drops_is_named(plain, drain, caplog):
    drain(plain.url("a"))
    plain.put("a", [b"1"] * 1200)
    kept = len(drain(plain.url("a")))
    plain.put("a", [b"1", b"junk"])
    drain(plain.url("a"))
    assert kept < 1200
    assert f"skipped {1200 - kept} packet ids" in caplog.text
    assert "a.rejects at" in caplog.text
    assert "no subscriber" in caplog.text


def test_qos_0_is_read_with_a_warning(mqtt, names, state, start):
    process = start(mqtt.url(names.source), "--state", state)
    process.wait_for("rows=0")
    mqtt.put(names.source, [b"1", b"2"], qos=0)
    process.wait_for("rows=2")
    assert process.log.count("QoS 0") == 1


def test_a_second_worker_takes_over(mqtt, names, start):
    first = start(mqtt.url(names.source))
    first.wait_for("rows=0")
    second = start(mqtt.url(names.source))
    wait_until(lambda: not (first.running and second.running))
    assert "another worker" in first.log + second.log


@pytest.mark.parametrize(
    ("source", "to", "complaint"),
    [
        ("a/#", "a/out", "must be different"),
        ("+", "b/c", "another than streambin-rejects with `rejects`"),
        ("a", "b/+", "no wildcard"),
        ("a", "b,c", "one topic"),
        ("a/+,a/b", "c", "each topic once"),
    ],
)
def test_a_loop_or_a_wildcard_sink_is_refused(mqtt, source, to, complaint):
    with pytest.raises(StreambinError, match=complaint):
        streambin.run(mqtt.url(source), mqtt.url(to))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.sampled_from("ab+"), max_size=3),
    st.booleans(),
    st.lists(st.sampled_from("ab"), min_size=1, max_size=4),
)
def test_wildcards_match_as_in_the_client(levels, rest, topic):
    paho = pytest.importorskip("paho.mqtt.client")
    pattern, topic = "/".join(levels + ["#"] * (rest or not levels)), "/".join(topic)
    assert address.parse(f"mqtt://host/{pattern}").overlaps(topic) == paho.topic_matches_sub(pattern, topic)


def test_ids_that_are_used_again_never_hide_a_message():
    pytest.importorskip("paho.mqtt.client")
    from streambin.connectors.brokers.mqtt.redelivery import Numbering

    def packets(*ids, dup=False, payload=b"1"):
        return [types.SimpleNamespace(mid=n, qos=1, dup=dup, topic="a", payload=payload) for n in ids]

    numbering = Numbering()
    assert numbering.advance(packets(65_534, 65_535, 1, 2)) == 0
    again = packets(65_535, 1, 2, 3, dup=True)
    assert Numbering(numbering.state()).sort(again) == (again[:3], again[3:])
    others = packets(1, 2, dup=True, payload=b"2")
    assert Numbering(numbering.state()).sort(others) == ([], others)
    numbering.advance(packets(1, 2))
    assert Numbering(numbering.state()).sort(again) == ([], again)
