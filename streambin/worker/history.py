"""The history of a job's bins: a record for each change of a feature's bins, under a rising version number.

Each output names its version, so one number must never stand for two different sets of bins. A checkpoint
does not know of the versions that a killed run or another job has written, and it may be lost or replaced.

- `FileHistory` reads its file back, so a run repeats those versions or goes on above them.
- `SinkHistory` cannot read its destination, so it takes ranges of numbers from the clock. Each range starts
  with a record for every feature, so that no output depends on the records of another range.
- `TransactionHistory` commits its records with the checkpoint, so a restart goes on in the same range.
"""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from streambin.connectors.brokers.store import BrokerStore
from streambin.connectors.files.history import HistoryFile
from streambin.connectors.protocols import Message, Sink
from streambin.core.limits import MAX_FEATURES
from streambin.core.settings import whole
from streambin.core.values import as_name, name_order
from streambin.errors import SnapshotError
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import pack
from streambin.formats import codec
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.snapshots import published
from streambin.worker.bin_records import BY, Records, Tracer, digest
from streambin.worker.clock_versions import ClockVersions
from streambin.worker.group_records import GroupRecords, Record

# Jobs on several machines may share a queue, and start together.
SECONDS_BEFORE_QUEUE = 1.0
_MAX_VERSION = 1 << 62
_OF_COUNTS = ("centroid", "mean", "woe")  # the outputs that may change while the bins do not
_WRITE_AGAIN = b""  # in place of a digest, so that it matches no record


