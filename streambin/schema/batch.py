"""Rows that travel as columns, from a codec to the model and on to a sink.

Making a dict of every row costs far more than binning it. So a codec whose rows all have the same fields
hands over a `ColumnBatch`, and a run of its rows comes back as `BinnedColumns`. Any row can still be had as
a `Message`, and means the same either way.
"""

import abc
import dataclasses
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from streambin.schema.message import Message

UNREAD: Any = type("Unread", (), {"__repr__": lambda self: "UNREAD"})()
"""Stands in a record for a value that was left in its codec's own form."""


class Distinct(NamedTuple):
    """A column as its different values. Row `r` holds `values[places[r]]`."""

    values: list[Any]
    places: NDArray[np.intp]


class ColumnBatch(Sequence[Message]):
    """Rows that were all decoded without a fault, and have the same fields."""

    names: Sequence[Any]
    cells: bool
    """Whether every value is text still to be read as a number, as in CSV."""
    opaque: Collection[Any] = ()
    """The columns that can hold neither a number nor a category, such as timestamps, lists and bytes."""

    @abc.abstractmethod
    def numbers(self, name: Any, mark: str) -> NDArray[np.float64]:
        """Return a column's plain numbers, and NaN for every other value, which `distinct` can then tell.

        `mark` is the decimal mark of cells, or empty while it is not known.
        """

    @abc.abstractmethod
    def distinct(self, name: Any, rows: NDArray[np.intp] | None = None) -> Distinct:
        """Return a column's values as records hold them, in all the rows or in those given."""

    @abc.abstractmethod
    def part(self, start: int, stop: int) -> Self:
        """Return these rows as a batch of their own."""

    @abc.abstractmethod
    def messages(self, unread: Collection[Any] = ()) -> list[Message]:
        """Return a new message for each row. The `unread` columns, all of them opaque, hold `UNREAD`."""

    def __iter__(self) -> Iterator[Message]:
        return iter(self.messages())

    @overload
    def __getitem__(self, row: int) -> Message: ...

    @overload
    def __getitem__(self, row: slice) -> Self: ...

    def __getitem__(self, row: int | slice) -> Message | Self:
        rows = range(len(self))[row]
        if isinstance(rows, range):
            return self.part(rows.start, rows.stop)
        return self.part(rows, rows + 1).messages()[0]


@dataclasses.dataclass(frozen=True)
class BinnedColumns:
    """The output of a run of rows: the rows as they came, and the columns that replace or join theirs."""

    source: ColumnBatch
    bins: dict[Any, NDArray[Any]]
    """By the output's name for each: whole numbers, doubles, or objects that are what a record would hold."""

    def __len__(self) -> int:
        return len(self.source)

    def messages(self) -> list[Message]:
        """Return the output a row at a time, for a sink that takes no columns."""
        messages = self.source.messages()
        for name, column in self.bins.items():
            for message, value in zip(messages, column.tolist(), strict=True):
                message.record[name] = value
        return messages
