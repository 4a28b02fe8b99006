"""The history of a job's bins: a record for each change of a feature's bins, under a rising version number.

Each output names its version, so one number must never stand for two different sets of bins. The danger is a
killed run, which may have written versions that its checkpoint does not know of.

- `FileHistory` reads its file back, so the next run repeats those versions or goes on above them.
- `SinkHistory` cannot read its destination. So a checkpoint reserves a range of numbers for its run, and the
  run after a kill starts above that range, with a record for every feature.
- A frozen run may have no checkpoint, so in a sink its number must follow from the state file alone.
"""

import abc
import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from streambin.connectors.files.history import HistoryFile
from streambin.connectors.protocols import Message, Sink
from streambin.core.limits import MAX_FEATURES
from streambin.core.settings import whole
from streambin.core.values import as_name, name_order
from streambin.errors import SnapshotError, StreambinError, option
from streambin.estimators.discretizer import view_of
from streambin.formats import codec
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.schema.names import shown
from streambin.worker.bin_records import NEVER_LOOKED, Records, Tracer, digest, unbinned

# Far more versions than a run can make between two commits.
RESERVE = 1_000_000
_MAX_VERSION = 1 << 62
_WRITE_AGAIN = b""  # in place of a digest, so that it matches no record


@dataclasses.dataclass
class Written:
    """What a checkpoint knows of the history."""

    place: Any = None
    """A file's position, or the name of another destination."""
    version: int = 0
    ceiling: int = 0
    """No version above this, or above `version`, can have been written."""
    rows: int = 0
    """How many the model had learned."""
    digests: dict[Any, bytes] = dataclasses.field(default_factory=dict)
    """Of each feature's latest record."""

    @classmethod
    def of(cls, extras: Mapping[str, Any]) -> Self:
        try:
            place, *numbers, pairs = extras.get("history", [None, 0, 0, 0, []])
            version, ceiling, rows = (whole("version", number, 0, _MAX_VERSION) for number in numbers)
            if isinstance(place, list):
                whole("size", place[0], 0)
            return cls(place, version, ceiling, rows, {as_name(name, ""): latest for name, latest in pairs})
        except (TypeError, ValueError, IndexError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def plain(self) -> list[Any]:
        return [self.place, self.version, self.ceiling, self.rows, list(map(list, self.digests.items()))]


def note_edit(extras: dict[str, Any]) -> None:
    """Set a number aside for bins that were changed between runs, which a frozen run may come to write."""
    if isinstance((written := Written.of(extras)).place, str):
        written.ceiling = max(written.ceiling, written.version) + 1
        extras["history"] = written.plain()


class History(abc.ABC):
    """Writes a record for each change of the bins that `feed` gives, and tells each row its version."""

    def __init__(self, feed: Feed, close: Callable[[], None]) -> None:
        self._feed, self._frozen, self.close = feed, feed.options.frozen, close
        self._written = Written()
        self._dated_by: str | None = None
        self._floor = 0
        """Numbers up to this one may have been used, so the next version is above it.

        If the present version is below it, records may have been lost, so the next one lists every feature.
        """

    @property
    def version(self) -> int:
        return self._written.version

    @property
    def reserves(self) -> bool:
        """Whether the checkpoint holds numbers for this run."""
        return bool(self._written.ceiling)

    def open(self, checkpoint: Checkpoint, state: Checkpoint | None, dated_by: str | None) -> None:
        """Go on from `checkpoint`. If `reserves` is then true, the caller must save that before `send`.

        `state` is what a frozen run has loaded. If the run keeps no checkpoint, `dated_by` is that file's
        path: the time of its last change numbers the bins, unless the state has a number for them.
        """
        self._dated_by = dated_by
        self._checkpoint, self._written, self._floor = checkpoint, Written.of(checkpoint.extras), 0
        self._open(None if state is None else Written.of(state.extras))
        self.follow(state)

    def follow(self, state: Checkpoint | None) -> None:
        """Switch to the feed's present model, as after a reload. Heed `reserves` as after `open`."""
        self._view = view_of(self._feed.discretizer)
        self._tracer, self._unsent = Tracer(self._feed.reader.columns, self._view), False

    def version_of(self, x: Mapping[Any, Any]) -> int:
        """Return the version of the bins that a row's features have just been given."""
        tracer = self._tracer
        if self._view.refreshes != tracer.refreshes:
            self._publish_refreshed()
        if not tracer.settled.issuperset(x) and (records := tracer.new_in_row(x, self._written.digests)):
            self._publish(records)
        return self._written.version

    def dropped(self) -> None:
        """Take note that the model has lost a feature."""
        self._tracer.refreshes = NEVER_LOOKED

    def send(self, before_write: Callable[[], object]) -> None:
        """Make the records of all changes so far durable, or part of the next transaction."""
        written, first = self._written, self._tracer.refreshes == NEVER_LOOKED
        if self._view.refreshes != self._tracer.refreshes:
            self._publish_refreshed()
        if self._unsent:
            before_write()
        written.rows = self._view.rows
        if self._unsent or (written.version and first):
            self._flush()
            self._unsent = False
            if len(written.digests) > 2 * MAX_FEATURES:  # Forget the dropped features, to bound the memory.
                features = self._view.numeric
                written.digests = {name: kept for name, kept in written.digests.items() if name in features}
                self._tracer = Tracer(self._feed.reader.columns, self._view)
            self._put_in_checkpoint()
        elif noted := self._checkpoint.extras.get("history"):
            # Only the rows have changed, and listing every digest again for each batch would be slow.
            place, version, ceiling, _, digests = noted
            self._checkpoint.extras["history"] = [place, version, ceiling, written.rows, digests]

    def finish(self) -> None:
        """Give back the unused numbers, since the next commit is the run's last."""
        if self._written.ceiling:
            self._written.ceiling = self._floor if self._floor > self.version else 0
            self._put_in_checkpoint()

    def _put_in_checkpoint(self) -> None:
        self._checkpoint.extras["history"] = self._written.plain()

    def _publish_refreshed(self) -> None:
        """Publish the bins that have changed since the last look."""
        digests, tracer = self._written.digests, self._tracer
        if tracer.refreshes == NEVER_LOOKED:
            self._publish(tracer.everything(digests))
        else:
            self._publish(tracer.refreshed(digests))

    def _changed(self, records: Records) -> Records:
        """Return, in order, the records that differ from their feature's latest."""
        digests = self._written.digests
        names = [name for name, record in records.items() if digest(record) != digests.get(name)]
        return {name: records[name] for name in sorted(names, key=name_order)}

    def _list_all_next(self) -> None:
        """Have every feature written again."""
        self._written.digests = dict.fromkeys(self._written.digests, _WRITE_AGAIN)

    def _numbered(self, changed: Records) -> list[dict[str, Any]]:
        """Return the records as those of the next version."""
        return [{"version": max(self.version, self._floor) + 1} | record for record in changed.values()]

    def _adopt(self, records: Iterable[dict[str, Any]]) -> None:
        """Take note that these records are in the history."""
        written = self._written
        for record in records:
            written.version = max(written.version, record["version"])
            written.digests[record["feature"]] = digest(record)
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
        found = self._file.open(written.place if isinstance(written.place, list) else None)
        # A killed run may have left records after our place. Rows that come again make the same ones, which
        # are passed over. Otherwise we are behind the file, and must take them in before we add any.
        self._repeating = self._replays and (found or not written.version)
        self._behind, written.ceiling = not self._repeating, 0
        if not found:
            self._start_over()

    def _start_over(self) -> None:
        self._floor, self._written.version, self._written.digests = max(self._floor, self.version), 0, {}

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

    An `atomic` sink's records are committed with the checkpoint, so it needs no numbers reserved.
    """

    def __init__(self, sink: Sink, feed: Feed, *, atomic: bool) -> None:
        super().__init__(feed, sink.close)
        self._sink, self._atomic = sink, atomic

    def _open(self, state: Written | None) -> None:
        written, self._pending = self._written, list[Message]()
        self._sink.open(None)
        self._floor = written.ceiling
        if written.ceiling > written.version or written.place != self._sink.name:
            self._list_all_next()
        written.place, written.ceiling = self._sink.name, 0

    def follow(self, state: Checkpoint | None) -> None:
        super().follow(state)
        written = self._written
        theirs = written if state is None else Written.of(state.extras)
        if theirs.place == written.place and theirs.version:
            self._check_shared(theirs)
            # Rows learned with no history count as versions, so that later bins get a higher number.
            top = max(theirs.version, self._floor if state is None else theirs.ceiling)
            top += max(0, self._view.rows - theirs.rows)
            if theirs.version >= max(written.version, self._floor):
                # The job that learned these bins has written them here, and may be writing still.
                written.version, written.digests = theirs.version, dict(theirs.digests)
            self._floor = max(self._floor, top)
        elif self._dated_by is not None:
            milliseconds = os.stat(self._dated_by).st_mtime_ns // 10**6
            self._floor = max(self._floor, milliseconds - 1)
        tracer = Tracer(self._feed.reader.columns, self._view)  # A look would change the run's own tracer.
        will_write = not self._frozen or self._changed(tracer.everything(written.digests))
        if will_write and not self._atomic:
            self._reserve()
            self._put_in_checkpoint()

    def _check_shared(self, theirs: Written) -> None:
        """A frozen run's options must not make bins that the state's job has no number for."""
        if not self._frozen:
            return
        for name, latest in theirs.digests.items():
            if not self._feed.roles.is_wanted(name) and latest not in (_WRITE_AGAIN, digest(unbinned(name))):
                problem = f"{self._sink.name} is the history of a job that bins {shown(name)}"
                raise StreambinError(f"{problem}, and this run does not: give it another {option('history')}")

    def _reserve(self) -> None:
        self._written.ceiling = max(self.version, self._floor) + RESERVE

    def _publish(self, records: Records) -> None:
        if not (changed := self._changed(records)):
            return
        if self._floor > self.version:
            self._list_all_next()
            changed = self._changed(self._tracer.everything(self._written.digests) | records)
        numbered = self._numbered(changed)
        self._pending += [Message(dict(one), f"{one['version']}.{n}") for n, one in enumerate(numbered)]
        self._adopt(numbered)

    def _flush(self) -> None:
        if self._pending:
            self._sink.write(self._pending)
            self._sink.flush()
        self._pending = []
        if self._written.ceiling:
            self._reserve()


def _lines(records: list[dict[str, Any]]) -> bytes:
    return b"".join([codec.encode(record, "json") + b"\n" for record in records])
