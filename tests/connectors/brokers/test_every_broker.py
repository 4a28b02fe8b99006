"""What holds whichever broker it is."""

import csv
import json
import re

import msgpack
import pytest
from clients import MqttClient, NatsClient
from servers import free_port, wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors import records
from streambin.errors import StreambinError

SETTINGS = {"target": "label", "ignore": ["n"], "stop_at_end": True}


@pytest.fixture
def drain(broker, names, state):
    """Puts items in the source, and runs from it to the sink until it is empty."""
    broker.create(names.source)

    def drain(items, to=None, **settings):
        broker.put(names.source, items)
        settings = SETTINGS | {"state": state, "job": f"{names.source}-to-{names.sink}"} | settings
        if isinstance(broker, MqttClient):  # By default its dead letters go to a file.
            settings.setdefault("rejects", broker.url(names.rejects))
        return streambin.run(broker.url(names.source), to or broker.url(names.sink), **settings)

    return drain


def test_output_and_model_are_the_librarys(drain, broker, names, state, caplog):
    rows = make_rows(3000)
    assert drain(rows[:2500]).rows == 2500
    assert drain(rows[2500:]).rows == 500
    again = drain([])
    outputs, model = unbroken(rows)
    assert again.rows == 0
    assert "nothing new" in caplog.text
    assert [item.record for item in broker.read(names.sink)] == outputs
    assert again.model.to_bytes() == streambin.load(state).to_bytes() == model.to_bytes()


def test_each_output_has_its_inputs_format(drain, broker, names):
    drain([msgpack.packb({"x": 1.5, "blob": b"\xff"}), {"x": 2.5, "note": "été"}])
    packed, text = broker.read(names.sink)
    record = msgpack.unpackb(packed.body)
    assert (record.pop("streambin_position", None) is not None) == isinstance(broker, MqttClient)
    assert record == {"x": 0, "blob": b"\xff"}
    assert text.record == {"x": 0, "note": "été"}
    assert "été".encode() in (text.native.payload if isinstance(broker, MqttClient) else text.body)


def test_a_sink_can_be_given_a_format(drain, broker, names):
    drain([msgpack.packb({"x": 1.5, "blob": b"\xff", "n": float("nan")})], sink_options={"format": "json"})
    assert [item.record for item in broker.read(names.sink)] == [{"x": 0, "blob": "/w==", "n": None}]


BAD = {
    b"[1, 2]": "not a map",
    b"12": "not a map",
    b'{"x": 0.5': "cannot be decoded",
    b"\xff\xfe\x00": "cannot be decoded",
    b"\x83\xa1x": "cannot be decoded",
    b"": "empty",
    b'{"fresh": 1, "y": 0.5, "x": "high", "label": "new"}': "'x'",
    b'{"x": [1]}': "'x'",
    b'{"x": 1, "label": "\\ud800"}': "cannot be decoded",
    b'{"x": 1, "label": [1]}': "label",
    b'{"x": 1, "label": 123456789012345678901234567890}': "label",
    b'{"deep":' + b"[" * 40 + b"]" * 40 + b"}": "nesting limit",
    b"[" * 100_000: "nesting limit",
    b'{"x": 1, "text": "' + b"a" * (1 << 20) + b'"}': "size limit",
}


def test_bad_messages_become_dead_letters_and_change_nothing(drain, broker, names, state):
    rows, bad = make_rows(200), dict(BAD)
    if isinstance(broker, MqttClient | NatsClient):
        del bad[b"12"]
    result = drain([*rows[:100], *bad, *rows[100:]])
    outputs, model = unbroken(rows)
    assert (result.rows, result.rejected) == (200, len(bad))
    assert [item.record for item in broker.read(names.sink)] == outputs
    assert streambin.load(state).to_bytes() == model.to_bytes()
    for letter, (body, reason) in zip(broker.read(names.rejects), bad.items(), strict=True):
        assert reason in letter.headers["streambin_reason"]
        assert names.source in letter.headers["streambin_position"]
        assert letter.body == body or ("cut to fit" in letter.headers["streambin_reason"] and len(body) > 1e6)
    assert drain([]).rejected == 0


