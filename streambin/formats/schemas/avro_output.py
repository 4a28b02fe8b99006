"""Outputs as Avro, under a schema that is derived from them."""

import datetime
import decimal
import io
import json
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import fastavro

from streambin.errors import StreambinError
from streambin.formats import codec
from streambin.formats.schemas import avro, frames, values
from streambin.formats.schemas.avro_types import GrowingSchema, Record, Slot, legal, tagged
from streambin.formats.schemas.base import Schema, SchemaEnvelope

# It has no namespace, since a named type with none of its own would inherit that.
NAME = "StreambinOutput"
_KINDS = {bool: "boolean", int: "long", float: "double", str: "string", bytes: "bytes"}
_LONG, _LONGS = {"type": "long"}, range(-(2**63), 2**63)
_MICROSECOND = datetime.timedelta(microseconds=1)
_DECIMAL_DIGITS = 38
_VERSIONS_KEPT = 64


class Subject(Protocol):
    """Where the versions of the schema are kept."""

    def latest(self) -> str | None: ...

    def register(self, schema: str) -> int:
        """Return the schema's id."""


class Made(Protocol):
    """What a job does to the fields of its outputs. A nested field has a dotted path."""

    def type_of(self, path: Any) -> type | None:
        """Return the type of a field that the job fills, such as a bin, or None for any other."""

    def opens(self, path: Any) -> bool:
        """Tell whether the values inside an object are fields of their own."""


class _Input(NamedTuple):
    """An object of an input that had a schema."""

    schema: Schema
    type: dict[str, Any]
    """Its record or map, in Avro's notation."""
    read: Mapping[Any, Any]
    stored: Mapping[Any, Any] | None


class _Version(NamedTuple):
    """A registered schema."""

    frame: bytes
    for_writing: Any
    """The schema for values that are as Avro stores them."""


