"""Reading under a schema and writing Avro, with no registry. Apache's own library is the oracle."""

import datetime
import io
import json
import subprocess
import sys
import uuid
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

for library in "avro", "fastavro", "grpc_tools":
    pytest.importorskip(library)

import avro.compatibility  # noqa: E402
import avro.io  # noqa: E402
import avro.schema  # noqa: E402
import fastavro  # noqa: E402

from streambin.formats.codec import Envelope  # noqa: E402
from streambin.formats.schemas.avro import AvroSchema  # noqa: E402
from streambin.formats.schemas.avro_output import AvroWriter  # noqa: E402
from streambin.formats.schemas.base import SchemaEnvelope, Text  # noqa: E402
from streambin.schema.message import Declared  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::avro.errors.IgnoredLogicalType")


class Versions(list):
    """A subject that insists, as a registry does by default, that each version can read the last."""

    def latest(self):
        return self[-1] if self else None

    def register(self, schema):
        if schema not in self:
            if self:
                checker = avro.compatibility.ReaderWriterCompatibilityChecker()
                result = checker.get_compatibility(avro.schema.parse(schema), avro.schema.parse(self[-1]))
                assert not result.messages
            self.append(schema)
        return self.index(schema)

    def read(self, body):
        """Return an output under the names that its fields came with."""
        text = self[int.from_bytes(body[1:5])]
        record = avro.io.DatumReader(avro.schema.parse(text)).read(
            avro.io.BinaryDecoder(io.BytesIO(body[5:]))
        )
        names = {one["name"]: one.get("streambin.name", one["name"]) for one in json.loads(text)["fields"]}
        return {names[name]: value for name, value in record.items()}


class MakesNothing:
    def type_of(self, path):
        return None

    def opens(self, path):
        return False


def record_of(**fields):
    return {"type": "record", "name": "a.Row", "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def as_avro(schema, row):
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, row)
    return AvroSchema([Text("", json.dumps(schema))]), payload.getvalue()


def passed_through(writer, schema, payload):
    record = schema.decode(payload)
    return writer.encode(dict(record), SchemaEnvelope(schema=schema, payload=payload, record=record))


def without_nulls(value):
    """A field that only other outputs have is null."""
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else (type(value), value)


LONGS = st.integers(-(2**63), 2**63 - 1)
PRIMITIVES = {
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": LONGS,
    "float": st.floats(width=32, allow_nan=False),
    "double": st.floats(allow_nan=False),
    "string": st.text(max_size=3),
    "bytes": st.binary(max_size=3),
}


@st.composite
def typed_values(draw, name, depth=0):
    """Draw a type with a value of it. A named type is called after its place, so versions share names."""
    kind = draw(st.sampled_from([*PRIMITIVES, "enum", *["record", "array", "map", "null"] * (depth < 3)]))
    if kind in PRIMITIVES:
        return kind, draw(PRIMITIVES[kind])
    if kind == "enum":
        symbols = draw(st.lists(st.sampled_from("ABC"), min_size=1, unique=True))
        return {"type": "enum", "name": f"{name}_enum", "symbols": symbols}, symbols[-1]
    if kind == "record":
        return draw(typed_records(name, depth))
    type_, value = draw(typed_values(f"{name}_{kind}", depth + 1))
    if kind == "null":
        return type_ if isinstance(type_, list) else [type_, "null"], draw(
            st.sampled_from([value, None][: 2 - isinstance(type_, list)])
        )
    if kind == "array":
        return {"type": "array", "items": type_}, [value] * draw(st.integers(0, 2))
    return {"type": "map", "values": type_}, {"k é": value}


@st.composite
def typed_records(draw, name="a.Row", depth=0):
    names = draw(st.lists(st.sampled_from("xyz"), unique=True, min_size=1))
    drawn = {field: draw(typed_values(f"{name}_{field}", depth + 1)) for field in names}
    schema = record_of(**{field: type_ for field, (type_, _) in drawn.items()}) | {"name": name}
    return schema, {field: value for field, (_, value) in drawn.items()}


