"""Holding a source's labels against the model before any row is binned, so a refusal leaves no output."""

import itertools
from collections.abc import Iterable
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.schema import labels, numerals
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.preview import LOOK_AHEAD_ROWS, Preview
from streambin.schema.roles import Roles

_STEP = 1000  # rows between two judgements


class LabelPreview:
    """Collects the classes that a model would have after a source's rows, and reads only as far as needed."""

    def __init__(self, roles: Roles, missing: Missing) -> None:
        self._view, self._target, self._predicts = roles.view, roles.target, roles.predicts
        self._missing = missing
        self._classes = dict.fromkeys(roles.view.classes)
        self._rows = 0

    def check(self, preview: Preview) -> None:
        """Raise TargetError if the labels do not fit the model."""
        self._add(preview.sample)
        self._check_classes(preview)
        rest = iter(() if preview.complete else preview.later)
        while self._is_in_doubt() and (messages := list(itertools.islice(rest, _STEP))):
            self._add(messages)
            self._check_classes(preview)
        if not self._lacks_event():
            return
        event = self._view.settings.event
        # A source that is still growing may yet bring the event, unless a class looks like a respelling.
        if preview.finished or misspellings.respelt([event], self._classes):
            target_checks.check_event(event, self._classes, more_to_come=True)

    def _add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._rows += 1
            value = message.record.get(self._target)
            if message.error is not None or not isinstance(value, str | int | float) or value != value:
                continue
            if isinstance(value, str):
                word = value.strip().casefold()
                if word in self._missing.surely or (word in numerals.MISSING and value not in self._classes):
                    continue
                if message.cells and value not in self._classes:
                    value = labels.meant(value, ())
            if len(self._classes) <= MAX_CLASSES or self._is_event(value):
                self._classes[value] = None

    def _check_classes(self, preview: Preview) -> None:
        # How many rows a pipe has shown is a matter of timing, which must not decide.
        rows = self._view.rows + self._rows if preview.finished else 0
        target_checks.check_classes(self._view.settings, self._classes, rows)
        if self._predicts:
            target_checks.check_discrete(self._classes, rows)

    def _is_in_doubt(self) -> bool:
        """Tell whether more rows could change the verdict."""
        if self._lacks_event():
            return True
        settings = self._view.settings
        if len(self._classes) == 1:  # A file may be sorted by its label.
            unsettled = settings.event is None and settings.binary is not None
        else:
            needs_classes = settings.supervised or self._predicts
            unsettled = needs_classes and len(self._classes) > target_checks.FEW_CLASSES // 2
        return unsettled and self._rows < LOOK_AHEAD_ROWS

    def _lacks_event(self) -> bool:
        return self._view.settings.event is not None and not any(map(self._is_event, self._classes))

    def _is_event(self, label: Any) -> bool:
        event = self._view.settings.event
        return bool(label == event or labels.meant(str(event), [label]) == label)
