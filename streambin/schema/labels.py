"""From a value of the target column to a class."""

import contextlib
import decimal
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from streambin.core.notices import MANY_FRACTIONS
from streambin.core.values import WRITTEN, as_label
from streambin.errors import RecordError, StreambinError, log, option
from streambin.estimators.classifiers import AnyModel, bins_of
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.schema import names, numerals
from streambin.schema.missing import Missing

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")
_CACHED = 4096


class Labels:
    """Reads labels so that 1, 1.0 and the cell "1" are one class, whichever format they came in."""

    def __init__(self, missing: Missing, model: Discretizer, *, strict: bool) -> None:
        """With `strict`, a label that the model's list of classes lacks is refused."""
        self._missing, self._model = missing, model
        self.declared = False
        """Whether the source lists the classes, so that a word such as NA is one of them."""
        self.needs_classes = False
        """Whether every label counts, even under a method that needs none."""
        self._known: dict[bool, dict[str, Any]] = {False: {}, True: {}}
        self._listed = frozenset(view_of(model).settings.classes or () if strict else ())

    def read(self, value: Any, cells: bool) -> Any:
        if type(value) is int:
            return self._checked(value)
        if not isinstance(value, str):
            value = as_label(value) if isinstance(value, (decimal.Decimal, *WRITTEN)) else value
            return self._checked(int(value) if isinstance(value, float) and value.is_integer() else value)
        known = self._known[cells]
        if value not in known:
            if len(known) > _CACHED:
                known.clear()
            known[value] = self._checked(self._read_text(value, cells))
        return known[value]

    def _checked(self, label: Any) -> Any:
        if self._listed and isinstance(label, str | int | float) and label == label:
            return label if label in self._listed else self._twin(label)
        return label

    def _twin(self, label: Any) -> Any:
        """Return the listed class that is written as `label` is, since a typed list has no types."""
        if (twin := meant(str(label), self._model.classes)) in self._listed:
            return twin
        classes = names.listed(self._model.classes)
        advice = f"if it should be, list them all in {option('classes')}"
        raise RecordError(f"the label {names.shown(label)} is not one of the classes {classes}: {advice}")

    def _read_text(self, typed: str, cells: bool) -> Any:
        classes = self._model.classes
        text = typed if typed in classes else _tidy(typed)
        if text in classes:
            return text
        if text.casefold() in self._missing.surely:
            return None
        if text.casefold() in numerals.MISSING and not self.declared:
            advice = f"if it is a class, list the classes in {option('classes')}"
            log.warning("the label %s is read as missing; %s", names.shown(text), advice)
            return None
        if cells and not isinstance(label := _of_cell(text), str):
            return label
        if cells and self._is_measurement(text):
            return None
        for other in () if self._listed else names.matches(text, classes)[:1]:
            log.warning("the labels %s and %s count as two classes", names.shown(other), names.shown(text))
        return text

    def _is_measurement(self, text: str) -> bool:
        """Tell whether a new label is a number that a method which needs no labels can pass over."""
        settings = view_of(self._model).settings
        free = settings.classes is None and not (settings.supervised or self.needs_classes)
        return free and len(self._model.classes) >= MANY_FRACTIONS and numerals.is_number(text)


def meant(typed: Any, classes: Collection[Any]) -> Any:
    """Return the one of `classes` that a user means by `typed`, or else what it would be in a cell."""
    if not isinstance(typed, str) or typed in classes:
        return typed
    label = _of_cell(_tidy(typed))
    return next((known for known in classes if _of_cell(str(known)) == label), label)


def like(typed: Any, example: Any) -> Any:
    """Return `typed` as a label of a source whose labels have types, and are such as `example`."""
    if not isinstance(typed, str):
        return typed
    label = _tidy(typed) if isinstance(example, str) else _of_cell(_tidy(typed))
    if isinstance(label, str) and not isinstance(example, str) and numerals.is_number(label):
        with contextlib.suppress(ValueError):
            return float(label)
    return label


def restrict(whole: AnyModel, classes: Iterable[Any]) -> None:
    """Let the model have these classes and no other. One that no row has had simply goes."""
    wanted, model = list(dict.fromkeys(classes)), bins_of(whole)
    view = view_of(model)
    if set(wanted) == set(view.settings.classes or ()):
        return
    totals = view.totals()
    leaving = [label for label in model.classes if label not in wanted or not totals[1:].any()]
    if used := [label for label in leaving if totals[1 + view.classes[label]]]:
        advice = "list it too, or first drop it with streambin edit"
        problem = f"leaves out {names.listed(used)}, which the state has learned"
        raise StreambinError(f"{option('classes')} {problem}: {advice}")
    try:
        if leaving:
            whole.drop(classes=leaving)
        event = None if model.event is None else meant(str(model.event), wanted)
        model.mutate({"classes": wanted, "event": model.event if model.event in wanted else event})
    except ValueError as error:
        raise StreambinError(f"{option('classes')}: {error}") from None


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _of_cell(text: str) -> Any:
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    return text.lower() == "true" if text.lower() in ("true", "false") else text
