"""Plain Python as connectors: an iterable of dicts is a source, and a function is a sink."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from streambin.connectors.protocols import Message, Sink, Source, Tabular
from streambin.schema.batch import BinnedColumns, ColumnBatch
from streambin.schema.preview import Later, Preview

_BATCH = 1000


class IterableSource(Source):
    name = "the iterable"
    replays = False

    def __init__(self, rows: Iterable[Any]) -> None:
        # A generator may block, and a row that it has yielded must not wait for the next.
        self._batch = 256 if isinstance(rows, Collection) else 1
        self._rows = enumerate(rows, 1)

    def read(self) -> list[Message] | None:
        return [_message(*item) for item in itertools.islice(self._rows, self._batch)] or None


class RowSource(Tabular):
    """A table whose records a function gives afresh at each call. A position is a number of rows."""

    replays = True

    def __init__(self, name: str, rows: Callable[[], Iterable[Any]], total: int | None = None) -> None:
        self.name = name
        self._rows = rows
        self._total = total

    def open(self, position: Any) -> None:
        sample = list(itertools.islice(map(_message, itertools.count(1), self._rows()), _BATCH))
        header = list(dict.fromkeys(name for message in sample for name in message.record))
        later = Later(lambda: self._after(len(sample)))
        self.preview = Preview(
            "csv", header, sample, resumed=position is not None, later=later, finished=True
        )
        self._count: int = position or 0
        self._rest = self._after(self._count)

    def _after(self, count: int) -> Iterator[Message]:
        return itertools.islice(map(_message, itertools.count(1), self._rows()), count, None)

    def read(self) -> list[Message] | None:
        batch = list(itertools.islice(self._rest, _BATCH))
        self._count += len(batch)
        return batch or None

    def position(self, unused: int = 0) -> Any:
        return self._count - unused

    def lag(self) -> int | None:
        return self._total and max(0, self._total - self._count)

    def share_read(self) -> float | None:
        return self._total and min(1.0, self._count / self._total)

    def close(self) -> None:
        self._rest = itertools.islice((), 0)


def _message(number: int, row: Any) -> Message:
    if isinstance(row, Mapping):
        return Message(dict(row), number)
    return Message({}, number, raw=repr(row), error=f"expected a dict, not a {type(row).__name__}")


class Discard(Sink):
    """The sink of a run that is only there to learn."""

    name = "nowhere"

    def write(self, messages: list[Message]) -> None:
        pass

    def write_columns(self, rows: BinnedColumns) -> None:
        pass

    def keeps_unread(self, batch: ColumnBatch) -> bool:
        return True


class FunctionSink(Sink):
    name = "the function"

    def __init__(self, function: Callable[[dict[Any, Any]], object]) -> None:
        self._function = function

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            self._function(message.record)
