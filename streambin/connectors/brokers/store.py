"""Checkpoints in a broker, and the state file's copy of them."""

import time

from streambin.connectors.brokers.base import BrokenCheckpoint, Transaction
from streambin.connectors.protocols import Store
from streambin.errors import SnapshotError, log
from streambin.pipeline import restore
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots.journal import Stored

_SECONDS_BETWEEN_COPIES = 2.0
_SECONDS_BETWEEN_CHECKS = 2.0


class BrokerStore:
    """Keeps a job's checkpoints in its broker's transaction, so that each goes with its outputs.

    The state file, if there is one, seeds the first run and from then on only gets a copy for people to
    read. The copy may lag, since writing it at every commit would slow a quiet queue.
    """

    def __init__(self, transaction: Transaction, file: Store | None) -> None:
        self.interval, self.place = transaction.interval, transaction.place
        self._transaction = transaction
        self._file = file
        self._uncopied: Stored | None = None
        self._next_copy = self._next_check = 0.0
        self._committed = False
        self.found_in: str | None = None
        """The place in the broker, if it had a checkpoint."""

    def open(self) -> bytes | None:
        # The file comes first: a worker that it refuses must not have fenced the one that holds it.
        seed = None if self._file is None else self._file.open()
        if seed is not None:
            restore.with_checkpoint(seed)
        if (checkpoint := self._transaction.open()) is not None:
            self.found_in = self._transaction.place
            try:
                Checkpoint.from_bytes(checkpoint)
            except SnapshotError as error:
                raise BrokenCheckpoint(self._transaction.place, error) from None
        elif self._committed:
            return None  # The worker's own last commit is newer than the copy.
        elif self._transaction.has_output():
            # Jobs may share a sink, so this is no proof.
            log.warning(
                "%s has no checkpoint, yet the sink holds messages: if this job wrote them, its checkpoint"
                " was deleted, and it will write again what the state file, if any, does not cover",
                self._transaction.place,
            )
        if self._file is not None and checkpoint not in (None, seed):
            log.info("resuming from the checkpoint in the broker, of which the state file is only a copy")
        return checkpoint or seed

    def commit(self, checkpoint: Stored) -> None:
        self._transaction.commit(checkpoint)
        self._uncopied, self._committed = checkpoint, True
        self.interval = self._transaction.interval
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
