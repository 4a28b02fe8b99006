"""Fitting a scorecard to a finite source, whose rows are read as a run reads them and then kept."""

import array
import contextlib
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streambin.connectors import sources
from streambin.connectors.protocols import Message, Sink, Source, Tabular
from streambin.core import target_checks
from streambin.core.limits import MIN_WEIGHT
from streambin.core.values import Name, as_label, as_number
from streambin.errors import ConflictError, RecordError, StreambinError, log, option
from streambin.estimators import card_fit, selection
from streambin.estimators.column_learning import Coded
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.estimators.rules import Rule
from streambin.estimators.whole_rows import WholeRows
from streambin.formats import codec
from streambin.job.job import Job
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Destination, Feed, Outcome
from streambin.reports.layout import plural
from streambin.schema import labels, names
from streambin.schema.batch import ColumnBatch, Distinct
from streambin.schema.kinds import NUMBER
from streambin.schema.options import FieldOptions
from streambin.schema.preview import Preview
from streambin.schema.rows import Row, RowRun

Progress = Callable[[int, float | None], object]


def fit(
    job: Job, source: Source, thresholds: selection.Thresholds, rejects: Sink | None, progress: Progress
) -> Checkpoint:
    """Return a state with the card of the source's rows, from which a run goes on after the last of them."""
    written: set[Any] = set()

    def set_aside(message: Message, error: RecordError) -> None:
        if rejects is None:
            raise RecordError(f"{sources.where(source, message)}: {error}")
        if (place := (message.source, message.origin)) not in written:  # Another pass may meet it again.
            written.add(place)
            rejects.write([codec.dead_letter(message, str(error), source.name)])

    feed, position = _read(job, source, [], set_aside, progress)
    if feed.retyped:
        # The rows before the change were read in another way, and their order must not matter.
        if not source.replays:
            raise StreambinError(
                f"{names.listed(feed.retyped)} turned between numbers and text, so the rows must be read"
                " twice, which a pipe does not allow: save it to a file"
            )
        kinds = [_fixing(name, feed.reader.columns.kind(name)) for name in dict.fromkeys(feed.retyped)]
        feed, position = _read(job, source, kinds, set_aside, progress)
        if feed.retyped:
            raise StreambinError(
                f"{names.listed(feed.retyped)} holds both numbers and text: pass {option('missing')} for"
                f" words that mean missing, or name it in {option('categorical')}"
            )
    if feed.rejected:
        log.warning("rejected %s", plural(feed.rejected, "row"))
    rows, roles, blank = feed.rows(), feed.roles, _blank(job)
    if blank.event is None:
        target_checks.check_default_event(rows.classes, "a scorecard")
    else:
        blank.event = labels.meant(str(blank.event), rows.classes)
    left_out = {name: selection.BY_NAME for name in feed.reader.names if roles.passes_by_name(name)}
    for name in filter(roles.is_feature, feed.reader.names):
        if name not in rows.columns:
            left_out[name] = selection.OTHER_VALUES
    card = card_fit.fit(blank, rows, thresholds, left_out)
    try:
        card.set_scale(**job.scale)
    except ValueError as error:
        raise StreambinError(str(error)) from None
    positions = {} if position is None else {source.name: position}
    return Checkpoint(card, feed.reader.state(), positions)


def _fixing(name: Name, kind: str) -> Rule:
    """Return a rule under which a reader keeps a column's kind, whatever the first rows hold."""
    return Rule(name, round_to="auto") if kind == NUMBER else Rule(name, categorical=True)


def _blank(job: Job, more: Sequence[Rule] = ()) -> Discretizer:
    try:
        return card_fit.blank_bins(**job.settings | {"rules": [*job.settings.get("rules", ()), *more]})
    except ValueError as error:
        raise ConflictError(str(error)) from None


def _read(
    job: Job,
    source: Source,
    kinds: Sequence[Rule],
    set_aside: Callable[[Message, RecordError], None],
    progress: Progress,
) -> tuple["_KeepingFeed", Any]:
    """Read the whole source, with the columns whose `kinds` are known. Return the position at its end."""
    options = dataclasses.replace(job.field_options, sets_aside=job.rejects is not None, lists_left_out=True)
    feed = _KeepingFeed(sources.options_for(source, options))
    if feed.options.target is None:
        raise StreambinError(f"{option('target')} is needed: it names the column that holds the outcome")
    # These bins only check the rows and tell the reader what they have met. They find no cut points.
    feed.open(_blank(job, kinds), for_classifier=True)
    with contextlib.closing(source):
        source.open(None)
        while (batch := sources.read(source, feed.reader, feed.survey_all)) is not None:
            for message, error in feed.process(batch, Destination(discards=True)).rejects:
                set_aside(message, error)
                feed.rejected += 1
            progress(len(feed.weights), source.share_read() if isinstance(source, Tabular) else None)
        feed.reader.check_at_end()
        return feed, source.position()


