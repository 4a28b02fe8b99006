"""A Redis stream as a sink."""

import itertools
import math
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.redis import client
from streambin.connectors.protocols import Message
from streambin.formats import codec


class Sink(base.LimitedSink):
    """Gives an output the shape of its input: flat fields, or a body beside the input's other fields."""

    def open(self, position: Any) -> None:
        self._command: list[Any] = ["XADD", self._address.queue.encode()]
        if maxlen := self._address.ours.get("maxlen"):
            self._command += [b"MAXLEN", b"~", maxlen.encode()]
        self._command.append(b"*")
        self._field = self._address.ours.get("field", "").encode()
        self._client = self._opened.enter_context(client.connect(self._address))
        with client.errors(self._address):
            client.require_stream(self._client, self._address.queue)
            self._limit(client.size_limit(self._client))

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
        notes = self._notes(message)
        if message.error is not None:
            entry = entry or {b"data": self._body(message, envelope)}
            if not self._takes(max(map(len, entry.values()))):
                notes[codec.REASON] += " (cut to fit)"
                entry = {name: value[: self._room] for name, value in entry.items()}
        elif self._format_of(envelope) == "flat" and message.record:
            entry = {_text(name): _text(value) for name, value in message.record.items()}
        else:
            name = self._field or field or b"data"
            beside = {}
            if field and len(entry) > 1:
                beside = {other: value for other, value in entry.items() if other != field}
            body = self._body(message, envelope)
            self._require_fit(len(body))
            entry = beside | {name: body}
        if notes:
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
