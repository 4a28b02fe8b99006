"""The rows of a finite source, read as a stored model reads them. Nothing is learned and no place is kept."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from streambin.connectors import sources
from streambin.connectors.protocols import Message, Sink, Source, Tabular
from streambin.core import target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.core.values import as_label
from streambin.errors import RecordError, StreambinError
from streambin.estimators.classifiers import needed_columns
from streambin.estimators.discretizer import view_of
from streambin.formats import codec
from streambin.formats.layout import Reading
from streambin.pipeline.checkpoint import Checkpoint
from streambin.schema.fields import Fields

Batch = tuple[list[dict[Any, Any]], list[Any]]
"""Each row's features, and each row's label or None. A feature that a record lacks is absent."""


class Rows:
    """Yields batches, from the first row each time it is iterated.

    `given` are arguments of `Fields`, which add to those that the state remembers. A bad row raises
    RecordError, unless there is an open sink for `rejects`. `progress` takes the rows and the share read.
    """

    def __init__(self, source: sources.SourceLike, state: Checkpoint, reading: Reading, **given: Any) -> None:
        if isinstance(source, str) and "://" in source:  # not repeated, since it may hold a password
            raise StreambinError("a queue has no end: save some of its messages to a file, and name that")
        self._state, self._given = state, given
        self.fields = Fields(frozen=True, **given)
        self.source: Source = sources.local(source, self.fields, reading)
        self._given |= {"target": self.fields.target, "ignore": self.fields.roles.ignore}
        self.rejects: Sink | None = None
        self.needed: dict[Any, float] = needed_columns(state.model)
        """The learned columns that the source must have."""
        self.progress: Callable[[int, float | None], object] = lambda rows, share: None
        self.count = self.rejected = self.labelled = 0
        """The good rows of the last pass, its bad ones, and the good ones that had a label."""
        self.classes: dict[Any, None] = {}
        """The labels of the last pass, for a model that has classes."""

    def __iter__(self) -> Iterator[Batch]:
        source = self.source
        self.fields = fields = Fields(frozen=True, **self._given)
        fields.reads_target = True
        fields.open(self._state.model, self._state.fields)
        fields.needed = self.needed
        fields.added.clear()  # nothing is written, so no column can clash
        self.count = self.rejected = self.labelled = 0
        self.classes = {}
        with contextlib.closing(source):
            source.open(None)
            while (messages := sources.read(source, fields)) is not None:
                rows = [row for message in messages if (row := self._split(message)) is not None]
                self.count += len(rows)
                self.labelled += sum(y is not None for _, y in rows)
                self._note_classes(y for _, y in rows)
                if rows:
                    yield [x for x, _ in rows], [y for _, y in rows]
                self.progress(self.count, source.share_read() if isinstance(source, Tabular) else None)
        view = view_of(self._state.discretizer)
        event = view.event if view.settings.event is None else view.settings.event
        target_checks.check_event(event, self.classes, more_to_come=True)
        self.rejects = self.rejects and _Nowhere()  # another pass meets the same bad rows

    def _note_classes(self, labels: Iterable[Any]) -> None:
        view = view_of(self._state.discretizer)
        if view.settings.numeric_target or not view.classes:
            return
        if len(self.classes) <= MAX_CLASSES:
            self.classes |= dict.fromkeys(label for label in map(as_label, labels) if label is not None)
        if view.settings.supervised or self.fields.learner.predicts:
            target_checks.check_discrete([label for label in self.classes if label not in view.classes])

    def _split(self, message: Message) -> tuple[dict[Any, Any], Any] | None:
        try:
            message = self.fields.paths.flatten(message) if self.fields.nested else message
            if self.fields.teacher.label_key(message) is None:
                x, y = self.fields.split(message)
                return self.fields.teacher.with_text(message, x), y
        except RecordError as error:
            if self.rejects is None:
                raise RecordError(f"{sources.where(self.source, message)}: {error}") from None
            self.rejects.write([codec.dead_letter(message, str(error), self.source.name)])
            self.rejected += 1
        else:
            problem = "has late labels, which only a run joins to their rows: here they are passed over"
            self.fields.roles.warn(self.fields.target, problem, "late")
        return None


class _Nowhere(Sink):
    name = "nowhere"

    def write(self, messages: list[Message]) -> None:
        pass
