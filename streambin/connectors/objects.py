"""Plain Python as connectors: an iterable of dicts is a source, and a function is a sink."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from streambin.connectors.protocols import Message, Sink, Source


class IterableSource(Source):
    name = "the iterable"
    replays = False

    def __init__(self, rows: Iterable[Any]) -> None:
        # A generator may block, and a row that it has yielded must not wait for the next.
        self._batch = 256 if isinstance(rows, Collection) else 1
        self._rows = enumerate(rows, 1)

    def read(self) -> list[Message] | None:
        return [_message(*item) for item in itertools.islice(self._rows, self._batch)] or None


def _message(number: int, row: Any) -> Message:
    if isinstance(row, Mapping):
        return Message(dict(row), number)
    return Message({}, number, raw=repr(row), error=f"expected a dict, not a {type(row).__name__}")


class FunctionSink(Sink):
    name = "the function"

    def __init__(self, function: Callable[[dict[Any, Any]], object]) -> None:
        self._function = function

    def write(self, messages: list[Message]) -> None:
        for message in messages:
            self._function(message.record)
