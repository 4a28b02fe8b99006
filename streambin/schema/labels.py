"""From a value of the target column to a class."""

import contextlib
import decimal
import re
import unicodedata
from collections.abc import Collection
from typing import Any

from streambin.core.limits import MAX_CLASSES
from streambin.core.notices import MANY_FRACTIONS
from streambin.core.values import WRITTEN, as_label, is_missing
from streambin.core.views import View
from streambin.errors import BadLabelError, RecordError, log, option
from streambin.schema import names, numerals
from streambin.schema.missing import Missing

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0+)?")
_CACHED = 4096
# The case of a letter or two often tells classes apart, as in "a" and "A", or the genotypes "Aa" and "AA".
_SHORTEST_WORD = 3
_SHORT_WORDS = {"no", "ok"}


class Labels:
    """Reads labels so that 1, 1.0 and the cell "1" are one class, and so are "yes", "Yes" and "YES"."""

    def __init__(self, missing: Missing, view: View, *, strict: bool, predicts: bool) -> None:
        """With `strict`, a label that the model's list of classes lacks is refused."""
        self._missing, self._view, self._strict, self._predicts = missing, view, strict, predicts
        self.declared = False
        """Whether the source lists the classes, so that a word such as NA is one of them."""
        self.strays: Collection[Any] = ()
        """For a model of two classes, the labels that are rarer in a file than two others."""
        self.unlearned: dict[Any, int] = {}
        """For such a model, how often each label came and is not among its counts. A checkpoint keeps it."""
        self.read_as_missing: str | None = None
        """A word such as NA that was taken for a missing label, though the user did not say so."""
        self._spellings: dict[str, str] = {}
        """How each word was first spelt, for labels that are read some time before one is learned."""
        self.start_afresh()

    def rows_by_class(self) -> dict[Any, int]:
        """Return how many rows each class has had, as far as its share of the weight tells."""
        weight, *weights = self._view.totals().tolist()
        rows_a_weight = self._view.rows / weight if weight else 0
        return {label: round(weights[place] * rows_a_weight) for label, place in self._view.classes.items()}

    def start_afresh(self) -> None:
        """Take up the model's list of classes, as it is now."""
        self._listed = frozenset(self._view.settings.classes or ()) if self._strict else frozenset()
        self._learned: set[Any] = set()
        """The labels that were found among the classes, which is quicker to ask than the model."""
        self._known: dict[bool, dict[str, Any]] = {False: {}, True: {}}
        """The label of each text that was read, in records with types and in cells."""

    @property
    def n_known(self) -> int:
        """How many texts have been read. When it changes, the answers of `known` may too."""
        return sum(map(len, self._known.values()))

    def known(self, value: Any, cells: bool) -> tuple[bool, Any]:
        """Return whether a value is known to be missing or one of the model's classes, and its label."""
        if isinstance(value, str) and value not in self._known[cells]:
            return False, None
        try:
            label = as_label(self.read(value, cells))
        except RecordError:
            return False, None
        if label is None or label in self._view.classes:
            return True, label
        return False, None

    def is_in(self, value: Any) -> bool:
        """Tell, without reading it, whether a value of the target is a label and not a missing one."""
        if not isinstance(value, str):
            return not is_missing(value)
        word = value.strip().casefold()
        is_spelt_missing = word in numerals.MISSING and not self.declared
        return value in self._view.classes or not (word in self._missing.surely or is_spelt_missing)

    def read(self, value: Any, cells: bool) -> Any:
        """Return a value's label, or raise BadLabelError. With `cells`, all values come as text."""
        label = value if type(value) is int and not self._listed else self._label_of(value, cells)
        if type(label) not in (int, bool, str) or label in self._learned:
            return label
        if label not in self._view.classes:
            return self._known_alike(label)
        self._learned.add(label)
        return label

    def _known_alike(self, label: Any) -> Any:
        """Return the class that is spelt as a new label is, so that one "1" among 1s makes no class."""
        classes = self._view.classes
        if isinstance(label, str):
            typed = _of_cell(label)
            if typed in classes:
                return next(one for one in classes if one == typed)
            return self.first_spelling(label)
        return next((text for text in (str(label), str(label).lower()) if text in classes), label)

    def first_spelling(self, label: Any) -> Any:
        """Return a word in the letter case of its class, or else in that of its first row."""
        classes, word = self._view.classes, _word(label)
        if word is None or label in classes:
            return label
        for known in classes:
            if _word(known) == word:
                return known
        if len(self._spellings) < MAX_CLASSES:
            self._spellings.setdefault(word, label)
        return self._spellings.get(word, label)

    def unlearned_spellings(self) -> list[str]:
        """Return the first spelling of each word that is not a class yet, as its labels may still wait."""
        return sorted(label for label in self._spellings.values() if label not in self._view.classes)

    def _label_of(self, value: Any, cells: bool) -> Any:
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
        if self._listed and isinstance(label, str | int | float) and label == label:  # NaN is missing.
            return label if label in self._listed else self._listed_alike(label)
        return label

    def _listed_alike(self, label: Any) -> Any:
        """Return the listed class that is spelt as `label` is: a user who lists 1 may mean the text "1"."""
        if (listed := meant(str(label), self._view.classes)) in self._listed:
            return listed
        classes = names.listed(self._view.classes)
        advice = f"if it should be, list them all in {option('classes')}"
        raise BadLabelError(f"the label {names.shown(label)} is not one of the classes {classes}: {advice}")

    def _read_text(self, typed: str, cells: bool) -> Any:
        classes = self._view.classes
        text = typed if typed in classes else _tidy(typed)
        if text in classes:
            return text
        if text.casefold() in self._missing.surely:
            return None
        if text.casefold() in numerals.MISSING and not self.declared:
            self.read_as_missing = text
            advice = f"if it is a class, list the classes in {option('classes')}"
            log.warning("the label %s is read as missing; %s", names.shown(text), advice)
            return None
        if cells and not isinstance(label := _of_cell(text), str):
            return label
        if cells and self._is_measurement(text):
            return None
        is_new_class = not self._listed and self._known_alike(text) == text
        if is_new_class and (alike := names.matches(text, classes)):
            both = f"{names.shown(alike[0])} and {names.shown(text)}"
            log.warning(
                "the labels %s count as two classes, since their letter case may have a meaning", both
            )
        return text

    def _is_measurement(self, text: str) -> bool:
        """Tell whether a new label is a number that a method which needs no labels can pass over."""
        settings = self._view.settings
        if settings.classes is not None or settings.supervised or (self._predicts and self._strict):
            return False
        return len(self._view.classes) >= MANY_FRACTIONS and numerals.is_number(text)


