"""Fitting a scorecard to a finite source, whose rows are read as a run reads them and then kept."""

import array
import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streambin.connectors import sources
from streambin.connectors.protocols import Message, Sink, Source, Tabular
from streambin.core import target_checks
from streambin.core.limits import MIN_WEIGHT
from streambin.core.settings import Settings
from streambin.core.values import Name, as_label, as_number
from streambin.errors import ConflictError, RecordError, StreambinError, TargetError, log, option
from streambin.estimators import card_fit, selection
from streambin.estimators.column_learning import Coded
from streambin.estimators.discretizer import Discretizer, state_of, view_of
from streambin.estimators.rules import Rule
from streambin.estimators.whole_rows import WholeRows
from streambin.formats import codec
from streambin.job.job import Job
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.feed import Destination, Feed, Outcome
from streambin.reports.layout import plural
from streambin.schema import kinds, labels, names, numerals
from streambin.schema.batch import ColumnBatch, Distinct
from streambin.schema.categories import WORDS
from streambin.schema.kinds import NUMBER
from streambin.schema.options import FieldOptions
from streambin.schema.preview import Preview
from streambin.schema.rows import Row, RowRun

Progress = Callable[[int, float | None], object]


def fit(
    job: Job, source: Source, thresholds: selection.Thresholds, rejects: Sink | None, progress: Progress
) -> Checkpoint:
    """Return a state with the card of the source's rows, from which a run goes on after the last of them."""
    feed, position = _read(job, source, {}, progress)
    settled: dict[Name, str] = {}
    while source.replays and (found := _settled_kinds(source, feed)).keys() - settled.keys():
        settled |= found
        feed, position = _read(job, source, settled, progress)
    if feed.retyped and not source.replays:
        raise StreambinError(
            f"{names.listed(feed.retyped)} turned between numbers and text, so the rows must be read"
            " twice, which a pipe does not allow: save it to a file"
        )
    if feed.retyped:
        raise StreambinError(
            f"{names.listed(feed.retyped)} holds both numbers and text: pass {option('missing')} for"
            f" words that mean missing, or name it in {option('categorical')}"
        )
    if feed.rejects and rejects is None:
        message, error = feed.rejects[0]
        raise RecordError(f"{sources.where(source, message)}: {error}")
    if feed.rejects and rejects is not None:
        rejects.write([codec.dead_letter(one, str(error), source.name) for one, error in feed.rejects])
        log.warning("rejected %s", plural(len(feed.rejects), "row"))
    blank = _blank(job.settings)
    rows, roles = feed.rows(view_of(blank).settings), feed.roles
    if blank.event is not None:
        blank.event = labels.meant(str(blank.event), rows.classes)
    elif card_fit.event_among(rows.classes, None) is None:
        rarer = rows.classes[np.bincount(rows.places, rows.weights).argmin()]
        target_checks.check_default_event(rows.classes, "a scorecard", example=rarer)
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


def _blank(settings: Mapping[str, Any]) -> Discretizer:
    try:
        return card_fit.blank_bins(**{"rules": None, **settings})
    except ValueError as error:
        raise ConflictError(str(error)) from None


def _checker(job: Job, settled: Mapping[Name, str]) -> Discretizer:
    """Return bins that only check the rows and tell the reader what they have met. They find no cut points.

    They have no event, nor a trend that needs one, since the fit judges that once it has all the labels.
    """
    rules = []
    for rule in job.settings.get("rules", ()):
        is_directed = rule.trend in target_checks.DIRECTED_TRENDS
        undirected: dict[str, Any] = {**rule.given(), "trend": "auto"}
        rules.append(Rule(**undirected) if is_directed else rule)
    # Under these, a reader keeps a column's kind, whatever the first rows hold.
    for name, kind in settled.items():
        rules.append(Rule(name, round_to="auto") if kind == NUMBER else Rule(name, categorical=True))
    checker = _blank(job.settings | {"rules": rules, "event": None})
    state = state_of(checker)
    state.settings = dataclasses.replace(state.settings, for_fit=True)
    return checker


