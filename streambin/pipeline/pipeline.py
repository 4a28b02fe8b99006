"""What a job does with a row or a label: bin, predict, wait, score, learn, and journal."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, Self

import msgpack

from streambin.core import raw_values
from streambin.core.bin_labels import MISSING_ID
from streambin.core.learning import check_label
from streambin.core.limits import LEAST_PROBABILITY
from streambin.core.present import Present
from streambin.core.times import Seconds
from streambin.core.values import as_label
from streambin.errors import RecordError, log, option
from streambin.estimators import classifiers, column_steps
from streambin.estimators.discretizer import row_steps, state_of, view_of
from streambin.estimators.model import Model, predictor
from streambin.pipeline.counts import Scores
from streambin.pipeline.stand_ins import without_identifiers, without_text
from streambin.pipeline.waiting import Waiting, unpacked

if TYPE_CHECKING:  # Loading a snapshot replays its journal here, and should not have to import the reader.
    from streambin.schema.rows import Row, RowRun

Guess = dict[Any, float]
"""Each class's probability."""
_Packed = tuple[int | None, bytes | None]
"""The shape and the data with which a row is to wait. It has no data if it has been learned."""
NAN, INF = float("nan"), float("inf")
_RARE_ID = -2
"""The id of a categorical feature's bin for rare categories."""
_FEW_CLASSES = 8
_MANY_LABELS = 30
"""So many labels, all of one class and fewer than the rows with none, suggest that no other is reported."""


