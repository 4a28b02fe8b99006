"""From a value of a categorical column to its category, and which columns hold none."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from streambin.core import text_forms
from streambin.core.identifiers import JUDGED_AT, hardly_repeat
from streambin.core.values import as_category, is_missing
from streambin.core.views import View
from streambin.schema import labels, numerals
from streambin.schema.missing import Missing
from streambin.schema.numerals import Notation

# The styles of a column, which say how its cells are read. A model takes "1" and 1 for one category either
# way, but names it, and compares it in SQL, by the type that it came with.
TYPED = "typed"  # A cell is the number or the boolean that it spells.
WORDS = "words"  # Every cell is text.
IDENTIFIERS = "identifiers"  # Text that names rows or gives dates. The output keeps it.
REPEATING = "repeating"  # Text that was seen to repeat, whatever a model makes of its first values.
# Other spellings, such as "none", are likely to be categories.
_MISSING = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"})
_STRAY_SHARE = 0.01
# So many values that all differ are identifiers, although a model would wait for more.
_ALL_DIFFERENT = 20
_FEW_CATEGORIES = 3
_BOOLEANS = {"true": True, "false": False}
_LONGEST_BOOLEAN = len("false")


class CategoryStyles:
    """Reads the values of categorical columns, each in the style that its first values settled."""

    def __init__(self, missing: Missing, view: View) -> None:
        self._missing, self._view = missing, view
        self.styles: dict[Any, str] = {}
        """A column keeps its style for good, so that its output keeps one type."""
        self._learned_texts: dict[Any, set[Any]] = {}

    def restore(self, saved: Iterable[Any]) -> None:
        """Take up a checkpoint's styles, and give one to each other column that the model has learned."""
        view, self.styles = self._view, dict(saved)
        for name in filter(view.is_categorical, view.numeric):
            known = [one.category for one in view.centroids(name) if one.category is not None]
            # What a model has learned in Python stays a category.
            self._learned_texts[name] = {value for value in known if isinstance(value, str)}
            if name not in self.styles and view.count(name):
                self.styles[name] = _style_of_learned(known, view.is_identifier(name))

    def wish(self, name: Any) -> bool | str:
        """Return what the rules say of a column: True, "auto" or False."""
        return self._view.settings.of(name).categorical

    def survey(self, name: Any, values: Sequence[Any], cells: bool) -> None:
        """Settle a column's style by its first values."""
        if name in self.styles or not values:
            return
        texts = [value for value in values if isinstance(value, str)]
        words = sum(not numerals.is_number(text) and _as_boolean(text) is text for text in texts)
        has_codes = any(map(numerals.is_code, texts))
        is_auto = self.wish(name) == "auto"
        if is_auto and (_have_id_or_date_form(values) or _hardly_repeat(values)):
            self.styles[name] = IDENTIFIERS
        elif is_auto and len(texts) >= JUDGED_AT and len(set(map(_as_boolean, texts))) > _FEW_CATEGORIES:
            self.styles[name] = REPEATING
        elif cells and (has_codes or words > max(1, _STRAY_SHARE * len(values)) or words == len(values)):
            self.styles[name] = WORDS
        else:
            self.styles[name] = TYPED

    def is_in_doubt(self, name: Any, values: Sequence[Any]) -> bool:
        """Tell whether a column's first values look like identifiers, as those of many categories may."""
        if name in self.styles or self.wish(name) != "auto":
            return False
        return len(values) >= JUDGED_AT and _hardly_repeat(values) and not _have_id_or_date_form(values)

    def is_kept(self, name: Any, frozen: bool) -> bool:
        """Tell whether the output keeps a column's values. A frozen model that has judged it decides."""
        judged = frozen and self._view.count(name) >= 2 * JUDGED_AT and self._view.bins(name)[0].values
        return self.styles.setdefault(name, TYPED) == IDENTIFIERS and not judged

    def is_missing(self, name: Any, value: Any, cells: bool, declared: bool) -> bool:
        """In a column whose categories the source has `declared`, a word such as NA is one of them."""
        if not isinstance(value, str):
            return is_missing(value)
        own = self._view.settings.of(name)
        if value in own.special or any(value in group for group in own.groups):
            return False
        text = value.strip()
        if text.casefold() in self._missing.given:
            return True
        is_spelt_missing = text in ("", "?") or (cells and not declared and text in _MISSING)
        return is_spelt_missing and value not in self._learned_texts.get(name, ())

    def of_word(self, name: Any, word: str, cells: bool) -> Any:
        """Read text that is neither missing nor a number."""
        if cells and self.styles.get(name, TYPED) == TYPED:
            return _as_boolean(word)
        return word

    def read(self, name: Any, value: Any, cells: bool, notation: Notation) -> Any:
        """Read a value that is not missing."""
        own, style = self._view.settings.of(name), self.styles.get(name, TYPED)
        if not isinstance(value, str):
            # A stray number must not make a column of text numeric.
            return value if self._view.is_categorical(name, value) else str(value)
        number = _number(value, notation) if cells and value not in own.special else None
        if number is None:
            return self.of_word(name, value, cells)
        if number in own.special and self._view.is_categorical(name, number):
            return number
        if number in self._missing.numbers and number not in own.special:
            return None
        return value if own.categorical == "auto" or style == WORDS else number


def _style_of_learned(categories: list[Any], is_identifier: bool) -> str:
    if is_identifier:
        return IDENTIFIERS
    return WORDS if all(isinstance(category, str) for category in categories) else TYPED


def are_dates(values: Sequence[Any]) -> bool:
    return sum(isinstance(value, str) and text_forms.is_moment(value) for value in values) > len(values) / 2


def _have_id_or_date_form(values: Sequence[Any]) -> bool:
    """Tell whether most values are dates or identifiers by their form."""
    texts = [value for value in values if isinstance(value, str)]
    matches = sum(text_forms.is_moment(text) or text_forms.is_identifier(text) for text in texts)
    return matches > len(values) / 2


def _hardly_repeat(values: Sequence[Any]) -> bool:
    texts = [value for value in values if isinstance(value, str | bool)]
    repeats = len(texts) - len(set(texts))
    return not texts or (len(texts) >= _ALL_DIFFERENT and not repeats) or hardly_repeat(len(texts), repeats)


def _as_boolean(text: str) -> Any:
    """Return true or false, in any case, as a boolean, and other text as it is."""
    return _BOOLEANS.get(text.lower(), text) if len(text) <= _LONGEST_BOOLEAN else text


@functools.lru_cache(maxsize=4096)
def _short_number(cell: str, notation: Notation) -> Any:
    """Return the number that a cell spells, or None if it is to stay text."""
    # 1.000 may be a thousand, which only the notation can tell.
    if type(whole := labels.meant(cell, ())) is int and not cell.endswith("000"):
        return whole
    if numerals.is_number(cell) and not numerals.is_code(cell):
        with contextlib.suppress(ValueError):
            number = notation.after([cell]).read(cell)
            # Past this, a float would make two codes one.
            if abs(number) < 2**53:
                return as_category(number)
            return whole if type(whole) is int else None
    return None


def _number(cell: str, notation: Notation) -> Any:
    return _short_number(cell, notation) if len(cell) < numerals.TOO_LONG else None
