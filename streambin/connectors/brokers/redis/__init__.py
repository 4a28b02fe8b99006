"""Redis streams as sources and sinks."""

import itertools
import math
from typing import Any

from redis.exceptions import NoPermissionError

from streambin.connectors import start_at
from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.redis import client
from streambin.connectors.brokers.redis.transaction import Transaction as Transaction
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec

_BODY_FIELDS = frozenset([b"data", b"payload", b"message", b"body", b"json", b"msgpack"])
_MAP_STARTS = codec.MSGPACK_MAPS | {ord("{")}
_POSITION = codec.POSITION.encode()


def _order(entry_id: bytes) -> tuple[int, ...]:
    return tuple(map(int, entry_id.split(b"-")))


def _digest(entry: dict[bytes, bytes]) -> bytes:
    return base.digest(*itertools.chain.from_iterable(entry.items()))


class Source(base.BrokerSource):
    """A position is the last id read, how many entries had been added up to it, and that entry's digest.

    Redis trims without a trace, so a gap shows only as more entries gone than were read.
    """

    _last: bytes
    _count: int | None
    _digest: bytes | None

    @staticmethod
    def exists(address: Address) -> bool:
        with client.connect(address) as connection, client.errors(address):
            try:
                return bool(connection.type(address.queue) == b"stream")
            except NoPermissionError:
                return False

    def open(self, position: Any) -> None:
        start = position if isinstance(position, start_at.Start) else None
        self._last, self._count, *digest = (not start and position) or (b"0-0", None)
        self._digest = digest[0] if digest else None  # Version 0.1.0 kept none.
        self._lag = 0
        self._entries: list[tuple[bytes, dict[bytes, bytes]]] = []
        field = self._address.ours.get("field")
        self._field = None if field is None else field.encode()
        self._client = self._opened.enter_context(client.connect(self._address))
        with client.errors(self._address):
            if not client.require_stream(self._client, self._address.queue):
                log.warning("%s does not exist yet, so it is taken to be empty", self._address)
            if start:
                self._start_at(start.time)

    def _start_at(self, seconds: float | None) -> None:
        key, self._count = self._address.queue, 0
        if not self._client.exists(key):
            return
        info = self._client.xinfo_stream(key)
        self._last, self._count = info["last-generated-id"], info.get("entries-added", 0)
        if seconds is None:
            return
        # Redis cannot tell an entry's rank, so those that will be read are counted.
        first, end = b"%d-0" % math.ceil(seconds * 1000), self._last
        if before := self._client.xrevrange(key, b"(" + first, "-", 1):
            self._last = min(before[0][0], end, key=_order)
            while page := self._client.xrange(key, first, end, 10 * base.BATCH):
                first, self._count = b"(" + page[-1][0], self._count - len(page)
        elif info["length"]:
            self._last, self._count = b"0-0", self._count - info["length"]

    def read(self) -> list[Message] | None:
        with client.errors(self._address):
            entries = self._fetch()
            if not entries:
                if self._stop_at_end:
                    return None
                # This only waits: entries are taken together with the counts that vouch for them.
                if self.wait and self._client.xread(
                    {self._address.queue: self._last}, 1, int(self.wait * 1000)
                ):
                    entries = self._fetch()
        return [self._message(entry_id.decode(), entry) for entry_id, entry in entries]

    def _fetch(self) -> list[tuple[bytes, dict[bytes, bytes]]]:
        key = self._address.queue
        request = self._client.pipeline().xinfo_stream(key).xread({key: self._last}, base.BATCH)
        info, reply, last = request.xrange(key, self._last, self._last).execute(raise_on_error=False)
        if isinstance(info, Exception):
            if "no such key" not in str(info):
                raise info
            info = {"entries-added": 0, "length": 0, "last-generated-id": b"0-0"}
        if "entries-added" not in info:
            raise StreambinError(
                f"{self._address}: Redis 7 or later is needed, to tell when entries were trimmed"
            )
        added, gone = info["entries-added"], info["entries-added"] - info["length"]
        all_unread = not info["length"] or _order(info["first-entry"][0]) > _order(self._last)
        entries = reply[0][1] if reply else []
        if self._count is None:
            self._count = gone
        elif (
            _order(info["last-generated-id"]) < _order(self._last)
            or self._count > (gone if all_unread else added)
            or not (all_unread or self._follows(info, last, self._count, len(entries)))
        ):
            self._replaced()
            self._last, self._count, self._digest = b"0-0", None, None
            return self._fetch()
        elif all_unread and gone > self._count:
            self._gap(
                f"{gone - self._count:,} entries after {self._last.decode()} were trimmed or deleted unread"
            )
            self._count = gone
        self._before, self._entries = (self._last, self._count, self._digest), entries
        if entries:
            self._last, self._digest = entries[-1][0], _digest(entries[-1][1])
        # At the end the count is known exactly, whatever XDEL took from the middle.
        self._count = self._count + len(entries) if len(entries) == base.BATCH else added
        self._lag = added - self._count
        return entries

    def _follows(self, info: dict[str, Any], last: list[Any], count: int, fetched: int) -> bool:
        """Tell whether a stream that reaches back to the position is the one that was read."""
        deleted = _order(info["max-deleted-entry-id"])
        if not last:
            return deleted >= _order(self._last)
        if self._digest not in (None, _digest(last[0][1])):
            return False
        # Unless XDEL has spoilt the count, what was read and what is left make up all that was added.
        return any(deleted) or fetched == min(info["entries-added"] - count, base.BATCH)

    def _message(self, origin: str, entry: dict[bytes, bytes]) -> Message:
        field = _body_field(entry) if self._field is None else self._field
        if field in entry:
            return codec.decode(entry[field], origin, codec.Envelope("redis", "json", (field, entry)))
        message = Message({}, origin, True, envelope=codec.Envelope("redis", "flat", (None, entry)))
        try:
            if field:
                raise ValueError(f"the entry has no field {field.decode()}")
            codec.check_size(sum(map(len, entry)) + sum(map(len, entry.values())))
            message.record = {name.decode(): value.decode() for name, value in entry.items()}
        except ValueError as error:
            message.error = "the entry is not UTF-8 text" if isinstance(error, UnicodeError) else str(error)
            message.raw = codec.encode(entry, "msgpack")
        return message

    def position(self, unused: int = 0) -> Any:
        if unused:
            last, count, digest = self._before
            if used := self._entries[:-unused]:
                last, digest = used[-1][0], _digest(used[-1][1])
            return [last, count + len(used), digest]
        return None if self._count is None else [self._last, self._count, self._digest]

    def times(self) -> list[float]:
        return [int(entry_id.partition(b"-")[0]) / 1000 for entry_id, _ in self._entries]

    def lag(self) -> int:
        return int(self._lag)


