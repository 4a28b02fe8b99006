"""A job's checkpoint in a Redis hash, committed in one transaction with its outputs."""

import contextlib
import uuid
from typing import Any

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.redis import client
from streambin.errors import StreambinError
from streambin.snapshots import journal


class Transaction:
    """The job's hash holds its owner and its checkpoint, and one MULTI writes the outputs and the checkpoint.

    | Field | What it holds |
    |---|---|
    | `owner` | A token of the worker that opened the job last. Any other is fenced at its next commit |
    | `serial` | The number of commits, which shows when the server has lost the latest |
    | `checkpoint` | The last snapshot |
    | `entries`, then `1`, `2`, ... | How many entries of the journal follow the snapshot, and each of them |

    Redis does not roll back. It discards the whole MULTI when out of memory or permission, or when a
    watched key has changed, which leaves only a key of the wrong type to rule out beforehand.
    """

    interval = 0.05

    def __init__(self, address: Address, job: str) -> None:
        self._address = address
        self._job = job
        self._key = f"streambin:{job}"
        self.place = f"the hash {self._key} at {address.hosts}"
        self._token = uuid.uuid4().hex.encode()
        self._claimed = False
        self._client: Any = None

    def open(self) -> bytes | None:
        self._commands: list[list[Any]] = []
        self._streams: set[str] = set()
        self._last: journal.Stored | None = None
        self._client = client.connect(self._address)
        with client.errors(self._address), self._client.pipeline() as pipeline:
            self._most_bytes = client.size_limit(self._client)
            if self._claimed:
                pipeline.watch(self._key)
                self._stored_serial(pipeline)
                pipeline.multi()
            # Writing the key also voids an EXEC of ours that is still on its way from a lost connection.
            pipeline.hset(self._key, "owner", self._token).hgetall(self._key)
            _, job = pipeline.execute()
        self._claimed = True
        return self._checkpoint_in(job)

    def peek(self) -> bytes | None:
        with client.errors(self._address), contextlib.closing(client.connect(self._address)) as connection:
            return self._checkpoint_in(connection.hgetall(self._key))

    def _checkpoint_in(self, job: Any) -> bytes | None:
        try:
            self._serial, self._entries = int(job.get(b"serial", 0)), int(job.get(b"entries", 0))
            if not (self._serial or b"checkpoint" in job):
                return None
            return b"".join([job[b"checkpoint"], *(job[b"%d" % (n + 1)] for n in range(self._entries))])
        except (KeyError, ValueError):
            raise base.BrokenCheckpoint(self.place, "a part of it is missing") from None

    def has_output(self) -> bool:
        with client.errors(self._address):
            client.require_stream(self._client, self._address.queue)
            return bool(self._client.xlen(self._address.queue))

    def add(self, stream: str, commands: list[list[Any]]) -> None:
        """Hold a sink's commands until the next commit."""
        self._streams.add(stream)
        self._commands += commands

    def commit(self, checkpoint: journal.Stored) -> None:
        with client.errors(self._address), self._client.pipeline() as pipeline:
            pipeline.watch(self._key)
            self._require_unchanged(pipeline)
            for stream in self._streams:
                client.require_stream(pipeline, stream)
            pipeline.multi()
            added = journal.added(self._last, checkpoint)
            part: list[Any]
            if added is None:
                entries, part = 0, ["checkpoint", bytes(checkpoint)]
            else:
                entries = self._entries + 1
                part = [entries, added]
            self._require_fit(len(part[1]))
            save = [["HSET", self._key, "serial", self._serial + 1, "entries", entries, *part]]
            if entries < self._entries:  # A new snapshot has replaced the journal.
                save.append(["HDEL", self._key, *range(1, self._entries + 1)])
            client.execute(pipeline, [*self._commands, *save])
        self._last, self._entries = checkpoint, entries
        self._commands, self._streams = [], set()
        self._serial += 1

    def _require_fit(self, size: int) -> None:
        if size > self._most_bytes:
            raise StreambinError(
                f"{self._address}: the checkpoint has {size:,} bytes, past the server's size limit of"
                f" {self._most_bytes:,}; raise its proto-max-bulk-len and client-query-buffer-limit"
            )

    def verify(self) -> None:
        with client.errors(self._address):
            self._require_unchanged(self._client)

    def _require_unchanged(self, connection: Any) -> None:
        if self._stored_serial(connection) != self._serial:
            raise base.BrokerLost(f"{self._address}: the server has lost the last checkpoint")

    def _stored_serial(self, connection: Any) -> int | None:
        """Return how many commits the server knows of, or None if it knows nothing of the job."""
        owner, serial = connection.hmget(self._key, "owner", "serial")
        if owner not in (self._token, None):
            raise base.Fenced(self._job)
        return None if owner is None else int(serial or 0)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