class _Numbers:
    def __init__(self) -> None:
        self.cells = array.array("d")

    def fill(self, rows: int) -> None:
        self.cells.extend([math.nan] * (rows - len(self.cells)))

    def add(self, value: Any) -> None:
        number = as_number(value)
        self.cells.append(math.nan if number is None else number)

    def extend(self, column: Any) -> None:
        self.cells.frombytes(column.tobytes())


class _Categories:
    """Each row's place among the distinct values, of which the first is the missing one."""

    def __init__(self) -> None:
        self.cells = array.array("q")
        self._places: dict[tuple[type, Any], int] = {(type(None), None): 0}  # by type, as True equals 1

    def fill(self, rows: int) -> None:
        self.cells.extend([0] * (rows - len(self.cells)))

    def add(self, value: Any) -> None:
        self.cells.append(self._place(value))

    def extend(self, column: Distinct) -> None:
        places = np.array(list(map(self._place, column.values)), dtype=np.int64)
        self.cells.frombytes(places[column.places].tobytes())

    def _place(self, value: Any) -> int:
        return self._places.setdefault((type(value), value), len(self._places))

    def values(self) -> list[Any]:
        return [value for _, value in self._places]


class _KeepingFeed(Feed):
    """Keeps the rows that it takes, as columns. A feature that a record lacks is kept as a missing value."""

    def __init__(self, options: FieldOptions) -> None:
        super().__init__(options)
        self._columns: dict[Name, _Numbers | _Categories] = {}
        self._labels = _Categories()
        self.weights = array.array("d")
        self.rejected = 0
        self.retyped: list[Name] = []
        """The columns that turned from numbers to text, or back, and lost their earlier values."""

    def survey_all(self, preview: Preview) -> None:
        self.reader.survey(preview, every_field=True)
        view_of(self.discretizer).hush("event")  # The fit judges that, once it has all the labels.

    def take(self, message: Message, to: Destination) -> Row | None:
        row = super().take(message, to)
        assert row is not None  # Only a job with a key has late labels.
        if row.change is not None:
            for name in dict.fromkeys([*row.change.retyped, *row.change.stale]):
                if self._columns.pop(name, None) is not None:
                    self.retyped.append(name)
        for name, value in row.to_learn.items():
            if value is not None:
                self._column(name, view_of(self.discretizer).is_categorical(name, value)).add(value)
        self._labels.add(as_label(row.label))
        self.weights.append(row.weight)
        return row

    def _take_run(self, part: ColumnBatch, run: RowRun, outcome: Outcome) -> bool:
        if not super()._take_run(part, run, outcome):
            return False
        for name, column in run.features.items():
            if isinstance(column, Distinct) or not np.isnan(column).all():
                self._column(name, isinstance(column, Distinct)).extend(column)
        if isinstance(run.labels, Distinct):
            self._labels.extend(run.labels._replace(values=list(map(as_label, run.labels.values))))
        self.weights.frombytes((np.ones(len(part)) if run.weights is None else run.weights).tobytes())
        self._labels.fill(len(self.weights))
        return True

    def _column(self, name: Name, is_categorical: bool) -> Any:
        """Return a feature's column, filled up to the row that comes next."""
        if name not in self._columns:
            self._columns[name] = _Categories() if is_categorical else _Numbers()
        column = self._columns[name]
        if len(column.cells) < len(self.weights):
            column.fill(len(self.weights))
        return column

    def rows(self) -> WholeRows:
        """Hand over the rows that have a label and a weight."""
        given, weights = np.asarray(self._labels.cells), np.asarray(self.weights)
        if unlabelled := np.count_nonzero(given == 0):
            log.warning("passing over %s with no label", plural(int(unlabelled), "row"))
        used = (given > 0) & (weights >= MIN_WEIGHT)
        if not used.any():
            raise StreambinError(f"there is no row with a label in {names.shown(self.roles.target)} to fit")
        met = self._labels.values()
        classes = card_fit.two_classes(met[place] for place in np.unique(given[used]).tolist())
        places = np.array([label == classes[1] for label in met], dtype=np.intp)[given[used]]

        columns: dict[Name, Any] = {}
        view = view_of(self.discretizer)
        for name in list(view.numeric):
            self._column(name, view.is_categorical(name))
            column = self._columns.pop(name)
            cells = np.asarray(column.cells)[used]
            columns[name] = (
                Coded.of(name, column.values(), cells) if isinstance(column, _Categories) else cells
            )
        return WholeRows(columns, classes, places, weights[used])
