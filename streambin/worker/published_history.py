"""The history of a job that only publishes, by which the outputs of its subscribers are decoded."""

from streambin.connectors.files.history import HistoryFile
from streambin.connectors.protocols import Message, Sink
from streambin.formats import codec
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.worker.clock_versions import ClockVersions
from streambin.worker.history import SinkHistory


class PublishedHistory(SinkHistory):
    """Records the bins of each model that is published, under its version, and nothing in between.

    The records come before the model, so a kill may leave some whose model was never published. No output
    names their version, and the next run starts with a record for every feature. So nothing of this history
    is kept in the checkpoint, and its sink must not be part of a transaction.
    """

    def __init__(self, sink: Sink | HistoryFile, feed: Feed) -> None:
        super().__init__(_Appended(sink) if isinstance(sink, HistoryFile) else sink, feed)

    def begin(self) -> None:
        """Open the destination, for the feed's present model."""
        self.open(Checkpoint(self._feed.pipeline.model), None)

    def record(self, version: int) -> None:
        """Make durable all that has changed since the last version."""
        self._versions = _Given(version)
        self.dropped()  # No row has told of the features that are new, so all must be looked at.
        self.send(before_write=lambda: None)


class _Given(ClockVersions):
    """Gives the one version that the publisher has chosen."""

    def __init__(self, version: int) -> None:
        self._version = version

    def can_follow(self, version: int) -> bool:
        return True

    def after(self, version: int) -> int:
        return self._version


class _Appended(Sink):
    """A history's file, to which records are only added."""

    def __init__(self, file: HistoryFile) -> None:
        self._file, self.name = file, file.name

    def open(self, position: object) -> None:
        self._file.open(None)
        self.write([])  # This refuses a file that holds anything else.

    def write(self, messages: list[Message]) -> None:
        with self._file.locked():
            self._file.was_cut()
            for _ in self._file.rest():
                pass
            self._file.append(b"".join([codec.encode(one.record, "json") + b"\n" for one in messages]))

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()
