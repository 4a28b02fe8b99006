"""One batch's way through a job: from the reader, through the pipeline, to its outputs."""

import collections
import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from streambin.core import target_checks
from streambin.core.values import name_order
from streambin.errors import RecordError, StreambinError, option
from streambin.estimators.classifiers import bins_of
from streambin.estimators.discretizer import Discretizer, choose_features, view_of
from streambin.estimators.model import Model, needed_columns
from streambin.pipeline import classes, default_label
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.output import OutputFields
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.serving import Serving, ServingOptions
from streambin.pipeline.two_classes import TwoClasses
from streambin.pipeline.usual_messages import UsualMessages
from streambin.pipeline.waiting import Wait, Waiting
from streambin.schema import column_reader, labels, paths
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.message import Message
from streambin.schema.options import FieldOptions
from streambin.schema.preview import PREDICTION, PROBABILITY, VERSION, Heading, Preview
from streambin.schema.reader import Reader
from streambin.schema.roles import Roles
from streambin.schema.rows import LateLabel, Row, RowRun


class Versions(Protocol):
    """What keeps the history of the bins, or knows the version of a published model."""

    asked_by: str
    """The option that adds the version to the outputs."""

    def version_of(self, x: Mapping[Any, Any]) -> int:
        """Return the version of the bins that a row's features have just been given."""

    def dropped(self) -> None:
        """Take note that the model has lost a feature."""


@runtime_checkable
class Screen(Protocol):
    """A sink that cannot take every output. It refuses one before the row is learned."""

    def doubts(self, message: Message) -> bool:
        """Tell cheaply, from an input, whether its output needs checking."""

    def check(self, output: Message) -> None:
        """Raise RecordError if the output cannot be written."""


class Destination(NamedTuple):
    """What a feed must know of where a batch's outputs go."""

    is_table: bool = False
    """Whether it has fixed columns, and so a column for each path of a nested record."""
    is_text: bool = False
    """Whether it is a table of text."""
    screen: Screen | None = None
    keeps_unread: bool = False
    """Whether it finds for itself the values that are left unread."""
    discards: bool = False
    """Whether there is none, so that no output need be made."""


@dataclasses.dataclass
class Outcome:
    """What became of a batch."""

    outputs: list[list[Message] | BinnedColumns] = dataclasses.field(default_factory=list)
    """In the order of their rows."""
    rejects: list[tuple[Message, RecordError]] = dataclasses.field(default_factory=list)
    """Unless bad records are set aside, there is at most one, and nothing after it was looked at."""
    labels: int = 0
    """How many messages were late labels, which have no output."""

    @property
    def rows(self) -> int:
        return sum(map(len, self.outputs))