@given(st.lists(typed_records(), min_size=1, max_size=4), st.booleans())
def test_avro_of_any_versions_passes_through_unchanged(messages, restarts):
    versions = Versions()
    writer = AvroWriter(versions, MakesNothing())
    for schema, row in messages * 2:
        if restarts:
            writer = AvroWriter(versions, MakesNothing())
        output = versions.read(passed_through(writer, *as_avro(schema, row)))
        assert without_nulls(output) == without_nulls(row)
    assert len(versions) <= len(messages)


SCALARS = st.none() | st.booleans() | LONGS | st.floats(allow_nan=False) | st.text(max_size=3)
JSON = st.recursive(
    SCALARS,
    lambda part: st.lists(part, max_size=2) | st.dictionaries(st.text(max_size=1), part, max_size=2),
    max_leaves=4,
)
NAMES = st.sampled_from(["a b", "a_b", "a-b", "a_b_2", "温度", "湿度", "", "1st", 7, "7"])


@given(st.lists(st.dictionaries(NAMES, JSON, max_size=4), max_size=4), st.booleans())
def test_records_with_no_schema_keep_their_values_and_names(rows, restarts):
    versions = Versions()
    writer = AvroWriter(versions, MakesNothing())
    for row in rows * 2:
        if restarts:
            writer = AvroWriter(versions, MakesNothing())
        assert without_nulls(versions.read(writer.encode(row, Envelope()))) == without_nulls(row)
    assert len(versions) <= len(rows)


def test_pythons_own_types_are_written_as_logical_ones():
    noon = datetime.datetime(1969, 5, 1, 12, 0, 0, 7, datetime.UTC)
    row = {"at": noon, "local": noon.replace(tzinfo=None), "day": noon.date(), "clock": noon.time()}
    row |= {"sum": Decimal("-12.80"), "ref": uuid.UUID(int=5)}
    versions = Versions()
    writer = AvroWriter(versions, MakesNothing())

    def through(record):
        body = writer.encode(record, Envelope())
        return fastavro.schemaless_reader(io.BytesIO(body[5:]), json.loads(versions[-1]))

    assert through(row) == row
    assert through(row | {"sum": Decimal("3E+2")})["sum"] == 300
    assert through(row | {"sum": Decimal("0.001"), "at": 2**64}) == row | {"sum": "0.001", "at": str(2**64)}


@pytest.mark.parametrize(
    ("kind", "logical", "stored", "value"),
    [
        ("long", "timestamp-millis", 2**63 - 1, "292278994-08-17T07:12:55.807Z"),
        ("long", "timestamp-millis", -1, datetime.datetime(1969, 12, 31, 23, 59, 59, 999000, datetime.UTC)),
        ("long", "timestamp-nanos", 1, "1970-01-01T00:00:00.000000001Z"),
        ("long", "local-timestamp-micros", 1, datetime.datetime(1970, 1, 1, 0, 0, 0, 1)),
        ("int", "date", 2932897, "10000-01-01"),
        ("int", "time-millis", 86_400_000, "24:00:00.000000"),
        ("string", "uuid", "NOT ONE", "NOT ONE"),
    ],
)
def test_times_at_the_edges_are_read_and_pass_through(kind, logical, stored, value):
    _, payload = as_avro(record_of(t=kind), {"t": stored})
    schema = AvroSchema([Text("", json.dumps(record_of(t={"type": kind, "logicalType": logical})))])
    assert schema.decode(payload) == {"t": value}
    assert schema.declared("t") is Declared.NO_FEATURE
    assert passed_through(AvroWriter(Versions(), MakesNothing()), schema, payload)[5:] == payload


def test_senders_that_disagree_on_a_unit_each_keep_theirs():
    versions, moment = Versions(), datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC)
    writer = AvroWriter(versions, MakesNothing())
    for unit in ["millis", "micros"] * 2:
        schema = record_of(t={"type": "long", "logicalType": f"timestamp-{unit}"})
        assert versions.read(passed_through(writer, *as_avro(schema, {"t": moment}))) == {"t": moment}
    assert len(versions) == 2


