"""The `Codec`, those of message bodies, and the record of a dead letter."""

import abc
import base64
import codecs
import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import jiter
import msgpack
import msgspec

from streambin.schema.message import MAX_NESTING, MAX_RECORD_BYTES, Message

POSITION = "streambin_position"
REASON = "streambin_reason"

# The first bytes of msgpack's maps. No JSON text starts with one.
MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_BRACE, _BRACKET = b"{["
_CONTAINERS = frozenset([dict, list])
_NAMES = frozenset([str, int, bool])
_TOO_DEEP = f"the message is past the nesting limit of {MAX_NESTING} levels"
_NOT_A_MAP = "the message is not a map"
_MAX_REASON = 500
_write_json = msgspec.json.Encoder().encode


class Codec(Protocol):
    """The format of a queue's messages: from a body to a record, and back. `streambin.run` takes one.

    Examples
    --------
    >>> class Reading(streambin.connectors.Codec):
    ...     def decode(self, body):
    ...         return {"heat": float(body)}
    ...
    ...     def encode(self, record):
    ...         return str(record["heat"]).encode()
    >>> Reading().decode(b"92.5")
    {'heat': 92.5}
    """

    def decode(self, body: bytes, /) -> dict[Any, Any]:
        """Return the record. A ValueError makes the message a dead letter, with that as its reason.

        Parameters
        ----------
        body
            The message's bytes.
        """

    def encode(self, record: dict[Any, Any], /) -> bytes:
        """Return the body of an output. An error stops the run, and the row comes again in the next.

        Parameters
        ----------
        record
            The binned row.
        """


class MessageCodec(abc.ABC):
    """A built-in `Codec`, which has a name for the option `format`, and can write any value."""

    name: str

    @abc.abstractmethod
    def decode(self, body: bytes) -> dict[Any, Any]: ...

    @abc.abstractmethod
    def encode(self, record: Any) -> bytes: ...


class _Json(MessageCodec):
    name = "json"

    def decode(self, body: bytes) -> dict[Any, Any]:
        try:
            # Unlike msgspec, jiter takes the NaN and Infinity that Python's json writes.
            record = jiter.from_json(body.removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            if "recursion limit" in str(error):  # It has one type of error for everything.
                raise ValueError(_TOO_DEEP) from None
            raise _undecodable(error) from None
        if type(record) is not dict:
            raise ValueError(_NOT_A_MAP)
        # Each level takes an opening and a closing byte, so few bodies need to be walked.
        may_nest = len(body) > 2 * MAX_NESTING and (_BRACKET in body or body.rfind(_BRACE) > 0)
        if may_nest and body.count(_BRACE) + body.count(_BRACKET) > MAX_NESTING:
            _check_nesting(record)
        return record

    def encode(self, record: Any) -> bytes:
        try:
            return _write_json(record)
        except (ValueError, TypeError, OverflowError):
            return _write_json(plain(record, self.name))


class _Msgpack(MessageCodec):
    name = "msgpack"

    def decode(self, body: bytes) -> dict[Any, Any]:
        try:
            record = msgpack.unpackb(body, strict_map_key=False)
        except (RecursionError, msgpack.StackError):
            raise ValueError(_TOO_DEEP) from None
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise _undecodable(error) from None
        return checked(record)

    def encode(self, record: Any) -> bytes:
        body: bytes
        try:
            body = msgpack.packb(record)
        except (ValueError, TypeError, OverflowError):
            body = msgpack.packb(plain(record, self.name))
        return body


JSON: MessageCodec = _Json()
MSGPACK: MessageCodec = _Msgpack()


@dataclasses.dataclass(slots=True)
class Envelope:
    """What came with a body, for a broker's sink to keep."""

    broker: str | None = None
    format: str = "json"
    native: Any = None
    """What only the same kind of broker understands, such as a key and headers."""


_NO_ENVELOPE = Envelope()


def envelope_of(message: Message) -> Envelope:
    return message.envelope if isinstance(message.envelope, Envelope) else _NO_ENVELOPE


def position(message: Message, source: str) -> str:
    """Return what tells an output that is written again from a new one."""
    return f"{message.source or source}#{message.origin}"


def decode(body: bytes | None, origin: str, envelope: Envelope, codec: MessageCodec | None = None) -> Message:
    """Return the message in `body`, or one that says what is wrong with it. Never raises.

    With no `codec`, the first byte tells msgpack from JSON. The envelope takes note of the format.
    """
    if body is None:
        envelope.format = "none"
        return Message({}, origin, False, b"", "the message is a tombstone, not a map", envelope)
    try:
        if not 0 < len(body) <= MAX_RECORD_BYTES:
            check_size(len(body))
            raise ValueError("the message is empty")
        if codec is None:
            codec = MSGPACK if body[0] in MSGPACK_MAPS else JSON
        envelope.format = codec.name
        return Message(codec.decode(body), origin, False, body, None, envelope)
    except ValueError as error:
        return Message({}, origin, False, body, str(error), envelope)


def encode(record: Any, format: str) -> bytes:
    """Return the body for `record` in msgpack, or for any other format in JSON. Never raises."""
    return (MSGPACK if format == "msgpack" else JSON).encode(record)


def checked(record: Any) -> dict[Any, Any]:
    """Return what a body was decoded to, or raise ValueError if it is no record."""
    if type(record) is not dict:
        raise ValueError(_NOT_A_MAP)
    if not _NAMES.issuperset(map(type, record)):
        raise ValueError("the message cannot be decoded: a field's name must be text or an integer")
    if not _CONTAINERS.isdisjoint(map(type, record.values())):
        _check_nesting(record)
    return record


def check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"the message has {size:,} bytes, past the size limit of {MAX_RECORD_BYTES:,}")


