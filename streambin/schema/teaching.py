"""What a run makes of a record besides its bins: its key, its time, and the prediction for it."""

import math
from typing import Any

import msgpack

from streambin.core import times
from streambin.core.values import is_missing
from streambin.errors import RecordError, StreambinError, option
from streambin.estimators import classifiers
from streambin.estimators.classifiers import AnyModel
from streambin.estimators.discretizer import view_of
from streambin.pipeline.checkpoint import Checkpoint
from streambin.pipeline.counts import likeliest
from streambin.pipeline.pipeline import Pipeline
from streambin.pipeline.waiting import Wait, Waiting
from streambin.schema import added, names
from streambin.schema.columns import Change, Columns
from streambin.schema.keys import Keys
from streambin.schema.kinds import NUMBER
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles
from streambin.schema.targets import Targets


def learner_for(model: AnyModel, kept: Checkpoint, roles: Roles, wait: Wait | None) -> Pipeline:
    """Return a run's learner, whose waiting rows and scores are those of the checkpoint `kept`."""
    if roles.key is None and wait is not None:
        raise StreambinError(f"{option('wait')} needs {option('key')}, which a row and its label share")
    predicts = model is not classifiers.bins_of(model)
    if roles.target is None and (roles.key is not None or (predicts and not roles.frozen)):
        raise StreambinError(f"{option('model' if roles.key is None else 'key')} needs {option('target')}")
    if roles.key is not None:
        waiting = kept.waiting or Waiting()
        if roles.time is None and not isinstance(wait or waiting.wait, int):
            raise StreambinError(f"{option('wait')} is a length of time, so it needs {option('time')}")
        kept.waiting, waiting.wait = waiting, wait or waiting.wait
        if not roles.frozen:
            waiting.forget(
                [name for name in waiting.names() if name != roles.time and not roles.is_wanted(name)]
            )
    learner = Pipeline(model, None if roles.key is None else kept.waiting, kept.scores, frozen=roles.frozen)
    kept.scores = learner.scores
    return learner


class Teacher:
    """Hands rows and labels to a learner."""

    def __init__(
        self, learner: Pipeline, roles: Roles, columns: Columns, missing: Missing, targets: Targets
    ) -> None:
        self._targets = targets
        self.learner, self.keys = learner, Keys(roles, columns, missing, view_of(learner.discretizer))
        self._roles, self._columns, self._missing = roles, columns, missing
        self._view = view_of(learner.discretizer)
        self._measured = self._view.settings.numeric_target
        self._waiting = columns.waiting = learner.waiting
        by_time = self._waiting is not None and not isinstance(self._waiting.wait, int)
        self._needs_time = by_time or (self._view.settings.timed and not roles.frozen)
        self._reads_time = by_time or (learner.time is not None and not roles.frozen)
        self.is_plain = self._waiting is None and not (learner.predicts or self._reads_time)
        """Whether a row needs nothing but to be learned."""

    def label_key(self, message: Message) -> str | None:
        """Return the key of a message that is a label, and None for a row."""
        keys, record, target = self.keys, message.record, self._roles.target
        if self._waiting is None or message.error is not None or keys.feature_in(message) is not None:
            return None
        key, value = keys.read(record), record.get(target)
        labelled = value is not None and not (type(value) is str and not value.strip())
        if labelled and key is None:
            raise RecordError(
                f"it is a label with no features, and has no key {names.shown(self._roles.key)}"
            )
        return key if labelled or key in self._waiting.rows.entries or keys.is_bare(record) else None

    def take_label(self, message: Message) -> bool:
        """If the record is a label for another, take it and return True. A RecordError changes nothing."""
        if (key := self.label_key(message)) is None:
            return False
        value, targets = message.record.get(self._roles.target), self._targets
        if self._measured:
            y = self._columns.target(value, message.cells, Change(self._columns.notation, {}))
        else:
            y = targets.labels.read(value, message.cells)
            y = targets.typed(y, value, message.cells) if targets.untyped else y
        if type(y) not in (int, bool, str) and is_missing(y):
            self.keys.note_empty(message.record)
        if targets.judges:
            targets.judge(y)
        self.learner.label(key, y)
        return True

    def row(self, message: Message, x: dict[Any, Any], y: Any) -> dict[str, Any]:
        """Learn a row or let it wait, and return the fields that its output gains."""
        learner, waiting, key = self.learner, self._waiting, None
        if self._columns.textual:
            x = self.with_text(message, x)
        if self._reads_time:
            x = x | {learner.time: self.time_of(message)}
        if waiting is not None:
            key = self.keys.read(message.record)
            if key is None or key in waiting.rows.entries:
                self.keys.note_row(message, key, y is not None)
            if not learner.predicts and str in map(type, x.values()):
                # Bins take nothing from text that passes through, so the state keeps none.
                wish = self._columns.categories.wish
                x = x | {name: "" for name, value in x.items() if type(value) is str and not wish(name)}
        guess = learner.take(x, y, key)
        if guess is None:
            return {}
        if not guess:
            return {added.PREDICTION: None, added.PROBABILITY: None}
        best, event = likeliest(guess), self._view.settings.event
        return {added.PREDICTION: best, added.PROBABILITY: guess.get(best if event is None else event, 0.0)}

    def with_text(self, message: Message, x: dict[Any, Any]) -> dict[Any, Any]:
        """Return the row with its text columns as a classifier needs them: as categories, with their gaps."""
        if not self.learner.predicts:
            return x
        textual, categories, found = self._columns.textual, self._columns.categories, dict(x)
        for name, value in message.record.items():
            if name not in textual:
                continue
            if categories.is_missing(name, value, message.cells, declared=False):
                if name in self._view.text:  # or the bins would take it for a number
                    found[name] = None
            elif isinstance(value, str):
                found[name] = categories.of_word(name, value, message.cells)
        return found

    def retype(self, change: Change) -> None:
        """Take out of the waiting rows the columns that are changing between numbers and text."""
        if self._waiting is not None and change.tallies:
            known = self._columns.tallies
            kinds = {
                name: {one.kind, known[name].kind} for name, one in change.tallies.items() if name in known
            }
            self._waiting.forget([name for name, both in kinds.items() if len(both) > 1 and NUMBER in both])

    def time_of(self, message: Message) -> float:
        name = self._roles.time
        value: Any = message.record.get(name)
        if type(value) in (float, int) and abs(value) < times.MAX_SECONDS:
            return float(value)
        if isinstance(value, msgpack.Timestamp):
            return float(value.to_unix())
        if self._needs_time and name not in message.record:
            close = names.nearest(name, message.record)
            hint = "" if close is None else f"; did you mean {names.shown(close)}?"
            raise RecordError(f"the time {names.shown(name)} is not one of its fields{hint}")
        if self._missing.value(value):
            return math.nan
        commas = message.cells and self._columns.notation.mark == ","
        return times.seconds(value.replace(",", ".") if commas else value, name)
