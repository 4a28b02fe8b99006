"""Reading a batch a column at a time, wherever that gives what reading a row at a time would."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streambin.core.limits import MAX_TARGET
from streambin.core.method import Floats
from streambin.core.times import MAX_SECONDS, SECONDS
from streambin.errors import RecordError
from streambin.schema.batch import ColumnBatch, Distinct
from streambin.schema.kinds import NUMBER
from streambin.schema.message import Message
from streambin.schema.reader import Reader
from streambin.schema.rows import RowRun

MIN_RUN = 32
"""Fewer rows than this are quicker one by one."""
_PROBE_ROWS = 128
_ABSENT = object()


class _Meaning(NamedTuple):
    """What the reader makes of a value that shows it nothing new."""

    value: Any
    """What a row holds for it, or `_ABSENT`."""
    is_word: bool = False


def runs(reader: Reader, batch: ColumnBatch) -> Iterator[tuple[ColumnBatch, RowRun | None]]:
    """Cut a batch into parts, and yield each with its columns, or with None if it must be read row by row.

    A row that shows something new, such as a class or a word among numbers, may change how later rows read.
    So the caller must finish with each part before it asks for the next.
    """
    start, stretch = 0, _PROBE_ROWS
    while start < len(batch):
        # Looking at columns is wasted where most rows bring news, so a few rows are tried first.
        before = start
        if _is_worth_reading(reader, batch.part(start, min(start + _PROBE_ROWS, len(batch)))):
            reading = _Reading(reader, batch, start)
            for stop, run in _parts(reader, batch, reading, start):
                yield batch.part(start, stop), run
                start = stop
        # Where columns got little done, go row by row for a stretch, which doubles each time.
        if start - before < stretch and start < len(batch):
            stop = min(start + stretch, len(batch))
            yield batch.part(start, stop), None
            start, stretch = stop, 2 * stretch


def _is_worth_reading(reader: Reader, probe: ColumnBatch) -> bool:
    """Tell whether these few rows hold a run that can go as columns."""
    if len(probe) < MIN_RUN or not _is_settled(reader, probe):
        return False
    first, _ = _Reading(reader, probe, 0).next_run(0)
    return first < len(probe)


def _parts(
    reader: Reader, batch: ColumnBatch, reading: "_Reading", start: int
) -> Iterator[tuple[int, RowRun | None]]:
    """Yield where each part stops, and its columns if it has them, for as long as the `reading` holds."""
    while start < len(batch) and reading.knowledge == _knowledge(reader) and _is_settled(reader, batch):
        first, last = reading.next_run(start)
        if first == start:
            stop, run = reading.rows(start, _until_next_verdict(reader, start, last))
        else:
            stop, run = min(first, start + _PROBE_ROWS), None
        yield stop, run
        start = stop


def _is_settled(reader: Reader, batch: ColumnBatch) -> bool:
    """Tell whether the reader has finished the checks for which it must see a job's rows one by one."""
    columns = reader.columns
    if reader.unbinned_notes.is_on or reader.featureless.is_on or columns.suspects.watches_any(batch.names):
        return False
    if reader.groups.unmet or columns.taken_for_identifiers():
        return False
    # A model that forgets may refresh, and so judge a column anew, sooner than it can tell in advance.
    return reader.roles.view.settings.halflife is None or not columns.open_to_verdict()


def _until_next_verdict(reader: Reader, start: int, stop: int) -> int:
    """End a run at the first refresh that could find a column of categories to hold identifiers."""
    view = reader.roles.view
    for name in reader.columns.open_to_verdict():
        if name in view.numeric:
            stop = min(stop, start + view.values_until_refresh(name))
    return stop


def _knowledge(reader: Reader) -> tuple[Any, ...]:
    """Return what must stay the same for every value to keep its meaning."""
    view, columns = reader.roles.view, reader.columns
    kinds = [(tally.kind, tally.width) for tally in columns.tallies.values()]
    counted = [bool(view.count(name)) for name in columns.grouped]
    model = set(view.numeric), set(view.text), list(view.classes), counted
    return kinds, columns.notation, model, reader.labels.n_known, reader.roles.n_warnings


