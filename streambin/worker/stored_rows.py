"""The rows of a finite source, read as a stored model reads them. Nothing is learned and no place is kept."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from streambin.connectors import sources
from streambin.connectors.protocols import Message, Sink, Tabular
from streambin.core import misspellings, target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.core.values import as_label
from streambin.errors import RecordError, StreambinError, TargetError, option
from streambin.estimators.discretizer import view_of
from streambin.estimators.model import needed_columns
from streambin.formats import codec
from streambin.job.job import Job
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Feed
from streambin.reports import months
from streambin.schema import names
from streambin.schema.preview import Preview
from streambin.schema.rows import Row
from streambin.schema.time_column import TimeColumn

Batch = tuple[list[dict[Any, Any]], list[Any], list[float]]
"""Each row's features, its label or None, and its weight. A feature that a record lacks is absent."""


class StoredRows:
    """Yields the batches of a job's source, from the first row at each call of `weighted`.

    The job's options add to those that the `state` remembers. A bad row raises RecordError, unless there is
    an open sink for `rejects`. `progress` takes the rows and the share read.
    """

    def __init__(self, job: Job, state: Checkpoint) -> None:
        assert job.source is not None
        if isinstance(job.source, str) and "://" in job.source:  # not repeated, since it may hold a password
            raise StreambinError("a queue has no end: save some of its messages to a file, and name that")
        self._state, self._view = state, view_of(state.discretizer)
        self.source = sources.local(job.source, job.reading)
        options = dataclasses.replace(job.field_options, frozen=True, only_bins=False, features=())
        self.feed = Feed(sources.options_for(self.source, options))
        self.rejects: Sink | None = None
        self.needed: dict[Any, float] = needed_columns(state.model)
        """The learned columns that the source must have."""
        self.progress: Callable[[int, float | None], object] = lambda rows, share: None
        self.count = self.rejected = self.labelled = 0
        """The good rows of the last pass, its bad ones, and the good ones that had a label."""
        self.classes: dict[Any, None] = {}
        """The labels of the last pass, for a model that has classes."""
        self.time: Any = None
        """A column to read the `times` from, which are those of the batch that was last yielded."""
        self.times: list[float] = []
        self._times: list[float] = []
        self._is_first_pass = True

    def weighted(self) -> Iterator[Batch]:
        """Yield each batch with its rows' weights. A row that weighs nothing is left out."""
        source, feed, view = self.source, self.feed, self._view
        feed.open(self._state.model, self._state.fields, needed=self.needed)
        self.count = self.rejected = self.labelled = 0
        self.classes = {}
        if self.time is not None:
            self._read_times()
        reject = None if self.rejects is None else self._set_aside
        for batch in sources.each_record(source, feed.reader, self._read, survey=self._survey, reject=reject):
            rows = [row for row in batch if row is not None and row.weight]
            labels = [row.label for row in rows]
            self.count += len(rows)
            self.labelled += len(labels) - labels.count(None)
            self._note_classes(labels)
            self.times, self._times = self._times, []
            if rows:
                yield [row.to_learn for row in rows], labels, [row.weight for row in rows]
            self.progress(self.count, source.share_read() if isinstance(source, Tabular) else None)
        event = view.event if view.settings.event is None else view.settings.event
        if event in view.classes and event not in self.classes and len(self.classes) > 1:
            # The state's classes are settled, so no option helps.
            raise TargetError(
                f"no row has the event {names.shown(event)}: write the labels {names.listed(self.classes)} as"
                f" the state learned them, as {names.listed(view.classes)}"
                + misspellings.hint(event, self.classes)
            )
        target_checks.check_event(event, self.classes, more_to_come=True)
        self._is_first_pass = False

    def _read_times(self) -> None:
        """Have the reader take `time` for the time, whatever the model forgets by."""
        roles = self.feed.reader.roles
        if found := names.matches(self.time, [*self.needed, roles.target]):
            raise StreambinError(f"{option('time')} cannot be {found[0]!r}, a feature or the target")
        roles.time, self.feed.reader.reads_time = self.time, True

    def _survey(self, preview: Preview) -> None:
        reader = self.feed.reader
        if self.time is not None and self.feed.options.time_format is None:
            records = (message.record for message in preview.sample)
            first = (one[name] for one in records for name in names.matches(self.time, one))
            if form := months.form_of(value for value in first if not reader.missing.value(value)):
                reader.times = TimeColumn(form, None, reader.missing)
        reader.survey(preview)
        if self.time is not None and reader.names:
            names.find(option("time"), self.time, reader.names)

    def _read(self, message: Message) -> Row | None:
        reader = self.feed.reader
        if not reader.is_late_label(message):
            row = reader.read_unlearned(message)
            if self.time is not None and row.weight:
                self._times.append(reader.time_of(message))
            return row
        problem = "has late labels, which only a run joins to their rows: here they are passed over"
        reader.roles.warn(reader.roles.target, problem, "late")
        return None

    def _set_aside(self, message: Message, error: RecordError) -> None:
        self.rejected += 1
        if self.rejects is not None and self._is_first_pass:  # Another pass meets the same bad rows.
            self.rejects.write([codec.dead_letter(message, str(error), self.source.name)])

    def _note_classes(self, labels: list[Any]) -> None:
        view = self._view
        if view.settings.numeric_target or not view.classes:
            return
        if len(self.classes) <= MAX_CLASSES:
            self.classes |= dict.fromkeys(label for label in map(as_label, labels) if label is not None)
        if view.settings.supervised or self.feed.pipeline.predicts:
            target_checks.check_discrete([label for label in self.classes if label not in view.classes])