class Pipeline:
    """The only code by which a job uses its model.

    A row is binned and predicted with the model as it is, and only then learned, so no output has seen its
    own label. With a key, a row that has no label waits for one, and is learned when that comes or its wait
    ends. A run, `compare` and the replay of a journal all take their steps here, so a restart cannot differ
    from an unbroken run.

    If a row whose wait ends gets a label for that, the labels that do come are of the other classes, and come
    sooner. Learning them at once would make those classes seem more common than they are, and at first the
    only ones. So each row is then learned and scored at the end of its wait, whenever its label came.

    A call that raises RecordError changes nothing.

    Parameters
    ----------
    model
        A discretizer, or a classifier around one.
    waiting
        The rows and labels that wait for each other, if the job has a key.
    scores
        How good the predictions have been so far.
    frozen
        Only bin, predict and score.
    """

    def __init__(
        self,
        model: Model,
        waiting: Waiting | None = None,
        scores: Scores | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        self.model, self.waiting, self.scores, self.frozen = model, waiting, scores, frozen
        self.discretizer = classifiers.bins_of(model)
        self._predict = predictor(model, frozen=frozen)
        self.predicts = self._predict is not None
        if self.predicts and scores is None:
            self.scores = Scores()
        self.is_plain = waiting is None and self.scores is None
        """Whether rows go straight to a discretizer."""
        self.steps: list[Any] | None = None
        """For a journal: each step's key, label and row, in one flat list to spare the garbage collector.

        A label has no row. A row is its features, or the data with which it waits, or if frozen its guess
        and its time. If its weight is not 1, the key and the weight stand as a pair in the key's place.

        It is None if there is no journal, or a change was made that no step describes.
        """
        self.quiet = False
        """Whether to keep warnings back, as while a journal is replayed."""
        self._view = view_of(self.discretizer)
        self._state = state_of(self.discretizer)
        self._time_field = self._view.settings.time
        # `transform` is `bin` for the bare features of a row with no group and no rare category.
        self.transform, self._learn = row_steps(model)
        if self._view.settings.timed:
            self._learn = functools.partial(_learn_with_seconds, self._learn, self._time_field)
        if waiting is not None:
            waiting.share_names(self._state.names)
        self._said: set[str] = set()

    def bin(self, row: Row) -> dict[Any, Any]:
        """Return the row's features with their bins in place of their values.

        Those in `row.rare` get the bin of rare categories, or of missing values, without being looked up.
        """
        x = row.to_bin
        if row.rare:
            x = {name: value for name, value in x.items() if name not in row.rare}
        if row.group is None:
            bins = self.transform(x)
        else:
            bins = self.transform(x | row.group)
            for field in row.group:  # The output keeps them as they came.
                del bins[field]
        if not row.rare:
            return bins
        settings = self._view.settings
        for name in row.rare:
            ids = [one.id for one in self._view.bins(name)]
            code = self._view.codes(name)[ids.index(MISSING_ID if row.to_bin[name] is None else _RARE_ID)]
            if settings.output == "onehot":
                bins[code] = 1
            else:
                bins[raw_values.key(name) if settings.keep_raw else name] = code
        return bins

    def predict(self, x: dict[Any, Any]) -> Guess | None:
        """Return each class's probability: empty before the first label, and None without a classifier."""
        return None if self._predict is None else self._predict(x)

    def learn(self, x: dict[Any, Any], y: Any, guess: Guess | None = None, w: float = 1.0) -> None:
        """Learn a row at once, and score the `guess` that was made for it."""
        # A row that came to a frozen run has kept no features.
        if not self.frozen and (x or self.waiting is None):
            self._learn(x, y, w)
        if guess and y is not None and self.scores is not None:
            event = self._state.event
            self.scores.add(guess, y, w, list(self._state.classes)[event] if event >= 0 else None)

    def take_row(self, x: dict[Any, Any], y: Any, key: str | None, w: float = 1.0) -> Guess | None:
        """Return the prediction for a row. Then learn the row, or let it wait."""
        if self.is_plain:
            if not self.frozen and w:
                self._learn(x, y, w)
                if self.steps is not None:
                    self.steps.extend((None if w == 1 else (None, w), y, x))
            return None
        if not self.predicts and _has_text(x):
            x = without_text(self._view, x)
        guess = self.predict(x)
        if guess and not self._state.knows_two_classes():  # It would be sure of the only one.
            guess = {}
        y, time = None if y is None else as_label(y), x.get(self._time_field, NAN)
        data = self.enter({} if self.frozen else x, y, key, guess, time, w)
        if self.steps is not None:
            self.steps.extend((key if w == 1 else (key, w), y, (guess, time) if self.frozen else data or x))
        return guess

    def take_run(self, run: RowRun) -> dict[Any, Any]:
        """Do what `bin` and `take_row` do for each of many rows, and return the bins as columns.

        Only a pipeline that `is_plain` can, and only without a journal.
        """
        assert self.is_plain
        assert self.steps is None
        columns = run.features | run.group
        if self.frozen:
            bins = column_steps.bin_columns(self.discretizer, columns)
        else:
            bins = column_steps.bin_and_learn_columns(
                self.discretizer, columns, run.labels, run.times, run.weights
            )
        for name in run.identifiers:
            bins.pop(raw_values.key(name) if self._view.settings.keep_raw else name, None)
        return bins

    def take_label(self, key: str, y: Any) -> None:
        """Learn the row that has this key, or keep the label until it comes."""
        waiting, y = self.waiting, as_label(y)
        assert waiting is not None
        counts = waiting.counts
        if y is None:
            counts.unmatched += 1
        elif key in waiting.rows.entries:
            self._match(waiting, key, y)
        elif key in waiting.labels.entries or waiting.had_label(key):
            self._note_twice(waiting, key)
        elif key in waiting.done.entries:
            waiting.remember(key, True)
            counts.late += 1
            problem = f"the label of the key {_shown(key)} came after its row had stopped waiting"
            self._warn("late", f"{problem}, and teaches nothing: a longer {option('wait')} would take it")
        else:
            waiting.labels.add(key, waiting.seen, waiting.now, msgpack.packb(y))
            counts.held += 1
            self._expire(waiting)
        if self.steps is not None:
            self.steps.extend((key, y, None))

    def _match(self, waiting: Waiting, key: str, y: Any) -> None:
        """Give a waiting row its label."""
        place, x, guess, earlier, w = waiting.read(key)
        if earlier is not None:
            self._note_twice(waiting, key)
            return
        if waiting.unlabelled is None:
            self._learn_late(waiting, key, x, y, guess, w)
            waiting.remove(key, place, x)
            waiting.remember(key, True)
        else:
            waiting.rows.replace(key, waiting.encode(place, x, guess, self._label_to_keep(waiting, y), w))
            waiting.unlabelled.note(y)
            self._expire(waiting)
        waiting.counts.matched += 1

    def _note_twice(self, waiting: Waiting, key: str) -> None:
        waiting.counts.twice += 1
        self._warn("twice", f"the key {_shown(key)} has had its label, and only the first one counts")

    def _label_to_keep(self, waiting: Waiting, y: Any) -> Any:
        """Return a label that is to wait with its row. Raise RecordError now if the model would refuse it."""
        assert waiting.unlabelled is not None
        y = waiting.unlabelled.spelt_alike(y)
        if not self.frozen:
            check_label(self._state, y)
        return y

    def _learn_late(
        self, waiting: Waiting, key: str, x: dict[Any, Any], y: Any, guess: Any, w: float
    ) -> None:
        """Learn a row that has waited. It had its say on the present when it came, and has none now."""
        if not self._state.clock.timed:
            self.learn(x, y, guess, w)
            return
        self._state.clock.waited = max(waiting.waited(key), 0.0)
        try:
            self.learn(x, y, guess, w)
        finally:
            self._state.clock.waited = NAN

    def forget(self, features: Collection[Any]) -> None:
        """Have the model learn these features afresh."""
        self.model.drop(features=features)
        self.steps = None

    def enter(
        self, x: dict[Any, Any], y: Any, key: str | None, guess: Guess | None, time: float, w: float = 1.0
    ) -> bytes | None:
        """Learn a row that has been predicted, or let it wait. A journal's replay comes in here.

        Return the packed row, if it waits and its shape (see `Waiting`) was already known, so that a journal
        can store those bytes as they are. Otherwise return None.
        """
        waiting = self.waiting
        if waiting is None:
            self.learn(x, y, guess, w)
            return None
        present = self._present(waiting)
        if key is None:
            self.learn(x, y, guess, w)
            waiting.counts.keyless += 1
            self._advance(waiting, present, time, w > 0)
            return None

        # First all that can fail.
        place = data = None
        label_came_first = key in waiting.labels.entries
        if y is not None:
            place, data = self._learn_or_pack(waiting, x, y, guess, w)
        elif label_came_first:
            place, data = self._meet_early_label(waiting, key, x, guess, w)
        else:
            place, data = self._pack_row(waiting, x, None, guess, w)

        if y is None:
            waiting.asked += 1

        # Then whatever was kept under the same key makes way.
        if label_came_first:
            waiting.labels.remove(key)
            waiting.counts.held -= 1
            if y is not None:
                waiting.counts.twice += 1
        if key in waiting.rows.entries:
            waiting.counts.repeated += 1
            self._end_wait(waiting, key, False)
        if key in waiting.done.entries:
            waiting.done.remove(key)
        self._advance(waiting, present, time, data is None and w > 0)

        if data is None:
            waiting.remember(key, True)
            return None
        has_known_shape = place is None or place < len(waiting.shapes)
        waiting.add(key, x, place, data)
        if waiting.rows.is_crowded():
            problem = f"there is room for only {len(waiting.rows.entries) - 1:,} waiting rows"
            self._warn("crowded", f"{problem}, so the oldest are learned before {option('wait')} ends")
            self._expire(waiting)
        return data if has_known_shape else None

    def _pack_row(self, waiting: Waiting, x: dict[Any, Any], y: Any, guess: Any, w: float) -> _Packed:
        place = waiting.place_of(x)
        kept = without_identifiers(self._view, x) if _has_text(x) else x
        return place, waiting.encode(place, kept, guess and _brief(guess), y, w)

    def _learn_or_pack(self, waiting: Waiting, x: dict[Any, Any], y: Any, guess: Any, w: float) -> _Packed:
        """Learn a row whose label is known as it comes, unless it must wait all the same."""
        if waiting.unlabelled is None:
            self.learn(x, y, guess, w)
            return None, None
        packed = self._pack_row(waiting, x, self._label_to_keep(waiting, y), guess, w)
        waiting.unlabelled.note(y)
        return packed

    def _meet_early_label(
        self, waiting: Waiting, key: str, x: dict[Any, Any], guess: Any, w: float
    ) -> _Packed:
        try:
            packed = self._learn_or_pack(waiting, x, unpacked(waiting.labels.data(key)), guess, w)
        except RecordError as error:
            # It is too late to reject the label, and the row may be sound.
            packed = self._pack_row(waiting, x, None, guess, w)
            self._warn("early", f"a label that came before its row is passed over: {error}")
            waiting.counts.unmatched += 1
            return packed
        waiting.counts.matched += 1
        waiting.counts.early += 1
        return packed

    def _present(self, waiting: Waiting) -> Present | None:
        """Return the job's one present, if it needs one: the model's if that forgets by time."""
        clock = self._state.clock
        if clock.timed and not self.frozen:
            clock.present.tune(clock.span, waiting.seconds)
            return clock.present
        if isinstance(waiting.wait, int):
            return None
        waiting.present.tune(INF, waiting.seconds)
        return waiting.present

    def _advance(self, waiting: Waiting, present: Present | None, time: float, is_learned: bool) -> None:
        """Count a row and its time, and end the waits that are over by then."""
        waiting.seen += 1
        if present is not None:
            if present is waiting.present:
                present.see(time)
            elif not is_learned:  # or else the model has seen its time
                self._state.clock.see(time)
            waiting.now += present.step
            if present.confirmed:  # Those rows came after the gap, and so may the labels just before them.
                first = waiting.seen - present.confirmed + 1
                waiting.rows.restamp(first, waiting.now)
                waiting.labels.restamp(first - 1, waiting.now)
        self._expire(waiting)

    def _expire(self, waiting: Waiting) -> None:
        """Give up on the rows and labels that have waited too long, or for which there is no room."""
        wait, rows, labels = waiting.wait, waiting.rows, waiting.labels
        if isinstance(wait, int):
            number, stamp = waiting.seen - wait, -INF  # The wait is in rows, so no time is too old.
        else:
            number, stamp = -1, waiting.now - wait.total_seconds()
        while (key := rows.overdue(number, stamp)) is not None:
            self._end_wait(waiting, key, True)
        # A label that came after the nth row meets the row that is a whole wait later.
        while (key := labels.overdue(number, stamp)) is not None:
            labels.remove(key)
            waiting.counts.held -= 1
            waiting.counts.unmatched += 1
            problem = f"no row came for the label of the key {_shown(key)}"
            self._warn("unmatched", f"{problem}, so it teaches nothing")

    def _end_wait(self, waiting: Waiting, key: str, is_over: bool) -> None:
        """Learn a row that can wait no longer.

        Unless its wait `is_over`, another row has taken its key, and the lack of a label says nothing.
        """
        place, x, guess, y, w = waiting.read(key)
        has_label = y is not None
        if is_over and not has_label and waiting.unlabelled is not None:
            y = waiting.unlabelled.typed(self._state.classes)
        try:
            self._learn_late(waiting, key, x, y, guess, w)
        except RecordError as error:
            self._warn("unlearned", f"a row that had waited for its label could not be learned: {error}")
        waiting.remove(key, place, x)
        waiting.remember(key, has_label)
        if not has_label:
            waiting.counts.never += 1
        if y is None and is_over and "one class" not in self._said:
            self.note_one_class(waiting.counts.never)

    def note_one_class(self, unlabelled_rows: int) -> None:
        """Name the cure if only one class seems to be reported, given how many rows have had no label."""
        waiting = self.waiting
        if self.frozen or waiting is None or waiting.unlabelled is not None:
            return
        are_few = _MANY_LABELS <= waiting.counts.matched < unlabelled_rows
        if are_few and self._state.classes and not self._state.knows_two_classes():
            problem = "every label so far is of one class, and the rows that get none count for no class"
            self._warn("one class", f"{problem}: if they are of the other, name it in {option('unlabelled')}")

    def _warn(self, topic: str, text: str) -> None:
        if not (self.quiet or topic in self._said):
            self._said.add(topic)
            log.warning("%s", text)

    def pack(self) -> dict[str, Any]:
        """Return what a checkpoint holds of this, besides the model."""
        packed = {}
        if self.waiting is not None:
            packed["waiting"] = self.waiting.pack()
        if self.scores is not None:
            packed["scores"] = self.scores.pack()
        return packed

    @classmethod
    def unpack(cls, model: Model, notes: dict[str, Any]) -> Self:
        """Rebuild from a checkpoint's untrusted notes, or raise ValueError, TypeError or KeyError."""
        waiting = scores = None
        if "scores" in notes:
            scores = Scores.unpack(notes["scores"])
        if "waiting" in notes:
            waiting = Waiting.unpack(notes["waiting"])
        return cls(model, waiting, scores)


def _learn_with_seconds(learn: Callable[..., None], time: Any, x: dict[Any, Any], y: Any, w: float) -> None:
    """The reader has made seconds of a row's time, which the model must not take for a date's digits."""
    learn(x | {time: Seconds(x[time])} if time in x else x, y, w)


def _has_text(x: dict[Any, Any]) -> bool:
    for value in x.values():  # noqa: SIM110 (a generator is slow even when compiled)
        if type(value) is str:
            return True
    return False


def _shown(key: str) -> str:
    """`Keys.read` replaces a long or non-ASCII key by a space and its hash."""
    return "(kept as a digest)" if key.startswith(" ") else repr(key)


def _brief(guess: Guess) -> Guess:
    """Shorten a waiting row's guess among many classes. A class that is left out gets the same log loss."""
    if len(guess) <= _FEW_CLASSES:
        return guess
    return {label: p for label, p in guess.items() if p > LEAST_PROBABILITY}