def _undecodable(cause: Exception | str) -> ValueError:
    reason = str(cause) or type(cause).__name__
    return ValueError(f"the message cannot be decoded as a JSON or msgpack map: {reason}")


def _check_nesting(record: dict[Any, Any]) -> None:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        items: list[Any] = []
        for parent in level:
            items += parent.values() if type(parent) is dict else parent
        level = [item for item in items if type(item) in _CONTAINERS]
        if not level:
            return
    raise ValueError(_TOO_DEEP)


def plain(value: Any, format: str = "json") -> Any:
    """Return `value` with whatever `format` has no notation for replaced by the nearest thing."""
    match value:
        case None | bool():
            return value
        case str():
            return value.encode(errors="backslashreplace").decode()
        case int():
            return int(value) if format == "json" or -(1 << 63) <= value < 1 << 64 else str(value)
        case float():
            return float(value)
        case bytes():
            return value if format == "msgpack" else base64.b64encode(value).decode()
        case Mapping():
            return {_plain_key(key, format): plain(item, format) for key, item in value.items()}
        case msgpack.ExtType():
            return plain(value.data, format)
        case msgpack.Timestamp():
            return value.to_unix()
        case list() | tuple():
            return [plain(item, format) for item in value]
    # NumPy's values know their Python equivalent; dates and decimals read well as text.
    return plain(value.tolist() if type(value).__module__ == "numpy" else str(value), format)


def _plain_key(key: Any, format: str) -> Any:
    fits = isinstance(key, str | bytes) or type(key) is int
    return plain(key if fits else str(key), format)


def dead_letter(message: Message, reason: str, source: str) -> Message:
    """Return the dead letter for `message`: brokers send its `raw`, and other sinks its `record`."""
    raw = encode((message.shape or message).record, "json") if message.raw is None else message.raw
    if isinstance(raw, str):
        raw = raw.encode(errors="backslashreplace")
    try:
        text, encoding = raw.decode(), "text"
    except UnicodeDecodeError:
        text, encoding = base64.b64encode(raw).decode(), "base64"
    # A reason may quote the message, and has to fit in a header.
    reason = plain(reason[:_MAX_REASON])
    record = {
        "source": message.source or source,
        "position": message.origin,
        "reason": reason,
        "encoding": encoding,
        "message": text,
    }
    return Message(record, message.origin, False, raw, reason, envelope_of(message), message.source)
