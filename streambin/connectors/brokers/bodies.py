"""Bodies that are neither JSON nor msgpack: those that name a schema, and those of a user's own codec.

A broker's source reads every body as JSON or msgpack, which is what nearly all are, and keeps its bytes. The
sources here stand after it, and read again those that they know better. So they serve every broker alike.
"""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streambin.connectors.brokers.address import Address
from streambin.connectors.protocols import Message, Source
from streambin.errors import StreambinError, option
from streambin.formats import codec
from streambin.formats.schemas import frames
from streambin.formats.schemas.base import Registered, SchemaEnvelope
from streambin.schema.message import MAX_RECORD_BYTES

if TYPE_CHECKING:
    from streambin.formats.schemas.avro_output import Made

Encode = Callable[[Mapping[Any, Any], codec.Envelope], bytes]
_REGISTRY = "schema.registry.url=URL"
_MISFITS_OF_A_WRONG_REGISTRY = 10


def decoded(
    source: Source,
    place: Address,
    stop: threading.Event | None,
    own: Any = None,
    argument: str = "source_options",
) -> Source:
    """Return a source that reads its bodies with the user's `own` codec, or with its registry if it has one.

    A registry that is down is waited for until `stop` is set. With no `stop`, `read` raises BrokerLost.
    `argument` is the one in which the user gives the source's settings, for the advice in messages.
    """
    if hasattr(own, "decode"):
        return _WithOwnCodec(source, place, own)
    if place.registry.url is not None:
        return _WithRegistry(source, place, stop, argument)
    if place.registry.options or place.ours.get("format") == "avro":
        raise StreambinError(f"{place} needs its schema registry: pass {option(argument, _REGISTRY)}")
    return source if "format" in place.ours else _WithNoRegistry(source, place, argument)


def encoder(place: Address, stop: threading.Event | None, made: "Made", own: Any = None) -> Encode | None:
    """Return what writes a sink's bodies, or None if they are JSON or msgpack."""
    if "format" not in place.ours and hasattr(own, "encode"):
        return lambda record, envelope: _own_body(own, record)
    if place.ours.get("format") != "avro":
        return None
    if place.registry.url is None:
        raise StreambinError(f"Avro needs a schema registry: pass {option('sink_options', _REGISTRY)}")
    # The first import names the extra if it is missing.
    from streambin.connectors.brokers.registry import Registry, Subject
    from streambin.formats.schemas.avro_output import AvroWriter

    subject = str(place.registry.options.get("subject", f"{place.queue}-value"))
    return AvroWriter(Subject(Registry(place.registry, stop), subject), made).encode


def _own_body(own: codec.Codec, record: Mapping[Any, Any]) -> bytes:
    body = own.encode(dict(record))
    if not isinstance(body, bytes):
        raise TypeError(f"a codec's encode must return bytes, not {type(body).__name__}")
    return body


class _Rereading:
    """A source whose batches go through `_reread`. If that raises, the batch must not be committed."""

    replays = True

    def __init__(self, source: Source, place: Address) -> None:
        self.name, self._source, self._place = source.name, source, place
        self._topic_field = place.ours.get("topic_field")

    def open(self, position: Any) -> None:
        self._source.open(position)

    def read(self) -> Sequence[Message] | None:
        if batch := self._source.read():
            self._reread(batch)
        return batch

    def position(self, unused: int = 0) -> Any:
        return self._source.position(unused)

    def committed(self) -> None:
        self._source.committed()

    def lag(self) -> int | None:
        return self._source.lag()

    def close(self) -> None:
        self._source.close()

    def _reread(self, batch: Sequence[Message]) -> None:
        raise NotImplementedError

    def _replace(self, message: Message, record: dict[Any, Any]) -> None:
        if self._topic_field:
            record[self._topic_field] = message.record[self._topic_field]
        message.record, message.error = record, None

    def _where(self, message: Message) -> str:
        return f"{message.source or self.name}, position {message.origin}"


