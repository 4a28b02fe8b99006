"""From what the user named to a source, and from a source to its records."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

from streambin import formats
from streambin.connectors import files
from streambin.connectors.brokers import address, bodies, merged
from streambin.connectors.brokers.retrying import RetryingSource
from streambin.connectors.datasets import dataset
from streambin.connectors.files.source import FileSource
from streambin.connectors.objects import IterableSource
from streambin.connectors.protocols import Message, Source, Tabular
from streambin.core.settings import whole
from streambin.errors import RecordError, log, option
from streambin.estimators.discretizer import Discretizer, view_of
from streambin.formats.layout import Reading
from streambin.schema.missing import spellings
from streambin.schema.options import FieldOptions
from streambin.schema.preview import Preview
from streambin.schema.reader import Reader
from streambin.schema.roles import Roles

Path: TypeAlias = str | os.PathLike[str]
SourceLike: TypeAlias = Path | Source | Iterable[Mapping[Any, Any]]
T = TypeVar("T")
Options: TypeAlias = Mapping[str, Any] | None


def local(spec: SourceLike, reading: Reading, state: str | None = None) -> Source:
    """Return a source that is no queue."""
    if not isinstance(spec, str | os.PathLike):
        return cast(Source, spec) if hasattr(spec, "committed") else IterableSource(spec)
    path = os.fspath(spec)
    if path.lower().startswith("river:"):
        return dataset(path[len("river:") :])
    return files.file_source(path, reading, state)


def options_for(source: Source, options: FieldOptions) -> FieldOptions:
    """Add to the user's options what a source is there to predict."""
    if isinstance(source, Tabular):
        return options.with_outcomes(source.target, source.outcomes)
    return options


def read(source: Source, reader: Reader, survey: Callable[[Preview], None]) -> Sequence[Message] | None:
    """Return the next batch, once `survey` has seen whatever the source has newly shown of its columns."""
    batch = source.read()
    if not isinstance(source, Tabular) or source.preview is None or source.preview is reader.preview:
        return batch
    is_first_of_a_pipe = reader.preview is None and source.preview.header is None and not source.replays
    if is_first_of_a_pipe and reader.roles.key is not None:
        # A pipe may begin with labels, which say nothing of the rows' fields.
        rows = [dataclasses.replace(one) for one in batch or () if not reader.is_late_label(one)]
        if not rows:
            return batch
        source.preview = dataclasses.replace(source.preview, sample=rows)
    survey(source.preview)
    return batch


def each_record(
    source: Source,
    reader: Reader,
    take: Callable[[Message], T],
    *,
    survey: Callable[[Preview], None] | None = None,
    reject: Callable[[Message, RecordError], None] | None = None,
) -> Generator[list[T], None, None]:
    """Read a source from its start, keeping no place, and yield for each batch what `take` makes of it.

    A record for which `take` raises RecordError goes to `reject`. Without that, the error ends the reading.
    """
    with contextlib.closing(source):
        source.open(None)
        while (batch := read(source, reader, survey or reader.survey)) is not None:
            taken: list[T] = []
            for message in batch:
                try:
                    taken.append(take(message))
                except RecordError as error:
                    if reject is None:
                        yield taken
                        raise RecordError(f"{where(source, message)}: {error}") from None
                    reject(message, error)
            yield taken
            source.committed()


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
    sheet
        The sheet of a workbook: its name, or its number from 1.
    nested
        Give each value inside an object as a field of its own, named by its dotted path.

    Examples
    --------
    >>> from streambin.connectors import records
    >>> next(records("river:Phishing"))["https"]
    0.0
    """
    reading = formats.reading(format, encoding, delimiter, header_row, columns, data_row, sheet, decimal)
    if (origin := address.parse(source, options)) is None:
        opened = local(source, reading)
    else:
        queue = merged.source(origin.parts(), None, stop_at_end=stop_at_end, accept_gap=accept_gap)
        never = threading.Event()
        opened = bodies.decoded(RetryingSource(queue, never), origin, never, argument="options")
    field_options = FieldOptions(
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        missing=tuple(spellings(missing)),
        decimal=decimal,
        max_new_fields=None if max_new_fields is None else whole(option("max_new_fields"), max_new_fields, 0),
        nested=nested,
        sets_aside=origin is not None,
    )
    view = view_of(Discretizer() if discretizer is None else discretizer)
    reader = Reader(Roles(options_for(opened, field_options), view))

    def decode(message: Message) -> dict[Any, Any]:
        row = reader.read_unlearned(message)
        record = message.record | row.values
        if reader.roles.target in record:
            record[reader.roles.target] = row.label
        return record

    def pass_over(message: Message, error: RecordError) -> None:
        log.warning("%s is passed over: %s", where(opened, message), error)

    batches = each_record(opened, reader, decode, reject=None if origin is None else pass_over)
    with contextlib.closing(batches):
        for batch in batches:
            yield from batch
