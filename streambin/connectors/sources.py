"""From what the user named to a source, and from a source to its records."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, cast

from streambin import formats
from streambin.connectors import files
from streambin.connectors.brokers import address, merged
from streambin.connectors.brokers.retrying import RetryingSource
from streambin.connectors.datasets import dataset
from streambin.connectors.files.source import FileSource
from streambin.connectors.objects import IterableSource
from streambin.connectors.protocols import Message, Source, Tabular
from streambin.errors import RecordError, log
from streambin.estimators.discretizer import Discretizer
from streambin.formats.layout import Reading
from streambin.schema.fields import Fields

Path: TypeAlias = str | os.PathLike[str]
SourceLike: TypeAlias = Path | Source | Iterable[Mapping[Any, Any]]
Options: TypeAlias = Mapping[str, Any] | None


def local(spec: SourceLike, fields: Fields, reading: Reading, state: str | None = None) -> Source:
    """Return a source that is no queue, and tell `fields` what it is there to predict."""
    if not isinstance(spec, str | os.PathLike):
        return cast(Source, spec) if hasattr(spec, "committed") else IterableSource(spec)
    path = os.fspath(spec)
    if not path.lower().startswith("river:"):
        return files.file_source(path, reading, state)
    source = dataset(path[len("river:") :])
    fields.roles.expect(source.target, source.outcomes)
    return source


def read(source: Source, fields: Fields) -> Sequence[Message] | None:
    """Return the next batch, once `fields` has seen what the source knows of its columns by then."""
    batch = source.read()
    if not isinstance(source, Tabular) or (table := source.preview) is None:
        return batch
    if (
        fields.preview is None
        and fields.roles.key is not None
        and table.header is None
        and not source.replays
    ):
        # A pipe may begin with labels, which say nothing of the rows' fields.
        copies = map(dataclasses.replace, batch or ())
        if not (rows := [one for one in copies if not fields.is_label(one)]):
            return batch
        source.preview = dataclasses.replace(table, sample=rows)
    fields.survey(source.preview)
    return batch


def where(source: Source, message: Message) -> str:
    """Return the place of `message` in words."""
    # A checkpoint knows a file by its path from the state, and the user by the path typed.
    name = source.shown if isinstance(source, FileSource) else message.source or source.name
    return f"{name}, {'row' if isinstance(message.origin, int) else 'position'} {message.origin}"


def records(
    source: SourceLike,
    *,
    stop_at_end: bool = False,
    accept_gap: bool = False,
    options: Options = None,
    discretizer: Discretizer | None = None,
    ignore: Iterable[Any] = (),
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    data_row: int | None = None,
    columns: Sequence[str] | None = None,
    missing: Iterable[str | float] = (),
    max_new_fields: int | None = None,
    sheet: str | int | None = None,
    nested: bool = False,
) -> Iterator[dict[Any, Any]]:
    """Yield the records of any source as dicts, with the numbers in text cells read as numbers.

    Nothing is checkpointed: reading starts at the first record, and an ordinary RabbitMQ queue has each
    batch acknowledged once all of it was taken. A bad message raises a ValueError in a file; on a queue it
    is logged and passed over.

    Parameters
    ----------
    source
        A path, `"-"`, `"river:NAME"`, a queue's URL, a `Source`, or an iterable of dicts.
    stop_at_end
        End once a queue is drained, instead of waiting for more.
    accept_gap
        Carry on when a queue drops messages before they are read.
    options
        Settings for a queue's client.
    discretizer
        If it names its `features`, just those are read as numbers, codes such as 007 too. It learns nothing.
    ignore, format, encoding, delimiter, decimal, header_row, data_row, columns, missing, max_new_fields
        As in `streambin.run`.
    nested
        Give each value inside an object as a field of its own, named by its dotted path.

    Examples
    --------
    >>> from streambin.connectors import records
    >>> next(records("river:Phishing"))["https"]
    0.0
    """
    fields = Fields(
        ignore=ignore, missing=missing, decimal=decimal, max_new_fields=max_new_fields, nested=nested
    )
    reading = formats.reading(format, encoding, delimiter, header_row, columns, data_row, sheet, decimal)
    if (origin := address.parse(source, options)) is None:
        reader = local(source, fields, reading)
    else:
        queue = merged.source(origin.parts(), None, stop_at_end=stop_at_end, accept_gap=accept_gap)
        reader = RetryingSource(queue, threading.Event())
    fields.carries_on = origin is not None
    if discretizer is not None:
        fields.open(discretizer, None)
    with contextlib.closing(reader):
        reader.open(None)
        while (batch := read(reader, fields)) is not None:
            for message in batch:
                try:
                    record = fields.decode(message)
                except RecordError as error:
                    if origin is None:
                        raise RecordError(f"{where(reader, message)}: {error}") from None
                    log.warning("%s is passed over: %s", where(reader, message), error)
                else:
                    yield record
            reader.committed()