def _body_of(message: Message) -> bytes | None:
    """Return a message's bytes, unless it is a tombstone, a flat entry or past the size limit."""
    body = message.raw
    has_body = type(message.envelope) is codec.Envelope and message.envelope.format in ("json", "msgpack")
    return body if has_body and isinstance(body, bytes) and len(body) <= MAX_RECORD_BYTES else None


def _frame_of(message: Message) -> frames.Frame | None:
    return None if (body := _body_of(message)) is None else frames.of(body, message.envelope)


class _WithOwnCodec(_Rereading):
    def __init__(self, source: Source, place: Address, own: codec.Codec) -> None:
        super().__init__(source, place)
        self._codec = own

    def _reread(self, batch: Sequence[Message]) -> None:
        for message in batch:
            if (body := _body_of(message)) is not None:
                message.envelope.format = "json"
                try:
                    record = self._codec.decode(body)
                    self._replace(
                        message, codec.checked(dict(record) if isinstance(record, Mapping) else record)
                    )
                except ValueError as error:
                    message.record, message.error = {}, str(error) or type(error).__name__


class _WithNoRegistry(_Rereading):
    def __init__(self, source: Source, place: Address, argument: str) -> None:
        super().__init__(source, place)
        self._argument = argument

    def _reread(self, batch: Sequence[Message]) -> None:
        for message in batch:
            if message.error is not None and frames.is_likely(frame := _frame_of(message)):
                assert frame is not None
                raise StreambinError(
                    f"{self._where(message)} is Avro, Protobuf or JSON Schema in Confluent's framing, under"
                    f" the schema {frame.schema}, and no schema registry is given: pass"
                    f" {option(self._argument, _REGISTRY)}, or {option(self._argument, 'format=json')}"
                    " to set such messages aside"
                )


class _WithRegistry(_Rereading):
    """A message that the registry cannot explain is a bad one, once the registry has explained another.

    Until then it may as well be the wrong registry, which would make a dead letter of every message. Such a
    registry lacks the id, or has another schema under it, since all registries count from 1.
    """

    def __init__(self, source: Source, place: Address, stop: threading.Event | None, argument: str) -> None:
        from streambin.connectors.brokers.registry import Registry  # It needs an extra.

        super().__init__(source, place)
        self._registry, self._argument = Registry(place.registry, stop), argument
        self._schemas: dict[int | uuid.UUID, Registered] = {}
        self._is_right_registry = place.registry.options.get("on.mismatch") == "reject"
        self._misfits = 0

    def _reread(self, batch: Sequence[Message]) -> None:
        # An unknown id is asked for again in the next batch, since a replica may have been behind.
        unknown: set[int | uuid.UUID] = set()
        doubt = None
        for message in batch:
            if (frame := _frame_of(message)) is None:
                continue
            name = frame.schema
            if name not in self._schemas and name not in unknown:
                if (registered := self._registry.schema(name)) is None:
                    unknown.add(name)
                else:
                    self._schemas[name] = registered
            if name in unknown:
                message.error = f"the message names the schema {name}, which the registry does not have"
                doubt = doubt or message
                continue
            try:
                self._decode(message, self._schemas[name], frame.payload)
            except ValueError as error:
                message.error = str(error)
                self._misfits += 1
                if self._misfits >= _MISFITS_OF_A_WRONG_REGISTRY:
                    doubt = doubt or message
        if doubt is not None and not self._is_right_registry:
            reject = option(self._argument, "schema.registry.on.mismatch=reject")
            raise StreambinError(
                f"{self._where(doubt)}: {doubt.error}; {self._registry.name} has explained no message so far,"
                f" so check that the senders use it, or pass {reject} to set such messages aside"
            )

    def _decode(self, message: Message, registered: Registered, payload: bytes) -> None:
        schema, payload = registered.select(payload)
        record, came = schema.decode(payload), message.envelope
        self._replace(message, record)
        message.envelope = SchemaEnvelope(
            came.broker, "json", came.native, schema=schema, payload=payload, record=record
        )
        self._is_right_registry = True