class _Reading:
    """The rows of a batch from `start` on, as the reader would take them with what it knows now.

    Plain numbers are taken from the codec's arrays. Every other distinct value is put through the code that
    reads single rows, once, so that the two ways cannot disagree. A row is *plain* if none of its values is
    refused or shows anything new. Every array here has one entry for each row.
    """

    def __init__(self, reader: Reader, batch: ColumnBatch, start: int) -> None:
        self._reader, self._roles, self._columns = reader, reader.roles, reader.columns
        self._view = reader.roles.view
        self._batch, self._start = batch.part(start, len(batch)), start
        self._is_plain = np.ones(len(self._batch), dtype=bool)
        self._features: dict[Any, Floats | Distinct] = {}
        self._words: dict[Any, NDArray[np.bool_]] = {}
        self._codes: dict[Any, Distinct] = {}
        self._labels: Floats | Distinct | None = None
        self._times = self._read_times() if reader.reads_time else None
        self._weights = self._read_weights() if self._roles.weighs else None
        self._group = {field: self._read_group(field) for field in self._roles.by}
        for name in sorted(batch.names, key=lambda name: name not in self._columns.numeric):  # as in a row
            self._read_column(name)
        if reader.keys.watches_for_labels and any(map(reader.keys.is_named_as_key, batch.names)):
            self._doubt_rows_like_labels()
        self.knowledge = _knowledge(reader)

        # The runs of plain rows start and stop, in turn, wherever `_is_plain` changes.
        edges = np.flatnonzero(np.diff(self._is_plain, prepend=False, append=False)) + start
        starts, stops = edges[::2], edges[1::2]
        is_long = stops - starts >= MIN_RUN
        self._starts, self._stops, self._end = starts[is_long], stops[is_long], len(batch)

    def next_run(self, row: int) -> tuple[int, int]:
        """Return where the next long run of plain rows starts and stops, or the batch's end twice."""
        index = self._stops.searchsorted(row, side="right")
        if index == len(self._stops):
            return self._end, self._end
        return max(row, int(self._starts[index])), int(self._stops[index])

    def rows(self, start: int, stop: int) -> tuple[int, RowRun | None]:
        """Return where a part that begins with these plain rows stops, and its columns if it has them."""
        rows = slice(start - self._start, stop - self._start)
        tallies: dict[Any, Any] = {}
        for name, (values, places) in self._codes.items():
            tallies[name] = self._columns.after_codes(
                name, [values[place] for place in places[rows].tolist()]
            )
            if tallies[name] is None:
                return stop, None
        return stop, RowRun(
            {name: _sliced(column, rows) for name, column in self._features.items()},
            None if self._labels is None else _sliced(self._labels, rows),
            None if self._times is None else self._times[rows],
            {name: int(np.count_nonzero(is_word[rows])) for name, is_word in self._words.items()},
            tallies,
            self._columns.identifiers,
            {field: _sliced_values(column, rows) for field, column in self._group.items()},
            None if self._weights is None else self._weights[rows],
        )

    def _read_column(self, name: Any) -> None:
        """Read a column as its role and kind require, and mark the rows in which it is not plain."""
        roles, view = self._roles, self._view
        if name == roles.target:
            if roles.frozen:
                return
            self._labels = self._read_numbers(name) if view.settings.numeric_target else self._read_classes()
        elif not roles.is_feature(name):
            if roles.is_wanted(name) and name not in self._batch.opaque and not roles.has_warned(name):
                self._read_text(name)  # It may hold a number, of which a frozen run has something to say.
        elif name in self._columns.grouped and view.count(name):
            self._features[name] = self._read_categories(name)
        elif self._columns.kind(name) == NUMBER:
            self._features[name] = self._read_numbers(name)
            if name not in view.numeric or view.is_categorical(name):
                self._is_plain[:] = False
        elif self._columns.only_weighs_codes(name) and self._batch.cells:
            self._codes[name] = self._batch.distinct(name)
        elif name not in self._batch.opaque or name in self._columns.grouped:
            self._read_text(name)

    def _read_numbers(self, name: Any) -> Floats:
        """Take the codec's numbers, and ask the reader about the rest, such as words and missing values."""
        reader, is_target = self._reader, name == self._roles.target
        numbers = self._batch.numbers(name, self._columns.notation.mark or "")
        needs_reader = ~(np.abs(numbers) <= MAX_TARGET) if is_target else np.isnan(numbers)
        if reader.missing.numbers:
            needs_reader |= np.isin(numbers, list(reader.missing.numbers))
        is_narrow = reader.narrow.matters and reader.preview is not None and name in reader.preview.narrow
        if is_narrow or not (is_target or name in self._columns.numeric):
            needs_reader[:] = True
        if not needs_reader.any():
            return numbers
        rows = np.flatnonzero(needs_reader)
        values, places = self._batch.distinct(name, rows)
        meanings = [self._meaning(name, value) for value in values]
        found = [None if one is None or one.value is _ABSENT else _as_double(one.value) for one in meanings]
        self._is_plain[rows] &= np.array([number is not None for number in found])[places]
        if self._view.settings.auto and not (is_target or self._roles.frozen):
            # The automatic half-life multiplies odds in the order of a row's features. A row that is read
            # alone has these values last, and another order would round differently.
            self._is_plain[rows] = False
        numbers = numbers.copy()
        numbers[rows] = np.array(found, dtype=np.float64)[places]
        return numbers

    def _read_categories(self, name: Any) -> Distinct:
        values, places = self._batch.distinct(name)
        meanings = [self._meaning(name, value) for value in values]
        meanings = [None if one is None or one.value is _ABSENT else one for one in meanings]
        self._note_meanings(name, meanings, places)
        return Distinct([None if one is None else one.value for one in meanings], places)

    def _read_text(self, name: Any) -> None:
        """Text passes through, but the model notes its column's name, and the reader counts its words."""
        values, places = self._batch.distinct(name)
        columns, is_known = self._columns, name in self._view.text
        is_textual = name in columns.textual
        skips_numerals = is_textual and columns.is_fixed(name) and self._roles.has_warned(name)
        word, nothing = _Meaning(_ABSENT, is_word=True), _Meaning(_ABSENT)

        def meaning_of(value: Any) -> _Meaning | None:
            # The usual cases first, since a column of identifiers has as many values as rows.
            if is_textual and type(value) is str:
                if columns.is_word(value):
                    return word if is_known else None
                if skips_numerals:
                    return nothing
            meaning = self._meaning(name, value)
            if meaning is not None and (meaning.value is _ABSENT or (is_known and meaning.value is value)):
                return meaning
            return None

        self._note_meanings(name, list(map(meaning_of, values)), places)

    def _note_meanings(self, name: Any, meanings: list[_Meaning | None], places: NDArray[np.intp]) -> None:
        """Mark the rows whose value has no meaning yet, and those that hold a word. Row r has `places[r]`."""
        self._is_plain &= np.array([one is not None for one in meanings])[places]
        is_word = np.array([one is not None and one.is_word for one in meanings])
        if is_word.any():
            self._words[name] = is_word[places]

    def _read_classes(self) -> Distinct:
        values, places = self._batch.distinct(self._roles.target)
        found = [self._reader.labels.known(value, self._batch.cells) for value in values]
        self._is_plain &= np.array([is_known for is_known, _ in found])[places]
        return Distinct([label for _, label in found], places)

    def _read_group(self, field: Any) -> Distinct:
        """Read a field of `by`. A row of no group goes alone, until the reader has spoken of one."""
        name, groups = self._roles.by[field], self._reader.groups
        if name not in self._batch.names:
            self._is_plain[:] = False
            return Distinct([None], np.zeros(len(self._batch), dtype=np.intp))
        values, places = self._batch.distinct(name)
        parts, is_plain = [None] * len(values), np.zeros(len(values), dtype=bool)
        for n, value in enumerate(values):
            try:
                parts[n] = groups.key_part(field, value)
            except RecordError:
                continue
            is_plain[n] = parts[n] is not None or self._roles.has_warned(field, "no group")
        self._is_plain &= is_plain[places]
        return Distinct(parts, places)

    def _read_weights(self) -> Floats:
        name, batch = self._roles.weight, self._batch
        weights = np.full(len(batch), math.nan)
        if name in batch.names and name not in batch.opaque:
            weights = batch.numbers(name, self._columns.notation.mark or "")
        self._is_plain &= self._reader.weights.are_plain(weights)
        return weights

    def _read_times(self) -> Floats:
        name, batch = self._roles.time, self._batch
        times = np.full(len(batch), math.nan)
        if name in batch.names:
            if not batch.cells and name not in batch.opaque and self._reader.times.form == SECONDS:
                times = batch.numbers(name, "").copy()
            rows = np.flatnonzero(~(np.abs(times) < MAX_SECONDS))
            values, places = batch.distinct(name, rows)
            times[rows] = np.array([self._seconds(value) for value in values], dtype=np.float64)[places]
        self._is_plain &= ~np.isnan(times)
        return times

    def _seconds(self, value: Any) -> float:
        if self._reader.times.is_telling(value):
            return math.nan
        with contextlib.suppress(RecordError):
            return self._reader.time_of(Message({self._roles.time: value}, 0, self._batch.cells))
        return math.nan

    def _doubt_rows_like_labels(self) -> None:
        """A row with hardly a number may be a late label that lacks its key, which the reader points out."""
        numeric = [column for column in self._features.values() if not isinstance(column, Distinct)]
        filled = np.sum([~np.isnan(column) for column in numeric], axis=0)
        self._is_plain &= (filled > 1) | (filled == len(numeric))

    def _meaning(self, name: Any, value: Any) -> _Meaning | None:
        """Read one value as if it were a record. Return None if it is refused, or shows anything new."""
        withheld: list[str] = []
        self._roles.withheld = withheld  # A note is due only once its row is reached.
        try:
            row = self._reader.read_values(Message({name: value}, 0, self._batch.cells))
        except RecordError:
            return None
        finally:
            self._roles.withheld = None
        if withheld:
            return None
        found = row.label if name == self._roles.target else row.values.get(name, _ABSENT)
        change = row.change
        if change is None:
            return _Meaning(found, bool(row.words))
        if change.stale or change.notation != self._columns.notation:
            return None
        if not change.tallies:
            return _Meaning(found)
        # One more word in a column of text changes its tally, but is nothing new.
        known = self._columns.tallies.get(name)
        counts_as_word = known is not None and change.tallies[name] == known._replace(own=known.own + 1)
        return _Meaning(found, is_word=True) if counts_as_word else None


def _as_double(number: Any) -> float | None:
    """Return a row's number as an array holds it, or None for one that only the model can judge."""
    if number is None:
        return math.nan
    is_exact = type(number) is float or (type(number) is int and abs(number) < 2**53)
    return float(number) if is_exact else None


def _sliced(column: Floats | Distinct, rows: slice) -> Floats | Distinct:
    return _sliced_values(column, rows) if isinstance(column, Distinct) else column[rows]


def _sliced_values(column: Distinct, rows: slice) -> Distinct:
    values, places = column.values, column.places[rows]
    if len(values) > len(places):  # The model hashes every value, and a short run has few of the batch's.
        used, places = np.unique(places, return_inverse=True)
        values = [values[place] for place in used.tolist()]
    return Distinct(values, places)
