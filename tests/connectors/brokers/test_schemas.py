"""Messages in Confluent's framing, with Confluent's own serializers and deserializers as the oracle."""

import csv
import datetime
import io
import json
import struct
import subprocess
import sys
import types
import uuid
from decimal import Decimal

import pytest
from clients import PASSWORD, MqttClient
from manual import ROOT, follow
from registries import Apicurio, StandIn
from required import require
from servers import wait_until
from workers import FLAGS, make_rows, unbroken

import streambin
from streambin.connectors import records
from streambin.errors import StreambinError

pytestmark = pytest.mark.broker

SETTINGS = {"target": "label", "ignore": ["n"], "stop_at_end": True}
AVRO = {"format": "avro"}
NOON = datetime.datetime(2024, 5, 1, 12, 0, 0, 123000, datetime.UTC)


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(type_, name, **more):
    return {"type": type_, "logicalType": name, **more}


ROW = record("Row", n="long", x="double", y="double", label=["null", "string"])
PAYMENT = record(
    "shop.Payment",
    amount=logical("bytes", "decimal", precision=9, scale=2),
    fee=["null", logical("bytes", "decimal", precision=38, scale=10)],
    ref=logical("string", "uuid"),
    when=logical("long", "timestamp-millis"),
    refund=["null", logical("long", "timestamp-micros")],
    day=logical("int", "date"),
    clock=logical("int", "time-millis"),
    blob="bytes",
    kind={"type": "enum", "name": "Kind", "symbols": ["CARD", "CASH"]},
    order_id="long",
    note=["null", "string"],
    place=["null", record("Place", lat="double", city="string")],
    tags={"type": "array", "items": "string"},
)


def payment(n):
    return {
        "amount": Decimal(n * 37 % 1000) / 100,
        "fee": Decimal("1234567890123456789012345678.0123456789"),
        "ref": uuid.UUID(int=n + 1),
        "when": NOON + datetime.timedelta(seconds=n),
        "refund": NOON if n % 2 else None,
        "day": NOON.date(),
        "clock": NOON.time(),
        "blob": b"\xff\x00",
        "kind": "CASH",
        "order_id": 2**63 - 1 - n,
        "note": "été" if n % 2 else None,
        "place": {"lat": n / 4, "city": "Oslo"} if n % 3 else None,
        "tags": ["a"],
    }


class Confluent:
    """Confluent's client of one registry."""

    def __init__(self, registry, settings=()):
        from confluent_kafka.schema_registry import SchemaRegistryClient

        self.registry, self.options = registry, {"schema.registry.url": registry.url}
        self.flags = ["--source-option", f"schema.registry.url={registry.url}"]
        self.client = SchemaRegistryClient({"url": registry.url, **dict(settings)})

    def context(self, topic, field="value", headers=None):
        from confluent_kafka.serialization import SerializationContext

        return SerializationContext(topic, field, headers)

    def avro(self, topic, schema, rows, field="value"):
        from confluent_kafka.schema_registry.avro import AvroSerializer

        text = json.dumps(schema) if isinstance(schema, dict | list) else schema
        serialize = AvroSerializer(self.client, text, conf=self.by_topic())
        return [serialize(row, self.context(topic, field)) for row in rows]

    def read(self, topic, received):
        from confluent_kafka.schema_registry.avro import AvroDeserializer

        deserialize = AvroDeserializer(self.client, conf=self.by_topic())
        bodies = [getattr(item.native, "payload", item.body) for item in received]
        return [deserialize(body, self.context(topic)) for body in bodies]

    def by_topic(self):
        from confluent_kafka.schema_registry import topic_subject_name_strategy

        return {"subject.name.strategy": topic_subject_name_strategy}

    def types(self, topic):
        schema = json.loads(self.client.get_version(f"{topic}-value").schema.schema_str)
        return {field["name"]: field["type"] for field in schema["fields"]}


