"""A short cut for the messages that a job with a key gets nearly all the time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from streambin.errors import RecordError
from streambin.pipeline.pipeline import Pipeline
from streambin.schema.cells import is_tidy_key, take_numbers

if TYPE_CHECKING:
    from collections import deque

    from streambin.schema.message import Message
    from streambin.schema.reader import Reader


class UsualMessages:
    """Takes the rows and late labels that can show the reader nothing new, without its many questions.

    A usual label has the key of a waiting row. A usual row has a key that no waiting row has, numbers in
    numeric columns, and otherwise only fields that are not read. The result must be that of `Feed.take`,
    which tests/pipeline/test_usual_messages.py checks. One of these lasts for a batch.

    Parameters
    ----------
    reader
        One that `reads_plainly`.
    screen
        The sink's `Screen`, or None if it takes every output.
    recent
        Collects the features of the rows.
    """

    def __init__(
        self, reader: "Reader", pipeline: Pipeline, screen: Any, recent: "deque[Any] | None"
    ) -> None:
        assert pipeline.waiting is not None
        self._reader, self._pipeline, self._screen, self._recent = reader, pipeline, screen, recent
        self._key, self._target = reader.roles.key, reader.roles.target
        self._may_lack_key = bool(reader.missing.given)
        self._waiting = pipeline.waiting.rows.entries
        self._numeric, self._suspects = reader.columns.numeric, reader.columns.suspects.open
        self._unread: set[Any] = set()
        self._classes: dict[Any, Any] = {}
        """The class that each spelling of a label has proved to be."""
        self.labels = 0
        """How many labels were taken."""

    def take(self, messages: "Iterator[Message]", outputs: "list[Message]") -> "Message | None":
        """Turn messages into `outputs` for as long as they are usual. Return the first that is not."""
        for message in messages:
            record = message.record
            if message.error is not None or type(record) is not dict:
                return message
            try:
                if not self._take(message, record, outputs):
                    return message
            except RecordError:  # Nothing has changed, so the long way will meet it again.
                return message
        return None

    def _take(self, message: "Message", record: Any, outputs: "list[Message]") -> bool:
        key, label = record.get(self._key), record.get(self._target)
        if self._may_lack_key or not is_tidy_key(key):
            key = self._reader.keys.read(record)
        if key in self._waiting:
            return self._take_label(key, label, message.cells)
        if key is None or label is not None or message.cells:
            return False
        x: dict[Any, Any] = {}
        if not (self._are_unread(take_numbers(record, self._numeric, False, "", x)) and x):
            return False
        if self._suspects and not self._suspects.keys().isdisjoint(x):
            return False
        if self._screen is not None and self._screen.doubts(message):
            return False
        bins = self._pipeline.transform(x)
        self._pipeline.take_row(x, None, key)
        if self._recent is not None:
            self._recent.append(x)
        message.record = record | bins
        outputs.append(message)
        return True

    def _are_unread(self, names: list[Any]) -> bool:
        for name in names:
            if name not in self._unread:
                if self._reader.roles.is_wanted(name):
                    return False
                self._unread.add(name)
        return True

    def _take_label(self, key: str, value: Any, cells: bool) -> bool:
        if type(value) is not int and type(value) is not bool and type(value) is not str:
            return False
        spelling = type(value), value, cells  # True equals 1, and is another label.
        label = self._classes.get(spelling)
        if label is None:
            if self._reader.labels.is_in(value):
                label = self._reader.labels.read(value, cells)
            if label is None:
                return False
            if label in self._reader.roles.view.classes:
                self._classes[spelling] = label
        self._pipeline.take_label(key, label)
        self.labels += 1
        return True
