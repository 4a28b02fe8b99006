"""CSV and TSV: the delimiter, and which lines are good rows."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from streambin.errors import log, option
from streambin.formats import header
from streambin.formats.cell_batch import plain_runs
from streambin.formats.delimited_encoder import DelimitedEncoder
from streambin.formats.dialect import Dialect
from streambin.formats.file_codec import Decoder, Encoder, FileCodec
from streambin.formats.layout import Reading
from streambin.formats.lines import fault
from streambin.schema import numerals
from streambin.schema.message import MAX_RECORD_BYTES, Message
from streambin.schema.preview import Heading, Preview

DELIMITERS = ",;\t|"
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SNIFFED_LINES, _SNIFFED_WIDTH = 30, 2000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_LINES_OF_ONE_COLUMN = 10
_TOTALS = frozenset(
    case(word) + end
    for word in ("total", "totals", "subtotal", "grand total", "sum", "average")
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
_TOTALS_AS_BYTES = frozenset(word.encode() for word in _TOTALS)


class Csv(FileCodec):
    """It is written with commas, and read with whatever delimiter the file has."""

    name = "csv"
    extensions: tuple[str, ...] = (".csv",)
    delimiter = ","

    def rows_start(self, head: list[str], reading: Reading) -> int | None:
        # Comments alone may yet turn out to be the start of an ARFF file.
        if all(line.isspace() or line.startswith("%") for line in head):
            return None
        start = reading.data_row - 1 if reading.data_row else reading.header_row
        if _has_a_row(head, start) or sum(map(len, head)) > MAX_RECORD_BYTES:
            return start or 0
        return None

    def decoder(self, head: list[str], reading: Reading) -> Decoder:
        if reading.delimiter:
            delimiter = reading.delimiter
        elif reading.format == "tsv":
            delimiter = "\t"
        else:
            delimiter = _sniff(head[header.lines_above(reading) :])
        return DelimitedDecoder(head, reading, delimiter)

    def encoder(self, heading: Heading, *, escape: bool) -> Encoder:
        return DelimitedEncoder(heading, self.delimiter, escape=escape)


class Tsv(Csv):
    name = "tsv"
    extensions = (".tsv", ".tab")
    delimiter = "\t"


class DelimitedDecoder(Decoder):
    """Gives each long run of plain rows as columns, and the rows between the runs as messages.

    The way of the messages can read any row, and defines what a row means. The columns are a short cut for
    the rows about which it would have nothing to say.
    """

    def __init__(self, head: list[str], reading: Reading, delimiter: str) -> None:
        self._dialect = Dialect(delimiter)
        self._names, self.start, skipped = header.read(head, self._dialect, reading)
        format = "tsv" if delimiter == "\t" else "csv"
        self.preview = Preview(format, self._names, wary=delimiter == ";", skipped=skipped)
        self._noted_totals = self._noted_rows_in_a_cell = False

    def decode(self, lines: list[str], before: int, final: bool) -> tuple[list[Sequence[Message]], int]:
        batches: list[Sequence[Message]] = []
        used = 0
        for run in plain_runs(lines, before, self._names, self._dialect.delimiter, _TOTALS_AS_BYTES):
            start = run.first - before - 1
            stop = start + len(run)
            messages, used = self._rows(lines, range(used, start), before, final)
            batches.append(messages)
            if used < start:  # A quote is still open.
                break
            if used < stop:
                # The run's first lines may have turned out to be inside a quoted cell.
                batches.append(run.part(used - start, len(run)))
                used = stop
        else:
            messages, used = self._rows(lines, range(used, len(lines)), before, final)
            batches.append(messages)
        return [batch for batch in batches if batch], used

    def _rows(self, lines: list[str], starts: range, before: int, final: bool) -> tuple[list[Message], int]:
        """Return the rows that start on these lines, and the index of the line after the last."""
        messages: list[Message] = []
        names, width, end = self._names, len(self._names), starts.start
        for start, end, cells, error in self._dialect.rows(lines, final, width, starts):
            raw, number = lines[start], before + start + 1
            if end > start + 1:
                raw = "".join(lines[start:end])
                self._note_rows_in_a_cell(lines[start:end], number)
            error = fault(raw) or error
            if not error:
                if not "".join(cells).strip():
                    continue
                if len(cells) != width:
                    error = self._ragged(cells)
                if not error and cells[0] in _TOTALS:
                    error = self._totals(cells, number)
            record = {} if error else dict(zip(names, cells))  # noqa: B905 (checked above; a keyword is slow)
            messages.append(Message(record, number, True, raw, error))
        return messages, end

    def _ragged(self, cells: list[str]) -> str | None:
        """Return what is wrong with a row of another length than the header. Empty cells may follow it."""
        width = len(self._names)
        if len(cells) > width and not any(cells[width:]):
            return None
        fields = "1 field" if len(cells) == 1 else f"{len(cells)} fields"
        advice = (
            f"fix the row, or pass {option('delimiter')} or {option('header_row')} if the file is misread"
        )
        if len(cells) == width + 1:
            advice += f", or {option('columns')} if the header lacks a name"
        return f"it has {fields} where the header has {width}: {advice}"

    def _totals(self, cells: list[str], number: int) -> str | None:
        """Return what is wrong with a row that starts with a word such as Total. A full one is data."""
        if not all(cells[1 : len(self._names)]):
            return "it is a row of totals, not data: remove it"
        if not self._noted_totals:
            self._noted_totals = True
            log.warning("row %d starts with %r, and is read as data like any other", number, cells[0])
        return None

    def _note_rows_in_a_cell(self, lines: list[str], number: int) -> None:
        """Two stray quotes make a well-formed cell of the rows between them, which only the user can tell."""
        delimiters = len(self._names) - 1
        if self._noted_rows_in_a_cell or not delimiters:
            return
        if all(line.count(self._dialect.delimiter) == delimiters for line in lines):
            self._noted_rows_in_a_cell = True
            advice = "if each is a row, remove the stray quotes"
            log.warning("quotes make one row of lines %d to %d; %s", number, number + len(lines) - 1, advice)


def character(typed: Any) -> str | None:
    """Return the delimiter that the user means, if it can be one."""
    if not isinstance(typed, str):
        return None
    found = _NAMED.get(typed.lower(), typed)
    return found if len(found) == 1 and found not in '"\r\n' else None


def _has_a_row(head: list[str], header_row: int | None) -> bool:
    """Tell whether the first lines of a pipe reach past the header."""
    start = header_row or 0
    lines = [line for line in head[start : start + header.SAMPLE_ROWS] if line.strip()]
    if header_row is not None:
        return bool(lines)
    delimited = [line for line in lines if any(delimiter in line for delimiter in DELIMITERS)]
    ends_in_numbers = len(lines) > 1 and any(map(numerals.is_number, lines[-1].split()))
    return len(delimited) > 1 or ends_in_numbers or len(lines) >= _LINES_OF_ONE_COLUMN


def _sniff(head: list[str]) -> str:
    """Return the delimiter that CleverCSV finds. A file in which it finds none is CSV of one column."""
    import clevercsv  # Slow to import.

    lines = itertools.islice(filter(str.strip, head), _SNIFFED_LINES)
    sample = "".join(line[:_SNIFFED_WIDTH].rstrip("\n") + "\n" for line in lines)
    # It raises on what is not text, which must spoil one row only.
    dialect = clevercsv.Detector().detect(_NOT_TEXT.sub("?", sample), delimiters=DELIMITERS)
    delimiter = (dialect and dialect.delimiter) or ","
    # It is not offered the space, with which it would split a timestamp or a name of two words.
    return " " if header.is_spaced_table(head, delimiter) else delimiter
