"""The history of a job's bins: its versions, and keeping them true whatever a kill leaves behind.

A killed run may have written versions that its checkpoint lacks. A file shows them, so the next run repeats
them or goes on above them. No other destination can be read back, so there a checkpoint reserves numbers
for its run, and the run after a kill starts above them with a record for every feature. A frozen run may
have no checkpoint, so there its number must follow from the state alone.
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
            version, ceiling, rows = (whole("version", number, 0, 1 << 62) for number in numbers)
            if isinstance(place, list):
                whole("size", place[0], 0)
            return cls(place, version, ceiling, rows, {as_name(name, ""): mark for name, mark in pairs})
        except (TypeError, ValueError, IndexError) as error:
            raise SnapshotError("the checkpoint in the state is damaged") from error

    def plain(self) -> list[Any]:
        return [self.place, self.version, self.ceiling, self.rows, list(map(list, self.digests.items()))]


def note_edit(extras: dict[str, Any]) -> None:
    """Set a number aside for bins that were changed between runs, which a frozen run may come to write."""
    if isinstance((own := Written.of(extras)).place, str):
        own.ceiling = max(own.ceiling, own.version) + 1
        extras["history"] = own.plain()


class History(abc.ABC):
    """Writes a record for each change of the bins that `feed` gives, and tells each row its version."""

    def __init__(self, feed: Feed, close: Callable[[], None]) -> None:
        self._feed, self._frozen, self.close = feed, feed.options.frozen, close
        self._written = Written()
        self.dated: str | None = None
        """The state file of a frozen run that keeps no checkpoint."""
        self._floor = 0
        """The next version is above this. Unless the present one is too, it lists every feature."""

    @property
    def version(self) -> int:
        return self._written.version

    @property
    def reserves(self) -> bool:
        """Whether the checkpoint holds numbers for this run."""
        return bool(self._written.ceiling)

    def open(self, checkpoint: Checkpoint, state: Checkpoint | None) -> None:
        """Go on from `checkpoint`, and with a frozen run's `state`. If it `reserves`, save before `send`."""
        self._checkpoint, self._written, self._floor = checkpoint, Written.of(checkpoint.extras), 0
        self._open(None if state is None else Written.of(state.extras))
        self.follow(state)

    def follow(self, state: Checkpoint | None) -> None:
        """Take up the model that the feed has now. If it `reserves`, save before `send`."""
        self._view = view_of(self._feed.pipeline.discretizer)
        self._tracer, self._unsent = Tracer(self._feed.reader.columns, self._view), False

    def version_of(self, x: Mapping[Any, Any]) -> int:
        """Return the version of the bins that a row's features have just been given."""
        tracer = self._tracer
        if self._view.refreshes != tracer.refreshes:
            self._look()
        if not tracer.settled.issuperset(x) and (records := tracer.met(x, self._written.digests)):
            self._publish(records)
        return self._written.version

    def dropped(self) -> None:
        """Take note that the model has lost a feature."""
        self._tracer.refreshes = NEVER_LOOKED

    def send(self, before_write: Callable[[], object]) -> None:
        """Make the records of all changes so far durable, or part of the next transaction."""
        own, first = self._written, self._tracer.refreshes == NEVER_LOOKED
        if self._view.refreshes != self._tracer.refreshes:
            self._look()
        if self._unsent:
            before_write()
        own.rows = self._view.rows
        if self._unsent or (own.version and first):
            self._flush()
            self._unsent = False
            if len(own.digests) > 2 * MAX_FEATURES:
                own.digests = {name: own.digests[name] for name in own.digests if name in self._view.numeric}
                self._tracer = Tracer(self._feed.reader.columns, self._view)
            self._note()
        elif noted := self._checkpoint.extras.get("history"):
            # Only the rows have changed, and listing every digest again for each batch would be slow.
            place, version, ceiling, _, digests = noted
            self._checkpoint.extras["history"] = [place, version, ceiling, own.rows, digests]

    def finish(self) -> None:
        """Take note that the next commit is the run's last."""
        if self._written.ceiling:
            self._written.ceiling = self._floor if self._floor > self.version else 0
            self._note()

    def _note(self) -> None:
        self._checkpoint.extras["history"] = self._written.plain()

    def _look(self) -> None:
        """Publish the bins that have changed since the last look."""
        digests, tracer = self._written.digests, self._tracer
        self._publish(
            tracer.everything(digests) if tracer.refreshes == NEVER_LOOKED else tracer.refreshed(digests)
        )

    def _news(self, records: Records) -> Records:
        """Return, in order, the records that differ from their feature's latest."""
        digests = self._written.digests
        names = [name for name, record in records.items() if digest(record) != digests.get(name)]
        return {name: records[name] for name in sorted(names, key=name_order)}

    def _list_all_next(self) -> None:
        """Have every feature written again."""
        self._written.digests = dict.fromkeys(self._written.digests, b"")

    def _next(self, news: Records) -> list[dict[str, Any]]:
        """Return the records as those of the next version."""
        return [{"version": max(self.version, self._floor) + 1} | record for record in news.values()]

    def _adopt(self, records: Iterable[dict[str, Any]]) -> None:
        """Take note that these records are in the history."""
        own = self._written
        for record in records:
            own.version, own.digests[record["feature"]] = max(own.version, record["version"]), digest(record)
            self._unsent = True

    @abc.abstractmethod
    def _open(self, state: Written | None) -> None: ...

    @abc.abstractmethod
    def _publish(self, records: Records) -> None: ...

    @abc.abstractmethod
    def _flush(self) -> None: ...