class AvroWriter:
    """Writes every output under one schema, which starts as the subject's latest and grows as it must.

    A field that passes through has the type that its input's schema gave it. If it came as Avro, it is copied
    as Avro stored it, so no conversion can change it on the way. Any other value gets
    the nullable type that holds it exactly, or else is written as text.
    """

    def __init__(self, subject: Subject, made: Made) -> None:
        self._subject, self._made = subject, made
        self._taken_in: set[tuple[Slot, Schema, int]] = set()
        """The declared types that each slot is known to hold. It is emptied whenever the schema changes."""
        self._types: dict[tuple[Schema, int, Any], Any] = {}
        self._tree = GrowingSchema(NAME)
        self._latest: str | None = None
        """The subject's version that the tree last took in."""
        # Senders that disagree on a field's logical type take the schema back and forth between versions.
        self._versions: dict[str, _Version] = {}
        self._version: _Version | None = None
        self._registered_at = -1

    def encode(self, record: Mapping[Any, Any], envelope: codec.Envelope) -> bytes:
        source = None
        if isinstance(envelope, SchemaEnvelope) and (schema := envelope.schema).avro_type is not None:
            source = _input(schema, schema.avro_type, envelope.record, schema.stored(envelope.payload))
        if self._version is None:
            self._catch_up()
        datum = self._fields(self._tree.top, record, source, "")
        while self._version is None or self._tree.changes != self._registered_at:
            self._taken_in.clear()
            self._fields(self._tree.top, record, source, "")
            # Only now is the tree whole, and a later field may have changed an earlier one's type.
            datum = self._fields(self._tree.top, record, source, "")
            self._register()
        body = io.BytesIO()
        body.write(self._version.frame)
        fastavro.schemaless_writer(body, self._version.for_writing, datum)
        return body.getvalue()

    def _register(self) -> None:
        """Give the tree its version, unless it must first grow by one that another worker has registered."""
        schema = json.dumps(self._tree.notation())
        if schema not in self._versions:
            if self._catch_up():
                return
            try:
                id_ = self._subject.register(schema)
            except StreambinError:
                if self._catch_up():  # It came between our look and our request.
                    return
                raise
            if len(self._versions) >= _VERSIONS_KEPT:
                self._versions.clear()
            as_stored = avro.rewritten(json.loads(schema), lambda logical: None)
            self._versions[schema] = _Version(frames.framed(id_), fastavro.parse_schema(as_stored))
        self._version, self._registered_at = self._versions[schema], self._tree.changes

    def _catch_up(self) -> bool:
        """Take in what an earlier run or another worker has registered, and tell whether that is new."""
        latest = self._subject.latest()
        if latest is None or latest == self._latest:
            return False
        self._latest = latest
        if isinstance(known := json.loads(latest), dict) and known.get("name") == NAME:
            named: dict[str, Any] = {}
            self._tree.take_in(Slot(), fastavro.parse_schema(known, named), named, is_ours=True)
        return True

    def _fields(
        self, record: Record, fields: Mapping[Any, Any], source: _Input | None, prefix: str | None
    ) -> dict[str, Any]:
        """Return an object as fastavro takes it. With no `prefix`, it lies where the job does not look."""
        datum, known, came = {}, record.fields, {} if source is None else source.read
        for name, value in fields.items():
            avro_name, slot = known.get(name) or self._tree.field(record, name, fields)
            if prefix is None or (type(value) in _KINDS and value is not came.get(name)):
                datum[avro_name] = self._value(slot, value)
            else:
                path = f"{prefix}{name}" if prefix else name
                datum[avro_name] = self._field(slot, name, value, source, path, f"{record.name}_{avro_name}")
        self._tree.close(record, fields)
        return datum

    def _field(self, slot: Slot, name: Any, value: Any, source: _Input | None, path: Any, child: str) -> Any:
        """Return a field's value. If it is an object that the job opens, its record is named `child`."""
        declared = None if source is None else self._type_in(source, name)
        if isinstance(value, dict) and self._made.opens(path):
            inner = None
            if source is not None and declared is not None:
                stored = None if source.stored is None else source.stored[name]
                inner = _input(source.schema, declared, source.read[name], stored)
            record = self._tree.record(legal(child))
            self._tree.allow_null(slot)
            self._tree.put(slot, record.name, record)
            return record.name, self._fields(record, value, inner, f"{path}.")
        if source is not None and declared is not None and self._passes(value, name, declared, source, path):
            if (slot, source.schema, id(declared)) not in self._taken_in:
                self._tree.take_in(slot, declared, source.schema.avro_types)
                self._taken_in.add((slot, source.schema, id(declared)))
            if source.stored is not None:
                return tagged(slot, declared, source.schema.avro_types, source.stored[name])
        elif value is None and (kind := _KINDS.get(self._made.type_of(path) or object)):
            self._primitive(slot, {"type": kind})  # This spares a version once a value comes.
        return self._value(slot, value)

    def _type_in(self, source: _Input, name: Any) -> Any:
        if source.type["type"] == "map":
            return source.type["values"] if name in source.read else None
        key = source.schema, id(source.type), name
        if key not in self._types:
            self._types[key] = avro.part_of(source.type, name)
        return self._types[key]

    def _passes(self, value: Any, name: Any, declared: Any, source: _Input, path: Any) -> bool:
        """Tell whether a field still has the value that it came with, and so keeps its type."""
        if value is not source.read[name]:
            return False
        if value is None:
            kinds = {one["type"] for one in avro.branches(declared, source.schema.avro_types)}
            return kinds.isdisjoint(["record", "map"]) or not self._made.opens(path)
        # Python has one object for each small integer, so a value may be its own bin id.
        return type(value) is not int or self._made.type_of(path) is not int

    def _value(self, slot: Slot, value: Any) -> Any:
        """Return a value with the name of its branch, which is added if the slot lacks it."""
        if (
            type(value) is int
            and slot.branches.get("long") == _LONG
            and "null" in slot.branches
            and value in _LONGS
        ):
            return "long", value  # a bin's id, first for speed
        tree = self._tree
        tree.allow_null(slot)
        if value is None:
            return None
        if isinstance(value, dict):
            if record := next((one for one in slot.branches.values() if isinstance(one, Record)), None):
                return record.name, self._fields(record, value, None, None)
            inner = tree.inside(slot, "map")
            tree.allow_null(inner)
            return "map", {_text(key): self._value(inner, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            inner = tree.inside(slot, "array")
            tree.allow_null(inner)
            return "array", [self._value(inner, item) for item in value]
        if type(value).__module__ == "numpy":
            return self._value(slot, value.tolist())
        type_, stored = _as_stored(value, slot)
        if type_ is None or not self._primitive(slot, type_):
            self._primitive(slot, {"type": "string"})
            return "string", _text(value)
        return type_["type"], stored

    def _primitive(self, slot: Slot, type_: dict[str, Any]) -> bool:
        """Give a slot a branch, unless it has one that stores the same kind with another meaning."""
        known = slot.branches.get(type_["type"])
        if known is None:
            self._tree.put(slot, type_["type"], type_)
            return True
        return bool(known.get("logicalType") == type_.get("logicalType"))


def _input(schema: Schema, type_: Any, read: Mapping[Any, Any], stored: Any) -> _Input | None:
    """Return an object with its own branch of `type_`, or None if its schema does not describe it."""
    name = None
    if isinstance(stored, tuple):
        name, stored = stored
    found = [one for one in avro.branches(type_, schema.avro_types) if one["type"] in ("record", "map")]
    if len(found) > 1:
        found = [one for one in found if one.get("name") == name]
    return _Input(schema, found[0], read, stored) if found else None


def _as_stored(value: Any, slot: Slot) -> tuple[dict[str, Any] | None, Any]:
    """Return the Avro type that holds a value exactly, if any does, and the value as that stores it."""
    match value:
        case bool():
            return {"type": "boolean"}, value
        case int() if int(value) in _LONGS:
            return _LONG, value
        case float():
            return {"type": "double"}, value
        case bytes():
            return {"type": "bytes"}, value
        case datetime.datetime() if value.tzinfo is None:
            return _logical("long", "local-timestamp-micros"), (value - values.LOCAL_EPOCH) // _MICROSECOND
        case datetime.datetime():
            return _logical("long", "timestamp-micros"), (value - values.EPOCH) // _MICROSECOND
        case datetime.date():
            return _logical("int", "date"), (value - values.EPOCH.date()).days
        case datetime.time() if value.tzinfo is None:
            moment = datetime.datetime.combine(values.EPOCH.date(), value)
            return _logical("long", "time-micros"), (moment - values.LOCAL_EPOCH) // _MICROSECOND
        case uuid.UUID():
            return _logical("string", "uuid"), str(value)
        case decimal.Decimal() if value.is_finite():
            return _decimal(value, slot.branches.get("bytes", {}))
    return None, None


def _logical(kind: str, logical: str) -> dict[str, Any]:
    return {"type": kind, "logicalType": logical}


def _decimal(value: decimal.Decimal, known: dict[str, Any]) -> tuple[dict[str, Any] | None, Any]:
    """A field keeps the scale of its first decimal, since readers would take another for the same."""
    places, precision = -int(value.as_tuple().exponent), known.get("precision", _DECIMAL_DIGITS)
    scale = known.get("scale", max(0, places))
    if places > scale or scale + max(0, value.adjusted() + 1) > precision:
        return None, None
    numerator, denominator = value.as_integer_ratio()
    unscaled = numerator * 10**scale // denominator
    stored = unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)
    return _logical("bytes", "decimal") | {"precision": precision, "scale": scale}, stored


def _text(value: Any) -> str:
    return str(codec.plain(value))
