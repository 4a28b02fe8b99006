"""Message bodies: JSON and msgpack maps in and out, and the record of a dead letter."""

import base64
import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack

from streambin.connectors.protocols import MAX_NESTING, MAX_RECORD_BYTES, Message

POSITION = "streambin_position"
REASON = "streambin_reason"

# The first bytes of msgpack's maps. No JSON text starts with one.
MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_CONTAINERS = frozenset([dict, list])

_parse_json = json.JSONDecoder().decode
_write_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":")
).encode


@dataclasses.dataclass(slots=True)
class Envelope:
    """What came with a body, for a broker's sink to keep."""

    format: str = "json"
    key: bytes | None = None
    headers: Sequence[tuple[Any, Any]] | None = None
    native: Any = None
    """What only the same kind of broker understands: a Redis field name, or AMQP properties."""


def decode(body: bytes, origin: str, envelope: Envelope) -> Message:
    """Return the message in `body`, or one that says what is wrong with it. Never raises."""
    try:
        return Message(_record(body, envelope), origin, False, body, None, envelope)
    except ValueError as error:
        return Message({}, origin, False, body, str(error), envelope)


def check_size(size: int) -> None:
    if size > MAX_RECORD_BYTES:
        raise ValueError(f"the message has {size:,} bytes, past the size limit of {MAX_RECORD_BYTES:,}")


def _record(body: bytes, envelope: Envelope) -> dict[Any, Any]:
    check_size(len(body))
    if not body:
        raise ValueError("the message is empty")
    too_deep = False
    try:
        if body[0] in MSGPACK_MAPS:
            envelope.format = "msgpack"
            record = msgpack.unpackb(body, strict_map_key=False)
            nested = not _CONTAINERS.isdisjoint(map(type, record.values()))
        else:
            text = body.decode().removeprefix("\ufeff")
            record = _parse_json(text)
            nested = "[" in text or text.find("{", 1) > 0
            if "\\u" in text:
                # An escape can spell half a surrogate pair, which no snapshot or sink can hold.
                json.dumps(record, ensure_ascii=False).encode()
    except (RecursionError, msgpack.StackError):
        too_deep = True
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        cause = str(error) or type(error).__name__
        raise ValueError(f"the message cannot be decoded as a JSON or msgpack map: {cause}") from None
    if too_deep or (nested and _too_deep(record)):
        raise ValueError(f"the message is past the nesting limit of {MAX_NESTING} levels")
    if type(record) is not dict:
        raise ValueError("the message is not a map")
    return record


def _too_deep(value: Any) -> bool:
    level = [value] if type(value) in _CONTAINERS else []
    for _ in range(MAX_NESTING):
        items = (item for parent in level for item in (parent.values() if type(parent) is dict else parent))
        level = [item for item in items if type(item) in _CONTAINERS]
        if not level:
            return False
    return True


def encode(record: dict[Any, Any], format: str) -> bytes:
    """Return the body for `record`. Never raises, since the record has been learned by now."""
    try:
        return _encode(record, format)
    except (ValueError, TypeError, OverflowError):
        return _encode(plain(record, format), format)


def _encode(record: Any, format: str) -> bytes:
    if format == "msgpack":
        body: bytes = msgpack.packb(record)
        return body
    # Python's escape for a lone surrogate is also JSON's.
    return _write_json(record).encode(errors="backslashreplace")


def plain(value: Any, format: str = "json") -> Any:
    """Return `value` with whatever `format` has no notation for replaced by the nearest thing."""
    match value:
        case None | bool():
            return value
        case str():
            return value.encode(errors="backslashreplace").decode()
        case int():
            return value if format == "json" or -(1 << 63) <= value < 1 << 64 else str(value)
        case float():
            return value if format == "msgpack" or math.isfinite(value) else None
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
    return plain(key if isinstance(key, str | int | bytes) else str(key), format)


def dead_letter(message: Message, reason: str, source: str) -> Message:
    """Return the dead letter for `message`: brokers send its `raw`, and other sinks its `record`."""
    raw = encode(message.record, "json") if message.raw is None else message.raw
    if isinstance(raw, str):
        raw = raw.encode(errors="backslashreplace")
    try:
        text, encoding = raw.decode(), "text"
    except UnicodeDecodeError:
        text, encoding = base64.b64encode(raw).decode(), "base64"
    # A reason may quote the message, and has to fit in a header.
    reason = plain(reason[:500])
    record = {
        "source": source,
        "position": message.origin,
        "reason": reason,
        "encoding": encoding,
        "message": text,
    }
    envelope = message.envelope if isinstance(message.envelope, Envelope) else None
    return Message(record, message.origin, raw=raw, error=reason, envelope=envelope)