class Feed:
    """Joins a job's `Reader` to its `Pipeline`. It knows nothing of sources, sinks or commits.

    The two take turns, row by row, since how a value is read can depend on what the model has learned from
    the row before. Where the reader can show that it does not, many rows go at once, as columns.

    A feed lasts for a whole run. `open` gives it a model, and is called again to go back to a checkpoint.
    `classes` are the only labels, as the user typed them, and `wait` is how long a row waits for its own.
    If that does not come, the row gets the label `unlabelled`. Without `serving`, no output has a score.
    """

    reader: Reader
    pipeline: Pipeline

    def __init__(
        self,
        options: FieldOptions,
        classes: Iterable[Any] | None = None,
        wait: Wait | None = None,
        unlabelled: Any = None,
        serving: ServingOptions | None = None,
    ) -> None:
        self.options, self._wait, self._unlabelled = options, wait, unlabelled
        self._serving_options = serving
        self._classes = None if classes is None or options.frozen else list(classes)
        self._warned: set[Any] = set()  # outlives each reader, so that nothing is said twice
        self.history: Versions | None = None
        """Gives each output the version of its bins. It must be set before `open`."""
        self.recent: collections.deque[dict[Any, Any]] | None = None
        """Collects the features of the last rows, for whoever watches the run."""
        self.watch: Callable[[dict[Any, Any]], None] | None = None
        """Is given each row as the model takes it, for whoever watches the groups."""
        self._is_open = False

    @property
    def roles(self) -> Roles:
        return self.reader.roles

    @property
    def discretizer(self) -> Discretizer:
        return self.pipeline.discretizer

    @property
    def added_types(self) -> Mapping[str, type | None]:
        """The type of each field of a prediction. A label has None."""
        return self._output.types

    def twin(self) -> "Feed":
        """Return a feed with the same options, on which a model can be tried."""
        twin = Feed(self.options, self._classes, self._wait, self._unlabelled, self._serving_options)
        twin.history = self.history
        return twin

    def open(
        self,
        model: Model,
        saved: dict[str, Any] | None = None,
        kept: Checkpoint | None = None,
        *,
        needed: Mapping[Any, float] | None = None,
        for_classifier: bool = False,
    ) -> None:
        """Start on a model, with what its reader `saved`. The waiting rows and scores are those of `kept`.

        A source must have the `needed` columns, which by default are those that the model predicts from.
        With `for_classifier`, text is read as a classifier needs it even if the model is only bins.
        """
        bins, kept = bins_of(model), kept or Checkpoint(model)
        view, predicts = view_of(bins), model is not bins
        view.hush("absent", "text", "unlearned", "keyless", "groups")  # A job says these in its own way.
        if self.options.endless:
            view.hush("event")  # `FirstLabels` stops the run once it is overdue.
        reads_text = predicts or for_classifier
        roles = Roles(self.options, view, saved, predicts=reads_text, passes_ids=True, warned=self._warned)
        if self._classes is not None:
            _require_target(roles, "classes")
            classes.restrict(model, [labels.meant(label, bins.classes) for label in self._classes])
        if not roles.frozen:
            target_checks.check_classes(view.settings, bins.classes)
        waiting = self._waiting_rows(roles, kept)
        _admit_chosen(bins, roles, waiting)
        if waiting is not None:
            waiting.unlabelled = default_label.chosen(self._unlabelled, waiting.unlabelled, bins)
        if predicts and not roles.frozen:
            _require_target(roles, "model")
        self.pipeline = Pipeline(model, waiting, kept.scores, frozen=roles.frozen)
        kept.scores = self.pipeline.scores
        reader = Reader(roles, saved, waiting, needed_columns(model) if needed is None else needed)
        if self._is_open:
            reader.follow(self.reader)
        self.reader, self._is_open = reader, True
        if saved is not None:
            self.reader.unbinned_notes.note_left_out(saved)
        versioned_by = None if self.history is None else self.history.asked_by
        self._serving = serving = self._serving_for(model)
        self._output = OutputFields(
            self.reader, predicts=predicts, versioned_by=versioned_by, serving=serving
        )
        self._first_labels = classes.FirstLabels(self.pipeline, self.reader, self._classes)
        self._two_classes = TwoClasses(
            self.pipeline, self.reader, serving.needs_two_classes if serving else None
        )
        self._must_check_target = not roles.frozen

    def _serving_for(self, model: Model) -> Serving | None:
        if self._serving_options is None:
            return None
        serving = Serving(self._serving_options, model, self.roles)
        return serving if serving.types else None

    def _waiting_rows(self, roles: Roles, kept: Checkpoint) -> Waiting | None:
        if roles.key is None:
            if self._wait is not None or self._unlabelled is not None:
                given = option("unlabelled" if self._wait is None else "wait")
                raise StreambinError(f"{given} needs {option('key')}, which a row and its label share")
            return None
        _require_target(roles, "key")
        waiting = kept.waiting or Waiting()
        wait = self._wait or waiting.wait
        if roles.time is None and not isinstance(wait, int):
            raise StreambinError(f"{option('wait')} is a length of time, so it needs {option('time')}")
        kept.waiting, waiting.wait = waiting, wait
        return waiting

    def survey(self, preview: Preview, *, every_field: bool = False) -> None:
        """Hold a source's first rows against the job, so that a refusal comes before any output."""
        self.reader.survey(preview, must_bin=True, every_field=every_field)
        view = self.roles.view
        if preview.finished and self.reader.learns_classes and view.settings.classes is None:
            view.hush("event")  # It was looked for to the end, so a late one is no surprise.
        if self._serving is not None and self.reader.learns_classes and view.settings.classes is None:
            self._serving.check_labels(self.reader.first_labels(preview))
        self._output.check_header()

    def finish(self) -> None:
        """Give the notes that a short run has not come to."""
        self.reader.finish()
        if (waiting := self.pipeline.waiting) is not None:
            self.pipeline.note_one_class(waiting.counts.never + waiting.n_rows)

    def heading(self) -> Heading | None:
        """Describe the columns of the output, if the source has shown its own."""
        return self._output.heading()

    def process(self, batch: Sequence[Message], to: Destination) -> Outcome:
        """Bin, predict and learn each record in turn. The messages become the outputs."""
        outcome = Outcome()
        if not isinstance(batch, ColumnBatch):
            self._take_messages(batch, to, outcome)
            return outcome
        parts: Iterable[tuple[ColumnBatch, RowRun | None]] = [(batch, None)]
        if self._takes_columns(batch, to):
            parts = column_reader.runs(self.reader, batch)
        for part, run in parts:
            if run is not None and not self._first_labels.is_on and self._take_run(part, run, outcome):
                continue
            # What could not go as columns goes row by row.
            before, unread = len(outcome.rejects), self._unread(part, to)
            self._take_messages(part.messages(unread), to, outcome)
            if unread:
                _fill_in_unread(outcome.rejects, before, part)
            if outcome.rejects and not self.options.sets_aside:
                break
        return outcome

    def _takes_columns(self, batch: ColumnBatch, to: Destination) -> bool:
        """Tell whether the job does nothing for a row but to replace its values by bins, or to add those."""
        output, pipeline = self._output, self.pipeline
        if not pipeline.is_plain or pipeline.steps is not None or self.history or to.screen is not None:
            return False
        if output.is_onehot or self.reader.nested or self.watch is not None:
            return False
        # Outside a table, each record has its own order of bins. Outside text, kept cells become numbers.
        return to.discards or not output.keeps_values or to.is_text or (to.is_table and not batch.cells)

    def _take_run(self, part: ColumnBatch, run: RowRun, outcome: Outcome) -> bool:
        """Bin and learn rows as columns. Return False, with nothing changed, if the model refuses one."""
        try:
            bins = self.pipeline.take_run(run)
        except RecordError:
            return False
        self.reader.accept_run(run)
        if self.recent is not None:
            self.recent.extend(run.last_rows(self.recent.maxlen or len(part)))
        outcome.outputs.append(BinnedColumns(part, bins))
        return True

    def _unread(self, batch: ColumnBatch, to: Destination) -> Collection[Any]:
        """Return the columns that need not be converted, since they only pass through."""
        reader = self.reader
        if not to.keeps_unread or to.screen is not None or reader.nested or reader.unbinned_notes.is_on:
            return ()
        roles, columns = self.roles, reader.columns
        read = {*roles.reserved, *columns.numeric, *columns.grouped}
        return [name for name in batch.opaque if name not in read]

    def _take_messages(self, messages: Iterable[Message], to: Destination, outcome: Outcome) -> None:
        outputs: list[Message] = []
        usual, rest = self._usual_messages(to), iter(messages)
        while (message := next(rest, None) if usual is None else usual.take(rest, outputs)) is not None:
            try:
                row = self.take(message, to)
            except RecordError as error:
                outcome.rejects.append((message, error))
                if self.options.sets_aside:
                    continue
                break
            if row is None:
                outcome.labels += 1
            else:
                outputs.append(message)
        outcome.labels += usual.labels if usual else 0
        if outputs:
            outcome.outputs.append(outputs)

    def _usual_messages(self, to: Destination) -> UsualMessages | None:
        """Return the short cut of a job with a key, if it does nothing for a row but to bin it in place."""
        pipeline, output = self.pipeline, self._output
        if pipeline.waiting is None or pipeline.frozen or not self.reader.reads_plainly:
            return None
        if output.may_clash or output.keeps_values or to.discards:
            return None
        if self._must_check_target or self._first_labels.is_on or self._two_classes.is_on:
            return None
        return UsualMessages(self.reader, pipeline, to.screen, self.recent)

    def take(self, message: Message, to: Destination) -> Row | None:
        """Bin, predict and learn one record, and turn `message` into its output, in place.

        Return the row that was read, or None for a late label. A RecordError leaves the model as it was.
        """
        reader, pipeline, output = self.reader, self.pipeline, self._output
        row = reader.read(message)
        if isinstance(row, LateLabel):
            label = self._first_labels.see(row.label, message) if self._first_labels.is_on else row.label
            if self._two_classes.is_on:
                self._two_classes.see(label)
            pipeline.take_label(row.key, label)
            return None

        # First the checks, which change nothing.
        if self._must_check_target:
            self.roles.check_target(message.record)
            self._must_check_target = False
        if output.may_clash:
            output.check_record(message, row)
        if to.screen is not None and to.screen.doubts(message):
            to.screen.check(self._rehearse(message, row, to))
        if self._first_labels.is_on:
            row.label = self._first_labels.see(row.label, message)
        if self._two_classes.is_on:
            self._two_classes.see(row.label)

        fields = {} if to.discards else pipeline.bin(row)
        if output.keeps_values and not to.discards:
            fields = output.beside_values(message, row, fields, to.is_text)
        if self.history is not None:
            fields[VERSION] = self.history.version_of(row.to_bin)
        served = None if self._serving is None or to.discards else self._serving.of_points(row.to_learn)
        change = row.change
        # A column that has changed its kind must not be learned from the rows that waited with the old one.
        if change is not None and change.retyped and pipeline.waiting is not None:
            pipeline.waiting.forget(change.retyped)
        guess = pipeline.take_row(row.to_learn, row.label, row.key, row.weight)

        # The row is learned, so nothing from here on may refuse it.
        if guess is not None and not to.discards:
            if served is not None:
                fields |= {PREDICTION: None, PROBABILITY: None} | served  # This gives the fields their order.
            fields |= output.prediction(guess, served)
        if change is not None and change.stale and not pipeline.frozen:
            pipeline.forget(change.stale)
            if self.history is not None:
                self.history.dropped()
        reader.accept(row, message)
        if self.recent is not None:
            self.recent.append(row.to_learn)
            if self.watch is not None:
                self.watch(row.to_learn)
        if to.discards:
            return row
        output.fill(message, row, fields)
        if message.shape is not None and not to.is_table:
            paths.restore(message)
        return row

    def _rehearse(self, message: Message, row: Row, to: Destination) -> Message:
        """Return a row's output without its version and prediction, for a sink to check. Change nothing."""
        fields = self.pipeline.bin(row)
        if self._output.keeps_values:
            fields = self._output.beside_values(message, row, fields, to.is_text)
        output = dataclasses.replace(message, record=dict(message.record))
        self._output.fill(output, row, fields | dict.fromkeys(self._output.added))
        return output if to.is_table else paths.restore(output)


