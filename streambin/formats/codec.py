"""Message bodies: JSON and msgpack maps in and out, and the record of a dead letter."""

import base64
import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any

import msgpack
import msgspec

from streambin.schema.message import MAX_NESTING, MAX_RECORD_BYTES, Message

POSITION = "streambin_position"
REASON = "streambin_reason"

# The first bytes of msgpack's maps. No JSON text starts with one.
MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_CONTAINERS = frozenset([dict, list])
_NAMES = frozenset([str, int, bool])
_TOO_DEEP = f"the message is past the nesting limit of {MAX_NESTING} levels"

_parse_json = msgspec.json.Decoder().decode
_write_json = msgspec.json.Encoder().encode


@dataclasses.dataclass(slots=True)
class Envelope:
    """What came with a body, for a broker's sink to keep."""

    broker: str | None = None
    format: str = "json"
    native: Any = None
    """What only the same kind of broker understands, such as a key and headers."""


_NO_ENVELOPE = Envelope()


def envelope_of(message: Message) -> Envelope:
    return message.envelope if type(message.envelope) is Envelope else _NO_ENVELOPE


def position(message: Message, source: str) -> str:
    """Return what tells an output that is written again from a new one."""
    return f"{message.source or source}#{message.origin}"


def decode(body: bytes | None, origin: str, envelope: Envelope) -> Message:
    """Return the message in `body`, or one that says what is wrong with it. Never raises."""
    if body is None:
        return Message({}, origin, False, b"", "the message is a tombstone, not a map", envelope)
    try:
        return Message(_record(body, envelope), origin, False, body, None, envelope)
    except ValueError as error:
        return Message({}, origin, False, body, str(error), envelope)


def check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"the message has {size:,} bytes, past the size limit of {MAX_RECORD_BYTES:,}")


def _record(body: bytes, envelope: Envelope) -> dict[Any, Any]:
    if not 0 < len(body) <= MAX_RECORD_BYTES:
        check_size(len(body))
        raise ValueError("the message is empty")
    try:
        if body[0] in MSGPACK_MAPS:
            envelope.format = "msgpack"
            record = msgpack.unpackb(body, strict_map_key=False)
            if not _NAMES.issuperset(map(type, record)):
                raise ValueError("a field's name must be text or an integer")
        else:
            try:
                record = _parse_json(body)
            except msgspec.DecodeError:
                # msgspec refuses NaN, Infinity and a byte order mark, and json is too slow for every message.
                record = json.loads(body.decode("utf-8-sig"))
                # An escape can spell half a surrogate pair, which no snapshot or sink can hold.
                json.dumps(record, ensure_ascii=False).encode()
    except (RecursionError, msgpack.StackError):
        raise ValueError(_TOO_DEEP) from None
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        cause = str(error) or type(error).__name__
        raise ValueError(f"the message cannot be decoded as a JSON or msgpack map: {cause}") from None
    if type(record) is not dict:
        raise ValueError("the message is not a map")
    if not _CONTAINERS.isdisjoint(map(type, record.values())):
        shallow = body[0] not in MSGPACK_MAPS and body.count(b"{") + body.count(b"[") <= MAX_NESTING
        if not shallow and _too_deep(record):
            raise ValueError(_TOO_DEEP)
    return record


def _too_deep(record: dict[Any, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        items = (item for parent in level for item in (parent.values() if type(parent) is dict else parent))
        level = [item for item in items if type(item) in _CONTAINERS]
        if not level:
            return False
    return True


def encode(record: Any, format: str) -> bytes:
    """Return the body for `record`. Never raises, since the record has been learned by now."""
    write: Callable[[Any], bytes] = msgpack.packb if format == "msgpack" else _write_json
    try:
        return write(record)
    except (ValueError, TypeError, OverflowError):
        return write(plain(record, format))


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
    reason = plain(reason[:500])
    record = {
        "source": message.source or source,
        "position": message.origin,
        "reason": reason,
        "encoding": encoding,
        "message": text,
    }
    return Message(record, message.origin, False, raw, reason, envelope_of(message), message.source)