def test_a_value_keeps_its_branch_where_another_could_hold_it():
    versions, inner = Versions(), record_of(k="long") | {"name": "a.Inner"}
    writer = AvroWriter(versions, MakesNothing())
    cases = [({"type": "array", "items": "long"}, [1]), ("bytes", b"\1")]
    cases += [(inner, {"k": 1}), ({"type": "map", "values": "long"}, {"k": 1, "other": 2})]
    for type_, value in cases:
        assert versions.read(passed_through(writer, *as_avro(record_of(x=type_), {"x": value}))) == {
            "x": value
        }


def test_a_type_that_holds_itself():
    schema, row = record_of(x="int", next=["null", "a.Row"]), {"x": 1, "next": {"x": 2, "next": None}}
    versions, (reader, payload) = Versions(), as_avro(schema, row)
    assert versions.read(passed_through(AvroWriter(versions, MakesNothing()), reader, payload)) == row
    assert reader.declared("next.next") is Declared.PARTS
    for depth in 40, 400_000:
        with pytest.raises(ValueError, match=r"nesting limit|recursion"):
            reader.decode(b"\2\2" * depth + b"\2\0")


@given(typed_records(), st.binary(max_size=20))
def test_any_bytes_are_a_record_or_a_value_error(message, noise):
    schema, payload = as_avro(*message)
    for cut in range(len(payload)):
        with pytest.raises(ValueError, match="does not fit"):
            schema.decode(payload[:cut])
    try:
        record = schema.decode(noise)
    except ValueError:
        return
    assert record.keys() == message[1].keys()


PROTO = """
syntax = "proto3";
import "confluent/type/decimal.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/type/date.proto";
message Row {
  message Inner { Row row = 1; }
  enum Level { LOW = 0; }
  float plain = 1;
  optional double maybe = 2;
  oneof either { int32 count = 3; string word = 4; }
  Level level = 5;
  confluent.type.Decimal sum = 6;
  google.protobuf.Duration took = 7;
  google.protobuf.Timestamp at = 8;
  google.type.Date day = 9;
  google.protobuf.Struct extra = 10;
  repeated Inner inner = 11;
}
"""


@pytest.mark.long
def test_protobufs_types():
    from google.protobuf import message_factory

    from streambin.formats.schemas import proto_files, protobuf

    texts = [Text("row.proto", PROTO)]
    row = message_factory.GetMessageClass(proto_files.load(texts)[0].FindMessageTypeByName("Row"))
    message = row(
        count=0, level=9, sum={"value": b"\xfb\x00", "scale": 2}, took={"seconds": 1, "nanos": 5 * 10**8}
    )
    message.MergeFrom(row(at={"nanos": 1}, day={"year": 2024, "month": 5, "day": 1}, inner=[{"row": {}}]))
    message.extra.update({"a": [1.5, "b"]})
    schema, payload = protobuf.ProtobufFile(texts).select(b"\0" + message.SerializeToString())
    empty = dict.fromkeys(row.DESCRIPTOR.fields_by_name) | {"plain": 0.0, "level": "LOW", "inner": []}
    expected = empty | {"count": 0, "level": "Level_9", "sum": Decimal("-12.80"), "took": 1.5}
    expected |= {"at": "1970-01-01T00:00:00.000000001Z", "day": datetime.date(2024, 5, 1)}
    expected |= {"extra": {"a": [1.5, "b"]}, "inner": [{"row": empty}]}
    assert schema.decode(payload) == expected
    assert [schema.declared(name) for name in ("plain", "word", "sum")] == [
        Declared.FLOAT32,
        Declared.TEXT,
        None,
    ]
    versions = Versions()
    assert versions.read(passed_through(AvroWriter(versions, MakesNothing()), schema, payload)) == expected
    with pytest.raises(ValueError, match="line 1"):
        protobuf.ProtobufFile([Text("bad.proto", "message {")])


@pytest.mark.long
@pytest.mark.parametrize("library", ["fastavro", "authlib", "grpc_tools"])
def test_a_missing_library_names_the_extra(library):
    program = f"import sys; sys.modules['{library}'] = None; import streambin.connectors.brokers.registry"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "pip install '.[schemas]'" in done.stderr
