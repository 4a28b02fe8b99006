"""Where brokers meet files: outputs that carry their position, and the state file's copy of a checkpoint."""

import time
from typing import Any

from streambin.connectors.brokers.base import Transaction, log
from streambin.connectors.protocols import Message, Sink, Store
from streambin.errors import RecordError, StreambinError
from streambin.estimators import restore
from streambin.formats import codec
from streambin.schema.fields import Fields
from streambin.schema.names import shown

_SECONDS_BETWEEN_COPIES = 2.0
_SECONDS_BETWEEN_CHECKS = 2.0


class Positioned:
    """Gives a queue's outputs their position as a field, for a sink that has no headers."""

    def __init__(self, sink: Sink, source: str) -> None:
        self.name = sink.name
        self._sink = sink
        self._source = source

    def open(self, position: Any) -> None:
        self._sink.open(position)

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            message.record[codec.POSITION] = f"{self._source}#{message.origin}"
        self._sink.write(messages)

    def flush(self) -> Any:
        return self._sink.flush()

    def close(self) -> None:
        self._sink.close()


class Tabulated(Positioned):
    """Fits a queue's outputs to a table, whose columns are the first message's fields and the target."""

    def __init__(self, sink: Sink, source: str, fields: Fields) -> None:
        super().__init__(sink, source)
        self._fields = fields

    def open(self, position: Any) -> None:
        if self._fields.model is not None and self._fields.model.output == "onehot":
            raise StreambinError("a queue's one-hot output has no fixed columns: write to a .jsonl file")
        inner, columns = position if position and len(position) == 2 else (position, [])
        self._blank = dict.fromkeys(columns)
        super().open(inner)

    def doubts(self, message: Message) -> bool:
        return not message.record.keys() <= self._blank.keys()

    def check(self, output: Message) -> None:
        if self._blank:
            extra = [name for name in output.record if name not in self._blank]
            raise RecordError(f"the field {shown(extra[0])} is not a column of {self.name}")
        self._blank = dict.fromkeys(output.record)
        if self._fields.target is not None:
            self._blank[self._fields.target] = None

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            message.record = self._blank | message.record
        super().write(messages)

    def flush(self) -> Any:
        return [super().flush(), list(self._blank)]


class BrokerStore:
    """Checkpoints in a broker. The state file, if any, seeds the first run and then gets a copy."""

    def __init__(self, transaction: Transaction, file: Store | None) -> None:
        self.interval = transaction.interval
        self._transaction = transaction
        self._file = file
        self._uncopied: bytes | None = None
        self._next_copy = self._next_check = 0.0

    def open(self) -> bytes | None:
        # The file comes first: a worker that it refuses must not have fenced the one that holds it.
        seed = None if self._file is None else self._file.open()
        if seed is not None:
            restore.with_checkpoint(seed)
        checkpoint = self._transaction.open()
        if self._file is not None and checkpoint not in (None, seed):
            log.info("resuming from the checkpoint in the broker, of which the state file is only a copy")
        return checkpoint or seed

    def commit(self, checkpoint: bytes) -> None:
        self._transaction.commit(checkpoint)
        self._uncopied = checkpoint
        if time.monotonic() >= self._next_copy:
            self._copy()

    def idle(self) -> None:
        """Catch up on the copy, and notice a take-over without waiting for the next commit to fail."""
        if time.monotonic() >= self._next_copy:
            self._copy()
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            self._transaction.verify()

    def _copy(self) -> None:
        checkpoint, self._uncopied = self._uncopied, None
        if self._file is not None and checkpoint is not None:
            self._file.commit(checkpoint)
            self._next_copy = time.monotonic() + _SECONDS_BETWEEN_COPIES

    def close(self) -> None:
        try:
            self._transaction.close()
            self._copy()
        finally:
            if self._file is not None:
                self._file.close()
