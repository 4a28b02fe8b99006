"""What a run does with a row or a label: predict, wait, score and learn. A journal's replay does the same."""

import dataclasses
import functools
import math
from typing import Any, Self

import msgpack

from streambin.core.limits import MAX_ROWS
from streambin.core.settings import whole
from streambin.core.values import as_label
from streambin.errors import RecordError, log, option
from streambin.estimators import classifiers
from streambin.estimators.classifier_base import predictor
from streambin.estimators.classifiers import AnyModel
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.pipeline.counts import LEAST_PROBABILITY, Scores
from streambin.pipeline.stand_ins import without_identifiers
from streambin.pipeline.waiting import Waiting, unpacked
from streambin.snapshots.packing import require

Guess = dict[Any, float]
_FEW_CLASSES = 8


class Pipeline:
    """A model, with the rows that wait if there is a key, and the scores if the model predicts.

    A call that raises RecordError changes nothing. A `frozen` one only predicts and scores.
    """

    def __init__(
        self,
        model: AnyModel,
        waiting: Waiting | None = None,
        scores: Scores | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        self.model, self.waiting, self.frozen = model, waiting, frozen
        self.discretizer = classifiers.bins_of(model)
        self.predicts = not isinstance(model, Discretizer)
        self.scores = scores or (Scores() if self.predicts else None)
        self._predict: Any = None if isinstance(model, Discretizer) else predictor(model, frozen=frozen)
        self._view = view_of(self.discretizer)
        self.time = self._view.settings.time
        self.steps: list[Any] | None = None
        """For a journal: each step's key, label and row, in one flat list to spare the garbage collector.

        A label has no row. A row is its features, or the data with which it waits, or for a frozen learner
        its guess and its time. Whatever changes the model in another way sets this to None.
        """
        self.quiet = False
        self._said: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Pipeline, frozen=self.frozen), (self.model, self.waiting, self.scores)

    @property
    def is_plain(self) -> bool:
        """Whether rows go straight to a discretizer."""
        return self.waiting is None and self.scores is None

    def take(self, x: dict[Any, Any], y: Any, key: str | None) -> Guess | None:
        """Return each class's probability, if the model predicts. Then learn the row, or let it wait."""
        guess = self._predict(x) if self.predicts else None
        y, time = None if y is None else as_label(y), x.get(self.time, math.nan)
        data = self.enter({} if self.frozen else x, y, key, guess, time)
        if self.steps is not None:
            self.steps.extend((key, y, (guess, time) if self.frozen else data or x))
        return guess

    def enter(
        self, x: dict[Any, Any], y: Any, key: str | None, guess: Guess | None, time: float
    ) -> bytes | None:
        """Learn a row or let it wait. Return its data if that, with the shapes so far, gives it back."""
        waiting = self.waiting
        if waiting is None or key is None:
            self._learn(x, y, guess)
            if waiting is not None:
                waiting.counts.keyless += 1
                self._advance(waiting, time)
            return None
        place = data = None
        held = key in waiting.labels.entries
        if y is not None:
            self._learn(x, y, guess)
        elif not held or not self._learn_early(waiting, key, x, guess):
            place = waiting.place_of(x)
            data = waiting.encode(place, without_identifiers(self._view, x), guess and _brief(guess))

        if held:
            waiting.labels.remove(key)
            waiting.counts.held -= 1
            waiting.counts.twice += y is not None
            waiting.counts.unmatched += data is not None
        if key in waiting.rows.entries:
            waiting.counts.repeated += 1
            self._give_up(waiting, key)
        if key in waiting.done:
            del waiting.done[key]
        self._advance(waiting, time)
        if data is None:
            waiting.remember(key, True)
            return None
        known = place is None or place < len(waiting.shapes)
        waiting.add(key, x, place, data)
        if waiting.rows.is_crowded():
            problem = f"there is room for only {len(waiting.rows.entries) - 1:,} waiting rows"
            self.warn("crowded", f"{problem}, so the oldest are learned before {option('wait')} ends")
            self._expire(waiting)
        return data if known else None

    def label(self, key: str, y: Any) -> None:
        """Learn the row that has this key, or keep the label until it comes."""
        waiting, y = self.waiting, as_label(y)
        assert waiting is not None
        counts = waiting.counts
        if y is None:
            counts.unmatched += 1
        elif key in waiting.rows.entries:
            place, x, guess = waiting.read(key)
            self._learn(x, y, guess)
            waiting.remove(key, place, x)
            waiting.remember(key, True)
            counts.matched += 1
        elif key in waiting.labels.entries or waiting.done.get(key):
            counts.twice += 1
            self.warn("twice", f"the key {_shown(key)} has had its label, and only the first one counts")
        elif key in waiting.done:
            waiting.done[key] = True
            counts.late += 1
            problem = f"the label of the key {_shown(key)} came after its row had stopped waiting"
            self.warn("late", f"{problem}, and teaches nothing: a longer {option('wait')} would take it")
        else:
            waiting.labels.add(key, (waiting.seen, waiting.timer.now, msgpack.packb(y)))
            counts.held += 1
            self._expire(waiting)
        if self.steps is not None:
            self.steps.extend((key, y, None))

    def _learn(self, x: dict[Any, Any], y: Any, guess: Guess | None) -> None:
        # A row that came to a frozen run has kept no features.
        if not self.frozen and (x or self.waiting is None):
            self.model.learn_one(x, y)
        if guess and y is not None and self.scores is not None:
            self.scores.add(guess, y)

    def _learn_early(self, waiting: Waiting, key: str, x: dict[Any, Any], guess: Guess | None) -> bool:
        try:
            self._learn(x, unpacked(waiting.labels.entries[key][2]), guess)
        except RecordError as error:
            # It is too late to reject the label, and the row may be sound.
            self.warn("early", f"a label that came before its row is passed over: {error}")
            return False
        waiting.counts.matched += 1
        waiting.counts.early += 1
        return True

    def _advance(self, waiting: Waiting, time: float) -> None:
        """Count a row and its time, and end the waits that are over by then."""
        waiting.seen += 1
        if not isinstance(waiting.wait, int):
            timer = waiting.timer
            first = timer.tick(time, waiting.wait.total_seconds(), waiting.seen)
            if first is not None:
                waiting.rows.restamp(first, timer.now)
                waiting.labels.restamp(first, timer.now)
        self._expire(waiting)

    def _expire(self, waiting: Waiting) -> None:
        wait, rows, labels = waiting.wait, waiting.rows, waiting.labels
        if isinstance(wait, int):
            number, stamp = waiting.seen - wait, -math.inf
        else:
            number, stamp = -1, waiting.timer.now - wait.total_seconds()
        while (key := rows.overdue(number, stamp)) is not None:
            self._give_up(waiting, key)
        # A label that came after the nth row meets the row that is a whole wait later.
        while (key := labels.overdue(number, stamp)) is not None:
            labels.remove(key)
            waiting.counts.held -= 1
            waiting.counts.unmatched += 1
            self.warn(
                "unmatched", f"no row came for the label of the key {_shown(key)}, so it teaches nothing"
            )

    def _give_up(self, waiting: Waiting, key: str) -> None:
        place, x, _ = waiting.read(key)
        try:
            self._learn(x, None, None)
        except RecordError as error:
            self.warn("unlearned", f"a row that had waited for its label could not be learned: {error}")
        waiting.remove(key, place, x)
        waiting.remember(key, False)
        waiting.counts.never += 1

    def warn(self, topic: str, text: str) -> None:
        if not (self.quiet or topic in self._said):
            self._said.add(topic)
            log.warning("%s", text)

    def pack(self) -> dict[str, Any]:
        """Return what a checkpoint holds of this, besides the model."""
        packed = {} if self.waiting is None else {"waiting": self.waiting.pack()}
        return packed | ({} if self.scores is None else {"scores": dataclasses.asdict(self.scores)})

    @classmethod
    def unpack(cls, model: AnyModel, notes: dict[str, Any]) -> Self:
        """Rebuild from a checkpoint's untrusted notes, or raise ValueError, TypeError or KeyError."""
        if scores := Scores(**notes["scores"]) if "scores" in notes else None:
            whole("hits", scores.hits, 0, whole("count", scores.count, 0, MAX_ROWS))
            require(0 <= scores.loss < math.inf, "its scores are damaged")
        return cls(model, Waiting.unpack(notes["waiting"]) if "waiting" in notes else None, scores)


def _shown(key: str) -> str:
    return "(kept as a digest)" if key.startswith(" ") else repr(key)


def _brief(guess: Guess) -> Guess:
    """Leave out the classes that would score as impossible ones do."""
    if len(guess) <= _FEW_CLASSES:
        return guess
    return {label: p for label, p in guess.items() if p > LEAST_PROBABILITY}
