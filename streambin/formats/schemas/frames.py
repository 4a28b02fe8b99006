"""Confluent's framing: how a message names its schema.

The body starts with a zero byte and the schema's id in four bytes. Or a Kafka header holds the same, or a
one and the schema's UUID, and the body is the payload alone.
"""

import uuid
from typing import NamedTuple

from streambin.formats.codec import Envelope

HEADER = "__value_schema_id"
_ID_END, _UUID_END = 5, 17
_MAX_ID = 2**31 - 1
_MAX_LIKELY_ID = 2**24 - 1


class Frame(NamedTuple):
    schema: int | uuid.UUID
    payload: bytes
    """What follows the schema's name. That of Protobuf starts with the message's indexes."""


def of(body: bytes, envelope: Envelope) -> Frame | None:
    """Return a message's frame, or None if it has none."""
    if envelope.broker == "kafka" and (headers := envelope.native[1]):
        named = dict(headers).get(HEADER) or b""
        if len(named) >= _UUID_END and named[0] == 1:
            return Frame(uuid.UUID(bytes=named[1:_UUID_END]), named[_UUID_END:] + body)
        if len(named) >= _ID_END:
            body = named + body
    if len(body) >= _ID_END and body[0] == 0 and (id_ := int.from_bytes(body[1:_ID_END])) <= _MAX_ID:
        return Frame(id_, body[_ID_END:])
    return None


def is_likely(frame: Frame | None) -> bool:
    """Tell a frame from chance, such as UTF-16 text or a run of zeros, with no registry to ask."""
    if frame is None:
        return False
    return isinstance(frame.schema, uuid.UUID) or 0 < frame.schema <= _MAX_LIKELY_ID


def framed(schema_id: int) -> bytes:
    """Return the bytes that go before a payload."""
    return b"\0" + schema_id.to_bytes(_ID_END - 1)