def test_dead_letters_can_go_to_a_file(drain, tmp_path):
    drain([{"x": 1}, b"\xff", {"x": "one"}], rejects=tmp_path / "bad.jsonl")
    letters = [json.loads(line) for line in (tmp_path / "bad.jsonl").read_text().splitlines()]
    assert [(letter["encoding"], letter["message"]) for letter in letters] == [
        ("base64", "/w=="),
        ("text", '{"x": "one"}'),
    ]


def test_a_queue_fills_a_table(drain, broker, names, tmp_path):
    table = tmp_path / "out.csv"
    drain([{"n": 0, "x": 1.0}, {"n": 1, "x": 2.0, "label": "a"}], to=table)
    result = drain([{"n": 2, "x": 3.0, "z": 1.0}, {"n": 3}], to=table)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [(row["n"], row["x"], row["label"]) for row in rows] == [
        ("0", "0", ""),
        ("1", "0", "a"),
        ("3", "", ""),
    ]
    assert len({row["streambin_position"] for row in rows}) == 3
    assert list(result.model.cut_points) == ["x"]
    assert "'z'" in broker.read(names.rejects)[0].headers["streambin_reason"]


def test_a_queue_adds_to_parquet_only_what_changes_no_written_value(drain, tmp_path):
    pq, table = pytest.importorskip("pyarrow.parquet"), tmp_path / "out.parquet"
    drain([{"n": 2**60 + 1, "x": 1.0}], to=table)
    result = drain([{"n": 0.5, "x": 2.0}, {"n": 2, "x": 3.0, "z": 1.0}, {"n": 3}], to=table)
    assert pq.read_table(table)["n"].to_pylist() == [2**60 + 1, 3]
    assert result.rejected == 2


def test_a_file_goes_to_a_queue_with_its_row_numbers(broker, names, state, tmp_path):
    rows, path = make_rows(50), tmp_path / "in.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    for _ in range(2):
        streambin.run(path, broker.url(names.sink), state=state, **SETTINGS)
    received = broker.read(names.sink)
    assert [item.record for item in received] == unbroken(rows)[0]
    assert [item.headers["streambin_position"] for item in received] == [
        f"in.jsonl#{n + 1}" for n in range(50)
    ]


def test_the_state_file_seeds_a_first_run(drain, broker, names, state):
    rows = make_rows(600)
    unbroken(rows[:500])[1].save(state)
    drain(rows[500:])
    outputs, model = unbroken(rows)
    assert [item.record for item in broker.read(names.sink)] == outputs[500:]
    assert streambin.load(state).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("broker", ["kafka", "redis"], indirect=True)
def test_the_brokers_checkpoint_outranks_its_copy_and_replaces_no_other_model(drain, state):
    rows = make_rows(300)
    drain(rows[:50])
    drain(rows[50:100], state=None)
    behind = state.read_bytes()
    unbroken(make_rows(7, seed=1))[1].save(state)
    with pytest.raises(streambin.StreambinError, match="streambin promote"):
        drain([])
    assert streambin.load(state).n_rows == 7
    state.write_bytes(behind)
    drain(rows[100:])
    assert streambin.load(state).to_bytes() == unbroken(rows)[1].to_bytes()


def test_a_damaged_state_file_is_left_as_it_is(drain, state):
    drain(make_rows(10))
    damaged = state.read_bytes()[:-5]
    state.write_bytes(damaged)
    with pytest.raises(streambin.SnapshotError):
        drain(make_rows(10))
    assert state.read_bytes() == damaged


def test_a_frozen_run_keeps_its_place_and_leaves_the_state_alone(drain, broker, names, state):
    rows, model = make_rows(200), unbroken(make_rows(1000, seed=1))[1]
    model.save(state)
    before = state.read_bytes()
    assert drain(rows[:150], frozen=True).rows == 150
    assert drain(rows[150:], frozen=True).rows == 50
    expected = [row | model.transform_one({"x": row["x"], "y": row["y"]}) for row in rows]
    assert [item.record for item in broker.read(names.sink)] == expected
    assert state.read_bytes() == before