@dataclasses.dataclass
class Written:
    """What a checkpoint knows of the history."""

    place: Any = None
    """A file's position, or the name of another destination."""
    version: int = 0
    digests: dict[Any, bytes] = dataclasses.field(default_factory=dict)
    """Of each feature's latest record."""
    groups: GroupRecords = dataclasses.field(default_factory=lambda: GroupRecords({}))

    @classmethod
    def of(cls, extras: Mapping[str, Any]) -> Self:
        try:
            # The releases up to 0.2.0 kept two more numbers, which nothing needs now.
            place, version, *_, pairs = extras.get("history", [None, 0, []])
            version = whole("version", version, 0, _MAX_VERSION)
            if isinstance(place, list):
                whole("size", place[0], 0)
            sums = {name: whole("sum", one, 0, 2**64) for name, one in extras.get("history_groups", ())}
            digests = {as_name(name, ""): latest for name, latest in pairs}
            return cls(place, version, digests, GroupRecords(sums))
        except (TypeError, ValueError, IndexError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def plain(self) -> dict[str, Any]:
        """Return the extras of a checkpoint that `of` reads."""
        extras = {"history": [self.place, self.version, list(map(list, self.digests.items()))]}
        if self.groups.sums:
            extras["history_groups"] = list(map(list, self.groups.sums.items()))
        return extras


class History(abc.ABC):
    """Writes a record for each change of the bins that `feed` gives, and tells each row its version."""

    asked_by = "history"

    def __init__(self, feed: Feed, close: Callable[[], None]) -> None:
        self._feed, self._frozen, self.close = feed, feed.options.frozen, close
        self._written = Written()

    @property
    def version(self) -> int:
        return self._written.version

    def open(self, checkpoint: Checkpoint, state: Checkpoint | None) -> None:
        """Go on from `checkpoint`. `state` is what a frozen run has loaded."""
        self._checkpoint, self._written = checkpoint, Written.of(checkpoint.extras)
        if checkpoint.extras.pop("promoted", False):  # Another model has a new version, whatever its bins.
            self._list_all_next()
        self._open(None if state is None else Written.of(state.extras))
        self.follow(state)

    def follow(self, state: Checkpoint | None) -> None:
        """Switch to the feed's present model, as after a reload."""
        self._view = view_of(self._feed.discretizer)
        self._tracer, self._unsent = Tracer(self._feed), False
        self._of_model: dict[str, str] = {}
        """What each record says of a frozen model whose outputs hold more than its bins."""
        pipeline = self._feed.pipeline
        if self._frozen and (pipeline.predicts or self._view.settings.output in _OF_COUNTS):
            self._of_model["model"] = published.digest_of(pack(pipeline.model)[0])[:8].hex()
        self._has_groups = self._view.settings.by is not None
        self._written.groups.follow(self._feed)

    def _is_behind(self) -> bool:
        groups_are = self._has_groups and self._written.groups.is_behind()
        return groups_are or self._tracer.is_behind()

    def version_of(self, x: Mapping[Any, Any]) -> int:
        """Return the version of the bins that a row's features have just been given."""
        tracer = self._tracer
        if self._is_behind():
            self._publish_refreshed()
        if not tracer.settled.issuperset(x) and (records := tracer.new_in_row(x, self._written.digests)):
            self._publish(records)
            self._written.groups.settle()
        return self._written.version

    def dropped(self) -> None:
        """Take note that the model has lost a feature."""
        self._tracer.has_looked = False
        self._written.groups.follow(self._feed)

    def send(self, before_write: Callable[[], object]) -> None:
        """Make the records of all changes so far durable, or part of the next transaction."""
        written, first = self._written, not self._tracer.has_looked
        if self._is_behind():
            self._publish_refreshed()
        if self._unsent:
            before_write()
        if self._unsent or (written.version and first):
            self._flush()
            self._unsent = False
            if len(written.digests) > 2 * MAX_FEATURES:  # Forget the dropped features, to bound the memory.
                features = self._view.numeric | self._view.text
                written.digests = {name: kept for name, kept in written.digests.items() if name in features}
                self._tracer = Tracer(self._feed)
            self._checkpoint.extras.pop("history_groups", None)
            self._checkpoint.extras |= written.plain()

    def _publish_refreshed(self) -> None:
        """Publish the bins that have changed since the last look."""
        digests, tracer = self._written.digests, self._tracer
        if not tracer.has_looked:
            self._publish(tracer.everything(digests))
        else:
            self._publish(tracer.refreshed(digests))
        self._written.groups.settle()

    def _changed(self, records: Records) -> list[Record]:
        """Return, in order, the records that differ from their feature's latest, with those of groups."""
        digests = self._written.digests
        records = {name: self._of_model | record for name, record in records.items()}
        names = [name for name, record in records.items() if digest(record) != digests.get(name)]
        if self._has_groups:
            unwritten = {name for name in names if digests.get(name, _WRITE_AGAIN) == _WRITE_AGAIN}
            return self._written.groups.changed(records, set(names), unwritten)
        return [records[name] for name in sorted(names, key=name_order)]

    def _list_all_next(self) -> None:
        """Have every feature written again."""
        self._written.digests = dict.fromkeys(self._written.digests, _WRITE_AGAIN)

    def _adopt(self, records: Iterable[dict[str, Any]]) -> None:
        """Take note that these records are in the history."""
        written = self._written
        for record in records:
            written.version = max(written.version, record["version"])
            if BY not in record:
                written.digests[record["feature"]] = digest(record)
            if self._has_groups:
                written.groups.adopt(record)
            self._unsent = True

    @abc.abstractmethod
    def _open(self, state: Written | None) -> None:
        """Open the destination. `state` is what a frozen run's state knows of its own job's history."""

    @abc.abstractmethod
    def _publish(self, records: Records) -> None:
        """Make a new version of those `records` that have changed, if any have."""

    @abc.abstractmethod
    def _flush(self) -> None:
        """Make what was published durable."""


class FileHistory(History):
    """A history in a file, which other jobs may add to as well.

    With `replays`, the rows since the last commit come again after a kill, and their outputs replace the
    first ones, so their versions can be used again.
    """

    def __init__(self, file: HistoryFile, feed: Feed, *, replays: bool) -> None:
        super().__init__(feed, file.close)
        self._file, self._replays = file, replays and not self._frozen

    def _open(self, state: Written | None) -> None:
        if state is not None and not self.version:
            self._written = state
        written = self._written
        # Numbers up to the floor were used in a file that is gone, and outputs may still name them.
        self._floor = 0
        found = self._file.open(written.place if isinstance(written.place, list) else None)
        # A killed run may have left records after our place. Rows that come again make the same ones, which
        # are passed over. Otherwise we are behind the file, and must take them in before we add any.
        self._repeating = self._replays and (found or not written.version)
        self._behind = not self._repeating
        if not found:
            self._start_over()

    def _start_over(self) -> None:
        self._floor, self._written.version, self._written.digests = max(self._floor, self.version), 0, {}

    def _numbered(self, changed: list[Record]) -> list[Record]:
        """Return the records as those of the next version."""
        return _under(max(self.version, self._floor) + 1, changed)

    def _publish(self, records: Records) -> None:
        file, changed = self._file, self._numbered(self._changed(records))
        if not (changed or self._behind):
            return
        with file.locked():
            if not (self._repeating and file.repeats(_lines(changed))):
                # Take in what others, or a killed run, have added, and number our records above theirs.
                if cut := file.was_cut():
                    self._start_over()
                before = self.version
                self._adopt(file.rest())
                if self._floor > self.version:
                    self._list_all_next()
                if cut or self._behind or self.version != before:
                    records = self._tracer.everything(self._written.digests) | records
                    changed = self._numbered(self._changed(records))
                self._repeating = self._behind = False
                file.append(_lines(changed))
        self._adopt(changed)

    def _flush(self) -> None:
        self._written.place = self._file.flush()


class SinkHistory(History):
    """A history in a destination that cannot be read back, such as a queue or a function.

    A run waits until it is `least_seconds` old for its first version, as `ClockVersions` explains.
    """

    def __init__(self, sink: Sink, feed: Feed, least_seconds: float = 0.0) -> None:
        super().__init__(feed, sink.close)
        self._sink, self._versions = sink, ClockVersions(least_seconds)

    def _open(self, state: Written | None) -> None:
        self._pending = list[Message]()
        self._sink.open(None)
        if self._written.place != self._sink.name:
            self._written.place = self._sink.name
            self._list_all_next()
        self._may_be_behind = not self._frozen

    def follow(self, state: Checkpoint | None) -> None:
        super().follow(state)
        if state is None:
            return
        written, theirs = self._written, Written.of(state.extras)
        if theirs.place == written.place and theirs.version >= written.version:
            # The job that learned these bins has written them here, so they need no version of their own.
            written.version, written.digests = theirs.version, theirs.digests
            written.groups = theirs.groups
            written.groups.follow(self._feed)

    def version_of(self, x: Mapping[Any, Any]) -> int:
        # A killed run may have gone past the checkpoint's version, and those of the outputs must not fall.
        if self._may_be_behind:
            self._may_be_behind = False
            if not self._versions.can_follow(self.version):
                self._list_all_next()
                self._tracer.has_looked = False
        return super().version_of(x)

    def _publish(self, records: Records) -> None:
        if not (changed := self._changed(records)):
            return
        if not self._versions.can_follow(self.version):
            self._list_all_next()
            changed = self._changed(self._tracer.everything(self._written.digests) | records)
        numbered = _under(self._versions.after(self.version), changed)
        self._pending += [Message(dict(one), f"{one['version']}.{n}") for n, one in enumerate(numbered)]
        self._adopt(numbered)

    def _flush(self) -> None:
        if self._pending:
            self._sink.write(self._pending)
            self._sink.flush()
        self._pending = []


class TransactionHistory(SinkHistory):
    """A history in a queue that the transaction of the job's `store` covers.

    The checkpoint there knows of every version that the job has written, so it keeps the job's range. A copy
    of it may be old, or seed another job, so the range counts only when it comes from that same place.
    """

    def __init__(self, sink: Sink, feed: Feed, store: BrokerStore) -> None:
        super().__init__(sink, feed, SECONDS_BEFORE_QUEUE)
        self._store = store

    def _open(self, state: Written | None) -> None:
        super()._open(state)
        extras = self._checkpoint.extras
        try:
            place, *numbers = extras.get("history_range", [None])
            if place is not None and place == self._store.found_in:
                self._versions.resume(*(whole("version", number, 0, _MAX_VERSION) for number in numbers))
            else:
                extras.pop("history_range", None)
        except (TypeError, ValueError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def _flush(self) -> None:
        super()._flush()
        self._checkpoint.extras["history_range"] = [self._store.place, *self._versions.state()]


def _under(version: int, records: list[Record]) -> list[Record]:
    return [{"version": version} | record for record in records]


def _lines(records: list[dict[str, Any]]) -> bytes:
    return b"".join([codec.encode(record, "json") + b"\n" for record in records])
