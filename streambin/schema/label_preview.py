"""Holding a source's labels against the model before any row is binned, so a refusal leaves no output."""

import collections
import itertools
from collections.abc import Iterable
from typing import Any

from streambin.core import misspellings, target_checks
from streambin.core.limits import MAX_CLASSES
from streambin.schema.labels import Labels, meant
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.preview import LOOK_AHEAD_ROWS, Preview
from streambin.schema.roles import Roles

_STEP = 1000  # rows between two judgements


class LabelPreview:
    """Collects the classes that a model would have after a source's rows, and reads only as far as needed."""

    def __init__(self, roles: Roles, missing: Missing, labels: Labels) -> None:
        self._view, self._target, self._predicts = roles.view, roles.target, roles.predicts
        self._missing, self._labels = missing, labels
        self._needs_classes = roles.needs_classes
        self._read_as_missing: str | None = None
        self._classes = dict.fromkeys(roles.view.classes)
        self._rows = 0
        self._counts = collections.Counter({meant(one, ()): n for one, n in labels.rows_by_class().items()})

    def check(self, preview: Preview) -> None:
        """Raise TargetError if the labels do not fit the model."""
        self._add(preview.sample)
        self._check_classes(preview)
        rest = iter(() if preview.complete else preview.later)
        while self._is_in_doubt() and (messages := list(itertools.islice(rest, _STEP))):
            self._add(messages)
            self._check_classes(preview)
        if preview.finished:
            self._find_strays()
            if self._may_lack_a_class():
                target_checks.check_missing_class(self._classes, str(self._read_as_missing))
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
                if not self._labels.is_in(value):
                    if value.strip().casefold() not in self._missing.surely:
                        self._read_as_missing = value.strip()
                    continue
                if message.cells and value not in self._classes:
                    value = meant(value, ())
                value = self._labels.first_spelling(value)
            if len(self._classes) <= MAX_CLASSES or self._is_event(value):
                self._classes[value] = None
                self._counts[meant(value, ())] += 1

    def _find_strays(self) -> None:
        """If the model has room for only two classes, keep it for the commonest labels."""
        settings = self._view.settings
        if settings.binary is None or len(self._view.classes) >= 2 or len(self._counts) <= 2:
            return
        target_checks.check_third_class(settings, self._counts)
        two = dict(self._counts.most_common(2))
        target_checks.check_classes(settings, two)
        least = min(two.values())
        self._labels.strays = {label for label, count in self._counts.items() if count < least}

    def _may_lack_a_class(self) -> bool:
        return self._needs_classes and len(self._classes) == 1 and self._read_as_missing is not None

    def _check_classes(self, preview: Preview) -> None:
        # How many rows a pipe has shown is a matter of timing, which must not decide.
        rows = self._view.rows + self._rows if preview.finished else 0
        target_checks.check_classes(self._view.settings, self._classes, rows)
        if self._predicts:
            target_checks.check_discrete(self._classes, rows)

    def _is_in_doubt(self) -> bool:
        """Tell whether more rows could change the verdict."""
        if self._lacks_event() or self._may_lack_a_class():
            return True
        settings = self._view.settings
        common = sum(count >= target_checks.STRAY_ROWS for count in self._counts.values())
        if settings.binary is not None and len(self._view.classes) < 2 and common < 2:
            unsettled = True  # A file may be sorted by its label, or have a rare class.
        elif len(self._classes) == 1:
            unsettled = self._needs_classes
        else:
            needs_classes = settings.supervised or self._predicts
            unsettled = needs_classes and len(self._classes) > target_checks.FEW_CLASSES // 2
        return unsettled and self._rows < LOOK_AHEAD_ROWS

    def _lacks_event(self) -> bool:
        return self._view.settings.event is not None and not any(map(self._is_event, self._classes))

    def _is_event(self, label: Any) -> bool:
        event = self._view.settings.event
        return bool(label == event or meant(str(event), [label]) == label)