def _require_target(roles: Roles, argument: str) -> None:
    if roles.target is None:
        raise StreambinError(f"{option(argument)} needs {option('target')}")


def _admit_chosen(bins: Discretizer, roles: Roles, waiting: Waiting | None) -> None:
    """Let the model take the features that the job has chosen, and keep all else that it has learned.

    It is the reader that leaves the others out, so a later run can bin them again.
    """
    view = roles.view
    if view.settings.features is not None:
        awaited = view.settings.features.intersection(waiting.names() if waiting else ())
        features = {*roles.chosen, *view.numeric, *awaited}
        if features != view.settings.features:
            try:
                choose_features(bins, sorted(features, key=name_order))
            except ValueError as error:
                raise StreambinError(f"{option('features')}: {error}") from None
    elif not roles.predicts and (taken_for_text := roles.chosen.intersection(view.text)):
        bins.drop(taken_for_text)  # Bins alone know nothing of text but its name.


def _fill_in_unread(rejects: list[tuple[Message, RecordError]], start: int, batch: ColumnBatch) -> None:
    """A dead letter needs the values that were left unread, so make the rejects from `start` on again."""
    if len(rejects) > start:
        whole = {message.origin: message for message in batch}
        rejects[start:] = [(whole[message.origin], error) for message, error in rejects[start:]]
