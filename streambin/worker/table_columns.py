"""From records that each have their own fields, as in JSON Lines or on a queue, to a table."""

import dataclasses

from streambin.connectors.files.sink import StreamSink
from streambin.connectors.protocols import Message
from streambin.errors import TooManyFieldsError, UnwritableError
from streambin.formats.codec import POSITION
from streambin.pipeline.feed import Feed
from streambin.schema.columns import MAX_COLUMNS
from streambin.schema.names import shown
from streambin.schema.preview import VERSION, Heading


class TableColumns:
    """Settles a table's columns, and is the feed's `Screen`: a row that does not fit is a bad row.

    The columns are those that the file already has. A new one gets the target and every field of a finished
    file, or those of a stream's first rows. The `sink` must take its heading from here.
    """

    sink: StreamSink

    def __init__(self, feed: Feed, *, adds_position: bool) -> None:
        self._feed, self._adds_position = feed, adds_position
        self._heading: Heading | None = None

    @property
    def is_needed(self) -> bool:
        """Whether the source has no header, which would have said what every row holds."""
        preview = self._feed.reader.preview
        return preview is None or preview.header is None

    def heading(self) -> Heading | None:
        return self._settled() or self._feed.heading()

    def doubts(self, message: Message) -> bool:
        heading = self._settled()
        if heading is None or self.sink.has_types:
            return True
        # Where bins have names of their own, a known field may still bring a new one.
        bins = self._feed.discretizer
        return bins.keep_raw or bins.output == "onehot" or not message.record.keys() <= heading.blank.keys()

    def check(self, output: Message) -> None:
        heading = self._settled() or self._first_heading(output)
        if not output.record.keys() <= heading.blank.keys():
            extra = next(name for name in output.record if name not in heading.blank)
            raise UnwritableError(
                f"the field {shown(extra)} is not a column of {self.sink.shown}: "
                "in a .jsonl output, each row has its own fields"
            )
        self.sink.check_types(output)
        self._heading = heading

    def _settled(self) -> Heading | None:
        """Each file of a followed source is a new start."""
        if self._heading is None or self._heading.preview is not self._feed.reader.preview:
            return None
        return self._heading

    def _first_heading(self, output: Message) -> Heading:
        heading = self._feed.heading() or self._heading_of(output)
        if (columns := self.sink.columns) is None or self._is_of_another_job(heading, columns):
            return heading
        names = {str(name): name for name in heading.blank}  # Parquet keeps each name as text.
        own = [names.get(name, name) for name in columns]
        return dataclasses.replace(heading, blank={name: heading.blank.get(name) for name in own})

    def _heading_of(self, output: Message) -> Heading:
        # The columns are kept in every checkpoint.
        if len(output.record) > MAX_COLUMNS:
            raise TooManyFieldsError(
                f"it has {len(output.record):,} fields, past the limit of {MAX_COLUMNS:,}"
            )
        blank = dict.fromkeys(output.record)
        if (target := self._feed.roles.target) is not None:
            blank[target] = None
        if self._adds_position:  # The route adds it after the screen has seen the output.
            blank[POSITION] = None
        return Heading(blank)

    def _is_of_another_job(self, heading: Heading, columns: list[object]) -> bool:
        """Tell whether no row could fit the file. The sink then stops the run, and no row is set aside."""
        if any(name in heading.blank and name not in columns for name in (VERSION, *self._feed.added_types)):
            return True
        is_file = heading.preview is not None and heading.preview.finished
        return (
            is_file and bool(heading.binned) and set(map(str, heading.binned)).isdisjoint(map(str, columns))
        )