def meant(typed: Any, classes: Collection[Any]) -> Any:
    """Return the one of `classes` that a user means by `typed`, or else what it would be in a cell."""
    if not isinstance(typed, str) or typed in classes:
        return typed
    label = _of_cell(_tidy(typed))
    return next((known for known in classes if are_alike(known, label)), label)


def are_alike(one: Any, other: Any) -> bool:
    """Tell whether two labels differ at most in their type, or in the letter case of a word."""
    one, other = _of_cell(str(one)), _of_cell(str(other))
    return bool((_word(one) or one) == (_word(other) or other))


def like(typed: Any, example: Any) -> Any:
    """Give a class that the user `typed` the type of the source's labels, of which `example` is one."""
    if not isinstance(typed, str):
        return typed
    label = _tidy(typed) if isinstance(example, str) else _of_cell(_tidy(typed))
    if isinstance(label, str) and not isinstance(example, str) and numerals.is_number(label):
        with contextlib.suppress(ValueError):
            return float(label)
    return label


def _word(label: Any) -> str | None:
    """Return a label in lower case, or None if its letter case may have a meaning."""
    if not isinstance(label, str):
        return None
    word = label.casefold()
    is_word = sum(map(str.isalpha, word)) >= _SHORTEST_WORD or word in _SHORT_WORDS
    is_usual_case = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    return word if is_word and is_usual_case else None


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _of_cell(text: str) -> Any:
    """Return the whole number or the boolean that a cell spells, or else its text."""
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    return {"true": True, "false": False}.get(text.lower(), text)
