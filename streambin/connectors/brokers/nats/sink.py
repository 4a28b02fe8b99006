"""A subject of NATS JetStream as a sink."""

import asyncio
import contextlib
import json
import re
from typing import Any

from nats.js import api

from streambin.connectors.brokers import base
from streambin.connectors.brokers.nats import client
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError
from streambin.formats import codec

_HEADER_NAME = re.compile(r"(?!nats-)[\w.-]+", re.ASCII | re.IGNORECASE)


class Sink(base.LimitedSink):
    """Publishes without waiting. Each message has its own subject for the answer, and `flush` awaits all."""

    _framing = 96  # of the headers, and the one that holds the message's id

    def open(self, position: Any) -> None:
        self._waiting: dict[str, Message] = {}
        self._refused: list[Message] = []
        self._refusal: dict[str, Any] | None = None
        self._sent, self._settled = 0, asyncio.Event()
        self._connection = connection = self._opened.enter_context(client.Connection(self._address))
        subject = self._address.queue
        if (stream := connection.stream()) is None:
            name = self._address.ours.get("stream") or re.sub(r"[^\w-]", "_", subject)
            stream = connection.ask(connection.streams.add_stream(name=name, subjects=[subject]))
        self._stream = stream.config
        limits = connection.nats.max_payload, stream.config.max_msg_size or 0
        self._limit(min(size for size in limits if size > 0))
        self._inbox = connection.listen(self._on_answer, ".*")
        self._id = base.digest(subject.encode()).hex()

    async def _on_answer(self, answer: Any) -> None:
        if answer.data.startswith(b'{"stream"'):
            self._waiting.pop(answer.subject, None)
        elif (refusal := _refusal_in(answer.data)) and answer.subject in self._waiting:
            self._refusal = refusal
            self._refused.append(self._waiting.pop(answer.subject))
        if not self._waiting:
            self._settled.set()

    def _beside(self, envelope: codec.Envelope) -> int:
        if envelope.broker != "nats":
            return 0
        _, headers = envelope.native
        return len(str(headers).encode()) if headers else 0

    def write(self, messages: list[Message]) -> None:
        if messages and self._needs_consumer() and not self._connection.ask(self._has_consumer()):
            raise base.BrokerLost(
                f"{self._address}: the stream {self._stream.name} has interest retention and no consumer of"
                " the subject, so it would drop what is sent (add no_subscriber=drop to the address if that"
                " is meant)"
            )
        self._connection.ask(self._publish(messages), base.PATIENCE)

    def _needs_consumer(self) -> bool:
        """An interest stream acknowledges a message that no consumer wants, and deletes it at once."""
        keeps_only_wanted = self._stream.retention == api.RetentionPolicy.INTEREST
        return keeps_only_wanted and self._address.ours.get("no_subscriber") != "drop"

    async def _has_consumer(self) -> bool:
        seen = 0
        while page := await self._connection.streams.consumers_info(self._stream.name, seen):
            if any(self._is_wanted_by(consumer.config) for consumer in page):
                return True
            seen += len(page)
        return False

    def _is_wanted_by(self, consumer: Any) -> bool:
        if self._stream.subject_transform:  # The filters apply to a subject that we do not know.
            return True
        filters = consumer.filter_subjects or [consumer.filter_subject or ">"]
        return any(map(self._address.overlaps, filters))

    async def _publish(self, messages: list[Message]) -> None:
        publish, subject = self._connection.nats.publish, self._address.queue
        for message in messages:
            envelope = codec.envelope_of(message)
            body, headers = self._body(message, envelope), self._notes(message)
            name, theirs = envelope.native if envelope.broker == "nats" else (None, None)
            if message.error is None:
                self._require_fit(len(body))
            elif not self._takes(len(body) + self._beside(envelope) + self._overhead(headers)):
                headers[codec.REASON] += " (cut to fit, without its headers)"
                body, theirs = self._cut(body, headers), None
            if theirs:
                headers = {key: text for key, text in theirs.items() if _HEADER_NAME.fullmatch(key)} | headers
            if name:
                # The stream drops an id that it has seen within its duplicate window.
                headers["Nats-Msg-Id"] = f"{name}.{self._id}"
            self._sent += 1
            self._waiting[reply := f"{self._inbox}.{self._sent}"] = message
            await publish(subject, body, reply, headers)

    async def _settle(self) -> None:
        while self._waiting:
            left = len(self._waiting)
            self._settled.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), base.PATIENCE)
            if len(self._waiting) == left:  # A slow server is not a lost one.
                raise TimeoutError(f"{left:,} messages were not acknowledged in time")

    async def _unsent(self) -> list[Message]:
        return [*self._refused, *self._waiting.values()]

    def flush(self) -> None:
        try:
            self._connection.ask(self._settle(), None)
            if refusal := self._refusal:
                is_lasting = client.is_lasting(refusal.get("code"), refusal.get("err_code"))
                kind = StreambinError if is_lasting else base.BrokerLost
                raise kind(self._address.describe(refusal.get("description")))
        except base.BrokerLost as error:
            # Sending the rest again too could keep a stream with a limit full for ever.
            error.unsent = self._connection.call(self._unsent())
            raise


def _refusal_in(answer: bytes) -> dict[str, Any] | None:
    if not answer:
        return {"description": "no stream takes the subject"}
    try:
        return dict(json.loads(answer)["error"])
    except (ValueError, LookupError, TypeError):  # Any subscriber may reply.
        return None
