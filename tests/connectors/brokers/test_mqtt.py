import contextlib
import json
import signal

import pytest
from clients import MqttClient
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import wait_until
from workers import FLAGS, first_of_each, make_rows, unbroken

import streambin
from streambin.connectors.brokers import address
from streambin.errors import StreambinError


def letters(path):
    with open(path) as file:
        return [json.loads(line) for line in file]


@pytest.fixture
def drain(names, state):
    def drain(url, **settings):
        seen = []
        streambin.run(url, seen.append, state=state, stop_at_end=True, job=names.source, **settings)
        return [{k: v for k, v in row.items() if k != "streambin_position"} for row in seen]

    return drain


@pytest.fixture
def plain(mosquitto):
    """A Mosquitto as it comes, which forgets its sessions and queues 1,000 messages."""
    return mosquitto()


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
    assert [letter["message"] for letter in letters(f"{state}.rejects.jsonl")] == ["on"]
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


@pytest.mark.parametrize("sent", [1200, 41_000])
def test_what_the_broker_drops_stops_every_run_until_the_gap_is_accepted(plain, drain, caplog, sent):
    drain(plain.url("a"))
    plain.put("a", [b"1"] * sent)
    kept = len(drain(plain.url("a")))
    assert kept < sent
    plain.put("a", [{"next": 1}])
    named = f"skipped at least {sent - kept:,} packet ids"
    for _ in range(2):
        with pytest.raises(StreambinError, match=f"has a gap: the broker {named}.*accept_gap=True"):
            drain(plain.url("a"))
    assert drain(plain.url("a"), accept_gap=True) == [{"next": 0}]
    assert named in caplog.text
    plain.put("a", [b"1"])
    assert drain(plain.url("a")) == [{"a": 0}]


@pytest.mark.parametrize("flag", ["--to", "--rejects"])
def test_a_topic_with_no_subscriber_is_waited_for(plain, state, start, flag):
    plain.create("a", job="job")
    plain.put("a", [*({"n": n} for n in range(50)), *(b"junk %d" % n for n in range(50))])
    arguments = [plain.url("a"), flag, plain.url("b"), "--state", state, "--job", "job", "--stop-at-end"]
    process = start(*arguments, "--ignore", "n")
    process.wait_for("no subscriber")
    process.terminate()  # What was not sent is not committed either.

    process = start(*arguments, "--ignore", "n")
    process.wait_for("retrying in")
    with contextlib.closing(MqttClient(plain.server)) as subscriber:
        assert process.wait() == 0
        received = subscriber.read("b")
    if flag == "--to":
        assert [item.record["n"] for item in received] == list(range(50))
    else:
        assert [item.body for item in received] == [b"junk %d" % n for n in range(50)]


def test_an_address_may_say_that_no_subscriber_is_needed(plain):
    assert streambin.run([{"x": 1}] * 50, plain.url("b?no_subscriber=drop")).rows == 50


@pytest.mark.parametrize("topic", ["a", "$share/group/a", "#"])
def test_dead_letters_last_in_a_file_that_may_be_edited(plain, drain, state, topic):
    path = state.with_name("model.bin.rejects.jsonl")
    drain(plain.url(topic))
    assert not path.exists()
    plain.put("a", [b"junk", b"1"])
    assert drain(plain.url(topic)) == [{"a": 0}]
    assert [letter["message"] for letter in letters(path)] == ["junk"]
    assert path.stat().st_mode & 0o077 == 0
    path.write_text('{"message": "mended"}')
    plain.put("a", [b"more"])
    drain(plain.url(topic))
    assert [letter["message"] for letter in letters(path)] == ["mended", "more"]


def test_dead_letters_that_cannot_be_kept_stop_the_run_and_come_again(plain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain.create("a/b", job="a/b")
    plain.put("a/b", [b"junk"])
    (path := tmp_path / "a%2Fb.rejects.jsonl").mkdir()
    with pytest.raises(StreambinError, match=r"cannot write a bad message .* `rejects`"):
        streambin.run(plain.url("a/b"), stop_at_end=True)
    path.rmdir()
    streambin.run(plain.url("a/b"), stop_at_end=True)
    assert [letter["message"] for letter in letters(path)] == ["junk"]


@pytest.mark.parametrize(
    ("limit", "protocol"),
    [("message_size_limit", "5"), ("max_packet_size", "5"), ("max_packet_size", "3.1.1")],
)
@pytest.mark.parametrize("size", [600, 100_000])
def test_an_output_that_is_too_large_is_a_bad_row(mosquitto, limit, protocol, size):
    client, rows = mosquitto(f"{limit} {size}", hears=["#"]), make_rows(200)
    source = [*rows[:100], {"n": -1, "x": 1e9, "y": 0.0, "text": "\x01" * size}, *rows[100:]]
    to, rejects = client.url(f"out?protocol={protocol}"), client.url("bad")
    result = streambin.run(source, to, rejects=rejects, target="label", ignore=["n", "text"])
    received, (letter,) = client.read("out"), client.read("bad")
    outputs, model = unbroken(rows)
    assert [item.record for item in received] == outputs
    assert result.model.to_bytes() == model.to_bytes()
    assert "size limit" in letter.headers["streambin_reason"]
    assert "cut to fit" in letter.headers["streambin_reason"]
    assert letter.body.startswith(b'{"n":-1,')


@pytest.mark.parametrize(
    ("settings", "size", "probes"), [((), 100, 0), (("max_packet_size 50000",), 20_000, 0), ((), 20_000, 1)]
)
def test_a_sink_probes_only_for_a_large_output_under_an_unknown_limit(mosquitto, settings, size, probes):
    client, rows = mosquitto(*settings, hears=["#"]), [{"text": "a" * size}] * 20
    with contextlib.closing(MqttClient(client.server, hears=["$streambin", "#"])) as spy:
        streambin.run([{"x": 1} | row for row in rows], client.url("out"), ignore=["text"])
        assert len(spy.read("$streambin")) == probes
    assert len(client.read("out")) == 20
    assert not client.read("$streambin")


def test_a_job_runs_where_acls_allow_only_its_own_topics(mosquitto, tmp_path, state):
    (tmp_path / "acl").write_text("topic readwrite data/#\ntopic readwrite +\n")
    client = mosquitto("acl_file acl", hears=["#"])
    client.create("data/in", job="job")
    client.put("data/in", [{"x": 1, "text": "a" * 20_000}] * 3)
    places = client.url("data/in"), client.url("data/out")
    streambin.run(*places, state=state, job="job", ignore=["text"], stop_at_end=True)
    assert len(client.read("data/out")) == 3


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
        ("$share/group/a/#", "a/out", "must be different"),
        ("a", "$share/group/b", "only for a source"),
        ("$share/group", "b", "no valid topic"),
        ("a", "b?no_subscriber=yes", "wait or drop"),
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
    st.lists(st.sampled_from("ab+$"), max_size=3),
    st.booleans(),
    st.lists(st.sampled_from("ab$"), min_size=1, max_size=4),
)
def test_wildcards_match_as_in_the_client(levels, rest, topic):
    paho = pytest.importorskip("paho.mqtt.client")
    pattern, topic = "/".join(levels + ["#"] * (rest or not levels)), "/".join(topic)
    assert address.parse(f"mqtt://host/{pattern}").overlaps(topic) == paho.topic_matches_sub(pattern, topic)
