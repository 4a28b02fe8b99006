"""A Redis stream as a source."""

import itertools
import math
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.redis import client
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError, log
from streambin.formats import codec
from streambin.snapshots.migrations import version_1_positions

_BODY_FIELDS = frozenset([b"data", b"payload", b"message", b"body", b"json", b"msgpack"])
_MAP_STARTS = codec.MSGPACK_MAPS | {ord("{"), 0}  # Confluent's framing starts with a zero.
_POSITION = codec.POSITION.encode()
_BEFORE_ALL = b"0-0"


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

    def open(self, position: Any) -> None:
        start, position = base.start_or_position(position)
        if position:
            self._last, self._count, self._digest = version_1_positions.redis(position)
        else:
            self._rewind()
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

    def _rewind(self) -> None:
        self._last, self._count, self._digest = _BEFORE_ALL, None, None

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
            self._last, self._count = _BEFORE_ALL, self._count - info["length"]

    def read(self) -> list[Message] | None:
        with client.errors(self._address):
            entries = self._fetch()
            if not entries:
                if self._stop_at_end:
                    return None
                # This only waits: entries are taken together with the counts that vouch for them.
                milliseconds = int(self.wait * 1000)
                if self.wait and self._client.xread({self._address.queue: self._last}, 1, milliseconds):
                    entries = self._fetch()
        return [self._message(entry_id.decode(), entry) for entry_id, entry in entries]

    def _fetch(self) -> list[tuple[bytes, dict[bytes, bytes]]]:
        """Read a batch, and move the position past it. One MULTI gets the entries and the stream's counts."""
        key = self._address.queue
        request = self._client.pipeline().xinfo_stream(key).xread({key: self._last}, base.BATCH)
        info, reply, last = request.xrange(key, self._last, self._last).execute(raise_on_error=False)
        if isinstance(info, Exception):
            if "no such key" not in str(info):
                raise info
            info = {"entries-added": 0, "length": 0, "last-generated-id": _BEFORE_ALL}
        if "entries-added" not in info:
            raise StreambinError(
                f"{self._address}: Redis 7 or later is needed, to tell when entries were trimmed"
            )
        added, gone = info["entries-added"], info["entries-added"] - info["length"]
        entries = reply[0][1] if reply else []
        if self._count is None:
            self._count = gone
        elif not self._is_same_stream(info, last, self._count, len(entries)):
            self._replaced()
            self._rewind()
            return self._fetch()
        elif gone > self._count and self._is_all_unread(info):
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

    def _is_all_unread(self, info: dict[str, Any]) -> bool:
        return not info["length"] or _order(info["first-entry"][0]) > _order(self._last)

    def _is_same_stream(self, info: dict[str, Any], last: list[Any], count: int, fetched: int) -> bool:
        """Tell whether this is the stream that was read. `last` holds the position's entry, if it is left."""
        if _order(info["last-generated-id"]) < _order(self._last):
            return False
        if self._is_all_unread(info):  # Then at least as many entries are gone as were read.
            return bool(count <= info["entries-added"] - info["length"])
        if count > info["entries-added"]:
            return False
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
    alone = len(entry) == (2 if _POSITION in entry else 1)
    if alone or not _BODY_FIELDS.isdisjoint(entry):
        for name, value in entry.items():
            named, is_map = name in _BODY_FIELDS, bool(value) and value[0] in _MAP_STARTS
            # Among other fields it takes both signs, since a flat entry may have a field called "message".
            if (named and is_map) or (alone and (named or is_map)):
                return name
    return None
