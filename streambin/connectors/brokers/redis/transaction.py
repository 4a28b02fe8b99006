"""A job's checkpoint in a Redis hash, committed in one transaction with its outputs."""

import uuid
from typing import Any, cast

from streambin.connectors.brokers import base
from streambin.connectors.brokers.address import Address
from streambin.connectors.brokers.redis import client


class Transaction:
    """The job's hash holds its owner and its checkpoint, and one MULTI writes the outputs and the checkpoint.

    Redis does not roll back. It discards the whole MULTI when out of memory or permission, or when a
    watched key has changed, which leaves only a key of the wrong type to rule out beforehand.
    """

    interval = 0.05

    def __init__(self, address: Address, job: str) -> None:
        self._address = address
        self._job = job
        self._key = f"streambin:{job}"
        self._token = uuid.uuid4().hex.encode()
        self._claimed = False
        self._client: Any = None

    def open(self) -> bytes | None:
        self._commands: list[list[Any]] = []
        self._streams: set[str] = set()
        self._client = client.connect(self._address)
        with client.errors(self._address), self._client.pipeline() as pipeline:
            if self._claimed:
                pipeline.watch(self._key)
                self._stored_serial(pipeline)
                pipeline.multi()
            # Writing the key also voids an EXEC of ours that is still on its way from a lost connection.
            pipeline.hset(self._key, "owner", self._token).hmget(self._key, "serial", "checkpoint")
            _, (serial, checkpoint) = pipeline.execute()
        self._serial = int(serial or 0)
        self._claimed = True
        return cast(bytes | None, checkpoint)

    def add(self, stream: str, commands: list[list[Any]]) -> None:
        self._streams.add(stream)
        self._commands += commands

    def commit(self, checkpoint: bytes) -> None:
        with client.errors(self._address), self._client.pipeline() as pipeline:
            pipeline.watch(self._key)
            self._require_unchanged(pipeline)
            for stream in self._streams:
                client.require_stream(pipeline, stream)
            pipeline.multi()
            save = ["HSET", self._key, "serial", self._serial + 1, "checkpoint", checkpoint]
            client.execute(pipeline, [*self._commands, save])
        self._commands, self._streams = [], set()
        self._serial += 1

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
