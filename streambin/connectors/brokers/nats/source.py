"""A subject of NATS JetStream as a source."""

import asyncio
import contextlib
import datetime
import json
import re
import time
import uuid
from typing import Any

from nats.js import api

from streambin.connectors.brokers import base, topics
from streambin.connectors.brokers.nats import client
from streambin.connectors.protocols import Message
from streambin.errors import StreambinError
from streambin.formats import codec

_SECONDS_BETWEEN_SURVEYS = 2.0
_SECONDS_OF_SILENCE = 0.25
_BATCH_BYTES = 65 << 20  # More than the largest message that a server can be set to take.
_SECONDS_TO_LEAVE = 2.0
# The statuses that end a pull in the ordinary way: nothing there, time is up, and enough bytes. Most others
# have the code 409 too, such as for a consumer that was deleted, and only their words tell them apart.
_ENDS = ("404", "408", "409 Message Size Exceeds MaxBytes")
_BATCH_TOO_LARGE = re.compile(r"409 Exceeded MaxRequestBatch of (\d+)")
_BATCH_COMPLETED = "409 Batch Completed"
# A message's subject to reply to has these facts, counted from its sequence number in the stream.
_DELIVERIES, _NANOSECONDS, _LEFT = 1, 2, 3
# That number is word 5 of a subject of nine words, and word 7 of the longer form, which names the domain.
_SHORT_FORM, _AT_IN_SHORT, _AT_IN_LONG = 9, 5, 7