@pytest.fixture(scope="session")
def apicurio(tmp_path_factory):
    require(Apicurio, "fastavro", "grpc_tools")
    with Apicurio(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def real(apicurio):
    confluent = Confluent(apicurio)
    with confluent.client:
        yield confluent


@pytest.fixture
def stand_in():
    require(None, "fastavro", "grpc_tools")
    with StandIn() as registry:
        yield Confluent(registry)


@pytest.fixture
def drain(kafka, names, state):
    """Puts bodies in a Kafka topic, and runs from it until it is empty."""
    kafka.create(names.source)

    def drain(confluent, bodies, to=None, **settings):
        kafka.put(names.source, bodies)
        settings = {"stop_at_end": True, "state": state, "source_options": confluent.options} | settings
        return streambin.run(kafka.url(names.source), to or kafka.url(names.sink), **settings)

    return drain


def labelled(rows):
    return [{"label": None} | row for row in rows]


def test_avro_goes_through_every_broker(broker, real, names, state):
    rows = labelled(make_rows(300))
    broker.create(names.source)
    broker.put(names.source, real.avro(names.source, ROW, rows))
    settings = SETTINGS | {"state": state, "job": f"{names.source}-to-{names.sink}"}
    ends = broker.url(names.source), broker.url(names.sink)
    with pytest.raises(StreambinError, match=r"Confluent's framing.* no schema registry is given"):
        streambin.run(*ends, **settings)
    result = streambin.run(*ends, source_options=real.options, sink_options=AVRO, **settings)
    outputs, model = unbroken(rows)
    written = real.read(names.sink, broker.read(names.sink))
    assert all(bool(one.pop("streambin_position", None)) == isinstance(broker, MqttClient) for one in written)
    assert written == outputs
    assert result.model.to_bytes() == model.to_bytes()
    assert len(real.client.get_versions(f"{names.sink}-value")) == 1


def test_avro_output_keeps_types_keys_and_headers(drain, kafka, real, names):
    rows = [payment(n) for n in range(40)]
    (key,) = real.avro(names.source, record("Key", shop="int"), [{"shop": 7}], "key")
    kafka.put(names.source, real.avro(names.source, PAYMENT, rows), key=key, headers={"trace": b"\xff"})
    result = drain(real, [], sink_options=AVRO, ignore=["fee"])
    assert list(result.model.cut_points) == ["amount"]
    received = kafka.read(names.sink)
    for row, output in zip(rows, real.read(names.sink, received), strict=True):
        assert output == row | {"amount": output["amount"]}
        assert type(output["amount"]) is int
    assert {(item.native.key(), *item.native.headers()) for item in received} == {(key, ("trace", b"\xff"))}
    types, declared = real.types(names.sink), {field["name"]: field["type"] for field in PAYMENT["fields"]}
    assert types["amount"] == ["null", "long"]
    assert all(types[name] == declared[name] for name in ("fee", "ref", "when", "refund", "day", "order_id"))
    assert types["kind"]["name"] == "shop.Kind"


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
def test_files_keep_typed_values(drain, real, names, tmp_path, extension):
    rows, path = [payment(n) for n in range(6)], tmp_path / f"out.{extension}"
    assert drain(real, real.avro(names.source, PAYMENT, rows[:3]), path, ignore=["fee"]).rows == 3
    assert drain(real, real.avro(names.source, PAYMENT, rows[3:]), path).rows == 3
    if extension == "parquet":
        import pyarrow.parquet

        for row, output in zip(rows, pyarrow.parquet.read_table(path).to_pylist(), strict=True):
            kept = ["fee", "when", "refund", "day", "clock", "blob", "kind", "order_id", "note"]
            assert [output[name] for name in kept] == [row[name] for name in kept]
        return
    text = path.read_text()
    first, second, *_ = (
        csv.DictReader(io.StringIO(text)) if extension == "csv" else map(json.loads, text.splitlines())
    )
    assert (first["note"] or None, first["refund"] or None, first["place"] or None) == (None, None, None)
    assert Decimal(second["fee"]) == rows[1]["fee"]
    assert datetime.datetime.fromisoformat(second["when"]) == rows[1]["when"]
    assert datetime.time.fromisoformat(second["clock"]) == NOON.time()
    assert (second["day"], second["blob"], second["ref"]) == ("2024-05-01", "/wA=", str(rows[1]["ref"]))
    assert int(second["order_id"]) == 2**63 - 2


def test_typed_fields_serve_as_time_and_key(drain, kafka, real, names):
    rows = [payment(n) for n in range(60)]
    outcome = record("Outcome", ref=logical("string", "uuid"), bad="boolean")
    labels = [{"ref": row["ref"], "bad": row["amount"] > 5} for row in rows]
    bodies = real.avro(names.source, PAYMENT, rows[:50]) + real.avro("labels", outcome, labels[:50])
    bodies += real.avro(names.source, PAYMENT, rows[50:])
    settings = {"key": "ref", "time": "when", "wait": "1h", "target": "bad", "model": "scorecard"}
    settings |= {"whole_points": True, "reasons": 20, "threshold": 0.5}
    result = drain(real, bodies, sink_options=AVRO, nested=True, **settings)
    assert (result.rows, result.rejected, result.labels.matched) == (60, 0, 50)
    outputs = real.read(names.sink, kafka.read(names.sink))
    assert (outputs[0]["prediction"], type(outputs[-1]["prediction"])) == (None, bool)
    assert [output["place"] and output["place"]["city"] for output in outputs[:3]] == [None, "Oslo", "Oslo"]
    assert type(outputs[1]["place"]["lat"]) is int
    assert real.types(names.sink)["probability"] == ["null", "double"]
    served = [real.types(names.sink)[name] for name in ("score", "decision", "reason_20")]
    assert served == [["null", "long"], ["null", "boolean"], ["null", "string"]]


def test_schemas_evolve_in_any_order_and_across_runs(drain, kafka, real, names):
    old = record("Reading", x="int", site_id="int", gone="string")
    new = record("Reading", x="double", site_id="long", added=["null", "float"])
    (first,) = real.avro(f"{names.source}.old", old, [{"x": 1, "site_id": 2, "gone": "g"}])
    (second,) = real.avro(f"{names.source}.new", new, [{"x": 1.5, "site_id": 2**40, "added": 0.5}])
    assert drain(real, [first], sink_options=AVRO).rows == 1
    real.client.set_compatibility(f"{names.sink}-value", "BACKWARD")
    assert drain(real, [second, first], sink_options=AVRO).rows == 2
    assert drain(real, [first, second], sink_options=AVRO).rows == 2
    outputs = real.read(names.sink, kafka.read(names.sink))
    assert [(one["site_id"], one["gone"]) for one in outputs] == [
        (2, "g"),
        (2**40, None),
        (2, "g"),
        (2, "g"),
        (2**40, None),
    ]
    assert len(real.client.get_versions(f"{names.sink}-value")) == 2


def test_avro_references_and_a_union_of_events(drain, kafka, real, names):
    from confluent_kafka.schema_registry import Schema, SchemaReference

    references = []
    for part in record("a.Place", lat="double"), record("a.Trip", start="a.Place", km="double"):
        real.client.register_schema(part["name"], Schema(json.dumps(part), "AVRO", list(references)))
        references.append(SchemaReference(part["name"], part["name"], 1))
    schema = Schema(json.dumps(["a.Place", "a.Trip"]), "AVRO", references)
    bodies = real.avro(names.source, schema, [{"start": {"lat": 1.5}, "km": 2.0}, {"lat": 2.5}])
    assert drain(real, bodies, sink_options=AVRO).rows == 2
    outputs = real.read(names.sink, kafka.read(names.sink))
    assert outputs == [{"start": {"lat": 1.5}, "km": 0}, {"start": None, "km": None, "lat": 0}]


def test_a_registry_that_refuses_the_schema_stops_the_run(drain, kafka, real, names):
    real.avro(names.sink, record("Other", x="string"), [{"x": ""}])
    real.client.set_compatibility(f"{names.sink}-value", "BACKWARD")
    with pytest.raises(StreambinError, match=f"does not take the schema .* {names.sink}-value .*HTTP 409"):
        drain(real, [{"x": 1.5, "2 été": "a"}], sink_options=AVRO)
    assert drain(real, [], sink_options=AVRO | {"schema.registry.subject": names.sink}).rows == 1
    assert real.read(names.sink, kafka.read(names.sink)) == [{"x": 0, "_2__t_": "a"}]


UNIT = (
    'syntax = "proto3"; package units; enum Unit { NONE = 0; KELVIN = 1; } message Place { string city = 1; }'
)
METER = """
syntax = "proto3";
package fleet;
import "units.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Other { int32 other = 1; }
message Meter {
  message Reading {
    double x = 1;
    google.protobuf.DoubleValue y = 2;
    units.Unit unit = 3;
    google.protobuf.Timestamp when = 4;
    units.Place place = 5;
    uint64 meter_id = 6;
    map<int32, string> notes = 7;
  }
}
"""


@pytest.fixture(scope="session")
def reading(tmp_path_factory):
    """The class that protoc generates, as a sender has it."""
    require(None, "grpc_tools")
    folder = tmp_path_factory.mktemp("proto")
    (folder / "units.proto").write_text(UNIT)
    (folder / "meter.proto").write_text(METER)
    protoc = [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        "-I.",
        "--python_out=.",
        "units.proto",
        "meter.proto",
    ]
    subprocess.run(protoc, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return __import__("meter_pb2").Meter.Reading


def readings(reading):
    full = reading(x=2.5, y={"value": 0}, unit=1, when=NOON, place={"city": "Oslo"}, meter_id=2**64 - 1)
    full.notes[3] = "c"
    return [reading(), full]


READINGS = [
    {"x": 0.0, "y": None, "unit": "NONE", "when": None, "place": None, "meter_id": 0, "notes": {}},
    {"x": 2.5, "y": 0.0, "unit": "KELVIN", "when": NOON, "place": {"city": "Oslo"}},
]
READINGS[1] |= {"meter_id": 2**64 - 1, "notes": {"3": "c"}}


@pytest.mark.parametrize("in_header", [False, True])
def test_protobuf_from_confluents_serializer(drain, kafka, stand_in, names, reading, in_header):
    from confluent_kafka.schema_registry import header_schema_id_serializer
    from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

    settings = {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    serialize = ProtobufSerializer(reading, stand_in.client, settings | stand_in.by_topic())
    for message in readings(reading):
        headers = [("trace", b"t")]
        body = serialize(message, stand_in.context(names.source, headers=headers))
        kafka.put(names.source, [body], headers=headers)
    assert list(records(kafka.url(names.source), stop_at_end=True, options=stand_in.options)) == READINGS
    with pytest.raises(StreambinError, match="no schema registry is given"):
        drain(stand_in, [], source_options={})
    assert drain(stand_in, [], sink_options=AVRO).rows == 2
    received = kafka.read(names.sink)
    expected = [READINGS[0] | {"x": 0, "y": -1}, READINGS[1] | {"x": 0, "y": 0, "meter_id": str(2**64 - 1)}]
    assert stand_in.read(names.sink, received) == expected
    assert [item.headers for item in received] == [{"trace": "t"}] * 2


def test_protobuf_that_is_registered_as_text(kafka, real, names, reading):
    from confluent_kafka.schema_registry import Schema, SchemaReference

    real.client.register_schema("units", Schema(UNIT, "PROTOBUF"))
    schema = Schema(METER, "PROTOBUF", [SchemaReference("units.proto", "units", 1)])
    frame = struct.pack(">bI", 0, real.client.register_schema(f"{names.source}-value", schema))
    second_then_first = b"\x04\x02\x00"
    bodies = [frame + second_then_first + one.SerializeToString() for one in readings(reading)]
    kafka.create(names.source)
    kafka.put(names.source, [*bodies, frame + b"\x02\x08", frame + b"\0"])
    read = records(kafka.url(names.source), stop_at_end=True, options=real.options)
    assert list(read) == [*READINGS, {"other": 0}]


def test_json_schema(drain, kafka, stand_in, names):
    from confluent_kafka.schema_registry.json_schema import JSONSerializer

    properties = {
        "x": {"type": ["number", "null"]},
        "note": {"oneOf": [{"type": "null"}, {"type": "string"}]},
    }
    schema = json.dumps({"title": "Row", "type": "object", "properties": properties})
    serialize = JSONSerializer(schema, stand_in.client, conf=stand_in.by_topic())
    drain(stand_in, [serialize({"x": None, "note": None}, stand_in.context(names.source)), {"x": 1.5}])
    assert [item.record for item in kafka.read(names.sink)] == [{"x": -1, "note": None}, {"x": 0}]


def test_an_unknown_id_stops_the_run_until_another_is_known(drain, kafka, stand_in, names):
    (good,) = stand_in.avro(names.source, ROW, labelled(make_rows(1)))
    unknown = struct.pack(">bI", 0, 77) + good[5:]
    with pytest.raises(StreambinError, match=r"position 0:0: .* schema 77, which the registry does not have"):
        drain(stand_in, [unknown])
    with pytest.raises(StreambinError, match="whole path"):
        drain(stand_in, [], source_options={"schema.registry.url": f"{stand_in.registry.url}/wrong"})
    result = drain(stand_in, [good, good[:-3], good + b"\0"])
    assert (result.rows, result.rejected) == (1, 3)
    letters = kafka.read(names.rejects)
    assert [letter.body for letter in letters] == [unknown, good[:-3], good + b"\0"]
    assert "schema 77" in letters[0].headers["streambin_reason"]
    options = stand_in.options | {"schema.registry.on.mismatch": "reject"}
    assert drain(stand_in, [unknown], source_options=options).rejected == 1


def test_a_registry_with_other_schemas_under_the_ids_stops_the_run(drain, kafka, stand_in, names):
    bodies = stand_in.avro(names.source, ROW, labelled(make_rows(20)))
    with StandIn() as registry:
        wrong = Confluent(registry)
        wrong.avro("other", record("Other", x="int"), [{"x": 1}])
        with pytest.raises(StreambinError, match=r"does not fit its Avro schema.* has explained no message"):
            drain(wrong, bodies)
    assert drain(stand_in, []).rows + len(kafka.read(names.rejects)) == 20


@pytest.mark.parametrize(("fault", "to_file"), [(503, False), (429, True), ("down", True)])
def test_a_registry_that_fails_is_waited_for(kafka, stand_in, names, state, start, tmp_path, fault, to_file):
    rows, registry, path = labelled(make_rows(200)), stand_in.registry, tmp_path / "out.jsonl"
    later = stand_in.avro(names.source, ROW | {"name": "Later"}, rows[100:])
    kafka.create(names.source)
    kafka.put(names.source, stand_in.avro(names.source, ROW, rows[:100]))
    to = path if to_file else kafka.url(names.sink)
    arguments = [kafka.url(names.source), "--to", to, "--state", state, *FLAGS, *stand_in.flags]

    def written():
        if to_file:
            lines = path.read_text().splitlines() if path.exists() else []
            return [
                {k: v for k, v in json.loads(line).items() if k != "streambin_position"} for line in lines
            ]
        return [item.record for item in kafka.read(names.sink)] if kafka.partitions(names.sink) else []

    worker = start(*arguments)
    wait_until(lambda: len(written()) == 100)
    if fault == "down":
        registry.stop()
    else:
        registry.status = fault
    kafka.put(names.source, later)
    worker.wait_for("retrying in")
    worker.terminate()  # A stop in the middle of the wait must not commit what could not be read.
    worker = start(*arguments, "--stop-at-end")
    worker.wait_for("lost the schema registry")
    registry.status = None
    if fault == "down":
        registry.start()
    assert worker.wait() == 0
    assert written() == unbroken(rows)[0]
    assert not kafka.read(names.rejects)


def test_a_worker_that_shares_partitions_waits_too(kafka, stand_in, names, start, tmp_path):
    rows, model = labelled(make_rows(100)), tmp_path / "published.bin"
    frozen = streambin.run(rows, publish=model, target="label", ignore=["n"]).model
    kafka.create(names.source, 2)
    kafka.put(names.source, stand_in.avro(names.source, ROW, rows))
    ends = kafka.url(names.source), "--to", f"{kafka.url(names.sink)}?format=avro"
    stand_in.registry.status = 502
    worker = start(*ends, "--subscribe", model, "--stop-at-end", *stand_in.flags)
    worker.wait_for("retrying in")
    stand_in.registry.status = None
    assert worker.wait() == 0
    written = stand_in.read(names.sink, kafka.read(names.sink))
    expected = [(row["n"], frozen.transform_one({"x": row["x"]})["x"]) for row in rows]
    assert sorted((one["n"], one["x"]) for one in written) == expected
    assert "the schema registry is back" in worker.log


def test_a_sinks_registry_is_waited_for(kafka, stand_in, names, start, tmp_path):
    rows, path = labelled(make_rows(50)), tmp_path / "in.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    stand_in.registry.status = 500
    sink = f"{kafka.url(names.sink)}?format=avro&schema.registry.url={stand_in.registry.url}"
    worker = start(path, "--to", sink, *FLAGS)
    worker.wait_for("retrying in")
    stand_in.registry.status = None
    assert worker.wait() == 0
    assert stand_in.read(names.sink, kafka.read(names.sink)) == unbroken(rows)[0]


def test_tls_and_a_login(drain, names, state, tls, caplog, monkeypatch):
    caplog.set_level("DEBUG")
    login = f"worker:{PASSWORD}"
    with StandIn(login, tls.pair) as registry:
        confluent = Confluent(registry, {"basic.auth.user.info": login, "ssl.ca.location": str(tls.ca)})
        (body,) = confluent.avro(names.source, ROW, labelled(make_rows(1)))
        trusting = confluent.options | {"schema.registry.ssl.ca.location": str(tls.ca)}
        with pytest.raises(StreambinError, match="certificate is not trusted"):
            drain(confluent, [body])
        with pytest.raises(StreambinError, match=r"refuses the login.*Basic \*\*\*") as refusal:
            drain(confluent, [], source_options=trusting | {"basic.auth.user.info": f"other:{PASSWORD}"})
        in_url = {"schema.registry.url": registry.url.replace("//", f"//{login}@")}
        assert drain(confluent, [], source_options=trusting | in_url, sink_options=AVRO).rows == 1
        monkeypatch.setenv("STREAMBIN_REGISTRY_USERNAME", "worker")
        monkeypatch.setenv("STREAMBIN_REGISTRY_PASSWORD", PASSWORD)
        assert drain(confluent, [body], source_options=trusting).rows == 1
    assert "s3cret" not in caplog.text + str(refusal.value) + str(state.read_bytes())


def test_a_reader_can_follow_the_page(other_kafka, other_kafka_server, stand_in, tmp_path):
    for topic, bodies in [
        ("orders", stand_in.avro("orders", PAYMENT, [payment(1)])),
        ("pairs", [b"a=1.5"]),
    ]:
        other_kafka.create(topic)
        other_kafka.put(topic, bodies)
    ports = {9092: other_kafka_server.port, 8081: int(stand_in.registry.url.rpartition(":")[2])}
    assert follow(ROOT / "docs" / "reference" / "schemas.md", tmp_path, ports)
    assert stand_in.read("binned-orders", other_kafka.read("binned-orders"))[0]["ref"] == payment(1)["ref"]
    assert [item.body for item in other_kafka.read("binned-pairs")] == [b"a=0"]


@pytest.mark.parametrize("by", ["kind", "day", "ref", "fee", "when", "blob"])
def test_a_typed_field_names_the_groups(drain, stand_in, names, by):
    rows, outputs = [payment(n) for n in (1, 1, 1)], []
    result = drain(stand_in, stand_in.avro(names.source, PAYMENT, rows), outputs.append, by=by)
    assert (result.rows, len(result.model.groups)) == (3, 1)
    assert [output[by] for output in outputs] == [str(rows[0][by]) if by == "ref" else rows[0][by]] * 3


def test_a_float_stands_for_the_number_that_was_typed(drain, stand_in, names):
    bodies, outputs = stand_in.avro(names.source, record("Heat", x="float"), [{"x": -999.9}, {"x": 1.5}]), []
    drain(stand_in, bodies, outputs.append, missing=[-999.9])
    assert [output["x"] for output in outputs] == [-1, 0]


def test_a_killed_job_ends_as_an_unbroken_one(kafka, stand_in, names, state, start):
    bodies = stand_in.avro(names.source, PAYMENT, [payment(n) for n in range(300)])
    flags = [
        "--by",
        "kind",
        "--time",
        "when",
        "--halflife",
        "1h",
        "--nested",
        "--stop-at-end",
        *stand_in.flags,
    ]
    arguments = [kafka.url(names.source), "--to", f"{kafka.url(names.sink)}?format=avro", *flags]
    kafka.create(names.source)
    for part, die in enumerate(["after commit", "before commit", "after commit"]):
        kafka.put(names.source, bodies[100 * part : 100 * part + 100])
        start(*arguments, die=die).wait()
    assert start(*arguments, "--state", state).wait() == 0
    outputs, settings = [], {"by": "kind", "time": "when", "halflife": "1h", "nested": True}
    whole = streambin.run(
        kafka.url(names.source), outputs.append, stop_at_end=True, source_options=stand_in.options, **settings
    )
    assert streambin.load(state).to_bytes() == whole.model.to_bytes()
    written = stand_in.read(names.sink, kafka.read(names.sink))
    assert [(one["amount"], one["place"]) for one in written] == [
        (one["amount"], one["place"]) for one in outputs
    ]


def test_a_run_that_rejects_everything_fails(kafka, names, start):
    kafka.create(names.source)
    kafka.put(names.source, [b"\0\0\0\0\1 framed", "{}".encode("utf-16-be") * 2])
    ends = kafka.url(names.source), "--to", kafka.url(names.sink), "--stop-at-end"
    worker = start(*ends, "--source-option", "format=json")
    assert worker.wait() == 1
    assert "every row was rejected" in worker.log
    assert len(kafka.read(names.rejects)) == 2
    kafka.put(names.source, [{"x": 1.5}, bytes(8), "{}".encode("utf-16-be") * 2])
    assert start(*ends).wait() == 0


class Pairs:
    def decode(self, body):
        if len(body) != 8:
            raise ValueError("it is no pair")
        return dict(zip("xy", struct.unpack("<ff", body), strict=True))

    def encode(self, record):
        return b"%(x)d %(y)d" % {name.encode(): value for name, value in record.items()}


def test_a_codec_of_the_users_own(broker, names):
    broker.create(names.source)
    broker.put(names.source, [struct.pack("<ff", 0, 2), {"x": 1, "y": 2}, b'{"x": 1}'])
    letters, ends = [], (broker.url(names.source), broker.url(names.sink))
    job = f"{names.source}-to-{names.sink}"
    assert streambin.run(*ends, codec=Pairs(), rejects=letters.append, stop_at_end=True, job=job).rows == 2
    assert [getattr(item.native, "payload", item.body) for item in broker.read(names.sink)] == [b"0 0"] * 2
    assert [letter["reason"] for letter in letters] == ["it is no pair"]


@pytest.mark.parametrize("at_once", [False, True])
def test_workers_that_meet_other_changes_grow_one_schema(real, names, at_once):
    from streambin.connectors.brokers import address, registry
    from streambin.formats.codec import Envelope
    from streambin.formats.schemas.avro_output import AvroWriter

    class Subject(registry.Subject):
        rivals = ()

        def register(self, schema):
            if self.rivals:
                self.rivals.pop()()
            return super().register(schema)

    settings = address.parse("kafka://127.0.0.1:1/out", real.options).registry
    subjects = [Subject(registry.Registry(settings, None), f"{names.sink}-value") for _ in range(2)]
    made = types.SimpleNamespace(type_of=lambda _: None, opens=lambda _: False)
    writers, written = [AvroWriter(subject, made) for subject in subjects], []

    def write(worker, **output):
        written.append(types.SimpleNamespace(native=None, body=writers[worker].encode(output, Envelope())))

    write(0, x=1)
    write(1, x=2)
    real.client.set_compatibility(f"{names.sink}-value", "BACKWARD")
    if at_once:
        subjects[1].rivals = [lambda: write(0, x=0.5, a="a")]
    else:
        write(0, x=0.5, a="a")
    write(1, x=3, b=True)
    assert real.read(names.sink, written)[2:] == [{"x": 0.5, "a": "a"}, {"x": 3, "a": None, "b": True}]
    assert real.types(names.sink)["x"] == ["null", "long", "double"]
