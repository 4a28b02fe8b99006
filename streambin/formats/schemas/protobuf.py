"""Protobuf, as records with every field of their type.

A field that cannot be unset, as a plain proto3 number, is not sent when it is zero, and is read as zero. One
that can be unset, such as a message or an `optional` number, is None when it is.
"""

import datetime
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from streambin.formats import codec
from streambin.formats.schemas import proto_files, values
from streambin.formats.schemas.base import Schema, Text
from streambin.schema.message import Declared

Convert = Callable[[Any], Any]


class _Reading(NamedTuple):
    """How one type's values are read. With no `convert`, they are Python's already."""

    convert: Convert | None
    declared: Declared | None
    avro_type: Any
    """None where only the values can tell."""


def _timestamp(value: Any) -> Any:
    return values.timestamp(value.seconds * 10**9 + value.nanos, "ns")


def _date(value: Any) -> Any:
    try:
        return datetime.date(value.year, value.month, value.day)
    except ValueError:  # A part may be zero, as the year of a birthday.
        return f"{value.year:04}-{value.month:02}-{value.day:02}"


def _time_of_day(value: Any) -> Any:
    if value.nanos % 1000:
        return f"{value.hours:02}:{value.minutes:02}:{value.seconds:02}.{value.nanos:09}"
    seconds = (value.hours * 60 + value.minutes) * 60 + value.seconds
    return values.time_of_day(seconds * 10**6 + value.nanos // 1000)


_SCALARS = {
    Field.TYPE_DOUBLE: _Reading(None, None, "double"),
    Field.TYPE_FLOAT: _Reading(None, Declared.FLOAT32, "double"),
    Field.TYPE_BOOL: _Reading(None, Declared.TEXT, "boolean"),
    Field.TYPE_STRING: _Reading(None, Declared.TEXT, "string"),
    Field.TYPE_BYTES: _Reading(None, Declared.NO_FEATURE, "bytes"),
}
_INTEGER = _Reading(None, None, "long")
_WELL_KNOWN = {
    "google.protobuf.Timestamp": _Reading(
        _timestamp, Declared.NO_FEATURE, {"type": "long", "logicalType": "timestamp-micros"}
    ),
    "google.protobuf.Duration": _Reading(lambda span: span.seconds + span.nanos / 10**9, None, "double"),
    "google.protobuf.FieldMask": _Reading(lambda mask: ",".join(mask.paths), Declared.NO_FEATURE, "string"),
    "google.protobuf.Struct": _Reading(json_format.MessageToDict, Declared.PARTS, None),
    "google.protobuf.ListValue": _Reading(json_format.MessageToDict, Declared.PARTS, None),
    "google.protobuf.Value": _Reading(json_format.MessageToDict, None, None),
    "google.type.Date": _Reading(_date, Declared.NO_FEATURE, {"type": "int", "logicalType": "date"}),
    "google.type.TimeOfDay": _Reading(
        _time_of_day, Declared.NO_FEATURE, {"type": "long", "logicalType": "time-micros"}
    ),
    "confluent.type.Decimal": _Reading(lambda number: values.scaled(number.value, number.scale), None, None),
}


class ProtobufFile:
    """A .proto file. Each payload starts with the place of its own type among the file's."""

    def __init__(self, texts: list[Text]) -> None:
        self._pool, self._layout = proto_files.load(texts)
        self._type_at = functools.lru_cache(maxsize=1024)(self._find_type)

    def select(self, payload: bytes) -> tuple[Schema, bytes]:
        if payload[:1] == b"\0":  # short for the file's first type
            return self._type_at((0,)), payload[1:]
        count, at = _varint(payload, 0)
        indexes = []
        for _ in range(count):
            index, at = _varint(payload, at)
            indexes.append(index)
        return self._type_at(tuple(indexes)), payload[at:]

    def _find_type(self, indexes: tuple[int, ...]) -> Schema:
        choices, names = self._layout.message_type, [self._layout.package]
        for index in indexes:
            if index >= len(choices):
                raise ValueError("the message names a type that its Protobuf schema does not have")
            names.append(choices[index].name)
            choices = choices[index].nested_type
        return ProtobufType(self._pool.FindMessageTypeByName(".".join(filter(None, names))))


def _varint(payload: bytes, start: int) -> tuple[int, int]:
    """Return a number that is not negative, which is written doubled, and where it ends."""
    number = 0
    for place, byte in enumerate(payload[start : start + 5]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            if number % 2:
                break
            return number // 2, start + place + 1
    raise ValueError("the message does not say which type of its Protobuf schema it has")


class ProtobufType(Schema):
    def __init__(self, descriptor: Any) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._parse = message_factory.GetMessageClass(descriptor).FromString
        self._readings: dict[str, _Reading] = {}
        reading = self._of_message(descriptor)
        self._convert, self.avro_type = reading.convert, reading.avro_type

    def decode(self, payload: bytes) -> dict[Any, Any]:
        assert self._convert is not None
        try:
            record = self._convert(self._parse(payload))
        except (DecodeError, json_format.Error, ValueError, ArithmeticError) as error:
            raise ValueError(f"the message does not fit its Protobuf schema: {error}") from None
        return codec.checked(record)

    def _declared(self, path: list[str]) -> Declared | None:
        parent, field = self._descriptor, None
        for name in path:
            if parent is None:
                return None
            field = parent.fields_by_name.get("value" if parent.GetOptions().map_entry else name)
            parent = field and field.message_type
        return None if field is None else self._of_field(field).declared

    def _of_field(self, field: Any) -> _Reading:
        if not field.is_repeated:
            return self._of_value(field)
        if field.message_type is not None and field.message_type.GetOptions().map_entry:
            convert, _, type_ = self._of_value(field.message_type.fields_by_name["value"])
            entry = convert or (lambda value: value)
            return _Reading(
                # A map's own order changes from one process to the next.
                lambda entries: {_key(key): entry(entries[key]) for key in sorted(entries)},
                Declared.PARTS,
                {"type": "map", "values": _or_null(type_)},
            )
        item, _, type_ = self._of_value(field)
        return _Reading(
            list if item is None else lambda items: list(map(item, items)),
            Declared.PARTS,
            {"type": "array", "items": _or_null(type_)},
        )

    def _of_value(self, field: Any) -> _Reading:
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            # A number that the schema does not name must not look like a measurement.
            unnamed = f"{field.enum_type.name}_{{}}".format
            return _Reading(lambda n: names.get(n) or unnamed(n), Declared.TEXT, "string")
        if field.message_type is None:
            return _SCALARS.get(field.type, _INTEGER)
        if field.message_type.file.name == "google/protobuf/wrappers.proto":
            inner = self._of_value(field.message_type.fields_by_name["value"])
            return inner._replace(convert=lambda wrapper: wrapper.value)
        return _WELL_KNOWN.get(field.message_type.full_name) or self._of_message(field.message_type)

    def _of_message(self, descriptor: Any) -> _Reading:
        if descriptor.full_name in self._readings:
            return self._readings[descriptor.full_name]
        steps: list[tuple[str, bool, Convert | None]] = []

        def convert(message: Any) -> dict[str, Any]:
            record: dict[str, Any] = {}
            for name, may_be_unset, own in steps:
                if may_be_unset and not message.HasField(name):
                    record[name] = None
                else:
                    record[name] = getattr(message, name) if own is None else own(getattr(message, name))
            return record

        # A type may hold itself, so it is on record before its fields are looked at.
        full_name = descriptor.full_name
        # In Avro, a name with no namespace would take that of the record around it.
        avro_name = full_name if "." in full_name else f"protobuf.{full_name}"
        self._readings[full_name] = _Reading(convert, Declared.PARTS, avro_name)
        avro_fields = []
        for field in descriptor.fields:
            reading = self._of_field(field)
            steps.append((field.name, field.has_presence, reading.convert))
            avro_fields.append({"name": field.name, "type": _or_null(reading.avro_type)})
        self.avro_types[avro_name] = {"type": "record", "name": avro_name, "fields": avro_fields}
        return self._readings[full_name]


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _or_null(type_: Any) -> list[Any]:
    return ["null"] if type_ is None else ["null", type_]