def _body_field(entry: dict[bytes, bytes]) -> bytes | None:
    """Return the field that holds the whole record, or None for a flat entry."""
    alone = len(entry) - (_POSITION in entry) == 1
    if alone or not _BODY_FIELDS.isdisjoint(entry):
        for name, value in entry.items():
            named, is_map = name in _BODY_FIELDS, bool(value) and value[0] in _MAP_STARTS
            if (named or is_map) if alone else (named and is_map):
                return name
    return None


class Sink(base.BrokerSink):
    def open(self, position: Any) -> None:
        maxlen = self._address.ours.get("maxlen")
        words = [self._address.queue, *(["MAXLEN", "~", maxlen] if maxlen else []), "*"]
        self._command = ["XADD", *map(str.encode, words)]
        self._field = self._address.ours.get("field", "").encode()
        self._client = self._opened.enter_context(client.connect(self._address))
        with client.errors(self._address):
            client.require_stream(self._client, self._address.queue)

    def write(self, messages: list[Message]) -> None:
        commands = [self._xadd(message) for message in messages]
        if self._transaction is not None:
            self._transaction.add(self._address.queue, commands)
            return
        with client.errors(self._address):
            client.execute(self._client.pipeline(transaction=False), commands)

    def _xadd(self, message: Message) -> list[Any]:
        envelope = codec.envelope_of(message)
        field, entry = envelope.native if envelope.broker == "redis" else (None, {})
        if message.error is not None:
            entry = entry or {b"data": message.raw}
        elif (self._format or envelope.format) == "flat" and message.record:
            entry = {_text(name): _text(value) for name, value in message.record.items()}
        else:
            name = self._field or field or b"data"
            shares = field and len(entry) > 1
            beside = {other: value for other, value in entry.items() if other != field} if shares else {}
            entry = beside | {name: self._body(message, envelope)}
        if notes := self._notes(message):
            entry = entry | {name.encode(): note for name, note in notes.items()}
        return [*self._command, *itertools.chain.from_iterable(entry.items())]


def _text(value: Any) -> bytes:
    if type(value) is int:
        return b"%d" % value
    if isinstance(value, str):
        return value.encode(errors="backslashreplace")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return b""
    return value if isinstance(value, bytes) else codec.encode(value, "json")
