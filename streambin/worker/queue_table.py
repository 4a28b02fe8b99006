"""From a queue, whose messages each have their own fields, to a CSV or TSV file."""

from typing import Any

from streambin.connectors.files.sink import StreamSink
from streambin.connectors.protocols import Message, Sink
from streambin.errors import RecordError, StreambinError
from streambin.schema.columns import MAX_COLUMNS
from streambin.schema.fields import Fields
from streambin.schema.names import shown
from streambin.schema.preview import Heading


class QueueTable:
    """Fits a queue's outputs to a table, whose columns are the first message's fields and the target."""

    def __init__(self, sink: Sink, fields: Fields) -> None:
        self.name, self.close = sink.name, sink.close
        self.inner = sink
        self._fields = fields

    def open(self, position: Any) -> None:
        if self._fields.model is not None and self._fields.model.output == "onehot":
            raise StreambinError("a queue's one-hot output has no fixed columns: write to a .jsonl file")
        inner, columns = position if position and len(position) == 2 else (position, [])
        self._blank = dict.fromkeys(columns)
        self.inner.open(inner)

    def doubts(self, message: Message) -> bool:
        return not message.record.keys() <= self._blank.keys()

    def check(self, output: Message) -> None:
        if self._blank:
            extra = [name for name in output.record if name not in self._blank]
            raise RecordError(f"the field {shown(extra[0])} is not a column of {self.name}")
        # The columns are kept in every checkpoint.
        if len(output.record) > MAX_COLUMNS:
            raise RecordError(f"it has {len(output.record):,} fields, past the limit of {MAX_COLUMNS:,}")
        self._blank = dict.fromkeys(output.record)
        if self._fields.target is not None:
            self._blank[self._fields.target] = None

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            message.record = self._blank | message.record
        self.inner.write(messages)

    def flush(self) -> Any:
        return [self.inner.flush(), list(self._blank)]


def table_format(sink: Sink, fields: Fields) -> str | None:
    """Return the format of a sink that has fixed columns, and None for one that takes whole records."""
    inner = sink.inner if isinstance(sink, QueueTable) else sink
    format = inner.format(Heading({}, fields.preview)) if isinstance(inner, StreamSink) else "jsonl"
    return None if format == "jsonl" else format
