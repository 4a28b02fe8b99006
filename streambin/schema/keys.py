"""The key that brings a row and its label together, and telling a label's message from a row."""

import contextlib
import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, cast

from streambin.core.values import as_label, is_missing
from streambin.errors import BadKeyError, option
from streambin.schema import names, numerals
from streambin.schema.cells import LONGEST_KEY, is_tidy_key
from streambin.schema.columns import Columns, WaitingRows
from streambin.schema.kinds import NUMBER, is_real
from streambin.schema.label_shapes import LabelShapes
from streambin.schema.labels import Labels
from streambin.schema.message import Message
from streambin.schema.missing import Missing
from streambin.schema.roles import Roles

_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)[.,]0+")  # such as 7.0
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid))$|[a-z]I[dD]$")


class Keys:
    """With a key, rows and labels share one stream.

    A message with a label and the key of a waiting row is that row's label, whatever else it holds. So is one
    with no feature to learn from. `LabelShapes` judges the rest.
    """

    def __init__(
        self, roles: Roles, columns: Columns, labels: Labels, missing: Missing, waiting: WaitingRows | None
    ) -> None:
        self._roles, self._view, self._columns = roles, roles.view, columns
        self._missing, self._waiting = missing, waiting
        self._labels, self._has_numeric_target = labels, roles.view.settings.numeric_target
        self._shapes = None if waiting is None else LabelShapes(roles, columns, missing, waiting)
        self._last_feature: Any = None  # tried first, since the next row most likely has it too

    def read(self, record: Mapping[Any, Any]) -> str | None:
        """Return the key as short text, so that 7, 7.0 and "7" are one and "007" is another."""
        value: Any = record.get(self._roles.key)
        if is_tidy_key(value) and not self._missing.given:
            return cast(str, value)
        if type(value) is int and -(2**63) <= value < 2**64:
            return str(value)
        text = (value if type(value) is str else self._text(value)).strip()
        if text.endswith("0") and (whole := _WHOLE.fullmatch(text)):
            text = whole[1]
        if not text or (self._missing.given and text.casefold() in self._missing.given):
            return None
        if len(text) > LONGEST_KEY or not text.isascii():
            # No stripped text starts with a space, so a hash cannot equal another key.
            return " " + hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=16).hexdigest()
        return text

    def _text(self, value: Any) -> str:
        if isinstance(value, dict | list | tuple | set):
            raise BadKeyError(f"the key {names.shown(self._roles.key)} must be a number or text")
        if is_missing(value):
            return ""
        value = as_label(value) if isinstance(value, bytes) or hasattr(value, "item") else value
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return str(value).lower() if isinstance(value, bool) else str(value)

    def survey(self, sample: Iterable[Message]) -> None:
        """Learn from a file's first messages what its labels look like."""
        if self._shapes is None:
            return
        keyed = []
        for message in sample:
            with contextlib.suppress(BadKeyError):
                if (key := self.read(message.record)) is not None:
                    keyed.append((key, message.record))
        self._shapes.survey(keyed, self._has_label)

    def of_label(self, message: Message) -> str | None:
        """Return the key of a message that is a late label, and None for a row."""
        record, waiting = message.record, self._waiting
        if waiting is None or self._shapes is None:
            return None
        key = self.read(record) if self._has_label(record) else None
        if key is not None:
            is_label = waiting.has_row(key) or self._feature_in(message) is None
            return key if is_label or self._shapes.is_label(key, record) else None
        if self._feature_in(message) is not None:
            return None
        key, value = self.read(record), record.get(self._roles.target)
        is_filled = value is not None and not (type(value) is str and not value.strip())
        if key is None and is_filled:
            raise BadKeyError(
                f"it is a label with no features, and has no key {names.shown(self._roles.key)}"
            )
        if key is not None and (is_filled or waiting.has_row(key) or self._is_bare(record)):
            return key
        return None

    def _has_label(self, record: Mapping[Any, Any]) -> bool:
        value = record.get(self._roles.target)
        if value is None:
            return False
        if type(value) is int:
            return True
        return not self._missing.value(value) if self._has_numeric_target else self._labels.is_in(value)

    def _feature_in(self, message: Message) -> Any:
        """Return a field with a value to learn from, or None.

        A message with none is a label. A label may also say who gave it and when, so two kinds of field do
        not count: text that is not binned, unless the job has nothing else, and, in a message with the key
        and the target, a field that no row has had.
        """
        columns, record, last = self._columns, message.record, self._last_feature
        labelled = self._roles.target in record
        if not labelled and last in columns.numeric:
            value = record.get(last)
            if type(value) is float and not math.isnan(value):
                return last
        if labelled and len(record) == 2 and self._roles.key in record:
            return None
        new_field = None
        for name, value in record.items():
            if self._is_feature(name, value, message.cells) and not self._missing.value(value):
                if not (labelled and self._roles.key in record) or self._was_in_a_row(name):
                    self._last_feature = name
                    return name
                new_field = name
        if new_field is None or self._missing.value(record[self._roles.target]):
            return new_field
        if not any(map(self._was_in_a_row, itertools.chain(columns.numeric, columns.grouped))):
            return new_field  # There has been no row yet, so this is the first.
        if not self._roles.has_warned(new_field, "label"):
            advice = f"{option('ignore', [new_field])} ends this note"
            self._roles.warn(new_field, f"has come only with labels, so it is not learned; {advice}", "label")
        return None

    def _is_feature(self, name: Any, value: Any, cells: bool) -> bool:
        columns = self._columns
        if name in columns.numeric or name in columns.grouped:
            return value is not None and not (cells and not value)
        if not self._roles.is_wanted(name):
            return False
        if name in columns.tallies:
            return columns.kind(name) == NUMBER or not (columns.numeric or columns.grouped)
        is_number = numerals.is_number(value) if cells else is_real(value)
        return is_number or columns.categories.wish(name) is True

    def _was_in_a_row(self, name: Any) -> bool:
        """Tell whether a row has had this feature."""
        return name in self._view.numeric or (self._waiting is not None and self._waiting.holding(name) > 0)

    def _is_bare(self, record: Mapping[Any, Any]) -> bool:
        """Tell whether a record has the target's field and none for a feature, not even an empty one."""
        return self._roles.target in record and not any(map(self._roles.is_wanted, record))

    def note_row(self, message: Message, key: str | None) -> None:
        """Say once that a row has no key, or has that of a waiting row, since it may be meant otherwise."""
        roles = self._roles
        topic = "keyless" if key is None else "repeated"
        if roles.frozen or roles.has_warned(roles.key, topic):
            return
        if key is None:
            hint = names.hint(roles.key, message.record.keys() - {roles.key})
            roles.warn(roles.key, f"is the key, and a row without it cannot wait for a label{hint}", topic)
        else:
            problem = f"two rows without {names.shown(roles.target)} have the same key"
            roles.warn(
                roles.key, f"is the key, but {problem}, so the first is learned without a label", topic
            )

    def note_empty(self, record: Mapping[Any, Any]) -> None:
        """Say once that a message with neither a label nor a feature is passed over."""
        target = self._roles.target
        if not self._roles.has_warned(target, "empty"):
            hint = "" if target in record else names.hint(target, record)
            problem = f"is the target, and a message with neither it nor a feature is passed over{hint}"
            self._roles.warn(target, problem, "empty")

    @property
    def watches_for_labels(self) -> bool:
        """Whether `note_unjoined` may still have something to say."""
        roles = self._roles
        return roles.target is not None and not (roles.frozen or roles.has_warned(roles.target, "unjoined"))

    @staticmethod
    def is_named_as_key(name: Any) -> bool:
        return _KEY_NAME.search(str(name)) is not None

    def note_unjoined(self, message: Message, values: Mapping[Any, Any]) -> None:
        """With no key, say once if a labelled record with at most one number looks like a late label."""
        roles, record = self._roles, message.record
        if sum(type(value) in (float, int) for value in values.values()) > 1 or not self.watches_for_labels:
            return
        filled = [name for name in record if name != roles.target and not self._missing.value(record[name])]
        lacking = self._columns.numeric.difference(filled)
        keys = list(filter(self.is_named_as_key, filled))
        # An empty cell is common in any row, so there only a key's name speaks for a label.
        if not lacking or not (keys or record.keys().isdisjoint(lacking)):
            return
        keys = keys or [name for name in filled if type(record[name]) in (int, str)]
        binned = (self._columns.numeric | self._columns.grouped).intersection(filled)
        if binned <= set(keys[:1]):
            advice = f"if it is the late label of an earlier row, pass {option('key', *keys[:1])}"
            problem = f"is the target, but a message with it has no features to learn from; {advice}"
            roles.warn(roles.target, problem, "unjoined")
