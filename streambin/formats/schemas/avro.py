"""Avro, which fastavro reads."""

import io
import json
import uuid
from collections.abc import Callable
from typing import Any

import fastavro

from streambin.formats import codec
from streambin.formats.schemas import values
from streambin.formats.schemas.base import Schema, Text, of_union
from streambin.schema.message import Declared

_OURS = "streambin-"
# fastavro's own readers refuse a time past the year 9999, round long decimals, and know no nanoseconds.
_LOGICAL: dict[tuple[str, str], Callable[..., Any]] = {
    ("int", "date"): lambda days, *_: values.date(days),
    ("int", "time-millis"): lambda ticks, *_: values.time_of_day(1000 * ticks),
    ("long", "time-micros"): lambda ticks, *_: values.time_of_day(ticks),
    ("long", "timestamp-millis"): lambda ticks, *_: values.timestamp(ticks, "ms"),
    ("long", "timestamp-micros"): lambda ticks, *_: values.timestamp(ticks, "us"),
    ("long", "timestamp-nanos"): lambda ticks, *_: values.timestamp(ticks, "ns"),
    ("long", "local-timestamp-millis"): lambda ticks, *_: values.timestamp(ticks, "ms", values.LOCAL_EPOCH),
    ("long", "local-timestamp-micros"): lambda ticks, *_: values.timestamp(ticks, "us", values.LOCAL_EPOCH),
    ("long", "local-timestamp-nanos"): lambda ticks, *_: values.timestamp(ticks, "ns", values.LOCAL_EPOCH),
    ("bytes", "decimal"): lambda data, type_, _: values.scaled(data, int(type_.get("scale", 0))),
    ("fixed", "decimal"): lambda data, type_, _: values.scaled(data, int(type_.get("scale", 0))),
    ("fixed", "uuid"): lambda data, *_: str(uuid.UUID(bytes=data)),
    ("string", "uuid"): lambda text, *_: text,
}
fastavro.read.LOGICAL_READERS.update({f"{a}-{_OURS}{b}": read for (a, b), read in _LOGICAL.items()})
_PARTS = {"array": "items", "map": "values"}


class AvroSchema(Schema):
    """Each message is read with the schema that wrote it, so fields may come, go and widen at any time."""

    def __init__(self, texts: list[Text]) -> None:
        super().__init__()
        schemas = [json.loads(one.text) for one in texts]
        self._for_values = _parsed(schemas, lambda logical: _OURS + logical, {})
        self._as_stored = _parsed(schemas, lambda logical: None, {})
        self.avro_type = _parsed(schemas, lambda logical: logical, self.avro_types)["fields"][0]["type"]

    def decode(self, payload: bytes) -> dict[Any, Any]:
        stream = io.BytesIO(payload)
        try:
            body: Any = fastavro.schemaless_reader(stream, self._for_values)
        except Exception as error:  # Wrong bytes raise whatever the step that meets them does.
            cause = "it ends too early" if isinstance(error, EOFError) else str(error) or type(error).__name__
            raise ValueError(f"the message does not fit its Avro schema: {cause}") from None
        if stream.tell() < len(payload):
            raise ValueError("the message does not fit its Avro schema: bytes are left over")
        return codec.checked(body["value"])

    def stored(self, payload: bytes) -> Any:
        body: Any = fastavro.schemaless_reader(io.BytesIO(payload), self._as_stored, return_named_type=True)
        return body["value"]

    def _declared(self, path: list[str]) -> Declared | None:
        found = branches(self.avro_type, self.avro_types)
        for name in path:
            parts = [part_of(parent, name) for parent in found]
            found = [one for part in parts if part for one in branches(part, self.avro_types)]
        kinds = {_kind(one) for one in found if one["type"] != "null"}
        return of_union(kinds)


def branches(type_: Any, named: dict[str, Any]) -> list[dict[str, Any]]:
    """Return each type that a value may have, in its long form."""
    if isinstance(type_, list):
        return [one for branch in type_ for one in branches(branch, named)]
    return [named.get(type_, {"type": type_}) if isinstance(type_, str) else type_]


def part_of(parent: dict[str, Any], name: str) -> Any:
    """Return the type of a record's field or a map's entry, or None if there is no such thing."""
    if parent["type"] == "map":
        return parent["values"]
    return next((field["type"] for field in parent.get("fields", ()) if field["name"] == name), None)


def _kind(type_: dict[str, Any]) -> Declared | None:
    kind, logical = type_["type"], type_.get("logicalType")
    if (kind, logical) in _LOGICAL:
        return None if logical == "decimal" else Declared.NO_FEATURE
    if kind in ("int", "long", "double"):
        return None
    if kind == "float":
        return Declared.FLOAT32
    if kind in ("bytes", "fixed"):
        return Declared.NO_FEATURE
    return Declared.TEXT if kind in ("string", "enum", "boolean") else Declared.PARTS


def _parsed(schemas: list[Any], rename: Callable[[str], str | None], named: dict[str, Any]) -> Any:
    """Parse the last schema, after those that it refers to, and add their named types to `named`.

    It becomes the one field of a record, which has the same bytes: only a record keeps its references.
    """
    for schema in schemas[:-1]:
        fastavro.parse_schema(rewritten(schema, rename), named)
    body = {"type": "record", "name": "StreambinBody", "fields": [{"name": "value", "type": schemas[-1]}]}
    return fastavro.parse_schema(rewritten(body, rename), named)


def rewritten(type_: Any, rename: Callable[[str], str | None]) -> Any:
    """Return a type with its logical types renamed, and with no defaults, which only fastavro would check."""
    if isinstance(type_, list):
        return [rewritten(branch, rename) for branch in type_]
    if not isinstance(type_, dict):
        return type_
    if not isinstance(type_["type"], str):
        return rewritten(type_["type"], rename)
    copy = dict(type_)
    if (logical := copy.pop("logicalType", None)) and (renamed := rename(logical)):
        copy["logicalType"] = renamed
    if part := _PARTS.get(copy["type"]):
        copy[part] = rewritten(copy[part], rename)
    if "fields" in copy:
        copy["fields"] = [{"name": f["name"], "type": rewritten(f["type"], rename)} for f in copy["fields"]]
    return copy
