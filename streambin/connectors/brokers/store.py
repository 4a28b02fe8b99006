"""Checkpoints in a broker, and the state file's copy of them."""

import hashlib
import time

from streambin.connectors.brokers.base import BrokenCheckpoint, Transaction
from streambin.errors import SnapshotError, StreambinError, log
from streambin.pipeline import restore
from streambin.pipeline.checkpoint import Checkpoint
from streambin.snapshots import envelope, journal, storage
from streambin.snapshots.journal import Stored
from streambin.snapshots.state_file import FileStore

_SECONDS_BETWEEN_COPIES = 2.0
_SECONDS_BETWEEN_CHECKS = 2.0


class BrokerStore:
    """Keeps a job's checkpoints in its broker's transaction, so that each goes with its outputs.

    The state file, if there is one, seeds the first run and from then on only gets a copy for people to
    read. The copy may lag, since writing it at every commit would slow a quiet queue.

    Any other file in its place holds a model that the user wants and the job would not use, so it is never
    overwritten. A copy is known by the `job`'s name in it, and the seed by its hash in the checkpoint.
    """

    def __init__(
        self,
        transaction: Transaction,
        file: FileStore | None,
        job: str | None,
        *,
        has_sink: bool = True,
    ) -> None:
        self.interval, self.place = transaction.interval, transaction.place
        self._transaction = transaction
        self._file, self._job, self._has_sink = file, job, has_sink
        self._seed: bytes | None = None
        """The hash of a state file that was accepted, though it is no copy."""
        self._is_copying = file is not None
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
            if self._is_copying and not (self._committed or self._is_copy(seed)):
                self._accept(seed)
        if (checkpoint := self._transaction.open()) is not None:
            self.found_in = self._transaction.place
            self._decoded(checkpoint)
        elif self._committed:
            return None  # The worker's own last commit is newer than the copy.
        elif self._has_sink and self._transaction.has_output():
            # Jobs may share a sink, so this is no proof.
            log.warning(
                "%s has no checkpoint, yet the sink holds messages: if this job wrote them, its checkpoint"
                " was deleted, and it will write again what the state file, if any, does not cover",
                self._transaction.place,
            )
        if self._file is not None and checkpoint not in (None, seed):
            log.info(
                "resuming from the checkpoint in the broker, of which the state file is only a copy;"
                " streambin promote gives the job another model"
            )
        return checkpoint or seed

    def _decoded(self, checkpoint: bytes) -> Checkpoint:
        try:
            return Checkpoint.from_bytes(checkpoint)
        except SnapshotError as error:
            raise BrokenCheckpoint(self.place, error) from None

    def _is_copy(self, data: bytes) -> bool:
        return keeper_of(data) == self._job

    def _accept(self, data: bytes) -> None:
        """Refuse a state file that would be lost, since the job goes on from the broker."""
        digest, stored = hashlib.sha256(data).digest(), self._transaction.peek()
        if stored not in (None, data):
            assert stored is not None
            checkpoint = self._decoded(stored)
            is_known = digest in (checkpoint.extras.get("seed"), checkpoint.extras.get("promoted_file"))
            if not is_known and not _is_unmarked_copy(data, checkpoint):
                raise StreambinError(self._foreign_file("or else remove the file"))
        self._seed = digest

    def _foreign_file(self, otherwise: str) -> str:
        assert self._file is not None
        return (
            f"{self._file.name} is not a copy of the checkpoint in {self.place}, from which this job goes on:"
            f" give the job that model with streambin promote {self._file.name} SOURCE --job {self._job}"
            f" --state {self._file.name}, {otherwise}"
        )

    def mark(self, checkpoint: Checkpoint) -> None:
        """Have a restored checkpoint say what a later run needs to know its state file by."""
        checkpoint.kept_by = self._job
        if self._seed is not None:
            checkpoint.extras["seed"] = self._seed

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
        if self._file is None or checkpoint is None or not self._is_copying:
            return
        if self._file.was_replaced() and self._holds_another_model(self._file.path):
            log.warning("%s", self._foreign_file("once the worker is stopped; it is left as it is"))
            self._is_copying = False
            return
        self._file.commit(checkpoint)
        self._next_copy = time.monotonic() + _SECONDS_BETWEEN_COPIES

    def _holds_another_model(self, path: str) -> bool:
        try:
            data = storage.read(path)
            return bool(data) and not self._is_copy(data)
        except SnapshotError:
            return True  # It may be half copied.

    def close(self) -> None:
        try:
            self._transaction.close()
            self._copy()
        finally:
            if self._file is not None:
                self._file.close()


class RepairedStore(BrokerStore):
    """The store of a command that changes a job's checkpoint once, with a whole snapshot."""

    def __init__(self, transaction: Transaction, file: FileStore | None, job: str | None) -> None:
        super().__init__(transaction, file, job, has_sink=False)
        self.promoted: bytes | None = None
        """A snapshot that the state file may hold and lose, since it goes into the checkpoint."""

    def peek(self) -> bytes | None:
        return self._transaction.peek()

    def _accept(self, data: bytes) -> None:
        if data != self.promoted:
            super()._accept(data)

    def commit(self, checkpoint: Stored) -> None:
        super().commit(envelope.seal(envelope.unseal(bytes(checkpoint)) | {"kept_by": self._job}))


def keeper_of(data: bytes) -> object:
    """Return the name of the job whose checkpoint in a broker this is a copy of, or None."""
    return envelope.unseal(journal.split(data)[0]).get("kept_by")


def _is_unmarked_copy(data: bytes, checkpoint: Checkpoint) -> bool:
    """The copies that releases up to snapshot version 2 wrote can only be known by the queues they name."""
    if envelope.checked_body(journal.split(data)[0])[0] > 2:
        return False
    return not checkpoint.sources.keys().isdisjoint(Checkpoint.from_bytes(data).sources)