class Source(base.BrokerSource):
    """Reads through a consumer of its own that acknowledges nothing, and deletes it at the end.

    The server forgets the consumer of a worker that was killed or cut off after a minute.

    A position is the sequence number reached, the number and digest of the last message read, and a tag
    that makes the ids of this job's outputs its own.
    """

    _reached: int
    _mark: list[Any] | None
    _tag: str
    _answered: asyncio.Event

    def open(self, position: Any) -> None:
        start, position = base.start_or_position(position)
        self._reached, self._mark, self._tag = position or (0, None, uuid.uuid4().hex[:16])
        self._batch: list[tuple[int, float, Any]] = []  # each message's number, its time and itself
        self._pulled: list[Any] = []
        self._batch_size = base.BATCH
        self._connection = connection = self._opened.enter_context(client.Connection(self._address))
        if (stream := connection.stream()) is None:
            raise base.BrokerLost(f"{self._address}: there is no such stream")
        self._stream, state = stream.config.name, stream.state
        if stream.config.retention != api.RetentionPolicy.LIMITS:
            raise StreambinError(
                f"{self._address}: the stream {self._stream} drops what is acknowledged, and a job must be"
                " able to read again after a kill; use a stream with retention by limits"
            )
        if position and not self._recognizes(state):
            self._replaced()
            position, self._mark, self._tag = None, None, uuid.uuid4().hex[:16]
        if not position:
            self._reached = state.last_seq if start else max(0, state.first_seq - 1)
        self._inbox = connection.listen(self._on_reply)
        if start and start.time is not None:
            when = datetime.datetime.fromtimestamp(start.time, datetime.UTC)
            found = self._consume(deliver_policy=api.DeliverPolicy.BY_START_TIME, opt_start_time=when)
            self._reached = max(found.delivered.stream_seq, state.first_seq - 1)
        else:
            self._require_kept(self._reached, state.first_seq)
            self._reached = max(self._reached, state.first_seq - 1)
            self._consume(deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE, opt_start_seq=self._reached + 1)

    def _recognizes(self, state: Any) -> bool:
        """Tell whether this is the stream that was read, as far as what is left of it shows."""
        if state.last_seq < self._reached:
            return False
        if self._mark is None:
            return True
        number, digest = self._mark
        last = self._connection.find(self._connection.streams.get_msg(self._stream, number))
        return not last or _digest(last) == digest

    def _require_kept(self, reached: int, first: int) -> None:
        if first > reached + 1:
            self._gap(
                f"messages {reached + 1:,} to {first - 1:,} of the stream {self._stream} were deleted unread"
            )

    def _consume(self, **start: Any) -> Any:
        config = api.ConsumerConfig(
            filter_subject=self._address.queue,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=base.PATIENCE,
            mem_storage=True,
            num_replicas=1,
            **start,
        )
        info = self._connection.ask(self._connection.streams.add_consumer(self._stream, config))
        self._consumer, self._delivered, self._lag = info.name, 0, int(info.num_pending)
        self._opened.callback(self._delete_consumer)
        self._next_survey = time.monotonic() + _SECONDS_BETWEEN_SURVEYS
        return info

    def _delete_consumer(self) -> None:
        with contextlib.suppress(StreambinError):  # It is then left to the server.
            request = self._connection.streams.delete_consumer(self._stream, self._consumer)
            self._connection.ask(request, _SECONDS_TO_LEAVE)

    async def _on_reply(self, reply: Any) -> None:
        if reply.reply:  # Only a message has a subject to reply to. Anything else is a status.
            self._pulled.append(reply)
            if len(self._pulled) == self._batch_size:
                self._answered.set()
            return
        status = f"{reply.headers.get('Status')} {reply.headers.get('Description', '')}".strip()
        if status != _BATCH_COMPLETED:  # That follows a full batch, and must not end the next pull.
            self._status = status
            self._answered.set()

    async def _pull(self) -> list[Any]:
        # The client's own `fetch` gives up by its clock, so it cannot tell a slow server from the end.
        self._pulled, self._status, self._answered = [], _ENDS[0], asyncio.Event()
        waits = self.wait and not self._stop_at_end
        request = {"expires": int(self.wait * 1e9)} if waits else {"no_wait": True}
        request |= {"batch": self._batch_size, "max_bytes": _BATCH_BYTES}
        domain = self._address.options.get("domain")
        prefix = f"$JS.{domain}.API" if domain else api.DEFAULT_PREFIX
        subject = f"{prefix}.CONSUMER.MSG.NEXT.{self._stream}.{self._consumer}"
        await self._connection.nats.publish(subject, json.dumps(request).encode(), self._inbox)
        while not self._answered.is_set():
            try:
                async with asyncio.timeout(_SECONDS_OF_SILENCE):
                    await self._answered.wait()
            except TimeoutError:
                # The server says nothing of a consumer that it has forgotten, nor always of a pull's end.
                info = await self._connection.streams.consumer_info(self._stream, self._consumer)
                has_all = info.delivered.consumer_seq == self._delivered + len(self._pulled)
                if waits and has_all and not info.num_waiting:
                    break
        return self._pulled

    def read(self) -> list[Message] | None:
        pulled = self._connection.ask(self._pull())
        if limit := _BATCH_TOO_LARGE.fullmatch(self._status):
            self._batch_size = int(limit[1])
            pulled = self._connection.ask(self._pull())
        if not self._status.startswith(_ENDS):
            raise base.BrokerLost(f"{self._address}: the server has stopped delivering ({self._status})")
        if not pulled:
            self._lag = 0
            if self._stop_at_end or time.monotonic() >= self._next_survey:
                self._survey()
            return None if self._stop_at_end and not self._lag else []
        facts = [item.reply.split(".") for item in pulled]
        at = _AT_IN_SHORT if len(facts[0]) == _SHORT_FORM else _AT_IN_LONG
        if int(facts[-1][at + _DELIVERIES]) != self._delivered + len(pulled):
            raise base.BrokerLost(f"{self._address}: messages were lost on the way")
        time_at = at + _NANOSECONDS
        batch = [
            (int(one[at]), int(one[time_at]) / 1e9, item) for one, item in zip(facts, pulled, strict=True)
        ]
        last = int(facts[-1][at])
        if last > self._reached + len(batch):
            # Numbers also skip where the stream has other subjects.
            before = next(n for n, (number, _, _) in enumerate(batch, self._reached) if number != n + 1)
            self._require_kept(before, self._state().first_seq)
        self._mark_before, self._batch = self._mark, batch
        self._reached, self._mark = last, [last, _digest(pulled[-1])]
        self._delivered, self._lag = self._delivered + len(pulled), int(facts[-1][at + _LEFT])
        field = self._address.ours.get("topic_field")
        return [
            topics.decode(item.data, item.subject, str(number), self._envelope(number, item), field)
            for number, _, item in batch
        ]

    def _envelope(self, number: int, item: Any) -> codec.Envelope:
        return codec.Envelope("nats", "json", (f"{self._tag}.{number}", item.headers))

    def _state(self) -> Any:
        return self._connection.ask(self._connection.streams.stream_info(self._stream)).state

    def _survey(self) -> None:
        """Step over the messages of other subjects, whose deletion would look like a gap."""
        state = self._state()
        info = self._connection.ask(self._connection.streams.consumer_info(self._stream, self._consumer))
        if info.delivered.consumer_seq != self._delivered:
            raise base.BrokerLost(f"{self._address}: messages were lost on the way")
        self._lag = info.num_pending
        if not self._lag:
            self._require_kept(self._reached, state.first_seq)
            self._reached = max(self._reached, state.last_seq)
        self._next_survey = time.monotonic() + _SECONDS_BETWEEN_SURVEYS

    def position(self, unused: int = 0) -> Any:
        if not unused:
            return [self._reached, self._mark, self._tag]
        mark = self._mark_before
        if unused < len(self._batch):
            number, _, item = self._batch[-unused - 1]
            mark = [number, _digest(item)]
        first_unused, _, _ = self._batch[-unused]
        return [first_unused - 1, mark, self._tag]

    def times(self) -> list[float]:
        return [seconds for _, seconds, _ in self._batch]

    def lag(self) -> int:
        return self._lag


def _digest(item: Any) -> bytes:
    return base.digest(item.subject.encode(), item.data or b"")