class FileHistory(History):
    """With `replays`, the rows since the last commit come again, and their outputs replace the first ones."""

    def __init__(self, file: HistoryFile, feed: Feed, *, replays: bool) -> None:
        super().__init__(feed, file.close)
        self._file, self._replays = file, replays and not self._frozen

    def _open(self, state: Written | None) -> None:
        if state is not None and not self.version:
            self._written = state
        own = self._written
        found = self._file.open(own.place if isinstance(own.place, list) else None)
        # A killed run may have left records after our place. Rows that come again make the same ones, which
        # are passed over. Otherwise we are behind the file, and must take them in before we add any.
        self._repeating = self._replays and (found or not own.version)
        self._behind, own.ceiling = not self._repeating, 0
        if not found:
            self._start_over()

    def _start_over(self) -> None:
        self._floor, self._written.version, self._written.digests = max(self._floor, self.version), 0, {}

    def _publish(self, records: Records) -> None:
        file, news = self._file, self._next(self._news(records))
        if not (news or self._behind):
            return
        with file.locked():
            if not (self._repeating and file.repeats(_lines(news))):
                if cut := file.was_cut():
                    self._start_over()
                before = self.version
                self._adopt(file.rest())
                if self._floor > self.version:
                    self._list_all_next()
                if cut or self._behind or self.version != before:
                    news = self._next(self._news(self._tracer.everything(self._written.digests) | records))
                self._repeating = self._behind = False
                file.append(_lines(news))
        self._adopt(news)

    def _flush(self) -> None:
        self._written.place = self._file.flush()


class SinkHistory(History):
    """An `atomic` sink's records are committed with the checkpoint, so a kill leaves none behind."""

    def __init__(self, sink: Sink, feed: Feed, *, atomic: bool) -> None:
        super().__init__(feed, sink.close)
        self._sink, self._atomic = sink, atomic

    def _open(self, state: Written | None) -> None:
        own, self._pending = self._written, list[Message]()
        self._sink.open(None)
        self._floor = own.ceiling
        if own.ceiling > own.version or own.place != self._sink.name:
            self._list_all_next()
        own.place, own.ceiling = self._sink.name, 0

    def follow(self, state: Checkpoint | None) -> None:
        super().follow(state)
        own = self._written
        theirs = own if state is None else Written.of(state.extras)
        if theirs.place == own.place and theirs.version:
            self._check_shared(theirs)
            # Rows learned with no history count as versions, so that later bins get a higher number.
            top = max(theirs.version, self._floor if state is None else theirs.ceiling)
            top += max(0, self._view.rows - theirs.rows)
            if theirs.version >= max(own.version, self._floor):
                # The job that learned these bins has written them here, and may be writing still.
                own.version, own.digests = theirs.version, dict(theirs.digests)
            self._floor = max(self._floor, top)
        elif self.dated is not None:
            self._floor = max(self._floor, os.stat(self.dated).st_mtime_ns // 10**6 - 1)
        writes = not self._frozen or self._news(
            Tracer(self._feed.reader.columns, self._view).everything(own.digests)
        )
        if writes and not self._atomic:
            self._reserve()
            self._note()

    def _check_shared(self, theirs: Written) -> None:
        """A frozen run's options must not make bins that the state's job has no number for."""
        if not self._frozen:
            return
        for name, mark in theirs.digests.items():
            if not self._feed.reader.roles.is_wanted(name) and mark not in (b"", digest(unbinned(name))):
                problem = f"{self._sink.name} is the history of a job that bins {shown(name)}"
                raise StreambinError(f"{problem}, and this run does not: give it another {option('history')}")

    def _reserve(self) -> None:
        self._written.ceiling = max(self.version, self._floor) + RESERVE

    def _publish(self, records: Records) -> None:
        if not (news := self._news(records)):
            return
        if self._floor > self.version:
            self._list_all_next()
            news = self._news(self._tracer.everything(self._written.digests) | records)
        numbered = self._next(news)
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
