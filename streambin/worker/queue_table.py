"""From a queue, whose messages each have their own fields, to a CSV or TSV file."""

from typing import Any

from streambin.connectors.protocols import Message, Sink
from streambin.errors import StreambinError, TooManyFieldsError, UnwritableError
from streambin.pipeline.feed import Feed
from streambin.schema.columns import MAX_COLUMNS
from streambin.schema.names import shown


class QueueTable:
    """Fits a queue's outputs to a table, whose columns are the first message's fields and the target.

    It is a `Sink` around the file's, and the feed's `Screen`: a row with any other field is refused before
    it is learned. Its position is the file's and the list of columns.
    """

    def __init__(self, sink: Sink, feed: Feed) -> None:
        self.name, self.close = sink.name, sink.close
        self._file = sink
        self._feed = feed

    def open(self, position: Any) -> None:
        if self._feed.discretizer.output == "onehot":
            raise StreambinError("a queue's one-hot output has no fixed columns: write to a .jsonl file")
        inner, columns = position, []
        if position and len(position) == 2:  # as `flush` gives it
            inner, columns = position
        self._blank = dict.fromkeys(columns)
        self._file.open(inner)

    def doubts(self, message: Message) -> bool:
        return not message.record.keys() <= self._blank.keys()

    def check(self, output: Message) -> None:
        if self._blank:
            extra = [name for name in output.record if name not in self._blank]
            raise UnwritableError(f"the field {shown(extra[0])} is not a column of {self.name}")
        # The columns are kept in every checkpoint.
        if len(output.record) > MAX_COLUMNS:
            raise TooManyFieldsError(
                f"it has {len(output.record):,} fields, past the limit of {MAX_COLUMNS:,}"
            )
        self._blank = dict.fromkeys(output.record)
        if (target := self._feed.roles.target) is not None:
            self._blank[target] = None

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            message.record = self._blank | message.record
        self._file.write(messages)

    def flush(self) -> Any:
        return [self._file.flush(), list(self._blank)]