def _read(
    job: Job, source: Source, settled: Mapping[Name, str], progress: Progress
) -> tuple["_KeepingFeed", Any]:
    """Read the source, with the kinds of some columns `settled`. Return the position at its end.

    A job that cannot set a bad row aside reads no further than that.
    """
    options = dataclasses.replace(
        job.field_options, sets_aside=job.rejects is not None, lists_left_out=True, settles_kinds=True
    )
    feed = _KeepingFeed(sources.options_for(source, options))
    if feed.options.target is None:
        raise StreambinError(f"{option('target')} is needed: it names the column that holds the outcome")
    feed.open(_checker(job, settled), for_classifier=True)
    feed.reader.columns.categories.styles |= {name: WORDS for name, kind in settled.items() if kind != NUMBER}
    with contextlib.closing(source):
        source.open(None)
        while (batch := sources.read(source, feed.reader, feed.survey_all)) is not None:
            feed.rejects += feed.process(batch, Destination(discards=True)).rejects
            if feed.rejects and not options.sets_aside:
                return feed, None
            progress(len(feed.weights), source.share_read() if isinstance(source, Tabular) else None)
        feed.reader.check_at_end()
        return feed, source.position()


def _settled_kinds(source: Source, feed: "_KeepingFeed") -> dict[Name, str]:
    """Return the kinds that all the rows give to columns of numbers and text, unless the feed read them so.

    A reader goes by the first rows, whose order must not matter here.
    """
    columns, is_missing = feed.reader.columns, feed.reader.missing.value
    values: dict[Name, list[Any]] = {name: [] for name in feed.in_doubt()}
    if not values:
        return {}
    cells = False
    with contextlib.closing(source):
        source.open(None)
        while (batch := source.read()) is not None:
            for message in batch:
                cells |= message.cells
                for name, held in values.items():
                    if not is_missing(value := message.record.get(name)):
                        held.append(value)
    settled = {name: columns.kind(name) for name in feed.retyped}
    for name, held in values.items():
        if len({kinds.shape_of(value, cells) == NUMBER for value in held}) > 1:
            settled[name] = kinds.surveyed(held, cells, None, 0).kind
    is_same = all((kind == NUMBER) == (columns.kind(name) == NUMBER) for name, kind in settled.items())
    return {} if is_same and not feed.retyped else settled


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
        self.rejects: list[tuple[Message, RecordError]] = []
        self.retyped: list[Name] = []
        """The columns that turned from numbers to text, or back, and lost their earlier values."""

    def survey_all(self, preview: Preview) -> None:
        given = (message.record.get(self.options.target) for message in preview.sample)
        met = {label for label in given if isinstance(label, str | int | float) and label == label}
        if len(met) > target_checks.FEW_CLASSES:  # The reader's advice would be of flags that a fit lacks.
            raise TargetError(
                f"a fit needs two classes, but the first rows of {names.shown(self.options.target)}"
                f" hold {len(met):,} distinct values"
            )
        self.reader.survey(preview, every_field=True)
        view_of(self.discretizer).hush("event")  # The fit judges that, once it has all the labels.

    def in_doubt(self) -> list[Name]:
        """Return the features that may hold both numbers and text, and whose kind nobody has stated."""
        columns, found = self.reader.columns, []
        for name in filter(self.roles.is_feature, columns.tallies):
            if isinstance(column := self._columns.get(name), _Categories):
                may_mix = any(numerals.is_number(str(value)) for value in column.values())
            else:
                refused = ((one.record.get(name), one.cells) for one, _ in self.rejects)
                may_mix = any(
                    not self.reader.missing.value(value) and kinds.shape_of(value, cells) != NUMBER
                    for value, cells in refused
                )
            if (may_mix or name in self.retyped) and not columns.is_fixed(name):
                found.append(name)
        return found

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

    def rows(self, settings: Settings) -> WholeRows:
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
            if isinstance(column, _Numbers):
                columns[name] = cells
                continue
            values = column.values()
            if settings.of(name).categorical is not True:  # A number that came first would make it numeric.
                values = [str(value) if type(value) in (int, float) else value for value in values]
            columns[name] = Coded.of(name, values, cells)
        return WholeRows(columns, classes, places, weights[used])