@pytest.mark.parametrize("broker", ["kafka", "redis", "rabbit", "nats"], indirect=True)
def test_records_reads_any_queue(broker, names, caplog):
    rows = make_rows(2500)
    broker.create(names.source)
    broker.put(names.source, [b"junk", *rows])
    assert list(records(broker.url(names.source), stop_at_end=True)) == rows
    assert "passed over" in caplog.text


def test_an_idle_worker_passes_a_message_on_and_logs_its_figures(broker, names, state, start):
    broker.create(names.source)
    process = start(broker.url(names.source), "--to", broker.url(names.sink), "--state", state, *FLAGS)
    process.wait_for("rows=0")
    broker.put(names.source, [b"junk", *make_rows(100)])
    wait_until(lambda: len(broker.read(names.sink)) == 100)
    lag = "unknown" if isinstance(broker, MqttClient) else 0
    wait_until(lambda: re.search(rf"rows=100 rate=\d+/s lag={lag} rejects=1 refreshes=[1-9]", process.log))
    process.terminate()


def test_a_wrong_address_fails_without_retrying(broker, names, start):
    url = re.sub(r"(?<=[/@])[^/@]+:\d+(?=/)", f"127.0.0.1:{free_port()}", broker.url(names.source))
    for arguments in ([url], ["river:Phishing", "--to", url]):
        process = start(*arguments)
        assert process.wait() == 1
        assert re.search(r"error: .* at 127.0.0.1:\d+: .*refused", process.log, re.IGNORECASE)
        assert "retrying" not in process.log
        assert "s3cret" not in process.log


@pytest.mark.parametrize("broker", ["kafka", "rabbit", "nats"], indirect=True)
def test_a_misspelt_source_is_an_error(broker, names):
    with pytest.raises(StreambinError, match=r"no such (topic|stream)|no queue"):
        streambin.run(broker.url(names.source))


def test_an_unknown_option_is_named(broker, names):
    with pytest.raises(StreambinError, match="nonsense"):
        streambin.run(broker.url(names.source), source_options={"nonsense": "1"})


@pytest.mark.parametrize("broker", ["redis", "rabbit", "mqtt", "nats"], indirect=True)
class TestSecurity:
    def test_a_wrong_password_fails_without_retrying_or_showing_it(self, broker, names, start):
        process = start(broker.url(names.source).replace("s3cret", "hunter2"))
        assert process.wait() == 1
        assert "authentication failed" in process.log
        assert "hunter2" not in process.log
        assert "retrying" not in process.log

    def test_no_password_reaches_a_checkpoint_or_a_dead_letter(self, drain, broker, names, state, caplog):
        caplog.set_level("DEBUG")
        drain([{"x": 1}, b"junk"])
        assert b"s3cret" not in state.read_bytes()
        assert "s3cret" not in repr(broker.read(names.rejects) + broker.read(names.sink)) + caplog.text

    def test_tls_with_the_password_from_the_environment(self, broker, names, tls, monkeypatch):
        broker.create(names.source)
        broker.put(names.source, [{"x": 1}])
        for kind in ("REDIS", "RABBITMQ", "MQTT", "NATS"):
            monkeypatch.setenv(f"STREAMBIN_{kind}_PASSWORD", broker.server.password)
            monkeypatch.setenv(f"STREAMBIN_{kind}_USERNAME", "" if kind == "REDIS" else "worker")
        source, sink = (
            re.sub(r"://.*:\d+/", f"s://127.0.0.1:{broker.server.tls_port}/", broker.url(name)).replace(
                "natss", "tls"
            )
            for name in (names.source, names.sink)
        )
        with pytest.raises(StreambinError, match="certificate verify failed"):
            streambin.run(source, sink, stop_at_end=True)
        trust = {"ssl_ca_certs": tls.ca} if "redis" in source else {"ssl_options": {"cafile": str(tls.ca)}}
        trust = {"cafile": tls.ca} if isinstance(broker, MqttClient | NatsClient) else trust
        streambin.run(source, sink, stop_at_end=True, source_options=trust)
        assert [item.record for item in broker.read(names.sink)] == [{"x": 0}]
